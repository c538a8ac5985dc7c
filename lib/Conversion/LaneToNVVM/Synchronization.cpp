//===- Synchronization.cpp - Barriers, mbarriers and waits ----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Plan/Utils/Int.h"
#include "Patterns.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::nvidia;

void nvidia::createProxyFence(ImplicitLocOpBuilder &b) {
  NVVM::FenceProxyOp::create(
      b, NVVM::ProxyKind::async_shared,
      b.getAttr<NVVM::SharedSpaceAttr>(NVVM::SharedSpace::shared_cta));
}

/// `nvvm.barrier` cannot be parsed again once it is printed with its location.
static void createNamedBarrier(ImplicitLocOpBuilder &b, StringRef kind,
                               Value number, int threads) {
  LLVM::CallIntrinsicOp::create(
      b, b.getStringAttr("llvm.nvvm.barrier.cta." + kind + ".aligned.count"),
      ValueRange{number, Int(threads).get(b, b.getI32Type())});
}

static void lowerBarrier(ImplicitLocOpBuilder &b, wave::BarrierOp op,
                         wave::BarrierOp::Adaptor) {
  Type i32 = b.getI32Type();
  if (op.getProxyFence())
    createProxyFence(b);
  if (std::optional<uint32_t> threads = op.getThreads())
    return createNamedBarrier(b, "sync", Int(1).get(b, i32), *threads);
  // Unlike NVVM's `bar.sync`, this one lets warps meet from different places.
  Ptx(b).emit("barrier.sync 0;");
}

static void lowerNamedBarrier(ImplicitLocOpBuilder &b, wave::NamedBarrierOp op,
                              wave::NamedBarrierOp::Adaptor adaptor) {
  createNamedBarrier(b, op.getArrives() ? "arrive" : "sync",
                     adaptor.getNumber(), op.getThreads());
}

static void lowerClusterBarrier(ImplicitLocOpBuilder &b, wave::ClusterBarrierOp,
                                wave::ClusterBarrierOp::Adaptor) {
  NVVM::ClusterArriveOp::create(b, /*aligned=*/nullptr);
  NVVM::ClusterWaitOp::create(b, /*aligned=*/nullptr);
}

void nvidia::waitForEarlierKernels(gpu::GPUFuncOp kernel) {
  auto touchesMemory = [](Operation &outer) {
    return outer.hasTrait<OpTrait::IsTerminator>() ||
           outer
               .walk([](Operation *op) {
                 return llvm::any_of(op->getOperandTypes(),
                                     llvm::IsaPred<plan::BufferType,
                                                   plan::TensorMapType>)
                            ? WalkResult::interrupt()
                            : WalkResult::advance();
               })
               .wasInterrupted();
  };
  auto b = ImplicitLocOpBuilder::atBlockBegin(kernel.getLoc(), &kernel.front());
  b.setInsertionPoint(&*llvm::find_if(kernel.front(), touchesMemory));
  // It does not release the next kernel early. That would scatter the next
  // one's workgroups over whichever SMs came free, and cost up to half as much
  // again.
  NVVM::GriddepcontrolOp::create(b, NVVM::GridDepActionKind::wait);
}

static void lowerAsyncWait(ImplicitLocOpBuilder &b, wave::AsyncWaitOp op,
                           wave::AsyncWaitOp::Adaptor) {
  NVVM::CpAsyncCommitGroupOp::create(b);
  NVVM::CpAsyncWaitGroupOp::create(b, op.getBatches());
}

static Value getMbarrier(ImplicitLocOpBuilder &b, auto adaptor) {
  Int offset = Int(b, adaptor.getNumber()) * sizeof(uint64_t);
  return addBytes(b, adaptor.getMbarriers(), offset.get(b, b.getI32Type()));
}

static void lowerInit(ImplicitLocOpBuilder &b, wave::MbarrierInitOp op,
                      wave::MbarrierInitOp::Adaptor adaptor) {
  NVVM::MBarrierInitOp::create(b, getMbarrier(b, adaptor),
                               Int(op.getArrivals()).get(b, b.getI32Type()),
                               /*predicate=*/nullptr);
  // One fence serves a run of these.
  if (llvm::none_of(
          llvm::make_range(++op->getIterator(), op->getBlock()->end()),
          llvm::IsaPred<wave::MbarrierInitOp>))
    createProxyFence(b);
}

static void lowerArrive(ImplicitLocOpBuilder &b, wave::MbarrierArriveOp op,
                        wave::MbarrierArriveOp::Adaptor adaptor) {
  Value mbarrier = getMbarrier(b, adaptor);
  auto guard = scf::IfOp::create(b, adaptor.getEnabled());
  b.setInsertionPointToStart(guard.thenBlock());
  if (adaptor.getRank()) {
    Ptx ptx(b);
    std::string own =
        ptx.add(LLVM::PtrToIntOp::create(b, b.getI32Type(), mbarrier));
    ptx.emit("{ .reg .b32 other; mapa.shared::cluster.u32 other, " + own +
             ", " + ptx.add(adaptor.getRank()) +
             "; mbarrier.arrive.shared::cluster.b64 _, [other]; }");
    return;
  }
  if (op.getAfterCopies())
    NVVM::CpAsyncMBarrierArriveOp::create(b, mbarrier, /*noinc=*/true);
  else
    NVVM::MBarrierArriveOp::create(b, Type(), mbarrier, /*count=*/nullptr);
}

static void lowerMbarrierWait(ImplicitLocOpBuilder &b, wave::MbarrierWaitOp op,
                              wave::MbarrierWaitOp::Adaptor adaptor) {
  Value mbarrier = getMbarrier(b, adaptor);
  scf::WhileOp::create(
      b, TypeRange(), ValueRange(),
      [&](OpBuilder &, Location, ValueRange) {
        Int hasEnded(b, NVVM::MBarrierTryWaitOp::create(
                            b, b.getI1Type(), mbarrier, adaptor.getParity(),
                            /*ticks=*/nullptr));
        scf::ConditionOp::create(b, (!hasEnded).getBool(b), ValueRange());
      },
      [&](OpBuilder &, Location, ValueRange) { scf::YieldOp::create(b); });
  if (op.getAfterCopies())
    createProxyFence(b);
}

static void lowerSetRegisters(ImplicitLocOpBuilder &b,
                              wave::SetMaxRegistersOp op,
                              wave::SetMaxRegistersOp::Adaptor) {
  NVVM::SetMaxRegisterOp::create(b, op.getCount(),
                                 op.getTakes()
                                     ? NVVM::SetMaxRegisterAction::increase
                                     : NVVM::SetMaxRegisterAction::decrease);
}

/// This is how ptxas learns that a value may live in a uniform register.
static Value lowerReadFirstLane(ImplicitLocOpBuilder &b, lane::ReadFirstLaneOp,
                                lane::ReadFirstLaneOp::Adaptor adaptor) {
  return gpu::ShuffleOp::create(b, adaptor.getValue(), /*offset=*/0,
                                /*width=*/32, gpu::ShuffleMode::IDX)
      .getShuffleResult();
}

/// ptxas sees through a move. This takes each byte from either of two copies.
static Value lowerOptBarrier(ImplicitLocOpBuilder &b, lane::OptBarrierOp op,
                             lane::OptBarrierOp::Adaptor adaptor) {
  constexpr int kInOrder = 0x3210, kFromSecond = 0x4444;
  Value picks = ((Int(b, adaptor.getAfter()) & kFromSecond) | kInOrder)
                    .get(b, op.getType());
  return NVVM::PermuteOp::create(b, op.getType(), adaptor.getWord(),
                                 adaptor.getWord(), picks,
                                 NVVM::PermuteMode::DEFAULT);
}

void nvidia::populateSynchronizationPatterns(const TypeConverter &types,
                                             RewritePatternSet &patterns) {
  addLowering(types, patterns, lowerBarrier);
  addLowering(types, patterns, lowerNamedBarrier);
  addLowering(types, patterns, lowerClusterBarrier);
  addLowering(types, patterns, lowerAsyncWait);
  addLowering(types, patterns, lowerInit);
  addLowering(types, patterns, lowerArrive);
  addLowering(types, patterns, lowerMbarrierWait);
  addLowering(types, patterns, lowerSetRegisters);
  addLowering(types, patterns, lowerReadFirstLane);
  addLowering(types, patterns, lowerOptBarrier);
  // ptxas takes no hints.
  addLowering<wave::SchedBarrierOp>(types, patterns, [](auto &, auto, auto) {});
}
