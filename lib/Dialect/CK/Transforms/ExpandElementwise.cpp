//===- ExpandElementwise.cpp - Shorthands to ck.map -----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/CK.h"
#include "CK/Dialect/CK/Transforms/Passes.h"
#include "CK/Dialect/CK/Utils/HostBlocks.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Tile/IR/Tile.h"
#include "Expansion.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

#include <numbers>

namespace mlir::ck {
#define GEN_PASS_DEF_EXPANDELEMENTWISEPASS
#include "CK/Dialect/CK/Transforms/Passes.h.inc"
} // namespace mlir::ck

using namespace mlir;
using namespace mlir::ck;

//===----------------------------------------------------------------------===//
// Scalar code
//===----------------------------------------------------------------------===//

Type ck::getRealType(Operation *op) {
  auto isF64 = [](Type type) { return getElementTypeOrSelf(type).isF64(); };
  Builder b(op);
  bool needsF64 = llvm::any_of(op->getOperandTypes(), isF64) ||
                  llvm::any_of(op->getResultTypes(), isF64);
  return needsF64 ? b.getF64Type() : b.getF32Type();
}

/// The element that `operand` passes to the body, converted to `type`.
static Value getElement(ImplicitLocOpBuilder &b, ValueRange elements,
                        OpOperand &operand, Type type) {
  return convertElement(b, elements[operand.getOperandNumber()],
                        getElementTypeOrSelf(operand.get()), type);
}

Value ck::activate(ImplicitLocOpBuilder &b, ActivationKind kind, Value x) {
  using Predicate = arith::CmpFPredicate;
  auto number = [&](double value) {
    return createFloat(b, x.getType(), value);
  };
  auto add = [&](Value l, Value r) -> Value {
    return arith::AddFOp::create(b, l, r);
  };
  auto mul = [&](Value l, Value r) -> Value {
    return arith::MulFOp::create(b, l, r);
  };
  // An ordered comparison is false for NaN, which therefore stays.
  auto limit = [&](Value value, Predicate beyond, double bound) -> Value {
    Value edge = number(bound);
    Value isBeyond = arith::CmpFOp::create(b, beyond, value, edge);
    return arith::SelectOp::create(b, isBeyond, edge, value);
  };
  auto relu6 = [&](Value value) {
    return limit(limit(value, Predicate::OLE, 0), Predicate::OGT, 6);
  };
  auto timesSigmoid = [&](Value factor, Value value) -> Value {
    Value power = math::ExpOp::create(b, arith::NegFOp::create(b, value));
    return arith::DivFOp::create(b, factor, add(power, number(1)));
  };

  switch (kind) {
  case ActivationKind::Relu:
    return limit(x, Predicate::OLE, 0);
  case ActivationKind::Relu6:
    return relu6(x);
  case ActivationKind::Tanh:
    return math::TanhOp::create(b, x);
  case ActivationKind::Sigmoid:
    return timesSigmoid(number(1), x);
  case ActivationKind::Silu:
    return timesSigmoid(x, x);
  case ActivationKind::Gelu: {
    Value erf = math::ErfOp::create(b, mul(x, number(std::numbers::sqrt2 / 2)));
    Value sum = add(erf, number(1));
    return mul(mul(x, number(0.5)), sum);
  }
  case ActivationKind::FastGelu: {
    // (1 + tanh(u)) / 2 is sigmoid(2 u), which is cheaper and does not cancel.
    double slope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    Value square = mul(x, x);
    Value cubic = mul(square, number(0.044715 * slope));
    return timesSigmoid(x, mul(x, add(cubic, number(slope))));
  }
  case ActivationKind::HardSwish: {
    Value gate = relu6(add(x, number(3)));
    return mul(x, mul(gate, number(1.0 / 6)));
  }
  }
  llvm_unreachable("unknown activation");
}

static Value buildBody(ImplicitLocOpBuilder &b, ActivationOp op,
                       ValueRange elements) {
  Type type = op.getType().getElementType();
  if (type.isUnsignedInteger())
    return elements[0];
  if (type.isInteger())
    return arith::MaxSIOp::create(b, elements[0], createInteger(b, type, 0));
  Type real = getRealType(op);
  Value x = getElement(b, elements, op.getInputMutable(), real);
  return convertElement(b, activate(b, op.getKind(), x), real, type);
}

static Value buildBody(ImplicitLocOpBuilder &b, BiasOp op,
                       ValueRange elements) {
  Type type = op.getType().getElementType();
  Type sumType = isFloat8(type) ? b.getF32Type() : type;
  Value x = getElement(b, elements, op.getInputMutable(), sumType);
  Value bias = getElement(b, elements, op.getBiasMutable(), sumType);
  if (type.isInteger())
    return arith::AddIOp::create(b, x, bias);
  return convertElement(b, arith::AddFOp::create(b, x, bias), sumType, type);
}

static Value buildBody(ImplicitLocOpBuilder &b, ScaleOp op,
                       ValueRange elements) {
  Type real = getRealType(op);
  Value x = getElement(b, elements, op.getInputMutable(),
                       op.getZeroPoint() ? b.getI32Type() : real);
  if (op.getZeroPoint())
    x = convertElement(b, arith::SubIOp::create(b, x, elements[2]), x.getType(),
                       real);
  Value product = arith::MulFOp::create(
      b, x, getElement(b, elements, op.getScaleMutable(), real));
  return convertElement(b, product, real, op.getType().getElementType());
}

/// Adds an i32 to a float that holds an integer. The two parts of the i32 are
/// floats exactly, so the sum is exact wherever it is small enough to matter.
static Value addInteger(ImplicitLocOpBuilder &b, Value real, Value integer) {
  for (int64_t mask : {~0xFF, 0xFF}) {
    Value part = arith::AndIOp::create(
        b, integer, createInteger(b, integer.getType(), mask));
    real = arith::AddFOp::create(
        b, real, arith::SIToFPOp::create(b, real.getType(), part));
  }
  return real;
}

static Value buildBody(ImplicitLocOpBuilder &b, RequantOp op,
                       ValueRange elements) {
  Type real = getRealType(op), type = op.getType().getElementType();
  Value x = getElement(b, elements, op.getInputMutable(), real);
  x = arith::MulFOp::create(
      b, x, getElement(b, elements, op.getScaleMutable(), real));
  if (!type.isInteger())
    return convertElement(b, x, real, type);

  Value isNaN = arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, x, x);
  x = arith::SelectOp::create(b, isNaN, createFloat(b, real, 0), x);
  if (op.getRounding() == Rounding::NearestEven)
    x = math::RoundEvenOp::create(b, x);
  else if (op.getZeroPoint()) // Otherwise the last cast truncates.
    x = math::TruncOp::create(b, x);
  if (op.getZeroPoint())
    x = addInteger(b, x, elements[2]);

  auto [low, high] = getIntegerRange(type);
  if (std::optional<ArrayRef<int64_t>> clamp = op.getClamp())
    std::tie(low, high) = std::pair(clamp->front(), clamp->back());
  x = arith::MaxNumFOp::create(b, x, createFloat(b, real, low));
  x = arith::MinNumFOp::create(b, x, createFloat(b, real, high));
  return arith::TruncIOp::create(b, b.getI8Type(),
                                 arith::FPToSIOp::create(b, b.getI32Type(), x));
}

//===----------------------------------------------------------------------===//
// Patterns
//===----------------------------------------------------------------------===//

/// The term of `value`'s axes in order, which is empty for a scalar.
static std::string getPlainTerm(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  return Notation::getAlphabet(type ? type.getRank() : 0);
}

static std::string getTermOfAxes(ArrayRef<int64_t> axes) {
  std::string term;
  for (int64_t axis : axes)
    term += Notation::getAlphabet(axis + 1).back();
  return term;
}

/// The notation of an op whose tensors all have the axes of `result`.
static Notation getPlainNotation(ValueRange operands, Value result) {
  return {llvm::map_to_vector<4>(operands, getPlainTerm), getPlainTerm(result)};
}

/// Whether a `ck.map` can take and give the types of `op`.
static bool fitsMap(Operation *op) {
  auto fits = [](Type type) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    return isSupportedElementType(getElementTypeOrSelf(type)) &&
           (tensor ? tensor.getRank() <= kMaxRank : !isa<ShapedType>(type));
  };
  return op->getNumResults() != 0 &&
         llvm::all_of(op->getResultTypes(), llvm::IsaPred<RankedTensorType>) &&
         llvm::all_of(op->getResultTypes(), fits) &&
         llvm::all_of(op->getOperandTypes(), fits);
}

namespace {
template <typename OpTy>
struct ExpandShorthand : OpRewritePattern<OpTy> {
  using OpRewritePattern<OpTy>::OpRewritePattern;

  LogicalResult matchAndRewrite(OpTy op,
                                PatternRewriter &rewriter) const override {
    if (!fitsMap(op))
      return failure();
    Notation notation = getPlainNotation(op->getOperands(), op);
    if constexpr (requires { op.getAxes(); })
      notation.operands[1] = getTermOfAxes(op.getAxes());
    rewriter.replaceOpWithNewOp<MapOp>(
        op, op.getType(), notation, op->getOperands(),
        [&](ImplicitLocOpBuilder &b, ValueRange elements) {
          return buildBody(b, op, elements);
        });
    return success();
  }
};

struct ExpandTensorArithmetic : OpTraitRewritePattern<OpTrait::Scalarizable> {
  using OpTraitRewritePattern::OpTraitRewritePattern;

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    // The tensors of a `ck_tile.kernel` are tiles.
    if (!isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) ||
        op->getParentOfType<tile::KernelOp>() || !fitsMap(op) ||
        isStorageOnly(getElementTypeOrSelf(op->getResult(0))))
      return failure();
    SmallVector<Value> maps;
    for (OpResult result : op->getResults()) {
      auto buildScalarOp = [&](ImplicitLocOpBuilder &b, ValueRange elements) {
        Operation *scalar = b.clone(*op);
        scalar->setOperands(elements);
        for (Value value : scalar->getResults())
          value.setType(getSignlessType(getElementTypeOrSelf(value)));
        return scalar->getResult(result.getResultNumber());
      };
      maps.push_back(MapOp::create(rewriter, op->getLoc(), result.getType(),
                                   getPlainNotation(op->getOperands(), result),
                                   op->getOperands(), buildScalarOp));
    }
    rewriter.replaceOp(op, maps);
    return success();
  }
};

struct ExpandTranspose : OpRewritePattern<linalg::TransposeOp> {
  using OpRewritePattern::OpRewritePattern;

  LogicalResult matchAndRewrite(linalg::TransposeOp op,
                                PatternRewriter &rewriter) const override {
    if (!fitsMap(op))
      return failure();
    Notation notation = {{getPlainTerm(op.getInput())},
                         getTermOfAxes(op.getPermutation())};
    rewriter.replaceOpWithNewOp<MapOp>(
        op, op.getInit().getType(), notation, op.getInput(),
        [](ImplicitLocOpBuilder &, ValueRange elements) {
          return elements[0];
        });
    return success();
  }
};

struct ExpandElementwise
    : ck::impl::ExpandElementwisePassBase<ExpandElementwise> {
  void runOnOperation() override { expandShorthands(getOperation()); }
};
} // namespace

void ck::populateExpandElementwisePatterns(RewritePatternSet &patterns) {
  patterns.add<ExpandShorthand<BiasOp>, ExpandShorthand<ScaleOp>,
               ExpandShorthand<ActivationOp>, ExpandShorthand<RequantOp>,
               ExpandTensorArithmetic, ExpandTranspose>(patterns.getContext());
  populateExpandDequantPatterns(patterns);
  populateExpandLayerPatterns(patterns);
  populateExpandReductionPatterns(patterns);
}

void ck::expandShorthands(Operation *root) {
  RewritePatternSet scalars(root->getContext());
  arith::populateExpandScalingExtTruncPatterns(scalars);
  walkAndApplyPatterns(root, std::move(scalars));

  RewritePatternSet patterns(root->getContext());
  populateExpandElementwisePatterns(patterns);
  populateExpandTensorPatterns(patterns);
  walkAndApplyPatterns(root, std::move(patterns));
  root->walk<WalkOrder::PreOrder>([](func::FuncOp function) {
    for (Block *block : getHostBlocks(function))
      liftLoadedScalars(*block);
    return WalkResult::skip();
  });
}
