#include "nets/fots/lexicon.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "runtime/unicode.h"

namespace ws {
namespace {

struct Spelling {
  std::u32string symbols;
  int source;
};

}  // namespace

// Depth first, the likeliest child first. For the prefix at each depth it holds, frame by frame, the probability of the
// paths that spell it and end in its last symbol, and of those that end in a blank.
class Lexicon::Search {
 public:
  Search(const Lexicon& lexicon, std::span<const float> logits, double least)
      : lexicon_(lexicon),
        frames_(logits.size() / lexicon.symbol_of_class_.size()),
        emissions_(frames_ * lexicon.is_punctuation_.size()),
        silences_(frames_),
        paths_(frames_ + 1),
        best_(least) {
    const size_t classes = lexicon.symbol_of_class_.size();
    std::vector<float> powers(classes);
    for (size_t frame = 0; frame < frames_; ++frame) {
      const auto row = logits.subspan(frame * classes, classes);
      const float largest = *std::max_element(row.begin(), row.end());
      double total = 0;
      for (size_t c = 0; c < classes; ++c) total += powers[c] = std::exp(row[c] - largest);
      for (size_t c = 0; c < classes; ++c) {
        const int symbol = lexicon.symbol_of_class_[c];
        emissions_[symbol * frames_ + frame] += powers[c] / total;
        if (symbol == 0 || lexicon.is_punctuation_[symbol]) silences_[frame] += powers[c] / total;
      }
    }
  }

  std::optional<Match> run() {
    paths_[0].assign(frames_ + 1, {0, 1});
    for (size_t frame = 0; frame < frames_; ++frame)
      paths_[0][frame + 1].blank = paths_[0][frame].blank * silences_[frame];
    visit(lexicon_.nodes_[0], 0);
    if (best_word_ < 0) return std::nullopt;
    return Match{lexicon_.words_[best_word_], std::log(std::min(best_, 1.0)), static_cast<int>(best_depth_)};
  }

 private:
  // Entry t is after t frames.
  struct Ends {
    double symbol, blank;
  };

  double emission(int symbol, size_t frame) const { return emissions_[symbol * frames_ + frame]; }

  // Of the paths after which `child` may start. A doubled symbol needs a blank between.
  static double ready(const Ends& ends, const Node& parent, const Node& child) {
    return ends.blank + (parent.symbol == child.symbol ? 0 : ends.symbol);
  }

  void consider(const Node& node, size_t depth) {
    double ended = 0;  // The word, and then silence.
    for (size_t frame = depth; frame < frames_; ++frame) {
      const double repeat = lexicon_.is_punctuation_[node.symbol] ? emission(node.symbol, frame) : 0;
      ended = ended * silences_[frame] + paths_[depth][frame].symbol * (silences_[frame] - repeat);
    }
    const double probability = ended + paths_[depth][frames_].symbol;
    if (!(probability > best_)) return;
    best_ = probability;
    best_word_ = node.word;
    best_depth_ = depth;
  }

  void visit(const Node& node, size_t depth) {
    if (node.word >= 0) consider(node, depth);
    const std::vector<Ends>& before = paths_[depth];
    std::vector<std::pair<double, int>> hopes;
    for (int index = node.first_child; index < node.end_child; ++index) {
      const Node& child = lexicon_.nodes_[index];
      double bound = 0;
      for (size_t frame = depth; frame < frames_; ++frame) {
        bound += ready(before[frame], node, child) * emission(child.symbol, frame);
      }
      if (bound > best_) hopes.emplace_back(-bound, index);
    }
    std::sort(hopes.begin(), hopes.end());
    for (const auto& [negated_bound, index] : hopes) {
      if (-negated_bound <= best_) return;
      const Node& child = lexicon_.nodes_[index];
      std::vector<Ends>& after = paths_[depth + 1];
      after.assign(frames_ + 1, {0, 0});
      for (size_t frame = depth; frame < frames_; ++frame) {
        after[frame + 1] = {(after[frame].symbol + ready(before[frame], node, child)) * emission(child.symbol, frame),
                            (after[frame].symbol + after[frame].blank) * emission(0, frame)};
      }
      visit(child, depth + 1);
    }
  }

  const Lexicon& lexicon_;
  size_t frames_;
  std::vector<double> emissions_;  // [symbol][frame]
  std::vector<double> silences_;   // The blank and punctuation together, which may surround a word.
  std::vector<std::vector<Ends>> paths_;
  double best_;
  int best_word_ = -1;
  size_t best_depth_ = 0;
};

Lexicon::Lexicon(std::vector<std::string> alphabet, std::span<const std::string_view> words)
    : alphabet_(std::move(alphabet)), symbol_of_class_{0}, is_punctuation_{false}, nodes_{{0}} {
  std::unordered_map<char32_t, int> symbols;
  for (const std::string& label : alphabet_) {
    const char32_t point = upper_case(code_points(label)[0]);
    const auto [entry, is_new] = symbols.emplace(point, is_punctuation_.size());
    if (is_new) is_punctuation_.push_back(is_punctuation(point));
    symbol_of_class_.push_back(entry->second);
  }
  std::vector<Spelling> spellings;
  for (int source = 0; source < std::ssize(words); ++source) {
    std::u32string spelling = code_points(words[source]);
    for (char32_t& point : spelling) {
      const auto found = symbols.find(upper_case(point));
      point = found == symbols.end() ? 0 : found->second;
    }
    if (spelling.find(char32_t{0}) != std::u32string::npos) {
      ++left_out_;
    } else if (!spelling.empty()) {
      spellings.push_back({std::move(spelling), source});
    }
  }
  require(!spellings.empty(), "the lexicon has no word that this model's alphabet can spell");
  std::stable_sort(spellings.begin(), spellings.end(),
                   [](const Spelling& a, const Spelling& b) { return a.symbols < b.symbols; });

  // Breadth first, so that a node's children lie together.
  struct Range {
    size_t first, end, depth;
  };
  std::vector<Range> ranges{{0, spellings.size(), 0}};
  for (size_t index = 0; index < nodes_.size(); ++index) {
    auto [at, end, depth] = ranges[index];
    if (spellings[at].symbols.size() == depth) {
      nodes_[index].word = static_cast<int>(words_.size());
      words_.emplace_back(words[spellings[at].source]);
    }
    nodes_[index].first_child = static_cast<int>(nodes_.size());
    for (; at < end; ++at) {
      if (spellings[at].symbols.size() == depth) continue;
      const auto symbol = static_cast<int>(spellings[at].symbols[depth]);
      if (std::ssize(nodes_) == nodes_[index].first_child || nodes_.back().symbol != symbol) {
        nodes_.push_back({symbol});
        ranges.push_back({at, at, depth + 1});
      }
      ++ranges.back().end;
    }
    nodes_[index].end_child = static_cast<int>(nodes_.size());
  }
}

std::optional<Lexicon::Match> Lexicon::likeliest(std::span<const float> logits, double least_log_probability) const {
  return Search(*this, logits, std::exp(least_log_probability)).run();
}

std::vector<std::string_view> lexicon_words(std::string_view text, const std::vector<std::string>& alphabet) {
  const char* separators = std::find(alphabet.begin(), alphabet.end(), " ") == alphabet.end() ? " \t" : "\t";
  std::vector<std::string_view> words;
  for_each_line(text, [&](std::string_view line) {
    if (line.starts_with('#') && line.find(' ') != std::string_view::npos) return;
    for (; !line.empty(); line = trimmed(line.substr(words.back().size()))) {
      words.push_back(line.substr(0, line.find_first_of(separators)));
    }
  });
  return words;
}

}  // namespace ws
