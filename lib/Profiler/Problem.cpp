//===- Problem.cpp - One problem to profile -------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Problem.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::profiler;

/// Keeps the sums and products of a few sizes from overflowing.
constexpr int64_t kMaxSize = INT32_MAX;

Expected<int64_t> profiler::parseNumber(StringRef text, StringRef name,
                                        int64_t least) {
  int64_t number = 0;
  if (text.drop_front(text.starts_with("+")).getAsInteger(10, number))
    return badInput("{0} must be a whole number in plain digits, but is '{1}'",
                    name, text);
  if (number < least)
    return badInput("{0} must be at least {1}, but is {2}", name, least,
                    number);
  return number;
}

std::string profiler::formatConstant(double number) {
  return llvm::formatv("{0:e16}", number);
}

void Problem::setConvLayouts(StringRef layouts) {
  SmallVector<StringRef> parts(llvm::split(layouts, ','));
  size_t missing = 3 - input.size();
  std::string unused = (StringRef("dh").take_front(missing) +
                        StringRef("zy").take_front(missing))
                           .str();
  for (auto [term, letters] : llvm::zip(terms, parts)) {
    term = letters.str();
    llvm::erase_if(term, [&](char c) { return llvm::is_contained(unused, c); });
  }
}

void Problem::setGemmLayouts(bool isRowA, bool isRowB, bool isBatched) {
  std::string batch = isBatched ? "b" : "";
  terms = {batch + (isRowA ? "mk" : "km"), batch + (isRowB ? "kn" : "nk"),
           batch + "mn"};
}

Error Problem::complete() {
  for (size_t axis = 0; axis < input.size(); ++axis) {
    for (const Sizes *list :
         {&filter, &input, &strides, &dilations, &padBegin, &padEnd})
      if ((*list)[axis] > kMaxSize)
        return badInput("{0} is above the limit of {1} for a convolution's "
                        "geometry",
                        (*list)[axis], kMaxSize);
    int64_t padded = padBegin[axis] + input[axis] + padEnd[axis];
    int64_t reach = dilations[axis] * (filter[axis] - 1) + 1;
    if (reach > padded)
      return badInput("the {2} spans {0}, more than the padded input's {1}",
                      reach, padded, isPooling() ? "window" : "filter");
    output.push_back((padded - reach) / strides[axis] + 1);
    size_t letter = axis + 3 - input.size();
    extents["dhw"[letter]] = input[axis];
    extents["zyx"[letter]] = filter[axis];
  }
  return Error::success();
}

std::array<int, 3> Problem::getRoles() const {
  if (op == Kind::BackwardData || op == Kind::PoolBackward)
    return {2, 1, 0};
  if (op == Kind::BackwardWeight)
    return {2, 0, 1};
  return {0, 1, 2};
}

Problem::Sizes Problem::getShape(int tensor) const {
  StringRef image = StringRef("dhw").take_back(output.size());
  bool isOutput = tensor == 2 || (tensor == 1 && isPooling());
  Sizes shape;
  for (char letter : terms[tensor])
    shape.push_back(isOutput && image.contains(letter)
                        ? output[image.find(letter)]
                        : extents.at(letter));
  return shape;
}

static Tensor getTensor(const Problem &problem, int tensor, StringRef name,
                        Data data = {}) {
  return {name.str(), problem.terms[tensor],         problem.types[tensor],
          data,       problem.tensorStrides[tensor], problem.getShape(tensor)};
}

SmallVector<Tensor> Problem::getArguments() const {
  auto [first, second, result] = getRoles();
  SmallVector<Tensor> arguments = {getTensor(*this, first, "a", data[0])};
  if (op != Kind::Pool && !terms[second].empty())
    arguments.push_back(getTensor(*this, second, "b", data[1]));
  Sizes shape = getShape(result);
  for (Tensor input : epilogueInputs) {
    for (char letter : input.term)
      input.shape.push_back(shape[terms[result].find(letter)]);
    arguments.push_back(std::move(input));
  }
  return arguments;
}

SmallVector<Tensor> Problem::getResults() const {
  SmallVector<Tensor> results = {getTensor(*this, getRoles()[2], "result")};
  if (op == Kind::Pool && !terms[1].empty())
    results.push_back(getTensor(*this, 1, "positions"));
  return results;
}

double Problem::getOperations() const {
  double outputs = llvm::product_of(getShape(2), 1.0);
  double taps = llvm::product_of(filter, 1.0);
  if (isPooling() || op == Kind::Elementwise)
    return outputs * taps;
  return 2 * outputs * taps * double(extents.at(op == Kind::Gemm ? 'k' : 'c'));
}

static double countBytes(const Tensor &tensor) {
  return llvm::product_of(tensor.shape, 1.0) *
         llvm::StringSwitch<double>(tensor.type)
             .EndsWith("64", 8)
             .EndsWith("32", 4)
             .EndsWith("16", 2)
             .Case("i4", 0.5)
             .Default(1);
}

double Problem::getBytes(int tensor) const {
  return terms[tensor].empty() ? 0 : countBytes(getTensor(*this, tensor, ""));
}

double Problem::getBytes() const {
  double bytes = getBytes(0) + getBytes(1) + getBytes(2);
  SmallVector<Tensor> arguments = getArguments();
  for (const Tensor &input :
       ArrayRef(arguments).take_back(epilogueInputs.size()))
    if (input.term == terms[getRoles()[2]])
      bytes += countBytes(input);
  return bytes;
}
