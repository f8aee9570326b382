#include "tests/support/models.h"

namespace ws::testing {
namespace {

TEST_CASE("a whole ResNet through the executor agrees with the reference") {
  const Tensor image = random_tensor({2, 3, 37, 45}, 1);
  for (const bool bottleneck : {true, false}) {
    const ModelFile model = small_resnet(bottleneck);
    const Tensor expected = run_reference(model, image);
    Context unfused = make_context(model);
    CHECK(relative_error(run_model(unfused, {image})[0], expected) <= tolerance(DType::f32));
    for (const DType dtype : kFloatTypes) {
      INFO(std::string(name_of(dtype)));
      Context context = make_context(optimized(model), dtype);
      // Some twenty layers round in turn.
      CHECK(relative_error(run_model(context, {image})[0], expected) <=
            (dtype == DType::f32 ? 1 : 4) * tolerance(dtype));
    }
  }
}

TEST_CASE("sizes can come in any order, and memory stays flat") {
  const ModelFile model = small_resnet();
  Context context = make_context(optimized(model));
  const Shape shapes[] = {{1, 3, 9, 30}, {3, 3, 1, 1}, {1, 3, 30, 9}, {0, 3, 8, 8}};
  size_t arena_bytes = 0;
  for (uint32_t round = 0; round < 3; ++round) {  // On a GPU: launched, recorded, replayed.
    for (const Shape& shape : shapes) {
      const Tensor image = random_tensor(shape, round);
      CHECK(relative_error(run_model(context, {image})[0], run_reference(model, image)) <= tolerance(DType::f32));
    }
    if (round == 0) arena_bytes = context.executor().owned_bytes();
  }
  CHECK(context.executor().owned_bytes() == arena_bytes);
}

TEST_CASE("a model that overflows f16 still gives the right answer") {
  for (const float gain : {0x1p16f, 0x1p20f}) {
    std::vector<std::string> log;
    Context context = make_context(optimized(overflowing_resnet(gain)), DType::f16,
                                   {.log = [&](const std::string& line) { log.push_back(line); }});
    const Tensor image = random_tensor({1, 3, 16, 16}, 1);
    CHECK(relative_error(run_model(context, {image})[0], run_reference(small_resnet(), image)) <=
          tolerance(DType::f32));
    CHECK(log == std::vector<std::string>{"f16 overflowed; running this input again in f32"});
  }
}

TEST_CASE("a context survives reaching its memory limit") {
  const ModelFile model = optimized(small_resnet());
  const size_t limit = make_context(model).executor().arena_bytes({{{1, 16, 16, 3}}}) + 200'000;
  Context context = make_context(model, DType::f32, {limit});
  const Tensor image = random_tensor({1, 3, 16, 16}, 1);
  const Tensor before = run_model(context, {image})[0];
  CHECK_FAILS(run_model(context, {Tensor({1, 3, 120, 120})}), "memory limit");
  CHECK(run_model(context, {image})[0].values == before.values);
}

TEST_CASE("an inner value can be an output, though a later layer would overwrite it") {
  ModelFile source = small_resnet(), model = source;
  source.graph.outputs = {"layer1.0"};
  model.graph.outputs = {"layer1.0", "features"};
  Context context = make_context(optimized(model));
  const Tensor image = random_tensor({1, 3, 12, 12}, 1);
  CHECK(relative_error(run_model(context, {image})[0], run_reference(source, image)) <= tolerance(DType::f32));
}

TEST_CASE("the profiler times every layer") {
  const ModelFile model = optimized(small_resnet());
  Context context = make_context(model, DType::f32, {.profile = true});
  for (int run = 0; run < 2; ++run) run_model(context, {Tensor({1, 3, 8, 8})});
  REQUIRE(context.layer_times().size() == model.graph.nodes.size());
  CHECK(context.layer_times()[1].name == "maxpool");
  for (const LayerTime& time : context.layer_times()) CHECK(time.milliseconds > 0);
}

TEST_CASE("a graph or an input that cannot run is refused, with the layer's name") {
  const auto changed = [](const std::function<void(Node&)>& change) {
    ModelFile model = small_resnet();
    change(model.graph.nodes[0]);
    return make_context(model);
  };
  CHECK_FAILS(changed([](Node& node) { node.op = "attention"; }),
              "layer conv1: this warpsight has no operator attention");
  CHECK_FAILS(changed([](Node& node) { node.attributes.emplace("auto_pad", "same"); }),
              "conv has no attribute auto_pad");
  CHECK_FAILS(changed([](Node& node) { node.attributes.emplace("groups", "two"); }), "groups is not an integer");
  CHECK_FAILS(changed([](Node& node) { node.weights["weight"] = "gone"; }), "there is no tensor gone");
  CHECK_FAILS(changed([](Node& node) { node.inputs = {"features"}; }), "which nothing before it makes");
  CHECK_FAILS(changed([](Node& node) { node.inputs.clear(); }), "it has 0 inputs, expected 1");
  Context context = make_context(small_resnet());
  CHECK_FAILS(run_model(context, {Tensor({1, 8, 8, 3})}), "input image is [1, 8, 8, 3], expected [any, 3, any, any]");
  CHECK_FAILS(run_model(context, {Tensor({1, 3, 0, 8})}), "conv1: input height is 0");
}

}  // namespace
}  // namespace ws::testing
