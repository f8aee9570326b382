#pragma once

#include <map>
#include <string>
#include <vector>

namespace ws::convert {

// Everything that stands in the way of a conversion. Nodes with the same trouble share a line.
class Problems {
 public:
  void add(const std::string& subject, const std::string& reason, const std::string& node = "");
  bool empty() const { return lines_.empty(); }
  std::vector<std::string> lines() const;

 private:
  std::vector<std::string> lines_;
  std::map<std::string, std::vector<std::string>> nodes_;  // By line.
};

}  // namespace ws::convert
