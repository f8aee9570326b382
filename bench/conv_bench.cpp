// The layers of ResNet-50 and VGG16 at 224x224, and light ones as in mobile networks, each with bias and ReLU.
#include "bench/conv_case.h"

namespace ws::bench {

void run_suite(Harness& harness) {
  struct Layer {
    int side, inputs, outputs, size, stride = 1, groups = 1, dilation = 1;
  };
  const Layer layers[] = {{224, 3, 64, 7, 2},
                          {56, 64, 64, 3},
                          {56, 64, 256, 1},
                          {56, 256, 64, 1},
                          {56, 128, 128, 3, 2},
                          {56, 256, 512, 1, 2},
                          {28, 128, 128, 3},
                          {28, 128, 512, 1},
                          {28, 512, 128, 1},
                          {28, 256, 256, 3, 2},
                          {14, 256, 256, 3},
                          {14, 256, 1024, 1},
                          {14, 1024, 256, 1},
                          {14, 1024, 2048, 1, 2},
                          {7, 512, 512, 3},
                          {7, 512, 2048, 1},
                          {7, 2048, 512, 1},
                          {224, 3, 64, 3},
                          {224, 64, 64, 3},
                          {112, 128, 128, 3},
                          {56, 256, 256, 3},
                          {28, 512, 512, 3},
                          {14, 512, 512, 3},
                          {112, 96, 96, 3, 2, 96},
                          {56, 144, 144, 3, 1, 144},
                          {14, 672, 672, 5, 1, 672},
                          {160, 96, 96, 7, 1, 96},
                          {352, 3, 24, 3, 2},
                          {44, 24, 24, 1},
                          {320, 8, 8, 3},
                          {320, 4, 1, 3},
                          {1, 1280, 1000, 1},
                          {65, 256, 256, 3, 1, 1, 2},
                          {33, 960, 256, 3, 1, 1, 24}};
  for (const int64_t batch : harness.batches()) {
    for (const Layer& layer : layers) {
      const std::string name =
          fmt::format("{0}x{0}{1}{2}{6}, {3} to {4}, {5}x{5}", layer.size, layer.stride > 1 ? " stride 2" : "",
                      layer.groups > 1 ? " depthwise" : "", layer.inputs, layer.outputs, layer.side,
                      layer.dilation > 1 ? fmt::format(" dilation {}", layer.dilation) : "");
      measure_conv(harness,
                   {name,
                    {batch, layer.side, layer.side, layer.inputs},
                    layer.outputs,
                    {square_window(layer.size, layer.stride, layer.size / 2 * layer.dilation, layer.dilation),
                     layer.groups, Activation::relu}},
                   harness.dtype());
    }
  }
}

}  // namespace ws::bench
