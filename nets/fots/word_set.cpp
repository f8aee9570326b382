#include "nets/fots/word_set.h"

#include <algorithm>

namespace ws {
namespace {

int band_at(float y) { return static_cast<int>(std::clamp(y, 0.0f, 65536.0f)) / 64; }

}  // namespace

std::vector<size_t> WordSet::overlapping(const Outline& outline, float share, bool of_own) const {
  const Bounds& bounds = outline.bounds;
  const int first_band = band_at(bounds.top);
  std::vector<size_t> found;
  for (auto band = bands_.lower_bound(first_band); band != bands_.end() && band->first <= band_at(bounds.bottom);
       ++band) {
    for (const size_t index : band->second) {
      const Outline& other = entries_[index].outline;
      const bool is_first_meeting = band->first == std::max(first_band, band_at(other.bounds.top));
      if (!is_first_meeting || !entries_[index].is_kept || !(bounds_iou(bounds, other.bounds) > 0)) continue;
      const float area = of_own ? bounds.area : std::min(bounds.area, other.bounds.area);
      if (intersection_area(outline.polygon, other.polygon) > share * area) found.push_back(index);
    }
  }
  return found;
}

void WordSet::offer(Word word, float trust) {
  const Outline outline = quad_outline(corners_of(word.box));
  const float evidence = trust * static_cast<float>(word.characters * std::pow(word.score, 3));
  const std::vector<size_t> rivals = overlapping(outline, 0.5f, false);
  float against = 0;
  for (const size_t rival : rivals) against += entries_[rival].evidence;
  if (!rivals.empty() && evidence <= against) return;
  for (const size_t rival : rivals) entries_[rival].is_kept = false;
  for (int band = band_at(outline.bounds.top); band <= band_at(outline.bounds.bottom); ++band) {
    bands_[band].push_back(entries_.size());
  }
  entries_.push_back({std::move(word), outline, evidence});
}

bool WordSet::covers(const WordBox& box) const {
  return !overlapping(quad_outline(corners_of(box)), 0.7f, true).empty();
}

std::vector<Word> WordSet::kept() const {
  std::vector<Word> words;
  for (const Entry& entry : entries_) {
    if (entry.is_kept) words.push_back(entry.word);
  }
  return words;
}

}  // namespace ws
