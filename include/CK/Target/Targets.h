//===- Targets.h - The table of chips ---------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Passes ask a Target what it can do. None compares its name.
//
//===----------------------------------------------------------------------===//

#ifndef CK_TARGET_TARGETS_H
#define CK_TARGET_TARGETS_H

#include "mlir/IR/Diagnostics.h"

namespace mlir::ck {

/// Groups of instructions and other things that only some chips have.
enum class Feature : uint32_t {

  /// Every chip has FMA and the dot products of like-signed bytes.
  Vector = 1 << 0,
  DotBf16 = 1 << 1,
  DotMixedSign = 1 << 2,
  /// The generations of MFMA. A chip has one: none includes another.
  Mfma1 = 1 << 3,
  Mfma2 = 1 << 4,
  Mfma3 = 1 << 5,
  Mfma4 = 1 << 6,
  /// WMMA whose half-waves hold the same operands, or a half of k each.
  WmmaRepeated = 1 << 7,
  WmmaHalved = 1 << 8,
  /// The flavour of 8-bit float that the chip converts and multiplies.
  Float8Fnuz = 1 << 9,
  Float8Ocp = 1 << 10,
  /// 16-bit float instructions of that kind take denormals as zero.
  MatrixFlushes = 1 << 11,
  DotFlushes = 1 << 12,
  /// A buffer descriptor says what its range check compares.
  RangeCheckModes = 1 << 13,
  /// Modes that a target id may name.
  Xnack = 1 << 14,
  SramEcc = 1 << 15,
  DotF16 = 1 << 16,
  /// The code is PTX, and the launch provides its shared memory.
  Ptx = 1 << 17,
  /// Matrix instructions of one warp, also on 8-bit floats, and those of four
  /// warps that read shared memory themselves.
  Mma = 1 << 18,
  MmaFloat8 = 1 << 19,
  GroupMma = 1 << 20,
  /// Lanes can copy from global to shared memory: each to its own address, or a
  /// wave's 16 bytes a lane to consecutive ones.
  ScatteredCopy = 1 << 21,
  PackedCopy = 1 << 22,
  /// A copy engine, signals in shared memory, and trading registers.
  CopyEngine = 1 << 23,
  /// Reads of shared memory that deal 8 by 8 blocks to a wave, and that
  /// transpose 4 by 16 halves.
  BlockReads = 1 << 24,
  QuadReads = 1 << 25,
  /// An access must be aligned to its size.
  AlignedAccesses = 1 << 26,
  /// One instruction gives a maximum or a minimum that keeps NaN.
  ExtremesKeepNan = 1 << 27,
};

constexpr Feature operator|(Feature l, Feature r) {
  return Feature(llvm::to_underlying(l) | llvm::to_underlying(r));
}

struct RegisterFile {
  /// Per lane: what the waves of a SIMD share, and what one wave can address as
  /// ordinary and as accumulation registers.
  int perSimd, ordinary, accumulation;
  int granule;
  /// Whether matrix instructions can accumulate in ordinary registers.
  bool isUnified;
};

struct SharedMemory {
  int bytesPerUnit, bytesPerWorkgroup;
  int banks;
  /// The lanes that a 16-byte read serves together, as masks over 32 lanes.
  ArrayRef<uint32_t> wideReadGroups;
};

/// What the cost model knows of a family of chips, in cycles and bytes.
struct Speeds {
  /// Per cycle of a unit: from shared memory, to it, and from the L2 cache.
  int sharedReads, sharedWrites, cacheReads;
  /// Of a load that hits the L2 cache, and of one that does not.
  int cacheLatency, memoryLatency;
  /// What a further launch costs.
  int launch;
  /// Of the L2 cache of a die.
  int cacheBytes;
};

/// A row of the table. A *unit* is what runs a workgroup: a CU, an SM, or on
/// RDNA a WGP. Counts and speeds are those of the chip's largest product; they
/// guide the choice of a schedule and never affect a result.
struct Target {
  StringLiteral name;
  Feature features;
  int waveSize;
  int wavesPerSimd;
  RegisterFile registers;
  SharedMemory shared;
  int units;
  /// Dies that take workgroups in turn and have an L2 cache each.
  int dies;
  int memoryBytesPerCycle;
  Speeds speeds;

  static constexpr int kSimdsPerUnit = 4;
  static constexpr int kMaxThreads = 1024;
  /// The widest load or store of one lane.
  static constexpr int kAccessBytes = 16;

  /// Whether the chip has any of `wanted`.
  bool has(Feature wanted) const {
    return llvm::to_underlying(features) & llvm::to_underlying(wanted);
  }
};

ArrayRef<Target> getAllTargets();

/// A chip with the modes that the code may rely on: "gfx90a:xnack-".
struct TargetId {
  const Target *target;
  std::optional<bool> sramEcc, xnack;

  static FailureOr<TargetId>
  parse(StringRef text, function_ref<InFlightDiagnostic()> emitError);
  std::string str() const;
};

/// The `ck.target` of the module around `op`, or the default.
FailureOr<TargetId> getTargetId(Operation *op);

} // namespace mlir::ck

#endif // CK_TARGET_TARGETS_H
