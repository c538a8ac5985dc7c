//===- CKBase.td - The ck dialect and its types ------------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_CK_IR_CKBASE_TD
#define CK_DIALECT_CK_IR_CKBASE_TD

include "mlir/IR/DialectBase.td"
include "mlir/IR/OpBase.td"

def CK_Dialect : Dialect {
  let name = "ck";
  let cppNamespace = "::mlir::ck";
  let summary = "Products, convolutions and reductions with fused scalar code";
  let description = [{
    A program is a `func.func` on tensors. One notation names every layout: a
    letter per axis, operands then result, as in `"mk,kn->mn"`. Letters do not
    repeat within a term, and extents that share a letter must match.

    A tensor is packed and row-major, unless its argument or result carries
    `{ck.layout = strided<[?, 1]>}`. A result marked `{ck.alias = N}` may share
    the buffer of argument `N`, which must be read only at the element being
    written.
  }];

  let dependentDialects = ["arith::ArithDialect", "math::MathDialect",
                           "tensor::TensorDialect"];
  let useDefaultAttributePrinterParser = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;
  let hasOperationAttrVerify = 1;
  let hasCanonicalizer = 1;
  let hasConstantMaterializer = 1;

  let extraClassDeclaration = [{
    static constexpr StringLiteral kLayoutAttrName = "ck.layout";
    static constexpr StringLiteral kAliasAttrName = "ck.alias";
    /// On a module: the chip that passes compile for.
    static constexpr StringLiteral kTargetAttrName = "ck.target";
    /// On a linalg op or around one: dequantized operands stay floats.
    static constexpr StringLiteral kStrictAttrName = "ck.strict";
    /// Whether `op`, or an op around it, has that attribute.
    static bool isStrict(Operation *op);

  private:
    void attachShapeInterfaces();
  }];
}

// MLIR would keep a misspelt attribute as a discardable one, and ignore it.
def CK_OnlyKnownAttributes : NativeOpTrait<"OnlyKnownAttributes"> {
  let cppNamespace = "::mlir::ck";
}

class CK_Op<string mnemonic, list<Trait> traits = []>
    : Op<CK_Dialect, mnemonic, traits # [CK_OnlyKnownAttributes]>;

def CK_Float : AnyTypeOf<
    [F64, F32, F16, BF16, F8E4M3FNUZ, F8E5M2FNUZ, F8E4M3FN, F8E5M2],
    "f64, f32, f16, bf16, f8E4M3FNUZ, f8E5M2FNUZ, f8E4M3FN or f8E5M2">;
def CK_Number : AnyTypeOf<[I8, UI8, I32, CK_Float],
    !strconcat("i8, ui8, i32, ", CK_Float.summary)>;
// What comparisons and wide integer arithmetic leave between two maps.
def CK_Element : AnyTypeOf<[I1, I16, I64, CK_Number],
    !strconcat("i1, i16, i64, ", CK_Number.summary)>;

// What weights are stored as. Kernels read these, and never write them.
def CK_StorageOnly : AnyTypeOf<[I<4>, UI<4>, F4E2M1FN, F8E8M0FNU],
    "i4, ui4, f4E2M1FN or f8E8M0FNU">;

def CK_Tensor : RankedTensorOf<[CK_Number]>;

class CK_ScalarOrTensorOf<Type element>
    : AnyTypeOf<[element, RankedTensorOf<[element]>],
                "a scalar or ranked tensor of " # element.summary>;

def CK_MapInput : AnyTypeOf<[CK_ScalarOrTensorOf<CK_Element>, Index,
                             RankedTensorOf<[CK_StorageOnly]>]>;

#endif // CK_DIALECT_CK_IR_CKBASE_TD
