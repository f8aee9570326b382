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

// wgmma has the same fragments in each of its four warps, with sums for 8 columns after one another. Both it and the
// copy engine apply the 128-byte swizzle to the address. These too agree with CuTe at every position.
constexpr Place warpgroup_sum_element(int lane, int index) {
  const Place place = sum_element(lane, index % 4);
  return {place.row, index / 4 * 8 + place.column};
}
constexpr unsigned swizzled_address(unsigned address) { return address ^ (address >> 7 & 7) << 4; }
// Of the first of 16 bytes, in a matrix that a descriptor with that swizzle names.
constexpr unsigned described_address(unsigned long long descriptor, int row, int chunk) {
  const unsigned start = (descriptor & 0x3fff) << 4, stride = (descriptor >> 32 & 0x3fff) << 4;
  return swizzled_address(start + row / 8 * stride + row % 8 * 128 + chunk * 16);
}

}  // namespace simt
