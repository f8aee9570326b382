// Depthwise deformable convolution, which needs no tensor cores. A thread owns kWidth adjacent channels of one pixel.
#include "kernels/deform_conv/sampling.cuh"
#include "kernels/deform_conv/steps.h"

namespace ws::cuda {
namespace {

template <class T, int kWidth>
__global__ void deform_depthwise(const DeformProblem problem, const float* weights) {
  const ConvProblem& conv = problem.conv;
  const int channels = conv.in.channels;
  const int64_t first = thread_in_grid() * kWidth;
  if (first >= int64_t{conv.product.rows} * channels) return;
  const int row = static_cast<int>(first / channels), channel = static_cast<int>(first % channels);
  const Pixel pixel = pixel_at(row, conv.out);
  const int offset_group = channel / (channels / problem.offset_groups);
  Values<kWidth> sums{};
  for (int tap = 0; tap < conv.window.taps(); ++tap) {
    const BilinearSample sample = deformed_sample(problem, row, pixel, deform_tap(conv.window, tap, offset_group),
                                                  OffsetReader<T>{problem.f32_offsets});
    Values<kWidth> blended{};
#pragma unroll
    for (int corner = 0; corner < 4; ++corner) {
      add_scaled(blended, load_corner<T, kWidth>(conv, sample, corner, pixel.image, channel), sample.weight[corner]);
    }
    add_products(sums, blended, load<kWidth>(weights + tap * channels + channel));
  }
  finish<T>(conv.product.epilogue, sums, row, channel);
}

template <class T, int kWidth>
__global__ void scale_by_taps(const BackwardProblem problem, const float* weights, int32_t* overflow) {
  const int channels = problem.bundles.channels;
  const int64_t first = thread_in_grid() * kWidth;
  if (first >= int64_t{problem.chunk.rows} * channels) return;
  const Values<kWidth> gradient = load<kWidth>(static_cast<const T*>(problem.output_gradient) + first);
  T* columns = static_cast<T*>(problem.columns) + first / channels * problem.row_columns();
  for (int column = static_cast<int>(first % channels); column < problem.row_columns(); column += channels) {
    Values<kWidth> scaled{};
    add_products(scaled, gradient, load<kWidth>(weights + column));
    store_result(scaled, Activation::identity, overflow, columns + column);
  }
}

}  // namespace

void depthwise_deform_conv(const Queue& queue, const DeformProblem& problem, const float* weights) {
  const ConvProblem& conv = problem.conv;
  const Epilogue& epilogue = conv.product.epilogue;
  with_widest_access(conv.product.dtype, conv.in.channels / problem.offset_groups,
                     {conv.input, epilogue.output, epilogue.residual, epilogue.bias},
                     [&]<class T, int kWidth>(T, Width<kWidth>) {
                       launch(queue, thread_per_item(int64_t{conv.product.rows} * conv.in.channels / kWidth),
                              deform_depthwise<T, kWidth>, problem, weights);
                     });
}

void scale_columns(const Queue& queue, const BackwardProblem& problem, const float* weights) {
  const int channels = problem.bundles.channels;
  with_widest_access(problem.deform.conv.product.dtype, channels, {problem.output_gradient},
                     [&]<class T, int kWidth>(T, Width<kWidth>) {
                       launch(queue, thread_per_item(int64_t{problem.chunk.rows} * channels / kWidth),
                              scale_by_taps<T, kWidth>, problem, weights, queue.overflow);
                     });
}

}  // namespace ws::cuda
