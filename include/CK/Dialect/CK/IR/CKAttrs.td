//===- CKAttrs.td - Attributes of the ck dialect -----------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_CK_IR_CKATTRS_TD
#define CK_DIALECT_CK_IR_CKATTRS_TD

include "CK/Dialect/CK/IR/CKBase.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"

class CK_Enum<string name, string summary, list<I32EnumAttrCase> cases>
    : I32EnumAttr<name, summary, cases> {
  let cppNamespace = CK_Dialect.cppNamespace;
  let genSpecializedAttr = 0;
}

def CK_ActivationKind : CK_Enum<"ActivationKind", "activation function", [
  I32EnumAttrCase<"Relu", 0, "relu">,
  I32EnumAttrCase<"Relu6", 1, "relu6">,
  I32EnumAttrCase<"Tanh", 2, "tanh">,
  I32EnumAttrCase<"Sigmoid", 3, "sigmoid">,
  I32EnumAttrCase<"Gelu", 4, "gelu">,
  I32EnumAttrCase<"FastGelu", 5, "fast_gelu">,
  I32EnumAttrCase<"Silu", 6, "silu">,
  I32EnumAttrCase<"HardSwish", 7, "hard_swish">]>;
def CK_ActivationKindAttr
    : EnumAttr<CK_Dialect, CK_ActivationKind, "activation">;

def CK_Rounding : CK_Enum<"Rounding", "rounding to an integer", [
  I32EnumAttrCase<"TowardZero", 0, "toward_zero">,
  I32EnumAttrCase<"NearestEven", 1, "nearest_even">]>;
def CK_RoundingAttr : EnumAttr<CK_Dialect, CK_Rounding, "rounding">;

def CK_FoldKind : CK_Enum<"FoldKind", "way to combine values", [
  I32EnumAttrCase<"Sum", 0, "sum">,
  I32EnumAttrCase<"Max", 1, "max">,
  I32EnumAttrCase<"Min", 2, "min">,
  I32EnumAttrCase<"Moments", 3, "moments">,
  I32EnumAttrCase<"ArgMax", 4, "argmax">,
  I32EnumAttrCase<"ArgMin", 5, "argmin">,
  I32EnumAttrCase<"Product", 6, "product">]>;
def CK_FoldKindAttr : EnumAttr<CK_Dialect, CK_FoldKind, "fold">;

def CK_AggregateKind : CK_Enum<"AggregateKind", "reduction by name", [
  I32EnumAttrCase<"Sum", 0, "sum">,
  I32EnumAttrCase<"Mean", 1, "mean">,
  I32EnumAttrCase<"Max", 2, "max">,
  I32EnumAttrCase<"Min", 3, "min">,
  I32EnumAttrCase<"AMax", 4, "amax">,
  I32EnumAttrCase<"ArgMax", 5, "argmax">,
  I32EnumAttrCase<"ArgMin", 6, "argmin">,
  I32EnumAttrCase<"Product", 7, "product">]>;
def CK_AggregateKindAttr : EnumAttr<CK_Dialect, CK_AggregateKind, "aggregate">;

def CK_PoolKind : CK_Enum<"PoolKind", "kind of pooling", [
  I32EnumAttrCase<"Max", 0, "max">,
  I32EnumAttrCase<"Average", 1, "average">,
  I32EnumAttrCase<"AverageInside", 2, "average_inside">]>;
def CK_PoolKindAttr : EnumAttr<CK_Dialect, CK_PoolKind, "pool">;

def CK_InstructionKind : CK_Enum<"InstructionKind", "kind of instruction", [
  I32EnumAttrCase<"Matrix", 0, "matrix">,
  I32EnumAttrCase<"Vector", 1, "vector">,
  I32EnumAttrCase<"Matrix32x32", 2, "matrix_32x32">]>;

def CK_CopyKind : CK_Enum<"CopyKind", "way to shared memory", [
  I32EnumAttrCase<"Registers", 0, "registers">,
  I32EnumAttrCase<"Direct", 1, "direct">,
  I32EnumAttrCase<"Engine", 2, "engine">]>;

def CK_OverlapKind : CK_Enum<"OverlapKind", "order within a step", [
  I32EnumAttrCase<"None", 0, "none">,
  I32EnumAttrCase<"Interleave", 1, "interleave">,
  I32EnumAttrCase<"PingPong", 2, "ping_pong">]>;

def CK_GridKind : CK_Enum<"GridKind", "share of a workgroup", [
  I32EnumAttrCase<"Tiles", 0, "tiles">,
  I32EnumAttrCase<"Persistent", 1, "persistent">,
  I32EnumAttrCase<"StreamK", 2, "stream_k">]>;

class CK_Optional<string type>
    : OptionalParameter<"std::optional<" # type # ">">;

def CK_FlagParameter : CK_Optional<"bool"> {
  let printer = [{$_printer << (*$_self ? "true" : "false")}];
}

def CK_SizeListParameter : OptionalArrayRefParameter<"int64_t"> {
  let parser = "parseSizeList($_parser)";
  let printer = "$_printer << '[' << $_self << ']'";
}

def CK_ScheduleAttr : AttrDef<CK_Dialect, "Schedule"> {
  let mnemonic = "schedule";
  let summary = "How a product is tiled";
  let description = [{
    Fixes any part of the tiling; the compiler chooses the rest. A schedule
    that cannot be met is an error.

    - `tile`: the m, n and k extents that a workgroup multiplies in one step.
    - `waves`: how many waves share the tile along m and n.
    - `instruction`: `matrix` for the matrix units, `matrix_32x32` for the 32x32
      form of MFMA, `vector` for dot and FMA.
    - `split_k`: how many workgroups share the sum of one tile.
    - `atomics`: whether they add their parts atomically. That takes less
      workspace, but float results then differ from run to run.
    - `grid`: whether a workgroup takes one of the `tiles`, stays `persistent`
      for many, or takes an equal share of all tiles' steps (`stream_k`).
    - `band`: tiles are numbered down bands of this many rows.
    - `copy`: whether operands reach shared memory through `registers`, `direct`
      from each lane's address, or by the tensor copy `engine`.
    - `prefetch`: how many steps' loads are in flight.
    - `buffers`: how many steps' operands shared memory has room for.
    - `transposing_reads`: whether an operand that is not contiguous along k is
      transposed as it leaves shared memory, rather than before it enters.
    - `loaders`: how many further waves do all the loading, and nothing else.
    - `overlap`: whether each wave's accesses `interleave` with its multiplies,
      two halves of the waves take turns (`ping_pong`), or `none` is arranged.
    - `read_ahead`: whether interleaving starts a step's reads of shared memory
      during the step before.
    - `cluster`: how many workgroups along m and n run together, and have the
      copy engine fetch what they share only once.

    ```mlir
    #ck.schedule<tile = [256, 128, 64], waves = [2, 2], split_k = 1>
    ```
  }];

  let parameters = (ins
    CK_SizeListParameter:$tile,
    CK_SizeListParameter:$waves,
    CK_Optional<"InstructionKind">:$instruction,
    CK_Optional<"int64_t">:$split_k,
    DefaultValuedParameter<"bool", "false">:$atomics,
    CK_Optional<"GridKind">:$grid,
    CK_Optional<"int64_t">:$band,
    CK_Optional<"CopyKind">:$copy,
    CK_Optional<"int64_t">:$prefetch,
    CK_Optional<"int64_t">:$buffers,
    CK_FlagParameter:$transposing_reads,
    CK_Optional<"int64_t">:$loaders,
    CK_Optional<"OverlapKind">:$overlap,
    CK_FlagParameter:$read_ahead,
    CK_SizeListParameter:$cluster);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

#endif // CK_DIALECT_CK_IR_CKATTRS_TD
