// Photos to a class for each pixel, with any model whose graph ends in a "label_map" node.
#pragma once

#include "nets/detection/photo_batch.h"

namespace ws {

// The model's graph up to its coarse scores, which are enlarged straight to each photo's own size. The rest take a
// Context on it.
Graph segmentation_graph(const ModelFile& model);

// labels[i] is [height, width] of images[i], with no gaps. Host memory; blocks.
void segment(Context& context, std::span<const ImageView> images, std::span<uint8_t* const> labels);
// Memory of the model's device.
void enqueue_segment(Context& context, std::span<const ImageView> images, std::span<uint8_t* const> labels,
                     void* stream, int32_t* overflow);

}  // namespace ws
