#pragma once

#include <vector>

#include "kernels/core/buffer.h"

namespace ws {

// Memory for the values whose sizes are known only during a run. The most that they could need may be thousands of
// times what they do, so they are not in the arena. Its buffers are used again, within a run and by later ones.
class LateMemory {
 public:
  size_t bytes() const;
  void begin_run();
  // Memory from this step through `last_step`. All of it together stays within `budget` bytes.
  std::byte* take(const Device& device, size_t bytes, int step, int last_step, size_t budget);

 private:
  struct Loan {
    Buffer buffer;
    int last_step = -1;
  };

  std::vector<Loan> loans_;
};

}  // namespace ws
