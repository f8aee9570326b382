#include "tests/support/tensors.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

namespace ws::testing {
namespace {

constexpr size_t kGuardBytes = 256;
constexpr std::byte kPoison{0xff};  // NaN in every float type, so a stray read shows in the result.

template <class Body>
void with_stored_type(DType dtype, const Body& body) {
  if (is_float(dtype)) return with_float_type(dtype, body);
  dtype == DType::u8 ? body(uint8_t{}) : body(int64_t{});
}

}  // namespace

Tensor random_tensor(const Shape& shape, uint32_t seed, DType dtype, double deviation) {
  std::mt19937_64 engine(seed);
  std::normal_distribution<double> normal;
  Tensor tensor(shape);
  for (double& value : tensor.values) value = normal(engine) * deviation;
  return rounded(std::move(tensor), dtype);
}

Tensor rounded(Tensor tensor, DType dtype) {
  with_float_type(dtype, [&]<class T>(T) {
    for (double& value : tensor.values) value = to_float(from_float<T>(static_cast<float>(value)));
  });
  return tensor;
}

double relative_error(const Tensor& actual, const Tensor& expected) {
  if (actual.shape != expected.shape) return INFINITY;
  double worst = 0, largest = 0;
  for (size_t i = 0; i < expected.values.size(); ++i) {
    const double difference = std::abs(actual.values[i] - expected.values[i]);
    if (!std::isfinite(difference)) return INFINITY;
    worst = std::max(worst, difference);
    largest = std::max(largest, std::abs(expected.values[i]));
  }
  return worst == 0 ? 0 : worst / largest;
}

double tolerance(DType dtype) { return dtype == DType::f32 ? 2e-5 : dtype == DType::f16 ? 0x1p-10 : 0x1p-7; }

Rig::Rig(const Device& device, bool misaligned)
    : stream_(create_stream(device)), queue_{.device = device, .stream = stream_.get()}, misaligned_(misaligned) {
  const int32_t clear = 0;
  queue_.overflow = reinterpret_cast<int32_t*>(allocate(&clear, sizeof(clear), 0));
}

std::byte* Rig::allocate(const void* contents, size_t bytes, size_t shift) {
  const size_t first = kGuardBytes + shift;
  std::vector<std::byte> image(first + bytes + kGuardBytes, kPoison);
  if (contents) std::memcpy(image.data() + first, contents, bytes);
  allocations_.push_back({Buffer::upload(queue_.device, image.data(), image.size()), first, bytes});
  return allocations_.back().buffer.data() + first;
}

void Rig::reserve_scratch(size_t bytes) { queue_.scratch = {allocate(nullptr, bytes, 0), bytes}; }

View Rig::input(const Tensor& tensor, DType dtype) {
  View view{nullptr, dtype, tensor.shape};
  if (tensor.empty()) return view;
  with_stored_type(dtype, [&]<class T>(T) {
    std::vector<T> stored(tensor.values.size());
    std::transform(tensor.values.begin(), tensor.values.end(), stored.begin(), [](double value) {
      if constexpr (std::is_integral_v<T>)
        return static_cast<T>(value);
      else
        return from_float<T>(static_cast<float>(value));
    });
    view.data = allocate(stored.data(), view.bytes(), misaligned_ ? sizeof(T) : 0);
  });
  return view;
}

View Rig::output(DType dtype, const Shape& shape) {
  return {allocate(nullptr, shape.count() * size_of(dtype), misaligned_ ? size_of(dtype) : 0), dtype, shape};
}

Tensor Rig::read(const ConstView& view) {
  Tensor tensor(view.shape);
  with_stored_type(view.dtype, [&]<class T>(T) {
    std::vector<T> stored(tensor.values.size());
    copy(queue_, stored.data(), view.data, view.bytes());
    wait(queue_);
    std::transform(stored.begin(), stored.end(), tensor.values.begin(), [](T value) {
      if constexpr (std::is_integral_v<T>)
        return static_cast<double>(value);
      else
        return static_cast<double>(to_float(value));
    });
  });
  for (const Guarded& allocation : allocations_) {
    std::byte guards[2 * kGuardBytes];
    const std::byte* first = allocation.buffer.data() + allocation.first;
    copy(queue_, guards, first - kGuardBytes, kGuardBytes);
    copy(queue_, guards + kGuardBytes, first + allocation.bytes, kGuardBytes);
    wait(queue_);
    require(std::count(std::begin(guards), std::end(guards), kPoison) == sizeof(guards),
            "a kernel wrote out of bounds");
  }
  return tensor;
}

bool Rig::overflowed() {
  int32_t flag = 0;
  copy(queue_, &flag, queue_.overflow, sizeof(flag));
  wait(queue_);
  return flag != 0;
}

}  // namespace ws::testing
