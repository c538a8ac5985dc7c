//===- Runtime.h - Loading and launching code objects -------------*- C -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// The C API of libckruntime.so. See docs/runtime.md.
//
// Every function is thread-safe, as long as nothing is destroyed while in use.
// None prints, throws or exits. Destroying a null handle does nothing.
//
//===----------------------------------------------------------------------===//

#ifndef CK_C_RUNTIME_H
#define CK_C_RUNTIME_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/// The release, as "major.minor.patch".
const char *ckRuntimeGetVersion(void);

//===----------------------------------------------------------------------===//
// Errors
//===----------------------------------------------------------------------===//

typedef enum CKStatus {
  CKStatusSuccess = 0,
  /// The API was misused: a null pointer, an unknown name, a foreign handle.
  CKStatusInvalidCall = 1,
  /// The bytes are damaged, carry no launch plan, or come from a later release.
  CKStatusInvalidCodeObject = 2,
  /// The code object does not take this problem, or is not for this device.
  CKStatusUnsupported = 3,
  /// The driver's library is missing, or it has no such device.
  CKStatusNoDevice = 4,
  /// The driver reported an error.
  CKStatusDeviceError = 5,
} CKStatus;

/// The reason for this thread's latest failure, which lasts until its next.
const char *ckGetLastError(void);

//===----------------------------------------------------------------------===//
// Tensors and scalars
//===----------------------------------------------------------------------===//

typedef enum CKType {
  CKTypeF64 = 0,
  CKTypeF32 = 1,
  CKTypeF16 = 2,
  CKTypeBF16 = 3,
  CKTypeF8E4M3FNUZ = 4,
  CKTypeF8E5M2FNUZ = 5,
  CKTypeF8E4M3FN = 6,
  CKTypeF8E5M2 = 7,
  /// Takes a byte.
  CKTypeI1 = 8,
  CKTypeI8 = 9,
  CKTypeUI8 = 10,
  CKTypeI16 = 11,
  CKTypeI32 = 12,
  CKTypeI64 = 13,
  /// Takes eight bytes.
  CKTypeIndex = 14,
  /// These three take half a byte, and are never results. Shapes and strides
  /// count elements, and one at an even offset is in the low half of its byte.
  CKTypeI4 = 15,
  CKTypeUI4 = 16,
  CKTypeF4E2M1FN = 17,
  CKTypeF8E8M0FNU = 18,
} CKType;

/// The size of one element in bytes, rounded up, or 0 if `type` is unknown.
size_t ckTypeGetSize(CKType type);

enum {
  CKMaxRank = 16,
  /// The `rank` of a scalar, as opposed to a tensor without axes.
  CKScalarRank = -1,
};

/// An argument or a result. It owns nothing.
typedef struct CKValue {
  CKType type;
  int32_t rank;
  /// The device address of a tensor's first element.
  void *data;
  /// A scalar's bits, in the low bytes.
  uint64_t bits;
  int64_t shape[CKMaxRank];
  /// In elements.
  int64_t strides[CKMaxRank];
} CKValue;

/// Describes a packed, row-major tensor. Change its strides if it is not.
CKValue ckTensor(CKType type, int32_t rank, const int64_t *shape, void *data);

/// Copies the scalar of type `type` at the host address `value`.
CKValue ckScalar(CKType type, const void *value);

//===----------------------------------------------------------------------===//
// Programs: code objects on the host
//===----------------------------------------------------------------------===//

typedef struct CKProgram CKProgram;

/// Belongs to its program, and lasts as long.
typedef struct CKFunction CKFunction;

/// Copies and validates a code object. No driver or device is needed.
CKStatus ckProgramCreate(const void *bytes, size_t size, CKProgram **program);
void ckProgramDestroy(CKProgram *program);

/// The target id, such as "gfx942". The program owns the text.
const char *ckProgramGetTarget(const CKProgram *program);

/// The launch plan as JSON, which has every function's name and signature. The
/// program owns the text.
const char *ckProgramGetPlan(const CKProgram *program);

/// Finds a function by name. A null name stands for the program's only one.
CKStatus ckProgramGetFunction(const CKProgram *program, const char *name,
                              const CKFunction **function);

/// Asks whether `function` takes these arguments on a device with that many
/// compute units. A no is CKStatusUnsupported, with the reason in
/// ckGetLastError. A yes describes each result, with null `data` and the
/// tightest strides that its layout allows, and gives the bytes of workspace.
/// An argument with null `data` counts as aligned.
CKStatus ckFunctionQuery(const CKFunction *function, int32_t computeUnits,
                         const CKValue *arguments, size_t numArguments,
                         CKValue *results, size_t numResults,
                         size_t *workspaceSize);

//===----------------------------------------------------------------------===//
// Devices, and modules: programs on a device
//===----------------------------------------------------------------------===//

typedef struct CKDevice CKDevice;
typedef struct CKModule CKModule;

typedef enum CKDriver {
  /// AMD's HIP runtime, or the simulator if `library` names libckhipsim.so.
  CKDriverHIP = 0,
  /// NVIDIA's driver, in the device's primary context.
  CKDriverCUDA = 1,
} CKDriver;

/// Opens the driver's device number `ordinal`. With a null `library`, a copy
/// that the process already has is preferred, and then the installed one. A
/// second copy of HIP is refused.
CKStatus ckDeviceCreate(CKDriver driver, const char *library, int32_t ordinal,
                        CKDevice **device);
void ckDeviceDestroy(CKDevice *device);

/// The whole target id, such as "gfx90a:sramecc+:xnack-". The device owns it.
const char *ckDeviceGetTarget(const CKDevice *device);
int32_t ckDeviceGetComputeUnits(const CKDevice *device);

/// Loads `program` onto `device`. Both must outlast the module.
CKStatus ckModuleCreate(CKDevice *device, const CKProgram *program,
                        CKModule **module);

/// The module's launches must have finished.
void ckModuleDestroy(CKModule *module);

/// Checks the whole call, and only then puts its kernels on `stream`, which is
/// the driver's handle or null. Never allocates, synchronizes or loads code.
/// The workspace must be aligned to 256 bytes and may hold anything.
CKStatus ckModuleLaunch(const CKModule *module, const CKFunction *function,
                        const CKValue *arguments, size_t numArguments,
                        const CKValue *results, size_t numResults,
                        void *workspace, size_t workspaceSize, void *stream);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif // CK_C_RUNTIME_H
