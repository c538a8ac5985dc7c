//===- GlobalRaces.cpp - Workgroups that write one address ----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Checks/GlobalRaces.h"

using namespace ck::sim;

namespace {
class GlobalWriteRecorder final : public Observer {
public:
  explicit GlobalWriteRecorder(std::vector<GlobalWrite> &writes)
      : writes(writes) {}

  void onAccess(Wave &wave, const Access &access) override {
    if (access.space != Space::Global || access.kind == AccessKind::Load)
      return;
    GlobalWrite *run = nullptr;
    forEachLane(access.lanes, [&](unsigned lane) {
      uint64_t address = access.addresses[lane];
      if (!run || address != run->address + run->size ||
          run->size != (lane - run->firstLane) * access.width)
        run = &writes.emplace_back(GlobalWrite{
            address, wave.current, 0, uint8_t(wave.index), uint8_t(lane),
            uint8_t(access.width), access.kind == AccessKind::Atomic});
      run->size += access.sizes[lane];
    });
  }

private:
  std::vector<GlobalWrite> &writes;
};
} // namespace

std::unique_ptr<Observer>
ck::sim::createGlobalWriteRecorder(std::vector<GlobalWrite> &writes) {
  return std::make_unique<GlobalWriteRecorder>(writes);
}

std::optional<Finding> GlobalRaceDetector::add(Dim3 workgroup,
                                               ArrayRef<GlobalWrite> writes) {
  if (writes.empty())
    return std::nullopt;
  writers.push_back(workgroup);
  Page *page = nullptr;
  uint64_t pageIndex = 0;
  for (const GlobalWrite &write : writes) {
    Owner self = writers.size() * 2 + write.isAtomic;
    for (unsigned offset = 0; offset < write.size; ++offset) {
      uint64_t address = write.address + offset;
      if (!page || address / kPageBytes != pageIndex) {
        pageIndex = address / kPageBytes;
        std::unique_ptr<Page> &slot = pages[pageIndex];
        if (!slot)
          slot = std::make_unique<Page>();
        page = slot.get();
      }
      Owner &owner = (*page)[address % kPageBytes];
      if (!owner) {
        owner = self;
      } else if (owner / 2 == self / 2) {
        owner &= self;
      } else if (!(owner & self & 1)) {
        return Finding{Fault::GlobalRace,
                       workgroup,
                       write.wave,
                       write.firstLane + offset / write.laneBytes,
                       address,
                       write.instruction,
                       "writes memory that workgroup " +
                           formatId(writers[owner / 2 - 1]) +
                           " writes too, and not both use atomics"};
      }
    }
  }
  return std::nullopt;
}
