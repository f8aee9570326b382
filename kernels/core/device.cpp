#include "kernels/core/device.h"

#include <charconv>
#include <cstdlib>

#include "kernels/core/cuda_api.h"
#include "kernels/core/error.h"
#include "kernels/cpu/parallel.h"

namespace ws {
namespace {

constexpr int kMaxThreads = 1024;

Device cuda_device(int index) {
  const int count = cuda::device_count();
  if (index >= count) fail(ErrorCode::no_device, "cuda:{} was asked for, but this machine has {} GPU(s)", index, count);
  const cuda::Properties gpu = cuda::properties(index);
  if (gpu.major < 8) {
    fail(ErrorCode::unsupported, "{} has compute capability {}.{}, and warpsight needs 8.0 or later", gpu.name,
         gpu.major, gpu.minor);
  }
  Device device{index, gpu.multiprocessors};
  const char* hopper = std::getenv("WARPSIGHT_HOPPER");  // NOLINT(concurrency-mt-unsafe): nothing here sets it.
  device.hopper = hopper && std::string_view(hopper) == "1" && has_hopper_path(device);
  return device;
}

int parse_cuda_index(std::string_view request) {
  if (request == "cuda") return 0;
  if (request.starts_with("cuda:")) {
    int index = -1;
    const char* end = request.data() + request.size();
    if (std::from_chars(request.data() + 5, end, index).ptr == end && index >= 0) return index;
  }
  fail(ErrorCode::invalid_argument, "device is \"{}\", expected auto, cpu, cuda or cuda:N", request);
}

}  // namespace

std::string Device::name() const { return is_cuda() ? fmt::format("cuda:{}", cuda_index) : "cpu"; }

Device cpu_device(int threads) {
  require(threads >= 0 && threads <= kMaxThreads, "threads is {}, expected 0 to {}", threads, kMaxThreads);
  return {-1, threads > 0 ? threads : cpu::default_threads()};
}

bool has_hopper_path(const Device& device) {
  if (!WS_BUILDS_SM90A || !device.is_cuda()) return false;
  const cuda::Properties gpu = cuda::properties(device.cuda_index);
  return gpu.major == 9 && gpu.minor == 0;
}

DeviceChoice choose_device(std::string_view request, int threads) {
  const Device cpu = cpu_device(threads);
  if (request == "cpu") return {cpu, {}};
  if (request != "auto") return {cuda_device(parse_cuda_index(request)), {}};
  try {
    return {cuda_device(0), {}};
  } catch (const Error& error) {
    return {cpu, error.code() == ErrorCode::no_device ? "" : error.what()};
  }
}

DeviceScope::DeviceScope(const Device& device) {
  if (device.is_cuda()) previous_ = cuda::switch_device(device.cuda_index);
}

DeviceScope::~DeviceScope() {
  if (previous_ >= 0) cuda::restore_device(previous_);
}

}  // namespace ws
