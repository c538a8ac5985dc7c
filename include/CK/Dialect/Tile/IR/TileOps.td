//===- TileOps.td - Operations of ck_tile ------------------*- tablegen -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_TILE_IR_TILEOPS_TD
#define CK_DIALECT_TILE_IR_TILEOPS_TD

include "CK/Dialect/Tile/IR/TileAttrs.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Tile_Op<string mnemonic, list<Trait> traits = []>
    : Op<Tile_Dialect, mnemonic, traits>;

def Tile_Buffer : Type<CPred<"isa<::mlir::ck::plan::BufferType>($_self)">,
                       "buffer", "::mlir::ck::plan::BufferType">;
def Tile_TensorMap
    : Type<CPred<"isa<::mlir::ck::plan::TensorMapType>($_self)">, "tensor map",
           "::mlir::ck::plan::TensorMapType">,
      BuildableType<"$_builder.getType<::mlir::ck::plan::TensorMapType>()">;

def Tile_Schedule : Attr<CPred<"isa<::mlir::ck::ScheduleAttr>($_self)">,
                         "schedule"> {
  let storageType = "::mlir::ck::ScheduleAttr";
  let returnType = storageType;
  let convertFromStorage = "$_self";
}
def Tile_FoldKind : Attr<CPred<"isa<::mlir::ck::FoldKindAttr>($_self)">,
                         "kind of fold"> {
  let storageType = "::mlir::ck::FoldKindAttr";
  let returnType = "::mlir::ck::FoldKind";
  let convertFromStorage = "$_self.getValue()";
  let constBuilderCall =
      "::mlir::ck::FoldKindAttr::get($_builder.getContext(), $0)";
}

def Tile_Tile : Type<CPred<"::mlir::ck::tile::isTile($_self)">,
                     "matrix with a layout of its shape",
                     "::mlir::RankedTensorType">;
def Tile_Position : AnyTypeOf<[I32, I64]>;
def Tile_Packed : AnyTypeOf<[I8, I16, I32, I64, F32, F64,
  FixedVectorOfLengthAndType<[2, 4, 8], [I32, F32]>,
  FixedVectorOfLengthAndType<[2, 4], [I64, F64]>]>;

//===----------------------------------------------------------------------===//
// A whole kernel
//===----------------------------------------------------------------------===//

def Tile_ContractionOp
    : Tile_Op<"contraction", [AttrSizedOperandSegments, SingleBlock]> {
  let summary = "A sum of products over views, and an epilogue";
  let description = [{
    At each point of the batch, m and n axes, sums the product of the `factors`
    over the other axes, and stores what the body makes of the sum and of the
    `inputs`. Without factors, the body takes the inputs alone. `views` has an
    entry for each buffer among the operands, in order.

    `types` is the type of the sum, and then the type that each factor is rounded
    to. Zero points are scalars or buffers, one for each factor.

    With `k` axes, two factors are multiplied as tiles. Without any, each lane
    reads what its own results need. A factor's `prologue` makes what is
    multiplied from its element and from those of further inputs. Padding is
    zero after it.

    Without factors, the `k` and `step` axes are what the body's `ck_tile.fold`
    ops run over, and inputs and outputs may vary along them. Such an op is
    `resident` if its inputs stay in registers: one tile covers those axes, or a
    constant number does. If it is `peeled`, the tiles cover only the aligned
    middle of each row, as `Peeling.h` describes. If it is `redundant`, each part
    of a `split` axis folds whole rows, and stores only its own steps of them.

    Three factors are attention, whose keys are the one `step` axis. The first
    prologue turns the product of the first two into a base-2 logarithm of the
    weight by which the third is averaged. If the op is `causal`, a row sees no
    key after its own position. If its output has a `split` axis, the body takes the
    weighted sum of a part of the keys, and two more outputs take each row's
    greatest logarithm and its sum of weights, relative to that.

    Each of the `sizes` cuts one batch's side of the tiles short, as listed in
    `ragged`. If they are `stacked`, the rows of a batch follow those of the one
    before. The last `maxima` outputs take the greatest i32 that any point
    yields, if that is more than they hold.

    Lanes compute offsets in 32 bits unless the op is `far`. An `atomic` op adds
    to its output. `alignment` is given on a target that needs aligned accesses,
    and divides the address of every buffer. A `standby` is a variant for unusual
    calls, which keeps to its schedule only where that suits it.
  }];

  let arguments = (ins
    I1:$condition,
    Variadic<Index>:$symbols,
    Variadic<Tile_Buffer>:$factors,
    Variadic<AnyTypeOf<[I32, Tile_Buffer]>>:$zero_points,
    Variadic<Tile_Buffer>:$lhs_inputs,
    Variadic<Tile_Buffer>:$rhs_inputs,
    Variadic<Tile_Buffer>:$sizes,
    Variadic<Tile_Buffer>:$inputs,
    Variadic<Tile_Buffer>:$outputs,
    Tile_AxesAttr:$axes,
    TypedArrayAttrBase<Tile_ViewAttr, "views">:$views,
    TypeArrayAttr:$types,
    OptionalAttr<Tile_Schedule>:$schedule,
    OptionalAttr<I32Attr>:$alignment,
    OptionalAttr<DenseI32ArrayAttr>:$ragged,
    OptionalAttr<I32Attr>:$maxima,
    UnitAttr:$standby,
    UnitAttr:$far,
    UnitAttr:$atomic,
    UnitAttr:$resident,
    UnitAttr:$causal,
    UnitAttr:$stacked,
    UnitAttr:$peeled,
    UnitAttr:$redundant);
  let regions = (region SizedRegion<1>:$bodyRegion,
                        MaxSizedRegion<1>:$lhs_prologue,
                        MaxSizedRegion<1>:$rhs_prologue);

  let assemblyFormat = [{
    qualified($axes) (`[` $symbols^ `]`)? `when` $condition
    (`factors` `(` $factors^ `:` type($factors) `)`)?
    (`zero_points` `(` $zero_points^ `:` type($zero_points) `)`)?
    (`lhs_inputs` `(` $lhs_inputs^ `:` type($lhs_inputs) `)`)?
    (`rhs_inputs` `(` $rhs_inputs^ `:` type($rhs_inputs) `)`)?
    (`sizes` `(` $sizes^ `:` type($sizes) `)`)?
    (`inputs` `(` $inputs^ `:` type($inputs) `)`)?
    `output` `(` $outputs `:` type($outputs) `)` `views` $views
    attr-dict-with-keyword $bodyRegion
    (`lhs_prologue` $lhs_prologue^)? (`rhs_prologue` $rhs_prologue^)?
  }];
  let hasRegionVerifier = 1;
}

def Tile_YieldOp : Tile_Op<"yield", [Pure, ReturnLike, Terminator,
                                     ParentOneOf<["ContractionOp", "MapOp"]>]> {
  let summary = "The elements that scalar code computes";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

def Tile_FoldOp : Tile_Op<"fold", [Pure, HasParent<"ContractionOp">,
    RangedTypesMatchWith<"results are states", "states", "results", "$_self">]> {
  let summary = "Merges a state over all points of the k and step axes";
  let description = [{
    Skips the points at which an input has no element. `Folds.h` says what the
    state of each kind is.
  }];
  let arguments = (ins Tile_FoldKind:$kind, Variadic<AnyType>:$states);
  let results = (outs Variadic<AnyType>:$results);
  let assemblyFormat = "$kind $states attr-dict `:` type($states)";
  let hasVerifier = 1;
}

def Tile_CountingOp : Tile_Op<"counting", [Pure]> {
  let summary = "A buffer in no memory, in which each element is its own number";
  let results = (outs Tile_Buffer:$buffer);
  let assemblyFormat = "attr-dict `:` qualified(type($buffer))";
}

def Tile_FastExp2Op : Tile_Op<"fast_exp2", [Pure]> {
  let summary = "The hardware's power of two, which may flush denormals";
  let arguments = (ins F32:$value);
  let results = (outs F32:$result);
  let assemblyFormat = "$value attr-dict";
}

//===----------------------------------------------------------------------===//
// Tiles in global memory
//===----------------------------------------------------------------------===//

// `position` has the coordinate of each batch, split and step axis, and then
// the tile's first row and column. `in_bounds` promises that all of the tile's
// rows, or columns, exist. Rows from `wanted` on count as missing.
class Tile_WindowOp<string mnemonic, dag others, string format,
                    list<Trait> traits, string type = "type($tile)">
    : Tile_Op<mnemonic, traits> {
  let arguments = !con(others, (ins
    Tile_WindowAttr:$window,
    Variadic<Index>:$symbols,
    Variadic<Tile_Position>:$position,
    Optional<Tile_Position>:$row_end,
    Optional<Tile_Position>:$column_end,
    ConfinedAttr<DenseBoolArrayAttr, [DenseArrayCount<2>]>:$in_bounds,
    OptionalAttr<I32Attr>:$wanted));
  let assemblyFormat = format # [{
    `through` qualified($window) `[` $symbols `]`
    `at` `(` $position `:` type($position) `)`
    (`row_end` `(` $row_end^ `:` type($row_end) `)`)?
    (`column_end` `(` $column_end^ `:` type($column_end) `)`)?
    `in_bounds` $in_bounds attr-dict `:`
  }] # type;
  let hasVerifier = 1;
}

def Tile_LoadOp : Tile_WindowOp<"load",
    (ins Arg<Tile_Buffer, "", [MemRead]>:$buffer, I1:$enabled),
    "$buffer `:` qualified(type($buffer)) `if` $enabled",
    [AttrSizedOperandSegments]> {
  let summary = "Reads a tile, with zeros where no element is or if not enabled";
  let results = (outs Tile_Tile:$tile);
}

def Tile_OffsetsOp : Tile_WindowOp<"offsets", (ins), "",
                                   [AttrSizedOperandSegments, Pure]> {
  let summary = "What a load from a counting buffer gives";
  let results = (outs Tile_Tile:$tile);
}

def Tile_CopyOp : Tile_WindowOp<"copy",
    (ins Arg<Tile_Buffer, "", [MemRead]>:$buffer, I1:$enabled,
         Arg<Tile_Shared, "", [MemWrite]>:$shared, I32:$number,
         TypeAttrOf<Tile_Tile>:$tile_type, UnitAttr:$packed),
    [{
      $buffer `:` qualified(type($buffer)) `if` $enabled
      `to` $shared `[` $number `]` `:` qualified(type($shared))
    }], [AttrSizedOperandSegments], "$tile_type"> {
  let summary = "Starts to load a tile into workgroup memory";
  let description = [{
    Threads share the work as in the layout of `tile_type`. If the op is
    `packed`, they trade places so that a wave writes consecutive bytes.
  }];
}

def Tile_StoreOp : Tile_WindowOp<"store",
    (ins Tile_Tile:$tile, Arg<Tile_Buffer, "", [MemWrite]>:$buffer,
         OptionalAttr<Tile_FoldKind>:$atomic),
    "$tile `,` $buffer `:` qualified(type($buffer))",
    [AttrSizedOperandSegments]> {
  let summary = "Writes, or atomically merges, the elements of a tile that exist";
}

def Tile_FillOp : Tile_WindowOp<"fill",
    (ins Tile_Tile:$tile, AnyType:$value),
    "$tile `,` $value `:` type($value)",
    [AttrSizedOperandSegments, Pure, AllTypesMatch<["tile", "result"]>]> {
  let summary = "Puts a scalar wherever a load would find no element";
  let description = "Apart from the load, so that it need not wait for memory.";
  let results = (outs Tile_Tile:$result);
}

//===----------------------------------------------------------------------===//
// Tiles in workgroup memory
//===----------------------------------------------------------------------===//

def Tile_AllocSharedOp : Tile_Op<"alloc_shared"> {
  let summary = "Reserves workgroup memory for the whole kernel";
  let description = "`offset` places it where the launch provides the memory.";
  let arguments = (ins I32Attr:$offset);
  let results = (outs Res<Tile_Shared, "", [MemAlloc]>:$shared);
  let assemblyFormat = "`at` $offset attr-dict `:` qualified(type($shared))";
}

def Tile_WriteSharedOp : Tile_Op<"write_shared"> {
  let summary = "Writes a whole tile to one of the buffers";
  let arguments = (ins Tile_Tile:$tile,
                       Arg<Tile_Shared, "", [MemWrite]>:$shared, I32:$number);
  let assemblyFormat = [{
    $tile `,` $shared `[` $number `]` attr-dict `:` type($tile) `,`
    qualified(type($shared))
  }];
  let hasVerifier = 1;
}

def Tile_ReadSharedOp : Tile_Op<"read_shared"> {
  let summary = "Reads a buffer's rows, from a column on, in another layout";
  let arguments = (ins Tile_ReadKind:$kind,
                       Arg<Tile_Shared, "", [MemRead]>:$shared, I32:$number,
                       ConfinedAttr<I32Attr, [IntNonNegative]>:$column);
  let results = (outs Tile_Tile:$tile);
  let assemblyFormat = [{
    $kind $shared `[` $number `,` $column `]` attr-dict `:`
    qualified(type($shared)) `->` type($tile)
  }];
  let hasVerifier = 1;
}

def Tile_EngineCopyOp : Tile_Op<"engine_copy", [AttrSizedOperandSegments]> {
  let summary = "Has the copy engine load a box into workgroup memory";
  let description = [{
    The box starts at `coordinates`, moved by `taps` if it is a run of pixels,
    and goes to a byte offset of `shared`. The signal's round lasts until all of
    its `bytes` have arrived.
  }];
  let arguments = (ins Tile_TensorMap:$map, Variadic<I32>:$coordinates,
    Variadic<I16>:$taps, Tile_Shared:$shared, I32:$offset, I32Attr:$bytes,
    Tile_Shared:$signals, I32:$number);
  let assemblyFormat = [{
    $map `[` $coordinates `]` (`taps` `[` $taps^ `]`)? `to` $shared
    `[` $offset `]` `signal` $signals `[` $number `]` attr-dict `:`
    qualified(type($shared)) `,` qualified(type($signals))
  }];
}

//===----------------------------------------------------------------------===//
// Waiting and ordering
//===----------------------------------------------------------------------===//

def Tile_BarrierOp : Tile_Op<"barrier"> {
  let summary = "Waits for all waves, and for their use of workgroup memory";
  let description = [{
    Loads from global memory stay in flight. No instruction is scheduled across
    a barrier, so barriers also delimit the stages of a pipeline.
  }];
  let assemblyFormat = "attr-dict";
}

def Tile_AwaitCopiesOp : Tile_Op<"await_copies"> {
  let summary = "Ends a batch of a lane's copies, and waits for the older ones";
  let description = "The last `batches`, of `size` each, may stay in flight.";
  let arguments = (ins I32Attr:$batches, I32Attr:$size);
  let assemblyFormat = "`leaving` $batches `of` $size attr-dict";
}

// A signal is an i64 in workgroup memory. It counts arrivals, and goes on to its
// next round when all are there.
class Tile_SignalOp<string mnemonic, dag others, string format>
    : Tile_Op<mnemonic> {
  let arguments = !con((ins Tile_Shared:$signals, I32:$number), others);
  let assemblyFormat = "$signals `[` $number `]`" # format #
                       " attr-dict `:` qualified(type($signals))";
}

def Tile_InitSignalOp
    : Tile_SignalOp<"init_signal", (ins I32Attr:$arrivals), "`=` $arrivals"> {
  let summary = "Says how many arrivals end each round";
}

def Tile_ArriveOp
    : Tile_SignalOp<"arrive", (ins I1:$enabled, UnitAttr:$after_copies),
                    "`if` $enabled"> {
  let summary = "Arrives, now or when the lane's copies have landed";
}

def Tile_AwaitSignalOp
    : Tile_SignalOp<"await_signal", (ins I32:$parity, UnitAttr:$after_copies),
                    "`round` $parity"> {
  let summary = "Waits until a round of that parity is the last to have ended";
  let description = [{
    `after_copies` lets shared multiplies see what lanes copied in that round.
  }];
}

def Tile_FenceOp : Tile_Op<"fence"> {
  let summary = "Keeps the back end from moving instructions across";
  let assemblyFormat = "attr-dict";
}

def Tile_PriorityOp : Tile_Op<"priority"> {
  let summary = "Sets the wave's rank among those that share its SIMD";
  let arguments = (ins I32Attr:$level);
  let assemblyFormat = "$level attr-dict";
}

def Tile_SetRegistersOp : Tile_Op<"set_registers"> {
  let summary = "Gives up registers to other waves, or takes theirs";
  let arguments = (ins I32Attr:$count, UnitAttr:$takes);
  let assemblyFormat = "$count attr-dict";
}

//===----------------------------------------------------------------------===//
// Tiles in registers
//===----------------------------------------------------------------------===//

def Tile_MapOp : Tile_Op<"map", [Pure, SingleBlock]> {
  let summary = "Scalar code on every element of tiles that threads share alike";
  let arguments = (ins Variadic<Tile_Tile>:$inputs);
  let results = (outs Tile_Tile:$result);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = [{
    `(` $inputs `)` attr-dict `:` functional-type($inputs, $result) $bodyRegion
  }];
  let hasRegionVerifier = 1;
}

def Tile_FlipSignOp
    : Tile_Op<"flip_sign", [Pure, SameOperandsAndResultType]> {
  let summary = "Turns unsigned bytes into signed ones that are 128 less";
  let arguments = (ins Tile_Tile:$tile);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$tile attr-dict `:` type($tile)";
  let hasVerifier = 1;
}

def Tile_SliceOp : Tile_Op<"slice", [Pure]> {
  let summary = "A part of a tile that each thread already holds its share of";
  let description = "Takes one column in `every`.";
  let arguments = (ins Tile_Tile:$tile,
    ConfinedAttr<DenseI32ArrayAttr, [DenseArrayCount<2>]>:$origin,
    DefaultValuedAttr<ConfinedAttr<I32Attr, [IntPositive]>, "1">:$every);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $tile `` $origin attr-dict `:` type($tile) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Tile_SpreadOp : Tile_Op<"spread", [Pure]> {
  let summary = "Repeats each row's one value in a layout with the same rows";
  let arguments = (ins Tile_Tile:$tile);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$tile attr-dict `:` type($tile) `->` type($result)";
  let hasVerifier = 1;
}

def Tile_RecallOp
    : Tile_Op<"recall", [Pure, AllTypesMatch<["tile", "result"]>]> {
  let summary = "The same tile, as if it were loaded anew once `after` is known";
  let description = [{
    Work on the result is neither shared with earlier work on `tile` nor begun
    early, either of which would fill the registers with widened elements.
  }];
  let arguments = (ins Tile_Tile:$tile, Tile_Tile:$after);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $tile `after` $after attr-dict `:` type($tile) `,` type($after)
  }];
}

def Tile_FoldTilesOp : Tile_Op<"fold_tiles", [AttrSizedOperandSegments]> {
  let summary = "Merges tiles of states along their `sides`";
  let description = [{
    Each thread merges its own elements, and the states in `onto`. With `lanes`,
    each wave then merges what its threads have. With `shared`, which has room
    for each wave's results, so does the workgroup, behind a barrier. The results
    have no registers for the merged sides. A fold that is `quiet` may lose NaN.
  }];
  let arguments = (ins Tile_FoldKind:$kind, Variadic<Tile_Tile>:$states,
    Variadic<Tile_Tile>:$onto, Variadic<Tile_Shared>:$shared,
    ConfinedAttr<DenseBoolArrayAttr, [DenseArrayCount<2>]>:$sides,
    UnitAttr:$lanes, UnitAttr:$quiet);
  let results = (outs Variadic<Tile_Tile>:$results);
  let assemblyFormat = [{
    $kind $states (`onto` `(` $onto^ `:` type($onto) `)`)?
    (`shared` `(` $shared^ `:` type($shared) `)`)? `sides` $sides attr-dict `:`
    functional-type($states, $results)
  }];
  let hasVerifier = 1;
}

def Tile_ExchangeOp : Tile_Op<"exchange", [Pure]> {
  let summary = "Changes the layout by trading elements between pairs of lanes";
  let description = [{
    The layouts differ in that the bit `lanes` of the thread's number and a bit
    of the register's have changed places.
  }];
  let arguments = (ins Tile_Tile:$tile, I32Attr:$lanes);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $tile `across` $lanes attr-dict `:` type($tile) `->` type($result)
  }];
  let hasVerifier = 1;
}

// An instruction is named by its row of the target's table.
defvar kInstruction = (ins StrAttr:$instruction, TypeAttr:$a_type,
                           TypeAttr:$b_type);
defvar kInstructionFormat = [{
  $instruction `(` $a_type `,` $b_type `)` $a `,` $b `,` $sum attr-dict `:`
  type($a) `,` type($b) `,` type($sum) (`scaled` $scales^ `:` type($scales))?
}];

def Tile_MultiplyOp
    : Tile_Op<"multiply", [Pure, AllTypesMatch<["sum", "result"]>]> {
  let summary = "Adds a product of two tiles with k along their columns";
  let description = [{
    `a` and `b` are the instruction's operands. The rows of `a` are the rows of
    the sum, or its columns if the op is `transposed`. Both operands or neither
    have `scales`, of which a lane holds one for each of its fragments.
  }];
  let arguments = !con(kInstruction, (ins Tile_Tile:$a, Tile_Tile:$b,
    Tile_Tile:$sum, Variadic<Tile_Tile>:$scales, UnitAttr:$transposed));
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = kInstructionFormat;
  let hasVerifier = 1;
}

def Tile_MultiplySharedOp
    : Tile_Op<"multiply_shared", [AllTypesMatch<["sum", "result"]>]> {
  let summary = "Starts to add a product of tiles that stay in workgroup memory";
  let description = [{
    Takes buffer `number` of both, unless `b` is a tile for each slice of k. Only
    this op and `await_multiplies` may use the result. If the op `overwrites`, the
    sum counts as zero.
  }];
  let arguments = !con(kInstruction, (ins Tile_Shared:$a, I32:$number,
    Tile_Tile:$sum, Variadic<AnyTypeOf<[Tile_Shared, Tile_Tile]>>:$b,
    UnitAttr:$transposed, UnitAttr:$overwrites));
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $instruction `(` $a_type `,` $b_type `)` $a `,` `(` $b `)` `[` $number `]`
    `,` $sum attr-dict `:` qualified(type($a)) `,` `(` type($b) `)` `,` type($sum)
  }];
  let hasVerifier = 1;
}

def Tile_AwaitMultipliesOp
    : Tile_Op<"await_multiplies",
              [RangedTypesMatchWith<"results are the sums", "sums", "results",
                                    "$_self">]> {
  let summary = "Waits for all but the last `pending` shared multiplies";
  let description = "Hands on the sums, as tiles or as a lane's fragments.";
  let arguments = (ins I32Attr:$pending, Variadic<AnyType>:$sums);
  let results = (outs Variadic<AnyType>:$results);
  let assemblyFormat = [{
    `leaving` $pending (`(` $sums^ `:` type($sums) `)`)? attr-dict
  }];
}

//===----------------------------------------------------------------------===//
// One lane
//===----------------------------------------------------------------------===//

// `base` is the same in all lanes, and both it and `offset` count bytes. A lane
// whose offset is negative accesses nothing.
class Tile_LaneAccessOp<string mnemonic, MemoryEffect effect, dag others,
                        string format>
    : Tile_Op<mnemonic> {
  let arguments = !con((ins Arg<Tile_Buffer, "", [effect]>:$buffer, I64:$base,
                            Tile_Position:$offset), others);
  let assemblyFormat = "$buffer `[` $base `+` $offset `]`" # format # [{
    attr-dict `:` qualified(type($buffer)) `,` type($offset) `,` type($value)
  }];
}

def Tile_LaneLoadOp : Tile_LaneAccessOp<"lane_load", MemRead,
                                        (ins I1:$enabled), "`if` $enabled"> {
  let summary = "Reads up to 16 bytes, or gives zero";
  let results = (outs Tile_Packed:$value);
}

def Tile_LaneStoreOp : Tile_LaneAccessOp<"lane_store", MemWrite,
    (ins Tile_Packed:$value, OptionalAttr<Tile_FoldKind>:$atomic), "`=` $value"> {
  let summary = "Writes up to 16 bytes, or atomically merges one number";
}

def Tile_LaneCopyOp : Tile_Op<"lane_copy"> {
  let summary = "Starts to copy up to 16 bytes, or zeros, to workgroup memory";
  let description = [{
    They go to `place + shift`, of which `shift` is the same in all lanes. If
    each lane's bytes follow its neighbour's, `place` may be the first lane's.
  }];
  let arguments = (ins Arg<Tile_Buffer, "", [MemRead]>:$buffer, I64:$base,
    Tile_Position:$offset, I1:$enabled,
    Arg<Tile_Shared, "", [MemWrite]>:$shared, I32:$place, I32:$shift,
    I32Attr:$bytes);
  let assemblyFormat = [{
    $bytes `from` $buffer `[` $base `+` $offset `]` `if` $enabled
    `to` $shared `[` $place `+` $shift `]` attr-dict `:`
    qualified(type($buffer)) `,` type($offset) `,` qualified(type($shared))
  }];
}

def Tile_LaneReadOp : Tile_Op<"lane_read"> {
  let summary = "Reads up to 16 aligned bytes of workgroup memory";
  let arguments = (ins Tile_ReadKind:$kind,
                       Arg<Tile_Shared, "", [MemRead]>:$shared, I32:$offset);
  let results = (outs Tile_Packed:$value);
  let assemblyFormat = [{
    $kind $shared `[` $offset `]` attr-dict `:` qualified(type($shared)) `,`
    type($value)
  }];
}

def Tile_LaneWriteOp : Tile_Op<"lane_write"> {
  let summary = "Writes up to 16 aligned bytes of workgroup memory";
  let arguments = (ins Arg<Tile_Shared, "", [MemWrite]>:$shared, I32:$offset,
                       Tile_Packed:$value);
  let assemblyFormat = [{
    $shared `[` $offset `]` `=` $value attr-dict `:` qualified(type($shared)) `,`
    type($value)
  }];
}

def Tile_InstructionOp
    : Tile_Op<"instruction", [Pure, AllTypesMatch<["sum", "result"]>]> {
  let summary = "One multiply instruction on a lane's fragments";
  let arguments = !con(kInstruction, (ins Tile_Packed:$a, Tile_Packed:$b,
    Tile_Packed:$sum, Variadic<I8>:$scales));
  let results = (outs Tile_Packed:$result);
  let assemblyFormat = kInstructionFormat;
}

def Tile_SharedInstructionOp
    : Tile_Op<"shared_instruction",
              [RangedTypesMatchWith<"results are the sums", "sums", "results",
                                    "$_self">]> {
  let summary = "One multiply instruction on operands at byte offsets";
  let description = [{
    `a` has as many rows as the sums need, and `b` may be a fragment instead. The instructions of one shared multiply
    run from a `first` to a `last`.
  }];
  let arguments = !con(kInstruction, (ins Tile_Shared:$a, I32:$a_offset,
    AnyTypeOf<[Tile_Shared, Tile_Packed]>:$b, I32:$b_offset,
    Variadic<Tile_Packed>:$sums, UnitAttr:$first, UnitAttr:$last,
    UnitAttr:$overwrites));
  let results = (outs Variadic<Tile_Packed>:$results);
  let assemblyFormat = [{
    $instruction `(` $a_type `,` $b_type `)` $a `[` $a_offset `]` `,`
    $b `[` $b_offset `]` `(` $sums `)` attr-dict `:` qualified(type($a)) `,`
    type($b) `,` type($sums)
  }];
}

def Tile_LaneRecallOp : Tile_Op<"lane_recall", [Pure]> {
  let summary = "`word`, in a way that optimizers take to depend on `after`";
  let arguments = (ins I32:$word, I32:$after);
  let results = (outs I32:$result);
  let assemblyFormat = "$word `after` $after attr-dict";
}

def Tile_UniformOp : Tile_Op<"uniform", [Pure]> {
  let summary = "The first lane's value, in all lanes of the wave";
  let arguments = (ins I32:$value);
  let results = (outs I32:$result);
  let assemblyFormat = "$value attr-dict";
}

#endif // CK_DIALECT_TILE_IR_TILEOPS_TD
