//===- Remainder.cpp - The exact remainder of floats ----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// libclc's fmod flushes denormal results, and gives NaN for huge quotients.
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Plan/Utils/Int.h"
#include "Patterns.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::ck;

namespace {
/// A magnitude, as `digits` times 2 to the power of `exponent` less the bias.
struct Unpacked {
  Int digits, exponent;
};
} // namespace

Value nvidia::createRemainder(ImplicitLocOpBuilder &b, Value x, Value y) {
  auto type = cast<FloatType>(x.getType());
  Type word = b.getIntegerType(type.getWidth()), i64 = b.getI64Type();
  int fractionBits = type.getFPMantissaWidth() - 1;
  int64_t leadingOne = int64_t(1) << fractionBits;
  auto unpack = [&](Value magnitude) -> Unpacked {
    Int bits = Int(b, arith::BitcastOp::create(b, word, magnitude)).castTo(i64);
    Int exponent = max(bits >> fractionBits, 1);
    return {bits - ((exponent - 1) << fractionBits), exponent};
  };
  Value xSize = math::AbsFOp::create(b, x), ySize = math::AbsFOp::create(b, y);
  Unpacked dividend = unpack(xSize), divisor = unpack(ySize);
  Value modulus = max(divisor.digits, 1).get(b, i64);

  // Long division, by as many bits at a time as fit above the digits.
  int stride = 62 - fractionBits;
  Int distance = dividend.exponent - divisor.exponent;
  auto loop =
      scf::ForOp::create(b, Int(0).get(b, i64), (distance + 1).get(b, i64),
                         Int(stride).get(b, i64), dividend.digits.get(b, i64));
  b.setInsertionPointToEnd(loop.getBody());
  Int shift = min(distance - Int(b, loop.getInductionVar()), stride);
  Int rest = (Int(b, loop.getRegionIterArg(0)) << shift) % Int(b, modulus);
  scf::YieldOp::create(b, rest.get(b, i64));
  b.setInsertionPointAfter(loop);

  // The remainder counts the divisor's last places, and both factors are exact.
  Int place = select(isLess(fractionBits, divisor.exponent),
                     (divisor.exponent - fractionBits) * leadingOne,
                     Int(1) << min(divisor.exponent - 1, fractionBits));
  Value size = arith::MulFOp::create(
      b, arith::UIToFPOp::create(b, type, loop.getResult(0)),
      arith::BitcastOp::create(b, type, place.get(b, word)));

  using Predicate = arith::CmpFPredicate;
  auto holds = [&](Predicate predicate, Value l, Value r) {
    return Int(b, arith::CmpFOp::create(b, predicate, l, r));
  };
  size = arith::SelectOp::create(
      b, holds(Predicate::OLT, xSize, ySize).getBool(b), xSize, size);
  Int isDefined = holds(Predicate::OLT, xSize, createFloat(b, type, INFINITY));
  isDefined =
      isDefined && holds(Predicate::OGT, ySize, createFloat(b, type, 0));
  return arith::SelectOp::create(b, isDefined.getBool(b),
                                 math::CopySignOp::create(b, size, x),
                                 createFloat(b, type, NAN));
}
