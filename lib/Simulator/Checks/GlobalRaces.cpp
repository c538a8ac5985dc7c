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

/// These bound the memory that irregular code takes: in a workgroup, and for an
/// allocation. Further reads go into pages at once.
constexpr size_t kMaxStridedReads = 1 << 10, kMaxDeferredReads = 1 << 16;

namespace {
/// Sorts reads by instruction and page.
class ReadCollector {
public:
  explicit ReadCollector(std::vector<GlobalReads> &reads) : reads(reads) {}

  void add(AccessSite site, uint64_t begin, uint64_t end);
  /// `getRange` gives the bytes of a lane.
  template <typename Getter>
  void add(AccessSite site, LaneMask lanes, Getter getRange);
  void add(const StridedReads &strided);
  /// Later reads will not join those that came before.
  void separate() { places.clear(); }

private:
  std::vector<GlobalReads> &reads;
  /// An index into `reads`, by instruction and page.
  llvm::DenseMap<std::pair<const Instruction *, uint64_t>, unsigned> places;
};

class FootprintRecorder final : public Observer {
public:
  FootprintRecorder(const Launch &launch, Footprint &footprint)
      : footprint(footprint), reads(footprint.reads),
        anyStoreReleases(!launch.getChip().architecture.marksCoherentStores) {}

  void beginWorkgroup() override {
    hasAcquired = false;
    reads.separate();
    latest.clear();
  }
  void onAccess(Wave &wave, const Access &access) override;
  void onScalarLoad(Wave &wave, uint64_t address, unsigned size) override;

private:
  AccessSite getSite(const Wave &wave, unsigned lane) const {
    return {wave.current, footprint.releases, uint8_t(wave.index),
            uint8_t(lane), hasAcquired};
  }
  void acquire() {
    if (!std::exchange(hasAcquired, true))
      reads.separate();
  }
  bool addStridedRead(const Wave &wave, const Access &access);
  void addReads(const Wave &wave, const Access &access);
  void addWrites(const Wave &wave, const Access &access);

  Footprint &footprint;
  ReadCollector reads;
  bool anyStoreReleases;
  bool hasAcquired = false;
  /// An index into the footprint's strided reads, by instruction and wave.
  llvm::DenseMap<std::pair<const Instruction *, unsigned>, unsigned> latest;
};
} // namespace

void ReadCollector::add(AccessSite site, uint64_t begin, uint64_t end) {
  for (GlobalReads *entry = nullptr; begin < end; begin = (begin | 63) + 1) {
    uint64_t page = begin / kRacePageBytes;
    if (!entry || entry->page != page) {
      auto [place, isNew] =
          places.try_emplace({site.instruction, page}, reads.size());
      if (isNew)
        reads.push_back({site, page, {}});
      entry = &reads[place->second];
    }
    entry->bytes[begin % kRacePageBytes / 64] |=
        lowBits(std::min<uint64_t>(end - begin, 64)) << begin % 64;
  }
}

template <typename Getter>
void ReadCollector::add(AccessSite site, LaneMask lanes, Getter getRange) {
  uint64_t begin = 0, end = 0;
  forEachLane(lanes, [&](unsigned lane) {
    auto [address, size] = getRange(lane);
    if (address < begin || address > end) {
      add(site, begin, end);
      begin = end = address;
      site.firstLane = lane;
    }
    end = std::max(end, address + size);
  });
  add(site, begin, end);
}

void ReadCollector::add(const StridedReads &strided) {
  separate();
  for (uint64_t step = 0; step < (strided.stride ? strided.count : 1); ++step)
    add(strided.site, strided.lanes, [&](unsigned lane) {
      return std::pair(strided.addresses[lane] + step * strided.stride,
                       strided.width);
    });
}

/// Whether each lane's address lies `distance` bytes after the first load's.
[[gnu::always_inline]] static inline bool
isShifted(const StridedReads &strided,
          const std::array<uint64_t, kMaxLanes> &addresses, uint64_t distance) {
  uint64_t differs = 0;
  for (uint64_t lane = 0; lane < kMaxLanes; ++lane)
    differs |= (addresses[lane] - strided.addresses[lane] - distance) &
               -(strided.lanes >> lane & 1);
  return !differs;
}

bool FootprintRecorder::addStridedRead(const Wave &wave, const Access &access) {
  std::vector<StridedReads> &all = footprint.stridedReads;
  unsigned lane = firstLane(access.lanes);
  std::pair key(wave.current, unsigned(wave.index));
  if (auto place = latest.find(key); place != latest.end()) {
    StridedReads &last = all[place->second];
    uint64_t stride = last.count > 1
                          ? last.stride
                          : access.addresses[lane] - last.addresses[lane];
    if (last.allocation == access.allocation && last.lanes == access.lanes &&
        last.width == access.width &&
        last.site.releases == footprint.releases &&
        last.site.followsAcquire == hasAcquired &&
        Vectorized<isShifted>::call(last, access.addresses,
                                    last.count * stride)) {
      last.stride = stride;
      ++last.count;
      return true;
    }
  }
  if (all.size() == kMaxStridedReads)
    return false;
  latest[key] = all.size();
  all.push_back({getSite(wave, lane), access.allocation, access.lanes,
                 access.width, access.addresses});
  return true;
}

void FootprintRecorder::addReads(const Wave &wave, const Access &access) {
  if (access.allocation && addStridedRead(wave, access))
    return;
  reads.add(getSite(wave, 0), access.lanes, [&](unsigned lane) {
    return std::pair(access.addresses[lane], access.sizes[lane]);
  });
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
  if (access.space != Space::Global || !access.lanes ||
      (access.allocation && access.allocation->readOnly))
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
    reads.add(getSite(wave, firstLane(wave.getExec())), address,
              address + size);
}

std::unique_ptr<Observer>
ck::sim::createFootprintRecorder(const Launch &launch, Footprint &footprint) {
  return std::make_unique<FootprintRecorder>(launch, footprint);
}

//===----------------------------------------------------------------------===//
// Between workgroups
//===----------------------------------------------------------------------===//

GlobalRaceDetector::GlobalRaceDetector(const Launch &launch)
    : memory(launch.memory),
      comparesAndSwaps(launch.kernel.program->comparesAndSwaps) {}

GlobalRaceDetector::Page &GlobalRaceDetector::getPage(uint64_t index) {
  std::unique_ptr<Page> &page = pages[index];
  if (!page)
    page = std::make_unique<Page>();
  return *page;
}

bool GlobalRaceDetector::Page::add(Run run) {
  constexpr size_t kMaxRuns = 64;
  auto overlaps = [&](Run other) {
    return run.begin < other.end && other.begin < run.end;
  };
  if (writers || isRead || runs.size() == kMaxRuns ||
      llvm::any_of(runs, overlaps))
    return false;
  if (!runs.empty() && runs.back().end == run.begin &&
      runs.back().writer == run.writer)
    runs.back().end = run.end;
  else
    runs.push_back(run);
  return true;
}

void GlobalRaceDetector::Page::expand() {
  if (!writers)
    writers = std::make_unique<std::array<Writer, kRacePageBytes>>();
  for (Run run : std::exchange(runs, {}))
    std::fill(writers->begin() + run.begin, writers->begin() + run.end,
              run.writer);
}

static bool contains(const PageBits &bytes, unsigned offset) {
  return bytes[offset / 64] >> offset % 64 & 1;
}

std::optional<Finding> GlobalRaceDetector::check(Dim3 workgroup,
                                                 const GlobalReads &reads) {
  Page &page = getPage(reads.page);
  if (!page.runs.empty())
    page.expand();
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
      uint16_t end = std::min(offset + write.address + write.size - address,
                              kRacePageBytes);
      if (page->add({uint16_t(offset),
                     end,
                     {uint32_t(writers.size()), write.isAtomic, released}})) {
        address += end - offset - 1;
        continue;
      }
      page->expand();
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

void GlobalRaceDetector::add(const GlobalReads &reads, bool released) {
  Page &page = getPage(reads.page);
  page.isRead = true;
  for (auto [bytes, read, unreleased] :
       llvm::zip_equal(reads.bytes, page.read, page.unreleased)) {
    read |= bytes;
    unreleased |= released ? 0 : bytes;
  }
}

void GlobalRaceDetector::defer(const StridedReads &strided, bool released) {
  if (deferred[strided.allocation].size() == kMaxDeferredReads)
    settle(strided.allocation);
  std::shared_ptr<const StridedReads> &like = latest[strided.site.instruction];
  unsigned lane = strided.site.firstLane;
  auto getShift = [&] {
    return strided.addresses[lane] - like->addresses[lane];
  };
  if (!like || like->lanes != strided.lanes || like->width != strided.width ||
      !Vectorized<isShifted>::call(*like, strided.addresses, getShift()))
    like = std::make_shared<StridedReads>(strided);
  deferred[strided.allocation].push_back(
      {like, getShift(), strided.stride, strided.count, released});
}

void GlobalRaceDetector::settle(const Allocation *allocation) {
  std::vector<GlobalReads> reads;
  ReadCollector collector(reads);
  for (const Deferred &entry : std::exchange(deferred[allocation], {})) {
    StridedReads strided = *entry.like;
    for (uint64_t &address : strided.addresses)
      address += entry.shift;
    strided.stride = entry.stride;
    strided.count = entry.count;
    reads.clear();
    collector.add(strided);
    for (const GlobalReads &page : reads)
      add(page, entry.released);
  }
}

std::optional<Finding> GlobalRaceDetector::add(Dim3 workgroup,
                                               Footprint &footprint) {
  const Allocation *allocation = nullptr;
  for (const GlobalWrite &write : footprint.writes) {
    if (allocation && write.address - allocation->address < allocation->size)
      continue;
    allocation = memory.find(write.address);
    if (written.insert(allocation).second)
      settle(allocation);
  }
  ReadCollector collector(footprint.reads);
  for (const StridedReads &strided : footprint.stridedReads) {
    if (written.contains(strided.allocation))
      collector.add(strided);
    else
      defer(strided, footprint.isReleased(strided.site));
  }

  for (const GlobalReads &reads : footprint.reads)
    if (std::optional<Finding> race = check(workgroup, reads))
      return race;
  if (!footprint.writes.empty())
    writers.push_back(workgroup);
  for (const GlobalWrite &write : footprint.writes)
    if (std::optional<Finding> race =
            add(workgroup, write, footprint.isReleased(write.site)))
      return race;
  for (const GlobalReads &reads : footprint.reads)
    add(reads, footprint.isReleased(reads.site));
  return std::nullopt;
}
