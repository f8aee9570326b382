#include "nets/deformable/network.h"

#include <algorithm>

#include "kernels/label_map/label_map.h"
#include "kernels/ps_vote/ps_vote.h"

namespace ws {
namespace {

using Map = NetBuilder::Map;
using Integers = std::vector<int64_t>;
using Floats = std::vector<float>;

constexpr int64_t kSide = VoteParams{}.bins, kBins = kSide * kSide, kSamples = VoteParams{}.samples;
constexpr int64_t kDilation = 2;
constexpr double kCellsPerPixel = 1.0 / kDeformableStride;

// A 1x1 convolution or a fully connected layer, a row for each output.
struct Rows {
  Floats weight, bias;

  void append(const Rows& source, int64_t row) {
    const int64_t width = std::ssize(source.weight) / std::ssize(source.bias);
    weight.insert(weight.end(), source.weight.begin() + row * width, source.weight.begin() + (row + 1) * width);
    bias.push_back(source.bias[row]);
  }
};

class DeformableBuilder {
 public:
  DeformableBuilder(ModelFile& model, const DeformableDesign& design, const WeightSource& weights)
      : model_(model), design_(design), weights_(weights), net_(model, weights), classes_(std::ssize(design.classes)) {}

  void build() {
    const Map image = net_.input("image", 3);
    net_.append("size", "shape", image).attributes = {{"axes", Integers{0, 1, 2}}};
    const Map shared = add_resnet_stages(net_, image, design_.trunk, "").back();
    if (design_.net != DeformableNet::deeplab) propose(shared);
    const Map reduced =
        net_.relu("reduced", net_.conv("head.reduce", dilated_stage(shared), {design_.reduced_width, 1, 1, true}));
    if (design_.net == DeformableNet::deeplab) return label_pixels(reduced);
    design_.net == DeformableNet::rfcn ? vote(reduced) : classify_regions(reduced);
    select();
  }

 private:
  bool is_deformable() const { return design_.offset_groups > 0; }

  Node& append(const std::string& op, std::vector<std::string> inputs, std::vector<std::string> outputs) {
    std::string name = outputs.size() > 1 ? op : outputs[0];
    return model_.graph.nodes.emplace_back(Node{std::move(name), op, std::move(inputs), std::move(outputs)});
  }

  // For tensors that are not feature maps, and so are never turned channels first.
  void keep_axes(const std::string& value, int rank) {
    for (int axis = 0; axis < rank; ++axis) model_.graph.axis_orders[value].push_back(axis);
  }

  Map dilated_stage(Map map) {
    const DilatedStage& stage = design_.last_stage;
    const NetBuilder::ConvShape dilated{.outputs = stage.width, .size = 3, .dilation = kDilation};
    NetBuilder::ConvShape moving = dilated;
    moving.offset_groups = design_.offset_groups;
    moving.offset_dilation = design_.net == DeformableNet::deeplab ? 1 : kDilation;
    using Convs = std::vector<NetBuilder::ConvShape>;
    const Convs convs =
        stage.outputs > 0 ? Convs{{stage.width, 1}, moving, {stage.outputs, 1}} : Convs{dilated, moving};
    for (int block = 0; block < stage.blocks; ++block) {
      const std::string name = fmt::format("layer4.{}", block);
      map = add_resnet_block(net_, name, map, convs, 1, name);
    }
    return map;
  }

  void propose(const Map& shared) {
    const int64_t anchors = std::ssize(design_.anchors) / 2;
    const Map hidden = net_.relu("rpn.hidden", net_.conv("rpn.conv", shared, {design_.proposal_width, 3, 1, true}));
    const Map logits = net_.conv("rpn.scores", hidden, {anchors, 1, 1, true});
    const Map codes = net_.conv("rpn.boxes", hidden, {4 * anchors, 1, 1, true});
    Node& node = append("proposals", {logits.name, codes.name, "size"}, {"rois"});
    node.attributes = {{"stride", int64_t{kDeformableStride}},
                       {"candidates", int64_t{design_.proposals.candidates}},
                       {"capacity", int64_t{design_.proposals.capacity}},
                       {"iou_threshold", double{design_.proposals.iou_threshold}}};
    net_.give(node, "anchors", {2 * anchors}, design_.anchors);  // A vector, which is never stored in f16.
  }

  Rows read_rows(const std::string& name, const Shape& shape) const {
    return {weights_(name + ".weight", shape), weights_(name + ".bias", {shape[0]})};
  }

  void give_rows(Node& node, int64_t inputs, Rows rows) {
    const int64_t outputs = std::ssize(rows.bias);
    net_.give(node, "weight", {outputs, inputs, 1, 1}, std::move(rows.weight));
    net_.give(node, "bias", {outputs}, std::move(rows.bias));
  }

  Map multiply(const std::string& name, const Map& input, Rows rows) {
    Map output{name, std::ssize(rows.bias)};
    give_rows(net_.append(name, "conv", input), input.channels, std::move(rows));
    return output;
  }

  // The four position-sensitive maps as one, in the order that ps_vote reads.
  void vote(const Map& input) {
    const int64_t labels = classes_ + 1;
    const auto read = [&](const char* name, int64_t planes) {
      return read_rows(name, {planes * kBins, input.channels, 1, 1});
    };
    const Rows scores = read("head.scores", labels), boxes = read("head.boxes", kBoxCodes);
    const Rows score_offsets = is_deformable() ? read("head.score_offsets", 2 * labels) : Rows{};
    const Rows box_offsets = is_deformable() ? read("head.box_offsets", 2) : Rows{};
    Rows rows;
    for (int64_t bin = 0; bin < kBins; ++bin) {
      for (int64_t label = 0; label < labels; ++label) rows.append(scores, label * kBins + bin);
      for (int64_t code = 0; code < kBoxCodes; ++code) rows.append(boxes, code * kBins + bin);
      for (int64_t axis = 0; is_deformable() && axis < 2; ++axis) {
        for (int64_t label = 0; label < labels; ++label) rows.append(score_offsets, (2 * label + axis) * kBins + bin);
        rows.append(box_offsets, axis * kBins + bin);
      }
    }
    Node& node = append("ps_vote", {input.name, "rois"}, {"logits", "codes"});
    node.attributes = {{"classes", labels},
                       {"offsets", int64_t{is_deformable()}},
                       {"bins", kSide},
                       {"sampling_ratio", kSamples},
                       {"spatial_scale", kCellsPerPixel}};
    give_rows(node, input.channels, std::move(rows));
  }

  // A size of 0 is the input's.
  Map reshape(const std::string& name, const Map& input, int64_t input_rank, const Integers& sizes) {
    const auto stored = std::make_shared<const Integers>(sizes);
    model_.storage.push_back(stored);
    model_.tensors[name + ".sizes"] = {stored->data(), DType::i64, {std::ssize(sizes)}};
    append("constant", {}, {name + ".sizes"}).weights = {{"value", name + ".sizes"}};
    const Integers axes{0, 1, 2, 3};
    append("reshape", {input.name, name + ".sizes"}, {name}).attributes = {
        {"order", Integers(axes.begin(), axes.begin() + input_rank)},
        {"new_order", Integers(axes.begin(), axes.begin() + std::ssize(sizes))}};
    return {name, sizes.back()};
  }

  // A row for each RoI, by bin and then channel.
  Map pool_regions(const std::string& name, const Map& input, const std::optional<Map>& offsets) {
    Node& node = append("roi", {input.name, "rois"}, {name});
    if (offsets) node.inputs.push_back(offsets->name);
    node.attributes = {{"mode", "deform_ps_pool"},        {"bins", Integers{kSide, kSide}},
                       {"group_size", int64_t{1}},        {"sampling_ratio", kSamples},
                       {"spatial_scale", kCellsPerPixel}, {"offsets", int64_t{offsets.has_value()}}};
    return reshape(name + ".rows", {name}, 4, {0, kBins * input.channels});
  }

  // PyTorch flattens by channel and then bin.
  Rows read_for_pooled(const std::string& name, int64_t outputs, int64_t channels) const {
    const int64_t width = channels * kBins;
    const Rows source = read_rows(name, {outputs, width});
    Rows rows{Floats(source.weight.size()), source.bias};
    for (int64_t row = 0; row < outputs * width; row += width) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        for (int64_t bin = 0; bin < kBins; ++bin)
          rows.weight[row + bin * channels + channel] = source.weight[row + channel * kBins + bin];
      }
    }
    return rows;
  }

  void classify_regions(const Map& input) {
    std::optional<Map> offsets;
    if (is_deformable()) {
      const Rows planar = read_for_pooled("head.offsets", 2 * kBins, input.channels);
      Rows paired;
      for (int64_t i = 0; i < 2 * kBins; ++i) paired.append(planar, i % 2 * kBins + i / 2);
      offsets = reshape("bin_offsets", multiply("head.offsets", pool_regions("unmoved", input, {}), std::move(paired)),
                        2, {0, kSide, kSide, 2});
    }
    const int64_t width = design_.hidden_width;
    Map map = pool_regions("pooled", input, offsets);
    map = net_.relu("hidden1", multiply("head.fc1", map, read_for_pooled("head.fc1", width, input.channels)));
    map = net_.relu("hidden2", multiply("head.fc2", map, read_rows("head.fc2", {width, width})));
    multiply("logits", map, read_rows("head.scores", {classes_ + 1, width}));
    multiply("codes", map, read_rows("head.boxes", {kBoxCodes * classes_, width}));
  }

  void select() {
    append("softmax", {"logits"}, {"probabilities"}).attributes = {{"widen", int64_t{1}}};
    append("refine_rois", {"rois", "probabilities", "codes", "size"}, {"candidates", "candidate_scores"});
    model_.graph.outputs = {"boxes", "scores", "labels", "counts"};
    append("detections", {"candidates", "candidate_scores"}, model_.graph.outputs).attributes = {
        {"iou_threshold", double{design_.detections.iou_threshold}},
        {"capacity", int64_t{design_.detections.capacity}}};
    keep_axes("candidates", 4);
    keep_axes("candidate_scores", 3);
    keep_axes("boxes", 3);
  }

  void label_pixels(const Map& input) {
    require(classes_ <= kMaxLabels, "there are {} classes, expected at most {}", classes_, kMaxLabels);
    multiply("logits", input, read_rows("head.scores", {classes_, input.channels, 1, 1}));
    append("label_map", {"logits", "size"}, {"labels"}).attributes = {{"stride", int64_t{kDeformableStride}}};
    model_.graph.outputs = {"labels"};
  }

  ModelFile& model_;
  const DeformableDesign& design_;
  const WeightSource& weights_;
  NetBuilder net_;
  int64_t classes_;
};

}  // namespace

std::optional<DeformableNet> deformable_net(std::string_view name) {
  const auto* found = std::ranges::find(kDeformableNets, name);
  if (found == std::end(kDeformableNets)) return std::nullopt;
  return static_cast<DeformableNet>(found - kDeformableNets);
}

ModelFile build_deformable(const DeformableDesign& design, const WeightSource& weights) {
  require(!design.classes.empty(), "there are no classes, expected at least one");
  const std::array<int, 4>& blocks = design.trunk.blocks;
  require(std::min({blocks[0], blocks[1], blocks[2], design.last_stage.blocks}) > 0 && blocks[3] == 0,
          "a stage of the trunk is missing, expected four");
  ModelFile model{.net = std::string(kDeformableNets[static_cast<int>(design.net)]),
                  .preprocessing = kImageNetPreprocessing,
                  .labels = design.classes};
  model.preprocessing->min_side = std::min(design.short_side, design.long_side);
  model.preprocessing->max_side = design.long_side;
  DeformableBuilder(model, design, weights).build();
  return model;
}

}  // namespace ws
