#include "nets/image/orientation.h"

#include <libexif/exif-data.h>

#include <algorithm>
#include <cstring>
#include <string>

namespace ws {
namespace {

constexpr std::string_view kExifHeader{"Exif\0\0", 6};

size_t big_endian(std::string_view bytes) {
  size_t value = 0;
  for (const char byte : bytes) value = value << 8 | static_cast<uint8_t>(byte);
  return value;
}

// libexif finds the block in a JPEG only where few other segments come first, and knows nothing of PNG.
std::string_view exif_block(std::string_view file) {
  if (file.starts_with("\x89PNG")) {
    for (size_t at = 8; at + 12 <= file.size(); at += 12 + big_endian(file.substr(at, 4))) {
      if (file.substr(at + 4, 4) == "eXIf") return file.substr(at + 8, big_endian(file.substr(at, 4)));
    }
  } else if (file.starts_with("\xff\xd8")) {
    for (size_t at = 2; at + 4 <= file.size() && file[at] == '\xff' && file[at + 1] != '\xda';) {
      const size_t length = big_endian(file.substr(at + 2, 2));
      const std::string_view body = file.substr(at + 4, std::max<size_t>(length, 2) - 2);
      if (file[at + 1] == '\xe1' && body.starts_with(kExifHeader)) return body.substr(kExifHeader.size());
      at += file[at + 1] == '\xff' ? 1 : 2 + length;
    }
  }
  return {};
}

}  // namespace

int exif_orientation(std::string_view file) {
  const std::string block = std::string(kExifHeader).append(exif_block(file));
  if (block.size() == kExifHeader.size()) return 1;
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> exif(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(block.data()),
                              static_cast<unsigned>(block.size())),
      exif_data_unref);
  const ExifEntry* entry = exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (!entry || entry->size < 2) return 1;
  const ExifByteOrder order = exif_data_get_byte_order(exif.get());
  const uint32_t value = entry->size == 4 && entry->components == 1 ? exif_get_long(entry->data, order)
                                                                    : exif_get_short(entry->data, order);
  return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
}

Image upright(Image stored, int orientation) {
  if (orientation == 1) return stored;
  const bool transposed = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool from_bottom = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const int64_t row_bytes = int64_t{3} * stored.width;
  const int64_t across = from_right ? -3 : 3, down = from_bottom ? -row_bytes : row_bytes;
  const int64_t x_step = transposed ? down : across, y_step = transposed ? across : down;
  const uint8_t* origin =
      stored.pixels.get() + (from_right ? row_bytes - 3 : 0) + (from_bottom ? (stored.height - 1) * row_bytes : 0);
  Image image{std::shared_ptr<uint8_t[]>(new uint8_t[row_bytes * stored.height]),
              transposed ? stored.width : stored.height, transposed ? stored.height : stored.width};
  // In strips, so that a transposed read stays within the cache.
  const int64_t strip = transposed ? 32 : image.width;
  for (int64_t left = 0; left < image.width; left += strip) {
    const int64_t right = std::min<int64_t>(left + strip, image.width);
    for (int64_t y = 0; y < image.height; ++y) {
      uint8_t* row = image.pixels.get() + 3 * y * image.width;
      for (int64_t x = left; x < right; ++x) std::memcpy(row + 3 * x, origin + y * y_step + x * x_step, 3);
    }
  }
  return image;
}

}  // namespace ws
