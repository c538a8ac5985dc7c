//===- Inputs.h - Arguments from the command line ---------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_RUNNER_INPUTS_H
#define CK_LIB_RUNNER_INPUTS_H

#include "CK/Runner/Runner.h"
#include "CK/Runtime/Plan.h"
#include "Npy.h"

namespace mlir::ck {

/// What --strides and --offset say of one argument or result.
struct Placement {
  std::optional<SmallVector<int64_t>> strides;
  int64_t offset = 0;

  /// Sets the strides, and an address that is aligned as the real one will be.
  void applyTo(CKValue &layout) const;
};

/// Finds the argument that an option means.
struct ArgumentNames {
  /// Takes a position, as `2` or `arg2`, or a name, as `bias` or `%bias`.
  Expected<size_t> find(StringRef name) const;
  /// The argument's name if it has one, and else `argN`.
  std::string get(size_t index) const;

  const ckrt::Function &function;
  /// Without `%`. A code object has none.
  ArrayRef<std::string> names;
};

struct Placements {
  static Expected<Placements> parse(const RunOptions &options,
                                    const ArgumentNames &names);
  std::vector<Placement> arguments, results;
};

/// An argument that is described, but has no memory yet.
class Input {
public:
  /// Reads the --input options. An argument without one is random.
  static Expected<std::vector<Input>> parse(const RunOptions &options,
                                            const ArgumentNames &names,
                                            const Placements &placements);

  /// Gives the same data every time.
  Expected<HostTensor> materialize() const;

  /// Makes it random, with each element one of `values`.
  void drawFrom(ArrayRef<double> values);

  CKValue layout = {};
  bool isRandom = false;
  /// Random floats are uniform in this range.
  double low = -1, high = 1;
  /// Asks for whole numbers in that range, in any type.
  bool isWhole = false;
  /// Asks for them to differ, which makes the range as long as it takes.
  bool isDistinct = false;
  /// Asks for them to rise, as offsets do.
  bool isSorted = false;

private:
  Error parse(StringRef text, const ckrt::Parameter &parameter);
  Error parseScalar(StringRef text);
  void randomize(MutableArrayRef<char> bytes) const;

  std::shared_ptr<const NpyFile> file;
  SmallVector<double, 4> choices;
  int64_t offset = 0;
  uint64_t seed = 0;
};

} // namespace mlir::ck

#endif // CK_LIB_RUNNER_INPUTS_H
