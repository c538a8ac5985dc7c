//===- Layers.td - Layers of language models ---------------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_CK_IR_LAYERS_TD
#define CK_DIALECT_CK_IR_LAYERS_TD

include "CK/Dialect/CK/IR/CKAttrs.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def CK_FloatTensor : RankedTensorOf<[CK_Float]>;

def CK_RotaryOp : CK_Op<"rotary", [Pure]> {
  let summary = "Rotary embedding";
  let description = [{
    Turns pairs of elements along the last axis of `x`: `(a, b)` becomes
    `(a cos - b sin, b cos + a sin)`. The last axis of `cos` and `sin` has a
    letter of its own, and counts the r pairs. Pair `i` is the elements `i` and
    `i + r`, as in GPT-NeoX and Llama, or if `interleaved` `2 i` and `2 i + 1`, as
    in GPT-J. Elements from `2 r` on stay as they are. Both last axes are static.

    ```mlir
    %y = ck.rotary "thd,tr,tr->thd" %x, %cos, %sin
       : tensor<8x4x64xbf16>, tensor<8x32xf32>, tensor<8x32xf32> -> tensor<8x4x64xbf16>
    ```
  }];
  let arguments = (ins StrAttr:$layout, CK_FloatTensor:$input,
                       CK_FloatTensor:$cos, CK_FloatTensor:$sin,
                       UnitAttr:$interleaved);
  let results = (outs CK_FloatTensor:$result);
  let assemblyFormat = [{
    (`interleaved` $interleaved^)? $layout $input `,` $cos `,` $sin attr-dict `:`
    type($input) `,` type($cos) `,` type($sin) `->` type($result)
  }];
  let hasVerifier = 1;
}

def CK_ExpertsOp : CK_Op<"experts", [Pure]> {
  let summary = "A mixture of experts, each a gated MLP";
  let description = [{
    Token `t` of `x` goes to the experts `ids[t]`, and its result is the sum of
    theirs, each times its entry of `weights[t]`. Expert `e` computes
    `(activation(x Wg^T) * (x Wu^T)) w2[e]^T`, where `w1[e]` has the rows of `Wg`
    and then those of `Wu`. An id that names no expert gives zeros. Only the number
    of tokens may be dynamic.

    The three products and the gated value are each rounded to the result's type.
    The sum is in f32, and in the order of `ids`.

    ```mlir
    %y = ck.experts silu %x, %ids, %weights, %w1, %w2
       : tensor<8x64xbf16>, tensor<8x2xi32>, tensor<8x2xf32>,
         tensor<4x96x64xbf16>, tensor<4x64x48xbf16> -> tensor<8x64xbf16>
    ```
  }];
  let arguments = (ins CK_ActivationKindAttr:$activation, CK_FloatTensor:$input,
                       RankedTensorOf<[I32, I64]>:$ids, CK_FloatTensor:$weights,
                       CK_FloatTensor:$w1, CK_FloatTensor:$w2);
  let results = (outs RankedTensorOf<[F16, BF16, F32]>:$result);
  let assemblyFormat = [{
    `` $activation operands attr-dict `:` type(operands) `->` type($result)
  }];
  let hasVerifier = 1;
}

#endif // CK_DIALECT_CK_IR_LAYERS_TD
