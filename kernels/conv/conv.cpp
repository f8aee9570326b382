#include "kernels/conv/conv.h"

#include "kernels/conv/direct.h"
#include "kernels/conv/winograd.h"

namespace ws {

void conv(const Queue& queue, const Filter& filter, const ConvTensors& io, const TileOverride& forced) {
  run_conv(queue, filter, checked_problem(queue, filter, io), forced);
}

void run_conv(const Queue& queue, const Filter& filter, const ConvProblem& problem, const TileOverride& forced) {
  if (problem.product.rows == 0) return;
  if (const float* weights = filter.depthwise.as<float>()) {
    return (queue.is_cuda() ? cuda::depthwise_conv : cpu::depthwise_conv)(queue, problem, weights);
  }
  if (queue.is_cuda()) return cuda::conv(queue, problem, forced);
  if (filter.winograd.data() && cpu::winograd_wins(problem)) {
    return cpu::winograd_conv(queue, problem, filter.winograd.as<float>());
  }
  if (const float* weights = filter.direct.as<float>()) return cpu::direct_conv(queue, problem, weights);
  cpu::conv(queue, problem);
}

}  // namespace ws
