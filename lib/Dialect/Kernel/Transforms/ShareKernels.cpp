//===- ShareKernels.cpp - One function for each distinct kernel -----------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/HostBlocks.h"
#include "CK/Dialect/CK/Utils/ModuleTarget.h"
#include "CK/Dialect/Kernel/IR/Kernel.h"
#include "CK/Dialect/Kernel/Transforms/Passes.h"
#include "CK/Dialect/Plan/Utils/Buffers.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::ck::kernel {
#define GEN_PASS_DEF_SHAREKERNELSPASS
#include "CK/Dialect/Kernel/Transforms/Passes.h.inc"
} // namespace mlir::ck::kernel

using namespace mlir;
using namespace mlir::ck;

/// Whether what `op` gives is part of a kernel's code, and not an argument.
static bool isCode(Operation *op) {
  if (!op || isa<kernel::IotaBufferOp>(op) ||
      op->hasTrait<OpTrait::ConstantLike>())
    return op != nullptr;
  Type type = op->getResult(0).getType();
  return llvm::is_contained({"arith", "math"},
                            op->getName().getDialectNamespace()) &&
         !type.isIndex() && !type.isInteger(1);
}

static bool isAlwaysAligned(Value buffer) {
  // What the host would have to compute for the answer is thrown away.
  Block scratch;
  ImplicitLocOpBuilder b(buffer.getLoc(), buffer.getContext());
  b.setInsertionPointToEnd(&scratch);
  return plan::isAligned(b, buffer).is(1);
}

namespace {
/// A function that runs a copy of one kernel, and the values to call it with.
struct Outlined {
  Outlined(Operation *kernel, const Target &target);

  OwningOpRef<func::FuncOp> function;
  SmallVector<Value> arguments;
};

/// Tells functions apart by all but their locations.
struct FunctionInfo : DenseMapInfo<Operation *> {
  static unsigned getHashValue(Operation *function) {
    llvm::hash_code hash = 0;
    function->walk([&](Operation *op) {
      hash = llvm::hash_combine(hash,
                                OperationEquivalence::computeHash(
                                    op, OperationEquivalence::ignoreHashValue,
                                    OperationEquivalence::ignoreHashValue,
                                    OperationEquivalence::IgnoreLocations));
    });
    return hash;
  }
  static bool isEqual(Operation *l, Operation *r) {
    auto isFunction = [](Operation *op) {
      return op != getEmptyKey() && op != getTombstoneKey();
    };
    return l == r || (isFunction(l) && isFunction(r) &&
                      OperationEquivalence::isEquivalentTo(
                          l, r, OperationEquivalence::IgnoreLocations));
  }
};
} // namespace

Outlined::Outlined(Operation *kernel, const Target &target) {
  ImplicitLocOpBuilder b(kernel->getLoc(), kernel->getContext());
  function = func::FuncOp::create(b, "kernel", b.getFunctionType({}, {}));
  function->setPrivate();
  Block *body = function->addEntryBlock();
  b.setInsertionPointToStart(body);

  IRMapping mapping;
  auto provide = [&](auto &self, Value value) -> void {
    if (mapping.contains(value))
      return;
    if (Operation *op = value.getDefiningOp(); isCode(op)) {
      for (Value operand : op->getOperands())
        self(self, operand);
      b.clone(*op, mapping);
      return;
    }
    arguments.push_back(value);
    mapping.map(value, body->addArgument(value.getType(), b.getLoc()));
  };
  SetVector<Value> used(llvm::from_range, kernel->getOperands());
  getUsedValuesDefinedAbove(kernel->getRegions(), used);
  for (Value value : used)
    provide(provide, value);
  b.clone(*kernel, mapping);
  func::ReturnOp::create(b);
  function->setType(b.getFunctionType(body->getArgumentTypes(), {}));

  for (auto [number, argument] : llvm::enumerate(arguments)) {
    if (!isa<plan::BufferType>(argument.getType()))
      continue;
    if (target.has(Feature::AlignedAccesses) && isAlwaysAligned(argument))
      function->setArgAttr(number, plan::kAlignedAttrName, b.getUnitAttr());
    if (plan::isAliased(argument))
      function->setArgAttr(number, plan::kAliasedAttrName, b.getUnitAttr());
  }
}

static void share(func::FuncOp program, SymbolTable &symbols,
                  const Target &target) {
  // So many kernels are worth lowering in parallel, even if all are distinct.
  constexpr size_t kMany = 8;
  SmallVector<Operation *> kernels;
  for (Block *block : getHostBlocks(program))
    for (Operation &op : *block)
      if (isa<kernel::KernelOpInterface, kernel::TilesOp>(op))
        kernels.push_back(&op);
  if (kernels.size() < 2)
    return;
  SmallVector<OwningOpRef<func::FuncOp>> distinct;
  DenseSet<Operation *, FunctionInfo> known;
  SmallVector<std::pair<func::FuncOp, SmallVector<Value>>, 0> calls;
  for (Operation *kernel : kernels) {
    Outlined outlined(kernel, target);
    auto [entry, isNew] = known.insert(*outlined.function);
    calls.emplace_back(cast<func::FuncOp>(*entry),
                       std::move(outlined.arguments));
    if (isNew)
      distinct.push_back(std::move(outlined.function));
  }
  if (distinct.size() == kernels.size() && kernels.size() < kMany)
    return;
  for (auto [number, function] : llvm::enumerate(distinct)) {
    function->setName((program.getName() + "_" + Twine(number)).str());
    symbols.insert(function.release(), program->getIterator());
  }
  for (auto [kernel, call] : llvm::zip_equal(kernels, calls)) {
    OpBuilder b(kernel);
    func::CallOp::create(b, kernel->getLoc(), call.first, call.second);
    kernel->erase();
  }
}

namespace {
struct ShareKernels : kernel::impl::ShareKernelsPassBase<ShareKernels> {
  void runOnOperation() override {
    FailureOr<TargetId> id = getTargetId(getOperation());
    if (failed(id))
      return signalPassFailure();
    SymbolTable symbols(getOperation());
    for (func::FuncOp function :
         llvm::to_vector(getOperation().getOps<func::FuncOp>()))
      share(function, symbols, *id->target);
  }
};
} // namespace
