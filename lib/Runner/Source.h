//===- Source.h - A program in MLIR -----------------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_RUNNER_SOURCE_H
#define CK_LIB_RUNNER_SOURCE_H

#include "CK/Reference/Reference.h"
#include "CK/Runtime/Program.h"
#include "Inputs.h"

namespace mlir::ck {

class Source {
public:
  /// Takes text or bytecode. Diagnostics go to standard error, or with
  /// `isQuiet` only into the errors that are returned.
  static Expected<std::unique_ptr<Source>>
  parse(std::unique_ptr<llvm::MemoryBuffer> file, bool isQuiet = false);

  virtual ~Source() = default;

  /// Chooses the function that the other methods work on. A null name stands
  /// for the only one.
  virtual Error selectFunction(const char *name) = 0;

  /// As the text has them, without `%`. One that it does not tell is empty.
  virtual ArrayRef<std::string> getArgumentNames() const = 0;

  /// The target that the module names, if any.
  virtual StringRef getTarget() const = 0;

  /// Whether the chosen function holds a `ck_tile.kernel`.
  virtual bool hasTileKernels() = 0;

  /// Has code objects record the lines of the program, for findings.
  virtual void enableLineTables() = 0;

  /// Compiles the chosen function, or else all.
  virtual Expected<std::string> compile(StringRef target,
                                        StringRef tuningDatabase) = 0;

  /// Schedules are `#ck.schedule` texts.
  struct Product {
    /// What a tuning database knows it by.
    std::string key;
    /// What the program fixes, and the ways to complete that, best first.
    std::string fixed;
    std::vector<std::string> schedules;
  };
  virtual Expected<std::vector<Product>> listProducts(StringRef target) = 0;

  virtual Error setSchedule(size_t product, StringRef schedule) = 0;

  /// Compiles with another schedule for one product, and shows no diagnostics.
  virtual Error compileWith(size_t product, StringRef schedule,
                            StringRef target, ckrt::Program &program) = 0;

  virtual Expected<Reference> createReference(ArrayRef<HostTensor> arguments,
                                              StringRef target) = 0;

  /// Draws each random scale of a ck.scale or ck.requant again, from a range
  /// that spreads the op's results. Otherwise nearly all of them would
  /// saturate, and a comparison would show little.
  virtual Error calibrateScales(MutableArrayRef<Input> inputs,
                                MutableArrayRef<HostTensor> arguments) = 0;

  /// Has each random integer tensor of indices, offsets or lengths draw them
  /// from the axis that they refer to. Nearly all others would be outside.
  virtual void calibrateIndices(MutableArrayRef<Input> inputs) = 0;

  /// Gives the float inputs small whole numbers. Sums of those need no
  /// rounding, so a term that is missing shows however long they are.
  virtual void drawWholeNumbers(MutableArrayRef<Input> inputs) = 0;
};

} // namespace mlir::ck

#endif // CK_LIB_RUNNER_SOURCE_H
