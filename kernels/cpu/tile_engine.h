// The CPU tile engine: output = epilogue(left x weights), where a loader makes `left` one cache-sized tile at a time.
#pragma once

#include <algorithm>

#include "kernels/core/arithmetic.h"
#include "kernels/core/buffer.h"
#include "kernels/core/product.h"
#include "kernels/core/queue.h"
#include "kernels/cpu/panel_product.h"

namespace ws::cpu {

inline constexpr int kMaxTileRows = 144;

// The most rows and words of a tile. With its sums and two panels, either stays within a 1 MB L2 cache.
struct TileSize {
  int rows, words;
};

inline constexpr TileSize kTallTile{kMaxTileRows, 512};
// Holds all nine taps of 128 channels, for a loader that gains from doing a pixel's taps together.
inline constexpr TileSize kDeepTile{48, 1152};

// A part of the left operand. Depth counts elements, in the order (tap, channel).
struct TileRequest {
  int group;
  int first_row, rows;
  int first_depth, depth;
  Operand operand;
  void* tile;  // Room for [rows][stride_words] words.
  int stride_words;
};

class TileLoader {
 public:
  // Fills the request's tile and returns it, or returns the same values where they already lie.
  virtual RowBlock load(const TileRequest& request) const = 0;

 protected:
  ~TileLoader() = default;
};

// Packed weights are [group][panel][word][columns of the panel, rounded up to whole vectors].
struct PanelLayout {
  PanelLayout(DType dtype, int columns, int depth)
      : format(panel_format()),
        operand(dtype == DType::bf16 && format.has_bf16_pairs ? Operand::bf16_pair : Operand::f32),
        per_word(operand == Operand::bf16_pair ? 2 : 1),
        words(ceil_div(depth, per_word)),
        columns(columns),
        panels(ceil_div(columns, format.width)) {}

  int panel_columns(int panel) const { return std::min(format.width, columns - panel * format.width); }
  int panel_stride(int panel) const { return round_up(panel_columns(panel), format.lanes); }
  int64_t offset(int64_t group, int panel, int word = 0) const {
    return (group * round_up(columns, format.lanes) + int64_t{panel} * format.width) * words +
           int64_t{word} * panel_stride(panel);
  }

  PanelFormat format;
  Operand operand;
  int per_word, words, columns, panels;
};

// Writes `columns` output channels of `weights` as [depth][stride] floats, with zeros in the spare columns.
void gather_panel(const Weights& weights, int first_column, int columns, int stride, float* panel);

Buffer pack_panels(const Device& device, DType dtype, const Weights& weights);
size_t tile_scratch_bytes(const Device& device);
void multiply_tiles(const Queue& queue, const Product& product, const TileLoader& loader,
                    const TileSize& size = kTallTile);

// How a product's rows and panels are shared among tasks.
struct Partition {
  int block_rows, row_blocks;
  int block_panels, panel_blocks;
};

Partition partition(int threads, int rows, int max_rows, int panels, int max_panels);

}  // namespace ws::cpu
