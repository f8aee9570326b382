#include "kernels/normalize/normalize.h"

#include "kernels/whiten/whiten.h"
#include "tests/reference/retrieval.h"
#include "tests/support/testing.h"

namespace ws::testing {
namespace {

TEST_CASE("l2_normalize agrees with the reference") {
  for (const Shape& shape : {Shape{11, 520}, Shape{2, 3, 5}, Shape{0, 8}}) {
    for_each_storage([&](Rig& rig, DType dtype) {
      const Tensor input = random_tensor(shape, 1, dtype, 100);
      const View output = rig.output(dtype, shape);
      l2_normalize(rig.queue(), rig.input(input, dtype), output);
      CHECK(relative_error(rig.read(output), reference::l2_normalize(input)) <= tolerance(dtype));
    });
  }
}

TEST_CASE("l2_normalize takes zero, huge and tiny vectors, in place") {
  Rig rig(test_device());
  const View rows = rig.input(Tensor({3, 2}, {0, 0, 3e30, -4e30, 3e-30, 4e-30}));
  l2_normalize(rig.queue(), rows, rows);
  CHECK(relative_error(rig.read(rows), Tensor({3, 2}, {0, 0, 0.6, -0.8, 0.6, 0.8})) <= 1e-6);
}

TEST_CASE("whiten agrees with the reference") {
  for (const Shape& sizes : {Shape{1, 600, 40}, Shape{70, 33, 7}, Shape{0, 8, 8}}) {
    const Tensor input = random_tensor({sizes[0], sizes[1]}, 1), mean = random_tensor({sizes[1]}, 2);
    const Tensor projection = random_tensor({sizes[2], sizes[1]}, 3);
    const Filter whitening = pack_whitening(test_device(), {mean.floats().data(), DType::f32, mean.shape},
                                            {projection.floats().data(), DType::f32, projection.shape});
    Rig rig(test_device());
    rig.reserve_scratch(conv_scratch_bytes(whitening, test_device()));
    const View output = rig.output(DType::f32, {sizes[0], sizes[2]});
    whiten(rig.queue(), whitening, rig.input(input), output);
    CHECK(relative_error(rig.read(output), reference::whiten(input, mean, projection)) <= tolerance(DType::f32));
  }
}

}  // namespace
}  // namespace ws::testing
