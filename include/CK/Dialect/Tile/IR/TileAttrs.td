//===- TileAttrs.td - Attributes and types of ck_tile ------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_TILE_IR_TILEATTRS_TD
#define CK_DIALECT_TILE_IR_TILEATTRS_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/DialectBase.td"
include "mlir/IR/EnumAttr.td"

def Tile_Dialect : Dialect {
  let name = "ck_tile";
  let cppNamespace = "::mlir::ck::tile";
  let summary = "Contractions over views, and their tile programs (internal)";
  let description = [{
    Three levels, none of which knows about convolution or a vendor: a whole
    kernel as one `ck_tile.contraction`, a workgroup's program on tiles, and the
    few operations of a single lane that upstream has no neutral form of. This
    dialect may change in any release.
  }];
  let dependentDialects = ["ck::CKDialect", "plan::PlanDialect"];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let extraClassDeclaration = [{
    /// On a loop, the schedule by which `ck-overlap-loops` is to order it, and
    /// the registers that operands from workgroup memory may then take.
    static constexpr StringLiteral kScheduleAttrName = "ck_tile.schedule";
    static constexpr StringLiteral kRegistersAttrName = "ck_tile.registers";

    void registerAttributesAndTypes();
  }];
}

def Tile_AxisKind : I32EnumAttr<"AxisKind", "how an axis is traversed", [
    I32EnumAttrCase<"Batch", 0, "batch">,
    I32EnumAttrCase<"Split", 1, "split">,
    I32EnumAttrCase<"Step", 2, "step">,
    I32EnumAttrCase<"M", 3, "m">,
    I32EnumAttrCase<"N", 4, "n">,
    I32EnumAttrCase<"K", 5, "k">]> {
  let cppNamespace = Tile_Dialect.cppNamespace;
  let genSpecializedAttr = 0;
}

def Tile_ReadKind : I32EnumAttr<"ReadKind", "how lanes share a read", [
    // Each lane receives what is at its own address.
    I32EnumAttrCase<"Own", 0, "own">,
    // Four blocks of 8 rows of 16 bytes, each dealt to the wave by rows or by
    // columns.
    I32EnumAttrCase<"Blocks", 1, "blocks">,
    I32EnumAttrCase<"TransposedBlocks", 2, "transposed_blocks">,
    // Each 16 lanes address 4 rows of 16 halves, and receive a column each.
    I32EnumAttrCase<"TransposedQuads", 3, "transposed_quads">]> {
  let cppNamespace = Tile_Dialect.cppNamespace;
}

class Tile_Attr<string name> : AttrDef<Tile_Dialect, name> {
  let mnemonic = !tolower(name);
  let genVerifyDecl = 1;
}

def Tile_AxesAttr : Tile_Attr<"Axes"> {
  let summary = "An iteration space";
  let description = [{
    Axis `i` is the dimension `d<i>` of the views, and the symbols `s<j>` are
    run-time values that are not negative.

    The `m`, the `n` and the `k` axes are each flattened, slowest first, into one
    side of a tile. All other axes are the same throughout a workgroup: `batch`
    axes number the workgroups, `step` axes are summed over one value at a time,
    and a `split` axis divides the steps of the sum among workgroups.

    A step's extent may vary by batch, and is then largest in the first; below 0
    it counts as 0.

    ```mlir
    #ck_tile.axes<[m 4, m 36, n 32, step 3, k s0 * 16]>
    ```
  }];
  let parameters = (ins ArrayRefParameter<"Axis">:$axes);
  let hasCustomAssemblyFormat = 1;
}

def Tile_ViewAttr : Tile_Attr<"View"> {
  let summary = "Where each point of an iteration space lies in a buffer";
  let description = [{
    Lists the coordinates of a tensor, each with its stride in elements. They are
    linear in all but the batch axes. A coordinate that may leave the tensor
    names its extent after `in`: outside of it, loads give zero and stores are
    dropped.

    ```mlir
    #ck_tile.view<[d1 * 2 + d3 - 1 in 71 stride 64, d4 stride 1]>
    ```
  }];
  let parameters = (ins ArrayRefParameter<"Coordinate">:$coordinates);
  let hasCustomAssemblyFormat = 1;
}

def Tile_WindowAttr : Tile_Attr<"Window"> {
  let summary = "A view as a matrix";
  let description = [{
    Names the kinds of axis along a tile's rows and columns. `width` is the most
    elements that the addresses let one access take.
  }];
  let parameters = (ins "AxisKind":$rows, "AxisKind":$columns,
                        "AxesAttr":$axes, "ViewAttr":$view, "int":$width);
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

def Tile_Shared : TypeDef<Tile_Dialect, "Shared"> {
  let mnemonic = "shared";
  let summary = "tiles in workgroup memory";
  let description = [{
    Holds `buffers` tiles. Each is contiguous along the side `fast`, which is cut
    into panels of `panel` elements that follow each other. Then, for each set
    bit `i` of a byte offset in the tile, the offset is XORed with entry `i` of
    the swizzle. Entries change only lower bits, and none below 16 bytes.
  }];
  let parameters = (ins "int":$rows, "int":$columns, "Type":$elementType,
                        "int":$buffers, "int":$fast, "int":$panel,
                        OptionalArrayRefParameter<"int">:$swizzle);
  let assemblyFormat = [{
    `<` $rows `by` $columns `,` $elementType `,` `buffers` $buffers `,`
    `fast` $fast `,` `panel` $panel (`,` `swizzle` ` ` `[` $swizzle^ `]`)? `>`
  }];
  let genVerifyDecl = 1;
}

#endif // CK_DIALECT_TILE_IR_TILEATTRS_TD
