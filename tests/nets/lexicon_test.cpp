#include "nets/fots/lexicon.h"

#include <random>

#include "runtime/unicode.h"
#include "tests/reference/ctc.h"
#include "tests/support/testing.h"

namespace ws::testing {
namespace {

using Views = std::vector<std::string_view>;

// A frame for each character, nearly certain; _ is the blank.
std::vector<float> logits_for(const std::vector<std::string>& alphabet, std::string_view path) {
  std::vector<float> logits;
  for (const std::string& character : characters_of(path)) {
    logits.push_back(character == "_" ? 9 : 0);
    for (const std::string& label : alphabet) logits.push_back(label == character ? 9 : 0);
  }
  return logits;
}

TEST_CASE("the lexicon finds the word that trying them all finds") {
  std::mt19937 random(1);
  std::vector<std::string> words(300);
  for (std::string& word : words) {
    for (size_t left = 1 + random() % 7; left > 0; --left) word += static_cast<char>('a' + random() % 4);
  }
  const Lexicon lexicon(characters_of("abcd"), Views(words.begin(), words.end()));
  for (uint32_t seed = 0; seed < 20; ++seed) {
    const Tensor logits = random_tensor({1 + seed % 12, 5}, seed, DType::f32, 2);
    reference::Frames frames;
    for (auto row = logits.values.begin(); row != logits.values.end(); row += 5) frames.emplace_back(row, row + 5);
    std::pair<double, std::string> best{INFINITY, ""};
    for (const std::string& word : words) {
      reference::Labelling labels;
      for (const char letter : word) labels.push_back(letter - 'a' + 1);
      best = std::min(best, {reference::ctc(frames, true, labels, 0).loss, word});
    }
    const auto match = lexicon.likeliest(logits.floats(), -100);
    REQUIRE(match);
    CHECK(match->word == best.second);
    CHECK(match->log_probability == doctest::Approx(-best.first).epsilon(1e-5));
    CHECK_FALSE(lexicon.likeliest(logits.floats(), -best.first + 0.01));
  }
}

TEST_CASE("the lexicon ignores case and outer punctuation, in any alphabet") {
  const std::vector<std::string> alphabet = characters_of("дДаАo0!-出口");
  const Lexicon lexicon(alphabet, Views{"ДА", "да", "出口", "o-o", "oo", "00", "-0", "café", ""});
  CHECK(lexicon.size() == 6);
  CHECK(lexicon.left_out() == 1);
  const auto read = [&](std::string_view path) {
    const auto match = lexicon.likeliest(logits_for(alphabet, path), -1);
    return match ? match->word : "nothing";
  };
  CHECK(read("_дД_а") == "ДА");
  CHECK(read("!出_口口!_!") == "出口");
  CHECK(read("o-o") == "o-o");
  CHECK(read("0_0") == "00");
  CHECK(read("000") == "nothing");
  CHECK(read("") == "nothing");
  CHECK_FAILS(Lexicon(alphabet, Views{"xyz"}), "no word that this model's alphabet can spell");
}

TEST_CASE("a lexicon file is read as people save it") {
  const std::string text = "\xef\xbb\xbfone\r\n\r\n  New York\t007 \r# a comment\n#tag";
  CHECK(lexicon_words(text, {"a"}) == Views{"one", "New", "York", "007", "#tag"});
  CHECK(lexicon_words(text, {"a", " "}) == Views{"one", "New York", "007", "#tag"});
  CHECK_FAILS(lexicon_words("a\r\ncaf\xe9\r\n", {"a"}), "line 2: byte 4 is not UTF-8");
  CHECK_FAILS(lexicon_words(std::string_view("a\0b\0", 4), {"a"}), "not UTF-8");
  for (const char* broken : {"\xc0\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\x80", "\xe2\x82"}) {
    CHECK_FAILS(code_points(broken), "not UTF-8");
  }
}

}  // namespace
}  // namespace ws::testing
