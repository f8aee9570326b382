#include "bench/cudnn_conv.h"

#include <cudnn.h>

namespace ws::bench {
namespace {

void check(cudnnStatus_t status) {
  if (status != CUDNN_STATUS_SUCCESS) fail(ErrorCode::device, "cuDNN: {}", cudnnGetErrorString(status));
}

template <class T>
auto make(cudnnStatus_t (*create)(T**), cudnnStatus_t (*destroy)(T*)) {
  T* object = nullptr;
  check(create(&object));
  return std::unique_ptr<T, cudnnStatus_t (*)(T*)>(object, destroy);
}

auto map_descriptor(cudnnDataType_t type, const Shape& shape) {
  const MapSize map = map_size("tensor", shape);
  auto descriptor = make(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor);
  check(cudnnSetTensor4dDescriptor(descriptor.get(), CUDNN_TENSOR_NHWC, type, map.batch, map.channels, map.height,
                                   map.width));
  return descriptor;
}

}  // namespace

std::optional<double> time_cudnn_conv(const Harness& harness, const ConvParams& params, const reference::Conv& conv,
                                      DType dtype) {
  constexpr size_t kWorkspaceBytes = size_t{1} << 30;
  const cudnnDataType_t type = dtype == DType::f32   ? CUDNN_DATA_FLOAT
                               : dtype == DType::f16 ? CUDNN_DATA_HALF
                                                     : CUDNN_DATA_BFLOAT16;
  Rig rig(harness.device());
  const View input = rig.input(conv.input, dtype), weight = rig.input(reference::channels_last(conv.weight), dtype);
  const View bias = rig.input(conv.bias, dtype), output = rig.input(Tensor(conv.output_shape()), dtype);
  const Buffer workspace(harness.device(), kWorkspaceBytes);

  const auto handle = make(cudnnCreate, cudnnDestroy);
  check(cudnnSetStream(handle.get(), static_cast<cudaStream_t>(rig.queue().stream)));
  const auto in = map_descriptor(type, input.shape), out = map_descriptor(type, output.shape);
  const auto channels = map_descriptor(type, {1, 1, 1, output.shape[3]});
  const auto filter = make(cudnnCreateFilterDescriptor, cudnnDestroyFilterDescriptor);
  const MapSize size = map_size("weight", weight.shape);
  check(cudnnSetFilter4dDescriptor(filter.get(), type, CUDNN_TENSOR_NHWC, size.batch, size.channels, size.height,
                                   size.width));
  const auto window = make(cudnnCreateConvolutionDescriptor, cudnnDestroyConvolutionDescriptor);
  const WindowAxis &y = params.window.y, &x = params.window.x;
  check(cudnnSetConvolution2dDescriptor(window.get(), y.pad_before, x.pad_before, y.stride, x.stride, y.dilation,
                                        x.dilation, CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
  check(cudnnSetConvolutionGroupCount(window.get(), params.groups));
  check(cudnnSetConvolutionMathType(window.get(), dtype == DType::f32 ? CUDNN_FMA_MATH : CUDNN_TENSOR_OP_MATH));
  const auto relu = make(cudnnCreateActivationDescriptor, cudnnDestroyActivationDescriptor);
  check(cudnnSetActivationDescriptor(relu.get(), CUDNN_ACTIVATION_RELU, CUDNN_PROPAGATE_NAN, 0));

  std::optional<double> best;
  for (const auto algorithm :
       {CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM,
        CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD, CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD_NONFUSED}) {
    const float one = 1, none = 0;
    const auto launch = [&] {
      return cudnnConvolutionBiasActivationForward(handle.get(), &one, in.get(), input.data, filter.get(), weight.data,
                                                   window.get(), algorithm, workspace.data(), workspace.size(), &none,
                                                   out.get(), output.data, channels.get(), bias.data, relu.get(),
                                                   out.get(), output.data);
    };
    // It gets more room than we do, because it rounds the bias too.
    if (launch() != CUDNN_STATUS_SUCCESS || !(sampled_error(rig.read(output), conv) <= 8 * testing::tolerance(dtype)))
      continue;
    const double milliseconds = harness.time(rig.queue(), [&] { check(launch()); }).milliseconds;
    best = std::min(best.value_or(milliseconds), milliseconds);
  }
  return best;
}

}  // namespace ws::bench
