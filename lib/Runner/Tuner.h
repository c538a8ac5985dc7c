//===- Tuner.h - The search of ck-run --tune --------------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_RUNNER_TUNER_H
#define CK_LIB_RUNNER_TUNER_H

#include "Trials.h"

namespace mlir::ck {

/// Tunes each product of the source's function in turn, leaves the winners in
/// the source, and adds them to the options' database. `report` gets an entry
/// for each product. A `FaultError` says that some candidate was wrong.
Error tune(const RunOptions &options, StringRef target, Machine &machine,
           Source &source, Arguments &arguments, llvm::json::Array &report);

} // namespace mlir::ck

#endif // CK_LIB_RUNNER_TUNER_H
