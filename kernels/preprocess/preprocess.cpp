#include "kernels/preprocess/preprocess.h"

namespace ws {

size_t preprocess_scratch_bytes(const Device& device, int image_width, int output_width) {
  return device.is_cuda() ? 0 : cpu::preprocess_scratch_bytes(device, image_width, output_width);
}

void preprocess(const Queue& queue, const Normalization& normalization, const ImageView& image, const View& output) {
  const MapSize out = map_size("output", output.shape);
  preprocess(queue, normalization, image, {out.height, out.width}, output);
}

void preprocess(const Queue& queue, const Normalization& normalization, const ImageView& image, const ResizedPart& part,
                const View& output) {
  require_valid(image);
  require_floats("output", output);
  const MapSize out = map_size("output", output.shape);
  require_tensor("output", output, output.dtype, {1, out.height, out.width, 3});
  require_overflow_flag(queue, output.dtype);
  if (output.shape.count() == 0) return;
  require(part.top >= 0 && part.top < part.height && part.left >= 0 && part.left < part.width,
          "the part starts at {},{}, expected a pixel of the {}x{} image", part.left, part.top, part.width,
          part.height);
  require_scratch(queue, preprocess_scratch_bytes(queue.device, image.width, out.width));
  PreprocessProblem problem{image, output.dtype, output.data, queue.overflow, out.height, out.width, part};
  for (int colour = 0; colour < 3; ++colour) {
    const float deviation = normalization.deviation[colour];
    require(deviation > 0, "deviation is {}, expected more than 0", deviation);
    problem.scale[colour] = 1.0f / (255.0f * deviation);
    problem.shift[colour] = -normalization.mean[colour] / deviation;
  }
  (queue.is_cuda() ? cuda::preprocess : cpu::preprocess)(queue, problem);
}

}  // namespace ws
