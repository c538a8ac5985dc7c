//===- Companions.cpp - What front ends leave beside linalg ---------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/Epilogues.h"
#include "Combiners.h"
#include "Importer.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::ck;

static OpFoldResult getMixed(ImplicitLocOpBuilder &b, Int number) {
  return getAsOpFoldResult(number.getIndex(b));
}

static Value transpose(ImplicitLocOpBuilder &b, Value tensor,
                       ArrayRef<int64_t> permutation) {
  if (isIdentityPermutation(permutation))
    return tensor;
  auto extents = llvm::map_to_vector(permutation, [&](int64_t axis) {
    return getTypedExtent(b, tensor, axis);
  });
  Value empty =
      tensor::EmptyOp::create(b, extents, getElementTypeOrSelf(tensor));
  return linalg::TransposeOp::create(b, tensor, empty, permutation)
      ->getResult(0);
}

namespace {
/// How the axes of a packed tensor come from those of the plain one, once each
/// tiled axis is split in two.
struct Packing {
  template <typename OpTy>
  Packing(OpTy op, int64_t rank) {
    for (int64_t axis : llvm::seq(rank)) {
      int64_t first = groups.empty() ? 0 : groups.back().back() + 1;
      groups.push_back({first});
      if (llvm::is_contained(op.getInnerDimsPos(), axis))
        groups.back().push_back(first + 1);
    }
    ArrayRef<int64_t> outer = op.getOuterDimsPerm();
    for (int64_t axis : llvm::seq(rank))
      permutation.push_back(groups[outer.empty() ? axis : outer[axis]][0]);
    for (int64_t axis : op.getInnerDimsPos())
      permutation.push_back(groups[axis][1]);
  }

  SmallVector<ReassociationIndices> groups;
  SmallVector<int64_t> permutation;
};
} // namespace

/// Upstream's lowerings of these two refuse dynamic tiles.
static Value lower(ImplicitLocOpBuilder &b, linalg::PackOp op) {
  Value plain = op.getSource();
  Packing packing(op, op.getSourceRank());
  SmallVector<OpFoldResult> split(op.getDestRank()), high;
  for (auto [axis, own] : llvm::enumerate(packing.permutation))
    split[own] = getMixed(b, getExtent(b, op.getDest(), axis));
  SmallVector<int64_t> shape;
  for (auto [axis, group] : llvm::enumerate(packing.groups)) {
    Int padded = 1;
    for (int64_t part : group)
      padded = padded * Int::of(b, split[part]);
    shape.push_back(padded.getConstant().value_or(ShapedType::kDynamic));
    high.push_back(getMixed(
        b, group.size() == 1 ? 0 : padded - getExtent(b, plain, axis)));
  }
  if (Value value = op.getPaddingValue())
    plain = tensor::PadOp::create(
        b, Type(), plain,
        SmallVector<OpFoldResult>(high.size(), b.getIndexAttr(0)), high, value);
  auto type = cast<RankedTensorType>(plain.getType());
  plain = b.createOrFold<tensor::CastOp>(type.clone(shape), plain);
  if (split.size() > shape.size())
    plain = tensor::ExpandShapeOp::create(
        b, type.clone(decomposeMixedValues(split).first), plain, packing.groups,
        split);
  return transpose(b, plain, packing.permutation);
}

static Value lower(ImplicitLocOpBuilder &b, linalg::UnPackOp op) {
  int64_t rank = op.getDestRank();
  Packing packing(op, rank);
  Value padded = b.createOrFold<tensor::CollapseShapeOp>(
      transpose(b, op.getSource(),
                invertPermutationVector(packing.permutation)),
      packing.groups);
  auto extents = llvm::map_to_vector(llvm::seq(rank), [&](int64_t axis) {
    return getMixed(b, getExtent(b, op.getDest(), axis));
  });
  return b.createOrFold<tensor::ExtractSliceOp>(
      padded, SmallVector<OpFoldResult>(rank, b.getIndexAttr(0)), extents,
      SmallVector<OpFoldResult>(rank, b.getIndexAttr(1)));
}

static Value lower(ImplicitLocOpBuilder &b, tensor::GenerateOp op) {
  auto type = cast<RankedTensorType>(op.getType());
  Value empty = tensor::EmptyOp::create(b, type, op.getDynamicExtents());
  auto buildBody = [&](OpBuilder &b, Location loc, ValueRange) {
    Block &body = op.getBody().front();
    IRMapping mapping;
    for (BlockArgument index : body.getArguments())
      mapping.map(index, linalg::IndexOp::create(b, loc, index.getArgNumber()));
    for (Operation &inner : body.without_terminator())
      b.clone(inner, mapping);
    linalg::YieldOp::create(b, loc,
                            mapping.lookupOrDefault(body.back().getOperand(0)));
  };
  return linalg::GenericOp::create(
             b, type, ValueRange(), empty,
             b.getMultiDimIdentityMap(type.getRank()),
             SmallVector<utils::IteratorType>(type.getRank(),
                                              utils::IteratorType::parallel),
             buildBody)
      .getResult(0);
}

static Value readGlobal(ImplicitLocOpBuilder &b, Operation *op,
                        SymbolRefAttr name) {
  auto global =
      SymbolTable::lookupNearestSymbolFrom<ml_program::GlobalOp>(op, name);
  auto value = global && !global.getIsMutable()
                   ? dyn_cast_if_present<ElementsAttr>(global.getValueAttr())
                   : nullptr;
  return value ? arith::ConstantOp::create(b, value) : Value();
}

/// `lower` gives the value that stands for the one result of an op, or null.
static void
replaceOps(Operation *root,
           function_ref<Value(ImplicitLocOpBuilder &, Operation *)> lower) {
  root->walk([&](Operation *op) {
    ImplicitLocOpBuilder b(op->getLoc(), op);
    Value value = op->getNumResults() == 1 ? lower(b, op) : nullptr;
    if (!value)
      return;
    if (Type type = op->getResult(0).getType(); type != value.getType())
      value = tensor::CastOp::create(b, type, value);
    op->getResult(0).replaceAllUsesWith(value);
    op->erase();
  });
}

template <typename CombineOp, typename OpTy>
static Value expandAffine(ImplicitLocOpBuilder &b, OpTy op) {
  auto values =
      affine::expandAffineMap(b, b.getLoc(), op.getMap(), op.getOperands());
  if (!values)
    return nullptr;
  return llvm::accumulate(
      llvm::drop_begin(*values), values->front(),
      [&](Value l, Value r) -> Value { return CombineOp::create(b, l, r); });
}

/// Gives an op of its own to a result that each step of a reduction overwrites
/// with the same value, as torch-mlir's adaptive pooling does with its divisor.
static void splitInvariant(linalg::GenericOp op, OpResult result) {
  AffineMap map = op.getIndexingMapMatchingResult(result);
  Value initial = op.getTiedOpOperand(result)->get(),
        value = op.getBody()->back().getOperand(result.getResultNumber());
  Slice slice(*op.getBody(), value);
  auto getAxis = [&](linalg::IndexOp index) {
    return map.getResultPosition(
        getAffineDimExpr(index.getDim(), op.getContext()));
  };
  if (!map.isProjectedPermutation() || !slice.arguments.empty() ||
      !initial.getDefiningOp<tensor::EmptyOp>() ||
      llvm::any_of(slice.ops, [&](Operation *inner) {
        auto index = dyn_cast<linalg::IndexOp>(inner);
        return inner->getNumRegions() != 0 || (index && !getAxis(index));
      }))
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  unsigned rank = map.getNumResults();
  auto own = linalg::GenericOp::create(
      b, result.getType(), ValueRange(), initial,
      b.getMultiDimIdentityMap(rank),
      SmallVector<utils::IteratorType>(rank, utils::IteratorType::parallel),
      [&](OpBuilder &inner, Location location, ValueRange) {
        IRMapping mapping;
        for (Operation *scalar : slice.ops)
          if (auto index =
                  dyn_cast<linalg::IndexOp>(inner.clone(*scalar, mapping)))
            index.setDim(*getAxis(index));
        linalg::YieldOp::create(inner, location,
                                mapping.lookupOrDefault(value));
      });
  result.replaceAllUsesWith(own.getResult(0));
}

/// Computes both sides of a branch in a body. A read out of range gives 0.
static void flatten(scf::IfOp op) {
  if (!op->getParentOfType<linalg::LinalgOp>() || !isMemoryEffectFree(op) ||
      op->getNumResults() == 0)
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  // A bare loop as an index would promise that the tensor is as long as that.
  op.walk([&](tensor::ExtractOp extract) {
    ImplicitLocOpBuilder inner(extract.getLoc(), extract);
    for (OpOperand &index : extract.getIndicesMutable())
      if (index.get().getDefiningOp<linalg::IndexOp>())
        index.set(
            arith::MaxSIOp::create(inner, index.get(), Int(0).getIndex(inner)));
  });
  for (Region &branch : op->getRegions())
    for (Operation &inner :
         llvm::make_early_inc_range(branch.front().without_terminator()))
      inner.moveBefore(op);
  for (auto [result, taken, other] :
       llvm::zip_equal(op.getResults(), op.thenYield().getOperands(),
                       op.elseYield().getOperands()))
    result.replaceAllUsesWith(
        arith::SelectOp::create(b, op.getCondition(), taken, other));
  op.erase();
}

/// Sums in i32 what is cut to that afterwards, as ONNX's MatMulInteger is.
static void narrowSums(linalg::LinalgOp op) {
  auto cuts = [](Operation *user) {
    auto reader = dyn_cast<linalg::GenericOp>(user);
    return reader && reader.getNumDpsInputs() == 1 &&
           llvm::hasSingleElement(reader.getBody()->without_terminator()) &&
           isa<arith::TruncIOp>(reader.getBody()->front()) &&
           reader.getBody()->getArgument(0).hasOneUse() &&
           getElementTypeOrSelf(reader.getOutputs()[0]).isInteger(32);
  };
  if (!isa<linalg::BatchMatmulOp, linalg::MatmulOp>(*op) ||
      !op.hasPureTensorSemantics() || op->hasAttr("schedule") ||
      !llvm::all_of(op->getUsers(), cuts) ||
      !llvm::all_of(op.getDpsInputs(), [](Value input) {
        return getElementTypeOrSelf(input).isInteger(32);
      }))
    return;
  Value result = op->getResult(0);
  auto fill = op.getDpsInits()[0].getDefiningOp<linalg::FillOp>();
  if (!fill || !isZeroInteger(fill.value()))
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Type i32 = b.getI32Type();
  Value room = tensor::EmptyOp::create(
      b, tensor::getMixedSizes(b, b.getLoc(), fill.output()), i32);
  Value zeros =
      linalg::FillOp::create(b, Int(0).get(b, i32), room).getResult(0);
  auto narrow = linalg::ContractOp::create(
      b, zeros.getType(), op.getDpsInputs(), zeros, op.getIndexingMaps());
  for (Operation *user : result.getUsers()) {
    Block *body = cast<linalg::GenericOp>(user).getBody();
    body->getArgument(0).setType(i32);
    body->front().getResult(0).replaceAllUsesWith(body->getArgument(0));
    body->front().erase();
  }
  result.replaceAllUsesWith(narrow.getResult(0));
}

void ck::lowerToStructuredOps(Operation *root) {
  root->walk(flatten);
  root->walk(narrowSums);
  root->walk([](linalg::GenericOp op) {
    if (op.getNumReductionLoops() != 0)
      for (OpResult result : op.getResults())
        splitInvariant(op, result);
  });
  replaceOps(root, [](ImplicitLocOpBuilder &b, Operation *op) {
    return TypeSwitch<Operation *, Value>(op)
        .Case<linalg::PackOp, linalg::UnPackOp, tensor::GenerateOp>(
            [&](auto own) { return lower(b, own); })
        .Case<ml_program::GlobalLoadOp, ml_program::GlobalLoadConstOp>(
            [&](auto load) { return readGlobal(b, op, load.getGlobal()); })
        .Case([&](affine::AffineMinOp own) {
          return expandAffine<arith::MinSIOp>(b, own);
        })
        .Case([&](affine::AffineMaxOp own) {
          return expandAffine<arith::MaxSIOp>(b, own);
        })
        .Default(Value());
  });
}

static Value lowerSignCast(ImplicitLocOpBuilder &b, Operation *op) {
  auto isBytes = [](Type type) {
    return isa<RankedTensorType>(type) &&
           getElementTypeOrSelf(type).isInteger(8) &&
           !getElementTypeOrSelf(type).isSignedInteger();
  };
  Value result = op->getResult(0);
  if (op->getNumOperands() != 1 || !isBytes(op->getOperand(0).getType()) ||
      !isBytes(result.getType()) ||
      getShapeOf(op->getOperand(0)) != getShapeOf(result))
    return nullptr;
  return castSignedness(b, op->getOperand(0), getElementTypeOrSelf(result));
}

void ck::lowerCompanions(Operation *root) {
  replaceOps(root, [](ImplicitLocOpBuilder &b, Operation *op) {
    return TypeSwitch<Operation *, Value>(op)
        .Case<affine::AffineApplyOp, affine::AffineMinOp>(
            [&](auto own) { return expandAffine<arith::MinSIOp>(b, own); })
        .Case<UnrealizedConversionCastOp, tensor::BitcastOp>(
            [&](Operation *) { return lowerSignCast(b, op); })
        .Default(Value());
  });
}
