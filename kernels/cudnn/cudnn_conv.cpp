#include "kernels/cudnn/cudnn_conv.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <random>

#include "kernels/conv/conv.h"
#include "kernels/formula/formula.h"

namespace ws {
namespace {

void check(int status) {
  if (status != cudnn::kSuccess) fail(ErrorCode::device, "cuDNN failed with status {}", status);
}

int type_of(DType dtype) {
  return dtype == DType::f32 ? cudnn::kFloat : dtype == DType::f16 ? cudnn::kHalf : cudnn::kBFloat16;
}

template <class Value>
Buffer upload(const Filter& filter, int64_t count, Value value) {
  return with_float_type(filter.dtype, [&]<class T>(T) {
    std::vector<T> stored(count);
    for (int64_t i = 0; i < count; ++i) stored[i] = from_float<T>(value(i));
    return Buffer::upload(filter.device, stored.data(), stored.size() * sizeof(T));
  });
}

// Not zeros, on which a GPU draws less power and runs faster.
Buffer noise(const Filter& filter, const Shape& shape) {
  std::minstd_rand random(1);
  return upload(filter, shape.count(), [&](int64_t) { return std::uniform_real_distribution<float>(-1, 1)(random); });
}

std::vector<float> download(const Queue& queue, const View& view) {
  return with_float_type(view.dtype, [&]<class T>(T) {
    std::vector<T> stored(view.shape.count());
    copy(queue, stored.data(), view.data, view.bytes());
    wait(queue);
    std::vector<float> values(stored.size());
    std::transform(stored.begin(), stored.end(), values.begin(), [](T value) { return to_float(value); });
    return values;
  });
}

// Within four units in the last place of the largest value, for the 16-bit types. NaN does not agree.
bool agree(const std::vector<float>& theirs, const std::vector<float>& ours, DType dtype) {
  float largest = 0;
  for (const float value : ours) largest = std::max(largest, std::abs(value));
  const float tolerance = largest * (dtype == DType::f32 ? 1e-4f : dtype == DType::f16 ? 0x1p-8f : 0x1p-5f);
  return std::equal(ours.begin(), ours.end(), theirs.begin(),
                    [&](float a, float b) { return std::abs(a - b) <= tolerance; });
}

// From a CUDA graph, as a model runs.
double milliseconds_of(const Queue& queue, const std::function<void()>& launch) {
  constexpr int kLaunches = 4, kSamples = 3;
  const cuda::Handle graph = cuda::capture(queue.stream, [&] {
    for (int i = 0; i < kLaunches; ++i) launch();
  });
  double best = INFINITY;
  for (int sample = 0; sample < kSamples; ++sample) {
    const cuda::Handle start = cuda::record_event(queue.stream);
    cuda::replay(queue.stream, graph.get());
    best = std::min(best, cuda::milliseconds_between(start.get(), cuda::record_event(queue.stream).get()));
  }
  return best;
}

}  // namespace

// One handle serves all the layers on a GPU, and one thread at a time.
struct CudnnConv::Session {
  explicit Session(Object created) : handle(std::move(created)) {}

  static std::shared_ptr<Session> shared_by(const CudnnConv& layer) {
    static std::mutex sessions_mutex;
    static std::map<std::pair<const cudnn::Api*, int>, std::weak_ptr<Session>> sessions;
    const std::lock_guard lock(sessions_mutex);
    std::weak_ptr<Session>& known = sessions[{&layer.api_, layer.filter_.device.cuda_index}];
    std::shared_ptr<Session> session = known.lock();
    const DeviceScope scope(layer.filter_.device);
    if (!session) known = session = std::make_shared<Session>(layer.make(layer.api_.handle));
    return session;
  }

  Object handle;
  std::mutex mutex;
};

bool CudnnConv::suits(const Filter& filter) {
  const Window& window = filter.params.window;
  return filter.device.is_cuda() && filter.params.padding == Padding::given &&
         window.y.pad_before == window.y.pad_after && window.x.pad_before == window.x.pad_after;
}

CudnnConv::CudnnConv(const cudnn::Api& api, const Filter& filter, const ConstView& weight, const ConstView& bias)
    : api_(api),
      filter_(filter),
      session_(Session::shared_by(*this)),
      weight_layout_(make(api.filter)),
      bias_layout_(describe({1, 1, 1, filter.out_channels})),
      convolution_(make(api.convolution)),
      activation_(make(api.activation)) {
  const WindowAxis &y = filter.params.window.y, &x = filter.params.window.x;
  const int64_t channels = weight.shape[1], taps = filter.params.window.taps();
  weight_ = upload(filter, weight.shape.count(), [&](int64_t i) {
    return weight.as<float>()[(i / (channels * taps) * channels + i % channels) * taps + i / channels % taps];
  });
  bias_ = upload(filter, filter.out_channels, [&](int64_t i) { return bias.data ? bias.as<float>()[i] : 0.0f; });
  check(api.set_filter(weight_layout_.get(), type_of(filter.dtype), cudnn::kNhwc, filter.out_channels,
                       static_cast<int>(channels), y.size, x.size));
  check(api.set_convolution(convolution_.get(), y.pad_before, x.pad_before, y.stride, x.stride, y.dilation, x.dilation,
                            cudnn::kCrossCorrelation, cudnn::kFloat));
  check(api.set_groups(convolution_.get(), filter.params.groups));
  // By default, cuDNN would round f32 to tf32.
  check(api.set_math(convolution_.get(), filter.dtype == DType::f32 ? cudnn::kFmaMath : cudnn::kTensorOpMath));
  const bool rectified = filter.params.activation == Activation::relu || filter.params.activation == Activation::relu6;
  check(api.set_activation(activation_.get(), rectified ? cudnn::kRelu : cudnn::kIdentity, cudnn::kPropagateNan, 0));
}

CudnnConv::Object CudnnConv::make(const cudnn::Api::Kind& kind) const {
  void* object = nullptr;
  check(kind.create(&object));
  return {object, kind.destroy};
}

CudnnConv::Object CudnnConv::describe(const Shape& map) const {
  const MapSize size = map_size("tensor", map);
  Object tensor = make(api_.tensor);
  check(api_.set_tensor(tensor.get(), cudnn::kNhwc, type_of(filter_.dtype), size.batch, size.channels, size.height,
                        size.width));
  return tensor;
}

const CudnnConv::Choice* CudnnConv::choice_for(const Shape& input) const {
  const std::lock_guard lock(choices_mutex_);
  for (const auto& [shape, choice] : choices_) {
    if (shape == input) return choice.get();
  }
  return nullptr;
}

void CudnnConv::launch(const Queue& queue, const ConvTensors& io, const Choice& choice) const {
  const float one = 1, residual_scale = io.residual.data ? 1 : 0;
  {
    const std::lock_guard lock(session_->mutex);
    check(api_.set_stream(session_->handle.get(), queue.stream));
    check(api_.forward(session_->handle.get(), &one, choice.input.get(), io.input.data, weight_layout_.get(),
                       weight_.data(), convolution_.get(), choice.algorithm, queue.scratch.data(),
                       conv_scratch_bytes(filter_, queue.device), &residual_scale, choice.output.get(),
                       io.residual.data ? io.residual.data : io.output.data, bias_layout_.get(), bias_.data(),
                       activation_.get(), choice.output.get(), io.output.data));
  }
  // cuDNN has no other activation here, and lets f16 overflow to infinity without a flag.
  const Activation activation = filter_.params.activation;
  if (filter_.dtype == DType::f16 || (activation != Activation::identity && activation != Activation::relu)) {
    const FormulaInput sums{io.output.data, io.output.dtype, dense(io.output.shape)};
    evaluate(queue, compile({{static_cast<Operation>(activation), {Term::input(0)}}}, 1, false), {&sums, 1}, io.output);
  }
}

std::unique_ptr<CudnnConv::Choice> CudnnConv::measure(const Shape& input, bool residual) const {
  constexpr double kWorthwhile = 0.97;  // A smaller gain may be noise.
  const Shape output = conv_shape(filter_, input);
  const DeviceScope scope(filter_.device);
  const Buffer inputs = noise(filter_, input), residuals = residual ? noise(filter_, output) : Buffer();
  // cuDNN is handed the output as the residual that it must ignore, and has to prove that it does.
  const Buffer poison = upload(filter_, output.count(), [](int64_t) { return NAN; });
  const Buffer outputs(filter_.device, poison.size()), overflow(filter_.device, sizeof(int32_t));
  const Buffer scratch(filter_.device, conv_scratch_bytes(filter_, filter_.device));
  const cuda::Handle stream = create_stream(filter_.device);
  const Queue queue{filter_.device, stream.get(), scratch.span(), overflow.as<int32_t>()};
  const ConvTensors io{{inputs.data(), filter_.dtype, input},
                       {residuals.data(), filter_.dtype, output},
                       {outputs.data(), filter_.dtype, output}};
  double best = kWorthwhile * milliseconds_of(queue, [&] { conv(queue, filter_, io); });
  const std::vector<float> ours = download(queue, io.output);
  std::unique_ptr<Choice> fastest;
  for (const int algorithm : {cudnn::kImplicitPrecomputedGemm, cudnn::kImplicitGemm, cudnn::kWinograd}) {
    try {
      auto choice = std::make_unique<Choice>(Choice{algorithm, describe(input), describe(output)});
      copy(queue, outputs.data(), poison.data(), poison.size());
      launch(queue, io, *choice);
      if (!agree(download(queue, io.output), ours, filter_.dtype)) continue;
      const double milliseconds = milliseconds_of(queue, [&] { launch(queue, io, *choice); });
      if (milliseconds < best) best = milliseconds, fastest = std::move(choice);
    } catch (const Error&) {
      wait(queue);  // The algorithm does not take this problem. A fault of the GPU itself is thrown again here.
    }
  }
  return fastest;
}

void CudnnConv::tune(const Shape& input, bool residual) const {
  // Only its holder changes the choices, so they can be read under it too.
  const std::lock_guard tuning(tuning_mutex_);
  const auto known = [&](const auto& entry) { return entry.first == input; };
  if (input.rank() != 4 || input.count() == 0 || choices_.size() == kMaxSizes ||
      std::any_of(choices_.begin(), choices_.end(), known))
    return;
  std::unique_ptr<Choice> choice;
  try {
    choice = measure(input, residual);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_memory) throw;
  }
  const std::lock_guard lock(choices_mutex_);
  choices_.emplace_back(input, std::move(choice));
}

void CudnnConv::run(const Queue& queue, const ConvTensors& io) const {
  const auto aligned = [](const void* pointer) {
    return reinterpret_cast<uintptr_t>(pointer) % kScratchAlignment == 0;
  };
  const Choice* choice = choice_for(io.input.shape);
  if (!choice || io.slot.all > 0 || !aligned(io.input.data) || !aligned(io.residual.data) || !aligned(io.output.data)) {
    return conv(queue, filter_, io);
  }
  checked_problem(queue, filter_, io);
  launch(queue, io, *choice);
}

}  // namespace ws
