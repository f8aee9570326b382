#include "kernels/cpu/parallel.h"
#include "kernels/preprocess/geometry.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/preprocess/preprocess_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

// Floats for a line of pixels of up to four bytes, with room for a last whole vector.
int64_t line_floats(int width) { return round_up(int64_t{4} * width + 16, 16); }

// A triangle spans twice the shrink factor, and at least two inputs.
int64_t column_weight_count(int image_width, int output_width) { return int64_t{2} * (image_width + output_width); }

// Scratch holds each worker's two lines, then the output columns' spans, then their normalised weights.
size_t scratch_bytes(int threads, int image_width, int output_width) {
  return sizeof(float) * (threads * (line_floats(image_width) + line_floats(output_width)) +
                          column_weight_count(image_width, output_width)) +
         sizeof(TriangleSpan) * output_width;
}

TriangleSpan column_span(const PreprocessProblem& problem, int x) {
  return triangle_span(problem.part.left + x, problem.image.width, problem.part.width);
}

void fill_column_table(const PreprocessProblem& problem, TriangleSpan* spans, float* weights) {
  for (int x = 0; x < problem.filled_width(); ++x) {
    const TriangleSpan span = spans[x] = column_span(problem, x);
    float total = 0;
    for (int input = span.first; input < span.end; ++input) total += span.weight(input);
    for (int input = span.first; input < span.end; ++input) *weights++ = span.weight(input) / total;
  }
}

// Fills the stretch of `line` that the output draws on.
void filter_down(const PreprocessProblem& problem, int y, float* line) {
  const ImageView& image = problem.image;
  const TriangleSpan span = triangle_span(problem.part.top + y, image.height, problem.part.height);
  const int first = column_span(problem, 0).first * image.pixel_bytes();
  const int bytes = column_span(problem, problem.filled_width() - 1).end * image.pixel_bytes();
  float total = 0;
  for (int input = span.first; input < span.end; ++input) total += span.weight(input);
  for (int input = span.first; input < span.end; ++input) {
    const Floats weight = splat(span.weight(input) / total);
    const uint8_t* source = image.pixels + input * image.row_bytes;
    for (int i = first; i < bytes; i += kLanes) {
      const auto values =
          hn::PromoteTo(hn::Rebind<int32_t, Tag>(), load_lanes(hn::Rebind<uint8_t, Tag>(), source + i, bytes - i));
      store(hn::MulAdd(hn::ConvertTo(Tag(), values), weight, input == span.first ? zeros() : load(line + i)), line + i);
    }
  }
  std::fill_n(line + bytes, 3, 0.0f);
}

// A pixel is summed as four adjacent floats, whatever its own size: that is one short vector.
void filter_across(const PreprocessProblem problem, const TriangleSpan* spans, const float* weights, const float* line,
                   float* result) {
  const hn::CappedTag<float, 4> tag;
  const int pixel_bytes = problem.image.pixel_bytes();
  const int bytes[3] = {problem.image.byte_of(0), problem.image.byte_of(1), problem.image.byte_of(2)};
  for (int x = 0; x < problem.filled_width(); ++x, result += 3) {
    const int taps = spans[x].end - spans[x].first;
    const float* source = line + spans[x].first * pixel_bytes;
    float sums[4];
    for (size_t lane = 0; lane < 4; lane += hn::Lanes(tag)) {
      auto sum = hn::Zero(tag);
      for (int tap = 0; tap < taps; ++tap) {
        sum = hn::MulAdd(hn::LoadU(tag, source + tap * pixel_bytes + lane), hn::Set(tag, weights[tap]), sum);
      }
      hn::StoreU(sum, tag, sums + lane);
    }
    weights += taps;
    for (int colour = 0; colour < 3; ++colour)
      result[colour] = sums[bytes[colour]] * problem.scale[colour] + problem.shift[colour];
  }
}

// For an RGB line that keeps its width. Three vectors hold whole pixels, so scale and shift repeat with them.
void normalize_line(const PreprocessProblem& problem, const float* line, float* result) {
  float scales[3 * kLanes], shifts[3 * kLanes];
  for (int i = 0; i < 3 * kLanes; ++i) scales[i] = problem.scale[i % 3], shifts[i] = problem.shift[i % 3];
  for (int i = 0, phase = 0; i < 3 * problem.filled_width(); i += kLanes, phase = (phase + kLanes) % (3 * kLanes)) {
    store(hn::MulAdd(load(line + i), load(scales + phase), load(shifts + phase)), result + i);
  }
}

template <class T>
void store_line(const PreprocessProblem& problem, const float* line, int64_t y) {
  const int count = 3 * problem.width;
  T* target = static_cast<T*>(problem.output) + y * count;
  for (int i = 0; i < count; i += kLanes) {
    store_result(load(line + i, count - i), Activation::identity, problem.overflow, target + i, count - i);
  }
}

void preprocess_image(const Queue& queue, const PreprocessProblem& problem) {
  constexpr int kTaskLines = 16;
  const int threads = queue.device.workers;
  const int64_t input_floats = line_floats(problem.image.width),
                worker_floats = input_floats + line_floats(problem.width);
  auto* lines = reinterpret_cast<float*>(queue.scratch.data());
  auto* spans = reinterpret_cast<TriangleSpan*>(lines + threads * worker_floats);
  auto* weights = reinterpret_cast<float*>(spans + problem.width);
  const bool as_is = problem.image.format == PixelFormat::rgb && problem.image.width == problem.part.width;
  if (!as_is) fill_column_table(problem, spans, weights);
  parallel_for(threads, ceil_div(problem.height, kTaskLines), [&](int64_t task, int worker) {
    float *line = lines + worker * worker_floats, *result = line + input_floats;
    const int first = static_cast<int>(task) * kTaskLines;
    for (int y = first; y < std::min(problem.height, first + kTaskLines); ++y) {
      const int filled = y < problem.filled_height() ? problem.filled_width() : 0;
      if (filled > 0) {
        filter_down(problem, y, line);
        as_is ? normalize_line(problem, line + 3 * problem.part.left, result)
              : filter_across(problem, spans, weights, line, result);
      }
      std::fill(result + 3 * filled, result + 3 * problem.width, 0.0f);
      with_float_type(problem.dtype, [&]<class T>(T) { store_line<T>(problem, result, y); });
    }
  });
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {

HWY_EXPORT(scratch_bytes);
HWY_EXPORT(preprocess_image);

size_t preprocess_scratch_bytes(const Device& device, int image_width, int output_width) {
  return HWY_DYNAMIC_DISPATCH(scratch_bytes)(device.workers, image_width, output_width);
}

void preprocess(const Queue& queue, const PreprocessProblem& problem) {
  HWY_DYNAMIC_DISPATCH(preprocess_image)(queue, problem);
}

}  // namespace ws::cpu
#endif
