// A tensor of the source graph, as it will lie in ours. The converter follows one example of the inputs' sizes through
// the graph. That fixes ranks, and guides the choice of layouts; what it builds is right for every size.
#pragma once

#include "runtime/host_values.h"

namespace ws::convert {

class Builder;

// Integers and truth values are i64. `model` is the precision that the model is run in.
enum class Kind { model, f32, u8, i64 };

enum class Known { when_run, when_planned, always };

// Axis i in memory is the source's axis order[i]. So a transposition moves nothing: it only changes the order.
using Order = std::vector<int>;

Order plain_order(int rank);
Order channels_last_order(int rank);

struct Value {
  Builder* net = nullptr;  // Null for an optional input that is left out.
  std::string name;
  Kind kind = Kind::model;
  Order order;
  TensorType stored{};  // In the example, with its values if they are known.
  Known known = Known::when_run;
  bool has_fixed_size = false;
  HostBytes owner;
  int declared_type = 0;  // ONNX's code, for inputs and initializers only.

  explicit operator bool() const { return net != nullptr; }
  bool is_float() const { return kind <= Kind::f32; }
  bool is_constant() const { return known == Known::always; }
  int rank() const { return stored.shape.rank(); }
  // In the example, in the source's order.
  Shape shape() const;
  // A source axis, which may count from the end, as one from 0; and as an axis in memory.
  int axis(int64_t index) const;
  int stored_axis(int64_t index) const;
};

using Values = std::vector<Value>;
using Integers = std::vector<int64_t>;

int axis_among(int64_t index, int rank);

// For a node or an attribute that we cannot run.
template <class... Args>
void require_supported(bool condition, fmt::format_string<Args...> format, Args&&... args) {
  if (!condition) fail(ErrorCode::unsupported, format, std::forward<Args>(args)...);
}

}  // namespace ws::convert
