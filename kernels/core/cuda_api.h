// What the library uses of the CUDA runtime, without CUDA's headers. Every failure is an Error.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>

namespace ws::cuda {

// Owns device memory, a stream, an event or an executable graph.
using Handle = std::unique_ptr<void, void (*)(void*)>;

struct Properties {
  std::string name;
  int major, minor, multiprocessors;
};

[[noreturn]] void missing();  // Only in a build without CUDA.

int device_count();  // Fails with the reason where there is none.
Properties properties(int index);
int switch_device(int index);  // Returns the device to restore, or -1 if nothing changed.
void restore_device(int index) noexcept;

Handle allocate(size_t bytes);
// Packs `rows` rows of `row_bytes`, which lie `source_stride` apart. Either side may be host memory.
void copy_rows(void* stream, void* target, const void* source, size_t row_bytes, size_t rows, size_t source_stride);
void zero(void* stream, void* target, size_t bytes);

Handle create_stream();
void wait(void* stream);

Handle record_event(void* stream);
double milliseconds_between(void* first_event, void* second_event);  // Waits for the second.

// Records what `work` puts on `stream`, without running it.
Handle capture(void* stream, const std::function<void()>& work);
void replay(void* stream, void* graph);

// NVTX ranges, which Nsight shows on its timeline.
void push_range(const char* name);
void pop_range();

}  // namespace ws::cuda
