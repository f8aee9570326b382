// The emulated CUDA runtime. Work on a stream runs only when someone waits for it, so a missing wait reads stale data.
#include <cuda_runtime.h>
#include <fmt/core.h>

#include <chrono>
#include <map>
#include <mutex>
#include <set>
#include <vector>

struct SimtGraph {
  std::vector<std::function<void()>> work;
};

struct SimtStream {
  std::vector<std::function<void()>> work;
  SimtGraph* capture = nullptr;
  std::string fault;
};

struct SimtEvent {
  SimtStream* stream = nullptr;
  std::chrono::steady_clock::time_point time;
};

namespace {

constexpr std::align_val_t kAlignment{256};

struct Gpu {
  std::recursive_mutex mutex;
  std::map<const std::byte*, size_t> allocations;
  size_t allocated_bytes = 0;
  std::map<const void*, size_t> shared_limits;
  std::set<SimtStream*> streams;
  SimtStream* running = nullptr;
};

Gpu& gpu() {
  static Gpu state;
  return state;
}

thread_local std::string last_message;
thread_local bool capturing = false;

cudaError_t failure(cudaError_t status, std::string message) {
  last_message = std::move(message);
  return status;
}

void drain(SimtStream& stream) {
  gpu().running = &stream;
  for (const auto& work : std::exchange(stream.work, {})) {
    if (stream.fault.empty()) work();
  }
}

}  // namespace

namespace simt {

Settings& settings() {
  static Settings values;
  return values;
}

Counters& counters() {
  static Counters values;
  return values;
}

bool is_device_memory(const void* address, size_t bytes) {
  const auto* first = static_cast<const std::byte*>(address);
  auto found = gpu().allocations.upper_bound(first);
  if (found == gpu().allocations.begin()) return false;
  --found;
  return first + bytes <= found->first + found->second;
}

cudaError_t allow_shared_memory(const void* kernel, size_t bytes) {
  if (bytes > settings().max_shared_bytes) return failure(cudaErrorInvalidValue, "too much shared memory for this GPU");
  const std::lock_guard lock(gpu().mutex);
  gpu().shared_limits[kernel] = bytes;
  return cudaSuccess;
}

cudaError_t enqueue(cudaStream_t stream, std::function<void()> work) {
  const std::lock_guard lock(gpu().mutex);
  if (!gpu().streams.contains(stream)) return failure(cudaErrorInvalidValue, "work on the default or a dead stream");
  (stream->capture ? stream->capture->work : stream->work).push_back(std::move(work));
  return cudaSuccess;
}

cudaError_t launch(const cudaLaunchConfig_t& config, const void* kernel, std::function<void()> thread) {
  const std::lock_guard lock(gpu().mutex);
  const unsigned blocks = config.gridDim.x, threads = config.blockDim.x;
  const size_t shared = config.dynamicSmemBytes;
  if (blocks == 0 || blocks > INT32_MAX || threads == 0 || threads > 1024 ||
      shared > gpu().shared_limits.try_emplace(kernel, 48 << 10).first->second) {
    return failure(cudaErrorInvalidValue, fmt::format("invalid configuration: {} blocks, {} threads, {} shared bytes",
                                                      blocks, threads, shared));
  }
  ++counters().launches;
  return enqueue(config.stream, [=, thread = std::move(thread)] {
    if (gpu().running->fault.empty()) gpu().running->fault = run_grid(blocks, threads, shared, thread);
  });
}

}  // namespace simt

cudaError_t cudaGetLastError() { return cudaSuccess; }
const char* cudaGetErrorString(cudaError_t) { return last_message.c_str(); }
cudaError_t cudaDriverGetVersion(int* version) { return *version = 13000, cudaSuccess; }
cudaError_t cudaGetDeviceCount(int* count) { return *count = 1, cudaSuccess; }
cudaError_t cudaGetDevice(int* index) { return *index = 0, cudaSuccess; }
cudaError_t cudaSetDevice(int index) {
  return index == 0 ? cudaSuccess : failure(cudaErrorInvalidValue, "no such GPU");
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  const simt::Settings& settings = simt::settings();
  *properties = {"the emulator", settings.major, settings.minor, settings.multiprocessors};
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  const std::lock_guard lock(gpu().mutex);
  if (capturing) return failure(cudaErrorStreamCaptureUnsupported, "allocation during a capture");
  if (gpu().allocated_bytes + bytes > simt::settings().memory_bytes)
    return failure(cudaErrorMemoryAllocation, "out of memory");
  *pointer = std::memset(operator new(bytes, kAlignment), 0xff, bytes);
  gpu().allocations[static_cast<std::byte*>(*pointer)] = bytes;
  gpu().allocated_bytes += bytes;
  ++simt::counters().allocations;
  return cudaSuccess;
}

cudaError_t cudaFree(void* pointer) {
  const std::lock_guard lock(gpu().mutex);
  for (SimtStream* stream : gpu().streams) drain(*stream);
  gpu().allocated_bytes -= gpu().allocations.extract(static_cast<std::byte*>(pointer)).mapped();
  operator delete(pointer, kAlignment);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* target, const void* source, size_t bytes, cudaMemcpyKind, cudaStream_t stream) {
  return simt::enqueue(stream, [=] { std::memcpy(target, source, bytes); });
}

cudaError_t cudaMemcpy2DAsync(void* target, size_t target_stride, const void* source, size_t source_stride,
                              size_t row_bytes, size_t rows, cudaMemcpyKind, cudaStream_t stream) {
  return simt::enqueue(stream, [=] {
    for (size_t row = 0; row < rows; ++row) {
      std::memcpy(static_cast<char*>(target) + row * target_stride,
                  static_cast<const char*>(source) + row * source_stride, row_bytes);
    }
  });
}

cudaError_t cudaMemsetAsync(void* target, int value, size_t bytes, cudaStream_t stream) {
  const std::lock_guard lock(gpu().mutex);
  if (!simt::is_device_memory(target, bytes)) return failure(cudaErrorInvalidValue, "memset outside device memory");
  return simt::enqueue(stream, [=] { std::memset(target, value, bytes); });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  const std::lock_guard lock(gpu().mutex);
  gpu().streams.insert(*stream = new SimtStream);
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const std::lock_guard lock(gpu().mutex);
  drain(*stream);
  gpu().streams.erase(stream);
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const std::lock_guard lock(gpu().mutex);
  if (stream->capture) return failure(cudaErrorStreamCaptureUnsupported, "wait during a capture");
  ++simt::counters().waits;
  drain(*stream);
  return stream->fault.empty() ? cudaSuccess : failure(cudaErrorLaunchFailure, std::exchange(stream->fault, {}));
}

cudaError_t cudaEventCreate(cudaEvent_t* event) { return *event = new SimtEvent, cudaSuccess; }
cudaError_t cudaEventSynchronize(cudaEvent_t event) { return cudaStreamSynchronize(event->stream); }

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  const std::lock_guard lock(gpu().mutex);
  if (gpu().streams.contains(event->stream)) drain(*event->stream);
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  event->stream = stream;
  return simt::enqueue(stream, [=] { event->time = std::chrono::steady_clock::now(); });
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t first, cudaEvent_t second) {
  *milliseconds = std::chrono::duration<float, std::milli>(second->time - first->time).count();
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
  stream->capture = new SimtGraph;
  capturing = true;
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  *graph = std::exchange(stream->capture, nullptr);
  capturing = false;
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long) {
  return *executable = new SimtGraph(*graph), cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  const std::lock_guard lock(gpu().mutex);
  ++simt::counters().graph_launches;
  return simt::enqueue(stream, [graph = *executable] {
    for (const auto& work : graph.work) work();
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return delete graph, cudaSuccess; }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) { return cudaGraphDestroy(executable); }
