#pragma once

#include <string>
#include <string_view>

namespace ws {

struct Device {
  int cuda_index = -1;  // Negative for the CPU.
  int workers = 1;      // Threads on the CPU, multiprocessors on a GPU.
  bool hopper = false;  // Products that suit it take the tile engine's Hopper path. Only if has_hopper_path().
  bool cudnn = false;   // Dense layers use cuDNN where it is installed and measures faster.

  bool is_cuda() const { return cuda_index >= 0; }
  std::string name() const;
};

// `threads` of 0 means OpenMP's default: every core that the process may use.
Device cpu_device(int threads = 0);

// Whether this GPU and this build can run the Hopper path. It has not passed on hardware yet, so choose_device turns it
// on only where the environment has WARPSIGHT_HOPPER=1.
bool has_hopper_path(const Device& device);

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
