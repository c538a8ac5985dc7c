//===- TileBuilder.h - Emitting a workgroup's program -----------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_WAVE_IR_TILEBUILDER_H
#define CK_DIALECT_WAVE_IR_TILEBUILDER_H

#include "CK/Dialect/Kernel/IR/Expressions.h"
#include "CK/Dialect/Wave/IR/Layout.h"

namespace mlir::ck::wave {

/// Where a tile lies in a buffer.
struct TileAddress {
  SmallVector<kernel::Axis, 12> axes;
  /// The values of the symbols in `axes` and `view`.
  SmallVector<Value> symbols;
  kernel::View view;
  /// The kinds of axis along the tile's rows and columns.
  std::array<kernel::AxisKind, 2> sides = {kernel::AxisKind::M,
                                           kernel::AxisKind::N};
  /// The most elements that one access may take.
  int width = 1;
  /// The coordinate of each batch, split and step axis.
  SmallVector<Int> point;
  /// The tile's first row and column.
  std::array<Int, 2> origin;
  /// Where a side ends sooner than its axes do.
  std::array<std::optional<Int>, 2> ends;
  /// Whether all of the tile's rows, or columns, are known to exist.
  std::array<bool, 2> inBounds = {};
  /// The rows of the layout from this one on are padding.
  int rows = INT_MAX;
  /// Null, or a column with a further offset for each row.
  Value rowOffsets;
  /// Whether `view` counts pairs of 4-bit elements, which a tile holds as
  /// bytes.
  bool countsPairs = false;
};

/// Emits `ck_wave` ops, and the loops and branches around them, inside a
/// `ck_plan.kernel`.
class TileBuilder {
public:
  /// `indexType` is the integer type of coordinates and counters.
  TileBuilder(ImplicitLocOpBuilder &b, Type indexType)
      : b(b), indexType(indexType) {}

  Value load(Value buffer, const TileAddress &address, const Layout &layout,
             Int enabled = 1);
  /// Starts to copy a tile to `shared`.
  void copy(Value buffer, const TileAddress &address, const Layout &layout,
            Value shared, CopyMode mode, Int enabled = 1, Value multicast = {});
  Value iota(const TileAddress &address, const Layout &layout);
  /// Puts `scalar` wherever `address` has no element.
  Value fill(Value tile, Value scalar, const TileAddress &address);
  void store(Value tile, Value buffer, const TileAddress &address,
             std::optional<FoldKind> atomic = {});

  /// Emits one element of a map's result, given those of its inputs.
  using BodyBuilder = function_ref<Value(ImplicitLocOpBuilder &, ValueRange)>;
  Value map(ValueRange tiles, const Layout &layout, BodyBuilder buildBody);
  Value splat(const Layout &layout, TypedAttr value);
  Value broadcast(Value tile, const Layout &layout);

  /// Reserves shared memory, which `ck-allocate-shared-memory` places.
  Value allocate(SharedType type, int alignment = Target::kAccessBytes);
  /// The buffer that ops name until `ck-pipeline-loops` gives buffers turns.
  Value getFirstBuffer() { return Int(0).get(b, b.getI32Type()); }
  void produce(bool isAhead, function_ref<void()> buildBody);

  struct Range {
    Int begin, end, stride = 1;
  };
  /// Emits a loop whose body may update `tiles` and `counters`.
  Operation *loop(Range range, ArrayRef<Value *> tiles,
                  ArrayRef<Int *> counters, function_ref<void(Int)> buildBody);
  /// Emits code that runs if `condition` holds, and that may update `tiles`.
  void branch(Int condition, MutableArrayRef<Value> tiles,
              function_ref<void()> buildBody);
  /// The thread's number in its workgroup.
  Int getThread();

  /// Emits an op that takes `args`, and then the operands of `address`.
  template <typename OpTy, typename... Args>
  OpTy createAccess(const TileAddress &address, const Layout &layout,
                    Args... args) {
    auto get = [&](Int value) { return value.get(b, indexType); };
    std::array<Value, 2> ends;
    for (auto [value, end] : llvm::zip_equal(ends, address.ends))
      value = end ? get(*end) : Value();
    SmallVector<Value> position = llvm::map_to_vector(address.point, get);
    llvm::append_range(position, llvm::map_range(address.origin, get));
    return OpTy::create(
        b, args..., getWindow(address), address.symbols, position, ends[0],
        ends[1], address.rowOffsets, ArrayRef<bool>(address.inBounds),
        layout.getShape()[0] > address.rows ? b.getI32IntegerAttr(address.rows)
                                            : nullptr);
  }

  ImplicitLocOpBuilder &b;
  Type indexType;

private:
  WindowAttr getWindow(const TileAddress &address) const;
};

} // namespace mlir::ck::wave

#endif // CK_DIALECT_WAVE_IR_TILEBUILDER_H
