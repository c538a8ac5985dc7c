//===- Letters.cpp - From layout letters to views -------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Letters.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;

View ck::describe(ImplicitLocOpBuilder &b, KernelSpec &spec,
                  const Storage &storage) {
  View view(storage.extents.size());
  AffineExpr packed = b.getAffineConstantExpr(1);
  for (size_t axis : llvm::reverse(llvm::seq(view.size()))) {
    AffineExpr extent = spec.getExpression(b, storage.extents[axis]);
    view[axis] = {b.getAffineDimExpr(axis), extent,
                  storage.strides
                      ? spec.getExpression(b, (*storage.strides)[axis])
                      : packed};
    packed = multiply(packed, extent);
  }
  return view;
}

LogicalResult Letters::bind(char letter, Int extent, const Twine &what) {
  auto [entry, isNew] = letters.try_emplace(letter, Letter{extent, what.str()});
  if (isNew)
    return success();
  Letter &known = entry->second;
  Int first = known.extent;
  if (extent.getConstant())
    known.extent = extent;
  return addCheck(b, isEqual(first, extent),
                  "extents of '" + Twine(letter) + "' must match, but are {} " +
                      known.origin + " and {} " + what,
                  {first, extent});
}

LogicalResult Letters::bind(StringRef term, ArrayRef<Int> extents) {
  for (auto [letter, extent] : llvm::zip_equal(term, extents))
    if (failed(bind(letter, extent, "in '" + term + "'")))
      return failure();
  return success();
}

LogicalResult Letters::bindResult(Value result, StringRef term) {
  for (auto [letter, extent] :
       llvm::zip_equal(term, cast<ShapedType>(result.getType()).getShape()))
    if (ShapedType::isStatic(extent) &&
        failed(bind(letter, extent, "in the result")))
      return failure();
  return success();
}

SmallVector<Int> Letters::getExtents(StringRef term) const {
  return llvm::map_to_vector(term, [&](char c) { return getExtent(c); });
}

void Letters::addAxis(char letter, AxisKind kind) {
  setIndex(letter, spec.addAxis(kind, getExpression(getExtent(letter))),
           /*isBounded=*/false);
}

void Letters::setIndex(char letter, AffineExpr index, bool isBounded) {
  letters[letter].index = index;
  letters[letter].isBounded = isBounded;
}

Access Letters::getAccess(const Storage &storage, StringRef term) {
  // Packed strides come from the letters' extents, not from the tensor's equal
  // ones, so that later passes can see which axes are contiguous.
  Access access = {storage.buffer, View(term.size())};
  AffineExpr packed = getExpression(1);
  for (size_t axis : llvm::reverse(llvm::seq(term.size()))) {
    const Letter &letter = letters.at(term[axis]);
    AffineExpr extent = getExpression(letter.extent);
    access.view[axis] = {
        letter.index, letter.isBounded ? extent : AffineExpr(),
        storage.strides ? getExpression((*storage.strides)[axis]) : packed};
    packed = multiply(packed, extent);
  }
  return access;
}
