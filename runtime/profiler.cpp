#include "runtime/profiler.h"

#include <chrono>

namespace ws {
namespace {

struct Range {
  explicit Range(const std::string& name) { cuda::push_range(name.c_str()); }
  ~Range() { cuda::pop_range(); }
};

}  // namespace

void Profiler::clear() {
  times_.clear();
  events_.clear();
}

void Profiler::measure(const Queue& queue, const std::string& name, const std::string& op,
                       const std::function<void()>& work) {
  const Range range(name);
  if (queue.is_cuda()) events_.push_back(cuda::record_event(queue.stream));
  const auto start = std::chrono::steady_clock::now();
  work();
  times_.push_back(
      {name, op, std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count()});
  if (queue.is_cuda()) events_.push_back(cuda::record_event(queue.stream));
}

const std::vector<LayerTime>& Profiler::times() {
  for (size_t layer = 0; layer < events_.size() / 2; ++layer) {
    times_[layer].milliseconds = cuda::milliseconds_between(events_[2 * layer].get(), events_[2 * layer + 1].get());
  }
  return times_;
}

}  // namespace ws
