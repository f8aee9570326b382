#include "kernels/core/buffer.h"

#include <sys/mman.h>

#include <cstdlib>

#include "kernels/core/arithmetic.h"
#include "kernels/core/queue.h"

namespace ws {
namespace {

cuda::Handle allocate_on_host(size_t bytes) {
  // Huge pages spare weights and activations most of their page faults and TLB misses.
  constexpr size_t kHugePage = size_t{2} << 20;
  const size_t alignment = bytes >= kHugePage ? kHugePage : Buffer::kAlignment;
  void* memory = std::aligned_alloc(alignment, round_up(bytes, alignment));
  if (!memory) fail(ErrorCode::out_of_memory, "out of memory: could not allocate {} bytes", bytes);
  if (alignment == kHugePage) madvise(memory, round_up(bytes, alignment), MADV_HUGEPAGE);
  return {memory, [](void* pointer) { std::free(pointer); }};
}

}  // namespace

Buffer::Buffer(const Device& device, size_t bytes) : bytes_(bytes) {
  if (bytes == 0) return;
  const DeviceScope scope(device);
  memory_ = device.is_cuda() ? cuda::allocate(bytes) : allocate_on_host(bytes);
}

Buffer Buffer::upload(const Device& device, const void* source, size_t bytes) {
  const DeviceScope scope(device);
  Buffer buffer(device, bytes);
  const cuda::Handle stream = create_stream(device);
  const Queue queue{.device = device, .stream = stream.get()};
  copy(queue, buffer.data(), source, bytes);
  wait(queue);
  return buffer;
}

cuda::Handle create_stream(const Device& device) {
  const DeviceScope scope(device);
  return device.is_cuda() ? cuda::create_stream() : cuda::Handle(nullptr, nullptr);
}

}  // namespace ws
