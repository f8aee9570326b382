#include "kernels/gather/gather.h"

#include <vector>

namespace ws {
namespace {

void move_indexed(const Queue& queue, const IndexedParams& params, bool scatters, const ConstView& data,
                  const ConstView& indices, const ConstView& picked) {
  require_tensor("data", data, data.dtype, data.shape);
  require_tensor("indices", indices, DType::i64, indices.shape);
  require_tensor(scatters ? "updates" : "output", picked, data.dtype,
                 gathered_shape(params, data.shape, indices.shape));
  if (picked.shape.count() == 0) return;
  const bool per_element = params.indexing == Indexing::elements;
  (queue.is_cuda() ? cuda::move_indexed : cpu::move_indexed)(
      queue, {scatters, per_element, static_cast<int>(size_of(data.dtype)), const_cast<void*>(data.data),
              const_cast<void*>(picked.data), indices.as<int64_t>(), split_at(data.shape, params.axis, params.axis + 1),
              per_element ? indices.shape[params.axis] : indices.shape.count(), picked.shape.count()});
}

}  // namespace

Shape gathered_shape(const IndexedParams& params, const Shape& data, const Shape& indices) {
  const int axis = params.axis;
  require(axis >= 0 && axis < data.rank(), "the data is {}, which has no axis {}", data, axis);
  if (params.indexing == Indexing::elements) {
    require(indices.rank() == data.rank() && with_size(indices, axis, data[axis]) == data,
            "the indices are {}, expected the data's shape {} along the other axes", indices, data);
    return indices;
  }
  std::vector<int64_t> sizes(data.sizes().begin(), data.sizes().end());
  sizes.insert(sizes.erase(sizes.begin() + axis), indices.sizes().begin(), indices.sizes().end());
  return Shape(sizes);
}

void gather(const Queue& queue, const IndexedParams& params, const ConstView& data, const ConstView& indices,
            const View& output) {
  move_indexed(queue, params, false, data, indices, output);
}

void scatter(const Queue& queue, const IndexedParams& params, const View& data, const ConstView& indices,
             const ConstView& updates) {
  move_indexed(queue, params, true, data, indices, updates);
}

}  // namespace ws
