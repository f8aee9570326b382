#include "nets/deformable/trace.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/copy/copy.h"
#include "kernels/core/any_floats.h"
#include "kernels/ps_vote/ps_vote.h"
#include "nets/deformable/network.h"
#include "runtime/json.h"

namespace ws {
namespace {

constexpr int kTaps = 9, kDilation = 2;
constexpr size_t kTracedLayers = 3;  // 729 points.
constexpr VoteParams kPooling;

struct HostTensor {
  Shape shape;
  DType dtype;
  std::vector<std::byte> bytes;

  float operator[](int64_t index) const { return AnyFloats{bytes.data(), dtype}[index]; }
};

// The graph's outputs are each deformable convolution's offsets, the last layer's first.
struct TraceGraph {
  Graph graph;
  std::vector<std::string> layers;
};

TraceGraph with_offset_outputs(const ModelFile& model) {
  TraceGraph trace{model.graph};
  trace.graph.outputs.clear();
  for (auto node = model.graph.nodes.rbegin(); node != model.graph.nodes.rend(); ++node) {
    if (node->op != "deform_conv") continue;
    trace.layers.push_back(node->name);
    if (!node->weights.contains("offset_weight")) {
      trace.graph.outputs.push_back(node->inputs[1]);
      continue;
    }
    // It computes its own offsets, and keeps them to itself.
    const std::string name = "/offsets of " + node->name;
    Node conv{name, "conv", {node->inputs[0]}, {name}, node->attributes};
    for (const std::string role : {"weight", "bias"}) conv.weights[role] = node->weights.at("offset_" + role);
    for (const char* epilogue : {"activation", "residual"}) conv.attributes.erase(epilogue);
    trace.graph.nodes.push_back(std::move(conv));
    trace.graph.outputs.push_back(name);
  }
  require(deformable_net(model.net) && model.preprocessing && !trace.layers.empty(),
          "this model has nothing to trace: expected the deformable form of rfcn, faster-rcnn or deeplab");
  return trace;
}

// The box takes the place of the proposals. Adds the outputs: its probabilities, and what its bins' offsets are in.
void add_box_outputs(Graph& graph, DeformableNet net) {
  require(net != DeformableNet::deeplab, "deeplab pools no boxes, so it has no bins to trace");
  std::erase_if(graph.nodes, [](const Node& node) { return node.op == "proposals"; });
  graph.inputs.push_back({"rois", {1, 5}, DType::f32});
  if (net == DeformableNet::rfcn) {
    const auto vote = std::ranges::find(graph.nodes, "ps_vote", &Node::op);
    if (vote == graph.nodes.end()) fail(ErrorCode::bad_file, "this rfcn has no ps_vote layer");
    graph.nodes.push_back({"/maps", "conv", {vote->inputs[0]}, {"/maps"}, {}, vote->weights});
    graph.nodes.push_back({"/blocks", "roi", {"/maps", "rois"}, {"/blocks"}});
    graph.nodes.back().attributes = {{"mode", "deform_ps_pool"},
                                     {"bins", std::vector<int64_t>(2, kPooling.bins)},
                                     {"group_size", int64_t{1}},
                                     {"sampling_ratio", int64_t{kPooling.samples}},
                                     {"spatial_scale", 1.0 / kDeformableStride}};
  }
  graph.outputs.insert(graph.outputs.end(), {"probabilities", net == DeformableNet::rfcn ? "/blocks" : "bin_offsets"});
}

Json sizes_json(const std::vector<double>& lengths) {
  return {{"mean", std::reduce(lengths.begin(), lengths.end()) / static_cast<double>(lengths.size())},
          {"largest", std::ranges::max(lengths)}};
}

Json offset_sizes(const HostTensor& offsets) {
  std::vector<double> lengths;
  for (int64_t i = 0; i < offsets.shape.count(); i += 2) lengths.push_back(std::hypot(offsets[i], offsets[i + 1]));
  return sizes_json(lengths);
}

// Where the units nearest to `units` sample the layer below, in cells. A unit off the map samples nothing.
std::vector<Point> sampled_by(const std::vector<Point>& units, const HostTensor& offsets, int64_t group) {
  const MapSize map = map_size("offsets", offsets.shape);
  require(group >= 0 && group < map.channels / (2 * kTaps), "the offset group is {}, expected 0 to {}", group,
          map.channels / (2 * kTaps) - 1);
  std::vector<Point> samples;
  for (const Point& unit : units) {
    if (!(unit.y > -1 && unit.y < static_cast<float>(map.height) && unit.x > -1 &&
          unit.x < static_cast<float>(map.width)))
      continue;
    const int y = clamped_index(unit.y + 0.5f, map.height - 1), x = clamped_index(unit.x + 0.5f, map.width - 1);
    int64_t at = pixel_start(map, y, x) + group * kTaps * 2;
    for (const int down : {-kDilation, 0, kDilation}) {
      for (const int right : {-kDilation, 0, kDilation}) {
        samples.push_back(
            {static_cast<float>(y + down) + offsets[at], static_cast<float>(x + right) + offsets[at + 1]});
        at += 2;
      }
    }
  }
  return samples;
}

// A ResNet's cell i looks at the pixels around 16 i.
Json trace_point(const PhotoBatch& photo, const TraceRequest& request, const std::vector<std::string>& names,
                 std::span<const HostTensor> offsets) {
  const auto cell = [](double pixel, double scale, int64_t cells) {
    return static_cast<float>(
        std::clamp((pixel * scale - 0.5) / kDeformableStride, 0.0, static_cast<double>(cells - 1)));
  };
  const auto pixel = [](double position, double scale) { return (position * kDeformableStride + 0.5) / scale; };
  std::vector<Point> points{{cell(request.point[1], photo.scale_y(0), offsets[0].shape[1]),
                             cell(request.point[0], photo.scale_x(0), offsets[0].shape[2])}};
  Json layers = Json::array();
  for (size_t i = 0; i < names.size(); ++i) {
    points = i < kTracedLayers ? sampled_by(points, offsets[i], request.offset_group) : std::vector<Point>();
    Json listed = Json::array();
    for (const Point& point : points)
      listed.push_back({pixel(point.x, photo.scale_x(0)), pixel(point.y, photo.scale_y(0))});
    layers.push_back({{"name", names[i]}, {"offset_cells", offset_sizes(offsets[i])}, {"points", listed}});
  }
  return layers;
}

// R-FCN moves each class's bins apart; these are the likeliest class's.
Json trace_box(const ModelFile& model, const std::array<float, 4>& box, const HostTensor& probabilities,
               const HostTensor& pooled) {
  const VoteParams layout{static_cast<int>(probabilities.shape.back()), true};
  int label = 1;
  for (int other = 2; other < layout.classes; ++other)
    label = probabilities[other] > probabilities[label] ? other : label;
  const bool in_blocks = deformable_net(model.net) == DeformableNet::rfcn;
  const double width = box[2] - box[0], height = box[3] - box[1], side = kPooling.bins;
  Json bins = Json::array();
  std::vector<double> lengths;
  for (int bin = 0; bin < kPooling.bins * kPooling.bins; ++bin) {
    const int64_t start = bin * (pooled.shape.back() + (in_blocks ? layout.block_channels() : 0));
    const double dx = kPooling.offset_scale * pooled[start + (in_blocks ? layout.dx_channel(label) : 0)];
    const double dy = kPooling.offset_scale * pooled[start + (in_blocks ? layout.dy_channel(label) : 1)];
    const int row = bin / kPooling.bins, column = bin % kPooling.bins;
    const double left = box[0] + width * (column / side + dx), top = box[1] + height * (row / side + dy);
    bins.push_back({left, top, left + width / side, top + height / side});
    lengths.push_back(std::hypot(dx, dy) * side);
  }
  return {{"box", box},
          {"label", model.labels.at(label - 1)},
          {"score", probabilities[label]},
          {"bins", bins},
          {"offset_bins", sizes_json(lengths)}};
}

void require_inside(const TraceRequest& request, const ImageView& image) {
  const auto is_inside = [&](float x, float y) {
    return x >= 0 && x <= static_cast<float>(image.width) && y >= 0 && y <= static_cast<float>(image.height);
  };
  require(is_inside(request.point[0], request.point[1]), "the point is {},{}, expected one in the {}x{} image",
          request.point[0], request.point[1], image.width, image.height);
  if (!request.box) return;
  const auto [left, top, right, bottom] = *request.box;
  require(is_inside(left, top) && is_inside(right, bottom) && left < right && top < bottom,
          "the box is {},{},{},{}, expected some area of the {}x{} image", left, top, right, bottom, image.width,
          image.height);
}

}  // namespace

std::string trace_offsets(const std::shared_ptr<const Model>& model, const ImageView& image,
                          const TraceRequest& request) {
  require_inside(request, image);
  TraceGraph trace = with_offset_outputs(model->file());
  if (request.box) add_box_outputs(trace.graph, deformable_net(model->file().net).value());
  Context context(model, std::move(trace.graph), {});
  Json result{{"point", request.point}};
  PhotoBatch::for_each_run(context, {&image, 1}, [&](const PhotoBatch& photo, size_t) {
    const auto write_inputs = [&](const Queue& queue, std::span<const View> inputs) {
      photo.write(queue, inputs[0]);
      if (!request.box) return;
      const auto x = static_cast<float>(photo.scale_x(0)), y = static_cast<float>(photo.scale_y(0));
      const std::array<float, 4>& box = *request.box;
      const float roi[] = {0, box[0] * x, box[1] * y, box[2] * x - 1, box[3] * y - 1};
      put(queue, inputs[1].data, roi, sizeof(roi));
    };
    std::vector<HostTensor> tensors;
    const auto read_outputs = [&](const Queue& queue, std::span<const View> outputs) {
      tensors.clear();
      for (const View& output : outputs) {
        tensors.push_back({output.shape, output.dtype, std::vector<std::byte>(output.bytes())});
        copy(queue, tensors.back().bytes.data(), output.data, output.bytes());
      }
    };
    context.run({photo.run_size(std::vector<Shape>(request.box ? 1 : 0, Shape{1, 5})), write_inputs, read_outputs});
    result["layers"] = trace_point(photo, request, trace.layers, tensors);
    if (request.box) result.update(trace_box(model->file(), *request.box, tensors.end()[-2], tensors.back()));
  });
  return json_text(result);
}

}  // namespace ws
