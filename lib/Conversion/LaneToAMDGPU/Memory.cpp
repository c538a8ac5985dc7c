//===- Memory.cpp - Buffer and LDS instructions ---------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Plan/Utils/Int.h"

#include "CK/Dialect/Wave/IR/SharedLayout.h"
#include "Patterns.h"
#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::ck;

constexpr unsigned kResourceAddressSpace = 8;

/// A descriptor that spans every offset that is not negative, or nothing. The
/// range check therefore does no more than masking, and no access straddles it.
static Value createDescriptor(ImplicitLocOpBuilder &b, const Target &target,
                              Value base, Int enabled) {
  constexpr uint32_t kDwordFormat = 0x00027000, kCheckByteRange = 0x31000000;
  uint32_t flags = (target.has(Feature::BufferFormats) ? kDwordFormat : 0) |
                   (target.has(Feature::RangeCheckModes) ? kCheckByteRange : 0);
  Int size = select(enabled, int64_t(1) << 31, 0, b.getI64Type());
  return ROCDL::MakeBufferRsrcOp::create(
      b, LLVM::LLVMPointerType::get(b.getContext(), kResourceAddressSpace),
      base, Int(0).get(b, b.getI16Type()), size.get(b, b.getI64Type()),
      Int(flags).get(b, b.getI32Type()));
}

/// The address of a widest access's worth of zeros, which masked lanes load
/// where no descriptor can mask them.
static Value getZeros(ImplicitLocOpBuilder &b, Operation *op) {
  constexpr StringLiteral kName = "ck.zeros";
  auto module = op->getParentOfType<gpu::GPUModuleOp>();
  auto zeros = module.lookupSymbol<LLVM::GlobalOp>(kName);
  if (!zeros) {
    OpBuilder::InsertionGuard restore(b);
    b.setInsertionPointToStart(module.getBody());
    zeros = LLVM::GlobalOp::create(
        b, LLVM::LLVMArrayType::get(b.getI8Type(), Target::kAccessBytes),
        /*isConstant=*/true, LLVM::Linkage::Internal, kName,
        b.getStringAttr(std::string(Target::kAccessBytes, 0)),
        Target::kAccessBytes, ROCDL::ROCDLDialect::kGlobalMemoryAddressSpace);
  }
  return LLVM::AddressOfOp::create(b, zeros);
}

/// The address that a lane loads from without a descriptor.
static Value getAddressOrZeros(ImplicitLocOpBuilder &b, Operation *op,
                               Value base, Value offset, Int enabled) {
  Int exists = enabled && isAtMost(0, Int(b, offset));
  Value condition = exists.getBool(b), address = addBytes(b, base, offset);
  return arith::SelectOp::create(b, condition, address, getZeros(b, op));
}

static Value lowerLoad(ImplicitLocOpBuilder &b, const Target &target,
                       lane::LoadOp op, lane::LoadOp::Adaptor adaptor) {
  Value base = addBytes(b, adaptor.getBuffer(), adaptor.getBase());
  Value offset = adaptor.getOffset();
  Int enabled(b, adaptor.getEnabled());
  Type raw = getRawType(op.getType());
  Value loaded;
  if (offset.getType().isInteger(32)) {
    Value descriptor = createDescriptor(b, target, base, enabled);
    Value zero = Int(0).get(b, b.getI32Type());
    loaded = ROCDL::RawPtrBufferLoadOp::create(b, raw, descriptor, offset, zero,
                                               zero, nullptr, nullptr, nullptr);
  } else {
    Value address = getAddressOrZeros(b, op, base, offset, enabled);
    loaded = LLVM::LoadOp::create(b, raw, address, /*alignment=*/1);
  }
  return createBitcast(b, op.getType(), loaded);
}

/// LLVM picks the instruction, or a compare-and-swap loop where there is none.
static void mergeAtomically(ImplicitLocOpBuilder &b, FoldKind merge,
                            Value address, Value value) {
  auto kind = merge == FoldKind::Max        ? LLVM::AtomicBinOp::max
              : value.getType().isInteger() ? LLVM::AtomicBinOp::add
                                            : LLVM::AtomicBinOp::fadd;
  auto add = LLVM::AtomicRMWOp::create(
      b, kind, address, value, LLVM::AtomicOrdering::monotonic, "agent");
  // The workspace is ordinary device memory.
  auto *rocdl = b.getContext()->getLoadedDialect<ROCDL::ROCDLDialect>();
  rocdl->getNoFineGrainedMemoryAttrHelper().setAttr(add, b.getUnitAttr());
  rocdl->getIgnoreDenormalModeAttrHelper().setAttr(add, b.getUnitAttr());
}

static void lowerStore(ImplicitLocOpBuilder &b, const Target &target,
                       lane::StoreOp op, lane::StoreOp::Adaptor adaptor) {
  Value base = addBytes(b, adaptor.getBuffer(), adaptor.getBase());
  Value offset = adaptor.getOffset(), value = adaptor.getValue();
  if (!op.getAtomic())
    value = createBitcast(b, getRawType(value.getType()), value);

  if (offset.getType().isInteger(32) && !op.getAtomic()) {
    Value descriptor = createDescriptor(b, target, base, /*enabled=*/1);
    Value zero = Int(0).get(b, b.getI32Type());
    ROCDL::RawPtrBufferStoreOp::create(b, value, descriptor, offset, zero, zero,
                                       nullptr, nullptr, nullptr);
    return;
  }
  auto guard = scf::IfOp::create(b, isAtMost(0, Int(b, offset)).getBool(b),
                                 /*withElseRegion=*/false);
  b.setInsertionPointToStart(guard.thenBlock());
  Value address = addBytes(b, base, offset);
  if (op.getAtomic())
    mergeAtomically(b, *op.getAtomic(), address, value);
  else
    LLVM::StoreOp::create(b, value, address, /*alignment=*/1);
}

/// Reads declare that they do not alias copies, or LLVM would wait for all of
/// these before each. The kernel's own waits order them.
static ArrayAttr getCopyScope(Builder &b) {
  auto domain =
      b.getAttr<LLVM::AliasScopeDomainAttr>(b.getStringAttr("ck"), nullptr);
  return b.getArrayAttr(b.getAttr<LLVM::AliasScopeAttr>(
      b.getStringAttr("ck.copies"), domain, nullptr));
}

static void lowerDirectToLds(ImplicitLocOpBuilder &b, const Target &target,
                             lane::AsyncCopyOp op,
                             lane::AsyncCopyOp::Adaptor adaptor) {
  Type i32 = b.getI32Type();
  Value descriptor = createDescriptor(
      b, target, addBytes(b, adaptor.getBuffer(), adaptor.getBase()),
      Int(b, adaptor.getEnabled()));
  Int place = Int(b, adaptor.getPlace()) + Int(b, adaptor.getShift());
  Value to = addBytes(b, adaptor.getShared(), place.get(b, i32));
  Value size = Int(op.getBytes()).get(b, i32), zero = Int(0).get(b, i32);
  ROCDL::RawPtrBufferLoadLdsOp::create(b, descriptor, to, size,
                                       adaptor.getOffset(), zero, zero, zero,
                                       getCopyScope(b), nullptr, nullptr);
}

static void lowerAsyncToLds(ImplicitLocOpBuilder &b, lane::AsyncCopyOp op,
                            lane::AsyncCopyOp::Adaptor adaptor) {
  // Where no lane is masked, this leaves a scalar base and a 32-bit offset.
  Value base = arith::SelectOp::create(
      b, adaptor.getEnabled(),
      addBytes(b, adaptor.getBuffer(), adaptor.getBase()), getZeros(b, op));
  Type type = adaptor.getOffset().getType();
  Int offset = select(Int(b, adaptor.getEnabled()), Int(b, adaptor.getOffset()),
                      0, type);
  Value from = getAddressOrZeros(b, op, base, offset.get(b, type),
                                 /*enabled=*/1);
  Int place = Int(b, adaptor.getPlace()) + Int(b, adaptor.getShift());
  Value to = addBytes(b, adaptor.getShared(), place.get(b, b.getI32Type()));
  auto create = [&]<typename OpTy>() {
    OpTy::create(b, from, to, /*offset=*/0, /*aux=*/0, nullptr, nullptr,
                 nullptr);
  };
  if (op.getBytes() == 4)
    create.operator()<ROCDL::GlobalLoadAsyncToLDSB32Op>();
  else if (op.getBytes() == 8)
    create.operator()<ROCDL::GlobalLoadAsyncToLDSB64Op>();
  else
    create.operator()<ROCDL::GlobalLoadAsyncToLDSB128Op>();
}

/// Fills in the two groups of a tensor DMA descriptor. Upstream's ops for that
/// take memrefs.
static void lowerTensorLoad(ImplicitLocOpBuilder &b, lane::TensorLoadOp op,
                            lane::TensorLoadOp::Adaptor adaptor) {
  constexpr int64_t kOneDescriptor = 1, kImageType = int64_t(2) << 30;
  Type i32 = b.getI32Type(), i64 = b.getI64Type();
  wave::SharedLayout shared(op.getShared().getType());
  auto getAddress = [&](Type type, Value pointer, Value bytes) {
    return Int(b,
               LLVM::PtrToIntOp::create(b, type, addBytes(b, pointer, bytes)));
  };
  auto createGroup = [&](ArrayRef<Int> fields) -> Value {
    auto words = llvm::map_to_vector(
        fields, [&](Int field) { return field.get(b, i32); });
    return vector::FromElementsOp::create(b, VectorType::get(words.size(), i32),
                                          words);
  };
  Int from = getAddress(i64, adaptor.getBuffer(), adaptor.getBase());
  Int to = getAddress(i32, adaptor.getShared(), adaptor.getOffset());
  Value places =
      createGroup({kOneDescriptor, to, from, from >> 32 | kImageType});

  int64_t format = llvm::Log2_32(shared.elementBytes) << 16;
  if (int gap = shared.padding * shared.elementBytes)
    format |= 1 << 20 | llvm::Log2_32(shared.getPanelBytes() / 8) << 22 |
              int64_t(gap / 4 - 1) << 25;
  Int stride(b, adaptor.getStride()), width(b, adaptor.getWidth()),
      height(b, adaptor.getHeight());
  Int sharers = op.getMulticast() ? Int(b, adaptor.getMulticast()) : 0;
  Value shape =
      createGroup({sharers | format, width << 16, width >> 16 | height << 16,
                   height >> 16 | shared.panel << 16, op.getLines(), stride,
                   stride >> 32 & 0xFFFF, 0});
  ROCDL::TensorLoadToLDSD2Op::create(b, places, shape, /*cachePolicy=*/0,
                                     nullptr, nullptr, nullptr);
}

template <typename OpTy>
static Value readTransposed(ImplicitLocOpBuilder &b, Type type, Type unit,
                            Value pointer, ArrayAttr unrelated) {
  int count = lane::getPackedBytes(type) / lane::getPackedBytes(unit);
  return createBitcast(b, type,
                       OpTy::create(b, VectorType::get(count, unit), pointer,
                                    nullptr, unrelated, nullptr));
}

static Value lowerRead(ImplicitLocOpBuilder &b, const Target &target,
                       lane::LoadSharedOp op,
                       lane::LoadSharedOp::Adaptor adaptor) {
  Value pointer = addBytes(b, adaptor.getShared(), adaptor.getOffset());
  ArrayAttr unrelated =
      target.has(Feature::DirectToLds) ? getCopyScope(b) : nullptr;
  if (op.getKind() != wave::ReadKind::Plain) {
    bool isBytes =
        wave::SharedLayout(op.getShared().getType()).elementBytes == 1;
    auto read = op.getKind() == wave::ReadKind::DsReadTranspose
                    ? (isBytes ? readTransposed<ROCDL::ds_read_tr8_b64>
                               : readTransposed<ROCDL::ds_read_tr16_b64>)
                    : (isBytes ? readTransposed<ROCDL::DsLoadTr8_B64>
                               : readTransposed<ROCDL::DsLoadTr16_B128>);
    return read(b, op.getType(), b.getIntegerType(isBytes ? 32 : 16), pointer,
                unrelated);
  }
  auto load = LLVM::LoadOp::create(b, op.getType(), pointer,
                                   lane::getPackedBytes(op.getType()));
  load.setNoaliasScopesAttr(unrelated);
  return load;
}

static Value lowerAlloc(ImplicitLocOpBuilder &b, wave::AllocSharedOp op,
                        unsigned number) {
  // The swizzle assumes that a tile starts in the first bank.
  constexpr int kAlignment = 256;
  wave::SharedLayout layout(op.getType());
  OpBuilder outside(b);
  outside.setInsertionPointToStart(
      op->getParentOfType<gpu::GPUModuleOp>().getBody());
  auto global = LLVM::GlobalOp::create(
      outside, op.getLoc(),
      LLVM::LLVMArrayType::get(b.getI8Type(), layout.getAllBytes()),
      /*isConstant=*/false, LLVM::Linkage::Internal,
      "lds." + std::to_string(number), Attribute(), kAlignment, kSharedSpace);
  return LLVM::AddressOfOp::create(b, global);
}

void amd::populateMemoryPatterns(const TypeConverter &types,
                                 const Target &target,
                                 RewritePatternSet &patterns) {
  auto forTarget = [&target](auto lower) {
    return [&target, lower](auto &b, auto op, auto adaptor) {
      return lower(b, target, op, adaptor);
    };
  };
  addLowering<lane::LoadOp>(types, patterns, forTarget(lowerLoad));
  addLowering<lane::StoreOp>(types, patterns, forTarget(lowerStore));
  addLowering<lane::LoadSharedOp>(types, patterns, forTarget(lowerRead));
  if (target.has(Feature::DirectToLds))
    addLowering<lane::AsyncCopyOp>(types, patterns,
                                   forTarget(lowerDirectToLds));
  else
    addLowering(types, patterns, lowerAsyncToLds);
  addLowering(types, patterns, lowerTensorLoad);
  addLowering<wave::AllocSharedOp>(
      types, patterns,
      [count = std::make_shared<unsigned>()](auto &b, auto op, auto) {
        return lowerAlloc(b, op, (*count)++);
      });
}
