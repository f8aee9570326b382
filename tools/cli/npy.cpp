#include "tools/cli/npy.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstring>
#include <regex>

#include "kernels/core/dtype.h"
#include "runtime/file.h"

namespace ws::cli {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

std::span<const int64_t> sizes_of(const ws_tensor& tensor) {
  return {tensor.shape.sizes, static_cast<size_t>(tensor.shape.rank)};
}

size_t byte_count(const ws_tensor& tensor) {
  size_t count = size_of(static_cast<DType>(tensor.dtype));
  for (const int64_t size : sizes_of(tensor)) count *= size;
  return count;
}

std::string field(const std::string& header, const std::string& key, const std::string& value_pattern) {
  std::smatch match;
  require(std::regex_search(header, match, std::regex(fmt::format(R"(['"]{}['"]\s*:\s*{})", key, value_pattern))),
          "its header has no plain {}", key);
  return match[1];
}

// Also checks that the values fit in `capacity`, so that a false header cannot ask for memory.
ws_shape parse_shape(const std::string& text, size_t capacity) {
  const std::regex number(R"(\d+)");
  ws_shape shape{};
  double count = 1;
  for (std::sregex_iterator size(text.begin(), text.end(), number), end; size != end; ++size) {
    require(shape.rank < WS_MAX_RANK && size->length() <= 10, "its shape ({}) is too large", text);
    count *= static_cast<double>(shape.sizes[shape.rank++] = std::stoll(size->str()));
  }
  require(count <= static_cast<double>(capacity), "the file is cut short");
  return shape;
}

template <class Stored, class T>
Array read_values(const std::string& header, std::string_view data) {
  const ws_shape shape = parse_shape(field(header, "shape", R"(\(([\d\sL,]*)\))"), data.size() / sizeof(Stored));
  const bool fortran_order = field(header, "fortran_order", "(True|False)") == "True";
  Array array({nullptr, sizeof(T) == 1 ? WS_U8 : std::is_integral_v<T> ? WS_I64 : WS_F32, shape});
  auto* values = reinterpret_cast<T*>(array.bytes.data());
  for (size_t index = 0; index < array.bytes.size() / sizeof(T); ++index) {
    size_t place = fortran_order ? 0 : index;
    for (size_t axis = shape.rank, rest = index; fortran_order && axis-- > 0; rest /= shape.sizes[axis]) {
      place = place * shape.sizes[axis] + rest % shape.sizes[axis];
    }
    Stored value;
    std::memcpy(&value, data.data() + place * sizeof(Stored), sizeof(Stored));
    if constexpr (std::is_same_v<Stored, Half>) {
      values[index] = to_float(value);
    } else {
      values[index] = static_cast<T>(value);
    }
  }
  return array;
}

Array parse_npy(std::string_view file) {
  constexpr size_t kLengthAt = 8, kMaxHeaderBytes = 4096;
  require(file.size() >= 12 && file.starts_with(kMagic), "it is not a .npy file");
  const size_t length_bytes = file[kMagic.size()] == 1 ? 2 : 4, header_at = kLengthAt + length_bytes;
  size_t length = 0;
  std::memcpy(&length, file.data() + kLengthAt, length_bytes);
  require(length <= kMaxHeaderBytes && header_at + length <= file.size(), "its header is damaged");
  const std::string header(file.substr(header_at, length));
  const std::string_view data = file.substr(header_at + length);
  const std::string type = field(header, "descr", R"(['"]([^'"]*))");
  if (type == "<f2") return read_values<Half, float>(header, data);
  if (type == "<f4") return read_values<float, float>(header, data);
  if (type == "<f8") return read_values<double, float>(header, data);
  if (type == "<i4") return read_values<int32_t, int64_t>(header, data);
  if (type == "|b1") return read_values<uint8_t, int64_t>(header, data);
  if (type == "|u1") return read_values<uint8_t, uint8_t>(header, data);
  require(type == "<i8",
          "its type is {}, expected bool, uint8, or little-endian float16, float32, float64, int32 or int64", type);
  return read_values<int64_t, int64_t>(header, data);
}

}  // namespace

Array::Array(const ws_tensor& like) : dtype(like.dtype), shape(like.shape), bytes(byte_count(like)) {}

Array read_npy(const std::string& path) {
  const SharedBytes file = map_file(path);
  return concerning(path, [&] { return parse_npy(file.text()); });
}

std::string npy_header(ws_dtype dtype, std::span<const int64_t> sizes) {
  constexpr char kPadded = 118;  // With the ten bytes before it, this aligns the data to 64 bytes.
  const std::string text = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                       dtype == WS_I64  ? "<i8"
                                       : dtype == WS_U8 ? "|u1"
                                                        : "<f4",
                                       fmt::join(sizes, ", "), sizes.size() == 1 ? "," : "");
  return fmt::format("{}{}{:<{}}\n", kMagic, std::string{1, 0, kPadded, 0}, text, kPadded - 1);
}

void write_npy(const std::string& path, const ws_tensor& tensor) {
  AtomicFile file(path);
  file.write(npy_header(tensor.dtype, sizes_of(tensor)));
  file.write({static_cast<const char*>(tensor.data), byte_count(tensor)});
  file.commit();
}

}  // namespace ws::cli
