//===- Attention.td - Attention and its gradient -----------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_CK_IR_ATTENTION_TD
#define CK_DIALECT_CK_IR_ATTENTION_TD

include "CK/Dialect/CK/IR/CKAttrs.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def CK_AttentionResult : RankedTensorOf<[F16, BF16, F32]>;
def CK_AttentionOperand : RankedTensorOf<
    [F16, BF16, F32, F8E4M3FNUZ, F8E5M2FNUZ, F8E4M3FN, F8E5M2]>;
def CK_SequenceList : TensorRankOf<[I32, I64], [1]>;
def CK_AttentionInput : AnyTypeOf<[CK_ScalarOrTensorOf<CK_Element>, Index]>;

class CK_ListClause<string name> {
  string format = "| `" # name # "` `(` $" # name # " `:` type($" # name # ") `)`";
}
class CK_TermClause<string name> {
  string format = "| `" # name # "` `` custom<TermAndTensor>($" # name #
                  "_layout, $" # name # ", type($" # name # "))";
}

// What attention and its gradient share. `saved` are further operands.
class CK_AttentionBase<string mnemonic, dag saved, string savedNames,
                       string typeFormat>
    : CK_Op<mnemonic, [Pure, AttrSizedOperandSegments]> {
  let arguments = !con(
    (ins StrAttr:$layout, CK_AttentionOperand:$query, CK_AttentionOperand:$key,
         CK_AttentionOperand:$value),
    saved,
    (ins Optional<F32>:$scale,
         DefaultValuedStrAttr<StrAttr, "">:$bias_layout,
         Optional<CK_AttentionResult>:$bias,
         DefaultValuedStrAttr<StrAttr, "">:$sink_layout,
         Optional<CK_AttentionResult>:$sink,
         OptionalAttr<StrAttr>:$along, UnitAttr:$causal, UnitAttr:$bottom_right,
         Variadic<Index>:$window, OptionalAttr<DenseI64ArrayAttr>:$static_window,
         OptionalAttr<StrAttr>:$sequences,
         Optional<CK_SequenceList>:$query_offsets,
         Optional<CK_SequenceList>:$query_lengths,
         Optional<CK_SequenceList>:$key_offsets,
         Optional<CK_SequenceList>:$key_lengths,
         DefaultValuedStrAttr<StrAttr, "">:$pages_layout,
         Optional<TensorRankOf<[I32, I64], [2]>>:$pages,
         OptionalAttr<StrArrayAttr>:$code_layouts,
         Variadic<CK_AttentionInput>:$code_inputs,
         OptionalAttr<CK_ScheduleAttr>:$schedule));
  // None, or one for each of `score`, `mask` and `dropout`, which may be empty.
  let regions = (region VariadicRegion<MaxSizedRegion<1>>:$code);
  let assemblyFormat = "$layout $query `,` $key `,` $value" # savedNames #
      "oilist(`scale` $scale" # CK_TermClause<"bias">.format #
      CK_TermClause<"sink">.format # [{
        | `along` $along | `causal` $causal | `bottom_right` $bottom_right
        | `window` custom<DynamicIndexList>($window, $static_window)
        | `sequences` $sequences
      }] # CK_ListClause<"query_offsets">.format #
      CK_ListClause<"query_lengths">.format #
      CK_ListClause<"key_offsets">.format # CK_ListClause<"key_lengths">.format #
      CK_TermClause<"pages">.format #
      ") attr-dict `:` type($query) `,` type($key) `,` type($value)" #
      typeFormat #
      "`` custom<Code>($code_layouts, $code_inputs, type($code_inputs), $code)";
  let hasRegionVerifier = 1;
}

def CK_AttentionOp : CK_AttentionBase<"attention", (ins), " ",
    " `->` type($result) (`,` type($lse)^)? "> {
  let summary = "softmax(scale Q K^T + bias) V";
  let description = [{
    One letter is in the query and the key alone (the head's), one in the key
    and the value (the keys'), and one in the value and the result. Those in the
    query and the result alone count queries; several give grouped-query
    attention. The rest are in all four. An optional second result is each
    query's log-sum-exp, with the result's other letters.

    ```mlir
    %o, %lse = ck.attention "bhqd,bhkd,bhkv->bhqv" %q, %k, %v
         scale %alpha causal bottom_right window [255, 0]
         sequences "b" key_lengths(%lengths : tensor<2xi32>)
       : tensor<2x4x64x32xf16>, tensor<2x4x512x32xf16>, tensor<2x4x512x32xf16>
       -> tensor<2x4x64x32xf16>, tensor<2x4x64xf32>
       score(%cap : f32) {
    ^bb0(%s: f32, %c: f32):
      %0 = arith.divf %s, %c : f32
      %1 = math.tanh %0 : f32
      %2 = arith.mulf %1, %c : f32
      ck.yield %2 : f32
    }
    ```

    [Attention](attention.md#the-ops) gives the meaning of each clause.
  }];

  let results = (outs CK_AttentionResult:$result,
                      Optional<RankedTensorOf<[F32]>>:$lse);
  let useCustomPropertiesEncoding = 1;
  let extraClassDeclaration = [{
    /// Upgrades the operand segments of old bytecode.
    static void populateDefaultAttrs(const OperationName &, NamedAttrList &);
  }];
}

def CK_AttentionBwdOp : CK_AttentionBase<"attention_bwd",
    (ins CK_AttentionResult:$output, RankedTensorOf<[F32]>:$lse,
         CK_AttentionResult:$output_gradient),
    " `,` $output `,` $lse `,` $output_gradient ", [{
      `,` type($output) `,` type($lse) `,` type($output_gradient) `->`
      type($query_gradient) `,` type($key_gradient) `,` type($value_gradient)
      (`,` type($bias_gradient)^)?
    }]> {
  let summary = "Gradients of attention for its query, key and value";
  let description = [{
    Takes the forward op's layout, operands and clauses, its two results, and the
    gradient of the first. An optional fourth result is the gradient of a bias
    that has all letters of the scores.

    ```mlir
    %dq, %dk, %dv = ck.attention_bwd "qd,kd,kv->qv" %q, %k, %v, %o, %lse, %do causal
       : tensor<64x32xf16>, tensor<96x32xf16>, tensor<96x16xf16>,
         tensor<64x16xf16>, tensor<64xf32>, tensor<64x16xf16>
       -> tensor<64x32xf16>, tensor<96x32xf16>, tensor<96x16xf16>
    ```

    The results have the same bits in every run, unless the schedule allows
    atomics with `atomics = true`.
  }];

  let results = (outs CK_AttentionResult:$query_gradient,
                      CK_AttentionResult:$key_gradient,
                      CK_AttentionResult:$value_gradient,
                      Optional<CK_AttentionResult>:$bias_gradient);
}

#endif // CK_DIALECT_CK_IR_ATTENTION_TD
