// A checked LSTM call, and where its sequences lie.
#pragma once

#include "kernels/core/arithmetic.h"
#include "kernels/lstm/lstm.h"

namespace ws {

inline constexpr int kLstmGates = 4;

// One sequence as one direction walks it: step s is row first_row + s * row_step of the gates and of the output.
struct LstmWalk {
  int64_t first_row, row_step;
  int length;

  WS_HOST_DEVICE int64_t row(int step) const { return first_row + step * row_step; }
};

struct LstmProblem {
  DType dtype;
  LstmLayout layout;
  LstmDirection direction;
  int directions, hidden, batch, steps;
  const void *weights, *gates, *initial_h, *initial_c;
  const int64_t *lengths, *starts;
  void *output, *final_h, *final_c;
  int32_t* overflow;

  WS_HOST_DEVICE LstmWalk walk(int way, int sequence) const {
    if (sequence >= batch) return {};
    const int64_t start = starts ? starts[sequence] : 0;
    if (start < 0 || start > steps) return {};
    const int64_t length = greater<int64_t>(0, lesser<int64_t>(lengths ? lengths[sequence] : steps, steps - start));
    const int64_t step = layout == LstmLayout::time_major ? batch : 1;
    const int64_t first = layout == LstmLayout::packed       ? start
                          : layout == LstmLayout::time_major ? sequence
                                                             : int64_t{sequence} * steps;
    if (way == 0 && direction != LstmDirection::reverse) return {first, step, static_cast<int>(length)};
    return {first + (length - 1) * step, -step, static_cast<int>(length)};
  }

  WS_HOST_DEVICE int64_t output_offset(int way, int64_t row) const { return (row * directions + way) * hidden; }

  WS_HOST_DEVICE int64_t state_offset(int way, int64_t sequence) const {
    return (layout == LstmLayout::time_major ? int64_t{way} * batch + sequence : sequence * directions + way) * hidden;
  }
};

namespace cpu {
Buffer pack_lstm(const LstmWeights& weights, const float* recurrent);
size_t lstm_scratch_bytes(const LstmWeights& weights, int64_t batch);
void lstm(const Queue& queue, const LstmProblem& problem);
}  // namespace cpu

namespace cuda {
Buffer pack_lstm(const LstmWeights& weights, const float* recurrent);
size_t lstm_scratch_bytes(const LstmWeights& weights, int64_t batch);
void lstm(const Queue& queue, const LstmProblem& problem);
}  // namespace cuda

}  // namespace ws
