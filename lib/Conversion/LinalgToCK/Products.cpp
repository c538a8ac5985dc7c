//===- Products.cpp - Sums of products, and ck.gemm -----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "Importer.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace mlir;
using namespace mlir::ck;

//===----------------------------------------------------------------------===//
// The body
//===----------------------------------------------------------------------===//

/// The input whose element `value` is, if there is one.
static OpOperand *getInput(linalg::LinalgOp op, Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument || argument.getOwner() != op.getBlock())
    return nullptr;
  OpOperand *operand = op.getMatchingOpOperand(argument);
  return op.isDpsInput(operand) ? operand : nullptr;
}

static Factor matchFactor(linalg::LinalgOp op, Value value) {
  Factor factor;
  if (auto difference = value.getDefiningOp<arith::SubIOp>()) {
    value = difference.getLhs();
    factor.zeroPoint = difference.getRhs();
  }
  if (isa_and_present<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp,
                      arith::SIToFPOp, arith::TruncFOp, arith::TruncIOp,
                      arith::UIToFPOp>(value.getDefiningOp())) {
    factor.cast = value.getDefiningOp();
    value = factor.cast->getOperand(0);
  }
  factor.operand = getInput(op, value);
  return factor;
}

FailureOr<std::array<Factor, 2>> Importer::matchProductBody() {
  Value sum = op.getMatchingBlockArgument(op.getDpsInitOperand(0));
  Operation *add =
      op.getBlock()->getTerminator()->getOperand(0).getDefiningOp();
  Operation *multiply = nullptr;
  if (isa_and_present<arith::AddFOp, arith::AddIOp>(add) &&
      llvm::is_contained(add->getOperands(), sum))
    multiply = add->getOperand(add->getOperand(0) == sum).getDefiningOp();
  if (!isa_and_present<arith::MulFOp, arith::MulIOp>(multiply) ||
      !llvm::all_of(llvm::make_pointer_range(*op.getBlock()),
                    isMemoryEffectFree))
    return refuse("its body does not add a product to the result");

  std::array factors = {matchFactor(op, multiply->getOperand(0)),
                        matchFactor(op, multiply->getOperand(1))};
  for (const Factor &factor : factors)
    if (!factor.operand || !isa<TensorType>(factor.operand->get().getType()))
      return refuse("a factor is more than a tensor's element with a cast and "
                    "a zero point");
  return factors;
}

//===----------------------------------------------------------------------===//
// Operands
//===----------------------------------------------------------------------===//

FailureOr<View> Importer::getView(const Factor &factor, ViewLimits limits) {
  View view = lookThrough(b, factor.operand->get(), limits);
  if (!isa<TensorType>(view.source.getType()))
    view = View(factor.operand->get());
  // The casts that lose something are left to `compute`, or to the wrapping of
  // the sum.
  if (factor.cast && failed(view.widen(factor.cast))) {
    auto narrowing = dyn_cast<arith::TruncFOp>(factor.cast);
    if (narrowing ? narrowing.getRoundingmode().has_value()
                  : isa<arith::ExtUIOp, arith::UIToFPOp>(factor.cast))
      return refuse("no product converts its operand as this '" +
                    factor.cast->getName().getStringRef() + "' does");
  }
  Type type = view.elementType;
  if (isStorageOnly(type) ||
      (type.isInteger() && !type.isInteger(8) && !type.isInteger(32)))
    return refuse("no product multiplies " + llvm::to_string(type));
  return view;
}

FailureOr<Value> Importer::getZeroPoint(const Factor &factor,
                                        ArrayRef<unsigned> channels) {
  Value value = factor.zeroPoint;
  if (!value)
    return createInteger(b, b.getI32Type(), 0);
  if (value.getParentBlock() != op.getBlock())
    return value;
  if (Operation *constant = value.getDefiningOp<arith::ConstantOp>())
    return b.clone(*constant)->getResult(0);

  Operation *cast = value.getDefiningOp();
  OpOperand *input =
      getInput(op, isa_and_present<arith::ExtSIOp, arith::ExtUIOp>(cast)
                       ? cast->getOperand(0)
                       : value);
  if (!input)
    return refuse("a zero point is computed in the body");
  FailureOr<View> view = lookThrough(b, input->get(), {.broadcast = true})
                             .index(b, op.getMatchingIndexingMap(input));
  if (failed(view) || (cast && failed(view->widen(cast))))
    return refuse("a zero point is not an element of an operand");

  auto widen = [&](ImplicitLocOpBuilder &b, ValueRange elements) {
    return convertElement(b, elements[0], view->elementType, b.getI32Type());
  };
  auto type = dyn_cast<RankedTensorType>(view->source.getType());
  if (!type)
    return widen(b, view->source);
  if (channels.empty() || !llvm::equal(view->axes, channels))
    return refuse("a zero point must be a scalar, or for one operand a value "
                  "per output channel");
  if (type.getElementType().isInteger(32))
    return view->source;
  std::string term = Notation::getAlphabet(type.getRank());
  return MapOp::create(b, type.clone(b.getI32Type()), Notation{{term}, term},
                       view->source, widen)
      .getResult();
}

FailureOr<ProductOperands> Importer::getOperands(ArrayRef<Factor> factors,
                                                 ArrayRef<View> views,
                                                 ArrayRef<unsigned> channels) {
  ProductOperands operands;
  Type type = getResultType().getElementType();
  Type lhs = views[0].elementType, rhs = views[1].elementType;
  if (type.isInteger() ? type.isInteger(1) || type.isInteger(64)
                       : isFloat8(type))
    return refuse("no product sums in " + llvm::to_string(type));
  operands.sumType = type.isInteger() ? Type(b.getI32Type())
                     : type.isF64() || lhs.isF64() || rhs.isF64()
                         ? Type(b.getF64Type())
                         : b.getF32Type();
  bool isImplied = isExactlyConvertible(lhs, type) &&
                   isExactlyConvertible(rhs, type) &&
                   (lhs.isFloat() || rhs.isFloat()) &&
                   type.isF64() == (lhs.isF64() || rhs.isF64());
  if (type.isFloat() && !isImplied)
    operands.compute = b.getTypeArrayAttr(type);

  bool hasZeroPoints = factors[0].zeroPoint || factors[1].zeroPoint;
  if (hasZeroPoints &&
      !(type.isInteger(32) && lhs.isInteger(8) && rhs.isInteger(8)))
    return refuse("zero points need 8-bit operands and an i32 result");
  for (auto [position, factor, view] : llvm::enumerate(factors, views)) {
    std::optional<int64_t> zero = 0;
    if (hasZeroPoints) {
      FailureOr<Value> value =
          getZeroPoint(factor, position ? channels : ArrayRef<unsigned>());
      if (failed(value))
        return failure();
      operands.zeroPoints.push_back(*value);
      zero = getConstantIntValue(*value);
    }
    if (!view.padding.empty() && zero != view.padValue)
      return refuse("its padding is not the zero point");
    operands.factors[position] =
        castSignedness(b, view.source, view.elementType);
  }
  if (llvm::all_of(operands.zeroPoints,
                   [](Value zero) { return isZeroInteger(zero); }))
    operands.zeroPoints.clear();
  return operands;
}

//===----------------------------------------------------------------------===//
// ck.gemm
//===----------------------------------------------------------------------===//

FailureOr<Value> Importer::importGemm(std::array<Factor, 2> factors,
                                      ViewLimits limits) {
  SmallVector<View, 2> views;
  for (const Factor &factor : factors) {
    FailureOr<View> view = getView(factor, limits);
    if (failed(view))
      return failure();
    view = view->index(b, op.getMatchingIndexingMap(factor.operand));
    if (failed(view))
      return refuse("operand " + Twine(factor.operand->getOperandNumber()) +
                    " repeats a loop, or is read at a fixed position");
    views.push_back(*view);
  }

  // The letters of n, m, k and batch axes, by the term that lacks them.
  std::array<StringRef, 4> pools = {"nhijtu", "mopqrs", "klvwxy", "bcdefg"};
  std::string letters;
  SmallVector<unsigned> channels;
  for (unsigned loop : llvm::seq(op.getNumLoops())) {
    std::array isIn = {llvm::is_contained(views[0].axes, loop),
                       llvm::is_contained(views[1].axes, loop),
                       getResultMap().isFunctionOfDim(loop)};
    if (llvm::count(isIn, true) < 2)
      return refuse("loop " + Twine(loop) + " indexes only one tensor");
    StringRef &pool = pools[llvm::find(isIn, false) - isIn.begin()];
    letters += pool.empty() ? char('A' + loop) : pool.front();
    pool = pool.substr(1);
  }
  Notation notation;
  for (const View &view : views) {
    std::string &term = notation.operands.emplace_back();
    for (unsigned loop : view.axes)
      term += letters[loop];
  }
  for (unsigned axis : llvm::seq(getResultType().getRank()))
    notation.result += letters[getResultMap().getDimPosition(axis)];
  for (unsigned loop : views[1].axes)
    if (!llvm::is_contained(views[0].axes, loop))
      channels.push_back(loop);

  FailureOr<ProductOperands> operands = getOperands(factors, views, channels);
  if (failed(operands))
    return failure();
  return GemmOp::create(b, getResultType().clone(operands->sumType),
                        b.getStringAttr(notation.str()), operands->factors[0],
                        operands->factors[1], operands->compute,
                        operands->zeroPoints,
                        op->getAttrOfType<ScheduleAttr>("schedule"),
                        /*epilogueLayout=*/nullptr, /*epilogueInputs=*/{})
      .getResult();
}

//===----------------------------------------------------------------------===//
// All products
//===----------------------------------------------------------------------===//

Value Importer::addInitialValue(Value sums) {
  Type sumType = getElementTypeOrSelf(sums);
  Type type = getResultType().getElementType();
  View initial = lookThrough(b, op.getDpsInits()[0], {.broadcast = true});
  // The elements of an empty tensor may be anything.
  bool isZero = matchPattern(initial.source, m_Zero()) ||
                matchPattern(initial.source, m_AnyZeroFloat()) ||
                initial.source.getDefiningOp<tensor::EmptyOp>();
  if (isZero && type == sumType)
    return sums;

  std::string letters = Notation::getAlphabet(getResultType().getRank());
  Notation notation = {{letters}, letters};
  SmallVector<Value> inputs = {sums};
  if (!isZero) {
    inputs.push_back(initial.source);
    std::string &term = notation.operands.emplace_back();
    for (unsigned axis : initial.axes)
      term += letters[axis];
  }
  return MapOp::create(
      b, getResultType(), notation, inputs,
      [&](ImplicitLocOpBuilder &b, ValueRange elements) {
        Value sum = elements[0];
        if (!isZero) {
          Value first =
              convertElement(b, elements[1], initial.elementType, sumType);
          sum = type.isInteger()
                    ? arith::AddIOp::create(b, sum, first).getResult()
                    : arith::AddFOp::create(b, sum, first);
        }
        return convertElement(b, sum, sumType, type);
      });
}

FailureOr<Value> Importer::importProduct() {
  if (op->getNumResults() != 1)
    return refuse("it has several results");
  FailureOr<std::array<Factor, 2>> factors = matchProductBody();
  if (failed(factors))
    return failure();
  if (!getResultMap().isProjectedPermutation() ||
      getResultMap().getNumResults() != op.getNumParallelLoops())
    return refuse("its result is not indexed by the parallel loops alone");

  auto hasWindow = [&](const Factor &factor) {
    return llvm::any_of(op.getMatchingIndexingMap(factor.operand).getResults(),
                        [](AffineExpr index) {
                          return isa<AffineBinaryOpExpr>(index) &&
                                 !isCountdown(index);
                        });
  };
  if (hasWindow((*factors)[1]))
    std::swap(factors->front(), factors->back());
  // The first reading that works is the one that sees through the most.
  FailureOr<Value> sums;
  if (hasWindow(factors->front())) {
    for (ViewLimits limits :
         {ViewLimits{.padding = true, .gaps = true}, {.padding = true}, {}})
      if (failed(sums))
        sums = importConvolution(*factors, limits);
  } else {
    for (bool broadcast : {true, false})
      for (int first : {0, 1})
        if (failed(sums))
          sums = importGemm({(*factors)[first], (*factors)[1 - first]},
                            {.broadcast = broadcast});
  }
  if (failed(sums))
    return failure();
  return addInitialValue(*sums);
}
