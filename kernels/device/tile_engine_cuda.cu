#include <numeric>

#include "kernels/device/tile_engine.cuh"

namespace ws::cuda {
namespace {

// A thread owns kWidth adjacent outputs.
template <class T, int kWidth>
__global__ void add_splits(const TileLaunch launch) {
  const int64_t columns = launch.product.groups * launch.product.columns, count = columns * launch.product.rows;
  const int64_t first = thread_in_grid() * kWidth;
  if (first >= count) return;
  Values<kWidth> sums{};
  for (int split = 0; split < launch.splits; ++split) {
    add_scaled(sums, load<kWidth>(launch.partial_sums + split * count + first));
  }
  finish<T>(launch.product.epilogue, sums, first / columns, static_cast<int>(first % columns));
}

}  // namespace

void finish_splits(const Queue& queue, const TileLaunch& arguments) {
  const Product& product = arguments.product;
  const Epilogue& epilogue = product.epilogue;
  const int64_t columns = int64_t{product.groups} * product.columns;
  with_widest_access(product.dtype, std::gcd(columns, epilogue.row_stride),
                     {epilogue.output, epilogue.residual, epilogue.bias}, [&]<class T, int kWidth>(T, Width<kWidth>) {
                       launch(queue, thread_per_item(columns * product.rows / kWidth), add_splits<T, kWidth>,
                              arguments);
                     });
}

}  // namespace ws::cuda
