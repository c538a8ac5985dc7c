//===- GpuWrappers.c - What MLIR's gpu-to-llvm calls, on HIP --------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Debian's MLIR comes without libmlir_rocm_runtime.so.
//
//===----------------------------------------------------------------------===//

#include "Check.h"

#include <hip/hip_runtime_api.h>

hipModule_t mgpuModuleLoad(void *image, size_t size) {
  hipModule_t module = NULL;
  CHECK(!hipModuleLoadData(&module, image));
  return module;
}

void mgpuModuleUnload(hipModule_t module) { CHECK(!hipModuleUnload(module)); }

hipFunction_t mgpuModuleGetFunction(hipModule_t module, const char *name) {
  hipFunction_t function = NULL;
  CHECK(!hipModuleGetFunction(&function, module, name));
  return function;
}

void mgpuLaunchKernel(hipFunction_t function, intptr_t gridX, intptr_t gridY,
                      intptr_t gridZ, intptr_t blockX, intptr_t blockY,
                      intptr_t blockZ, int32_t shared, hipStream_t stream,
                      void **parameters, void **extra, size_t count) {
  CHECK(!hipModuleLaunchKernel(function, gridX, gridY, gridZ, blockX, blockY,
                               blockZ, shared, stream, parameters, extra));
}

hipStream_t mgpuStreamCreate(void) {
  hipStream_t stream = NULL;
  CHECK(!hipStreamCreate(&stream));
  return stream;
}

void mgpuStreamDestroy(hipStream_t stream) { CHECK(!hipStreamDestroy(stream)); }

void mgpuStreamSynchronize(hipStream_t stream) {
  CHECK(!hipStreamSynchronize(stream));
}

void *mgpuMemAlloc(uint64_t size, hipStream_t stream, _Bool isShared) {
  void *address = NULL;
  CHECK(!hipMalloc(&address, size));
  return address;
}

void mgpuMemFree(void *address, hipStream_t stream) {
  CHECK(!hipFree(address));
}

void mgpuMemcpy(void *to, void *from, size_t size, hipStream_t stream) {
  CHECK(!hipMemcpyAsync(to, from, size, hipMemcpyDefault, stream));
}
