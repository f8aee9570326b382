// One node of the source as a rule sees it, and the rules themselves.
#pragma once

#include "tools/convert/algebra.h"
#include "tools/convert/onnx_file.h"

namespace ws::convert {

class Call {
 public:
  Call(Builder& net, const OnnxNode& node, int opset, Values inputs)
      : net(net), op(node.op), opset(opset), node_(node), inputs_(std::move(inputs)) {}

  // A required input.
  const Value& operator[](size_t index) const;
  Value optional(size_t index) const { return index < inputs_.size() ? inputs_[index] : Value{}; }
  // All of them, none of which may be left out.
  Values inputs() const;
  size_t output_count() const { return node_.outputs.size(); }
  bool has_output(size_t index) const { return index < output_count() && !node_.outputs[index].empty(); }

  // An attribute without a fallback is required.
  bool has(const std::string& name) const { return node_.attributes.contains(name); }
  int64_t integer(const std::string& name, std::optional<int64_t> fallback = {}) const;
  double real(const std::string& name, std::optional<double> fallback = {}) const;  // Integers too.
  std::string text(const std::string& name, std::optional<std::string> fallback = {}) const;
  Integers integers(const std::string& name, std::optional<Integers> fallback = {}) const;
  std::vector<float> reals(const std::string& name) const;
  std::vector<std::string> texts(const std::string& name) const;  // Empty if it is absent.
  Value tensor(const std::string& name) const;

  // For what older opsets give as an attribute, and newer ones as an input. Left out if it is neither.
  Value list_or_input(const std::string& name, size_t index) const;

  Builder& net;
  const std::string& op;
  const int opset;

 private:
  template <class T>
  T attribute(const std::string& name, std::optional<T> fallback, const char* kind) const;

  const OnnxNode& node_;
  Values inputs_;
};

// Which inputs should be in the model's precision.
enum class Flow {
  through,  // All, if an output should.
  first,    // The first, if an output should. The others are coordinates or sizes.
  product,  // All.
  none
};

struct Rule {
  // Every attribute that the rule honours, with spaces between. "mode=a|b" allows only those values, and "pads#4" at
  // most so many. Any other is refused before the rule is called, even in a node whose inputs could not be made.
  std::string attributes;
  // It may return fewer values than the node has outputs; then nothing may read the others.
  std::function<Values(const Call&)> lower;
  Flow flow = Flow::through;
};

using Rules = std::map<std::string, Rule>;

Rules arithmetic_rules();
Rules shape_rules();
Rules indexing_rules();
Rules reduction_rules();
Rules map_rules();
Rules product_rules();
Rules detection_rules();

// For a rule with one result.
template <class Lower>
std::function<Values(const Call&)> one(Lower lower) {
  return [lower](const Call& call) { return Values{lower(call)}; };
}

Value constant_from(Builder& net, const OnnxTensor& tensor);

// "strides", "dilations", "pads" and "auto_pad" as the attributes of our window layers, for 1 or 2 spatial axes.
Attributes window_attributes(const Call& call, int spatial_axes);

}  // namespace ws::convert
