// The backward steps that sum over rows: the gradients of weight and bias.
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/tile_engine.h"
#include "kernels/deform_conv/steps.h"
#include "kernels/layout/layout.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/deform_conv/weight_gradient_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/deform_conv/corners-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

HWY_INLINE void add_to(float* sums, const float* values, int count) {
  for_each_vector(count,
                  [&](int i, int n) HWY_ATTR { store(hn::Add(load(sums + i, n), load(values + i, n)), sums + i, n); });
}

// Some outputs of one bundle against one panel of its samples. The product's depth is the chunk's rows, in blocks that
// are summed apart: that keeps the panel near L1, and long sums accurate.
template <class T>
void multiply_samples_as(const BackwardProblem& problem, const float* turned, float* totals, int first_output,
                         int outputs, int first_depth, int columns) {
  constexpr int kBlockRows = 160;
  HWY_ALIGN float panel[kBlockRows * kMaxPanelWidth], sums[kMaxTileRows * kMaxPanelWidth];
  const Bundles& bundles = problem.bundles;
  const int rows = problem.chunk.rows, stride = round_up(columns, kLanes);
  const int64_t row_columns = problem.row_columns();
  const T* samples =
      static_cast<const T*>(problem.columns) + first_output / bundles.outputs * bundles.depth() + first_depth;
  const int block_rows = ceil_div(rows, ceil_div(rows, kBlockRows));
  for (int first_row = 0; first_row < rows; first_row += block_rows) {
    const int words = std::min(block_rows, rows - first_row);
    for (int word = 0; word < words; ++word) {
      const T* source = samples + (first_row + word) * row_columns;
      for_each_vector(columns,
                      [&](int i, int count) HWY_ATTR { store(load(source + i, count), panel + word * stride + i); });
    }
    for (int done = 0; done < outputs; done += kMaxTileRows) {
      const int output = first_output + done, count = std::min(kMaxTileRows, outputs - done);
      multiply_panel(PanelProduct{.left = {turned + int64_t{output} * rows + first_row, rows},
                                  .rows = count,
                                  .panel = panel,
                                  .columns = columns,
                                  .words = words,
                                  .next_panel = panel,
                                  .sums = sums,
                                  .sums_stride = kMaxPanelWidth});
      for (int i = 0; i < count; ++i) {
        add_to(totals + int64_t{output + i} * bundles.depth() + first_depth, sums + i * kMaxPanelWidth, columns);
      }
    }
  }
}

void multiply_samples(const BackwardProblem& problem, const float* turned, float* totals, int first_output, int outputs,
                      int first_depth, int columns) {
  with_float_type(problem.deform.conv.product.dtype, [&]<class T>(T) {
    multiply_samples_as<T>(problem, turned, totals, first_output, outputs, first_depth, columns);
  });
}

template <class T>
void add_part_as(const RowSum& sum, int part) {
  constexpr int kBlockRows = 16;  // Few enough streams for the prefetcher.
  const int64_t channels = sum.channels, width = channels * sum.repeats;
  const int64_t end = int64_t{sum.rows} * (part + 1) / sum.sums.parts;
  const auto *factors = static_cast<const T*>(sum.factors), *values = static_cast<const T*>(sum.values);
  for (int64_t first = int64_t{sum.rows} * part / sum.sums.parts; first < end; first += kBlockRows) {
    const int64_t last = std::min(end, first + kBlockRows);
    for (int64_t start = 0; start < width; start += channels) {
      float* totals = sum.sums.data + part * width + start;
      for_each_vector(sum.channels, [&](int i, int count) HWY_ATTR {
        Floats total = zeros();
        for (int64_t row = first; row < last; ++row) {
          const Floats value = values ? load(values + row * width + start + i, count) : splat(1.0f);
          total = hn::MulAdd(load(factors + row * channels + i, count), value, total);
        }
        store(hn::Add(load(totals + i, count), total), totals + i, count);
      });
    }
  }
}

void add_part(const RowSum& sum, int part) {
  with_float_type(sum.dtype, [&]<class T>(T) { add_part_as<T>(sum, part); });
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {

HWY_EXPORT(multiply_samples);
HWY_EXPORT(add_part);

size_t weight_gradient_scratch_bytes(const Bundles& bundles, const ChunkLimits& limits) {
  return sizeof(float) * bundles.all_outputs() * limits.rows;
}

void add_weight_gradient(const Queue& queue, const BackwardProblem& problem, const PartialSums& sums) {
  const Bundles& bundles = problem.bundles;
  auto* turned = reinterpret_cast<float*>(queue.scratch.data());
  transpose(queue, {problem.deform.conv.product.dtype, DType::f32, problem.output_gradient, turned, nullptr, 1,
                    problem.chunk.rows, bundles.all_outputs()});
  const int threads = queue.device.workers, width = panel_format().width, panels = ceil_div(bundles.depth(), width);
  // Outputs are divided only when there are too few panels, because each block copies its panel again.
  const int wanted_blocks = ceil_div(2 * threads, bundles.count * panels);
  const int block = round_up(ceil_div(bundles.outputs, wanted_blocks), kRowGroup);
  const int blocks = ceil_div(bundles.outputs, block);
  parallel_for(threads, int64_t{bundles.count} * blocks * panels, [&](int64_t task, int) {
    const int first_depth = static_cast<int>(task % panels) * width, bundle = static_cast<int>(task / panels / blocks);
    const int first = static_cast<int>(task / panels % blocks) * block;
    HWY_DYNAMIC_DISPATCH(multiply_samples)
    (problem, turned, sums.data, bundle * bundles.outputs + first, std::min(block, bundles.outputs - first),
     first_depth, std::min(width, bundles.depth() - first_depth));
  });
}

void add_rows(const Queue& queue, const RowSum& sum) {
  parallel_for(queue.device.workers, sum.sums.parts, [&](int64_t part, int) {
    HWY_DYNAMIC_DISPATCH(add_part)(sum, static_cast<int>(part));
  });
}

}  // namespace ws::cpu
#endif
