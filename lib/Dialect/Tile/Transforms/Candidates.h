//===- Candidates.h - Schedules for users' kernels --------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_DIALECT_TILE_TRANSFORMS_CANDIDATES_H
#define CK_LIB_DIALECT_TILE_TRANSFORMS_CANDIDATES_H

#include "CK/Dialect/Kernel/Scheduling/Candidates.h"
#include "CK/Dialect/Tile/Transforms/LayoutAssignment.h"

namespace mlir::ck::tile {

/// Whether the kernel has several MMAs with other work between them, as
/// attention has.
bool isChained(const Dataflow &dataflow);

/// Ranks a kernel with those layouts among the same kernel's other schedules.
kernel::Candidate estimate(const LayoutAssignment &layouts,
                           const kernel::Schedule &schedule);

/// Up to `limit` complete schedules that agree with `fixed`, best first. If
/// there are none, `complaint` says why.
SmallVector<kernel::Schedule> findSchedules(const Dataflow &dataflow,
                                            const Target &target,
                                            const kernel::Schedule &fixed,
                                            size_t limit,
                                            std::string &complaint);

/// Values for m, n and k.
using Sizes = SmallVector<int, 3>;

/// The state of `findSchedules`.
class Search {
public:
  Search(const Dataflow &dataflow, const Target &target,
         const kernel::Schedule &fixed, std::string &complaint);

  SmallVector<kernel::Schedule> runAsMatmul(size_t limit);
  SmallVector<kernel::Schedule> run(size_t limit);

private:
  /// How many MMAs stand side by side along m and n, if the kernel is a matmul.
  std::optional<std::array<int, 2>> matchMatmul() const;
  kernel::KernelSpec describeMatmul(const Ranges &ranges) const;
  SmallVector<Sizes> listSizes() const;
  /// `schedule` with each way to bring operands, or with just the plainest.
  SmallVector<kernel::Schedule> listPipelines(kernel::Schedule schedule,
                                              bool takesAll) const;
  /// Adds `schedule` with each way to run a chain of MMAs.
  void addChainedForms(SmallVectorImpl<kernel::Schedule> &schedules,
                       const kernel::Schedule &schedule, bool takesAll) const;
  /// `schedule` with sizes near its own that are no powers of two.
  SmallVector<kernel::Schedule>
  listResized(const kernel::Schedule &schedule) const;
  std::optional<kernel::Candidate> evaluate(const Ranges &ranges,
                                            const kernel::Schedule &schedule);

  const Dataflow &dataflow;
  const Target &target;
  const kernel::Schedule &fixed;
  std::string &complaint;
  std::string open;
  /// What the open sizes must divide, or 0.
  std::array<int64_t, 3> groups;
  /// The distinct shapes of the kernel's tiles.
  SmallVector<Shape> shapes;
};

} // namespace mlir::ck::tile

#endif // CK_LIB_DIALECT_TILE_TRANSFORMS_CANDIDATES_H
