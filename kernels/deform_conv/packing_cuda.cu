// Plain weights into the layout of pack_rows, and sums of their gradient back.
#include "kernels/deform_conv/steps.h"
#include "kernels/device/hopper_plan.h"
#include "kernels/device/launch.cuh"
#include "kernels/device/values.cuh"

namespace ws::cuda {
namespace {

// From a depth in the order of pack_sampled_rows to one in the order (tap, channel).
__device__ __forceinline__ int plain_depth(const Bundles& bundles, int depth) {
  const int step = depth / kStepElements, place = depth % kStepElements;
  const int channel = place / 32 * 32 + place / 2 % 4 * 8 + place / 8 % 4 * 2 + place % 2;
  return step % bundles.taps * bundles.channels + step / bundles.taps * kStepElements + channel;
}

// A thread owns one chunk of the packed weights. Its scattered reads meet their neighbours' in L2.
template <class T, class Source>
__global__ void pack_chunks(const Bundles bundles, Packing packing, const Source* weights, int64_t chunks,
                            int32_t* overflow, T* packed) {
  constexpr int kWidth = kChunkElements<T>, kChunksPerStep = kStepBytes / kChunkBytes;
  const int64_t chunk = thread_in_grid();
  if (chunk >= chunks) return;
  const PackedSize size = packed_size(bundles, packing);
  const int64_t line = chunk / kChunksPerStep, all_columns = int64_t{bundles.count} * size.columns;
  const int bundle = static_cast<int>(line % all_columns) / size.columns;
  const int column = static_cast<int>(line % all_columns) % size.columns;
  const int64_t first_depth = (line / all_columns * kChunksPerStep + chunk % kChunksPerStep) * kWidth;
  Values<kWidth> values{};
#pragma unroll
  for (int i = 0; i < kWidth; ++i) {
    if (first_depth + i >= size.depth) continue;
    const int place = static_cast<int>(first_depth) + i;
    const int depth = packing == Packing::sampled ? plain_depth(bundles, place) : place;
    const int output = bundle * bundles.outputs + (packing == Packing::transposed ? depth : column);
    const int sample = packing == Packing::transposed ? column : depth;
    const int channel = sample % bundles.channels - bundles.first_channel(output);
    if (inside(channel, bundles.group_channels)) {
      values.at[i] = widen(weights[bundles.plain_index(output, channel, sample / bundles.channels)]);
    }
  }
  store_result(values, Activation::identity, overflow, packed + chunk * kWidth);
}

// A team of adjacent lanes owns one weight, and shares out its parts. Teams follow the order of the sums.
template <class T>
__global__ void add_parts(const Bundles bundles, const PartialSums sums, int team, int32_t* overflow, T* gradient) {
  const int64_t item = thread_in_grid() / team;
  const int member = thread_in_block() % team;
  const int index = static_cast<int>(lesser(item, bundles.plain_count() - 1)), line = index / bundles.group_channels;
  const int channel = index % bundles.group_channels, tap = line % bundles.taps, output = line / bundles.taps;
  const float* source = sums.data + int64_t{line} * bundles.channels + bundles.first_channel(output) + channel;
  float sum = 0;
  for (int64_t part = member; part < sums.parts; part += team) {
    sum += source[part * bundles.all_outputs() * bundles.depth()];
  }
  for (int distance = team / 2; distance > 0; distance /= 2) sum += __shfl_xor_sync(0xffffffffu, sum, distance);
  if (item != index || member != 0) return;
  store_result(Values<1>{sum}, Activation::identity, overflow, gradient + bundles.plain_index(output, channel, tap));
}

}  // namespace

size_t packed_bytes(DType dtype, const Bundles& bundles, Packing packing) {
  const PackedSize size = packed_size(bundles, packing);
  return (size_t{1} * step_count(dtype, size.depth) * bundles.count * size.columns + kMaxTileColumns) * kStepBytes;
}

void pack_plain(const Queue& queue, DType dtype, const Bundles& bundles, Packing packing, const ConstView& weight,
                void* packed) {
  const auto chunks = static_cast<int64_t>(packed_bytes(dtype, bundles, packing) / kChunkBytes);
  with_float_type(dtype, [&]<class T>(T) {
    const auto pack_from = [&]<class Source>(const Source* source) {
      launch(queue, thread_per_item(chunks), pack_chunks<T, Source>, bundles, packing, source, chunks, queue.overflow,
             static_cast<T*>(packed));
    };
    weight.dtype == DType::f32 ? pack_from(weight.as<float>()) : pack_from(weight.as<T>());
  });
}

void unpack_sums(const Queue& queue, const Bundles& bundles, const PartialSums& sums, const View& gradient) {
  const int team = sums.parts > 64 ? kWarpSize : 1;
  with_float_type(gradient.dtype, [&]<class T>(T) {
    launch(queue, thread_per_item(bundles.plain_count() * team), add_parts<T>, bundles, sums, team, queue.overflow,
           gradient.as<T>());
  });
}

}  // namespace ws::cuda
