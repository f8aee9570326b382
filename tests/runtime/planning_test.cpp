#include "runtime/tensor_run.h"
#include "tests/support/models.h"

namespace ws::testing {
namespace {

using List = std::vector<int64_t>;

// x divided by its own number of columns, as one row.
ModelFile scaled_by_its_width() {
  ModelFile model;
  model.graph = {{{"x", {GraphInput::kAnySize, GraphInput::kAnySize}, DType::f32}},
                 {{"", "shape", {"x"}, {"sizes"}, {{"axes", List{0, 1}}}},
                  {"", "shape", {"x"}, {"width"}, {{"axes", List{1}}}},
                  {"", "reduce", {"sizes"}, {"count"}, {{"mode", "product"}}},
                  {"", "formula", {"width"}, {"scale"}, {{"steps", "divide 1 x0"}, {"type", "f32"}}},
                  {"scale", "formula", {"x", "scale"}, {"scaled"}, {{"steps", "multiply x0 x1"}, {"type", "f32"}}},
                  {"flatten", "reshape", {"scaled", "count"}, {"y"}, {{"order", List{0, 1}}, {"new_order", List{0}}}}},
                 {"y", "sizes"}};
  return model;
}

TEST_CASE("shape arithmetic is planned on the host, and follows the size") {
  Context context = make_context(scaled_by_its_width(), DType::f32, {.profile = true});
  Context replaying = make_context(scaled_by_its_width());
  for (const int64_t width : {4, 2, 4, 2, 4, 2}) {
    for (Context* each : {&context, &replaying}) {
      const Tensors outputs = run_model(*each, {Tensor({3, width}, 8)});
      CHECK(outputs[0].values == std::vector<double>(3 * width, 8.0 / static_cast<double>(width)));
      CHECK(outputs[1].values == std::vector<double>{3, static_cast<double>(width)});
    }
  }
  REQUIRE(context.layer_times().size() == 2);
  CHECK(context.layer_times()[0].name == "scale");
}

TEST_CASE("a size that comes from the data is refused") {
  ModelFile model = scaled_by_its_width();
  model.graph.inputs.push_back({"given", {1}, DType::i64});
  model.graph.nodes.back().inputs[1] = "given";
  CHECK_FAILS(make_context(model), "flatten: its size depends on the data");
}

// The Python tests convert ONNX models, and have them run here because only this program has the emulator. The folder
// holds model.wsm, and case.safetensors with its inputs and its outputs by name.
TEST_CASE("the model in WARPSIGHT_CASE gives its expected outputs" * doctest::skip()) {
  const char* folder = std::getenv("WARPSIGHT_CASE");
  REQUIRE(folder);
  const ModelFile model = read_model(std::string(folder) + "/model.wsm");
  const Container tensors = parse_safetensors(map_file(std::string(folder) + "/case.safetensors"));
  Context context = make_context(model, tensors.text("precision") == "f16" ? DType::f16 : DType::f32);
  std::vector<View> inputs;
  for (const GraphInput& input : model.graph.inputs) {
    const ConstView& given = tensors.tensor(input.name);
    inputs.push_back({const_cast<void*>(given.data), given.dtype, given.shape});
  }
  Rig host(cpu_device());
  const std::vector<HostTensor> outputs = run_tensors(context, inputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    INFO(model.graph.outputs[i]);
    const Tensor actual = host.read(outputs[i].view);
    CHECK(relative_error(actual, host.read(tensors.tensor(model.graph.outputs[i]))) <=
          std::stod(tensors.text("tolerance")));
  }
}

}  // namespace
}  // namespace ws::testing
