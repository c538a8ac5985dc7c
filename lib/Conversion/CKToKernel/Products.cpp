//===- Products.cpp - Products as kernels ---------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "KernelConverter.h"

#include "CK/Dialect/CK/Utils/Epilogues.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Plan/Utils/Buffers.h"
#include "CK/Dialect/Plan/Utils/HostCode.h"

using namespace mlir;
using namespace mlir::ck;
using kernel::AxisKind;

/// The terms of the operands of `map`, whose result has the term `letters`.
static SmallVector<std::string> getTerms(const Notation &map,
                                         StringRef letters) {
  return llvm::map_to_vector(map.operands, [&](StringRef term) {
    return renameLetters(term, map.result, letters);
  });
}

LogicalResult KernelConverter::bindOperand(Value operand, StringRef term) {
  MapOp map = fused.getPrologue(operand);
  if (!map)
    return bind(operand, term.str());
  return success(
      succeeded(bind(map.getInputs(), getTerms(map.getNotation(), term))) &&
      succeeded(letters.bindResult(operand, term)));
}

LogicalResult KernelConverter::addOperand(ProductOpInterface op, int position,
                                          StringRef term) {
  Value operand = op->getOperand(position);
  Type computeType =
      spec.computeTypes.emplace_back(op.getComputeType(position));
  MapOp map = fused.getPrologue(operand);
  if (auto convolution = dyn_cast<ConvOpInterface>(*op); convolution && !map)
    return addConvolutionOperand(convolution, position, term);
  if (!map) {
    addAccesses(spec.operands, operand, term.str());
    return success();
  }

  // The tiles follow an operand that has all letters.
  SmallVector<Value> inputs = map.getInputs();
  SmallVector<std::string> terms = getTerms(map.getNotation(), term);
  unsigned full = kernel::findFullOperands(map).front();
  addAccesses(spec.operands, inputs[full], terms[full]);
  inputs.erase(inputs.begin() + full);
  terms.erase(terms.begin() + full);
  addAccesses(spec.prologues[position].inputs, inputs, terms);
  buildRegion(spec.prologues[position], spec.operands.back().getElementType(),
              [&](ImplicitLocOpBuilder &b, ValueRange elements) {
                ValueRange others = elements.drop_front();
                kernel::Elements arguments = takeArguments(b, inputs, others);
                arguments.insert(arguments.begin() + full, elements.front());
                return kernel::Elements{convertElement(
                    b, kernel::inlineBody(b, *map.getBody(), arguments).front(),
                    map.getType().getElementType(), computeType)};
              });
  return success();
}

LogicalResult KernelConverter::bindProduct(ProductOpInterface op) {
  Notation notation = getDistinctNotation(op);
  spec.opKind = kernel::OpKind::Matmul;
  spec.accType = op.getSumType();
  spec.schedule = op.getScheduleAttr();
  return success(
      succeeded(bindOperand(op.getLhs(), notation.operands[0])) &&
      succeeded(bindOperand(op.getRhs(), notation.operands[1])) &&
      succeeded(letters.bindResult(op.getResult(), notation.result)));
}

LogicalResult KernelConverter::addOperands(ProductOpInterface op) {
  Notation notation = getDistinctNotation(op);
  for (auto [position, term] : llvm::enumerate(notation.operands))
    if (failed(addOperand(op, position, term)))
      return failure();
  // A product stays one even where there is nothing to sum over.
  if (spec.isSimt())
    spec.addAxis(AxisKind::K, letters.getExpression(1));
  return success();
}

LogicalResult KernelConverter::addZeroPoints(ProductOpInterface op) {
  std::string channels = op.getChannelLetters();
  for (Value zeroPoint : op.getZeroPoints()) {
    if (getShapeOf(zeroPoint).empty()) {
      spec.zeroPoints.push_back({isa<TensorType>(zeroPoint.getType())
                                     ? storages.get(zeroPoint).buffer
                                     : zeroPoint,
                                 {}});
      continue;
    }
    Storage storage = storages.get(zeroPoint);
    SmallVector<Int> extents = letters.getExtents(channels);
    if (storage.extents.size() != channels.size()) {
      // One flat axis: view it as an axis per letter.
      SmallVector<Int> strides(extents.size());
      Int count = 1, step = storage.strides ? storage.strides->front() : 1;
      for (size_t axis : llvm::reverse(llvm::seq(extents.size()))) {
        strides[axis] = count * step;
        count = count * extents[axis];
      }
      if (failed(addCheck(b, isEqual(count, storage.extents[0]),
                          "{} channels need as many zero points, but have {}",
                          {count, storage.extents[0]})))
        return failure();
      storage = {storage.buffer, extents, strides};
    }
    for (auto [extent, given] : llvm::zip_equal(extents, storage.extents))
      if (failed(addCheck(b, isEqual(extent, given),
                          "{} channels need as many zero points, but have {}",
                          {extent, given})))
        return failure();
    spec.zeroPoints.push_back(letters.getAccess(storage, channels));
  }
  return success();
}

static void addGemmAxes(const Notation &notation, bool hasGroups,
                        Letters &letters) {
  StringRef group = hasGroups ? "g" : "";
  for (char letter : group)
    letters.addAxis(letter, AxisKind::Batch);
  for (char letter : getOtherLetters(notation.result, group))
    letters.addAxis(letter, !notation.getTerm(1).contains(letter) ? AxisKind::M
                            : notation.getTerm(0).contains(letter)
                                ? AxisKind::Batch
                                : AxisKind::N);
  for (char letter : getOtherLetters(notation.operands[0], group))
    if (!notation.getTerm(2).contains(letter))
      letters.addAxis(letter, AxisKind::K);
}

LogicalResult KernelConverter::addGroups(GemmOp op) {
  Storage sizes = storages.get(op.getGroupSizes());
  StringRef ragged = *op.getGroupLetters();
  if (!isa<plan::ArgumentOp, plan::ConstantOp>(
          plan::getBase(sizes.buffer).getDefiningOp()))
    op->getParentOfType<func::FuncOp>()->setAttr(plan::kComputesSizesAttrName,
                                                 b.getUnitAttr());
  if (failed(letters.bind('g', sizes.extents[0], "in the groups' sizes")) ||
      (sizes.extents.size() == 2 &&
       failed(addCheck(b, isEqual(sizes.extents[1], ragged.size()),
                       "each group needs {} sizes, but has {}",
                       {ragged.size(), sizes.extents[1]}))))
    return failure();
  SmallVector<Int> strides =
      sizes.strides.value_or(SmallVector<Int>{ragged.size(), 1});
  for (auto [column, letter] : llvm::enumerate(ragged)) {
    AxisKind kind =
        spec.axes[cast<AffineDimExpr>(letters.getIndex(letter)).getPosition()]
            .kind;
    spec.sizes[kernel::getTileIndex(kind)] = {
        sizes.buffer,
        {{letters.getIndex('g'), {}, letters.getExpression(strides[0])},
         {letters.getExpression(column),
          {},
          letters.getExpression(strides.back())}}};
  }
  spec.isStacked =
      !cast<ProductOpInterface>(*op).getNotation().getTerm(2).contains('g');
  return success();
}

LogicalResult KernelConverter::convert(ProductOpInterface op) {
  auto conv = dyn_cast<ConvOpInterface>(*op);
  auto gemm = dyn_cast<GemmOp>(*op);
  bool hasGroups = gemm && gemm.getGroupSizes();
  Notation notation = getDistinctNotation(op);
  SmallVector<std::string> terms;
  if (std::optional<StringRef> layout = op.getEpilogueLayout()) {
    terms = getTerms(*Notation::parse(*layout), notation.result);
    terms.erase(terms.begin());
  }

  if (failed(bindProduct(op)) || failed(bind(op.getEpilogueInputs(), terms)))
    return failure();
  if (!conv)
    addGemmAxes(notation, hasGroups, letters);
  bool takesColumns = conv && paysAsColumns(conv);
  if (conv && failed(takesColumns ? addColumns(conv)
                                  : addConvolutionAxes(conv, letters)))
    return failure();
  if ((!takesColumns && failed(addOperands(op))) || failed(addZeroPoints(op)) ||
      (hasGroups && failed(addGroups(gemm))))
    return failure();
  addAccesses(spec.inputs, op.getEpilogueInputs(), terms);

  return finish(
      op, notation.result, [&](ImplicitLocOpBuilder &b, ValueRange &elements) {
        Region &epilogue = op.getEpilogue();
        Type type = epilogue.empty() ? op.getResult().getType().getElementType()
                                     : epilogue.getArgument(0).getType();
        Value sum = convertElement(
            b, std::exchange(elements, elements.drop_front()).front(),
            spec.accType, type);
        if (epilogue.empty())
          return sum;
        kernel::Elements arguments = {sum};
        arguments.append(takeArguments(b, op.getEpilogueInputs(), elements));
        return kernel::inlineBody(b, epilogue.front(), arguments).front();
      });
}
