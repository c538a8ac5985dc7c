//===- GlobalRaces.cpp - Races between workgroups -------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Checks/GlobalRaces.h"
#include "Launch.h"

using namespace ck::sim;

//===----------------------------------------------------------------------===//
// Within a workgroup
//===----------------------------------------------------------------------===//

namespace {
class FootprintRecorder final : public Observer {
public:
  FootprintRecorder(const Launch &launch, Footprint &footprint)
      : footprint(footprint),
        anyStoreReleases(!launch.getChip().architecture.marksCoherentStores) {}

  void beginWorkgroup() override {
    hasAcquired = false;
    places.clear();
  }
  void onAccess(Wave &wave, const Access &access) override;
  void onScalarLoad(Wave &wave, uint64_t address, unsigned size) override;

private:
  AccessSite getSite(const Wave &wave, unsigned lane) const {
    return {wave.current, footprint.releases, uint8_t(wave.index),
            uint8_t(lane), hasAcquired};
  }
  void acquire() {
    // Later reads must not join those that came before.
    if (!std::exchange(hasAcquired, true))
      places.clear();
  }
  void addRead(const Wave &wave, unsigned lane, uint64_t begin, uint64_t end);
  void addReads(const Wave &wave, const Access &access);
  void addWrites(const Wave &wave, const Access &access);

  Footprint &footprint;
  bool anyStoreReleases;
  bool hasAcquired = false;
  /// An index into the footprint's reads, by instruction and page.
  llvm::DenseMap<std::pair<const Instruction *, uint64_t>, unsigned> places;
};
} // namespace

void FootprintRecorder::addRead(const Wave &wave, unsigned lane, uint64_t begin,
                                uint64_t end) {
  for (GlobalReads *reads = nullptr; begin < end; begin = (begin | 63) + 1) {
    uint64_t page = begin / kRacePageBytes;
    if (!reads || reads->page != page) {
      auto [place, isNew] =
          places.try_emplace({wave.current, page}, footprint.reads.size());
      if (isNew)
        footprint.reads.push_back({getSite(wave, lane), page, {}});
      reads = &footprint.reads[place->second];
    }
    reads->bytes[begin % kRacePageBytes / 64] |=
        lowBits(std::min<uint64_t>(end - begin, 64)) << begin % 64;
  }
}

void FootprintRecorder::addReads(const Wave &wave, const Access &access) {
  uint64_t begin = 0, end = 0;
  unsigned first = 0;
  forEachLane(access.lanes, [&](unsigned lane) {
    uint64_t address = access.addresses[lane];
    if (address < begin || address > end) {
      addRead(wave, first, begin, end);
      begin = end = address;
      first = lane;
    }
    end = std::max(end, address + access.sizes[lane]);
  });
  addRead(wave, first, begin, end);
}

void FootprintRecorder::addWrites(const Wave &wave, const Access &access) {
  GlobalWrite *run = nullptr;
  forEachLane(access.lanes, [&](unsigned lane) {
    uint64_t address = access.addresses[lane];
    if (!run || address != run->address + run->size ||
        run->size != (lane - run->site.firstLane) * access.width)
      run = &footprint.writes.emplace_back(
          GlobalWrite{getSite(wave, lane), address, 0, uint8_t(access.width),
                      access.kind == AccessKind::Atomic});
    run->size += access.sizes[lane];
  });
}

void FootprintRecorder::onAccess(Wave &wave, const Access &access) {
  if (access.space != Space::Global || !access.lanes || access.isReadOnly)
    return;
  const Instruction &instruction = *wave.current;
  if (access.kind == AccessKind::Load) {
    if (instruction.isCoherent)
      acquire();
    else
      addReads(wave, access);
    return;
  }
  bool isAtomic = access.kind == AccessKind::Atomic;
  if (isAtomic && !instruction.writes.empty())
    acquire();
  addWrites(wave, access);
  footprint.releases += isAtomic || instruction.isCoherent || anyStoreReleases;
}

void FootprintRecorder::onScalarLoad(Wave &wave, uint64_t address,
                                     unsigned size) {
  if (wave.current->isCoherent)
    acquire();
  else
    addRead(wave, firstLane(wave.getExec()), address, address + size);
}

std::unique_ptr<Observer>
ck::sim::createFootprintRecorder(const Launch &launch, Footprint &footprint) {
  return std::make_unique<FootprintRecorder>(launch, footprint);
}

//===----------------------------------------------------------------------===//
// Between workgroups
//===----------------------------------------------------------------------===//

GlobalRaceDetector::Page &GlobalRaceDetector::getPage(uint64_t index) {
  std::unique_ptr<Page> &page = pages[index];
  if (!page)
    page = std::make_unique<Page>();
  return *page;
}

static bool contains(const PageBits &bytes, unsigned offset) {
  return bytes[offset / 64] >> offset % 64 & 1;
}

std::optional<Finding> GlobalRaceDetector::check(Dim3 workgroup,
                                                 const GlobalReads &reads) {
  const Page &page = getPage(reads.page);
  const AccessSite &site = reads.site;
  for (unsigned offset = 0; page.writers && offset < kRacePageBytes; ++offset) {
    if (!reads.bytes[offset / 64])
      offset |= 63;
    Writer writer = (*page.writers)[offset];
    if (!contains(reads.bytes, offset) || !writer.number ||
        (writer.released && site.followsAcquire) ||
        (writer.usedOnlyAtomics && comparesAndSwaps))
      continue;
    return Finding{Fault::GlobalRace,
                   workgroup,
                   site.wave,
                   site.firstLane,
                   reads.page * kRacePageBytes + offset,
                   site.instruction,
                   "reads memory that workgroup " +
                       formatId(writers[writer.number - 1]) +
                       " writes, with nothing to order the two"};
  }
  return std::nullopt;
}

std::optional<Finding> GlobalRaceDetector::add(Dim3 workgroup,
                                               const GlobalWrite &write,
                                               bool released) {
  const AccessSite &site = write.site;
  Page *page = nullptr;
  for (uint64_t address = write.address; address < write.address + write.size;
       ++address) {
    auto report = [&](const std::string &message) {
      unsigned lane =
          site.firstLane + (address - write.address) / write.laneBytes;
      return Finding{Fault::GlobalRace,
                     workgroup,
                     site.wave,
                     lane,
                     address,
                     site.instruction,
                     "writes memory that " + message};
    };
    unsigned offset = address % kRacePageBytes;
    if (!page || !offset) {
      page = &getPage(address / kRacePageBytes);
      if (!page->writers)
        page->writers = std::make_unique<std::array<Writer, kRacePageBytes>>();
    }
    // Most writes are to bytes that nothing else has used.
    if (address == write.address && offset + write.size <= kRacePageBytes) {
      llvm::MutableArrayRef<Writer> run(&(*page->writers)[offset], write.size);
      uint32_t used = page->isRead;
      for (Writer writer : run)
        used |= writer.number;
      if (!used) {
        llvm::fill(run,
                   Writer{uint32_t(writers.size()), write.isAtomic, released});
        break;
      }
    }
    Writer &writer = (*page->writers)[offset];
    bool isOwn = writer.number == writers.size();
    if (writer.number && !isOwn &&
        !(writer.usedOnlyAtomics && write.isAtomic) &&
        !(writer.released && site.followsAcquire))
      return report("workgroup " + formatId(writers[writer.number - 1]) +
                    " writes too, and not both use atomics");
    if (contains(site.followsAcquire ? page->unreleased : page->read, offset) &&
        !(write.isAtomic && comparesAndSwaps))
      return report(
          "an earlier workgroup reads, with nothing to order the two");
    writer = {uint32_t(writers.size()),
              write.isAtomic && (!isOwn || writer.usedOnlyAtomics), released};
  }
  return std::nullopt;
}

std::optional<Finding> GlobalRaceDetector::add(Dim3 workgroup,
                                               const Footprint &footprint) {
  for (const GlobalReads &reads : footprint.reads)
    if (std::optional<Finding> race = check(workgroup, reads))
      return race;
  if (!footprint.writes.empty())
    writers.push_back(workgroup);
  for (const GlobalWrite &write : footprint.writes)
    if (std::optional<Finding> race =
            add(workgroup, write, footprint.isReleased(write.site)))
      return race;
  for (const GlobalReads &reads : footprint.reads) {
    Page &page = getPage(reads.page);
    page.isRead = true;
    for (auto [bytes, read, unreleased] :
         llvm::zip_equal(reads.bytes, page.read, page.unreleased)) {
      read |= bytes;
      unreleased |= footprint.isReleased(reads.site) ? 0 : bytes;
    }
  }
  return std::nullopt;
}
