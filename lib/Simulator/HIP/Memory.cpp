//===- Memory.cpp - HIP's memory functions --------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "HIP/Device.h"

using namespace ck::sim;

namespace {
/// Bytes that a copy or a fill names: the device's, or plain host memory.
struct Span {
  uint8_t *host;
  uint64_t address;
  Allocation *allocation;
};
} // namespace

static std::optional<Span> findSpan(Device &device, const void *pointer,
                                    size_t size) {
  auto address = uintptr_t(pointer);
  if (Allocation *allocation = device.memory.find(address);
      allocation && allocation->contains(address, size))
    return Span{allocation->getHostPointer(address), address, allocation};
  if (!pointer || AddressSpace::isDeviceOnly(address))
    return std::nullopt;
  return Span{static_cast<uint8_t *>(const_cast<void *>(pointer)), address,
              nullptr};
}

/// Notes which of the bytes that were copied are defined.
static void copyDefinedness(const Span &to, const Span &from, size_t size) {
  SmallVector<std::pair<uint64_t, uint64_t>> undefined;
  uint64_t end = from.address + size;
  for (uint64_t at = from.address; from.allocation && at < end;) {
    uint64_t begin = from.allocation->findDefinedness(at, end, false);
    at = from.allocation->findDefinedness(begin, end, true);
    if (begin < at)
      undefined.emplace_back(begin - from.address, at - begin);
  }
  to.allocation->noteHostWrite(to.address, size);
  for (auto [offset, bytes] : undefined)
    to.allocation->noteUndefined(to.address + offset, bytes);
}

static int copy(void *to, const void *from, size_t size, Stream *stream) {
  return withChip([&](Device &device) {
    if (!device.isStream(stream))
      return InvalidHandle;
    if (!size)
      return Success;
    std::optional<Span> target = findSpan(device, to, size);
    std::optional<Span> source = findSpan(device, from, size);
    if (!target || !source)
      return InvalidValue;
    memmove(target->host, source->host, size);
    if (target->allocation)
      copyDefinedness(*target, *source, size);
    return Success;
  });
}

template <typename T>
static int fill(void *to, T value, size_t count, Stream *stream) {
  return withChip([&](Device &device) {
    if (!device.isStream(stream))
      return InvalidHandle;
    if (!count)
      return Success;
    size_t size = llvm::SaturatingMultiply(count, sizeof value);
    std::optional<Span> target = findSpan(device, to, size);
    if (!target || !target->allocation)
      return InvalidValue;
    for (uint8_t *at = target->host, *end = at + size; at < end;
         at += sizeof value)
      memcpy(at, &value, sizeof value);
    target->allocation->noteHostWrite(target->address, size);
    return Success;
  });
}

static int allocate(void **pointer, size_t size, bool isShared) {
  return withChip([&](Device &device) {
    if (give(pointer, nullptr) != Success)
      return InvalidValue;
    if (!size)
      return Success;
    Allocation *allocation = nullptr;
    if (size <= Device::kMemoryBytes)
      allocation = isShared ? device.memory.share(nullptr, size)
                            : device.memory.allocate(size);
    return allocation ? give(pointer, toPointer(allocation->address))
                      : OutOfMemory;
  });
}

extern "C" {

int hipMalloc(void **pointer, size_t size) {
  return allocate(pointer, size, /*isShared=*/false);
}
int hipHostMalloc(void **pointer, size_t size, unsigned flags) {
  return allocate(pointer, size, /*isShared=*/true);
}
int hipMallocManaged(void **pointer, size_t size, unsigned flags) {
  return allocate(pointer, size, /*isShared=*/true);
}
int hipMallocAsync(void **pointer, size_t size, Stream *stream) {
  return hipMalloc(pointer, size);
}

int hipFree(void *pointer) {
  return withDevice([&](Device &device) {
    auto address = uintptr_t(pointer);
    // A module's memory goes only with the module.
    for (const std::unique_ptr<CodeObject> &module : device.modules.getAll())
      if (module->getAddress() == address)
        return InvalidValue;
    return !pointer || device.memory.release(address) ? Success : InvalidValue;
  });
}
int hipHostFree(void *pointer) { return hipFree(pointer); }
int hipFreeAsync(void *pointer, Stream *stream) { return hipFree(pointer); }

int hipHostRegister(void *host, size_t size, unsigned flags) {
  return withChip([&](Device &device) {
    if (!host || !size || AddressSpace::isDeviceOnly(uintptr_t(host)))
      return InvalidValue;
    return device.memory.share(host, size) ? Success
                                           : HostMemoryAlreadyRegistered;
  });
}

int hipHostUnregister(void *host) {
  return withChip([&](Device &device) {
    auto address = uintptr_t(host);
    return !AddressSpace::isDeviceOnly(address) &&
                   device.memory.release(address)
               ? Success
               : HostMemoryNotRegistered;
  });
}

int hipHostGetDevicePointer(void **pointer, void *host, unsigned flags) {
  return withChip([&](Device &device) {
    return device.memory.find(uintptr_t(host)) ? give(pointer, host)
                                               : InvalidValue;
  });
}

int hipPointerGetAttribute(void *data, int attribute, void *pointer) {
  enum { MemoryType = 2, DevicePointer = 3, HostPointer = 4 };
  enum { DeviceOrdinal = 9, AccessFlags = 16 };
  enum { TypeHost = 1, TypeDevice = 2 };
  return withChip([&](Device &device) {
    auto address = uintptr_t(pointer);
    if (!device.memory.find(address))
      return InvalidValue;
    if (attribute == DevicePointer ||
        (attribute == HostPointer && !AddressSpace::isDeviceOnly(address)))
      return give(static_cast<void **>(data), pointer);
    auto *number = static_cast<int *>(data);
    if (attribute == MemoryType)
      return give(number,
                  AddressSpace::isDeviceOnly(address) ? TypeDevice : TypeHost);
    return attribute == DeviceOrdinal || attribute == AccessFlags
               ? give(number, 0)
               : InvalidValue;
  });
}

int hipMemGetAddressRange(void **base, size_t *size, void *pointer) {
  return withChip([&](Device &device) {
    Allocation *allocation = device.memory.find(uintptr_t(pointer));
    if (!allocation)
      return NotFound;
    give(base, toPointer(allocation->address));
    give(size, allocation->size);
    return Success;
  });
}

int hipMemGetInfo(size_t *free, size_t *total) {
  return withChip([&](Device &) {
    give(free, Device::kMemoryBytes);
    give(total, Device::kMemoryBytes);
    return Success;
  });
}

// An address shows whose memory it is, so the kind of a copy is not needed.
int hipMemcpy(void *to, const void *from, size_t size, int kind) {
  return copy(to, from, size, nullptr);
}
int hipMemcpyAsync(void *to, const void *from, size_t size, int kind,
                   Stream *stream) {
  return copy(to, from, size, stream);
}
int hipMemcpyWithStream(void *to, const void *from, size_t size, int kind,
                        Stream *stream) {
  return copy(to, from, size, stream);
}

#define CK_SIM_DEFINE_COPY(name)                                               \
  int name(void *to, void *from, size_t size) {                                \
    return copy(to, from, size, nullptr);                                      \
  }                                                                            \
  int name##Async(void *to, void *from, size_t size, Stream *stream) {         \
    return copy(to, from, size, stream);                                       \
  }
CK_SIM_DEFINE_COPY(hipMemcpyHtoD)
CK_SIM_DEFINE_COPY(hipMemcpyDtoH)
CK_SIM_DEFINE_COPY(hipMemcpyDtoD)

#define CK_SIM_DEFINE_FILL(name, Parameter, Element)                           \
  int name(void *to, Parameter value, size_t count) {                          \
    return fill<Element>(to, value, count, nullptr);                           \
  }                                                                            \
  int name##Async(void *to, Parameter value, size_t count, Stream *stream) {   \
    return fill<Element>(to, value, count, stream);                            \
  }
CK_SIM_DEFINE_FILL(hipMemset, int, uint8_t)
CK_SIM_DEFINE_FILL(hipMemsetD8, uint8_t, uint8_t)
CK_SIM_DEFINE_FILL(hipMemsetD16, uint16_t, uint16_t)
CK_SIM_DEFINE_FILL(hipMemsetD32, int, uint32_t)

} // extern "C"
