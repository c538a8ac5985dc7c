//===- InlineCalls.cpp - Calls become the ops that they run ---------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/CK.h"
#include "CK/Dialect/CK/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::ck {
#define GEN_PASS_DEF_INLINECALLSPASS
#include "CK/Dialect/CK/Transforms/Passes.h.inc"
} // namespace mlir::ck

using namespace mlir;
using namespace mlir::ck;

constexpr uint64_t kMaxOps = 1 << 23;
constexpr int kMaxDepth = 256;

namespace {
class Inliner {
public:
  explicit Inliner(ModuleOp module) : symbols(module) {}

  /// Checks all calls that `function` leads to, and counts the ops that it has
  /// once they are inlined.
  FailureOr<uint64_t> measure(func::FuncOp function, int depth = 0);
  void inlineCalls(func::FuncOp function);
  bool isHelper(func::FuncOp function) const {
    return function.isPrivate() && called.contains(function);
  }

private:
  LogicalResult checkCallee(func::CallOp call, func::FuncOp callee, int depth);

  SymbolTable symbols;
  /// Nothing for a function that is still being measured.
  DenseMap<Operation *, std::optional<uint64_t>> sizes;
  DenseSet<Operation *> called;
};
} // namespace

LogicalResult Inliner::checkCallee(func::CallOp call, func::FuncOp callee,
                                   int depth) {
  auto error = [&] {
    return call.emitOpError("cannot inline '") << call.getCallee() << "', ";
  };
  if (!callee || !callee.getBody().hasOneBlock())
    return error() << "which needs a body of one block";
  if (auto known = sizes.find(callee); known != sizes.end() && !known->second)
    return error() << "which is recursive";
  if (depth == kMaxDepth)
    return error() << "since calls may nest at most " << kMaxDepth << " deep";
  for (ArrayAttr all : {callee.getArgAttrsAttr(), callee.getResAttrsAttr()})
    for (Attribute own :
         all &&callee.isPrivate() ? all.getValue() : ArrayRef<Attribute>())
      for (NamedAttribute attr : cast<DictionaryAttr>(own))
        if (isa_and_present<CKDialect>(attr.getNameDialect()))
          return error() << "whose " << attr.getName()
                         << " would have no effect; move it to the caller";
  return success();
}

FailureOr<uint64_t> Inliner::measure(func::FuncOp function, int depth) {
  if (std::optional<uint64_t> known = sizes[function])
    return *known;
  uint64_t size = 0;
  WalkResult result = function.walk([&](Operation *op) -> WalkResult {
    ++size;
    auto call = dyn_cast<func::CallOp>(op);
    if (!call)
      return success();
    auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
    if (failed(checkCallee(call, callee, depth)))
      return failure();
    called.insert(callee);
    FailureOr<uint64_t> inner = measure(callee, depth + 1);
    if (failed(inner))
      return failure();
    size += *inner;
    if (size > kMaxOps)
      return call.emitOpError("makes its function longer than ")
             << kMaxOps << " ops, which is the limit";
    return success();
  });
  if (result.wasInterrupted())
    return failure();
  sizes[function] = size;
  return size;
}

void Inliner::inlineCalls(func::FuncOp function) {
  function.walk([&](func::CallOp call) {
    auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
    inlineCalls(callee);
    IRMapping mapping;
    mapping.map(callee.getArguments(), call.getOperands());
    OpBuilder b(call);
    for (Operation &op : callee.front().without_terminator())
      b.clone(op, mapping)
          ->setLoc(CallSiteLoc::get(op.getLoc(), call.getLoc()));
    for (auto [result, returned] : llvm::zip_equal(
             call.getResults(), callee.front().back().getOperands()))
      result.replaceAllUsesWith(mapping.lookup(returned));
    call.erase();
  });
}

LogicalResult ck::inlineCalls(ModuleOp module) {
  Inliner inliner(module);
  auto functions = llvm::to_vector(module.getOps<func::FuncOp>());
  for (func::FuncOp function : functions)
    if (failed(inliner.measure(function)))
      return failure();
  for (func::FuncOp function : functions)
    inliner.inlineCalls(function);
  for (func::FuncOp function : functions)
    if (inliner.isHelper(function))
      function.erase();
  return success();
}

namespace {
struct InlineCalls : ck::impl::InlineCallsPassBase<InlineCalls> {
  void runOnOperation() override {
    if (failed(ck::inlineCalls(getOperation())))
      signalPassFailure();
  }
};
} // namespace
