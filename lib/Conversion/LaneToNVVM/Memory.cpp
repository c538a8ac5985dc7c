//===- Memory.cpp - Global and shared memory ------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Plan/Utils/Int.h"
#include "CK/Dialect/Wave/IR/SharedLayout.h"
#include "Patterns.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::nvidia;

namespace {
/// Where a lane's access goes, and whether it does.
struct GlobalAddress {
  GlobalAddress(ImplicitLocOpBuilder &b, Value buffer, Value base, Value offset,
                Int enabled) {
    // A mask is better a predicate, since the offset may then be a constant
    // away from another.
    while (auto mask = offset.getDefiningOp<arith::SelectOp>()) {
      if (getConstantIntValue(mask.getFalseValue()).value_or(0) >= 0)
        break;
      enabled = enabled && Int(b, mask.getCondition());
      offset = mask.getTrueValue();
    }
    exists = (enabled && isAtMost(0, Int(b, offset))).getBool(b);
    pointer = addBytes(b, addBytes(b, buffer, base), offset);
  }

  Value pointer, exists;
};
} // namespace

/// The suffix of an access to `type`, and the type of its registers.
static std::pair<std::string, Type> describe(Type type) {
  int bytes = lane::getPackedBytes(type);
  std::string vector = bytes > 4 ? "v" + std::to_string(bytes / 4) + "." : "";
  return {vector + "u" + std::to_string(8 * std::min(bytes, 4)),
          IntegerType::get(type.getContext(), bytes < 4 ? 16 : 32)};
}

static Value lowerLoad(ImplicitLocOpBuilder &b, lane::LoadOp op,
                       lane::LoadOp::Adaptor adaptor) {
  GlobalAddress address(b, adaptor.getBuffer(), adaptor.getBase(),
                        op.getOffset(), Int(b, adaptor.getEnabled()));
  auto [suffix, word] = describe(op.getType());
  int count = llvm::divideCeil(lane::getPackedBytes(op.getType()), 4);
  Ptx ptx(b);
  std::string to = ptx.addUpdated(SmallVector(count, Int(0).get(b, word)));
  std::string exists = ptx.add(address.exists);
  SmallVector<Value> words =
      ptx.emit(llvm::formatv("@{} ld.global.{} {}, [{}];", exists, suffix, to,
                             ptx.add(address.pointer)));
  Type raw = getRawType(op.getType());
  Value loaded =
      count == 1 ? Int(b, words.front()).get(b, raw) : join(b, raw, words);
  return createBitcast(b, op.getType(), loaded);
}

static void lowerStore(ImplicitLocOpBuilder &b, lane::StoreOp op,
                       lane::StoreOp::Adaptor adaptor) {
  GlobalAddress address(b, adaptor.getBuffer(), adaptor.getBase(),
                        op.getOffset(), /*enabled=*/1);
  Value value = adaptor.getValue();
  Type type = value.getType();
  Ptx ptx(b);
  std::string exists = ptx.add(address.exists), to = ptx.add(address.pointer);
  if (auto vector = dyn_cast<VectorType>(type); vector && op.getAtomic()) {
    ptx.emit(llvm::formatv("@{} red.global.v{}.f32.add [{}], {};", exists,
                           vector.getNumElements(), to,
                           ptx.addList(split(b, value))));
    return;
  }
  if (op.getAtomic()) {
    ptx.emit(llvm::formatv("@{} red.global.{}{} [{}], {};", exists,
                           op.getAtomic() == FoldKind::Max ? "max.s"
                           : type.isFloat()                ? "add.f"
                                                           : "add.u",
                           8 * lane::getPackedBytes(type), to, ptx.add(value)));
    return;
  }
  auto [suffix, word] = describe(type);
  SmallVector<Value> words =
      split(b, createBitcast(b, getRawType(type), value));
  words.front() = Int(b, words.front()).get(b, word);
  ptx.emit(llvm::formatv("@{} st.global.{} [{}], {};", exists, suffix, to,
                         ptx.addList(words)));
}

static void lowerCopy(ImplicitLocOpBuilder &b, lane::AsyncCopyOp op,
                      lane::AsyncCopyOp::Adaptor adaptor) {
  GlobalAddress address(b, adaptor.getBuffer(), adaptor.getBase(),
                        op.getOffset(), Int(b, adaptor.getEnabled()));
  Type i32 = b.getI32Type();
  Int place = Int(b, adaptor.getPlace()) + Int(b, adaptor.getShift());
  Value to = addBytes(b, adaptor.getShared(), place.get(b, i32));
  // What is not read is filled with zeros. Only the widest copy can skip L1.
  Int read = select(Int(b, address.exists), op.getBytes(), 0, i32);
  NVVM::CpAsyncOp::create(b, to, address.pointer, op.getBytes(),
                          op.getBytes() == Target::kAccessBytes
                              ? NVVM::LoadCacheModifierKind::CG
                              : NVVM::LoadCacheModifierKind::CA,
                          read.get(b, i32));
}

static void lowerTmaLoad(ImplicitLocOpBuilder &b, wave::TmaLoadOp op,
                         wave::TmaLoadOp::Adaptor adaptor) {
  Type i32 = b.getI32Type();
  Int entry = Int(b, adaptor.getNumber()) * sizeof(uint64_t);
  Value mbarrier = addBytes(b, adaptor.getMbarriers(), entry.get(b, i32));
  Int offset = Int(b, adaptor.getNumber()) *
                   wave::SharedLayout(op.getShared().getType()).getBytes() +
               op.getOffset();
  if (adaptor.getShift())
    offset = offset + Int(b, adaptor.getShift());
  Value to = addBytes(b, adaptor.getShared(), offset.get(b, i32)), mask;
  if (adaptor.getMulticast()) {
    to = LLVM::AddrSpaceCastOp::create(
        b,
        b.getType<LLVM::LLVMPointerType>(
            unsigned(NVVM::NVVMMemorySpace::SharedCluster)),
        to);
    mask = Int(b, adaptor.getMulticast()).get(b, b.getI16Type());
  }
  NVVM::MBarrierExpectTxOp::create(b, mbarrier, Int(op.getBytes()).get(b, i32));
  NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp::create(
      b, to, adaptor.getMap(), adaptor.getCoordinates(), mbarrier,
      adaptor.getTaps(), mask, /*l2CacheHint=*/nullptr,
      op.getTaps().empty() ? NVVM::TMALoadMode::TILE
                           : NVVM::TMALoadMode::IM2COL,
      /*isCTAOnly=*/!mask, /*group=*/nullptr, /*predicate=*/nullptr);
}

static void synchronizeLanes(ImplicitLocOpBuilder &b) {
  NVVM::SyncWarpOp::create(b, Int(-1).get(b, b.getI32Type()));
}

static void lowerTmaStore(ImplicitLocOpBuilder &b, wave::TmaStoreOp op,
                          wave::TmaStoreOp::Adaptor adaptor) {
  createProxyFence(b);
  synchronizeLanes(b);
  auto guard = scf::IfOp::create(
      b, NVVM::ElectSyncOp::create(b, b.getI1Type(), /*membermask=*/Value()));
  b.setInsertionPointToStart(guard.thenBlock());
  Value from = addBytes(b, adaptor.getShared(), adaptor.getOffset());
  if (op.getAdds())
    NVVM::CpAsyncBulkTensorReduceOp::create(
        b, adaptor.getMap(), from, NVVM::TMAReduxKind::ADD,
        NVVM::TMAStoreMode::TILE, adaptor.getCoordinates(),
        /*l2CacheHint=*/nullptr);
  else
    NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp::create(
        b, adaptor.getMap(), from, adaptor.getCoordinates(),
        /*l2CacheHint=*/nullptr, NVVM::TMAStoreMode::TILE,
        /*predicate=*/nullptr);
  NVVM::CpAsyncBulkCommitGroupOp::create(b);
}

static void lowerTmaStoreWait(ImplicitLocOpBuilder &b, wave::TmaStoreWaitOp op,
                              wave::TmaStoreWaitOp::Adaptor) {
  NVVM::CpAsyncBulkWaitGroupOp::create(b, op.getPendingAttr(),
                                       /*read=*/b.getUnitAttr());
  synchronizeLanes(b);
}

static Value lowerAlloc(ImplicitLocOpBuilder &b, wave::AllocSharedOp op,
                        wave::AllocSharedOp::Adaptor) {
  // The period of the hardware's swizzles.
  constexpr int kAlignment = 1024;
  constexpr StringLiteral kName = "ck$shared";
  auto module = op->getParentOfType<gpu::GPUModuleOp>();
  auto memory = module.lookupSymbol<LLVM::GlobalOp>(kName);
  if (!memory) {
    OpBuilder::InsertionGuard restore(b);
    b.setInsertionPointToStart(module.getBody());
    memory = LLVM::GlobalOp::create(
        b, LLVM::LLVMArrayType::get(b.getI8Type(), 0), /*isConstant=*/false,
        LLVM::Linkage::External, kName, Attribute(), kAlignment, kSharedSpace);
  }
  Value start = LLVM::AddressOfOp::create(b, memory);
  return addBytes(b, start, Int(*op.getOffset()).get(b, b.getI32Type()));
}

static Value lowerRead(ImplicitLocOpBuilder &b, lane::LoadSharedOp op,
                       lane::LoadSharedOp::Adaptor adaptor) {
  Value pointer = addBytes(b, adaptor.getShared(), adaptor.getOffset());
  if (op.getKind() == wave::ReadKind::Plain)
    return LLVM::LoadOp::create(b, op.getType(), pointer,
                                lane::getPackedBytes(op.getType()));
  constexpr int kBlocks = 4, kSide = 8;
  MLIRContext *context = b.getContext();
  Value blocks = NVVM::LdMatrixOp::create(
      b,
      LLVM::LLVMStructType::getLiteral(
          context, SmallVector<Type>(kBlocks, b.getI32Type())),
      pointer, kBlocks,
      op.getKind() == wave::ReadKind::Ldmatrix ? NVVM::MMALayout::row
                                               : NVVM::MMALayout::col,
      NVVM::LdStMatrixShapeAttr::get(context, kSide, kSide),
      NVVM::LdStMatrixEltType::B16);
  SmallVector<Value> words;
  for (int64_t block : llvm::seq(kBlocks))
    words.push_back(LLVM::ExtractValueOp::create(b, blocks, block));
  return createBitcast(b, op.getType(),
                       join(b, getRawType(op.getType()), words));
}

void nvidia::populateMemoryPatterns(const TypeConverter &types,
                                    RewritePatternSet &patterns) {
  addLowering(types, patterns, lowerLoad);
  addLowering(types, patterns, lowerStore);
  addLowering(types, patterns, lowerCopy);
  addLowering(types, patterns, lowerTmaLoad);
  addLowering(types, patterns, lowerTmaStore);
  addLowering(types, patterns, lowerTmaStoreWait);
  addLowering(types, patterns, lowerAlloc);
  addLowering(types, patterns, lowerRead);
}
