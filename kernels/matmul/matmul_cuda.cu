// A block owns a square tile of one matrix, and multiplies it with the tile engine's warp tiles. Neither operand is
// packed, so each step passes through registers: they are loaded while the step before is multiplied.
#include "kernels/device/tile_stage.cuh"
#include "kernels/matmul/matmul.h"

namespace ws::cuda {
namespace {

constexpr int kSide = 64, kWarpSide = 32, kThreads = 128;
constexpr int kOperandBytes = kSide * kStepBytes, kThreadChunks = kSide * kStepChunks / kThreads;
constexpr int kSumsStride = kSide + 8;
constexpr int kSharedBytes = greater(2 * kOperandBytes, kSide* kSumsStride * 4);

// One step of a tile's lines, which are the left operand's rows or the right one's columns.
template <class T>
class OperandStage {
 public:
  // An operand is [lines][depth] if it is `depth_last`, and otherwise [depth][lines].
  __device__ OperandStage(const T* matrix, int lines, int depth, int first_line, bool depth_last)
      : matrix_(matrix), lines_(lines), depth_(depth), first_line_(first_line), depth_last_(depth_last) {}

  __device__ __forceinline__ void fetch(int first_depth) {
    constexpr int kElements = kChunkElements<T>;
    const bool is_wide =
        depth_last_ && depth_ % kElements == 0 && reinterpret_cast<uintptr_t>(matrix_) % kChunkBytes == 0;
    const int64_t step = depth_last_ ? 1 : lines_;
#pragma unroll
    for (int i = 0; i < kThreadChunks; ++i) {
      const int line = first_line_ + line_of(i), from = first_depth + chunk_of_line(i) * kElements;
      const T* source = matrix_ + int64_t{line} * (depth_last_ ? depth_ : 1) + from * step;
      const int present = line < lines_ ? depth_ - from : 0;
      if (is_wide && present > 0) {
        chunks_[i] = load_chunk(source);
        continue;
      }
      float values[kElements];
#pragma unroll
      for (int e = 0; e < kElements; ++e) values[e] = e < present ? widen(source[e * step]) : 0.0f;
      chunks_[i] = chunk_of<T>(values);
    }
  }

  __device__ __forceinline__ void put(std::byte* shared) const {
#pragma unroll
    for (int i = 0; i < kThreadChunks; ++i) {
      store_chunk(shared + swizzled_offset(line_of(i), chunk_of_line(i)), chunks_[i]);
    }
  }

 private:
  // Neighbouring threads read neighbouring addresses.
  __device__ static int piece(int i) { return thread_in_block() + i * kThreads; }
  __device__ int line_of(int i) const { return depth_last_ ? piece(i) / kStepChunks : piece(i) % kSide; }
  __device__ int chunk_of_line(int i) const { return depth_last_ ? piece(i) % kStepChunks : piece(i) / kSide; }

  const T* matrix_;
  int lines_, depth_, first_line_;
  bool depth_last_;
  Chunk chunks_[kThreadChunks];
};

template <class T, int kWidth>
__global__ void __launch_bounds__(kThreads) multiply_tile(const __grid_constant__ MatmulProblem problem) {
  constexpr int kStepDepth = kStepBytes / sizeof(T), kPieces = kSide / kWidth;
  const int across = ceil_div(problem.columns, kSide), down = ceil_div(problem.rows, kSide);
  const int first_column = block_in_grid() % across * kSide, first_row = block_in_grid() / across % down * kSide;
  const int64_t matrix = block_in_grid() / across / down;
  const CopyOffsets starts = offsets_at(problem.batch, problem.batch.count, matrix);
  OperandStage<T> left(static_cast<const T*>(problem.left) + starts.source, problem.rows, problem.depth, first_row,
                       true);
  OperandStage<T> right(static_cast<const T*>(problem.right) + starts.target, problem.columns, problem.depth,
                        first_column, problem.transposed);
  const int warp = thread_in_block() / kWarpSize;
  WarpTile<T, kWarpSide, kWarpSide> tile(warp / 2 * kWarpSide, warp % 2 * kWarpSide);
#pragma unroll 1
  for (int next = 0; next - kStepDepth < problem.depth; next += kStepDepth) {
    if (next < problem.depth) {
      left.fetch(next);
      right.fetch(next);
    }
    if (next > 0) tile.multiply(shared_memory(), shared_memory() + kOperandBytes);
    __syncthreads();
    if (next >= problem.depth) break;
    left.put(shared_memory());
    right.put(shared_memory() + kOperandBytes);
    __syncthreads();
  }

  auto* sums = reinterpret_cast<float*>(shared_memory());
  tile.write_to(sums, kSumsStride);
  __syncthreads();
  for (int piece = thread_in_block(); piece < kSide * kPieces; piece += kThreads) {
    const int row = piece / kPieces, column = piece % kPieces * kWidth;
    if (first_row + row >= problem.rows || first_column + column >= problem.columns) continue;
    const int64_t offset = (matrix * problem.rows + first_row + row) * problem.columns + first_column + column;
    store_result(load<kWidth>(sums + row * kSumsStride + column), Activation::identity, problem.epilogue.overflow,
                 static_cast<T*>(problem.epilogue.output) + offset);
  }
}

}  // namespace

void matmul(const Queue& queue, const MatmulProblem& problem) {
  const int64_t blocks = problem.matrices * ceil_div(problem.rows, kSide) * ceil_div(problem.columns, kSide);
  with_widest_access(problem.dtype, problem.columns, {problem.epilogue.output},
                     [&]<class T, int kWidth>(T, Width<kWidth>) {
                       launch(queue, {blocks, kThreads, kSharedBytes}, multiply_tile<T, kWidth>, problem);
                     });
}

}  // namespace ws::cuda
