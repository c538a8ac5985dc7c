//===- CKTransformOps.h - ck ops in transform scripts -----------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_CK_TRANSFORMOPS_CKTRANSFORMOPS_H
#define CK_DIALECT_CK_TRANSFORMOPS_CKTRANSFORMOPS_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace mlir::ck {

/// Adds the transform dialect, with the ops `transform.ck.*` and
/// `transform.structured.*`.
void registerTransformDialectExtension(DialectRegistry &registry);

} // namespace mlir::ck

#endif // CK_DIALECT_CK_TRANSFORMOPS_CKTRANSFORMOPS_H
