//===- Specialize.cpp - Guarded variants ----------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Arrangement.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Tile/Transforms/Passes.h"
#include "Variants.h"

namespace mlir::ck::tile {
#define GEN_PASS_DEF_SPECIALIZEPASS
#include "CK/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace mlir::ck::tile

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;

static void replaceSymbol(Contraction &contraction, AffineExpr symbol,
                          AffineExpr replacement) {
  contraction.transform(
      [&](AffineExpr expr) { return expr.replace(symbol, replacement); });
}

/// Assumes that each tensor's fastest axis is contiguous and a whole number of
/// the widest accesses long, and returns whether that is so.
static Int assumeWideAccesses(Contraction &contraction,
                              ImplicitLocOpBuilder &b) {
  Int holds = 1;
  llvm::SmallMapVector<AffineExpr, int, 4> multiples;
  auto requireMultiple = [&](AffineExpr symbol, const Access &access) {
    multiples[symbol] = std::max(
        multiples[symbol], Target::kAccessBytes / access.getElementBytes());
  };
  for (Access *access : contraction.getAccesses()) {
    if (access->view.empty() || access->isCounting() ||
        llvm::is_contained(llvm::make_pointer_range(contraction.sizes), access))
      continue;
    Coordinate *fastest = llvm::find_if(
        access->view, [](const Coordinate &c) { return c.stride == 1; });
    if (fastest == access->view.end()) {
      fastest = &access->view.back();
      if (!isa<AffineSymbolExpr>(fastest->stride))
        continue;
      holds = holds && isEqual(contraction.evaluate(b, fastest->stride), 1);
      replaceSymbol(contraction, fastest->stride, b.getAffineConstantExpr(1));
    }
    auto dim = dyn_cast<AffineDimExpr>(fastest->index);
    AffineExpr extent =
        dim ? contraction.axes[dim.getPosition()].extent : nullptr;
    if (isa_and_present<AffineSymbolExpr>(extent))
      requireMultiple(extent, *access);
  }
  // Where accesses must be aligned, so must every row.
  if (contraction.alignment) {
    for (Access *access : contraction.getAccesses())
      for (const Coordinate &coordinate : access->view)
        if (isa<AffineSymbolExpr>(coordinate.stride) &&
            llvm::any_of(access->view,
                         [](const Coordinate &c) { return c.stride == 1; }))
          requireMultiple(coordinate.stride, *access);
  }
  for (auto [symbol, multiple] : multiples) {
    Int value = contraction.evaluate(b, symbol);
    holds = holds && isEqual(value % multiple, 0);
    replaceSymbol(contraction, symbol,
                  contraction.getExpression(b, value / multiple) * multiple);
  }
  return holds;
}

/// Assumes that the caller's buffers allow the widest accesses, and returns
/// whether that is so. Ours always do.
static Int assumeAlignedBuffers(Contraction &contraction,
                                ImplicitLocOpBuilder &b) {
  Int holds = 1;
  if (!contraction.alignment)
    return holds;
  contraction.alignment = Target::kAccessBytes;
  for (const Access *access : contraction.getAccesses())
    if (isa_and_present<plan::ArgumentOp, plan::ResultOp>(
            access->source.getDefiningOp()))
      holds = holds &&
              isAtMost(Target::kAccessBytes,
                       Int(b, plan::AlignmentOp::create(b, access->source)));
  return holds;
}

/// For each side of each access, how many elements it can take at once.
static SmallVector<int> getAccessWidths(const Contraction &contraction) {
  SmallVector<int> widths;
  if (contraction.isAttention()) {
    for (const Contraction &product : contraction.getChainedProducts())
      widths.append(getAccessWidths(product));
    return widths;
  }
  for (const Access *access : contraction.getAccesses())
    for (AxisKind kind : contraction.getSides(*access))
      widths.push_back(contraction.getAccessWidth(*access, kind));
  return widths;
}

/// Whether each zero point that a product of tiles would pad with is a single
/// value of its operand's type.
static Int canPadWithZeroPoints(const Contraction &contraction,
                                ImplicitLocOpBuilder &b) {
  Int holds = 1;
  for (auto [factor, zeroPoint] :
       llvm::zip(contraction.factors, contraction.zeroPoints)) {
    if (contraction.isDirect() || !isBounded(factor.view))
      continue;
    if (zeroPoint.isBuffer())
      return 0;
    auto [low, high] = getIntegerRange(factor.getElementType());
    Int value = Int(b, zeroPoint.source).castTo(b.getIndexType());
    holds = holds && isAtMost(low, value) && isAtMost(value, high);
  }
  return holds;
}

/// For a variant that only stands by for unusual calls, and that the user's
/// tile was not meant for.
static Contraction withoutFixedTiling(Contraction contraction) {
  contraction.schedule = contraction.schedule.withoutTiling();
  return contraction;
}

static LogicalResult specialize(ContractionOp op, const Target &target) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Contraction original(op);
  if (llvm::any_of(
          llvm::seq<unsigned>(original.axes.size()), [&](unsigned position) {
            Axis axis = original.axes[position];
            return llvm::is_contained(
                       {AxisKind::Batch, AxisKind::M, AxisKind::N},
                       axis.kind) &&
                   axis.extent == 0 && position != original.getStackAxis();
          }))
    return success();

  // Where wide accesses may be misaligned, lanes' own loads cost less than
  // copies.
  if (target.has(Feature::AlignedAccesses)) {
    for (const Contraction &copy : padChannels(original, b)) {
      ContractionOp copyOp = copy.create(
          b, [](auto &, ValueRange elements) { return Elements(elements); });
      if (failed(specialize(copyOp, target)))
        return failure();
      copyOp.erase();
    }
    original.alignment = 1;
  }

  Variants variants(op, b);
  Contraction arranged = original;
  arrangeAxes(arranged, /*forceDirect=*/false);

  // Lanes that compute their own results can subtract any zero point.
  if (Int canPad = canPadWithZeroPoints(arranged, b); !canPad.is(1)) {
    if (canPad.is(0) && original.schedule.fixesProduct())
      return emitError(
          op.getLoc(),
          "cannot meet the schedule: tiles can be padded only with one zero "
          "point, in the range of its operand's type");
    Contraction direct = withoutFixedTiling(original);
    arrangeAxes(direct, /*forceDirect=*/true);
    direct.isFar = !fitNearOffsets(direct, b).is(1);
    variants.add(direct, !canPad);
  }

  Contraction wide = original;
  Int isWide = assumeAlignedBuffers(wide, b);
  isWide = isWide && assumeWideAccesses(wide, b);
  if (!isWide.is(1) || wide.alignment) {
    arrangeAxes(wide, /*forceDirect=*/false);
    if (wide.isPeeled || getAccessWidths(wide) != getAccessWidths(arranged)) {
      Int isNear = fitNearOffsets(wide, b);
      variants.add(wide, isWide && isNear);
      arranged.isStandby = !isNear.is(0);
    }
  }

  Int isNear = fitNearOffsets(arranged, b);
  variants.add(arranged, isNear);
  variants.add(makeFar(isNear.is(0) ? arranged : withoutFixedTiling(arranged)),
               1);
  return success();
}

namespace {
struct Specialize : tile::impl::SpecializePassBase<Specialize> {
  void runOnOperation() override {
    FailureOr<TargetId> id = getTargetId(getOperation());
    if (failed(id))
      return signalPassFailure();
    for (auto op :
         llvm::make_early_inc_range(getOperation().getOps<ContractionOp>())) {
      if (op.getFar() || op.getStandby() || op.getAlignment() ||
          !Contraction(op).getAxes(AxisKind::Split).empty())
        continue;
      if (failed(specialize(op, *id->target)))
        return signalPassFailure();
      op.erase();
    }
  }
};
} // namespace
