// What every C call needs: the exception barrier, and checked conversions of its arguments.
#pragma once

#include <algorithm>
#include <cstring>
#include <vector>

#include "api/warpsight.h"
#include "kernels/core/view.h"
#include "kernels/preprocess/image_view.h"

namespace ws::api {

// For use inside a catch block.
ws_status status_of_exception() noexcept;

template <class Body>
ws_status guarded(const Body& body) noexcept {
  try {
    body();
    return WS_OK;
  } catch (...) {
    return status_of_exception();
  }
}

template <class T>
T& deref(T* pointer, const char* name) {
  if (!pointer) fail(ErrorCode::invalid_argument, "{} is null", name);
  return *pointer;
}

inline std::string text(const char* pointer, const char* name) { return &deref(pointer, name); }

template <class T>
std::span<T> array(T* pointer, size_t count, const char* name) {
  return {count > 0 ? &deref(pointer, name) : nullptr, count};
}

// Sets *result to what `make` allocates, or to null if that fails.
template <class Handle, class Make>
ws_status create(Handle** result, const Make& make) noexcept {
  return guarded([&] {
    deref(result, "the result pointer") = nullptr;
    *result = make();
  });
}

// Takes the fields that the caller's version of the struct has. A newer caller may not use fields that we lack.
template <class Options>
Options read_options(const Options* given) {
  constexpr size_t kImplausible = 4096;
  Options options{};
  if (!given) return options;
  const size_t size = given->struct_size, known = std::min(size, sizeof(Options));
  require(size >= sizeof(size_t) && size < kImplausible, "struct_size is {}, expected the size of the options struct",
          size);
  const auto* bytes = reinterpret_cast<const char*>(given);
  if (std::any_of(bytes + known, bytes + size, [](char byte) { return byte != 0; })) {
    fail(ErrorCode::unsupported, "the options use fields that warpsight {} does not have", ws_version());
  }
  std::memcpy(&options, given, known);
  return options;
}

// A C enum may hold any int, so it is read as one.
template <class Enum, class CEnum>
Enum enum_from(const CEnum& field, CEnum last, const char* name) {
  int value = 0;
  static_assert(sizeof(field) == sizeof(value));
  std::memcpy(&value, &field, sizeof(value));
  require(value >= 0 && value <= static_cast<int>(last), "{} is {}, expected 0 to {}", name, value,
          static_cast<int>(last));
  return static_cast<Enum>(value);
}

Shape shape_from(const ws_shape& shape);
ws_shape shape_to_c(const Shape& shape);
View view_from(const ws_tensor& tensor);
// Null gives the view of a tensor that is left out.
View optional_view_from(const ws_tensor* tensor, const char* name);
ImageView image_from(const ws_image* image);

}  // namespace ws::api
