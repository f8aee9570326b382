#include "kernels/layout/layout.h"

#include "tests/reference/elementwise.h"
#include "tests/support/testing.h"

namespace ws::testing {
namespace {

TEST_CASE("layout changes agree with the reference, there and back") {
  for (const Shape& shape : {Shape{2, 3, 37, 41}, Shape{2, 70, 9, 9}, Shape{3, 5, 1, 1}, Shape{2, 130, 5, 3},
                             Shape{1, 1, 4, 4}, Shape{0, 3, 2, 2}}) {
    INFO(shape.text());
    for_each_storage([&](Rig& rig, DType dtype) {
      const Tensor input = random_tensor(shape, 1);
      const View last = rig.output(dtype, channels_last_shape(shape)), first = rig.output(DType::f32, shape);
      to_channels_last(rig.queue(), rig.input(input), last);
      to_channels_first(rig.queue(), last, first);
      CHECK(relative_error(rig.read(last), rounded(reference::channels_last(input), dtype)) == 0);
      CHECK(relative_error(rig.read(first), rounded(input, dtype)) == 0);
    });
  }
}

TEST_CASE("conversion rounds to nearest even, keeps subnormals and flags overflow") {
  Rig rig(test_device());
  const auto converted = [&](DType dtype, const std::vector<double>& values) {
    const View output = rig.output(dtype, {static_cast<int64_t>(values.size())});
    convert_type(rig.queue(), rig.input(Tensor(output.shape, values)), output);
    return rig.read(output).values;
  };
  CHECK(converted(DType::bf16, {257, 259, 257.5, -1e-40}) == std::vector<double>{256, 260, 258, -0x1p-133});
  CHECK(converted(DType::f16, {2049, 2051, 0x3p-25, 0x1p-25, 65504}) ==
        std::vector<double>{2048, 2052, 0x1p-23, 0, 65504});
  CHECK_FALSE(rig.overflowed());
  CHECK(converted(DType::f16, {-1e6}) == std::vector<double>{-65504});
  CHECK(rig.overflowed());
}

TEST_CASE("every finite f16 value survives the host's conversions") {
  int changed = 0;
  for (uint32_t bits = 0; bits <= 0xffff; ++bits) {
    const float value = to_float(Half{static_cast<uint16_t>(bits)});
    changed += (bits & 0x7fff) > 0x7c00 ? !std::isnan(value) : from_float<Half>(value).bits != bits;
  }
  CHECK(changed == 0);
  CHECK(to_float(Half{0x3555}) == 0x1.554p-2f);
  CHECK(from_float<Half>(65520.0f).bits == 0x7c00);
}

}  // namespace
}  // namespace ws::testing
