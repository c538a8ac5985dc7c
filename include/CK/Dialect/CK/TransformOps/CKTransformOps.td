//===- CKTransformOps.td - ck ops in transform scripts -----*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_CK_TRANSFORMOPS_CKTRANSFORMOPS_TD
#define CK_DIALECT_CK_TRANSFORMOPS_CKTRANSFORMOPS_TD

include "mlir/Dialect/Transform/IR/TransformDialect.td"
include "mlir/Dialect/Transform/Interfaces/MatchInterfaces.td"
include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def MatchLayoutOp : Op<Transform_Dialect, "ck.match.layout",
    [MatchOpInterface, MemoryEffectsOpInterface, SingleOpMatcher,
     TransformOpInterface]> {
  let cppNamespace = "::mlir::ck";
  let summary = "Matches a ck op by its layout, and gives extents";
  let description = [{
    Succeeds if the op has this layout. Apart from a convolution's, its letters
    may have other names. There is a result for each letter of `extents`: that
    letter's extent where it first appears, or -1 if it is dynamic.

    ```mlir
    %m, %k = transform.ck.match.layout %op "mk,nk->mn" extents "mk"
       : (!transform.any_op) -> (!transform.param<i64>, !transform.param<i64>)
    ```
  }];
  let arguments = (ins TransformHandleTypeInterface:$operand_handle,
                       StrAttr:$layout, DefaultValuedStrAttr<StrAttr, "">:$letters);
  let results = (outs Variadic<TransformParamTypeInterface>:$extents);
  let assemblyFormat = [{
    $operand_handle $layout (`extents` $letters^)? attr-dict `:`
    functional-type(operands, results)
  }];
  let extraClassDeclaration = SingleOpMatcher.extraDeclaration;
  let hasVerifier = 1;
}

def SetScheduleOp : Op<Transform_Dialect, "ck.set_schedule",
    [DeclareOpInterfaceMethods<MemoryEffectsOpInterface>, TransformEachOpTrait,
     TransformOpInterface]> {
  let cppNamespace = "::mlir::ck";
  let summary = "Gives a schedule to products, attentions or tile kernels";
  let description = [{
    The schedule replaces one that the op had. The op may also be a linalg op that
    is imported as a product.

    ```mlir
    transform.ck.set_schedule %op : !transform.any_op, #ck.schedule<tile = [128, 128, 32]>
    ```
  }];
  let arguments = (ins TransformHandleTypeInterface:$target,
                       AnyAttr:$schedule);
  let assemblyFormat = "$target `:` type($target) `,` $schedule attr-dict";
  let extraClassDeclaration = [{
    DiagnosedSilenceableFailure applyToOne(transform::TransformRewriter &rewriter,
        Operation *target, transform::ApplyToEachResultList &results,
        transform::TransformState &state);
  }];
  let hasVerifier = 1;
}

#endif // CK_DIALECT_CK_TRANSFORMOPS_CKTRANSFORMOPS_TD
