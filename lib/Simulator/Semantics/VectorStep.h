//===- VectorStep.h - A vector opcode with its operands ---------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_SEMANTICS_VECTORSTEP_H
#define CK_SIMULATOR_SEMANTICS_VECTORSTEP_H

#include "Semantics/Decoder.h"
#include "Semantics/VectorTable.h"

namespace ck::sim {

/// Bits within a 32-bit word.
struct Field {
  uint8_t shift = 0;
  uint8_t bits = 32;

  U32 getMask() const { return lowBits(bits) << shift; }
  Halves getHalves() const {
    return Halves((getMask() & 0xffff ? LowHalf : 0) |
                  (getMask() >> 16 ? HighHalf : 0));
  }
};

struct VectorSource {
  enum Kind : uint8_t { Vectors, Uniform, LaneBits, LaneIndices, Setting };

  Kind kind = Uniform;
  Type type;
  Register first = 0;
  /// The value for `Uniform`, or the mask for `LaneBits`.
  ScalarSource scalar;

  /// Whether any of the following changes the value.
  bool isModified = false;
  Field field;
  bool signExtends = false;
  /// Where the upper element of a pair comes from.
  uint8_t highShift = 16;
  /// The field is a 16-bit float of this kind, for a parameter that is an f32.
  Type::Kind widens = Type::None;
  /// Sign bits for `abs` and for `neg`.
  U32 clearedBits = 0;
  U32 flippedBits = 0;
};

/// DPP: the lane from which each lane takes its first source.
struct LaneShuffle {
  static constexpr int8_t kNoLane = -1;

  std::array<int8_t, kMaxLanes> from;
  /// The lanes that the row and bank masks let write.
  LaneMask enabled = ~LaneMask(0);
  /// A lane without a source reads 0, instead of not writing.
  bool readsZero = false;
  bool readsInactiveLanes = false;
};

/// Takes the DPP modifiers, if there are any.
std::optional<LaneShuffle> takeLaneShuffle(Decoder &decoder);

/// One application of an opcode. Packed and dual-issue instructions have two,
/// which both read before either writes.
struct VectorStep {
  /// What becomes of the bits of the destination outside `field`.
  enum Rest : uint8_t { Kept, Zeroed, SignFilled };

  LaneLoop loop = nullptr;
  SmallVector<VectorSource, 3> sources;
  std::optional<LaneShuffle> shuffle;

  Type resultType;
  std::optional<RegisterRange> result;
  Field field;
  Rest rest = Kept;
  bool hasFlag = false;
  /// The lane masks, or SCC, that receive the flag. There may be none.
  SmallVector<RegisterRange, 2> flags;

  bool hasFloats = false;
  bool flushes = false;
  bool ignoresMode = false;
  bool clamps = false;
  F32 outputScale = 1;
};

/// Returns a function that runs the steps of one instruction.
std::function<void(Wave &)> makeExecutor(SmallVector<VectorStep, 1> steps);

} // namespace ck::sim

#endif // CK_SIMULATOR_SEMANTICS_VECTORSTEP_H
