//===- CudaDevice.cpp - A GPU behind the CUDA driver ----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Runtime/Device.h"
#include "CK/Runtime/Error.h"
#include "CudaApi.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <dlfcn.h>

using namespace ckrt;

/// Calls a function of the driver, and turns its error into ours.
#define CK_CALL(function, ...) check(#function, function(__VA_ARGS__))

namespace {
class CudaDevice final : public Device {
public:
  ~CudaDevice() override {
    if (context)
      cuDevicePrimaryCtxRelease_v2(device);
  }

  CKStatus open(void *library, int32_t ordinal);

  /// The driver compiles plain PTX for any later chip.
  bool runs(std::string_view codeTarget) const override {
    return codeTarget == target || codeTarget == "sm_80" ||
           (codeTarget == "sm_86" && capability >= 86);
  }

  void *getDeviceAddress(void *address) const override {
    void *reached = nullptr;
    if (reachesAllHostMemory)
      return address;
    onDevice([&] {
      if (cuPointerGetAttribute(static_cast<void *>(&reached),
                                cuda::pointerOnDevice, address))
        reached = nullptr;
      return CKStatusSuccess;
    });
    return reached;
  }

  CKStatus load(const std::string &image, Handle &module) override;

  void unload(Handle module) override {
    onDevice([&] { return CK_CALL(cuModuleUnload, module); });
  }

  CKStatus getKernel(Handle module, const char *name, uint32_t sharedBytes,
                     Handle &kernel) override {
    return onDevice([&] {
      CKStatus status = CK_CALL(cuModuleGetFunction, &kernel, module, name);
      if (!status && cuFuncSetAttribute(kernel, cuda::functionMaxDynamicShared,
                                        sharedBytes))
        return fail(CKStatusUnsupported,
                    "it needs %u bytes of shared memory, which the GPU lacks",
                    sharedBytes);
      return status;
    });
  }

  CKStatus getGlobal(Handle module, const char *name, void *&address) override {
    size_t size;
    return onDevice([&] {
      return CK_CALL(cuModuleGetGlobal_v2, &address, &size, module, name);
    });
  }

  CKStatus encode(const TensorMap &map, void *address, const uint64_t *extents,
                  const uint64_t *strides, std::byte *bytes) override;

  CKStatus launch(Handle kernel, const Launch &launch, Extents grid,
                  Arguments arguments, Handle stream) override {
    cuda::LaunchAttribute overlap = {cuda::launchProgrammatic, 1};
    cuda::LaunchConfig config = {
        grid,   launch.block, launch.sharedBytes,
        stream, &overlap,     /*numAttributes=*/launch.isDependent};
    return onDevice([&] {
      return CK_CALL(cuLaunchKernelEx, &config, kernel, arguments.starts,
                     nullptr);
    });
  }

  CKStatus allocate(size_t size, void *&address) override {
    return onDevice([&] {
      return CK_CALL(cuMemAlloc_v2, &address, std::max<size_t>(size, 1));
    });
  }

  void release(void *address) override {
    onDevice([&] { return CK_CALL(cuMemFree_v2, address); });
  }

  CKStatus copy(void *to, const void *from, size_t size) override {
    return onDevice([&] { return CK_CALL(cuMemcpy, to, from, size); });
  }

  CKStatus synchronize() override {
    return onDevice([&] { return CK_CALL(cuCtxSynchronize); });
  }

  CKStatus time(const std::function<CKStatus()> &submit,
                double &seconds) override;

private:
  const char *getName(int error) const {
    const char *name = nullptr;
    cuGetErrorName(error, &name);
    return name ? name : "an unknown error";
  }

  CKStatus check(const char *function, int error) const {
    if (!error)
      return CKStatusSuccess;
    return fail(CKStatusDeviceError, "%s failed with %s (%d)", function,
                getName(error), error);
  }

  /// Leaves the thread's current context as the caller had it.
  template <typename Action>
  CKStatus onDevice(Action action) const {
    Handle previous = nullptr;
    if (CKStatus status = CK_CALL(cuCtxGetCurrent, &previous))
      return status;
    if (previous == context)
      return action();
    if (CKStatus status = CK_CALL(cuCtxSetCurrent, context))
      return status;
    CKStatus status = action();
    cuCtxSetCurrent(previous);
    return status;
  }

  int version = 0, device = 0, capability = 0, reachesAllHostMemory = 0;
  /// The primary one, which CUDA's runtime and PyTorch use too.
  Handle context = nullptr;

// NOLINTNEXTLINE(bugprone-macro-parentheses): these are parts of a declarator.
#define CK_DECLARE(name, parameters) int(*name) parameters = nullptr;
  // NOLINTBEGIN(readability-identifier-naming)
  CK_CUDA_FUNCTIONS(CK_DECLARE)
  CK_CUDA_TENSOR_MAP_FUNCTIONS(CK_DECLARE)
  // NOLINTEND(readability-identifier-naming)
#undef CK_DECLARE
};
} // namespace

CKStatus CudaDevice::open(void *library, int32_t ordinal) {
  const char *missing = nullptr;
#define CK_RESOLVE(name, parameters)                                           \
  (name) = reinterpret_cast<decltype(name)>(dlsym(library, #name));            \
  missing = (name) ? missing : #name;
  CK_CUDA_FUNCTIONS(CK_RESOLVE)
  if (missing)
    return fail(CKStatusNoDevice, "the CUDA driver lacks %s, and so is too old",
                missing);
  CK_CUDA_TENSOR_MAP_FUNCTIONS(CK_RESOLVE)
#undef CK_RESOLVE
  bool hasTensorMaps = !missing;

  if (CKStatus status = CK_CALL(cuDriverGetVersion, &version))
    return status;
  std::string release = std::to_string(version / 1000) + "." +
                        std::to_string(version % 1000 / 10);
  if (version < cuda::leastVersion)
    return fail(CKStatusNoDevice,
                "the driver is for CUDA %s, but 11.8 is the least",
                release.c_str());

  int count = 0, error = cuInit(0);
  if (!error)
    error = cuDeviceGetCount(&count);
  if (error || count == 0)
    return fail(CKStatusNoDevice, "CUDA finds no GPU (%s)", getName(error));
  if (ordinal < 0 || ordinal >= count)
    return fail(CKStatusNoDevice, "there is no device %d; CUDA finds %d",
                ordinal, count);
  if (CKStatus status = CK_CALL(cuDeviceGet, &device, ordinal))
    return status;
  int major = 0, minor = 0;
  for (auto [value, attribute] :
       {std::pair(&major, cuda::attributeMajor),
        std::pair(&minor, cuda::attributeMinor),
        std::pair(&reachesAllHostMemory, cuda::attributePageableMemoryAccess),
        std::pair(&computeUnits, cuda::attributeMultiprocessorCount)})
    if (CKStatus status =
            CK_CALL(cuDeviceGetAttribute, value, attribute, device))
      return status;
  if (major < 8)
    return fail(CKStatusNoDevice,
                "device %d has compute capability %d.%d, but 8.0 is the least",
                ordinal, major, minor);
  // Every later chip runs the code of sm_86, and has its shared memory.
  capability = 10 * major + minor;
  target = capability == 90 ? "sm_90a" : capability == 80 ? "sm_80" : "sm_86";
  if (capability == 90 &&
      (version < cuda::leastVersionForSm90a || !hasTensorMaps)) {
    target = "sm_80";
    targetRemark =
        " with its driver for CUDA " + release + "; sm_90a needs one for 12.8";
  }
  return CK_CALL(cuDevicePrimaryCtxRetain, &context, device);
}

CKStatus CudaDevice::load(const std::string &image, Handle &module) {
  char log[512] = {};
  // With the last option at 0 the driver compiles on all cores, but may print
  // ptxas's remarks on speed. Linking parts in threads would lose `setmaxnreg`.
  constexpr size_t kSecondOfCompiling = 400 << 10;
  int options[] = {cuda::jitErrorLog, cuda::jitErrorLogSize,
                   cuda::jitSplitCompile};
  bool splits = version >= cuda::leastVersionForSplitCompile &&
                image.size() > kSecondOfCompiling;
  unsigned count = splits ? 3 : 2;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes numbers so.
  void *values[] = {log, reinterpret_cast<void *>(sizeof(log) - 1), nullptr};
  return onDevice([&] {
    int error =
        cuModuleLoadDataEx(&module, image.c_str(), count, options, values);
    if (!error)
      return CKStatusSuccess;
    return fail(CKStatusDeviceError,
                "cuModuleLoadDataEx failed with %s (%d) %s", getName(error),
                error, log);
  });
}

CKStatus CudaDevice::encode(const TensorMap &map, void *address,
                            const uint64_t *extents, const uint64_t *strides,
                            std::byte *bytes) {
  if (!cuTensorMapEncodeTiled || !cuTensorMapEncodeIm2col)
    return fail(CKStatusUnsupported, "this CUDA driver has no tensor maps");
  uint32_t rank = map.extents.size();
  // Nothing is copied from an empty tensor, and the driver would refuse it.
  if (std::find(extents, extents + rank, 0) != extents + rank) {
    std::memset(bytes, 0, TensorMap::size);
    return CKStatusSuccess;
  }
  int type = map.elementBytes == 1   ? cuda::mapUint8
             : map.elementBytes == 2 ? cuda::mapUint16
                                     : cuda::mapFloat32;
  // 32, 64 and 128 bytes are modes 1 to 3.
  int swizzle = std::countr_zero(map.swizzle) - 4;
  uint32_t steps[TensorMap::maxRank] = {1, 1, 1, 1, 1};
  std::ranges::copy(map.steps, steps + 1);
  return onDevice([&] {
    if (map.steps.empty())
      return CK_CALL(cuTensorMapEncodeTiled, bytes, type, rank, address,
                     extents, strides, map.box.data(), steps, /*interleave=*/0,
                     swizzle, cuda::mapPromote128, /*oobFill=*/0);
    return CK_CALL(cuTensorMapEncodeIm2col, bytes, type, rank, address, extents,
                   strides, map.lower.data(), map.upper.data(), map.box[0],
                   map.box[1], steps, /*interleave=*/0, swizzle,
                   cuda::mapPromote128, /*oobFill=*/0);
  });
}

CKStatus CudaDevice::time(const std::function<CKStatus()> &submit,
                          double &seconds) {
  return onDevice([&] {
    Handle start = nullptr, stop = nullptr;
    float milliseconds = 0;
    CKStatus status = CK_CALL(cuEventCreate, &start, 0);
    status = status ? status : CK_CALL(cuEventCreate, &stop, 0);
    status = status ? status : CK_CALL(cuEventRecord, start, nullptr);
    status = status ? status : submit();
    status = status ? status : CK_CALL(cuEventRecord, stop, nullptr);
    status = status ? status : CK_CALL(cuEventSynchronize, stop);
    status = status ? status
                    : CK_CALL(cuEventElapsedTime, &milliseconds, start, stop);
    for (Handle event : {start, stop})
      if (event)
        cuEventDestroy_v2(event);
    seconds = milliseconds / 1e3;
    return status;
  });
}

CKStatus ckrt::openCudaDevice(const char *library, int32_t ordinal,
                              std::unique_ptr<Device> &device) {
  void *handle = dlopen(library ? library : "libcuda.so.1", RTLD_LAZY);
  if (!handle)
    return fail(CKStatusNoDevice, "cannot load the CUDA driver: %s", dlerror());
  auto opened = std::make_unique<CudaDevice>();
  if (CKStatus status = opened->open(handle, ordinal))
    return status;
  device = std::move(opened);
  return CKStatusSuccess;
}
