//===- launch-threads.cpp - Many threads on one module --------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// launch-threads CODE_OBJECT HIP_LIBRARY
//
// Each thread calls small.mlir with sizes of its own, and is refused in
// between.
//
//===----------------------------------------------------------------------===//

#include "CK/Runtime/Module.h"

#include <cstdio>
#include <fstream>
#include <numeric>
#include <sstream>
#include <thread>

using namespace ckrt;

static void require(bool condition) {
  if (condition)
    return;
  std::fprintf(stderr, "failed; the last error is: %s\n", ckGetLastError());
  std::abort();
}

static void callOnce(Device &device, const Module &module,
                     const Function &function, int32_t scale) {
  int64_t shape[] = {300 * scale, 4};
  std::vector<int32_t> host(shape[0] * shape[1]);
  std::iota(host.begin(), host.end(), 0);
  size_t size = host.size() * sizeof(int32_t);
  CKValue arguments[] = {ckTensor(CKTypeI32, 2, shape, nullptr),
                         ckScalar(CKTypeI32, &scale)};
  CKValue result = arguments[0];
  auto launch = [&] {
    return module.launch(function, arguments, {&result, 1}, nullptr, 0,
                         nullptr);
  };
  require(!device.allocate(size, arguments[0].data) &&
          !device.allocate(size, result.data) &&
          !device.copy(arguments[0].data, host.data(), size) && !launch() &&
          !device.copy(host.data(), result.data, size));
  const int32_t bias[] = {1, 20, 300, 4000};
  for (int32_t i = 0; i < std::ssize(host); ++i)
    require(host[i] == i * scale + bias[i % 4]);

  // The message must be this thread's own.
  result.shape[1] = 100 + scale;
  result.strides[0] = result.shape[1];
  require(launch() == CKStatusUnsupported &&
          std::string_view(ckGetLastError()).ends_with(describe(result).get()));
  device.release(arguments[0].data);
  device.release(result.data);
}

int main(int argc, char **argv) {
  require(argc == 3);
  std::ostringstream bytes;
  bytes << std::ifstream(argv[1], std::ios::binary).rdbuf();
  Program program;
  std::unique_ptr<Device> device;
  require(!program.load(bytes.str()) && !openHipDevice(argv[2], 0, device));
  Module module(*device, program);
  require(!module.load());

  std::array<std::jthread, 4> threads;
  for (int32_t scale = 0; std::jthread &thread : threads)
    thread = std::jthread([&, own = ++scale] {
      for (int i = 0; i < 10; ++i)
        callOnce(*device, module, program.plan.functions.front(), own);
    });
}
