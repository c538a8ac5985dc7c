//===- Plan.cpp - Fuzzes launch plans -------------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// A plan that is accepted is also queried and launched.
//
//===----------------------------------------------------------------------===//

#include "../Runtime/IdleDevice.h"
#include "CK/Runtime/Call.h"
#include "CK/Runtime/Module.h"
#include "Fuzzer.h"

#include <algorithm>
#include <bit>

using namespace ckrt;

/// `size` stands for every extent and scalar that the plan leaves open.
static void call(const Module &module, const Function &function, int64_t size) {
  uintptr_t address = 0;
  auto allocate = [&] { return std::bit_cast<void *>(address += 1ULL << 40); };
  std::vector<CKValue> arguments, results(function.results.size());
  for (const Parameter &parameter : function.arguments) {
    CKValue &argument = arguments.emplace_back(parameter.type);
    std::ranges::replace(argument.shape, dynamic, size);
    completeStrides(argument);
    argument.bits = size;
    argument.data = allocate();
  }
  if (Call(function, 304, arguments).query(results))
    return;
  for (CKValue &result : results)
    result.data = allocate();
  (void)module.launch(function, arguments, results, allocate(), SIZE_MAX,
                      nullptr);
}

void fuzz(llvm::StringRef input) {
  Program program;
  if (parsePlan(input, program.plan))
    return;
  test::IdleDevice device;
  Module module(device, program);
  require(module.load() == CKStatusSuccess);
  for (const Function &function : program.plan.functions)
    for (int64_t size : {0LL, 1LL, 64LL, 1LL << 31, 1LL << 61})
      call(module, function, size);
}
