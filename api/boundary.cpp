#include "api/boundary.h"

#include <filesystem>
#include <new>

namespace ws::api {
namespace {

// Of fixed size, so that reporting a lack of memory needs none.
thread_local char last_error[2048];

ws_status report(ws_status status, std::string_view message) {
  message = message.substr(0, sizeof(last_error) - 1);
  // Names from files end up in messages, and must not break the line or steer a terminal.
  *std::replace_copy_if(
      message.begin(), message.end(), last_error, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?') = 0;
  return status;
}

}  // namespace

ws_status status_of_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return report(static_cast<ws_status>(error.code()), error.what());
  } catch (const std::bad_alloc&) {
    return report(WS_ERROR_OUT_OF_MEMORY, "out of memory");
  } catch (const std::filesystem::filesystem_error& error) {
    return report(WS_ERROR_IO, error.what());
  } catch (const std::exception& error) {
    return report(WS_ERROR_INTERNAL, error.what());
  } catch (...) {
    return report(WS_ERROR_INTERNAL, "an unknown exception");
  }
}

Shape shape_from(const ws_shape& shape) {
  static_assert(WS_MAX_RANK == Shape::kMaxRank);
  require(shape.rank >= 0 && shape.rank <= WS_MAX_RANK, "rank is {}, expected 0 to {}", shape.rank, WS_MAX_RANK);
  return Shape(std::span(shape.sizes, shape.rank));
}

ws_shape shape_to_c(const Shape& shape) {
  ws_shape result{shape.rank()};
  std::copy(shape.sizes().begin(), shape.sizes().end(), result.sizes);
  return result;
}

View view_from(const ws_tensor& tensor) {
  return {tensor.data, enum_from<DType>(tensor.dtype, WS_I64, "dtype"), shape_from(tensor.shape)};
}

View optional_view_from(const ws_tensor* tensor, const char* name) {
  if (!tensor) return {};
  const View view = view_from(*tensor);
  require_tensor(name, view, view.dtype, view.shape);
  return view;
}

ImageView image_from(const ws_image* image) {
  const ws_image& given = deref(image, "image");
  ImageView view{given.pixels, given.height, given.width, given.row_bytes,
                 enum_from<PixelFormat>(given.format, WS_GREY, "pixel format")};
  if (view.row_bytes == 0) view.row_bytes = int64_t{view.width} * view.pixel_bytes();
  require_valid(view);
  return view;
}

}  // namespace ws::api

const char* ws_version() { return WARPSIGHT_VERSION; }

const char* ws_last_error() { return ws::api::last_error; }
