//===- TileAttrs.td - Attributes of ck_tile ----------------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_TILE_IR_TILEATTRS_TD
#define CK_DIALECT_TILE_IR_TILEATTRS_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/DialectBase.td"

def Tile_Dialect : Dialect {
  let name = "ck_tile";
  let cppNamespace = "::mlir::ck::tile";
  let summary = "A workgroup's program on whole tiles (internal)";
  let description = [{
    A tile is a matrix in the registers of a workgroup. Its type is a tensor whose
    encoding, the layout, says which thread holds each element. These ops load,
    compute on and store tiles inside a `ck_plan.kernel`, with upstream's `scf` for
    control. This dialect may change in any release.
  }];
  let dependentDialects = ["kernel::KernelDialect"];
  let useDefaultAttributePrinterParser = 1;
  let extraClassDeclaration = "void registerAttributes();";
}

class Tile_Attr<string name> : AttrDef<Tile_Dialect, name> {
  let mnemonic = !tolower(name);
  let genVerifyDecl = 1;
}

def Tile_WindowAttr : Tile_Attr<"Window"> {
  let summary = "A view as a matrix";
  let description = [{
    Names the kinds of axis along a tile's rows and columns. `width` is the most
    elements that the addresses let one access take.

    ```mlir
    #ck_tile.window<m by k, #ck_kernel.axes<[m 64, k 32]>,
                    #ck_kernel.view<[d0 stride 32, d1 stride 1]>, width 8>
    ```
  }];
  let parameters = (ins "kernel::AxisKind":$rows, "kernel::AxisKind":$columns,
                        "kernel::AxesAttr":$axes, "kernel::ViewAttr":$view,
                        "int":$width);
  let assemblyFormat = [{
    `<` $rows `by` $columns `,` qualified($axes) `,` qualified($view) `,`
    `width` $width `>`
  }];
}

def Tile_LayoutAttr : Tile_Attr<"Layout"> {
  let summary = "Which thread and register hold each element of a tile";
  let description = [{
    The encoding of a tile's tensor type. It splits the row and the column into
    digits, fastest first, each with a size and its weight in the number of the
    register or the thread. Threads that differ only where no digit looks hold
    copies, and a register digit of weight 0 repeats the same values. A fragment
    is a run of registers that stays together as one vector. Threads are numbered
    from the one after `from`, if that is given.

    ```mlir
    #ck_tile.layout<[thread 32:8, register 4:8], [register 8:1, thread 8:1],
                    fragment 8>
    ```
  }];
  let parameters = (ins ArrayRefParameter<"Digit">:$rows,
                        ArrayRefParameter<"Digit">:$columns, "int":$fragment,
                        "int":$firstThread);
  let hasCustomAssemblyFormat = 1;
}

#endif // CK_DIALECT_TILE_IR_TILEATTRS_TD
