//===- Extensions.cpp - The functions of CK-c/Simulator.h -----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK-c/Simulator.h"
#include "CK/Version.h"
#include "HIP/Device.h"

#include "llvm/ADT/StringExtras.h"

using namespace ck::sim;

const char *cksimGetVersion() { return CK_VERSION; }

int cksimSetTarget(const char *target) {
  return withDevice([&](Device &device) {
    const Chip *chip = target ? findChip(target) : nullptr;
    return chip ? give(&device.chip, chip) : InvalidValue;
  });
}

int cksimSetOption(CKSimOption option, uint64_t value) {
  return withDevice([&](Device &device) {
    if (option == CKSimOptionTiming)
      device.timeline.justWritten.clear();
    return device.options.set(option, value) ? Success : InvalidValue;
  });
}

void cksimSetInterruptCheck(int (*check)()) {
  ThreadState::get().interruptCheck = check;
}

const char *cksimTakeFindings() {
  static thread_local std::string text;
  text = std::exchange(ThreadState::get().findings, {});
  return text.c_str();
}

static std::string takeList(std::deque<std::string> &entries) {
  return "[" + llvm::join(std::exchange(entries, {}), ",") + "]";
}

const char *cksimTakeCounters() {
  static thread_local std::string text;
  text = takeList(ThreadState::get().counters);
  return text.c_str();
}

const char *cksimTakeTimings() {
  static thread_local std::string text;
  text = takeList(ThreadState::get().timings);
  return text.c_str();
}

const char *cksimTakeTrace() {
  static thread_local std::string text;
  text = std::exchange(ThreadState::get().trace, {}).toJson();
  return text.c_str();
}

int cksimMapHostMemory(void **pointer, void *host, size_t size) {
  return withDevice([&](Device &device) {
    if (!pointer || (size && !host) ||
        AddressSpace::isDeviceOnly(uintptr_t(host)))
      return InvalidValue;
    Allocation *allocation = device.memory.map(host, size);
    return allocation ? give(pointer, toPointer(allocation->address))
                      : OutOfMemory;
  });
}

int cksimSetAccess(const void *pointer, CKSimAccess access) {
  return withDevice([&](Device &device) {
    Allocation *allocation = device.memory.find(uintptr_t(pointer));
    if (!allocation || unsigned(access) > CKSimAccessWriteFirst)
      return InvalidValue;
    allocation->readOnly = access == CKSimAccessReadOnly;
    if (access == CKSimAccessWriteFirst)
      allocation->forgetWrites();
    return Success;
  });
}

int cksimFindWritten(const void *pointer, size_t size, size_t *begin,
                     size_t *end) {
  return withDevice([&](Device &device) {
    auto address = uintptr_t(pointer);
    Allocation *allocation = device.memory.find(address);
    if (!begin || !end ||
        (size && !(allocation && allocation->contains(address, size))))
      return InvalidValue;
    *begin = *end = 0;
    if (size) {
      uint64_t first =
          allocation->findKernelWrite(address, address + size, true);
      *begin = first - address;
      *end =
          allocation->findKernelWrite(first, address + size, false) - address;
    }
    return Success;
  });
}
