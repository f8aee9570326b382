// Collects our graph. Each node is checked by its own layer as it is added, and worked out at once if it can be.
#pragma once

#include "tools/convert/value.h"

namespace ws::convert {

using Attributes = std::map<std::string, Attribute>;

struct NodeRequest {
  std::string op;
  Values inputs;  // Laid out as the layer wants them.
  Attributes attributes;
  std::map<std::string, Value> weights;  // Constants. One that is left out is passed over.
  std::optional<Kind> kind;              // Of results in floats. Default: the first input's.
  // Of the results, one for each. Default: one result, in the first input's order.
  std::vector<Order> orders;
};

class Builder {
 public:
  Value input(const GraphInput& input, const Shape& example);
  Value constant(const TensorType& type, HostBytes owner);
  Value floats(const Shape& shape, std::vector<float> values);
  Value integers(const Shape& shape, Integers values);
  Value list(const Integers& values) { return integers({std::ssize(values)}, values); }

  Values add_node(NodeRequest request);
  Value add(NodeRequest request) { return add_node(std::move(request))[0]; }

  // What is added from now on stands for this node of the source. `feeds_product` tells whether its result goes on to a
  // convolution or the like, and so should stay in the model's precision.
  void begin(const std::string& source_name, bool feeds_product);
  bool feeds_product() const { return feeds_product_; }
  // The operator that makes a value; empty for an input or a constant.
  std::string op_of(const Value& value) const;
  // Gives a value that has none yet the name that it has in the source.
  void suggest_name(const Value& value, const std::string& name);
  void add_output(const Value& value, const std::string& name);

  // The model, and what is known of each of its values.
  struct Result {
    ModelFile model;
    std::map<std::string, Value> values;
  };

  Result finish() &&;

 private:
  std::string fresh_name();
  std::string tensor_for(const Value& constant);
  void make_available(const Value& value);

  ModelFile model_;
  std::map<std::string, Value> values_;  // Those that are in the graph.
  std::map<std::string, std::string> ops_, source_names_;
  std::string source_name_;
  bool feeds_product_ = false;
  int names_given_ = 0;
};

}  // namespace ws::convert
