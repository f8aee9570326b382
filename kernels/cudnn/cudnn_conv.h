// A dense convolution that goes to cuDNN at the input sizes where cuDNN has agreed with our kernel and beaten it. The
// choice depends on timings, so results may differ in their last bits from one load to the next. cuDNN rounds the bias
// to the storage type.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "kernels/conv/filter.h"
#include "kernels/cudnn/cudnn_api.h"

namespace ws {

class CudnnConv {
 public:
  // So that a stream of ever new sizes does not spend its time measuring.
  static constexpr size_t kMaxSizes = 16;

  // cuDNN has no uneven padding.
  static bool suits(const Filter& filter);
  // `filter` must outlive this; `weight` and `bias` are what it was packed from.
  CudnnConv(const cudnn::Api& api, const Filter& filter, const ConstView& weight, const ConstView& bias);

  // Measures both, once for each size, on memory of its own. It allocates and waits. If cuDNN fails, ours stays.
  void tune(const Shape& input, bool residual) const;
  // As conv(), with the same scratch. A size that was not tuned goes to our kernel.
  void run(const Queue& queue, const ConvTensors& io) const;
  bool chosen_for(const Shape& input) const { return choice_for(input) != nullptr; }

 private:
  using Object = std::unique_ptr<void, int (*)(void*)>;

  struct Choice {
    int algorithm;
    Object input, output;
  };

  struct Session;

  Object make(const cudnn::Api::Kind& kind) const;
  Object describe(const Shape& map) const;
  const Choice* choice_for(const Shape& input) const;
  std::unique_ptr<Choice> measure(const Shape& input, bool residual) const;
  void launch(const Queue& queue, const ConvTensors& io, const Choice& choice) const;

  const cudnn::Api& api_;
  const Filter& filter_;
  std::shared_ptr<Session> session_;
  Buffer weight_, bias_;
  Object weight_layout_, bias_layout_, convolution_, activation_;
  mutable std::mutex tuning_mutex_, choices_mutex_;
  mutable std::vector<std::pair<Shape, std::unique_ptr<Choice>>> choices_;  // Null where ours won.
};

}  // namespace ws
