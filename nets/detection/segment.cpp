#include "nets/detection/segment.h"

#include "kernels/label_map/label_map.h"

namespace ws {
namespace {

const Node& labelling_node(const ModelFile& model) { return final_node(model, "label_map", "segment images"); }

Job segmentation_job(const Context& context, const PhotoBatch& batch, std::span<uint8_t* const> labels) {
  for (const uint8_t* target : labels) require(target, "an image's labels are null");
  const ModelFile& model = context.model().file();
  const int stride = NodeReader(labelling_node(model), model, {}, DType::f32).integer("stride", 1);
  const auto read_outputs = [=, &model](const Queue& queue, std::span<const View> outputs) {
    require(outputs[0].shape.back() == std::ssize(model.labels), "this model has {} classes, and labels for {}",
            outputs[0].shape.back(), model.labels.size());
    for (size_t i = 0; i < batch.images().size(); ++i) {
      void* const direct = labels[i];
      const View target{batch.staging() ? batch.staging() : direct,
                        DType::u8,
                        {1, batch.images()[i].height, batch.images()[i].width}};
      label_map(queue, {static_cast<float>(batch.scale_y(i) / stride), static_cast<float>(batch.scale_x(i) / stride)},
                item_of(outputs[0], i), target);
      if (batch.staging()) copy(queue, direct, target.data, target.bytes());
    }
  };
  return {batch.run_size(), [=](const Queue& queue, std::span<const View> inputs) { batch.write(queue, inputs[0]); },
          read_outputs};
}

}  // namespace

Graph segmentation_graph(const ModelFile& model) {
  Graph graph = model.graph;
  graph.outputs = {labelling_node(model).inputs[0]};
  return graph;
}

void segment(Context& context, std::span<const ImageView> images, std::span<uint8_t* const> labels) {
  PhotoBatch::for_each_run(context, images, [&](const PhotoBatch& batch, size_t first) {
    context.run(segmentation_job(context, batch, labels.subspan(first, batch.images().size())));
  });
}

void enqueue_segment(Context& context, std::span<const ImageView> images, std::span<uint8_t* const> labels,
                     void* stream, int32_t* overflow) {
  context.enqueue(segmentation_job(context, {context, images}, labels), stream, overflow);
}

}  // namespace ws
