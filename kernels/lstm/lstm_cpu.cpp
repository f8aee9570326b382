// Weights are [direction][block of one vector of units][hidden][gate][lane], so that the four gates of a unit are
// summed in the same lane and the state is updated straight from registers.
#include "kernels/cpu/panel_product.h"
#include "kernels/cpu/parallel.h"
#include "kernels/lstm/problem.h"

#ifndef WS_LSTM_CPU_ONCE
#define WS_LSTM_CPU_ONCE
namespace ws::cpu {

inline constexpr int kMaxTeamSequences = 48;

// Sequences that go through the steps together in one direction, and share each pass over the weights.
struct LstmTeam {
  int way, first, count;
  float* state;  // For each sequence: h of even steps, h of odd steps and c, each padded to whole vectors.
};

}  // namespace ws::cpu
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/lstm/lstm_cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ws::cpu::HWY_NAMESPACE {

// 24 sums where there are 32 vector registers, 12 where there are 16.
constexpr int kMaxRows = kLanes == 16 || HWY_ARCH_ARM_A64 ? 6 : 3;

// One sequence at one step.
struct Running {
  const float* h;
  float *next_h, *c;
  int64_t output_offset, final_offset;  // The second is negative before the last step.
};

// e^-x. Clamping keeps the products below finite, and changes a sigmoid by less than 1e-12.
HWY_INLINE Floats decay(Floats x) {
  const hn::RebindToSigned<Tag> integers;
  const Floats power = hn::Mul(at_least(at_most(x, 28.0f), -28.0f), splat(-1.44269504f));
  const Floats whole = hn::Round(power), rest = hn::Sub(power, whole);
  Floats sum = splat(1.5403530e-4f);  // Taylor's series of 2^rest, good to 1.2e-7 within half a unit.
  for (const float factor : {1.3333558e-3f, 9.6181291e-3f, 5.5504109e-2f, 2.4022651e-1f, 6.9314718e-1f, 1.0f}) {
    sum = hn::MulAdd(sum, rest, splat(factor));
  }
  const auto exponent = hn::ConvertTo(integers, hn::Add(whole, splat(127.0f)));
  return hn::Mul(sum, hn::BitCast(Tag(), hn::ShiftLeft<23>(exponent)));
}

// sigmoid(gate) * tanh(value), with one division.
HWY_INLINE Floats gated_tanh(Floats gate, Floats value) {
  const Floats one = splat(1.0f), twice = decay(hn::Add(value, value));
  return hn::Div(hn::Sub(one, twice), hn::Mul(hn::Add(one, decay(gate)), hn::Add(one, twice)));
}

template <class T>
HWY_INLINE void update(const LstmProblem& problem, const Running& row, int unit, const Floats* sums) {
  const int count = problem.hidden - unit;
  const T* gates = static_cast<const T*>(problem.gates) + row.output_offset * kLstmGates + unit;
  const auto gate = [&](int64_t index)
                        HWY_ATTR { return hn::Add(sums[index], load(gates + index * problem.hidden, count)); };
  const Floats kept = hn::Div(load(row.c + unit), hn::Add(splat(1.0f), decay(gate(2))));
  const Floats c = hn::Add(kept, gated_tanh(gate(0), gate(3))), h = gated_tanh(gate(1), c);
  T* output = static_cast<T*>(problem.output) + row.output_offset + unit;
  store(c, row.c + unit);
  store_result(h, Activation::identity, problem.overflow, output, count);
  store(std::is_same_v<T, float> ? h : load(output, count), row.next_h + unit);
  if (row.final_offset < 0) return;
  const auto finish = [&](Floats values, void* target) HWY_ATTR {
    if (!target) return;
    store_result(values, Activation::identity, problem.overflow, static_cast<T*>(target) + row.final_offset + unit,
                 count);
  };
  finish(h, problem.final_h);
  finish(c, problem.final_c);
}

// Writes [count][gate] sums for at most kRows sequences.
template <int kRows>
void multiply_block(const float* weights, int hidden, const Running* rows, int count, Floats* result) {
  if constexpr (kRows > 1) {
    if (count < kRows) return multiply_block<kRows - 1>(weights, hidden, rows, count, result);
  }
  constexpr int kChains = kRows == 1 ? 2 : 1;  // Four sums alone would wait on each other.
  Floats sums[kChains * kRows][kLstmGates];
  const float* h[kRows];
#pragma GCC unroll 8
  for (int i = 0; i < kChains * kRows; ++i) {
    h[i % kRows] = rows[i % kRows].h;
#pragma GCC unroll 4
    for (Floats& sum : sums[i]) sum = zeros();
  }
  const auto add = [&](int64_t k, int chain) HWY_ATTR {
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 4
      for (int gate = 0; gate < kLstmGates; ++gate) {
        Floats& sum = sums[chain + row][gate];
        sum = hn::MulAdd(splat(h[row][k]), load(weights + (k * kLstmGates + gate) * kLanes), sum);
      }
    }
  };
  int64_t k = 0;
  for (; k + kChains <= hidden; k += kChains) {
    add(k, 0);
    if constexpr (kChains == 2) add(k + 1, 1);
  }
  if (kChains == 2 && k < hidden) add(k, 0);
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kLstmGates; ++i) {
    const Floats sum = sums[i / kLstmGates][i % kLstmGates];
    result[i] = kChains == 2 ? hn::Add(sum, sums[kChains - 1][i % kLstmGates]) : sum;
  }
}

template <class T>
void advance_as(const LstmProblem& problem, const LstmTeam& team, int step, int part, int parts) {
  const int blocks = ceil_div(problem.hidden, kLanes), first = blocks * part / parts, end = blocks * (part + 1) / parts;
  const int64_t padded = int64_t{blocks} * kLanes, block_floats = int64_t{problem.hidden} * kLstmGates * kLanes;
  Running rows[kMaxTeamSequences];
  int count = 0;
  for (int i = 0; i < team.count; ++i) {
    const LstmWalk walk = problem.walk(team.way, team.first + i);
    if (step >= walk.length) continue;
    float* state = team.state + 3 * padded * i;
    rows[count++] = {state + step % 2 * padded, state + (1 - step % 2) * padded, state + 2 * padded,
                     problem.output_offset(team.way, walk.row(step)),
                     step + 1 == walk.length ? problem.state_offset(team.way, team.first + i) : -1};
  }
  if (count == 0) return;
  const int group = ceil_div(count, ceil_div(count, kMaxRows));
  for (int i = first; i < end; ++i) {
    // To and fro, so that a step starts on the weights that the last one left in the cache.
    const int block = step % 2 == 0 ? i : first + end - 1 - i;
    const float* weights = static_cast<const float*>(problem.weights) + (team.way * blocks + block) * block_floats;
    for (int row = 0; row < count; row += group) {
      Floats sums[kMaxRows * kLstmGates];
      const int here = std::min(group, count - row);
      multiply_block<kMaxRows>(weights, problem.hidden, rows + row, here, sums);
      for (int r = 0; r < here; ++r) update<T>(problem, rows[row + r], block * kLanes, sums + r * kLstmGates);
    }
  }
}

// One step for one of `parts` shares of the units.
void advance_team(const LstmProblem& problem, const LstmTeam& team, int step, int part, int parts) {
  with_float_type(problem.dtype, [&]<class T>(T) { advance_as<T>(problem, team, step, part, parts); });
}

// Returns the length of its longest sequence.
int start_team(const LstmProblem& problem, const LstmTeam& team) {
  const int64_t padded = round_up(problem.hidden, kLanes);
  std::fill_n(team.state, 3 * padded * team.count, 0.0f);
  int longest = 0;
  for (int i = 0; i < team.count; ++i) {
    longest = std::max(longest, problem.walk(team.way, team.first + i).length);
    const int64_t offset = problem.state_offset(team.way, team.first + i);
    float* state = team.state + 3 * padded * i;
    with_float_type(problem.dtype, [&]<class T>(T) HWY_ATTR {
      if (const auto* h = static_cast<const T*>(problem.initial_h)) convert(h + offset, state, problem.hidden);
      if (const auto* c = static_cast<const T*>(problem.initial_c)) {
        convert(c + offset, state + 2 * padded, problem.hidden);
      }
    });
  }
  return longest;
}

}  // namespace ws::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ws::cpu {
namespace {

HWY_EXPORT(advance_team);
HWY_EXPORT(start_team);

// A thread's share of one step must outweigh the barrier that follows it.
constexpr int64_t kLeastSharedWeights = 1 << 15;
// Nor is it worth waking a thread for fewer products than this in all.
constexpr int64_t kLeastThreadedProducts = 1 << 16;

int64_t state_floats(int hidden) { return int64_t{3} * round_up(hidden, panel_format().lanes); }

}  // namespace

Buffer pack_lstm(const LstmWeights& weights, const float* recurrent) {
  const int64_t lanes = panel_format().lanes, hidden = weights.hidden, blocks = ceil_div(hidden, lanes);
  Buffer packed(weights.device, sizeof(float) * weights.directions() * blocks * hidden * kLstmGates * lanes);
  float* target = packed.as<float>();
  for (int64_t block = 0; block < weights.directions() * blocks; ++block) {
    for (int64_t k = 0; k < hidden; ++k) {
      for (int64_t column = 0; column < kLstmGates * lanes; ++column) {
        const int64_t gate = block / blocks * kLstmGates + column / lanes,
                      unit = block % blocks * lanes + column % lanes;
        *target++ = unit < hidden ? recurrent[(gate * hidden + unit) * hidden + k] : 0;
      }
    }
  }
  return packed;
}

size_t lstm_scratch_bytes(const LstmWeights& weights, int64_t batch) {
  return sizeof(float) * weights.directions() * batch * state_floats(weights.hidden);
}

void lstm(const Queue& queue, const LstmProblem& problem) {
  const int64_t weights = int64_t{kLstmGates} * problem.hidden * problem.hidden;
  const bool is_tiny = int64_t{problem.steps} * problem.batch < ceil_div(kLeastThreadedProducts, weights);
  const int threads = is_tiny ? 1 : queue.device.workers, threads_a_way = ceil_div(threads, problem.directions);
  const int wanted = round_up(ceil_div(problem.batch, kMaxTeamSequences), threads_a_way);
  const int size = std::max(ceil_div(problem.batch, wanted), std::min(problem.batch, kRowGroup));
  const int teams = ceil_div(problem.batch, size) * problem.directions;
  const auto team = [&, floats = state_floats(problem.hidden)](int64_t index) {
    const int way = static_cast<int>(index % problem.directions);
    const int first = static_cast<int>(index / problem.directions) * size;
    return LstmTeam{way, first, std::min(size, problem.batch - first),
                    reinterpret_cast<float*>(queue.scratch.data()) + (int64_t{way} * problem.batch + first) * floats};
  };
  const auto parts = static_cast<int>(std::min<int64_t>(threads / teams, weights / kLeastSharedWeights));
  if (parts <= 1) {
    return parallel_for(threads, teams, [&](int64_t index, int) {
      const LstmTeam own = team(index);
      const int steps = HWY_DYNAMIC_DISPATCH(start_team)(problem, own);
      for (int step = 0; step < steps; ++step) HWY_DYNAMIC_DISPATCH(advance_team)(problem, own, step, 0, 1);
    });
  }
  // Too few sequences for the threads, so they share each step. A part's weights stay in one thread's cache.
  int steps = 0;
  for (int index = 0; index < teams; ++index) {
    steps = std::max(steps, HWY_DYNAMIC_DISPATCH(start_team)(problem, team(index)));
  }
  const TeamScope scope;
  for (int step = 0; step < steps; ++step) {
    parallel_for(threads, int64_t{teams} * parts, [&](int64_t task, int) {
      HWY_DYNAMIC_DISPATCH(advance_team)(problem, team(task / parts), step, static_cast<int>(task % parts), parts);
    });
  }
}

}  // namespace ws::cpu
#endif
