#pragma once

#include <type_traits>

#include "kernels/core/dtype.h"
#include "kernels/core/shape.h"

namespace ws {

// A dense tensor that someone else owns. An optional tensor that is left out has null data.
template <class Void>
struct BasicView {
  Void* data = nullptr;
  DType dtype = DType::f32;
  Shape shape;

  size_t bytes() const { return static_cast<size_t>(shape.count()) * size_of(dtype); }

  template <class T>
  auto* as() const {
    return static_cast<std::conditional_t<std::is_const_v<Void>, const T, T>*>(data);
  }

  template <class Other>
  requires std::is_convertible_v<Void*, Other*>
  operator BasicView<Other>() const { return {data, dtype, shape}; }
};

using View = BasicView<void>;
using ConstView = BasicView<const void>;

// Checks type and shape, and that the data is there and aligned to its element.
inline void require_tensor(std::string_view name, const ConstView& view, DType dtype, const Shape& shape) {
  require(view.dtype == dtype && view.shape == shape, "{} is {} {}, expected {} {}", name, name_of(view.dtype),
          view.shape, name_of(dtype), shape);
  require(view.data || shape.count() == 0, "{} has null data", name);
  require(reinterpret_cast<uintptr_t>(view.data) % size_of(dtype) == 0, "{} is not aligned to its {}-byte elements",
          name, size_of(dtype));
}

inline void require_floats(std::string_view name, const ConstView& view) {
  require(is_float(view.dtype), "{} is {}, expected f32, f16 or bf16", name, name_of(view.dtype));
  require_tensor(name, view, view.dtype, view.shape);
}

}  // namespace ws
