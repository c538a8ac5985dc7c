//===- PlanOps.td - The ck_plan dialect --------------------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_PLAN_IR_PLANOPS_TD
#define CK_DIALECT_PLAN_IR_PLANOPS_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Plan_Dialect : Dialect {
  let name = "ck_plan";
  let cppNamespace = "::mlir::ck::plan";
  let summary = "The host side of a program (internal)";
  let description = [{
    A lowered function keeps its signature on tensors, but its body is one block
    of integer arithmetic, checks and launches: the launch plan. This dialect
    may change in any release.
  }];
  let dependentDialects = ["arith::ArithDialect"];
  let useDefaultTypePrinterParser = 1;
}

def Plan_Buffer : TypeDef<Plan_Dialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "the address of elements in global memory";
  let parameters = (ins "Type":$elementType);
  let builders = [TypeBuilderWithInferredContext<(ins "Type":$elementType),
    "return $_get(elementType.getContext(), elementType);">];
  let assemblyFormat = "`<` $elementType `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = "int getElementBytes() const;";
}

def Plan_TensorMap : TypeDef<Plan_Dialect, "TensorMap"> {
  let mnemonic = "tensor_map";
  let summary = "TMA's descriptor of a tensor";
}

class Plan_Op<string mnemonic, list<Trait> traits = []>
    : Op<Plan_Dialect, mnemonic, traits>;

//===----------------------------------------------------------------------===//
// Buffers
//===----------------------------------------------------------------------===//

class Plan_BufferOp<string mnemonic, string format, list<Trait> traits = [Pure]>
    : Plan_Op<mnemonic, traits> {
  let results = (outs Plan_Buffer:$buffer);
  let assemblyFormat = format # " attr-dict `:` type($buffer)";
}

def Plan_ArgumentOp : Plan_BufferOp<"argument", "$index"> {
  let summary = "The caller's buffer for an argument of the function";
  let arguments = (ins I32Attr:$index);
  let hasVerifier = 1;
}

def Plan_ResultOp : Plan_BufferOp<"result", "$index"> {
  let summary = "The caller's buffer for a result of the function";
  let arguments = (ins I32Attr:$index);
  let hasVerifier = 1;
}

def Plan_ConstantOp : Plan_BufferOp<"constant", "`(` $value `)`"> {
  let summary = "Packed data that the code object carries";
  let arguments = (ins ElementsAttr:$value);
}

def Plan_AllocOp : Plan_BufferOp<"alloc", "$elements", []> {
  let summary = "An uninitialized buffer that has no place in the workspace yet";
  let arguments = (ins Index:$elements);
}

def Plan_WorkspaceOp
    : Plan_BufferOp<"workspace", "$offset `size` $size", []> {
  let summary = "A range of bytes in the caller's workspace";
  let arguments = (ins Index:$offset, Index:$size);
}

def Plan_OffsetOp : Plan_Op<"offset",
                            [Pure, AllTypesMatch<["base", "buffer"]>]> {
  let summary = "A buffer that starts some elements into another";
  let description = "4-bit elements are skipped in pairs.";
  let arguments = (ins Plan_Buffer:$base, Index:$elements);
  let results = (outs Plan_Buffer:$buffer);
  let assemblyFormat = "$base `[` $elements `]` attr-dict `:` type($base)";
}

def Plan_TensorMapOp : Plan_Op<"tensor_map", [Pure, AttrSizedOperandSegments]> {
  let summary = "Describes a buffer to TMA";
  let description = [{
    Lists go from the fastest axis to the slowest. That axis is contiguous, and
    `strides` has the others, in bytes. A copy takes a `box` of elements, or
    with `steps` a run of pixels: `box` is then channels and pixels, and these
    walk each axis between the first and the last from its `lower` corner to
    its `upper` one, which counts from the end. `swizzle` is the length in
    bytes of the rows in shared memory.
  }];
  let arguments = (ins Plan_Buffer:$buffer, Variadic<Index>:$extents,
    Variadic<Index>:$strides, DenseI32ArrayAttr:$box, I32Attr:$swizzle,
    DenseI32ArrayAttr:$steps, DenseI32ArrayAttr:$lower,
    DenseI32ArrayAttr:$upper);
  let results = (outs Plan_TensorMap:$map);
  let assemblyFormat = [{
    $buffer `[` $extents `]` `strides` `[` $strides `]` attr-dict `:`
    type($buffer)
  }];
}

def Plan_TensorOp : Plan_Op<"tensor", [Pure]> {
  let summary = "A result as the function returns it, with all its extents";
  let arguments = (ins Plan_Buffer:$buffer, Variadic<Index>:$extents);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $buffer `[` $extents `]` attr-dict `:` type($buffer) `->` type($result)
  }];
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Integers that `arith` and `tensor.dim` do not give
//===----------------------------------------------------------------------===//

def Plan_StrideOp : Plan_Op<"stride", [Pure]> {
  let summary = "A stride of an argument or a result, as the caller gives it";
  let arguments = (ins Plan_Buffer:$buffer, I32Attr:$axis);
  let results = (outs Index:$result);
  let assemblyFormat = "$buffer `[` $axis `]` attr-dict `:` type($buffer)";
}

def Plan_AlignmentOp : Plan_Op<"alignment", [Pure]> {
  let summary = "The largest power of two up to 256 that divides an address";
  let arguments = (ins Plan_Buffer:$buffer);
  let results = (outs Index:$result);
  let assemblyFormat = "$buffer attr-dict `:` type($buffer)";
}

def Plan_InPlaceOp : Plan_Op<"in_place", [Pure]> {
  let summary = "Whether a result has the address of the argument that it may share";
  let arguments = (ins I32Attr:$index);
  let results = (outs I1:$result);
  let assemblyFormat = "$index attr-dict";
}

def Plan_ComputeUnitsOp : Plan_Op<"compute_units", [Pure]> {
  let summary = "How many multiprocessors the device has";
  let results = (outs Index:$result);
  let assemblyFormat = "attr-dict";
}

def Plan_GcdOp : Plan_Op<"gcd", [Pure, Commutative]> {
  let summary = "The greatest common divisor";
  let arguments = (ins Index:$lhs, Index:$rhs);
  let results = (outs Index:$result);
  let assemblyFormat = "$lhs `,` $rhs attr-dict";
}

def Plan_MagicOp : Plan_Op<"magic", [Pure]> {
  let summary = "A divisor as a multiplier and a shift";
  let description = [{
    For `x` below 2^31, `x / divisor` is
    `(high32(x * multiplier) + x) >> shift`. A divisor of 0 counts as 1.
  }];
  let arguments = (ins Index:$divisor);
  let results = (outs I32:$multiplier, I32:$shift);
  let assemblyFormat = "$divisor attr-dict";
}

//===----------------------------------------------------------------------===//
// Effects
//===----------------------------------------------------------------------===//

def Plan_CheckOp : Plan_Op<"check"> {
  let summary = "Refuses the call, before any launch, unless a condition holds";
  let description = "Each `{}` of the message stands for the next value.";
  let arguments = (ins I1:$condition, StrAttr:$message,
                       Variadic<Index>:$values);
  let assemblyFormat = "$condition `,` $message (`(` $values^ `)`)? attr-dict";
}

defvar kLaunchArguments = (ins I1:$condition, Index:$grid_x, Index:$grid_y,
  Index:$grid_z, ConfinedAttr<I32Attr, [IntPositive]>:$threads);
defvar kLaunchFormat = [{
  `when` $condition `grid` `(` $grid_x `,` $grid_y `,` $grid_z `)`
  `threads` $threads
}];

def Plan_KernelOp : Plan_Op<"kernel", [NoTerminator, SingleBlock,
                                       NoRegionArguments]> {
  let summary = "A launch whose code is still in place";
  let description = [{
    The body runs in every thread and may use the values around it, which
    outlining turns into arguments. `accumulators` is the number of registers of
    a lane that must hold accumulators outside the ordinary registers, `registers`
    the most that a lane may have, `shared` the bytes of workgroup memory that
    the launch provides, and `cluster` how many workgroups along x run together.
  }];
  let arguments = !con(kLaunchArguments,
                       (ins DefaultValuedAttr<I32Attr, "0">:$accumulators,
                            DefaultValuedAttr<I32Attr, "0">:$registers,
                            DefaultValuedAttr<I32Attr, "0">:$shared,
                            DefaultValuedAttr<I32Attr, "1">:$cluster));
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = kLaunchFormat # "attr-dict-with-keyword $bodyRegion";
  let extraClassDeclaration = [{
    /// Where an outlined kernel keeps `accumulators`, `registers` and `cluster`.
    static constexpr StringLiteral kAccumulatorsAttrName =
        "ck_plan.accumulators";
    static constexpr StringLiteral kRegistersAttrName = "ck_plan.registers";
    static constexpr StringLiteral kClusterAttrName = "ck_plan.cluster";
  }];
}

def Plan_LaunchOp : Plan_Op<"launch",
    [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Runs a kernel, if the condition holds and the grid is not empty";
  let description = [{
    Tensor maps come first, and then buffers. The kernel receives each scalar as
    one or two 32-bit words, the low one first.
  }];
  let arguments = !con((ins SymbolRefAttr:$kernel), kLaunchArguments,
                       (ins Variadic<AnyType>:$arguments,
                            DefaultValuedAttr<I32Attr, "0">:$shared));
  let assemblyFormat = !strconcat("$kernel", kLaunchFormat, [{
    `(` $arguments `:` type($arguments) `)` attr-dict
  }]);
}

#endif // CK_DIALECT_PLAN_IR_PLANOPS_TD
