// The page is cut along its empty bands, again and again, and each piece that is left is gathered into lines. A
// group of words that is turned against the page, such as a sign, is put in order by itself and then moves as one.
#include "nets/fots/reading_order.h"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <span>

namespace ws {
namespace {

// In heights of a word.
constexpr float kLeastGutter = 0.9f, kLeastColumnWidth = 10, kLeastColumnHeight = 3, kLeastBreak = 0.5f;

constexpr float kLeastTurnRad = 0.06f;

using Group = std::vector<Word>;

// A word or a turned group, in the frame of the page.
struct Item {
  float x, y, width, height, text_height;
  std::span<Word> words;
  bool is_group = false;
};

using Items = std::span<Item>;

template <class Values, class Value>
float median(const Values& items, const Value& value_of) {
  std::vector<float> values(items.size());
  std::transform(items.begin(), items.end(), values.begin(), value_of);
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

struct Axis {
  float Item::*centre, Item::*size;

  float low(const Item& item) const { return item.*centre - item.*size / 2; }
  float high(const Item& item) const { return item.*centre + item.*size / 2; }

  std::pair<float, float> range(Items items) const {
    float least = INFINITY, most = -INFINITY;
    for (const Item& item : items) {
      least = std::min(least, low(item));
      most = std::max(most, high(item));
    }
    return {least, most};
  }

  float extent(Items items) const {
    const auto [least, most] = range(items);
    return most - least;
  }

  // Sorts the items along it, and gives the empty distance before each.
  std::vector<float> gaps(Items items) const {
    std::stable_sort(items.begin(), items.end(), [&](const Item& a, const Item& b) { return low(a) < low(b); });
    std::vector<float> distances;
    float reached = low(items[0]);
    for (const Item& item : items) {
      distances.push_back(low(item) - reached);
      reached = std::max(reached, high(item));
    }
    return distances;
  }
};

constexpr Axis kAcross{&Item::x, &Item::width}, kDown{&Item::y, &Item::height};

// Only at the widest gaps, so that columns are not cut at their spaces, nor those under a title into rows.
std::vector<Items> cut_along(const Axis& axis, Items items, float least) {
  const std::vector<float> gaps = axis.gaps(items);
  least = std::max(least, 0.8f * *std::max_element(gaps.begin(), gaps.end()));
  std::vector<Items> pieces;
  for (size_t first = 0, end = 1; end <= items.size(); ++end) {
    if (end < items.size() && gaps[end] < least) continue;
    pieces.push_back(items.subspan(first, end - first));
    first = end;
  }
  return pieces;
}

// Across a wide gap, only words of about one size are one line.
bool may_follow(const Item& end, const Item& item) {
  const auto [smaller, larger] = std::minmax(end.height, item.height);
  const bool is_near = kAcross.low(item) - kAcross.high(end) < 2 * larger;
  return !end.is_group && !item.is_group && item.x >= kAcross.high(end) && (is_near || larger < 1.7f * smaller);
}

class Page {
 public:
  void read(Items items) {
    const float height = median(items, std::mem_fn(&Item::text_height));
    std::vector<Items> pieces = cut_along(kAcross, items, kLeastGutter * height);
    // Turned groups share no line with anything, so only the other pieces could be the columns of a table.
    std::vector<Items> level = pieces;
    std::erase_if(level,
                  [](Items piece) { return std::all_of(piece.begin(), piece.end(), std::mem_fn(&Item::is_group)); });
    const auto is_prose = [&](Items piece) {
      return kAcross.extent(piece) >= kLeastColumnWidth * height && kDown.extent(piece) >= kLeastColumnHeight * height;
    };
    if (pieces.size() == 1 || (level.size() > 1 && !std::all_of(level.begin(), level.end(), is_prose))) {
      pieces = cut_along(kDown, items, kLeastBreak * height);
    }
    if (pieces.size() == 1) return read_lines(items);
    for (const Items piece : pieces) read(piece);
  }

  std::vector<Word> take() { return std::move(ordered_); }

 private:
  // Each word, from the left, continues the line whose end is level with it. So a line may slope or bend.
  void read_lines(Items items) {
    kAcross.gaps(items);
    std::vector<std::vector<const Item*>> lines;
    for (const Item& item : items) {
      std::vector<const Item*>* best = nullptr;
      float least = 1;
      for (auto& line : lines) {
        const Item& end = *line.back();
        const float offset = std::abs(item.y - end.y) / ((item.height + end.height) / 4);
        if (offset >= least || !may_follow(end, item)) continue;
        least = offset;
        best = &line;
      }
      (best ? *best : lines.emplace_back()).push_back(&item);
    }
    std::stable_sort(lines.begin(), lines.end(), [](const auto& a, const auto& b) { return a[0]->y < b[0]->y; });
    for (const auto& line : lines) {
      for (const Item* item : line) {
        for (Word& word : item->words) ordered_.emplace_back(std::move(word)).line += line_count_;
      }
      line_count_ = ordered_.back().line + 1;
    }
  }

  std::vector<Word> ordered_;
  int line_count_ = 0;
};

// The words' own angles are a little biased, which over the height of a page is enough to hide a gutter. So on a page
// it is the nearby angle at which their centres crowd into the fewest rows.
float usual_angle(const Group& words) {
  constexpr size_t kLeastPageWords = 100;
  constexpr int kSteps = 30;
  constexpr float kStepRad = 0.001f;
  const float guess = median(words, [](const Word& word) { return word.box.angle_rad; });
  if (words.size() < kLeastPageWords) return guess;
  const float row_height = median(words, [](const Word& word) { return word.box.height; }) / 4;
  std::pair<int64_t, float> best{0, guess};
  for (int step = -kSteps; step <= kSteps; ++step) {
    const float angle = guess + kStepRad * static_cast<float>(step), cosine = std::cos(angle), sine = std::sin(angle);
    std::vector<float> rows(words.size());
    std::transform(words.begin(), words.end(), rows.begin(),
                   [&](const Word& word) { return word.box.y * cosine - word.box.x * sine; });
    std::sort(rows.begin(), rows.end());
    int64_t close_pairs = 0;
    for (auto row = rows.begin(), first = row; row != rows.end(); ++row) {
      while (*row - *first > row_height) ++first;
      close_pairs += row - first;
    }
    if (close_pairs > best.first) best = {close_pairs, angle};
  }
  return best.second;
}

std::vector<Item> items_of(Group& words, float angle_rad) {
  const float cosine = std::cos(angle_rad), sine = std::sin(angle_rad);
  std::vector<Item> items;
  for (Word& word : words) {
    const WordBox& box = word.box;
    items.push_back(
        {box.x * cosine + box.y * sine, box.y * cosine - box.x * sine, box.width, box.height, box.height, {&word, 1}});
  }
  return items;
}

Group in_order(std::vector<Item> items) {
  Page page;
  page.read(items);
  return page.take();
}

// Words are in one group if they are within about their own height of each other.
std::map<size_t, Group> groups_of(Group words) {
  std::vector<Outline> reaches;
  for (const Word& word : words) {
    const WordBox& box = word.box;
    reaches.push_back(quad_outline(corners_of({box.x, box.y, box.width + box.height, 2 * box.height, box.angle_rad})));
  }
  std::vector<size_t> by_top(words.size());
  std::iota(by_top.begin(), by_top.end(), 0);
  std::vector<size_t> parents = by_top;
  const auto root = [&](size_t index) {
    while (parents[index] != index) index = parents[index] = parents[parents[index]];
    return index;
  };
  std::sort(by_top.begin(), by_top.end(),
            [&](size_t a, size_t b) { return reaches[a].bounds.top < reaches[b].bounds.top; });
  for (auto a = by_top.begin(); a != by_top.end(); ++a) {
    const Outline& own = reaches[*a];
    for (auto b = a + 1; b != by_top.end() && reaches[*b].bounds.top < own.bounds.bottom; ++b) {
      const Outline& other = reaches[*b];
      if (bounds_iou(own.bounds, other.bounds) > 0 && intersection_area(own.polygon, other.polygon) > 0) {
        parents[root(*b)] = root(*a);
      }
    }
  }
  std::map<size_t, Group> groups;
  for (size_t index = 0; index < words.size(); ++index) groups[root(index)].push_back(std::move(words[index]));
  return groups;
}

}  // namespace

void put_in_reading_order(std::vector<Word>& words) {
  if (words.empty()) return;
  for (Word& word : words) word.line = 0;
  const float page_angle = usual_angle(words);
  std::map<size_t, Group> groups = groups_of(std::move(words));
  std::vector<Item> page;
  for (auto& [root, group] : groups) {
    std::vector<Item> items = items_of(group, page_angle);
    const float angle = usual_angle(group), turn = std::abs(angle - page_angle);
    const float height = median(items, std::mem_fn(&Item::height));
    const auto [left, right] = kAcross.range(items);
    const auto [top, bottom] = kDown.range(items);
    if (turn < kLeastTurnRad || turn * (right - left) < height / 3) {
      page.insert(page.end(), items.begin(), items.end());
      continue;
    }
    group = in_order(items_of(group, angle));
    page.push_back({(left + right) / 2, (top + bottom) / 2, right - left, bottom - top, height, group, true});
  }
  words = in_order(std::move(page));
}

}  // namespace ws
