//===- Disassembler.h - From machine code to text ---------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_DISASSEMBLER_H
#define CK_SIMULATOR_DISASSEMBLER_H

#include "CodeObject.h"

#include "llvm-c/DisassemblerTypes.h"

namespace ck::sim {

/// LLVM's disassembler, for one kernel's chip and wave size.
class Disassembler {
public:
  explicit Disassembler(const Kernel &kernel);
  Disassembler(const Disassembler &) = delete;
  ~Disassembler();

  /// Returns the text of the first instruction and drops it from `bytes`.
  std::string take(ArrayRef<uint8_t> &bytes) const;

private:
  Generation generation;
  LLVMDisasmContextRef context;
};

} // namespace ck::sim

#endif // CK_SIMULATOR_DISASSEMBLER_H
