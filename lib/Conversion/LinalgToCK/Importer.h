//===- Importer.h - From one linalg op to ck ops ----------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_CONVERSION_LINALGTOCK_IMPORTER_H
#define CK_LIB_CONVERSION_LINALGTOCK_IMPORTER_H

#include "CK/Dialect/CK/IR/Reductions.h"
#include "Views.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::ck {

/// One side of the multiplication in a body.
struct Factor {
  OpOperand *operand = nullptr;
  /// What converts its element to the type of the sum, if anything does.
  Operation *cast = nullptr;
  /// What the body subtracts after that, if anything.
  Value zeroPoint;
};

/// What a product op takes beside its layout and geometry.
struct ProductOperands {
  std::array<Value, 2> factors;
  ArrayAttr compute;
  SmallVector<Value, 2> zeroPoints;
  Type sumType;
};

/// Builds what replaces an op, before it. A failure leaves only dead ops
/// behind, and says why in `reason`.
class Importer {
public:
  explicit Importer(linalg::LinalgOp op) : op(op), b(op.getLoc(), op) {}

  /// Whether the op is one on tensors that ck ops can take.
  LogicalResult checkTypes(bool takesF64);

  /// These need an op that `checkTypes` accepts.
  LogicalResult checkElementwise();
  FailureOr<Value> importElementwise();
  FailureOr<Value> importProduct();
  /// A product whose factors are more than elements. It gives no `reason`.
  FailureOr<Value> importComputedProduct();
  /// Gives each result's replacement, or null if nothing reads it.
  FailureOr<SmallVector<Value>> importReduction();
  /// Any reduction, as a loop in a tile kernel. It leaves new linalg ops.
  FailureOr<SmallVector<Value>> importLoop();

  std::string reason;

private:
  class Reduction;

  LogicalResult refuse(const Twine &why) {
    reason = why.str();
    return failure();
  }
  RankedTensorType getResultType() {
    return cast<RankedTensorType>(op->getResult(0).getType());
  }
  AffineMap getResultMap() {
    return op.getMatchingIndexingMap(op.getDpsInitOperand(0));
  }

  FailureOr<std::array<Factor, 2>> matchProductBody();
  FailureOr<View> getView(const Factor &factor, ViewLimits limits);
  /// `channels` are the loops along which the second zero point may vary.
  FailureOr<ProductOperands> getOperands(ArrayRef<Factor> factors,
                                         ArrayRef<View> views,
                                         ArrayRef<unsigned> channels);
  FailureOr<Value> getZeroPoint(const Factor &factor,
                                ArrayRef<unsigned> channels);

  /// These give the sums, in the result's shape.
  FailureOr<Value> importGemm(std::array<Factor, 2> factors, ViewLimits limits);
  FailureOr<Value> importConvolution(std::array<Factor, 2> factors,
                                     ViewLimits limits);
  /// The map that computes `element` of the body, and its `term` of the loops.
  FailureOr<Value> importFactor(Value element, std::string &term);
  Value addInitialValue(Value sums);

  linalg::LinalgOp op;
  ImplicitLocOpBuilder b;
};

/// Rewrites packing, `tensor.generate` and loads of constant globals as the
/// linalg and tensor ops that the importer knows.
void lowerToStructuredOps(Operation *root);
/// Gives tensors of 2 to 7 bits between linalg ops a byte for each element.
void widenNarrowTensors(Operation *root);
/// Rewrites the affine ops and the casts that a ck program cannot hold.
void lowerCompanions(Operation *root);

/// Whether `index` is a constant less a loop.
bool isCountdown(AffineExpr index);

/// Multiplies in integers what `op` has dequantized, if that gives the same
/// sum.
void multiplyIntegers(ProductOpInterface op);

/// Makes an input of each element that `op` reads at computed positions, by
/// `tensor.extract` or by an indexing map that is no permutation.
void hoistGathers(linalg::GenericOp op);

/// An extent of a loop of `op`, from a tensor that it indexes alone.
OpFoldResult getLoopExtent(ImplicitLocOpBuilder &b, linalg::LinalgOp op,
                           unsigned loop);

/// Null if `ck.softmax` does not take the types.
Value importSoftmax(linalg::SoftmaxOp op, bool takesF64);

/// Null unless `map` is the division that ends a softmax in imported ops.
Value raiseSoftmax(MapOp map);
/// If `softmax` is the middle of an attention, replaces the uses of its end.
void importAttention(SoftmaxOp softmax);

/// A tensor that has one value where `key <= query + offset`, and one
/// elsewhere.
struct Triangle {
  /// Fails unless the ops that make `tensor` show it to be one, along these
  /// axes.
  static FailureOr<Triangle> match(Value tensor, size_t query, size_t key);

  int64_t offset;
  Attribute lower, upper;
};
/// Replaces a bias that only hides later keys by a clause.
void foldTriangles(AttentionOp op);
/// Gives `op` the clause by which a query sees the keys up to `offset` after
/// it.
void hideLaterKeys(AttentionOp op, int64_t offset);

/// Whether `copyScalarOp` can copy `op`, of a linalg body, into a ck region.
bool isScalarCode(Operation *op);
void copyScalarOp(ImplicitLocOpBuilder &b, Operation &op, IRMapping &mapping);

/// Expands the `tosa.apply_scale` in the region of `op`.
void expandRescales(Operation *op);

/// Gives the bytes of `tensor` as `type`, where one is i8 and the other ui8.
Value castSignedness(ImplicitLocOpBuilder &b, Value tensor, Type type);

} // namespace mlir::ck

#endif // CK_LIB_CONVERSION_LINALGTOCK_IMPORTER_H
