//===- Memory.cpp - HIP's memory functions --------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "HIP/Work.h"

using namespace ck::sim;

namespace {
/// Bytes that a copy or a fill names: the device's, or plain host memory.
struct Span {
  uint8_t *host;
  uint64_t address;
  Allocation *allocation;

  void advance(size_t bytes) {
    host += bytes;
    address += bytes;
  }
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

static std::optional<Span> findRows(Device &device, Rows rows, size_t width,
                                    size_t height) {
  if (height > 1 && width > rows.pitch)
    return std::nullopt;
  return findSpan(device, rows.start,
                  llvm::SaturatingMultiplyAdd(rows.pitch, height - 1, width));
}

Work ck::sim::makeCopy(Rows to, Rows from, size_t width, size_t height) {
  auto copy = [=](Device &device) {
    if (!width || !height)
      return Success;
    std::optional<Span> target = findRows(device, to, width, height);
    std::optional<Span> source = findRows(device, from, width, height);
    if (!target || !source)
      return InvalidValue;
    for (size_t row = 0; row < height;
         ++row, target->advance(to.pitch), source->advance(from.pitch)) {
      memmove(target->host, source->host, width);
      if (target->allocation)
        copyDefinedness(*target, *source, width);
    }
    return Success;
  };
  return [copy] { return withChip(copy); };
}

Work ck::sim::makeFill(Rows to, uint32_t value, unsigned elementSize,
                       size_t width, size_t height) {
  auto fill = [=](Device &device) {
    if (!width || !height)
      return Success;
    size_t size = llvm::SaturatingMultiply<size_t>(width, elementSize);
    std::optional<Span> target = findRows(device, to, size, height);
    if (!target || !target->allocation)
      return InvalidValue;
    for (size_t row = 0; row < height; ++row, target->advance(to.pitch)) {
      memcpy(target->host, &value, elementSize);
      for (size_t done = elementSize; done < size; done *= 2)
        memcpy(target->host + done, target->host, std::min(done, size - done));
      target->allocation->noteHostWrite(target->address, size);
    }
    return Success;
  };
  return [fill] { return withChip(fill); };
}

static int copy(void *to, const void *from, size_t size, Stream *stream) {
  return submit(stream, makeCopy({to}, {from}, size));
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
int hipHostAlloc(void **pointer, size_t size, unsigned flags) {
  return hipHostMalloc(pointer, size, flags);
}
int hipMallocHost(void **pointer, size_t size) {
  return hipHostMalloc(pointer, size, 0);
}
int hipExtMallocWithFlags(void **pointer, size_t size, unsigned flags) {
  return hipMalloc(pointer, size);
}
int hipMallocPitch(void **pointer, size_t *pitch, size_t width, size_t height) {
  size_t padded = std::max<size_t>(llvm::alignTo(width, 256), width);
  int status = give(pitch, padded);
  return status ? status
                : hipMalloc(pointer, llvm::SaturatingMultiply(padded, height));
}

int hipFree(void *pointer) {
  return withDevice([&](Device &device) {
    auto address = uintptr_t(pointer);
    // A module's memory goes only with the module.
    for (const std::unique_ptr<CodeObject> &module : device.modules.getAll())
      if (module->getAddress() == address)
        return InvalidValue;
    return !pointer || device.release(address) ? Success : InvalidValue;
  });
}
int hipHostFree(void *pointer) { return hipFree(pointer); }
int hipFreeHost(void *pointer) { return hipFree(pointer); }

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

int hipMemcpy2DAsync(void *to, size_t toPitch, const void *from,
                     size_t fromPitch, size_t width, size_t height, int kind,
                     Stream *stream) {
  return submit(stream,
                makeCopy({to, toPitch}, {from, fromPitch}, width, height));
}
int hipMemcpy2D(void *to, size_t toPitch, const void *from, size_t fromPitch,
                size_t width, size_t height, int kind) {
  return makeCopy({to, toPitch}, {from, fromPitch}, width, height)();
}
int hipMemset2DAsync(void *to, size_t pitch, int value, size_t width,
                     size_t height, Stream *stream) {
  return submit(stream, makeFill({to, pitch}, value, 1, width, height));
}
int hipMemset2D(void *to, size_t pitch, int value, size_t width,
                size_t height) {
  return makeFill({to, pitch}, value, 1, width, height)();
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
    return makeFill({to}, value, sizeof(Element), count)();                    \
  }                                                                            \
  int name##Async(void *to, Parameter value, size_t count, Stream *stream) {   \
    return submit(stream, makeFill({to}, value, sizeof(Element), count));      \
  }
CK_SIM_DEFINE_FILL(hipMemset, int, uint8_t)
CK_SIM_DEFINE_FILL(hipMemsetD8, uint8_t, uint8_t)
CK_SIM_DEFINE_FILL(hipMemsetD16, uint16_t, uint16_t)
CK_SIM_DEFINE_FILL(hipMemsetD32, int, uint32_t)

} // extern "C"
