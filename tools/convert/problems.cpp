#include "tools/convert/problems.h"

#include <fmt/format.h>

namespace ws::convert {

void Problems::add(const std::string& subject, const std::string& reason, const std::string& node) {
  const auto [entry, is_new] = nodes_.try_emplace(subject + ": " + reason);
  if (is_new) lines_.push_back(entry->first);
  if (!node.empty()) entry->second.push_back(node);
}

std::vector<std::string> Problems::lines() const {
  std::vector<std::string> lines = lines_;
  for (std::string& line : lines) {
    const std::vector<std::string>& nodes = nodes_.at(line);
    if (nodes.size() == 1) line += fmt::format(" (node {})", nodes[0]);
    if (nodes.size() > 1) line += fmt::format(" (node {} and {} more)", nodes[0], nodes.size() - 1);
  }
  return lines;
}

}  // namespace ws::convert
