//===- Call.h - Checking one call against a plan ----------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_RUNTIME_CALL_H
#define CK_RUNTIME_CALL_H

#include "CK/Runtime/Plan.h"

namespace ckrt {

/// One call of a function, and the values that its plan takes for it. Nothing
/// here allocates, unless the function's scratch was removed.
class Call {
public:
  Call(const Function &function, int32_t computeUnits,
       std::span<const CKValue> arguments);
  Call(const Call &) = delete;

  /// Describes the results, and checks all that does not depend on buffers.
  CKStatus query(std::span<CKValue> results);

  /// Checks the same, for results whose strides the caller has chosen.
  CKStatus checkLayouts(std::span<const CKValue> results);

  /// After that, checks that the buffers exist, and that nothing written is
  /// also used for something else.
  CKStatus checkBuffers(std::span<const CKValue> results,
                        const CKValue &workspace = {
                            {}, CKScalarRank, {}, {}, {}, {}}) const;

  /// Checks everything.
  CKStatus bind(std::span<const CKValue> results, void *workspace,
                size_t workspaceSize);

  /// These are valid once one of the above has succeeded.
  int64_t operator[](ValueNumber number) const { return values[number]; }
  size_t getWorkspaceSize() const { return values[function.workspace]; }
  bool runs(const Launch &launch) const;

private:
  void evaluate(std::span<const CKValue> results);
  CKStatus runChecks() const;

  const Function &function;
  int32_t computeUnits;
  std::span<const CKValue> arguments;

  std::array<int64_t, Function::maxStackValues> stack;
  std::unique_lock<std::mutex> scratchLock;
  std::vector<int64_t> heap;
  int64_t *values;
  /// The first value that overflowed, or else their number.
  size_t numValid = 0;
};

} // namespace ckrt

#endif // CK_RUNTIME_CALL_H
