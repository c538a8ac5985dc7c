//===- KernelLimits.cpp - How much one kernel can take --------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/KernelLimits.h"

#include "CK/Dialect/CK/IR/CK.h"
#include "CK/Dialect/CK/Utils/Epilogues.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::ck;

/// Half of a launch's 4096. The rest is for what lowering adds: tensor maps,
/// divisors and the geometry of windows.
constexpr size_t kMaxArgumentBytes = 2048;
/// A further kernel then costs 3% more traffic, and keeps the loads of all its
/// operands in registers.
constexpr size_t kMaxTensors = 64;

static bool hasStaticStrides(Value tensor) {
  if (!cast<ShapedType>(tensor.getType()).hasStaticShape())
    return false;
  auto argument = dyn_cast<BlockArgument>(skipReshapes(tensor));
  auto function =
      argument ? dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp())
               : nullptr;
  return !function || !function.getArgAttr(argument.getArgNumber(),
                                           CKDialect::kLayoutAttrName);
}

bool ck::fitOneKernel(ArrayRef<Operation *> ops) {
  constexpr size_t kPointerBytes = 8, kScalarBytes = 8, kBytesPerAxis = 16;
  size_t numTensors = 0, bytes = 0, numScalarOps = 0;
  SetVector<Value> scalars;
  auto add = [&](Value value) {
    auto type = dyn_cast<RankedTensorType>(value.getType());
    if (!type) {
      scalars.insert(value);
      return;
    }
    ++numTensors;
    bytes += kPointerBytes +
             (hasStaticStrides(value) ? 0 : kBytesPerAxis * type.getRank());
  };
  SmallPtrSet<Operation *, 8> inside(llvm::from_range, ops);
  auto isInside = [&](Operation *op) { return inside.contains(op); };
  for (Operation *op : ops) {
    for (Value operand : op->getOperands())
      if (!isInside(operand.getDefiningOp()))
        add(operand);
    for (Value result : op->getResults())
      if (!llvm::all_of(result.getUsers(), isInside))
        add(result);
    for (Region &region : op->getRegions()) {
      numScalarOps += llvm::range_size(region.getOps());
      getUsedValuesDefinedAbove(region, scalars);
    }
  }

  // A kernel repeats the scalar code before it, from the function's arguments.
  for (size_t i = 0; i < scalars.size(); ++i) {
    Operation *op = scalars[i].getDefiningOp();
    if (op && llvm::none_of(op->getOperandTypes(), llvm::IsaPred<ShapedType>)) {
      ++numScalarOps;
      scalars.insert_range(op->getOperands());
    } else {
      bytes += kScalarBytes;
    }
  }
  // Conversions and atomic maxima add a few ops later.
  return numTensors <= kMaxTensors && bytes <= kMaxArgumentBytes &&
         numScalarOps <= kMaxScalarOps - 100;
}
