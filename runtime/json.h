#pragma once

#include <nlohmann/json.hpp>

#include "kernels/core/error.h"

namespace ws {

using Json = nlohmann::json;

// Runs code that interprets a file's contents, so that whatever it refuses counts as a damaged file.
template <class Body>
decltype(auto) reading_file(Body&& body) {
  try {
    return body();
  } catch (const Json::exception& error) {
    fail(ErrorCode::bad_file, "it is damaged: {:.200}", error.what());
  } catch (const Error& error) {
    if (error.code() != ErrorCode::invalid_argument) throw;
    fail(ErrorCode::bad_file, "it is damaged: {}", error.what());
  }
}

// File names need not be UTF-8, but JSON must be.
inline std::string json_text(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

}  // namespace ws
