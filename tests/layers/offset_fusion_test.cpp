#include "tests/support/models.h"
#include "tests/support/offset_call.h"

namespace ws::testing {
namespace {

using Integers = std::vector<int64_t>;

// Offsets, mask logits, their sigmoid, the deformable layer and a residual sum, each as a node.
struct Block {
  explicit Block(int channels, bool masked = true)
      : data({"", {1, 4, 5, channels}, channels, {square_window(3, 1, 1)}, true, false, 0, 2, masked}, DType::f32) {
    model.graph.inputs = {{"x", Integers(4, GraphInput::kAnySize)}};
    model.graph.outputs = {"y"};
    add("offsets", "conv", {"x"}, data.offsets);
    if (masked) {
      add("logits", "conv", {"x"}, data.mask);
      model.graph.nodes.push_back({"mask", "activation", {"logits"}, {"mask"}, {{"activation", "sigmoid"}}});
      add("sampled", "deform_conv", {"x", "offsets", "mask"}, data.sampling).attributes["mask"] = int64_t{1};
    } else {
      add("sampled", "deform_conv", {"x", "offsets"}, data.sampling);
    }
    model.graph.nodes.push_back({"y", "add", {"sampled", "x"}, {"y"}});
    data.sampling.residual = data.sampling.input;
  }

  Node& add(const std::string& name, const char* op, std::vector<std::string> inputs, const reference::Conv& conv) {
    model.add_tensor(name + ".w", conv.weight.shape, conv.weight.floats());
    model.add_tensor(name + ".b", conv.bias.shape, conv.bias.floats());
    return model.graph.nodes.emplace_back(Node{name,
                                               op,
                                               std::move(inputs),
                                               {name},
                                               {{"pads", Integers(4, 1)}},
                                               {{"weight", name + ".w"}, {"bias", name + ".b"}}});
  }

  size_t optimized_nodes() const { return optimized(model).graph.nodes.size(); }

  OffsetData data;
  ModelFile model;
};

TEST_CASE("the convolutions for offsets and mask are fused into the deformable layer") {
  for (const bool masked : {true, false}) {
    Block block(8, masked);
    block.model.graph.nodes[0].attributes["strides"] = Integers{1, 1};  // The default, spelled out.
    CHECK(block.optimized_nodes() == 1);
    Context context = make_context(optimized(optimized(block.model)));
    CHECK(relative_error(run_model(context, {reference::channels_first(block.data.sampling.input)})[0],
                         reference::channels_first(block.data.output(DType::f32))) <= tolerance(DType::f32));
  }
}

TEST_CASE("offsets that the deformable layer could not compute are left alone") {
  CHECK(Block(128).optimized_nodes() == 1);
  CHECK(Block(136).optimized_nodes() == 3);
  const auto nodes_after = [](const std::function<void(ModelFile&)>& change) {
    Block block(8);
    change(block.model);
    return block.optimized_nodes();
  };
  CHECK(nodes_after([](ModelFile& m) { m.graph.outputs.emplace_back("offsets"); }) == 3);
  CHECK(nodes_after([](ModelFile& m) { m.graph.nodes[2].attributes["activation"] = "relu"; }) == 3);
  CHECK(nodes_after([](ModelFile& m) { m.graph.nodes[0].attributes["activation"] = "relu"; }) == 3);
  CHECK(nodes_after([](ModelFile& m) { m.graph.nodes[0].attributes["pads"] = Integers{2, 2, 0, 0}; }) == 3);
  CHECK(nodes_after([](ModelFile& m) { m.graph.nodes[3].attributes["groups"] = int64_t{2}; }) == 3);
  CHECK(nodes_after([](ModelFile& m) {
          m.add_tensor("two groups", {36, 8, 3, 3}, random_tensor({36, 8, 3, 3}, 1).floats());
          m.graph.nodes[0].weights = {{"weight", "two groups"}};
        }) == 3);
  CHECK(nodes_after([](ModelFile& m) {
          m.graph.inputs.push_back({"other", Integers(4, GraphInput::kAnySize)});
          m.graph.nodes[0].inputs = {"other"};
        }) == 3);
}

}  // namespace
}  // namespace ws::testing
