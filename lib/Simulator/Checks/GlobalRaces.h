//===- GlobalRaces.h - Races between workgroups -----------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Two workgroups race if they use one byte, at least one writes it, and not
// both do so with atomics, unless the earlier *releases* after its access and
// the later *acquires* before its own. Machine code keeps little of the
// source's memory orders, so these are taken broadly: any atomic or coherent
// store releases, and any coherent load or atomic with a result acquires.
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_CHECKS_GLOBALRACES_H
#define CK_SIMULATOR_CHECKS_GLOBALRACES_H

#include "Finding.h"
#include "Observer.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/DenseSet.h"

namespace ck::sim {

class AddressSpace;
struct Launch;

/// Where in a workgroup an access happened.
struct AccessSite {
  const Instruction *instruction;
  /// How many releases came before it.
  uint32_t releases;
  uint8_t wave;
  uint8_t firstLane;
  bool followsAcquire;
};

/// Adjacent bytes that consecutive lanes of one instruction wrote.
struct GlobalWrite {
  AccessSite site;
  uint64_t address;
  uint16_t size;
  uint8_t laneBytes;
  bool isAtomic;
};

constexpr uint64_t kRacePageBytes = 1024;
using PageBits = std::array<uint64_t, kRacePageBytes / 64>;

/// The bytes of a page that one instruction read, and the first site to do so.
struct GlobalReads {
  AccessSite site;
  uint64_t page;
  PageBits bytes;
};

/// Loads of one instruction and wave from one allocation, each `stride` bytes
/// after the last. Most allocations are never written, so their bytes need not
/// be listed.
struct StridedReads {
  AccessSite site;
  const Allocation *allocation;
  LaneMask lanes;
  unsigned width;
  /// Of the first load.
  std::array<uint64_t, kMaxLanes> addresses;
  uint64_t stride = 0;
  uint64_t count = 1;
};

/// What one workgroup did to global memory that is not read-only.
struct Footprint {
  std::vector<GlobalWrite> writes;
  std::vector<GlobalReads> reads;
  std::vector<StridedReads> stridedReads;
  uint32_t releases = 0;

  bool isReleased(const AccessSite &site) const {
    return site.releases < releases;
  }
};

/// Returns an observer that fills `footprint` in, for each workgroup in turn.
std::unique_ptr<Observer> createFootprintRecorder(const Launch &launch,
                                                  Footprint &footprint);

/// Remembers which bytes the workgroups of a launch have used.
class GlobalRaceDetector {
public:
  explicit GlobalRaceDetector(const Launch &launch);

  /// Adds one workgroup, and returns its first race with an earlier one.
  std::optional<Finding> add(Dim3 workgroup, Footprint &footprint);

private:
  /// The latest workgroup to write a byte.
  struct Writer {
    /// The size of `writers` once it was added, or 0 for none.
    uint32_t number : 30;
    bool usedOnlyAtomics : 1;
    bool released : 1;

    bool operator==(const Writer &) const = default;
  };
  /// Adjacent bytes of a page with the same writer.
  struct Run {
    uint16_t begin, end;
    Writer writer;
  };
  /// Most pages are written once, in a few runs. Only the others get a writer
  /// for each byte, which takes four times the page's size.
  struct Page {
    /// Adds a run, unless the page needs a writer for each byte.
    bool add(Run run);
    /// Moves the runs into `writers`.
    void expand();

    bool isRead = false;
    PageBits read = {};
    /// Those of `read` that no release followed.
    PageBits unreleased = {};
    SmallVector<Run, 0> runs;
    std::unique_ptr<std::array<Writer, kRacePageBytes>> writers;
  };

  /// Strided reads, with the lanes of others that lie `shift` bytes before.
  struct Deferred {
    std::shared_ptr<const StridedReads> like;
    uint64_t shift, stride, count;
    bool released;
  };

  std::optional<Finding> check(Dim3 workgroup, const GlobalReads &reads);
  std::optional<Finding> add(Dim3 workgroup, const GlobalWrite &write,
                             bool released);
  void add(const GlobalReads &reads, bool released);
  void defer(const StridedReads &strided, bool released);
  /// Moves what is deferred for `allocation` into the pages.
  void settle(const Allocation *allocation);
  Page &getPage(uint64_t index);

  const AddressSpace &memory;
  /// The plain load that starts a compare-and-swap loop is no race.
  bool comparesAndSwaps;
  std::vector<Dim3> writers;
  llvm::DenseMap<uint64_t, std::unique_ptr<Page>> pages;
  llvm::DenseSet<const Allocation *> written;
  /// Earlier workgroups' reads of allocations that nothing has written yet.
  llvm::DenseMap<const Allocation *, std::vector<Deferred>> deferred;
  llvm::DenseMap<const Instruction *, std::shared_ptr<const StridedReads>>
      latest;
};

} // namespace ck::sim

#endif // CK_SIMULATOR_CHECKS_GLOBALRACES_H
