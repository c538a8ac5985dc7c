//===- Program.cpp - Write a problem as a ck program ----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Problem.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::profiler;

namespace {
/// An op of an epilogue's formula.
struct ScalarOp {
  StringLiteral word;
  size_t operands;
  StringLiteral onFloats, onIntegers = "";
};
} // namespace

static constexpr ScalarOp kScalarOps[] = {
    {"add", 2, "arith.addf", "arith.addi"},
    {"sub", 2, "arith.subf"},
    {"mul", 2, "arith.mulf", "arith.muli"},
    {"max", 2, "arith.maximumf"},
    {"min", 2, "arith.minimumf"},
    {"pow", 2, "math.powf"},
    {"abs", 1, "math.absf"},
    {"exp", 1, "math.exp"},
    {"expm1", 1, "math.expm1"},
    {"log1p", 1, "math.log1p"},
    {"rsqrt", 1, "math.rsqrt"},
    {"tanh", 1, "math.tanh"}};

/// By `Kind`.
static constexpr StringLiteral kOpNames[] = {
    "gemm",     "conv", "conv_bwd_data", "conv_bwd_weight", "pool",
    "pool_bwd", "map"};

static std::string formatList(ArrayRef<int64_t> numbers) {
  return llvm::formatv("[{0}]", llvm::iterator_range(numbers));
}

/// The op that makes a value of one type into another.
static StringRef getCast(StringRef from, StringRef to) {
  if (from.starts_with("i"))
    return to.starts_with("i") ? "arith.extsi" : "arith.sitofp";
  return to == "f64" || (to == "f32" && from != "f64") ? "arith.extf"
                                                       : "arith.truncf";
}

namespace {
class Writer {
public:
  Writer(const Problem &problem, StringRef target)
      : problem(problem), target(target), arguments(problem.getArguments()),
        results(problem.getResults()) {}

  std::string write(int64_t split);

private:
  template <typename... Ts>
  void print(const char *format, Ts &&...values) {
    text += llvm::formatv(format, values...).str();
  }
  std::string resolve(StringRef type) const;
  std::string getType(const Tensor &tensor) const;
  std::string getSignature(const Tensor &tensor) const;
  std::string joinTypes(ArrayRef<Tensor> tensors) const;
  /// The layout and the operands of an op.
  static std::string getHead(ArrayRef<Tensor> operands, ArrayRef<Tensor> made);
  /// A new value of the same shape.
  Tensor derive(Tensor tensor, StringRef type);

  void writeMainOp(ArrayRef<Tensor> operands, ArrayRef<Tensor> made,
                   int64_t split);
  Tensor writeCast(const Tensor &tensor, StringRef type);
  Tensor writeActivation(StringRef kind, const Tensor &x);
  /// Computes in `type`.
  Tensor writeFormula(StringRef formula, const Tensor &x, StringRef type);

  const Problem &problem;
  StringRef target;
  SmallVector<Tensor> arguments, results;
  std::string text;
  int numValues = 0;
};
} // namespace

template <typename Function>
static std::string joinEach(ArrayRef<Tensor> tensors, StringRef separator,
                            Function describe) {
  return llvm::join(llvm::map_range(tensors, describe), separator);
}

static std::string joinNames(ArrayRef<Tensor> tensors) {
  return joinEach(tensors, ", ", [](const Tensor &t) { return "%" + t.name; });
}

std::string Writer::resolve(StringRef type) const {
  bool isOcp = target.starts_with("gfx950") || target.starts_with("gfx12") ||
               target.starts_with("sm_");
  if (type == "fp8")
    return isOcp ? "f8E4M3FN" : "f8E4M3FNUZ";
  if (type == "bf8")
    return isOcp ? "f8E5M2" : "f8E5M2FNUZ";
  return type.str();
}

std::string Writer::getType(const Tensor &tensor) const {
  std::string type = "tensor<";
  for (int64_t extent : tensor.shape)
    type += std::to_string(extent) + "x";
  return type + resolve(tensor.type) + ">";
}

std::string Writer::getSignature(const Tensor &tensor) const {
  if (tensor.strides.empty())
    return getType(tensor);
  return getType(tensor) + " {ck.layout = strided<" +
         formatList(tensor.strides) + ">}";
}

std::string Writer::joinTypes(ArrayRef<Tensor> tensors) const {
  return joinEach(tensors, ", ", [&](const Tensor &t) { return getType(t); });
}

std::string Writer::getHead(ArrayRef<Tensor> operands, ArrayRef<Tensor> made) {
  auto getTerm = [](const Tensor &tensor) { return tensor.term; };
  return llvm::formatv("\"{0}->{1}\" {2}", joinEach(operands, ",", getTerm),
                       joinEach(made, ",", getTerm), joinNames(operands));
}

Tensor Writer::derive(Tensor tensor, StringRef type) {
  tensor.name = std::to_string(numValues++);
  tensor.type = type;
  return tensor;
}

void Writer::writeMainOp(ArrayRef<Tensor> operands, ArrayRef<Tensor> made,
                         int64_t split) {
  print("  {0} = ck.{1} {2}{3}", joinNames(made), kOpNames[int(problem.op)],
        problem.isPooling() ? problem.pooling + " " : "",
        getHead(operands, made));
  if (problem.isPooling())
    print(" window {0}", formatList(problem.filter));
  if (problem.op != Kind::Gemm)
    print(" strides {0} dilations {1} pad_begin {2} pad_end {3}",
          formatList(problem.strides), formatList(problem.dilations),
          formatList(problem.padBegin), formatList(problem.padEnd));
  auto types = llvm::map_range(problem.compute,
                               [&](StringRef type) { return resolve(type); });
  if (!problem.compute.empty())
    print(" compute({0})", llvm::join(types, ", "));
  if (split)
    text +=
        " {schedule = #ck.schedule<split_k = " + std::to_string(split) + ">}";
  print("\n      : {0} -> {1}\n", joinTypes(operands), joinTypes(made));
}

Tensor Writer::writeCast(const Tensor &tensor, StringRef type) {
  return tensor.type == type ? tensor : writeFormula("x", tensor, type);
}

Tensor Writer::writeActivation(StringRef kind, const Tensor &x) {
  Tensor made = derive(x, x.type);
  print("  %{0} = ck.activation {1} %{2} : {3}\n", made.name, kind, x.name,
        getType(x));
  return made;
}

Tensor Writer::writeFormula(StringRef formula, const Tensor &x,
                            StringRef type) {
  SmallVector<StringRef> words(llvm::split(formula, ' '));
  SmallVector<Tensor> operands = {x};
  for (const Tensor &input :
       ArrayRef(arguments).take_back(problem.epilogueInputs.size()))
    if (llvm::is_contained(words, input.name))
      operands.push_back(input);
  Tensor made = derive(x, type);
  std::string element = resolve(type);
  print("  %{0} = ck.map {1}\n      : {2} -> {3} ", made.name,
        getHead(operands, made), joinTypes(operands), getType(made));
  text += "{\n  ^bb0(" +
          joinEach(operands, ", ",
                   [&](const Tensor &t) {
                     return "%in_" + t.name + ": " + resolve(t.type);
                   }) +
          "):\n";

  auto define = [&](const Twine &op) {
    std::string name = "%" + std::to_string(numValues++);
    print("    {0} = {1} {2}\n", name, op.str(), element);
    return name;
  };
  llvm::StringMap<std::string> scalars;
  for (auto [i, operand] : llvm::enumerate(operands)) {
    std::string name = "%in_" + operand.name;
    scalars[i ? operand.name : "x"] =
        operand.type == type ? name
                             : define(getCast(operand.type, type) + " " + name +
                                      " : " + resolve(operand.type) + " to");
  }
  SmallVector<std::string> stack;
  for (StringRef word : words) {
    const ScalarOp *op = llvm::find_if(
        kScalarOps, [&](const ScalarOp &known) { return known.word == word; });
    if (op == std::end(kScalarOps)) {
      stack.push_back(scalars.contains(word)
                          ? scalars[word]
                          : define("arith.constant " + word + " :"));
      continue;
    }
    std::string list =
        llvm::join(ArrayRef(stack).take_back(op->operands), ", ");
    stack.pop_back_n(op->operands);
    stack.push_back(define((type == "i32" ? op->onIntegers : op->onFloats) +
                           " " + list + " :"));
  }
  text += "    ck.yield " + stack.back() + " : " + element + "\n  }\n";
  return made;
}

std::string Writer::write(int64_t split) {
  print("func.func @{0}({1})\n    -> ({2}) ", kOpNames[int(problem.op)],
        joinEach(arguments, ", ",
                 [&](const Tensor &t) {
                   return "%" + t.name + ": " + getSignature(t);
                 }),
        joinEach(results, ", ",
                 [&](const Tensor &t) { return getSignature(t); }));
  text += "{\n";

  SmallVector<Tensor> operands(
      ArrayRef(arguments).drop_back(problem.epilogueInputs.size()));
  if (operands.back().type == "i4")
    operands.back() = writeCast(operands.back(), operands.front().type);
  if (problem.epilogue.empty()) {
    writeMainOp(operands, results, split);
  } else {
    StringRef first = operands.front().type;
    StringRef sums = first == "i8" ? "i32" : first == "f64" ? "f64" : "f32";
    Tensor x = operands.front();
    if (problem.op != Kind::Elementwise) {
      x = derive(results.front(), sums);
      writeMainOp(operands, x, split);
    }
    for (StringRef step : problem.epilogue)
      x = step.contains(' ') ? writeFormula(step, x, sums)
                             : writeActivation(step, x);
    results = {writeCast(x, results.front().type)};
  }
  return text + "  return " + joinNames(results) + " : " + joinTypes(results) +
         "\n}\n";
}

std::string Problem::toMlir(StringRef target, int64_t split) const {
  return Writer(*this, target).write(split);
}
