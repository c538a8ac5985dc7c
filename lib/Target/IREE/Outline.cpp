//===- Outline.cpp - Taking our part out of a model -----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Outline.h"

#include "CK/Dialect/CK/IR/CK.h"
#include "CK/Dialect/CK/Utils/Epilogues.h"
#include "CK/Dialect/Tile/IR/Tile.h"
#include "mlir/Analysis/TopologicalSortUtils.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::ck;

static bool isElementwise(Operation *op) {
  return isa<ActivationOp, BiasOp, DequantOp, MapOp, RequantOp, ScaleOp>(op);
}

/// `root`, its epilogue, and the elementwise ops that only they read, in order.
static SetVector<Operation *> getCluster(Operation *root) {
  SetVector<Operation *> ops;
  ops.insert(root);
  // Nothing is fused into a user's kernel, and IREE need not allocate for it.
  if (auto kernel = dyn_cast<tile::KernelOp>(root)) {
    for (OpOperand &output : kernel.getOutputsMutable()) {
      if (auto empty = output.get().getDefiningOp<tensor::EmptyOp>()) {
        output.set(OpBuilder(root).clone(*empty)->getResult(0));
        ops.insert(output.get().getDefiningOp());
      }
    }
    return topologicalSort(ops);
  }
  ops.insert_range(findEpilogue(
      root, [](OpOperand &use) { return isElementwise(use.getOwner()); }));
  auto isInside = [&](Operation *user) { return ops.contains(user); };
  for (size_t i = 0; i < ops.size(); ++i) {
    for (Value operand : ops[i]->getOperands()) {
      // Most of all this takes the casts to ui8, a type that IREE does without.
      Operation *op = operand.getDefiningOp();
      while (isReshape(op) && op->hasOneUse())
        op = op->getOperand(0).getDefiningOp();
      if (op && isElementwise(op) && op->getBlock() == root->getBlock() &&
          llvm::all_of(operand.getUsers(), isInside))
        ops.insert(operand.getDefiningOp());
    }
  }
  return topologicalSort(ops);
}

static void outline(const SetVector<Operation *> &ops, StringRef name,
                    ModuleOp programs) {
  SetVector<Value> used;
  for (Operation *op : ops) {
    used.insert_range(op->getOperands());
    getUsedValuesDefinedAbove(op->getRegions(), used);
  }
  used.remove_if(
      [&](Value value) { return ops.contains(value.getDefiningOp()); });
  // Weights stay IREE's, which can keep them in a parameter file.
  SmallVector<Value> inputs, constants;
  for (Value value : used) {
    bool isKnown =
        !isa<TensorType>(value.getType()) && matchPattern(value, m_Constant());
    (isKnown ? constants : inputs).push_back(value);
  }

  Operation *last = ops.back();
  auto b = ImplicitLocOpBuilder::atBlockEnd(last->getLoc(), programs.getBody());
  auto function = func::FuncOp::create(
      b, name,
      b.getFunctionType(ValueRange(inputs).getTypes(), last->getResultTypes()));
  function.setPrivate();
  b.setInsertionPointToStart(function.addEntryBlock());
  IRMapping mapping;
  mapping.map(inputs, function.getArguments());
  for (Value constant : constants)
    b.clone(*constant.getDefiningOp(), mapping);
  for (Operation *op : ops)
    b.clone(*op, mapping);
  func::ReturnOp::create(b, mapping.lookup(last)->getResults());

  b.setInsertionPoint(last);
  last->replaceAllUsesWith(func::CallOp::create(b, function, inputs));
  for (Operation *op : llvm::reverse(ops))
    op->erase();
}

OwningOpRef<ModuleOp> ck::outlinePrograms(ModuleOp model) {
  OwningOpRef<ModuleOp> programs = ModuleOp::create(model.getLoc());
  SymbolTable symbols(model);
  unsigned count = 0;
  auto outlineAll = [&](function_ref<bool(Operation *)> isRoot) {
    SmallVector<Operation *> roots;
    model.walk([&](Operation *op) {
      if (isRoot(op))
        roots.push_back(op);
    });
    DenseSet<Operation *> taken;
    for (Operation *root : roots) {
      if (taken.contains(root))
        continue;
      std::string name;
      do
        name = ("ck_" + root->getName().stripDialect() + "_" + Twine(count++))
                   .str();
      while (symbols.lookup(name));
      SetVector<Operation *> ops = getCluster(root);
      taken.insert_range(ops);
      outline(ops, name, *programs);
    }
  };

  outlineAll([](Operation *op) {
    return isa<tile::KernelOp>(op) ||
           (isa_and_present<CKDialect>(op->getDialect()) &&
            !isElementwise(op) &&
            llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>));
  });
  outlineAll(isElementwise);
  return programs;
}
