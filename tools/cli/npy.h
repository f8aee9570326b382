// NumPy's .npy files.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "api/warpsight.h"

namespace ws::cli {

struct Array {
  ws_shape shape;
  std::vector<float> values;

  explicit Array(const ws_shape& shape);
  std::span<const int64_t> sizes() const { return {shape.sizes, static_cast<size_t>(shape.rank)}; }
  ws_tensor tensor() { return {values.data(), WS_F32, shape}; }
};

// Little-endian float16, float32 or float64, in C or Fortran order.
Array read_npy(const std::string& path);
void write_npy(const std::string& path, const Array& array);

// Of a float32 file. Its length does not depend on the sizes, so it can be written again once they are known.
std::string npy_header(std::span<const int64_t> sizes);

inline std::string_view bytes_of(const std::vector<float>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)};
}

}  // namespace ws::cli
