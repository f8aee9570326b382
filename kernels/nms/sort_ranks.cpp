#include "kernels/nms/sort_ranks.h"

#include <array>
#include <numeric>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/nms/sort_ranks.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

// Up to here, comparing all pairs is quicker than setting up a radix sort.
constexpr int kFewKeys = 12 * kLanes;

// A key's place is the number of smaller keys, and of equal ones before it.
void sort_by_counting(const uint64_t* keys, uint64_t* sorted, int count) {
  const hn::RebindToSigned<Tag> ints;
  std::array<int32_t, kFewKeys> high{};
  for (int i = 0; i < count; ++i) high[i] = static_cast<int32_t>(keys[i] >> 32 ^ 0x80000000u);
  for (int first = 0; first < count; first += kLanes) {
    const int end = std::min(first + kLanes, count);
    const auto own = hn::LoadU(ints, &high[first]);
    auto places = hn::Set(ints, first);
    // A true mask is -1.
    for (int i = 0; i < first; ++i)
      places = hn::Add(places, hn::VecFromMask(ints, hn::Lt(own, hn::Set(ints, high[i]))));
    for (int i = first; i < count; ++i) {
      auto precedes = hn::Lt(hn::Set(ints, high[i]), own);
      if (i < end)
        precedes = hn::Or(precedes, hn::AndNot(hn::FirstN(ints, i - first + 1), hn::Eq(hn::Set(ints, high[i]), own)));
      places = hn::Sub(places, hn::VecFromMask(ints, precedes));
    }
    std::array<int32_t, kLanes> place{};
    hn::StoreU(places, ints, place.data());
    for (int i = first; i < end; ++i) sorted[place[i - first]] = keys[i];
  }
}

const uint64_t* sort_keys(uint64_t* keys, uint64_t* spare, int count) {
  if (count <= kFewKeys) {
    sort_by_counting(keys, spare, count);
    return spare;
  }
  const auto digit = [](uint64_t key, int byte) { return key >> (32 + 8 * byte) & 255; };
  std::array<std::array<uint32_t, 256>, 4> starts{};
  for (int i = 0; i < count; ++i) {
    for (int byte = 0; byte < 4; ++byte) ++starts[byte][digit(keys[i], byte)];
  }
  for (int byte = 0; byte < 4; ++byte) {
    std::exclusive_scan(starts[byte].begin(), starts[byte].end(), starts[byte].begin(), 0u);
    for (int i = 0; i < count; ++i) spare[starts[byte][digit(keys[i], byte)]++] = keys[i];
    std::swap(keys, spare);
  }
  return keys;
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {

HWY_EXPORT(sort_keys);

const uint64_t* sort_ranks(uint64_t* keys, uint64_t* spare, int count) {
  return HWY_DYNAMIC_DISPATCH(sort_keys)(keys, spare, count);
}

}  // namespace ws::cpu
#endif
