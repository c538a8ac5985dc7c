//===- Memory.h - The device's global memory --------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_MEMORY_H
#define CK_SIMULATOR_MEMORY_H

#include "Support.h"

#include "llvm/Support/Memory.h"

#include <atomic>
#include <map>
#include <memory>
#include <mutex>

namespace ck::sim {

/// A set of byte offsets that takes memory only where it has members. `insert`
/// and the queries may run concurrently.
class ByteSet {
public:
  explicit ByteSet(uint64_t limit);

  void insert(uint64_t begin, uint64_t end);
  void erase(uint64_t begin, uint64_t end);
  void clear();

  /// Returns the first offset in [begin, end) whose membership is `member`, or
  /// else `end`.
  uint64_t find(uint64_t begin, uint64_t end, bool member) const;

  /// One for all sets, so that a fork can wait until none is growing.
  static inline std::mutex growthMutex;

private:
  static constexpr uint64_t kPageBytes = 16 << 10;
  static constexpr uint64_t kDirectoryPages = 1024;
  using Word = std::atomic<uint64_t>;
  using Page = std::array<Word, kPageBytes / 64>;
  using Directory = std::array<std::atomic<Page *>, kDirectoryPages>;

  Page *findPage(uint64_t offset) const;
  Page &getOrCreatePage(uint64_t offset);

  std::vector<std::atomic<Directory *>> root;
  std::vector<std::unique_ptr<Directory>> directories;
  std::vector<std::unique_ptr<Page>> pages;
};

/// A range of device addresses, and the host memory behind it.
class Allocation {
public:
  Allocation(uint64_t address, uint8_t *host, uint64_t size)
      : address(address), size(size), host(host), writtenByKernels(size),
        writtenByHost(size) {}

  const uint64_t address;
  const uint64_t size;
  bool readOnly = false;

  bool contains(uint64_t at, uint64_t bytes) const {
    return at - address < size && bytes <= size - (at - address);
  }
  uint8_t *getHostPointer(uint64_t at) const { return host + (at - address); }

  bool isWhollyDefined() const { return allDefined; }
  /// Whether something has written every one of these bytes.
  bool isDefined(uint64_t at, uint64_t bytes) const {
    return allDefined || findDefinedness(at, at + bytes, false) == at + bytes;
  }
  /// Returns the first address in [begin, end) that is, or is not, defined.
  uint64_t findDefinedness(uint64_t begin, uint64_t end, bool defined) const;
  /// Returns the first address in [begin, end) that kernels have, or have not,
  /// written.
  uint64_t findKernelWrite(uint64_t begin, uint64_t end, bool written) const;

  void noteKernelWrite(uint64_t at, uint64_t bytes) {
    writtenByKernels.insert(at - address, at - address + bytes);
  }
  void noteHostWrite(uint64_t at, uint64_t bytes);
  /// Notes that the host copied undefined bytes here.
  void noteUndefined(uint64_t at, uint64_t bytes);
  void forgetWrites();

private:
  friend class AddressSpace;

  uint8_t *host;
  llvm::sys::OwningMemoryBlock storage;
  bool allDefined = false;
  ByteSet writtenByKernels;
  ByteSet writtenByHost;
};

/// The device's allocations. They lie far apart, at addresses that no host
/// pointer has, so a wild offset never lands in a neighbour. Only memory that
/// HIP shares with the host keeps its host address.
class AddressSpace {
public:
  /// Makes an allocation that takes host memory as it is touched. These three
  /// functions return null if there is no room.
  Allocation *allocate(uint64_t size);
  /// Makes an allocation of the caller's memory.
  Allocation *map(void *host, uint64_t size);
  /// Makes an allocation whose device and host addresses are equal: of the
  /// caller's memory, or of new memory if `host` is null.
  Allocation *share(void *host, uint64_t size);

  /// Frees the allocation that starts at `address`, if there is one.
  bool release(uint64_t address) { return allocations.erase(address); }
  /// Frees every allocation but those that start at `kept`.
  void releaseAllBut(ArrayRef<uint64_t> kept) {
    std::erase_if(allocations, [&](const auto &entry) {
      return !llvm::is_contained(kept, entry.first);
    });
  }

  /// Returns the allocation that holds `address`, or null.
  Allocation *find(uint64_t address) const;
  /// Says where `address` is, from the nearest allocation.
  std::string describe(uint64_t address) const;

  static bool isDeviceOnly(uint64_t address) { return address >> 47 == 1; }
  /// Addresses have 48 bits, which a kernel may extend with their sign.
  static uint64_t dropSignExtension(uint64_t address) {
    return int64_t(address) >> 47 == -1 ? address & lowBits(48) : address;
  }

private:
  Allocation *insert(uint64_t address, void *host, uint64_t size);
  Allocation *place(void *host, uint64_t size);

  std::map<uint64_t, Allocation> allocations;
};

} // namespace ck::sim

#endif // CK_SIMULATOR_MEMORY_H
