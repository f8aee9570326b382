// Small models, and ways to run any model: through the executor, and node by node on the references.
#pragma once

#include "runtime/context.h"
#include "tests/support/testing.h"

namespace ws::testing {

using Tensors = std::vector<Tensor>;

// Unfused, with seeded weights. It has every kind of ResNet layer, and 256 output channels with bottlenecks.
ModelFile small_resnet(bool bottleneck = true);
// The same network's answers, with one layer's output `gain` times as large. At 2^16 its activations overflow
// f16; at 2^20 its weights do too.
ModelFile overflowing_resnet(float gain);
ModelFile optimized(ModelFile model);

Context make_context(const ModelFile& model, DType dtype = DType::f32, ContextOptions options = {});
// In the source layout, as the interfaces take and give them.
Tensors run_model(Context& context, const Tensors& inputs);
// Knows the operators that the backbones are built from, unfused.
Tensor run_reference(const ModelFile& model, const Tensor& input);

}  // namespace ws::testing
