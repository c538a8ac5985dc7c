//===- HipDevice.cpp - An AMD GPU, through dlopen -------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Runtime/Device.h"

#include "HipApi.h"

#include <cstdlib>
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

  bool reaches(void *address) const override;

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

  CKStatus launch(Handle kernel, Extents grid, Extents block,
                  uint32_t sharedBytes, Arguments arguments,
                  Handle stream) override {
    size_t size = arguments.bytes.size();
    // NOLINTBEGIN(performance-no-int-to-ptr): HIP's markers are such pointers.
    void *extra[] = {reinterpret_cast<void *>(hip::BufferPointer),
                     arguments.bytes.data(),
                     reinterpret_cast<void *>(hip::BufferSize), &size,
                     reinterpret_cast<void *>(hip::End)};
    // NOLINTEND(performance-no-int-to-ptr)
    return onDevice([&] {
      return CK_CALL(hipModuleLaunchKernel, kernel, grid[0], grid[1], grid[2],
                     block[0], block[1], block[2], sharedBytes, stream, nullptr,
                     extra);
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
  CKStatus check(const char *function, int error) const {
    if (!error)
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

  int ordinal = 0, count = 0, reachesAllHostMemory = 0;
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
  if (int error = hipGetDeviceCount(&count); error || count == 0)
    return fail(CKStatusNoDevice, "HIP finds no GPU (%s)",
                hipGetErrorName(error));
  ordinal = deviceOrdinal;
  if (ordinal < 0 || ordinal >= count)
    return fail(CKStatusNoDevice, "there is no device %d; HIP finds %d",
                ordinal, count);

  for (const hip::PropertiesVersion &version : hip::propertiesVersions) {
    auto *getProperties = reinterpret_cast<hip::GetProperties *>(
        dlsym(library, version.function));
    if (!getProperties)
      continue;
    alignas(std::max_align_t) char properties[hip::maxPropertiesSize] = {};
    if (CKStatus status =
            check(version.function, getProperties(properties, ordinal)))
      return status;
    const char *name = properties + version.archNameOffset;
    target.assign(name, strnlen(name, hip::archNameSize));
    break;
  }
  if (!target.starts_with("gfx"))
    return fail(CKStatusNoDevice, "HIP's device %d is not an AMD GPU", ordinal);
  if (CKStatus status = CK_CALL(hipDeviceGetAttribute, &reachesAllHostMemory,
                                hip::attributePageableMemoryAccess, ordinal))
    return status;
  return CK_CALL(hipDeviceGetAttribute, &computeUnits,
                 hip::attributeMultiprocessorCount, ordinal);
}

bool HipDevice::reaches(void *address) const {
  if (reachesAllHostMemory)
    return true;
  uintptr_t onDevice = 0, onHost = 0;
  if (hipPointerGetAttribute(&onDevice, hip::pointerOnDevice, address) ==
      hip::errorInvalidValue)
    return false;
  int owner = ordinal, isPeer = 1;
  if (count > 1)
    hipPointerGetAttribute(&owner, hip::pointerOwner, address);
  if (owner != ordinal)
    hipDeviceCanAccessPeer(&isPeer, ordinal, owner);
  if (isPeer)
    return true;
  // Pinned and managed memory serve every device.
  hipPointerGetAttribute(&onHost, hip::pointerOnHost, address);
  return onHost != 0;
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

/// A copy in the process comes first, because the caller's streams and memory
/// belong to it. No library is ever closed: HIP does not survive that.
static void *findLibrary() {
  const char *rocm = std::getenv("ROCM_PATH");
  const std::pair<std::string, int> places[] = {
      {"", RTLD_NOLOAD},
      {"", 0},
      {std::string(rocm ? rocm : "/opt/rocm") + "/lib/", 0}};
  for (const auto &[folder, flags] : places) {
    for (const char *suffix : {".7", ".6", ".5", ""}) {
      std::string path = folder + "libamdhip64.so" + suffix;
      if (void *library = dlopen(path.c_str(), RTLD_LAZY | flags))
        return library;
    }
  }
  return nullptr;
}

CKStatus ckrt::openHipDevice(const char *library, int32_t ordinal,
                             std::unique_ptr<Device> &device) {
  void *handle = library ? dlopen(library, RTLD_LAZY) : findLibrary();
  if (!handle)
    return fail(CKStatusNoDevice, "cannot load HIP: %s", dlerror());
  auto opened = std::make_unique<HipDevice>();
  if (CKStatus status = opened->open(handle, ordinal))
    return status;
  device = std::move(opened);
  return CKStatusSuccess;
}
