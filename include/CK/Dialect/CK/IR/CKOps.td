//===- CKOps.td - Operations of the ck dialect -------------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_CK_IR_CKOPS_TD
#define CK_DIALECT_CK_IR_CKOPS_TD

include "CK/Dialect/CK/IR/CKAttrs.td"
include "CK/Dialect/CK/IR/CKInterfaces.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

//===----------------------------------------------------------------------===//
// Products
//===----------------------------------------------------------------------===//

class CK_ProductOp<string mnemonic, dag clauses, string clauseFormat,
                   list<Trait> traits = []>
    : CK_Op<mnemonic, [Pure, AttrSizedOperandSegments,
                       CK_ProductOpInterface] # traits> {
  let arguments = !con(
    (ins StrAttr:$layout, CK_Tensor:$lhs, CK_Tensor:$rhs),
    clauses,
    (ins OptionalAttr<CK_ScheduleAttr>:$schedule,
         OptionalAttr<StrAttr>:$epilogue_layout,
         Variadic<CK_MapInput>:$epilogue_inputs));
  let results = (outs RankedTensorOf<[CK_Element]>:$result);
  let regions = (region MaxSizedRegion<1>:$epilogue);

  let assemblyFormat = "$layout $lhs `,` $rhs " # clauseFormat # [{
    attr-dict `:` type($lhs) `,` type($rhs) `->` type($result)
    (`epilogue` $epilogue_layout^
      ($epilogue_inputs^ `:` type($epilogue_inputs))? $epilogue)?
  }];
  let hasRegionVerifier = 1;
}

def CK_GemmOp : CK_ProductOp<"gemm", (ins
      OptionalAttr<TypeArrayAttr>:$compute,
      Variadic<CK_ScalarOrTensorOf<I32>>:$zero_points,
      OptionalAttr<StrAttr>:$group_letters,
      Optional<RankedTensorOf<[I32]>>:$group_sizes), [{oilist(
        `compute` `` custom<TypeTuple>($compute)
      | `zero_points` `(` $zero_points `:` type($zero_points) `)`
      | `groups` `(` $group_letters `,` $group_sizes `:` type($group_sizes) `)`)
    }]> {
  let summary = "Matrix product, batched GEMM or tensor contraction";
  let description = [{
    Sums over the letters that the result lacks. Each letter is in at least two
    terms; there may be any number of batch, m, n and k axes.

    ```mlir
    %c = ck.gemm "bmk,bnk->bmn" %a, %b
       : tensor<8x64x32xf16>, tensor<8x16x32xf16> -> tensor<8x64x16xf32>
    ```

    Sums are in f64 for f64, in i32 for integers and otherwise in f32. They are
    converted once to the result type: floats round to nearest even, 8-bit
    floats saturate and integers wrap. An empty sum is 0.

    Every product takes these optional clauses, in any order:

    - `compute(T)` or `compute(T, U)` rounds both operands, or each, to a float
      type before multiplying. `tf32` may truncate.
    - `zero_points(%za, %zb : i32, tensor<16xi32>)` is subtracted from 8-bit
      integer operands. Each is a scalar or a tensor without axes. The second may
      also have one value per output channel, either flat or with an axis for each channel letter: the n axes
      of a `gemm`, `g` and `k` of a `conv`, `g` and `c` of its gradients.

    `groups("mnk", %sizes : tensor<?x3xi32>)` makes a `gemm` a list of problems
    of differing sizes, numbered by the letter `g`. Group `g` uses the first
    `sizes[g]` of each named letter, and its other results are empty sums. In
    `"mk,gnk->mn"` with `groups("m", ...)`, the groups' rows follow each other.
    Sizes are clamped to what the tensors have. In that form, `g` is a channel
    letter too, so each group has its own zero points.

    A `#ck.schedule` in the attribute `schedule` fixes the tiling.

    `epilogue`, after the types, holds a fused `ck.map` whose first operand is
    the product. `ck-fuse-epilogues` writes it.
  }];

  let useCustomPropertiesEncoding = 1;
  // An op without groups.
  let builders = !foreach(text, ["::llvm::StringRef", "::mlir::StringAttr"],
    OpBuilder<!con((ins "::mlir::Type":$result), !dag(ins, [text], ["layout"]),
      (ins "::mlir::Value":$lhs, "::mlir::Value":$rhs,
           "::mlir::ArrayAttr":$compute, "::mlir::ValueRange":$zeroPoints,
           "ScheduleAttr":$schedule, "::mlir::StringAttr":$epilogueLayout,
           "::mlir::ValueRange":$epilogueInputs)), [{
      build($_builder, $_state, result, layout, lhs, rhs, compute, zeroPoints,
            {}, {}, schedule, epilogueLayout, epilogueInputs);
    }]>);
  let extraClassDeclaration = [{
    std::string getChannelLetters();
    /// MLIR calls this on the attributes of each new op. See Bytecode.cpp.
    static void populateDefaultAttrs(const OperationName &, NamedAttrList &);
  }];
}

class CK_ConvOp<string mnemonic, string roles, string channel>
    : CK_ProductOp<mnemonic, (ins
        Variadic<Index>:$strides,
        OptionalAttr<DenseI64ArrayAttr>:$static_strides,
        Variadic<Index>:$dilations,
        OptionalAttr<DenseI64ArrayAttr>:$static_dilations,
        Variadic<Index>:$pad_begin,
        OptionalAttr<DenseI64ArrayAttr>:$static_pad_begin,
        Variadic<Index>:$pad_end,
        OptionalAttr<DenseI64ArrayAttr>:$static_pad_end,
        Variadic<Index>:$sizes,
        OptionalAttr<DenseI64ArrayAttr>:$static_sizes,
        OptionalAttr<TypeArrayAttr>:$compute,
        Variadic<CK_ScalarOrTensorOf<I32>>:$zero_points), [{oilist(
          `strides` custom<DynamicIndexList>($strides, $static_strides)
        | `dilations` custom<DynamicIndexList>($dilations, $static_dilations)
        | `pad_begin` custom<DynamicIndexList>($pad_begin, $static_pad_begin)
        | `pad_end` custom<DynamicIndexList>($pad_end, $static_pad_end)
        | `sizes` custom<DynamicIndexList>($sizes, $static_sizes)
        | `compute` `` custom<TypeTuple>($compute)
        | `zero_points` `(` $zero_points `:` type($zero_points) `)`)
      }], [CK_ConvOpInterface]> {
  let extraClassDeclaration = [{
    std::array<ConvRole, 3> getRoles() {
      using enum ConvRole;
      return {}] # roles # [{};
    }
    std::string getChannelLetters() {
      return std::string(getLayout().contains('g') ? "g" : "") + "}] # channel
          # [{";
    }
    ConvGeometry getClauses();
  }];
  let extraClassDefinition = [{
    ConvGeometry $cppClass::getClauses() { return getConvClauses(*this); }
  }];
}

def CK_ForwardConvOp : CK_ConvOp<"conv", "Input, Filter, Output", "k"> {
  let summary = "Forward convolution in 1, 2 or 3 dimensions";
  let description = [{
    The letters are `n`, `g` (optional), `c`, `k`, the image's `w`, `hw` or
    `dhw`, and the filter's `x`, `yx` or `zyx`, in any order. `c` and `k` count
    per group. The filter is not flipped.

    ```mlir
    %y = ck.conv "nhwc,kyxc->nhwk" %x, %w
         strides [2, 2] pad_begin [1, 1] pad_end [1, 1]
       : tensor<4x71x71x64xi8>, tensor<32x3x3x64xi8> -> tensor<4x36x36x32xi32>
    ```

    `strides`, `dilations`, `pad_begin` and `pad_end` have one constant or
    `index` value per spatial axis, in the order d, h, w, and default to 1, 1, 0
    and 0. Output position `o` and tap `f` read the input at
    `o * stride + f * dilation - pad_begin`; padding counts as real zero. An
    output extent is
    `(input + pad_begin + pad_end - dilation * (filter - 1) - 1) / stride + 1`,
    rounded down.

    See `ck.gemm` for the sum and the other clauses.
  }];
}

def CK_ConvBwdDataOp
    : CK_ConvOp<"conv_bwd_data", "Output, Filter, Input", "c"> {
  let summary = "Gradient of a convolution for its input";
  let description = [{
    Also known as transposed convolution. The clauses are those of the forward
    op. Elements that no window covers are empty sums. `sizes` gives the
    result's spatial extents where they are dynamic.

    ```mlir
    %dx = ck.conv_bwd_data "nhwk,kyxc->nhwc" %dy, %w
          strides [%s, %s] sizes [%h, %wd]
        : tensor<?x?x?x8xf16>, tensor<8x3x3x4xf16> -> tensor<?x?x?x4xf16>
    ```
  }];
}

def CK_ConvBwdWeightOp
    : CK_ConvOp<"conv_bwd_weight", "Output, Input, Filter", "c"> {
  let summary = "Gradient of a convolution for its filter";
  let description = [{
    The clauses are those of the forward op. `sizes` gives the filter's spatial
    extents where they are dynamic.

    ```mlir
    %dw = ck.conv_bwd_weight "nhwk,nhwc->kyxc" %dy, %x
        : tensor<2x6x6x8xf16>, tensor<2x8x8x4xf16> -> tensor<8x3x3x4xf16>
    ```
  }];
}

//===----------------------------------------------------------------------===//
// Elementwise operations
//===----------------------------------------------------------------------===//

def CK_MapOp : CK_Op<"map", [Pure, SingleBlock]> {
  let summary = "Scalar code applied to every element";
  let description = [{
    The body holds scalar `arith` and `math` ops. The result has every letter,
    and a scalar's term is empty. Inside the body a `ui8` is an `i8`, and each
    op says how to read it. Operands may also hold i4, ui4, f4E2M1FN and
    f8E8M0FNU, but a result only as a transpose of one.

    ```mlir
    %y = ck.map "mn,n->mn" %x, %b
       : tensor<8x4xf32>, tensor<4xf32> -> tensor<8x4xf32> {
    ^bb0(%a: f32, %c: f32):
      %0 = arith.addf %a, %c : f32
      ck.yield %0 : f32
    }
    ```
  }];

  let arguments = (ins StrAttr:$layout, Variadic<CK_MapInput>:$inputs);
  let results = (outs RankedTensorOf<[CK_Element, CK_StorageOnly]>:$result);
  let regions = (region SizedRegion<1>:$bodyRegion);

  let builders = [OpBuilder<(ins "::mlir::Type":$resultType,
    "const Notation &":$notation, "::mlir::ValueRange":$inputs,
    "::llvm::function_ref<::mlir::Value(::mlir::ImplicitLocOpBuilder &, "
    "::mlir::ValueRange)>":$buildBody)>];
  let assemblyFormat = [{
    $layout $inputs attr-dict `:` type($inputs) `->` type($result) $bodyRegion
  }];
  let extraClassDeclaration = [{
    /// The parsed layout of a verified op.
    Notation getNotation();
  }];
  let hasRegionVerifier = 1;
  let hasFolder = 1;
}

def CK_YieldOp : CK_Op<"yield", [Pure, ReturnLike, Terminator,
    ParentOneOf<["MapOp", "GemmOp", "ForwardConvOp", "ConvBwdDataOp",
                 "ConvBwdWeightOp", "ReduceOp", "AttentionOp",
                 "AttentionBwdOp"]>]> {
  let summary = "The element of each result that a region computes";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
  let extraClassDeclaration = [{
    /// The one value of a map or an epilogue.
    Value getValue() { return getValues().front(); }
    OpOperand &getValueMutable() { return getOperation()->getOpOperand(0); }
  }];
}

def CK_BiasOp : CK_Op<"bias", [Pure, AllTypesMatch<["input", "result"]>]> {
  let summary = "Adds a broadcast bias";
  let description = [{
    Computes `x + b`, with `b` widened to the type of `x`. `axes` lists the axes
    of `x` that `b` spans.

    ```mlir
    %y = ck.bias %x, %b axes [1] : tensor<8x4xi32>, tensor<4xi32>
    ```
  }];

  let arguments = (ins CK_Tensor:$input, CK_ScalarOrTensorOf<CK_Number>:$bias,
                       DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$axes);
  let results = (outs CK_Tensor:$result);
  let assemblyFormat = [{
    $input `,` $bias (`axes` $axes^)? attr-dict `:` type($input) `,` type($bias)
  }];
  let hasVerifier = 1;
  let hasFolder = 1;
}

def CK_ScaleOp : CK_Op<"scale", [Pure]> {
  let summary = "Converts to a float and multiplies by a broadcast scale";
  let description = [{
    Computes `float(x - z) * s` in f32, or in f64 if any type is f64. A scalar
    `s` has no `axes`. The zero point is optional and needs an integer `x`.

    ```mlir
    %y = ck.scale %x, %s axes [1] zero_point %z
       : tensor<8x4xi8>, tensor<4xf32> -> tensor<8x4xf32>
    ```
  }];

  let arguments = (ins CK_Tensor:$input, CK_ScalarOrTensorOf<CK_Float>:$scale,
                       DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$axes,
                       Optional<I32>:$zero_point);
  let results = (outs RankedTensorOf<[CK_Float]>:$result);
  let assemblyFormat = [{
    $input `,` $scale oilist(`axes` $axes | `zero_point` $zero_point) attr-dict
    `:` type($input) `,` type($scale) `->` type($result)
  }];
  let hasVerifier = 1;
  let hasFolder = 1;
}

def CK_ActivationOp
    : CK_Op<"activation", [Pure, AllTypesMatch<["input", "result"]>]> {
  let summary = "Applies an activation function";
  let description = [{
    One of `relu`, `relu6`, `tanh`, `sigmoid`, `gelu` (by erf), `fast_gelu` (by
    tanh), `silu` and `hard_swish`, computed in f32, or in f64 for f64. NaN stays
    NaN. On integers only `relu` exists.

    ```mlir
    %y = ck.activation gelu %x : tensor<8x4xf16>
    ```
  }];

  let arguments = (ins CK_ActivationKindAttr:$kind, CK_Tensor:$input);
  let results = (outs CK_Tensor:$result);
  let assemblyFormat = "$kind $input attr-dict `:` type($input)";
  let hasVerifier = 1;
  let hasFolder = 1;
}

def CK_RequantOp : CK_Op<"requant", [Pure]> {
  let summary = "Scales and narrows to 8 bits";
  let description = [{
    To i8 or ui8, computes `clamp(round(float(x) * s) + z)`, by default to the
    range of the type. A NaN product counts as 0, and nothing wraps.
    `toward_zero` is Composable Kernel's rounding; `nearest_even` is ONNX's and
    PyTorch's.

    To an 8-bit float, casts the product to the nearest value and saturates. It
    then takes only `nearest_even`, and neither `zero_point` nor `clamp`.

    ```mlir
    %y = ck.requant nearest_even %x, %s axes [1] zero_point %z clamp [0, 127]
       : tensor<8x4xi32>, tensor<4xf32> -> tensor<8x4xi8>
    ```
  }];

  let arguments = (ins CK_RoundingAttr:$rounding, CK_Tensor:$input,
                       CK_ScalarOrTensorOf<CK_Float>:$scale,
                       DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$axes,
                       Optional<I32>:$zero_point,
                       OptionalAttr<DenseI64ArrayAttr>:$clamp);
  let results = (outs RankedTensorOf<
    [I8, UI8, F8E4M3FNUZ, F8E5M2FNUZ, F8E4M3FN, F8E5M2]>:$result);
  let assemblyFormat = [{
    $rounding $input `,` $scale
    oilist(`axes` $axes | `zero_point` $zero_point
           | `clamp` custom<Numbers>($clamp))
    attr-dict `:` type($input) `,` type($scale) `->` type($result)
  }];
  let hasVerifier = 1;
}

def CK_DequantOp : CK_Op<"dequant", [Pure]> {
  let summary = "Widens weights that have a scale for each block";
  let description = [{
    Computes `(float(x) - float(z)) * s` in f32, or in f64 if any type is f64.
    `block` has an extent per axis, and the last block along a static axis may
    be partial. The scale and the optional zero point have one element for each
    block. A product widens the weights on their way in.

    ```mlir
    %w = ck.dequant %q, %s zero_point %z block [1, 128]
       : tensor<64x512xui4>, tensor<64x4xf16>, tensor<64x4xui4>
       -> tensor<64x512xf16>
    ```
  }];

  defvar quantized = RankedTensorOf<[I8, UI8, I<4>, UI<4>, F4E2M1FN, CK_Float]>;
  let arguments = (ins quantized:$input,
                       RankedTensorOf<[CK_Float, F8E8M0FNU]>:$scale,
                       Optional<quantized>:$zero_point,
                       DenseI64ArrayAttr:$block);
  let results = (outs RankedTensorOf<[CK_Float]>:$result);
  let assemblyFormat = [{
    $input `,` $scale (`zero_point` $zero_point^)? `block` $block attr-dict `:`
    type($input) `,` type($scale) (`,` type($zero_point)^)? `->` type($result)
  }];
  let hasVerifier = 1;
}

#endif // CK_DIALECT_CK_IR_CKOPS_TD
