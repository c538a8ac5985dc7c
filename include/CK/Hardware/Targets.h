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

#ifndef CK_HARDWARE_TARGETS_H
#define CK_HARDWARE_TARGETS_H

#include "CK/Hardware/Tuning.h"
#include "mlir/IR/Diagnostics.h"

namespace mlir::ck {

/// Groups of instructions and other things that only some chips have.
enum class Feature : uint64_t {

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
  /// The code object is PTX. Only lowering and writing files ask for this.
  Ptx = 1 << 17,
  /// `mma.sync`, also on 8-bit floats, and `wgmma`.
  Mma = 1 << 18,
  MmaFloat8 = 1 << 19,
  WarpgroupMma = 1 << 20,
  /// Asynchronous copies to shared memory. With `cp.async` and
  /// `global_load_async_to_lds` each lane writes to its own address, and with
  /// direct-to-LDS loads a wave writes consecutive bytes.
  AsyncCopy = 1 << 21,
  DirectToLds = 1 << 22,
  /// TMA, mbarriers and `setmaxnreg`.
  Tma = 1 << 23,
  /// `ldmatrix`, and `ds_read_b64_tr_b16` and `_b8`.
  Ldmatrix = 1 << 24,
  DsReadTranspose = 1 << 25,
  /// An access must be aligned to its size.
  AlignedAccesses = 1 << 26,
  /// One instruction gives a maximum or a minimum that keeps NaN.
  ExtremesKeepNan = 1 << 27,
  /// The launch provides shared memory, where otherwise the kernel declares it.
  DynamicSharedMemory = 1 << 28,
  /// `s_setprio` ranks the waves of a SIMD.
  WavePriority = 1 << 29,
  /// WMMA of 32 to 128 values of k.
  WmmaDeep = 1 << 30,
  /// `tensor_load_to_lds`, for which a wave waits as for its own copies.
  TensorDma = 1ULL << 31,
  /// `ds_load_tr16_b128` and `ds_load_tr8_b64`.
  DsLoadTranspose = 1ULL << 32,
  /// A buffer descriptor has a data format, which must be a valid one.
  BufferFormats = 1ULL << 33,
  /// Clusters of workgroups, to which the copy engine can multicast.
  Clusters = 1ULL << 34,
  /// A wave's vector instructions wait for its WMMAs, unless SCHED_MODE says
  /// otherwise.
  MatrixStall = 1ULL << 35,
  /// Programmatic dependent launch: a kernel may start before the last ends.
  DependentLaunch = 1ULL << 36,
  /// Arithmetic on pairs of bf16.
  PackedBf16 = 1ULL << 37,
  /// `mma.sync` of 16x8x8 on f64.
  MmaF64 = 1ULL << 38,
  /// One instruction rounds f32 to bf16.
  RoundsToBf16 = 1ULL << 39,
  /// One atomic addition takes up to four f32.
  VectorAtomics = 1ULL << 40,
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
  int bytesPerCU, bytesPerWorkgroup;
  int banks;
  /// The lanes that a 16-byte read serves together, as masks over 32 lanes.
  ArrayRef<uint32_t> wideReadGroups;
  /// Whether it serves two such groups at once, if their lanes read in pairs.
  bool mergesPairs = false;
};

/// What the cost model knows of a family of chips, in cycles and bytes.
struct Speeds {
  /// Per cycle of a CU: from shared memory, to it, and from the L2 cache.
  int sharedReads, sharedWrites, cacheReads;
  /// The latency of a load that hits the L2 cache, and of one that does not.
  int cacheLatency, memoryLatency;
  /// What a further launch costs.
  int launch;
  /// The size of one XCD's L2 cache.
  int cacheBytes;
  /// Cycles to issue one vector instruction: 4 where a wave of 64 passes
  /// through a SIMD of 16 lanes.
  int issueCycles;
};

/// The longest heads of attention that a workgroup keeps whole.
struct HeadLimits {
  /// Forward: the bytes of a query, and the values of an accumulator.
  int queryBytes, values;
  /// Backward: the bytes of any head.
  int gradientBytes;
};

/// A row of the table. A CU is what runs a workgroup: also NVIDIA's SM, and
/// RDNA's WGP. Counts and speeds are those of the chip's largest model; they
/// guide the choice of a schedule and never affect a result.
struct Target {
  StringLiteral name;
  Feature features;
  int waveSize;
  int wavesPerSimd;
  RegisterFile registers;
  SharedMemory shared;
  int numCUs;
  /// XCDs take workgroups in turn, and have an L2 cache each.
  int numXCDs;
  int memoryBytesPerCycle;
  Speeds speeds;
  Tuning tuning;
  HeadLimits heads;

  static constexpr int kSimdsPerCU = 4;
  static constexpr int kMaxThreads = 1024;
  /// The widest load or store of one lane.
  static constexpr int kAccessBytes = 16;
  /// The least that a cache moves to or from memory.
  static constexpr int kSectorBytes = 32;
  /// What a CU's L1 cache gives in a cycle. A narrower load than a dword counts
  /// as one.
  static constexpr int kL1BytesPerCycle = 64;

  /// Whether the chip has any of `wanted`.
  bool has(Feature wanted) const {
    return llvm::to_underlying(features) & llvm::to_underlying(wanted);
  }
  /// The lanes of the whole chip that finish a vector instruction in a cycle.
  int getVectorRate() const {
    return numCUs * kSimdsPerCU * waveSize / speeds.issueCycles;
  }
  int getMaxClusterSize() const {
    return !has(Feature::Clusters) ? 1 : has(Feature::Tma) ? 8 : 16;
  }
  /// The producer waves that the copy engine has by default. One can run TMA,
  /// but four are needed to hand over registers. Tensor DMA needs none.
  int countEngineLoaders() const { return has(Feature::Tma) ? kSimdsPerCU : 0; }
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

} // namespace mlir::ck

#endif // CK_HARDWARE_TARGETS_H
