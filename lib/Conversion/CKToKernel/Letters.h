//===- Letters.h - From layout letters to views -----------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_CKTOKERNEL_LETTERS_H
#define CK_LIB_CONVERSION_CKTOKERNEL_LETTERS_H

#include "CK/Dialect/Kernel/IR/KernelSpec.h"
#include "mlir/Dialect/Utils/ReshapeOpsUtils.h"

namespace mlir::ck {

/// Where a tensor lives.
struct Storage {
  SmallVector<Int> getStrides() const;
  /// The view of `size` positions along `axis`, which are `step` apart.
  Storage narrow(ImplicitLocOpBuilder &b, unsigned axis, Int offset, Int size,
                 Int step = 1) const;
  /// The view with `count` axes from `first` on as one, if there is known to be
  /// one.
  std::optional<Storage> merge(size_t first, size_t count) const;
  std::optional<Storage> merge(ArrayRef<ReassociationIndices> groups) const;
  /// The view with one axis as several.
  Storage split(size_t axis, ArrayRef<Int> parts) const;

  Value buffer;
  SmallVector<Int> extents;
  /// None if it is packed and row-major.
  std::optional<SmallVector<Int>> strides;
};

/// The view of a whole tensor that a kernel on tiles has, in `spec`'s symbols.
kernel::View describe(ImplicitLocOpBuilder &b, kernel::KernelSpec &spec,
                      const Storage &storage);

/// Builds a kernel from the letters of an op. Each letter gets an extent
/// from the tensors that have it, and an index in terms of the axes.
class Letters {
public:
  explicit Letters(ImplicitLocOpBuilder &b) : spec(b.getContext()), b(b) {}

  /// Records an extent of `letter`, and checks it against the others. `what`
  /// names its origin in the message.
  LogicalResult bind(char letter, Int extent, const Twine &what);
  LogicalResult bind(StringRef term, ArrayRef<Int> extents);
  /// Binds the extents that the type of `result` states.
  LogicalResult bindResult(Value result, StringRef term);
  bool isBound(char letter) const { return letters.contains(letter); }
  Int getExtent(char letter) const { return letters.at(letter).extent; }
  SmallVector<Int> getExtents(StringRef term) const;

  /// Makes `letter` an axis of its own.
  void addAxis(char letter, kernel::AxisKind kind);
  /// Makes `letter` a function of other axes, which may leave its extent if
  /// `isBounded`.
  void setIndex(char letter, AffineExpr index, bool isBounded);
  AffineExpr getIndex(char letter) const { return letters.at(letter).index; }

  AffineExpr getExpression(Int value) { return spec.getExpression(b, value); }
  kernel::Access getAccess(const Storage &storage, StringRef term);

  kernel::KernelSpec spec;
  ImplicitLocOpBuilder &b;

private:
  struct Letter {
    Int extent;
    std::string origin;
    AffineExpr index = {};
    bool isBounded = false;
  };
  llvm::SmallDenseMap<char, Letter, 16> letters;
};

/// The terms of `product`, with the spatial letters of a convolution's input in
/// upper case, so that each letter has one extent.
Notation getDistinctNotation(ProductOpInterface product);

/// What a kernel does of a convolution. See `KernelConverter::addColumns`.
enum class ConvPart : uint8_t { Whole, Columns, ColumnSums };

/// Binds the result's spatial letters of `op`, whose other letters are bound,
/// and gives every letter its index.
LogicalResult addConvolutionAxes(ConvOpInterface op, Letters &letters,
                                 ConvPart part = ConvPart::Whole);

/// The same for spatial axis `number` of a reduction, whose image, output and
/// taps have the letters `names`. Forward, the taps become an axis of
/// `tapKind`.
LogicalResult addWindowAxes(Letters &letters, StringRef names,
                            OpFoldResult taps, const ConvGeometry &geometry,
                            unsigned number, bool isGradient,
                            kernel::AxisKind tapKind);

} // namespace mlir::ck

#endif // CK_LIB_CONVERSION_CKTOKERNEL_LETTERS_H
