//===- ExpandDequant.cpp - ck.dequant to a map of blocks ------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "Expansion.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

#include <numeric>

using namespace mlir;
using namespace mlir::ck;

/// Whether `tensor` is 8-bit floats, or is dequantized from them.
static bool comesFromFloat8(Value tensor) {
  while (isa_and_present<tensor::CastOp, tensor::CollapseShapeOp,
                         tensor::ExpandShapeOp>(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  Operation *op = tensor.getDefiningOp();
  return isFloat8(getElementTypeOrSelf(tensor)) ||
         (isa_and_present<DequantOp, MapOp>(op) && op->getNumOperands() == 2 &&
          isFloat8(getElementTypeOrSelf(op->getOperand(0))));
}

/// Whether only GEMMs of 8-bit floats read `op`, and may apply its scales to
/// their partial sums. One that names a compute type asks for the rounding.
static bool mayScaleSums(DequantOp op) {
  return !op.getZeroPoint() && comesFromFloat8(op) &&
         !isa<Float8E8M0FNUType>(getElementTypeOrSelf(op.getScale())) &&
         llvm::all_of(op->getUses(), [](OpOperand &use) {
           auto gemm = dyn_cast<GemmOp>(use.getOwner());
           return gemm && !gemm.getCompute() && use.getOperandNumber() < 2 &&
                  comesFromFloat8(gemm.getLhs()) &&
                  comesFromFloat8(gemm.getRhs());
         });
}

static Value dequantize(ImplicitLocOpBuilder &b, DequantOp op,
                        ValueRange elements) {
  auto types = llvm::map_to_vector(op.getOperands(), [](Value operand) {
    return getElementTypeOrSelf(operand);
  });
  Type result = op.getType().getElementType();
  // Small integers and their differences are f16 exactly, and f32 holds the
  // product of two f16, so this rounds as f32 would: once.
  bool staysHalf = result.isF16() && types[1].isF16() && types[0].isInteger() &&
                   (!op.getZeroPoint() || types[2].isInteger());
  Type real = staysHalf ? result : getRealType(op);
  auto get = [&](unsigned operand) -> Real {
    Value element = elements[operand];
    if (!types[operand].isInteger())
      return {b, convertElement(b, element, types[operand], real)};
    if (types[operand].isUnsignedInteger())
      return {b, arith::UIToFPOp::create(b, real, element)};
    return {b, arith::SIToFPOp::create(b, real, element)};
  };
  Real x = get(0);
  Real shifted = op.getZeroPoint() ? x - get(2) : x;
  Value product = (shifted * get(1)).value;
  Value rounded = convertElement(b, product, real, result);
  if (real.isF32() && !isFloat8(result) && mayScaleSums(op)) {
    product.getDefiningOp<arith::MulFOp>().setFastmath(
        arith::FastMathFlags::reassoc);
    if (auto narrowing = rounded.getDefiningOp<arith::TruncFOp>())
      narrowing.setFastmath(arith::FastMathFlags::contract);
  }
  return rounded;
}

/// Drops the axes of `tensor` that `isDropped` marks, whose extents are 1.
static Value dropAxes(ImplicitLocOpBuilder &b, Value tensor,
                      ArrayRef<bool> isDropped) {
  if (!llvm::is_contained(isDropped, true))
    return tensor;
  SmallVector<ReassociationIndices> groups;
  ReassociationIndices waiting;
  for (auto [axis, drops] : llvm::enumerate(isDropped)) {
    waiting.push_back(axis);
    if (!drops)
      groups.push_back(std::exchange(waiting, {}));
  }
  if (!groups.empty())
    groups.back().append(waiting);
  return tensor::CollapseShapeOp::create(b, tensor, groups);
}

/// A type that kernels can write, and that holds a parameter of `type` exactly.
static Type getRepeatedType(Builder &b, Type type) {
  if (type.isInteger())
    return isStorageOnly(type) ? b.getI8Type() : type;
  return type.isF16() || type.isF64() ? type : b.getF32Type();
}

/// Repeats each element of `parameters` `times` times along `axis`, and keeps
/// the first `count`. That is the gradient of windows which do not overlap.
static SmallVector<Value> repeat(ImplicitLocOpBuilder &b, ValueRange parameters,
                                 size_t axis, int64_t times, int64_t count) {
  std::string read = Notation::getAlphabet(
      cast<ShapedType>(parameters[0].getType()).getRank());
  std::string written = read;
  written[axis] = 'W';
  ReductionLetters letters = {{}, "X", {{'W', read[axis], 'X'}}};
  SmallVector<Type> types;
  for (Value parameter : parameters) {
    auto type = cast<RankedTensorType>(parameter.getType());
    SmallVector<int64_t> shape(type.getShape());
    shape[axis] = count;
    types.push_back(
        type.clone(shape, getRepeatedType(b, type.getElementType())));
    letters.operands.push_back(read);
    letters.results.push_back(written);
  }
  ConvGeometry geometry;
  geometry.strides = {b.getIndexAttr(times)};
  geometry.padEnd = {b.getIndexAttr(llvm::alignTo(count, times) - count)};
  auto reduce = ReduceOp::create(b, types, letters, parameters,
                                 geometry.strides, geometry);
  reduce.createBody(b, [&](ImplicitLocOpBuilder &inner, ValueRange elements) {
    SmallVector<Value> results;
    for (auto [element, parameter, type] :
         llvm::zip_equal(elements, parameters, types)) {
      Type to = getElementTypeOrSelf(type);
      Type wide = to.isInteger() ? inner.getI32Type()
                  : to.isF64()   ? to
                                 : inner.getF32Type();
      Value value =
          convertElement(inner, element, getElementTypeOrSelf(parameter), wide);
      // There is one value to fold. A sum would lose the sign of a zero.
      value = FoldOp::create(inner, FoldKind::Max, value).getResult(0);
      results.push_back(convertElement(inner, value, wide, to));
    }
    return results;
  });
  return reduce.getResults();
}

/// Makes the blocks along each axis with a partial last one so small that they
/// divide it, and repeats the scale and the zero point to match.
static void splitPartialBlocks(DequantOp op, PatternRewriter &rewriter) {
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  SmallVector<int64_t> block(op.getBlock());
  SmallVector<Value> parameters = op.getOperands().drop_front();
  for (auto [axis, given, stated, size] :
       llvm::enumerate(op.getInput().getType().getShape(),
                       op.getType().getShape(), block)) {
    int64_t extent = ShapedType::isStatic(given) ? given : stated;
    if (ShapedType::isDynamic(extent) || extent % size == 0)
      continue;
    int64_t part = size > extent ? extent : std::gcd(extent, size);
    if (size < extent)
      parameters = repeat(b, parameters, axis, size / part, extent / part);
    size = part;
  }
  rewriter.modifyOpInPlace(op, [&] {
    op->setOperands(1, parameters.size(), parameters);
    op.setBlock(block);
  });
}

static LogicalResult expandDequant(DequantOp op, PatternRewriter &rewriter) {
  splitPartialBlocks(op, rewriter);
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  RankedTensorType type = op.getInput().getType();
  ValueRange parameters = op.getOperands().drop_front();

  // An axis splits into the blocks and the elements of one, unless there is
  // just one of either.
  SmallVector<int64_t> shape;
  SmallVector<OpFoldResult> extents;
  SmallVector<ReassociationIndices> groups(type.getRank());
  SmallVector<bool> isOneBlock;
  std::string blocks;
  for (auto [axis, extent, size] :
       llvm::enumerate(type.getShape(), op.getBlock())) {
    auto addAxis = [&](int64_t part) {
      groups[axis].push_back(shape.size());
      shape.push_back(part);
      if (ShapedType::isStatic(part))
        extents.push_back(b.getIndexAttr(part));
      else
        extents.push_back(
            tensor::DimOp::create(b, op.getScale(), axis).getResult());
    };
    isOneBlock.push_back(size > 1 && extent == size &&
                         llvm::none_of(parameters.getTypes(), [&](Type given) {
                           return cast<ShapedType>(given).isDynamicDim(axis);
                         }));
    if (!isOneBlock.back()) {
      addAxis(ShapedType::isStatic(extent) ? extent / size : extent);
      blocks += Notation::getAlphabet(shape.size()).back();
    }
    if (size > 1)
      addAxis(size);
  }

  bool isSplit = shape.size() > groups.size();
  SmallVector<Value> inputs = {op.getInput()};
  if (isSplit)
    inputs[0] = tensor::ExpandShapeOp::create(b, type.clone(shape), inputs[0],
                                              groups, extents);
  std::string term = Notation::getAlphabet(shape.size());
  Notation notation = {{term}, term};
  for (Value parameter : parameters) {
    inputs.push_back(dropAxes(b, parameter, isOneBlock));
    notation.operands.push_back(blocks);
  }
  Value result =
      MapOp::create(b, op.getType().clone(shape), notation, inputs,
                    [&](ImplicitLocOpBuilder &inner, ValueRange elements) {
                      return dequantize(inner, op, elements);
                    });
  if (isSplit)
    result = tensor::CollapseShapeOp::create(b, result, groups);
  if (result.getType() != op.getType())
    result = tensor::CastOp::create(b, op.getType(), result);
  rewriter.replaceOp(op, result);
  return success();
}

void ck::populateExpandDequantPatterns(RewritePatternSet &patterns) {
  patterns.add(expandDequant);
}
