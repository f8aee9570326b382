#include "kernels/copy/copy.h"

#include <numeric>
#include <random>

#include "kernels/gather/gather.h"
#include "tests/reference/tensors.h"
#include "tests/support/testing.h"

namespace ws::testing {
namespace {

using reference::Index;

// Small integers, which every type holds.
Tensor numbered(const Shape& shape) {
  Tensor tensor(shape);
  for (int64_t i = 0; i < shape.count(); ++i) tensor[i] = static_cast<double>(i * 7 % 251);
  return tensor;
}

TEST_CASE("a strided copy reorders, skips and reverses axes") {
  std::mt19937 random(5);
  const auto one_of = [&](std::initializer_list<int> values) { return values.begin()[random() % values.size()]; };
  for (int round = 0; round < 120; ++round) {
    const int rank = 1 + round % 4;
    std::vector<int> order(rank);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), random);
    std::vector<int64_t> sizes(rank), skips(rank), stored(rank);
    for (int axis = 0; axis < rank; ++axis) {
      sizes[axis] = axis + 2 < rank ? one_of({1, 2, 3}) : one_of({1, 2, 5, 16, 35});
      skips[axis] = one_of({1, 1, 1, 2, -1});
      stored[order[axis]] = sizes[axis] * std::abs(skips[axis]);
    }
    const Tensor source = numbered(Shape(stored));
    Strided layout{Shape(sizes)};
    int64_t first = 0;
    for (int axis = 0; axis < rank; ++axis) {
      layout.steps[axis] = skips[axis] * dense(source.shape).steps[order[axis]];
      if (skips[axis] < 0) first -= (sizes[axis] - 1) * layout.steps[axis];
    }
    const Tensor expected = reference::tabulate_any(layout.shape, [&](const Index& index) {
      Index from(rank);
      for (int axis = 0; axis < rank; ++axis) {
        from[order[axis]] = skips[axis] < 0 ? sizes[axis] - 1 - index[axis] : skips[axis] * index[axis];
      }
      return reference::element_at(source, from);
    });
    for (const DType dtype : {DType::f32, round % 2 == 0 ? DType::f16 : DType::i64}) {
      INFO(round, " ", layout.shape.text());
      Rig rig(test_device(), round % 3 == 0);
      const View input = rig.input(source, dtype), output = rig.output(dtype, layout.shape);
      copy_strided(rig.queue(), dtype, input.as<std::byte>() + first * size_of(dtype), output.data,
                   loops_between(layout, dense(layout.shape)));
      CHECK(rig.read(output).values == expected.values);
    }
  }
}

TEST_CASE("a reshape is one copy where the runs of both sides divide each other") {
  const int channels_last[] = {0, 2, 3, 1}, grouped[] = {0, 3, 1, 2};
  const Strided map = in_source_order({2, 5, 7, 6}, channels_last);
  CHECK(reshaping_loops(map, in_source_order({2, 35, 2, 3}, grouped)).value().keeps_order());
  CHECK_FALSE(reshaping_loops(map, dense({2, 210})).value().keeps_order());
  CHECK_FALSE(reshaping_loops(map, in_source_order({2, 3, 7, 10}, channels_last)).has_value());
}

TEST_CASE("filling touches only its region, and put copies from the host") {
  Rig rig(test_device());
  const View values = rig.input(Tensor({2, 3}, 1), DType::bf16);
  fill_strided(rig.queue(), DType::bf16, -2.5, values.as<BFloat16>() + 1, {{2}, {3}});
  fill_strided(rig.queue(), DType::bf16, 4, values.data, {{1}});
  CHECK(rig.read(values).values == std::vector<double>{4, -2.5, 1, 1, -2.5, 1});
  const Tensor expected = numbered({2500});
  const View output = rig.output(DType::f32, expected.shape);
  put(rig.queue(), output.data, expected.floats().data(), output.bytes());
  CHECK(rig.read(output).values == expected.values);
}

TEST_CASE("gather and scatter agree with the reference") {
  const Tensor data = numbered({3, 5, 4});
  const Tensor slices({2, 2}, {4, -5, 2, -2});
  const Tensor elements =
      reference::tabulate_any({3, 2, 4}, [](const Index& i) { return (i[0] + 2 * i[1] + i[2]) % 5; });
  for (const DType dtype : {DType::f32, DType::f16, DType::i64}) {
    for (const Indexing indexing : {Indexing::slices, Indexing::elements}) {
      const Tensor& indices = indexing == Indexing::slices ? slices : elements;
      Tensor scattered(data.shape);
      const Tensor expected =
          reference::tabulate_any(gathered_shape({indexing, 1}, data.shape, indices.shape), [&](const Index& i) {
            const double index =
                indexing == Indexing::slices ? slices[2 * i[1] + i[2]] : reference::element_at(elements, i);
            const int64_t place = (i[0] * 5 + (static_cast<int64_t>(index) + 5) % 5) * 4 + i.back();
            return scattered[place] = data[place];
          });
      Rig rig(test_device());
      const View output = rig.output(dtype, expected.shape), target = rig.input(Tensor(data.shape), dtype);
      gather(rig.queue(), {indexing, 1}, rig.input(data, dtype), rig.input(indices, DType::i64), output);
      CHECK(rig.read(output).values == expected.values);
      scatter(rig.queue(), {indexing, 1}, target, rig.input(indices, DType::i64), output);
      CHECK(rig.read(target).values == scattered.values);
    }
  }
}

TEST_CASE("an index out of range is an error on the CPU, and reads as 0 on a GPU") {
  Rig rig(test_device());
  const View output = rig.output(DType::f32, {2});
  const auto run = [&] {
    gather(rig.queue(), {Indexing::slices, 0}, rig.input(Tensor({3}, 9)), rig.input(Tensor({2}, {2, 3}), DType::i64),
           output);
  };
  if (!test_device().is_cuda()) {
    CHECK_FAILS(run(), "an index is 3, expected -3 to 2");
    return;
  }
  run();
  CHECK(rig.read(output).values == std::vector<double>{9, 0});
}

}  // namespace
}  // namespace ws::testing
