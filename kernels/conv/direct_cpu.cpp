// A group of output pixels times one panel is summed in registers. Each run of each window is found through a table:
// in the input, among the zeros, or in a patch if the border cuts it.
#include <utility>

#include "kernels/conv/direct.h"
#include "kernels/cpu/fetch.h"
#include "kernels/cpu/finish_rows.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/direct_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

// 24 sums where there are 32 vector registers, 12 where there are 16.
constexpr int kGroupRows = kLanes == 16 || HWY_ARCH_ARM_A64 ? 8 : 4;

struct GroupRuns {
  int runs, run;
  int64_t shift;  // Added to every start, so that one table serves a whole line of groups.
  const float* starts[kMaxDirectRuns][kGroupRows];
};

struct GroupTarget {
  float* data;
  int64_t stride;  // Folded results ignore it, and follow each other.
  int last_lanes;
  float floor;
};

template <int kFold>
HWY_INLINE Floats repeated(const float* source) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (kFold == 4) return hn::LoadDup128(Tag(), source);
  if constexpr (kFold == 2) {
    double pair;
    std::memcpy(&pair, source, sizeof(pair));
    return hn::BitCast(Tag(), hn::Set(hn::Repartition<double, Tag>(), pair));
  }
#endif
  return splat(*source);
}

// The sums of each kFold neighbouring lanes of kFold vectors.
template <int kFold>
HWY_INLINE Floats folded(const Floats* sums) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (kFold > 1) {
    const Floats low = folded<kFold / 2>(sums), high = folded<kFold / 2>(sums + kFold / 2);
    return hn::Add(hn::ConcatEven(Tag(), high, low), hn::ConcatOdd(Tag(), high, low));
  }
#endif
  return *sums;
}

template <int kRows, int kVectors, int kFold>
void multiply_runs(const GroupRuns& group, const float* panel, const GroupTarget& target) {
  Floats sums[kRows * kVectors];
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kVectors; ++i) sums[i] = load(panel + i % kVectors * kLanes);
  panel += kVectors * kLanes;
  const int64_t end = group.shift + group.run;
  int run = 0;
  do {
    const float* left[kRows];
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) left[row] = group.starts[run][row];
    int64_t depth = group.shift;
    do {
      Floats right[kVectors];
#pragma GCC unroll 3
      for (int v = 0; v < kVectors; ++v) right[v] = load(panel + v * kLanes);
#pragma GCC unroll 8
      for (int row = 0; row < kRows; ++row) {
        const Floats values = repeated<kFold>(left[row] + depth);
#pragma GCC unroll 3
        for (int v = 0; v < kVectors; ++v)
          sums[row * kVectors + v] = hn::MulAdd(values, right[v], sums[row * kVectors + v]);
      }
      panel += kVectors * kLanes;
    } while ((depth += kFold) < end);
  } while (++run < group.runs);

  const GroupTarget to = target;
  const FirstLanes last(to.last_lanes);
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kVectors / kFold; ++i) {
    const Floats values = at_least(folded<kFold>(sums + i * kFold), to.floor);
    if constexpr (kFold > 1) {
      store(values, to.data + i * kLanes);
    } else {
      float* place = to.data + i / kVectors * to.stride + i % kVectors * kLanes;
      i % kVectors + 1 < kVectors ? store(values, place) : last.write(values, place);
    }
  }
}

using MultiplyRuns = void (*)(const GroupRuns&, const float*, const GroupTarget&);

template <int kRows, int kFold>
constexpr MultiplyRuns kByVectors[] = {nullptr, multiply_runs<kRows, 1, kFold>, multiply_runs<kRows, 2, kFold>,
                                       multiply_runs<kRows, 3, kFold>};

HWY_INLINE const MultiplyRuns* products_for(int rows, int fold) {
  if (fold > 1) return fold == 2 ? kByVectors<kGroupRows, 2> : kByVectors<kGroupRows, 4>;
  if (rows > kGroupRows / 2) return kByVectors<kGroupRows, 1>;
  return rows > 1 ? kByVectors<kGroupRows / 2, 1> : kByVectors<1, 1>;
}

// Goes through the output pixels a group at a time.
class GroupWalk {
 public:
  GroupWalk(const ConvProblem& problem, const DirectLayout& layout, const float* zeros, const DirectTask& task)
      : input_(static_cast<const float*>(problem.input)),
        zeros_(zeros),
        patches_(task.patches),
        in_(problem.in),
        out_(problem.out),
        window_(problem.window),
        run_pixels_(layout.run_pixels) {
    if (is_pointwise(window_)) in_ = out_ = {1, 1, problem.product.rows, in_.channels};
    pixel_ = pixel_at(task.first_row, out_);
    group_.runs = layout.runs;
    group_.run = layout.run;
    int64_t* offset = run_offsets_;
    for (int y = 0; y < window_.y.size; ++y) {
      for (int x = 0; x < window_.x.size; x += run_pixels_) {
        *offset++ = element_offset(in_, 0, y * window_.y.dilation, x * window_.x.dilation);
      }
    }
  }

  HWY_INLINE const GroupRuns& next(int rows) {
    const int top = window_.y.origin(pixel_.y), left = window_.x.origin(pixel_.x);
    const bool regular = rows == kGroupRows && pixel_.x + kGroupRows <= out_.width && within(top, left) &&
                         within(top, left + (kGroupRows - 1) * window_.x.stride);
    const int64_t origin = element_offset(in_, pixel_.image, top, left);
    if (regular && table_origin_ >= 0) {
      group_.shift = origin - table_origin_;
      pixel_.x += kGroupRows - 1;
      advance(pixel_, out_);
    } else {
      fill_table(rows);
      table_origin_ = regular ? origin : -1;
    }
    return group_;
  }

 private:
  HWY_INLINE bool within(int top, int left) const {
    return top >= 0 && left >= 0 && top + window_.y.reach() <= in_.height && left + window_.x.reach() <= in_.width;
  }

  // The run from pixel x of a line, of which the border cuts some or all.
  HWY_INLINE const float* cut_run(const float* line, int x, float*& patch) const {
    const int first = std::max(x, 0), end = std::min(x + run_pixels_, in_.width), run = group_.run;
    if (first >= end) return zeros_;
    for (int i = 0; i < run; i += kLanes) store(zeros(), patch + i);
    convert(line + int64_t{first} * in_.channels, patch + (first - x) * in_.channels, (end - first) * in_.channels);
    return std::exchange(patch, patch + round_up(run, kLanes));
  }

  HWY_NOINLINE void fill_table(int rows) {
    const MapSize in = in_;
    const Window window = window_;
    const int across = run_pixels_ == 1 ? window.x.size : 1, last_x = in.width - run_pixels_;
    float* patch = patches_;
    Pixel pixel = pixel_;
    for (int row = 0; row < rows; ++row, advance(pixel, out_)) {
      if (const int top = window.y.origin(pixel.y), left = window.x.origin(pixel.x); within(top, left)) {
        const float* origin = input_ + element_offset(in, pixel.image, top, left);
        for (int run = 0; run < group_.runs; ++run) group_.starts[run][row] = origin + run_offsets_[run];
        continue;
      }
      int run = 0;
      for (int ky = 0, y = window.y.origin(pixel.y); ky < window.y.size; ++ky, y += window.y.dilation) {
        const float* line = inside(y, in.height) ? input_ + element_offset(in, pixel.image, y, 0) : nullptr;
        for (int kx = 0, x = window.x.origin(pixel.x); kx < across; ++kx, x += window.x.dilation) {
          group_.starts[run++][row] = !line                   ? zeros_
                                      : x >= 0 && x <= last_x ? line + int64_t{x} * in.channels
                                                              : cut_run(line, x, patch);
        }
      }
    }
    for (int run = 0; rows < kGroupRows && run < group_.runs; ++run) {
      std::fill(group_.starts[run] + rows, group_.starts[run] + kGroupRows, zeros_);
    }
    pixel_ = pixel;
    group_.shift = 0;
  }

  const float *input_, *zeros_;
  float* patches_;
  MapSize in_, out_;
  Window window_;
  int run_pixels_;
  Pixel pixel_;
  int64_t table_origin_ = -1;  // Of the table's first window, if all its windows are inside one line of the input.
  int64_t run_offsets_[kMaxDirectRuns];
  GroupRuns group_;
};

// For up to three outputs. An activation costs as much for one lane as for all, so results wait until they fill
// vectors.
void run_scant_task(GroupWalk& walk, const Finisher& finisher, int columns, int fold, const float* weights,
                    const DirectTask& task) {
  constexpr int kGatheredRows = 64, kMostColumns = 4;
  HWY_ALIGN float sums[kGroupRows * kLanes + kMostColumns], gathered[kGatheredRows * kMostColumns + kLanes] = {};
  const MultiplyRuns product = products_for(kGroupRows, fold)[1];
  const int stride = kLanes / fold;
  for (int first = task.first_row; first < task.end_row; first += kGatheredRows) {
    const int rows = std::min(kGatheredRows, task.end_row - first);
    for (int row = 0; row < rows; row += kGroupRows) {
      product(walk.next(std::min(kGroupRows, rows - row)), weights, {sums, stride, kLanes, kNoFloor});
      for (int i = 0; i < kGroupRows; ++i)
        std::memcpy(gathered + (row + i) * columns, sums + i * stride, sizeof(float) * kMostColumns);
    }
    finisher({gathered, columns, first, rows, 0, columns});
  }
}

void run_direct_task(const ConvProblem& problem, const DirectLayout& layout, const float* weights,
                     const DirectTask& task) {
  const Finisher finisher(DType::f32, problem.product.epilogue);
  const int64_t row_stride = finisher.epilogue.row_stride, row_bytes = row_stride * int64_t{sizeof(float)};
  const int columns = problem.out.channels, fold = layout.fold, vector_columns = kLanes / fold;
  GroupWalk walk(problem, layout, weights + layout.offset(layout.vectors), task);
  if (columns < std::min(4, vector_columns)) return run_scant_task(walk, finisher, columns, fold, weights, task);

  const bool plain =
      finisher.plain && (fold == 1 || (layout.vectors * vector_columns == columns && row_stride == columns));
  // Deeper products hide the wait for their results' memory.
  const bool fetch = layout.steps <= 32 && row_stride <= std::min(2 * columns, 128) &&
                     worth_fetching(problem.product.rows * row_bytes);
  const int narrow = layout.vectors / layout.panels, wide_panels = layout.vectors % layout.panels;
  const int first_vector = layout.first_vector(task.first_panel);
  HWY_ALIGN float sums[(kGroupRows * kMaxDirectVectors + 1) * kLanes];
  for (int row = task.first_row; row < task.end_row; row += kGroupRows) {
    const int rows = std::min(kGroupRows, task.end_row - row);
    const GroupRuns& group = walk.next(rows);
    const MultiplyRuns* products = products_for(rows, fold);
    if (fetch) fetch_ahead(finisher.place(row, 0), kGroupRows * row_bytes);
    for (int panel = task.first_panel, vector = first_vector; panel < task.end_panel; ++panel) {
      const int vectors = narrow + (panel < wide_panels), column = vector * kLanes, stride = vectors * vector_columns;
      if (plain && rows == kGroupRows) {
        products[vectors](
            group, weights + layout.offset(vector),
            {finisher.place(row, column), row_stride, columns - column - (vectors - 1) * kLanes, finisher.floor});
      } else {
        products[vectors](group, weights + layout.offset(vector), {sums, stride, kLanes, kNoFloor});
        finisher({sums, stride, row, rows, column, std::min(stride, columns - column)});
      }
      vector += vectors;
    }
  }
}

int direct_group_rows() { return kGroupRows; }

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {

HWY_EXPORT(run_direct_task);
HWY_EXPORT(direct_group_rows);

int direct_group_rows() { return HWY_DYNAMIC_DISPATCH(direct_group_rows)(); }

void run_direct_task(const ConvProblem& problem, const DirectLayout& layout, const float* weights,
                     const DirectTask& task) {
  HWY_DYNAMIC_DISPATCH(run_direct_task)(problem, layout, weights, task);
}

}  // namespace ws::cpu
#endif
