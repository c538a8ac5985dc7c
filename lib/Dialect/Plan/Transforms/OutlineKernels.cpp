//===- OutlineKernels.cpp - Kernels to functions --------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/HostBlocks.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Plan/IR/Plan.h"
#include "CK/Dialect/Plan/Transforms/Passes.h"
#include "CK/Dialect/Plan/Utils/Int.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::ck::plan {
#define GEN_PASS_DEF_OUTLINEKERNELSPASS
#include "CK/Dialect/Plan/Transforms/Passes.h.inc"
} // namespace mlir::ck::plan

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::plan;

/// Whether a kernel computes the results of `op` itself. A plan has only
/// arithmetic on indices.
static bool belongsInKernel(Operation *op) {
  if (!op || !llvm::is_contained({"arith", "math"},
                                 op->getName().getDialectNamespace()))
    return false;
  if (op->hasTrait<OpTrait::ConstantLike>())
    return true;
  // An integer of an odd width cannot be an argument.
  Type type = op->getResult(0).getType();
  return !type.isIndex() &&
         (!isSupportedElementType(type) ||
          llvm::none_of(op->getOperandTypes(), llvm::IsaPred<IndexType>));
}

/// Copies into `kernel` what belongs there, and returns what it still uses from
/// outside, in the order of a launch's arguments.
static SmallVector<Value> sinkAndCapture(KernelOp kernel) {
  Region &region = kernel.getBodyRegion();
  llvm::SetVector<Value> used, captured;
  getUsedValuesDefinedAbove(region, used);

  auto b = OpBuilder::atBlockBegin(kernel.getBody());
  IRMapping copies;
  auto visit = [&](auto &self, Value value) -> void {
    Operation *op = value.getDefiningOp();
    if (!belongsInKernel(op)) {
      captured.insert(value);
    } else if (!copies.contains(value)) {
      for (Value operand : op->getOperands())
        self(self, operand);
      b.clone(*op, copies);
    }
  };
  for (Value value : used)
    visit(visit, value);
  for (Value value : used)
    if (Value copy = copies.lookupOrNull(value))
      replaceAllUsesInRegionWith(value, copy, region);

  SmallVector<Value> arguments, buffers, scalars;
  for (Value value : captured)
    (isa<TensorMapType>(value.getType()) ? arguments
     : isa<BufferType>(value.getType())  ? buffers
                                         : scalars)
        .push_back(value);
  arguments.append(buffers);
  arguments.append(scalars);
  return arguments;
}

/// The scalar of `type` that `words` spell.
static Value joinWords(ImplicitLocOpBuilder &b, ValueRange words, Type type) {
  Int bits(b, words[0]);
  if (words.size() == 2) {
    Int low(b, arith::ExtUIOp::create(b, b.getI64Type(), words[0]));
    bits = low | (Int(b, words[1]).castTo(b.getI64Type()) << 32);
  }
  if (!type.isFloat())
    return bits.get(b, type);
  return arith::BitcastOp::create(
      b, type, bits.get(b, b.getIntegerType(type.getIntOrFloatBitWidth())));
}

/// A name that assemblers, linkers and loaders all take.
static std::string getKernelName(StringRef function, unsigned number) {
  std::string name = function.empty() || llvm::isDigit(function[0]) ? "_" : "";
  for (char c : function)
    name += llvm::isAlnum(c) ? c : '_';
  return name + "_" + std::to_string(number);
}

static LogicalResult outline(KernelOp kernel, StringRef name,
                             SymbolTable &kernels) {
  SmallVector<Value> arguments = sinkAndCapture(kernel);
  ImplicitLocOpBuilder b(kernel.getLoc(), kernel.getContext());
  SmallVector<Type> types;
  for (Type type : ValueRange(arguments).getTypes()) {
    if (isa<BufferType, TensorMapType>(type))
      types.push_back(type);
    else if (type.isIndex() || isSupportedElementType(type))
      types.append(getWordCount(type), b.getI32Type());
    else
      return kernel.emitError("a kernel cannot take an argument of ") << type;
  }

  auto function = gpu::GPUFuncOp::create(b, name, b.getFunctionType(types, {}));
  function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), b.getUnitAttr());
  function.setKnownBlockSize({{int32_t(kernel.getThreads()), 1, 1}});
  if (kernel.getAccumulators() != 0)
    function->setAttr(KernelOp::kAccumulatorsAttrName,
                      kernel.getAccumulatorsAttr());
  if (kernel.getRegisters() != 0)
    function->setAttr(KernelOp::kRegistersAttrName, kernel.getRegistersAttr());
  if (kernel.getCluster() != 1)
    function->setAttr(KernelOp::kClusterAttrName, kernel.getClusterAttr());
  StringAttr symbol = kernels.insert(function);

  Block &body = function.front();
  b.setInsertionPointToStart(&body);
  ValueRange parameters = body.getArguments();
  for (Value argument : arguments) {
    Type type = argument.getType();
    bool isPointer = isa<BufferType, TensorMapType>(type);
    unsigned count = isPointer ? 1 : getWordCount(type);
    Value inside = isPointer ? parameters.front()
                             : joinWords(b, parameters.take_front(count), type);
    replaceAllUsesInRegionWith(argument, inside, kernel.getBodyRegion());
    parameters = parameters.drop_front(count);
  }
  body.getOperations().splice(body.end(), kernel.getBody()->getOperations());
  gpu::ReturnOp::create(b);

  b.setInsertionPoint(kernel);
  LaunchOp::create(
      b,
      SymbolRefAttr::get(SymbolTable::getSymbolName(kernels.getOp()),
                         FlatSymbolRefAttr::get(symbol)),
      kernel.getCondition(), kernel.getGridX(), kernel.getGridY(),
      kernel.getGridZ(), kernel.getThreads(), arguments, kernel.getShared());
  kernel.erase();
  return success();
}

namespace {
struct OutlineKernels : plan::impl::OutlineKernelsPassBase<OutlineKernels> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (module.getOps<gpu::GPUModuleOp>().empty()) {
      OpBuilder b(module.getContext());
      SymbolTable(module).insert(
          gpu::GPUModuleOp::create(b, module.getLoc(), "kernels"));
    }
    SymbolTable kernels(*module.getOps<gpu::GPUModuleOp>().begin());
    for (auto function : module.getOps<func::FuncOp>()) {
      unsigned count = 0;
      for (auto kernel : getHostOps<KernelOp>(function))
        if (failed(outline(kernel, getKernelName(function.getName(), count++),
                           kernels)))
          return signalPassFailure();
    }
  }
};
} // namespace
