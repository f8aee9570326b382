#include "tools/cli/masks.h"

#include <png.h>

#include "kernels/core/error.h"
#include "runtime/file.h"
#include "tools/cli/recogniser.h"

namespace ws::cli {
namespace {

constexpr int64_t kMaxPixels = 250'000'000;  // As for photos.

// libpng's simple interface would turn indices into colours, and correct grey values for gamma.
class PngReader {
 public:
  explicit PngReader(std::string_view file) : rest_(file) {
    if (!png_ || !info_) throw std::bad_alloc();
    png_set_read_fn(png_, this, read_bytes);
  }
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;

  Mask read() {
    png_read_info(png_, info_);
    Mask mask{static_cast<int>(png_get_image_width(png_, info_)), static_cast<int>(png_get_image_height(png_, info_))};
    require(int64_t{mask.width} * mask.height <= kMaxPixels, "it is {}x{}, expected at most {} pixels", mask.width,
            mask.height, kMaxPixels);
    png_set_packing(png_);
    png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    const size_t row_bytes = png_get_rowbytes(png_, info_), pixel_bytes = row_bytes / mask.width;
    const size_t channels = png_get_channels(png_, info_), sample_bytes = pixel_bytes / channels;
    std::vector<uint8_t> bytes(row_bytes * mask.height);
    std::vector<uint8_t*> rows;
    for (size_t at = 0; at < bytes.size(); at += row_bytes) rows.push_back(&bytes[at]);
    png_read_image(png_, rows.data());
    const auto sample = [&](size_t at) {
      return sample_bytes == 2 ? png_get_uint_16(&bytes[at]) : uint16_t{bytes[at]};
    };
    for (size_t at = 0; at < bytes.size(); at += pixel_bytes) {
      if (channels >= 3 && (sample(at + sample_bytes) != sample(at) || sample(at + 2 * sample_bytes) != sample(at))) {
        fail(ErrorCode::bad_file, "row {} has colours, expected class numbers: a palette or a grey PNG",
             at / row_bytes);
      }
      mask.labels.push_back(sample(at));
    }
    return mask;
  }

 private:
  static void refuse(png_structp, const char* reason) { fail(ErrorCode::bad_file, "not a readable PNG ({})", reason); }

  static void read_bytes(png_structp png, png_bytep target, size_t count) {
    std::string_view& rest = static_cast<PngReader*>(png_get_io_ptr(png))->rest_;
    if (rest.copy(reinterpret_cast<char*>(target), count) < count) refuse(png, "it is cut short");
    rest.remove_prefix(count);
  }

  std::string_view rest_;
  png_structp png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, refuse, [](png_structp, const char*) {});
  png_infop info_ = png_create_info_struct(png_);
};

}  // namespace

Mask read_mask(const std::string& path) {
  const SharedBytes file = map_file(path);
  return concerning(path, [&] { return PngReader(file.text()).read(); });
}

void write_mask(const std::string& path, int width, int height, const std::vector<uint8_t>& labels) {
  Colour palette[256] = {};
  for (size_t label = 1; label < std::size(palette); ++label) palette[label] = colour_of_class(label);
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(width),
                  .height = static_cast<png_uint_32>(height),
                  .format = PNG_FORMAT_RGB_COLORMAP,
                  .colormap_entries = std::size(palette)};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  if (!png_image_write_to_memory(&image, bytes.data(), &size, 0, labels.data(), 0, palette))
    fail(ErrorCode::io, "cannot write {}: {}", path, image.message);
  AtomicFile file(path);
  file.write(std::string_view(bytes).substr(0, size));
  file.commit();
}

}  // namespace ws::cli
