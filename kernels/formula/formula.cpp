#include "kernels/formula/formula.h"

#include <algorithm>
#include <charconv>
#include <sstream>

#include "kernels/core/epilogue.h"

namespace ws {
namespace {

static_assert(static_cast<int>(Operation::gelu) == static_cast<int>(Activation::gelu));
static_assert(std::size(kOperationNames) == static_cast<size_t>(Operation::select) + 1);

std::span<const Term> terms_of(const FormulaStep& step) { return std::span(step.terms).first(operand_count(step.op)); }

Term parse_term(std::string_view word) {
  Term term = word.starts_with('x') ? Term::input(0) : word.starts_with('t') ? Term::step(0) : Term::of(0);
  const char* end = word.data() + word.size();
  const auto result = term.kind == Term::Kind::number ? std::from_chars(word.data(), end, term.number)
                                                      : std::from_chars(word.data() + 1, end, term.index);
  require(result.ec == std::errc() && result.ptr == end, "the formula has '{}', expected an operand", word);
  return term;
}

OperandWalk walk_of(const FormulaInput& operand, const Shape& shape) {
  require_tensor("an operand", {operand.data, operand.dtype, operand.layout.shape}, operand.dtype,
                 operand.layout.shape);
  const Steps steps = broadcast_to(operand.layout, shape).steps;
  OperandWalk walk{operand.data, operand.dtype, 1, {1}, {0}};
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    const int last = walk.loops - 1;
    if (shape[axis] == 1) continue;
    if (walk.sizes[last] == 1) walk.steps[last] = steps[axis];
    if (walk.sizes[last] == 1 || steps[axis] == walk.sizes[last] * walk.steps[last]) {
      walk.sizes[last] *= shape[axis];
    } else {
      walk.sizes[walk.loops] = shape[axis];
      walk.steps[walk.loops++] = steps[axis];
    }
  }
  return walk;
}

}  // namespace

bool fits_one_pass(const Formula& formula, size_t inputs) {
  int numbers = 0;
  for (const FormulaStep& step : formula) {
    for (const Term& term : terms_of(step)) numbers += term.kind == Term::Kind::number;
  }
  return inputs <= kMaxFormulaInputs && formula.size() <= kMaxFormulaSteps && numbers <= kMaxFormulaNumbers;
}

FormulaCode compile(const Formula& formula, size_t inputs, bool integers) {
  require(!formula.empty() && fits_one_pass(formula, inputs),
          "the formula has {} steps and {} inputs, expected 1 to {} steps, at most {} inputs and at most {} numbers",
          formula.size(), inputs, kMaxFormulaSteps, kMaxFormulaInputs, kMaxFormulaNumbers);
  FormulaCode code{integers, static_cast<int>(inputs), static_cast<int>(formula.size())};
  for (int index = 0; index < code.steps; ++index) {
    FormulaCode::Instruction& instruction = code.instructions[index] = {formula[index].op};
    require(!integers || takes_integers(instruction.op), "{} is not defined for integers",
            kOperationNames[static_cast<int>(instruction.op)]);
    uint8_t* slot = instruction.slots;
    for (const Term& term : terms_of(formula[index])) {
      if (term.kind == Term::Kind::number) {
        code.values[code.numbers] = term.number;
        *slot = code.inputs + code.steps + code.numbers++;
      } else {
        const bool is_input = term.kind == Term::Kind::input;
        require(term.index >= 0 && term.index < (is_input ? code.inputs : index),
                "step {} of the formula reads {} {}, which is not there", index, is_input ? "input" : "step",
                term.index);
        *slot = (is_input ? 0 : code.inputs) + term.index;
      }
      std::fill(slot + 1, std::end(instruction.slots), *slot);  // So that all three can always be read.
      ++slot;
    }
  }
  return code;
}

std::string formula_text(const Formula& formula) {
  std::string text;
  for (const FormulaStep& step : formula) {
    text += fmt::format("{}{}", text.empty() ? "" : "; ", kOperationNames[static_cast<int>(step.op)]);
    for (const Term& term : terms_of(step)) {
      text += term.kind == Term::Kind::number
                  ? fmt::format(" {}", term.number)
                  : fmt::format(" {}{}", term.kind == Term::Kind::input ? 'x' : 't', term.index);
    }
  }
  return text;
}

Formula parse_formula(const std::string& text) {
  Formula formula;
  std::istringstream steps(text);
  for (std::string line; std::getline(steps, line, ';');) {
    std::istringstream words(line);
    std::string word;
    words >> word;
    const auto* name = std::find(std::begin(kOperationNames), std::end(kOperationNames), word);
    if (name == std::end(kOperationNames)) fail(ErrorCode::unsupported, "a formula has no operation '{}'", word);
    FormulaStep& step = formula.emplace_back(FormulaStep{static_cast<Operation>(name - kOperationNames)});
    for (Term& term : std::span(step.terms).first(operand_count(step.op))) term = parse_term(words >> word ? word : "");
    require(!(words >> word), "{} has too many operands", *name);
  }
  return formula;
}

void evaluate(const Queue& queue, const FormulaCode& code, std::span<const FormulaInput> operands, const View& output) {
  require(std::ssize(operands) == code.inputs, "{} operands were given, expected {}", operands.size(), code.inputs);
  require_tensor("output", output, output.dtype, output.shape);
  require(!code.integers || !is_float(output.dtype), "a formula of integers cannot give {}", name_of(output.dtype));
  require_overflow_flag(queue, output.dtype);
  FormulaProblem problem{
      code, {}, output.data, output.dtype, queue.overflow, output.shape.count(), output.shape.back()};
  for (int i = 0; i < code.inputs; ++i) {
    problem.operands[i] = walk_of(operands[i], output.shape);
    require(operands[i].data != output.data || problem.count == 0 ||
                (operands[i].layout.shape.count() == problem.count && operands[i].dtype == output.dtype),
            "the output overwrites an operand of {}, expected one of {}", operands[i].layout.shape, output.shape);
  }
  if (problem.count > 0) (queue.is_cuda() ? cuda::evaluate : cpu::evaluate)(queue, problem);
}

}  // namespace ws
