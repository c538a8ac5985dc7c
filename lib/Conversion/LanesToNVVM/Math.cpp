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
#include "Patterns.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::nvidia;

/// Those that OpenCL names as MLIR does are listed once.
constexpr StringLiteral kLibraryOps[] = {
    "math.acos",  "math.acosh", "math.asin",  "math.asinh", "math.atan",
    "math.atan2", "math.atanh", "math.cbrt",  "math.cos",   "math.cosh",
    "math.erf",   "math.erfc",  "math.exp",   "math.exp2",  "math.expm1",
    "math.fpowi", "math.log",   "math.log10", "math.log1p", "math.log2",
    "math.powf",  "math.sin",   "math.sinh",  "math.tan",   "math.tanh",
    "arith.remf"};

/// `coefficients` start with that of the highest power.
static Value createPolynomial(ImplicitLocOpBuilder &b, Value x,
                              ArrayRef<double> coefficients) {
  Value sum = createFloat(b, x.getType(), coefficients.front());
  for (double coefficient : coefficients.drop_front())
    sum = math::FmaOp::create(b, sum, x,
                              createFloat(b, x.getType(), coefficient));
  return sum;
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
  Ptx ptx(b);
  ptx.addResults(x.getType(), 1);
  Value rest = ptx.emit("ex2.approx.ftz.f32 $0, " + ptx.add(exponent) + ";",
                        /*hasSideEffects=*/false)
                   .front();
  Value far = arith::SubFOp::create(b, constant(1), rest);
  far = math::CopySignOp::create(b, far, x);
  Value isFar = arith::CmpFOp::create(b, arith::CmpFPredicate::OGE, size,
                                      constant(kSmall));
  return arith::SelectOp::create(b, isFar, far, near);
}

static std::string getMangledName(Operation *op) {
  StringRef name = op->getName().stripDialect();
  name = llvm::StringSwitch<StringRef>(name)
             .Case("fpowi", "pown")
             .Case("powf", "pow")
             .Case("remf", "fmod")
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
    if (isa<math::ErfOp>(op) && type.isF32()) {
      rewriter.replaceOp(op, createErf(b, operands[0]));
      return success();
    }
    // Only a remainder can still have 16 bits, and it is exact in f32.
    Type wide = type.isF64() ? type : b.getF32Type();
    auto arguments = llvm::map_to_vector(operands, [&](Value operand) {
      return operand.getType() == type ? convertElement(b, operand, type, wide)
                                       : operand;
    });

    auto module = op->getParentOfType<gpu::GPUModuleOp>();
    std::string name = getMangledName(op);
    auto function = module.lookupSymbol<LLVM::LLVMFuncOp>(name);
    if (!function) {
      OpBuilder::InsertionGuard restore(b);
      b.setInsertionPointToStart(module.getBody());
      function = LLVM::LLVMFuncOp::create(
          b, name,
          LLVM::LLVMFunctionType::get(
              wide, llvm::to_vector(ValueRange(arguments).getTypes())));
    }
    Value result = LLVM::CallOp::create(b, function, arguments).getResult();
    rewriter.replaceOp(op, convertElement(b, result, wide, type));
    return success();
  }
};
} // namespace

void nvidia::populateMathPatterns(RewritePatternSet &patterns,
                                  ConversionTarget &legal) {
  for (StringRef name : kLibraryOps) {
    patterns.add<CallLibrary>(name, patterns.getContext());
    legal.addIllegalOp(OperationName(name, patterns.getContext()));
  }
}
