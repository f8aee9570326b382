#include "tools/cli/icdar.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "kernels/nms/geometry.h"
#include "runtime/file.h"
#include "runtime/unicode.h"

namespace ws::cli {
namespace {

constexpr std::u32string_view kEdgeMarks = U"!?.:,*\"()·[]/'";

bool is_edge_mark(char32_t point) { return kEdgeMarks.find(point) != std::u32string_view::npos; }

std::u32string upper_cased(std::string_view text) {
  std::u32string points = code_points(text);
  std::transform(points.begin(), points.end(), points.begin(), upper_case);
  return points;
}

// The text to be read, or nothing if the task ignores this region.
std::optional<std::u32string> expected_text(IcdarTask task, const IcdarWord& truth) {
  if (truth.text == "###") return std::nullopt;
  std::u32string text = upper_cased(truth.text);
  if (task != IcdarTask::word_spotting) return text;
  if (text.ends_with(U"'S")) text.erase(text.size() - 2);
  const auto is_outer = [](char32_t point) { return is_edge_mark(point) || point == '-' || point == ' '; };
  while (!text.empty() && is_outer(text.back())) text.pop_back();
  text.erase(text.begin(), std::find_if_not(text.begin(), text.end(), is_outer));
  const auto belongs = [](char32_t point) { return is_letter(point) || point == '-'; };
  return text.size() >= 3 && std::all_of(text.begin(), text.end(), belongs) ? std::optional(text) : std::nullopt;
}

// The truth may lose a mark at either end.
bool reads_as(std::u32string_view truth, std::u32string_view reading) {
  if (truth.empty()) return reading.empty();
  for (size_t front = 0; front <= is_edge_mark(truth.front()); ++front) {
    for (size_t back = 0; back <= is_edge_mark(truth.back()) && front + back <= truth.size(); ++back) {
      if (truth.substr(front, truth.size() - front - back) == reading) return true;
    }
  }
  return false;
}

Outline outline_of_word(const IcdarWord& word) { return quad_outline(quad_at({word.quad.data(), DType::f32}, 0)); }

float common_area(const Outline& a, const Outline& b) {
  return bounds_iou(a.bounds, b.bounds) > 0 ? intersection_area(a.polygon, b.polygon) : 0;
}

IcdarWord parse_line(std::string_view line, bool needs_text) {
  constexpr std::string_view kForm = "x1,y1,x2,y2,x3,y3,x4,y4,text";
  IcdarWord word{};
  for (float& coordinate : word.quad) {
    const size_t comma = std::min(line.find(','), line.size());
    const std::string_view field = trimmed(line.substr(0, comma));
    const auto parsed = std::from_chars(field.data(), field.data() + field.size(), coordinate);
    require(parsed.ec == std::errc() && parsed.ptr == field.data() + field.size() && std::isfinite(coordinate),
            "\"{}\" is not a coordinate; expected {}", field, kForm);
    line.remove_prefix(std::min(comma + 1, line.size()));
  }
  word.text = trimmed(line);
  require(!needs_text || !word.text.empty(), "it has no text; expected {}", kForm);
  return word;
}

}  // namespace

std::vector<IcdarWord> read_icdar_file(const std::string& path, bool needs_text) {
  const SharedBytes file = map_file(path);
  std::vector<IcdarWord> words;
  concerning(path, [&] {
    for_each_line(file.text(), [&](std::string_view line) { words.push_back(parse_line(line, needs_text)); });
  });
  return words;
}

void count_matches(IcdarTask task, const std::vector<IcdarWord>& truth, const std::vector<IcdarWord>& found,
                   MatchCounts& counts) {
  std::vector<Outline> ignored;
  std::vector<std::pair<Outline, std::u32string>> wanted, open;
  for (const IcdarWord& word : truth) {
    if (auto text = expected_text(task, word)) {
      wanted.emplace_back(outline_of_word(word), std::move(*text));
    } else {
      ignored.push_back(outline_of_word(word));
    }
  }
  for (const IcdarWord& word : found) {
    const Outline outline = outline_of_word(word);
    const auto hides = [&](const Outline& region) { return common_area(outline, region) > outline.bounds.area / 2; };
    if (std::none_of(ignored.begin(), ignored.end(), hides)) open.emplace_back(outline, upper_cased(word.text));
  }
  counts.truths += wanted.size();
  counts.found += open.size();
  for (const auto& target : wanted) {
    const auto match = std::find_if(open.begin(), open.end(), [&](const auto& word) {
      return iou_of(common_area(target.first, word.first), target.first.bounds.area, word.first.bounds.area) > 0.5f;
    });
    if (match == open.end()) continue;
    counts.correct += task == IcdarTask::detection || reads_as(target.second, match->second);
    open.erase(match);
  }
}

}  // namespace ws::cli
