// Shapes and their overlap, shared by the CPU and CUDA kernels. Every array index is a constant once the loops are
// unrolled, so on a GPU it all stays in registers.
#pragma once

#include <cmath>

#include "kernels/nms/nms.h"

namespace ws {

// An upright box around a shape, and the area of the shape itself. All zero for a shape that overlaps nothing.
struct Bounds {
  float left, top, right, bottom, area;
};

// Vertices are relative to the origin, so that a small shape far away keeps its precision.
struct alignas(16) Polygon {
  float x[4], y[4];
  float origin_x, origin_y;
};

struct Outline {
  Bounds bounds;
  Polygon polygon;  // Unused for upright boxes.
};

// The cap also keeps compilers from fusing the caller's product into the sum, which would differ between devices.
WS_HOST_DEVICE float iou_of(float intersection, float first_area, float second_area) {
  const float common = lesser(intersection, lesser(first_area, second_area));
  return common > 0 ? common / (first_area + second_area - common) : 0.0f;
}

// The IoU of upright boxes, and an upper limit on that of other shapes.
WS_HOST_DEVICE float bounds_iou(const Bounds& a, const Bounds& b) {
  const float width = lesser(a.right, b.right) - greater(a.left, b.left);
  const float height = lesser(a.bottom, b.bottom) - greater(a.top, b.top);
  return iou_of(greater(width, 0.0f) * greater(height, 0.0f), a.area, b.area);
}

WS_HOST_DEVICE Bounds upright_bounds(BoxForm form, float x1, float y1, float x2, float y2) {
  const float margin = form == BoxForm::inclusive_corners ? 1.0f : 0.0f;
  const bool swap_x = form == BoxForm::unordered_corners && x2 < x1;
  const bool swap_y = form == BoxForm::unordered_corners && y2 < y1;
  Bounds box{swap_x ? x2 : x1, swap_y ? y2 : y1, (swap_x ? x1 : x2) + margin, (swap_y ? y1 : y2) + margin};
  box.area = (box.right - box.left) * (box.bottom - box.top);
  return box.right > box.left && box.area > 0 && box.area < INFINITY ? box : Bounds{};
}

WS_HOST_DEVICE float least_of(const float (&v)[4]) { return lesser(lesser(v[0], v[1]), lesser(v[2], v[3])); }
WS_HOST_DEVICE float most_of(const float (&v)[4]) { return greater(greater(v[0], v[1]), greater(v[2], v[3])); }

WS_HOST_DEVICE Outline outline_of(const Polygon& polygon, float area) {
  // Moved outwards by more than the rounding of the sum.
  const auto edge = [](float origin, float offset, float outwards) {
    return origin + offset + outwards * 0x1p-22f * (fabsf(origin) + fabsf(offset));
  };
  const Bounds box{edge(polygon.origin_x, least_of(polygon.x), -1), edge(polygon.origin_y, least_of(polygon.y), -1),
                   edge(polygon.origin_x, most_of(polygon.x), 1), edge(polygon.origin_y, most_of(polygon.y), 1), area};
  const bool usable = area > 0 && area < INFINITY && (box.right - box.left) * (box.bottom - box.top) < INFINITY;
  return {usable ? box : Bounds{}, polygon};
}

struct Direction {
  float cosine, sine;
};

// Up to a half turn, which leaves a rectangle as it is. CUDA's sinf would need local memory for its range reduction.
WS_HOST_DEVICE Direction axis_at(float angle_rad) {
  constexpr double kPi = 3.14159265358979323846;
  const double reduced = angle_rad - kPi * rint(angle_rad * (1 / kPi)), square = reduced * reduced;
  double cosine = 1, sine = 1;
#pragma unroll
  for (int power = 14; power > 0; power -= 2) {
    cosine = 1 - cosine * square * (1.0 / (power * (power - 1)));
    sine = 1 - sine * square * (1.0 / (power * (power + 1)));
  }
  return {static_cast<float>(cosine), static_cast<float>(sine * reduced)};
}

WS_HOST_DEVICE Outline rotated_outline(float x, float y, float width, float height, float angle_rad) {
  if (!(width > 0 && fabsf(angle_rad) <= 0x1p30f)) return {};
  const Direction axis = axis_at(angle_rad);
  const float along_x = width / 2 * axis.cosine, along_y = -width / 2 * axis.sine;
  const float across_x = height / 2 * axis.sine, across_y = height / 2 * axis.cosine;
  return outline_of({{along_x + across_x, along_x - across_x, -along_x - across_x, across_x - along_x},
                     {along_y + across_y, along_y - across_y, -along_y - across_y, across_y - along_y},
                     x,
                     y},
                    width * height);
}

struct Quad {
  float x[4], y[4];
};

WS_HOST_DEVICE Quad quad_at(const AnyFloats& quads, int64_t row) {
  Quad quad{};
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    quad.x[i] = quads[row * 8 + 2 * i];
    quad.y[i] = quads[row * 8 + 2 * i + 1];
  }
  return quad;
}

WS_HOST_DEVICE Outline quad_outline(const Quad& quad) {
  Polygon p{{}, {}, quad.x[0], quad.y[0]};
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    p.x[i] = quad.x[i] - p.origin_x;
    p.y[i] = quad.y[i] - p.origin_y;
  }
  int left_turns = 0, right_turns = 0;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const int j = (i + 1) % 4, k = (i + 2) % 4;
    // Compared and not subtracted: a fused product would turn a straight corner into a slight bend.
    const float one = (p.x[j] - p.x[i]) * (p.y[k] - p.y[j]), other = (p.y[j] - p.y[i]) * (p.x[k] - p.x[j]);
    left_turns += one > other;
    right_turns += one < other;
  }
  const bool crosses = left_turns == 2 && right_turns == 2;
  return outline_of(p, crosses ? 0.0f : fabsf(p.x[2] * (p.y[3] - p.y[1]) - p.y[2] * (p.x[3] - p.x[1])) / 2);
}

WS_HOST_DEVICE Outline outline_at(BoxForm form, const AnyFloats& boxes, int64_t row) {
  if (form == BoxForm::quadrilateral) return quad_outline(quad_at(boxes, row));
  const int64_t at = row * coordinates_of(form);
  if (is_upright(form)) return {upright_bounds(form, boxes[at], boxes[at + 1], boxes[at + 2], boxes[at + 3])};
  return rotated_outline(boxes[at], boxes[at + 1], boxes[at + 2], boxes[at + 3],
                         form == BoxForm::rotated ? boxes[at + 4] : -boxes[at + 4]);
}

// An edge as a function of x.
struct Edge {
  float left, right, left_y, slope, sign;

  WS_HOST_DEVICE float at(float x) const { return left_y + (x - left) * slope; }
};

WS_HOST_DEVICE Edge edge_between(float x0, float y0, float x1, float y1) {
  const float slope = (y1 - y0) / (x1 - x0), finite_slope = fabsf(slope) < INFINITY ? slope : 0.0f;
  return x0 < x1 ? Edge{x0, x1, y0, finite_slope, 1} : Edge{x1, x0, y1, finite_slope, -1};
}

// The area between two edges, over the x that they share.
WS_HOST_DEVICE float area_between(const Edge& a, const Edge& b) {
  const float left = greater(a.left, b.left), right = lesser(a.right, b.right);
  if (!(left < right)) return 0;
  const float first = a.at(left) - b.at(left), last = a.at(right) - b.at(right);
  const float both = fabsf(first) + fabsf(last);
  const float lost_to_crossing = (first < 0) != (last < 0) ? fabsf(first) * (fabsf(last) / both) : 0.0f;
  return (right - left) * (both / 2 - lost_to_crossing);
}

// On any vertical line, intervals [a0, a1] and [b0, b1] share (|a0 - b1| + |a1 - b0| - |a0 - b0| - |a1 - b1|) / 2. So
// the intersection is half the signed sum of the areas between all pairs of edges. Unlike clipping, that takes no
// decision that coincident edges could upset, builds no list of vertices, and holds for concave shapes too.
WS_HOST_DEVICE float intersection_area(const Polygon& a, const Polygon& b) {
  Quad moved{};
  Edge edges[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    moved.x[i] = b.x[i] + (b.origin_x - a.origin_x);
    moved.y[i] = b.y[i] + (b.origin_y - a.origin_y);
    edges[i] = edge_between(a.x[i], a.y[i], a.x[(i + 1) % 4], a.y[(i + 1) % 4]);
  }
  float sum = 0;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const Edge other = edge_between(moved.x[i], moved.y[i], moved.x[(i + 1) % 4], moved.y[(i + 1) % 4]);
#pragma unroll
    for (const Edge& edge : edges) sum += edge.sign * other.sign * area_between(edge, other);
  }
  // What is left of terms that should cancel is not an overlap: shapes that are apart must pass a threshold of 0.
  const float width = lesser(most_of(a.x), most_of(moved.x)) - greater(least_of(a.x), least_of(moved.x));
  const float height = greater(most_of(a.y), most_of(moved.y)) - lesser(least_of(a.y), least_of(moved.y));
  return fabsf(sum) > 0x1p-20f * width * height ? fabsf(sum) / 2 : 0.0f;
}

WS_HOST_DEVICE float polygon_iou(const Polygon& a, float a_area, const Polygon& b, float b_area) {
  return iou_of(intersection_area(a, b), a_area, b_area);
}

}  // namespace ws
