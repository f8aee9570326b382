#include "nets/image/decode.h"

#include <algorithm>
#include <climits>
#include <cstdlib>

#include "kernels/core/error.h"
#include "nets/image/orientation.h"

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_FAILURE_USERMSG
#define STBI_ASSERT(condition) ((void)0)  // The library never aborts.
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STBI_ONLY_BMP
#define STBI_ONLY_GIF
// Zeroed, because it leaves the missing part of a JPEG that ends early as it finds it.
#define STBI_MALLOC(bytes) std::calloc(bytes, 1)
#define STBI_REALLOC std::realloc
#define STBI_FREE std::free
#include <stb_image.h>

namespace ws {
namespace {

[[noreturn]] void refuse_unknown(std::string_view file) {
  if (file.empty()) fail(ErrorCode::bad_file, "the file is empty");
  const char* format = file.starts_with("P5") || file.starts_with("P6")                            ? "PNM"
                       : file.starts_with("RIFF")                                                  ? "WebP"
                       : file.starts_with("II*") || file.starts_with(std::string_view("MM\0*", 4)) ? "TIFF"
                       : file.size() > 8 && file.substr(4, 4) == "ftyp"                            ? "HEIF and AVIF"
                                                                                                   : nullptr;
  if (format) fail(ErrorCode::unsupported, "{} images are not supported; JPEG, PNG, BMP and GIF are", format);
  fail(ErrorCode::bad_file, "not a readable JPEG, PNG, BMP or GIF image");
}

// stb_image takes the missing end of a BMP or GIF file for pixels, so this notes when it asks for one.
struct WatchedFile {
  std::string_view rest;
  bool cut_short = false;

  static WatchedFile& of(void* user) { return *static_cast<WatchedFile*>(user); }

  static int read(void* user, char* target, int wanted) {
    WatchedFile& file = of(user);
    const int count = static_cast<int>(file.rest.copy(target, wanted));
    file.cut_short |= count == 0 && wanted > 0;
    skip(user, count);
    return count;
  }
  static void skip(void* user, int count) {
    of(user).rest.remove_prefix(std::min<size_t>(count, of(user).rest.size()));
  }
  static int at_end(void* user) { return of(user).rest.empty(); }
};

// RGBA to RGB, in place.
void lay_over_white(uint8_t* pixels, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const int alpha = pixels[4 * i + 3];
    for (int c = 0; c < 3; ++c)
      pixels[3 * i + c] = static_cast<uint8_t>((pixels[4 * i + c] * alpha + 255 * (255 - alpha) + 127) / 255);
  }
}

}  // namespace

Image decode_image(std::span<const std::byte> file) {
  if (file.size() > INT_MAX)
    fail(ErrorCode::unsupported, "the file has {} bytes, and images are limited to 2 GB", file.size());
  const auto* bytes = reinterpret_cast<const stbi_uc*>(file.data());
  const int size = static_cast<int>(file.size());
  const std::string_view text(reinterpret_cast<const char*>(bytes), size);
  int width = 0, height = 0, channels = 0;
  if (text.empty() || !stbi_info_from_memory(bytes, size, &width, &height, &channels)) refuse_unknown(text);
  const int64_t rows = std::abs(int64_t{height});  // Negative for a top-down BMP.
  if (width <= 0 || rows == 0 || width > kMaxImageSide || rows > kMaxImageSide || width * rows > kMaxImagePixels) {
    fail(ErrorCode::unsupported, "the image is {}x{}, and the limits are {} a side and {} pixels", width, rows,
         kMaxImageSide, kMaxImagePixels);
  }
  // The header does not always tell whether there is transparency, but a JPEG never has any.
  const bool opaque = text.starts_with("\xff\xd8");
  WatchedFile watched{text};
  const stbi_io_callbacks callbacks{WatchedFile::read, WatchedFile::skip, WatchedFile::at_end};
  uint8_t* pixels = opaque ? stbi_load_from_memory(bytes, size, &width, &height, &channels, 3)
                           : stbi_load_from_callbacks(&callbacks, &watched, &width, &height, &channels, 4);
  Image image{std::shared_ptr<uint8_t[]>(pixels, stbi_image_free), height, width};
  if (watched.cut_short) fail(ErrorCode::bad_file, "the image is cut short");
  if (!pixels) fail(ErrorCode::bad_file, "the image is damaged or cut short ({})", stbi_failure_reason());
  if (!opaque) lay_over_white(pixels, int64_t{width} * height);
  return upright(std::move(image), exif_orientation(text));
}

}  // namespace ws
