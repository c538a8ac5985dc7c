//===- Memory.cpp - The device's global memory ----------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Memory.h"

#include "llvm/Support/MathExtras.h"

#include <sys/mman.h>

using namespace ck::sim;

//===----------------------------------------------------------------------===//
// ByteSet
//===----------------------------------------------------------------------===//

/// Returns the bits of [begin, end) within the word that holds `begin`.
static uint64_t getWordMask(uint64_t begin, uint64_t end) {
  return lowBits(std::min<uint64_t>(end - begin, 64)) << begin % 64;
}

static uint64_t nextMultiple(uint64_t value, uint64_t step) {
  return (value / step + 1) * step;
}

ByteSet::ByteSet(uint64_t limit)
    : root(limit / kPageBytes / kDirectoryPages + 1) {}

ByteSet::Page *ByteSet::findPage(uint64_t offset) const {
  uint64_t index = offset / kPageBytes;
  Directory *directory = root[index / kDirectoryPages];
  return directory ? (*directory)[index % kDirectoryPages].load() : nullptr;
}

ByteSet::Page &ByteSet::getOrCreatePage(uint64_t offset) {
  if (Page *page = findPage(offset))
    return *page;
  std::scoped_lock lock(growthMutex);
  uint64_t index = offset / kPageBytes;
  std::atomic<Directory *> &directory = root[index / kDirectoryPages];
  if (!directory)
    directory = directories.emplace_back(std::make_unique<Directory>()).get();
  std::atomic<Page *> &page = (*directory)[index % kDirectoryPages];
  if (!page)
    page = pages.emplace_back(std::make_unique<Page>()).get();
  return *page;
}

void ByteSet::insert(uint64_t begin, uint64_t end) {
  for (; begin < end; begin = nextMultiple(begin, 64))
    getOrCreatePage(begin)[begin % kPageBytes / 64] |= getWordMask(begin, end);
}

void ByteSet::erase(uint64_t begin, uint64_t end) {
  for (; (begin = find(begin, end, true)) < end;
       begin = nextMultiple(begin, 64))
    (*findPage(begin))[begin % kPageBytes / 64] &= ~getWordMask(begin, end);
}

void ByteSet::clear() {
  for (std::atomic<Directory *> &directory : root)
    directory = nullptr;
  directories.clear();
  pages.clear();
}

uint64_t ByteSet::find(uint64_t begin, uint64_t end, bool member) const {
  while (begin < end) {
    const Page *page = findPage(begin);
    if (!page) {
      if (!member)
        return begin;
      begin = nextMultiple(begin, kPageBytes);
      continue;
    }
    uint64_t word = (*page)[begin % kPageBytes / 64];
    if (uint64_t found = (member ? word : ~word) & getWordMask(begin, end))
      return begin / 64 * 64 + std::countr_zero(found);
    begin = nextMultiple(begin, 64);
  }
  return end;
}

//===----------------------------------------------------------------------===//
// Allocation
//===----------------------------------------------------------------------===//

uint64_t Allocation::findKernelWrite(uint64_t begin, uint64_t end,
                                     bool written) const {
  return address +
         writtenByKernels.find(begin - address, end - address, written);
}

uint64_t Allocation::findDefinedness(uint64_t begin, uint64_t end,
                                     bool defined) const {
  if (allDefined)
    return defined ? begin : end;
  auto findHostWrite = [&](uint64_t from, bool written) {
    return address + writtenByHost.find(from - address, end - address, written);
  };
  if (defined)
    return findKernelWrite(begin, findHostWrite(begin, true), true);
  while (true) {
    uint64_t candidate = findKernelWrite(begin, end, false);
    begin = findHostWrite(candidate, false);
    if (begin == candidate)
      return begin;
  }
}

void Allocation::noteHostWrite(uint64_t at, uint64_t bytes) {
  if (bytes == size)
    allDefined = true;
  if (!allDefined)
    writtenByHost.insert(at - address, at - address + bytes);
}

void Allocation::noteUndefined(uint64_t at, uint64_t bytes) {
  // The host may write shared memory at any time, unseen.
  if (!AddressSpace::isDeviceOnly(address))
    return;
  if (std::exchange(allDefined, false))
    writtenByHost.insert(0, size);
  writtenByHost.erase(at - address, at - address + bytes);
  writtenByKernels.erase(at - address, at - address + bytes);
}

void Allocation::forgetWrites() {
  allDefined = false;
  writtenByHost.clear();
  writtenByKernels.clear();
}

//===----------------------------------------------------------------------===//
// AddressSpace
//===----------------------------------------------------------------------===//

constexpr uint64_t kFirstDeviceAddress = uint64_t(1) << 47;
constexpr uint64_t kDeviceAddressLimit = uint64_t(1) << 48;
constexpr uint64_t kHostPageBytes = 4096;

/// Reserves zeroed memory, even if there could never be that much at once.
static llvm::sys::OwningMemoryBlock reserve(uint64_t size) {
  void *host = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (host == MAP_FAILED)
    return {};
  return llvm::sys::OwningMemoryBlock({host, size});
}

Allocation *AddressSpace::insert(uint64_t address, void *host, uint64_t size) {
  return &allocations
              .try_emplace(address, address, static_cast<uint8_t *>(host), size)
              .first->second;
}

Allocation *AddressSpace::place(void *host, uint64_t size) {
  if (size >= kFirstDeviceAddress)
    return nullptr;
  // The wider gap exceeds every 32-bit offset.
  for (uint64_t gap : {uint64_t(8) << 30, uint64_t(1) << 20}) {
    uint64_t candidate = kFirstDeviceAddress + gap;
    for (auto next = allocations.lower_bound(kFirstDeviceAddress);
         next != allocations.end() && next->first < candidate + size + gap;
         ++next)
      candidate = llvm::alignTo(next->first + next->second.size + gap, 1 << 20);
    if (candidate + size + gap <= kDeviceAddressLimit)
      return insert(candidate + uintptr_t(host) % kHostPageBytes, host, size);
  }
  return nullptr;
}

Allocation *AddressSpace::allocate(uint64_t size) {
  llvm::sys::OwningMemoryBlock storage = reserve(size);
  Allocation *allocation =
      storage.base() ? place(storage.base(), size) : nullptr;
  if (allocation)
    allocation->storage = std::move(storage);
  return allocation;
}

Allocation *AddressSpace::map(void *host, uint64_t size) {
  Allocation *allocation = place(host, size);
  if (allocation)
    allocation->allDefined = true;
  return allocation;
}

Allocation *AddressSpace::share(void *host, uint64_t size) {
  llvm::sys::OwningMemoryBlock storage;
  if (!host) {
    storage = reserve(size);
    host = storage.base();
  }
  auto address = uintptr_t(host);
  auto next = allocations.lower_bound(address);
  if (!host || size >= kFirstDeviceAddress || find(address) ||
      (next != allocations.end() && next->first < address + size))
    return nullptr;
  Allocation *allocation = insert(address, host, size);
  allocation->storage = std::move(storage);
  allocation->allDefined = true;
  return allocation;
}

Allocation *AddressSpace::find(uint64_t address) const {
  auto next = allocations.upper_bound(address);
  if (next == allocations.begin())
    return nullptr;
  const Allocation &allocation = std::prev(next)->second;
  // An empty allocation is still found by its address.
  bool isInside =
      allocation.contains(address, 1) || allocation.address == address;
  return isInside ? const_cast<Allocation *>(&allocation) : nullptr;
}

std::string AddressSpace::describe(uint64_t address) const {
  const Allocation *nearest = nullptr;
  uint64_t leastDistance = uint64_t(1) << 32;
  for (const auto &[start, allocation] : allocations) {
    uint64_t end = start + allocation.size;
    uint64_t distance =
        address < start ? start - address : address - std::min(address, end);
    if (distance < leastDistance) {
      nearest = &allocation;
      leastDistance = distance;
    }
  }
  if (!nearest)
    return "an address far from any allocation";
  return ("offset " + Twine(int64_t(address - nearest->address)) +
          " of an allocation of " + Twine(nearest->size) + " bytes")
      .str();
}
