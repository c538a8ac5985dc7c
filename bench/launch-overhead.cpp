//===- launch-overhead.cpp - What the runtime adds to a launch ------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Calls the code object of examples/runtime/gemm.mlir on a device that does
// nothing, which leaves the checks, the plan and the packing of arguments.
//
//===----------------------------------------------------------------------===//

#include "../test/Runtime/IdleDevice.h"
#include "CK/Runtime/Module.h"

#include <cstdio>
#include <ctime>
#include <fstream>
#include <sstream>

using namespace ckrt;

static CKStatus measure(const char *path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  test::IdleDevice device;
  Program program;
  Module module(device, program);
  const Function *function = nullptr;
  CKStatus status = program.load(bytes.str());
  status = status ? status : program.findFunction("gemm", function);
  status = status ? status : module.load();
  if (status)
    return status;

  constexpr int64_t shape[] = {256, 256};
  alignas(maxAlignment) static float memory[64][256 * 256];
  float alpha = 1;
  CKValue arguments[] = {ckTensor(CKTypeF32, 2, shape, memory[0]),
                         ckTensor(CKTypeF32, 2, shape, memory[1]),
                         ckScalar(CKTypeF32, &alpha)};
  CKValue result = ckTensor(CKTypeF32, 2, shape, memory[2]);

  constexpr int numCalls = 200000;
  std::clock_t start = std::clock();
  for (int i = 0; i < numCalls && !status; ++i)
    status = module.launch(*function, arguments, {&result, 1}, memory[3],
                           61 * sizeof(memory[0]), nullptr);
  if (!status)
    std::printf("launching a GEMM of dynamic shape, without the driver: %.2f "
                "CPU us (%zu values in its plan)\n",
                1e6 * double(std::clock() - start) / CLOCKS_PER_SEC / numCalls,
                function->values.size());
  return status;
}

int main(int argc, char **argv) {
  if (argc == 2 && measure(argv[1]) == CKStatusSuccess)
    return 0;
  std::fprintf(stderr, "usage: launch-overhead gemm.hsaco\n%s\n",
               ckGetLastError());
  return 1;
}
