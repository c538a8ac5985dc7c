//===- CheckLimits.cpp - Refuse programs that are too large ---------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Compiler/Passes.h"
#include "CK/Dialect/CK/Utils/HostBlocks.h"
#include "CK/Dialect/Tile/IR/Tile.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"

namespace mlir::ck {
#define GEN_PASS_DEF_CHECKLIMITSPASS
#include "CK/Compiler/Passes.h.inc"
} // namespace mlir::ck

using namespace mlir;

constexpr int kMaxTensorOps = 50000;

static bool makesTensor(Operation *op) {
  return llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>);
}

static bool isScalarOp(Operation *op) {
  return op->getNumResults() != 0 && !makesTensor(op);
}

static bool isUnaryOp(Operation *op) {
  int count = llvm::count_if(op->getOperandTypes(), llvm::IsaPred<TensorType>);
  if (auto styled = dyn_cast<DestinationStyleOpInterface>(op))
    count -= styled.getNumDpsInits();
  return makesTensor(op) && count == 1;
}

namespace {
struct ChainLimit {
  bool (*isLink)(Operation *);
  int length;
  const char *links;
};
} // namespace

/// Following the longest fits in a stack of 8 MiB.
constexpr ChainLimit kChainLimits[] = {
    {makesTensor, 10000, "ops on tensors"},
    {isUnaryOp, 1000, "ops on a single tensor"},
    {isScalarOp, 1000, "ops on scalars"}};

/// Within a kernel, ops of any kind follow each other.
constexpr ChainLimit kKernelChainLimit = {[](Operation *) { return true; },
                                          1000, "ops in a kernel"};
constexpr int kMaxKernelOps = 10000, kMaxKernelDepth = 16;

static LogicalResult checkChains(ArrayRef<Operation *> ops,
                                 const ChainLimit &limit) {
  DenseMap<Operation *, int> lengths;
  for (Operation &op : llvm::make_pointee_range(ops)) {
    if (!limit.isLink(&op))
      continue;
    int length = 1;
    for (Value operand : op.getOperands())
      length = std::max(length, lengths.lookup(operand.getDefiningOp()) + 1);
    if (length > limit.length)
      return emitError(op.getLoc(), "this ends a chain of more than ")
             << limit.length << " " << limit.links << ", which is the limit";
    lengths[&op] = length;
  }
  return success();
}

static LogicalResult checkKernel(ck::tile::KernelOp kernel) {
  SmallVector<Operation *> ops;
  kernel.getBody()->walk<WalkOrder::PreOrder>(
      [&](Operation *op) { ops.push_back(op); });
  if (ops.size() > kMaxKernelOps)
    return emitError(ops[kMaxKernelOps]->getLoc(), "a kernel may have at most ")
           << kMaxKernelOps << " ops";
  DenseMap<Operation *, int> depths;
  for (Operation *op : ops) {
    int depth = depths.lookup(op->getParentOp()) + 1;
    depths[op] = depth;
    if (depth > kMaxKernelDepth + 1)
      return emitError(op->getParentOp()->getLoc(),
                       "a kernel may nest at most ")
             << kMaxKernelDepth << " loops and branches";
  }
  return checkChains(ops, kKernelChainLimit);
}

LogicalResult ck::checkLimits(ModuleOp module) {
  int numTensorOps = 0;
  for (auto function : module.getOps<func::FuncOp>()) {
    // What is lowered already was checked as a program.
    if (llvm::any_of(function.getOps(), [](Operation &op) {
          return op.getName().getDialectNamespace() == "ck_plan";
        }))
      continue;
    SmallVector<Operation *> ops;
    for (Block *block : getHostBlocks(function))
      llvm::append_range(ops, llvm::make_pointer_range(*block));
    for (const ChainLimit &limit : kChainLimits)
      if (failed(checkChains(ops, limit)))
        return failure();
    for (auto kernel : getHostOps<ck::tile::KernelOp>(function))
      if (failed(checkKernel(kernel)))
        return failure();
    for (Operation *op : ops)
      if (makesTensor(op) && ++numTensorOps > kMaxTensorOps)
        return emitError(op->getLoc(), "a file may have at most ")
               << kMaxTensorOps << " ops on tensors; split it before this one";
  }
  return success();
}

namespace {
struct CheckLimits : ck::impl::CheckLimitsPassBase<CheckLimits> {
  void runOnOperation() override {
    if (failed(ck::checkLimits(getOperation())))
      return signalPassFailure();
    markAllAnalysesPreserved();
  }
};
} // namespace
