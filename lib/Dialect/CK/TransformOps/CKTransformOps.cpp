//===- CKTransformOps.cpp - ck ops in transform scripts -------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/TransformOps/CKTransformOps.h"

#include "CK/Dialect/CK/IR/Attention.h"
#include "CK/Dialect/CK/Utils/Epilogues.h"
#include "CK/Dialect/Tile/IR/Tile.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/Linalg/TransformOps/DialectExtension.h"

// With assertions, this header calls functions that only such an MLIR has.
#ifndef NDEBUG
#define NDEBUG
#endif
#include "mlir/Dialect/Transform/IR/TransformDialect.h"
#include "mlir/Dialect/Transform/Interfaces/MatchInterfaces.h"

#define GET_OP_CLASSES
#include "CK/Dialect/CK/TransformOps/CKTransformOps.h.inc"

using namespace mlir;
using namespace mlir::ck;

/// The layout with its letters named in the order of their appearance.
static std::string normalize(const Terms &terms) {
  std::string text = terms.str(), letters = getDistinctLetters(text);
  for (char &sign : text)
    sign = llvm::isAlpha(sign) ? char('A' + letters.find(sign)) : sign;
  return text;
}

LogicalResult MatchLayoutOp::verify() {
  if (failed(Terms::parse(getLayout(), [&] { return emitOpError(); })))
    return failure();
  if (!llvm::all_of(getLetters(), [&](char letter) {
        return llvm::isAlpha(letter) && getLayout().contains(letter);
      }))
    return emitOpError("can give the extents only of letters of its layout, "
                       "but names '")
           << getLetters() << "'";
  if (getLetters().size() != getExtents().size())
    return emitOpError("needs a result for each of the ")
           << getLetters().size() << " extents, but has "
           << getExtents().size();
  return success();
}

DiagnosedSilenceableFailure
MatchLayoutOp::matchOperation(Operation *op,
                              transform::TransformResults &results,
                              transform::TransformState &) {
  auto layout = op->getAttrOfType<StringAttr>("layout");
  if (!isa_and_present<CKDialect>(op->getDialect()) || !layout)
    return emitSilenceableError() << "this is no ck op with a layout";
  Terms wanted = *Terms::parse(getLayout()), given = *Terms::parse(layout);
  if (isa<ConvOpInterface>(op) ? wanted.str() != given.str()
                               : normalize(wanted) != normalize(given))
    return emitSilenceableError() << "the op has the layout " << layout;

  llvm::SmallDenseMap<char, int64_t> extents;
  auto bind = [&](ArrayRef<std::string> terms, ValueRange tensors) {
    for (auto [term, tensor] : llvm::zip(terms, tensors))
      for (auto [letter, extent] : llvm::zip(term, getShapeOf(tensor)))
        extents.try_emplace(letter, std::max<int64_t>(extent, -1));
  };
  bind(wanted.operands, op->getOperands());
  bind(wanted.results, op->getResults());
  for (auto [letter, result] : llvm::zip_equal(getLetters(), getExtents()))
    results.setParams(cast<OpResult>(result),
                      Builder(op).getI64IntegerAttr(extents[letter]));
  return DiagnosedSilenceableFailure::success();
}

LogicalResult SetScheduleOp::verify() {
  if (!isa<ScheduleAttr>(getSchedule()))
    return emitOpError("needs a #ck.schedule, but has ") << getSchedule();
  return success();
}

void SetScheduleOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  transform::onlyReadsHandle(getTargetMutable(), effects);
  transform::modifiesPayload(effects);
}

DiagnosedSilenceableFailure
SetScheduleOp::applyToOne(transform::TransformRewriter &rewriter,
                          Operation *target, transform::ApplyToEachResultList &,
                          transform::TransformState &) {
  auto structured = dyn_cast<linalg::LinalgOp>(target);
  if (structured ? structured.getNumReductionLoops() == 0
                 : !isa<AttentionBwdOp, AttentionOp, ProductOpInterface,
                        tile::KernelOp>(target)) {
    DiagnosedSilenceableFailure error =
        emitSilenceableError() << target->getName() << " takes no schedule";
    error.attachNote(target->getLoc()) << "this is the op";
    return error;
  }
  rewriter.modifyOpInPlace(target,
                           [&] { target->setAttr("schedule", getSchedule()); });
  return DiagnosedSilenceableFailure::success();
}

#define GET_OP_CLASSES
#include "CK/Dialect/CK/TransformOps/CKTransformOps.cpp.inc"

namespace {
struct Extension : transform::TransformDialectExtension<Extension> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Extension)

  Extension() {
    declareDependentDialect<CKDialect>();
    registerTransformOps<MatchLayoutOp, SetScheduleOp>();
  }
};
} // namespace

void ck::registerTransformDialectExtension(DialectRegistry &registry) {
  registry.insert<transform::TransformDialect>();
  registry.addExtensions<Extension>();
  linalg::registerTransformDialectExtension(registry);
}
