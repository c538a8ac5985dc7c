//===- LossyHip.c - A HIP library whose kernels miss some terms -----------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// During each launch, the first 64 bytes of one tensor are zeros: that of the
// kernel's argument number LOSSY_ARGUMENT. All other functions are found in the
// simulator, which this library needs.
//
//===----------------------------------------------------------------------===//

#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)
#include <dlfcn.h>
#include <stdlib.h>

enum { LostBytes = 64, HostToDevice = 1, DeviceToHost = 2 };

int hipMemcpy(void *to, const void *from, size_t size, int kind);

// The simulator declares the handles with types of its own.
__attribute__((no_sanitize("function"))) int
hipModuleLaunchKernel(void *kernel, unsigned gridX, unsigned gridY,
                      unsigned gridZ, unsigned blockX, unsigned blockY,
                      unsigned blockZ, unsigned shared, void *stream,
                      void **parameters, void **extra) {
  __typeof__(&hipModuleLaunchKernel) launch = dlsym(RTLD_NEXT, __func__);
  // `extra` has a tag and then the arguments, which start with the pointers.
  void *tensor =
      ((void **)extra[1])[strtol(getenv("LOSSY_ARGUMENT"), NULL, 10)];
  char saved[LostBytes], zeros[LostBytes] = {0};
  return hipMemcpy(saved, tensor, LostBytes, DeviceToHost) ||
         hipMemcpy(tensor, zeros, LostBytes, HostToDevice) ||
         launch(kernel, gridX, gridY, gridZ, blockX, blockY, blockZ, shared,
                stream, parameters, extra) ||
         hipMemcpy(tensor, saved, LostBytes, HostToDevice);
}
