#include "kernels/deform_conv/training.h"

#include <algorithm>

#include "kernels/conv/conv.h"
#include "kernels/cpu/tile_engine.h"
#include "kernels/deform_conv/steps.h"
#include "kernels/device/hopper_plan.h"
#include "kernels/layout/layout.h"

namespace ws {
namespace {

size_t engine_scratch_bytes(const Device& device) {
  return device.is_cuda() ? cuda::tile_scratch_bytes(device) : cpu::tile_scratch_bytes(device);
}

std::span<std::byte> take_bytes(Carver& carver, size_t bytes) {
  auto* first = carver.take<std::byte>(static_cast<int64_t>(bytes));
  return {first, first ? bytes : 0};
}

Queue with_scratch(Queue queue, std::span<std::byte> scratch) {
  queue.scratch = scratch;
  return queue;
}

void require_parameter(std::string_view name, const ConstView& view, DType dtype, const Shape& shape) {
  require_tensor(name, view, view.dtype == DType::f32 ? DType::f32 : dtype, shape);
}

// Plain weights, as one call packs them.
struct CallFilter {
  CallFilter(const Device& device, const ConvParams& params, DType dtype, const Shape& weight)
      : dtype(dtype), bundles(choose_bundles(device, params, weight)), depthwise(is_depthwise(bundles)) {
    require(is_float(dtype), "input is {}, expected f32, f16 or bf16", name_of(dtype));
    if (depthwise) bundles = single_output(params.groups, bundles.taps);
  }

  size_t packed_bytes(const Device& device, Packing packing) const {
    if (depthwise) return bundles.plain_count() * sizeof(float);
    return (device.is_cuda() ? cuda::packed_bytes : cpu::packed_bytes)(dtype, bundles, packing);
  }

  bool suits_hopper(const Device& device) const {
    return device.hopper && !depthwise &&
           cuda::suits_sampled_tiles(dtype, {nullptr, bundles.count, bundles.outputs, bundles.channels, bundles.taps});
  }

  void pack(const Queue& queue, Packing packing, const ConstView& weight, void* packed) const {
    if (depthwise) {
      return to_channels_last(queue, {weight.data, weight.dtype, {1, bundles.channels, bundles.taps}},
                              {packed, DType::f32, {1, bundles.taps, bundles.channels}});
    }
    (queue.is_cuda() ? cuda::pack_plain : cpu::pack_plain)(queue, dtype, bundles, packing, weight, packed);
  }

  DType dtype;
  Bundles bundles;
  bool depthwise;
};

// The forward product, as yet without weights or an epilogue.
DeformProblem checked_sampling(const Queue& queue, const ConvParams& params, const CallFilter& filter,
                               const ConstView& input, const ConstView& weight, const Deformation& deformation) {
  const MapSize out = map_size("output", deform_conv_shape(params, input.shape, weight.shape));
  require_floats("input", input);
  require_parameter("weight", weight, input.dtype, weight.shape);
  require_overflow_flag(queue, input.dtype);
  const Bundles& bundles = filter.bundles;
  const Product product{input.dtype, static_cast<int>(pixel_count(out)), bundles.count, bundles.outputs,
                        bundles.depth()};
  return checked_deformation({input.data, map_size("input", input.shape), out, params.window, product}, deformation);
}

struct ForwardScratch {
  ForwardScratch(const Device& device, const CallFilter& filter, int64_t outputs, std::span<std::byte> scratch = {})
      : carver(scratch),
        engine(take_bytes(carver, filter.depthwise ? 0 : engine_scratch_bytes(device))),
        packed(take_bytes(carver, filter.packed_bytes(device, Packing::forward)).data()),
        sampled(
            take_bytes(carver, filter.suits_hopper(device) ? filter.packed_bytes(device, Packing::sampled) : 0).data()),
        bias(carver.take<float>(outputs)) {}

  Carver carver;
  std::span<std::byte> engine;
  std::byte *packed, *sampled;
  float* bias;
};

// On the CPU the columns stay in the last cache. On a GPU, larger chunks spread the fixed cost of a sort and six
// launches; that figure is an estimate.
int64_t chunk_budget_bytes(const Device& device) {
  return device.is_cuda() ? 64 << 20 : int64_t{std::clamp(device.workers, 8, 64)} << 20;
}

// How the backward pass divides its rows and its scratch. Every size depends on shapes alone, and grows with them.
struct BackwardPlan {
  BackwardPlan(const Device& device, const CallFilter& filter, const MapSize& in, const MapSize& out, int offset_groups,
               std::span<std::byte> scratch = {})
      : carver(scratch) {
    constexpr int64_t kSortedSampleBytes = 32;
    const Bundles& bundles = filter.bundles;
    const int64_t budget = chunk_budget_bytes(device), most_sums = budget / 4, most_cells = budget / 32;
    const int64_t row_samples = int64_t{offset_groups} * bundles.taps;
    const int64_t column_bytes = int64_t{in.channels} * bundles.taps * static_cast<int64_t>(size_of(filter.dtype));
    const int64_t row_bytes =
        column_bytes + (device.is_cuda() ? row_samples * kSortedSampleBytes : int64_t{out.channels} * 4);
    rows = static_cast<int>(std::min(std::max<int64_t>(budget / row_bytes, 1), pixel_count(out)));

    const int64_t elements = element_offset(in, 1, 0, 0), cells = cells_per_image(in, offset_groups);
    images = static_cast<int>(std::max<int64_t>(std::min(most_sums / elements, most_cells / cells), 1));
    const auto for_images = [&](int64_t each, int64_t most) { return std::min(each * in.batch, std::max(each, most)); };
    const ChunkLimits limits{rows, rows * row_samples, for_images(cells, most_cells)};

    const size_t step_bytes =
        std::max(engine_scratch_bytes(device), device.is_cuda() ? cuda::input_gradient_scratch_bytes(limits)
                                                                : cpu::weight_gradient_scratch_bytes(bundles, limits));
    columns = carver.take<std::byte>(rows * column_bytes);
    step_scratch = take_bytes(carver, step_bytes);
    packed = take_bytes(carver, filter.packed_bytes(device, Packing::transposed)).data();
    // A GPU keeps sums only for an image that spans several chunks.
    const int64_t sums = device.is_cuda() ? elements : for_images(elements, most_sums);
    input_sums = carver.take<float>(filter.dtype == DType::f32 ? 0 : sums);

    // Enough parts to keep every worker busy, as long as they stay small.
    const auto row_sum_parts = [&](int64_t width) {
      return static_cast<int>(std::clamp<int64_t>((1 << 20) / width, 1, int64_t{4} * device.workers));
    };
    weight_values = int64_t{bundles.all_outputs()} * bundles.depth();
    weight_sums.parts = filter.depthwise   ? row_sum_parts(weight_values)
                        : device.is_cuda() ? cuda::weight_gradient_parts(device, bundles)
                                           : 1;
    weight_sums.data = carver.take<float>(weight_sums.parts * weight_values);
    bias_sums.parts = row_sum_parts(out.channels);
    bias_sums.data = carver.take<float>(int64_t{bias_sums.parts} * out.channels);
  }

  Carver carver;
  int rows, images;  // The most in a chunk.
  std::span<std::byte> step_scratch;
  std::byte *packed, *columns;
  float* input_sums;
  int64_t weight_values;
  PartialSums weight_sums, bias_sums;
};

template <class Body>
void for_each_chunk(const MapSize& out, int max_rows, int max_images, const Body& body) {
  if (out.batch == 0) return;
  const int image_rows = out.height * out.width, step = std::clamp(max_rows / image_rows, 1, max_images);
  for (int image = 0; image < out.batch; image += step) {
    const int images = std::min(step, out.batch - image), rows = images * image_rows;
    const int even_rows = ceil_div(rows, ceil_div(rows, max_rows));
    for (int done = 0; done < rows; done += even_rows) {
      const int count = std::min(even_rows, rows - done);
      body(RowChunk{image * image_rows + done, count, image, images, done == 0, done + count == rows});
    }
  }
}

// Step 1 is a 1x1 convolution of the output gradient.
void multiply_columns(const Queue& queue, const BackwardProblem& problem, const void* packed) {
  const Bundles& bundles = problem.bundles;
  const int rows = problem.chunk.rows;
  const ConvProblem conv{problem.output_gradient,
                         {1, 1, rows, bundles.all_outputs()},
                         {1, 1, rows, problem.row_columns()},
                         {},
                         {problem.deform.conv.product.dtype, rows, bundles.count, bundles.depth(), bundles.outputs,
                          packed, Epilogue{problem.columns, problem.row_columns(), queue.overflow}}};
  queue.is_cuda() ? cuda::conv(queue, conv, {}) : cpu::conv(queue, conv);
}

void check_gradients(const DeformBackwardInputs& inputs, const DeformGradients& gradients, const MapSize& out) {
  const DType dtype = inputs.input.dtype;
  require_tensor("the output's gradient", inputs.output_gradient, dtype,
                 {out.batch, out.height, out.width, out.channels});
  const auto require_like = [&](std::string_view name, const View& gradient, const ConstView& tensor) {
    if (!gradient.data) return;
    require_tensor(name, gradient, tensor.dtype, tensor.shape);
    require(
        gradient.shape.count() == 0 || (gradient.data != tensor.data && gradient.data != inputs.output_gradient.data),
        "{} is one of the inputs, expected other memory", name);
  };
  require(!gradients.mask.data || inputs.deformation.mask.data,
          "the mask's gradient is asked for, but there is no mask");
  require_like("the input's gradient", gradients.input, inputs.input);
  require_like("the offsets' gradient", gradients.offsets, inputs.deformation.offsets);
  require_like("the mask's gradient", gradients.mask, inputs.deformation.mask);
  if (gradients.weight.data) require_parameter("the weight's gradient", gradients.weight, dtype, inputs.weight.shape);
  if (gradients.bias.data) require_parameter("the bias's gradient", gradients.bias, dtype, {out.channels});
}

}  // namespace

Shape deform_conv_shape(const ConvParams& params, const Shape& input, const Shape& weight) {
  const Bundles bundles = choose_bundles({}, params, weight);
  require(map_size("input", input).channels == bundles.count * bundles.channels, "input has {} channels, expected {}",
          input[3], bundles.count * bundles.channels);
  return windowed_shape(input, params.window, weight[0]);
}

size_t deform_conv_scratch_bytes(const Device& device, const ConvParams& params, DType dtype, const Shape& weight) {
  return ForwardScratch(device, CallFilter(device, params, dtype, weight), weight[0]).carver.used_bytes();
}

void deform_conv(const Queue& queue, const ConvParams& params, const PlainWeights& weights, const ConvTensors& io,
                 const Deformation& deformation) {
  const DType dtype = io.input.dtype;
  const CallFilter filter(queue.device, params, dtype, weights.weight.shape);
  DeformProblem problem = checked_sampling(queue, params, filter, io.input, weights.weight, deformation);
  const MapSize& out = problem.conv.out;
  const Shape shape{out.batch, out.height, out.width, out.channels};
  require_tensor("output", io.output, dtype, shape);
  if (io.residual.data) require_tensor("residual", io.residual, dtype, shape);
  if (weights.bias.data) require_parameter("bias", weights.bias, dtype, {out.channels});
  require(io.input.data != io.output.data || shape.count() == 0, "output is the input, expected other memory");
  require_scratch(queue, ForwardScratch(queue.device, filter, out.channels).carver.used_bytes());
  if (shape.count() == 0) return;

  const ForwardScratch scratch(queue.device, filter, out.channels, queue.scratch);
  filter.pack(queue, Packing::forward, weights.weight, scratch.packed);
  if (filter.suits_hopper(queue.device)) {  // Whether that path is taken also depends on the tensors.
    filter.pack(queue, Packing::sampled, weights.weight, scratch.sampled);
    problem.conv.sampled_weights = scratch.sampled;
  }
  const float* bias = weights.bias.as<float>();
  if (bias && weights.bias.dtype != DType::f32) {
    convert_type(queue, weights.bias, {scratch.bias, DType::f32, weights.bias.shape});
    bias = scratch.bias;
  }
  problem.conv.product.packed_weights = scratch.packed;
  problem.conv.product.epilogue = {io.output.data, out.channels,     queue.overflow,
                                   bias,           io.residual.data, params.activation};
  if (filter.depthwise) {
    return (queue.is_cuda() ? cuda::depthwise_deform_conv : cpu::depthwise_deform_conv)(
        queue, problem, reinterpret_cast<const float*>(scratch.packed));
  }
  const Queue engine = with_scratch(queue, scratch.engine);
  queue.is_cuda() ? cuda::deform_conv(engine, problem, {}) : cpu::deform_conv(engine, problem);
}

size_t deform_conv_backward_scratch_bytes(const Device& device, const ConvParams& params, DType dtype,
                                          const Shape& input, const Shape& weight, const Shape& offsets) {
  const MapSize out = map_size("output", deform_conv_shape(params, input, weight)), in = map_size("input", input);
  return BackwardPlan(device, CallFilter(device, params, dtype, weight), in, out,
                      offset_group_count(offsets, params.window, in.channels))
      .carver.used_bytes();
}

void deform_conv_backward(const Queue& whole_queue, const ConvParams& params, const DeformBackwardInputs& inputs,
                          const DeformGradients& gradients, int max_chunk_rows) {
  require(params.activation == Activation::identity, "the backward pass takes no activation");
  require(max_chunk_rows > 0, "max_chunk_rows is {}, expected at least 1", max_chunk_rows);
  const Device& device = whole_queue.device;
  const DType dtype = inputs.input.dtype;
  const CallFilter filter(device, params, dtype, inputs.weight.shape);
  const DeformProblem deform =
      checked_sampling(whole_queue, params, filter, inputs.input, inputs.weight, inputs.deformation);
  const MapSize &in = deform.conv.in, &out = deform.conv.out;
  check_gradients(inputs, gradients, out);
  require_scratch(whole_queue, BackwardPlan(device, filter, in, out, deform.offset_groups).carver.used_bytes());

  const BackwardPlan plan(device, filter, in, out, deform.offset_groups, whole_queue.scratch);
  const Queue queue = with_scratch(whole_queue, plan.step_scratch);
  const bool on_gpu = queue.is_cuda();
  const auto add_rows = on_gpu ? cuda::add_rows : cpu::add_rows;
  const auto unpack_sums = on_gpu ? cuda::unpack_sums : cpu::unpack_sums;
  const bool wants_slopes = gradients.offsets.data || gradients.mask.data, wants_weight = gradients.weight.data;
  const bool wants_columns = wants_slopes || gradients.input.data;
  const auto element_bytes = static_cast<int64_t>(size_of(dtype));

  if (wants_columns) filter.pack(queue, Packing::transposed, inputs.weight, plan.packed);
  if (wants_weight) zero(queue, plan.weight_sums.data, sizeof(float) * plan.weight_sums.parts * plan.weight_values);
  if (gradients.bias.data) zero(queue, plan.bias_sums.data, sizeof(float) * plan.bias_sums.parts * out.channels);

  for_each_chunk(out, std::min(plan.rows, max_chunk_rows), plan.images, [&](const RowChunk& chunk) {
    BackwardProblem problem{
        .deform = deform,
        .bundles = filter.bundles,
        .chunk = chunk,
        .output_gradient = inputs.output_gradient.as<std::byte>() + element_bytes * chunk.first_row * out.channels,
        .columns = plan.columns,
        .offsets_gradient = gradients.offsets.data,
        .mask_gradient = gradients.mask.data,
        .keep_samples = wants_weight};
    if (wants_columns && filter.depthwise) {
      (on_gpu ? cuda::scale_columns : cpu::scale_columns)(queue, problem, reinterpret_cast<const float*>(plan.packed));
    } else if (wants_columns) {
      multiply_columns(queue, problem, plan.packed);
    }
    if (gradients.input.data) {
      problem.input_gradient =
          gradients.input.as<std::byte>() + element_bytes * element_offset(in, chunk.first_image, 0, 0);
      problem.input_sums = dtype == DType::f32 ? static_cast<float*>(problem.input_gradient) : plan.input_sums;
      (on_gpu ? cuda::add_input_gradient : cpu::add_input_gradient)(queue, problem);
    }
    if (wants_slopes || wants_weight) (on_gpu ? cuda::resample : cpu::resample)(queue, problem);
    if (wants_weight && filter.depthwise) {
      add_rows(queue, {dtype, problem.output_gradient, plan.columns, chunk.rows, out.channels, filter.bundles.taps,
                       plan.weight_sums});
    } else if (wants_weight) {
      (on_gpu ? cuda::add_weight_gradient : cpu::add_weight_gradient)(queue, problem, plan.weight_sums);
    }
    if (gradients.bias.data) {
      add_rows(queue, {dtype, problem.output_gradient, nullptr, chunk.rows, out.channels, 1, plan.bias_sums});
    }
  });

  if (wants_weight) unpack_sums(queue, filter.bundles, plan.weight_sums, gradients.weight);
  if (gradients.bias.data) unpack_sums(queue, single_output(out.channels, 1), plan.bias_sums, gradients.bias);
}

}  // namespace ws
