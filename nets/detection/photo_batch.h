// How photos become the first input of a detector or a segmenter.
//
// A side that the graph fixes is stretched to it. Otherwise the photo keeps its shape, and is scaled until its shorter
// side is the model's min_side or its longer side the max_side, whichever comes first. Nothing is padded, so a photo's
// results do not depend on its batch, and the photos of one run must come to the same size.
#pragma once

#include "kernels/preprocess/image_view.h"
#include "runtime/context.h"

namespace ws {

// With `staging`, the pixels are on the host and are copied there first.
void write_photo(const Queue& queue, const Preprocessing& preprocessing, ImageView image, std::byte* staging,
                 const View& input);

// The photos of one run.
class PhotoBatch {
 public:
  PhotoBatch(const Context& context, std::span<const ImageView> images, std::byte* staging = nullptr);

  // Splits photos in host memory into runs, and calls run(batch, index of its first photo) for each.
  static void for_each_run(Context& context, std::span<const ImageView> images,
                           const std::function<void(const PhotoBatch&, size_t)>& run);

  std::span<const ImageView> images() const { return images_; }
  // Null, or device memory with room for the bytes of any one photo.
  std::byte* staging() const { return staging_; }
  // Input pixels to a pixel of the photo.
  double scale_x(size_t index) const { return static_cast<double>(shape_[2]) / images_[index].width; }
  double scale_y(size_t index) const { return static_cast<double>(shape_[1]) / images_[index].height; }

  // With the shapes of the graph's further inputs.
  RunSize run_size(std::span<const Shape> others = {}) const;
  void write(const Queue& queue, const View& input) const;

 private:
  const Context& context_;
  std::span<const ImageView> images_;
  std::byte* staging_;
  Shape shape_;
};

// Covers every batch up to `largest`, which is [count, height, width].
RunSize largest_photo_run(const Context& context, const Shape& largest, std::span<const Shape> others = {});

// The node that a task looks for at the end of a model's graph. `purpose` is for the refusal, as in "find objects".
const Node& final_node(const ModelFile& model, std::string_view op, std::string_view purpose);

// One image's part of a batch.
View item_of(const View& batch, size_t index);

}  // namespace ws
