#include "runtime/host_values.h"

namespace ws {

HostBytes evaluate_on_host(const Layer& layer, std::span<const TensorType> inputs, TensorType& output) {
  require(output.shape.count() <= kMaxHostValues, "planning needs {} values, expected at most 2^28", output.shape);
  const auto words = [](size_t bytes) { return bytes / sizeof(int64_t) + 1; };
  const Device host;
  std::vector<View> views;
  for (const TensorType& input : inputs) views.push_back({const_cast<void*>(input.values), input.dtype, input.shape});
  const std::shared_ptr<int64_t[]> result(new int64_t[words(output.shape.count() * size_of(output.dtype))]);
  std::vector<std::byte> scratch(layer.scratch_bytes(host, inputs));
  const View view{result.get(), output.dtype, output.shape};
  layer.run_all({.device = host, .scratch = scratch}, views, {&view, 1});
  output.values = result.get();
  return result;
}

std::span<const int64_t> known_integers(std::string_view name, const TensorType& input) {
  require(input.dtype == DType::i64 && input.shape.rank() <= 1, "{} is {} {}, expected a list of integers", name,
          name_of(input.dtype), input.shape);
  return {static_cast<const int64_t*>(input.values), static_cast<size_t>(input.shape.count())};
}

std::vector<TensorType> types_of(std::span<const View> views) {
  std::vector<TensorType> types;
  types.reserve(views.size());
  for (const View& view : views) types.push_back({view.dtype, view.shape, view.data});
  return types;
}

}  // namespace ws
