// The choice between our kernel and cuDNN, with a stand-in for cuDNN that computes from the descriptors that it is
// given.
#include <cuda_runtime.h>

#include <thread>

#include "kernels/cudnn/cudnn_conv.h"
#include "tests/support/conv_call.h"
#include "tests/support/testing.h"

namespace ws::testing {
namespace {

enum class Manner { fast, slow, wrong, refuses, reads_ignored_residual };

struct {
  Manner manner;
  int calls, objects;
  void* stream;
} stand_in;

using Numbers = std::vector<int>;

int create(void** object) { return *object = new Numbers, ++stand_in.objects, 0; }
int destroy(void* object) { return delete static_cast<Numbers*>(object), --stand_in.objects, 0; }

template <class... Values>
int append(void* object, Values... values) {
  (static_cast<Numbers*>(object)->push_back(static_cast<int>(values)), ...);
  return 0;
}

int forward(void*, const void*, void* x_tensor, const void* x, void* filter, const void* w, void* convolution, int,
            void*, size_t, const void* z_scale, void*, const void* z, void*, const void* bias, void* activation,
            void* y_tensor, void* y) {
  if (stand_in.manner == Manner::refuses) return 3000;
  const auto numbers = [](void* object) { return *static_cast<Numbers*>(object); };
  const bool adds = *static_cast<const float*>(z_scale) != 0 || stand_in.manner == Manner::reads_ignored_residual;
  const auto work = [=, in = numbers(x_tensor), out = numbers(y_tensor), kernel = numbers(filter),
                     window = numbers(convolution), relu = numbers(activation)[0] == cudnn::kRelu] {
    ++stand_in.calls;
    if (stand_in.manner == Manner::slow) std::this_thread::sleep_for(std::chrono::milliseconds(25));
    const auto shape = [](const Numbers& sizes) { return Shape{sizes[2], sizes[4], sizes[5], sizes[3]}; };
    with_float_type(in[1] == cudnn::kFloat ? DType::f32 : DType::f16, [&]<class T>(T) {
      const auto read = [](const void* data, const Shape& sizes) {
        Tensor tensor(sizes);
        for (int64_t i = 0; i < sizes.count(); ++i) tensor[i] = to_float(static_cast<const T*>(data)[i]);
        return tensor;
      };
      const auto axis = [&](int i) {
        return reference::Axis{kernel[4 + i], window[2 + i], window[4 + i], window[i], window[i]};
      };
      const Tensor result = reference::Conv{axis(0),
                                            axis(1),
                                            window[8],
                                            relu ? "relu" : "identity",
                                            read(x, shape(in)),
                                            reference::channels_first(read(w, shape(kernel))),
                                            read(bias, {out[3]}),
                                            adds ? read(z, shape(out)) : Tensor()}
                                .output();
      for (int64_t i = 0; i < result.shape.count(); ++i) {
        static_cast<T*>(y)[i] = from_float<T>(static_cast<float>(result[i]) + (stand_in.manner == Manner::wrong));
      }
    });
  };
  return simt::enqueue(static_cast<cudaStream_t>(stand_in.stream), work);
}

constexpr cudnn::Api::Kind kKind{create, destroy};
const cudnn::Api kStandIn{
    kKind,  kKind,  kKind,  kKind,  kKind,  [](void*, void* stream) { return stand_in.stream = stream, 0; },
    append, append, append, append, append, append,
    forward};

// Small, because the emulator takes as long for any part of a tile, and the stand-in has to be the faster.
struct Layer {
  Layer(Manner manner, DType dtype, Activation activation = Activation::relu, bool residual = false)
      : example{"", {1, 3, 4, 4}, 6, {{{2, 2, 1, 1, 1}, {3, 1, 2, 2, 2}}, 2, activation}, true, residual},
        data(seeded_conv(example, dtype)),
        call(rig, example.params, data, dtype),
        conv(kStandIn, call.filter, host.input(data.weight), host.input(data.bias)) {
    stand_in.manner = manner;
    conv.tune(example.input, residual);
    stand_in.calls = 0;
  }

  Tensor run() {
    conv.run(rig.queue(), call.io);
    return rig.read(call.io.output);
  }

  Rig rig{test_device()}, host{cpu_device()};
  ConvCase example;
  reference::Conv data;
  ConvCall call;
  CudnnConv conv;
};

TEST_CASE("cuDNN runs a tuned size where it is right and faster") {
  for (const Activation activation : {Activation::identity, Activation::relu, Activation::relu6, Activation::sigmoid}) {
    Layer layer(Manner::fast, DType::f32, activation, activation == Activation::relu);
    const simt::Counters before = simt::counters();
    layer.conv.tune(layer.example.input, false);
    layer.conv.run(layer.rig.queue(), layer.call.io);
    CHECK(simt::counters().allocations + simt::counters().waits == before.allocations + before.waits);
    CHECK(relative_error(layer.rig.read(layer.call.io.output), layer.data.output()) <= tolerance(DType::f32));
    CHECK(stand_in.calls == 1);
    CHECK_FALSE(layer.conv.chosen_for({2, 3, 4, 4}));
  }
  CHECK(stand_in.objects == 0);
}

TEST_CASE("our kernel stays where cuDNN is slower, wrong or refuses") {
  for (const Manner manner : {Manner::slow, Manner::wrong, Manner::refuses, Manner::reads_ignored_residual}) {
    Layer layer(manner, DType::f32);
    CHECK(relative_error(layer.run(), layer.data.output()) <= tolerance(DType::f32));
    CHECK(stand_in.calls == 0);
  }
}

TEST_CASE("an f16 overflow in cuDNN is flagged and saturated") {
  Layer layer(Manner::fast, DType::f16, Activation::identity, true);
  layer.call.io.input = layer.rig.input(Tensor(layer.example.input, 60000), DType::f16);
  layer.call.io.residual = layer.rig.input(Tensor(layer.data.output_shape(), 60000), DType::f16);
  const Tensor result = layer.run();
  CHECK(stand_in.calls == 1);
  CHECK(*std::max_element(result.values.begin(), result.values.end()) == 65504);
  CHECK(layer.rig.overflowed());
}

}  // namespace
}  // namespace ws::testing
