#include <algorithm>
#include <filesystem>

#include "api/handles.h"
#include "kernels/cudnn/cudnn_api.h"
#include "layers/table.h"
#include "nets/backbones/convert.h"
#include "nets/deformable/network.h"
#include "nets/fots/network.h"

using namespace ws;
using namespace ws::api;

namespace {

ws_model* load(const ws_model_options* given, const std::string& path, const std::function<ModelFile()>& read) {
  const ws_model_options options = read_options(given);
  DeviceChoice choice = choose_device(options.device ? options.device : "auto", options.threads);
  const int precision = enum_from<int>(options.precision, WS_PRECISION_BF16, "precision");
  const DType usual = choice.device.is_cuda() ? DType::f16 : DType::f32;
  const DType dtype = precision == WS_PRECISION_AUTO ? usual : static_cast<DType>(precision - WS_PRECISION_F32);

  auto handle = std::make_unique<ws_model>();
  handle->log = [options](const std::string& message) {
    if (options.log) options.log(options.log_user, message.c_str());
  };
  if (!choice.why_not_gpu.empty()) handle->log("using the CPU: " + choice.why_not_gpu);
  if (options.use_cudnn && choice.device.is_cuda()) {
    choice.device.cudnn = cudnn::installed() != nullptr;
    if (!choice.device.cudnn) handle->log("not using cuDNN: libcudnn.so.9 could not be loaded");
  }
  handle->model = std::make_shared<const Model>(read(), layer_table(), choice.device, dtype);
  if (!path.empty()) handle->path = std::filesystem::canonical(path);
  handle->device_name = choice.device.name();
  const Graph& graph = handle->model->file().graph;
  for (const GraphInput& input : graph.inputs) handle->input_names.push_back(input.name.c_str());
  for (const std::string& output : graph.outputs) handle->output_names.push_back(output.c_str());
  for (const std::string& label : handle->model->file().labels) handle->labels.push_back(label.c_str());
  const auto counts_rows = [&](const Node& node) { return handle->model->layer(node, dtype)->counts_rows(); };
  handle->info = {handle->device_name.c_str(),
                  static_cast<ws_precision>(WS_PRECISION_F32 + static_cast<int>(dtype)),
                  graph.inputs.size(),
                  graph.outputs.size(),
                  handle->input_names.data(),
                  handle->output_names.data(),
                  handle->labels.size(),
                  handle->labels.data(),
                  std::ranges::any_of(graph.nodes, counts_rows)};
  return handle.release();
}

ModelFile convert(const std::string& source, const std::string& net) {
  if (const auto deformable = deformable_net(net)) return convert_deformable(source, *deformable);
  return net == kFotsNet ? convert_fots(source) : convert_backbone(source, net);
}

}  // namespace

char* ws::api::owned_text(const std::string& text) {
  return static_cast<char*>(std::memcpy(new char[text.size() + 1], text.c_str(), text.size() + 1));
}

ws_status ws_convert_weights(const char* source_path, const char* net, const ws_convert_options* options,
                             const char* model_path) {
  return guarded([&] {
    const ws_convert_options given = read_options(options);
    const std::string source = text(source_path, "source_path"), target = text(model_path, "model_path");
    std::error_code missing;
    require(!std::filesystem::equivalent(source, target, missing), "{} would replace its own source", target);
    ModelFile model = convert(source, text(net, "net"));
    if (Preprocessing& photos = model.preprocessing.value(); given.max_side != 0) {
      photos.max_side = given.max_side;
      if (deformable_net(net)) photos.min_side = std::clamp(photos.max_side, 1, photos.min_side);
    }
    if (given.store_f16) store_weights_in_f16(model);
    write_model(target, model);
  });
}

ws_status ws_model_inspect(const char* path, char** json) {
  return create(json, [&] { return owned_text(model_summary(read_model(text(path, "path")))); });
}

void ws_text_free(char* text) { delete[] text; }

ws_status ws_model_load(const char* path, const ws_model_options* options, ws_model** model) {
  return create(model, [&] { return load(options, text(path, "path"), [&] { return read_model(path); }); });
}

ws_status ws_model_load_memory(const void* bytes, size_t size, const ws_model_options* options, ws_model** model) {
  return create(model, [&] {
    const auto file = array(static_cast<const std::byte*>(bytes), size, "bytes");
    return load(options, "",
                [&] { return concerning("the model", [&] { return parse_model(copy_bytes(file.data(), size)); }); });
  });
}

void ws_model_free(ws_model* model) { delete model; }

ws_status ws_model_get_info(const ws_model* model, const ws_model_info** info) {
  return create(info, [&] { return &deref(model, "model").info; });
}
