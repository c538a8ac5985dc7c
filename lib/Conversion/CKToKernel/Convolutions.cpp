//===- Convolutions.cpp - Convolutions as views ---------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Letters.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include <numeric>

using namespace mlir;
using namespace mlir::ck;
using enum kernel::AxisKind;

/// Keeps the arithmetic on strides, dilations and padding far from overflow.
constexpr int64_t kMaxClause = INT32_MAX;

namespace {
/// One spatial axis: output `o` and tap `f` meet at input
/// `o * stride + f * dilation - padBegin`.
struct SpatialAxis {
  char input, filter, output;
  Int stride, dilation, padBegin, padEnd;

  char getLetter(ConvRole role) const {
    return role == ConvRole::Input    ? input
           : role == ConvRole::Filter ? filter
                                      : output;
  }
};
} // namespace

Notation ck::getDistinctNotation(ProductOpInterface product) {
  Notation notation = product.getNotation();
  auto op = dyn_cast<ConvOpInterface>(*product);
  if (!op)
    return notation;

  unsigned position = op.getPosition(ConvRole::Input);
  for (char &letter :
       position < 2 ? notation.operands[position] : notation.result)
    if (op.getImageLetters().contains(letter))
      letter = llvm::toUpper(letter);
  return notation;
}

static LogicalResult checkClauses(ImplicitLocOpBuilder &b,
                                  const SpatialAxis &axis) {
  const std::tuple<StringRef, Int, int64_t> rules[] = {
      {"the stride", axis.stride, 1},
      {"the dilation", axis.dilation, 1},
      {"'pad_begin'", axis.padBegin, 0},
      {"'pad_end'", axis.padEnd, 0}};
  for (auto [name, value, least] : rules)
    if (failed(addCheck(b,
                        isAtMost(least, value) && isAtMost(value, kMaxClause),
                        name + " along '" + Twine(axis.output) +
                            "' must be between {} and {}, but is {}",
                        {least, kMaxClause, value})))
      return failure();
  return success();
}

/// Binds the output's extent to what the input and the filter give.
static LogicalResult bindOutput(Letters &letters, const SpatialAxis &axis) {
  Int input = letters.getExtent(axis.input);
  Int filter = letters.getExtent(axis.filter);
  Int reach = axis.dilation * (filter - 1) + 1;
  Int span = input + (axis.padBegin + axis.padEnd + axis.stride - reach);
  if (failed(
          addCheck(letters.b, isAtMost(0, span),
                   "along '" + Twine(axis.output) +
                       "', an input of {} padded by {} and {} leaves no room "
                       "for a window of {}",
                   {input, axis.padBegin, axis.padEnd, reach})))
    return failure();
  return letters.bind(axis.output, span / axis.stride,
                      "by the input, the filter and the clauses");
}

/// The forward op and the filter's gradient gather the input alike.
static void addWindow(Letters &letters, const SpatialAxis &axis,
                      kernel::AxisKind outputKind,
                      kernel::AxisKind filterKind) {
  letters.addAxis(axis.output, outputKind);
  letters.addAxis(axis.filter, filterKind);
  letters.setIndex(
      axis.input,
      letters.getIndex(axis.output) * letters.getExpression(axis.stride) +
          letters.getIndex(axis.filter) * letters.getExpression(axis.dilation) -
          letters.getExpression(axis.padBegin),
      /*isBounded=*/!axis.padBegin.is(0) || !axis.padEnd.is(0));
}

/// The input's gradient is a batch of products, one for each residue of the
/// input position modulo the stride. Only every `period`-th tap reaches a
/// residue, and if stride and dilation have a common divisor, some residues are
/// reached by none: they get an empty sum, and so are written like the rest.
static void addPhases(Letters &letters, const SpatialAxis &axis) {
  ImplicitLocOpBuilder &b = letters.b;
  std::optional<int64_t> knownStride = axis.stride.getConstant();
  std::optional<int64_t> knownDilation = axis.dilation.getConstant();
  Int common = 1;
  if (knownStride && knownDilation)
    common = std::gcd(*knownStride, *knownDilation);
  else if (knownStride != 1 && knownDilation != 1)
    common = Int(b, plan::GcdOp::create(b, axis.stride.getIndex(b),
                                        axis.dilation.getIndex(b)));

  AffineExpr stride = letters.getExpression(axis.stride);
  AffineExpr period = letters.getExpression(axis.stride / common);
  AffineExpr filter = letters.getExpression(letters.getExtent(axis.filter));
  AffineExpr positions = letters.getExpression(
      ceilDiv(letters.getExtent(axis.input), axis.stride));

  kernel::KernelSpec &spec = letters.spec;
  AffineExpr gap = spec.addAxis(Batch, letters.getExpression(common));
  AffineExpr firstTap = spec.addAxis(Batch, period);
  AffineExpr position = spec.addAxis(M, positions);
  AffineExpr tap =
      spec.addAxis(Step, (filter - firstTap - gap * filter).ceilDiv(period));

  AffineExpr shift = firstTap * letters.getExpression(axis.dilation) + gap -
                     letters.getExpression(axis.padBegin);
  letters.setIndex(axis.input, position * stride + shift % stride,
                   /*isBounded=*/knownStride != 1);
  letters.setIndex(axis.output,
                   position - shift.floorDiv(stride) -
                       tap * letters.getExpression(axis.dilation / common),
                   /*isBounded=*/true);
  letters.setIndex(axis.filter, tap * period + firstTap, /*isBounded=*/false);
}

static SpatialAxis getAxis(ImplicitLocOpBuilder &b, char input, char filter,
                           char output, const ConvGeometry &geometry,
                           unsigned i) {
  return {input,
          filter,
          output,
          Int::of(b, geometry.strides[i]),
          Int::of(b, geometry.dilations[i]),
          Int::of(b, geometry.padBegin[i]),
          Int::of(b, geometry.padEnd[i])};
}

static LogicalResult bindAxis(Letters &letters, const SpatialAxis &axis,
                              const ConvGeometry &geometry, unsigned i,
                              ConvRole resultRole) {
  ImplicitLocOpBuilder &b = letters.b;
  if (failed(checkClauses(b, axis)))
    return failure();
  if (!geometry.sizes.empty()) {
    Int size = Int::of(b, geometry.sizes[i]);
    if (failed(addCheck(b, isAtMost(0, size),
                        "'sizes' must be at least 0, but has {}", size)) ||
        failed(letters.bind(axis.getLetter(resultRole), size, "in 'sizes'")))
      return failure();
  }
  return bindOutput(letters, axis);
}

LogicalResult ck::addWindowAxes(Letters &letters, StringRef names,
                                OpFoldResult taps, const ConvGeometry &geometry,
                                unsigned number, bool isGradient,
                                kernel::AxisKind tapKind) {
  ImplicitLocOpBuilder &b = letters.b;
  SpatialAxis axis = getAxis(b, names[0], names[2], names[1], geometry, number);
  Int count = Int::of(b, taps);
  if (failed(addCheck(b, isAtMost(1, count) && isAtMost(count, kMaxClause),
                      "the window along '" + Twine(axis.output) +
                          "' must be between 1 and {}, but is {}",
                      {kMaxClause, count})) ||
      failed(letters.bind(axis.filter, count, "in 'window'")) ||
      failed(bindAxis(letters, axis, geometry, number,
                      isGradient ? ConvRole::Input : ConvRole::Output)))
    return failure();
  if (isGradient)
    addPhases(letters, axis);
  else
    addWindow(letters, axis, M, tapKind);
  return success();
}

LogicalResult ck::addConvolutionAxes(ConvOpInterface op, Letters &letters,
                                     ConvPart part) {
  ImplicitLocOpBuilder &b = letters.b;
  ConvRole resultRole = op.getRoles()[2];
  bool isFilterGradient = resultRole == ConvRole::Filter;
  if (letters.isBound('g'))
    letters.addAxis('g', Batch);
  letters.addAxis('n', isFilterGradient ? K : M);

  ConvGeometry geometry = op.getGeometry();
  for (auto [i, image, filter] :
       llvm::enumerate(op.getImageLetters(), op.getFilterLetters())) {
    SpatialAxis axis =
        getAxis(b, llvm::toUpper(image), filter, image, geometry, i);
    if (failed(bindAxis(letters, axis, geometry, i, resultRole)))
      return failure();
    bool isLast = i + 1 == op.getImageLetters().size();
    if (part == ConvPart::Columns && isLast) {
      letters.addAxis(axis.output, M);
      letters.addAxis(axis.filter, N);
    } else if (part == ConvPart::ColumnSums && !isLast) {
      letters.addAxis(axis.input, M);
    } else if (resultRole == ConvRole::Input) {
      addPhases(letters, axis);
    } else {
      addWindow(letters, axis, isFilterGradient ? K : M,
                isFilterGradient ? N : K);
    }
  }

  letters.addAxis('c', resultRole == ConvRole::Output ? K : N);
  if (part != ConvPart::ColumnSums)
    letters.addAxis('k', resultRole == ConvRole::Output ? N
                         : isFilterGradient             ? M
                                                        : K);
  return success();
}
