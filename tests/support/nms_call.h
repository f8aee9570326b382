// Seeded detections, and NMS calls on them. The benchmarks use it too.
#pragma once

#include <random>

#include "kernels/nms/nms.h"
#include "tests/reference/nms.h"
#include "tests/support/tensors.h"

namespace ws::testing {

// Sides of 20 to 80, with centres spread over a square of `field`. Quadrilaterals are bent, some until they are concave
// or cross, and every other one winds backwards.
inline Tensor scattered_boxes(int64_t count, int coordinates, double field, uint32_t seed) {
  std::mt19937_64 engine(seed);
  const auto between = [&](double low, double high) { return std::uniform_real_distribution(low, high)(engine); };
  Tensor boxes({count, coordinates});
  for (int64_t row = 0; row < count; ++row) {
    std::vector<double> v{between(0, field), between(0, field), between(20, 80), between(20, 80), between(-7, 7)};
    if (coordinates == 4) v = {v[0] - v[2] / 2, v[1] - v[3] / 2, v[0] + v[2] / 2, v[1] + v[3] / 2};
    if (coordinates == 8) {
      reference::Ring ring = reference::rings_of(Tensor({1, 5}, v))[0];
      if (row % 2 == 1) std::reverse(ring.begin(), ring.end());
      v.clear();
      for (const auto& vertex : ring) v.insert(v.end(), {vertex.x + between(-16, 16), vertex.y + between(-16, 16)});
    }
    std::copy(v.begin(), v.end(), &boxes[row * coordinates]);
  }
  return boxes;
}

// As a text detector gives them: runs of 1 to `longest_run` noisy copies of a word, from any vertex in either winding.
inline reference::ScoredQuads word_runs(int64_t count, int longest_run, double field, uint32_t seed) {
  const std::vector<reference::Ring> words = reference::rings_of(scattered_boxes(count, 5, field, seed));
  reference::ScoredQuads rows{random_tensor({count, 8}, seed + 1), Tensor(Shape{count})};
  std::mt19937_64 engine(seed + 2);
  for (int64_t row = 0, word = 0, run_end = 0; row < count; ++row) {
    if (row == run_end) {
      word = row;
      run_end += 1 + static_cast<int64_t>(engine() % longest_run);
    }
    const uint64_t order = engine() % 8;
    for (int64_t i = 0; i < 4; ++i) {
      const reference::Vertex vertex = words[word][(order < 4 ? order + i : order - i) % 4];
      rows.quads[row * 8 + 2 * i] += vertex.x;
      rows.quads[row * 8 + 2 * i + 1] += vertex.y;
    }
    rows.scores[row] = std::uniform_real_distribution(0.05, 1.0)(engine);
  }
  return rows;
}

struct NmsCall {
  // `classes` may be empty.
  NmsCall(Rig& rig, const NmsParams& params, DType dtype, const Tensor& boxes, const Tensor& scores,
          const Tensor& classes, int64_t capacity)
      : rig(rig),
        params(params),
        io{rig.input(boxes, dtype), rig.input(scores, dtype), rig.input(classes, DType::i64),
           rig.output(DType::i64, {capacity}), rig.output(DType::i64, {1})} {
    rig.reserve_scratch(nms_scratch_bytes(rig.queue().device, params.form, boxes.shape[0]));
  }

  void launch() const { nms(rig.queue(), params, io); }

  // Fails unless the rest is -1.
  std::vector<double> run() const {
    launch();
    std::vector<double> kept = rig.read(io.kept).values;
    const auto count = static_cast<int64_t>(rig.read(io.count)[0]);
    require(count >= 0 && count + std::count(kept.begin(), kept.end(), -1) == std::ssize(kept), "count is {}", count);
    kept.resize(count);
    return kept;
  }

  Rig& rig;
  NmsParams params;
  NmsTensors io;
};

struct LocalityNmsCall {
  LocalityNmsCall(Rig& rig, const LocalityNmsParams& params, DType dtype, const reference::ScoredQuads& rows,
                  int64_t capacity)
      : rig(rig),
        params(params),
        io{rig.input(rows.quads, dtype), rig.input(rows.scores, dtype), rig.output(DType::f32, {capacity, 8}),
           rig.output(DType::f32, {capacity}), rig.output(DType::i64, {1})} {
    rig.reserve_scratch(locality_nms_scratch_bytes(rig.queue().device, rows.quads.shape[0]));
  }

  void launch() const { locality_nms(rig.queue(), params, io); }

  // Fails unless the rest is zero.
  reference::ScoredQuads run() const {
    launch();
    const auto count = static_cast<int64_t>(rig.read(io.count)[0]);
    const auto first = [&](const View& view, const Shape& shape) {
      std::vector<double> values = rig.read(view).values;
      require(std::all_of(values.begin() + shape.count(), values.end(), [](double v) { return v == 0; }),
              "results beyond the count are not zero");
      values.resize(shape.count());
      return Tensor(shape, values);
    };
    return {first(io.kept_quads, {count, 8}), first(io.kept_scores, {count})};
  }

  Rig& rig;
  LocalityNmsParams params;
  LocalityNmsTensors io;
};

}  // namespace ws::testing
