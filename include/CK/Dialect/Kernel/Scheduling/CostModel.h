//===- CostModel.h - What a schedule would cost -----------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_KERNEL_SCHEDULING_COSTMODEL_H
#define CK_DIALECT_KERNEL_SCHEDULING_COSTMODEL_H

#include "CK/Dialect/Kernel/Scheduling/Tiling.h"

namespace mlir::ck::kernel {

/// A matmul's extents, with guesses for those that come at run time.
struct ProblemSize {
  /// `dynamicSide` stands for an m or an n that is not known.
  ProblemSize(const KernelSpec &spec, double dynamicSide);

  /// Takes the rows to be those of so many `groups`, of unknown sizes. Each has
  /// a second operand of its own.
  void spreadRows(double rows, double groups);

  double countTiles(int tileM, int tileN) const;
  double countSteps(int tileK) const;

  /// `steps` is the mean over the batch.
  double batch, m, n, steps, k;
  /// What each operand takes of memory, and what the epilogue reads and writes.
  std::array<double, 2> operandBytes = {};
  double resultBytes;
  /// The vector instructions of the epilogue, for one element.
  double epilogueInstructions = 0;
  bool isStatic;
  /// Whether `m` is only the mean over the batch.
  bool isRagged = false;
};

/// The limits on a kernel's registers and on the size of its code.
class Limits {
public:
  Limits(const KernelSpec &spec, const Target &target,
         const MatmulAccesses &accesses)
      : spec(spec), target(target), accesses(accesses) {}

  /// How many times a kernel would exceed the limits that keep it from spilling
  /// and from being slow to compile; at least 1. A fallback kernel is rarely
  /// launched, and so has tighter limits.
  double getOvershoot(const MatmulTiling &tiling);

private:
  /// The loads or stores of each lane.
  int countAccesses(const Access &access, const wave::Layout &layout);

  const KernelSpec &spec;
  const Target &target;
  const MatmulAccesses &accesses;
  /// Along each side of a tile, the widest access, or 0 for a broadcast. They
  /// are slow to find, and the same for all tilings.
  llvm::SmallDenseMap<const Access *, std::array<int, 2>> widths;
};

struct Estimate {
  double cycles;
  /// What takes the most of them, for a remark.
  StringRef bottleneck;
};

/// Estimates the cycles that the whole GPU takes for a matmul.
class CostModel {
public:
  CostModel(const Target &target, const ProblemSize &size,
            const MatmulAccesses &accesses)
      : target(target), size(size), accesses(accesses) {}

  /// The order of tiles that brings the least into the L2 caches.
  int chooseBand(wave::Point tile, int workgroupsPerCU) const;

  /// An estimate from only the tile and the waves, for finding those that are
  /// worth a closer look.
  double estimateRoughly(const MmaConfig &mma, wave::Point tile,
                         wave::Point waves, bool maySplit) const;
  /// `schedule` is complete.
  Estimate estimate(const MatmulTiling &tiling, const Occupancy &occupancy,
                    const Schedule &schedule) const;

private:
  double getCacheFills(wave::Point tile, int workgroupsPerCU, int band) const;
  double getMemoryCycles() const;

  const Target &target;
  const ProblemSize &size;
  const MatmulAccesses &accesses;
};

} // namespace mlir::ck::kernel

#endif // CK_DIALECT_KERNEL_SCHEDULING_COSTMODEL_H
