//===- TwoGpuHip.c - A HIP library with two GPUs that are no peers --------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// It answers about pointers as ROCm's clr does: for the current device, which
// starts as 1, and keeping the last error until it is asked for. All other
// functions are found in the simulator.
//
//===----------------------------------------------------------------------===//

#include <hip/hip_runtime_api.h>

#include <stdint.h>

/// The kind of an address is its bits from the twelfth on.
enum { FirstGpu = 1, SecondGpu, Pinned, Registered, FineGrained, Unknown };
enum { RegisteredShift = 1 << 20 };

static int current = 1;
static hipError_t lastError;

static hipError_t answer(void *data, hipPointer_attribute attribute,
                         char *pointer) {
  uintptr_t kind = (uintptr_t)pointer >> 12;
  int isHost = kind == Pinned || kind == Registered;
  int owner = kind != FirstGpu && kind != FineGrained;
  if (kind >= Unknown)
    return hipErrorInvalidValue;
  switch (attribute) {
  case HIP_POINTER_ATTRIBUTE_DEVICE_POINTER:
    if (!isHost && owner != current)
      return hipErrorOutOfMemory;
    *(char **)data = pointer + (kind == Registered ? RegisteredShift : 0);
    return hipSuccess;
  case HIP_POINTER_ATTRIBUTE_HOST_POINTER:
    *(char **)data = isHost ? pointer : NULL;
    return isHost ? hipSuccess : hipErrorInvalidValue;
  case HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
    *(int *)data = owner;
    return hipSuccess;
  case HIP_POINTER_ATTRIBUTE_MEMORY_TYPE:
    *(unsigned *)data = isHost ? hipMemoryTypeHost : hipMemoryTypeDevice;
    return hipSuccess;
  case HIP_POINTER_ATTRIBUTE_ACCESS_FLAGS:
    *(unsigned *)data = kind == FineGrained ? hipDeviceMallocFinegrained : 0;
    return hipSuccess;
  default:
    return hipErrorNotSupported;
  }
}

hipError_t hipPointerGetAttribute(void *data, hipPointer_attribute attribute,
                                  hipDeviceptr_t pointer) {
  hipError_t error = answer(data, attribute, pointer);
  lastError = error ? error : lastError;
  return error;
}

hipError_t hipGetLastError(void) {
  hipError_t error = lastError;
  lastError = hipSuccess;
  return error;
}

hipError_t hipRuntimeGetVersion(int *runtimeVersion) {
  *runtimeVersion = HIP_VERSION;
  return hipSuccess;
}

hipError_t hipGetDeviceCount(int *count) {
  *count = 2;
  return hipSuccess;
}

hipError_t hipGetDevice(int *deviceId) {
  *deviceId = current;
  return hipSuccess;
}

hipError_t hipSetDevice(int deviceId) {
  current = deviceId;
  return hipSuccess;
}

hipError_t hipDeviceCanAccessPeer(int *can, int deviceId, int peerDeviceId) {
  *can = 0;
  return hipSuccess;
}
