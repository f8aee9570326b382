#include "kernels/whiten/whiten.h"

#include <vector>

#include "kernels/conv/conv.h"
#include "kernels/normalize/normalize.h"

namespace ws {

Filter pack_whitening(const Device& device, const ConstView& mean, const ConstView& projection) {
  require(projection.shape.rank() == 2, "projection is {}, expected [out, in]", projection.shape);
  const int64_t out = projection.shape[0], in = projection.shape[1];
  require_tensor("projection", projection, DType::f32, {out, in});
  require_tensor("mean", mean, DType::f32, {in});
  std::vector<float> bias(out);
  for (int64_t row = 0; row < out; ++row) {
    double sum = 0;
    for (int64_t i = 0; i < in; ++i) sum -= double{projection.as<float>()[row * in + i]} * mean.as<float>()[i];
    bias[row] = static_cast<float>(sum);
  }
  return pack_filter(device, DType::f32, {}, {projection.data, DType::f32, {out, in, 1, 1}},
                     {bias.data(), DType::f32, {out}});
}

void whiten(const Queue& queue, const Filter& whitening, const ConstView& input, const View& output) {
  require(input.shape.rank() == 2, "input is {}, expected [rows, {}]", input.shape, whitening.in_channels);
  const int64_t rows = input.shape[0];
  require_tensor("output", output, DType::f32, {rows, whitening.out_channels});
  conv(queue, whitening,
       {.input = {input.data, input.dtype, {rows, 1, 1, input.shape[1]}},
        .output = {output.data, output.dtype, {rows, 1, 1, whitening.out_channels}}});
  l2_normalize(queue, output, output);
}

}  // namespace ws
