// Runs a model on tensors in the source model's layout, channels second, and of any float type, u8 or i64.
#pragma once

#include "runtime/context.h"

namespace ws {

// Checks the shapes against the model's.
RunSize tensor_run_size(const Context& context, std::span<const Shape> inputs);
// Floats are given as f32.
std::vector<TensorType> output_types(const Context& context, std::span<const Shape> inputs);

// Host tensors; blocks. The outputs have the shapes of output_types. It returns their true ones, which are smaller
// where they depend on the data.
std::vector<Shape> run_tensors(Context& context, std::span<const View> inputs, std::span<const View> outputs);
// Tensors on the model's device.
void enqueue_tensors(Context& context, std::span<const View> inputs, std::span<const View> outputs, void* stream,
                     int32_t* overflow);

}  // namespace ws
