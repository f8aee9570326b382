#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "kernels/core/error.h"
#include "tools/cli/client.h"
#include "tools/cli/npy.h"
#include "tools/cli/terminal.h"

namespace ws::cli {
namespace {

std::vector<Array> read_inputs(const ws_model_info& model, const std::vector<std::string>& given) {
  const std::vector<std::string> names(model.input_names, model.input_names + model.input_count);
  std::map<std::string, std::string> paths;
  for (const std::string& pair : given) {
    const std::string name = pair.substr(0, pair.find('='));
    require(std::count(names.begin(), names.end(), name) > 0, "the model has no input {}; it takes {}", name,
            fmt::join(names, ", "));
    require(paths.emplace(name, pair.substr(name.size() + 1)).second, "input {} is given twice", name);
  }
  std::vector<Array> inputs;
  for (const std::string& name : names) {
    require(paths.contains(name), "input {} is missing", name);
    inputs.push_back(read_npy(paths[name]));
  }
  return inputs;
}

std::vector<std::string> wanted_outputs(const ws_model_info& model, const Arguments& arguments) {
  std::vector<std::string> names;
  if (arguments.dump_layers) {
    const Json summary = inspect_model(arguments.model);
    for (const Json& node : summary["nodes"]) names.insert(names.end(), node["outputs"].begin(), node["outputs"].end());
  }
  for (const std::string name : std::span(model.output_names, model.output_count)) {
    if (std::count(names.begin(), names.end(), name) == 0) names.push_back(name);
  }
  return names;
}

// A model's names are not to be trusted as paths.
std::string unique_file_name(std::string name, std::set<std::string>& used) {
  name.resize(std::min<size_t>(name.size(), 200));
  std::replace_if(
      name.begin(), name.end(), [](unsigned char c) { return !std::isalnum(c) && c != '.' && c != '-'; }, '_');
  while (!used.insert(name).second) name += '_';
  return name + ".npy";
}

void print_profile(ws_context* context, bool json) {
  const ws_layer_time* times = nullptr;
  size_t count = 0;
  check(ws_context_layer_times(context, &times, &count));
  double total = 0;
  for (const ws_layer_time& time : std::span(times, count)) {
    total += time.milliseconds;
    json ? print_json({{"layer", time.name}, {"op", time.op}, {"milliseconds", time.milliseconds}})
         : fmt::print("{:<28} {:<12} {:9.3f} ms\n", printable(time.name), time.op, time.milliseconds);
  }
  if (!json) fmt::print("{:<41} {:9.3f} ms\n", "all layers", total);
}

std::vector<ws_tensor> tensors_of(std::vector<Array>& arrays) {
  std::vector<ws_tensor> tensors(arrays.size());
  std::transform(arrays.begin(), arrays.end(), tensors.begin(), [](Array& array) { return array.tensor(); });
  return tensors;
}

}  // namespace

int run_command(const Arguments& arguments) {
  const auto model = load_model(arguments.model, arguments);
  const ws_model_info* info = nullptr;
  check(ws_model_get_info(model.get(), &info));
  std::vector<Array> inputs = read_inputs(*info, arguments.inputs);
  const std::vector<std::string> names = wanted_outputs(*info, arguments);
  std::vector<const char*> name_pointers(names.size());
  std::transform(names.begin(), names.end(), name_pointers.begin(),
                 [](const std::string& name) { return name.c_str(); });
  const ws_context_options options{sizeof(options),      WS_TASK_RUN, arguments.profile, 0,
                                   name_pointers.data(), names.size()};
  const auto context = own(ws_context_free, ws_context_create, model.get(), &options);

  std::vector<ws_tensor> outputs(names.size());
  // A profile is of the second run; the first pays for touching fresh memory.
  for (int run = 0; run < (arguments.profile ? 2 : 1); ++run) {
    check(ws_run_varying(context.get(), tensors_of(inputs).data(), inputs.size(), outputs.data(), outputs.size()));
  }

  std::error_code error;
  std::filesystem::create_directories(arguments.output, error);
  if (error) fail(ErrorCode::io, "cannot make the folder {}: {}", arguments.output, error.message());
  std::set<std::string> used;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string path = std::filesystem::path(arguments.output) / unique_file_name(names[i], used);
    const std::vector sizes(outputs[i].shape.sizes, outputs[i].shape.sizes + outputs[i].shape.rank);
    write_npy(path, outputs[i]);
    arguments.json ? print_json({{"output", names[i]}, {"shape", sizes}, {"file", path}})
                   : fmt::print("{} {} -> {}\n", printable(names[i]), sizes, printable(path));
  }
  if (arguments.profile) print_profile(context.get(), arguments.json);
  return kSuccess;
}

}  // namespace ws::cli
