// Runs a model on tensors in the source model's layout, channels second, and of any float type, u8 or i64.
#pragma once

#include "runtime/context.h"

namespace ws {

// Checks the shapes against the model's.
RunSize tensor_run_size(const Context& context, std::span<const Shape> inputs);
// Floats are given as f32.
std::vector<TensorType> output_types(const Context& context, std::span<const Shape> inputs);

struct HostTensor {
  View view;
  Buffer memory;
};

// Host tensors; blocks. Only the second form takes a model whose sizes depend on the data.
void run_tensors(Context& context, std::span<const View> inputs, std::span<const View> outputs);
std::vector<HostTensor> run_tensors(Context& context, std::span<const View> inputs);
// Tensors on the model's device.
void enqueue_tensors(Context& context, std::span<const View> inputs, std::span<const View> outputs, void* stream,
                     int32_t* overflow);

}  // namespace ws
