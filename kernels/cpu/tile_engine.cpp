#include "kernels/cpu/tile_engine.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "kernels/core/arithmetic.h"
#include "kernels/cpu/parallel.h"

namespace ws::cpu {
namespace {

constexpr int kMaxTileColumns = 512;
constexpr int kRowPadding = 16;  // Keeps the rows of a tile out of each other's cache sets.
constexpr int kTileStride = kTallTile.words + kRowPadding;
static_assert(kDeepTile.rows * (kDeepTile.words + kRowPadding) <= kMaxTileRows * kTileStride);
constexpr size_t kWorkerFloats = size_t{kMaxTileRows} * (kTileStride + kMaxTileColumns);

void interleave_pairs(const float* panel, int words, int stride, BFloat16* pairs) {
  for (int64_t word = 0; word < words; ++word, panel += 2 * stride, pairs += 2 * stride) {
    for (int column = 0; column < stride; ++column) {
      pairs[2 * column] = from_float<BFloat16>(panel[column]);
      pairs[2 * column + 1] = from_float<BFloat16>(panel[stride + column]);
    }
  }
}

struct Task {
  int group, first_row, rows, first_panel, end_panel, max_words;
};

void run_task(const Product& product, const PanelLayout& layout, const TileLoader& loader, const Task& task,
              float* tile) {
  const auto* weights = static_cast<const float*>(product.packed_weights);
  float* sums = tile + size_t{kMaxTileRows} * kTileStride;
  const int block_words = round_up(ceil_div(layout.words, ceil_div(layout.words, task.max_words)), 16);
  for (int first_word = 0; first_word < layout.words; first_word += block_words) {
    const int words = std::min(block_words, layout.words - first_word), first_depth = first_word * layout.per_word;
    const int depth = std::min(words * layout.per_word, product.depth - first_depth);
    const int stride = block_words + kRowPadding;
    const bool last = first_word + words == layout.words;
    const RowBlock left =
        loader.load({task.group, task.first_row, task.rows, first_depth, depth, layout.operand, tile, stride});
    if (depth % layout.per_word != 0) {  // The missing half of the last pair.
      for (int row = 0; row < task.rows; ++row) reinterpret_cast<BFloat16*>(tile + row * stride)[depth] = {};
    }
    for (int panel = task.first_panel; panel < task.end_panel; ++panel) {
      const int64_t next = panel + 1 < task.end_panel
                               ? layout.offset(task.group, panel + 1, first_word)
                               : layout.offset(task.group, task.first_panel, last ? 0 : first_word + words);
      multiply_panel({.operand = layout.operand,
                      .left = left,
                      .rows = task.rows,
                      .panel = weights + layout.offset(task.group, panel, first_word),
                      .columns = layout.panel_columns(panel),
                      .words = words,
                      .next_panel = weights + next,
                      .sums = sums + (panel - task.first_panel) * kMaxTileRows * layout.format.width,
                      .sums_stride = layout.format.width,
                      .resume = first_word > 0,
                      .epilogue = last ? &product.epilogue : nullptr,
                      .dtype = product.dtype,
                      .first_row = task.first_row,
                      .first_column = task.group * product.columns + panel * layout.format.width});
    }
  }
}

}  // namespace

void gather_panel(const Weights& weights, int first_column, int columns, int stride, float* panel) {
  const int64_t depth = weights.depth();
  const float* source = weights.data + first_column * depth;
  for (int64_t channel = 0; channel < weights.channels; ++channel) {
    for (int64_t tap = 0; tap < weights.taps; ++tap, ++source) {
      float* target = panel + (tap * weights.channels + channel) * stride;
      for (int column = 0; column < columns; ++column) target[column] = source[column * depth];
      std::fill(target + columns, target + stride, 0.0f);
    }
  }
}

Buffer pack_panels(const Device& device, DType dtype, const Weights& weights) {
  const PanelLayout layout(dtype, weights.columns, weights.depth());
  Buffer packed(device, layout.offset(weights.groups, 0) * sizeof(float));
  const bool pairs = layout.operand == Operand::bf16_pair;
  const size_t unpaired_floats = pairs ? size_t{2} * layout.words * layout.format.width : 0;
  std::vector<float> unpaired(unpaired_floats * device.workers);
  parallel_for(device.workers, int64_t{weights.groups} * layout.panels, [&](int64_t task, int worker) {
    const int group = static_cast<int>(task / layout.panels), panel = static_cast<int>(task % layout.panels);
    const int stride = layout.panel_stride(panel);
    float* target = packed.as<float>() + layout.offset(group, panel);
    float* gathered = pairs ? unpaired.data() + worker * unpaired_floats : target;
    gather_panel(weights, group * weights.columns + panel * layout.format.width, layout.panel_columns(panel), stride,
                 gathered);
    if (!pairs) return;
    if (weights.depth() % 2 != 0) std::fill_n(gathered + int64_t{weights.depth()} * stride, stride, 0.0f);
    interleave_pairs(gathered, layout.words, stride, reinterpret_cast<BFloat16*>(target));
  });
  return packed;
}

size_t tile_scratch_bytes(const Device& device) { return device.workers * kWorkerFloats * sizeof(float); }

Partition partition(int threads, int rows, int max_rows, int panels, int max_panels) {
  int row_blocks = ceil_div(rows, max_rows), panel_blocks = ceil_div(panels, max_panels);
  // Splitting panels repeats the loader's work and splitting rows re-reads the weights; the second costs more only
  // when blocks get short.
  if (int64_t{row_blocks} * panel_blocks < threads) panel_blocks = std::min(panels, ceil_div(threads, row_blocks));
  while (int64_t{row_blocks} * panel_blocks % threads != 0 && rows / (row_blocks + 1) >= 2 * kRowGroup) ++row_blocks;
  const int block_rows = round_up(ceil_div(rows, row_blocks), kRowGroup), block_panels = ceil_div(panels, panel_blocks);
  return {block_rows, ceil_div(rows, block_rows), block_panels, ceil_div(panels, block_panels)};
}

void multiply_tiles(const Queue& queue, const Product& product, const TileLoader& loader, const TileSize& size) {
  const PanelLayout layout(product.dtype, product.columns, product.depth);
  const int threads = queue.device.workers;
  const Partition parts = partition(ceil_div(threads, product.groups), product.rows, size.rows, layout.panels,
                                    kMaxTileColumns / layout.format.width);
  const int64_t group_tasks = int64_t{parts.row_blocks} * parts.panel_blocks;
  parallel_for(threads, group_tasks * product.groups, [&](int64_t index, int worker) {
    const int first_row = static_cast<int>(index % parts.row_blocks) * parts.block_rows;
    const int first_panel = static_cast<int>(index % group_tasks / parts.row_blocks) * parts.block_panels;
    const Task task{static_cast<int>(index / group_tasks),
                    first_row,
                    std::min(parts.block_rows, product.rows - first_row),
                    first_panel,
                    std::min(layout.panels, first_panel + parts.block_panels),
                    size.words};
    run_task(product, layout, loader, task, reinterpret_cast<float*>(queue.scratch.data()) + worker * kWorkerFloats);
  });
}

}  // namespace ws::cpu
