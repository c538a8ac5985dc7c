//===- CodeObject.cpp - Fuzzes the readers of code objects ----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// The runtime checks a file first. The simulator and ck-run's report then read
// what it has let through.
//
//===----------------------------------------------------------------------===//

#include "Simulator/CodeObject.h"

#include "CK/Runtime/Program.h"
#include "Fuzzer.h"
#include "Runner/Resources.h"

using ck::sim::CodeObject;

void fuzz(llvm::StringRef input) {
  ckrt::Program program;
  if (program.load(input))
    return;
  ck::sim::AddressSpace memory;
  llvm::StringRef measured = CodeObject::measure(program.image.data());
  require(measured.size() <= input.size());
  llvm::consumeError(CodeObject::load(measured, memory).takeError());
  llvm::consumeError(mlir::ck::readKernelResources(program.image).takeError());
}
