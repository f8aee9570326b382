// The words that an image may hold, as a trie. It finds the word of highest CTC probability exactly: no word can be
// likelier than a prefix of it, so few branches are ever opened, however many words there are.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ws {

// Case is ignored, and so is punctuation at either end of what is read. Immutable.
class Lexicon {
 public:
  struct Match {
    const std::string& word;  // As it was given. Of words that differ only in case, the first.
    double log_probability;
    int characters;
  };

  // `alphabet` is a model's labels. A word with any other character is left out and counted.
  Lexicon(std::vector<std::string> alphabet, std::span<const std::string_view> words);

  const std::vector<std::string>& alphabet() const { return alphabet_; }
  size_t size() const { return words_.size(); }
  size_t left_out() const { return left_out_; }

  // `logits` is [frames, 1 + alphabet]. Nothing, if no word is likelier than `least_log_probability`.
  std::optional<Match> likeliest(std::span<const float> logits, double least_log_probability) const;

 private:
  class Search;

  struct Node {
    int symbol, word = -1;
    int first_child = 0, end_child = 0;
  };

  std::vector<std::string> alphabet_, words_;
  size_t left_out_ = 0;
  std::vector<int> symbol_of_class_;  // Classes that differ only in case share a symbol. The blank's is 0.
  std::vector<bool> is_punctuation_;  // Of each symbol.
  std::vector<Node> nodes_;           // The root first.
};

// A file's words: those between spaces and line ends, or whole lines if the alphabet has a space. A line that starts
// with # and has a space in it is a comment.
std::vector<std::string_view> lexicon_words(std::string_view text, const std::vector<std::string>& alphabet);

}  // namespace ws
