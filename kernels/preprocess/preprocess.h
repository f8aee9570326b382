// 8-bit pixels to a network's input in one pass: resize, reorder to RGB, normalise. The filter is a triangle that
// widens when shrinking, as in PyTorch's interpolate(mode="bilinear", antialias=True); nothing is rounded to 8 bits on
// the way.
#pragma once

#include "kernels/core/queue.h"
#include "kernels/core/view.h"
#include "kernels/preprocess/image_view.h"

namespace ws {

// output = (pixel / 255 - mean) / deviation, for red, green and blue.
struct Normalization {
  float mean[3], deviation[3];
};

size_t preprocess_scratch_bytes(const Device& device, int image_width, int output_width);
// `output` is [1, height, width, 3], and its shape gives the new size.
void preprocess(const Queue& queue, const Normalization& normalization, const ImageView& image, const View& output);

// The image is resized to `height` x `width`, and the output shows it from (`top`, `left`) on. Beyond its right and
// bottom edges the output is zero.
struct ResizedPart {
  int height, width, top = 0, left = 0;
};

void preprocess(const Queue& queue, const Normalization& normalization, const ImageView& image, const ResizedPart& part,
                const View& output);

struct PreprocessProblem {
  ImageView image;
  DType dtype;
  void* output;
  int32_t* overflow;
  int height, width;
  ResizedPart part;
  float scale[3], shift[3];

  WS_HOST_DEVICE int filled_height() const { return lesser(height, part.height - part.top); }
  WS_HOST_DEVICE int filled_width() const { return lesser(width, part.width - part.left); }
};

namespace cpu {
size_t preprocess_scratch_bytes(const Device& device, int image_width, int output_width);
void preprocess(const Queue& queue, const PreprocessProblem& problem);
}  // namespace cpu

namespace cuda {
void preprocess(const Queue& queue, const PreprocessProblem& problem);
}

}  // namespace ws
