// A cell's box and its vote, shared by the CPU and CUDA kernels.
#pragma once

#include "kernels/core/window.h"
#include "kernels/nms/runs.h"
#include "kernels/word_boxes/word_boxes.h"

namespace ws {

struct Voter {
  float x;      // Of the cell, in pixels.
  float along;  // From 0 at the left end of its box to 1 at the right.
};

struct WordBoxProblem {
  AnyFloats geometry;
  int height, width, capacity;
  float least_logit, iou_threshold;
  // The cells of text, in raster order.
  int *row_counts, *row_starts;  // [height] and [height + 1]. The starts stop at the capacity.
  float *quads, *scores;
  Voter* voters;
  float *kept_quads, *kept_scores;
  WordBox* boxes;
  int64_t* counts;

  WS_HOST_DEVICE int64_t cell(int y, int x) const { return (int64_t{y} * width + x) * kCellChannels; }
  WS_HOST_DEVICE bool is_text(int y, int x) const { return geometry[cell(y, x)] > least_logit; }
};

WS_HOST_DEVICE void store_cell(const WordBoxProblem& problem, int y, int x, int64_t place) {
  constexpr float kMaxDistance = 640, kQuarterTurn = 1.57079633f;
  const auto channel = [&](int index) { return 1 / (1 + expf(-problem.geometry[problem.cell(y, x) + index])); };
  const float top = kMaxDistance * channel(1), bottom = kMaxDistance * channel(2);
  const float left = kMaxDistance * channel(3), right = kMaxDistance * channel(4);
  const Direction axis = axis_at((channel(5) - 0.5f) * kQuarterTurn);
  const auto at_x = static_cast<float>(kCellPixels * x), at_y = static_cast<float>(kCellPixels * y);
#pragma unroll
  for (int corner = 0; corner < 4; ++corner) {  // Clockwise from the top left.
    const float along = corner == 1 || corner == 2 ? right : -left, down = corner < 2 ? -top : bottom;
    problem.quads[place * 8 + 2 * corner] = at_x + along * axis.cosine - down * axis.sine;
    problem.quads[place * 8 + 2 * corner + 1] = at_y + along * axis.sine + down * axis.cosine;
  }
  problem.scores[place] = channel(0);
  problem.voters[place] = {at_x, left / (left + right)};
}

// Sums over cells. Corners are relative to those of the kept box.
struct Vote {
  Quad shift;
  float left_weight, right_weight, scores, cells;
};

// Of the cells near the kept box, every `step`th from `first` on.
WS_HOST_DEVICE Vote cast_votes(const WordBoxProblem& problem, const Quad& kept, int first, int step) {
  const float reach = hypotf(kept.x[3] - kept.x[0], kept.y[3] - kept.y[0]);
  const auto start_of_row = [&](float y) {
    return problem
        .row_starts[static_cast<int>(fminf(fmaxf(ceilf(y / kCellPixels), 0), static_cast<float>(problem.height)))];
  };
  const float left = least_of(kept.x) - reach, right = most_of(kept.x) + reach;
  const int end = start_of_row(most_of(kept.y) + reach);
  Vote vote{};
  for (int index = start_of_row(least_of(kept.y) - reach) + first; index < end; index += step) {
    const Voter voter = problem.voters[index];
    if (!(voter.x >= left && voter.x < right)) continue;
    const Quad quad = quad_at({problem.quads, DType::f32}, index);
    if (!overlap_above(kept, quad, problem.iou_threshold)) continue;
    const float score = problem.scores[index];
    const float for_left = score * (1 - voter.along) * (1 - voter.along), for_right = score * voter.along * voter.along;
#pragma unroll
    for (int corner = 0; corner < 4; ++corner) {
      const float weight = corner == 1 || corner == 2 ? for_right : for_left;
      vote.shift.x[corner] += weight * (quad.x[corner] - kept.x[corner]);
      vote.shift.y[corner] += weight * (quad.y[corner] - kept.y[corner]);
    }
    vote.left_weight += for_left;
    vote.right_weight += for_right;
    vote.scores += score;
    vote.cells += 1;
  }
  return vote;
}

// The box runs from the middle of the left side to the middle of the right one.
WS_HOST_DEVICE WordBox elected_box(Quad quad, const Vote& vote) {
#pragma unroll
  for (int corner = 0; corner < 4; ++corner) {
    const float weight = greater(corner == 1 || corner == 2 ? vote.right_weight : vote.left_weight, 1e-20f);
    quad.x[corner] += vote.shift.x[corner] / weight;
    quad.y[corner] += vote.shift.y[corner] / weight;
  }
  const auto along = [](const float(&v)[4]) { return ((v[1] - v[0]) + (v[2] - v[3])) / 2; };
  const auto across = [](const float(&v)[4]) { return ((v[3] - v[0]) + (v[2] - v[1])) / 2; };
  const auto centre = [](const float(&v)[4]) { return (v[0] + v[1] + v[2] + v[3]) / 4; };
  const float width = hypotf(along(quad.x), along(quad.y));
  return {centre(quad.x),
          centre(quad.y),
          width,
          fabsf(along(quad.x) * across(quad.y) - along(quad.y) * across(quad.x)) / greater(width, 1e-20f),
          atan2f(along(quad.y), along(quad.x)),
          vote.scores / greater(vote.cells, 1.0f)};
}

namespace cpu {
void collect_text_cells(const Queue& queue, const WordBoxProblem& problem);
void elect_word_boxes(const Queue& queue, const WordBoxProblem& problem);
}  // namespace cpu

namespace cuda {
void collect_text_cells(const Queue& queue, const WordBoxProblem& problem);
void elect_word_boxes(const Queue& queue, const WordBoxProblem& problem);
}  // namespace cuda

}  // namespace ws
