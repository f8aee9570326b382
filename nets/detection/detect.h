// Photos to objects, with any model whose graph ends in a "detections" node and whose labels name its classes.
#pragma once

#include "nets/detection/photo_batch.h"

namespace ws {

struct DetectOptions {
  float min_score = 0.5f;  // Only objects that score above it.
};

struct DetectedObject {
  int image, label;
  float score;
  std::array<float, 4> box;  // x1, y1, x2, y2 in the photo's pixels.
};

// In the device's memory, with detection_capacity rows for each image. kernels/boxes/boxes.h has their shapes.
struct DetectionResults {
  float *boxes, *scores;
  int64_t *labels, *counts;
};

// The model's graph, with the inputs that scale its boxes and set its least score. The rest take a Context on it.
Graph detection_graph(const ModelFile& model);

// The most objects that one image can have.
int64_t detection_capacity(const Context& context);
// Covers every batch up to `largest`, which is [count, height, width].
RunSize largest_detection_size(const Context& context, const Shape& largest);

// By image, and then best first. Host memory; blocks.
std::vector<DetectedObject> detect(Context& context, std::span<const ImageView> images, const DetectOptions& options);
// Memory of the model's device.
void enqueue_detect(Context& context, std::span<const ImageView> images, const DetectOptions& options,
                    const DetectionResults& results, void* stream, int32_t* overflow);

}  // namespace ws
