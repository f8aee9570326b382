// From a feature map to a ranking.
#include "tests/reference/retrieval.h"

#include "bench/harness.h"
#include "kernels/crow/crow.h"
#include "kernels/normalize/normalize.h"
#include "kernels/score/score.h"
#include "kernels/top_k/top_k.h"
#include "kernels/whiten/whiten.h"

namespace ws::bench {
namespace {

using testing::random_tensor;

void measure_against(Harness& harness, Case example, Rig& rig, const Tensor& expected,
                     const std::function<void()>& launch) {
  for (const auto& [role, view] : example.tensors) example.bytes += static_cast<double>(view.bytes());
  harness.measure(
      example, rig, launch, [&] { return testing::relative_error(rig.read(example.tensors.at("output")), expected); },
      testing::tolerance(DType::f32));
}

void measure_crow(Harness& harness, const std::string& op, const Shape& shape) {
  const std::string name = fmt::format("{} {}", op, shape);
  if (!harness.wants(op, name)) return;
  const bool weighted = op == "crow";
  Rig rig(harness.device());
  Tensor values = random_tensor(shape, 1, harness.dtype());
  for (double& value : values.values) value = std::max(value, 0.0);
  const View input = rig.input(values, harness.dtype()), output = rig.output(DType::f32, {shape[0], shape[3]});
  rig.reserve_scratch(crow_scratch_bytes(harness.device(), shape));
  measure_against(harness, {name, op, {}, {{"input", input}, {"output", output}}}, rig,
                  reference::crow(values, weighted, weighted), [&] {
                    crow(rig.queue(), {weighted, weighted}, input, output);
                  });
}

void measure_normalize(Harness& harness, const Shape& shape) {
  const std::string name = fmt::format("l2_normalize {}", shape);
  if (!harness.wants("l2_normalize", name)) return;
  Rig rig(harness.device());
  const Tensor values = random_tensor(shape, 1);
  const View input = rig.input(values), output = rig.output(DType::f32, shape);
  measure_against(harness, {name, "l2_normalize", {}, {{"input", input}, {"output", output}}}, rig,
                  reference::l2_normalize(values), [&] { l2_normalize(rig.queue(), input, output); });
}

void measure_whiten(Harness& harness, int64_t rows) {
  const std::string name = fmt::format("whiten {} x 2048 to 512", rows);
  if (!harness.wants("whiten", name)) return;
  Rig rig(harness.device());
  const Tensor values = random_tensor({rows, 2048}, 1), mean = random_tensor({2048}, 2),
               projection = random_tensor({512, 2048}, 3);
  const Filter whitening = pack_whitening(harness.device(), {mean.floats().data(), DType::f32, mean.shape},
                                          {projection.floats().data(), DType::f32, projection.shape});
  const View input = rig.input(values), output = rig.output(DType::f32, {rows, 512});
  rig.reserve_scratch(conv_scratch_bytes(whitening, harness.device()));
  measure_against(
      harness,
      {name,
       "whiten",
       {},
       {{"input", input}, {"mean", rig.input(mean)}, {"projection", rig.input(projection)}, {"output", output}},
       2.0 * 2048 * 512 * static_cast<double>(rows)},
      rig, reference::whiten(values, mean, projection), [&] { whiten(rig.queue(), whitening, input, output); });
}

void measure_score(Harness& harness, int64_t rows) {
  const std::string name = fmt::format("score {} x 512, f16", rows);
  if (!harness.wants("score", name)) return;
  Rig rig(harness.device());
  const Tensor values = random_tensor({1, 512}, 1), stored = random_tensor({rows, 512}, 2, DType::f16);
  const View query = rig.input(values), database = rig.input(stored, DType::f16),
             output = rig.output(DType::f32, {1, rows});
  measure_against(harness, {name, "score", {}, {{"query", query}, {"database", database}, {"output", output}}}, rig,
                  reference::dot_products(values, stored), [&] { score(rig.queue(), query, database, output); });
}

void measure_top_k(Harness& harness, int64_t count) {
  constexpr int64_t kBest = 100;
  const std::string name = fmt::format("top {} of {}", kBest, count);
  if (!harness.wants("top_k", name)) return;
  Rig rig(harness.device());
  const Tensor values = random_tensor({1, count}, 1);
  const View scores = rig.input(values), best = rig.output(DType::f32, {1, kBest}),
             indices = rig.output(DType::i64, {1, kBest});
  rig.reserve_scratch(top_k_scratch_bytes(harness.device(), scores.shape, kBest));
  harness.measure(
      {name, "top_k", {}, {{"input", scores}, {"output", best}}, 0, static_cast<double>(scores.bytes())}, rig,
      [&] { top_k(rig.queue(), scores, best, indices); },
      [&] { return testing::relative_error(rig.read(indices), reference::top_k(values, kBest)); }, 0);
}

}  // namespace

void run_suite(Harness& harness) {
  for (const int64_t batch : {1, harness.device().is_cuda() ? 128 : 16}) {
    for (const char* op : {"crow", "sum_pool"}) measure_crow(harness, op, {batch, 24, 32, 2048});
  }
  measure_normalize(harness, {16384, 512});
  for (const int64_t rows : {1, 1024}) measure_whiten(harness, rows);
  for (const int64_t rows : {10'000, 250'000}) measure_score(harness, rows);
  for (const int64_t count : {10'000, 1'000'000}) measure_top_k(harness, count);
}

}  // namespace ws::bench
