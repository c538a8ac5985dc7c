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

def CK_InstructionKind : CK_Enum<"InstructionKind", "kind of instruction", [
  I32EnumAttrCase<"Matrix", 0, "matrix">,
  I32EnumAttrCase<"Vector", 1, "vector">]>;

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
    - `instruction`: `matrix` for MFMA and WMMA, `vector` for dot and FMA.
    - `split_k`: how many workgroups share the sum of one tile.
    - `atomics`: whether they add their parts atomically. That takes less
      workspace, but float results then differ from run to run.

    ```mlir
    #ck.schedule<tile = [256, 128, 64], waves = [2, 2], split_k = 1>
    ```
  }];

  let parameters = (ins
    CK_SizeListParameter:$tile,
    CK_SizeListParameter:$waves,
    OptionalParameter<"std::optional<InstructionKind>">:$instruction,
    OptionalParameter<"std::optional<int64_t>">:$split_k,
    DefaultValuedParameter<"bool", "false">:$atomics);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

#endif // CK_DIALECT_CK_IR_CKATTRS_TD
