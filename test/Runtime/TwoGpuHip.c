//===- TwoGpuHip.c - A HIP library with two GPUs that are no peers --------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Addresses are the second GPU's from 0x2000, pinned by it from 0x3000, and
// unknown from 0x4000. All other functions are found in the simulator.
//
//===----------------------------------------------------------------------===//

#include <hip/hip_runtime_api.h>

#include <stdint.h>

hipError_t hipPointerGetAttribute(void *data, hipPointer_attribute attribute,
                                  hipDeviceptr_t pointer) {
  uintptr_t kind = (uintptr_t)pointer >> 12;
  if (kind > 3 || (attribute == HIP_POINTER_ATTRIBUTE_HOST_POINTER && kind < 3))
    return hipErrorInvalidValue;
  if (attribute == HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
    *(int *)data = kind > 1;
  else
    *(void **)data = pointer;
  return hipSuccess;
}

hipError_t hipGetDeviceCount(int *count) {
  *count = 2;
  return hipSuccess;
}

hipError_t hipDeviceCanAccessPeer(int *can, int deviceId, int peerDeviceId) {
  *can = 0;
  return hipSuccess;
}
