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
  size_t getWorkspaceSize() const { return workspaceSize; }

  /// Calls `visit` for each launch that runs, in order and with the values of
  /// its iteration, until that fails.
  template <typename Visit>
  CKStatus forEachLaunch(Visit &&visit) {
    return run(function, [](const Body &) { return CKStatusSuccess; }, visit);
  }

private:
  void evaluate(std::span<const CKValue> results);
  void evaluate(size_t first, size_t end);
  bool runs(const Launch &launch) const;
  CKStatus runChecks();
  CKStatus check(const Body &body);

  template <typename Enter, typename Visit>
  CKStatus run(const Body &body, const Enter &enter, Visit &visit) {
    CKStatus status = enter(body);
    size_t next = body.firstLaunch;
    auto runUpTo = [&](size_t end) {
      for (; !status && next < end; ++next)
        if (runs(function.launches[next]))
          status = visit(function.launches[next]);
    };
    for (const Loop &loop : body.loops) {
      runUpTo(loop.firstLaunch);
      for (int64_t i = 0, count = values[loop.count]; !status && i < count;
           ++i) {
        values[loop.counter] = i;
        evaluate(loop.counter + 1, loop.lastValue + 1);
        status = run(loop, enter, visit);
      }
      next = loop.endLaunch;
    }
    runUpTo(body.endLaunch);
    return status;
  }

  const Function &function;
  int32_t computeUnits;
  std::span<const CKValue> arguments, results;

  std::array<int64_t, Function::maxStackValues> stack;
  std::unique_lock<std::mutex> scratchLock;
  std::vector<int64_t> heap;
  int64_t *values;
  /// The first value that overflowed, or else their number.
  size_t numValid = 0;
  int64_t workspaceSize = 0, iterations = 0;
};

} // namespace ckrt

#endif // CK_RUNTIME_CALL_H
