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

template <class T>
void read_values(const char* data, bool fortran_order, Array& array) {
  const std::span<const int64_t> sizes = array.sizes();
  for (size_t index = 0; index < array.values.size(); ++index) {
    size_t stored = index;
    if (fortran_order) {
      stored = 0;
      for (size_t axis = sizes.size(), rest = index; axis-- > 0; rest /= sizes[axis])
        stored = stored * sizes[axis] + rest % sizes[axis];
    }
    T value;
    std::memcpy(&value, data + stored * sizeof(T), sizeof(T));
    if constexpr (std::is_same_v<T, Half>) {
      array.values[index] = to_float(value);
    } else {
      array.values[index] = static_cast<float>(value);
    }
  }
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
  require(type == "<f2" || type == "<f4" || type == "<f8",
          "its type is {}, expected little-endian float16, float32 or float64", type);
  Array array(parse_shape(field(header, "shape", R"(\(([\d\sL,]*)\))"), data.size() / (type[2] - '0')));
  const auto read = type == "<f2" ? read_values<Half> : type == "<f4" ? read_values<float> : read_values<double>;
  read(data.data(), field(header, "fortran_order", "(True|False)") == "True", array);
  return array;
}

}  // namespace

Array::Array(const ws_shape& shape) : shape(shape) {
  size_t count = 1;
  for (const int64_t size : sizes()) count *= size;
  values.resize(count);
}

Array read_npy(const std::string& path) {
  const SharedBytes file = map_file(path);
  return concerning(path, [&] { return parse_npy(file.text()); });
}

std::string npy_header(std::span<const int64_t> sizes) {
  constexpr char kPadded = 118;  // With the ten bytes before it, this aligns the data to 64 bytes.
  const std::string text = fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}{}), }}",
                                       fmt::join(sizes, ", "), sizes.size() == 1 ? "," : "");
  return fmt::format("{}{}{:<{}}\n", kMagic, std::string{1, 0, kPadded, 0}, text, kPadded - 1);
}

void write_npy(const std::string& path, const Array& array) {
  AtomicFile file(path);
  file.write(npy_header(array.sizes()));
  file.write(bytes_of(array.values));
  file.commit();
}

}  // namespace ws::cli
