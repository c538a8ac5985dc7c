//===- Parameters.cpp - The constants of the timing model -----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Each value names its source, which docs/timing-model.md cites in full.
// "Assumed" means that none was found. A value changes only for a better
// source, and never because of what it does to a kernel.
//
//===----------------------------------------------------------------------===//

#include "Timing/Parameters.h"

#include "llvm/Support/MathExtras.h"

using namespace ck::sim;

constexpr CommonParameters kCommon = {
    .takenBranch = 16,       // Assumed.
    .barrierLatency = 16,    // Assumed.
    .scalarLoadLatency = 40, // Assumed, for a hit in the scalar cache.
    .ldsLatency = 52,        // [gluon]: 50 to 70 with the transfer, on gfx950.
    .ldsQueueDepth = 8,      // [gluon], for a pair of SIMDs on gfx950.
    .memoryQueueDepth = 12,  // Assumed.
    .writeBytes = 64,        // [wp]: the width of an L2 channel's writes.
    .atomicFactor = 2,       // Assumed: a read and a write.
    .workgroupsPerCu = 16,   // Assumed: one for each hardware barrier.
    .dispatchLatency = 100,  // Assumed.
};

//===----------------------------------------------------------------------===//
// Cores
//===----------------------------------------------------------------------===//

constexpr CoreParameters kCdna1Core = {
    .cusPerUnit = 1,            // [isa]
    .issueInterval = 4,         // [prof]
    .lanesPerClock = 16,        // [isa]
    .waveSlots = 10,            // [isa]
    .registers = 256,           // [isa]
    .registerGranule = 4,       // [llvm]
    .ldsBytes = 64 << 10,       // [isa]
    .ldsGranule = 512,          // [llvm]
    .ldsPortBytes = 64,         // [prof]
    .ldsBankSets = 1,           // [isa]
    .matrixIssueCycles = 8,     // [calc]
    .wideMatrixBlocks = false,  // [calc]
    .matrixStallsWave = false,  // [isa] has no such rule.
    .packedDelay = {},          // Assumed.
    .matrixDrain = 8,           // [llvm]: 10 wait states after 8 passes.
    .vectorDrain = 0,           // [prof]: hidden by the issue interval.
    .transcendentalFactor = 4,  // Assumed: quarter rate.
    .integerMultiplyFactor = 4, // Assumed.
    .doubleFactor = 2,          // [specs]
};

constexpr CoreParameters kCdna2Core = [] {
  CoreParameters core = kCdna1Core;
  core.waveSlots = 8;             // [isa]
  core.registers = 512;           // [isa]
  core.registerGranule = 8;       // [llvm]
  core.matrixIssueCycles = 4;     // [calc]
  core.matrixDrain = 12;          // [llvm]: 11 wait states after 8 passes.
  core.integerMultiplyFactor = 1; // Assumed.
  core.doubleFactor = 1;          // [specs]
  return core;
}();

constexpr CoreParameters kCdna3Core = [] {
  CoreParameters core = kCdna2Core;
  core.wideMatrixBlocks = true; // [calc]
  core.packedDelay = 12; // [llvm] has the rule, and [gluon] gfx950's delay.
  return core;
}();

constexpr CoreParameters kCdna4Core = [] {
  CoreParameters core = kCdna3Core;
  core.ldsBytes = 160 << 10;     // [isa]
  core.ldsGranule = 1280;        // [llvm]
  core.ldsPortBytes = 128;       // [gluon]
  core.matrixIssueCycles = 8;    // [gluon]
  core.transcendentalFactor = 2; // [gluon]
  core.matrixDrain = 16;         // [llvm]: 8 wait states after 4 passes.
  return core;
}();

constexpr CoreParameters kRdna2Core = {
    .cusPerUnit = 2,            // [isa]
    .issueInterval = 1,         // [isa]
    .lanesPerClock = 32,        // [isa]
    .waveSlots = 16,            // [isa]
    .registers = 1024,          // [llvm]
    .registerGranule = 16,      // [llvm]
    .ldsBytes = 128 << 10,      // [isa]
    .ldsGranule = 1024,         // [llvm]
    .ldsPortBytes = 128,        // Assumed: as wide as the banks.
    .ldsBankSets = 2,           // [isa]
    .matrixIssueCycles = 0,     // [calc]
    .wideMatrixBlocks = false,  // There are none.
    .matrixStallsWave = false,  // [isa] has no such rule.
    .packedDelay = {},          // Nothing issues beside WMMA.
    .matrixDrain = 4,           // Assumed: as other vector instructions.
    .vectorDrain = 4,           // Assumed: s_delay_alu looks four back.
    .transcendentalFactor = 4,  // Assumed: quarter rate.
    .integerMultiplyFactor = 4, // Assumed.
    .doubleFactor = 16,         // Assumed.
};

constexpr CoreParameters kRdna3Core = [] {
  CoreParameters core = kRdna2Core;
  core.registers = 1536;     // [llvm]
  core.registerGranule = 24; // [llvm]
  return core;
}();

constexpr CoreParameters kCdna5Core = {
    .cusPerUnit = 1,            // [wp]: a WGP has one LDS and cache.
    .issueInterval = 1,         // [wp]
    .lanesPerClock = 32,        // [wp]
    .waveSlots = 16,            // [wp]
    .registers = 1024,          // [wp]
    .registerGranule = 16,      // [isa]
    .ldsBytes = 320 << 10,      // [isa]
    .ldsGranule = 2048,         // [isa]
    .ldsPortBytes = 256,        // Assumed: as wide as the banks.
    .ldsBankSets = 2,           // Assumed: [wp] says only more than gfx950.
    .matrixIssueCycles = 4,     // Assumed: [llvm] pads 8 clocks with 4 v_nop.
    .wideMatrixBlocks = true,   // Assumed: as on gfx950.
    .matrixStallsWave = true,   // [isa]
    .packedDelay = {},          // Assumed.
    .matrixDrain = 4,           // Assumed: as on RDNA.
    .vectorDrain = 4,           // Assumed: likewise.
    .transcendentalFactor = 2,  // [isa]
    .integerMultiplyFactor = 4, // Assumed: as on RDNA.
    .doubleFactor = 16,         // Assumed: likewise.
};

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

constexpr MemoryParameters kMi100 = {
    .computeUnits = 120,      // [specs]
    .dies = 1,                // [specs]
    .l1Bytes = 16 << 10,      // [specs]
    .l1Rate = 64,             // [benches]: 50 to 65 measured.
    .lastLevelMiB = 0,        // [specs]
    .l1Latency = 134,         // [benches]
    .l2Latency = 265,         // [benches]
    .lastLevelLatency = 580,  // That of memory.
    .memoryLatency = 580,     // [benches]: 540 to 620.
    .l2ReadRate = 1748,       // [benches]: 2.5 TB/s at 1430 MHz.
    .l2WriteRate = 1748,      // Assumed: as reads.
    .fabricRate = 0,          // There is none.
    .fabricAtomicRate = 0,    // Likewise.
    .memoryGBPerSecond = 900, // [benches]
};

constexpr MemoryParameters kMi210 = {
    .computeUnits = 104,       // [specs]
    .dies = 1,                 // [specs]
    .l1Bytes = 16 << 10,       // [specs]
    .l1Rate = 64,              // [benches]: 50 to 65 measured.
    .lastLevelMiB = 0,         // [specs]
    .l1Latency = 128,          // [benches]
    .l2Latency = 250,          // [benches]
    .lastLevelLatency = 645,   // That of memory.
    .memoryLatency = 645,      // [benches]: 590 to 700.
    .l2ReadRate = 2824,        // [benches]: 4.8 TB/s at 1700 MHz.
    .l2WriteRate = 2048,       // Assumed: half the peak of reads.
    .fabricRate = 0,           // There is none.
    .fabricAtomicRate = 0,     // Likewise.
    .memoryGBPerSecond = 1400, // [benches]
};

constexpr MemoryParameters kMi300X = {
    .computeUnits = 304,       // [specs]
    .dies = 8,                 // [wp]
    .l1Bytes = 32 << 10,       // [specs]
    .l1Rate = 64,              // [benches]: 50 to 65 measured.
    .lastLevelMiB = 256,       // [specs]
    .l1Latency = 118,          // [benches]
    .l2Latency = 213,          // [benches]
    .lastLevelLatency = 492,   // [benches]: 455 to 530.
    .memoryLatency = 880,      // [benches]
    .l2ReadRate = 1613,        // [benches]: 27 TB/s at 2092 MHz.
    .l2WriteRate = 1024,       // [wp]: 16 channels of 64 bytes.
    .fabricRate = 1024,        // [wp]: likewise.
    .fabricAtomicRate = 64,    // Assumed: a dword for each channel.
    .memoryGBPerSecond = 4200, // [benches]
};

constexpr MemoryParameters kMi355X = [] {
  MemoryParameters memory = kMi300X; // The caches are assumed the same.
  memory.computeUnits = 256;         // [specs]
  memory.lastLevelLatency = 564;     // Assumed: as many ns as on an MI300X.
  memory.memoryLatency = 1010;       // Assumed: likewise.
  memory.memoryGBPerSecond = 6340;   // Assumed: MI300X's share of 8000 [specs].
  return memory;
}();

constexpr MemoryParameters kMi455X = {
    .computeUnits = 256,        // [wp]
    .dies = 2,                  // [wp]. Assumed: each serves half of the WGPs.
    .l1Bytes = 64 << 10,        // [isa]
    .l1Rate = 256,              // Assumed: as the LDS, whose memory it shares.
    .lastLevelMiB = 0,          // [wp]
    .l1Latency = 118,           // Assumed: as MI355X.
    .l2Latency = 564,           // Assumed: as MI355X's cache in the same place.
    .lastLevelLatency = 1010,   // That of memory.
    .memoryLatency = 1010,      // Assumed: as MI355X.
    .l2ReadRate = 11250,        // [wp]: 27 TB/s at 2400 MHz, a peak.
    .l2WriteRate = 5625,        // Assumed: half the peak of reads.
    .fabricRate = 0,            // There is none.
    .fabricAtomicRate = 0,      // Likewise.
    .memoryGBPerSecond = 18460, // Assumed: MI300X's share of 23300 [wp].
};

constexpr MemoryParameters kRx6900Xt = {
    .computeUnits = 80,       // [specs]
    .dies = 1,                // [specs]
    .l1Bytes = 16 << 10,      // [specs]
    .l1Rate = 64,             // [benches]: 50 to 65 measured.
    .lastLevelMiB = 128,      // [specs]
    .l1Latency = 73,          // [benches]
    .l2Latency = 221,         // [benches]
    .lastLevelLatency = 423,  // [benches]
    .memoryLatency = 880,     // Assumed: as MI300X.
    .l2ReadRate = 1836,       // [benches]: 4.7 TB/s at 2560 MHz.
    .l2WriteRate = 1024,      // Assumed: half the peak of reads.
    .fabricRate = 1024,       // Assumed: likewise.
    .fabricAtomicRate = 0,    // [isa]
    .memoryGBPerSecond = 510, // [benches]
};

constexpr MemoryParameters kRx7900Xtx = [] {
  MemoryParameters memory = kRx6900Xt; // Other latencies are assumed the same.
  memory.computeUnits = 96;            // [specs]
  memory.l1Bytes = 32 << 10;           // [specs]
  memory.lastLevelMiB = 96;            // [specs]
  memory.lastLevelLatency = 436;       // [cc]: 150 to 199 ns.
  memory.l2ReadRate = 2754;            // Assumed: half as many channels again.
  memory.l2WriteRate = 1536;           // Assumed: likewise.
  memory.fabricRate = 1536;            // Assumed: likewise.
  memory.memoryGBPerSecond = 960;      // [specs]
  return memory;
}();

constexpr MemoryParameters kRx9070Xt = [] {
  MemoryParameters memory = kRx7900Xtx; // The caches are assumed the same.
  memory.computeUnits = 64;             // [specs]
  memory.lastLevelMiB = 64;             // [specs]
  memory.memoryGBPerSecond = 640;       // [press]
  return memory;
}();

//===----------------------------------------------------------------------===//
// Chips
//===----------------------------------------------------------------------===//

namespace {
struct Family {
  /// The start of the chips' names. The first row that matches counts.
  StringRef prefix;
  const CoreParameters &core;
  const MemoryParameters &memory;
};
} // namespace

/// The smaller RDNA3 chips have RDNA2's register file [llvm].
constexpr Family kFamilies[] = {
    {"gfx90a", kCdna2Core, kMi210},      {"gfx90", kCdna1Core, kMi100},
    {"gfx942", kCdna3Core, kMi300X},     {"gfx950", kCdna4Core, kMi355X},
    {"gfx10", kRdna2Core, kRx6900Xt},    {"gfx1100", kRdna3Core, kRx7900Xtx},
    {"gfx1101", kRdna3Core, kRx7900Xtx}, {"gfx1151", kRdna3Core, kRx7900Xtx},
    {"gfx11", kRdna2Core, kRx7900Xtx},   {"gfx120", kRdna3Core, kRx9070Xt},
    {"gfx125", kCdna5Core, kMi455X}};

static const Family &getFamily(const Chip &chip) {
  for (const Family &family : kFamilies)
    if (chip.name.starts_with(family.prefix))
      return family;
  llvm_unreachable("every chip has a family");
}

Parameters::Parameters(const Chip &chip)
    : CoreParameters(getFamily(chip).core),
      MemoryParameters(getFamily(chip).memory), CommonParameters(kCommon),
      units(chip.computeUnits / cusPerUnit),
      lineBytes(chip.architecture.cacheLineBytes),
      l2Bytes(uint64_t(chip.l2KiB) << 10), hertz(chip.clockMHz * 1e6) {
  double scale = std::min(1.0, double(chip.computeUnits) / computeUnits);
  memoryRate = memoryGBPerSecond * 1e9 / hertz * scale;
  fabricRate = fabricRate ? fabricRate * scale : memoryRate / dies;
  l2ReadRate *= scale;
  l2WriteRate *= scale;
  lastLevelMiB *= scale;
}

std::pair<unsigned, StringRef>
Parameters::getOccupancy(const Launch &launch) const {
  const Kernel &kernel = launch.kernel;
  unsigned waves = llvm::divideCeil(launch.getWorkItems(), kernel.waveSize);
  unsigned widening = kernel.waveSize / launch.getChip().getDefaultWaveSize();
  unsigned used =
      llvm::alignTo(kernel.getNumVectorRegisters() * widening, registerGranule);
  uint64_t lds = llvm::alignTo(launch.getLdsBytes(), ldsGranule);
  const std::pair<unsigned, StringRef> limits[] = {
      {waveSlots * kSimdsPerUnit / waves, "wave_slots"},
      {waves > 1 ? workgroupsPerCu * cusPerUnit : ~0u, "barriers"},
      {registers / used * kSimdsPerUnit / waves, "registers"},
      {lds ? ldsBytes / lds : ~0u, "lds"}};
  auto [count, reason] = *llvm::min_element(limits, llvm::less_first());
  return {std::max(count, 1u), reason};
}
