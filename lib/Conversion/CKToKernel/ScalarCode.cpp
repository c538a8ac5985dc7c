//===- ScalarCode.cpp - The user's scalar code ----------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "ScalarCode.h"

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Tile/IR/Tile.h"
#include "mlir/Analysis/TopologicalSortUtils.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::ck;

bool ck::isScalarOp(Operation *op) {
  return op &&
         isa_and_present<arith::ArithDialect, math::MathDialect>(
             op->getDialect()) &&
         llvm::none_of(op->getOperandTypes(), llvm::IsaPred<ShapedType>) &&
         llvm::none_of(op->getResultTypes(), llvm::IsaPred<ShapedType>);
}

static LogicalResult checkScalarOp(Operation *op) {
  SmallVector<Type> types(op->getOperandTypes());
  llvm::append_range(types, op->getResultTypes());
  for (Type shaped : types) {
    Type type = getElementTypeOrSelf(shaped);
    unsigned width =
        type.isSignlessInteger() ? type.getIntOrFloatBitWidth() : 0;
    if (!type.isIndex() && !isSupportedElementType(type) &&
        (width < 1 || width > 64))
      return op->emitOpError(
                 "must compute with an index, an integer of 1 to 64 bits or a "
                 "float that tensors may hold, but has ")
             << type;
  }
  if (isa<Float8E8M0FNUType>(getElementTypeOrSelf(op->getResult(0))) &&
      !isa<arith::BitcastOp, arith::ConstantOp, arith::SelectOp>(op))
    return op->emitOpError("cannot round to f8E8M0FNU; compute the exponent as "
                           "an i8, and use 'arith.bitcast'");
  auto cast = dyn_cast<arith::TruncFOp>(op);
  if (!cast || !cast.getRoundingmode())
    return success();
  if (cast.getRoundingmode() != arith::RoundingMode::to_nearest_even)
    return op->emitOpError("must round to nearest even, but rounds ")
           << stringifyEnum(*cast.getRoundingmode());
  cast.removeRoundingmodeAttr();
  return success();
}

LogicalResult ck::checkScalarCode(Operation *root) {
  return failure(root->walk([](Operation *op) -> WalkResult {
                       bool isOnTiles = tile::isElementwise(op) &&
                                        op->getParentOfType<tile::KernelOp>();
                       return isOnTiles || isScalarOp(op) ? checkScalarOp(op)
                                                          : success();
                     })
                     .wasInterrupted());
}

void ck::sinkScalarCode(Region &body) {
  SetVector<Value> used;
  getUsedValuesDefinedAbove(body, used);
  SetVector<Operation *> ops;
  for (size_t i = 0; i < used.size(); ++i)
    if (Operation *op = used[i].getDefiningOp();
        isScalarOp(op) && ops.insert(op))
      used.insert_range(op->getOperands());

  auto b = OpBuilder::atBlockBegin(&body.front());
  IRMapping copies;
  for (Operation *op : topologicalSort(ops))
    b.clone(*op, copies);
  for (Value value : used)
    if (Value copy = copies.lookupOrNull(value))
      replaceAllUsesInRegionWith(value, copy, body);
}
