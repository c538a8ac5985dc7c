//===- FuseKernels.cpp - Prologue and consumer fusion ---------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/Aliases.h"
#include "CK/Dialect/CK/Utils/HostBlocks.h"
#include "CK/Dialect/CK/Utils/KernelLimits.h"
#include "CK/Dialect/Kernel/IR/Fusion.h"
#include "CK/Dialect/Kernel/IR/Schedule.h"
#include "CK/Dialect/Kernel/Transforms/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::ck::kernel {
#define GEN_PASS_DEF_FUSEKERNELSPASS
#include "CK/Dialect/Kernel/Transforms/Passes.h.inc"
} // namespace mlir::ck::kernel

using namespace mlir;
using namespace mlir::ck;

/// The ops of one kernel, in the order of a fusion's body.
using Ops = SmallVector<Operation *>;

static bool hasRoom(Ops ops, Operation *more) {
  ops.push_back(more);
  return fitOneKernel(ops);
}

/// Whether an op other than `ops` reads `tensor`.
static bool isReadElsewhere(Value tensor, const Ops &ops) {
  return llvm::any_of(tensor.getUsers(), [&](Operation *user) {
    return !llvm::is_contained(ops, user);
  });
}

/// A prologue runs again for each tile that reads an element, and keeps the
/// operand from being copied. So it must be short, and spare more than a copy.
static bool paysAsPrologue(MapOp map) {
  constexpr int kMostOps = 16, kMostFullOperands = 3;
  SmallVector<unsigned> full = kernel::findFullOperands(map);
  if (full.empty() || full.size() > kMostFullOperands)
    return false;
  auto getBits = [](Value tensor) {
    return getElementTypeOrSelf(tensor).getIntOrFloatBitWidth();
  };
  auto ops = map.getBody()->without_terminator();
  return (full.size() > 1 ||
          getBits(map.getInputs()[full.front()]) < getBits(map)) &&
         llvm::count_if(
             ops, [](Operation &op) { return !isa<arith::ConstantOp>(op); }) <=
             kMostOps &&
         llvm::none_of(ops, [](Operation &op) {
           return isa<math::MathDialect>(op.getDialect())
                      ? !isa<math::FmaOp, math::AbsFOp>(op)
                      : isa<arith::DivFOp, arith::RemFOp>(op);
         });
}

static bool isAliased(Value tensor) {
  while (Operation *op = tensor.getDefiningOp()) {
    // Anything else is a constant, or is computed into a buffer of its own.
    if (op->getNumOperands() == 0 ||
        (isa<CKDialect>(op->getDialect()) && op->getNumOperands() > 1))
      return false;
    tensor = op->getOperand(0);
  }
  return isAliasedArgument(tensor);
}

static void addPrologues(ProductOpInterface product, Ops &ops) {
  // An asynchronous copy takes an operand as it is.
  if (!product.getZeroPoints().empty() ||
      kernel::Schedule(product.getScheduleAttr()).copy == CopyKind::Direct)
    return;
  for (Value operand : product->getOperands().take_front(2)) {
    auto map = operand.getDefiningOp<MapOp>();
    if (map && map->hasOneUse() && paysAsPrologue(map) &&
        llvm::none_of(map.getInputs(), isAliased) && hasRoom(ops, map))
      ops.insert(ops.end() - 1, map);
  }
}

/// Takes the readers of `anchor` in the order of the program, up to the first
/// that cannot join: the kernel must run before that one.
static void addConsumers(Operation *anchor, Ops &ops) {
  // More would crowd the epilogue's registers.
  constexpr size_t kMostConsumers = 4;
  size_t before = ops.size();
  kernel::FusedTensors tensors = {
      {anchor->getResult(0), *kernel::getAnchorTerm(anchor)}};
  Ops readers;
  auto addReaders = [&](Operation *op) {
    for (Operation *user : op->getUsers())
      readers.push_back(anchor->getBlock()->findAncestorOpInBlock(*user));
  };
  addReaders(anchor);
  while (!readers.empty() && ops.size() - before < kMostConsumers) {
    Operation *next =
        *llvm::min_element(readers, std::mem_fn(&Operation::isBeforeInBlock));
    std::optional<kernel::Consumer> consumer =
        kernel::Consumer::get(next, tensors);
    if (!consumer || !kernel::canFollow(anchor, next) || !hasRoom(ops, next))
      break;
    ops.push_back(next);
    llvm::erase(readers, next);
    consumer->addTensors(tensors);
    // Nothing that reads a maximum can join.
    if (isa<ReduceOp>(next) &&
        !llvm::all_of(next->getResults().back().getUsers(),
                      llvm::IsaPred<func::ReturnOp>))
      break;
    addReaders(next);
  }
  // The kernel's tiles follow a tensor that it stores.
  if (llvm::none_of(llvm::make_first_range(tensors),
                    [&](Value tensor) { return isReadElsewhere(tensor, ops); }))
    ops.truncate(before);
}

/// Moves `ops` into a fusion that stands where the last of them did.
static void createFusion(Location loc, const Ops &ops) {
  SmallVector<Value> stored;
  for (Operation *op : ops)
    for (Value result : op->getResults())
      if (isReadElsewhere(result, ops) ||
          (isa<ReduceOp>(op) && result == op->getResults().back()))
        stored.push_back(result);

  OpBuilder b(ops.back());
  auto fusion = kernel::FusionOp::create(b, loc, ValueRange(stored).getTypes());
  kernel::fillFusion(fusion, ops, stored);
}

namespace {
struct FuseKernels : kernel::impl::FuseKernelsPassBase<FuseKernels> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!function.getBody().hasOneBlock())
      return;
    // A consumer's result is written sooner than the program says.
    bool mayAddConsumers = !hasAliasedArgument(function);
    Ops anchors;
    for (Block *block : getHostBlocks(function))
      for (Operation &op : *block)
        if (kernel::getAnchorTerm(&op) && !op.use_empty())
          anchors.push_back(&op);
    bool isChanged = false;
    for (Operation *anchor : anchors) {
      Ops ops = {anchor};
      if (auto product = dyn_cast<ProductOpInterface>(anchor))
        addPrologues(product, ops);
      if (mayAddConsumers)
        addConsumers(anchor, ops);
      if (ops.size() == 1)
        continue;
      createFusion(anchor->getLoc(), ops);
      isChanged = true;
    }
    if (!isChanged)
      markAllAnalysesPreserved();
  }
};
} // namespace
