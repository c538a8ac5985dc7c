//===- Padding.cpp - Padding with any value -------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "KernelConverter.h"
#include "ScalarCode.h"

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::ck;

/// One kernel writes the whole result. Its source reads as zero in the padding,
/// and for any other value the kernel compares positions.
LogicalResult KernelConverter::convert(tensor::PadOp op) {
  Block &body = op.getRegion().front();
  if (failed(checkType(op.getLoc(), op.getType())))
    return failure();
  for (Operation &inner : body.without_terminator())
    if (!isScalarOp(&inner))
      return inner.emitOpError(
          "cannot compute padding, which takes scalar arith and math ops");
  const Storage source = storages.get(op.getSource());
  Value value = op.getConstantPaddingValue();
  bool isZero = value && (matchPattern(value, m_PosZeroFloat()) ||
                          matchPattern(value, m_Zero()));

  spec.opKind = kernel::OpKind::Reduce;
  std::string term = Notation::getAlphabet(source.extents.size()),
              inner = StringRef(term).upper();
  SmallVector<Int> lows;
  SmallVector<unsigned> counted;
  for (auto [axis, extent, before, after] : llvm::enumerate(
           source.extents, op.getMixedLowPad(), op.getMixedHighPad())) {
    Int low = lows.emplace_back(Int::of(b, before)), high = Int::of(b, after);
    if (failed(addCheck(b, isAtMost(0, low) && isAtMost(0, high),
                        "padding must be at least 0, but is {} and {}",
                        {low, high})) ||
        failed(letters.bind(inner[axis], extent, "in the source")) ||
        failed(
            letters.bind(term[axis], low + extent + high, "with the padding")))
      return failure();
    if (!value || (!isZero && !(low.is(0) && high.is(0))))
      counted.push_back(axis);
  }
  if (failed(letters.bindResult(op, term)))
    return failure();
  for (auto [axis, low] : llvm::enumerate(lows)) {
    letters.addAxis(term[axis], kernel::AxisKind::M);
    letters.setIndex(
        inner[axis], letters.getIndex(term[axis]) - letters.getExpression(low),
        !isEqual(letters.getExtent(term[axis]), source.extents[axis]).is(1));
  }
  spec.inputs.push_back(letters.getAccess(source, inner));
  for (unsigned axis : counted) {
    Value iota =
        kernel::IotaBufferOp::create(b, plan::BufferType::get(b.getI64Type()));
    spec.inputs.push_back(
        letters.getAccess({iota, {}, std::nullopt}, term.substr(axis, 1)));
  }
  if (failed(addOutput(op, term)))
    return failure();

  auto getIndices = [&](ArrayRef<Int> values) {
    return llvm::map_to_vector(
        counted, [&](unsigned axis) { return values[axis].getIndex(b); });
  };
  SmallVector<Value> firsts = getIndices(lows),
                     extents = getIndices(source.extents);
  spec.create(
      b, [&](ImplicitLocOpBuilder &b, ValueRange elements) -> kernel::Elements {
        if (counted.empty())
          return {elements[0]};
        Int isInside = 1;
        SmallVector<Value> positions(lows.size(), Int(0).getIndex(b));
        for (auto [axis, element, first, extent] :
             llvm::zip_equal(counted, elements.drop_front(), firsts, extents)) {
          positions[axis] = Int(b, element).getIndex(b);
          isInside =
              isInside &&
              isBelow(Int(b, positions[axis]) - Int(b, first), Int(b, extent));
        }
        ValueRange none;
        Value padding =
            takeArguments(b, kernel::inlineBody(b, body, positions), none)
                .front();
        return {arith::SelectOp::create(b, isInside.getBool(b), elements[0],
                                        padding)};
      });
  return success();
}
