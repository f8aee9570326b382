// The steps of training.h that each back end supplies.
//
// The backward pass takes the output pixels ("rows") a chunk at a time, through one buffer of "columns", which is
// [row][bundle][tap][channel of the bundle] in the input's type:
//   1. columns = output gradient x transposed weights, on the tile engine: the gradient of every masked sample.
//   2. add_input_gradient spreads those over the input's pixels.
//   3. resample gives the gradients of offsets and mask, and overwrites the columns with the masked samples.
//   4. add_weight_gradient multiplies the transposed output gradient by them.
#pragma once

#include "kernels/core/carver.h"
#include "kernels/deform_conv/bundles.h"
#include "kernels/deform_conv/deform_conv.h"

namespace ws {

// The forward product has a column for each output; the backward one, for each tap and channel. `sampled` is
// `forward` in the order of pack_sampled_rows, for the Hopper path.
enum class Packing { forward, transposed, sampled };

struct PackedSize {
  int columns, depth;
};

WS_HOST_DEVICE PackedSize packed_size(const Bundles& bundles, Packing packing) {
  return packing != Packing::transposed ? PackedSize{bundles.outputs, bundles.depth()}
                                        : PackedSize{bundles.depth(), bundles.outputs};
}

// Whole images, or a part of one.
struct RowChunk {
  int first_row, rows;
  int first_image, images;
  bool opens, closes;  // Whether it has its images' first row, and their last.
};

// The most that any chunk of a call has.
struct ChunkLimits {
  int rows;
  int64_t samples, input_cells;
};

// A sample's cell is its offset group and top left corner, which may lie one pixel above or left of the image.
WS_HOST_DEVICE int64_t cells_per_image(const MapSize& in, int offset_groups) {
  return (in.height + int64_t{1}) * (in.width + 1) * offset_groups;
}

struct BackwardProblem {
  DeformProblem deform;
  Bundles bundles;
  RowChunk chunk;
  const void* output_gradient;  // From the chunk's first row.
  void* columns;
  void* input_gradient;  // From the chunk's first image.
  float* input_sums;     // For the chunk's images, and kept until they close. In f32, the same as input_gradient.
  void* offsets_gradient;
  void* mask_gradient;
  bool keep_samples;

  WS_HOST_DEVICE int row_columns() const { return bundles.count * bundles.depth(); }
};

// Sums over rows that are kept from chunk to chunk: [part][output][tap][channel of the bundle]. Parts are added last.
struct PartialSums {
  float* data;
  int parts;
};

// sums[j] += factors[row][j % channels] * values[row][j], for `repeats` times `channels` values of j.
struct RowSum {
  DType dtype;
  const void* factors;
  const void* values;  // Null for ones.
  int rows, channels, repeats;
  PartialSums sums;
};

// unpack_sums adds the parts, and stores the bundles' diagonals as plain weights. scale_columns is step 1 for depthwise
// f32 weights [tap][channel]; their step 4 is add_rows.
namespace cpu {
size_t packed_bytes(DType dtype, const Bundles& bundles, Packing packing);
void pack_plain(const Queue& queue, DType dtype, const Bundles& bundles, Packing packing, const ConstView& weight,
                void* packed);
void unpack_sums(const Queue& queue, const Bundles& bundles, const PartialSums& sums, const View& gradient);
void scale_columns(const Queue& queue, const BackwardProblem& problem, const float* weights);
void add_input_gradient(const Queue& queue, const BackwardProblem& problem);
void resample(const Queue& queue, const BackwardProblem& problem);
void add_weight_gradient(const Queue& queue, const BackwardProblem& problem, const PartialSums& sums);
void add_rows(const Queue& queue, const RowSum& sum);
size_t weight_gradient_scratch_bytes(const Bundles& bundles, const ChunkLimits& limits);
}  // namespace cpu

namespace cuda {
size_t packed_bytes(DType dtype, const Bundles& bundles, Packing packing);
void pack_plain(const Queue& queue, DType dtype, const Bundles& bundles, Packing packing, const ConstView& weight,
                void* packed);
void unpack_sums(const Queue& queue, const Bundles& bundles, const PartialSums& sums, const View& gradient);
void scale_columns(const Queue& queue, const BackwardProblem& problem, const float* weights);
void add_input_gradient(const Queue& queue, const BackwardProblem& problem);
void resample(const Queue& queue, const BackwardProblem& problem);
void add_weight_gradient(const Queue& queue, const BackwardProblem& problem, const PartialSums& sums);
void add_rows(const Queue& queue, const RowSum& sum);
size_t input_gradient_scratch_bytes(const ChunkLimits& limits);
int weight_gradient_parts(const Device& device, const Bundles& bundles);
}  // namespace cuda

}  // namespace ws
