//===- Transfer.cpp - Moving data to and from memory ----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Semantics/Transfer.h"
#include "Checks/Definedness.h"
#include "Workgroup.h"

using namespace ck::sim;

/// Calls `function` with `width` as a constant, so that copies are inlined.
template <typename Function>
[[gnu::always_inline]] static inline void withWidth(unsigned width,
                                                    Function function) {
  switch (width) {
  case 1:
    return function(std::integral_constant<unsigned, 1>());
  case 2:
    return function(std::integral_constant<unsigned, 2>());
  case 4:
    return function(std::integral_constant<unsigned, 4>());
  case 8:
    return function(std::integral_constant<unsigned, 8>());
  case 12:
    return function(std::integral_constant<unsigned, 12>());
  case 16:
    return function(std::integral_constant<unsigned, 16>());
  default:
    llvm_unreachable("no vector instruction moves that many bytes");
  }
}

static StringRef getVerb(AccessKind kind) {
  return kind == AccessKind::Load ? "reads" : "writes";
}

static void dropLane(Access &access, unsigned lane) {
  access.lanes &= ~(LaneMask(1) << lane);
}

static bool anySet(const U32 *words, unsigned bytes) {
  U32 any = 0;
  for (unsigned at = 0; at < bytes; at += 4)
    any |= words[at / 4];
  return any;
}

static U64 getOperand(const std::array<U32, 4> &words, unsigned first) {
  return words[first] | U64(words[first + 1]) << 32;
}

/// Updates the memory at `target`, and swaps the operand for its old value.
static void applyAtomic(const AtomicOp &op, U8 *target,
                        std::array<U32, 4> &words) {
  U64 old = 0;
  memcpy(&old, target, op.width);
  U64 updated = op.apply(old, getOperand(words, 0), getOperand(words, 2));
  memcpy(target, &updated, op.width);
  memcpy(words.data(), &old, sizeof old);
}

static void checkAtomicAlignment(Wave &wave, const Access &access) {
  forEachLane(wave.group.isChecked() ? access.lanes : 0, [&](unsigned lane) {
    if (access.addresses[lane] % access.width)
      wave.group.report(wave, Fault::Misaligned, lane,
                        "needs an address that is a multiple of " +
                            Twine(access.width),
                        access.addresses[lane]);
  });
}

//===----------------------------------------------------------------------===//
// LDS and scratch
//===----------------------------------------------------------------------===//

namespace {
/// An access to LDS or scratch whose lanes are all within bounds.
class LocalAccess {
public:
  LocalAccess(Wave &wave, Access &access);

  void load(Payload &payload) const;
  void store(const Payload &payload) const;
  void update(const AtomicOp &op, Payload &payload) const;

private:
  size_t getOffset(unsigned lane) const {
    return lane * laneStride + access.addresses[lane];
  }

  bool isKnownDefined() const {
    return memory.undefined.empty() ||
           (access.space == Space::Lds && memory.isKnownDefined(access.end));
  }

  /// Calls `function` with each lane, its offset and the constant width.
  template <typename Function>
  [[gnu::always_inline]] inline void forEachPiece(Function function) const;
  void gather(const std::vector<U8> &from, LaneData &to) const;
  void scatter(const LaneData &from, std::vector<U8> &to) const;

  const Access &access;
  LocalMemory &memory;
  size_t laneStride;
};
} // namespace

/// Returns the least and the greatest address of the active lanes.
[[gnu::always_inline]] static inline std::pair<U32, U32>
findExtremes(const Access &access) {
  alignas(32) Row addresses;
  access.narrowAddresses(addresses);
  U32 least = ~0u, greatest = 0;
  forEachHalf(access.lanes, [&](size_t base, U32 half) {
    for (size_t lane = 0; lane < 32; ++lane) {
      U32 active = -(half >> U32(lane) & 1);
      U32 address = addresses[base + lane];
      least = std::min(least, address | ~active);
      greatest = std::max(greatest, address & active);
    }
  });
  return {least, greatest};
}

LocalAccess::LocalAccess(Wave &wave, Access &access)
    : access(access),
      memory(access.space == Space::Lds ? wave.group.lds : wave.scratch),
      laneStride(access.space == Space::Lds ? 0
                                            : memory.bytes.size() / wave.size) {
  bool isLds = access.space == Space::Lds;
  U64 size = isLds ? memory.bytes.size() : laneStride;
  auto [least, greatest] = Vectorized<findExtremes>::call(access);
  access.begin = least;
  access.end = std::min(U64(greatest) + access.width, size);
  // The hardware ignores lanes that are out of bounds.
  if (U64(greatest) + access.width > size) {
    forEachLane(access.lanes, [&](unsigned lane) {
      if (access.addresses[lane] + access.width <= size)
        return;
      dropLane(access, lane);
      bool isMasked = isLds && access.kind == AccessKind::Store &&
                      isMaskedLdsAddress(access.addresses[lane]);
      if (wave.group.isChecked() && !isMasked)
        wave.group.report(wave, Fault::OutOfBounds, lane,
                          getVerb(access.kind) + " " + Twine(access.width) +
                              " bytes outside the kernel's " + Twine(size) +
                              " bytes of " + (isLds ? "LDS" : "scratch"),
                          access.addresses[lane]);
    });
  }
  wave.group.notify(wave, access);
}

template <typename Function>
void LocalAccess::forEachPiece(Function function) const {
  withWidth(access.width, [&](auto width) __attribute__((always_inline)) {
    // Copies that the compiler need not load again after every store.
    size_t stride = laneStride;
    const U64 *addresses = access.addresses.data();
    Function local = function;
    if (stride || (access.lanes & (access.lanes + 1)))
      return forEachLane(access.lanes, [&](unsigned lane) {
        local(lane, lane * stride + addresses[lane], width);
      });
    size_t count = std::bit_width(access.lanes);
#pragma GCC unroll 4
    for (size_t lane = 0; lane < count; ++lane)
      local(lane, addresses[lane], width);
  });
}

void LocalAccess::gather(const std::vector<U8> &from, LaneData &to) const {
  forEachPiece([bytes = from.data(), &to](size_t lane, size_t at, auto width) {
    memcpy(to[lane].data(), bytes + at, width);
  });
}

void LocalAccess::scatter(const LaneData &from, std::vector<U8> &to) const {
  forEachPiece([bytes = to.data(), &from](size_t lane, size_t at, auto width) {
    memcpy(bytes + at, from[lane].data(), width);
  });
}

void LocalAccess::load(Payload &payload) const {
  gather(memory.bytes, payload.bits);
  if (isKnownDefined())
    return;
  using Shadow [[gnu::vector_size(16)]] = U64;
  Shadow any = {};
  forEachPiece(
      [&any, bytes = memory.undefined.data()](size_t, size_t at, auto width) {
        Shadow shadow = {};
        memcpy(&shadow, bytes + at, width);
        any |= shadow;
      });
  if (any[0] | any[1])
    gather(memory.undefined, payload.editUndefined());
}

void LocalAccess::store(const Payload &payload) const {
  static constexpr LaneData kAllDefined = {};
  scatter(payload.bits, memory.bytes);
  if (payload.hasUndefined ? memory.undefined.empty() : isKnownDefined())
    return;
  scatter(payload.hasUndefined ? payload.undefined : kAllDefined,
          memory.undefined);
  if (payload.hasUndefined)
    memory.mayBeUndefinedFrom(access.begin);
}

void LocalAccess::update(const AtomicOp &op, Payload &payload) const {
  forEachLane(access.lanes, [&](unsigned lane) {
    applyAtomic(op, &memory.bytes[getOffset(lane)], payload.bits[lane]);
    if (memory.undefined.empty())
      return;
    U8 *shadow = &memory.undefined[getOffset(lane)];
    std::array<U32, 4> &operands = payload.editUndefined()[lane];
    U64 old = 0;
    memcpy(&old, shadow, op.width);
    bool isUndefined = anySet(operands.data(), 16) || (old && !op.ignoresOld);
    memset(shadow, isUndefined ? 0xff : 0, op.width);
    if (isUndefined)
      memory.mayBeUndefinedFrom(access.begin);
    memcpy(operands.data(), &old, sizeof old);
  });
}

//===----------------------------------------------------------------------===//
// Global memory
//===----------------------------------------------------------------------===//

namespace {
/// An access to global memory whose lanes all lie in allocations.
class GlobalAccess {
public:
  GlobalAccess(Wave &wave, Access &access);

  void load(Payload &payload) const;
  void store(const Payload &payload) const;
  void update(const AtomicOp &op, Payload &payload) const;

private:
  Allocation *getAllocation(unsigned lane) const {
    return only ? only : allocations[lane];
  }
  U8 *getHostPointer(unsigned lane) const {
    return getAllocation(lane)->getHostPointer(access.addresses[lane]);
  }
  void checkDefined(const Payload &payload) const;
  void noteWrites() const;

  Wave &wave;
  const Access &access;
  /// Usually one allocation holds all of the access.
  Allocation *only = nullptr;
  std::array<Allocation *, kMaxLanes> allocations;
};
} // namespace

/// Whether every lane's whole width lies within `allocation`.
[[gnu::always_inline]] static inline bool holdsAll(const Allocation &allocation,
                                                   const Access &access) {
  if (allocation.size < access.width)
    return false;
  U64 last = allocation.size - access.width;
  LaneMask outside = 0;
  for (size_t lane = 0; lane < kMaxLanes; ++lane)
    outside |= LaneMask(access.addresses[lane] - allocation.address > last)
               << lane;
  return !(outside & access.lanes);
}

GlobalAccess::GlobalAccess(Wave &wave, Access &access)
    : wave(wave), access(access) {
  Workgroup &group = wave.group;
  auto permits = [&](const Allocation *allocation) {
    return allocation &&
           (!allocation->readOnly || access.kind == AccessKind::Load);
  };
  if (access.lanes && !access.clippedLanes)
    only = group.findAllocation(access.addresses[firstLane(access.lanes)], 1);
  if (!permits(only) || !Vectorized<holdsAll>::call(*only, access))
    only = nullptr;

  forEachLane(only ? 0 : access.lanes, [&](unsigned lane) {
    U64 address = access.addresses[lane];
    Allocation *allocation = group.findAllocation(address, access.sizes[lane]);
    allocations[lane] = allocation;
    if (permits(allocation))
      return;
    dropLane(access, lane);
    Fault fault = allocation ? Fault::ReadOnlyStore : Fault::OutOfBounds;
    if (!group.isReported(wave, fault))
      group.report(wave, fault, lane,
                   getVerb(access.kind) + " " + Twine(access.sizes[lane] + 0) +
                       " bytes at " + group.launch.memory.describe(address) +
                       (allocation ? ", which is read-only" : ""),
                   address);
  });
  access.allocation = only;
  group.notify(wave, access);
}

void GlobalAccess::load(Payload &payload) const {
  if (only) {
    withWidth(access.width, [&](auto width) {
      forEachLane(access.lanes, [&to = payload.bits, &from = access.addresses,
                                 width, start = only->address,
                                 host = only->getHostPointer(only->address)](
                                    unsigned lane) {
        const U8 *source = host + (from[lane] - start);
        memcpy(to[lane].data(), source, width);
        // A loop along a row needs the next line soon.
        __builtin_prefetch(source + 64, /*write=*/0, /*locality=*/2);
      });
    });
  } else {
    forEachLane(access.lanes, [&](unsigned lane) {
      memcpy(payload.bits[lane].data(), getHostPointer(lane),
             access.sizes[lane]);
    });
  }
  if (!wave.group.isChecked() || (only && only->isWhollyDefined()))
    return;
  forEachLane(access.lanes, [&](unsigned lane) {
    U64 address = access.addresses[lane];
    if (getAllocation(lane)->isDefined(address, access.sizes[lane]))
      return;
    auto *shadow = reinterpret_cast<U8 *>(&payload.editUndefined()[lane]);
    for (unsigned at = 0; at < access.sizes[lane]; ++at)
      shadow[at] = getAllocation(lane)->isDefined(address + at, 1) ? 0 : 0xff;
  });
}

void GlobalAccess::checkDefined(const Payload &payload) const {
  forEachLane(payload.hasUndefined ? access.lanes : 0, [&](unsigned lane) {
    unsigned bytes = access.kind == AccessKind::Store ? access.sizes[lane] : 16;
    if (anySet(payload.undefined[lane].data(), bytes))
      wave.group.report(
          wave, Fault::Uninitialized, lane,
          "stores a value that " +
              (payload.undefinedSource
                   ? describeOrigin(wave, *payload.undefinedSource)
                   : "depends on storage that nothing wrote"),
          access.addresses[lane]);
  });
}

void GlobalAccess::noteWrites() const {
  Allocation *allocation = nullptr;
  U64 begin = 0, end = 0;
  forEachLane(access.lanes, [&](unsigned lane) {
    if (getAllocation(lane) != allocation || access.addresses[lane] != end) {
      if (allocation)
        allocation->noteKernelWrite(begin, end - begin);
      allocation = getAllocation(lane);
      begin = end = access.addresses[lane];
    }
    end += access.sizes[lane];
  });
  if (allocation)
    allocation->noteKernelWrite(begin, end - begin);
}

void GlobalAccess::store(const Payload &payload) const {
  checkDefined(payload);
  forEachLane(access.lanes, [&](unsigned lane) {
    memcpy(getHostPointer(lane), payload.bits[lane].data(), access.sizes[lane]);
  });
  noteWrites();
}

void GlobalAccess::update(const AtomicOp &op, Payload &payload) const {
  wave.group.orderAtomics();
  checkDefined(payload);
  payload.hasUndefined = false;
  forEachLane(access.lanes, [&](unsigned lane) {
    U64 address = access.addresses[lane];
    if (wave.group.isChecked() &&
        !getAllocation(lane)->isDefined(address, op.width)) {
      if (!op.ignoresOld)
        wave.group.report(wave, Fault::Uninitialized, lane,
                          "updates memory that nothing wrote", address);
      payload.editUndefined()[lane].fill(~0u);
    }
    applyAtomic(op, getHostPointer(lane), payload.bits[lane]);
  });
  noteWrites();
}

//===----------------------------------------------------------------------===//
// Entry points
//===----------------------------------------------------------------------===//

void ck::sim::load(Wave &wave, Access &access, Payload &payload) {
  if (access.space == Space::Global)
    GlobalAccess(wave, access).load(payload);
  else
    LocalAccess(wave, access).load(payload);
}

void ck::sim::store(Wave &wave, Access &access, const Payload &payload) {
  access.data = &payload.bits;
  if (access.space != Space::Global)
    LocalAccess(wave, access).store(payload);
  else if (wave.group.writesGlobalMemory())
    GlobalAccess(wave, access).store(payload);
}

void ck::sim::copy(Wave &wave, Access &from, Access &to) {
  Payload payload;
  load(wave, from, payload);
  store(wave, to, payload);
}

void ck::sim::update(Wave &wave, Access &access, const AtomicOp &op,
                     Payload &payload) {
  checkAtomicAlignment(wave, access);
  if (access.space != Space::Global)
    LocalAccess(wave, access).update(op, payload);
  else if (wave.group.writesGlobalMemory())
    GlobalAccess(wave, access).update(op, payload);
  else
    GlobalAccess(wave, access).load(payload);
}
