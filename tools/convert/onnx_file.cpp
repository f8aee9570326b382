#include "tools/convert/onnx_file.h"

#include <onnx/onnx_pb.h>

#include <charconv>
#include <cstring>
#include <filesystem>

#include "tools/convert/value.h"

namespace ws::convert {
namespace {

namespace fs = std::filesystem;

template <class... Args>
void require_sound(bool condition, fmt::format_string<Args...> format, Args&&... args) {
  if (!condition) fail(ErrorCode::bad_file, format, std::forward<Args>(args)...);
}

struct Source {
  onnx::ModelProto model;
  fs::path path;
};

// The file may be a link, as in a download cache, if the model beside it is one too and both lead to the same folder.
fs::path external_file(const fs::path& model_path, const std::string& location) {
  const fs::path path = model_path.parent_path() / location;
  std::error_code error;
  fs::path real = fs::weakly_canonical(path, error);
  const auto lies_in = [&](const fs::path& folder) {
    const fs::path inside = real.lexically_relative(folder);
    return !inside.empty() && *inside.begin() != "..";
  };
  const fs::path relative = fs::path(location).lexically_normal();
  require_sound(!error && !relative.empty() && relative.is_relative() && *relative.begin() != ".." &&
                    location.find('\0') == std::string::npos &&
                    (lies_in(fs::weakly_canonical(model_path.parent_path(), error)) ||
                     lies_in(fs::weakly_canonical(model_path, error).parent_path())),
                "its data is in {}, which is outside the model's folder", location);
  return real;
}

SharedBytes external_bytes(const onnx::TensorProto& tensor, const fs::path& model_path, size_t expected) {
  std::map<std::string, std::string> fields;
  for (const auto& entry : tensor.external_data()) fields[entry.key()] = entry.value();
  const auto number = [&](const std::string& key, size_t value) {
    const std::string& text = fields[key];
    const auto result = std::from_chars(text.data(), text.data() + text.size(), value);
    require_sound(text.empty() || (result.ec == std::errc() && result.ptr == text.data() + text.size()),
                  "the {} of its data is '{}'", key, text);
    return value;
  };
  SharedBytes file = map_file(external_file(model_path, fields["location"]));
  const size_t offset = number("offset", 0), length = number("length", expected);
  require_sound(offset <= file.bytes.size() && length <= file.bytes.size() - offset,
                "its {} bytes from offset {} go beyond the end of {}", length, offset, fields["location"]);
  file.bytes = file.bytes.subspan(offset, length);
  return file;
}

// Raw values are `Raw` in the file; otherwise they are listed in `field`.
template <class Raw, class Stored, class Field>
OnnxTensor read_values(const onnx::TensorProto& tensor, const fs::path& model_path, const Field& field) {
  const Shape shape(std::vector<int64_t>(tensor.dims().begin(), tensor.dims().end()));
  const auto count = static_cast<size_t>(shape.count());
  const bool is_external = tensor.data_location() == onnx::TensorProto::EXTERNAL;
  const bool is_raw = is_external || tensor.has_raw_data();
  const SharedBytes raw = is_external ? external_bytes(tensor, model_path, count * sizeof(Raw))
                                      : SharedBytes{nullptr, std::as_bytes(std::span(tensor.raw_data()))};
  require_sound(is_raw ? raw.bytes.size() == count * sizeof(Raw) : static_cast<size_t>(field.size()) == count,
                "it has {} values, expected {}", is_raw ? raw.bytes.size() / sizeof(Raw) : field.size(), shape);
  const auto values = std::make_shared<std::vector<Stored>>(count);
  for (size_t i = 0; i < count; ++i) {
    Raw value{};
    // The low bytes of a listed integer are the value's bits.
    std::memcpy(&value, is_raw ? static_cast<const void*>(&raw.bytes[i * sizeof(Raw)]) : field.data() + i, sizeof(Raw));
    if constexpr (std::is_class_v<Raw>) {
      (*values)[i] = to_float(value);
    } else {
      (*values)[i] = static_cast<Stored>(value);
    }
  }
  return {tensor.data_type(), {storage_for(tensor.data_type()), shape, values->data()}, values};
}

OnnxTensor read_tensor(const onnx::TensorProto& tensor, const fs::path& path) {
  storage_for(tensor.data_type());
  switch (tensor.data_type()) {
    case onnx_type::kFloat: return read_values<float, float>(tensor, path, tensor.float_data());
    case onnx_type::kDouble: return read_values<double, float>(tensor, path, tensor.double_data());
    case onnx_type::kHalf: return read_values<Half, float>(tensor, path, tensor.int32_data());
    case onnx_type::kBFloat16: return read_values<BFloat16, float>(tensor, path, tensor.int32_data());
    case onnx_type::kUint8: return read_values<uint8_t, uint8_t>(tensor, path, tensor.int32_data());
    case onnx_type::kBool: return read_values<uint8_t, int64_t>(tensor, path, tensor.int32_data());
    case onnx_type::kInt32: return read_values<int32_t, int64_t>(tensor, path, tensor.int32_data());
    default: return read_values<int64_t, int64_t>(tensor, path, tensor.int64_data());
  }
}

LazyTensor lazy(const onnx::TensorProto& tensor, const std::shared_ptr<const Source>& source) {
  return [&tensor, source] {
    return concerning("tensor " + tensor.name(), [&] { return read_tensor(tensor, source->path); });
  };
}

OnnxGraph read_graph(const onnx::GraphProto& graph, const std::shared_ptr<const Source>& source);

OnnxAttribute read_attribute(const onnx::AttributeProto& attribute, const std::shared_ptr<const Source>& source) {
  const auto listed = [](const auto& field) { return std::vector(field.begin(), field.end()); };
  switch (attribute.type()) {
    case onnx::AttributeProto::INT: return int64_t{attribute.i()};
    case onnx::AttributeProto::FLOAT: return attribute.f();
    case onnx::AttributeProto::STRING: return attribute.s();
    case onnx::AttributeProto::INTS: return listed(attribute.ints());
    case onnx::AttributeProto::FLOATS: return listed(attribute.floats());
    case onnx::AttributeProto::STRINGS: return listed(attribute.strings());
    case onnx::AttributeProto::TENSOR: return lazy(attribute.t(), source);
    case onnx::AttributeProto::GRAPH: return std::make_shared<const OnnxGraph>(read_graph(attribute.g(), source));
    default: return {};
  }
}

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

OnnxInput read_input(const onnx::ValueInfoProto& info) {
  const auto& type = info.type().tensor_type();
  OnnxInput input{info.name(), type.elem_type()};
  if (!type.has_shape()) return input;
  input.sizes.emplace();
  for (const auto& dimension : type.shape().dim()) {
    const bool is_fixed = dimension.has_dim_value() && dimension.dim_value() >= 0;
    input.sizes->push_back(is_fixed ? dimension.dim_value() : GraphInput::kAnySize);
  }
  return input;
}

OnnxGraph read_graph(const onnx::GraphProto& graph, const std::shared_ptr<const Source>& source) {
  require_supported(graph.sparse_initializer_size() == 0, "it has sparse initializers");
  OnnxGraph result;
  for (const auto& tensor : graph.initializer()) result.initializers[tensor.name()] = lazy(tensor, source);
  for (const auto& input : graph.input()) {
    if (!result.initializers.contains(input.name())) result.inputs.push_back(read_input(input));
  }
  for (const auto& node : graph.node()) {
    OnnxNode& read = result.nodes.emplace_back(
        OnnxNode{node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name(),
                 is_standard(node.domain()) ? node.op_type() : node.domain() + "::" + node.op_type(),
                 {node.input().begin(), node.input().end()},
                 {node.output().begin(), node.output().end()}});
    for (const auto& attribute : node.attribute())
      read.attributes[attribute.name()] = read_attribute(attribute, source);
  }
  for (const auto& output : graph.output()) result.outputs.push_back(output.name());
  return result;
}

}  // namespace

std::string onnx_type_name(int64_t type) {
  const bool is_named = std::in_range<int>(type) && onnx::TensorProto::DataType_IsValid(static_cast<int>(type));
  return is_named ? onnx::TensorProto::DataType_Name(static_cast<int>(type)) : fmt::format("number {}", type);
}

DType storage_for(int64_t type) {
  using namespace onnx_type;
  if (type == kInt64 || type == kInt32 || type == kBool) return DType::i64;
  require_supported(type == kFloat || type == kHalf || type == kBFloat16 || type == kDouble || type == kUint8,
                    "its type is {}", onnx_type_name(type));
  return type == kUint8 ? DType::u8 : DType::f32;
}

OnnxModel parse_onnx(std::span<const std::byte> bytes, const std::string& path) {
  require_supported(bytes.size() <= INT32_MAX, "it has {} bytes, expected under 2 GB, with the rest as external data",
                    bytes.size());
  const auto source = std::make_shared<Source>();
  source->path = fs::absolute(path);
  require_sound(source->model.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) && source->model.has_graph(),
                "it is not an ONNX model, or it is damaged");
  OnnxModel model{read_graph(source->model.graph(), source), 0};
  for (const auto& set : source->model.opset_import()) {
    if (is_standard(set.domain())) model.opset = static_cast<int>(std::clamp<int64_t>(set.version(), 0, INT32_MAX));
  }
  return model;
}

}  // namespace ws::convert
