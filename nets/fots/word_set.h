#pragma once

#include <map>
#include <vector>

#include "nets/fots/word.h"

namespace ws {

// The words of an image, out of readings from several windows and scales. Two readings are rivals if half of the
// smaller lies in the other. A new one replaces its rivals if it has more evidence than they have together, so that a
// whole word beats its fragments and a blur over several words does not beat them.
class WordSet {
 public:
  // `trust` scales its evidence, which grows with its length and its score.
  void offer(Word word, float trust);
  // Whether nearly all of the box lies within one word.
  bool covers(const WordBox& box) const;
  std::vector<Word> kept() const;

 private:
  struct Entry {
    Word word;
    Outline outline;
    float evidence;
    bool is_kept = true;
  };

  // The kept entries that share more than `share` of the smaller area, or with `of_own` of the outline's own.
  std::vector<size_t> overlapping(const Outline& outline, float share, bool of_own) const;

  std::vector<Entry> entries_;
  std::map<int, std::vector<size_t>> bands_;  // The entries that touch each horizontal band.
};

}  // namespace ws
