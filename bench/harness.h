// What every benchmark binary shares. One NAME_bench.cpp defines run_suite, and becomes the program bench-NAME:
//
//   bench-NAME [--device=auto|cpu|cuda] [--threads=N] [--filter=TEXT] [--quick] [--dump=FILE]
//
// It prints one JSON object for each case. With --dump it also writes the case's tensors there and waits for a line on
// standard input, so that report.py can check and time the peers on the same data, at the same time.
#pragma once

#include <functional>
#include <map>

#include "tests/support/tensors.h"

namespace ws::bench {

using testing::Rig;
using testing::Tensor;

struct Case {
  std::string name;                          // Unique in its suite.
  std::string op;                            // Names the function in bench/peers/NAME.py.
  std::map<std::string, double> params;      // What that function needs besides the tensors.
  std::map<std::string, ConstView> tensors;  // On the rig's device: inputs, and our results.
  double flops = 0, bytes = 0;               // The least that the job needs, where that means something.
  std::map<std::string, double> peers;       // Milliseconds of peers that were timed in C++.
  std::map<std::string, double> yardsticks;  // The same, for other jobs that give a sense of scale.
};

class Harness {
 public:
  Harness(int argc, char** argv);

  const Device& device() const { return device_; }
  // What models run in by default: f32 on the CPU, f16 on a GPU.
  DType dtype() const { return device_.is_cuda() ? DType::f16 : DType::f32; }
  // 1 on the CPU; 1 and 8 on a GPU.
  std::vector<int64_t> batches() const;
  // Ask before making a case's data. With --quick, only the first case of each op is wanted.
  bool wants(const std::string& op, const std::string& name);

  // Launches once, and times only if error() is then within `tolerance`. A failure is reported, and the suite goes on.
  void measure(const Case& example, const Rig& rig, const std::function<void()>& launch,
               const std::function<double()>& error, double tolerance);
  // A figure that has no peer, such as a size.
  void note(const std::string& name, double value, const std::string& unit) const;

  struct Timing {
    double milliseconds, spread;  // The median, and the distance between the quartiles relative to it.
  };

  // With warm caches. On a GPU, launches are replayed from a CUDA graph and timed by events.
  Timing time(const Queue& queue, const std::function<void()>& launch) const;

  bool failed() const { return failed_; }

 private:
  void dump(const Case& example, const Queue& queue) const;

  Device device_;
  std::string filter_, dump_path_;
  bool quick_ = false, failed_ = false;
  std::map<std::string, int> wanted_;
};

void run_suite(Harness& harness);

}  // namespace ws::bench
