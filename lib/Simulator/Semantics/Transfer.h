//===- Transfer.h - Moving data to and from memory --------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// A memory instruction computes addresses. The rest is common to all: bounds,
// observers, the data themselves, and which of their bits are undefined.
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_SEMANTICS_TRANSFER_H
#define CK_SIMULATOR_SEMANTICS_TRANSFER_H

#include "Observer.h"
#include "Semantics/Decoder.h"

namespace ck::sim {

/// Data on their way between registers and memory.
struct Payload {
  /// For data that will all be filled in, which need no zeros first.
  struct Unset {};

  Payload() : bits() {}
  explicit Payload(Unset) {}

  /// Returns `undefined`, which is made valid first.
  LaneData &editUndefined() {
    if (!std::exchange(hasUndefined, true))
      undefined = {};
    return undefined;
  }

  alignas(32) LaneData bits;
  LaneData undefined;
  bool hasUndefined = false;
  /// A register from which undefined bits came, unless they came from LDS.
  std::optional<Register> undefinedSource;
};

/// How data in memory correspond to registers.
struct DataFormat {
  unsigned width = 0;
  bool isSigned = false;
  /// The half that a d16 instruction uses.
  Halves halves = BothHalves;
  /// With error correction, a d16 load clears the other half.
  bool clearsOtherHalf = false;
  /// If not 0, the load transposes elements of so many bits. The lanes whose
  /// numbers differ only in `rowLaneBits` load the rows of one square matrix.
  unsigned transposedBits = 0;
  unsigned rowLaneBits = 0;

  unsigned getNumRegisters() const { return (width + 3) / 4; }
};

/// Parses the end of a mnemonic, such as "dwordx4", "u8" or "short_d16_hi".
std::optional<DataFormat> parseDataFormat(StringRef text,
                                          const Decoder &decoder);

/// Take the registers that a load fills, or that a store reads.
Register takeLoadDestination(Decoder &decoder, const DataFormat &format);
Register takeStoreSource(Decoder &decoder, const DataFormat &format);

/// Copies registers into the payload, from its word `firstWord` on.
void readRegisters(const Wave &wave, Register first, const DataFormat &format,
                   Payload &payload, unsigned firstWord = 0);
/// Copies the payload into the active lanes of registers.
void writeRegisters(Wave &wave, Register first, const DataFormat &format,
                    Payload &payload);

/// A read-modify-write operation.
struct AtomicOp {
  unsigned width;
  U64 (*apply)(U64 old, U64 data, U64 second);
  /// The second operand is the value to compare with, or bits to set.
  bool hasSecond = false;
  bool ignoresOld = false;
};

/// Looks up the end of a mnemonic, such as "add_x2" or "cmpswap_b32".
const AtomicOp *findAtomicOp(StringRef name);

/// Whether a lane is turned off by its LDS address. Triton gives such lanes the
/// greatest int, to which an instruction may add its offset.
inline bool isMaskedLdsAddress(U64 address) {
  return address - INT32_MAX <= UINT16_MAX;
}

/// These report lanes that are out of bounds, and drop them from `access`. A
/// load leaves the payload alone wherever it reads nothing.
void load(Wave &wave, Access &access, Payload &payload);
void store(Wave &wave, Access &access, const Payload &payload);
/// Moves data between LDS and global memory. The lanes that only `to` has store
/// zeros.
void copy(Wave &wave, Access &from, Access &to);
/// Takes operands from words 0 and 2 on, and leaves the old values in word 0.
void update(Wave &wave, Access &access, const AtomicOp &op, Payload &payload);

} // namespace ck::sim

#endif // CK_SIMULATOR_SEMANTICS_TRANSFER_H
