//===- Modelled.h - The modelled time of a call -----------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_RUNNER_MODELLED_H
#define CK_LIB_RUNNER_MODELLED_H

#include "CK/Runtime/Program.h"
#include "Errors.h"
#include "llvm/Support/JSON.h"

namespace mlir::ck {

class HostTensor;
class Machine;

/// What the simulator's timing model says of one call of a function.
struct ModelledCall {
  double getSeconds() const;
  void print(raw_ostream &os) const;

  /// For each launch: the model's figures, and the exact counters of the
  /// workgroups that it followed.
  llvm::json::Array launches, counters;
  /// For Perfetto.
  std::string trace;
};

/// Times `function` on `simulator` from the layouts of its arguments, whose
/// `data` give only their alignment. An argument is all zeros unless its entry
/// in `contents` has data, which stay attached.
Expected<ModelledCall> modelCall(Machine &simulator,
                                 const ckrt::Program &program,
                                 const ckrt::Function &function,
                                 ArrayRef<CKValue> arguments,
                                 ArrayRef<HostTensor> contents,
                                 ArrayRef<CKValue> results, bool withTrace);

} // namespace mlir::ck

#endif // CK_LIB_RUNNER_MODELLED_H
