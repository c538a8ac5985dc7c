"""Our declarations of the CUDA driver, against the cuda.h that Triton's package holds."""

import os

from ptx_tools import NVIDIA

from tools import ROOT, execute

CONSTANTS = {
    "attributeMultiprocessorCount": "CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT",
    "attributeMajor": "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR",
    "attributeMinor": "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR",
    "attributePageableMemoryAccess": "CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS",
    "pointerOnDevice": "CU_POINTER_ATTRIBUTE_DEVICE_POINTER",
    "functionMaxDynamicShared": "CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES",
    "launchProgrammatic": "CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION",
    "jitErrorLog": "CU_JIT_ERROR_LOG_BUFFER",
    "jitErrorLogSize": "CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES",
    "mapUint8": "CU_TENSOR_MAP_DATA_TYPE_UINT8",
    "mapUint16": "CU_TENSOR_MAP_DATA_TYPE_UINT16",
    "mapFloat32": "CU_TENSOR_MAP_DATA_TYPE_FLOAT32",
    "mapPromote128": "CU_TENSOR_MAP_L2_PROMOTION_L2_128B",
}

FUNCTIONS = """
#include "CudaApi.h"
#include "Erased.h"
#include <cuda.h>
using namespace ckrt::cuda;
using ckrt::test::Erased;

// We keep device addresses as pointers.
template <> struct ckrt::test::Erased<CUdeviceptr> { using type = void *; };
template <> struct ckrt::test::Erased<const void *> { using type = void *; };
#define CHECK(name, parameters) \\
  static_assert(std::is_same_v<Erased<decltype(name)>::type, Erased<int parameters>::type>);
CK_CUDA_FUNCTIONS(CHECK)
CK_CUDA_TENSOR_MAP_FUNCTIONS(CHECK)

static_assert(sizeof(CUdeviceptr) == sizeof(void *) && sizeof(CUtensorMap) == 128);
static_assert(sizeof(LaunchAttribute) == sizeof(CUlaunchAttribute));
static_assert(offsetof(LaunchAttribute, value) == offsetof(CUlaunchAttribute, value));
static_assert(offsetof(LaunchConfig, stream) == offsetof(CUlaunchConfig, hStream));
static_assert(offsetof(LaunchConfig, numAttributes) == offsetof(CUlaunchConfig, numAttrs));
static_assert(CU_TENSOR_MAP_SWIZZLE_32B == 1 && CU_TENSOR_MAP_SWIZZLE_128B == 3);
static_assert(CU_TENSOR_MAP_INTERLEAVE_NONE == 0 && CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE == 0);
"""


def test_functions_and_constants_agree():
    folders = ROOT / "lib/Runtime", ROOT / "test/Runtime", NVIDIA / "include"
    source = FUNCTIONS + "".join(f"static_assert({a} == {b});\n" for a, b in CONSTANTS.items())
    command = os.environ.get("CXX", "g++"), "-std=c++20", "-fsyntax-only", "-xc++", "-"
    execute(*command, *(f"-I{folder}" for folder in folders), input=source.encode())
