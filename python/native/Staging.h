//===- Staging.h - Host tensors on a device ---------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_PYTHON_NATIVE_STAGING_H
#define CK_PYTHON_NATIVE_STAGING_H

#include "CK/Runtime/Device.h"
#include "CK/Runtime/Value.h"
#include "Threads.h"

#include <vector>

namespace ckpy {

struct Device {
  /// With a `simulatedTarget`, `library` is the simulator.
  CKStatus open(const char *library, int ordinal, const char *simulatedTarget);
  CKStatus openCuda(int ordinal) {
    isCuda = true;
    return ckrt::openCudaDevice(nullptr, ordinal, device);
  }

  /// Runs what uses the device, without the GIL.
  CKStatus run(const std::function<CKStatus()> &action) const;
  /// No GPU's driver works in the child of a fork. The simulator does.
  bool isUsable() const { return setTarget || forkCount == getForkCount(); }

  std::unique_ptr<ckrt::Device> device;
  unsigned forkCount = getForkCount();
  bool isCuda = false;
  /// Null unless it is simulated.
  decltype(&cksimSetTarget) setTarget = nullptr;
  decltype(&cksimSetInterruptCheck) setInterruptCheck = nullptr;
  decltype(&cksimMapHostMemory) mapHostMemory = nullptr;
  decltype(&cksimSetAccess) setAccess = nullptr;
  decltype(&cksimTakeFindings) takeFindings = nullptr;
};

/// Lends the host's tensors to a device for one call. The simulator works on
/// them where they are; a GPU gets copies.
class Staging {
public:
  explicit Staging(const Device &device) : device(device) {}
  Staging(const Staging &) = delete;
  ~Staging();

  /// Replaces the tensor's address by one on the device.
  CKStatus add(CKValue &tensor, bool isResult);
  /// Gives a result the address of the added `argument` that it replaces.
  void addInPlace(CKValue &result, const CKValue &argument);
  CKStatus allocate(size_t size, void *&address);

  /// Waits for the device, and brings the results back.
  CKStatus finish();

private:
  const Device &device;
  std::vector<void *> allocations;
  /// Each on the host, with its address on the GPU.
  std::vector<std::pair<CKValue, void *>> results;
};

} // namespace ckpy

#endif // CK_PYTHON_NATIVE_STAGING_H
