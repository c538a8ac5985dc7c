//===- WaveAttrs.td - Attributes and types of ck_wave ------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_WAVE_IR_WAVEATTRS_TD
#define CK_DIALECT_WAVE_IR_WAVEATTRS_TD

include "CK/Dialect/Kernel/IR/KernelConstraints.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/DialectBase.td"
include "mlir/IR/EnumAttr.td"

def Wave_Dialect : Dialect {
  let name = "ck_wave";
  let cppNamespace = "::mlir::ck::wave";
  let summary = "A workgroup's program on tiles with layouts (internal)";
  let description = [{
    A tile is a matrix in the registers of a workgroup. Its type is a tensor whose
    encoding, the layout, says which thread holds each element. These ops load,
    compute on and store tiles inside a `ck_plan.kernel`, pass them through shared
    memory, and say who waits for whom. Upstream's `scf` gives the control. The ops
    that take no tile stay when tiles are unrolled to `ck_lane`. This dialect may
    change in any release.
  }];
  let dependentDialects = ["kernel::KernelDialect"];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let extraClassDeclaration = [{
    /// Where a kernel keeps its `RolesAttr`, and a loop its `PipelineAttr` and
    /// its `OverlapAttr`.
    static constexpr StringLiteral kRolesAttrName = "ck_wave.roles";
    static constexpr StringLiteral kPipelineAttrName = "ck_wave.pipeline";
    static constexpr StringLiteral kOverlapAttrName = "ck_wave.overlap";

    void registerAttributesAndTypes();
  }];
}

class Wave_Attr<string name> : AttrDef<Wave_Dialect, name> {
  let mnemonic = !tolower(name);
  let genVerifyDecl = 1;
}

def Wave_WindowAttr : Wave_Attr<"Window"> {
  let summary = "A view as a matrix";
  let description = [{
    Names the kinds of axis along a tile's rows and columns. `width` is the most
    elements that the addresses let one access take.

    ```mlir
    #ck_wave.window<m by k, #ck_kernel.axes<[m 64, k 32]>,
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

def Wave_LayoutAttr : Wave_Attr<"Layout"> {
  let summary = "Which thread and register hold each element of a tile";
  let description = [{
    The encoding of a tile's tensor type. It splits the row and the column into
    digits, fastest first, each with a size and its weight in the number of the
    register or the thread. Threads that differ only where no digit looks hold
    copies, and a register digit of weight 0 repeats the same values. A fragment
    is a run of registers that stays together as one vector. Threads are numbered
    from the one after `from`, if that is given.

    ```mlir
    #ck_wave.layout<[thread 32:8, register 4:8], [register 8:1, thread 8:1],
                    fragment 8>
    ```
  }];
  let parameters = (ins ArrayRefParameter<"Digit">:$rows,
                        ArrayRefParameter<"Digit">:$columns, "int":$fragment,
                        "int":$firstThread);
  let hasCustomAssemblyFormat = 1;
}

def Wave_ReadKind : I32EnumAttr<"ReadKind", "instruction that loads", [
    // Each lane receives what is at its own address.
    I32EnumAttrCase<"Plain", 0, "plain">,
    // Four blocks of 8 rows of 16 bytes, each dealt to the wave by rows or by
    // columns.
    I32EnumAttrCase<"Ldmatrix", 1, "ldmatrix">,
    I32EnumAttrCase<"LdmatrixTranspose", 2, "ldmatrix_trans">,
    // Each 16 lanes address rows of 16 elements, 8 bytes each, and receive a
    // column each.
    I32EnumAttrCase<"DsReadTranspose", 3, "ds_read_tr">,
    // The same with 8 elements for each lane.
    I32EnumAttrCase<"DsLoadTranspose", 4, "ds_load_tr">]> {
  let cppNamespace = Wave_Dialect.cppNamespace;
}

def Wave_CopyMode : I32EnumAttr<"CopyMode", "instruction that copies", [
    // `cp.async` and `global_load_async_to_lds`: each lane has two addresses.
    I32EnumAttrCase<"Lanes", 0, "lanes">,
    // A direct-to-LDS load: a wave writes consecutive bytes.
    I32EnumAttrCase<"Packed", 1, "packed">,
    // Tensor DMA: a wave copies a box.
    I32EnumAttrCase<"Boxes", 2, "boxes">]> {
  let cppNamespace = Wave_Dialect.cppNamespace;
}

def Wave_RolesAttr : Wave_Attr<"Roles"> {
  let summary = "Which waves of a kernel only load";
  let description = [{
    The first `consumers` threads compute. The rest are producers, which run the
    `ck_wave.produce` ops and nothing else. The two meet at barriers, or with
    `mbarriers` only where a buffer is full or empty. If registers are given,
    each side sets its own number with `setmaxnreg`.

    ```mlir
    #ck_wave.roles<consumers = 256, mbarriers = true, consumer_registers = 232,
                   producer_registers = 40>
    ```
  }];
  let parameters = (ins "int":$consumers, Kernel_Flag<>:$mbarriers,
    DefaultValuedParameter<"int", "0">:$consumer_registers,
    DefaultValuedParameter<"int", "0">:$producer_registers);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Wave_PipelineAttr : Wave_Attr<"Pipeline"> {
  let summary = "How `ck-pipeline-loops` is to run a loop's loads ahead";
  let description = [{
    - `prefetch`: how many iterations' loads are in flight.
    - `tail_first`: the iterations may run in any order, and only the last crosses
      the end of k. It is then taken first, which keeps its masks out of the loop.
    - `ignores_zeros`: an iteration changes nothing if all its loads give zero, so
      an unrolled loop may run past its end.

    ```mlir
    #ck_wave.pipeline<prefetch = 2, tail_first = true>
    ```
  }];
  let parameters = (ins "int":$prefetch, Kernel_Flag<>:$tail_first,
                        Kernel_Flag<>:$ignores_zeros);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Wave_OverlapAttr : AttrDef<Wave_Dialect, "Overlap"> {
  let mnemonic = "overlap";
  let summary = "How `ck-overlap-loops` is to order a main loop";
  let description = [{
    `kind` and `read_ahead` are the schedule's. `waves` run the loop's MMAs, and
    operands from shared memory may take up to `registers` of a lane at a time.
    Behind mbarriers, `ck-pipeline-loops` does the overlapping.

    ```mlir
    #ck_wave.overlap<kind = interleave, waves = 4, registers = 48>
    ```
  }];
  let parameters = (ins "OverlapKind":$kind, "int":$waves, "int":$registers,
                        Kernel_Flag<>:$read_ahead);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

def Wave_Shared : TypeDef<Wave_Dialect, "Shared"> {
  let mnemonic = "shared";
  let summary = "tiles in shared memory";
  let description = [{
    Holds `buffers` tiles. Each is contiguous along the side `fast`, which is cut
    into panels of `panel` elements that follow each other. Against bank
    conflicts, there are two means. With `panel 32 + 8`, a gap of 8 elements
    follows each line of a panel. With a swizzle, for each set bit `i` of a byte
    offset in the tile, the offset is XORed with entry `i`. Entries change only
    lower bits, and none below 16 bytes.

    ```mlir
    !ck_wave.shared<64 by 32, f16, buffers 2, fast 1, panel 32>
    ```
  }];
  let parameters = (ins "int":$rows, "int":$columns, "Type":$elementType,
                        "int":$buffers, "int":$fast, "int":$panel,
                        DefaultValuedParameter<"int", "0">:$padding,
                        OptionalArrayRefParameter<"int">:$swizzle);
  let builders = [
    // One buffer, in row-major order.
    TypeBuilderWithInferredContext<(ins "int":$rows, "int":$columns,
                                        "Type":$elementType), [{
      return $_get(elementType.getContext(), rows, columns, elementType,
                   /*buffers=*/1, /*fast=*/1, /*panel=*/columns, /*padding=*/0,
                   ArrayRef<int>());
    }]>];
  let assemblyFormat = [{
    `<` $rows `by` $columns `,` $elementType `,` `buffers` $buffers `,`
    `fast` $fast `,` `panel` $panel (` ` `+` ` ` $padding^)?
    (`,` `swizzle` ` ` `[` $swizzle^ `]`)? `>`
  }];
  let genVerifyDecl = 1;
}

#endif // CK_DIALECT_WAVE_IR_WAVEATTRS_TD
