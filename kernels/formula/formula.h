// A chain of elementwise operations on broadcast tensors, in one pass over memory. Operands and the result may each be
// of any type; the chain computes in fp32, or in i64. Floats become integers by truncation.
#pragma once

#include <vector>

#include "kernels/copy/strided.h"
#include "kernels/core/queue.h"
#include "kernels/core/view.h"
#include "kernels/formula/operations.h"

namespace ws {

struct Term {
  enum class Kind { number, input, step };

  static Term input(int index) { return {Kind::input, index}; }
  static Term step(int index) { return {Kind::step, index}; }
  static Term of(double number) { return {Kind::number, 0, number}; }

  Kind kind = Kind::number;
  int index = 0;
  double number = 0;
};

struct FormulaStep {
  Operation op;
  std::array<Term, 3> terms;
};

using Formula = std::vector<FormulaStep>;  // The last step is the result.

inline constexpr int kMaxFormulaInputs = 6, kMaxFormulaSteps = 12, kMaxFormulaNumbers = 12;
inline constexpr int kMaxFormulaSlots = kMaxFormulaInputs + kMaxFormulaSteps + kMaxFormulaNumbers;

// Slots hold the inputs, then the steps' results, then the numbers.
struct FormulaCode {
  struct Instruction {
    Operation op;
    uint8_t slots[3];
  };

  bool integers;
  int inputs, steps, numbers;
  Instruction instructions[kMaxFormulaSteps];
  double values[kMaxFormulaNumbers];
};

bool fits_one_pass(const Formula& formula, size_t inputs);
FormulaCode compile(const Formula& formula, size_t inputs, bool integers);

// As "multiply x0 0.5; erf t0": x is an input, and t an earlier step.
std::string formula_text(const Formula& formula);
Formula parse_formula(const std::string& text);

struct FormulaInput {
  const void* data;
  DType dtype;
  Strided layout;  // Broadcasts to the output.
};

// The output may be one of the operands, if that is dense and has its shape and type.
void evaluate(const Queue& queue, const FormulaCode& code, std::span<const FormulaInput> operands, const View& output);

// An operand's fewest loops over the output's elements, the innermost first.
struct OperandWalk {
  const void* data;
  DType dtype;
  int loops;
  int64_t sizes[Shape::kMaxRank], steps[Shape::kMaxRank];

  struct Place {
    int64_t offset, run;  // The innermost loop has `run` turns left.
  };

  WS_HOST_DEVICE Place place_of(int64_t index) const {
    Place place{0, 0};
    for (int loop = 0; loop < loops; ++loop) {
      const int64_t rest = loop + 1 == loops ? 0 : index / sizes[loop], turn = index - rest * sizes[loop];
      if (loop == 0) place.run = sizes[0] - turn;
      place.offset += turn * steps[loop];
      index = rest;
    }
    return place;
  }
};

struct FormulaProblem {
  FormulaCode code;
  OperandWalk operands[kMaxFormulaInputs];
  void* output;
  DType dtype;
  int32_t* overflow;
  int64_t count, row;  // The output's elements, and its last size.
};

namespace cpu {
void evaluate(const Queue& queue, const FormulaProblem& problem);
}

namespace cuda {
void evaluate(const Queue& queue, const FormulaProblem& problem);
}

}  // namespace ws
