#include "tools/cli/client.h"

#include <fmt/core.h>

#include <filesystem>

#include "kernels/core/error.h"
#include "runtime/file.h"
#include "tools/cli/terminal.h"

namespace ws::cli {

Owned<ws_model> load_model(const std::string& path, const Arguments& arguments) {
  const ws_model_options options{sizeof(options), arguments.device.c_str(), arguments.precision, arguments.threads,
                                 [](void*, const char* message) { report(message); }};
  return own(ws_model_free, ws_model_load, path.c_str(), &options);
}

Owned<ws_context> describing_context(const std::string& model_path, const Arguments& arguments) {
  const ws_context_options options{sizeof(options), WS_TASK_DESCRIBE};
  return own(ws_context_free, ws_context_create, load_model(model_path, arguments).get(), &options);
}

void require_replaceable(const std::string& path, std::string_view mark, std::string_view kind) {
  constexpr size_t kHeadBytes = 8 << 20;
  if (std::error_code error; !std::filesystem::is_regular_file(path, error)) return;
  const SharedBytes file = map_file(path);
  const std::string_view head = file.text().substr(0, kHeadBytes);
  require(head.empty() || head.find(mark) != std::string_view::npos,
          "{} exists and is not {}; remove it, or name another output", path, kind);
}

Json inspect_model(const std::string& path) {
  return Json::parse(own(ws_text_free, ws_model_inspect, path.c_str()).get());
}

// File names need not be UTF-8, but JSON must be.
void print_json(const Json& object) { fmt::print("{}\n", object.dump(-1, ' ', false, Json::error_handler_t::replace)); }

}  // namespace ws::cli
