#include "bench/harness.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <iostream>

#include "kernels/cpu/panel_product.h"
#include "runtime/container.h"
#include "runtime/json.h"

namespace ws::bench {
namespace {

void print(const Json& line) { std::cout << line.dump() << '\n' << std::flush; }

double cpu_milliseconds(const std::function<void()>& work, int repeats) {
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < repeats; ++i) work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count() / repeats;
}

double gpu_milliseconds(const Queue& queue, const std::function<void()>& work) {
  const cuda::Handle start = cuda::record_event(queue.stream);
  work();
  return cuda::milliseconds_between(start.get(), cuda::record_event(queue.stream).get());
}

}  // namespace

Harness::Harness(int argc, char** argv) {
  std::string device = "auto";
  int threads = 0;
  for (const std::string argument : std::span(argv + 1, argc - 1)) {
    const std::string key = argument.substr(0, argument.find('=')), value = argument.substr(argument.find('=') + 1);
    if (key == "--device")
      device = value;
    else if (key == "--threads")
      threads = std::stoi(value);
    else if (key == "--filter")
      filter_ = value;
    else if (key == "--dump")
      dump_path_ = value;
    else if (key == "--quick")
      quick_ = true;
    else
      fail(ErrorCode::invalid_argument, "unknown option {}", argument);
  }
  device_ = choose_device(device, threads).device;
}

std::vector<int64_t> Harness::batches() const {
  return device_.is_cuda() ? std::vector<int64_t>{1, 8} : std::vector<int64_t>{1};
}

bool Harness::wants(const std::string& op, const std::string& name) {
  return name.find(filter_) != std::string::npos && (!quick_ || wanted_[op]++ == 0);
}

Harness::Timing Harness::time(const Queue& queue, const std::function<void()>& launch) const {
  // A sample repeats a short job, so that neither the clock nor the launch of a graph counts for much.
  constexpr double kSampleMilliseconds = 1;
  launch();
  const double once = queue.is_cuda() ? gpu_milliseconds(queue, launch) : cpu_milliseconds(launch, 1);
  const int repeats = static_cast<int>(std::clamp(kSampleMilliseconds / once, 1.0, 100.0));
  const auto repeated = [&] {
    for (int i = 0; i < repeats; ++i) launch();
  };
  const cuda::Handle graph = queue.is_cuda() ? cuda::capture(queue.stream, repeated) : cuda::Handle(nullptr, nullptr);
  std::vector<double> samples(quick_ ? 3 : 15);
  for (double& sample : samples) {
    sample = graph ? gpu_milliseconds(queue, [&] { cuda::replay(queue.stream, graph.get()); }) / repeats
                   : cpu_milliseconds(launch, repeats);
  }
  std::sort(samples.begin(), samples.end());
  const double median = samples[samples.size() / 2];
  return {median, (samples[samples.size() * 3 / 4] - samples[samples.size() / 4]) / median};
}

void Harness::dump(const Case& example, const Queue& queue) const {
  Container container;
  std::vector<std::vector<std::byte>> copies;
  for (const auto& [name, view] : example.tensors) {
    if (!view.data) continue;
    container.tensors[name] = {copies.emplace_back(view.bytes()).data(), view.dtype, view.shape};
    copy(queue, copies.back().data(), view.data, view.bytes());
  }
  wait(queue);
  write_sealed(dump_path_, seal(container, "benchmark case"), container);
}

void Harness::measure(const Case& example, const Rig& rig, const std::function<void()>& launch,
                      const std::function<double()>& error, double tolerance) {
  launch();
  if (const double found = error(); !(found <= tolerance)) {
    failed_ = true;
    return print({{"name", example.name}, {"failure", fmt::format("the error is {}, above {}", found, tolerance)}});
  }
  if (!dump_path_.empty()) dump(example, rig.queue());
  const Timing timing = time(rig.queue(), launch);
  print({{"name", example.name},
         {"op", example.op},
         {"params", example.params},
         {"device", device_.is_cuda() ? cuda::properties(device_.cuda_index).name
                                      : fmt::format("{} threads, {}", device_.workers, cpu::panel_format().isa_name)},
         {"milliseconds", timing.milliseconds},
         {"spread", timing.spread},
         {"cache", "warm"},
         {"flops", example.flops},
         {"bytes", example.bytes},
         {"peers", example.peers},
         {"yardsticks", example.yardsticks}});
  if (!dump_path_.empty()) std::cin.ignore(2, '\n');
}

void Harness::note(const std::string& name, double value, const std::string& unit) const {
  print({{"name", name}, {"value", value}, {"unit", unit}});
}

}  // namespace ws::bench

int main(int argc, char** argv) try {
  ws::bench::Harness harness(argc, argv);
  const ws::DeviceScope scope(harness.device());
  ws::bench::run_suite(harness);
  return harness.failed() ? 1 : 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
