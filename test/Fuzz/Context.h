//===- Context.h - A context for harnesses that read IR ---------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_TEST_FUZZ_CONTEXT_H
#define CK_TEST_FUZZ_CONTEXT_H

#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/MLIRContext.h"

/// A context keeps every string that it has seen, so it is replaced at times.
template <typename... Dialects>
mlir::MLIRContext &getContextWith() {
  static std::optional<mlir::MLIRContext> context;
  static unsigned uses = 0;
  if (uses++ % 4096 == 0) {
    context.emplace(mlir::MLIRContext::Threading::DISABLED);
    context->loadDialect<Dialects...>();
    context->printOpOnDiagnostic(false);
    context->getDiagEngine().registerHandler([](mlir::Diagnostic &) {});
  }
  return *context;
}

#endif // CK_TEST_FUZZ_CONTEXT_H
