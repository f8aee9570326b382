// The epilogue over a block of sums. Type and activation are chosen once, and the products need no code for either.
#pragma once

#include <cmath>
#include <utility>

#include "kernels/core/dtype.h"
#include "kernels/core/epilogue.h"

namespace ws::cpu {

struct SumBlock {
  const float* sums;  // [rows][stride], readable to the end of each row's last vector.
  int stride;
  int64_t first_row;
  int rows, first_column, columns;
  int row_step = 1;  // From one of its rows to the next, in the output.
};

using FinishRows = void (*)(const Epilogue& epilogue, const SumBlock& block);

FinishRows row_finisher(DType dtype, Activation activation);

inline constexpr float kNoFloor = -INFINITY;

// The epilogue for a kernel that adds the bias itself. Where it is plain, the kernel may also bound its sums by `floor`
// and store them in their place, instead of handing them over.
struct Finisher {
  Finisher(DType dtype, const Epilogue& whole)
      : epilogue(whole),
        bias(std::exchange(epilogue.bias, nullptr)),
        finish_rows(row_finisher(dtype, whole.activation)),
        plain(dtype == DType::f32 && !whole.residual &&
              (whole.activation == Activation::identity || whole.activation == Activation::relu)),
        floor(whole.activation == Activation::relu ? 0 : kNoFloor) {}

  float* place(int64_t row, int column) const {
    return static_cast<float*>(epilogue.output) + row * epilogue.row_stride + column;
  }
  void operator()(const SumBlock& block) const { finish_rows(epilogue, block); }

  Epilogue epilogue;
  const float* bias;
  FinishRows finish_rows;
  bool plain;
  float floor;
};

}  // namespace ws::cpu
