// Tensor maps, with the limits that the driver's manual states, and the elements that the PTX manual has them copy.
#include <cuda.h>
#include <cuda_runtime.h>

#include <string_view>

#include "tests/simt/hopper.h"

namespace {

constexpr int kRowElements = 64, kElementBytes = 2;

bool set_tensor(CUtensorMap& map, unsigned rank, void* data, const cuuint64_t* sizes, const cuuint64_t* byte_strides) {
  map = {static_cast<const std::byte*>(data)};
  bool valid = simt::settings().major == 9 && reinterpret_cast<uintptr_t>(data) % 16 == 0;
  for (unsigned axis = 0; axis < rank; ++axis) {
    map.sizes[axis] = static_cast<int64_t>(sizes[axis]);
    valid = valid && sizes[axis] > 0 && sizes[axis] <= uint64_t{1} << 32;
    if (axis == 0) continue;
    map.byte_strides[axis] = static_cast<int64_t>(byte_strides[axis - 1]);
    valid = valid && byte_strides[axis - 1] % 16 == 0 && byte_strides[axis - 1] < uint64_t{1} << 40;
  }
  return valid;
}

simt::hopper::CopiedRow row_at(const CUtensorMap& map, std::initializer_list<int64_t> coordinates) {
  int64_t offset = 0;
  int axis = 0;
  for (const int64_t coordinate : coordinates) {
    if (coordinate < 0 || coordinate >= map.sizes[axis]) return {};
    offset += coordinate * (axis == 0 ? kElementBytes : map.byte_strides[axis]);
    ++axis;
  }
  const int64_t elements = std::min<int64_t>(kRowElements, map.sizes[0] - *coordinates.begin());
  if (offset % 16 != 0) simt::fault("misaligned source of a bulk copy");
  return {map.data + offset, static_cast<size_t>(elements * kElementBytes)};
}

}  // namespace

CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType, cuuint32_t rank, void* data,
                                const cuuint64_t* sizes, const cuuint64_t* byte_strides, const cuuint32_t* box,
                                const cuuint32_t* steps, CUtensorMapInterleave, CUtensorMapSwizzle,
                                CUtensorMapL2promotion, CUtensorMapFloatOOBfill) {
  const bool valid = rank == 2 && set_tensor(*map, rank, data, sizes, byte_strides) && box[0] == kRowElements &&
                     box[1] > 0 && box[1] <= 256 && steps[0] == 1 && steps[1] == 1;
  map->rows = static_cast<int>(box[1]);
  return valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuTensorMapEncodeIm2col(CUtensorMap* map, CUtensorMapDataType, cuuint32_t rank, void* data,
                                 const cuuint64_t* sizes, const cuuint64_t* byte_strides, const int* lower,
                                 const int* upper, cuuint32_t channels, cuuint32_t pixels, const cuuint32_t* steps,
                                 CUtensorMapInterleave, CUtensorMapSwizzle, CUtensorMapL2promotion,
                                 CUtensorMapFloatOOBfill) {
  bool valid = rank == 4 && set_tensor(*map, rank, data, sizes, byte_strides) && channels == kRowElements &&
               pixels > 0 && pixels <= 1024 && steps[0] == 1 && steps[3] == 1;
  map->im2col = true;
  map->rows = static_cast<int>(pixels);
  for (int axis = 0; valid && axis < 2; ++axis) {
    map->lower[axis] = lower[axis];
    map->upper[axis] = upper[axis];
    map->steps[axis] = static_cast<int>(steps[axis + 1]);
    valid = std::min(lower[axis], upper[axis]) >= -128 && std::max(lower[axis], upper[axis]) <= 127 &&
            lower[axis] < map->sizes[axis + 1] + upper[axis] && steps[axis + 1] > 0 && steps[axis + 1] <= 8;
  }
  return valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned, unsigned) {
  *function = nullptr;
  if (std::string_view(name) == "cuTensorMapEncodeTiled") *function = reinterpret_cast<void*>(cuTensorMapEncodeTiled);
  if (std::string_view(name) == "cuTensorMapEncodeIm2col") *function = reinterpret_cast<void*>(cuTensorMapEncodeIm2col);
  return cudaSuccess;
}

namespace simt::hopper {

std::vector<CopiedRow> box_rows(const CUtensorMap& map, int first_row) {
  if (map.im2col) fault("a tiled copy from an im2col map");
  std::vector<CopiedRow> rows(map.rows);
  for (int row = 0; row < map.rows; ++row) rows[row] = row_at(map, {0, int64_t{first_row} + row});
  return rows;
}

std::vector<CopiedRow> window_rows(const CUtensorMap& map, const int (&start)[4], const int (&tap)[2]) {
  if (!map.im2col) fault("an im2col copy from a tiled map");
  const auto in_box = [&](int axis, int origin) {
    return origin >= map.lower[axis] && origin < map.sizes[axis + 1] + map.upper[axis];
  };
  int x = start[1], y = start[2], image = start[3];
  if (!in_box(0, x) || !in_box(1, y)) fault("an im2col copy starts outside its bounding box");
  if (std::min(tap[0], tap[1]) < 0 || std::max(tap[0], tap[1]) > 255) fault("an im2col offset is out of range");
  std::vector<CopiedRow> rows(map.rows);
  for (CopiedRow& row : rows) {
    row = row_at(map, {start[0], x + tap[0], y + tap[1], image});
    x += map.steps[0];
    if (!in_box(0, x)) x = map.lower[0], y += map.steps[1];
    if (!in_box(1, y)) y = map.lower[1], ++image;
  }
  return rows;
}

}  // namespace simt::hopper
