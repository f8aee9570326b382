#pragma once

#include <string>
#include <vector>

#include "kernels/core/cuda_api.h"
#include "kernels/core/queue.h"

namespace ws {

struct LayerTime {
  std::string name, op;
  double milliseconds = 0;
};

// Times the layers of one run, by events on a GPU, and marks each with an NVTX range.
class Profiler {
 public:
  void clear();
  void measure(const Queue& queue, const std::string& name, const std::string& op, const std::function<void()>& work);
  // Waits for the measured work.
  const std::vector<LayerTime>& times();

 private:
  std::vector<LayerTime> times_;
  std::vector<cuda::Handle> events_;  // Two for each layer.
};

}  // namespace ws
