//===- AnyCuda.c - A CUDA driver of any age -------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// It can only be opened, and like CUDA 11's it has no tensor maps, unless
// WITH_TENSOR_MAPS is defined. A test sets its version and compute capability.
//
//===----------------------------------------------------------------------===//

int driverVersion, capability;

int cuDriverGetVersion(int *result) {
  *result = driverVersion;
  return 0;
}

int cuDeviceGetCount(int *count) {
  *count = 1;
  return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  enum { Major = 75, Minor = 76 };
  *value = attribute == Major   ? capability / 10
           : attribute == Minor ? capability % 10
                                : 1;
  return 0;
}

#define SUCCEED(name)                                                          \
  int name(void) { return 0; }
// NOLINTBEGIN(readability-identifier-naming): the driver's names.
SUCCEED(cuInit)
SUCCEED(cuGetErrorName)
SUCCEED(cuDeviceGet)
SUCCEED(cuDevicePrimaryCtxRetain)
SUCCEED(cuDevicePrimaryCtxRelease_v2)
SUCCEED(cuCtxGetCurrent)
SUCCEED(cuCtxSetCurrent)
SUCCEED(cuCtxSynchronize)
SUCCEED(cuModuleLoadDataEx)
SUCCEED(cuModuleUnload)
SUCCEED(cuModuleGetFunction)
SUCCEED(cuModuleGetGlobal_v2)
SUCCEED(cuFuncSetAttribute)
SUCCEED(cuLaunchKernelEx)
SUCCEED(cuPointerGetAttribute)
SUCCEED(cuMemAlloc_v2)
SUCCEED(cuMemFree_v2)
SUCCEED(cuMemcpy)
SUCCEED(cuEventCreate)
SUCCEED(cuEventDestroy_v2)
SUCCEED(cuEventRecord)
SUCCEED(cuEventSynchronize)
SUCCEED(cuEventElapsedTime)
// NOLINTEND(readability-identifier-naming)
#ifdef WITH_TENSOR_MAPS
SUCCEED(cuTensorMapEncodeTiled)
SUCCEED(cuTensorMapEncodeIm2col)
#endif
