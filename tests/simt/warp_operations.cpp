#include "tests/simt/warp_operations.h"

#include <bit>
#include <cstring>

#include "tests/simt/emulator.h"
#include "tests/simt/fragments.h"

namespace simt {
namespace {

constexpr int kLanes = 32;

template <class Operands>
Operands& of_lane(void* const* operands, int lane) {
  return *static_cast<Operands*>(operands[lane]);
}

template <class T>
float element_in(uint32_t word, int index) {
  if constexpr (std::is_same_v<T, float>) {
    return std::bit_cast<float>(word & 0xffffe000u);  // Tensor cores ignore the bits that tf32 lacks.
  } else {
    return ws::to_float(T{static_cast<uint16_t>(word >> 16 * index)});
  }
}

}  // namespace

void exchange(void* const* operands) {
  uint64_t all[kLanes];
  for (int lane = 0; lane < kLanes; ++lane) all[lane] = of_lane<ExchangeOperands>(operands, lane).value;
  for (int lane = 0; lane < kLanes; ++lane)
    std::memcpy(of_lane<ExchangeOperands>(operands, lane).all, all, sizeof(all));
}

template <bool kTransposed>
void load_matrices(void* const* operands) {
  uint32_t rows[kLanes][4] = {};
  unsigned used_banks[4] = {};
  for (int lane = 0; lane < kLanes; ++lane) {
    const void* row = of_lane<LoadMatricesOperands>(operands, lane).row;
    if (check_access("ldmatrix", row, sizeof(rows[0]), Space::shared)) std::memcpy(rows[lane], row, sizeof(rows[0]));
    const unsigned banks = 1u << reinterpret_cast<uintptr_t>(row) / 16 % 8;
    counters().matrix_load_conflicts += (used_banks[lane / 8] & banks) != 0;
    used_banks[lane / 8] |= banks;
  }
  for (int lane = 0; lane < kLanes; ++lane) {
    for (int index = 0; index < 4; ++index) {
      const Place place = loaded_word(lane, index);
      const auto down_column = [&](int half) {
        return rows[index * 8 + place.column * 2 + half][place.row % 8 / 2] >> place.row % 2 * 16 & 0xffff;
      };
      of_lane<LoadMatricesOperands>(operands, lane).result[index] =
          kTransposed ? down_column(0) | down_column(1) << 16 : rows[place.row][place.column];
    }
  }
}

template <class T>
void mma(void* const* operands) {
  constexpr int kPerWord = 4 / sizeof(T), kDepth = 8 * kPerWord;
  float left[16][kDepth], right[kDepth][8], product[16][8] = {};
  for (int lane = 0; lane < kLanes; ++lane) {
    const auto& mine = of_lane<MmaOperands>(operands, lane);
    for (int part = 0; part < kPerWord; ++part) {
      for (int index = 0; index < 4; ++index) {
        const Place place = left_word(lane, index);
        left[place.row][place.column * kPerWord + part] = element_in<T>(mine.left[index], part);
      }
      for (int index = 0; index < 2; ++index) {
        const Place place = right_word(lane, index);
        right[place.column * kPerWord + part][place.row] = element_in<T>(mine.right[index], part);
      }
    }
  }
  for (int depth = 0; depth < kDepth; ++depth) {
    for (int row = 0; row < 16; ++row) {
      for (int column = 0; column < 8; ++column) product[row][column] += left[row][depth] * right[depth][column];
    }
  }
  for (int lane = 0; lane < kLanes; ++lane) {
    for (int index = 0; index < 4; ++index) {
      const Place place = sum_element(lane, index);
      of_lane<MmaOperands>(operands, lane).sums[index] += product[place.row][place.column];
    }
  }
}

template void load_matrices<false>(void* const*);
template void load_matrices<true>(void* const*);
template void mma<float>(void* const*);
template void mma<ws::Half>(void* const*);
template void mma<ws::BFloat16>(void* const*);

}  // namespace simt
