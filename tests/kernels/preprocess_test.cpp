#include "kernels/preprocess/preprocess.h"

#include "tests/reference/resize.h"
#include "tests/support/testing.h"

namespace ws::testing {
namespace {

constexpr Normalization kNormalization{{0.4f, 0.5f, 0.6f}, {0.2f, 0.25f, 0.3f}};

TEST_CASE("preprocess agrees with the reference") {
  struct Case {
    PixelFormat format;
    std::vector<int> colours;  // Of each byte of a pixel; -1 is padding.
    int height, width, new_height, new_width;
  };
  const Case cases[] = {
      {PixelFormat::rgb, {0, 1, 2}, 19, 23, 19, 23},   {PixelFormat::bgr, {2, 1, 0}, 50, 61, 17, 9},
      {PixelFormat::rgbx, {0, 1, 2, -1}, 5, 4, 33, 7}, {PixelFormat::bgrx, {2, 1, 0, -1}, 40, 3, 1, 1},
      {PixelFormat::grey, {0}, 12, 35, 8, 34},         {PixelFormat::rgb, {0, 1, 2}, 1, 1, 3, 2}};
  for (const Case& example : cases) {
    INFO(example.width, "x", example.height);
    const Tensor rgb =
        reference::tabulate({1, example.height, example.width, 3}, [&](int64_t, int64_t y, int64_t x, int64_t c) {
          return static_cast<double>(
              (y * y * 37 + x * 101 + x * y + (example.format == PixelFormat::grey ? 0 : c * 59)) % 256);
        });
    // Two spare pixels in each row make the stride matter.
    const auto pixel_bytes = static_cast<int64_t>(example.colours.size());
    const Tensor bytes = reference::tabulate(
        {1, example.height, example.width + 2, pixel_bytes}, [&](int64_t, int64_t y, int64_t x, int64_t byte) {
          return x < example.width && example.colours[byte] >= 0 ? rgb.at(0, y, x, example.colours[byte]) : 255;
        });
    const Tensor expected = reference::preprocess(rgb, kNormalization.mean, kNormalization.deviation,
                                                  example.new_height, example.new_width);
    for_each_storage([&](Rig& rig, DType dtype) {
      const ImageView image{rig.input(bytes, DType::u8).as<uint8_t>(), example.height, example.width,
                            (example.width + 2) * pixel_bytes, example.format};
      const View output = rig.output(dtype, expected.shape);
      rig.reserve_scratch(preprocess_scratch_bytes(test_device(), example.width, example.new_width));
      preprocess(rig.queue(), kNormalization, image, output);
      CHECK(relative_error(rig.read(output), expected) <= tolerance(dtype));

      // From the middle on, and over the edges.
      const ResizedPart part{example.new_height, example.new_width, example.new_height / 2, example.new_width / 3};
      const Tensor shifted = reference::tabulate({1, 12, 20, 3}, [&](int64_t, int64_t y, int64_t x, int64_t c) {
        return y + part.top < part.height && x + part.left < part.width ? expected.at(0, y + part.top, x + part.left, c)
                                                                        : 0;
      });
      const View window = rig.output(dtype, shifted.shape);
      rig.reserve_scratch(preprocess_scratch_bytes(test_device(), example.width, 20));
      preprocess(rig.queue(), kNormalization, image, part, window);
      CHECK(relative_error(rig.read(window), shifted) <= tolerance(dtype));
    });
  }
}

TEST_CASE("preprocess says what is wrong with an image") {
  const uint8_t pixels[12] = {};
  CHECK_FAILS(require_valid(ImageView{nullptr, 2, 2, 6, PixelFormat::rgb}), "null pixels");
  CHECK_FAILS(require_valid(ImageView{pixels, 0, 2, 6, PixelFormat::rgb}), "image is 2x0");
  CHECK_FAILS(require_valid(ImageView{pixels, 2, 2, 5, PixelFormat::rgb}), "5 bytes apart, expected at least 6");
}

}  // namespace
}  // namespace ws::testing
