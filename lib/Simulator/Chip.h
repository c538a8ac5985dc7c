//===- Chip.h - The GPUs that can be simulated ------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_CHIP_H
#define CK_SIMULATOR_CHIP_H

#include "Support.h"

namespace ck::sim {

enum class Generation { Gfx9, Gfx10, Gfx11, Gfx12, Gfx125 };

/// The sets of matrix instructions, as bits so that a table can name several.
enum MatrixUnit : unsigned {
  NoMatrixUnit = 0,
  Cdna1 = 1,
  Cdna2 = 2,
  Cdna3 = 4,
  Cdna4 = 8,
  Rdna3 = 16,
  Rdna4 = 32,
  Cdna5 = 64,
};

/// The chips that leave the same hazards to software, as bits likewise.
enum HazardFamily : unsigned {
  NoHazards = 0,
  Gfx906 = 1,
  Gfx908 = 2,
  Gfx90a = 4,
  Gfx942 = 8,
  Gfx950 = 16,
  Gfx110x = 32,
  Gfx115x = 64,
  Gfx120x = 128,
  Gfx125x = 256,
};

/// How lanes are grouped when LDS reads contend for banks.
enum class LdsBanking { Paired32, Paired64, Consecutive32, Consecutive64 };

/// What sibling chips have in common.
struct Architecture {
  Generation generation;
  MatrixUnit matrixUnit = NoMatrixUnit;
  HazardFamily hazards = NoHazards;
  unsigned maxLdsBytes = 64 << 10;
  unsigned cacheLineBytes = 128;
  LdsBanking ldsBanking = LdsBanking::Paired32;
  /// The VGPRs that a wave can address. Those from 256 on need s_set_vgpr_msb.
  unsigned maxVgprs = 256;
  /// The unit of a kernel descriptor's VGPR count, in waves of 32.
  unsigned vgprGranule = 8;
  /// The most workgroups in a cluster.
  unsigned maxClusterSize = 1;
  /// The three work-item ids share v0.
  bool packedWorkItemIds = false;
  /// VGPRs and AGPRs are carved from one file.
  bool unifiedRegisterFile = false;
  /// The hardware sets scratch up, without a descriptor or offset in SGPRs.
  bool architectedScratch = false;
  /// "fp8" and "bf8" are the FNUZ formats rather than OCP's.
  bool fnuzFloat8 = false;
  /// The float dot instructions flush denormals whatever the mode says.
  bool dotFlushesDenormals = false;
  /// An atomic store has a cache policy that tells it from a plain one.
  bool marksCoherentStores = false;
  /// A buffer descriptor has a 57-bit base and a 45-bit size.
  bool wideBufferDescriptors = false;
  /// The VGPR that is added to a scalar base address is signed.
  bool signedVectorOffsets = false;
  /// A flat address of scratch names its lane.
  bool flatScratchNamesLane = false;
  /// Packed f32 arithmetic takes both halves from a scalar source's first word.
  bool replicatesPackedScalars = false;
  /// An inline constant for a bf16 is an f32, whose upper half op_sel must
  /// pick.
  bool bf16ConstantsAreF32 = false;
  /// The mode that saturates f16 results does the same for bf16.
  bool saturatesBf16 = false;
  /// Code for preloaded arguments starts 256 bytes into a kernel.
  bool hasPreloadPrologue = true;
  bool hasWave64 = true;
  /// The error that its ISA guide allows v_rcp_f16 and its like.
  uint16_t f16ErrorCentiUlps = 51;
};

struct Chip {
  StringRef name;
  /// The processor field of a code object's `e_flags`.
  unsigned elfMachine;
  const Architecture &architecture;
  /// Figures of one product built on the chip.
  unsigned computeUnits;
  unsigned clockMHz;
  unsigned l2KiB;

  bool isAtLeast(Generation generation) const {
    return architecture.generation >= generation;
  }
  unsigned getDefaultWaveSize() const {
    return isAtLeast(Generation::Gfx10) ? 32 : 64;
  }
};

/// Returns the chip of a target id such as "gfx942:xnack-", or null.
const Chip *findChip(StringRef targetId);

/// Returns the chip that a code object's processor field names, or null.
const Chip *findChip(unsigned elfMachine);

} // namespace ck::sim

#endif // CK_SIMULATOR_CHIP_H
