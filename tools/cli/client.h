// The C API with owners and exceptions. The commands use nothing else of the library but its file writing.
#pragma once

#include <cmath>
#include <memory>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "tools/cli/commands.h"

namespace ws::cli {

using Json = nlohmann::ordered_json;

struct Failure : std::runtime_error {
  explicit Failure(ws_status status) : std::runtime_error(ws_last_error()), status(status) {}
  ws_status status;
};

inline void check(ws_status status) {
  if (status != WS_OK) throw Failure(status);
}

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// Calls create(arguments..., &handle).
template <class T, class Create, class... Args>
Owned<T> own(void (*release)(T*), Create create, Args... arguments) {
  T* handle = nullptr;
  check(create(arguments..., &handle));
  return {handle, release};
}

Owned<ws_model> load_model(const std::string& path, const Arguments& arguments);
Owned<ws_context> describing_context(const std::string& model_path, const Arguments& arguments);
// Refuses to replace a file that lacks `mark`, as when `-o *.jpg` takes a photo for the output.
void require_replaceable(const std::string& path, std::string_view mark, std::string_view kind);
Json inspect_model(const std::string& path);
std::string model_headline(const Json& model);
void print_json(const Json& object);
inline double rounded(double value, double parts) { return std::round(value * parts) / parts + 0.0; }  // Never -0.

}  // namespace ws::cli
