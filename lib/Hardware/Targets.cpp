//===- Targets.cpp - The table of chips -----------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Figures are from AMD's ISA guides and hardware specifications. The lane
// groups of LDS reads were measured by nod-ai/amd-shark-ai for gfx942, gfx950,
// gfx1100 and gfx1201, and are assumed for their predecessors and for gfx1250.
// NVIDIA's are from the CUDA programming guide, for the A100 and the H100.
//
//===----------------------------------------------------------------------===//

#include "CK/Hardware/Targets.h"
#include "Tunings.h"

#include "llvm/ADT/STLExtras.h"

using namespace mlir;
using namespace mlir::ck;
using enum Feature;

constexpr uint32_t kCrossedQuads[] = {0x00F0000F, 0x000F00F0, 0xF0000F00,
                                      0x0F00F000};
constexpr uint32_t kCrossedHalves[] = {0x0FF0F00F, 0xF00F0FF0};
constexpr uint32_t kOctets[] = {0xFF, 0xFF00, 0xFF0000, 0xFF000000};
constexpr uint32_t kHalves[] = {0xFFFF, 0xFFFF0000};

constexpr SharedMemory kCdnaLds = {64 << 10, 64 << 10, 32, kCrossedQuads};
constexpr SharedMemory kCdna4Lds = {160 << 10, 160 << 10, 64, kCrossedHalves};
constexpr SharedMemory kCdna5Lds = {320 << 10, 320 << 10, 64, kHalves};
constexpr SharedMemory kRdnaLds = {128 << 10, 64 << 10, 32, kCrossedQuads};
constexpr SharedMemory kRdna4Lds = {128 << 10, 64 << 10, 32, kOctets};

// A kilobyte of each CU is reserved for each workgroup.
constexpr SharedMemory kAmpereShared = {162 << 10, 163 << 10, 32, kOctets,
                                        true};
constexpr SharedMemory kGeForceShared = {98 << 10, 99 << 10, 32, kOctets, true};
constexpr SharedMemory kHopperShared = {226 << 10, 227 << 10, 32, kOctets,
                                        true};

constexpr RegisterFile kVegaFile = {256, 256, 0, 4, true};
constexpr RegisterFile kSplitFile = {256, 256, 256, 4, false};
constexpr RegisterFile kCdnaFile = {512, 256, 256, 8, true};
constexpr RegisterFile kCdna5File = {1024, 1024, 0, 16, true};
constexpr RegisterFile kRdnaFile = {1024, 256, 0, 16, true};
constexpr RegisterFile kRdnaLargeFile = {1536, 256, 0, 24, true};

constexpr RegisterFile kPtxFile = {512, 255, 0, 8, true};

constexpr Speeds kCdnaSpeeds = {128, 100, 32, 260, 650, 6000, 8 << 20, 4};
constexpr Speeds kCdna3Speeds = {128, 100, 54, 220, 880, 8000, 4 << 20, 4};
constexpr Speeds kCdna4Speeds = {256, 128, 64, 220, 880, 8000, 4 << 20, 4};
constexpr Speeds kCdna5Speeds = {512, 256, 88, 260, 880, 8000, 24 << 20, 1};
constexpr Speeds kRdnaSpeeds = {256, 256, 64, 220, 900, 8000, 4 << 20, 1};
constexpr Speeds kAmpereSpeeds = {128, 128, 40, 280, 600, 3500, 20 << 20, 1};
constexpr Speeds kHopperSpeeds = {128, 128, 48, 280, 700, 3500, 25 << 20, 1};

// A wave of 32 lanes needs twice the registers for a row, and RDNA3 twice that.
// The longest heads also need more than 128 KiB of shared memory.
constexpr HeadLimits kShortestHeads = {256, 256, 256};
constexpr HeadLimits kShortHeads = {512, 256, 256};
constexpr HeadLimits kLongHeads = {1280, 256, 512};
constexpr HeadLimits kLongestHeads = {1280, 512, 512};

constexpr Feature kGcn = Vector | DotF16 | WavePriority | BufferFormats;
constexpr Feature kVega = kGcn | Xnack | SramEcc;
constexpr Feature kCdna1 = kVega | Mfma1;
constexpr Feature kCdna2 = kVega | Mfma2 | MatrixFlushes | DotFlushes;
constexpr Feature kCdna3 = kVega | Mfma3 | Float8Fnuz | DotFlushes;
constexpr Feature kCdna4 = kVega | Mfma4 | Float8Ocp | DotFlushes | DotBf16 |
                           DirectToLds | DsReadTranspose | ExtremesKeepNan |
                           RoundsToBf16;
constexpr Feature kCdna5 = Vector | WavePriority | DotMixedSign | WmmaDeep |
                           Float8Ocp | ExtremesKeepNan | AsyncCopy | TensorDma |
                           DsLoadTranspose | Clusters | MatrixStall |
                           RoundsToBf16;
constexpr Feature kRdna2 = kGcn | RangeCheckModes;
constexpr Feature kRdna3 = kRdna2 | DotBf16 | DotMixedSign | WmmaRepeated;
constexpr Feature kRdna4 =
    kRdna2 | DotBf16 | DotMixedSign | WmmaHalved | Float8Ocp | ExtremesKeepNan;
constexpr Feature kAmpere = Vector | DotMixedSign | Ptx | Mma | AsyncCopy |
                            Ldmatrix | AlignedAccesses | ExtremesKeepNan |
                            DynamicSharedMemory | RoundsToBf16;
constexpr Feature kHopper = kAmpere | MmaFloat8 | MmaF64 | WarpgroupMma | Tma |
                            Clusters | DependentLaunch | PackedBf16 |
                            VectorAtomics;

// clang-format off
constexpr Target kTargets[] = {
  // name     features wave slots registers     LDS         CUs XCDs bytes/cycle speeds   tuning         heads
  {"gfx906",  kVega,   64,  10, kVegaFile,      kCdnaLds,   64, 1,  570, kCdnaSpeeds,   kCdnaTuning,   kLongHeads},
  {"gfx908",  kCdna1,  64,  10, kSplitFile,     kCdnaLds,  120, 1,  820, kCdnaSpeeds,   kCdnaTuning,   kLongHeads},
  {"gfx90a",  kCdna2,  64,   8, kCdnaFile,      kCdnaLds,  110, 1,  960, kCdnaSpeeds,   kCdnaTuning,   kLongHeads},
  {"gfx942",  kCdna3,  64,   8, kCdnaFile,      kCdnaLds,  304, 8, 2520, kCdna3Speeds,  kCdna3Tuning,  kLongHeads},
  {"gfx950",  kCdna4,  64,   8, kCdnaFile,      kCdna4Lds, 256, 8, 3330, kCdna4Speeds,  kCdna3Tuning,  kLongestHeads},
  {"gfx1030", kRdna2,  32,  16, kRdnaFile,      kRdnaLds,   40, 1,  230, kRdnaSpeeds,   kRdnaTuning,   kShortHeads},
  {"gfx1031", kRdna2,  32,  16, kRdnaFile,      kRdnaLds,   20, 1,  150, kRdnaSpeeds,   kRdnaTuning,   kShortHeads},
  {"gfx1032", kRdna2,  32,  16, kRdnaFile,      kRdnaLds,   16, 1,  100, kRdnaSpeeds,   kRdnaTuning,   kShortHeads},
  {"gfx1033", kRdna2,  32,  16, kRdnaFile,      kRdnaLds,    4, 1,   55, kRdnaSpeeds,   kRdnaTuning,   kShortHeads},
  {"gfx1034", kRdna2,  32,  16, kRdnaFile,      kRdnaLds,    8, 1,   50, kRdnaSpeeds,   kRdnaTuning,   kShortHeads},
  {"gfx1035", kRdna2,  32,  16, kRdnaFile,      kRdnaLds,    6, 1,   45, kRdnaSpeeds,   kRdnaTuning,   kShortHeads},
  {"gfx1036", kRdna2,  32,  16, kRdnaFile,      kRdnaLds,    1, 1,   40, kRdnaSpeeds,   kRdnaTuning,   kShortHeads},
  {"gfx1100", kRdna3,  32,  16, kRdnaLargeFile, kRdnaLds,   48, 1,  380, kRdnaSpeeds,   kRdnaTuning,   kShortestHeads},
  {"gfx1101", kRdna3,  32,  16, kRdnaLargeFile, kRdnaLds,   30, 1,  260, kRdnaSpeeds,   kRdnaTuning,   kShortestHeads},
  {"gfx1102", kRdna3,  32,  16, kRdnaFile,      kRdnaLds,   16, 1,  110, kRdnaSpeeds,   kRdnaTuning,   kShortestHeads},
  {"gfx1103", kRdna3,  32,  16, kRdnaFile,      kRdnaLds,    6, 1,   45, kRdnaSpeeds,   kRdnaTuning,   kShortestHeads},
  {"gfx1150", kRdna3,  32,  16, kRdnaFile,      kRdnaLds,    8, 1,   45, kRdnaSpeeds,   kRdnaTuning,   kShortestHeads},
  {"gfx1151", kRdna3,  32,  16, kRdnaLargeFile, kRdnaLds,   20, 1,   90, kRdnaSpeeds,   kRdnaTuning,   kShortestHeads},
  {"gfx1152", kRdna3,  32,  16, kRdnaFile,      kRdnaLds,    4, 1,   40, kRdnaSpeeds,   kRdnaTuning,   kShortestHeads},
  {"gfx1153", kRdna3,  32,  16, kRdnaFile,      kRdnaLds,    2, 1,   40, kRdnaSpeeds,   kRdnaTuning,   kShortestHeads},
  {"gfx1200", kRdna4,  32,  16, kRdnaLargeFile, kRdna4Lds,  16, 1,  100, kRdnaSpeeds,   kRdnaTuning,   kShortHeads},
  {"gfx1201", kRdna4,  32,  16, kRdnaLargeFile, kRdna4Lds,  32, 1,  215, kRdnaSpeeds,   kRdnaTuning,   kShortHeads},
  {"gfx1250", kCdna5,  32,  16, kCdna5File,     kCdna5Lds, 256, 8, 9700, kCdna5Speeds,  kCdna5Tuning,  kLongestHeads},
  {"sm_80",   kAmpere, 32,  16, kPtxFile,   kAmpereShared, 108, 1, 1300, kAmpereSpeeds, kNvidiaTuning, kShortHeads},
  {"sm_86",   kAmpere, 32,  12, kPtxFile,  kGeForceShared,  84, 1,  540, kAmpereSpeeds, kNvidiaTuning, kShortHeads},
  {"sm_90a",  kHopper, 32,  16, kPtxFile,   kHopperShared, 132, 1, 1700, kHopperSpeeds, kNvidiaTuning, kLongestHeads},
};
// clang-format on

ArrayRef<Target> ck::getAllTargets() { return kTargets; }

FailureOr<TargetId>
TargetId::parse(StringRef text, function_ref<InFlightDiagnostic()> emitError) {
  SmallVector<StringRef> parts;
  text.split(parts, ':');
  const Target *target = llvm::find_if(
      kTargets, [&](const Target &row) { return row.name == parts[0]; });
  if (target == std::end(kTargets))
    return emitError() << "unknown target '" << parts[0]
                       << "'; the targets are "
                       << llvm::map_range(kTargets, std::mem_fn(&Target::name));

  TargetId id = {target, std::nullopt, std::nullopt};
  for (StringRef part : llvm::drop_begin(parts)) {
    StringRef name = part;
    bool isOn = name.consume_back("+");
    if ((!isOn && !name.consume_back("-")) ||
        (name != "sramecc" && name != "xnack"))
      return emitError() << "target '" << text << "' may go on with 'sramecc' "
                         << "and 'xnack', each with '+' or '-', but has '"
                         << part << "'";
    bool isXnack = name == "xnack";
    if (!target->has(isXnack ? Xnack : SramEcc))
      return emitError() << "target " << target->name << " has no mode '"
                         << name << "'";
    if (std::exchange(isXnack ? id.xnack : id.sramEcc, isOn))
      return emitError() << "target '" << text << "' names '" << name
                         << "' twice";
  }
  return id;
}

std::string TargetId::str() const {
  std::string text = target->name.str();
  if (sramEcc)
    text += *sramEcc ? ":sramecc+" : ":sramecc-";
  if (xnack)
    text += *xnack ? ":xnack+" : ":xnack-";
  return text;
}
