//===- BytecodeVersion.h - A dialect's version ------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_CK_IR_BYTECODEVERSION_H
#define CK_DIALECT_CK_IR_BYTECODEVERSION_H

#include "mlir/Bytecode/BytecodeImplementation.h"

namespace mlir::ck {

/// Writes a public dialect's version `Latest` into bytecode, and refuses
/// bytecode of a later one.
template <uint64_t Latest>
struct BytecodeVersion : BytecodeDialectInterface {
  explicit BytecodeVersion(Dialect *dialect)
      : BytecodeDialectInterface(dialect) {}

  struct Version : DialectVersion {
    explicit Version(uint64_t number) : number(number) {}
    uint64_t number;
  };

  void writeVersion(DialectBytecodeWriter &writer) const override {
    writer.writeVarInt(Latest);
  }

  std::unique_ptr<DialectVersion>
  readVersion(DialectBytecodeReader &reader) const override {
    uint64_t number = 0;
    if (failed(reader.readVarInt(number)))
      return nullptr;
    if (number <= Latest)
      return std::make_unique<Version>(number);
    reader.emitError("this program has version ")
        << number << " of the " << getDialect()->getNamespace()
        << " dialect, but this release reads up to " << Latest;
    return nullptr;
  }
};

} // namespace mlir::ck

#endif // CK_DIALECT_CK_IR_BYTECODEVERSION_H
