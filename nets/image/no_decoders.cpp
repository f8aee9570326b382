#include "kernels/core/error.h"
#include "nets/image/decode.h"

namespace ws {

Image decode_image(std::span<const std::byte>) {
  fail(ErrorCode::unsupported, "this warpsight was built without image decoders");
}

}  // namespace ws
