#include "tools/convert/rule_book.h"

#include <algorithm>
#include <sstream>

namespace ws::convert {
namespace {

Rules all_rules() {
  Rules rules{{"If", {"then_branch else_branch", nullptr, Flow::none}}};  // The importer follows the branch itself.
  for (const auto family :
       {arithmetic_rules, shape_rules, indexing_rules, reduction_rules, map_rules, product_rules, detection_rules}) {
    rules.merge(family());
  }
  return rules;
}

// What follows the attribute's name in the rule's list, if it is there.
std::optional<std::string> limit_on(const Rule& rule, const std::string& name) {
  std::istringstream words(rule.attributes);
  for (std::string word; words >> word;) {
    if (word.substr(0, word.find_first_of("=#")) == name) return word.substr(name.size());
  }
  return {};
}

std::optional<std::string> objection_to(const Rule& rule, const std::string& name, const OnnxAttribute& value) {
  const std::optional<std::string> limit = limit_on(rule, name);
  if (!limit) return fmt::format("attribute {} is not supported", name);
  if (limit->starts_with('#')) {
    const auto* list = std::get_if<Integers>(&value);
    if (!list || list->size() <= std::stoul(limit->substr(1))) return {};
    return fmt::format("{} has {} values, expected at most {}", name, list->size(), limit->substr(1));
  }
  if (limit->empty()) return {};
  const std::string allowed = limit->substr(1);
  const auto* number = std::get_if<int64_t>(&value);
  const auto* text = std::get_if<std::string>(&value);
  const std::string given = number ? std::to_string(*number) : text ? *text : "of another kind";
  if (given.find('|') == std::string::npos && ("|" + allowed + "|").find("|" + given + "|") != std::string::npos)
    return {};
  return fmt::format("{} is {}, expected {}", name, given, allowed.substr(0, allowed.find_last_not_of('|') + 1));
}

}  // namespace

const Rule* rule_for(const std::string& op) {
  static const Rules rules = all_rules();
  const auto found = rules.find(op);
  return found == rules.end() ? nullptr : &found->second;
}

std::vector<std::string> objections_to(const OnnxNode& node) {
  const Rule* rule = rule_for(node.op);
  if (!rule) return {"this operator is not supported"};
  std::vector<std::string> objections;
  for (const auto& [name, value] : node.attributes) {
    if (auto objection = objection_to(*rule, name, value)) objections.push_back(*std::move(objection));
  }
  return objections;
}

}  // namespace ws::convert
