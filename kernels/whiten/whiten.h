// PCA whitening of f32 descriptors: output = L2(projection * (input - mean)). It is a product on the tile engine, with
// the mean folded into the bias.
#pragma once

#include "kernels/conv/filter.h"

namespace ws {

// `mean` is [in] and `projection` [out, in], on the host.
Filter pack_whitening(const Device& device, const ConstView& mean, const ConstView& projection);
// [rows, in] to [rows, out]. Scratch: conv_scratch_bytes.
void whiten(const Queue& queue, const Filter& whitening, const ConstView& input, const View& output);

}  // namespace ws
