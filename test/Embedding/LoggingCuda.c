//===- LoggingCuda.c - A record of what a host program asks of CUDA -------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include <stdint.h>
#include <stdio.h>
#include <string.h>

char history[4096];

#define RECORD(...)                                                            \
  snprintf(history + strlen(history), sizeof(history) - strlen(history),       \
           __VA_ARGS__)

/// The map holds only the tensor's address.
int cuTensorMapEncodeTiled(void **map, int type, uint32_t rank, void *address,
                           const uint64_t *extents, const uint64_t *strides,
                           const uint32_t *box) {
  *map = address;
  RECORD("map of %p: %lu x %lu, %lu bytes apart, in boxes of %u x %u\n",
         address, extents[0], extents[1], strides[0], box[0], box[1]);
  return 0;
}

void mgpuLaunchKernel(void *function, intptr_t gridX, intptr_t gridY,
                      intptr_t gridZ, intptr_t blockX, intptr_t blockY,
                      intptr_t blockZ, int32_t shared, void *stream,
                      void ***parameters, void **extra, size_t count) {
  RECORD("launch of %ld blocks, first map of %p\n", gridX * gridY * gridZ,
         *parameters[0]);
}

void *mgpuModuleLoadJIT(void *text, int level) { return text; }
void mgpuModuleUnload(void *module) {}
void *mgpuModuleGetFunction(void *module, const char *name) { return module; }
void *mgpuStreamCreate(void) { return NULL; }
void mgpuStreamDestroy(void *stream) {}
void mgpuStreamSynchronize(void *stream) {}
void *mgpuMemAlloc(uint64_t size, void *stream, _Bool isShared) { return NULL; }
void mgpuMemFree(void *address, void *stream) {}
