//===- Prologues.cpp - Products of computed factors -----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// A body may dequantize or scale what it multiplies. Each such factor becomes a
// map, and so the product's prologue.
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "Combiners.h"
#include "Importer.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::ck;

FailureOr<Value> Importer::importFactor(Value element, std::string &term) {
  Slice slice(*op.getBlock(), element);
  if (!llvm::all_of(slice.ops, isScalarCode))
    return failure();
  std::string loops = Notation::getAlphabet(op.getNumLoops());
  Notation notation;
  SmallVector<Value> inputs;
  SmallVector<int64_t> shape(loops.size(), ShapedType::kDynamic);
  for (BlockArgument argument : slice.arguments) {
    OpOperand *operand = op.getMatchingOpOperand(argument);
    FailureOr<View> view =
        View(operand->get()).index(b, op.getMatchingIndexingMap(operand));
    if (failed(view))
      return failure();
    inputs.push_back(view->source);
    std::string &own = notation.operands.emplace_back();
    for (auto [loop, extent] :
         llvm::zip_equal(view->axes, view->getSourceShape())) {
      own += loops[loop];
      shape[loop] = ShapedType::isStatic(extent) ? extent : shape[loop];
    }
  }
  if (inputs.empty())
    return failure();
  // The largest operand's axes stay in their order.
  term = *llvm::max_element(notation.operands, [](StringRef l, StringRef r) {
    return l.size() < r.size();
  });
  term = notation.result =
      getDistinctLetters(term + llvm::join(notation.operands, ""));
  auto type = RankedTensorType::get(
      llvm::map_to_vector(
          term, [&](char letter) { return shape[loops.find(letter)]; }),
      element.getType());
  auto map =
      MapOp::create(b, type, notation, inputs,
                    [&](ImplicitLocOpBuilder &inner, ValueRange elements) {
                      IRMapping mapping;
                      mapping.map(slice.arguments, elements);
                      for (Operation *scalar : slice.ops)
                        copyScalarOp(inner, *scalar, mapping);
                      return mapping.lookup(element);
                    });
  expandRescales(map);
  return map.getResult();
}

FailureOr<Value> Importer::importComputedProduct() {
  FailureOr<Combiner> sum = Combiner::match(op, 0);
  Operation *multiply = succeeded(sum) ? sum->term.getDefiningOp() : nullptr;
  Type type = getResultType().getElementType();
  bool isSumType = type.isInteger(32) ||
                   (type.isFloat() && type.getIntOrFloatBitWidth() > 8);
  if (op->getNumResults() != 1 ||
      !isa_and_present<arith::MulFOp, arith::MulIOp>(multiply) ||
      sum->kind != FoldKind::Sum || !isSumType ||
      !getResultMap().isProjectedPermutation() ||
      getResultMap().getNumResults() != op.getNumParallelLoops() ||
      !llvm::all_of(llvm::make_pointer_range(*op.getBlock()),
                    isMemoryEffectFree))
    return failure();

  std::string loops = Notation::getAlphabet(op.getNumLoops());
  Notation notation;
  SmallVector<Value, 2> factors;
  for (Value element : multiply->getOperands()) {
    // The product widens these itself, and is faster for it.
    Operation *cast = element.getDefiningOp();
    if (!type.isF64() && isa_and_present<arith::ExtFOp, arith::ExtSIOp>(cast)) {
      Type narrow = cast->getOperand(0).getType();
      if (narrow.isInteger(8) || (narrow.isFloat() && !isStorageOnly(narrow)))
        element = cast->getOperand(0);
    }
    FailureOr<Value> factor =
        importFactor(element, notation.operands.emplace_back());
    if (failed(factor))
      return failure();
    factors.push_back(*factor);
  }
  for (unsigned axis : llvm::seq(getResultMap().getNumResults()))
    notation.result += loops[getResultMap().getDimPosition(axis)];
  // Where one factor has all loops, nothing is reused: that is a reduction.
  std::string layout = notation.str();
  if (llvm::any_of(loops,
                   [&](char loop) { return llvm::count(layout, loop) < 2; }) ||
      llvm::any_of(notation.operands,
                   [&](StringRef term) { return term.size() == loops.size(); }))
    return failure();

  Type sumType = type.isInteger() || type.isF64() ? type : b.getF32Type();
  return addInitialValue(GemmOp::create(
      b, getResultType().clone(sumType), layout, factors[0], factors[1],
      ArrayAttr(), ValueRange(), op->getAttrOfType<ScheduleAttr>("schedule"),
      StringAttr(), ValueRange()));
}
