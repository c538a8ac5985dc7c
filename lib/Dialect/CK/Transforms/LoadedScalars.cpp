//===- LoadedScalars.cpp - Scalars that come from device memory -----------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// The host cannot wait for a value that is in device memory. So such a scalar
// stays in a tensor without axes, which the kernels that need it read.
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/Attention.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/CK/Utils/Signature.h"
#include "Expansion.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::ck;

/// The type of the tensor's element that holds a scalar of `type`.
static Type getStoredType(Type type) {
  bool isStored =
      type.isFloat() || (isSupportedElementType(type) && !isStorageOnly(type));
  return isStored ? type : IntegerType::get(type.getContext(), 64);
}

/// Converts between a scalar's type and its stored one.
static Value convert(ImplicitLocOpBuilder &b, Value value, Type type) {
  if (value.getType().isIndex() || type.isIndex())
    return arith::IndexCastOp::create(b, type, value);
  return value.getType() == type
             ? value
             : convertScalarToDtype(b, b.getLoc(), value, type,
                                    /*isUnsignedCast=*/false);
}

namespace {
class Lifter {
public:
  void visit(Operation *op);

private:
  bool isLoaded(Value scalar) const { return tensors.contains(scalar); }
  bool isAnyLoaded(ValueRange values) const {
    return llvm::any_of(values, [&](Value value) { return isLoaded(value); });
  }
  /// Visits the ops that `build` adds before `op`, and returns its result.
  Value visitNew(Operation *op,
                 function_ref<Value(ImplicitLocOpBuilder &)> build);
  void addExtract(tensor::ExtractOp op);
  void addScalarOp(Operation *op);
  void addPad(tensor::PadOp op);
  /// Gives scalar code the tensors of the loaded scalars that it uses. The
  /// layout has a term for each argument of `body`, and `inputs` are the last.
  void passTensors(Region &body, MutableOperandRange inputs,
                   StringRef layoutName);
  void replaceOperands(MutableOperandRange operands);

  /// The tensor that holds each loaded scalar.
  DenseMap<Value, Value> tensors;
};
} // namespace

Value Lifter::visitNew(Operation *op,
                       function_ref<Value(ImplicitLocOpBuilder &)> build) {
  Operation *before = op->getPrevNode();
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Value result = build(b);
  SmallVector<Operation *> added;
  for (Operation *next = op->getPrevNode(); next != before;
       next = next->getPrevNode())
    added.push_back(next);
  for (Operation *next : llvm::reverse(added))
    visit(next);
  return result;
}

void Lifter::addExtract(tensor::ExtractOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  if (SmallVector<Value> folded;
      succeeded(b.tryFold(op, folded)) && !folded.empty()) {
    op.replaceAllUsesWith(folded.front());
    return;
  }
  auto type = RankedTensorType::get({}, op.getType());
  if (getStoredType(op.getType()) != op.getType() ||
      op.getType().isUnsignedInteger())
    return;
  if (op.getIndices().empty()) {
    tensors[op] = op.getTensor();
    return;
  }
  SmallVector<OpFoldResult> ones(op.getIndices().size(), b.getIndexAttr(1));
  SmallVector<OpFoldResult> offsets(op.getIndices());
  auto slice = tensor::ExtractSliceOp::create(b, type, op.getTensor(), offsets,
                                              ones, ones);
  Value element = slice;
  if (isAnyLoaded(op.getIndices()))
    element = visitNew(
        op, [&](ImplicitLocOpBuilder &b) { return createGather(b, slice); });
  tensors[op] = element;
}

void Lifter::addScalarOp(Operation *op) {
  for (OpResult result : op->getResults()) {
    Type type = getStoredType(result.getType());
    Value map = visitNew(op, [&](ImplicitLocOpBuilder &b) -> Value {
      return MapOp::create(
          b, RankedTensorType::get({}, type), Notation{{""}, ""},
          createInteger(b, b.getI32Type(), 0),
          [&](ImplicitLocOpBuilder &b, ValueRange) {
            return convert(b, b.clone(*op)->getResult(result.getResultNumber()),
                           type);
          });
    });
    tensors[result] = map;
  }
}

void Lifter::addPad(tensor::PadOp op) {
  Value value = op.getConstantPaddingValue();
  if (!value || !isLoaded(value))
    return;
  op.replaceAllUsesWith(visitNew(op, [&](ImplicitLocOpBuilder &b) -> Value {
    SmallVector<OpFoldResult> sizes = getMixedExtents(b, op.getSource()),
                              extents;
    for (auto [size, low, high, known] :
         llvm::zip_equal(sizes, op.getMixedLowPad(), op.getMixedHighPad(),
                         op.getType().getShape())) {
      SmallVector<Value> parts =
          getValueOrCreateConstantIndexOp(b, b.getLoc(), {size, low, high});
      Value sum = arith::AddIOp::create(
          b, arith::AddIOp::create(b, parts[0], parts[1]), parts[2]);
      extents.push_back(ShapedType::isStatic(known) ? b.getIndexAttr(known)
                                                    : OpFoldResult(sum));
    }
    return tensor::InsertSliceOp::create(
        b, op.getSource(), createFilled(b, value, extents), op.getMixedLowPad(),
        sizes, SmallVector<OpFoldResult>(sizes.size(), b.getIndexAttr(1)));
  }));
}

void Lifter::passTensors(Region &body, MutableOperandRange inputs,
                         StringRef layoutName) {
  Operation *op = body.getParentOp();
  for (auto [input, argument] :
       llvm::zip_equal(inputs, body.getArguments().take_back(inputs.size()))) {
    if (!isLoaded(input.get()))
      continue;
    argument.replaceAllUsesWith(input.get());
    argument.setType(getStoredType(argument.getType()));
    input.set(tensors.at(input.get()));
  }
  SetVector<Value> used;
  getUsedValuesDefinedAbove(body, used);
  auto b = ImplicitLocOpBuilder::atBlockBegin(op->getLoc(), &body.front());
  for (Value scalar : used) {
    if (!isLoaded(scalar))
      continue;
    Terms terms = *Terms::parse(op->getAttrOfType<StringAttr>(layoutName));
    terms.operands.emplace_back();
    op->setAttr(layoutName, b.getStringAttr(terms.str()));
    inputs.append(tensors.at(scalar));
    Value element =
        body.addArgument(getStoredType(scalar.getType()), scalar.getLoc());
    replaceAllUsesInRegionWith(scalar, convert(b, element, scalar.getType()),
                               body);
  }
}

void Lifter::replaceOperands(MutableOperandRange operands) {
  for (OpOperand &use : operands)
    if (isLoaded(use.get()) && !use.get().getType().isIndex())
      use.set(tensors.at(use.get()));
}

void Lifter::visit(Operation *op) {
  if (tensors.empty() && !isa<tensor::ExtractOp>(op))
    return;
  auto replaceSlice = [&](auto slice, auto create) {
    if (isAnyLoaded(slice.getOffsets()) || isAnyLoaded(slice.getStrides()))
      slice.replaceAllUsesWith(visitNew(
          op, [&](ImplicitLocOpBuilder &b) { return create(b, slice); }));
  };
  TypeSwitch<Operation *>(op)
      .Case([&](tensor::ExtractOp extract) { addExtract(extract); })
      .Case([&](tensor::ExtractSliceOp slice) {
        replaceSlice(slice, createGather);
      })
      .Case([&](tensor::InsertSliceOp slice) {
        replaceSlice(slice, createScatter);
      })
      .Case([&](tensor::PadOp pad) { addPad(pad); })
      .Case<MapOp, ReduceOp>([&](auto code) {
        passTensors(code.getBodyRegion(), code.getInputsMutable(), "layout");
      })
      .Case<GemmOp, ForwardConvOp, ConvBwdDataOp, ConvBwdWeightOp>(
          [&](auto product) {
            replaceOperands(product.getZeroPointsMutable());
            if (!product.getEpilogue().empty())
              passTensors(product.getEpilogue(),
                          product.getEpilogueInputsMutable(),
                          "epilogue_layout");
          })
      .Case<AttentionOp, AttentionBwdOp>([&](auto attention) {
        replaceOperands(attention.getCodeInputsMutable());
      })
      .Default([&](Operation *) {
        if (isa_and_present<arith::ArithDialect, math::MathDialect>(
                op->getDialect()) &&
            isAnyLoaded(op->getOperands()) &&
            llvm::none_of(op->getResultTypes(), llvm::IsaPred<ShapedType>))
          addScalarOp(op);
      });
}

void ck::liftLoadedScalars(Block &block) {
  if (block.getOps<tensor::ExtractOp>().empty())
    return;
  Lifter lifter;
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block)))
    lifter.visit(op);
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
    if (isOpTriviallyDead(&op))
      op.erase();
}
