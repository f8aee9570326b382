// Plain weights into the tile engine's panels, and sums of their gradient back. Both are permutations of single values,
// ordered so that each cache line is fetched once.
#include <atomic>
#include <cmath>

#include "kernels/cpu/parallel.h"
#include "kernels/cpu/tile_engine.h"
#include "kernels/deform_conv/steps.h"

namespace ws::cpu {
namespace {

// A word of a panel holds one or two Elements.
template <class Source, class Element>
struct Packer {
  static constexpr int kPerWord = std::is_same_v<Element, float> ? 1 : 2;

  Element value(int64_t index) const {
    if constexpr (std::is_same_v<Source, Element>) return weights[index];
    return from_float<Element>(to_float(weights[index]));
  }

  // The first column of a panel at one depth; the next column is kPerWord further.
  Element* line(int bundle, int panel, int depth) const {
    return packed + layout.offset(bundle, panel, depth / kPerWord) * kPerWord + depth % kPerWord;
  }

  // One vector's worth of outputs, at every depth.
  void pack_forward(int bundle, int first_column) const {
    const int columns = std::min(layout.format.lanes, bundles.outputs - first_column);
    const int panel = first_column / layout.format.width;
    const int64_t word_stride = int64_t{layout.panel_stride(panel)} * kPerWord;
    Element* origin = line(bundle, panel, 0) + first_column % layout.format.width * kPerWord;
    const int64_t output_stride = bundles.plain_index(1, 0, 0);
    for (int column = 0, run = 0; column < columns; column += run) {  // Outputs of one group.
      const int output = bundle * bundles.outputs + first_column + column, first = bundles.first_channel(output);
      run = std::min(columns - column, bundles.group_outputs - output % bundles.group_outputs);
      int64_t index = bundles.plain_index(output, 0, 0);
      for (int channel = first; channel < first + bundles.group_channels; ++channel) {
        for (int depth = channel; depth < bundles.depth(); depth += bundles.channels, ++index) {
          Element* target = origin + depth / kPerWord * word_stride + depth % kPerWord + column * kPerWord;
          for (int i = 0; i < run; ++i) target[i * kPerWord] = value(index + i * output_stride);
        }
      }
    }
  }

  // One output, which is one depth of every panel.
  void pack_transposed(int output) const {
    const int width = layout.format.width, first = bundles.first_channel(output), taps = bundles.taps;
    for (int tap = 0; tap < taps; ++tap) {
      for (int channel = 0, run = 0; channel < bundles.group_channels; channel += run) {
        const int column = tap * bundles.channels + first + channel;
        run = std::min(bundles.group_channels - channel, width - column % width);
        Element* target =
            line(output / bundles.outputs, column / width, output % bundles.outputs) + column % width * kPerWord;
        const int64_t index = bundles.plain_index(output, channel, tap);
        for (int i = 0; i < run; ++i) target[i * kPerWord] = value(index + int64_t{i} * taps);
      }
    }
  }

  void pack(int threads, Packing packing) const {
    const int lanes = layout.format.lanes, vectors = ceil_div(bundles.outputs, lanes);
    parallel_for(threads, int64_t{bundles.count} * vectors, [&](int64_t task, int) {
      const int bundle = static_cast<int>(task / vectors), first = static_cast<int>(task % vectors) * lanes;
      if (packing == Packing::forward) return pack_forward(bundle, first);
      for (int i = first; i < std::min(first + lanes, bundles.outputs); ++i) {
        pack_transposed(bundle * bundles.outputs + i);
      }
    });
  }

  Bundles bundles;
  PanelLayout layout;
  const Source* weights;
  Element* packed;
};

PanelLayout layout_of(DType dtype, const Bundles& bundles, Packing packing) {
  const PackedSize size = packed_size(bundles, packing);
  return {dtype, size.columns, size.depth};
}

template <class T>
T saturated(float sum, int32_t* overflow) {
  if (std::is_same_v<T, Half> && !(std::abs(sum) <= kHalfMax) && overflow) {
    std::atomic_ref(*overflow).store(1, std::memory_order_relaxed);
    sum = std::clamp(sum, -kHalfMax, kHalfMax);
  }
  return from_float<T>(sum);
}

}  // namespace

size_t packed_bytes(DType dtype, const Bundles& bundles, Packing packing) {
  return layout_of(dtype, bundles, packing).offset(bundles.count, 0) * sizeof(float);
}

void pack_plain(const Queue& queue, DType dtype, const Bundles& bundles, Packing packing, const ConstView& weight,
                void* packed) {
  const PanelLayout layout = layout_of(dtype, bundles, packing);
  const bool has_gaps = bundles.channels > bundles.group_channels || layout.columns % layout.format.lanes != 0 ||
                        packed_size(bundles, packing).depth % layout.per_word != 0;
  if (has_gaps) zero(queue, packed, packed_bytes(dtype, bundles, packing));
  with_float_type(weight.dtype, [&]<class Source>(Source) {
    const auto pack_as = [&]<class Element>(Element* target) {
      Packer<Source, Element>{bundles, layout, weight.as<Source>(), target}.pack(queue.device.workers, packing);
    };
    layout.operand == Operand::bf16_pair ? pack_as(static_cast<BFloat16*>(packed))
                                         : pack_as(static_cast<float*>(packed));
  });
}

void unpack_sums(const Queue& queue, const Bundles& bundles, const PartialSums& sums, const View& gradient) {
  const int64_t depth = bundles.depth(), part_values = bundles.all_outputs() * depth;
  with_float_type(gradient.dtype, [&]<class T>(T) {
    parallel_ranges(queue.device.workers, bundles.all_outputs(), depth, [&](int64_t first, int64_t end) {
      for (auto output = static_cast<int>(first); output < end; ++output) {
        float* total = sums.data + output * depth;
        for (int part = 1; part < sums.parts; ++part) {
          for (int64_t i = 0; i < depth; ++i) total[i] += total[part * part_values + i];
        }
        total += bundles.first_channel(output);
        T* target = gradient.as<T>() + bundles.plain_index(output, 0, 0);
        for (int channel = 0; channel < bundles.group_channels; ++channel) {
          for (int64_t i = channel; i < depth; i += bundles.channels)
            *target++ = saturated<T>(total[i], queue.overflow);
        }
      }
    });
  });
}

}  // namespace ws::cpu
