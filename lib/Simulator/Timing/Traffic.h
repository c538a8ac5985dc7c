//===- Traffic.h - What the grid asks of L2 and memory ----------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_SIMULATOR_TIMING_TRAFFIC_H
#define CK_LIB_SIMULATOR_TIMING_TRAFFIC_H

#include "Timing/Placement.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/DenseSet.h"

namespace ck::sim {

/// The fate of a workgroup's average read of a line.
struct Fate {
  /// The shares of such reads that go beyond L2, and on to memory.
  double beyondL2 = 0;
  double toMemory = 0;
  /// The clocks by which its latency exceeds that of a hit in L2.
  double delay = 0;
};

/// Runs the first workgroups of one die through its L2, together as the die
/// would, and scales what they did to the grid.
class Traffic {
public:
  /// `cached` are the allocations that start out in the last-level cache.
  Traffic(const Launch &launch, const Parameters &parameters,
          ArrayRef<Cost> costs, const Placement &placement,
          const llvm::DenseSet<uint64_t> &cached, LaunchResult &result);

  /// `isRepeat` says whether the workgroup has touched the line before.
  Fate getFate(uint64_t line, bool isRepeat) const;

  /// Bytes of the whole grid.
  double beyondL2Reads = 0;
  double memoryReads = 0;
  double writes = 0;
  /// The addresses of the allocations that the grid writes.
  llvm::DenseSet<uint64_t> written;

private:
  const AddressSpace &memory;
  unsigned lineBytes;
  /// By the address of an allocation.
  llvm::DenseMap<uint64_t, std::array<Fate, 2>> fates;
};

} // namespace ck::sim

#endif // CK_LIB_SIMULATOR_TIMING_TRAFFIC_H
