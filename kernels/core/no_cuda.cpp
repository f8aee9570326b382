// In a build without CUDA, each folder's no_cuda.cpp stands in for its .cu files. No CUDA device can be chosen there,
// so only device_count and the profiler's ranges are ever called.
#include "kernels/core/cuda_api.h"
#include "kernels/core/error.h"

namespace ws::cuda {

void missing() { fail(ErrorCode::no_device, "no GPU: this warpsight was built without CUDA"); }

int device_count() { missing(); }
Properties properties(int) { missing(); }
int switch_device(int) { missing(); }
void restore_device(int) noexcept {}
Handle allocate(size_t) { missing(); }
void copy_rows(void*, void*, const void*, size_t, size_t, size_t) { missing(); }
void zero(void*, void*, size_t) { missing(); }
Handle create_stream() { missing(); }
void wait(void*) { missing(); }
Handle record_event(void*) { missing(); }
double milliseconds_between(void*, void*) { missing(); }
Handle capture(void*, const std::function<void()>&) { missing(); }
void replay(void*, void*) { missing(); }
void push_range(const char*) {}
void pop_range() {}

}  // namespace ws::cuda
