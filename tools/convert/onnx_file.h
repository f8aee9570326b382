// An .onnx file as plain data. Nothing else in the converter sees protobuf.
#pragma once

#include "runtime/host_values.h"

namespace ws::convert {

// The element types that we read, by ONNX's codes.
namespace onnx_type {
inline constexpr int kFloat = 1, kUint8 = 2, kInt32 = 6, kInt64 = 7, kBool = 9, kHalf = 10, kDouble = 11,
                     kBFloat16 = 16;
}

std::string onnx_type_name(int64_t type);
// What values of that type are kept as: f32, u8 or i64. Other types are refused.
DType storage_for(int64_t type);

struct OnnxTensor {
  int declared_type;
  TensorType stored;
  HostBytes owner;
};

// Tensors are read when they are needed, so that one of a type that we refuse is blamed on the node that uses it.
using LazyTensor = std::function<OnnxTensor()>;

struct OnnxGraph;

// Empty for a kind that none of our operators takes.
using OnnxAttribute =
    std::variant<std::monostate, int64_t, float, std::string, std::vector<int64_t>, std::vector<float>,
                 std::vector<std::string>, LazyTensor, std::shared_ptr<const OnnxGraph>>;

struct OnnxNode {
  std::string name, op;  // An operator outside ONNX's own domain is "domain::name".
  std::vector<std::string> inputs, outputs;
  std::map<std::string, OnnxAttribute> attributes;
};

struct OnnxInput {
  std::string name;
  int type;                                   // 0 if it is not a tensor.
  std::optional<std::vector<int64_t>> sizes;  // GraphInput::kAnySize where one is open.
};

struct OnnxGraph {
  std::vector<OnnxInput> inputs;  // Without those that an initializer fills.
  std::map<std::string, LazyTensor> initializers;
  std::vector<OnnxNode> nodes;
  std::vector<std::string> outputs;
};

struct OnnxModel {
  OnnxGraph graph;
  int opset;  // Of ONNX's own domain.
};

// `path` is where the bytes came from. External data is looked for in its folder, and may not lie outside that.
OnnxModel parse_onnx(std::span<const std::byte> bytes, const std::string& path);

}  // namespace ws::convert
