//===- CKToGPU.cpp - A host program in upstream's ops ---------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Conversion/Embedding.h"
#include "CK/Dialect/CK/IR/CK.h"
#include "CK/Dialect/CK/Utils/HostBlocks.h"
#include "CK/Dialect/CK/Utils/ModuleTarget.h"
#include "CK/Dialect/Plan/Utils/Buffers.h"
#include "CK/Dialect/Plan/Utils/HostCode.h"
#include "CK/Dialect/Plan/Utils/Int.h"
#include "CK/Target/Translation.h"
#include "TensorMaps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::ck {
#define GEN_PASS_DEF_CONVERTCKTOGPUPASS
#include "CK/Conversion/Embedding.h.inc"
} // namespace mlir::ck

using namespace mlir;
using namespace mlir::ck;

static MemRefType getMemRefType(Type type, Attribute layout = {}) {
  auto tensor = cast<ShapedType>(type);
  return MemRefType::get(tensor.getShape(), tensor.getElementType(),
                         cast_if_present<MemRefLayoutAttrInterface>(layout));
}

namespace {
class FunctionConverter {
public:
  FunctionConverter(func::FuncOp function, SymbolTable &symbols)
      : function(function), symbols(symbols), b(function.getLoc(), function) {}

  void convert();

private:
  void convertSignature();
  Value allocate(MemRefType type, ValueRange extents);
  Value upload(plan::ConstantOp op);
  Int getAddress(Value memref) {
    return {b, memref::ExtractAlignedPointerAsIndexOp::create(b, memref)};
  }
  void checkExtents(unsigned index, plan::TensorOp result);
  Int getAlignment(Value buffer);
  void launch(plan::LaunchOp op);
  void convertOps(Block &block);

  func::FuncOp function;
  SymbolTable &symbols;
  ImplicitLocOpBuilder b;
  SmallVector<Value> results, allocations;
  SmallVector<IntegerAttr> aliases;
  DenseMap<Value, Value> memrefs;
};
} // namespace

void FunctionConverter::convertSignature() {
  Block &block = function.front();
  for (BlockArgument argument : block.getArguments()) {
    Attribute layout = function.removeArgAttr(argument.getArgNumber(),
                                              CKDialect::kLayoutAttrName);
    if (isa<TensorType>(argument.getType()))
      argument.setType(getMemRefType(argument.getType(), layout));
  }
  for (auto [index, type] : llvm::enumerate(function.getResultTypes()))
    results.push_back(block.addArgument(
        getMemRefType(
            type, function.getResultAttr(index, CKDialect::kLayoutAttrName)),
        function.getLoc()));
  SmallVector<DictionaryAttr> attributes;
  function.getAllArgAttrs(attributes);
  attributes.resize(block.getNumArguments());
  function.setType(b.getFunctionType(block.getArgumentTypes(), {}));
  function.setAllArgAttrs(attributes);
  function.removeResAttrsAttr();
}

Value FunctionConverter::allocate(MemRefType type, ValueRange extents) {
  return allocations.emplace_back(
      gpu::AllocOp::create(b, type, /*asyncToken=*/Type(),
                           /*asyncDependencies=*/ValueRange(), extents,
                           /*symbolOperands=*/ValueRange())
          .getMemref());
}

/// Upstream has no way to name a global of a binary.
Value FunctionConverter::upload(plan::ConstantOp op) {
  MemRefType type = getMemRefType(op.getValue().getType());
  OpBuilder detached(b.getContext());
  StringAttr name = symbols.insert(memref::GlobalOp::create(
      detached, op.getLoc(), "constant", b.getStringAttr("private"), type,
      op.getValue(), /*constant=*/true, /*alignment=*/nullptr));
  Value copy = allocate(type, {});
  gpu::MemcpyOp::create(b, /*asyncToken=*/Type(),
                        /*asyncDependencies=*/ValueRange(), copy,
                        memref::GetGlobalOp::create(b, type, name));
  return copy;
}

void FunctionConverter::checkExtents(unsigned index, plan::TensorOp result) {
  for (auto [axis, extent] : llvm::enumerate(result.getExtents())) {
    if (!result.getType().isDynamicDim(axis))
      continue;
    Int given(b, memref::DimOp::create(b, results[index], axis));
    cf::AssertOp::create(b, isEqual(given, Int(b, extent)).getBool(b),
                         ("result " + Twine(index) +
                          " has the wrong extent along axis " + Twine(axis))
                             .str());
  }
}

/// What the program allocates itself has the greatest alignment.
Int FunctionConverter::getAlignment(Value buffer) {
  constexpr int64_t kGreatest = 256;
  Value base = plan::getBase(buffer);
  Int bits = plan::getByteOffset(b, buffer);
  if (isa<plan::ArgumentOp, plan::ResultOp>(base.getDefiningOp()))
    bits = bits + getAddress(memrefs.at(base));
  bits = bits | kGreatest;
  return bits & (0 - bits);
}

void FunctionConverter::launch(plan::LaunchOp op) {
  if (!Int(b, op.getCondition()).is(1))
    b.setInsertionPointToStart(
        scf::IfOp::create(b, op.getCondition()).thenBlock());
  // A memref would be passed as a descriptor, unless its shape is static.
  auto getPointer = [&](Value buffer) {
    Int base = getAddress(memrefs.at(plan::getBase(buffer)));
    return (base + plan::getByteOffset(b, buffer)).get(b, b.getI64Type());
  };
  auto arguments = llvm::map_to_vector(op.getArguments(), [&](Value argument) {
    if (auto map = argument.getDefiningOp<plan::TensorMapOp>())
      return encodeTensorMap(b, map, getPointer(map.getBuffer()), symbols);
    return isa<plan::BufferType>(argument.getType()) ? getPointer(argument)
                                                     : argument;
  });
  Value one = Int(1).getIndex(b), threads = Int(op.getThreads()).getIndex(b);
  gpu::LaunchFuncOp::create(
      b, op.getKernel(),
      gpu::KernelDim3{op.getGridX(), op.getGridY(), op.getGridZ()},
      gpu::KernelDim3{threads, one, one},
      op.getShared() ? Int(op.getShared()).get(b, b.getI32Type()) : nullptr,
      arguments);
}

void FunctionConverter::convert() {
  for (unsigned index : llvm::seq(function.getNumResults()))
    aliases.push_back(function.getResultAttrOfType<IntegerAttr>(
        index, CKDialect::kAliasAttrName));
  convertSignature();
  Operation *end = function.front().getTerminator();
  b.setInsertionPoint(end);
  for (auto [index, tensor] : llvm::enumerate(end->getOperands()))
    checkExtents(index, tensor.getDefiningOp<plan::TensorOp>());
  end->setOperands({});
  convertOps(function.front());
}

void FunctionConverter::convertOps(Block &block) {
  // All checks of a block come before anything happens in it.
  Operation *end = block.getTerminator();
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block)))
    if (isa<plan::LaunchOp, scf::ForOp>(op))
      op->moveBefore(end);
  Operation *start = end;
  while (isa_and_present<plan::LaunchOp, scf::ForOp>(start->getPrevNode()))
    start = start->getPrevNode();

  size_t inherited = allocations.size();
  SmallVector<Operation *> replaced;
  auto ops = llvm::to_vector(llvm::make_pointer_range(block));
  for (Operation &op : llvm::make_pointee_range(ops)) {
    b.setLoc(op.getLoc());
    b.setInsertionPoint(isa<plan::ConstantOp, plan::WorkspaceOp>(op) ? start
                                                                     : &op);
    if (isa<tensor::DimOp>(op) || isa<plan::PlanDialect>(op.getDialect()))
      replaced.push_back(&op);
    TypeSwitch<Operation *>(&op)
        .Case([&](tensor::DimOp dim) {
          op.replaceAllUsesWith(
              memref::DimOp::create(b, op.getOperand(0), op.getOperand(1)));
        })
        .Case([&](plan::ArgumentOp argument) {
          memrefs[argument] = block.getArgument(argument.getIndex());
        })
        .Case([&](plan::ResultOp result) {
          memrefs[result] = results[result.getIndex()];
        })
        .Case([&](plan::ConstantOp constant) {
          memrefs[constant] = upload(constant);
        })
        .Case([&](plan::WorkspaceOp range) {
          memrefs[range] =
              allocate(MemRefType::get(ShapedType::kDynamic, b.getI8Type()),
                       range.getSize());
        })
        .Case([&](plan::StrideOp stride) {
          auto metadata = memref::ExtractStridedMetadataOp::create(
              b, memrefs.at(stride.getBuffer()));
          stride.replaceAllUsesWith(metadata.getStrides()[stride.getAxis()]);
        })
        .Case([&](plan::InPlaceOp test) {
          Value argument = block.getArgument(
              aliases[test.getIndex()].getValue().getZExtValue());
          Int address = getAddress(argument);
          test.replaceAllUsesWith(
              isEqual(address, getAddress(results[test.getIndex()]))
                  .getBool(b));
        })
        .Case([&](plan::AlignmentOp alignment) {
          alignment.replaceAllUsesWith(
              getAlignment(alignment.getBuffer()).getIndex(b));
        })
        .Case([&](scf::ForOp loop) { convertOps(*loop.getBody()); })
        .Case([&](plan::LaunchOp launch) { this->launch(launch); });
  }

  b.setInsertionPoint(end);
  while (allocations.size() > inherited)
    gpu::DeallocOp::create(b, /*asyncToken=*/Type(),
                           /*asyncDependencies=*/ValueRange(),
                           allocations.pop_back_val());
  for (Operation *op : llvm::reverse(replaced))
    op->erase();
}

namespace {
struct ConvertCKToGPU : ck::impl::ConvertCKToGPUPassBase<ConvertCKToGPU> {
  void runOnOperation() override {
    if (failed(convert(getOperation())))
      signalPassFailure();
  }

  static LogicalResult convert(ModuleOp module) {
    FailureOr<TargetId> id = getTargetId(module);
    if (failed(id))
      return failure();
    const Target &target = *id->target;
    FailureOr<SmallVector<char, 0>> code =
        translate(module, OutputFormat::Hsaco);
    if (failed(code))
      return failure();

    SymbolTable symbols(module);
    for (auto function : llvm::to_vector(module.getOps<func::FuncOp>())) {
      if (function.isExternal())
        continue;
      if (!SymbolTable::symbolKnownUseEmpty(function, module))
        return function.emitError("is called, but its signature must change");
      plan::expandToHostCode(function, target.numCUs);
      FunctionConverter(function, symbols).convert();
    }

    gpu::GPUModuleOp kernels = *module.getOps<gpu::GPUModuleOp>().begin();
    OpBuilder b(kernels);
    StringAttr bytes = b.getStringAttr(llvm::toStringRef(*code));
    auto object =
        target.has(Feature::Ptx)
            ? gpu::ObjectAttr::get(
                  NVVM::NVVMTargetAttr::get(b.getContext(), /*optLevel=*/3,
                                            "nvptx64-nvidia-cuda", target.name),
                  gpu::CompilationTarget::Assembly, bytes,
                  b.getDictionaryAttr({{"O", b.getI32IntegerAttr(4)}}))
            : gpu::ObjectAttr::get(
                  ROCDL::ROCDLTargetAttr::get(b.getContext(), /*optLevel=*/2,
                                              "amdgcn-amd-amdhsa", target.name),
                  gpu::CompilationTarget::Binary, bytes);
    gpu::BinaryOp::create(b, kernels.getLoc(), kernels.getName(),
                          /*offloadingHandler=*/nullptr,
                          b.getArrayAttr(object));
    kernels.erase();
    module->removeAttr(CKDialect::kTargetAttrName);
    module->setAttr(gpu::GPUDialect::getContainerModuleAttrName(),
                    b.getUnitAttr());
    return success();
  }
};
} // namespace
