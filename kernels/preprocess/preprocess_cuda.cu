#include "kernels/device/launch.cuh"
#include "kernels/device/values.cuh"
#include "kernels/preprocess/geometry.h"

namespace ws::cuda {
namespace {

// A thread owns one output pixel.
template <class T>
__global__ void preprocess_pixels(const PreprocessProblem problem) {
  const ImageView& image = problem.image;
  const int64_t index = thread_in_grid();
  if (index >= int64_t{problem.height} * problem.width) return;
  const int64_t row = index / problem.width, column = index % problem.width;
  T* target = static_cast<T*>(problem.output) + 3 * index;
  if (row >= problem.filled_height() || column >= problem.filled_width()) {
    target[0] = target[1] = target[2] = T{};
    return;
  }
  const TriangleSpan ys = triangle_span(problem.part.top + row, image.height, problem.part.height);
  const TriangleSpan xs = triangle_span(problem.part.left + column, image.width, problem.part.width);
  Values<3> sums{};
  float total_down = 0, total_across = 0;
  for (int x = xs.first; x < xs.end; ++x) total_across += xs.weight(x);
  for (int y = ys.first; y < ys.end; ++y) {
    Values<3> line{};
    for (int x = xs.first; x < xs.end; ++x) {
      const uint8_t* pixel = image.pixels + y * image.row_bytes + x * image.pixel_bytes();
#pragma unroll
      for (int colour = 0; colour < 3; ++colour)
        line.at[colour] += xs.weight(x) * static_cast<float>(pixel[image.byte_of(colour)]);
    }
    add_scaled(sums, line, ys.weight(y));
    total_down += ys.weight(y);
  }
#pragma unroll
  for (int colour = 0; colour < 3; ++colour) {
    const float value = sums.at[colour] / (total_down * total_across) * problem.scale[colour] + problem.shift[colour];
    store_result(Values<1>{{value}}, Activation::identity, problem.overflow, target + colour);
  }
}

}  // namespace

void preprocess(const Queue& queue, const PreprocessProblem& problem) {
  with_float_type(problem.dtype, [&]<class T>(T) {
    launch(queue, thread_per_item(int64_t{problem.height} * problem.width), preprocess_pixels<T>, problem);
  });
}

}  // namespace ws::cuda
