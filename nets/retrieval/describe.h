// Pixels to a CroW descriptor of unit length, not yet whitened: preprocess, trunk, CroW pooling, L2.
#pragma once

#include "kernels/preprocess/image_view.h"
#include "runtime/context.h"

namespace ws {

// The model's graph, with its first output pooled into a descriptor. The functions below take a Context on it.
Graph descriptor_graph(const ModelFile& model);

int64_t descriptor_size(const Context& context);
// Covers every image that is at most this high and this wide.
RunSize largest_describe_size(const Context& context, int64_t height, int64_t width);

// Host memory; blocks.
void describe(Context& context, const ImageView& image, float* descriptor);
// Memory of the model's device.
void enqueue_describe(Context& context, const ImageView& image, float* descriptor, void* stream, int32_t* overflow);

}  // namespace ws
