//===- Staging.cpp - Host tensors on a device -----------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Staging.h"

#include <cstring>
#include <dlfcn.h>

using namespace ckpy;

CKStatus Device::open(const char *library, int ordinal,
                      const char *simulatedTarget) {
  if (!simulatedTarget)
    return ckrt::openHipDevice(library, ordinal, device);
  void *handle = dlopen(library, RTLD_LAZY);
  auto find = [&]<typename T>(T &function, const char *name) {
    return (function = reinterpret_cast<T>(dlsym(handle, name)));
  };
  decltype(&cksimSetOption) setOption = nullptr;
  if (!handle || !find(setTarget, "cksimSetTarget") ||
      !find(setOption, "cksimSetOption") ||
      !find(setInterruptCheck, "cksimSetInterruptCheck") ||
      !find(mapHostMemory, "cksimMapHostMemory") ||
      !find(setAccess, "cksimSetAccess") ||
      !find(takeFindings, "cksimTakeFindings"))
    return ckrt::fail(CKStatusNoDevice,
                      "there is no GPU for %s, and no simulator: %s",
                      simulatedTarget, dlerror());
  return run([&] {
    if (setTarget(simulatedTarget))
      return ckrt::fail(CKStatusNoDevice, "the simulator does not know %s",
                        simulatedTarget);
    setOption(CKSimOptionPrintFindings, false);
    return ckrt::openHipDevice(library, ordinal, device);
  });
}

CKStatus Device::run(const std::function<CKStatus()> &action) const {
  if (!isUsable())
    return ckrt::fail(CKStatusNoDevice,
                      "the GPU was opened before a fork, and cannot be used in "
                      "the child; start processes with 'spawn'");
  return setTarget ? runOnSimulator(setInterruptCheck, action)
                   : runWithoutGil(action);
}

Staging::~Staging() {
  for (void *address : allocations)
    device.device->release(address);
}

CKStatus Staging::allocate(size_t size, void *&address) {
  CKStatus status =
      size ? device.device->allocate(size, address) : CKStatusSuccess;
  if (size && !status)
    allocations.push_back(address);
  return status;
}

CKStatus Staging::add(CKValue &tensor, bool isResult) {
  if (ckrt::isScalar(tensor) || ckrt::isEmpty(tensor))
    return CKStatusSuccess;
  CKValue host = tensor;
  size_t span = *ckrt::getSpan(host);
  if (device.mapHostMemory) {
    if (device.mapHostMemory(&tensor.data, host.data, span))
      return ckrt::fail(CKStatusDeviceError, "the simulator cannot map %s",
                        ckrt::describe(host).get());
    allocations.push_back(tensor.data);
    device.setAccess(tensor.data,
                     isResult ? CKSimAccessWriteFirst : CKSimAccessReadOnly);
    return CKStatusSuccess;
  }

  if (CKStatus status = allocate(span, tensor.data))
    return status;
  if (!isResult)
    return device.device->copy(tensor.data, host.data, span);
  results.emplace_back(host, tensor.data);
  return CKStatusSuccess;
}

void Staging::addInPlace(CKValue &result, const CKValue &argument) {
  if (device.mapHostMemory)
    device.setAccess(argument.data, CKSimAccessReadWrite);
  else
    results.emplace_back(result, argument.data);
  result.data = argument.data;
}

/// Copies the elements from `axis` on, and nothing in the gaps between them.
static void copyElements(const CKValue &layout, int axis, char *to,
                         const char *from) {
  size_t size = ckTypeGetSize(layout.type);
  if (axis == layout.rank) {
    std::memcpy(to, from, size);
    return;
  }
  for (int64_t i = 0; i < layout.shape[axis]; ++i) {
    int64_t offset = i * layout.strides[axis] * size;
    copyElements(layout, axis + 1, to + offset, from + offset);
  }
}

CKStatus Staging::finish() {
  if (CKStatus status = device.device->synchronize())
    return status;
  for (const auto &[host, address] : results) {
    int64_t span = *ckrt::getSpan(host);
    bool hasGaps = span != ckrt::getSpan(ckTensor(host.type, host.rank,
                                                  host.shape, nullptr));
    std::vector<char> copy(hasGaps ? span : 0);
    if (CKStatus status = device.device->copy(hasGaps ? copy.data() : host.data,
                                              address, span))
      return status;
    if (hasGaps)
      copyElements(host, 0, static_cast<char *>(host.data), copy.data());
  }
  return CKStatusSuccess;
}
