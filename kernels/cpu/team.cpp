#include "kernels/cpu/team.h"

#include <pthread.h>

#include <chrono>
#include <memory>
#include <system_error>

namespace ws::cpu {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

thread_local std::unique_ptr<Team> own_team;

// Gives false if `ready` is not true in time.
template <class Ready>
bool spin_for(Clock::duration patience, const Ready& ready) {
  constexpr int kSpins = 256;
  for (Clock::time_point limit; true;) {
    for (int spin = 0; spin < kSpins; ++spin) {
      if (ready()) return true;
#ifdef __x86_64__
      __builtin_ia32_pause();
#endif
    }
    const Clock::time_point now = Clock::now();
    if (limit == Clock::time_point()) limit = now + patience;
    if (now >= limit) return false;
  }
}

void help(Share* shares, int worker) {
  const std::atomic_ref duty(shares[worker].duty);
  const auto called = [&] { return duty.load(std::memory_order_acquire) != Duty::none; };
  while (true) {
    // Giving way costs nothing on a core of its own, and elsewhere another thread has better use for the time.
    for (int round = 0; round < 20 && !spin_for(50us, called); ++round) std::this_thread::yield();
    Duty seen = Duty::none;
    if (!called() && duty.compare_exchange_strong(seen, Duty::asleep)) duty.wait(Duty::asleep);
    seen = Duty::offered;
    if (duty.compare_exchange_strong(seen, Duty::taken)) {
      work_on(shares, worker);
      duty.store(Duty::none, std::memory_order_release);
    } else if (seen == Duty::dismissed) {
      return;
    }
  }
}

void call(Share& share, Duty to) {
  const std::atomic_ref duty(share.duty);
  if (duty.exchange(to) == Duty::asleep) duty.notify_one();
}

}  // namespace

void work_on(Share* shares, int worker) {
  const Share& own = shares[worker];
  for (int i = 0, other = worker; i < own.shares; ++i, other = other + 1 == own.shares ? 0 : other + 1) {
    const std::atomic_ref next(shares[other].next);
    while (next.load(std::memory_order_relaxed) < shares[other].end) {
      if (const int64_t index = next++; index < shares[other].end) own.task(own.body, index, worker);
    }
  }
}

Team& Team::of_this_thread() {
  if (own_team) return *own_team;
  // A forked child has none of the helpers, and must not wait for them at its end. So it forgets the team.
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { [[maybe_unused]] Team* lost = own_team.release(); });
  own_team = std::make_unique<Team>();
  return *own_team;
}

Team::~Team() {
  for (size_t i = 0; i < helpers_.size(); ++i) call(shares_[i + 1], Duty::dismissed);
  for (std::thread& helper : helpers_) helper.join();
}

int Team::enlist(int threads) {
  try {
    while (std::ssize(helpers_) + 1 < threads) helpers_.emplace_back(help, shares_, std::ssize(helpers_) + 1);
  } catch (const std::system_error&) {
    return static_cast<int>(helpers_.size()) + 1;
  }
  return threads;
}

void Team::run(int threads) {
  for (int i = 1; i < threads; ++i) call(shares_[i], Duty::offered);
  work_on(shares_, 0);
  for (int i = 1; i < threads; ++i) {
    const std::atomic_ref duty(shares_[i].duty);
    const auto done = [&] {
      Duty seen = duty.load(std::memory_order_acquire);
      return seen == Duty::offered ? duty.compare_exchange_strong(seen, Duty::none) : seen != Duty::taken;
    };
    while (!spin_for(500us, done)) std::this_thread::yield();  // The helper may be waiting for this core.
  }
}

}  // namespace ws::cpu
