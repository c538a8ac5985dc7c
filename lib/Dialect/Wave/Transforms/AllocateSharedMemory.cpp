//===- AllocateSharedMemory.cpp - Lay out each kernel's shared memory -----===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/HostBlocks.h"
#include "CK/Dialect/CK/Utils/ModuleTarget.h"
#include "CK/Dialect/Wave/IR/SharedLayout.h"
#include "CK/Dialect/Wave/Transforms/Passes.h"

namespace mlir::ck::wave {
#define GEN_PASS_DEF_ALLOCATESHAREDMEMORYPASS
#include "CK/Dialect/Wave/Transforms/Passes.h.inc"
} // namespace mlir::ck::wave

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::wave;

static LogicalResult allocate(plan::KernelOp launch, const Target &target) {
  bool isDynamic = target.has(Feature::DynamicSharedMemory);
  SharedAllocator memory;
  launch.walk([&](AllocSharedOp op) {
    int64_t offset = memory.allocate(SharedLayout(op.getType()).getAllBytes(),
                                     op.getAlignment());
    if (isDynamic)
      op.setOffset(offset);
  });
  if (memory.getBytes() > target.shared.bytesPerWorkgroup)
    return launch.emitOpError("needs ")
           << memory.getBytes() << " bytes of shared memory, but "
           << target.name << " has " << target.shared.bytesPerWorkgroup;
  if (isDynamic)
    launch.setShared(memory.getBytes());
  return success();
}

namespace {
struct AllocateSharedMemory
    : wave::impl::AllocateSharedMemoryPassBase<AllocateSharedMemory> {
  void runOnOperation() override {
    FailureOr<TargetId> id = getTargetId(getOperation());
    if (failed(id))
      return signalPassFailure();
    for (auto launch : getHostOps<plan::KernelOp>(getOperation()))
      if (failed(allocate(launch, *id->target)))
        return signalPassFailure();
    markAllAnalysesPreserved();
  }
};
} // namespace
