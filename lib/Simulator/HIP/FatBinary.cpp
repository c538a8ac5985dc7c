//===- FatBinary.cpp - Kernels and variables that a program embeds --------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// A HIP compiler makes each source file register its code objects before
// `main`, with the host's stand-ins for their kernels and variables.
//
//===----------------------------------------------------------------------===//

#include "HIP/Module.h"
#include "HIP/Work.h"

using namespace ck::sim;

/// Loads the binary's code object for the present chip, unless it has been.
static Status load(Device &device, FatBinary &binary) {
  if (binary.module && &binary.module->getChip() == device.chip)
    return Success;
  device.modules.destroy(std::exchange(binary.module, nullptr));
  if (Status status =
          loadModule(device, &binary.module, measureImage(binary.bundle)))
    return status;
  // On the device, a managed variable is a pointer to the shared memory.
  for (const auto &[name, address] : binary.managed)
    if (const Symbol *pointer = binary.module->findVariable(name);
        pointer && pointer->size == sizeof address)
      memcpy(device.memory.find(pointer->address)
                 ->getHostPointer(pointer->address),
             &address, sizeof address);
  return Success;
}

Status ck::sim::findKernel(Device &device, const void *function,
                           Kernel *&kernel) {
  auto entry = device.deviceNames.find(function);
  if (entry == device.deviceNames.end()) {
    kernel = static_cast<Kernel *>(const_cast<void *>(function));
    return isKernel(device, function) ? Success : InvalidDeviceFunction;
  }
  const auto &[binary, name] = entry->second;
  if (Status status = load(device, *binary))
    return status;
  kernel = binary->module->findKernel(name);
  return kernel ? Success : InvalidDeviceFunction;
}

static int findVariable(const void *standIn, Symbol &variable) {
  return withChip([&](Device &device) {
    auto entry = device.deviceNames.find(standIn);
    if (entry == device.deviceNames.end())
      return InvalidSymbol;
    const auto &[binary, name] = entry->second;
    if (auto managed = binary->managed.find(name);
        managed != binary->managed.end()) {
      Allocation *memory = device.memory.find(managed->second);
      return memory ? give(&variable, {name, memory->address, memory->size})
                    : InvalidSymbol;
    }
    if (Status status = load(device, *binary))
      return status;
    const Symbol *found = binary->module->findVariable(name);
    return found ? give(&variable, *found) : InvalidSymbol;
  });
}

/// Finds `size` bytes at `offset` within a variable.
static int findBytes(const void *standIn, size_t offset, size_t size,
                     void *&address) {
  Symbol variable;
  if (int status = findVariable(standIn, variable))
    return status;
  address = toPointer(variable.address + offset);
  return withDevice([&](Device &) {
    return offset <= variable.size && size <= variable.size - offset
               ? Success
               : InvalidValue;
  });
}

static void addName(FatBinary *binary, const void *standIn, const char *name) {
  withDevice([&](Device &device) {
    if (device.fatBinaries.find(binary))
      device.deviceNames.insert({standIn, {binary, name}});
    return Success;
  });
}

namespace {
struct FatBinaryWrapper {
  uint32_t magic;
  uint32_t version;
  const char *bundle;
};
} // namespace

extern "C" {

// These names are clang's.
// NOLINTBEGIN(*-reserved-identifier, *-identifier-naming)
FatBinary *__hipRegisterFatBinary(const FatBinaryWrapper *wrapper) {
  constexpr uint32_t kMagic = 0x48495046;
  FatBinary *binary = nullptr;
  withDevice([&](Device &device) {
    if (wrapper->magic == kMagic && wrapper->version == 1)
      binary =
          device.fatBinaries.add(std::make_unique<FatBinary>(wrapper->bundle));
    else
      device.addFinding("the program has a fat binary of an unknown kind, " +
                        toHex(wrapper->magic));
    return Success;
  });
  return binary;
}

void __hipUnregisterFatBinary(FatBinary *binary) {
  withDevice([&](Device &device) {
    if (!device.fatBinaries.find(binary))
      return Success;
    std::erase_if(device.deviceNames, [&](const auto &entry) {
      return entry.second.binary == binary;
    });
    for (const auto &[name, address] : binary->managed)
      device.release(address);
    device.modules.destroy(binary->module);
    return device.fatBinaries.destroy(binary);
  });
}

void __hipRegisterFunction(FatBinary *binary, const void *standIn, char *,
                           const char *name) {
  addName(binary, standIn, name);
}

void __hipRegisterVar(FatBinary *binary, const void *standIn, char *,
                      const char *name) {
  addName(binary, standIn, name);
}

/// The host reaches the variable through `*pointer`.
void __hipRegisterManagedVar(FatBinary *binary, void **pointer,
                             const void *initial, const char *name,
                             size_t size) {
  withDevice([&](Device &device) {
    Allocation *memory = device.fatBinaries.find(binary)
                             ? device.memory.share(nullptr, size)
                             : nullptr;
    if (!memory)
      return OutOfMemory;
    *pointer = memcpy(toPointer(memory->address), initial, size);
    binary->managed[name] = memory->address;
    device.deviceNames.insert({*pointer, {binary, name}});
    return Success;
  });
}
// NOLINTEND(*-reserved-identifier, *-identifier-naming)

int hipGetSymbolAddress(void **address, const void *standIn) {
  Symbol variable;
  int status = findVariable(standIn, variable);
  return status ? status : give(address, toPointer(variable.address));
}
int hipGetSymbolSize(size_t *size, const void *standIn) {
  Symbol variable;
  int status = findVariable(standIn, variable);
  return status ? status : give(size, variable.size);
}

int hipMemcpyToSymbolAsync(const void *standIn, const void *from, size_t size,
                           size_t offset, int kind, Stream *stream) {
  void *to = nullptr;
  int status = findBytes(standIn, offset, size, to);
  return status ? status : submit(stream, makeCopy({to}, {from}, size));
}
int hipMemcpyToSymbol(const void *standIn, const void *from, size_t size,
                      size_t offset, int kind) {
  return hipMemcpyToSymbolAsync(standIn, from, size, offset, kind, nullptr);
}

int hipMemcpyFromSymbolAsync(void *to, const void *standIn, size_t size,
                             size_t offset, int kind, Stream *stream) {
  void *from = nullptr;
  int status = findBytes(standIn, offset, size, from);
  return status ? status : submit(stream, makeCopy({to}, {from}, size));
}
int hipMemcpyFromSymbol(void *to, const void *standIn, size_t size,
                        size_t offset, int kind) {
  return hipMemcpyFromSymbolAsync(to, standIn, size, offset, kind, nullptr);
}

} // extern "C"
