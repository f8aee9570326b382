#include "tools/cli/terminal.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace ws::cli {

std::string printable(std::string_view text) {
  std::string result(text);
  std::replace_if(
      result.begin(), result.end(), [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  return result;
}

void report(std::string_view message) {
  Progress::hide();
  std::fprintf(stderr, "warpsight: %s\n", printable(message).c_str());
}

void Progress::hide() {
  if (isatty(STDERR_FILENO)) std::fputs("\r\x1b[K", stderr);
}

void Progress::show(size_t done) {
  constexpr size_t kWidth = 24;
  const auto now = Clock::now();
  if (!isatty(STDERR_FILENO) || now - last_shown_ < std::chrono::milliseconds(100)) return;
  last_shown_ = now;
  const double rate = static_cast<double>(done) / std::chrono::duration<double>(now - start_).count();
  const auto seconds_left = done > 0 ? static_cast<int64_t>(static_cast<double>(total_ - done) / rate) : 0;
  fmt::print(stderr, "\r{} [{:<{}}] {}/{}{}\x1b[K", label_, std::string(kWidth * done / total_, '#'), kWidth, done,
             total_,
             done > 0 ? fmt::format(", {:.1f}/s, {}:{:02} left", rate, seconds_left / 60, seconds_left % 60) : "");
}

}  // namespace ws::cli
