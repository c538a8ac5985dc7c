//===- Fusion.cpp - The parts of ck-fuse-epilogues ------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Fusion.h"

#include "CK/Dialect/CK/Utils/Epilogues.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::ck;

Value FusedBody::getElement(Value input, StringRef term, Type type) {
  for (unsigned i : llvm::seq(inputs.size()))
    if (inputs[i] == input && terms[i] == term)
      return block->getArgument(i);
  inputs.push_back(input);
  terms.push_back(term.str());
  return block->addArgument(type, input.getLoc());
}

SmallVector<Value> FusedBody::append(Block &body, ValueRange arguments,
                                     StringRef from, StringRef to) {
  IRMapping mapping;
  mapping.map(body.getArguments(), arguments);
  rewriter.setInsertionPointToEnd(block);
  for (Operation &op : body.without_terminator()) {
    auto index = dyn_cast<IndexOp>(rewriter.clone(op, mapping));
    if (index && !from.empty())
      index.setLetters(renameLetters(index.getLetters(), from, to));
  }
  return llvm::map_to_vector(
      body.getTerminator()->getOperands(),
      [&](Value value) { return mapping.lookupOrDefault(value); });
}

Value FusedBody::append(MapOp map, StringRef letters,
                        function_ref<Value(Value, StringRef)> getFused) {
  Notation notation = map.getNotation();
  SmallVector<Value> arguments;
  for (auto [input, term, type] :
       llvm::zip_equal(map.getInputs(), notation.operands,
                       map.getBody()->getArgumentTypes())) {
    std::string renamed = renameLetters(term, notation.result, letters);
    Value fused = getFused ? getFused(input, renamed) : Value();
    arguments.push_back(fused ? fused : getElement(input, renamed, type));
  }
  return append(*map.getBody(), arguments).front();
}

bool ck::keepsExtents(Value from, StringRef fromTerm, Value to,
                      StringRef toTerm) {
  return llvm::all_of(llvm::zip_equal(fromTerm, getShapeOf(from)),
                      [&](auto axis) {
                        auto [letter, extent] = axis;
                        return ShapedType::isDynamic(extent) ||
                               getShapeOf(to)[toTerm.find(letter)] == extent;
                      });
}

bool ck::isPermutation(MapOp map) {
  Notation notation = map.getNotation();
  return map.getInputs().size() == 1 &&
         isa<TensorType>(map.getInputs()[0].getType()) &&
         notation.operands[0].size() == notation.result.size() &&
         getElementTypeOrSelf(map.getInputs()[0]) ==
             map.getType().getElementType() &&
         map.getBody()->getTerminator()->getOperand(0) ==
             map.getBody()->getArgument(0) &&
         keepsExtents(map, notation.result, map.getInputs()[0],
                      notation.operands[0]);
}
