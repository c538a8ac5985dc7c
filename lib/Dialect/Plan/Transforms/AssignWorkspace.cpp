//===- AssignWorkspace.cpp - Lay out the workspace ------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/HostBlocks.h"
#include "CK/Dialect/Plan/IR/Plan.h"
#include "CK/Dialect/Plan/Transforms/Passes.h"
#include "CK/Dialect/Plan/Utils/Int.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::ck::plan {
#define GEN_PASS_DEF_ASSIGNWORKSPACEPASS
#include "CK/Dialect/Plan/Transforms/Passes.h.inc"
} // namespace mlir::ck::plan

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::plan;

constexpr int64_t kAlignment = 256;

namespace {
struct Buffer {
  AllocOp op;
  /// The positions of the first and the last op that use it.
  int first = INT_MAX, last = -1;
  /// Its place if run-time values are of a usual size.
  double guessedSize = 0, guessedOffset = -1;
  /// The buffers that are in use at the same time.
  SmallVector<Buffer *> interferences = {};
  Int end = 0;
};
} // namespace

/// Moves the arithmetic of `block` before its first other op, which it returns.
/// Each buffer's size is then known before any buffer is used.
static Operation *hoistArithmetic(Block &block) {
  Operation *boundary = nullptr;
  for (Operation &op : llvm::make_early_inc_range(block)) {
    auto isHoisted = [&](Value operand) {
      return operand.getParentBlock() != &block || !operand.getDefiningOp() ||
             operand.getDefiningOp()->isBeforeInBlock(boundary);
    };
    if (!isMemoryEffectFree(&op) || op.getNumRegions() != 0 ||
        &op == &block.back())
      boundary = boundary ? boundary : &op;
    else if (boundary && llvm::all_of(op.getOperands(), isHoisted))
      op.moveBefore(boundary);
  }
  return boundary;
}

/// A typical value of `number`. It only orders buffers.
static double guess(Value number, DenseMap<Value, double> &known) {
  constexpr double kUsualExtent = 256;
  if (std::optional<int64_t> constant = getConstantIntValue(number))
    return *constant;
  if (auto found = known.find(number); found != known.end())
    return found->second;
  Operation *op = number.getDefiningOp();
  auto get = [&](unsigned operand) {
    return guess(op->getOperand(operand), known);
  };
  double value =
      !op ? kUsualExtent
          : TypeSwitch<Operation *, double>(op)
                .Case([&](arith::AddIOp) { return get(0) + get(1); })
                .Case([&](arith::SubIOp) { return get(0) - get(1); })
                .Case([&](arith::MulIOp) { return get(0) * get(1); })
                .Case([&](arith::MinSIOp) { return std::min(get(0), get(1)); })
                .Case([&](arith::MaxSIOp) { return std::max(get(0), get(1)); })
                .Case([&](arith::SelectOp) { return std::max(get(1), get(2)); })
                .Case<arith::DivUIOp, arith::DivSIOp, arith::FloorDivSIOp>(
                    [&](Operation *) { return get(0) / std::max(get(1), 1.0); })
                .Default(kUsualExtent);
  return known[number] = std::fmin(std::fmax(value, -0x1p60), 0x1p60);
}

static void addUses(Buffer &buffer, Value view,
                    const DenseMap<Operation *, int> &positions) {
  for (Operation *user : view.getUsers()) {
    if (isa<OffsetOp, TensorMapOp>(user)) {
      addUses(buffer, user->getResult(0), positions);
      continue;
    }
    int position =
        positions.at(buffer.op->getBlock()->findAncestorOpInBlock(*user));
    buffer.first = std::min(buffer.first, position);
    buffer.last = std::max(buffer.last, position);
  }
}

static std::vector<Buffer> listBuffers(Block &block) {
  DenseMap<Operation *, int> positions;
  for (auto [position, op] : llvm::enumerate(block))
    positions[&op] = position;
  std::vector<Buffer> buffers;
  DenseMap<Value, double> known;
  for (AllocOp op : block.getOps<AllocOp>()) {
    Buffer &buffer = buffers.emplace_back(Buffer{op});
    addUses(buffer, op, positions);
    double bytes =
        guess(op.getElements(), known) * op.getType().getElementBytes();
    buffer.guessedSize = std::max(std::ceil(bytes / kAlignment), 1.0);
  }
  auto order = llvm::to_vector(llvm::make_pointer_range(buffers));
  std::ranges::sort(order, {},
                    [](Buffer *own) { return std::pair(own->first, own); });
  SmallVector<Buffer *> live;
  for (Buffer &buffer : llvm::make_pointee_range(order)) {
    llvm::erase_if(live,
                   [&](Buffer *other) { return other->last < buffer.first; });
    for (Buffer *other : live) {
      other->interferences.push_back(&buffer);
      buffer.interferences.push_back(other);
    }
    live.push_back(&buffer);
  }
  return buffers;
}

static bool isLower(const Buffer *l, const Buffer *r) {
  return std::pair(l->guessedOffset, l) < std::pair(r->guessedOffset, r);
}

/// Returns the buffers from the lowest to the highest.
static SmallVector<Buffer *> pack(std::vector<Buffer> &buffers) {
  auto order = llvm::to_vector(llvm::make_pointer_range(buffers));
  std::ranges::sort(
      order, {}, [](Buffer *own) { return std::pair(-own->guessedSize, own); });
  for (Buffer *buffer : order) {
    llvm::sort(buffer->interferences, isLower);
    double offset = 0;
    for (Buffer *other : buffer->interferences)
      if (other->guessedOffset >= 0 &&
          other->guessedOffset < offset + buffer->guessedSize)
        offset = std::max(offset, other->guessedOffset + other->guessedSize);
    buffer->guessedOffset = offset;
  }
  llvm::sort(order, isLower);
  return order;
}

/// Places the buffers of `block` from `base` on, and those of its loops above
/// them, since their sizes may change with each iteration.
static void assign(Block &block, OpFoldResult base) {
  auto loops = llvm::to_vector(block.getOps<scf::ForOp>());
  if (!block.getOps<AllocOp>().empty()) {
    Operation *first = hoistArithmetic(block);
    ImplicitLocOpBuilder b(first->getLoc(), first);
    Int bottom = Int::of(b, base), top = 0;
    std::vector<Buffer> buffers = listBuffers(block);
    for (Buffer *buffer : pack(buffers)) {
      // A buffer that has no place yet ends at 0, and will lie above.
      Int offset = 0;
      for (Buffer *other : buffer->interferences)
        offset = offset.is(0)       ? other->end
                 : other->end.is(0) ? offset
                                    : max(offset, other->end);
      AllocOp alloc = buffer->op;
      Int bytes =
          Int(b, alloc.getElements()) * alloc.getType().getElementBytes();
      Value begin = (bottom + offset).getIndex(b);
      alloc->replaceAllUsesWith(WorkspaceOp::create(
          b, alloc.getLoc(), alloc.getType(), begin, bytes.getIndex(b)));
      buffer->end = offset + ceilDiv(bytes, kAlignment) * kAlignment;
      if (!loops.empty())
        top = max(top, buffer->end);
    }
    if (!loops.empty())
      base = (bottom + top).getIndex(b);
    for (Buffer &buffer : buffers)
      buffer.op.erase();
  }
  for (scf::ForOp loop : loops)
    assign(*loop.getBody(), base);
}

namespace {
struct AssignWorkspace : plan::impl::AssignWorkspacePassBase<AssignWorkspace> {
  void runOnOperation() override {
    if (getOperation().getBody().hasOneBlock())
      assign(getOperation().front(), getAsIndexOpFoldResult(&getContext(), 0));
  }
};
} // namespace
