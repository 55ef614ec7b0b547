#include "store/export/trace.hpp"

#include <map>
#include <memory>

namespace snapfit {
namespace {

/// Stands in for a float in a formula, and remembers how it was made.
struct Symbol {
  struct Origin {
    const TracedOperation* operation = nullptr;
    std::optional<float> constant;
    std::vector<Symbol> operands;
  };

  explicit Symbol(Origin made) : origin(std::make_shared<const Origin>(std::move(made))) {}
  explicit Symbol(float constant) : Symbol(Origin{.constant = constant}) {}

  std::shared_ptr<const Origin> origin;
};

constexpr TracedOperation kAdd = {"+", "Add"};
constexpr TracedOperation kSubtract = {"-", "Sub"};
constexpr TracedOperation kMultiply = {"*", "Mul"};
constexpr TracedOperation kDivide = {"/", "Div"};
constexpr TracedOperation kLess = {"<", "Less"};
constexpr TracedOperation kChoose = {"?", "Where"};
constexpr TracedOperation kExp = {"expf", "Exp"};
constexpr TracedOperation kLog = {"logf", "Log"};
constexpr TracedOperation kTanh = {"tanhf", "Tanh"};
constexpr TracedOperation kErf = {"erff", "Erf"};
constexpr TracedOperation kSin = {"sinf", "Sin"};
constexpr TracedOperation kCos = {"cosf", "Cos"};

Symbol made(const TracedOperation& operation, std::vector<Symbol> operands) {
  return Symbol({&operation, {}, std::move(operands)});
}

Symbol operator+(const Symbol& a, const Symbol& b) { return made(kAdd, {a, b}); }
Symbol operator-(const Symbol& a, const Symbol& b) { return made(kSubtract, {a, b}); }
Symbol operator*(const Symbol& a, const Symbol& b) { return made(kMultiply, {a, b}); }
Symbol operator/(const Symbol& a, const Symbol& b) { return made(kDivide, {a, b}); }
Symbol operator<(const Symbol& a, const Symbol& b) { return made(kLess, {a, b}); }
Symbol choose(const Symbol& condition, const Symbol& yes, const Symbol& no) {
  return made(kChoose, {condition, yes, no});
}
Symbol exp_of(const Symbol& x) { return made(kExp, {x}); }
Symbol tanh_of(const Symbol& x) { return made(kTanh, {x}); }
Symbol erf_of(const Symbol& x) { return made(kErf, {x}); }
Symbol sin_of(const Symbol& x) { return made(kSin, {x}); }
Symbol cos_of(const Symbol& x) { return made(kCos, {x}); }

/// ONNX has no such operator. The factor undoes the rounding of the sum.
Symbol log1p_of(const Symbol& x) {
  const Symbol one(1.F);
  const Symbol sum = one + x;
  return choose(one < sum, made(kLog, {sum}) * x / (sum - one), x);
}

std::size_t place(const Symbol& symbol, std::vector<TracedStep>& steps,
                  std::map<const Symbol::Origin*, std::size_t>& placed) {
  const Symbol::Origin& origin = *symbol.origin;
  if (!placed.contains(&origin)) {
    TracedStep step{origin.operation, origin.constant};
    for (const Symbol& operand : origin.operands) step.operands.push_back(place(operand, steps, placed));
    placed[&origin] = steps.size();
    steps.push_back(std::move(step));
  }
  ++steps[placed[&origin]].uses;
  return placed[&origin];
}

std::vector<TracedStep> steps_to(const Symbol& result) {
  std::vector<TracedStep> steps;
  std::map<const Symbol::Origin*, std::size_t> placed;
  place(result, steps, placed);
  return steps;
}

}  // namespace

std::vector<TracedStep> trace(ActivationFunction function) {
  return steps_to(activate(function, Symbol(Symbol::Origin{})));
}

std::vector<TracedStep> trace_slope(ActivationFunction function) {
  const Symbol z(Symbol::Origin{});
  return steps_to(activation_slope(function, z, activate(function, z)));
}

}  // namespace snapfit
