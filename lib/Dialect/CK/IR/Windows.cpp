//===- Windows.cpp - The clauses of sliding windows -----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Windows.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/DynamicAPInt.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace mlir;
using namespace mlir::ck;

SmallVector<OpFoldResult, 3>
ck::mixClause(std::optional<ArrayRef<int64_t>> numbers, ValueRange values,
              MLIRContext *context) {
  SmallVector<OpFoldResult, 3> mixed;
  for (int64_t number : numbers.value_or(ArrayRef<int64_t>())) {
    if (ShapedType::isStatic(number) || values.empty()) {
      mixed.push_back(getAsIndexOpFoldResult(context, number));
      continue;
    }
    mixed.push_back(values.front());
    values = values.drop_front();
  }
  return mixed;
}

ConvGeometry ck::fillDefaults(ConvGeometry clauses, size_t rank,
                              MLIRContext *context) {
  clauses.strides.resize(rank, getAsIndexOpFoldResult(context, 1));
  clauses.dilations.resize(rank, getAsIndexOpFoldResult(context, 1));
  clauses.padBegin.resize(rank, getAsIndexOpFoldResult(context, 0));
  clauses.padEnd.resize(rank, getAsIndexOpFoldResult(context, 0));
  return clauses;
}

std::optional<int64_t> ck::getLiteral(OpFoldResult entry) {
  return isa<Attribute>(entry) ? getConstantIntValue(entry) : std::nullopt;
}

LogicalResult ck::verifyClauses(Operation *op, const ConvGeometry &clauses,
                                size_t rank, ArrayRef<OpFoldResult> window) {
  const std::tuple<StringRef, ArrayRef<OpFoldResult>, int64_t> rules[] = {
      {"window", window, 1},
      {"strides", clauses.strides, 1},
      {"dilations", clauses.dilations, 1},
      {"pad_begin", clauses.padBegin, 0},
      {"pad_end", clauses.padEnd, 0},
      {"sizes", clauses.sizes, 0}};
  for (auto [name, entries, least] : rules) {
    if (!entries.empty() && entries.size() != rank)
      return op->emitOpError("'")
             << name << "' must have an entry per spatial axis, but has "
             << entries.size() << " for " << rank;
    for (OpFoldResult entry : entries)
      if (getLiteral(entry).value_or(least) < least)
        return op->emitOpError("'") << name << "' must be at least " << least
                                    << ", but has " << *getLiteral(entry);
  }
  return success();
}

LogicalResult ck::verifyResultExtent(Operation *op,
                                     const ConvGeometry &geometry,
                                     unsigned axis, char letter, bool isImplied,
                                     int64_t &extent) {
  if (geometry.sizes.empty()) {
    if (ShapedType::isDynamic(extent) && !isImplied)
      return op->emitOpError("needs 'sizes', as the result's extent of '")
             << Twine(letter) << "' is dynamic";
  } else if (std::optional<int64_t> size = getLiteral(geometry.sizes[axis])) {
    if (ShapedType::isStatic(extent) && *size != extent)
      return op->emitOpError("'sizes' must match the result, but gives ")
             << *size << " for '" << Twine(letter) << "', which is " << extent;
    extent = *size;
  }
  return success();
}

LogicalResult ck::verifyWindowCount(Operation *op, const ConvGeometry &geometry,
                                    unsigned axis, char letter, StringRef noun,
                                    int64_t input, int64_t taps,
                                    int64_t output) {
  std::optional<int64_t> stride = getLiteral(geometry.strides[axis]);
  std::optional<int64_t> dilation = getLiteral(geometry.dilations[axis]);
  std::optional<int64_t> begin = getLiteral(geometry.padBegin[axis]);
  std::optional<int64_t> end = getLiteral(geometry.padEnd[axis]);
  if (ShapedType::isDynamic(input) || ShapedType::isDynamic(taps) || !stride ||
      !dilation || !begin || !end)
    return success();

  using llvm::DynamicAPInt;
  DynamicAPInt slack = DynamicAPInt(input) + *begin + *end -
                       DynamicAPInt(*dilation) * (taps - 1) - 1;
  DynamicAPInt expected = floorDiv(slack, DynamicAPInt(*stride)) + 1;
  if (ShapedType::isDynamic(output) ? expected >= 0 : expected == output)
    return success();
  InFlightDiagnostic error = op->emitOpError("along '")
                             << Twine(letter) << "', an input of " << input
                             << " padded by " << *begin << " and " << *end
                             << ", a " << noun << " of " << taps << ", stride "
                             << *stride << " and dilation " << *dilation;
  if (expected < 0)
    return error << " leave no room for a window";
  return error << " give an output of " << llvm::to_string(expected)
               << ", but it is " << output;
}
