//===- MemoryPath.h - From a CU to memory and back --------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_SIMULATOR_TIMING_MEMORYPATH_H
#define CK_LIB_SIMULATOR_TIMING_MEMORYPATH_H

#include "Timing/LruCache.h"
#include "Timing/Traffic.h"

#include <deque>

namespace ck::sim {

/// Something that serves one request at a time, in order.
struct Server {
  /// Returns when a request that arrives at `time` has been served.
  double serve(double time, double cycles) {
    busy += cycles;
    return free = std::max(free, time) + cycles;
  }

  double free = 0;
  double busy = 0;
};

/// One CU's vector memory pipeline: its texture addresser and L1, and its share
/// of the bandwidth of what lies beyond.
class MemoryPath {
public:
  /// `activeUnits` share the chip's bandwidth equally.
  MemoryPath(const Parameters &parameters, const Traffic &traffic,
             double activeUnits, unsigned waveSize);

  struct Passage {
    /// The addresser has it from `start` to `end`.
    Cycles start;
    Cycles end;
    Cycles done;
  };

  /// `touched` holds the lines that the workgroup has asked for so far.
  Passage send(Cycles time, Queue queue, const Request &request,
               ArrayRef<uint64_t> lines, llvm::DenseSet<uint64_t> &touched);

  Server addresser, l2, fabric, memory;

private:
  /// Requests that have missed L1 and not yet finished.
  struct Window {
    /// Returns when there is room for `added` bytes, from `time` on.
    double makeRoom(double time, unsigned added, unsigned capacity);

    std::deque<std::pair<double, unsigned>> requests;
    unsigned bytes = 0;
    double latest = 0;
  };

  const Parameters &parameters;
  const Traffic &traffic;
  unsigned waveSize;
  /// Clocks per byte, at this CU's share.
  double l2ReadCost, l2WriteCost, fabricCost, memoryCost;
  LruCache l1;
  Window loads, stores, asyncLoads;
};

} // namespace ck::sim

#endif // CK_LIB_SIMULATOR_TIMING_MEMORYPATH_H
