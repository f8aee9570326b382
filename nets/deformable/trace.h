// What the deformable layers of a model do on one photo (Dai and others' figures 5 to 7).
#pragma once

#include "nets/detection/photo_batch.h"

namespace ws {

// In the photo's pixels.
struct TraceRequest {
  std::array<float, 2> point;
  std::optional<std::array<float, 4>> box;  // For a detector.
  int64_t offset_group = 0;                 // Whose points are followed.
};

// As a JSON object, which docs/detection.md describes. Host memory; blocks.
std::string trace_offsets(const std::shared_ptr<const Model>& model, const ImageView& image,
                          const TraceRequest& request);

}  // namespace ws
