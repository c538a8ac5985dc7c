//===- TensorCopy.cpp - gfx1250's tensor DMA ------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// A tensor instruction moves a tile of up to five dimensions between global
// memory and LDS, as a descriptor in SGPRs says (CDNA5 guide 10.11). Here it is
// cut into accesses of up to 16 bytes a lane, which are checked as any others.
//
//===----------------------------------------------------------------------===//

#include "Semantics/Addressing.h"
#include "Semantics/Transfer.h"
#include "Workgroup.h"

using namespace ck::sim;

namespace {
/// The registers of a descriptor's four groups. The last two may be absent.
using Groups = std::array<std::optional<RegisterRange>, 4>;

/// The fields of a descriptor. Lengths and strides are in elements.
struct Descriptor {
  Descriptor(const Wave &wave, const Groups &groups);

  U64 count, type;
  U64 ldsAddress, globalAddress;
  U16 multicastMask;
  U64 elementBytes;
  bool signalsBarrier;
  /// After each `padInterval` bytes, a load skips `padBytes` of LDS.
  U64 padInterval = 0, padBytes = 0;
  /// The first dimension is contiguous. A tile's extent of 0 marks a dimension
  /// that is not used.
  std::array<U64, 5> tensor, tile, strides;
  U64 iterations = 1, ldsIncrement = 0, globalIncrement = 0;
  /// The rows to gather or scatter, in place of the first `tile[1]`.
  SmallVector<U32, 16> rows;
};

/// Receives a wave's worth of pieces: where they lie in global memory and LDS.
using PieceVisitor = llvm::function_ref<void(Access &global, Access &local)>;

struct TensorCopy {
  bool isLoad;
  Groups groups;

  void forEachPiece(Wave &wave, PieceVisitor visit) const;
};
} // namespace

Descriptor::Descriptor(const Wave &wave, const Groups &groups) {
  auto get = [&](unsigned group, unsigned first, unsigned size) {
    const std::optional<RegisterRange> &range = groups[group];
    // No field spans more than two words, the second of which may not exist.
    return range ? wave.registers.get({range->first + first / 32,
                                       first % 32 + size > 32 ? 2u : 1u}) >>
                           first % 32 &
                       lowBits(size)
                 : 0;
  };
  count = get(0, 0, 2);
  ldsAddress = get(0, 32, 32);
  globalAddress = get(0, 64, 57);
  type = get(0, 126, 2);
  multicastMask = get(1, 0, 16);
  elementBytes = 1 << get(1, 16, 2);
  signalsBarrier = get(1, 18, 1);
  if (get(1, 20, 1)) {
    padInterval = 8 << get(1, 22, 3);
    padBytes = 4 * (get(1, 25, 7) + 1);
  }
  tensor = {get(1, 48, 32), get(1, 80, 32), get(2, 0, 32), get(2, 32, 32),
            get(3, 48, 32)};
  tile = {get(1, 112, 16), get(1, 128, 16), get(1, 144, 16), get(2, 112, 16),
          get(3, 80, 16)};
  strides = {1, get(1, 160, 48), get(1, 208, 48), get(2, 64, 48),
             get(3, 0, 48)};
  if (get(0, 31, 1)) {
    unsigned bits = get(0, 30, 1) ? 32 : 16;
    for (unsigned at = 0; at < 256 && rows.size() < tile[1]; at += bits)
      rows.push_back(get(2 + at / 128, at % 128, bits));
    tile = {rows.empty() ? 0 : tile[0], rows.size()};
  } else if (get(1, 19, 1)) {
    ldsIncrement = tensor[3];
    globalIncrement = strides[3];
    iterations = tile[3] + 1;
    tile[3] = tile[4] = 0;
  }
}

/// Returns how many rows a tile has, or nothing if the copy cannot be made.
static std::optional<U64> countRows(Wave &wave, const Descriptor &descriptor) {
  auto refuse = [&](Fault fault, const Twine &reason) {
    wave.group.abort(wave, fault, reason);
    return std::nullopt;
  };
  if (descriptor.count > 1 || descriptor.type != 2)
    return refuse(Fault::Unsupported,
                  "cannot run: its descriptor needs a count of 0 or 1 and the "
                  "type 2, and has " +
                      Twine(descriptor.count) + " and " +
                      Twine(descriptor.type));
  if (descriptor.signalsBarrier)
    return refuse(Fault::Unsupported,
                  "cannot run: the simulator lacks barriers in LDS");
  U64 rows = 1;
  for (U64 extent : llvm::drop_begin(descriptor.tile))
    rows *= std::max<U64>(extent, 1);
  U64 bytes = llvm::SaturatingMultiply(rows, descriptor.tile[0] *
                                                 descriptor.elementBytes);
  if (bytes > wave.group.launch.getChip().architecture.maxLdsBytes)
    return refuse(Fault::OutOfBounds, "has a tile of " + Twine(bytes) +
                                          " bytes, which no LDS holds");
  return rows;
}

/// Returns the offset of a row of the tile, or nothing if the tensor lacks it.
static std::optional<U64> locateRow(const Descriptor &descriptor, U64 row) {
  U64 offset = 0;
  for (unsigned axis = 1; axis < descriptor.tile.size(); ++axis) {
    U64 extent = descriptor.tile[axis];
    if (!extent)
      continue;
    U64 index = descriptor.rows.empty() ? row % extent : descriptor.rows[row];
    if (index >= descriptor.tensor[axis])
      return std::nullopt;
    offset += index * descriptor.strides[axis];
    row /= extent;
  }
  return offset;
}

void TensorCopy::forEachPiece(Wave &wave, PieceVisitor visit) const {
  Descriptor descriptor(wave, groups);
  if (!descriptor.count || !descriptor.tile[0])
    return;
  std::optional<U64> rows = countRows(wave, descriptor);
  if (!rows)
    return;
  U64 unit = descriptor.elementBytes, rowBytes = descriptor.tile[0] * unit;
  U64 insideBytes = std::min(rowBytes, descriptor.tensor[0] * unit);
  U64 interval = isLoad ? descriptor.padInterval : 0;
  if (interval && rowBytes % 4 && wave.group.isChecked())
    wave.group.report(wave, Fault::Ambiguous, 0,
                      "pads a tile whose rows are no multiple of 4 bytes");
  unsigned sharers = isLoad ? countSharers(wave, descriptor.multicastMask) : 1;

  // A piece straddles neither padding nor the end of the tensor.
  unsigned width =
      1 << std::countr_zero(16 | rowBytes | insideBytes | interval);
  Access global(Space::Global, isLoad ? AccessKind::Load : AccessKind::Store,
                width, 0);
  Access local(Space::Lds, isLoad ? AccessKind::Store : AccessKind::Load, width,
               0);
  global.sharers = sharers;
  global.addresses = local.addresses = {};
  unsigned lane = 0;
  auto flush = [&] {
    visit(global, local);
    global.lanes = local.lanes = lane = 0;
  };
  for (U64 pass = 0; pass < descriptor.iterations; ++pass) {
    U64 ldsStart =
        descriptor.ldsAddress + pass * descriptor.ldsIncrement * unit;
    for (U64 row = 0; row < *rows; ++row) {
      std::optional<U64> offset = locateRow(descriptor, row);
      U64 start =
          descriptor.globalAddress +
          (offset.value_or(0) + pass * descriptor.globalIncrement) * unit;
      for (U64 at = 0; at < rowBytes; at += width) {
        bool isInside = offset && at < insideBytes;
        if (!isInside && !isLoad)
          break;
        U64 dense = row * rowBytes + at;
        U64 padding = interval ? (dense >> std::countr_zero(interval)) *
                                     descriptor.padBytes
                               : 0;
        global.addresses[lane] = start + at;
        local.addresses[lane] = U32(ldsStart + dense + padding);
        global.lanes |= LaneMask(isInside) << lane;
        local.lanes |= LaneMask(1) << lane;
        if (++lane == wave.size)
          flush();
      }
    }
  }
  if (lane)
    flush();
}

bool ck::sim::decodeTensorCopy(Decoder &decoder) {
  StringRef name = decoder.getMnemonic();
  if (!isOneOf(name, "tensor_load_to_lds tensor_store_from_lds"))
    return false;
  TensorCopy op{name == "tensor_load_to_lds", {}};
  for (auto [index, group] : llvm::enumerate(op.groups)) {
    if (decoder.getNumOperands())
      group = decoder.takeScalarSource().range;
    if (group ? group->count != (index == 1 ? 8 : 4) : index < 2)
      decoder.reject();
  }
  decoder.markAddress();

  Instruction &instruction = decoder.instruction;
  instruction.isCoherent = takeCachePolicy(decoder).isCoherent;
  instruction.kind = InstructionClass::VectorMemory;
  instruction.queue = instruction.ldsQueue = TensorQueue;
  instruction.crossLane = instruction.movesUndefinedBits = true;
  instruction.execute = [op](Wave &wave) {
    op.forEachPiece(wave, [&](Access &global, Access &local) {
      copy(wave, op.isLoad ? global : local, op.isLoad ? local : global);
    });
  };
  instruction.locate = [op](Wave &wave, Instruction::AccessVisitor visit) {
    op.forEachPiece(wave, [&](Access &global, Access &local) {
      visit(global);
      visit(local);
    });
  };
  return true;
}
