#include <fmt/core.h>

#include <cmath>

#include "tools/cli/canvas.h"
#include "tools/cli/photos.h"
#include "tools/cli/spotter.h"
#include "tools/cli/terminal.h"

namespace ws::cli {
namespace {

using Words = std::span<const ws_word>;

Json words_json(Words words, bool with_lexicon) {
  Json list = Json::array();
  for (const ws_word& word : words) {
    Json quad = Json::array();
    for (const float coordinate : word.quad) quad.push_back(rounded(coordinate, 10));
    list.push_back({{"text", word.text}, {"score", rounded(word.score, 1000)}, {"quad", quad}, {"line", word.line}});
    if (with_lexicon) list.back()["in_lexicon"] = word.in_lexicon != 0;
  }
  return list;
}

void print_lines(Words words, std::string_view indent) {
  for (size_t i = 0; i < words.size(); ++i) {
    const bool starts = i == 0 || words[i - 1].line != words[i].line;
    const bool ends = i + 1 == words.size() || words[i + 1].line != words[i].line;
    fmt::print("{}{}{}", starts ? indent : " ", printable(words[i].text), ends ? "\n" : "");
  }
}

std::vector<Mark> marks_of(Words words, bool with_lexicon) {
  constexpr Colour kGreen{90, 255, 110}, kAmber{255, 200, 60};
  std::vector<Mark> marks;
  for (const ws_word& word : words) {
    const float height = std::hypot(word.quad[6] - word.quad[0], word.quad[7] - word.quad[1]);
    marks.push_back({{std::begin(word.quad), std::end(word.quad)},
                     word.text,
                     std::clamp(0.5f * height, 13.0f, 200.0f),
                     with_lexicon && !word.in_lexicon ? kAmber : kGreen});
  }
  return marks;
}

}  // namespace

int spot_command(const Arguments& arguments) {
  const std::vector<std::string> paths = find_photos(arguments.images);
  Spotter spotter(arguments);
  std::optional<Drawings> drawings;
  if (!arguments.draw.empty()) drawings.emplace(arguments.draw, "words", paths);
  const bool with_lexicon = !arguments.lexicon.empty(), is_one_file = paths == arguments.images && paths.size() == 1;
  size_t unsure = 0;
  const size_t skipped = for_each_photo(paths, "reading", arguments.threads, [&](size_t index, const ws_image& image) {
    const auto found = spotter.read(paths[index], image);
    const Words words(found->words, found->count);
    unsure += found->unsure;
    Progress::hide();
    if (arguments.json) {
      print_json({{"image", paths[index]}, {"words", words_json(words, with_lexicon)}});
    } else {
      if (!is_one_file) fmt::print("{}\n", printable(paths[index]));
      print_lines(words, is_one_file ? "" : "  ");
    }
    if (drawings) drawings->draw(paths[index], image, marks_of(words, with_lexicon));
  });
  if (unsure > 0) {
    report(fmt::format("left out {} unsure reading{}; --min-score 0 gives them all", unsure, unsure == 1 ? "" : "s"));
  }
  return skipped == 0 ? kSuccess : kFailure;
}

}  // namespace ws::cli
