//===- Columns.cpp - Gradients of inputs with few channels ----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "KernelConverter.h"

using namespace mlir;
using namespace mlir::ck;

bool ck::paysAsColumns(ConvOpInterface op) {
  constexpr int64_t kMostColumns = 32, kColumnBytes = 4;
  // The reads that are spared must be so many times the columns' own traffic,
  // and worth another launch.
  constexpr double kLeastGain = 2, kLeastBytes = 1 << 24;
  auto product = cast<ProductOpInterface>(*op);
  if (op.getRoles()[2] != ConvRole::Input || product.getScheduleAttr() ||
      !product.getZeroPoints().empty())
    return false;
  auto gradient = cast<ShapedType>(product.getLhs().getType());
  auto filter = cast<ShapedType>(product.getRhs().getType());
  if (!gradient.hasStaticShape() || !filter.hasStaticShape())
    return false;
  std::string term = op.getNotation().operands[1];
  auto getExtent = [&](char letter) -> double {
    return filter.getDimSize(term.find(letter));
  };
  double taps = getExtent(op.getFilterLetters().back());
  double columns = taps * getExtent('c'), channels = getExtent('k');
  // For each pixel of the gradient: the bytes that one tap of the last axis
  // reads, and the rows of columns.
  double bytes = channels * plan::getStorageBytes(gradient.getElementType()),
         rows = 1;
  for (auto [letter, stride] :
       llvm::zip(op.getFilterLetters().drop_back(), op.getGeometry().strides)) {
    bytes *= getExtent(letter);
    rows *= getConstantIntValue(stride).value_or(INT32_MAX);
  }
  double spared = (taps - 1) * bytes;
  return columns <= kMostColumns && channels > 0 &&
         spared >= kLeastGain * 2 * rows * columns * kColumnBytes &&
         spared * gradient.getNumElements() / channels >= kLeastBytes;
}

LogicalResult KernelConverter::addColumns(ConvOpInterface op) {
  auto product = cast<ProductOpInterface>(*op);
  KernelConverter first(b, storages, fused);
  if (failed(first.bindProduct(product)) ||
      failed(addConvolutionAxes(op, first.letters, ConvPart::Columns)) ||
      failed(addConvolutionAxes(op, letters, ConvPart::ColumnSums)) ||
      failed(first.addOperands(product)))
    return failure();

  // With the pixels last, both kernels' lanes cover whole sectors.
  StringRef image = op.getImageLetters();
  std::string term = (letters.isBound('g') ? "gn" : "n") +
                     image.drop_back().upper() + op.getFilterLetters().back() +
                     'c' + image.back();
  FailureOr<Storage> columns =
      storages.allocate(spec.accType, letters.getExtents(term));
  if (failed(columns))
    return failure();
  first.spec.outputs = {first.letters.getAccess(*columns, term)};
  first.spec.create(b, [](ImplicitLocOpBuilder &, ValueRange sum) {
    return kernel::Elements(sum);
  });
  spec.opKind = kernel::OpKind::SumPartials;
  spec.operands = {letters.getAccess(*columns, term)};
  spec.computeTypes = {spec.accType};
  return success();
}
