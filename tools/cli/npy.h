// NumPy's .npy files.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "api/warpsight.h"

namespace ws::cli {

// f32, u8 or i64.
struct Array {
  ws_dtype dtype;
  ws_shape shape;
  std::vector<char> bytes;

  explicit Array(const ws_tensor& like);
  ws_tensor tensor() { return {bytes.data(), dtype, shape}; }
};

// Bool, uint8, or little-endian float16, float32, float64, int32 or int64, in C or Fortran order.
Array read_npy(const std::string& path);
void write_npy(const std::string& path, const ws_tensor& tensor);

// Its length does not depend on the sizes, so it can be written again once they are known.
std::string npy_header(ws_dtype dtype, std::span<const int64_t> sizes);

}  // namespace ws::cli
