#include "nets/fots/reading_order.h"

#include <random>

#include "nets/fots/word_set.h"
#include "tests/support/testing.h"

namespace ws::testing {
namespace {

// Each character is 10 wide, and each row 14 high.
std::vector<Word> laid_out(const std::vector<std::string>& rows, float angle_rad = 0) {
  std::vector<Word> words;
  for (size_t row = 0; row < rows.size(); ++row) {
    const std::string& line = rows[row];
    for (size_t at = 0, end = 0; (at = line.find_first_not_of(' ', end)) != std::string::npos;) {
      end = std::min(line.find(' ', at), line.size());
      const float x = 5.0f * static_cast<float>(at + end),
                  y = 14.0f * static_cast<float>(row) + static_cast<float>(at % 3);
      const float cosine = std::cos(angle_rad), sine = std::sin(angle_rad);
      words.push_back(
          {{x * cosine - y * sine, x * sine + y * cosine, 10.0f * static_cast<float>(end - at), 12, angle_rad},
           line.substr(at, end - at)});
    }
  }
  return words;
}

// The lines, with | between them.
std::string read_page(std::vector<Word> words) {
  std::shuffle(words.begin(), words.end(), std::mt19937(1));
  put_in_reading_order(words);
  std::string text;
  for (size_t i = 0; i < words.size(); ++i)
    text += (i == 0 ? "" : words[i].line == words[i - 1].line ? " " : "|") + words[i].text;
  return text;
}

TEST_CASE("columns of prose are read in turn, however the page is turned") {
  for (const float angle_rad : {0.0f, 0.4f, -0.6f}) {
    CHECK(read_page(laid_out({"      A title over both", "", "one two three    seven and eight",
                              "and then four    nine or ten", "five with six    eleven twelve"},
                             angle_rad)) ==
          "A title over both|one two three|and then four|five with six|seven and eight|nine or ten|eleven twelve");
  }
}

TEST_CASE("a bias in the words' angles does not hide the gutter of a long page") {
  const std::string left = "one two three four five six seven", right = "eight nine ten eleven twelve and more";
  std::vector<Word> words = laid_out(std::vector<std::string>(80, left + "  " + right));
  for (Word& word : words) word.box.angle_rad = 0.02f;
  CHECK(read_page(words).starts_with(left + "|" + left));
}

TEST_CASE("a receipt is read row by row") {
  CHECK(read_page(
            laid_out({"green tea in a tin     3.50", "bread                  2.00", "salted butter          4.25"})) ==
        "green tea in a tin 3.50|bread 2.00|salted butter 4.25");
  CHECK(read_page({}).empty());
}

TEST_CASE("a sign at an angle is read whole") {
  std::vector<Word> words = laid_out({"a level line of six words"});
  for (Word& word : laid_out({"Fresh bread", "every morning"}, -0.4f)) words.emplace_back(word).box.y += 100;
  CHECK(read_page(words) == "a level line of six words|Fresh bread|every morning");
}

TEST_CASE("a sign at an angle does not come between the lines beside it") {
  std::vector<Word> words = laid_out({"open all", "day long"});
  words.push_back({{200, 7, 60, 12, 0.3f}, "SALE"});
  CHECK(read_page(words) == "open all|day long|SALE");
}

TEST_CASE("a whole word beats its fragments, and a blur does not beat the words under it") {
  const auto word = [](float x, float width, const std::string& text, float score) {
    return Word{{x, 64, width, 30, 0.1f}, text, static_cast<int>(text.size()), score};
  };
  const auto survivors = [](const std::vector<Word>& offered) {
    WordSet set;
    for (const Word& each : offered) set.offer(each, 1);
    std::string texts;
    for (const Word& each : set.kept()) texts += each.text + " ";
    return texts;
  };
  CHECK(survivors({word(20, 40, "EX", 0.99f), word(40, 80, "EXIT", 0.95f), word(70, 20, "T", 1)}) == "EXIT ");
  CHECK(survivors({word(20, 40, "NO", 0.99f), word(70, 40, "GO", 0.99f), word(45, 90, "NOGO", 0.9f)}) == "NO GO ");
}

}  // namespace
}  // namespace ws::testing
