//===- Addressing.h - Addresses of vector memory instructions ---*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_SEMANTICS_ADDRESSING_H
#define CK_SIMULATOR_SEMANTICS_ADDRESSING_H

#include "Observer.h"
#include "Semantics/Decoder.h"

namespace ck::sim {

/// The address operands of a buffer_*, global_*, scratch_* or flat_*
/// instruction.
struct Addressing {
  enum Segment { Buffer, Global, Scratch, Flat };

  /// Sets the addresses and the space of `access`, and drops the lanes that a
  /// buffer's range check rejects. Flat addresses count as global.
  void resolve(Wave &wave, Access &access) const;

  Segment segment = Global;
  /// An offset, or without `scalar` a 64-bit address.
  std::optional<RegisterRange> vector;
  /// The base, or a buffer's `soffset`.
  ScalarSource scalar;
  I64 immediate = 0;
  /// `vector` is one signed word, which is multiplied by `scale`.
  bool isSigned = false;
  unsigned scale = 1;

  Register descriptor = 0;
  std::optional<Register> index;
};

/// The four words that describe a buffer.
struct BufferDescriptor {
  BufferDescriptor(const Wave &wave, Register first);

  U64 base;
  U32 stride;
  bool isSwizzled;
  U64 numRecords;
  /// The last word.
  U32 flags;
};

/// Returns how many workgroups a load with this multicast mask serves, and
/// reports a mask that the cluster cannot satisfy.
unsigned countSharers(Wave &wave, U16 mask);

struct CachePolicy {
  /// An atomic gives the old value.
  bool returnsOld;
  /// The access goes past the caches that other workgroups do not share.
  bool isCoherent;
};

/// Takes the modifiers that concern caches.
CachePolicy takeCachePolicy(Decoder &decoder);

} // namespace ck::sim

#endif // CK_SIMULATOR_SEMANTICS_ADDRESSING_H
