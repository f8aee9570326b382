#include "nets/detection/photo_batch.h"

#include <algorithm>
#include <cmath>

#include "kernels/copy/strided.h"
#include "kernels/preprocess/preprocess.h"

namespace ws {
namespace {

constexpr size_t kGpuBatch = 8;  // A CPU gains nothing from batches, and would lose its caches.

const Preprocessing& preprocessing_of(const Context& context) { return context.model().file().preprocessing.value(); }

Shape input_shape(const Context& context, int64_t count, double height, double width) {
  const auto side = [&](double length, int axis) {
    const int64_t declared = context.graph().inputs[0].sizes[axis];
    return std::max<int64_t>(declared != GraphInput::kAnySize ? declared : std::llround(length), 1);
  };
  return {count, side(height, 2), side(width, 3), 3};
}

Shape scaled_shape(const Context& context, int64_t count, const ImageView& image) {
  require_valid(image);
  const Preprocessing& limits = preprocessing_of(context);
  const double scale = std::min(static_cast<double>(limits.min_side) / std::min(image.height, image.width),
                                static_cast<double>(limits.max_side) / std::max(image.height, image.width));
  return input_shape(context, count, image.height * scale, image.width * scale);
}

RunSize run_size_of(const Context& context, const Shape& shape, int64_t photo_width, std::span<const Shape> others) {
  RunSize size{
      {shape},
      preprocess_scratch_bytes(context.model().device(), static_cast<int>(photo_width), static_cast<int>(shape[2]))};
  size.inputs.insert(size.inputs.end(), others.begin(), others.end());
  return size;
}

}  // namespace

void write_photo(const Queue& queue, const Preprocessing& preprocessing, ImageView image, std::byte* staging,
                 const View& input) {
  if (staging) {
    const int64_t row_bytes = int64_t{image.width} * image.pixel_bytes();
    cuda::copy_rows(queue.stream, staging, image.pixels, row_bytes, image.height, image.row_bytes);
    image.pixels = reinterpret_cast<const uint8_t*>(staging);
    image.row_bytes = row_bytes;
  }
  // Each colour format is numbered next to its twin with red and blue swapped.
  if (preprocessing.bgr && image.format != PixelFormat::grey)
    image.format = static_cast<PixelFormat>(static_cast<int>(image.format) ^ 1);
  Normalization normalization{};
  std::ranges::copy(preprocessing.mean, normalization.mean);
  std::ranges::copy(preprocessing.deviation, normalization.deviation);
  preprocess(queue, normalization, image, input);
}

PhotoBatch::PhotoBatch(const Context& context, std::span<const ImageView> images, std::byte* staging)
    : context_(context), images_(images), staging_(staging) {
  require(!images.empty(), "there are no images, expected at least one");
  shape_ = scaled_shape(context, std::ssize(images), images[0]);
  for (const ImageView& image : images) {
    require(scaled_shape(context, shape_[0], image) == shape_,
            "images of {}x{} and {}x{} cannot share a batch; expected the same proportions", images[0].width,
            images[0].height, image.width, image.height);
  }
}

void PhotoBatch::for_each_run(Context& context, std::span<const ImageView> images,
                              const std::function<void(const PhotoBatch&, size_t)>& run) {
  const bool on_gpu = context.model().device().is_cuda();
  for (size_t first = 0, end = 0; first < images.size(); first = end) {
    const Shape shape = scaled_shape(context, 1, images[first]);
    const size_t limit = std::min(images.size(), first + (on_gpu ? kGpuBatch : 1));
    size_t bytes = 0;
    for (; end < limit && scaled_shape(context, 1, images[end]) == shape; ++end) {
      bytes = std::max(bytes, size_t{1} * images[end].height * images[end].width * images[end].pixel_bytes());
    }
    run({context, images.subspan(first, end - first), on_gpu ? context.staging(bytes) : nullptr}, first);
  }
}

RunSize PhotoBatch::run_size(std::span<const Shape> others) const {
  return run_size_of(context_, shape_, std::ranges::max(images_, {}, &ImageView::width).width, others);
}

void PhotoBatch::write(const Queue& queue, const View& input) const {
  for (size_t i = 0; i < images_.size(); ++i)
    write_photo(queue, preprocessing_of(context_), images_[i], staging_, item_of(input, i));
}

// A small photo is enlarged, so any size may come to the model's limits, lying or standing. The two differ only in
// their scratch.
RunSize largest_photo_run(const Context& context, const Shape& largest, std::span<const Shape> others) {
  require(largest.count() > 0 && std::max(largest[1], largest[2]) <= kMaxImageSide,
          "the largest batch is {}, expected some images with sides from 1 to {}", largest, kMaxImageSide);
  const Preprocessing& limits = preprocessing_of(context);
  const auto size_for = [&](int height, int width) {
    return run_size_of(context, input_shape(context, largest[0], height, width), largest[2], others);
  };
  RunSize lying = size_for(limits.min_side, limits.max_side);
  const Program program(context.model(), context.graph(), context.model().dtype());
  lying.scratch_bytes = program.measure(size_for(limits.max_side, limits.min_side).inputs, lying.scratch_bytes)
                            .pieces[Program::kScratchPiece];
  return lying;
}

const Node& final_node(const ModelFile& model, std::string_view op, std::string_view purpose) {
  const Graph& graph = model.graph;
  require(!graph.nodes.empty() && graph.nodes.back().op == op, "this model does not {}: its net is {}", purpose,
          model.net);
  if (!model.preprocessing || model.labels.empty() || graph.inputs.size() != 1 || graph.inputs[0].sizes.size() != 4 ||
      graph.nodes.back().inputs.size() != 2) {
    fail(ErrorCode::bad_file, "this model lacks the image input, the preprocessing or the labels to {}", purpose);
  }
  return graph.nodes.back();
}

View item_of(const View& batch, size_t index) {
  View item{batch.data, batch.dtype, with_size(batch.shape, 0, 1)};
  item.data = item.as<std::byte>() + index * item.bytes();
  return item;
}

}  // namespace ws
