//===- AssignWorkspace.cpp - Lay out the workspace ------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Plan/IR/Plan.h"
#include "CK/Dialect/Plan/Transforms/Passes.h"
#include "CK/Dialect/Plan/Utils/Int.h"

namespace mlir::ck::plan {
#define GEN_PASS_DEF_ASSIGNWORKSPACEPASS
#include "CK/Dialect/Plan/Transforms/Passes.h.inc"
} // namespace mlir::ck::plan

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::plan;

constexpr int64_t kSlotAlignment = 256;

namespace {
struct Slot {
  SmallVector<AllocOp> buffers;
  Operation *lastUse;
};
} // namespace

/// Moves the arithmetic of `block` before its first other op, which it returns.
/// A slot's size can then be known before any of its buffers is used.
static Operation *hoistArithmetic(Block &block) {
  Operation *boundary = nullptr;
  for (Operation &op : llvm::make_early_inc_range(block)) {
    auto isHoisted = [&](Value operand) {
      return !operand.getDefiningOp() ||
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

static SmallVector<Slot> shareSlots(Block &block) {
  SmallVector<Slot> slots;
  for (AllocOp alloc : block.getOps<AllocOp>()) {
    Operation *lastUse = alloc;
    for (Operation *user : alloc->getUsers())
      if (user = block.findAncestorOpInBlock(*user);
          lastUse->isBeforeInBlock(user))
        lastUse = user;
    Slot *slot = llvm::find_if(slots, [&](Slot &slot) {
      return slot.lastUse->isBeforeInBlock(alloc);
    });
    if (slot == slots.end())
      slot = &slots.emplace_back();
    slot->buffers.push_back(alloc);
    slot->lastUse = lastUse;
  }
  return slots;
}

namespace {
struct AssignWorkspace : plan::impl::AssignWorkspacePassBase<AssignWorkspace> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!function.getBody().hasOneBlock() ||
        function.front().getOps<AllocOp>().empty())
      return;
    Block &block = function.front();
    ImplicitLocOpBuilder b(function.getLoc(), hoistArithmetic(block));

    Int offset = 0;
    SmallVector<Slot> slots = shareSlots(block);
    for (Slot &slot : slots) {
      Int size = 0;
      for (AllocOp alloc : slot.buffers) {
        Int bytes =
            Int(b, alloc.getElements()) * alloc.getType().getElementBytes();
        size = max(size, bytes);
        Value begin = offset.getIndex(b);
        alloc->replaceAllUsesWith(WorkspaceOp::create(
            b, alloc.getLoc(), alloc.getType(), begin, bytes.getIndex(b)));
      }
      offset = offset + ceilDiv(size, kSlotAlignment) * kSlotAlignment;
    }
    for (Slot &slot : slots)
      for (AllocOp alloc : slot.buffers)
        alloc.erase();
  }
};
} // namespace
