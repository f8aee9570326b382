// The recurrence of an LSTM over whole sequences, both directions in one launch. The caller has already projected the
// inputs and added the biases, so with z = gates[t] + R h, cut into the four parts i, o, f, g (ONNX's order):
//
//   c = sigmoid(f) * c + sigmoid(i) * tanh(g)        h = sigmoid(o) * tanh(c)
//
// Sums and c are fp32; h passes from step to step in the storage type. The reverse direction starts from each
// sequence's own last step. Steps outside every sequence, and the final state of an empty one, are zero. Lengths are
// clamped to the tensor. Results repeat bit for bit for the same shapes, lengths, device and thread count.
#pragma once

#include "kernels/core/buffer.h"
#include "kernels/core/queue.h"
#include "kernels/core/view.h"

namespace ws {

enum class LstmDirection { forward, reverse, bidirectional };

// The axes before the channels, after any leading axes of size 1.
enum class LstmLayout {
  time_major,   // [steps, batch]; states are [directions, batch, hidden].
  batch_major,  // [batch, steps]; states are [batch, directions, hidden].
  packed,       // Any, taken as one, along which sequences lie without overlap; states as for batch_major.
};

// Recurrent weights, packed once for one device and storage type.
struct LstmWeights {
  Device device;
  DType dtype;
  LstmDirection direction;
  int hidden;
  Buffer packed;

  int directions() const { return direction == LstmDirection::bidirectional ? 2 : 1; }
};

// `recurrent` is f32 [directions, 4 * hidden, hidden], on the host.
LstmWeights pack_lstm(const Device& device, DType dtype, LstmDirection direction, const ConstView& recurrent);

struct LstmTensors {
  ConstView gates;                 // [..., directions * 4 * hidden]
  ConstView lengths, starts;       // i64 [batch]. The packed layout needs both; the others may have lengths.
  ConstView initial_h, initial_c;  // Optional; zero by default.
  View output;                     // [..., directions * hidden]
  View final_h, final_c;           // Optional.
};

Shape lstm_output_shape(const LstmWeights& weights, const Shape& gates);
// `lengths` is read for the packed layout only.
int64_t lstm_batch(LstmLayout layout, const Shape& gates, const Shape& lengths);
Shape lstm_state_shape(const LstmWeights& weights, LstmLayout layout, int64_t batch);
size_t lstm_scratch_bytes(const LstmWeights& weights, int64_t batch);

void lstm(const Queue& queue, const LstmWeights& weights, LstmLayout layout, const LstmTensors& io);

}  // namespace ws
