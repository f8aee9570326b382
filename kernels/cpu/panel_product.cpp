#include "kernels/cpu/panel_product.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/panel_product.cpp"
#include <hwy/foreach_target.h>

#include "kernels/core/arithmetic.h"
#include "kernels/cpu/finish_rows.h"
#include "kernels/cpu/vector-inl.h"

#undef WS_AVX512
#define WS_AVX512 (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3)

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

// 24 sums where there are 32 vector registers, 12 where there are 16.
constexpr int kPanelVectors = WS_AVX512 || HWY_ARCH_ARM_A64 ? 4 : 2;
static_assert(kPanelVectors * kLanes <= kMaxPanelWidth);
constexpr int kCacheLine = 64;

template <Operand kOperand>
HWY_INLINE void multiply_add(Floats left, Floats right, Floats& sums) {
#if WS_AVX512
  if constexpr (kOperand == Operand::bf16_pair) {
    // Highway 1.0 has no target with this instruction; panel_format() asks the CPU for it.
    asm("vdpbf16ps %2, %1, %0" : "+v"(sums.raw) : "v"(left.raw), "v"(right.raw));
    return;
  }
#endif
  sums = hn::MulAdd(left, right, sums);
}

// kRows rows by kVectors vectors of sums, held in registers over the whole depth.
template <Operand kOperand, int kRows, int kVectors, bool kFetchRows>
HWY_NOINLINE void multiply_group(const PanelProduct& product, int first_row, int64_t words, float* target,
                                 const char* ahead, int64_t ahead_step) {
  const float* left[kRows];
  Floats sums[kRows][kVectors];
  const float* earlier = product.sums + int64_t{first_row} * product.sums_stride;
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
    // Rows past the end repeat the last one, so nothing beyond the block is read.
    left[row] = static_cast<const float*>(product.left.data) +
                std::min(first_row + row, product.rows - 1) * product.left.stride_words;
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      sums[row][v] = product.resume ? load(earlier + row * product.sums_stride + v * kLanes) : zeros();
    }
  }
  const float* panel = product.panel;
  // The next group's rows, where they follow each other in memory.
  const float* next_rows = left[0] + kRowGroup * product.left.stride_words;
#pragma GCC unroll 4
  for (int64_t word = 0; word < words; ++word, panel += kVectors * kLanes, ahead += ahead_step) {
    if constexpr (kRows == kRowGroup) __builtin_prefetch(ahead, 0, 2);
    if constexpr (kFetchRows) __builtin_prefetch(next_rows + word * kRowGroup, 0, 3);
    Floats right[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) right[v] = load(panel + v * kLanes);
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) {
      float value;
      std::memcpy(&value, left[row] + word, sizeof(value));
      const Floats broadcast = splat(value);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) multiply_add<kOperand>(broadcast, right[v], sums[row][v]);
    }
  }
  const int stride = product.epilogue ? kVectors * kLanes : product.sums_stride;
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) store(sums[row][v], target + row * stride + v * kLanes);
  }
}

HWY_INLINE void prefetch_results(const PanelProduct& product, int first_row, int rows) {
  const Epilogue& epilogue = *product.epilogue;
  const auto element_bytes = static_cast<int64_t>(size_of(product.dtype));
  for (int row = 0; row < rows; ++row) {
    const int64_t first =
        ((product.first_row + first_row + row) * epilogue.row_stride + product.first_column) * element_bytes;
    for (int64_t byte = first; byte < first + product.columns * element_bytes; byte += kCacheLine) {
      __builtin_prefetch(static_cast<char*>(epilogue.output) + byte, 1, 3);
      if (epilogue.residual && epilogue.residual != epilogue.output) {
        __builtin_prefetch(static_cast<const char*>(epilogue.residual) + byte, 0, 3);
      }
    }
  }
}

template <Operand kOperand, int kVectors = kPanelVectors>
void multiply_rows(const PanelProduct& product) {
  if constexpr (kVectors > 1) {
    if (product.columns <= (kVectors - 1) * kLanes) return multiply_rows<kOperand, kVectors - 1>(product);
  }
  // Each group of rows fetches its share of the next panel, which may be as far away as main memory.
  const int ahead_step =
      std::min<int>(kCacheLine, ceil_div(kVectors * sizeof(Floats), ceil_div(product.rows, kRowGroup)));
  const auto whole = product.left.cached ? multiply_group<kOperand, kRowGroup, kVectors, false>
                                         : multiply_group<kOperand, kRowGroup, kVectors, true>;
  const FinishRows finish_rows = product.epilogue ? row_finisher(product.dtype, product.epilogue->activation) : nullptr;
  const auto* ahead = reinterpret_cast<const char*>(product.next_panel);
  uint32_t zero_groups = product.left.zero_groups;
  for (int row = 0; row < product.rows;
       row += kRowGroup, ahead += int64_t{ahead_step} * product.words, zero_groups >>= 1) {
    const int rows = std::min(kRowGroup, product.rows - row), words = zero_groups & 1 ? 0 : product.words;
    const auto multiply = rows > 2 ? whole : multiply_group<kOperand, 2, kVectors, false>;
    if (!finish_rows) {
      if (words == 0 && product.resume) continue;
      multiply(product, row, words, product.sums + int64_t{row} * product.sums_stride, ahead, ahead_step);
      continue;
    }
    HWY_ALIGN float sums[kRowGroup * kVectors * kLanes];
    prefetch_results(product, row, rows);
    multiply(product, row, words, sums, ahead, ahead_step);
    finish_rows(*product.epilogue,
                {sums, kVectors * kLanes, product.first_row + row, rows, product.first_column, product.columns});
  }
}

void multiply_panel(const PanelProduct& product) {
#if WS_AVX512
  if (product.operand == Operand::bf16_pair) return multiply_rows<Operand::bf16_pair>(product);
#endif
  multiply_rows<Operand::f32>(product);
}

PanelFormat panel_format() {
#if WS_AVX512
  const bool has_bf16_pairs = __builtin_cpu_supports("avx512bf16");
#else
  const bool has_bf16_pairs = false;
#endif
  return {kLanes, kPanelVectors * kLanes, has_bf16_pairs, hwy::TargetName(HWY_TARGET)};
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {

HWY_EXPORT(multiply_panel);
HWY_EXPORT(panel_format);

void multiply_panel(const PanelProduct& product) { HWY_DYNAMIC_DISPATCH(multiply_panel)(product); }
PanelFormat panel_format() { return HWY_DYNAMIC_DISPATCH(panel_format)(); }

}  // namespace ws::cpu
#endif
