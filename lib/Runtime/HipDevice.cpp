//===- HipDevice.cpp - An AMD GPU, through dlopen -------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Runtime/Device.h"

#include "HipApi.h"

#include <cstring>
#include <dlfcn.h>

using namespace ckrt;

/// Calls a HIP function, and turns its error into ours.
#define CK_CALL(name, ...) check(#name, name(__VA_ARGS__))

namespace {
class HipDevice final : public Device {
public:
  CKStatus open(void *library, int32_t deviceOrdinal);

  bool runs(std::string_view codeTarget) const override {
    return hip::isCompatible(codeTarget, target);
  }

  void *getDeviceAddress(void *address) const override;
  bool supportsAtomics(void *address) const override;

  CKStatus load(const std::string &image, Handle &module) override {
    return onDevice(
        [&] { return CK_CALL(hipModuleLoadData, &module, image.data()); });
  }

  void unload(Handle module) override {
    onDevice([&] { return CK_CALL(hipModuleUnload, module); });
  }

  CKStatus getKernel(Handle module, const char *name, uint32_t,
                     Handle &kernel) override {
    return onDevice(
        [&] { return CK_CALL(hipModuleGetFunction, &kernel, module, name); });
  }

  CKStatus getGlobal(Handle module, const char *name, void *&address) override {
    size_t size;
    return onDevice([&] {
      return CK_CALL(hipModuleGetGlobal, &address, &size, module, name);
    });
  }

  CKStatus encode(const TensorMap &, void *, const uint64_t *, const uint64_t *,
                  std::byte *) override {
    return fail(CKStatusUnsupported, "HIP has no tensor maps");
  }

  CKStatus launch(Handle kernel, const Launch &launch, Extents grid,
                  Arguments arguments, Handle stream) override {
    size_t size = arguments.bytes.size();
    // NOLINTBEGIN(performance-no-int-to-ptr): HIP's markers are such pointers.
    void *extra[] = {reinterpret_cast<void *>(hip::BufferPointer),
                     arguments.bytes.data(),
                     reinterpret_cast<void *>(hip::BufferSize), &size,
                     reinterpret_cast<void *>(hip::End)};
    // NOLINTEND(performance-no-int-to-ptr)
    return onDevice([&] {
      return CK_CALL(hipModuleLaunchKernel, kernel, grid[0], grid[1], grid[2],
                     launch.block[0], launch.block[1], launch.block[2],
                     launch.sharedBytes, stream, nullptr, extra);
    });
  }

  CKStatus allocate(size_t size, void *&address) override {
    return onDevice([&] { return CK_CALL(hipMalloc, &address, size); });
  }

  void release(void *address) override {
    onDevice([&] { return CK_CALL(hipFree, address); });
  }

  CKStatus copy(void *to, const void *from, size_t size) override {
    return onDevice(
        [&] { return CK_CALL(hipMemcpy, to, from, size, hip::memcpyDefault); });
  }

  CKStatus synchronize() override {
    return onDevice([&] { return CK_CALL(hipDeviceSynchronize); });
  }

  CKStatus time(const std::function<CKStatus()> &submit,
                double &seconds) override;

private:
  /// HIP also keeps an error for the thread, where the caller's next check,
  /// such as PyTorch's, would take it for its own. So this clears it.
  bool succeeds(int error) const {
    if (error)
      hipGetLastError();
    return !error;
  }

  CKStatus check(const char *function, int error) const {
    if (succeeds(error))
      return CKStatusSuccess;
    return fail(CKStatusDeviceError, "%s failed with %s (%d)", function,
                hipGetErrorName(error), error);
  }

  /// Leaves the thread's current device as the caller had it.
  template <typename Action>
  CKStatus onDevice(Action action) const {
    int previous = ordinal;
    if (CKStatus status = CK_CALL(hipGetDevice, &previous))
      return status;
    if (previous == ordinal)
      return action();
    if (CKStatus status = CK_CALL(hipSetDevice, ordinal))
      return status;
    CKStatus status = action();
    hipSetDevice(previous);
    return status;
  }

  bool isPeerOfOwner(void *address) const;

  int ordinal = 0, count = 0, version = 0, reachesAllHostMemory = 0;
// NOLINTNEXTLINE(bugprone-macro-parentheses): these are parts of a declarator.
#define CK_DECLARE(name, result, parameters) result(*name) parameters = nullptr;
  CK_HIP_FUNCTIONS(CK_DECLARE)
#undef CK_DECLARE
};
} // namespace

CKStatus HipDevice::open(void *library, int32_t deviceOrdinal) {
  const char *missing = nullptr;
#define CK_RESOLVE(name, result, parameters)                                   \
  (name) = reinterpret_cast<decltype(name)>(dlsym(library, #name));            \
  missing = (name) ? missing : #name;
  CK_HIP_FUNCTIONS(CK_RESOLVE)
#undef CK_RESOLVE
  if (missing)
    return fail(CKStatusNoDevice, "the HIP library lacks %s", missing);

  // Which error a machine without a GPU gets depends on the release.
  if (int error = hipGetDeviceCount(&count); !succeeds(error) || count == 0)
    return fail(CKStatusNoDevice, "HIP finds no GPU (%s)",
                hipGetErrorName(error));
  ordinal = deviceOrdinal;
  if (ordinal < 0 || ordinal >= count)
    return fail(CKStatusNoDevice, "there is no device %d; HIP finds %d",
                ordinal, count);

  for (const hip::PropertiesVersion &layout : hip::propertiesVersions) {
    auto *getProperties =
        reinterpret_cast<hip::GetProperties *>(dlsym(library, layout.function));
    if (!getProperties)
      continue;
    alignas(std::max_align_t) char properties[hip::maxPropertiesSize] = {};
    if (CKStatus status =
            check(layout.function, getProperties(properties, ordinal)))
      return status;
    const char *name = properties + layout.archNameOffset;
    target.assign(name, strnlen(name, hip::archNameSize));
    break;
  }
  if (!target.starts_with("gfx"))
    return fail(CKStatusNoDevice, "HIP's device %d is not an AMD GPU", ordinal);
  if (CKStatus status = CK_CALL(hipRuntimeGetVersion, &version))
    return status;
  if (CKStatus status = CK_CALL(hipDeviceGetAttribute, &reachesAllHostMemory,
                                hip::attributePageableMemoryAccess, ordinal))
    return status;
  return CK_CALL(hipDeviceGetAttribute, &computeUnits,
                 hip::attributeMultiprocessorCount, ordinal);
}

bool HipDevice::isPeerOfOwner(void *address) const {
  int owner = ordinal, isPeer = 1;
  if (count > 1 &&
      succeeds(hipPointerGetAttribute(&owner, hip::pointerOwner, address)) &&
      owner != ordinal)
    succeeds(hipDeviceCanAccessPeer(&isPeer, ordinal, owner));
  return isPeer;
}

void *HipDevice::getDeviceAddress(void *address) const {
  void *reached = nullptr;
  // HIP answers for the current device.
  onDevice([&] {
    void *onDevice = nullptr, *onHost = nullptr;
    auto ask = [&](auto &answer, int attribute) {
      return succeeds(hipPointerGetAttribute(static_cast<void *>(&answer),
                                             attribute, address));
    };
    if (int owner = 0; !ask(onDevice, hip::pointerOnDevice)) {
      // Only plain host memory has no owner.
      if (reachesAllHostMemory && !ask(owner, hip::pointerOwner))
        reached = address;
    } else if (isPeerOfOwner(address) || ask(onHost, hip::pointerOnHost)) {
      // Pinned and managed memory serve every device.
      reached = onDevice;
    }
    return CKStatusSuccess;
  });
  return reached;
}

/// Our kernels tell LLVM that their atomics are on coarse-grained memory.
bool HipDevice::supportsAtomics(void *address) const {
  bool isCoarseGrained = false;
  onDevice([&] {
    // An answer fills the low bytes.
    uint64_t owner = 0, type = 0, flags = 0;
    auto ask = [&](uint64_t &answer, int attribute) {
      return succeeds(hipPointerGetAttribute(&answer, attribute, address));
    };
    // The owner comes first: HIP 5 may crash on the type of unknown memory.
    isCoarseGrained = ask(owner, hip::pointerOwner) &&
                      ask(type, hip::pointerMemoryType) &&
                      type != hip::getHostMemoryType(version) &&
                      !(ask(flags, hip::pointerFlags) &&
                        (flags & hip::mallocNotCoarseGrained));
    return CKStatusSuccess;
  });
  return isCoarseGrained;
}

bool hip::isCompatible(std::string_view codeTarget, std::string_view target) {
  size_t colon = codeTarget.find(':');
  if (codeTarget.substr(0, colon) != target.substr(0, target.find(':')))
    return false;
  // Code that names a feature needs the device to have it set likewise.
  while (colon != std::string_view::npos) {
    size_t next = codeTarget.find(':', colon + 1);
    std::string opposite(codeTarget.substr(colon, next - colon));
    opposite.back() = opposite.back() == '+' ? '-' : '+';
    if (target.find(opposite) != std::string::npos)
      return false;
    colon = next;
  }
  return true;
}

CKStatus HipDevice::time(const std::function<CKStatus()> &submit,
                         double &seconds) {
  return onDevice([&] {
    Handle start = nullptr, stop = nullptr;
    float milliseconds = 0;
    CKStatus status = CK_CALL(hipEventCreate, &start);
    status = status ? status : CK_CALL(hipEventCreate, &stop);
    status = status ? status : CK_CALL(hipEventRecord, start, nullptr);
    status = status ? status : submit();
    status = status ? status : CK_CALL(hipEventRecord, stop, nullptr);
    status = status ? status : CK_CALL(hipEventSynchronize, stop);
    status = status ? status
                    : CK_CALL(hipEventElapsedTime, &milliseconds, start, stop);
    for (Handle event : {start, stop})
      if (event)
        hipEventDestroy(event);
    seconds = milliseconds / 1e3;
    return status;
  });
}

CKStatus ckrt::openHipDevice(const char *library, int32_t ordinal,
                             std::unique_ptr<Device> &device) {
  void *handle = nullptr;
  if (CKStatus status = hip::openLibrary(library, handle))
    return status;
  auto opened = std::make_unique<HipDevice>();
  if (CKStatus status = opened->open(handle, ordinal))
    return status;
  device = std::move(opened);
  return CKStatusSuccess;
}
