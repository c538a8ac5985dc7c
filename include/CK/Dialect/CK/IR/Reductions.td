//===- Reductions.td - Reductions --------------------------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_CK_IR_REDUCTIONS_TD
#define CK_DIALECT_CK_IR_REDUCTIONS_TD

include "CK/Dialect/CK/IR/CKAttrs.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class CK_ReductionOp<string mnemonic, string head, string clauses = "",
                     list<Trait> traits = []>
    : CK_Op<mnemonic, [Pure] # traits> {
  string signature = head # " $inputs " # clauses #
      " attr-dict `:` type($inputs) `->` type($results)";
  code letterDeclaration = [{
    /// The letters of a verified op, as a `ck.reduce` spells them.
    ReductionLetters getLetters();
  }];

  let results = (outs Variadic<RankedTensorOf<[CK_Element]>>:$results);
  let assemblyFormat = signature;
  let extraClassDeclaration = letterDeclaration;
  let hasVerifier = 1;
}

class CK_WindowedOp<string mnemonic, dag leading, string head,
                    string clauses = "", list<Trait> traits = []>
    : CK_ReductionOp<mnemonic, head, "oilist(" # clauses # [{
          `window` custom<DynamicIndexList>($window, $static_window)
        | `strides` custom<DynamicIndexList>($strides, $static_strides)
        | `dilations` custom<DynamicIndexList>($dilations, $static_dilations)
        | `pad_begin` custom<DynamicIndexList>($pad_begin, $static_pad_begin)
        | `pad_end` custom<DynamicIndexList>($pad_end, $static_pad_end)
        | `sizes` custom<DynamicIndexList>($sizes, $static_sizes))
      }], [AttrSizedOperandSegments] # traits> {
  code windowDeclaration = letterDeclaration # [{
    /// The extents of the taps.
    SmallVector<OpFoldResult, 3> getMixedWindow();
    /// The clauses, with the defaults of all but `sizes` filled in.
    ConvGeometry getGeometry();
  }];

  let arguments = !con(leading, (ins
    Variadic<Index>:$window,
    OptionalAttr<DenseI64ArrayAttr>:$static_window,
    Variadic<Index>:$strides,
    OptionalAttr<DenseI64ArrayAttr>:$static_strides,
    Variadic<Index>:$dilations,
    OptionalAttr<DenseI64ArrayAttr>:$static_dilations,
    Variadic<Index>:$pad_begin,
    OptionalAttr<DenseI64ArrayAttr>:$static_pad_begin,
    Variadic<Index>:$pad_end,
    OptionalAttr<DenseI64ArrayAttr>:$static_pad_end,
    Variadic<Index>:$sizes,
    OptionalAttr<DenseI64ArrayAttr>:$static_sizes));
  let extraClassDeclaration = windowDeclaration;
  let extraClassDefinition = [{
    SmallVector<OpFoldResult, 3> $cppClass::getMixedWindow() {
      return mixClause(getStaticWindow(), getWindow(), getContext());
    }
    ConvGeometry $cppClass::getGeometry() {
      return fillDefaults(getConvClauses(*this), getMixedWindow().size(),
                          getContext());
    }
  }];
}

//===----------------------------------------------------------------------===//
// ck.reduce
//===----------------------------------------------------------------------===//

def CK_ReduceOp : CK_WindowedOp<"reduce",
    (ins StrAttr:$layout, DefaultValuedStrAttr<StrAttr, "">:$over,
         Variadic<CK_MapInput>:$inputs,
         DefaultValuedStrAttr<StrAttr, "">:$windows),
    "$layout (`over` $over^)?", "`windows` $windows |", [SingleBlock]> {
  let summary = "A map with several results, whose scalar code may fold";
  let description = [{
    `ck.fold` combines a value along the `over` letters. What precedes a fold is
    its prologue, what follows is its epilogue, and folds may depend on folds.
    Each result has all other letters, and all `over` letters or none. One with
    none may depend on them only through folds.

    ```mlir
    %y, %sum = ck.reduce "mn->mn,m" over "n" %x
        : tensor<8x4xf32> -> tensor<8x4xf32>, tensor<8xf32> {
    ^bb0(%a: f32):
      %total = ck.fold sum %a : f32
      %share = arith.divf %a, %total : f32
      ck.yield %share, %total : f32, f32
    }
    ```

    `windows "Hhy,Wwx"` names, per spatial axis, the letters of an image, of an
    output and of the taps, where `image = output * stride + tap * dilation -
    pad_begin`. `window` gives the taps' extents, and the other clauses are a
    convolution's. If the results have the output's letters, the op is forward:
    `"nHWc->nhwc" over "yx"` pools. If they have the image's, it is a gradient,
    which folds over the taps: `"nhwyxc->nHWc" over "yx"` is col2im. Folds skip
    the points that lie in padding or on no output. Elsewhere an operand reads
    as zero bits there.
  }];

  let regions = (region SizedRegion<1>:$bodyRegion);
  let builders = [OpBuilder<(ins "::mlir::TypeRange":$resultTypes,
    "const ReductionLetters &":$letters, "::mlir::ValueRange":$inputs,
    CArg<"::llvm::ArrayRef<::mlir::OpFoldResult>", "{}">:$window,
    CArg<"const ConvGeometry &", "{}">:$geometry)>];
  let assemblyFormat = signature # " $bodyRegion";
  let extraClassDeclaration = windowDeclaration # [{
    SmallVector<std::string> getOperandTerms() { return getLetters().operands; }
    SmallVector<std::string> getResultTerms() { return getLetters().results; }
    /// Per spatial axis, the letters of the image, the output and the taps.
    SmallVector<StringRef> getWindowLetters();

    /// Gives a new op its block, has `buildBody` fill it, and yields what that
    /// returns.
    void createBody(OpBuilder &builder,
        function_ref<SmallVector<Value>(ImplicitLocOpBuilder &, ValueRange)>
            buildBody);
    /// The values of the body that depend on a position in the terms that
    /// `isChosen`, other than through folds.
    DenseSet<Value> getDependents(function_ref<bool(StringRef)> isChosen);
  }];
  let hasVerifier = 0;
  let hasRegionVerifier = 1;
}

def CK_FoldOp : CK_Op<"fold", [Pure, HasParent<"ReduceOp">]> {
  let summary = "Combines a value along the letters that a reduction is over";
  let description = [{
    - `sum`, `product`, `max` and `min` take f32, f64, i32 or i64. `max` and `min`
      keep NaN, and of no values give the far end of the type, infinity for floats.
    - `moments` takes f32 or f64, and gives the mean and the biased variance
      without the cancellation of a sum of squares.
    - `argmax` and `argmin` take a value and an i32 or i64 position, and give
      both. NaN wins, and among ties the least position.

    ```mlir
    %mean, %variance = ck.fold moments %x : f32
    %best, %where = ck.fold argmax %x, %position : f32, i32
    ```
  }];

  defvar folded = Variadic<AnyTypeOf<[F32, F64, I32, I64]>>;
  let arguments = (ins CK_FoldKindAttr:$kind, folded:$values);
  let results = (outs folded:$results);
  let builders = [OpBuilder<(ins "FoldKind":$kind,
                                 "::mlir::ValueRange":$values)>];
  let assemblyFormat = [{
    $kind $values attr-dict `:` type($values)
    `` custom<FoldResults>(ref($kind), ref(type($values)), type($results))
  }];
  let hasVerifier = 1;
}

def CK_IndexOp : CK_Op<"index",
    [Pure, ParentOneOf<["ReduceOp", "AttentionOp", "AttentionBwdOp"]>]> {
  let summary = "The row-major position among some letters of a reduction or attention";
  let description = [{
    ```mlir
    %pixel = ck.index "HW"
    ```
  }];

  let arguments = (ins StrAttr:$letters);
  let results = (outs Index:$result);
  let assemblyFormat = "$letters attr-dict";
}

//===----------------------------------------------------------------------===//
// Reductions by name
//===----------------------------------------------------------------------===//

def CK_AggregateOp : CK_ReductionOp<"aggregate", "$kind $layout"> {
  let summary = "Reduces the letters that the result lacks";
  let description = [{
    One of `sum`, `mean`, `product`, `max`, `min`, `amax` (the largest magnitude),
    `argmax` and `argmin`. The last two give the row-major position among those letters
    as i32 or i64.

    ```mlir
    %mean = ck.aggregate mean "nhwc->c" %x : tensor<2x7x7x8xf16> -> tensor<8xf32>
    ```
  }];
  let arguments = (ins CK_AggregateKindAttr:$kind, StrAttr:$layout,
                       Variadic<RankedTensorOf<[CK_Number, I16, I64]>>:$inputs);
}

class CK_FloatReductionOp<string mnemonic, dag clauses = (ins),
                          string clauseFormat = "">
    : CK_ReductionOp<mnemonic, "$layout `over` $over", clauseFormat> {
  let arguments = !con((ins StrAttr:$layout, StrAttr:$over,
                            Variadic<RankedTensorOf<[CK_Float]>>:$inputs),
                       clauses);
}

def CK_SoftmaxOp : CK_FloatReductionOp<"softmax"> {
  let summary = "exp(x - max) / sum along some letters";
  let description = [{
    ```mlir
    %y = ck.softmax "mn->mn" over "n" %x : tensor<8x4xf16> -> tensor<8x4xf16>
    ```
  }];
}

def CK_NormOp : CK_FloatReductionOp<"norm",
    (ins DefaultValuedAttr<F64Attr, "1e-5">:$epsilon),
    "(`epsilon` $epsilon^)?"> {
  let summary = "Layer, group or batch normalization";
  let description = [{
    Computes `(x - mean) / sqrt(variance + epsilon) * gamma + beta`, with the
    statistics of the `over` letters. `beta` is optional, and then `gamma`. Two
    optional further results are the mean and the inverse deviation.

    ```mlir
    %y = ck.norm "nhwgc,gc,gc->nhwgc" over "hwc" %x, %gamma, %beta epsilon 1.0e-6
       : tensor<2x7x7x4x8xf16>, tensor<4x8xf32>, tensor<4x8xf32>
       -> tensor<2x7x7x4x8xf16>
    ```
  }];
}

def CK_RmsNormOp : CK_FloatReductionOp<"rms_norm",
    (ins DefaultValuedAttr<F64Attr, "1e-5">:$epsilon),
    "(`epsilon` $epsilon^)?"> {
  let summary = "RMS normalization";
  let description = [{
    Computes `x / sqrt(mean(x * x) + epsilon) * gamma`, with the mean along the
    `over` letters. `gamma` is optional, and so is a second result, the inverse
    of the root.

    ```mlir
    %y = ck.rms_norm "mn,n->mn" over "n" %x, %gamma epsilon 1.0e-6
       : tensor<8x64xbf16>, tensor<64xbf16> -> tensor<8x64xbf16>
    ```
  }];
}

def CK_QuantizeOp : CK_FloatReductionOp<"quantize"> {
  let summary = "Dynamic quantization to i8 or an 8-bit float";
  let description = [{
    The second result is a scale, in f32: the largest magnitude along the `over`
    letters, divided by the largest value of the first result's type. A scale of
    0 becomes 1. The first result is `x / scale`, rounded to nearest even.

    ```mlir
    %q, %scale = ck.quantize "mn->mn,m" over "n" %x
       : tensor<8x64xbf16> -> tensor<8x64xf8E4M3FN>, tensor<8xf32>
    ```
  }];
}

def CK_NormBwdDataOp : CK_FloatReductionOp<"norm_bwd_data"> {
  let summary = "Gradient of a normalization for its input";
  let description = [{
    Takes `dy`, `x`, the saved mean and inverse deviation, and optionally
    `gamma`.

    ```mlir
    %dx = ck.norm_bwd_data "mn,mn,m,m,n->mn" over "n" %dy, %x, %mean, %inverse, %gamma
        : tensor<8x4xf32>, tensor<8x4xf32>, tensor<8xf32>, tensor<8xf32>,
          tensor<4xf32> -> tensor<8x4xf32>
    ```
  }];
}

def CK_NormBwdWeightOp : CK_ReductionOp<"norm_bwd_weight", "$layout"> {
  let summary = "Gradients of a normalization for gamma and beta";
  let description = [{
    Takes `dy`, `x`, and the saved mean and inverse deviation. It sums over the
    letters that the results lack.

    ```mlir
    %dgamma, %dbeta = ck.norm_bwd_weight "mn,mn,m,m->n,n" %dy, %x, %mean, %inverse
        : tensor<8x4xf32>, tensor<8x4xf32>, tensor<8xf32>, tensor<8xf32>
        -> tensor<4xf32>, tensor<4xf32>
    ```
  }];
  let arguments = (ins StrAttr:$layout,
                       Variadic<RankedTensorOf<[CK_Float]>>:$inputs);
}

class CK_PoolingOp<string mnemonic> : CK_WindowedOp<mnemonic,
    (ins CK_PoolKindAttr:$kind, StrAttr:$layout,
         Variadic<RankedTensorOf<[CK_Number, I64]>>:$inputs), "$kind $layout">;

def CK_PoolOp : CK_PoolingOp<"pool"> {
  let summary = "The maximum or the mean of each window";
  let description = [{
    The spatial letters are `w`, `hw` or `dhw`, and the clauses a convolution's.
    `max` ignores padding, and its optional second result is the maximum's
    row-major position among the spatial letters. `average` counts padding as
    zeros, and `average_inside` does not count it.

    ```mlir
    %y = ck.pool max "nhwc->nhwc" %x window [3, 3] strides [2, 2]
       : tensor<2x9x9x8xf16> -> tensor<2x4x4x8xf16>
    ```
  }];
}

def CK_PoolBwdOp : CK_PoolingOp<"pool_bwd"> {
  let summary = "Gradient of a pooling";
  let description = [{
    Takes `dy`, for `max` also the saved positions, and the forward op's clauses.
    `sizes` gives the result's spatial extents where they are dynamic.

    ```mlir
    %dx = ck.pool_bwd average "nhwc->nhwc" %dy window [3, 3] strides [2, 2]
        : tensor<2x4x4x8xf16> -> tensor<2x9x9x8xf16>
    ```
  }];
}

class CK_ColumnOp<string mnemonic> : CK_WindowedOp<mnemonic,
    (ins StrAttr:$layout, Variadic<CK_Tensor>:$inputs), "$layout">;

def CK_Im2ColOp : CK_ColumnOp<"im2col"> {
  let summary = "Copies every window of an image";
  let description = [{
    The spatial letters and the taps' are a convolution's. Padding is zero.

    ```mlir
    %columns = ck.im2col "nhwc->nhwyxc" %x window [3, 3]
        : tensor<2x9x9x8xf16> -> tensor<2x7x7x3x3x8xf16>
    ```
  }];
}

def CK_Col2ImOp : CK_ColumnOp<"col2im"> {
  let summary = "Adds windows back into an image";
  let description = [{
    The gradient of `ck.im2col`, whose clauses it takes.

    ```mlir
    %x = ck.col2im "nhwyxc->nhwc" %columns window [3, 3]
       : tensor<2x7x7x3x3x8xf16> -> tensor<2x9x9x8xf16>
    ```
  }];
}

#endif // CK_DIALECT_CK_IR_REDUCTIONS_TD
