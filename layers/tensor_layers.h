// The layers for tensors of any rank. Their axes are those of the tensors as they lie in memory.
#pragma once

#include "runtime/host_values.h"

namespace ws {

LayerTable tensor_layers();

inline int require_axis(int64_t axis, const Shape& shape) {
  require(axis >= 0 && axis < shape.rank(), "the tensor is {}, which has no axis {}", shape, axis);
  return static_cast<int>(axis);
}

std::unique_ptr<Layer> make_concat(NodeReader& node);
std::unique_ptr<Layer> make_constant(NodeReader& node);
std::unique_ptr<Layer> make_elementwise(NodeReader& node);
std::unique_ptr<Layer> make_expect(NodeReader& node);
std::unique_ptr<Layer> make_formula(NodeReader& node);
std::unique_ptr<Layer> make_indexed(NodeReader& node);
std::unique_ptr<Layer> make_pad(NodeReader& node);
std::unique_ptr<Layer> make_permute(NodeReader& node);
std::unique_ptr<Layer> make_range(NodeReader& node);
std::unique_ptr<Layer> make_reduce(NodeReader& node);
std::unique_ptr<Layer> make_repeat(NodeReader& node);
std::unique_ptr<Layer> make_reshape(NodeReader& node);
std::unique_ptr<Layer> make_shape(NodeReader& node);
std::unique_ptr<Layer> make_slice(NodeReader& node);
std::unique_ptr<Layer> make_softmax(NodeReader& node);

}  // namespace ws
