//===- TileProgram.h - Writing a kernel on tiles ----------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_CKTOKERNEL_TILES_TILEPROGRAM_H
#define CK_LIB_CONVERSION_CKTOKERNEL_TILES_TILEPROGRAM_H

#include "../Letters.h"

#include "CK/Dialect/Tile/IR/Tile.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"

#include <variant>

namespace mlir::ck::tiles {

/// A tensor in memory, with a letter for each axis.
struct Tensor {
  explicit operator bool() const { return storage.buffer != nullptr; }
  bool has(char letter) const { return StringRef(term).contains(letter); }
  Int getExtent(char letter) const {
    return storage.extents[term.find(letter)];
  }
  Type getElementType() const {
    return cast<plan::BufferType>(storage.buffer.getType()).getElementType();
  }

  Storage storage;
  std::string term;
  /// Whether it is too little of a kernel's data for its address or its extents
  /// to send a call to a slower variant.
  bool isMinor = false;
};

/// Where a tile lies along one letter.
struct Index {
  Index(Int first = 0) : first(first) {}
  /// One that runs along `side` of the tile.
  Index(Int first, int side, std::optional<Int> end = {})
      : first(first), side(side), end(end) {}
  /// One with a column that has the index of each of the tile's rows.
  explicit Index(Value column) : column(column) {}

  Int first;
  std::optional<int> side;
  /// Along side 0, where the axis ends before the tensor does.
  std::optional<Int> end;
  Value column;
};

/// Where a tile of `shape` lies in tensors with these letters.
struct Place {
  Place with(char letter, const Index &index) const {
    Place other = *this;
    other.indices[letter] = index;
    return other;
  }
  Place withShape(tile::Shape other) const { return {indices, other}; }

  llvm::SmallDenseMap<char, Index, 16> indices;
  tile::Shape shape = {1, 1};
};

/// A tile or a scalar, or a number that takes the type of its partners.
struct Operand : std::variant<Value, Int, double> {
  Operand(Value value) : variant(value) {}
  Operand(Int integer) : variant(integer) {}
  Operand(int integer) : variant(Int(integer)) {}
  Operand(double real) : variant(real) {}
};

/// Writes one `ck_kernel.tiles`. Its integers are i32, and operands broadcast.
class TileProgram {
public:
  /// No extent or position is larger, so that sums of a few fit an i32.
  static constexpr int64_t kMaxExtent = 1 << 29;

  explicit TileProgram(ImplicitLocOpBuilder &host);

  /// Adds an axis to the grid, which goes `spare` steps beyond `extent`.
  /// Returns its index.
  Int addAxis(Int extent, tile::Extent step = 1, Int spare = 0);
  /// Emits the op at the host's builder.
  void finish(Int condition, ScheduleAttr schedule = {});

  /// An extent that the host knows.
  Int pass(Int extent);
  /// Any scalar of the function.
  Value capture(Value scalar);
  Int getSize(tile::Extent extent);

  /// The result has an extent of 1 along a side that no letter runs along, and
  /// is a scalar if there is none.
  Value load(const Tensor &tensor, const Place &place, Value padding = {});
  void store(Value value, const Tensor &tensor, const Place &place,
             bool isAtomic = false);
  /// Each element's index, as i32.
  Value getIndices(const Index &index, tile::Shape shape);

  void loop(Int begin, Int end, Int step, ArrayRef<Value *> carried,
            function_ref<void(Int)> buildBody);
  /// Emits code that runs if `condition` holds, and that may update `values`.
  void branch(Int condition, ArrayRef<Value *> values,
              function_ref<void()> buildBody);

  Value fill(tile::Shape shape, double number);
  Value broadcast(Value value, tile::Shape shape);
  Value transpose(Value value);
  /// Adds to `acc`, or if that is null to zero.
  Value multiply(Value lhs, Value rhs, Value acc = {});
  /// A maximum may pass over NaN.
  Value reduce(FoldKind kind, Value value, int side);
  /// Between floats, or between integers.
  Value convert(Value value, Type element);
  Value bitcast(Value value, Type element);

  template <typename OpTy>
  Value apply(ArrayRef<Operand> operands) {
    SmallVector<Value, 3> values = align(operands);
    return OpTy::create(b, values.back().getType(), values);
  }
  Value add(Operand l, Operand r) {
    return byType<arith::AddIOp, arith::AddFOp>(l, r);
  }
  Value sub(Operand l, Operand r) {
    return byType<arith::SubIOp, arith::SubFOp>(l, r);
  }
  Value mul(Operand l, Operand r) {
    return byType<arith::MulIOp, arith::MulFOp>(l, r);
  }
  /// Of integers that are not negative, or of floats.
  Value div(Operand l, Operand r) {
    return byType<arith::DivUIOp, arith::DivFOp>(l, r);
  }
  Value rem(Operand l, Operand r) { return apply<arith::RemUIOp>({l, r}); }
  /// These may pass over NaN.
  Value min(Operand l, Operand r) {
    return byType<arith::MinSIOp, arith::MinNumFOp>(l, r);
  }
  Value max(Operand l, Operand r) {
    return byType<arith::MaxSIOp, arith::MaxNumFOp>(l, r);
  }
  Value isLess(Operand l, Operand r);
  Value isEqual(Operand l, Operand r);
  /// A null condition holds.
  Value both(Value l, Value r);
  Value where(Value condition, Operand yes, Operand no);
  /// The hardware's power of two.
  Value exp2(Value value);

  /// Copies scalar code as code on tiles. `mapping` has its arguments, and
  /// `getIndex` gives what a `ck.index` stands for. Returns what it yields.
  using IndexBuilder = function_ref<Value(StringRef)>;
  Value inlineCode(Block &code, IRMapping &mapping, IndexBuilder getIndex = {});
  /// The same for one of its ops.
  void inlineOp(Operation &op, IRMapping &mapping, IndexBuilder getIndex);
  /// Applies the scalar code that `build` writes to each element of `operands`.
  Value map(ValueRange operands,
            function_ref<Value(ImplicitLocOpBuilder &, ValueRange)> build);
  /// Converts as the ck ops do. See `convertElement`.
  Value convertAs(Value value, Type from, Type to);
  /// The copy of a value of such code, or of one from around it.
  Value lookUp(const IRMapping &mapping, Value value);

  ImplicitLocOpBuilder b;
  const Type i32, f32;

protected:
  bool hasAxes() const { return !steps.empty(); }

  ImplicitLocOpBuilder &host;

private:
  template <typename IntegerOp, typename FloatOp>
  Value byType(Operand l, Operand r) {
    SmallVector<Value, 3> values = align({l, r});
    if (isa<FloatType>(getElementTypeOrSelf(values[0])))
      return b.createOrFold<FloatOp>(values[0], values[1]);
    return b.createOrFold<IntegerOp>(values[0], values[1]);
  }
  /// The operands, all of one shape.
  SmallVector<Value, 3> align(ArrayRef<Operand> operands);
  void cloneOnTiles(Operation &op, IRMapping &mapping);
  Value addSource(Value source, Type type);

  /// The operands of a load or a store.
  struct Access {
    Value memory, end;
    SmallVector<Value> position;
    DenseI64ArrayAttr along;
    tile::Shape shape = {1, 1};
    bool isIndexed = false;
  };
  Access locate(const Tensor &tensor, const Place &place, bool isOutput);
  Value getArgument(const Tensor &tensor, bool isOutput, bool addsUnitAxis);

  kernel::KernelSpec spec;
  Region body;
  SmallVector<Attribute> steps, views;
  SmallVector<Value> sources;
  SmallVector<int32_t> unaligned;
  /// The argument for each source with its view, or with none for a scalar.
  DenseMap<std::tuple<Value, Attribute, Type>, Value> arguments;
};

} // namespace mlir::ck::tiles

#endif // CK_LIB_CONVERSION_CKTOKERNEL_TILES_TILEPROGRAM_H
