// The backward steps that visit samples. The input's gradient is gathered, not scattered: a chunk's samples are sorted
// by cell, and each pixel then sums the four cells that touch it. That needs no atomics, and so repeats bit for bit.
#include <bit>

#include "kernels/deform_conv/sampling.cuh"
#include "kernels/deform_conv/steps.h"
#include "kernels/device/sort.h"

namespace ws::cuda {
namespace {

// Samples are numbered within their chunk as the mask's values are.
struct SamplePlace {
  int local_row, row, offset_group, tap;
  Pixel pixel;

  __device__ __forceinline__ SamplePlace(const BackwardProblem& problem, int sample) {
    const int line = sample / problem.bundles.taps;
    tap = sample % problem.bundles.taps;
    offset_group = line % problem.deform.offset_groups;
    local_row = line / problem.deform.offset_groups;
    row = problem.chunk.first_row + local_row;
    pixel = pixel_at(row, problem.deform.conv.out);
  }

  template <class T>
  __device__ __forceinline__ DeformedPosition position(const DeformProblem& deform) const {
    return deformed_position(deform, row, pixel, deform_tap(deform.conv.window, tap, offset_group),
                             OffsetReader<T>{deform.f32_offsets});
  }

  template <class T>
  __device__ __forceinline__ BilinearSample sample(const DeformProblem& deform) const {
    const DeformedPosition at = position<T>(deform);
    return bilinear_sample(at.y, at.x, at.mask, deform.conv.in);
  }

  // Where the columns have this sample's first channel. A chunk has fewer than 2^31 columns.
  __device__ __forceinline__ int first_column(const BackwardProblem& problem) const {
    return local_row * problem.row_columns() + tap * problem.bundles.channels;
  }
};

__device__ __forceinline__ int column_of_channel(const Bundles& bundles, int channel) {
  return channel / bundles.channels * bundles.depth() + channel % bundles.channels;
}

__device__ __forceinline__ int64_t cell_at(const DeformProblem& deform, int image, int offset_group, int top,
                                           int left) {
  const MapSize& in = deform.conv.in;
  return ((int64_t{image} * deform.offset_groups + offset_group) * (in.height + 1) + top + 1) * (in.width + 1) + left +
         1;
}

// The samples of cell c are those from starts[c] to starts[c + 1], in the order of the rows.
struct CellLists {
  int samples, sample_bits;  // A key is a cell above a sample's number.
  int64_t cells;             // Samples that miss the image go to one more.
  int* starts;
  int* columns;
  float* weights;  // [corner][sample]
};

struct ListScratch {
  ListScratch(int64_t samples, int64_t cells, std::span<std::byte> scratch = {})
      : carver(scratch),
        keys{carver.take<uint64_t>(samples), carver.take<uint64_t>(samples)},
        lists{static_cast<int>(samples),
              static_cast<int>(std::bit_width(static_cast<uint64_t>(samples))),
              cells,
              carver.take<int>(cells + 1),
              carver.take<int>(samples),
              carver.take<float>(4 * samples)} {}

  Carver carver;
  uint64_t* keys[2];
  CellLists lists;
};

template <class T>
__global__ void make_keys(const BackwardProblem problem, const CellLists lists, uint64_t* keys) {
  if (thread_in_grid() >= lists.samples) return;
  const int number = static_cast<int>(thread_in_grid());
  const SamplePlace place(problem, number);
  const BilinearSample sample = place.sample<T>(problem.deform);
  const int64_t cell = sample.misses() ? lists.cells
                                       : cell_at(problem.deform, place.pixel.image - problem.chunk.first_image,
                                                 place.offset_group, sample.top, sample.left);
  keys[number] = static_cast<uint64_t>(cell) << lists.sample_bits | number;
}

// A thread fills one place of the sorted lists, and finds the start of one cell.
template <class T>
__global__ void fill_lists(const BackwardProblem problem, const CellLists lists, const uint64_t* sorted) {
  const int64_t index = thread_in_grid();
  if (index < lists.samples) {
    const SamplePlace place(problem, static_cast<int>(sorted[index] & ((uint64_t{1} << lists.sample_bits) - 1)));
    const BilinearSample sample = place.sample<T>(problem.deform);
    lists.columns[index] = place.first_column(problem);
#pragma unroll
    for (int64_t corner = 0; corner < 4; ++corner)
      lists.weights[corner * lists.samples + index] = sample.weight[corner];
  }
  if (index > lists.cells) return;
  int low = 0;
  for (int high = lists.samples; low < high;) {
    const int middle = low + (high - low) / 2;
    if (sorted[middle] < static_cast<uint64_t>(index) << lists.sample_bits) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  lists.starts[index] = low;
}

// A thread owns kWidth adjacent channels of one input pixel.
template <class T, int kWidth>
__global__ void gather_input_gradient(const BackwardProblem problem, const CellLists lists, int32_t* overflow) {
  const DeformProblem& deform = problem.deform;
  const MapSize& in = deform.conv.in;
  const int64_t first = thread_in_grid() * kWidth;
  if (first >= element_offset(in, problem.chunk.images, 0, 0)) return;
  const int channel = static_cast<int>(first % in.channels);
  const Pixel pixel = pixel_at(static_cast<int>(first / in.channels), in);
  const T* columns = static_cast<const T*>(problem.columns) + column_of_channel(problem.bundles, channel);
  const int offset_group = channel / (in.channels / deform.offset_groups);
  Values<kWidth> sums{};
  bool touched = false;
#pragma unroll
  for (int below = 0; below < 2; ++below) {
    // The pixel is a right corner in one cell and a left corner in the next, and their lists adjoin.
    const int* starts = lists.starts + cell_at(deform, pixel.image, offset_group, pixel.y - below, pixel.x - 1);
    const int begin = starts[0], middle = starts[1], end = starts[2];
    touched = touched || begin < end;
#pragma unroll 4
    for (int entry = begin; entry < end; ++entry) {
      const int64_t corner = 2 * below + (entry < middle ? 1 : 0);
      add_scaled(sums, load<kWidth>(columns + lists.columns[entry]), lists.weights[corner * lists.samples + entry]);
    }
  }
  if (!touched && !problem.chunk.opens && !problem.chunk.closes) return;
  if (!problem.chunk.opens) add_scaled(sums, load<kWidth>(problem.input_sums + first));
  if (problem.chunk.closes) {
    store_result(sums, Activation::identity, overflow, static_cast<T*>(problem.input_gradient) + first);
  } else {
    store(sums, problem.input_sums + first);
  }
}

template <class T>
__device__ __forceinline__ void store_slope(float value, const DeformProblem& deform, int32_t* overflow, void* tensor,
                                            int64_t index) {
  if (deform.f32_offsets) {
    static_cast<float*>(tensor)[index] = value;
  } else {
    store_result(Values<1>{value}, Activation::identity, overflow, static_cast<T*>(tensor) + index);
  }
}

// A team of adjacent lanes owns one sample, and shares out its channels.
template <class T, int kWidth>
__global__ void resample_columns(const BackwardProblem problem, int samples, int team, int32_t* overflow) {
  const DeformProblem& deform = problem.deform;
  const int member = thread_in_block() % team, shared = deform.conv.in.channels / deform.offset_groups;
  // Teams past the end stay for the shuffles.
  const bool live = thread_in_grid() / team < samples;
  const int number = live ? static_cast<int>(thread_in_grid() / team) : 0;
  const SamplePlace place(problem, number);
  const SlopedSample sample(place.position<T>(deform), deform.conv.in);
  const bool slopes = problem.offsets_gradient || problem.mask_gradient;
  T* columns = static_cast<T*>(problem.columns) + place.first_column(problem);
  float dots[4] = {};
  const int end = live ? (place.offset_group + 1) * shared : 0;
  for (int channel = place.offset_group * shared + member * kWidth; channel < end; channel += team * kWidth) {
    T* column = columns + column_of_channel(problem.bundles, channel);
    const Values<kWidth> gradient = slopes ? load<kWidth>(column) : Values<kWidth>{};
    Values<kWidth> blended{};
#pragma unroll
    for (int corner = 0; corner < 4; ++corner) {
      const auto values = load_corner<T, kWidth>(deform.conv, sample.unmasked, corner, place.pixel.image, channel);
      add_scaled(blended, values, sample.unmasked.weight[corner] * sample.mask);
#pragma unroll
      for (int i = 0; i < kWidth; ++i) dots[corner] += values.at[i] * gradient.at[i];
    }
    if (problem.keep_samples) store(blended, column);
  }
  if (!slopes) return;
  DeformedPosition slope = sample.gradient(dots);
  for (int distance = team / 2; distance > 0; distance /= 2) {
    slope.y += __shfl_xor_sync(0xffffffffu, slope.y, distance);
    slope.x += __shfl_xor_sync(0xffffffffu, slope.x, distance);
    slope.mask += __shfl_xor_sync(0xffffffffu, slope.mask, distance);
  }
  if (!live || member != 0) return;
  const int64_t index = int64_t{problem.chunk.first_row} * deform.offset_groups * problem.bundles.taps + number;
  if (problem.offsets_gradient) {
    store_slope<T>(slope.y, deform, overflow, problem.offsets_gradient, 2 * index);
    store_slope<T>(slope.x, deform, overflow, problem.offsets_gradient, 2 * index + 1);
  }
  if (problem.mask_gradient) store_slope<T>(slope.mask, deform, overflow, problem.mask_gradient, index);
}

int sample_count(const BackwardProblem& problem) {
  return problem.chunk.rows * problem.deform.offset_groups * problem.bundles.taps;
}

// Channels that always share a bundle and an offset group.
int channel_run(const BackwardProblem& problem) {
  return std::gcd(problem.bundles.channels, problem.deform.conv.in.channels / problem.deform.offset_groups);
}

}  // namespace

size_t input_gradient_scratch_bytes(const ChunkLimits& limits) {
  return ListScratch(limits.samples, limits.input_cells).carver.used_bytes() + sort_scratch_bytes(limits.samples);
}

void add_input_gradient(const Queue& queue, const BackwardProblem& problem) {
  const ConvProblem& conv = problem.deform.conv;
  const int64_t cells = problem.chunk.images * cells_per_image(conv.in, problem.deform.offset_groups);
  const ListScratch scratch(sample_count(problem), cells, queue.scratch);
  const CellLists& lists = scratch.lists;
  with_widest_access(
      conv.product.dtype, channel_run(problem), {problem.input_gradient}, [&]<class T, int kWidth>(T, Width<kWidth>) {
        launch(queue, thread_per_item(lists.samples), make_keys<T>, problem, lists, scratch.keys[0]);
        const SortBuffers buffers{{scratch.keys[0], scratch.keys[1]},
                                  queue.scratch.subspan(scratch.carver.used_bytes())};
        const int end_bit = lists.sample_bits + static_cast<int>(std::bit_width(static_cast<uint64_t>(cells)));
        const uint64_t* sorted = sort_keys(queue, buffers, lists.samples, lists.sample_bits, end_bit);
        launch(queue, thread_per_item(greater<int64_t>(lists.samples, cells + 1)), fill_lists<T>, problem, lists,
               sorted);
        launch(queue, thread_per_item(element_offset(conv.in, problem.chunk.images, 0, 0) / kWidth),
               gather_input_gradient<T, kWidth>, problem, lists, queue.overflow);
      });
}

void resample(const Queue& queue, const BackwardProblem& problem) {
  const ConvProblem& conv = problem.deform.conv;
  with_widest_access(
      conv.product.dtype, channel_run(problem), {conv.input}, [&]<class T, int kWidth>(T, Width<kWidth>) {
        // Eight lanes read a whole 128-byte line; more would only repeat the placing of the sample.
        const auto pieces = static_cast<unsigned>(conv.in.channels / problem.deform.offset_groups / kWidth);
        const int team = static_cast<int>(std::min(std::bit_floor(pieces), 8u)), samples = sample_count(problem);
        launch(queue, thread_per_item(int64_t{samples} * team), resample_columns<T, kWidth>, problem, samples, team,
               queue.overflow);
      });
}

}  // namespace ws::cuda
