//===- KernelAttrs.td - Attributes of ck_kernel ------------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_KERNEL_IR_KERNELATTRS_TD
#define CK_DIALECT_KERNEL_IR_KERNELATTRS_TD

include "CK/Dialect/Kernel/IR/KernelConstraints.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/DialectBase.td"
include "mlir/IR/EnumAttr.td"

def Kernel_Dialect : Dialect {
  let name = "ck_kernel";
  let cppNamespace = "::mlir::ck::kernel";
  let summary = "One op for each launch (internal)";
  let description = [{
    A kernel op says what one launch computes, over an iteration space and views
    of buffers. Nothing here knows about convolution: padding, strides, groups
    and layouts are all in the views.

    Three things stay apart on each op. Its operands, axes and views are its
    meaning. Its `variant` says which calls it may assume. Its `schedule` says
    how it is tiled, and never changes the meaning.

    This dialect may change in any release.
  }];
  let dependentDialects = ["ck::CKDialect", "plan::PlanDialect"];
  let useDefaultAttributePrinterParser = 1;
  let extraClassDeclaration = "void registerAttributes();";
}

def Kernel_AxisKind : I32EnumAttr<"AxisKind", "how an axis is traversed", [
    I32EnumAttrCase<"Batch", 0, "batch">,
    I32EnumAttrCase<"Split", 1, "split">,
    I32EnumAttrCase<"Unrolled", 2, "unrolled">,
    I32EnumAttrCase<"Step", 3, "step">,
    I32EnumAttrCase<"M", 4, "m">,
    I32EnumAttrCase<"N", 5, "n">,
    I32EnumAttrCase<"K", 6, "k">]> {
  let cppNamespace = Kernel_Dialect.cppNamespace;
  let genSpecializedAttr = 0;
}

class Kernel_Attr<string name, string keyword> : AttrDef<Kernel_Dialect, name> {
  let mnemonic = keyword;
}

def Kernel_AxesAttr : Kernel_Attr<"Axes", "axes"> {
  let summary = "An iteration space";
  let description = [{
    Axis `i` is the dimension `d<i>` of the views, and the symbols `s<j>` are
    run-time values that are not negative.

    The `m`, the `n` and the `k` axes are each flattened, slowest first, into one
    side of a tile. All other axes are the same throughout a workgroup: `batch`
    axes number the workgroups, `step` axes are reduced one value at a time, and
    a `split` axis divides the main loop among workgroups. Each lane takes all
    values of an `unrolled` axis itself, and sums over it unless the output
    varies along it.

    A step's extent may vary by batch, and is then largest in the first; below 0
    it counts as 0.

    ```mlir
    #ck_kernel.axes<[m 4, m 36, n 32, step 3, k s0 * 16]>
    ```
  }];
  let parameters = (ins ArrayRefParameter<"Axis">:$axes);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
}

def Kernel_ViewAttr : Kernel_Attr<"View", "view"> {
  let summary = "Where each point of an iteration space lies in a buffer";
  let description = [{
    Lists the coordinates of a tensor, each with its stride in elements. They are
    linear in all but the batch axes. A coordinate that may leave the tensor
    names its extent after `in`: outside of it, loads give zero and stores are
    dropped.

    ```mlir
    #ck_kernel.view<[d1 * 2 + d3 - 1 in 71 stride 64, d4 stride 1]>
    ```
  }];
  let parameters = (ins ArrayRefParameter<"Coordinate">:$coordinates);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
}

def Kernel_VariantAttr : Kernel_Attr<"Variant", "variant"> {
  let summary = "What a kernel may assume of the calls that launch it";
  let description = [{
    `ck-specialize` gives each kernel one, with a condition that makes it true.

    - `alignment`: on a target that needs aligned accesses, a power of two that
      divides the address of every buffer.
    - `offset_bits`: 32 or 64, the width of a lane's offset from its tile's base.
    - `fallback`: the kernel serves only unusual calls, so it keeps to a user's
      schedule only where that makes no huge kernel.

    ```mlir
    #ck_kernel.variant<alignment = 1, offset_bits = 64, fallback = true>
    ```
  }];
  let parameters = (ins OptionalParameter<"std::optional<int>">:$alignment,
                        DefaultValuedParameter<"int", "32">:$offset_bits,
                        Kernel_Flag<>:$fallback);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

def Kernel_RowScheduleAttr : Kernel_Attr<"RowSchedule", "rows"> {
  let summary = "How a reduction goes over its rows";
  let description = [{
    - `resident`: a row is loaded once and stays in registers. One tile covers
      it, or a constant number of tiles do.
    - `peeled`: tiles cover only the aligned middle of each row, and its head and
      tail are loaded element by element.
    - `redundant`: each workgroup along the `split` axis reduces whole rows, and
      stores only its own share of them.

    ```mlir
    #ck_kernel.rows<resident = true>
    ```
  }];
  let parameters = (ins Kernel_Flag<>:$resident, Kernel_Flag<>:$peeled,
                        Kernel_Flag<>:$redundant);
  let assemblyFormat = "`<` struct(params) `>`";
}

#endif // CK_DIALECT_KERNEL_IR_KERNELATTRS_TD
