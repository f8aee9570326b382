#include "tools/convert/call.h"

namespace ws::convert {

Value constant_from(Builder& net, const OnnxTensor& tensor) {
  Value value = net.constant(tensor.stored, tensor.owner);
  value.declared_type = tensor.declared_type;
  return value;
}

const Value& Call::operator[](size_t index) const {
  require(index < inputs_.size() && inputs_[index], "input {} is missing", index);
  return inputs_[index];
}

Values Call::inputs() const {
  Values all{(*this)[0]};
  for (size_t index = 1; index < inputs_.size(); ++index) all.push_back((*this)[index]);
  return all;
}

template <class T>
T Call::attribute(const std::string& name, std::optional<T> fallback, const char* kind) const {
  if (!has(name) && fallback) return *std::move(fallback);
  require(has(name), "attribute {} is missing", name);
  const T* value = std::get_if<T>(&node_.attributes.at(name));
  require(value, "attribute {} is not {}", name, kind);
  return *value;
}

int64_t Call::integer(const std::string& name, std::optional<int64_t> fallback) const {
  return attribute(name, fallback, "an integer");
}

double Call::real(const std::string& name, std::optional<double> fallback) const {
  if (!has(name) && fallback) return *fallback;
  if (has(name) && std::holds_alternative<int64_t>(node_.attributes.at(name)))
    return static_cast<double>(integer(name));
  return attribute<float>(name, {}, "a number");
}

std::string Call::text(const std::string& name, std::optional<std::string> fallback) const {
  return attribute(name, std::move(fallback), "text");
}

Integers Call::integers(const std::string& name, std::optional<Integers> fallback) const {
  return attribute(name, std::move(fallback), "a list of integers");
}

std::vector<float> Call::reals(const std::string& name) const {
  return attribute<std::vector<float>>(name, {}, "a list of numbers");
}

std::vector<std::string> Call::texts(const std::string& name) const {
  return attribute<std::vector<std::string>>(name, std::vector<std::string>(), "a list of texts");
}

Value Call::tensor(const std::string& name) const {
  return constant_from(net, attribute<LazyTensor>(name, {}, "a tensor")());
}

Value Call::list_or_input(const std::string& name, size_t index) const {
  require(!has(name) || !optional(index), "{} is both an attribute and an input", name);
  return has(name) ? net.list(integers(name)) : optional(index);
}

}  // namespace ws::convert
