//===- Pool.cpp - HIP's memory pools --------------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "HIP/Device.h"

using namespace ck::sim;

namespace {
/// HIP's `hipMemPoolAttr`. The three before these are policies for reuse.
enum Attribute { ReleaseThreshold = 4, Reserved, MostReserved, Used, MostUsed };
} // namespace

bool Device::release(uint64_t address) {
  auto forget = [&](MemoryPool &pool) {
    if (auto entry = pool.allocations.extract(address))
      pool.usedBytes -= entry.mapped();
  };
  forget(defaultPool);
  for (const std::unique_ptr<MemoryPool> &pool : pools.getAll())
    forget(*pool);
  return memory.release(address);
}

static int withPool(MemoryPool *pool,
                    llvm::function_ref<Status(Device &)> body) {
  return withChip([&](Device &device) {
    return pool == &device.defaultPool || device.pools.find(pool)
               ? body(device)
               : InvalidValue;
  });
}

/// During capture too, the memory is allocated at once, and only once.
static Status allocate(Device &device, MemoryPool &pool, void **pointer,
                       size_t size, Stream *stream) {
  if (!device.isStream(stream))
    return InvalidHandle;
  if (Status status = give(pointer, nullptr); status || !size)
    return status;
  Allocation *allocation =
      size <= Device::kMemoryBytes ? device.memory.allocate(size) : nullptr;
  if (!allocation)
    return OutOfMemory;
  pool.allocations[allocation->address] = size;
  pool.usedBytes += size;
  pool.mostUsedBytes = std::max(pool.mostUsedBytes, pool.usedBytes);
  return give(pointer, toPointer(allocation->address));
}

extern "C" {

int hipFree(void *pointer);

int hipMemPoolCreate(MemoryPool **pool, const void *properties) {
  return withChip([&](Device &device) {
    return pool && properties
               ? give(pool, device.pools.add(std::make_unique<MemoryPool>()))
               : InvalidValue;
  });
}

/// Its allocations stay until they are freed.
int hipMemPoolDestroy(MemoryPool *pool) {
  return withChip([&](Device &device) {
    if (device.currentPool == pool)
      device.currentPool = &device.defaultPool;
    return device.pools.destroy(pool) ? InvalidValue : Success;
  });
}

int hipDeviceGetDefaultMemPool(MemoryPool **pool, int ordinal) {
  return withChip([&](Device &device) {
    return ordinal ? InvalidDevice : give(pool, &device.defaultPool);
  });
}
int hipDeviceGetMemPool(MemoryPool **pool, int ordinal) {
  return withChip([&](Device &device) {
    return ordinal ? InvalidDevice : give(pool, device.currentPool);
  });
}
int hipDeviceSetMemPool(int ordinal, MemoryPool *pool) {
  return withPool(pool, [&](Device &device) {
    return ordinal ? InvalidDevice : give(&device.currentPool, pool);
  });
}

int hipMemPoolGetAttribute(MemoryPool *pool, int attribute, void *value) {
  return withPool(pool, [&](Device &) {
    if (attribute < 1 || attribute > MostUsed)
      return InvalidValue;
    if (attribute < ReleaseThreshold)
      return give(static_cast<int *>(value),
                  pool->reusePolicies[attribute - 1]);
    auto *bytes = static_cast<uint64_t *>(value);
    if (attribute == ReleaseThreshold)
      return give(bytes, pool->releaseThreshold);
    return give(bytes, attribute == Reserved || attribute == Used
                           ? pool->usedBytes
                           : pool->mostUsedBytes);
  });
}

int hipMemPoolSetAttribute(MemoryPool *pool, int attribute, const void *value) {
  return withPool(pool, [&](Device &) {
    if (!value || attribute < 1)
      return InvalidValue;
    if (attribute < ReleaseThreshold)
      return give(&pool->reusePolicies[attribute - 1],
                  *static_cast<const int *>(value));
    uint64_t bytes = *static_cast<const uint64_t *>(value);
    if (attribute == ReleaseThreshold)
      return give(&pool->releaseThreshold, bytes);
    bool resetsMost =
        (attribute == MostReserved || attribute == MostUsed) && !bytes;
    return resetsMost ? give(&pool->mostUsedBytes, pool->usedBytes)
                      : InvalidValue;
  });
}

int hipMemPoolTrimTo(MemoryPool *pool, size_t bytesToKeep) {
  return withPool(pool, [](Device &) { return Success; });
}

int hipMallocFromPoolAsync(void **pointer, size_t size, MemoryPool *pool,
                           Stream *stream) {
  return withPool(pool, [&](Device &device) {
    return allocate(device, *pool, pointer, size, stream);
  });
}
int hipMallocAsync(void **pointer, size_t size, Stream *stream) {
  return withChip([&](Device &device) {
    return allocate(device, *device.currentPool, pointer, size, stream);
  });
}

int hipFreeAsync(void *pointer, Stream *stream) {
  Graph *graph = nullptr;
  int status = withChip([&](Device &device) {
    if (!device.isStream(stream))
      return InvalidHandle;
    graph = device.getCapture(stream);
    if (!graph || !pointer)
      return Success;
    Allocation *allocation = device.memory.find(uintptr_t(pointer));
    if (!allocation || allocation->address != uintptr_t(pointer))
      return InvalidValue;
    // Graphs are destroyed only under the device's lock.
    graph->memory.emplace_back(pointer, [&device](void *address) {
      device.release(uintptr_t(address));
    });
    return Success;
  });
  return status || graph ? status : hipFree(pointer);
}

} // extern "C"
