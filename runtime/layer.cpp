#include "runtime/layer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

namespace ws {
namespace {

int narrowed(const std::string& name, int64_t value) {
  require(std::in_range<int>(value), "attribute {} is {}, which is too large", name, value);
  return static_cast<int>(value);
}

}  // namespace

template <class T>
const T* NodeReader::find(const std::string& name, const char* kind) {
  const auto found = node_.attributes.find(name);
  if (found == node_.attributes.end()) return nullptr;
  read_attributes_.insert(name);
  require(std::holds_alternative<T>(found->second), "attribute {} is not {}", name, kind);
  return &std::get<T>(found->second);
}

void NodeReader::require_inputs(size_t count) const {
  require(node_.inputs.size() == count, "it has {} inputs, expected {}", node_.inputs.size(), count);
}

int NodeReader::integer(const std::string& name, int fallback) {
  const auto* value = find<int64_t>(name, "an integer");
  return value ? narrowed(name, *value) : fallback;
}

double NodeReader::real(const std::string& name, double fallback) {
  const auto found = node_.attributes.find(name);
  if (found != node_.attributes.end() && std::holds_alternative<int64_t>(found->second)) return integer(name, 0);
  const auto* value = find<double>(name, "a real number");
  return value ? *value : fallback;
}

std::vector<int> NodeReader::integers(const std::string& name, std::vector<int> fallback) {
  if (const auto* values = find<std::vector<int64_t>>(name, "a list of integers")) {
    require(values->size() == fallback.size(), "attribute {} has {} values, expected {}", name, values->size(),
            fallback.size());
    std::transform(values->begin(), values->end(), fallback.begin(),
                   [&](int64_t value) { return narrowed(name, value); });
  }
  return fallback;
}

std::vector<int64_t> NodeReader::list(const std::string& name) {
  const auto* values = find<std::vector<int64_t>>(name, "a list of integers");
  return values ? *values : std::vector<int64_t>();
}

std::string NodeReader::text(const std::string& name) {
  const auto* value = find<std::string>(name, "text");
  return value ? *value : "";
}

int NodeReader::index_among(const std::string& name, std::initializer_list<std::string_view> names) {
  const auto* value = find<std::string>(name, "text");
  if (!value) return 0;
  const auto* found = std::find(names.begin(), names.end(), *value);
  if (found == names.end())
    fail(ErrorCode::unsupported, "{} is {}, expected one of {}", name, *value, fmt::join(names, ", "));
  return static_cast<int>(found - names.begin());
}

ConstView NodeReader::weight(const std::string& role) {
  require(node_.weights.contains(role), "it has no {}", role);
  read_weights_.insert(role);
  return model_.tensor(node_.weights.at(role));
}

ConstView NodeReader::optional_weight(const std::string& role) {
  return node_.weights.contains(role) ? weight(role) : ConstView{};
}

void NodeReader::require_all_read() const {
  for (const auto& [name, value] : node_.attributes) {
    if (!read_attributes_.contains(name)) fail(ErrorCode::unsupported, "{} has no attribute {}", node_.op, name);
  }
  for (const auto& [role, name] : node_.weights) {
    if (!read_weights_.contains(role)) fail(ErrorCode::unsupported, "{} takes no {}", node_.op, role);
  }
}

}  // namespace ws
