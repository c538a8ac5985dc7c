//===- Signature.cpp - The letters of any op ------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/Signature.h"

#include "CK/Dialect/CK/IR/Indexing.h"
#include "CK/Dialect/CK/IR/Reductions.h"
#include "CK/Dialect/CK/Utils/Epilogues.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::ck;

std::optional<Signature> Signature::get(Operation *op) {
  if (!isa_and_present<MapOp, ReduceOp, GemmOp, GatherOp, ScatterOp, ScanOp,
                       TopKOp>(op))
    return std::nullopt;
  Signature signature = {*Terms::parse(op->getAttrOfType<StringAttr>("layout")),
                         {}};
  for (OpOperand &input :
       op->getOpOperands().take_front(signature.operands.size()))
    signature.inputs.push_back(&input);
  auto gemm = dyn_cast<GemmOp>(op);
  if (!gemm || !gemm.getEpilogueLayout())
    return signature;
  Notation epilogue = *Notation::parse(*gemm.getEpilogueLayout());
  for (auto [input, term] :
       llvm::zip_equal(gemm.getEpilogueInputsMutable(),
                       llvm::drop_begin(epilogue.operands))) {
    signature.inputs.push_back(&input);
    signature.operands.push_back(
        renameLetters(term, epilogue.result, signature.results[0]));
  }
  return signature;
}

bool ck::isPointwise(Operation *op) {
  auto reduce = dyn_cast_if_present<ReduceOp>(op);
  return reduce ? reduce.getOver().empty() && reduce.getWindows().empty() &&
                      reduce.getBody()->getOps<FoldOp>().empty()
                : isa_and_present<MapOp>(op);
}

//===----------------------------------------------------------------------===//
// ExtentOrigin
//===----------------------------------------------------------------------===//

using Step = std::optional<ExtentOrigin>;

static ExtentOrigin fromSize(OpFoldResult size) {
  if (std::optional<int64_t> known = getConstantIntValue(size))
    return {{}, *known};
  return {cast<Value>(size)};
}

/// The one axis of `group` whose extent is not 1, if there is no other.
static std::optional<int64_t> findOnlyAxis(ArrayRef<int64_t> group,
                                           ArrayRef<int64_t> shape) {
  auto axes = llvm::filter_to_vector(
      group, [&](int64_t axis) { return shape[axis] != 1; });
  return axes.size() == 1 ? std::optional(axes[0]) : std::nullopt;
}

static Step stepThroughLetters(Value tensor, unsigned axis) {
  Operation *op = tensor.getDefiningOp();
  if (auto conv = dyn_cast<ConvOpInterface>(op)) {
    Notation notation = cast<ProductOpInterface>(op).getNotation();
    size_t batch = notation.operands[0].find('n');
    return notation.result[axis] == 'n'
               ? Step({op->getOperand(0), int64_t(batch)})
               : Step();
  }
  std::optional<Signature> signature = Signature::get(op);
  if (!signature)
    return std::nullopt;
  char letter = signature->getTerm(tensor)[axis];
  for (auto [input, term] : signature->getInputs())
    if (size_t own = term.find(letter); own != std::string::npos)
      return ExtentOrigin{input->get(), int64_t(own)};
  return std::nullopt;
}

/// What gives the dynamic extent of `origin` to the op that defines it.
static Step stepBack(ExtentOrigin origin) {
  Operation *op = origin.value.getDefiningOp();
  if (!op)
    return std::nullopt;
  int64_t axis = origin.number;
  return TypeSwitch<Operation *, Step>(op)
      .Case([](tensor::DimOp dim) -> Step {
        std::optional<int64_t> axis = dim.getConstantIndex();
        if (!axis || uint64_t(*axis) >= getShapeOf(dim.getSource()).size())
          return std::nullopt;
        return ExtentOrigin{dim.getSource(), *axis};
      })
      .Case([&](tensor::CastOp cast) {
        return isReshape(cast) ? Step({cast.getSource(), axis}) : Step();
      })
      .Case([&](tensor::ExpandShapeOp expand) -> Step {
        int64_t source = expand.getCorrespondingSourceDim(axis);
        if (findOnlyAxis(expand.getReassociationIndices()[source],
                         getShapeOf(expand)))
          return ExtentOrigin{expand.getSrc(), source};
        return fromSize(expand.getMixedOutputShape()[axis]);
      })
      .Case([&](tensor::CollapseShapeOp collapse) {
        std::optional<int64_t> source =
            findOnlyAxis(collapse.getReassociationIndices()[axis],
                         getShapeOf(collapse.getSrc()));
        return source ? Step({collapse.getSrc(), *source}) : Step();
      })
      .Case([&](tensor::ExtractSliceOp slice) {
        return slice.getDroppedDims().none()
                   ? Step(fromSize(slice.getMixedSizes()[axis]))
                   : Step();
      })
      .Case([&](tensor::InsertSliceOp insert) {
        return ExtentOrigin{insert.getDest(), axis};
      })
      .Case([&](tensor::ConcatOp concat) {
        return axis != int64_t(concat.getDim())
                   ? Step({concat.getInputs()[0], axis})
                   : Step();
      })
      .Case<tensor::EmptyOp, tensor::SplatOp>([&](auto made) {
        return fromSize(
            made.getDynamicSizes()[made.getType().getDynamicDimIndex(axis)]);
      })
      .Default(
          [&](Operation *) { return stepThroughLetters(origin.value, axis); });
}

static ExtentOrigin trace(ExtentOrigin origin) {
  while (origin.value) {
    if (ArrayRef<int64_t> shape = getShapeOf(origin.value);
        !shape.empty() && ShapedType::isStatic(shape[origin.number]))
      return {{}, shape[origin.number]};
    Step earlier = stepBack(origin);
    if (!earlier)
      break;
    origin = *earlier;
  }
  return origin;
}

ExtentOrigin ExtentOrigin::of(Value tensor, unsigned axis) {
  return trace({tensor, axis});
}

ExtentOrigin ExtentOrigin::of(OpFoldResult size) {
  return trace(fromSize(size));
}

Value ExtentOrigin::materialize(ImplicitLocOpBuilder &b) const {
  if (!value)
    return arith::ConstantIndexOp::create(b, number);
  return value.getType().isIndex() ? value
                                   : tensor::DimOp::create(b, value, number);
}

OpFoldResult ck::getMixedExtent(ImplicitLocOpBuilder &b, Value tensor,
                                unsigned axis) {
  if (int64_t known = getShapeOf(tensor)[axis]; ShapedType::isStatic(known))
    return b.getIndexAttr(known);
  return ExtentOrigin::of(tensor, axis).materialize(b);
}

SmallVector<OpFoldResult> ck::getMixedExtents(ImplicitLocOpBuilder &b,
                                              Value tensor) {
  return llvm::map_to_vector(
      llvm::seq<unsigned>(getShapeOf(tensor).size()),
      [&](unsigned axis) { return getMixedExtent(b, tensor, axis); });
}
