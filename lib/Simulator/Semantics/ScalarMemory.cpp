//===- ScalarMemory.cpp - Scalar loads ------------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Semantics/Addressing.h"
#include "Semantics/Numerics.h"
#include "Semantics/Transfer.h"
#include "Workgroup.h"

using namespace ck::sim;

namespace {
struct ScalarLoad {
  DataFormat format;
  RegisterRange result;
  /// An address, or a buffer descriptor.
  RegisterRange base;
  ScalarSource offset;
  unsigned scale = 1;
  I64 immediate;

  void operator()(Wave &wave) const;

private:
  using Words = std::array<U32, 16>;
  void read(Wave &wave, U64 address, unsigned size, Words &bits,
            Words &undefined) const;
};

/// A store or an atomic, which runs as an access by lane 0.
struct ScalarWrite {
  const AtomicOp *atomic = nullptr;
  bool returns = false;
  RegisterRange data;
  ScalarSource base;
  ScalarSource offset;
  I64 immediate;

  void operator()(Wave &wave) const;
};
} // namespace

static U64 dropLowBits(Wave &wave, U64 address, unsigned alignment) {
  if (address % alignment && wave.group.isChecked())
    wave.group.report(wave, Fault::Misaligned, firstLane(wave.getExec()),
                      "ignores the low bits of its address", address);
  return address - address % alignment;
}

static void setScalar(Wave &wave, Register reg, U32 bits, U32 undefined) {
  wave.registers.scalars[reg] = bits;
  if (wave.undefined) {
    wave.undefined->bits.scalars[reg] = undefined;
    wave.undefined->update(reg, wave.current);
  }
}

void ScalarLoad::read(Wave &wave, U64 address, unsigned size, Words &bits,
                      Words &undefined) const {
  Workgroup &group = wave.group;
  address = dropLowBits(wave, address, std::min(format.width, 4u));

  // Compilers widen a load where its alignment shows that it cannot fault, so
  // the end of an aligned block may lie outside. Those bytes are undefined.
  Allocation *allocation = group.findAllocation(
      address, address % std::bit_ceil(format.width) ? size : 1);
  if (!allocation)
    return group.report(wave, Fault::OutOfBounds, firstLane(wave.getExec()),
                        "reads " + Twine(size) + " bytes at " +
                            group.launch.memory.describe(address),
                        address);
  unsigned inside =
      std::min<U64>(size, allocation->address + allocation->size - address);
  if (!allocation->readOnly)
    group.notifyScalarLoad(wave, address, inside);
  memcpy(bits.data(), allocation->getHostPointer(address), inside);
  if (!group.isChecked() ||
      (inside == size && allocation->isDefined(address, size)))
    return;
  for (unsigned at = 0; at < size; ++at)
    if (at >= inside || !allocation->isDefined(address + at, 1))
      undefined[at / 4] |= 0xffu << at % 4 * 8;
}

void ScalarLoad::operator()(Wave &wave) const {
  U64 address = offset.get(wave) * scale + immediate;
  unsigned size = format.width;
  if (base.count == 4) {
    BufferDescriptor buffer(wave, base.first);
    U64 limit = buffer.numRecords * std::max(buffer.stride, 1u);
    size = std::min<U64>(size, limit - std::min(limit, address));
    size -= size % std::min(format.width, 4u);
    address += buffer.base;
  } else {
    address =
        AddressSpace::dropSignExtension(address + wave.registers.get(base));
  }

  Words bits = {}, undefined = {};
  if (size)
    read(wave, address, size, bits, undefined);
  if (format.isSigned) {
    bits[0] = llvm::SignExtend32(bits[0], 8 * format.width);
    undefined[0] = llvm::SignExtend32(undefined[0], 8 * format.width);
  }
  for (unsigned word = 0; word < format.getNumRegisters(); ++word)
    setScalar(wave, result.first + word, bits[word], undefined[word]);
}

void ScalarWrite::operator()(Wave &wave) const {
  unsigned width = atomic ? atomic->width : 4 * data.count;
  Access access(Space::Global, atomic ? AccessKind::Atomic : AccessKind::Store,
                width, /*lanes=*/1);
  U64 address = AddressSpace::dropSignExtension(base.get(wave) +
                                                offset.get(wave) + immediate);
  access.addresses.fill(dropLowBits(wave, address, 4));

  Payload payload;
  for (unsigned word = 0; word < data.count; ++word) {
    // An atomic's second operand starts at word 2.
    unsigned place = atomic && word == 1 && width == 4 ? 2 : word;
    Register reg = data.first + word;
    payload.bits[0][place] = wave.registers.scalars[reg];
    if (wave.undefined && wave.undefined->getLanes({reg})) {
      payload.editUndefined()[0][place] = wave.undefined->bits.scalars[reg];
      payload.undefinedSource = reg;
    }
  }
  if (!atomic)
    return store(wave, access, payload);
  update(wave, access, *atomic, payload);
  for (unsigned word = 0; returns && word < width / 4; ++word)
    setScalar(wave, data.first + word, payload.bits[0][word],
              payload.hasUndefined ? payload.undefined[0][word] : 0);
}

static bool decodeWrite(Decoder &decoder) {
  StringRef name = decoder.getMnemonic();
  ScalarWrite write;
  if (name.consume_front("s_atomic_"))
    write.atomic = findAtomicOp(name);
  if (!write.atomic && !name.starts_with("s_store_dword"))
    return false;
  write.data = decoder.takeOperand().range;
  write.base = decoder.takeScalarSource();
  write.offset = decoder.takeScalarSource();
  write.immediate = decoder.takeNumber("offset").value_or(0);
  decoder.markAddress();
  decoder.read(write.data);
  CachePolicy policy = takeCachePolicy(decoder);
  decoder.instruction.isCoherent = policy.isCoherent;
  write.returns = policy.returnsOld && write.atomic;
  if (write.returns)
    decoder.write({write.data.first, write.atomic->width / 4});
  decoder.instruction.comparesAndSwaps = name.starts_with("cmpswap");
  decoder.instruction.execute = write;
  return true;
}

static bool decodeLoad(Decoder &decoder) {
  StringRef name = decoder.getMnemonic();
  if (!name.consume_front("s_load_") && !name.consume_front("s_buffer_load_"))
    return false;
  std::optional<DataFormat> format = parseDataFormat(name, decoder);
  if (!format)
    return false;
  ScalarLoad load;
  load.format = *format;
  load.result = decoder.takeScalarDestination();
  std::optional<RegisterRange> base = decoder.takeScalarSource().range;
  if (!base || load.result.count != format->getNumRegisters())
    decoder.reject();
  load.base = base.value_or(RegisterRange());
  load.offset = decoder.takeScalarSource();
  if (decoder.takeFlag("scale_offset") && load.offset.range)
    load.scale = format->width;
  load.immediate = decoder.takeNumber("offset").value_or(0);
  decoder.instruction.isCoherent = takeCachePolicy(decoder).isCoherent;
  decoder.markAddress();
  decoder.instruction.execute = load;
  return true;
}

bool ck::sim::decodeScalarMemory(Decoder &decoder) {
  if (!decodeLoad(decoder) && !decodeWrite(decoder))
    return false;
  Instruction &instruction = decoder.instruction;
  instruction.kind = InstructionClass::ScalarMemory;
  instruction.queue = ScalarQueue;
  instruction.crossLane = instruction.movesUndefinedBits = true;
  return true;
}
