#include "nets/retrieval/describe.h"

#include <algorithm>
#include <cmath>

#include "kernels/preprocess/preprocess.h"
#include "nets/detection/photo_batch.h"

namespace ws {
namespace {

constexpr std::string_view kNeedsMap =
    "this model's first output is not a feature map; for an ONNX model, convert --output-tensor names one";

const Preprocessing& preprocessing_of(const ModelFile& model) {
  if (!model.preprocessing || model.graph.inputs.size() != 1 || model.graph.inputs[0].sizes.size() != 4) {
    fail(ErrorCode::invalid_argument,
         "this model does not take photos: it records no preprocessing (for an ONNX model, give convert --mean and "
         "--std)");
  }
  return *model.preprocessing;
}

// A photo keeps its own size unless it is too large. A side that is too short for the trunk is stretched, and so
// is one that the model fixes.
RunSize run_size(const Context& context, int height, int width, double scale) {
  const Preprocessing& limits = preprocessing_of(context.model().file());
  const GraphInput& input = context.graph().inputs[0];
  const auto side = [&](int length, int axis) {
    const int64_t declared = input.sizes[axis + (input.plain_type ? 1 : 2)];
    if (declared != GraphInput::kAnySize) return static_cast<int>(std::clamp<int64_t>(declared, 1, kMaxImageSide));
    const auto nearest = static_cast<int>(std::lround(length * scale / limits.side_multiple)) * limits.side_multiple;
    return std::clamp(nearest, limits.min_side, limits.max_side / limits.side_multiple * limits.side_multiple);
  };
  return {{{1, side(height, 0), side(width, 1), 3}},
          preprocess_scratch_bytes(context.model().device(), width, side(width, 1))};
}

// With `staging`, the pixels are on the host and are copied there first.
Job describe_job(const Context& context, const ImageView& image, float* descriptor, std::byte* staging) {
  require(descriptor, "descriptor is null");
  const Preprocessing& preprocessing = preprocessing_of(context.model().file());
  const double scale = std::min(1.0, static_cast<double>(preprocessing.max_side) / std::max(image.height, image.width));
  const auto write_inputs = [=](const Queue& queue, std::span<const View> inputs) {
    write_photo(queue, preprocessing, image, staging, inputs[0]);
  };
  const auto read_outputs = [=](const Queue& queue, std::span<const View> outputs) {
    copy(queue, descriptor, outputs[0].data, outputs[0].bytes());
  };
  return {run_size(context, image.height, image.width, scale), write_inputs, read_outputs};
}

}  // namespace

Graph descriptor_graph(const ModelFile& model) {
  preprocessing_of(model);
  Graph graph = model.graph;
  require(!graph.axis_orders.contains(graph.outputs[0]), "{}", kNeedsMap);
  graph.nodes.push_back({"crow", "crow", {graph.outputs[0]}, {"/crow"}});
  graph.nodes.push_back({"normalize", "l2_normalize", {"/crow"}, {"/descriptor"}});
  graph.outputs = {"/descriptor"};
  return graph;
}

int64_t descriptor_size(const Context& context) {
  const Graph& graph = context.model().file().graph;
  const RunSize size = run_size(context, 1, 1, 1);
  require(Executor(context.model(), graph, context.model().dtype()).output_types(size)[0].shape.rank() == 4, "{}",
          kNeedsMap);
  return context.executor().output_types(size)[0].shape.back();
}

RunSize largest_describe_size(const Context& context, int64_t height, int64_t width) {
  require(std::min(height, width) > 0 && std::max(height, width) <= kMaxImageSide,
          "image is {}x{}, expected sides from 1 to {}", width, height, kMaxImageSide);
  return run_size(context, static_cast<int>(height), static_cast<int>(width), 1);
}

void describe(Context& context, const ImageView& image, float* descriptor) {
  require_valid(image);
  const size_t bytes = size_t{1} * image.height * image.width * image.pixel_bytes();
  context.run(
      describe_job(context, image, descriptor, context.model().device().is_cuda() ? context.staging(bytes) : nullptr));
}

void enqueue_describe(Context& context, const ImageView& image, float* descriptor, void* stream, int32_t* overflow) {
  require_valid(image);
  context.enqueue(describe_job(context, image, descriptor, nullptr), stream, overflow);
}

}  // namespace ws
