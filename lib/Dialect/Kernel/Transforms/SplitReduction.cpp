//===- SplitReduction.cpp - Reductions in parts ---------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Each stage of folds becomes two kernels: one leaves the states of each part
// in the workspace, and one merges them. A last kernel writes the outputs that
// vary along k.
//
//===----------------------------------------------------------------------===//

#include "Arrangement.h"
#include "Variants.h"

#include "CK/Dialect/Kernel/IR/Folds.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using enum AxisKind;

double kernel::getShortRunWaste(const KernelSpec &reduction) {
  SmallVector<unsigned> axes = ReductionTiling::getInterleavedAxes(reduction);
  int64_t bytes = reduction.getDominantAccess().getElementBytes();
  for (unsigned axis : axes)
    bytes *=
        getConstant(reduction.axes[axis].extent).value_or(Target::kSectorBytes);
  if (axes.empty() || bytes == 0 || bytes >= Target::kSectorBytes)
    return 1;
  return double(bytes + Target::kSectorBytes -
                std::gcd(bytes, Target::kSectorBytes)) /
         bytes;
}

/// The axes of interleaved runs that are known to be too short to read alone.
static SmallVector<unsigned> getShortRunAxes(const KernelSpec &reduction) {
  return getShortRunWaste(reduction) > 1
             ? ReductionTiling::getInterleavedAxes(reduction)
             : SmallVector<unsigned>();
}

namespace {
class ReductionSplitter {
public:
  ReductionSplitter(KernelOpInterface op, const Target &target)
      : b(op.getLoc(), op), body(*op.getBody()), target(target), whole(op),
        known(body.getArguments()), split(whole.getAxes(Split).front()),
        interleaved(getShortRunAxes(whole)) {}

  void run();

private:
  KernelSpec getParts() const;
  /// Room for an element like `value` at each row, and if `hasParts` each part.
  Access allocate(Value value, bool hasParts);
  SmallVector<Access, 2> foldParts(ArrayRef<kernel::FoldOp> stage);
  void mergeParts(ArrayRef<kernel::FoldOp> stage, ArrayRef<Access> parts,
                  bool isLast);
  /// Sets the outputs of `kernel` to those that vary along k or do not, and
  /// returns what the body yields for them.
  Elements takeOutputs(KernelSpec &kernel, bool varying) const;
  IRMapping mapKnown(ValueRange elements) const;

  ImplicitLocOpBuilder b;
  Block &body;
  const Target &target;
  /// The reduction. Its inputs grow by the merged states.
  KernelSpec whole;
  /// What each input is in `body`.
  SmallVector<Value> known;
  unsigned split;
  /// The k axes along which the parts have states apart.
  SmallVector<unsigned> interleaved;
};
} // namespace

static KernelSpec withRowsAlong(KernelSpec reduction, ArrayRef<unsigned> axes,
                                const Target &target) {
  if (axes.empty())
    return reduction;
  for (unsigned axis : axes)
    reduction.axes[axis].kind = M;
  reduction.schedule = chooseReductionTile(reduction, target,
                                           getConstant(reduction.getExtent(K)),
                                           /*mustCover=*/false);
  return reduction;
}

KernelSpec kernel::arrangeParts(const KernelSpec &reduction,
                                const Target &target) {
  return withRowsAlong(reduction, getShortRunAxes(reduction), target);
}

KernelSpec ReductionSplitter::getParts() const {
  return withRowsAlong(whole, interleaved, target);
}

Access ReductionSplitter::allocate(Value value, bool hasParts) {
  KernelSpec shape = hasParts ? getParts() : whole;
  Access access = {{}, getPartialSumsView(shape)};
  Int elements = whole.evaluate(b, whole.axes[split].extent);
  if (!hasParts) {
    access.view.erase(access.view.begin());
    elements = min(elements, 1);
  }
  for (AxisKind kind : {Batch, M})
    elements = elements * shape.evaluate(b, shape.getExtent(kind));
  access.source = plan::AllocOp::create(
      b, plan::BufferType::get(value.getType()), elements.getIndex(b));
  return access;
}

IRMapping ReductionSplitter::mapKnown(ValueRange elements) const {
  IRMapping mapping;
  for (auto [value, element] : llvm::zip(known, elements))
    mapping.map(value, element);
  return mapping;
}

Elements ReductionSplitter::takeOutputs(KernelSpec &kernel,
                                        bool varying) const {
  kernel.outputs.clear();
  Elements yielded;
  for (auto [output, value] :
       llvm::zip_equal(whole.outputs, body.getTerminator()->getOperands())) {
    if (whole.variesWithinSum(output) == varying) {
      kernel.outputs.push_back(output);
      yielded.push_back(value);
    }
  }
  return yielded;
}

SmallVector<Access, 2>
ReductionSplitter::foldParts(ArrayRef<kernel::FoldOp> stage) {
  KernelSpec kernel = getParts();
  kernel.outputs.clear();
  for (kernel::FoldOp fold : stage)
    for (Value state : fold.getResults())
      kernel.outputs.push_back(allocate(state, /*hasParts=*/true));
  kernel.create(b, [&](ImplicitLocOpBuilder &b, ValueRange elements) {
    Elements results;
    IRMapping mapping = mapKnown(elements);
    for (kernel::FoldOp fold : stage) {
      auto part = kernel::FoldOp::create(
          b, fold.getResultTypes(), fold.getKind(),
          inlineSlice(b, body, fold.getStates(), mapping));
      mapping.map(fold.getResults(), part.getResults());
      llvm::append_range(results, part.getResults());
    }
    return results;
  });
  return kernel.outputs;
}

void ReductionSplitter::mergeParts(ArrayRef<kernel::FoldOp> stage,
                                   ArrayRef<Access> parts, bool isLast) {
  KernelSpec kernel = whole;
  Elements wanted = takeOutputs(kernel, /*varying=*/false);
  if (!isLast) {
    wanted.clear();
    kernel.outputs.clear();
  }
  // The parts lead the tiles, and inputs that vary along k are of no use here.
  kernel.inputs.assign(parts.begin(), parts.end());
  Elements read;
  for (auto [input, value] : llvm::zip_equal(whole.inputs, known)) {
    if (!whole.variesWithinSum(input)) {
      kernel.inputs.push_back(input);
      read.push_back(value);
    }
  }
  if (wanted.size() < whole.outputs.size()) {
    for (kernel::FoldOp fold : stage) {
      for (Value state : fold.getResults()) {
        whole.inputs.push_back(
            kernel.outputs.emplace_back(allocate(state, /*hasParts=*/false)));
        known.push_back(wanted.emplace_back(state));
      }
    }
  }

  kernel.axes[split].kind = K;
  kernel.keepAxes(llvm::to_vector(
      llvm::concat<const unsigned>(whole.getAxes(Batch), whole.getAxes(M),
                                   whole.getAxes(Split), interleaved)));
  kernel.isPeeled = false;
  kernel.schedule = chooseReductionTile(
      kernel, target, getConstant(kernel.getExtent(K)), /*mustCover=*/false);
  kernel.create(b, [&](ImplicitLocOpBuilder &b, ValueRange elements) {
    IRMapping mapping, ofPart;
    for (kernel::FoldOp fold : stage) {
      Elements states = elements.take_front(fold.getNumResults());
      elements = elements.drop_front(states.size());
      ofPart.map(fold.getResults(), states);
      if (kernel::FoldOp shift = getShift(fold))
        states = {shiftSum(b, states.front(), ofPart.lookup(shift.getResult(0)),
                           mapping.lookup(shift.getResult(0)))};
      auto merged = kernel::FoldOp::create(b, fold.getResultTypes(),
                                           fold.getKind(), states);
      mapping.map(fold.getResults(), merged.getResults());
    }
    mapping.map(read, elements);
    return inlineSlice(b, body, wanted, mapping);
  });
}

void ReductionSplitter::run() {
  auto stages = getFoldStages(body, /*running=*/true);
  for (const SmallVector<kernel::FoldOp> &stage : stages)
    mergeParts(stage, foldParts(stage), /*isLast=*/&stage == &stages.back());
  KernelSpec kernel = getParts();
  Elements wanted = takeOutputs(kernel, /*varying=*/true);
  if (!wanted.empty())
    kernel.create(b, [&](ImplicitLocOpBuilder &b, ValueRange elements) {
      return inlineSlice(b, body, wanted, mapKnown(elements));
    });
}

void kernel::splitReduction(KernelOpInterface op, const Target &target) {
  ReductionSplitter(op, target).run();
  op.erase();
}
