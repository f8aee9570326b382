// Direct convolution on the CPU, for f32 layers whose weights stay in the cache. Such layers have too little depth or
// too few outputs to repay the tile engine's copy of their windows, so this multiplies the input where it lies.
#pragma once

#include "kernels/conv/filter.h"

namespace ws::cpu {

bool direct_suits(DType dtype, const Window& window, const Weights& weights);
// `bias` may be null. The scratch is the tile engine's.
Buffer pack_direct(const Device& device, const Window& window, const Weights& weights, const float* bias);
void direct_conv(const Queue& queue, const ConvProblem& problem, const float* weights);

inline constexpr int kMaxDirectRuns = 64, kMaxDirectDepth = 8192, kMaxDirectVectors = 3;

// A window is `runs` runs of `run` adjacent inputs. With few outputs, `fold` neighbours in depth share a vector, each
// output having that many lanes, which are added at the end.
//
// The weights are [panel][the bias, then each step of `fold` in depth][vectors of the panel], and then a run of zeros.
struct DirectLayout {
  DirectLayout(const Window& window, int channels, int columns);

  int first_vector(int panel) const { return panel * (vectors / panels) + lesser(panel, vectors % panels); }
  int64_t offset(int vector) const { return int64_t{vector} * lanes * (1 + steps); }

  int lanes, group_rows;  // Of this CPU.
  int run_pixels, runs, run;
  int fold, steps, vectors, panels;
};

// Some rows times some panels.
struct DirectTask {
  int first_row, end_row, first_panel, end_panel;
  float* patches;  // Room for the windows of one group of rows.
};

int direct_group_rows();
void run_direct_task(const ConvProblem& problem, const DirectLayout& layout, const float* weights,
                     const DirectTask& task);

}  // namespace ws::cpu
