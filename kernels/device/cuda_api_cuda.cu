#include <nvtx3/nvToolsExt.h>

#include "kernels/core/cuda_api.h"
#include "kernels/device/launch.cuh"

namespace ws::cuda {
namespace {

cudaStream_t as_stream(void* stream) { return static_cast<cudaStream_t>(stream); }

}  // namespace

int device_count() {
  int count = 0, driver = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && count > 0) return count;
  cudaGetLastError();
  cudaDriverGetVersion(&driver);
  if (driver == 0) fail(ErrorCode::no_device, "no GPU: this machine has no NVIDIA driver");
  if (status == cudaSuccess || status == cudaErrorNoDevice || status == cudaErrorStubLibrary) {
    fail(ErrorCode::no_device, "no GPU: the NVIDIA driver shows none");
  }
  fail(ErrorCode::unsupported, "the GPU cannot be used: {}", cudaGetErrorString(status));
}

Properties properties(int index) {
  cudaDeviceProp device{};
  check(cudaGetDeviceProperties(&device, index), "describe the GPU");
  return {device.name, device.major, device.minor, device.multiProcessorCount};
}

int switch_device(int index) {
  int previous = 0;
  check(cudaGetDevice(&previous), "find the current GPU");
  if (previous == index) return -1;
  check(cudaSetDevice(index), "select the GPU");
  return previous;
}

void restore_device(int index) noexcept { cudaSetDevice(index); }

Handle allocate(size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes), fmt::format("allocate {} bytes", bytes).c_str());
  return {memory, [](void* pointer) { cudaFree(pointer); }};
}

void copy_rows(void* stream, void* target, const void* source, size_t row_bytes, size_t rows, size_t source_stride) {
  check(source_stride == row_bytes
            ? cudaMemcpyAsync(target, source, row_bytes * rows, cudaMemcpyDefault, as_stream(stream))
            : cudaMemcpy2DAsync(target, row_bytes, source, source_stride, row_bytes, rows, cudaMemcpyDefault,
                                as_stream(stream)),
        "copy memory");
}

void zero(void* stream, void* target, size_t bytes) {
  check(cudaMemsetAsync(target, 0, bytes, as_stream(stream)), "clear memory");
}

Handle create_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
  return {stream, [](void* pointer) { cudaStreamDestroy(as_stream(pointer)); }};
}

void wait(void* stream) { check(cudaStreamSynchronize(as_stream(stream)), "finish its work"); }

Handle record_event(void* stream) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreate(&event), "create an event");
  Handle owner(event, [](void* pointer) { cudaEventDestroy(static_cast<cudaEvent_t>(pointer)); });
  check(cudaEventRecord(event, as_stream(stream)), "record an event");
  return owner;
}

double milliseconds_between(void* first_event, void* second_event) {
  float milliseconds = 0;
  check(cudaEventSynchronize(static_cast<cudaEvent_t>(second_event)), "finish its work");
  check(cudaEventElapsedTime(&milliseconds, static_cast<cudaEvent_t>(first_event),
                             static_cast<cudaEvent_t>(second_event)),
        "read a timer");
  return milliseconds;
}

Handle capture(void* stream, const std::function<void()>& work) {
  // Thread-local, so that the host's other threads may go on allocating meanwhile.
  check(cudaStreamBeginCapture(as_stream(stream), cudaStreamCaptureModeThreadLocal), "begin a capture");
  std::exception_ptr failure;
  try {
    work();
  } catch (...) {
    failure = std::current_exception();  // The stream has to leave capture first.
  }
  cudaGraph_t graph = nullptr;
  const cudaError_t ended = cudaStreamEndCapture(as_stream(stream), &graph);
  const Handle owner(graph, [](void* pointer) { cudaGraphDestroy(static_cast<cudaGraph_t>(pointer)); });
  if (failure) std::rethrow_exception(failure);
  check(ended, "end a capture");
  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiateWithFlags(&executable, graph, 0), "instantiate a graph");
  return {executable, [](void* pointer) { cudaGraphExecDestroy(static_cast<cudaGraphExec_t>(pointer)); }};
}

void replay(void* stream, void* graph) {
  check(cudaGraphLaunch(static_cast<cudaGraphExec_t>(graph), as_stream(stream)), "launch a graph");
}

void push_range(const char* name) { nvtxRangePushA(name); }
void pop_range() { nvtxRangePop(); }

}  // namespace ws::cuda
