//===- Problem.cpp - One product to profile -------------------------------===//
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
      return badInput("the filter spans {0}, more than the padded input's {1}",
                      reach, padded);
    output.push_back((padded - reach) / strides[axis] + 1);
    size_t letter = axis + 3 - input.size();
    extents["dhw"[letter]] = input[axis];
    extents["zyx"[letter]] = filter[axis];
  }
  return Error::success();
}

std::array<int, 3> Problem::getRoles() const {
  if (op == Kind::BackwardData)
    return {2, 1, 0};
  if (op == Kind::BackwardWeight)
    return {2, 0, 1};
  return {0, 1, 2};
}

Problem::Sizes Problem::getShape(int tensor) const {
  StringRef image = StringRef("dhw").take_back(output.size());
  Sizes shape;
  for (char letter : terms[tensor])
    shape.push_back(tensor == 2 && image.contains(letter)
                        ? output[image.find(letter)]
                        : extents.at(letter));
  return shape;
}

double Problem::getOperations() const {
  double terms = op == Kind::Gemm
                     ? extents.at('k')
                     : extents.at('c') * llvm::product_of(filter, 1.0);
  return 2 * terms * llvm::product_of(getShape(2), 1.0);
}

double Problem::getBytes(int tensor) const {
  return llvm::product_of(getShape(tensor), 1.0) *
         llvm::StringSwitch<int>(types[tensor])
             .EndsWith("64", 8)
             .EndsWith("32", 4)
             .EndsWith("16", 2)
             .Default(1);
}

static std::string resolveType(StringRef type, StringRef target) {
  bool isOcp = target.starts_with("gfx950") || target.starts_with("gfx12") ||
               target.starts_with("sm_");
  if (type == "fp8")
    return isOcp ? "f8E4M3FN" : "f8E4M3FNUZ";
  if (type == "bf8")
    return isOcp ? "f8E5M2" : "f8E5M2FNUZ";
  return type.str();
}

static std::string formatList(ArrayRef<int64_t> numbers) {
  return llvm::formatv("[{0}]",
                       llvm::make_range(numbers.begin(), numbers.end()));
}

static std::string formatTensor(ArrayRef<int64_t> shape, StringRef element) {
  return llvm::formatv("tensor<{0:$[x]}x{1}>",
                       llvm::make_range(shape.begin(), shape.end()), element);
}

std::string Problem::toMlir(StringRef target, int64_t split) const {
  std::array<int, 3> roles = getRoles();
  std::array<std::string, 3> tensors, signatures;
  for (auto [role, tensor, signature] : llvm::zip(roles, tensors, signatures)) {
    signature = tensor =
        formatTensor(getShape(role), resolveType(types[role], target));
    if (!tensorStrides[role].empty())
      signature +=
          " {ck.layout = strided<" + formatList(tensorStrides[role]) + ">}";
  }

  // A bias goes along the result's channels.
  Sizes biasAxes, biasShape;
  for (auto [axis, letter] : llvm::enumerate(terms[roles[2]])) {
    if (llvm::is_contained({'g', 'k', 'c'}, letter)) {
      biasAxes.push_back(axis);
      biasShape.push_back(extents.at(letter));
    }
  }
  std::string bias =
      formatTensor(biasShape, resolveType(types[roles[2]], target));

  const char *const names[] = {"gemm", "conv", "conv_bwd_data",
                               "conv_bwd_weight"};
  std::string text;
  llvm::raw_string_ostream os(text);
  os << "func.func @" << names[int(op)] << "(%a: " << signatures[0]
     << ", %b: " << signatures[1] << (hasBias ? ", %bias: " + bias : "")
     << ")\n    -> (" << signatures[2] << ") {\n";
  os << llvm::formatv("  %product = ck.{0} \"{1},{2}->{3}\" %a, %b",
                      names[int(op)], terms[roles[0]], terms[roles[1]],
                      terms[roles[2]]);
  if (op != Kind::Gemm)
    os << " strides " << formatList(strides) << " dilations "
       << formatList(dilations) << " pad_begin " << formatList(padBegin)
       << " pad_end " << formatList(padEnd);
  if (!compute.empty()) {
    os << " compute(";
    llvm::interleaveComma(
        compute, os, [&](StringRef type) { os << resolveType(type, target); });
    os << ")";
  }
  if (split)
    os << " {schedule = #ck.schedule<split_k = " << split << ">}";
  os << "\n      : " << tensors[0] << ", " << tensors[1] << " -> " << tensors[2]
     << "\n";
  if (hasBias)
    os << "  %sum = ck.bias %product, %bias axes " << formatList(biasAxes)
       << " : " << tensors[2] << ", " << bias << "\n";
  os << "  return " << (hasBias ? "%sum" : "%product") << " : " << tensors[2]
     << "\n}\n";
  return text;
}
