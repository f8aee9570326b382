// The merging step of locality-aware NMS, shared by the CPU and CUDA kernels.
#pragma once

#include "kernels/nms/geometry.h"

namespace ws {

// Consecutive rows, merged.
struct Run {
  Quad quad;
  float score;  // 0 until it has a row.
  int end;      // The first row that it has not taken or passed over.
  bool closed;  // That row starts the next run, or there is none.
};

// The vertices of `quad` in the order that lies nearest to those of `target`.
WS_HOST_DEVICE Quad paired_with(const Quad& target, const Quad& quad) {
  Quad best = quad;
  float least = INFINITY;
#pragma unroll
  for (int order = 0; order < 8; ++order) {
    Quad turned{};
    float distance = 0;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int from = (order < 4 ? order + i : order - i) % 4;
      turned.x[i] = quad.x[from];
      turned.y[i] = quad.y[from];
      const float dx = turned.x[i] - target.x[i], dy = turned.y[i] - target.y[i];
      distance += dx * dx + dy * dy;
    }
    if (distance < least) {
      least = distance;
      best = turned;
    }
  }
  return best;
}

WS_HOST_DEVICE bool takes_part(const MergeProblem& problem, float score) {
  return score > problem.params.score_threshold && score < INFINITY;
}

WS_HOST_DEVICE bool overlap_above(const Quad& first, const Quad& second, float threshold) {
  const Outline a = quad_outline(first), b = quad_outline(second);
  return bounds_iou(a.bounds, b.bounds) > threshold &&
         polygon_iou(a.polygon, a.bounds.area, b.polygon, b.bounds.area) > threshold;
}

// The run of one row. That of a row which takes no part is closed and empty.
WS_HOST_DEVICE Run run_from(const MergeProblem& problem, int row) {
  const float score = problem.scores[row];
  return takes_part(problem, score) ? Run{quad_at(problem.quads, row), score, row + 1, false}
                                    : Run{{}, 0, row + 1, true};
}

// Takes rows until the run closes or reaches row `limit`.
WS_HOST_DEVICE void extend(const MergeProblem& problem, Run& run, int limit) {
  if (run.closed) return;
  for (; run.end < limit; ++run.end) {
    const float score = problem.scores[run.end];
    if (!takes_part(problem, score)) continue;
    const Quad quad = quad_at(problem.quads, run.end);
    if (!overlap_above(run.quad, quad, problem.params.iou_threshold)) break;
    const Quad paired = paired_with(run.quad, quad);
    run.score += score;
    const float share = score / run.score;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      run.quad.x[i] += (paired.x[i] - run.quad.x[i]) * share;
      run.quad.y[i] += (paired.y[i] - run.quad.y[i]) * share;
    }
  }
  run.closed = run.end < limit || limit == problem.size;
}

WS_HOST_DEVICE void store_run(const MergeProblem& problem, int64_t row, const Run& run) {
  problem.merged_scores[row] = run.score;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    problem.merged_quads[row * 8 + 2 * i] = run.quad.x[i];
    problem.merged_quads[row * 8 + 2 * i + 1] = run.quad.y[i];
  }
}

WS_HOST_DEVICE void gather_run(const MergeProblem& problem, int64_t rank) {
  const int64_t row = rank < *problem.count ? problem.kept[rank] : -1;
  problem.kept_scores[rank] = row < 0 ? 0.0f : problem.merged_scores[row];
  for (int i = 0; i < 8; ++i) problem.kept_quads[rank * 8 + i] = row < 0 ? 0.0f : problem.merged_quads[row * 8 + i];
}

}  // namespace ws
