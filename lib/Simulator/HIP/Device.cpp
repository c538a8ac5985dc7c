//===- Device.cpp - HIP's devices and errors ------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "HIP/Device.h"
#include "Timing/Parameters.h"

using namespace ck::sim;

Device::Device() {
  const char *target = getenv("CK_SIM_TARGET");
  chip = findChip(target && *target ? target : "gfx942");
  if (!chip)
    addFinding("CK_SIM_TARGET is '" + Twine(target) +
               "', which is not a chip that can be simulated");
  Options wanted;
  if (Error error = wanted.readEnvironment()) {
    hasBadEnvironment = true;
    addFinding(toString(std::move(error)));
  }
  options = wanted;
}

void Device::addFinding(const Twine &text) const {
  // Bounds the memory of a program that never asks.
  constexpr size_t kMaxBytes = 1 << 20;
  std::string line = text.str() + "\n";
  if (ThreadState::get().findings.size() < kMaxBytes)
    ThreadState::get().findings += line;
  if (options.printFindings)
    fprintf(stderr, "ck simulator: %s", line.c_str());
}

ThreadState &ThreadState::get() {
  static thread_local ThreadState state;
  return state;
}

static int withOrdinal(int ordinal,
                       llvm::function_ref<Status(const Chip &)> body) {
  return withChip([&](Device &device) {
    return ordinal == 0 ? body(*device.chip) : InvalidDevice;
  });
}

//===----------------------------------------------------------------------===//
// Properties
//===----------------------------------------------------------------------===//

namespace {
struct Property {
  /// Its `hipDeviceAttribute_t`.
  int attribute;
  /// Its offset in `hipDeviceProp_t` before HIP 6, and since.
  std::array<unsigned, 2> offsets;
  int value;
};
} // namespace

static std::vector<Property> getProperties(const Chip &chip) {
  StringRef version = chip.name.drop_front(3);
  int major = 0;
  version.drop_back(2).getAsInteger(10, major);
  return {{74, {264, 296}, int(chip.architecture.maxLdsBytes)},
          {71, {272, 304}, 65536},
          {87, {276, 308}, int(chip.getDefaultWaveSize())},
          {56, {280, 320}, 1024},
          {26, {284, 324}, 1024},
          {27, {288, 328}, 1024},
          {28, {292, 332}, 1024},
          {29, {296, 336}, INT32_MAX},
          {30, {300, 340}, 65535},
          {31, {304, 344}, 65535},
          {5, {308, 348}, int(chip.clockMHz * 1000)},
          {23, {328, 360}, major},
          {61, {332, 364}, version[version.size() - 2] - '0'},
          {63, {336, 388}, int(Parameters(chip).units)},
          {19, {340, 616}, int(chip.l2KiB * 1024)},
          {57, {344, 624}, 2048}};
}

static std::string getProductName(const Chip &chip) {
  return ("ck-mlir simulator (" + chip.name + ")").str();
}

static int fillProperties(void *properties, int ordinal, bool isCurrent) {
  constexpr std::array kSize = {792, 1472};
  constexpr std::array kMemoryOffset = {256, 288};
  constexpr std::array kTargetOffset = {396, 1160};
  return withOrdinal(ordinal, [&](const Chip &chip) {
    if (!properties)
      return InvalidValue;
    auto *bytes = static_cast<char *>(properties);
    memset(bytes, 0, kSize[isCurrent]);
    llvm::copy(getProductName(chip), bytes);
    llvm::copy(chip.name, bytes + kTargetOffset[isCurrent]);
    memcpy(bytes + kMemoryOffset[isCurrent], &Device::kMemoryBytes,
           sizeof(size_t));
    for (const Property &property : getProperties(chip))
      memcpy(bytes + property.offsets[isCurrent], &property.value, sizeof(int));
    return Success;
  });
}

extern "C" {

int hipInit(unsigned flags) {
  return withChip([&](Device &) { return flags ? InvalidValue : Success; });
}

/// The first release that loads every code object version that we do.
int hipRuntimeGetVersion(int *version) { return give(version, 60300000); }
int hipDriverGetVersion(int *version) { return hipRuntimeGetVersion(version); }

int hipGetDeviceCount(int *count) {
  give(count, 0);
  return withChip([&](Device &) { return give(count, 1); });
}
int hipGetDevice(int *ordinal) {
  return withChip([&](Device &) { return give(ordinal, 0); });
}
int hipSetDevice(int ordinal) {
  return withOrdinal(ordinal, [](const Chip &) { return Success; });
}
int hipDeviceGet(int *handle, int ordinal) {
  return withOrdinal(ordinal, [&](const Chip &) { return give(handle, 0); });
}
int hipDeviceSynchronize() { return hipSetDevice(0); }
/// The flags choose how the host waits, and it never does.
int hipSetDeviceFlags(unsigned flags) { return hipSetDevice(0); }

/// What the program registered stays, and is loaded afresh.
int hipDeviceReset() {
  return withChip([](Device &device) {
    device.graphExecs = {};
    device.graphs = {};
    device.streams = {};
    device.events = {};
    device.modules = {};
    device.pools = {};
    device.defaultPool = {};
    device.currentPool = &device.defaultPool;
    std::vector<uint64_t> managed;
    for (const std::unique_ptr<FatBinary> &binary :
         device.fatBinaries.getAll()) {
      binary->module = nullptr;
      llvm::append_range(managed, llvm::make_second_range(binary->managed));
    }
    device.memory.releaseAllBut(managed);
    return Success;
  });
}

int hipDeviceGetAttribute(int *value, int attribute, int ordinal) {
  return withOrdinal(ordinal, [&](const Chip &chip) {
    for (const Property &property : getProperties(chip))
      if (property.attribute == attribute)
        return give(value, property.value);
    // Managed memory is the host's, which is always within reach.
    enum { ConcurrentManagedAccess = 9, ManagedMemory = 24 };
    enum { PageableMemoryAccess = 65, MemoryPools = 88 };
    if (attribute == ConcurrentManagedAccess || attribute == ManagedMemory ||
        attribute == MemoryPools)
      return give(value, 1);
    if (attribute == PageableMemoryAccess)
      return give(value, 0);
    return InvalidValue;
  });
}

int hipGetDeviceProperties(void *properties, int ordinal) {
  return fillProperties(properties, ordinal, /*isCurrent=*/false);
}
int hipGetDevicePropertiesR0000(void *properties, int ordinal) {
  return fillProperties(properties, ordinal, /*isCurrent=*/false);
}
int hipGetDevicePropertiesR0600(void *properties, int ordinal) {
  return fillProperties(properties, ordinal, /*isCurrent=*/true);
}

int hipDeviceGetName(char *name, int size, int ordinal) {
  return withOrdinal(ordinal, [&](const Chip &chip) {
    if (!name || size <= 0)
      return InvalidValue;
    snprintf(name, size, "%s", getProductName(chip).c_str());
    return Success;
  });
}

int hipDeviceTotalMem(size_t *bytes, int ordinal) {
  return withOrdinal(
      ordinal, [&](const Chip &) { return give(bytes, Device::kMemoryBytes); });
}

//===----------------------------------------------------------------------===//
// Errors
//===----------------------------------------------------------------------===//

const char *hipGetErrorName(int status) {
  switch (status) {
  case Success:
    return "hipSuccess";
#define CK_SIM_CASE(name, value)                                               \
  case name:                                                                   \
    return "hipError" #name;
    CK_SIM_STATUSES(CK_SIM_CASE)
#undef CK_SIM_CASE
  default:
    return "hipErrorUnknown";
  }
}
const char *hipGetErrorString(int status) { return hipGetErrorName(status); }

int hipPeekAtLastError() { return ThreadState::get().lastError; }
int hipGetLastError() {
  return std::exchange(ThreadState::get().lastError, Success);
}

} // extern "C"
