//===- HipApi.h - The part of HIP's C API that we use -----------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Declared here so that building needs no ROCm. A unit test holds all of it to
// HIP's own headers.
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_RUNTIME_HIPAPI_H
#define CK_LIB_RUNTIME_HIPAPI_H

#include "CK-c/Runtime.h"

#include <cstddef>
#include <string_view>

namespace ckrt::hip {

using Handle = void *;

/// X(name, result, parameters). Enumerations are ints, and handles `void *`.
#define CK_HIP_FUNCTIONS(X)                                                    \
  X(hipRuntimeGetVersion, int, (int *))                                        \
  X(hipGetLastError, int, ())                                                  \
  X(hipGetDeviceCount, int, (int *))                                           \
  X(hipGetDevice, int, (int *))                                                \
  X(hipSetDevice, int, (int))                                                  \
  X(hipDeviceGetAttribute, int, (int *, int, int))                             \
  X(hipDeviceCanAccessPeer, int, (int *, int, int))                            \
  X(hipPointerGetAttribute, int, (void *, int, void *))                        \
  X(hipDeviceSynchronize, int, ())                                             \
  X(hipGetErrorName, const char *, (int))                                      \
  X(hipModuleLoadData, int, (Handle *, const void *))                          \
  X(hipModuleUnload, int, (Handle))                                            \
  X(hipModuleGetFunction, int, (Handle *, Handle, const char *))               \
  X(hipModuleGetGlobal, int, (void **, size_t *, Handle, const char *))        \
  X(hipModuleLaunchKernel, int,                                                \
    (Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,       \
     unsigned, Handle, void **, void **))                                      \
  X(hipMalloc, int, (void **, size_t))                                         \
  X(hipFree, int, (void *))                                                    \
  X(hipMemcpy, int, (void *, const void *, size_t, int))                       \
  X(hipEventCreate, int, (Handle *))                                           \
  X(hipEventDestroy, int, (Handle))                                            \
  X(hipEventRecord, int, (Handle, Handle))                                     \
  X(hipEventSynchronize, int, (Handle))                                        \
  X(hipEventElapsedTime, int, (float *, Handle, Handle))

constexpr int attributeMultiprocessorCount = 63;
constexpr int attributePageableMemoryAccess = 65;
constexpr int pointerOnDevice = 3, pointerOnHost = 4, pointerOwner = 9;
constexpr int pointerMemoryType = 2, pointerFlags = 16;
constexpr int memcpyDefault = 4;
/// Fine-grained, uncached and contiguous, among hipExtMallocWithFlags' flags.
constexpr unsigned mallocNotCoarseGrained = 7;

/// hipMemoryTypeHost, which HIP 6 renumbered.
constexpr unsigned getHostMemoryType(int version) {
  return version >= 60000000;
}

/// The markers in the `extra` array of hipModuleLaunchKernel.
enum LaunchParameter : size_t { BufferPointer = 1, BufferSize = 2, End = 3 };

/// hipDeviceProp_t changed in HIP 6, and the function with the plain name still
/// fills the old structure.
struct PropertiesVersion {
  const char *function;
  size_t archNameOffset;
};
constexpr PropertiesVersion propertiesVersions[] = {
    {"hipGetDevicePropertiesR0600", 1160},
    {"hipGetDeviceProperties", 396},
};
using GetProperties = int(void *, int);
constexpr size_t archNameSize = 256;
constexpr size_t maxPropertiesSize = 4096;

/// Whether code for one target id runs on a device with the other.
bool isCompatible(std::string_view codeTarget, std::string_view target);

/// Opens `path`, or with null looks for the library. See docs/runtime.md.
CKStatus openLibrary(const char *path, void *&library);

} // namespace ckrt::hip

#endif // CK_LIB_RUNTIME_HIPAPI_H
