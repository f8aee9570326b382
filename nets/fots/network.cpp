#include "nets/fots/network.h"

#include <algorithm>
#include <cmath>

#include "kernels/word_strip/word_strip.h"
#include "layers/passes.h"
#include "nets/backbones/checkpoint.h"
#include "runtime/unicode.h"

namespace ws {
namespace {

using Map = NetBuilder::Map;
using Integers = std::vector<int64_t>;
using Floats = std::vector<float>;

constexpr int kTileSide = 2048;  // About 400 MB of f32 activations for ResNet-18, and 800 for ResNet-50.

// Columns [first, first + count) of each row.
Floats columns_of(const Floats& matrix, int64_t width, int64_t first, int64_t count) {
  Floats part;
  for (auto row = matrix.begin(); row != matrix.end(); row += width) {
    part.insert(part.end(), row + first, row + first + count);
  }
  return part;
}

// From PyTorch's gates i, f, g, o to our i, o, f, g.
void append_gates(Floats& target, const Floats& gates) {
  const int64_t size = std::ssize(gates) / 4;
  for (const int gate : {0, 3, 1, 2}) {
    target.insert(target.end(), gates.begin() + gate * size, gates.begin() + (gate + 1) * size);
  }
}

class FotsBuilder {
 public:
  FotsBuilder(ModelFile& model, const WeightSource& weights) : model_(model), weights_(weights), net_(model, weights) {}

  Map add_detector(const FotsShape& shape) {
    const std::vector<Map> stages = add_resnet_stages(net_, net_.input("image", 3), shape.trunk, "trunk");
    require(stages.size() == shape.merge_widths.size() + 1, "the trunk has {} stages for {} merges, expected one more",
            stages.size(), shape.merge_widths.size());
    Map map = stages.back();
    for (size_t i = 0; i < shape.merge_widths.size(); ++i) {
      const std::string name = fmt::format("merges.{}", i);
      map = reduce(name + ".reduce", map, stages[stages.size() - 2 - i], shape.merge_widths[i]);
      map = finish_unit(name + ".mix", net_.conv(name + ".mix.conv", map, {map.channels, 3}));
    }
    map = net_.relu("features", net_.batch_norm("shared.bn", net_.conv("shared.conv", map, {shape.shared_width, 3})));
    conv("geometry", map, kCellChannels, 1, weights_("detect.weight", {kCellChannels, map.channels, 1, 1}),
         weights_("detect.bias", {kCellChannels}));
    return map;
  }

  void add_reader(const FotsShape& shape, int64_t channels) {
    constexpr int64_t kAny = GraphInput::kAnySize;
    Map map{"strip", channels};
    model_.graph.inputs.insert(
        model_.graph.inputs.end(),
        {{map.name, {1, channels, kAny, kWordRows}}, {"lengths", {kAny}, DType::i64}, {"starts", {kAny}, DType::i64}});
    for (size_t i = 0; i < shape.reader_widths.size(); ++i) {
      const std::string name = fmt::format("reader.convs.{}", i);
      if (i > 0) {
        append_for_words(name + ".input", "clear_word_gaps", map);
        map.name = name + ".input";
      }
      map = finish_unit(name, turned_conv(name + ".conv", map, shape.reader_widths[i]));
      if (i % 2 == 0) continue;
      net_.append(name + ".pool", "pool", map).attributes = {
          {"mode", "max"}, {"kernel", Integers{1, 2}}, {"strides", Integers{1, 2}}};
      map.name = name + ".pool";
    }
    classify(recur(map, shape.hidden));
  }

 private:
  Map conv(const std::string& name, const Map& input, int64_t outputs, int64_t size, Floats weight, Floats bias = {}) {
    Node& node = net_.append(name, "conv", input);
    node.attributes = {{"pads", Integers(4, size / 2)}};
    net_.give(node, "weight", {outputs, input.channels, size, size}, std::move(weight));
    if (!bias.empty()) net_.give(node, "bias", {outputs}, std::move(bias));
    return {name, outputs};
  }

  Map finish_unit(const std::string& name, const Map& convolved) {
    return net_.relu(name, net_.batch_norm(name + ".bn", convolved));
  }

  // A 1x1 unit over the enlarged coarse map and the skip, side by side. That is the sum of a convolution of each, and
  // the coarse map's can come before the enlarging, where it is a quarter of the work.
  Map reduce(const std::string& name, const Map& coarse, const Map& skip, int64_t outputs) {
    const int64_t inputs = coarse.channels + skip.channels;
    const Floats weight = weights_(name + ".conv.weight", {outputs, inputs, 1, 1});
    const Floats gain = weights_(name + ".bn.weight", {outputs}),
                 variance = weights_(name + ".bn.running_var", {outputs});
    Floats for_coarse = columns_of(weight, inputs, 0, coarse.channels);
    for (size_t i = 0; i < for_coarse.size(); ++i) {
      for_coarse[i] *= gain[i / coarse.channels] / std::sqrt(variance[i / coarse.channels] + 1e-5f);
    }
    const Map enlarged{name + ".enlarged", outputs};
    net_.append(enlarged.name, "resize", conv(name + ".coarse", coarse, outputs, 1, std::move(for_coarse)))
        .attributes = {{"mode", "bilinear"}, {"scales", Integers{2, 2}}};
    const Map fine = conv(name + ".skip", skip, outputs, 1, columns_of(weight, inputs, coarse.channels, skip.channels));
    return net_.relu(name, net_.add(name + ".sum", net_.batch_norm(name + ".bn", fine), enlarged));
  }

  // The strip's first axis runs along the words.
  Map turned_conv(const std::string& name, const Map& input, int64_t outputs) {
    Floats weight = weights_(name + ".weight", {outputs, input.channels, 3, 3});
    for (size_t at = 0; at < weight.size(); at += 9) {
      for (const int tap : {1, 2, 5}) std::swap(weight[at + tap], weight[at + tap % 3 * 3 + tap / 3]);
    }
    return conv(name, input, outputs, 3, std::move(weight));
  }

  Node& append_for_words(const std::string& name, const std::string& op, const Map& input) {
    Node& node = net_.append(name, op, input);
    node.inputs.insert(node.inputs.end(), {"lengths", "starts"});
    return node;
  }

  Map recur(const Map& input, int64_t hidden) {
    Floats projection, bias, recurrent;
    for (const std::string way : {"reader.rightward.", "reader.leftward."}) {
      append_gates(projection, weights_(way + "weight_ih_l0", {4 * hidden, input.channels}));
      append_gates(recurrent, weights_(way + "weight_hh_l0", {4 * hidden, hidden}));
      Floats sum = weights_(way + "bias_ih_l0", {4 * hidden});
      std::ranges::transform(sum, weights_(way + "bias_hh_l0", {4 * hidden}), sum.begin(), std::plus());
      append_gates(bias, sum);
    }
    const Map gates = conv("reader.gates", input, 8 * hidden, 1, std::move(projection), std::move(bias));
    Node& node = append_for_words("reader.lstm", "lstm", gates);
    node.attributes = {{"direction", "bidirectional"}, {"layout", "packed"}};
    net_.give(node, "weight", {2, 4 * hidden, hidden}, std::move(recurrent));
    return {node.name, 2 * hidden};
  }

  // The directions lie side by side, so the same weights on each half add them.
  void classify(const Map& states) {
    const int64_t classes = std::ssize(model_.labels) + 1, hidden = states.channels / 2;
    const Floats weight = weights_("reader.classify.weight", {classes, hidden});
    Floats twice(2 * weight.size());
    for (int64_t i = 0; i < std::ssize(twice); ++i) twice[i] = weight[i / (2 * hidden) * hidden + i % hidden];
    conv("logits", states, classes, 1, std::move(twice), weights_("reader.classify.bias", {classes}));
  }

  ModelFile& model_;
  const WeightSource& weights_;
  NetBuilder net_;
};

FotsShape shape_of(const Checkpoint& checkpoint) {
  FotsShape shape{checkpoint.resnet(), {}, checkpoint.outputs("shared.conv.weight")};
  for (int stage = 0; stage < 4; ++stage) {
    const std::string merge = fmt::format("merges.{}.mix.conv.weight", stage);
    if (checkpoint.has(merge)) shape.merge_widths.push_back(checkpoint.outputs(merge));
  }
  for (size_t i = 0; i < shape.reader_widths.size(); ++i) {
    shape.reader_widths[i] = checkpoint.outputs(fmt::format("reader.convs.{}.conv.weight", i));
  }
  shape.hidden = checkpoint.outputs("reader.rightward.weight_hh_l0") / 4;
  return shape;
}

Graph part_of(const ModelFile& model, size_t first_input, size_t inputs, std::vector<std::string> outputs) {
  fots_alphabet(model);
  Graph graph = model.graph;
  graph.outputs = std::move(outputs);
  drop_dead_nodes(graph);
  const auto kept = std::span(model.graph.inputs).subspan(first_input, inputs);
  graph.inputs.assign(kept.begin(), kept.end());
  require_valid(graph);
  return graph;
}

}  // namespace

ModelFile build_fots(const FotsShape& shape, std::string_view alphabet, const WeightSource& weights) {
  ModelFile model{.net = std::string(kFotsNet), .preprocessing = kImageNetPreprocessing};
  model.preprocessing->min_side = kFotsSideMultiple;
  model.preprocessing->max_side = kTileSide;
  model.labels = concerning("the alphabet", [&] { return characters_of(alphabet); });
  FotsBuilder builder(model, weights);
  builder.add_reader(shape, builder.add_detector(shape).channels);
  model.graph.outputs = {"features", "geometry", "logits"};
  return model;
}

ModelFile convert_fots(const std::string& path) {
  const SharedBytes bytes = map_file(path);
  return concerning(path, [&] {
    const Container file = parse_safetensors(bytes);
    Checkpoint checkpoint(file, "FOTS");
    const FotsShape shape = shape_of(checkpoint);
    ModelFile model = build_fots(shape, file.text("alphabet"), std::bind_front(&Checkpoint::read, &checkpoint));
    checkpoint.require_all_read();
    optimize(model);
    return model;
  });
}

const std::vector<std::string>& fots_alphabet(const ModelFile& model) {
  require(model.net == kFotsNet, "this model does not read text: its net is {}, expected {}", model.net, kFotsNet);
  if (model.graph.inputs.size() != 4 || !model.preprocessing || model.labels.empty()) {
    fail(ErrorCode::bad_file, "this model lacks the inputs, the preprocessing or the alphabet of FOTS");
  }
  return model.labels;
}

Graph detector_graph(const ModelFile& model) { return part_of(model, 0, 1, {"features", "geometry"}); }
Graph reader_graph(const ModelFile& model) { return part_of(model, 1, 3, {"logits"}); }

}  // namespace ws
