//===- CudaApi.h - What we use of the CUDA driver ---------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Declared here so that building needs no toolkit. A test holds all of it to
// the driver's header.
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_RUNTIME_CUDAAPI_H
#define CK_LIB_RUNTIME_CUDAAPI_H

#include <array>
#include <cstddef>
#include <cstdint>

namespace ckrt::cuda {

using Handle = void *;

struct LaunchAttribute {
  int id;
  alignas(8) int value;
  char rest[60] = {};
};

struct LaunchConfig {
  std::array<unsigned, 3> grid, block;
  unsigned sharedBytes;
  Handle stream;
  LaunchAttribute *attributes;
  unsigned numAttributes;
};

/// X(name, parameters). All return an error code. Enumerations are ints, and
/// handles and device addresses `void *`.
#define CK_CUDA_FUNCTIONS(X)                                                   \
  X(cuInit, (unsigned))                                                        \
  X(cuDriverGetVersion, (int *))                                               \
  X(cuGetErrorName, (int, const char **))                                      \
  X(cuDeviceGetCount, (int *))                                                 \
  X(cuDeviceGet, (int *, int))                                                 \
  X(cuDeviceGetAttribute, (int *, int, int))                                   \
  X(cuDevicePrimaryCtxRetain, (Handle *, int))                                 \
  X(cuDevicePrimaryCtxRelease_v2, (int))                                       \
  X(cuCtxGetCurrent, (Handle *))                                               \
  X(cuCtxSetCurrent, (Handle))                                                 \
  X(cuCtxSynchronize, ())                                                      \
  X(cuModuleLoadDataEx, (Handle *, const void *, unsigned, int *, void **))    \
  X(cuModuleUnload, (Handle))                                                  \
  X(cuModuleGetFunction, (Handle *, Handle, const char *))                     \
  X(cuModuleGetGlobal_v2, (void **, size_t *, Handle, const char *))           \
  X(cuFuncSetAttribute, (Handle, int, int))                                    \
  X(cuLaunchKernelEx, (const void *, Handle, void **, void **))                \
  X(cuPointerGetAttribute, (void *, int, void *))                              \
  X(cuMemAlloc_v2, (void **, size_t))                                          \
  X(cuMemFree_v2, (void *))                                                    \
  X(cuMemcpy, (void *, const void *, size_t))                                  \
  X(cuEventCreate, (Handle *, unsigned))                                       \
  X(cuEventDestroy_v2, (Handle))                                               \
  X(cuEventRecord, (Handle, Handle))                                           \
  X(cuEventSynchronize, (Handle))                                              \
  X(cuEventElapsedTime, (float *, Handle, Handle))

/// These came with CUDA 12, and only code for sm_90a needs them.
#define CK_CUDA_TENSOR_MAP_FUNCTIONS(X)                                        \
  X(cuTensorMapEncodeTiled,                                                    \
    (void *, int, uint32_t, void *, const uint64_t *, const uint64_t *,        \
     const uint32_t *, const uint32_t *, int, int, int, int))                  \
  X(cuTensorMapEncodeIm2col,                                                   \
    (void *, int, uint32_t, void *, const uint64_t *, const uint64_t *,        \
     const int *, const int *, uint32_t, uint32_t, const uint32_t *, int, int, \
     int, int))

/// The first drivers that take our PTX: version 7.8, and 8.7 for sm_90a.
constexpr int leastVersion = 11080, leastVersionForSm90a = 12080;

constexpr int attributeMultiprocessorCount = 16;
constexpr int attributeMajor = 75, attributeMinor = 76;
constexpr int attributePageableMemoryAccess = 88;
constexpr int pointerOnDevice = 3;
constexpr int functionMaxDynamicShared = 8;
constexpr int launchProgrammatic = 6;
constexpr int jitErrorLog = 5, jitErrorLogSize = 6, jitSplitCompile = 34;
constexpr int leastVersionForSplitCompile = 13000;
/// Tensor maps move bits, so these types serve for all of their size.
constexpr int mapUint8 = 0, mapUint16 = 1, mapFloat32 = 7;
constexpr int mapPromote128 = 2;

} // namespace ckrt::cuda

#endif // CK_LIB_RUNTIME_CUDAAPI_H
