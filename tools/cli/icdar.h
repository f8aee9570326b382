// The ICDAR 2015 protocol (Karatzas and others): its files, and its three measures.
#pragma once

#include <array>
#include <string>
#include <vector>

namespace ws::cli {

struct IcdarWord {
  std::array<float, 8> quad;
  std::string text;  // In the truth, "###" marks a region to ignore.
};

// Lines of x1,y1,x2,y2,x3,y3,x4,y4,text. Results may leave the text out.
std::vector<IcdarWord> read_icdar_file(const std::string& path, bool needs_text);

enum class IcdarTask { detection, end_to_end, word_spotting };

// Summed over images.
struct MatchCounts {
  size_t correct = 0, found = 0, truths = 0;
};

void count_matches(IcdarTask task, const std::vector<IcdarWord>& truth, const std::vector<IcdarWord>& found,
                   MatchCounts& counts);

}  // namespace ws::cli
