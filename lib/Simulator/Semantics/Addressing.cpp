//===- Addressing.cpp - Addresses of vector memory instructions -----------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Semantics/Addressing.h"
#include "KernelStart.h"
#include "Workgroup.h"

using namespace ck::sim;

BufferDescriptor::BufferDescriptor(const Wave &wave, Register first) {
  U64 low = wave.registers.get({first, 2});
  flags = wave.registers.scalars[first + 3];
  if (wave.group.launch.getChip().architecture.wideBufferDescriptors) {
    static constexpr std::array kStrideScales = {1, 4, 8, 32};
    base = low & lowBits(57);
    numRecords =
        (low >> 57 | wave.registers.get({first + 2, 2}) << 7) & lowBits(45);
    stride = (flags >> 12 & lowBits(14)) * kStrideScales[flags >> 26 & 3];
    isSwizzled = flags >> 28 & 1;
    return;
  }
  base = low & lowBits(48);
  stride = low >> 48 & lowBits(14);
  isSwizzled = low >> 63;
  numRecords = wave.registers.scalars[first + 2];
}

unsigned ck::sim::countSharers(Wave &wave, U16 mask) {
  Workgroup &group = wave.group;
  unsigned size = group.launch.getClusterSize(), rank = group.getClusterRank();
  if (mask && group.isChecked() && (mask >> size || !hasLane(mask, rank)))
    group.report(wave, Fault::Ambiguous, firstLane(wave.getExec()),
                 "has the multicast mask " + toHex(mask) + " in workgroup " +
                     Twine(rank) + " of a cluster of " + Twine(size));
  return std::max(std::popcount(mask & lowBits(size)), 1);
}

CachePolicy ck::sim::takeCachePolicy(Decoder &decoder) {
  for (StringRef name : {"slc", "dlc", "nt", "scc", "nv"})
    decoder.takeFlag(name);
  bool glc = decoder.takeFlag("glc");
  bool sc0 = decoder.takeFlag("sc0");
  bool sc1 = decoder.takeFlag("sc1");
  StringRef hint = decoder.takeText("th").value_or("");
  StringRef scope = decoder.takeText("scope").value_or("");
  return {.returnsOld = glc || sc0 || hint.contains("RETURN"),
          .isCoherent = glc || sc1 || isOneOf(scope, "SCOPE_DEV SCOPE_SYS")};
}

constexpr Row kZeros = {};

namespace {
/// What the range check of a buffer compares.
struct RangeCheck {
  /// The bytes from the start of the buffer, or of a record, that are in range.
  I64 bytes = INT64_MAX;
  I64 records = INT64_MAX;
  /// Whether some chips or sources add `soffset` before comparing.
  bool mayCountScalarOffset = false;
};
} // namespace

static RangeCheck getRangeCheck(const BufferDescriptor &buffer,
                                const Chip &chip, bool hasIndex) {
  bool isRdna = chip.isAtLeast(Generation::Gfx10);
  U32 format = !isRdna                             ? buffer.flags >> 15 & 0xf
               : chip.isAtLeast(Generation::Gfx11) ? buffer.flags >> 12 & 0x3f
                                                   : buffer.flags >> 12 & 0x7f;
  if (!format)
    return {0, 0};
  enum { IndexAndOffset, IndexOnly, NotEmpty, Raw };
  U32 mode = isRdna                      ? buffer.flags >> 28 & 3
             : hasIndex && buffer.stride ? IndexOnly
                                         : Raw;
  switch (mode) {
  case IndexAndOffset:
    return {buffer.stride, I64(buffer.numRecords)};
  case IndexOnly:
    return {.records = I64(buffer.numRecords)};
  case NotEmpty:
    return buffer.numRecords ? RangeCheck() : RangeCheck{0, 0};
  default:
    return {.bytes = I64(buffer.numRecords), .mayCountScalarOffset = true};
  }
}

/// Returns how many bytes of an access at `offset` lie in pieces that are whole
/// within `limit`.
static unsigned countBytesInRange(U64 offset, U64 limit, const Access &access) {
  unsigned piece = access.kind == AccessKind::Atomic
                       ? access.width
                       : std::min(access.width, 4u);
  U64 room = offset < limit ? limit - offset : 0;
  return std::min<U64>(room / piece * piece, access.width);
}

/// Handles a lane that is neither well inside a buffer nor well outside, and
/// reports it if the sources on the hardware disagree about its fate.
static void resolveEdge(Wave &wave, Access &access, unsigned lane, U64 offset,
                        U64 scalarOffset, U64 limit, bool wraps) {
  unsigned size = countBytesInRange(offset + scalarOffset, limit, access);
  access.sizes[lane] = size;
  if (!size)
    access.lanes &= ~(LaneMask(1) << lane);
  else if (size < access.width)
    access.clippedLanes |= LaneMask(1) << lane;
  StringRef doubt;
  if (size != countBytesInRange(offset, limit, access))
    doubt = "is in range only if soffset is left out of the range check";
  else if (size < access.width && offset + size < limit)
    doubt = "straddles the end of its buffer, and loses the bytes before it";
  else if (offset + access.width > U64(1) << 32 && limit && wraps)
    doubt = "starts at a negative offset and runs into its buffer";
  if (!doubt.empty() && wave.group.isChecked())
    wave.group.report(wave, Fault::Ambiguous, lane, doubt,
                      access.addresses[lane]);
}

[[gnu::always_inline]] static inline void
resolveBuffer(Wave &wave, const Addressing &operands, Access &access) {
  BufferDescriptor buffer(wave, operands.descriptor);
  U32 scalarOffset = operands.scalar.get(wave);
  U32 immediate = operands.immediate;
  const Row &offsets =
      operands.vector ? wave.registers[operands.vector->first] : kZeros;

  if (buffer.isSwizzled && buffer.base >> 32 == kScratchBufferBase >> 32) {
    // Offsets of the whole wave count the bytes of all its lanes.
    U32 start = (U32(buffer.base) + scalarOffset) / wave.size;
    access.space = Space::Scratch;
    for (size_t lane = 0; lane < kMaxLanes; ++lane)
      access.addresses[lane] = start + offsets[lane] + immediate;
    return;
  }
  constexpr U32 kAddsLaneId = 1 << 23;
  if (buffer.isSwizzled || buffer.flags & kAddsLaneId) {
    access.lanes = 0;
    return wave.group.abort(
        wave, Fault::Unsupported,
        "cannot run: the simulator lacks swizzled buffers other than scratch");
  }

  RangeCheck check = getRangeCheck(buffer, wave.group.launch.getChip(),
                                   operands.index.has_value());
  I64 counted = check.mayCountScalarOffset ? scalarOffset : 0;
  const Row &indices =
      operands.index ? wave.registers[*operands.index] : kZeros;
  std::array<U64, kMaxLanes> addresses;
  LaneMask outside = 0, inside = 0;
  U64 base = buffer.base + scalarOffset, width = access.width;
  for (size_t lane = 0; lane < wave.size / 32 * 32; ++lane) {
    I64 offset = U32(offsets[lane] + immediate), end = offset + width;
    addresses[lane] = base + U64(indices[lane]) * buffer.stride + offset;
    outside |= LaneMask((indices[lane] >= check.records) |
                        ((offset >= check.bytes) & (end <= I64(1) << 32)))
               << lane;
    inside |= LaneMask(end + counted <= check.bytes) << lane;
  }
  std::copy_n(addresses.begin(), wave.size, access.addresses.begin());
  access.lanes &= ~outside;
  forEachLane(access.lanes & ~inside, [&](unsigned lane) {
    resolveEdge(wave, access, lane, U32(offsets[lane] + immediate), counted,
                check.bytes, /*wraps=*/true);
  });
}

/// With wide descriptors, every part of the offset counts in the range check,
/// and their sum does not wrap at 32 bits (CDNA5 guide 9.4).
[[gnu::always_inline]] static inline void
resolveWideBuffer(Wave &wave, const Addressing &operands, Access &access) {
  BufferDescriptor buffer(wave, operands.descriptor);
  if (buffer.isSwizzled || buffer.flags >> 30) {
    access.lanes = 0;
    return wave.group.abort(wave, Fault::Unsupported,
                            "cannot run: its descriptor is swizzled, or its "
                            "type is not that of a buffer");
  }
  const Row &offsets =
      operands.vector ? wave.registers[operands.vector->first] : kZeros;
  const Row &indices =
      operands.index ? wave.registers[*operands.index] : kZeros;
  bool checksStride = buffer.flags >> 29 & 1;
  U64 uniform = U32(operands.scalar.get(wave)) + operands.immediate;
  auto getLimit = [&](unsigned lane) {
    U64 recordEnd = (U64(indices[lane]) + 1) * buffer.stride;
    return checksStride ? std::min(buffer.numRecords, recordEnd)
                        : buffer.numRecords;
  };
  LaneMask inside = 0;
  for (size_t lane = 0; lane < 32; ++lane) {
    U64 offset =
        (U64(indices[lane]) * buffer.stride + offsets[lane] + uniform) &
        lowBits(45);
    access.addresses[lane] = buffer.base + offset;
    inside |= LaneMask(offset + access.width <= getLimit(lane)) << lane;
  }
  forEachLane(access.lanes & ~inside, [&](unsigned lane) {
    resolveEdge(wave, access, lane, access.addresses[lane] - buffer.base, 0,
                getLimit(lane), /*wraps=*/false);
  });
}

void Addressing::resolve(Wave &wave, Access &access) const {
  if (segment == Buffer)
    return wave.group.launch.getChip().architecture.wideBufferDescriptors
               ? Vectorized<resolveWideBuffer>::call(wave, *this, access)
               : Vectorized<resolveBuffer>::call(wave, *this, access);
  access.space = segment == Scratch ? Space::Scratch : Space::Global;
  access.addresses.fill(scalar.get(wave) + immediate);
  for (unsigned word = 0; vector && word < vector->count; ++word) {
    const Row &row = wave.registers[vector->first + word];
    if (isSigned)
      for (size_t lane = 0; lane < wave.size; ++lane)
        access.addresses[lane] += I64(I32(row[lane])) * scale;
    else
      for (size_t lane = 0; lane < wave.size; ++lane)
        access.addresses[lane] += U64(row[lane]) << 32 * word;
  }
  for (U64 &address : access.addresses)
    address = segment == Scratch ? U32(address)
                                 : AddressSpace::dropSignExtension(address);
}
