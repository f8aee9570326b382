#pragma once

#include "tests/support/testing.h"

namespace ws::testing {

// Set in the emulator's program. With a count of multiprocessors it becomes an H100; with 0, what it was before.
inline void (*emulate_hopper)(int multiprocessors) = nullptr;

// The tested GPU with the Hopper path on, for as long as this lives. It plans for few multiprocessors, so that small
// problems take several rounds.
class HopperGpu {
 public:
  explicit HopperGpu(int multiprocessors = 3) : device_(test_device()) {
    if (emulate_hopper) emulate_hopper(multiprocessors);
    device_.workers = multiprocessors;
    device_.hopper = has_hopper_path(device_);
    if (!device_.hopper && device_.is_cuda()) MESSAGE("SKIPPED: this GPU or this build has no Hopper path");
  }
  ~HopperGpu() {
    if (emulate_hopper) emulate_hopper(0);
  }
  HopperGpu(const HopperGpu&) = delete;
  HopperGpu& operator=(const HopperGpu&) = delete;

  bool missing() const { return !device_.hopper; }
  const Device& device() const { return device_; }

 private:
  Device device_;
};

inline constexpr DType kHopperTypes[] = {DType::f16, DType::bf16};

}  // namespace ws::testing
