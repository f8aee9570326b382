#include "nets/fots/spot.h"

#include <algorithm>

#include "nets/fots/network.h"
#include "nets/fots/reading_order.h"
#include "nets/fots/windows.h"
#include "nets/fots/word_set.h"

namespace ws {
namespace {

constexpr float kLeastScale = 1.0f / 64, kMostScale = 8;
// The network reads best at heights of about 20 to 80 pixels.
constexpr float kCoarseStep = 3, kFineStep = 2;
constexpr float kSmallHeight = 20;
constexpr float kLeastScoreToEnlarge = 0.2f;
constexpr float kTrustInCut = 0.5f;
// Beyond this it sees too little of a word to find its ends, so a coarser reading is the better bet.
constexpr float kMostSureWidth = 220, kTrustInLong = 0.6f;

// Which words a scale is there for, by their size at that scale, and how far they are trusted against other readings.
struct Role {
  float least_height, or_least_width, most_height, trust;
};

constexpr Role kAllWords{0, 0, INFINITY, 1};
constexpr Role kLargeWords{16, 80, INFINITY, 0.9f};
constexpr Role kSmallWords{0, 0, 1.5f * kFineStep* kSmallHeight, 1.1f};

WordBox scaled(const WordBox& box, float across, float down) {
  return {box.x * across, box.y * down, box.width * across, box.height * down, box.angle_rad, box.score};
}

// The image at one scale.
class Level {
 public:
  Level(WindowReader& reader, const ImageView& image, const ReadOptions& options, float scale, const Role& role,
        WordSet& words)
      : reader_(reader),
        image_(image),
        options_(options),
        role_(role),
        words_(words),
        whole_{0, 0, side(image.width, scale), side(image.height, scale)},
        tile_side_(round_up(std::max(reader.model().file().preprocessing.value().max_side, kTileOverlap),
                            kFotsSideMultiple)) {}

  const Region& whole() const { return whole_; }

  void read(std::span<const Region> regions) {
    for (const Region& region : regions) {
      for (const Region& tile : tiles_of(region, tile_side_)) read_window(tile);
    }
    // The rest of a word that every tile cut lies at one end or the other.
    std::vector<Region> repairs;
    for (const Word& word : cut_) {
      if (words_.covers(in_image(word).box)) continue;
      repairs.push_back(region_around(word.box, 2 * kTileOverlap, 2 * word.box.height, whole_));
    }
    for (const Region& region : joined(repairs)) {
      // Twice the usual side, or it would be cut into the same tiles again.
      for (const Region& tile :
           tiles_of(region, region.area() <= int64_t{tile_side_} * tile_side_ ? 2 * tile_side_ : tile_side_)) {
        read_window(tile);
      }
    }
    for (const Word& word : std::exchange(cut_, {})) words_.offer(in_image(word), kTrustInCut);
  }

  void read_all() { read({&whole_, 1}); }

 private:
  static int side(int length, float scale) {
    return std::max(1, static_cast<int>(std::lround(length * double{scale})));
  }

  void read_window(const Region& window) {
    const ResizedPart part{whole_.height(), whole_.width(), window.top, window.left};
    for (Word& word : reader_.read(image_, {part, window.height(), window.width()}, options_)) {
      word.box.x += static_cast<float>(window.left);
      word.box.y += static_cast<float>(window.top);
      if (!is_wanted(word.box)) continue;
      if (is_cut(word.box, window, whole_)) {
        cut_.push_back(std::move(word));
      } else {
        const float trust = role_.trust * (word.box.width > kMostSureWidth ? kTrustInLong : 1);
        words_.offer(in_image(std::move(word)), trust);
      }
    }
  }

  // A box of no size, or with its centre in the padding, is not one of the image.
  bool is_wanted(const WordBox& box) const {
    const bool is_real = box.width >= 1 && box.height >= 1 && box.x >= 0 && box.x <= static_cast<float>(whole_.right) &&
                         box.y >= 0 && box.y <= static_cast<float>(whole_.bottom);
    return is_real && box.height <= role_.most_height &&
           (box.height >= role_.least_height || box.width >= role_.or_least_width);
  }

  Word in_image(Word word) const {
    word.box = scaled(word.box, static_cast<float>(image_.width) / static_cast<float>(whole_.width()),
                      static_cast<float>(image_.height) / static_cast<float>(whole_.height()));
    return word;
  }

  WindowReader& reader_;
  const ImageView& image_;
  const ReadOptions& options_;
  Role role_;
  WordSet& words_;
  Region whole_;
  int tile_side_;
  std::vector<Word> cut_;
};

void read_at_every_size(WindowReader& reader, const ImageView& image, const ReadOptions& options, WordSet& words) {
  Level(reader, image, options, 1, kAllWords, words).read_all();
  const auto shorter = static_cast<float>(std::min(image.height, image.width));
  for (float scale = 1 / kCoarseStep; shorter * scale >= kLargeWords.least_height;) {
    Level(reader, image, options, scale, kLargeWords, words).read_all();
    scale /= kCoarseStep;
  }
  Level fine(reader, image, options, kFineStep, kSmallWords, words);
  std::vector<Region> regions;
  for (const Word& word : words.kept()) {
    if (word.box.height >= kSmallHeight || word.score < kLeastScoreToEnlarge) continue;
    const WordBox box = scaled(word.box, kFineStep, kFineStep);
    regions.push_back(region_around(box, 3 * box.height, 1.5f * box.height, fine.whole()));
  }
  std::sort(regions.begin(), regions.end(),
            [](const Region& a, const Region& b) { return std::pair(a.top, a.left) < std::pair(b.top, b.left); });
  fine.read(joined(regions));
}

}  // namespace

Spotted spot(WindowReader& reader, const ImageView& image, const SpotOptions& options) {
  require_valid(image);
  require(options.min_score <= 1, "min_score is {}, expected at most 1", options.min_score);
  for (const float scale : options.scales) {
    require(scale >= kLeastScale && scale <= kMostScale, "a scale is {}, expected 1/64 to {}", scale, kMostScale);
  }
  const ImageView pixels = reader.on_device(image);
  WordSet words;
  for (const float scale : options.scales) Level(reader, pixels, options.reading, scale, kAllWords, words).read_all();
  if (options.scales.empty()) read_at_every_size(reader, pixels, options.reading, words);
  Spotted spotted{words.kept()};
  spotted.unsure = std::erase_if(spotted.words, [&](const Word& word) { return word.score < options.min_score; });
  put_in_reading_order(spotted.words);
  return spotted;
}

}  // namespace ws
