//===- gemm.c - A client of the runtime -----------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
//     ck-opt --ck-pipeline gemm.mlir | ck-translate --mlir-to-hsaco -o
//     gemm.hsaco cc gemm.c -D__HIP_PLATFORM_AMD__ -lckruntime -lamdhip64 -o
//     gemm
//     ./gemm gemm.hsaco
//
// To run on the simulator, link with -lckhipsim instead of -lamdhip64, and give
// that library's path as a second argument.
//
//===----------------------------------------------------------------------===//

#include <CK-c/Runtime.h>

#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>

enum { M = 50, N = 30, K = 70 };

static void require(int condition, const char *problem) {
  if (!condition) {
    fprintf(stderr, "error: %s\n", problem);
    exit(1);
  }
}

static void check(CKStatus status) { require(!status, ckGetLastError()); }

static void checkHip(hipError_t error) {
  require(error == hipSuccess, hipGetErrorName(error));
}

static CKProgram *readProgram(const char *path) {
  static char bytes[1 << 22];
  FILE *file = fopen(path, "rb");
  require(file != NULL, "cannot open the code object");
  size_t size = fread(bytes, 1, sizeof(bytes), file);
  fclose(file);
  CKProgram *program;
  check(ckProgramCreate(bytes, size, &program));
  return program;
}

static CKValue upload(const float *values, int64_t rows, int64_t columns) {
  size_t size = rows * columns * sizeof(float);
  void *data;
  checkHip(hipMalloc(&data, size));
  checkHip(hipMemcpy(data, values, size, hipMemcpyHostToDevice));
  return ckTensor(CKTypeF32, 2, (int64_t[]){rows, columns}, data);
}

int main(int argc, char **argv) {
  require(argc >= 2, "usage: gemm gemm.hsaco [HIP library]");
  CKProgram *program = readProgram(argv[1]);
  const CKFunction *gemm;
  CKDevice *device;
  CKModule *module;
  check(ckProgramGetFunction(program, "gemm", &gemm));
  check(ckDeviceCreate(CKDriverHIP, argv[2], 0, &device));
  check(ckModuleCreate(device, program, &module));
  printf("code for %s on %s\n", ckProgramGetTarget(program),
         ckDeviceGetTarget(device));

  // Small integers make the result exact.
  static float a[M * K], b[K * N], c[M * N];
  for (int i = 0; i < M * K; ++i)
    a[i] = (float)(i * i % 23 - 11);
  for (int i = 0; i < K * N; ++i)
    b[i] = (float)(i * i % 19 - 9);
  float alpha = 0.5f;
  CKValue arguments[] = {upload(a, M, K), upload(b, K, N),
                         ckScalar(CKTypeF32, &alpha)};

  // The query describes the result, and we provide the memory.
  int32_t computeUnits = ckDeviceGetComputeUnits(device);
  CKValue result;
  size_t workspaceSize;
  void *workspace;
  check(ckFunctionQuery(gemm, computeUnits, arguments, 3, &result, 1,
                        &workspaceSize));
  size_t size = result.shape[0] * result.shape[1] * ckTypeGetSize(result.type);
  checkHip(hipMalloc(&result.data, size));
  checkHip(hipMalloc(&workspace, workspaceSize));

  check(ckModuleLaunch(module, gemm, arguments, 3, &result, 1, workspace,
                       workspaceSize, /*stream=*/NULL));
  checkHip(hipMemcpy(c, result.data, size, hipMemcpyDeviceToHost));
  for (int i = 0; i < M * N; ++i) {
    float sum = 0;
    for (int k = 0; k < K; ++k)
      sum += a[i / N * K + k] * b[k * N + i % N];
    require(c[i] == alpha * sum, "wrong result");
  }
  printf("the result is right\n");

  // A problem that does not fit is refused, with the reason.
  CKValue unused;
  arguments[1].shape[0] = K - 1;
  if (ckFunctionQuery(gemm, computeUnits, arguments, 3, &unused, 1,
                      &workspaceSize) == CKStatusUnsupported)
    printf("%s\n", ckGetLastError());

  void *buffers[] = {arguments[0].data, arguments[1].data, result.data,
                     workspace};
  for (int i = 0; i < 4; ++i)
    checkHip(hipFree(buffers[i]));
  ckModuleDestroy(module);
  ckDeviceDestroy(device);
  ckProgramDestroy(program);
  return 0;
}
