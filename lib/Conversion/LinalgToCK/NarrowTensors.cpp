//===- NarrowTensors.cpp - Values of less than a byte ---------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Kernels write no such tensor. One that only passes from one linalg op to
// others gets a byte for each element.
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/Epilogues.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "Importer.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::ck;

static bool isNarrow(Type type) {
  return (type.isSignlessInteger() || type.isFloat()) &&
         type.getIntOrFloatBitWidth() > 1 && type.getIntOrFloatBitWidth() < 8;
}

static bool isOnlyReadByLinalg(Value tensor) {
  return llvm::all_of(tensor.getUses(), [](OpOperand &use) {
    auto reader = dyn_cast<linalg::LinalgOp>(use.getOwner());
    return reader ? reader.isDpsInput(&use)
                  : isReshape(use.getOwner()) &&
                        isOnlyReadByLinalg(use.getOwner()->getResult(0));
  });
}

static linalg::GenericOp generalize(linalg::LinalgOp op) {
  IRRewriter rewriter(op);
  if (auto generic = dyn_cast<linalg::GenericOp>(*op))
    return generic;
  auto generic = linalg::GenericOp::create(
      rewriter, op.getLoc(), op->getResultTypes(), op.getDpsInputs(),
      op.getDpsInits(), op.getIndexingMapsArray(), op.getIteratorTypesArray());
  generic.getRegion().takeBody(op->getRegion(0));
  generic->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  rewriter.replaceOp(op, generic);
  return generic;
}

/// Has all readers of `tensor` take its elements from the low bits of bytes.
static void widenUses(Value tensor) {
  Type narrow = getElementTypeOrSelf(tensor);
  Builder builder(tensor.getContext());
  tensor.setType(cast<ShapedType>(tensor.getType()).clone(builder.getI8Type()));
  for (Operation *user :
       SetVector<Operation *>(llvm::from_range, tensor.getUsers())) {
    if (isReshape(user)) {
      widenUses(user->getResult(0));
      continue;
    }
    linalg::GenericOp reader = generalize(cast<linalg::LinalgOp>(user));
    auto b =
        ImplicitLocOpBuilder::atBlockBegin(reader.getLoc(), reader.getBody());
    for (auto [input, element] :
         llvm::zip(reader.getInputs(), reader.getBody()->getArguments())) {
      if (input != tensor)
        continue;
      element.setType(b.getI8Type());
      auto bits = arith::TruncIOp::create(
          b, b.getIntegerType(narrow.getIntOrFloatBitWidth()), element);
      element.replaceAllUsesExcept(
          b.createOrFold<arith::BitcastOp>(narrow, bits), bits);
    }
  }
}

static void widen(linalg::LinalgOp op) {
  // Kernels read a transposed 4-bit tensor where it is.
  bool isView = op.getBlock()->without_terminator().empty() &&
                isStorageOnly(getElementTypeOrSelf(op->getResult(0)));
  if (isView || op.payloadUsesValueFromOperand(op.getDpsInitOperand(0)))
    return;
  linalg::GenericOp generic = generalize(op);
  ImplicitLocOpBuilder b(generic.getLoc(), generic);
  Value result = generic.getResult(0);
  auto extents = llvm::map_to_vector(
      llvm::seq<unsigned>(getShapeOf(result).size()),
      [&](unsigned axis) { return getTypedExtent(b, result, axis); });
  generic.getOutputsMutable().assign(
      tensor::EmptyOp::create(b, extents, b.getI8Type()));
  generic.getBody()->getArguments().back().setType(b.getI8Type());
  Operation *yield = generic.getBody()->getTerminator();
  b.setInsertionPoint(yield);
  Type bits =
      b.getIntegerType(getElementTypeOrSelf(result).getIntOrFloatBitWidth());
  yield->setOperand(0, arith::ExtUIOp::create(b, b.getI8Type(),
                                              b.createOrFold<arith::BitcastOp>(
                                                  bits, yield->getOperand(0))));
  widenUses(result);
}

static void widen(arith::ConstantOp op) {
  auto dense = dyn_cast<DenseIntElementsAttr>(op.getValue());
  if (!dense || isStorageOnly(dense.getElementType()))
    return;
  op.setValueAttr(dense.mapValues(
      Builder(op).getI8Type(), [](const APInt &bits) { return bits.zext(8); }));
  widenUses(op);
}

void ck::widenNarrowTensors(Operation *root) {
  SmallVector<Value> tensors;
  // From the last, since widening a tensor replaces its named readers.
  root->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (op->getNumResults() != 1 ||
        !isa<RankedTensorType>(op->getResult(0).getType()) ||
        !isNarrow(getElementTypeOrSelf(op->getResult(0))) ||
        !isOnlyReadByLinalg(op->getResult(0)))
      return;
    tensors.push_back(op->getResult(0));
  });
  for (Value tensor : tensors)
    TypeSwitch<Operation *>(tensor.getDefiningOp())
        .Case<linalg::LinalgOp, arith::ConstantOp>([](auto op) { widen(op); });
}
