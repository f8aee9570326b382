#include "kernels/conv_transpose/conv_transpose.h"

#include "kernels/conv/conv.h"
#include "kernels/cpu/parallel.h"

namespace ws {
namespace {

// One axis for one size of input. The products make the pixels [first, first + count), each a stride of outputs.
struct AxisPlan {
  int outputs, stride, pad_before, first, count;
};

struct Plan {
  MapSize in, out;
  AxisPlan y, x;
};

int floor_div(int value, int divisor) { return value >= 0 ? value / divisor : -ceil_div(-value, divisor); }

AxisPlan plan_axis(const char* name, int inputs, const WindowAxis& axis, Padding padding, int extra, int size) {
  const int64_t uncut = int64_t{inputs - 1} * axis.stride + axis.reach() + extra;
  int64_t outputs = uncut - axis.pad_before - axis.pad_after, before = axis.pad_before;
  if (size > 0 || padding != Padding::given) {
    outputs = size > 0 ? size : int64_t{inputs} * axis.stride;
    const int64_t cut = std::max<int64_t>(uncut - outputs, 0);  // As in ONNX Runtime, any surplus goes at the end.
    before = padding == Padding::same_upper ? cut / 2 : cut - cut / 2;
  }
  require(inputs > 0 && outputs > 0 && std::max(outputs, uncut) <= Shape::kMaxSize,
          "input {} is {} and gives {} outputs, expected 1 to 2^30", name, inputs, outputs);
  const int pad = static_cast<int>(before), first = floor_div(pad, axis.stride);
  const int last = floor_div(pad + static_cast<int>(outputs) - 1, axis.stride);
  return {static_cast<int>(outputs), axis.stride, pad, first, last - first + 1};
}

Plan plan_for(const TransposedFilter& filter, const Shape& input) {
  const ConvTransposeParams& params = filter.params;
  const MapSize in = map_size("input", input);
  const int channels = filter.parts[0].filter.in_channels;
  require(in.channels == channels, "input has {} channels, expected {}", in.channels, channels);
  const AxisPlan y = plan_axis("height", in.height, params.window.y, params.padding, params.extra_y, params.height);
  const AxisPlan x = plan_axis("width", in.width, params.window.x, params.padding, params.extra_x, params.width);
  return {in, map_size("output", {in.batch, y.outputs, x.outputs, filter.out_channels}), y, x};
}

// A worker's scratch holds the results of one product, and after them what the product itself needs.
struct WorkerScratch {
  size_t line_bytes, result_bytes, product_bytes;

  size_t bytes() const { return result_bytes + product_bytes; }
};

WorkerScratch worker_scratch(const TransposedFilter& filter, const Device& device, const Plan& plan) {
  constexpr size_t kBandBytes = 64 << 10;  // On the CPU, a band of lines is spread while it is in the cache.
  Device worker = device;
  if (!device.is_cuda()) worker.workers = 1;
  // Bounds that do not depend on where the cut falls, and so never fall as the input grows.
  const size_t lines = plan.y.outputs / plan.y.stride + 2, pixels = plan.x.outputs / plan.x.stride + 2;
  size_t line_bytes = 0, product_bytes = 0;
  for (const PhaseFilter& part : filter.parts) {
    line_bytes = std::max(line_bytes, pixels * part.filter.out_channels * size_of(part.filter.dtype));
    product_bytes = std::max(product_bytes, conv_scratch_bytes(part.filter, worker));
  }
  const size_t result_bytes = device.is_cuda() ? plan.in.batch * lines * line_bytes : std::max(line_bytes, kBandBytes);
  return {line_bytes, round_up(result_bytes, Buffer::kAlignment), round_up(product_bytes, Buffer::kAlignment)};
}

WindowAxis placed(WindowAxis axis, const Phases& phases, const AxisPlan& plan, int inputs) {
  // A phase without taps looks beyond the input, whose values need not be finite.
  axis.pad_before = phases.taps > 0 ? phases.lag - plan.first : -inputs;
  axis.pad_after = plan.count + axis.reach() - 1 - inputs - axis.pad_before;
  return axis;
}

SpreadAxis spread_axis(const Phases& phases, const AxisPlan& plan) {
  return {plan.first * plan.stride + phases.first - plan.pad_before, plan.stride, phases.count};
}

// `queue` holds one worker's scratch.
void run_parts(Queue queue, const TransposedFilter& filter, const Plan& plan, size_t result_bytes, const void* input,
               void* output) {
  void* results = queue.scratch.data();
  queue.scratch = queue.scratch.subspan(result_bytes);
  queue.device.hopper = false;  // Its copy engine is not known to take negative padding.
  for (const PhaseFilter& part : filter.parts) {
    const Window& taps = part.filter.params.window;
    const Window window{placed(taps.y, part.y, plan.y, plan.in.height), placed(taps.x, part.x, plan.x, plan.in.width)};
    const MapSize grid{plan.in.batch, plan.y.count, plan.x.count, part.filter.out_channels};
    run_conv(queue, part.filter, conv_problem(queue, part.filter, input, plan.in, window, results, grid));
    const SpreadProblem spread{
        part.filter.dtype,   results, output, grid, plan.out, spread_axis(part.y, plan.y), spread_axis(part.x, plan.x),
        filter.params.groups};
    queue.is_cuda() ? cuda::spread_phases(queue, spread) : cpu::spread_phases(spread);
  }
}

}  // namespace

Shape conv_transpose_shape(const TransposedFilter& filter, const Shape& input) {
  const MapSize out = plan_for(filter, input).out;
  return {out.batch, out.height, out.width, out.channels};
}

size_t conv_transpose_scratch_bytes(const TransposedFilter& filter, const Device& device, const Shape& input) {
  return worker_scratch(filter, device, plan_for(filter, input)).bytes() * (device.is_cuda() ? 1 : device.workers);
}

void conv_transpose(const Queue& queue, const TransposedFilter& filter, const ConstView& input, const View& output) {
  const Filter& any = filter.parts[0].filter;
  require_same_device(queue, any);
  require_tensor("input", input, any.dtype, input.shape);
  require_tensor("output", output, any.dtype, conv_transpose_shape(filter, input.shape));
  require_scratch(queue, conv_transpose_scratch_bytes(filter, queue.device, input.shape));
  require_overflow_flag(queue, any.dtype);
  if (output.shape.count() == 0) return;
  require(input.data != output.data, "output is the input, expected other memory");
  const Plan plan = plan_for(filter, input.shape);
  const WorkerScratch scratch = worker_scratch(filter, queue.device, plan);
  if (queue.is_cuda()) return run_parts(queue, filter, plan, scratch.result_bytes, input.data, output.data);

  const int threads = queue.device.workers, most_lines = static_cast<int>(scratch.result_bytes / scratch.line_bytes);
  const int64_t bands = std::min(plan.y.count, round_up(ceil_div(plan.y.count, most_lines), threads));
  cpu::parallel_for(threads, plan.in.batch * bands, [&](int64_t task, int worker) {
    const auto line_of = [&](int64_t band) { return static_cast<int>(plan.y.count * band / bands); };
    const auto start = [&](const MapSize& map) {
      return element_offset(map, static_cast<int>(task / bands), 0, 0) * size_of(any.dtype);
    };
    Plan band = plan;
    band.in.batch = band.out.batch = 1;
    band.y.first += line_of(task % bands);
    band.y.count = line_of(task % bands + 1) - line_of(task % bands);
    Queue own = queue;
    own.device.workers = 1;
    own.scratch = queue.scratch.subspan(worker * scratch.bytes(), scratch.bytes());
    run_parts(own, filter, band, scratch.result_bytes, input.as<std::byte>() + start(plan.in),
              output.as<std::byte>() + start(plan.out));
  });
}

}  // namespace ws
