//===- Specialize.cpp - Guarded variants ----------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Arrangement.h"
#include "CK/Dialect/CK/Utils/HostBlocks.h"
#include "CK/Dialect/CK/Utils/ModuleTarget.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Kernel/Transforms/Passes.h"
#include "CK/Dialect/Plan/Utils/Buffers.h"
#include "Repack.h"
#include "Stencils.h"
#include "Variants.h"

namespace mlir::ck::kernel {
#define GEN_PASS_DEF_SPECIALIZEPASS
#include "CK/Dialect/Kernel/Transforms/Passes.h.inc"
} // namespace mlir::ck::kernel

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;

static void replaceSymbol(KernelSpec &spec, AffineExpr symbol,
                          AffineExpr replacement) {
  spec.transform(
      [&](AffineExpr expr) { return expr.replace(symbol, replacement); });
}

/// Assumes that each tensor's fastest axis is contiguous and a whole number of
/// the widest accesses long, and returns whether that is so.
static Int assumeWideAccesses(KernelSpec &spec, ImplicitLocOpBuilder &b) {
  Int holds = 1;
  llvm::SmallMapVector<AffineExpr, int, 4> multiples;
  auto requireMultiple = [&](AffineExpr symbol, const Access &access) {
    multiples[symbol] = std::max(
        multiples[symbol], Target::kAccessBytes / access.getElementBytes());
  };
  for (Access *access : spec.getAccesses()) {
    if (access->view.empty() || access->isIota() ||
        llvm::is_contained(llvm::make_pointer_range(spec.sizes), access))
      continue;
    Coordinate *fastest = llvm::find_if(
        access->view, [](const Coordinate &c) { return c.stride == 1; });
    if (fastest == access->view.end()) {
      fastest = &access->view.back();
      if (!isa<AffineSymbolExpr>(fastest->stride))
        continue;
      holds = holds && isEqual(spec.evaluate(b, fastest->stride), 1);
      replaceSymbol(spec, fastest->stride, b.getAffineConstantExpr(1));
    }
    auto dim = dyn_cast<AffineDimExpr>(fastest->index);
    AffineExpr extent = dim ? spec.axes[dim.getPosition()].extent : nullptr;
    if (isa_and_present<AffineSymbolExpr>(extent))
      requireMultiple(extent, *access);
  }
  // Where accesses must be aligned, so must every row.
  if (spec.alignment) {
    for (Access *access : spec.getAccesses())
      for (const Coordinate &coordinate : access->view)
        if (isa<AffineSymbolExpr>(coordinate.stride) &&
            llvm::any_of(access->view,
                         [](const Coordinate &c) { return c.stride == 1; }))
          requireMultiple(coordinate.stride, *access);
  }
  for (auto [symbol, multiple] : multiples) {
    Int value = spec.evaluate(b, symbol);
    holds = holds && isEqual(value % multiple, 0);
    replaceSymbol(spec, symbol,
                  spec.getExpression(b, value / multiple) * multiple);
  }
  return holds;
}

/// Assumes that all buffers allow the widest accesses, and returns whether that
/// is so.
static Int assumeAlignedBuffers(KernelSpec &spec, ImplicitLocOpBuilder &b) {
  Int holds = 1;
  if (!spec.alignment)
    return holds;
  spec.alignment = Target::kAccessBytes;
  for (const Access *access : spec.getAccesses())
    holds = holds && plan::isAligned(b, access->source);
  return holds;
}

/// For each side of each access, how many elements it can take at once.
static SmallVector<int> getAccessWidths(const KernelSpec &spec) {
  SmallVector<int> widths;
  for (const Access *access : spec.getAccesses())
    for (AxisKind kind : spec.getSides(*access))
      widths.push_back(spec.getAccessWidth(*access, kind));
  return widths;
}

/// Whether each zero point that a matmul of tiles would pad with is a single
/// value of its operand's type.
static Int canPadWithZeroPoints(const KernelSpec &spec,
                                ImplicitLocOpBuilder &b) {
  Int holds = 1;
  for (auto [operand, zeroPoint] : llvm::zip(spec.operands, spec.zeroPoints)) {
    if (spec.isSimt() || !isBounded(operand.view))
      continue;
    if (zeroPoint.isBuffer())
      return 0;
    auto [low, high] = getIntegerRange(operand.getElementType());
    Int value = Int(b, zeroPoint.source).castTo(b.getIndexType());
    holds = holds && isAtMost(low, value) && isAtMost(value, high);
  }
  return holds;
}

/// For a fallback variant, which the user's tile was not meant for.
static KernelSpec withoutFixedTiling(KernelSpec spec) {
  spec.schedule = spec.schedule.withoutTiling();
  return spec;
}

static LogicalResult specialize(KernelOpInterface op, const Target &target);

/// Emits the variants of a further kernel.
static LogicalResult addKernel(const KernelSpec &spec, ImplicitLocOpBuilder &b,
                               const Target &target, ElementBuilder buildBody) {
  KernelOpInterface op = spec.create(b, buildBody);
  if (failed(specialize(op, target)))
    return failure();
  op.erase();
  return success();
}

static Elements yieldAll(ImplicitLocOpBuilder &, ValueRange elements) {
  return elements;
}

/// Emits the kernels of `stencil` in place of `op`, for the calls that
/// `isTaken`.
static LogicalResult addStencil(KernelOpInterface op, Stencil stencil,
                                Int isTaken, ImplicitLocOpBuilder &b,
                                const Target &target) {
  Value condition = stencil.matmul.condition = isTaken.getBool(b);
  if (stencil.filterCopy) {
    stencil.filterCopy->condition = condition;
    if (failed(addKernel(*stencil.filterCopy, b, target, yieldAll)))
      return failure();
  }
  if (!stencil.reduction) {
    stencil.matmul.create(b, op);
    return success();
  }
  stencil.matmul.create(b, yieldAll);
  stencil.reduction->condition = condition;
  return addKernel(*stencil.reduction, b, target,
                   [&](ImplicitLocOpBuilder &b, ValueRange elements) {
                     Elements arguments = elements;
                     arguments[0] =
                         kernel::FoldOp::create(b, elements[0].getType(),
                                                FoldKind::Sum, elements[0])
                             .getResult(0);
                     return inlineBody(b, *op.getBody(), arguments);
                   });
}

static LogicalResult specialize(KernelOpInterface op, const Target &target) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  KernelSpec original(op);
  if (llvm::any_of(
          llvm::seq<unsigned>(original.axes.size()), [&](unsigned position) {
            Axis axis = original.axes[position];
            return llvm::is_contained(
                       {AxisKind::Batch, AxisKind::M, AxisKind::N},
                       axis.kind) &&
                   axis.extent == 0 && position != original.getStackAxis();
          }))
    return success();

  mergeGroups(original, target);
  for (const KernelSpec &copy : repackScales(original, target, b))
    if (failed(addKernel(copy, b, target, yieldAll)))
      return failure();
  for (const KernelSpec &copy : repackForWgmma(original, target, b))
    if (failed(addKernel(copy, b, target, yieldAll)))
      return failure();
  // Where wide accesses may be misaligned, lanes' own loads cost less than
  // copies.
  if (target.has(Feature::AlignedAccesses)) {
    for (const KernelSpec &copy : padChannels(original, b))
      if (failed(addKernel(copy, b, target, yieldAll)))
        return failure();
    original.alignment = 1;
  }

  original.isSpecialized = true;
  Variants variants(op, b);
  KernelSpec arranged = original;
  arrangeAxes(arranged, /*forceSimt=*/false);

  // Lanes that compute their own results can subtract any zero point.
  if (Int canPad = canPadWithZeroPoints(arranged, b); !canPad.is(1)) {
    if (canPad.is(0) && original.schedule.fixesMatmulTiling())
      return emitError(
          op.getLoc(),
          "cannot meet the schedule: tiles can be padded only with one zero "
          "point, in the range of its operand's type");
    KernelSpec simt = withoutFixedTiling(original);
    arrangeAxes(simt, /*forceSimt=*/true);
    simt.has64BitOffsets = !fit32BitOffsets(simt, b).is(1);
    variants.add(simt, !canPad);
  }

  KernelSpec wide = original;
  Int isWide = assumeAlignedBuffers(wide, b);
  if (std::optional<Stencil> stencil = Stencil::get(wide, target, b)) {
    Int isTaken = variants.take(isWide && fit32BitOffsets(stencil->matmul, b));
    if (!isTaken.is(0) && failed(addStencil(op, *stencil, isTaken, b, target)))
      return failure();
    arranged.isFallback = !isTaken.is(0);
  }
  if (!arranged.isFallback)
    isWide = isWide && assumeWideAccesses(wide, b);
  if (!arranged.isFallback && (!isWide.is(1) || wide.alignment)) {
    arrangeAxes(wide, /*forceSimt=*/false);
    if (wide.isPeeled || getAccessWidths(wide) != getAccessWidths(arranged)) {
      Int fitsIn32Bits = fit32BitOffsets(wide, b);
      variants.add(wide, isWide && fitsIn32Bits);
      arranged.isFallback = !fitsIn32Bits.is(0);
    }
  }

  Int fitsIn32Bits = fit32BitOffsets(arranged, b);
  variants.add(arranged, fitsIn32Bits);
  variants.add(with64BitOffsets(fitsIn32Bits.is(0)
                                    ? arranged
                                    : withoutFixedTiling(arranged)),
               1);
  return success();
}

namespace {
struct Specialize : kernel::impl::SpecializePassBase<Specialize> {
  void runOnOperation() override {
    FailureOr<TargetId> id = getTargetId(getOperation());
    if (failed(id))
      return signalPassFailure();
    auto listKernels = [&] {
      return llvm::filter_to_vector(
          getHostOps<KernelOpInterface>(getOperation()),
          [](KernelOpInterface op) {
            KernelSpec spec(op);
            return !spec.isSpecialized && !spec.isStencil() &&
                   spec.getAxes(AxisKind::Split).empty();
          });
    };
    for (KernelOpInterface op : listKernels())
      recodeOperands(op, *id->target);
    for (KernelOpInterface op : listKernels()) {
      if (failed(specialize(op, *id->target)))
        return signalPassFailure();
      op.erase();
    }
  }
};
} // namespace
