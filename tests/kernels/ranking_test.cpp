#include "kernels/score/score.h"
#include "kernels/top_k/top_k.h"
#include "tests/reference/retrieval.h"
#include "tests/support/testing.h"

namespace ws::testing {
namespace {

std::vector<double> best_indices(const Tensor& scores, int64_t k) {
  Rig rig(test_device());
  const int64_t rows = scores.shape[0];
  const View values = rig.output(DType::f32, {rows, k}), indices = rig.output(DType::i64, {rows, k});
  rig.reserve_scratch(top_k_scratch_bytes(test_device(), scores.shape, k));
  top_k(rig.queue(), rig.input(scores), values, indices);
  const Tensor found = rig.read(indices), found_values = rig.read(values);
  int wrong_values = 0;
  for (int64_t i = 0; i < rows * k; ++i) {
    const double expected = scores.values.at(i / k * scores.shape[1] + static_cast<int64_t>(found[i]));
    wrong_values += std::isnan(expected) ? !std::isnan(found_values[i]) : found_values[i] != expected;
  }
  CHECK(wrong_values == 0);
  return found.values;
}

TEST_CASE("score agrees with the reference") {
  for (const Shape& sizes : {Shape{1, 131, 520}, Shape{3, 6, 13}, Shape{2, 0, 8}}) {
    for_each_storage([&](Rig& rig, DType dtype) {
      const Tensor queries = random_tensor({sizes[0], sizes[2]}, 1),
                   database = random_tensor({sizes[1], sizes[2]}, 2, dtype);
      const View scores = rig.output(DType::f32, {sizes[0], sizes[1]});
      score(rig.queue(), rig.input(queries), rig.input(database, dtype), scores);
      CHECK(relative_error(rig.read(scores), reference::dot_products(queries, database)) <= tolerance(DType::f32));
    });
  }
}

TEST_CASE("top_k agrees with the reference, on scores full of ties") {
  for (const Shape& sizes :
       {Shape{1, 70001, 100}, Shape{5, 333, 7}, Shape{2, 40, 40}, Shape{1, 1, 1}, Shape{2, 9, 0}, Shape{0, 9, 3}}) {
    INFO(sizes.text());
    const Tensor scores = random_tensor({sizes[0], sizes[1]}, 1, DType::bf16);
    CHECK(best_indices(scores, sizes[2]) == reference::top_k(scores, sizes[2]).values);
  }
}

TEST_CASE("top_k ranks NaN last and both zeros alike") {
  const Tensor scores({1, 8}, {NAN, -0.0, -INFINITY, 0.0, INFINITY, -1, NAN, 1e-40});
  CHECK(best_indices(rounded(scores, DType::f32), 8) == std::vector<double>{4, 7, 1, 3, 5, 2, 0, 6});
  CHECK(best_indices(Tensor({1, 5}, {NAN, NAN, NAN, -2, NAN}), 1) == std::vector<double>{3});
  CHECK_FAILS(best_indices(scores, 9), "k is 9, expected 0 to 8");
}

}  // namespace
}  // namespace ws::testing
