#include "kernels/cpu/finish_rows.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/finish_rows.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

template <class T, Activation kActivation>
void finish_rows(const Epilogue& epilogue, const SumBlock& block) {
  const int64_t first = block.first_row * epilogue.row_stride + block.first_column;
  const int64_t step = block.row_step * epilogue.row_stride, stride = block.stride;
  const float* bias = epilogue.bias ? epilogue.bias + block.first_column : nullptr;
  const T* residual = epilogue.residual ? static_cast<const T*>(epilogue.residual) + first : nullptr;
  T* output = static_cast<T*>(epilogue.output) + first;
  int32_t* overflow = epilogue.overflow;
  const float* sums = block.sums;
  // Rows that follow each other on both sides are one long row, and so fill their vectors.
  const bool joined = !bias && block.columns == step && block.columns == stride;
  const int rows = joined ? 1 : block.rows, columns = joined ? block.rows * block.columns : block.columns;
  const auto finish_lanes = [&](int64_t row, int column, int count) HWY_ATTR __attribute__((always_inline)) {
    Floats values = load(sums + row * stride + column);
    if (bias) values = hn::Add(values, load(bias + column, count));
    if (residual) values = hn::Add(values, load(residual + row * step + column, count));
    if constexpr (std::is_same_v<T, Half>) {
      store_result(values, kActivation, overflow, output + row * step + column, count);
    } else {
      store(activate<kActivation>(values), output + row * step + column, count);
    }
  };
  for (int row = 0; row < rows; ++row) {
    int column = 0;
    for (; column + kLanes <= columns; column += kLanes) finish_lanes(row, column, kLanes);
    if (column < columns) finish_lanes(row, column, columns - column);
  }
}

FinishRows row_finisher(DType dtype, Activation activation) {
  return with_float_type(dtype, [&]<class T>(T) {
    using enum Activation;
    static constexpr FinishRows kFinishers[] = {
        finish_rows<T, identity>,   finish_rows<T, relu>, finish_rows<T, relu6>, finish_rows<T, sigmoid>,
        finish_rows<T, hard_swish>, finish_rows<T, silu>, finish_rows<T, gelu>};
    return kFinishers[static_cast<int>(activation)];
  });
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {

HWY_EXPORT(row_finisher);

FinishRows row_finisher(DType dtype, Activation activation) {
  return HWY_DYNAMIC_DISPATCH(row_finisher)(dtype, activation);
}

}  // namespace ws::cpu
#endif
