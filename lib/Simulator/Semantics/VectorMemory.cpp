//===- VectorMemory.cpp - Buffer, global, scratch and flat ----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Semantics/Addressing.h"
#include "Semantics/Transfer.h"
#include "Workgroup.h"

using namespace ck::sim;

namespace {
struct VectorMemoryOp {
  AccessKind kind = AccessKind::Load;
  DataFormat format;
  const AtomicOp *atomic = nullptr;
  /// A load whose data go to LDS, at an address that M0 gives.
  bool fillsLds = false;
  /// A load to LDS or a store from it, at the addresses in `ldsAddresses`.
  bool isAsync = false;
  Register ldsAddresses = 0;
  /// M0 names the workgroups of the cluster that make the same load.
  bool isMulticast = false;

  Addressing addressing;
  std::optional<Register> source;
  std::optional<Register> result;

  void operator()(Wave &wave) const;
  /// Shows the accesses that the above would make.
  void operator()(Wave &wave, Instruction::AccessVisitor visit) const;

private:
  void perform(Wave &wave, Access &access, Payload &payload) const;
  void forEachSpace(Wave &wave, Instruction::AccessVisitor visit) const;
  Access getLdsFill(const Wave &wave) const;
  std::pair<Access, Access> getAsyncAccesses(Wave &wave) const;
  void copyAsync(Wave &wave) const;
};
} // namespace

//===----------------------------------------------------------------------===//
// Execution
//===----------------------------------------------------------------------===//

void VectorMemoryOp::perform(Wave &wave, Access &access,
                             Payload &payload) const {
  if (kind == AccessKind::Load)
    load(wave, access, payload);
  else if (kind == AccessKind::Store)
    store(wave, access, payload);
  else
    update(wave, access, *atomic, payload);
}

/// Visits, and drops, the lanes whose flat addresses lie in LDS or scratch.
static void visitApertures(const Chip &chip, Access &access,
                           Instruction::AccessVisitor visit) {
  auto getAperture = [&](Space space, U64 lane) {
    if (space == Space::Lds)
      return kLdsAperture;
    return chip.architecture.flatScratchNamesLane
               ? kFlatScratchBase | lane << 52
               : kScratchAperture;
  };
  for (Space space : {Space::Lds, Space::Scratch}) {
    Access part(space, access.kind, access.width, 0);
    for (unsigned lane = 0; lane < kMaxLanes; ++lane) {
      part.addresses[lane] = U32(access.addresses[lane]);
      if (access.addresses[lane] - part.addresses[lane] ==
          getAperture(space, lane))
        part.lanes |= access.lanes & LaneMask(1) << lane;
    }
    access.lanes &= ~part.lanes;
    if (part.lanes)
      visit(part);
  }
}

void VectorMemoryOp::forEachSpace(Wave &wave,
                                  Instruction::AccessVisitor visit) const {
  Access access(Space::Global, kind, format.width, wave.getExec());
  addressing.resolve(wave, access);
  if (addressing.segment == Addressing::Flat)
    visitApertures(wave.group.launch.getChip(), access, visit);
  if (isMulticast && wave.group.launch.cluster)
    access.sharers = countSharers(wave, wave.registers.scalars[kM0]);
  visit(access);
}

Access VectorMemoryOp::getLdsFill(const Wave &wave) const {
  // Lanes that the range check rejected store zeros.
  Access access(Space::Lds, AccessKind::Store, std::max(format.width, 4u),
                wave.getExec());
  U32 start =
      (wave.registers.scalars[kM0] & lowBits(18)) + addressing.immediate;
  for (unsigned lane = 0; lane < kMaxLanes; ++lane)
    access.addresses[lane] = start + lane * (format.width > 4 ? 16 : 4);
  return access;
}

/// Returns the access to global memory, and that to LDS.
std::pair<Access, Access> VectorMemoryOp::getAsyncAccesses(Wave &wave) const {
  bool isLoad = kind == AccessKind::Load;
  Access global(Space::Global, kind, format.width, wave.getExec());
  forEachSpace(wave, [&](Access &access) { global = access; });
  Access local(Space::Lds, isLoad ? AccessKind::Store : AccessKind::Load,
               format.width, global.lanes);
  for (unsigned lane = 0; lane < wave.size; ++lane) {
    local.addresses[lane] =
        U32(wave.registers[ldsAddresses][lane] + addressing.immediate);
    if (isLoad && isMaskedLdsAddress(local.addresses[lane]))
      local.lanes &= ~(LaneMask(1) << lane);
  }
  global.lanes = local.lanes;
  return {global, local};
}

void VectorMemoryOp::copyAsync(Wave &wave) const {
  auto [global, local] = getAsyncAccesses(wave);
  copy(wave, kind == AccessKind::Load ? global : local,
       kind == AccessKind::Load ? local : global);
}

void VectorMemoryOp::operator()(Wave &wave) const {
  if (isAsync)
    return copyAsync(wave);
  if (format.transposedBits && !wave.isFullyActive() && wave.getExec() &&
      wave.group.isChecked())
    wave.group.report(wave, Fault::Ambiguous, firstLane(~wave.getExec()),
                      "needs all lanes to be active");
  Payload payload;
  if (source)
    readRegisters(wave, *source, format, payload);
  if (atomic && atomic->hasSecond)
    readRegisters(wave, *source + format.getNumRegisters(), format, payload, 2);

  LaneMask rejected = wave.getExec();
  forEachSpace(wave, [&](Access &access) {
    rejected &= ~access.lanes;
    perform(wave, access, payload);
  });
  if (atomic)
    forEachLane(rejected, [&](unsigned lane) { payload.bits[lane] = {}; });

  if (fillsLds) {
    Access fill = getLdsFill(wave);
    store(wave, fill, payload);
  } else if (result) {
    writeRegisters(wave, *result, format, payload);
  }
}

void VectorMemoryOp::operator()(Wave &wave,
                                Instruction::AccessVisitor visit) const {
  if (isAsync) {
    auto [global, local] = getAsyncAccesses(wave);
    visit(global);
    return visit(local);
  }
  forEachSpace(wave, visit);
  if (fillsLds) {
    Access fill = getLdsFill(wave);
    visit(fill);
  }
}

//===----------------------------------------------------------------------===//
// Decoding
//===----------------------------------------------------------------------===//

static bool parseMnemonic(Decoder &decoder, VectorMemoryOp &op) {
  static constexpr std::pair<StringRef, Addressing::Segment> kSegments[] = {
      {"buffer", Addressing::Buffer},
      {"global", Addressing::Global},
      {"cluster", Addressing::Global},
      {"scratch", Addressing::Scratch},
      {"flat", Addressing::Flat}};
  auto [segment, name] = decoder.getMnemonic().split('_');
  const auto *row = llvm::find_if(
      kSegments, [&](const auto &entry) { return entry.first == segment; });
  if (row == std::end(kSegments))
    return false;
  op.addressing.segment = row->second;
  op.isMulticast = segment == "cluster";

  if (name.consume_front("atomic_")) {
    op.kind = AccessKind::Atomic;
    op.atomic = findAtomicOp(name);
    decoder.instruction.comparesAndSwaps = name.starts_with("cmpswap");
    op.format.width = op.atomic ? op.atomic->width : 0;
    return op.atomic;
  }
  if (name.consume_front("store_"))
    op.kind = AccessKind::Store;
  else if (name.consume_front("load_"))
    op.fillsLds = name.consume_front("lds_") || decoder.takeFlag("lds");
  else
    return false;
  op.isAsync = name.consume_front("async_to_lds_") ||
               name.consume_front("async_from_lds_");
  // A load that also watches its line only ends a sleep sooner.
  name.consume_front("monitor_");
  op.format = parseDataFormat(name, decoder).value_or(DataFormat());
  if (op.fillsLds && op.format.isSigned)
    decoder.reject();
  return op.format.width;
}

static void takeVectorAddress(Decoder &decoder, Addressing &addressing) {
  Operand operand = decoder.takeOperand();
  if (!operand.isVector())
    return;
  RegisterRange range = decoder.read(operand.range);
  decoder.instruction.addressReads.push_back(range);
  if (decoder.takeFlag("idxen"))
    addressing.index = std::exchange(range, {range.end() - 1}).first;
  if (addressing.segment != Addressing::Buffer || decoder.takeFlag("offen"))
    addressing.vector = range;
  addressing.isSigned =
      range.count == 1 && decoder.chip.architecture.signedVectorOffsets;
}

static void takeScalarAddress(Decoder &decoder, VectorMemoryOp &op) {
  Instruction &instruction = decoder.instruction;
  Addressing &addressing = op.addressing;
  size_t firstRead = instruction.reads.size();
  if (addressing.segment == Addressing::Buffer) {
    std::optional<RegisterRange> words = decoder.takeScalarSource().range;
    if (!words || words->count != 4)
      return decoder.reject();
    addressing.descriptor = words->first;
  }
  if (decoder.getNumOperands())
    addressing.scalar = decoder.takeScalarSource();
  addressing.immediate = decoder.takeNumber("offset").value_or(0);
  if (decoder.takeFlag("scale_offset"))
    addressing.scale = op.format.width;
  if (op.fillsLds || op.isMulticast)
    decoder.read({kM0});
  llvm::append_range(instruction.addressReads,
                     llvm::drop_begin(instruction.reads, firstRead));
}

static void takeOperands(Decoder &decoder, VectorMemoryOp &op) {
  CachePolicy policy = takeCachePolicy(decoder);
  decoder.instruction.isCoherent = policy.isCoherent;
  bool returns = policy.returnsOld && op.atomic;
  bool isBuffer = op.addressing.segment == Addressing::Buffer;
  DataFormat operands = op.format;
  if (op.atomic && op.atomic->hasSecond)
    operands.width *= 2;

  if (op.isAsync) {
    if (op.kind == AccessKind::Store)
      takeVectorAddress(decoder, op.addressing);
    op.ldsAddresses = decoder.read(decoder.takeVectors(1)).first;
    decoder.markAddress();
    if (op.kind == AccessKind::Load)
      takeVectorAddress(decoder, op.addressing);
    return takeScalarAddress(decoder, op);
  }
  if ((op.kind == AccessKind::Load && !op.fillsLds) || (returns && !isBuffer))
    op.result = takeLoadDestination(decoder, op.format);
  if (!isBuffer)
    takeVectorAddress(decoder, op.addressing);
  if (op.kind != AccessKind::Load)
    op.source = takeStoreSource(decoder, operands);
  if (isBuffer)
    takeVectorAddress(decoder, op.addressing);
  if (isBuffer && returns)
    op.result = decoder.write({*op.source, op.format.getNumRegisters()}).first;
  takeScalarAddress(decoder, op);
}

static Queue getStoreQueue(const Chip &chip) {
  return chip.isAtLeast(Generation::Gfx10) ? StoreQueue : LoadQueue;
}

/// Decodes the cache operations that a wait counter counts.
static bool decodeCacheControl(Decoder &decoder) {
  StringRef name = decoder.getMnemonic();
  if (!isOneOf(name, "global_inv global_wb global_wbinv buffer_wbl2"))
    return false;
  decoder.ignoreRest();
  decoder.instruction.queue =
      name == "global_inv" ? LoadQueue : getStoreQueue(decoder.chip);
  decoder.instruction.execute = [](Wave &) {};
  return true;
}

bool ck::sim::decodeVectorMemory(Decoder &decoder) {
  VectorMemoryOp op;
  if (!parseMnemonic(decoder, op))
    return decodeCacheControl(decoder);
  takeOperands(decoder, op);

  Instruction &instruction = decoder.instruction;
  instruction.kind = InstructionClass::VectorMemory;
  instruction.movesUndefinedBits = true;
  instruction.queue =
      op.result || op.fillsLds ? LoadQueue : getStoreQueue(decoder.chip);
  if (op.fillsLds)
    instruction.ldsQueue = LoadQueue;
  if (op.isAsync)
    instruction.queue = instruction.ldsQueue =
        op.kind == AccessKind::Load ? AsyncLoadQueue : AsyncStoreQueue;
  if (op.addressing.segment == Addressing::Flat) {
    instruction.ldsQueue = LdsQueue;
    if (!decoder.chip.isAtLeast(Generation::Gfx10)) {
      instruction.queue = FlatMemoryQueue;
      instruction.ldsQueue = FlatLdsQueue;
    }
  }
  instruction.execute = op;
  instruction.locate = op;
  return true;
}
