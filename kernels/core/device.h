#pragma once

#include <string>
#include <string_view>

namespace ws {

struct Device {
  int cuda_index = -1;  // Negative for the CPU.
  int workers = 1;      // Threads on the CPU, multiprocessors on a GPU.

  bool is_cuda() const { return cuda_index >= 0; }
  std::string name() const;
};

// `threads` of 0 means OpenMP's default: every core that the process may use.
Device cpu_device(int threads = 0);

struct DeviceChoice {
  Device device;
  std::string why_not_gpu;  // Set when "auto" passed over a GPU that is there but cannot be used.
};

// `request` is "auto", "cpu", "cuda" or "cuda:N".
DeviceChoice choose_device(std::string_view request, int threads = 0);

// Makes a GPU the thread's current one, and restores the host's own choice afterwards.
class DeviceScope {
 public:
  explicit DeviceScope(const Device& device);
  ~DeviceScope();
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;

 private:
  int previous_ = -1;
};

}  // namespace ws
