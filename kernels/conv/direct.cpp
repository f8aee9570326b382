#include "kernels/conv/direct.h"

#include <algorithm>

#include "kernels/cpu/parallel.h"
#include "kernels/cpu/tile_engine.h"

namespace ws::cpu {
namespace {

constexpr int kTinyFloats = 4096;

// In half cycles, for a group of rows: two products or two loads a cycle, and four cycles from one step to the next.
int group_cost(const DirectLayout& layout, int fold, int vectors) {
  const int rows = layout.group_rows, folding = fold > 1 ? 2 * rows * vectors : 0;
  return layout.runs * layout.run / fold * std::max({rows * vectors, rows + vectors, 8}) + folding;
}

// In a tiny map most windows meet the border, and a padded copy costs less than their patches.
ConvProblem padded_if_tiny(ConvProblem problem, float* copy) {
  const MapSize in = problem.in;
  WindowAxis &y = problem.window.y, &x = problem.window.x;
  const MapSize padded{in.batch, y.pad_before + in.height + y.pad_after, x.pad_before + in.width + x.pad_after,
                       in.channels};
  if (std::min({y.pad_before, y.pad_after, x.pad_before, x.pad_after}) < 0 || padded.width == in.width ||
      pixel_count(padded) > kTinyFloats / in.channels) {
    return problem;
  }
  std::fill_n(copy, pixel_count(padded) * in.channels, 0.0f);
  for (int line = 0; line < in.batch * in.height; ++line) {
    std::copy_n(static_cast<const float*>(problem.input) + element_offset(in, 0, line, 0), in.width * in.channels,
                copy + element_offset(padded, line / in.height, line % in.height + y.pad_before, x.pad_before));
  }
  y.pad_before = y.pad_after = x.pad_before = x.pad_after = 0;
  problem.in = padded;
  problem.input = copy;
  return problem;
}

}  // namespace

DirectLayout::DirectLayout(const Window& window, int channels, int columns)
    : lanes(panel_format().lanes),
      group_rows(direct_group_rows()),
      run_pixels(window.x.dilation == 1 ? window.x.size : 1),
      runs(window.taps() / run_pixels),
      run(run_pixels * channels),
      fold(1),
      vectors(ceil_div(columns, lanes)) {
  for (const int wider : {2, 4}) {
    if (lanes < 4 || run % wider != 0 || columns > kMaxDirectVectors * lanes / wider) break;
    const int needed = ceil_div(columns * wider, lanes);
    if (group_cost(*this, wider, needed) < group_cost(*this, fold, vectors)) fold = wider, vectors = needed;
  }
  steps = runs * run / fold;
  panels = ceil_div(vectors, kMaxDirectVectors);
}

bool direct_suits(DType dtype, const Window& window, const Weights& weights) {
  constexpr int64_t kMaxWeights = 320 << 10;  // Larger ones need the tile engine, which fetches them ahead.
  return dtype == DType::f32 && weights.groups == 1 && weights.depth() <= kMaxDirectDepth &&
         int64_t{weights.depth()} * weights.columns <= kMaxWeights &&
         DirectLayout(window, weights.channels, weights.columns).runs <= kMaxDirectRuns;
}

Buffer pack_direct(const Device& device, const Window& window, const Weights& weights, const float* bias) {
  const DirectLayout layout(window, weights.channels, weights.columns);
  const int64_t count = layout.offset(layout.vectors) + layout.run;
  Buffer packed(device, count * sizeof(float));
  std::fill_n(packed.as<float>(), count, 0.0f);
  const int fold = layout.fold, vector_columns = layout.lanes / fold;
  for (int panel = 0; panel < layout.panels; ++panel) {
    const int first = layout.first_vector(panel), end = layout.first_vector(panel + 1);
    const int64_t width = int64_t{end - first} * layout.lanes;
    for (int column = first * vector_columns; column < std::min(end * vector_columns, weights.columns); ++column) {
      float* target = packed.as<float>() + layout.offset(first) + int64_t{column - first * vector_columns} * fold;
      const float* source = weights.data + int64_t{column} * weights.depth();
      if (bias) *target = bias[column];
      for (int channel = 0; channel < weights.channels; ++channel) {
        for (int depth = channel; depth < weights.depth(); depth += weights.channels) {
          target[(1 + depth / fold) * width + depth % fold] = *source++;
        }
      }
    }
  }
  return packed;
}

void direct_conv(const Queue& queue, const ConvProblem& given, const float* weights) {
  // It has no patches then, so the copy may take their place.
  const ConvProblem problem = padded_if_tiny(given, reinterpret_cast<float*>(queue.scratch.data()));
  constexpr int kBlockWeights = 64 << 10, kBlockGroups = 16;  // A quarter of a 1 MB cache, and enough rows to repay it.
  const DirectLayout layout(problem.window, problem.in.channels, problem.out.channels);
  const int rows = problem.product.rows, groups = ceil_div(rows, layout.group_rows);
  const int64_t cost = group_cost(layout, layout.fold, layout.vectors) + 4 * layout.group_rows * layout.vectors;
  const int threads = threads_worth(queue.device.workers, rows == 1 ? cost / 2 : groups * cost);
  int blocks = static_cast<int>(ceil_div(layout.offset(layout.vectors), kBlockWeights));
  int64_t length = blocks > 1 ? ceil_div(groups, round_up(ceil_div(groups, kBlockGroups), threads))
                              : range_length(threads, groups, cost);
  // Where the weights outweigh the maps, the threads share the outputs instead of the rows.
  if (layout.panels >= threads && rows * int64_t{4} < std::min(problem.product.depth, problem.out.channels)) {
    blocks = round_up(blocks, threads);
    length = groups;
  }
  blocks = std::min(blocks, layout.panels);
  const size_t worker_bytes = tile_scratch_bytes(queue.device) / queue.device.workers;
  parallel_for(threads, ceil_div(int64_t{groups}, length) * blocks, [&](int64_t task, int worker) {
    const int64_t first = task / blocks * length * layout.group_rows, block = task % blocks;
    run_direct_task(
        problem, layout, weights,
        {static_cast<int>(first), static_cast<int>(std::min<int64_t>(rows, first + length * layout.group_rows)),
         static_cast<int>(layout.panels * block / blocks), static_cast<int>(layout.panels * (block + 1) / blocks),
         reinterpret_cast<float*>(queue.scratch.data() + worker * worker_bytes)});
  });
}

}  // namespace ws::cpu
