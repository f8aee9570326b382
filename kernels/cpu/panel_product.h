// The innermost product of the CPU tile engine: a block of rows times one panel of packed weights.
#pragma once

#include <cstdint>

#include "kernels/core/dtype.h"
#include "kernels/core/epilogue.h"

namespace ws::cpu {

// What one 32-bit word of either operand holds. Sums are fp32 in both cases.
enum class Operand { f32, bf16_pair };

// Rows that share each loaded weight. Blocks of rows should be a multiple of it.
inline constexpr int kRowGroup = 6;
inline constexpr int kMaxPanelWidth = 64;

struct PanelFormat {
  int lanes;             // A panel is stored as [word][columns rounded up to this].
  int width;             // Columns of a full panel.
  bool has_bf16_pairs;   // Whether this CPU multiplies Operand::bf16_pair.
  const char* isa_name;  // For reports.
};

PanelFormat panel_format();

struct RowBlock {
  const void* data;
  int64_t stride_words;
  bool cached = true;        // False for rows that nobody has just written, which are then fetched ahead.
  uint32_t zero_groups = 0;  // A bit for each group of rows that counts as zeros, and is not read.
};

struct PanelProduct {
  Operand operand = Operand::f32;
  RowBlock left;
  int rows;
  const float* panel;
  int columns;
  int words;
  const float* next_panel;  // Fetched towards the cache meanwhile; never dereferenced.

  float* sums;  // [rows rounded up to kRowGroup][sums_stride]
  int sums_stride;
  bool resume = false;  // Start from `sums` instead of zero.

  // With an epilogue the result goes to its output, at this row and column, instead of to `sums`.
  const Epilogue* epilogue = nullptr;
  DType dtype = DType::f32;
  int64_t first_row = 0;
  int first_column = 0;
};

void multiply_panel(const PanelProduct& product);

}  // namespace ws::cpu
