#include "api/boundary.h"
#include "nets/image/decode.h"
#include "runtime/file.h"

using namespace ws;
using namespace ws::api;

namespace {

struct OwnedImage : ws_image {
  explicit OwnedImage(Image decoded)
      : ws_image{decoded.pixels.get(), decoded.width, decoded.height, decoded.view().row_bytes, WS_RGB},
        image(std::move(decoded)) {}

  Image image;
};

}  // namespace

ws_status ws_image_load(const char* path, ws_image** image) {
  return create(image, [&] {
    const SharedBytes file = map_file(text(path, "path"));
    return new OwnedImage(concerning(path, [&] { return decode_image(file.bytes); }));
  });
}

ws_status ws_image_decode(const void* bytes, size_t size, ws_image** image) {
  return create(
      image, [&] { return new OwnedImage(decode_image(array(static_cast<const std::byte*>(bytes), size, "bytes"))); });
}

void ws_image_free(ws_image* image) { delete static_cast<OwnedImage*>(image); }
