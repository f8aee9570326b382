#include "nets/detection/detect.h"

#include "kernels/copy/copy.h"

namespace ws {
namespace {

std::array<Shape, 2> further_inputs(int64_t images) { return {Shape{images, 4}, Shape{1}}; }

Job detection_job(const PhotoBatch& batch, const DetectOptions& options, const DetectionResults& results) {
  require(options.min_score >= 0 && options.min_score <= 1, "min_score is {}, expected 0 to 1", options.min_score);
  const auto write_inputs = [=](const Queue& queue, std::span<const View> inputs) {
    batch.write(queue, inputs[0]);
    std::vector<float> framing;
    for (size_t i = 0; i < batch.images().size(); ++i) {
      const ImageView& image = batch.images()[i];
      framing.insert(framing.end(), {static_cast<float>(1 / batch.scale_x(i)), static_cast<float>(1 / batch.scale_y(i)),
                                     static_cast<float>(image.width), static_cast<float>(image.height)});
    }
    put(queue, inputs[1].data, framing.data(), inputs[1].bytes());
    put(queue, inputs[2].data, &options.min_score, sizeof(float));
  };
  const auto read_outputs = [=](const Queue& queue, std::span<const View> outputs) {
    void* const targets[] = {results.boxes, results.scores, results.labels, results.counts};
    for (size_t i = 0; i < outputs.size(); ++i) copy(queue, targets[i], outputs[i].data, outputs[i].bytes());
  };
  return {batch.run_size(further_inputs(std::ssize(batch.images()))), write_inputs, read_outputs};
}

}  // namespace

Graph detection_graph(const ModelFile& model) {
  final_node(model, "detections", "find objects");
  Graph graph = model.graph;
  graph.inputs.push_back({"/framing", {GraphInput::kAnySize, 4}, DType::f32});
  graph.inputs.push_back({"/min_score", {1}, DType::f32});
  Node& last = graph.nodes.back();
  last.inputs.insert(last.inputs.end(), {"/framing", "/min_score"});
  graph.outputs = last.outputs = {"/boxes", "/scores", "/labels", "/counts"};
  return graph;
}

int64_t detection_capacity(const Context& context) {
  const uint8_t pixel = 0;
  const ImageView image{&pixel, 1, 1, 1, PixelFormat::grey};
  return context.executor().output_types(PhotoBatch(context, {&image, 1}).run_size(further_inputs(1)))[1].shape[1];
}

RunSize largest_detection_size(const Context& context, const Shape& largest) {
  return largest_photo_run(context, largest, further_inputs(largest[0]));
}

std::vector<DetectedObject> detect(Context& context, std::span<const ImageView> images, const DetectOptions& options) {
  std::vector<DetectedObject> objects;
  const int64_t capacity = detection_capacity(context), classes = std::ssize(context.model().file().labels);
  PhotoBatch::for_each_run(context, images, [&](const PhotoBatch& batch, size_t first) {
    std::vector<int64_t> counts(batch.images().size()), labels(counts.size() * capacity);
    std::vector<float> scores(labels.size()), boxes(4 * labels.size());
    context.run(detection_job(batch, options, {boxes.data(), scores.data(), labels.data(), counts.data()}));
    for (size_t image = 0; image < counts.size(); ++image) {
      for (size_t row = image * capacity; row < image * capacity + counts[image]; ++row) {
        if (labels[row] >= classes)
          fail(ErrorCode::bad_file, "this model has more classes than its {} labels", classes);
        const float* box = &boxes[4 * row];
        objects.push_back({static_cast<int>(first + image),
                           static_cast<int>(labels[row]),
                           scores[row],
                           {box[0], box[1], box[2], box[3]}});
      }
    }
  });
  return objects;
}

void enqueue_detect(Context& context, std::span<const ImageView> images, const DetectOptions& options,
                    const DetectionResults& results, void* stream, int32_t* overflow) {
  require(results.boxes && results.scores && results.labels && results.counts, "one of the results is null");
  context.enqueue(detection_job({context, images}, options, results), stream, overflow);
}

}  // namespace ws
