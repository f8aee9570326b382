// Which element of a matrix each lane holds in each register, for mma.sync with 16 rows and 8 columns and for
// ldmatrix. Depth counts 32-bit words: one tf32 value, or two 16-bit values with the lower depth in the low half.
// All four agree at every position with the layouts of CuTe (CUTLASS 4.2).
#pragma once

namespace simt {

struct Place {
  int row, column;
};

constexpr Place left_word(int lane, int index) { return {lane / 4 + index % 2 * 8, lane % 4 + index / 2 * 4}; }
// The row is the output's column.
constexpr Place right_word(int lane, int index) { return {lane / 4, lane % 4 + index * 4}; }
constexpr Place sum_element(int lane, int index) { return {lane / 4 + index / 2 * 8, lane % 4 * 2 + index % 2}; }
// The row is the lane that gave the address.
constexpr Place loaded_word(int lane, int index) { return {index * 8 + lane / 4, lane % 4}; }

}  // namespace simt
