//===- CKToKernel.cpp - Ops to kernels ------------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Attention/Problem.h"
#include "CK/Conversion/Passes.h"
#include "CK/Dialect/CK/Transforms/Passes.h"
#include "CK/Dialect/CK/Utils/HostBlocks.h"
#include "CK/Dialect/CK/Utils/KernelLimits.h"
#include "CK/Dialect/Plan/Utils/Buffers.h"
#include "KernelConverter.h"
#include "ScalarCode.h"
#include "Tiles/Generators.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::ck {
#define GEN_PASS_DEF_CONVERTCKTOKERNELPASS
#include "CK/Conversion/Passes.h.inc"
} // namespace mlir::ck

using namespace mlir;
using namespace mlir::ck;

/// Whether `op` reads `argument` where `written`, an output of `writer`, may
/// have replaced it.
static bool readsReplaced(Operation *op, uint64_t argument, Operation *writer,
                          const kernel::Access &written) {
  auto isArgument = [&](Value buffer) {
    auto source = plan::getBase(buffer).getDefiningOp<plan::ArgumentOp>();
    return source && source.getIndex() == argument;
  };
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return llvm::any_of(*loop.getBody(), [&](Operation &inner) {
      return readsReplaced(&inner, argument, writer, written);
    });
  if (auto tiles = dyn_cast<kernel::TilesOp>(op))
    return llvm::any_of(tiles.getSources(), isArgument);
  auto reader = dyn_cast<kernel::KernelOpInterface>(op);
  if (!reader)
    return false;
  kernel::KernelSpec spec(reader);
  // A reshape may have added or dropped axes of extent 1.
  auto getIndices = [&](const kernel::Access &access) {
    SmallVector<AffineExpr> indices;
    for (const kernel::Coordinate &coordinate : access.view)
      if (auto dim = dyn_cast<AffineDimExpr>(coordinate.index);
          dim ? spec.axes[dim.getPosition()].extent != 1
              : coordinate.index != 0)
        indices.push_back(coordinate.index);
    return indices;
  };
  return llvm::any_of(spec.getAccesses(), [&](const kernel::Access *access) {
    // All threads of a reduction's row read what one of them writes.
    return isArgument(access->source) &&
           (op != writer || plan::getBase(access->source) != access->source ||
            (spec.isRowReduction() && !spec.variesWithinSum(written)) ||
            !llvm::is_contained(llvm::make_pointer_range(spec.inputs),
                                access) ||
            getIndices(*access) != getIndices(written));
  });
}

/// Checks that nothing reads an argument after `written`, an output of
/// `writer`, may have replaced it.
static LogicalResult verifyAlias(func::FuncOp function, Operation *writer,
                                 const kernel::Access &written) {
  auto result = plan::getBase(written.source).getDefiningOp<plan::ResultOp>();
  auto alias = result ? function.getResultAttrOfType<IntegerAttr>(
                            result.getIndex(), CKDialect::kAliasAttrName)
                      : nullptr;
  for (Operation *op = writer; op && alias; op = op->getNextNode())
    if (uint64_t argument = alias.getValue().getZExtValue();
        readsReplaced(op, argument, writer, written))
      return emitError(op->getLoc(), "result ")
             << result.getIndex() << " may share the buffer of argument "
             << argument
             << (isa<kernel::TilesOp>(writer)
                     ? ", which the tile kernel that stores it must then not "
                       "load"
                     : ", which must then be read only at the element being "
                       "written");
  return success();
}

static LogicalResult convertDim(tensor::DimOp op, Storages &storages,
                                ImplicitLocOpBuilder &b) {
  ArrayRef<Int> extents = storages.get(op.getSource()).extents;
  std::optional<int64_t> axis = op.getConstantIndex();
  if (!axis || uint64_t(*axis) >= extents.size())
    return op.emitOpError("needs a constant axis below ") << extents.size();
  op.replaceAllUsesWith(extents[*axis].getIndex(b));
  return success();
}

/// Whether `op` only describes the shape that a `tensor.reshape` takes.
static bool isShape(Operation *op) {
  return isa<arith::ConstantOp, tensor::FromElementsOp>(op) &&
         llvm::all_of(op->getUses(), [](OpOperand &use) {
           return isa<tensor::ReshapeOp>(use.getOwner()) &&
                  use.getOperandNumber() == 1;
         });
}

static LogicalResult convertOps(ArrayRef<Operation *> ops, Storages &storages,
                                ImplicitLocOpBuilder &b);

/// Leaves a loop of launches before `op`, which then has no body.
static LogicalResult convertLoop(scf::ForOp op, Storages &storages,
                                 ImplicitLocOpBuilder &b) {
  Block &body = *op.getBody();
  if (failed(storages.addLoop(op)) ||
      failed(convertOps(llvm::to_vector(llvm::make_pointer_range(body)),
                        storages, b)))
    return failure();
  b.setInsertionPoint(op);
  auto loop = scf::ForOp::create(b, op.getLowerBound(), op.getUpperBound(),
                                 op.getStep());
  op.getInductionVar().replaceAllUsesWith(loop.getInductionVar());
  loop.getBody()->clear();
  loop.getBody()->getOperations().splice(loop.getBody()->end(),
                                         body.getOperations());
  return success();
}

static LogicalResult convertOps(ArrayRef<Operation *> ops, Storages &storages,
                                ImplicitLocOpBuilder &b) {
  SmallVector<Operation *> replaced;
  for (Operation *op : ops) {
    if (isScalarOp(op))
      continue;
    if (op != ops.back())
      replaced.push_back(op);
    kernel::FusedOps fused(op);
    b.setLoc(op->getLoc());
    b.setInsertionPoint(op);
    LogicalResult result =
        TypeSwitch<Operation *, LogicalResult>(fused.anchor)
            .Case([&](MapOp map) {
              return storages.addSignCast(map) || storages.addTranspose(map)
                         ? success()
                         : KernelConverter(b, storages, fused).convert(map);
            })
            .Case<AttentionOp, AttentionBwdOp>([&](auto attention) {
              return attention::convert(b, storages, fused, attention);
            })
            .Case<ProductOpInterface, ReduceOp, tile::KernelOp, tensor::PadOp>(
                [&](auto anchor) {
                  return KernelConverter(b, storages, fused).convert(anchor);
                })
            .Case<GatherOp, ScatterOp, kernel::TileFusionOp>([&](Operation *) {
              return tiles::convertFusion(b, storages, op);
            })
            .Case<GroupOp, ScanOp, TopKOp>([&](auto anchor) {
              return tiles::convert(b, storages, anchor);
            })
            .Case([&](tensor::ConcatOp concat) {
              return storages.addConcat(concat);
            })
            .Case([&](tensor::InsertSliceOp insert) {
              return storages.addInsertion(insert);
            })
            .Case([&](cf::AssertOp check) {
              // In a plan's message, "{}" stands for a value.
              return addCheck(
                  b, Int(b, check.getArg()),
                  llvm::join(llvm::split(check.getMsg(), "{}"), "{ }"), {});
            })
            .Case(
                [&](tensor::DimOp dim) { return convertDim(dim, storages, b); })
            .Case(
                [&](tensor::EmptyOp empty) { return storages.addEmpty(empty); })
            .Case(
                [&](scf::ForOp loop) { return convertLoop(loop, storages, b); })
            .Case([&](scf::YieldOp end) { return storages.addYield(end); })
            .Case([&](func::ReturnOp end) { return storages.addReturn(end); })
            .Default([&](Operation *) {
              return success(isShape(op) || succeeded(storages.addView(op)));
            });
    if (failed(result))
      return failure();
  }
  if (isa<scf::YieldOp>(ops.back()))
    ops.back()->setOperands({});
  for (Operation *op : llvm::reverse(replaced))
    op->erase();
  return success();
}

/// Readers are erased before what they read.
static void eraseOps(func::FuncOp function,
                     function_ref<bool(Operation *)> isDead) {
  SmallVector<Block *> blocks = getHostBlocks(function);
  for (Block *block : llvm::reverse(blocks))
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(*block)))
      if (isDead(&op))
        op.erase();
}

static LogicalResult convertFunction(func::FuncOp function) {
  if (!function.getBody().hasOneBlock())
    return function.emitError("a program must be a single block");
  Block &block = function.front();
  eraseOps(function, isOpTriviallyDead);
  if (failed(checkScalarCode(function)))
    return failure();

  auto ops = llvm::to_vector(llvm::make_pointer_range(block));

  auto b = ImplicitLocOpBuilder::atBlockBegin(function.getLoc(), &block);
  Storages storages(function, b);
  for (BlockArgument argument : block.getArguments())
    if (failed(storages.addArgument(argument)))
      return failure();

  if (failed(convertOps(ops, storages, b)))
    return failure();
  for (auto op : getHostOps<kernel::KernelOpInterface>(function)) {
    for (Region &region : op->getRegions()) {
      if (region.empty())
        continue;
      sinkScalarCode(region);
      if (size_t count = region.front().getOperations().size() - 1;
          count > kMaxScalarOps)
        return emitError(op.getLoc(),
                         "a kernel's scalar code may have at most ")
               << kMaxScalarOps << " ops, but has " << count;
    }
    for (kernel::KernelSpec spec(op);
         const kernel::Access &output : spec.outputs)
      if (failed(verifyAlias(function, op, output)))
        return failure();
  }
  for (auto op : getHostOps<kernel::TilesOp>(function))
    for (auto [source, argument] : llvm::zip_equal(
             op.getSources(),
             op.getBody()->getArguments().drop_front(op.getSteps().size())))
      if (isa<MemRefType>(argument.getType()) &&
          failed(verifyAlias(function, op, {source, {}})))
        return failure();
  // CSE would prefer what is left here to the kernels' copies, and the host
  // cannot compute all of it.
  eraseOps(function, [](Operation *op) {
    return (isScalarOp(op) || isa<plan::AllocOp, plan::OffsetOp>(op)) &&
           op->use_empty();
  });
  return success();
}

namespace {
struct ConvertCKToKernel
    : ck::impl::ConvertCKToKernelPassBase<ConvertCKToKernel> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (function.isExternal() || !function.getOps<plan::TensorOp>().empty())
      return;
    expandShorthands(function);
    if (failed(convertFunction(function)))
      signalPassFailure();
  }
};
} // namespace
