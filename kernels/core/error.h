#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace ws {

// The values are those of ws_status in the C API.
enum class ErrorCode { invalid_argument = 1, io, bad_file, unsupported, no_device, device, out_of_memory };

class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  ErrorCode code() const { return code_; }

 private:
  ErrorCode code_;
};

template <class... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(code, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void require(bool condition, fmt::format_string<Args...> format, Args&&... args) {
  if (!condition) fail(ErrorCode::invalid_argument, format, std::forward<Args>(args)...);
}

// Runs `body`, and puts `subject` (a layer, a file) in front of the message of any Error that it throws.
template <class Body>
decltype(auto) concerning(std::string_view subject, Body&& body) {
  try {
    return body();
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", subject, error.what());
  }
}

}  // namespace ws
