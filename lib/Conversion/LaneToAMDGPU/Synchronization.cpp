//===- Synchronization.cpp - Barriers, waits and hints --------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Patterns.h"

#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"

using namespace mlir;
using namespace mlir::ck;

static void createWait(ImplicitLocOpBuilder &b, IntegerAttr loads,
                       IntegerAttr lds) {
  amdgpu::MemoryCounterWaitOp::create(b, loads, /*store=*/nullptr, lds,
                                      /*exp=*/nullptr, /*tensor=*/nullptr);
}

static void createBarrier(ImplicitLocOpBuilder &b, const Target &target) {
  ROCDL::SchedBarrier::create(b, 0);
  // LLVM 22 can drop the wait that a fence implies, if what is pending comes
  // round a loop.
  createWait(b, /*loads=*/nullptr, b.getI32IntegerAttr(0));
  if (target.has(Feature::DirectToLds)) {
    // Upstream's barrier would wait for every copy that is in flight.
    auto keepOrder = [&] {
      LLVM::FenceOp::create(b, LLVM::AtomicOrdering::acq_rel, "wavefront");
    };
    keepOrder();
    ROCDL::SBarrierOp::create(b);
    keepOrder();
  } else {
    amdgpu::LDSBarrierOp::create(b);
  }
  ROCDL::SchedBarrier::create(b, 0);
}

static void createAsyncWait(ImplicitLocOpBuilder &b, const Target &target,
                            wave::AsyncWaitOp op) {
  // The counters have 6 bits.
  auto leaving = [&](int64_t size) {
    return int(std::min<int64_t>(op.getBatches() * size, llvm::maxUIntN(6)));
  };
  ROCDL::SchedBarrier::create(b, 0);
  if (!target.has(Feature::AsyncCopy))
    createWait(b, b.getI32IntegerAttr(leaving(op.getSize())), /*lds=*/nullptr);
  else if (op.getSize() != 0)
    ROCDL::WaitAsynccntOp::create(b, leaving(op.getSize()));
  if (op.getBoxes() != 0)
    ROCDL::WaitTensorcntOp::create(b, leaving(op.getBoxes()));
  ROCDL::SchedBarrier::create(b, 0);
}

static void lowerSchedBarrier(ImplicitLocOpBuilder &b, wave::SchedBarrierOp,
                              wave::SchedBarrierOp::Adaptor) {
  ROCDL::SchedBarrier::create(b, 0);
}

static void lowerPriority(ImplicitLocOpBuilder &b, wave::SetPriorityOp op,
                          wave::SetPriorityOp::Adaptor) {
  ROCDL::SetPrioOp::create(b, op.getLevel());
}

static Value lowerReadFirstLane(ImplicitLocOpBuilder &b,
                                lane::ReadFirstLaneOp op,
                                lane::ReadFirstLaneOp::Adaptor adaptor) {
  return ROCDL::ReadfirstlaneOp::create(b, op.getType(), adaptor.getValue());
}

static Value lowerOptBarrier(ImplicitLocOpBuilder &b, lane::OptBarrierOp op,
                             lane::OptBarrierOp::Adaptor adaptor) {
  return amd::createOpaqueCopy(b, adaptor.getWord(), adaptor.getAfter());
}

Value amd::createOpaqueCopy(ImplicitLocOpBuilder &b, Value value, Value after) {
  SmallVector<Value, 2> operands = {value};
  if (after)
    operands.push_back(after);
  return LLVM::InlineAsmOp::create(
             b, value.getType(), operands, "", after ? "=v,0,v" : "=v,0",
             /*has_side_effects=*/false,
             /*is_align_stack=*/false, LLVM::TailCallKind::None,
             /*asm_dialect=*/nullptr, /*operand_attrs=*/nullptr)
      .getRes();
}

void amd::populateSynchronizationPatterns(const TypeConverter &types,
                                          const Target &target,
                                          RewritePatternSet &patterns) {
  addLowering<wave::BarrierOp>(
      types, patterns, [&](auto &b, auto, auto) { createBarrier(b, target); });
  addLowering<wave::AsyncWaitOp>(types, patterns, [&](auto &b, auto op, auto) {
    createAsyncWait(b, target, op);
  });
  addLowering(types, patterns, lowerSchedBarrier);
  addLowering(types, patterns, lowerPriority);
  addLowering(types, patterns, lowerReadFirstLane);
  addLowering(types, patterns, lowerOptBarrier);
}
