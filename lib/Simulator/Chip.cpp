//===- Chip.cpp - The GPUs that can be simulated --------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Chip.h"

#include "llvm/BinaryFormat/ELF.h"

using namespace ck::sim;
using namespace llvm::ELF;

constexpr Architecture kVega = {
    .generation = Generation::Gfx9, .hazards = Gfx906, .cacheLineBytes = 64};
constexpr Architecture kCdna1 = {.generation = Generation::Gfx9,
                                 .matrixUnit = Cdna1,
                                 .hazards = Gfx908,
                                 .cacheLineBytes = 64};
constexpr Architecture kCdna2 = {.generation = Generation::Gfx9,
                                 .matrixUnit = Cdna2,
                                 .hazards = Gfx90a,
                                 .cacheLineBytes = 64,
                                 .packedWorkItemIds = true,
                                 .unifiedRegisterFile = true,
                                 .dotFlushesDenormals = true};
constexpr Architecture kCdna3 = {.generation = Generation::Gfx9,
                                 .matrixUnit = Cdna3,
                                 .hazards = Gfx942,
                                 .packedWorkItemIds = true,
                                 .unifiedRegisterFile = true,
                                 .architectedScratch = true,
                                 .fnuzFloat8 = true,
                                 .dotFlushesDenormals = true,
                                 .marksCoherentStores = true,
                                 .f16ErrorCentiUlps = 100};
constexpr Architecture kCdna4 = {.generation = Generation::Gfx9,
                                 .matrixUnit = Cdna4,
                                 .hazards = Gfx950,
                                 .maxLdsBytes = 160 << 10,
                                 .ldsBanking = LdsBanking::Paired64,
                                 .packedWorkItemIds = true,
                                 .unifiedRegisterFile = true,
                                 .architectedScratch = true,
                                 .dotFlushesDenormals = true,
                                 .marksCoherentStores = true,
                                 .f16ErrorCentiUlps = 100};
constexpr Architecture kRdna2 = {.generation = Generation::Gfx10};
constexpr Architecture kRdna3 = {.generation = Generation::Gfx11,
                                 .matrixUnit = Rdna3,
                                 .hazards = Gfx110x,
                                 .packedWorkItemIds = true,
                                 .architectedScratch = true};
constexpr Architecture kRdna35 = {.generation = Generation::Gfx11,
                                  .matrixUnit = Rdna3,
                                  .hazards = Gfx115x,
                                  .packedWorkItemIds = true,
                                  .architectedScratch = true};
constexpr Architecture kRdna4 = {.generation = Generation::Gfx12,
                                 .matrixUnit = Rdna4,
                                 .hazards = Gfx120x,
                                 .ldsBanking = LdsBanking::Consecutive32,
                                 .packedWorkItemIds = true,
                                 .architectedScratch = true,
                                 .marksCoherentStores = true,
                                 .f16ErrorCentiUlps = 100};
constexpr Architecture kCdna5 = {.generation = Generation::Gfx125,
                                 .matrixUnit = Cdna5,
                                 .hazards = Gfx125x,
                                 .maxLdsBytes = 320 << 10,
                                 .ldsBanking = LdsBanking::Consecutive64,
                                 .maxVgprs = 1024,
                                 .vgprGranule = 16,
                                 .maxClusterSize = 16,
                                 .packedWorkItemIds = true,
                                 .architectedScratch = true,
                                 .marksCoherentStores = true,
                                 .wideBufferDescriptors = true,
                                 .signedVectorOffsets = true,
                                 .flatScratchNamesLane = true,
                                 .replicatesPackedScalars = true,
                                 .bf16ConstantsAreF32 = true,
                                 .saturatesBf16 = true,
                                 .hasPreloadPrologue = false,
                                 .hasWave64 = false,
                                 .f16ErrorCentiUlps = 100};

constexpr Chip kChips[] = {
    {"gfx906", EF_AMDGPU_MACH_AMDGCN_GFX906, kVega, 60, 1725, 4096},
    {"gfx908", EF_AMDGPU_MACH_AMDGCN_GFX908, kCdna1, 120, 1502, 8192},
    {"gfx90a", EF_AMDGPU_MACH_AMDGCN_GFX90A, kCdna2, 110, 1700, 8192},
    {"gfx942", EF_AMDGPU_MACH_AMDGCN_GFX942, kCdna3, 304, 2100, 4096},
    {"gfx950", EF_AMDGPU_MACH_AMDGCN_GFX950, kCdna4, 256, 2400, 4096},
    {"gfx1030", EF_AMDGPU_MACH_AMDGCN_GFX1030, kRdna2, 80, 2250, 4096},
    {"gfx1031", EF_AMDGPU_MACH_AMDGCN_GFX1031, kRdna2, 40, 2581, 3072},
    {"gfx1032", EF_AMDGPU_MACH_AMDGCN_GFX1032, kRdna2, 32, 2589, 2048},
    {"gfx1033", EF_AMDGPU_MACH_AMDGCN_GFX1033, kRdna2, 8, 1600, 1024},
    {"gfx1034", EF_AMDGPU_MACH_AMDGCN_GFX1034, kRdna2, 16, 2815, 1024},
    {"gfx1035", EF_AMDGPU_MACH_AMDGCN_GFX1035, kRdna2, 12, 2400, 2048},
    {"gfx1036", EF_AMDGPU_MACH_AMDGCN_GFX1036, kRdna2, 2, 2200, 256},
    {"gfx1100", EF_AMDGPU_MACH_AMDGCN_GFX1100, kRdna3, 96, 2500, 6144},
    {"gfx1101", EF_AMDGPU_MACH_AMDGCN_GFX1101, kRdna3, 60, 2430, 4096},
    {"gfx1102", EF_AMDGPU_MACH_AMDGCN_GFX1102, kRdna3, 32, 2655, 2048},
    {"gfx1103", EF_AMDGPU_MACH_AMDGCN_GFX1103, kRdna3, 12, 2700, 2048},
    {"gfx1150", EF_AMDGPU_MACH_AMDGCN_GFX1150, kRdna35, 16, 2900, 2048},
    {"gfx1151", EF_AMDGPU_MACH_AMDGCN_GFX1151, kRdna35, 40, 2900, 2048},
    {"gfx1152", EF_AMDGPU_MACH_AMDGCN_GFX1152, kRdna35, 8, 3000, 1024},
    {"gfx1153", EF_AMDGPU_MACH_AMDGCN_GFX1153, kRdna35, 4, 2900, 1024},
    {"gfx1200", EF_AMDGPU_MACH_AMDGCN_GFX1200, kRdna4, 32, 3130, 4096},
    {"gfx1201", EF_AMDGPU_MACH_AMDGCN_GFX1201, kRdna4, 64, 2970, 8192},
    {"gfx1250", EF_AMDGPU_MACH_AMDGCN_GFX1250, kCdna5, 256, 2400, 96 << 10},
};

const Chip *ck::sim::findChip(StringRef targetId) {
  SmallVector<StringRef> parts;
  targetId.split(parts, ':');
  for (StringRef feature : llvm::drop_begin(parts))
    if (!llvm::is_contained({"xnack+", "xnack-", "sramecc+", "sramecc-"},
                            feature))
      return nullptr;
  for (const Chip &chip : kChips)
    if (chip.name == parts.front())
      return &chip;
  return nullptr;
}

const Chip *ck::sim::findChip(unsigned elfMachine) {
  for (const Chip &chip : kChips)
    if (chip.elfMachine == elfMachine)
      return &chip;
  return nullptr;
}
