//===- GlobalRaces.h - Workgroups that write one address --------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_CHECKS_GLOBALRACES_H
#define CK_SIMULATOR_CHECKS_GLOBALRACES_H

#include "Finding.h"
#include "Observer.h"

#include "llvm/ADT/DenseMap.h"

namespace ck::sim {

/// Adjacent bytes that consecutive lanes of one instruction wrote.
struct GlobalWrite {
  uint64_t address;
  const Instruction *instruction;
  uint16_t size;
  uint8_t wave;
  uint8_t firstLane;
  uint8_t laneBytes;
  bool isAtomic;
};

/// Returns an observer that appends a workgroup's writes to `writes`.
std::unique_ptr<Observer>
createGlobalWriteRecorder(std::vector<GlobalWrite> &writes);

/// Remembers which workgroup of a launch wrote each byte.
class GlobalRaceDetector {
public:
  /// Adds the writes of one workgroup, and returns the first that races with an
  /// earlier workgroup's.
  std::optional<Finding> add(Dim3 workgroup, ArrayRef<GlobalWrite> writes);

private:
  static constexpr uint64_t kPageBytes = 1024;
  /// 0 for none. Otherwise twice the size of `writers` once the workgroup was
  /// added, plus 1 if it used only atomics.
  using Owner = uint32_t;
  using Page = std::array<Owner, kPageBytes>;

  std::vector<Dim3> writers;
  llvm::DenseMap<uint64_t, std::unique_ptr<Page>> pages;
};

} // namespace ck::sim

#endif // CK_SIMULATOR_CHECKS_GLOBALRACES_H
