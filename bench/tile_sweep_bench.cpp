// Checks and times every tile of both CUDA paths on each shape, and prints the row for kernels/device/measured_tiles.h.
// The trials run in a child process under a time limit, so a kernel that hangs or faults costs only its own trials.
#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <set>

#include "bench/conv_case.h"
#include "kernels/device/hopper_plan.h"

namespace ws::bench {
namespace {

using cuda::Feed;
using testing::ConvCase;

constexpr DType kType = DType::f16;
constexpr unsigned kTrialSeconds = 10;
// Set for the child: a 1 for each trial that it is to run, and a 0 for each of the others.
constexpr const char* kPendingVariable = "WARPSIGHT_SWEEP_PENDING";

struct Trial {
  size_t shape;
  std::string kernel;
  TileOverride forced;
  double microseconds = INFINITY;
};

std::vector<ConvCase> shapes(const Harness& harness) {
  struct Layer {
    int height, width, inputs, outputs, size, stride = 1, offset_groups = 0;
  };
  const Layer layers[] = {{7, 7, 2048, 512, 1},        {7, 7, 512, 2048, 1},          {7, 7, 512, 512, 3},
                          {14, 14, 1024, 256, 1},      {14, 14, 256, 1024, 1},        {14, 14, 256, 256, 3},
                          {28, 28, 512, 128, 1},       {28, 28, 128, 512, 1},         {28, 28, 128, 128, 3},
                          {56, 56, 256, 64, 1},        {56, 56, 64, 256, 1},          {56, 56, 64, 64, 3},
                          {56, 56, 128, 128, 3, 2},    {56, 56, 256, 256, 3},         {56, 56, 96, 96, 3},
                          {128, 128, 64, 64, 3, 1, 1}, {100, 168, 128, 128, 3, 1, 1}, {50, 84, 256, 256, 3, 1, 1},
                          {38, 63, 512, 512, 3, 1, 1}};
  std::vector<ConvCase> cases;
  for (const int64_t batch : harness.batches()) {
    for (const Layer& layer : layers) {
      cases.push_back({.name = fmt::format("{0}{1}x{1}/{2}, {3} to {4}, {5}x{6}, batch {7}",
                                           layer.offset_groups > 0 ? "deformable " : "", layer.size, layer.stride,
                                           layer.inputs, layer.outputs, layer.height, layer.width, batch),
                       .input = {batch, layer.height, layer.width, layer.inputs},
                       .outputs = layer.outputs,
                       .params = {square_window(layer.size, layer.stride, layer.size / 2), 1, Activation::relu},
                       .offset_groups = layer.offset_groups});
    }
  }
  return cases;
}

Product product_of(const ConvCase& example) {
  const Window& window = example.params.window;
  return {kType, static_cast<int>(windowed_shape(example.input, window, 1).count()), 1, example.outputs,
          window.taps() * static_cast<int>(example.input[3])};
}

Feed feed_of(const ConvCase& example) {
  if (example.offset_groups > 0) return Feed::sampled;
  return cuda::dense_feed(example.params.window, static_cast<int>(example.input[3]), 1);
}

const char* feed_name(Feed feed) {
  return feed == Feed::copied ? "copied" : feed == Feed::loaded ? "loaded" : "sampled";
}

// Splits that give the same plan as fewer do are left out.
void add_trials(size_t shape, const ConvCase& example, const Device& device, std::vector<Trial>& trials) {
  const Product product = product_of(example);
  const Feed feed = feed_of(example);
  const auto add = [&](const std::string& kernel, TileOverride forced, const auto& plan_of) {
    std::set<int> plans;
    for (const int splits : {1, 2, 3, 4, 8, 16}) {
      forced.splits = splits;
      if (plans.insert(plan_of(forced)).second) trials.push_back({shape, kernel, forced});
    }
  };
  const auto tiles = feed == Feed::sampled ? std::span<const cuda::Tile>(cuda::kDeformTiles) : cuda::kDenseTiles;
  for (int i = 0; i < std::ssize(tiles); ++i) {
    add(fmt::format("sm_80 {} {}x{}", feed == Feed::sampled ? "deformable" : "dense", tiles[i].rows, tiles[i].columns),
        {.tile = i}, [&](const TileOverride& forced) { return choose_plan(tiles, product, device, 1, forced).splits; });
  }
  const std::span<const cuda::HopperTile> candidates = cuda::hopper_tiles(feed);
  for (int i = 0; device.hopper && i < std::ssize(candidates); ++i) {
    add(fmt::format("{} {}x{}", feed_name(feed), candidates[i].rows, candidates[i].columns), {.hopper_tile = i},
        [&](const TileOverride& forced) {
          return choose_hopper_plan(candidates, product, device, forced).schedule.sharing_blocks;
        });
  }
  trials.push_back({shape, "unforced", {}});
}

// Prints each trial's number and time; the time of a wrong result is infinite. The first result of a shape that agrees
// with a sample of the reference is what the others are compared with, in full.
void run_trials(const Harness& harness, const Device& device, const std::vector<ConvCase>& cases,
                const std::vector<Trial>& trials, std::string_view pending) {
  for (size_t index = pending.find('1'); index < trials.size();) {
    const size_t shape = trials[index].shape;
    const reference::Conv data = testing::seeded_conv(cases[shape], kType);
    Rig rig(device);
    const testing::ConvCall call(rig, cases[shape].params, data, kType);
    std::optional<Tensor> checked;
    for (; index < trials.size() && trials[index].shape == shape; index = pending.find('1', index + 1)) {
      const TileOverride& forced = trials[index].forced;
      alarm(kTrialSeconds);
      zero(rig.queue(), call.io.output.data, call.io.output.bytes());
      const Tensor result = call.run(forced);
      const bool right = checked ? testing::relative_error(result, *checked) <= 2 * testing::tolerance(kType)
                                 : sampled_error(result, data) <= testing::tolerance(kType);
      if (right && !checked) checked = result;
      const double time = right ? harness.time(rig.queue(), [&] { call.launch(forced); }).milliseconds : INFINITY;
      alarm(0);
      fmt::print("{} {}\n", index, 1000 * time);
      std::fflush(stdout);
    }
  }
}

// Returns the trial that the child did not survive, if there is one.
size_t run_child(const Device& device, std::vector<Trial>& trials, std::string& pending) {
  setenv(kPendingVariable, pending.c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
  const std::string command = fmt::format("exec /proc/{}/exe --device={}", getpid(), device.name());
  FILE* child = popen(command.c_str(), "r");
  require(child != nullptr, "the sweep could not start its child process");
  size_t index = 0;
  for (double time = 0; std::fscanf(child, "%zu %lf", &index, &time) == 2; pending.at(index) = '0') {
    trials.at(index).microseconds = time;
  }
  pclose(child);
  return pending.find('1');
}

void report(Harness& harness, const Device& device, const ConvCase& example, std::span<const Trial> trials) {
  std::map<std::string, const Trial*> best_of_kernel;
  const Trial* best = &trials.front();
  for (const Trial& trial : trials) {
    const Trial*& known = best_of_kernel[trial.kernel];
    if (!known || trial.microseconds < known->microseconds) known = &trial;
    if (trial.kernel != "unforced" && trial.microseconds < best->microseconds) best = &trial;
    if (std::isfinite(trial.microseconds)) continue;
    const std::string name =
        fmt::format("{}, {}, {} splits: wrong, or stopped", example.name, trial.kernel, trial.forced.splits);
    harness.measure(
        {name}, Rig(cpu_device()), [] {}, [] { return INFINITY; }, 0);
  }
  if (!std::isfinite(best->microseconds)) return;
  std::string text = "us";
  for (const auto& [kernel, trial] : best_of_kernel) {
    text += fmt::format("; {} {:.1f}", kernel, trial->microseconds);
    if (trial->forced.splits > 1) text += fmt::format(" in {} splits", trial->forced.splits);
  }
  if (device.hopper) {
    const Product product = product_of(example);
    text += fmt::format("; `{{Feed::{}, {}, {}, {}, {}, {{{}, {}, {}}}}},`", feed_name(feed_of(example)),
                        device.workers, product.rows, product.columns, product.depth, best->forced.tile,
                        best->forced.splits, best->forced.hopper_tile);
  }
  harness.note(example.name, best->microseconds, text);
}

}  // namespace

void run_suite(Harness& harness) {
  Device device = harness.device();
  if (!device.is_cuda()) return;
  device.hopper = has_hopper_path(device);
  const std::vector<ConvCase> cases = shapes(harness);
  std::vector<Trial> trials;
  std::vector<size_t> starts{0};
  for (size_t shape = 0; shape < cases.size(); ++shape) {
    add_trials(shape, cases[shape], device, trials);
    starts.push_back(trials.size());
  }
  if (const char* pending = std::getenv(kPendingVariable)) {  // NOLINT(concurrency-mt-unsafe)
    return run_trials(harness, device, cases, trials, pending);
  }

  std::set<std::string> broken_kernels;
  // A child for each shape, so that the rows so far are out if the suite's own time ends.
  for (size_t shape = 0; shape < cases.size(); ++shape) {
    if (!harness.wants(feed_name(feed_of(cases[shape])), cases[shape].name)) continue;
    std::string pending(trials.size(), '0');
    std::fill_n(&pending[starts[shape]], starts[shape + 1] - starts[shape], '1');
    for (;;) {
      for (size_t i = 0; i < trials.size(); ++i) {
        if (broken_kernels.contains(trials[i].kernel)) pending[i] = '0';
      }
      const size_t fatal = run_child(device, trials, pending);
      if (fatal == std::string::npos) break;
      broken_kernels.insert(trials[fatal].kernel);
    }
    report(harness, device, cases[shape], std::span(trials).subspan(starts[shape], starts[shape + 1] - starts[shape]));
  }
}

}  // namespace ws::bench
