//===- Device.h - What the runtime needs of a driver ------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_RUNTIME_DEVICE_H
#define CK_RUNTIME_DEVICE_H

#include "CK/Runtime/Error.h"
#include "CK/Runtime/Plan.h"

#include <array>
#include <functional>
#include <memory>
#include <string>

namespace ckrt {

/// One GPU behind one vendor's driver. Each call makes the device current for
/// its own duration.
class Device {
public:
  using Handle = void *;
  using Extents = std::array<uint32_t, 3>;

  /// A kernel's arguments, packed, and where each of them starts.
  struct Arguments {
    std::span<std::byte> bytes;
    void **starts;
  };

  virtual ~Device() = default;

  const std::string &getTarget() const { return target; }
  /// Why the target is not the chip's own, if it is not, to follow its name.
  const std::string &getTargetRemark() const { return targetRemark; }
  int32_t getComputeUnits() const { return computeUnits; }

  /// Whether code compiled for the target id `codeTarget` runs here.
  virtual bool runs(std::string_view codeTarget) const = 0;
  /// The address by which kernels here reach `address`, or null if they cannot.
  /// Only registered host memory may have another one than the caller's.
  virtual void *getDeviceAddress(void *address) const = 0;
  /// Whether the atomics of our kernels work on the memory at `address`.
  virtual bool supportsAtomics(void *address) const { return true; }

  /// `image` must outlast the module.
  virtual CKStatus load(const std::string &image, Handle &module) = 0;
  virtual void unload(Handle module) = 0;
  /// Its launches will provide up to `sharedBytes`.
  virtual CKStatus getKernel(Handle module, const char *name,
                             uint32_t sharedBytes, Handle &kernel) = 0;
  virtual CKStatus getGlobal(Handle module, const char *name,
                             void *&address) = 0;
  /// Writes the argument that stands for `map`, with these values.
  virtual CKStatus encode(const TensorMap &map, void *address,
                          const uint64_t *extents, const uint64_t *strides,
                          std::byte *bytes) = 0;
  virtual CKStatus launch(Handle kernel, const Launch &launch, Extents grid,
                          Arguments arguments, Handle stream) = 0;

  /// The rest serves callers whose data is on the host, and uses the default
  /// stream. A copy goes in either direction, after all earlier work.
  virtual CKStatus allocate(size_t size, void *&address) = 0;
  virtual void release(void *address) = 0;
  virtual CKStatus copy(void *to, const void *from, size_t size) = 0;
  virtual CKStatus synchronize() = 0;
  /// Measures on the device how long the work that `submit` queues takes.
  virtual CKStatus time(const std::function<CKStatus()> &submit,
                        double &seconds) = 0;

protected:
  std::string target, targetRemark;
  int32_t computeUnits = 0;
};

/// The path of the HIP library that the process has loaded, if any.
std::string findLoadedHip();

/// `library` may be null, as for ckDeviceCreate.
CKStatus openHipDevice(const char *library, int32_t ordinal,
                       std::unique_ptr<Device> &device);
CKStatus openCudaDevice(const char *library, int32_t ordinal,
                        std::unique_ptr<Device> &device);

} // namespace ckrt

#endif // CK_RUNTIME_DEVICE_H
