#include <vector>

#include "kernels/lstm/problem.h"

namespace ws {
namespace {

constexpr int kMaxHidden = 8192;

}  // namespace

LstmWeights pack_lstm(const Device& device, DType dtype, LstmDirection direction, const ConstView& recurrent) {
  require(is_float(dtype), "type is {}, expected f32, f16 or bf16", name_of(dtype));
  const int64_t hidden = recurrent.shape.back();
  require(hidden >= 1 && hidden <= kMaxHidden, "the hidden size is {}, expected 1 to {}", hidden, kMaxHidden);
  LstmWeights weights{device, dtype, direction, static_cast<int>(hidden)};
  require_tensor("the recurrent weight", recurrent, DType::f32, {weights.directions(), kLstmGates * hidden, hidden});
  weights.packed = (device.is_cuda() ? cuda::pack_lstm : cpu::pack_lstm)(weights, recurrent.as<float>());
  return weights;
}

Shape lstm_output_shape(const LstmWeights& weights, const Shape& gates) {
  const int64_t channels = int64_t{weights.directions()} * weights.hidden;
  require(gates.back() == kLstmGates * channels, "gates is {}, expected {} channels", gates, kLstmGates * channels);
  std::vector<int64_t> sizes(gates.sizes().begin(), gates.sizes().end());
  sizes.back() = channels;
  return Shape(sizes);
}

int64_t lstm_batch(LstmLayout layout, const Shape& gates, const Shape& lengths) {
  if (layout == LstmLayout::packed) return lengths.back();
  const int first_axis = gates.rank() - 3;
  require(first_axis >= 0 && Shape(gates.sizes().first(first_axis)).count() == 1,
          "gates is {}, expected 3 axes after any of size 1", gates);
  return gates[first_axis + (layout == LstmLayout::time_major)];
}

Shape lstm_state_shape(const LstmWeights& weights, LstmLayout layout, int64_t batch) {
  return layout == LstmLayout::time_major ? Shape{weights.directions(), batch, weights.hidden}
                                          : Shape{batch, weights.directions(), weights.hidden};
}

size_t lstm_scratch_bytes(const LstmWeights& weights, int64_t batch) {
  return (weights.device.is_cuda() ? cuda::lstm_scratch_bytes : cpu::lstm_scratch_bytes)(weights, batch);
}

void lstm(const Queue& queue, const LstmWeights& weights, LstmLayout layout, const LstmTensors& io) {
  require(queue.device.cuda_index == weights.device.cuda_index, "the weights are on {}, but the call is on {}",
          weights.device.name(), queue.device.name());
  const Shape& shape = io.gates.shape;
  const int64_t batch = lstm_batch(layout, shape, io.lengths.shape);
  const bool packed = layout == LstmLayout::packed;
  require_tensor("gates", io.gates, weights.dtype, shape);
  require_tensor("output", io.output, weights.dtype, lstm_output_shape(weights, shape));
  if (packed || io.lengths.data) require_tensor("lengths", io.lengths, DType::i64, {batch});
  if (packed) require_tensor("starts", io.starts, DType::i64, {batch});
  require(packed || !io.starts.data, "starts is given, which only the packed layout takes");
  const auto require_state = [&](const char* name, const ConstView& state) {
    if (state.data) require_tensor(name, state, weights.dtype, lstm_state_shape(weights, layout, batch));
  };
  require_state("initial_h", io.initial_h);
  require_state("initial_c", io.initial_c);
  require_state("final_h", io.final_h);
  require_state("final_c", io.final_c);
  require_scratch(queue, lstm_scratch_bytes(weights, batch));
  require_overflow_flag(queue, weights.dtype);

  const int64_t steps =
      packed ? shape.count() / shape.back() : shape[shape.rank() - (layout == LstmLayout::time_major ? 3 : 2)];
  require(steps <= Shape::kMaxSize, "gates is {}, expected at most 2^30 steps", shape);
  if (packed || io.lengths.data || steps == 0) {
    for (const View& result : {io.output, io.final_h, io.final_c}) {
      if (result.data) zero(queue, result.data, result.bytes());
    }
  }
  if (batch == 0 || steps == 0) return;
  (queue.is_cuda() ? cuda::lstm : cpu::lstm)(
      queue, {weights.dtype, layout, weights.direction, weights.directions(), weights.hidden, static_cast<int>(batch),
              static_cast<int>(steps), weights.packed.data(), io.gates.data, io.initial_h.data, io.initial_c.data,
              io.lengths.as<int64_t>(), io.starts.as<int64_t>(), io.output.data, io.final_h.data, io.final_c.data,
              queue.overflow});
}

}  // namespace ws
