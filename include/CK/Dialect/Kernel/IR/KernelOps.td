//===- KernelOps.td - Operations of ck_kernel --------------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_KERNEL_IR_KERNELOPS_TD
#define CK_DIALECT_KERNEL_IR_KERNELOPS_TD

include "CK/Dialect/Kernel/IR/KernelAttrs.td"

include "CK/Dialect/Kernel/IR/KernelInterfaces.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Kernel_Op<string mnemonic, list<Trait> traits = []>
    : Op<Kernel_Dialect, mnemonic, traits>;

//===----------------------------------------------------------------------===//
// Fusion
//===----------------------------------------------------------------------===//

def Kernel_FusionOp : Kernel_Op<"fusion", [RecursiveMemoryEffects, SingleBlock,
                                           NoRegionArguments]> {
  let summary = "The ck ops that become one kernel";
  let description = [{
    The body holds one GEMM, convolution or attention, the *anchor*. A `ck.map`
    before it is the prologue of one of its two operands. The ops after it are
    consumers: each reads the anchor's result, or an earlier consumer's, only at
    the element that it writes. A consumer is a `ck.map`, or a `ck.reduce` that is
    one but for the maximum of everything. Only what is yielded reaches memory.

    ```mlir
    %c, %gate = ck_kernel.fusion -> tensor<8x4xf32>, tensor<8x4xf16> {
      %w = ck.map "nk->nk" %q ...
      %0 = ck.gemm "mk,nk->mn" %a, %w ...
      %1 = ck.map "mn->mn" %0 ...
      ck_kernel.yield %0, %1 : tensor<8x4xf32>, tensor<8x4xf16>
    }
    ```
  }];
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = "attr-dict `->` type($results) $bodyRegion";
  let hasRegionVerifier = 1;
}

def Kernel_TileFusionOp : Kernel_Op<"tile_fusion", [RecursiveMemoryEffects,
    SingleBlock, NoRegionArguments]> {
  let summary = "The ck ops that become one kernel on tiles";
  let description = [{
    The body holds GEMMs, gathers, scatters and elementwise ops. All that it
    yields is computed at the same points, whose letters `terms` gives: for a
    scatter those of its updates, or of each part that they are concatenated
    from. All else is computed where an op reads it. GEMMs that are read at those
    points have one first operand, and share their main loop.

    ```mlir
    %y = ck_kernel.tile_fusion ["mn"] -> tensor<8x4xf32> {
      %0 = ck.gemm "mk,nk->mn" %x, %gate ...
      %1 = ck.gemm "mk,nk->mn" %x, %up ...
      %2 = ck.map "mn,mn->mn" %0, %1 ...
      ck_kernel.yield %2 : tensor<8x4xf32>
    }
    ```
  }];
  let arguments = (ins StrArrayAttr:$terms);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = "$terms attr-dict `->` type($results) $bodyRegion";
  let hasRegionVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

// The syntax `name(%a, %b : types)` of a list of operands that may be empty.
class Kernel_Clause<string name> {
  string format = "(`" # name # "` `(` $" # name # "^ `:` type($" # name #
                  ") `)`)?";
}

// `sources` come before the inputs, and `extras` after the outputs.
class Kernel_KernelOp<string mnemonic, dag sources, string sourceFormat,
                      dag extras, string extraFormat, string regionFormat = "">
    : Kernel_Op<mnemonic, [AttrSizedOperandSegments, SingleBlock,
                           Kernel_KernelOpInterface]> {
  let arguments = !con(
    (ins I1:$condition, Variadic<Index>:$symbols), sources,
    (ins Variadic<Kernel_Buffer>:$inputs, Variadic<Kernel_Buffer>:$outputs),
    extras,
    (ins Kernel_AxesAttr:$axes,
         TypedArrayAttrBase<Kernel_ViewAttr, "views">:$views,
         OptionalAttr<Kernel_ForeignAttr<"::mlir::ck::ScheduleAttr",
                                         "schedule">>:$schedule,
         OptionalAttr<Kernel_VariantAttr>:$variant));
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = "qualified($axes) (`[` $symbols^ `]`)? `when` $condition"
    # sourceFormat # Kernel_Clause<"inputs">.format
    # "`outputs` `(` $outputs `:` type($outputs) `)`" # extraFormat
    # "`views` $views attr-dict-with-keyword $bodyRegion" # regionFormat;
  let hasRegionVerifier = 1;
}

defvar kMaxima = (ins Variadic<Kernel_Buffer>:$maxima);
defvar kMaximaFormat = Kernel_Clause<"maxima">.format;

def Kernel_MapOp
    : Kernel_KernelOp<"map", (ins), "", kMaxima, kMaximaFormat> {
  let summary = "An elementwise kernel";
  let description = [{
    At each point of the batch, m and n axes, the body takes an element of each
    input and yields one for each output.

    After those it yields an i32 for each of the `maxima`. Such a buffer has one
    element, which is raised atomically to the greatest that any point yields.

    ```mlir
    ck_kernel.map #ck_kernel.axes<[m 8, n 4]> when %true
        inputs(%x : !ck_plan.buffer<f32>) outputs(%y : !ck_plan.buffer<f32>)
        views [#ck_kernel.view<[d0 stride 4, d1 stride 1]>,
               #ck_kernel.view<[d1 stride 8, d0 stride 1]>] {
    ^bb0(%element: f32):
      ck_kernel.yield %element : f32
    }
    ```
  }];
}

def Kernel_ReduceOp : Kernel_KernelOp<"reduce", (ins), "",
    (ins OptionalAttr<Kernel_RowScheduleAttr>:$rows), ""> {
  let summary = "A kernel of reductions, and the scalar code around them";
  let description = [{
    Like `ck_kernel.map`, but the body's `ck_kernel.fold` ops reduce over the k
    and step axes. Inputs and outputs may vary along those, as a softmax's do.
    Lanes share the k axes of a row, and each goes through the step axes itself.

    ```mlir
    ck_kernel.reduce #ck_kernel.axes<[m 8, k 512]> when %true
        inputs(%x : !ck_plan.buffer<f32>) outputs(%y : !ck_plan.buffer<f32>)
        views [#ck_kernel.view<[d0 stride 512, d1 stride 1]>,
               #ck_kernel.view<[d0 stride 1]>] {
    ^bb0(%element: f32):
      %sum = ck_kernel.fold sum %element : f32
      ck_kernel.yield %sum : f32
    }
    ```
  }];
}

def Kernel_MatmulOp : Kernel_KernelOp<"matmul",
    (ins Kernel_Buffer:$lhs, Kernel_Buffer:$rhs,
         Variadic<AnyTypeOf<[I32, Kernel_Buffer]>>:$zero_points,
         Variadic<Kernel_Buffer>:$lhs_inputs,
         Variadic<Kernel_Buffer>:$rhs_inputs,
         Optional<Kernel_Buffer>:$m_sizes, Optional<Kernel_Buffer>:$n_sizes,
         Optional<Kernel_Buffer>:$k_sizes),
    "`operands` `(` $lhs `,` $rhs `:` qualified(type($lhs)) `,`"
      # "qualified(type($rhs)) `)`"
      # "`compute` `(` $lhs_type `,` $rhs_type `)` `->` $acc_type"
      # Kernel_Clause<"zero_points">.format
      # Kernel_Clause<"lhs_inputs">.format # Kernel_Clause<"rhs_inputs">.format
      # Kernel_Clause<"m_sizes">.format # Kernel_Clause<"n_sizes">.format
      # Kernel_Clause<"k_sizes">.format,
    !con(kMaxima, (ins TypeAttr:$lhs_type, TypeAttr:$rhs_type,
                       TypeAttr:$acc_type, UnitAttr:$stacked, UnitAttr:$atomic)),
    kMaximaFormat,
    "(`lhs_prologue` $lhs_prologue^)? (`rhs_prologue` $rhs_prologue^)?"> {
  let summary = "A GEMM or a convolution, with its epilogue";
  let description = [{
    Rounds both operands to their `compute` types, subtracts their zero points,
    and accumulates their products over the k and step axes. The body is the
    epilogue: that of a `ck_kernel.map`, which takes the accumulator first. An
    `atomic` matmul adds to its output.

    With k axes, operands are multiplied as tiles, by MMA instructions. Without
    any it is a SIMT kernel, in which each lane loads what its own results need.
    A SIMT kernel with unrolled axes is a stencil, whose lanes use each load for
    several results.

    A prologue computes what is multiplied from an operand's element and from
    those of further inputs. Padding is zero after it.

    `m_sizes`, `n_sizes` and `k_sizes` make it a grouped GEMM: each cuts that
    side short, for each batch. If the groups are `stacked`, the rows of a batch
    follow those of the one before.

    ```mlir
    ck_kernel.matmul #ck_kernel.axes<[m 64, n 32, k 16]> when %true
        operands(%a, %b : !ck_plan.buffer<f16>, !ck_plan.buffer<f16>)
        compute(f16, f16) -> f32 outputs(%c : !ck_plan.buffer<f32>)
        views [#ck_kernel.view<[d0 stride 16, d2 stride 1]>,
               #ck_kernel.view<[d1 stride 16, d2 stride 1]>,
               #ck_kernel.view<[d0 stride 32, d1 stride 1]>] {
    ^bb0(%acc: f32):
      ck_kernel.yield %acc : f32
    }
    ```
  }];
  let regions = (region SizedRegion<1>:$bodyRegion,
                        MaxSizedRegion<1>:$lhs_prologue,
                        MaxSizedRegion<1>:$rhs_prologue);
}

def Kernel_SumPartialsOp : Kernel_KernelOp<"sum_partials",
    (ins Kernel_Buffer:$partials),
    "`partials` `(` $partials `:` qualified(type($partials)) `)`",
    !con(kMaxima, (ins UnitAttr:$atomic)), kMaximaFormat> {
  let summary = "Adds a matmul's partial results, and runs its epilogue";
  let description = [{
    The second kernel of split-K. It adds `partials` over the step axes, in
    order. All else is as in `ck_kernel.matmul`.

    ```mlir
    ck_kernel.sum_partials #ck_kernel.axes<[step 4, n 32]> when %true
        partials(%p : !ck_plan.buffer<f32>) outputs(%c : !ck_plan.buffer<f32>)
        views [#ck_kernel.view<[d0 stride 32, d1 stride 1]>,
               #ck_kernel.view<[d1 stride 1]>] {
    ^bb0(%acc: f32):
      ck_kernel.yield %acc : f32
    }
    ```
  }];
}

def Kernel_TilesOp : Kernel_Op<"tiles", [AttrSizedOperandSegments,
    IsolatedFromAbove, NoTerminator, SingleBlock]> {
  let summary = "A `ck_tile.kernel` on buffers, or one that the compiler wrote";
  let description = [{
    The body is that kernel's. The batch axes are its grid's extents, and the
    `sources` its inputs and then its outputs. Each buffer has a view, whose
    bounds are the tensor's extents. Until the open sizes are set, d0, d1 and d2
    stand for them in the grid's extents. Variants assume nothing of the address
    and the extents of the `unaligned` sources.

    ```mlir
    ck_kernel.tiles #ck_kernel.axes<[batch 64]> steps [16] when %true
        sources(%y : !ck_plan.buffer<f32>)
        views [#ck_kernel.view<[d0 in 64 stride 1]>] {
    ^bb0(%i: index, %Y: memref<64xf32>):
      ...
    }
    ```
  }];
  let arguments = (ins I1:$condition, Variadic<Index>:$symbols,
    Variadic<AnyType>:$sources, Kernel_AxesAttr:$axes, ArrayAttr:$steps,
    TypedArrayAttrBase<Kernel_ViewAttr, "views">:$views,
    OptionalAttr<Kernel_ForeignAttr<"::mlir::ck::ScheduleAttr",
                                    "schedule">>:$schedule,
    OptionalAttr<Kernel_VariantAttr>:$variant,
    DefaultValuedOptionalAttr<DenseI32ArrayAttr, "{}">:$unaligned);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = [{
    qualified($axes) (`[` $symbols^ `]`)? `steps` $steps `when` $condition
    `sources` `(` $sources `:` type($sources) `)` `views` $views
    attr-dict-with-keyword $bodyRegion
  }];
  let hasRegionVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Within and beside a kernel
//===----------------------------------------------------------------------===//

def Kernel_YieldOp : Kernel_Op<"yield", [Pure, ReturnLike, Terminator,
    ParentOneOf<["FusionOp", "TileFusionOp", "MapOp", "ReduceOp", "MatmulOp",
                 "SumPartialsOp"]>]> {
  let summary = "The values that a region computes";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

def Kernel_FoldOp : Kernel_Op<"fold", [Pure, HasParent<"ReduceOp">,
    RangedTypesMatchWith<"results are states", "states", "results", "$_self">]> {
  let summary = "Reduces a state over all points of the k and step axes";
  let description = [{
    Skips the points at which an input has no element. The state of `sum`,
    `product`, `max` and `min` is one number. That of `argmax` and `argmin` is a value and its
    position, and that of `moments` is Welford's count, mean and M2.

    ```mlir
    %best:2 = ck_kernel.fold argmax %x, %position : f32, i32
    ```
  }];
  let arguments = (ins Kernel_FoldKind:$kind, Variadic<AnyType>:$states);
  let results = (outs Variadic<AnyType>:$results);
  let assemblyFormat = "$kind $states attr-dict `:` type($states)";
  let hasVerifier = 1;
}

def Kernel_IotaBufferOp : Kernel_Op<"iota_buffer", [Pure]> {
  let summary = "A buffer in no memory, in which each element is its own offset";
  let description = [{
    As an input, it tells scalar code where it is in the iteration space.

    ```mlir
    %positions = ck_kernel.iota_buffer : !ck_plan.buffer<i64>
    ```
  }];
  let results = (outs Kernel_Buffer:$buffer);
  let assemblyFormat = "attr-dict `:` qualified(type($buffer))";
}

def Kernel_FastExp2Op : Kernel_Op<"fast_exp2", [Pure]> {
  let summary = "The hardware's power of two, which may flush denormals";
  let description = "Like all scalar code, it passes through the levels unchanged.";
  let arguments = (ins F32:$value);
  let results = (outs F32:$result);
  let assemblyFormat = "$value attr-dict";
}

def Kernel_RecodeOp : Kernel_Op<"recode", [Pure]> {
  let summary = "Half of an OCP 8-bit float, as an FNUZ one";
  let description = [{
    That is exact, and changes only the bits of -0 and of NaN. A map that does
    nothing else runs on four elements at a time.

    ```mlir
    %half = ck_kernel.recode %x
    ```
  }];
  let arguments = (ins F8E4M3FN:$value);
  let results = (outs F8E4M3FNUZ:$result);
  let assemblyFormat = "$value attr-dict";
  let extraClassDeclaration = [{
    /// Recodes each byte of an integer of up to 32 bits.
    static Int apply(Int bytes);
  }];
}

#endif // CK_DIALECT_KERNEL_IR_KERNELOPS_TD
