// Standard error: messages and the progress bar.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace ws::cli {

// With control characters replaced, so that a file's name cannot break a line or steer the terminal.
std::string printable(std::string_view text);

// One line, clear of any progress bar.
void report(std::string_view message);

// Shown only on a terminal.
class Progress {
 public:
  Progress(std::string label, size_t total) : label_(std::move(label)), total_(total) {}
  ~Progress() { hide(); }

  void show(size_t done);
  static void hide();

 private:
  using Clock = std::chrono::steady_clock;

  std::string label_;
  size_t total_;
  Clock::time_point start_ = Clock::now(), last_shown_;
};

}  // namespace ws::cli
