// The numbers of the CTC recursion: mantissa * 2^exponent, with the whole-numbered exponent in a float of its own.
// Logarithms would lose a digit for each tenfold growth of the loss, and put exp and log on the serial path; scaling
// each frame would let the states that matter later underflow.
//
// With A[l] the probability of the paths that are now at label l, and B[l] of those at the blank before it:
//
//   S[l] = B[l] + A[l - 1]     B'[l] = p(blank) S[l]     A'[l] = p(l) (A[l] + (labels l - 1 and l differ ? S[l] :
//   B[l]))
//
// It starts from B[0] = 1 and ends in P = S[count]. Run from the other end, it gives Z; then label l's occupancy is
// A[l] Z[l] / (p(l) P), and the blank has the rest.
#pragma once

#include <cmath>

#include "kernels/ctc/loss.h"

namespace ws {

// The mantissa is near 1, or 0, or NaN.
struct alignas(8) Wide {
  float mantissa, exponent;
};

// Log-probabilities below -kLargestLog count as -inf, so 2^30 of them cannot add up to the exponent of zero.
inline constexpr float kLargestLog = 0x1p90f, kZeroExponent = -0x1p124f;
inline constexpr float kLog2E = 1.44269504f;
// ln 2 in two parts; the first has so few bits that its products are exact.
inline constexpr float kLn2High = 0.693359375f, kLn2Low = -2.12194440e-4f;

// Not finite for a sample that has no gradient, or one of NaN.
WS_HOST_DEVICE float loss_of(const Wide& probability) {
  return static_cast<float>(0 - log(double{probability.mantissa}) - probability.exponent * 0.69314718055994531);
}

WS_HOST_DEVICE float reported_loss(const CtcLossProblem& problem, float loss) {
  return problem.zero_infinity && loss == INFINITY ? 0.0f : loss;
}

// For a frame that has no occupancy.
WS_HOST_DEVICE float log_sum_without_path(const Wide& probability, bool frame_in_use) {
  return frame_in_use && !(probability.mantissa >= 0) ? NAN : INFINITY;
}

WS_HOST_DEVICE float blank_share(float label_shares, bool blank_is_possible) {
  return blank_is_possible ? greater(1 - label_shares, 0.0f) : 0.0f;
}

}  // namespace ws
