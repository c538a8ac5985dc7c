//===- Math.cpp - Functions that PTX lacks --------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// They come from libclc, LLVM's OpenCL library, since NVIDIA's is part of a
// toolkit that building must not need.
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Plan/Utils/Int.h"
#include "Patterns.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/StringSwitch.h"

#include <numbers>

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::nvidia;

/// Those that OpenCL names as MLIR does are listed once.
constexpr StringLiteral kLibraryOps[] = {
    "math.acos",  "math.acosh", "math.asin",  "math.asinh", "math.atan",
    "math.atan2", "math.atanh", "math.cbrt",  "math.cos",   "math.cosh",
    "math.erf",   "math.erfc",  "math.exp",   "math.exp2",  "math.expm1",
    "math.fpowi", "math.log",   "math.log10", "math.log1p", "math.log2",
    "math.powf",  "math.sin",   "math.sinh",  "math.tan",   "math.tanh"};

/// `coefficients` start with that of the highest power.
static Value createPolynomial(ImplicitLocOpBuilder &b, Value x,
                              ArrayRef<double> coefficients) {
  Value sum = createFloat(b, x.getType(), coefficients.front());
  for (double coefficient : coefficients.drop_front())
    sum = math::FmaOp::create(b, sum, x,
                              createFloat(b, x.getType(), coefficient));
  return sum;
}

/// The hardware's `ex2`, which is good to 2 units in the last place. NVVM has
/// no op for it. Inline assembly would stay behind where its users sink into a
/// branch, and spill.
static Value createEx2(ImplicitLocOpBuilder &b, Value x) {
  return LLVM::CallIntrinsicOp::create(
             b, x.getType(), b.getStringAttr("llvm.nvvm.ex2.approx.ftz"), x)
      .getResult(0);
}

/// Splits x log2(e) into an exponent and a rest that is small and nearly exact.
static Value createExp(ImplicitLocOpBuilder &b, Value x) {
  constexpr float kHigh = std::numbers::log2e,
                  kLow = std::numbers::log2e - kHigh;
  // Adding this leaves a biased exponent in the lowest bits.
  constexpr double kRounder = (3 << 22) + 127;
  auto constant = [&](double value) {
    return createFloat(b, x.getType(), value);
  };
  Value rounded =
      math::FmaOp::create(b, x, constant(kHigh), constant(kRounder));
  rounded = arith::MaxNumFOp::create(b, rounded, constant(kRounder - 126));
  rounded = arith::MinNumFOp::create(b, rounded, constant(kRounder + 127));
  Value rest = arith::SubFOp::create(b, constant(kRounder), rounded);
  for (float part : {kHigh, kLow})
    rest = math::FmaOp::create(b, x, constant(part), rest);
  Int bits(b, arith::BitcastOp::create(b, b.getI32Type(), rounded));
  Value scale = arith::BitcastOp::create(b, x.getType(),
                                         (bits << 23).get(b, b.getI32Type()));
  return arith::MulFOp::create(b, createEx2(b, rest), scale);
}

/// GELU makes this one matter, and the library's has five branches and a
/// division. The polynomials are minimax fits, to erf(x) / x in x^2 and to
/// log2(erfc(x)). The error is below 3 units in the last place.
static Value createErf(ImplicitLocOpBuilder &b, Value x) {
  constexpr double kSmall = 0.875, kSaturated = 4;
  constexpr double kNear[] = {-0.000620321371, 0.00503217429, -0.0267914589,
                              0.112824552,     -0.376125515,  1.12837911};
  constexpr double kFar[] = {0.000289978605, -0.00446125725, 0.0323456228,
                             -0.150512949,   -0.918617427,   -1.62726796,
                             -0.000192681706};
  auto constant = [&](double value) {
    return createFloat(b, x.getType(), value);
  };
  Value near = arith::MulFOp::create(
      b, createPolynomial(b, arith::MulFOp::create(b, x, x), kNear), x);
  Value size = math::AbsFOp::create(b, x);
  Value exponent = createPolynomial(
      b, arith::MinNumFOp::create(b, size, constant(kSaturated)), kFar);
  Value far = arith::SubFOp::create(b, constant(1), createEx2(b, exponent));
  far = math::CopySignOp::create(b, far, x);
  Value isFar = arith::CmpFOp::create(b, arith::CmpFPredicate::OGE, size,
                                      constant(kSmall));
  return arith::SelectOp::create(b, isFar, far, near);
}

/// Whether `op` is the f32 division of a sigmoid, by 1 + exp(x).
static bool dividesByAtLeastOne(arith::DivFOp op) {
  return op.getType().isF32() &&
         (matchPattern(op.getRhs(), m_Op<arith::AddFOp>(m_Op<math::ExpOp>(),
                                                        m_OneFloat())) ||
          matchPattern(op.getRhs(),
                       m_Op<arith::AddFOp>(m_OneFloat(), m_Op<math::ExpOp>())));
}

/// The hardware's is good to 2 units in the last place. LLVM would take a root
/// and divide, each with a branch.
static LogicalResult selectRsqrt(math::RsqrtOp op, PatternRewriter &rewriter) {
  rewriter.replaceOpWithNewOp<LLVM::CallIntrinsicOp>(
      op, op.getType(), rewriter.getStringAttr("llvm.nvvm.rsqrt.approx.f"),
      op.getOperand());
  return success();
}

/// Rounds correctly, as `div.rn` does. That one branches to handle any divisor,
/// and a branch for each element of an epilogue makes it several times slower.
static LogicalResult divideWithoutBranch(arith::DivFOp op,
                                         PatternRewriter &rewriter) {
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Value x = op.getLhs(), divisor = op.getRhs();
  auto times = [&](Value l, Value r) -> Value {
    return arith::MulFOp::create(b, l, r);
  };
  auto negate = [&](Value value) -> Value {
    return arith::NegFOp::create(b, value);
  };
  // The hardware flushes the reciprocals of the largest numbers.
  Value quarter = createFloat(b, x.getType(), 0.25);
  Value guess = times(
      NVVM::RcpApproxFtzF32Op::create(b, x.getType(), times(divisor, quarter)),
      quarter);
  Value error = math::FmaOp::create(b, negate(divisor), guess,
                                    createFloat(b, x.getType(), 1));
  Value reciprocal = math::FmaOp::create(b, error, guess, guess);
  Value quotient = times(x, reciprocal);
  Value excess = math::FmaOp::create(b, divisor, quotient, negate(x));
  quotient = math::FmaOp::create(b, negate(excess), reciprocal, quotient);
  // An infinity spoils the corrections, and needs none.
  Value isSpoiled =
      arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, quotient, quotient);
  rewriter.replaceOpWithNewOp<arith::SelectOp>(op, isSpoiled, times(x, guess),
                                               quotient);
  return success();
}

static LogicalResult expandRemainder(arith::RemFOp op,
                                     PatternRewriter &rewriter) {
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Type type = op.getType(), wide = type.isF64() ? type : b.getF32Type();
  Value x = convertElement(b, op.getLhs(), type, wide);
  Value y = convertElement(b, op.getRhs(), type, wide);
  rewriter.replaceOp(op,
                     convertElement(b, createRemainder(b, x, y), wide, type));
  return success();
}

static std::string getMangledName(Operation *op) {
  StringRef name = op->getName().stripDialect();
  name = llvm::StringSwitch<StringRef>(name)
             .Case("fpowi", "pown")
             .Case("powf", "pow")
             .Default(name);
  std::string mangled = "_Z" + std::to_string(name.size()) + name.str();
  for (Type type : op->getOperandTypes())
    mangled += type.isInteger() ? 'i' : type.isF64() ? 'd' : 'f';
  return mangled;
}

namespace {
struct CallLibrary : ConversionPattern {
  CallLibrary(StringRef name, MLIRContext *context)
      : ConversionPattern(name, /*benefit=*/1, context) {}

  LogicalResult
  matchAndRewrite(Operation *op, ArrayRef<Value> operands,
                  ConversionPatternRewriter &rewriter) const override {
    if (needsF32(op) ||
        (isa<math::FPowIOp>(op) && !operands[1].getType().isInteger(32)))
      return failure();
    ImplicitLocOpBuilder b(op->getLoc(), rewriter);
    Type type = op->getResult(0).getType();
    if (isa<math::ErfOp, math::ExpOp, math::Exp2Op>(op) && type.isF32()) {
      auto create = isa<math::ErfOp>(op)   ? createErf
                    : isa<math::ExpOp>(op) ? createExp
                                           : createEx2;
      rewriter.replaceOp(op, create(b, operands[0]));
      return success();
    }
    auto module = op->getParentOfType<gpu::GPUModuleOp>();
    std::string name = getMangledName(op);
    auto function = module.lookupSymbol<LLVM::LLVMFuncOp>(name);
    if (!function) {
      OpBuilder::InsertionGuard restore(b);
      b.setInsertionPointToStart(module.getBody());
      function = LLVM::LLVMFuncOp::create(
          b, name,
          LLVM::LLVMFunctionType::get(
              type, llvm::to_vector(ValueRange(operands).getTypes())));
    }
    rewriter.replaceOpWithNewOp<LLVM::CallOp>(op, function, operands);
    return success();
  }
};
} // namespace

Value nvidia::lowerFastExp2(ImplicitLocOpBuilder &b, kernel::FastExp2Op,
                            kernel::FastExp2Op::Adaptor adaptor) {
  return createEx2(b, adaptor.getValue());
}

void nvidia::populateMathPatterns(RewritePatternSet &patterns,
                                  ConversionTarget &legal) {
  patterns.add(divideWithoutBranch).add(expandRemainder).add(selectRsqrt);
  legal.addDynamicallyLegalOp<math::RsqrtOp>(
      [](math::RsqrtOp op) { return !op.getType().isF32(); });
  legal.addIllegalOp<arith::RemFOp>();
  legal.addDynamicallyLegalOp<arith::DivFOp>(
      [](arith::DivFOp op) { return !dividesByAtLeastOne(op); });
  for (StringRef name : kLibraryOps) {
    patterns.add<CallLibrary>(name, patterns.getContext());
    legal.addIllegalOp(OperationName(name, patterns.getContext()));
  }
}
