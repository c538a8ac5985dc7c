//===- KernelOps.cpp - Verifiers of ck_kernel -----------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Kernel/IR/Folds.h"
#include "CK/Dialect/Kernel/IR/KernelSpec.h"
#include "CK/Dialect/Kernel/IR/Peeling.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using enum AxisKind;

#include "CK/Dialect/Kernel/IR/KernelInterfaces.cpp.inc"
#include "CK/Dialect/Kernel/IR/KernelOpsDialect.cpp.inc"

#define GET_OP_CLASSES
#include "CK/Dialect/Kernel/IR/KernelOps.cpp.inc"

void KernelDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "CK/Dialect/Kernel/IR/KernelOps.cpp.inc"
      >();
  registerAttributes();
}

LogicalResult kernel::verifySymbols(Operation *op, ArrayRef<Axis> axes,
                                    ArrayRef<Coordinate> view, unsigned count) {
  SmallVector<AffineExpr> expressions;
  for (Axis axis : axes)
    expressions.push_back(axis.extent);
  for (auto [index, bound, stride] : view)
    expressions.append({index, bound ? bound : index, stride});
  for (AffineExpr expr : expressions) {
    unsigned needed = 0;
    expr.walk([&](AffineExpr part) {
      if (auto symbol = dyn_cast<AffineSymbolExpr>(part))
        needed = std::max(needed, symbol.getPosition() + 1);
    });
    if (needed > count)
      return op->emitOpError("uses s")
             << needed - 1 << ", but has " << count << " symbols";
  }
  return success();
}

//===----------------------------------------------------------------------===//
// All kernels
//===----------------------------------------------------------------------===//

namespace {
/// The checks that each kind of kernel makes of its own operands and regions.
class KernelVerifier {
public:
  /// Checks that `op` has axes of `kinds` alone, and all that its spec relies
  /// on.
  static FailureOr<KernelVerifier> get(KernelOpInterface op,
                                       ArrayRef<AxisKind> kinds);

  /// Checks that no access varies along an axis of the `foreign` kinds.
  LogicalResult verifyViews(ArrayRef<Access> accesses, StringRef name,
                            ArrayRef<AxisKind> foreign) const;
  LogicalResult verifyRegion(const ScalarRegion &region, StringRef name,
                             Type taken, Type made) const;
  /// Checks the body with its inputs, outputs and maxima.
  LogicalResult verifyEpilogue(ArrayRef<AxisKind> foreign) const;

  Operation *op;
  Block *body;
  KernelSpec spec;
};
} // namespace

FailureOr<KernelVerifier> KernelVerifier::get(KernelOpInterface op,
                                              ArrayRef<AxisKind> kinds) {
  size_t buffers =
      llvm::count_if(op->getOperandTypes(), llvm::IsaPred<plan::BufferType>);
  if (op.getViews().size() != buffers)
    return op.emitOpError("must have a view per buffer, but has ")
           << op.getViews().size() << " for " << buffers;
  if (op.getOutputs().empty())
    return op.emitOpError("must have an output");
  KernelSpec spec(op);
  for (auto [position, axis] : llvm::enumerate(spec.axes))
    if (!llvm::is_contained(kinds, axis.kind))
      return op.emitOpError("takes no ")
             << stringifyEnum(axis.kind) << " axis, but axis " << position
             << " is one";
  for (unsigned position : spec.getAxes(Batch))
    if (!spec.axes[position].extent.isSymbolicOrConstant())
      return op.emitOpError("has no open sizes for the extent of axis ")
             << position << " to use";
  if (size_t splits = spec.getAxes(Split).size(); splits > 1)
    return op.emitOpError("must have at most one split axis, but has ")
           << splits;
  if (spec.isAtomic && (spec.outputs.size() != 1 || !spec.maxima.empty() ||
                        spec.getOutput().getElementType() != spec.accType))
    return op.emitOpError("can be atomic only with one output of ")
           << spec.accType;
  return KernelVerifier{op, op.getBody(), spec};
}

LogicalResult KernelVerifier::verifyViews(ArrayRef<Access> accesses,
                                          StringRef name,
                                          ArrayRef<AxisKind> foreign) const {
  for (const Access &access : accesses) {
    if (failed(verifyView(spec.axes, access.view,
                          [&] { return op->emitOpError(); })) ||
        failed(verifySymbols(op, spec.axes, access.view, spec.symbols.size())))
      return failure();
    for (auto [position, axis] : llvm::enumerate(spec.axes))
      if (llvm::is_contained(foreign, axis.kind) &&
          dependsOn(access.view, position))
        return op->emitOpError()
               << name << " must not depend on the " << stringifyEnum(axis.kind)
               << " axis " << position;
  }
  return success();
}

static SmallVector<Type> getElementTypes(Type first,
                                         ArrayRef<Access> accesses) {
  SmallVector<Type> types(first ? 1 : 0, first);
  for (const Access &access : accesses)
    types.push_back(getSignlessType(access.getElementType()));
  return types;
}

LogicalResult KernelVerifier::verifyRegion(const ScalarRegion &region,
                                           StringRef name, Type taken,
                                           Type made) const {
  if (!region.body)
    return region.inputs.empty() ? success()
                                 : op->emitOpError("has inputs for ")
                                       << name << ", but no such region";
  return verifyBody<kernel::YieldOp>(
      op, name, *region.body, getElementTypes(taken, region.inputs), made);
}

LogicalResult KernelVerifier::verifyEpilogue(ArrayRef<AxisKind> foreign) const {
  if (failed(verifyViews(spec.inputs, "an input", foreign)) ||
      failed(verifyViews(spec.outputs, "an output", foreign)))
    return failure();
  SmallVector<Type> yielded = getElementTypes({}, spec.outputs);
  for (const Access &maximum : spec.maxima) {
    if (!maximum.view.empty() ||
        !maximum.getElementType().isSignlessInteger(32))
      return op->emitOpError("needs one i32 for a maximum, but has ")
             << maximum.view.size() << " coordinates of "
             << maximum.getElementType();
    yielded.push_back(maximum.getElementType());
  }
  return verifyBody<kernel::YieldOp>(
      op, "body", *body, getElementTypes(spec.accType, spec.inputs), yielded);
}

//===----------------------------------------------------------------------===//
// Each kind of kernel
//===----------------------------------------------------------------------===//

LogicalResult kernel::MapOp::verifyRegions() {
  auto verifier = KernelVerifier::get(*this, {Batch, M, N});
  return failed(verifier) ? failure() : verifier->verifyEpilogue({});
}

LogicalResult kernel::ReduceOp::verifyRegions() {
  // Its tiles are m by k, or else m by n.
  bool hasK = llvm::is_contained(
      llvm::map_range(getAxes().getAxes(), std::mem_fn(&Axis::kind)), K);
  auto verifier =
      KernelVerifier::get(*this, {Batch, Split, Step, M, hasK ? K : N});
  if (failed(verifier) || failed(verifier->verifyEpilogue({})))
    return failure();
  const KernelSpec &spec = verifier->spec;
  if (getRowsAttr() && !hasK)
    return emitOpError("needs a k axis for its 'rows'");
  if (spec.isPeeled && (!canPeel(spec) || !spec.getAxes(M).empty()))
    return emitOpError("needs batches of contiguous rows to be peeled");
  if (spec.isRedundant && spec.getAxes(Split).empty())
    return emitOpError("needs a split axis to be redundant");
  return success();
}

static LogicalResult verifyGroups(const KernelVerifier &verifier) {
  const KernelSpec &spec = verifier.spec;
  if (spec.hasGroups() && (spec.isSimt() || !spec.getAxes(Split).empty()))
    return verifier.op->emitOpError(
        "needs a k axis and no split axis for its groups");
  if (spec.isStacked &&
      (!spec.isRagged(M) || spec.isRagged(N) || spec.isRagged(K)))
    return verifier.op->emitOpError(
        "needs 'm_sizes' and no other sizes to be stacked");
  for (const Access &sizes : spec.sizes)
    if (sizes.source && !sizes.getElementType().isSignlessInteger(32))
      return verifier.op->emitOpError("needs sizes of 'i32', but has ")
             << sizes.getElementType();
  return verifier.verifyViews(spec.sizes, "a size", {Step, M, N, K});
}

static LogicalResult verifyStencil(const KernelVerifier &verifier) {
  constexpr int64_t kMaxPoints = 4096;
  const KernelSpec &spec = verifier.spec;
  if (!spec.isStencil())
    return success();
  if (!spec.isSimt() || !spec.getAxes(Split).empty() || spec.hasPrologue())
    return verifier.op->emitOpError("cannot have unrolled axes beside a k "
                                    "axis, a split axis or a prologue");
  int64_t points = 1;
  for (unsigned axis : spec.getAxes(Unrolled)) {
    int64_t extent = getConstant(spec.axes[axis].extent).value_or(0);
    if (extent < 1 || extent > kMaxPoints / points)
      return verifier.op->emitOpError("needs unrolled axes of constant extents "
                                      "that have 1 to ")
             << kMaxPoints << " points in all";
    points *= extent;
    auto varies = [&](const Access &a) { return dependsOn(a.view, axis); };
    if (llvm::any_of(spec.zeroPoints, varies) ||
        (!varies(spec.getOutput()) &&
         llvm::any_of(llvm::concat<const Access>(spec.inputs, spec.outputs),
                      varies)))
      return verifier.op->emitOpError(
                 "has a zero point, or an access of the "
                 "epilogue after the sum, that varies along the unrolled axis ")
             << axis;
  }
  return success();
}

static LogicalResult verifyAccType(Operation *op, Type type) {
  if (!type.isF32() && !type.isF64() && !type.isSignlessInteger(32))
    return op->emitOpError("must accumulate in f32, f64 or i32, but has ")
           << type;
  return success();
}

LogicalResult MatmulOp::verifyRegions() {
  auto verifier =
      KernelVerifier::get(*this, {Batch, Split, Unrolled, Step, M, N, K});
  if (failed(verifier) || failed(verifyAccType(*this, getAccType())) ||
      failed(verifyStencil(*verifier)))
    return failure();
  const KernelSpec &spec = verifier->spec;
  for (auto [number, type] : llvm::enumerate(spec.computeTypes)) {
    if ((!isSupportedElementType(type) && !type.isTF32()) ||
        (spec.accType.isInteger() && !type.isInteger()))
      return emitOpError("cannot accumulate ")
             << type << " in " << spec.accType;
    // A SIMT kernel's operands may vary along any axis.
    SmallVector<AxisKind, 1> foreign(!spec.isSimt(), number == 0 ? N : M);
    const ScalarRegion &prologue = spec.prologues[number];
    if (failed(verifier->verifyViews(spec.operands[number], "an operand",
                                     foreign)) ||
        failed(verifier->verifyViews(prologue.inputs, "a prologue's input",
                                     foreign)) ||
        failed(verifier->verifyRegion(
            prologue, "a prologue",
            getSignlessType(spec.operands[number].getElementType()),
            type.isTF32() ? Float32Type::get(getContext())
                          : getSignlessType(type))))
      return failure();
  }
  if (size_t count = spec.zeroPoints.size();
      count != 0 && (count != 2 || !spec.accType.isInteger()))
    return emitOpError(
               "takes a zero point for each integer operand or none, but has ")
           << count << " for " << spec.accType;
  return success(succeeded(verifier->verifyViews(spec.zeroPoints,
                                                 "a zero point", {Step, K})) &&
                 succeeded(verifyGroups(*verifier)) &&
                 succeeded(verifier->verifyEpilogue({Step, K})));
}

LogicalResult SumPartialsOp::verifyRegions() {
  auto verifier = KernelVerifier::get(*this, {Batch, Split, Step, M, N});
  return success(succeeded(verifier) &&
                 succeeded(verifyAccType(*this, verifier->spec.accType)) &&
                 succeeded(verifier->verifyViews(verifier->spec.operands,
                                                 "the partials", {})) &&
                 succeeded(verifier->verifyEpilogue({Step})));
}

LogicalResult kernel::FoldOp::verify() {
  if (!isState(getKind(), getStates().getTypes()))
    return emitOpError("has no state of '")
           << stringifyEnum(getKind()) << "' in (" << getStates().getTypes()
           << ")";
  return success();
}

Int RecodeOp::apply(Int bytes) {
  // Adding to a magnitude carries into its byte's sign bit, and no further.
  constexpr int64_t kOnes = 0x01010101, kMagnitudes = 0x7F * kOnes;
  Int magnitudes = bytes & kMagnitudes;
  Int areNaN = (magnitudes + kOnes) >> 7 & kOnes;
  Int signs = bytes & (magnitudes + kMagnitudes) & 0x80 * kOnes;
  return (magnitudes + areNaN) | signs;
}
