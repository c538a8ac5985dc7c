//===- Lds.cpp - The ds_* instructions ------------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Semantics/Transfer.h"

#include "llvm/Support/MathExtras.h"

using namespace ck::sim;

[[gnu::always_inline]] static inline void
setAddresses(Access &__restrict access, const Row &bases, U32 offset,
             unsigned waveSize) {
  for (size_t base = 0; base < waveSize; base += 32)
    for (size_t lane = 0; lane < 32; ++lane)
      access.addresses[base + lane] = bases[base + lane] + offset;
}

namespace {
struct LdsAddress {
  Register base;
  U32 offset;

  Access getAccess(const Wave &wave, AccessKind kind, unsigned width) const {
    Access access(Space::Lds, kind, width, wave.getExec());
    Vectorized<setAddresses>::call(access, wave.registers[base], offset,
                                   wave.size);
    return access;
  }
};
} // namespace

static Register takeAddress(Decoder &decoder) {
  Register base = decoder.read(decoder.takeVectors(1)).first;
  decoder.markAddress();
  decoder.instruction.movesUndefinedBits = true;
  return base;
}

static U32 takeOffset(Decoder &decoder, StringRef name = "offset") {
  return decoder.takeNumber(name).value_or(0);
}

static void setLocator(Decoder &decoder, Register base,
                       const SmallVector<U32, 2> &offsets, AccessKind kind,
                       unsigned width) {
  decoder.instruction.locate = [=](Wave &wave,
                                   Instruction::AccessVisitor visit) {
    for (U32 offset : offsets) {
      Access access = LdsAddress{base, offset}.getAccess(wave, kind, width);
      visit(access);
    }
  };
}

//===----------------------------------------------------------------------===//
// Loads, stores and atomics
//===----------------------------------------------------------------------===//

static bool decodeLoadOrStore(Decoder &decoder, StringRef name) {
  bool isLoad = name.consume_front("read") || name.consume_front("load");
  if (!isLoad && !name.consume_front("write") && !name.consume_front("store"))
    return false;
  // The forms with two addresses count their offsets in elements.
  bool isTwofold = name.consume_front("2") || name.consume_front("_2addr");
  bool isStrided =
      name.consume_front("st64") || name.consume_front("_stride64");
  std::optional<DataFormat> format;
  if (name.consume_front("_"))
    format = parseDataFormat(name, decoder);
  if (!format)
    return false;
  unsigned unit = format->width * (isStrided ? 64 : 1);
  SmallVector<U32, 2> offsets = {takeOffset(decoder)};
  if (isTwofold)
    offsets = {takeOffset(decoder, "offset0") * unit,
               takeOffset(decoder, "offset1") * unit};

  if (isLoad) {
    DataFormat whole = *format;
    whole.width *= offsets.size();
    Register result = takeLoadDestination(decoder, whole);
    Register base = takeAddress(decoder);
    setLocator(decoder, base, offsets, AccessKind::Load, format->width);
    auto execute = [=](Wave &wave) {
      auto loadPart = [&](unsigned part, Payload &payload) {
        Access access = LdsAddress{base, offsets[part]}.getAccess(
            wave, AccessKind::Load, format->width);
        if (format->width < 4 || format->transposedBits)
          payload.bits = {};
        load(wave, access, payload);
        forEachLane(wave.getExec() & ~access.lanes,
                    [&](unsigned lane) { payload.bits[lane] = {}; });
      };
      Payload first(Payload::Unset{});
      loadPart(0, first);
      if (isTwofold) {
        Payload second(Payload::Unset{});
        loadPart(1, second);
        writeRegisters(wave, result + format->getNumRegisters(), *format,
                       second);
      }
      writeRegisters(wave, result, *format, first);
    };
    decoder.instruction.execute = execute;
    // gfx1250 transposes in all lanes, whatever EXEC is.
    if (format->transposedBits && decoder.chip.isAtLeast(Generation::Gfx125)) {
      decoder.instruction.crossLane = true;
      decoder.instruction.execute = [=](Wave &wave) {
        U32 exec = std::exchange(wave.registers.scalars[kExec], ~0u);
        execute(wave);
        wave.registers.scalars[kExec] = exec;
      };
    }
    return true;
  }

  Register base = takeAddress(decoder);
  setLocator(decoder, base, offsets, AccessKind::Store, format->width);
  SmallVector<Register, 2> sources;
  while (sources.size() < offsets.size())
    sources.push_back(takeStoreSource(decoder, *format));
  decoder.instruction.execute = [=](Wave &wave) {
    for (auto [source, offset] : llvm::zip_equal(sources, offsets)) {
      Payload payload(Payload::Unset{});
      readRegisters(wave, source, *format, payload);
      Access access = LdsAddress{base, offset}.getAccess(
          wave, AccessKind::Store, format->width);
      store(wave, access, payload);
    }
  };
  return true;
}

static bool decodeAtomic(Decoder &decoder, StringRef name) {
  auto [before, after] = name.split("_rtn");
  const AtomicOp *op = findAtomicOp((before + after).str());
  if (!op)
    return false;
  decoder.instruction.comparesAndSwaps = name.starts_with("cmpst");
  DataFormat format{op->width};
  std::optional<Register> result;
  if (!after.empty())
    result = takeLoadDestination(decoder, format);
  LdsAddress address{takeAddress(decoder), takeOffset(decoder)};
  setLocator(decoder, address.base, {address.offset}, AccessKind::Atomic,
             op->width);
  SmallVector<Register, 2> sources = {takeStoreSource(decoder, format)};
  if (op->hasSecond)
    sources.push_back(takeStoreSource(decoder, format));
  decoder.instruction.execute = [=](Wave &wave) {
    Payload payload;
    for (auto [index, source] : llvm::enumerate(sources))
      readRegisters(wave, source, format, payload, 2 * index);
    Access access = address.getAccess(wave, AccessKind::Atomic, op->width);
    update(wave, access, *op, payload);
    if (result)
      writeRegisters(wave, *result, format, payload);
  };
  return true;
}

//===----------------------------------------------------------------------===//
// Exchanges between lanes, which use no memory
//===----------------------------------------------------------------------===//

/// Returns the lane that `lane` reads under ds_swizzle_b32's `pattern`.
static unsigned getSwizzleSource(unsigned lane, U32 pattern) {
  unsigned base = lane & ~31u, index = lane % 32, mask = pattern & 31;
  if (pattern >= 0xe000) {
    unsigned reversed = llvm::reverseBits<U8>(index) >> 3;
    return base | reversed >> std::popcount(mask) | (index & mask);
  }
  if (pattern >= 0xc000) {
    unsigned by = pattern >> 5 & 31;
    unsigned rotated = pattern & 0x400 ? index - by : index + by;
    return base | (index & mask) | (rotated & ~mask & 31);
  }
  if (pattern >= 0x8000)
    return (lane & ~3u) | (pattern >> lane % 4 * 2 & 3);
  return base | (((index & mask) | (pattern >> 5 & 31)) ^ (pattern >> 10 & 31));
}

static bool decodeExchange(Decoder &decoder, StringRef name) {
  if (!isOneOf(name, "swizzle_b32 permute_b32 bpermute_b32 bpermute_fi_b32"))
    return false;
  Register result = decoder.write(decoder.takeVectors(1)).first;
  std::optional<Register> addresses;
  if (name != "swizzle_b32")
    addresses = decoder.read(decoder.takeVectors(1)).first;
  Register source = decoder.read(decoder.takeVectors(1)).first;
  // The printer turns a swizzle's pattern into words, so take it from the code.
  decoder.takeText("offset");
  U32 offset = decoder.instruction.firstWord & 0xffff;
  // On gfx10 and gfx11, the halves of a wave of 64 cannot reach each other.
  unsigned span = decoder.chip.isAtLeast(Generation::Gfx10) &&
                          !decoder.chip.isAtLeast(Generation::Gfx12)
                      ? 32
                      : decoder.waveSize;
  bool pushes = name == "permute_b32", readsInactive = name.contains("_fi_");

  decoder.instruction.crossLane = true;
  decoder.instruction.execute = [=](Wave &wave) {
    LaneMask exec = wave.getExec();
    const Row &values = wave.registers[source];
    Row moved = {};
    forEachLane(exec, [&](unsigned lane) {
      unsigned other =
          addresses ? lane / span * span +
                          (wave.registers[*addresses][lane] + offset) / 4 % span
                    : getSwizzleSource(lane, offset);
      if (pushes)
        moved[other] = values[lane];
      else if (readsInactive || hasLane(exec, other))
        moved[lane] = values[other];
    });
    forEachLane(exec, [&](unsigned lane) {
      wave.registers[result][lane] = moved[lane];
    });
  };
  return true;
}

bool ck::sim::decodeLds(Decoder &decoder) {
  StringRef name = decoder.getMnemonic();
  if (!name.consume_front("ds_") ||
      !(decodeLoadOrStore(decoder, name) || decodeAtomic(decoder, name) ||
        decodeExchange(decoder, name)))
    return false;
  decoder.instruction.kind = InstructionClass::Lds;
  decoder.instruction.queue = decoder.instruction.ldsQueue = LdsQueue;
  return true;
}
