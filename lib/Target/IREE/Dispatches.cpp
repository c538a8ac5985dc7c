//===- Dispatches.cpp - Our kernels as IREE's dispatches ------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// IREE's ops are written in the generic form, which has changed less between
// its releases than their own syntax has.
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ModuleTarget.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Plan/Utils/Buffers.h"
#include "CK/Dialect/Plan/Utils/HostCode.h"
#include "CK/Target/AMDGPU.h"
#include "Programs.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Tensor/Utils/Utils.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

#include <map>

using namespace mlir;
using namespace mlir::ck;

/// The limits of IREE's HIP driver.
constexpr size_t kMaxBindings = 16, kMaxConstants = 64;

static Attribute getHalAttr(Builder &b, StringRef text) {
  return OpaqueAttr::get(b.getStringAttr("hal"), text, b.getNoneType());
}

static Operation *create(ImplicitLocOpBuilder &b, StringRef name,
                         ValueRange operands, TypeRange types = {},
                         ArrayRef<NamedAttribute> attributes = {},
                         unsigned regions = 0) {
  OperationState state(b.getLoc(), name, operands, types, attributes);
  for ([[maybe_unused]] unsigned region : llvm::seq(regions))
    state.addRegion();
  return b.OpBuilder::create(state);
}

namespace {
/// A buffer's present contents. A dispatch that may write it gives new ones.
struct Contents {
  Value tensor;
  SmallVector<Value> dynamicExtents;
  bool isWritable;
};

/// What a kernel's pointer is: a binding, perhaps with an offset.
struct Pointer {
  auto operator<=>(const Pointer &) const = default;

  unsigned binding;
  bool hasOffset, isWritable;
};

/// The one `hal.executable.source`. It exports a kernel once for each way in
/// which launches bind its pointers.
class Executable {
public:
  /// Takes the kernels out of `kernels`, which gets the exported ones.
  Executable(ModuleOp model, gpu::GPUModuleOp kernels);

  /// `words` counts the scalar arguments, with those of the offsets.
  SymbolRefAttr getExport(plan::LaunchOp launch,
                          const std::vector<Pointer> &pointers,
                          ArrayRef<Contents *> bindings, size_t words);
  void addTo(ModuleOp model, ArrayRef<char> code);

private:
  StringAttr addKernel(plan::LaunchOp launch, ArrayRef<Pointer> pointers);

  ImplicitLocOpBuilder b;
  StringAttr name;
  OwningOpRef<Operation *> source;
  SymbolTable kernels;
  llvm::StringMap<OwningOpRef<LLVM::LLVMFuncOp>> originals;
  std::map<std::pair<StringRef, std::vector<Pointer>>, SymbolRefAttr> exports;
};
} // namespace

Executable::Executable(ModuleOp model, gpu::GPUModuleOp module)
    : b(model.getLoc(), model.getContext()), kernels(module) {
  std::string symbol = "ck_kernels";
  while (model.lookupSymbol(symbol))
    symbol += '_';
  name = b.getStringAttr(symbol);
  source = create(
      b, "hal.executable.source", {}, {},
      {{"sym_name", name}, {"sym_visibility", b.getStringAttr("private")}},
      /*regions=*/1);
  b.createBlock(&source->getRegion(0));
  b.setInsertionPoint(create(b, "hal.executable.source_end", {}));
  for (auto kernel : llvm::to_vector(module.getOps<LLVM::LLVMFuncOp>())) {
    if (!kernel->hasAttr(gpu::GPUDialect::getKernelFuncAttrName()))
      continue;
    kernels.remove(kernel);
    kernel->remove();
    originals[kernel.getName()] = kernel;
  }
}

void Executable::addTo(ModuleOp model, ArrayRef<char> code) {
  std::string objects = llvm::formatv(
      R"(executable.objects<{{#hal.executable.target<"rocm", "rocm-hsaco-fb"> = )"
      R"([#hal.executable.object<{{path = "ck.hsaco", data = dense<"0x{0}"> : )"
      R"(vector<{1}xi8>}>]}>)",
      llvm::toHex(llvm::toStringRef(code)), code.size());
  source->setAttr("objects", getHalAttr(b, objects));
  if (!exports.empty())
    model.getBody()->push_front(source.release());
}

/// IREE binds whole tensors, and would copy one that is bound twice. So the
/// kernel gets each tensor once, and adds the offsets itself.
StringAttr Executable::addKernel(plan::LaunchOp launch,
                                 ArrayRef<Pointer> pointers) {
  LLVM::LLVMFuncOp kernel =
      originals[launch.getKernel().getLeafReference()]->clone();
  auto inner =
      ImplicitLocOpBuilder::atBlockBegin(kernel.getLoc(), &kernel.front());
  Type i32 = b.getI32Type(), i64 = b.getI64Type();
  auto addWord = [&]() -> Value {
    return LLVM::ZExtOp::create(inner, i64,
                                kernel.front().addArgument(i32, b.getLoc()));
  };
  auto uses = llvm::map_to_vector(kernel.getArguments(), [](Value argument) {
    return llvm::to_vector(llvm::make_pointer_range(argument.getUses()));
  });
  SmallVector<BlockArgument> bases;
  SmallVector<DictionaryAttr> attributes;
  BitVector isRepeated(pointers.size());
  for (auto [number, pointer] : llvm::enumerate(pointers)) {
    isRepeated[number] = pointer.binding < bases.size();
    if (isRepeated[number]) {
      attributes[pointer.binding] = nullptr;
    } else {
      bases.push_back(kernel.getArgument(number));
      attributes.push_back(kernel.getArgAttrDict(number));
    }
    Value address = bases[pointer.binding];
    if (pointer.hasOffset) {
      Value low = addWord();
      Value high = LLVM::ShlOp::create(
          inner, addWord(), LLVM::ConstantOp::create(inner, i64, 32));
      address =
          LLVM::GEPOp::create(inner, address.getType(), b.getI8Type(), address,
                              ValueRange(LLVM::OrOp::create(inner, low, high)));
    }
    for (OpOperand *use : uses[number])
      use->set(address);
  }
  // The function's own methods for this fail if it returns nothing.
  for (size_t number : llvm::seq(pointers.size(), uses.size()))
    attributes.push_back(kernel.getArgAttrDict(number));
  isRepeated.resize(kernel.front().getNumArguments());
  kernel.front().eraseArguments(isRepeated);
  kernel.setFunctionType(LLVM::LLVMFunctionType::get(
      kernel.getFunctionType().getReturnType(),
      SmallVector<Type>(kernel.front().getArgumentTypes())));
  attributes.resize(kernel.getNumArguments());
  kernel.setAllArgAttrs(attributes);
  return kernels.insert(kernel);
}

SymbolRefAttr Executable::getExport(plan::LaunchOp launch,
                                    const std::vector<Pointer> &pointers,
                                    ArrayRef<Contents *> bindings,
                                    size_t words) {
  SymbolRefAttr &symbol =
      exports[{launch.getKernel().getLeafReference(), pointers}];
  if (symbol)
    return symbol;
  std::string layout = llvm::formatv(
      "pipeline.layout<constants = {0}, bindings = [{1}]>", words,
      llvm::join(
          llvm::map_range(
              bindings,
              [](Contents *contents) -> StringRef {
                return contents->isWritable
                           ? "#hal.pipeline.binding<storage_buffer>"
                           : "#hal.pipeline.binding<storage_buffer, ReadOnly>";
              }),
          ", "));
  StringAttr kernel = addKernel(launch, pointers);
  Operation *op = create(
      b, "hal.executable.export", {}, {},
      {{"sym_name", kernel},
       {"ordinal", b.getIndexAttr(exports.size() - 1)},
       {"layout", getHalAttr(b, layout)},
       {"workgroup_size", b.getIndexArrayAttr({launch.getThreads(), 1, 1})}},
      /*regions=*/2);

  // The workload is the grid.
  OpBuilder::InsertionGuard guard(b);
  Type index = b.getIndexType();
  Type device = OpaqueType::get(b.getStringAttr("hal"), "device");
  Block *grid =
      b.createBlock(&op->getRegion(0), {}, {device, index, index, index},
                    SmallVector<Location>(4, b.getLoc()));
  create(b, "hal.return", grid->getArguments().drop_front());
  return symbol = SymbolRefAttr::get(name, FlatSymbolRefAttr::get(kernel));
}

namespace {
class FunctionTranslator {
public:
  FunctionTranslator(func::FuncOp function, Executable &executable)
      : function(function), executable(executable),
        b(function.getLoc(), function) {}

  LogicalResult translate();

private:
  Contents getContents(Value buffer);
  LogicalResult dispatch(plan::LaunchOp op);

  func::FuncOp function;
  Executable &executable;
  ImplicitLocOpBuilder b;
  DenseMap<Value, Contents> buffers;
};
} // namespace

/// What `buffer` holds before the first dispatch.
Contents FunctionTranslator::getContents(Value buffer) {
  auto createEmpty = [&](Type type, ArrayRef<Value> extents) -> Contents {
    // IREE would merge equal `tensor.empty` ops, and bind one buffer for both.
    return {create(b, "flow.tensor.alloca", extents, type, {})->getResult(0),
            SmallVector<Value>(extents), true};
  };
  return TypeSwitch<Operation *, Contents>(buffer.getDefiningOp())
      .Case([&](plan::ArgumentOp op) -> Contents {
        Value tensor = function.getArgument(op.getIndex());
        return {tensor, tensor::createDynamicDimValues(b, b.getLoc(), tensor),
                false};
      })
      .Case([&](plan::ConstantOp op) -> Contents {
        // IREE's constants have no sign.
        ElementsAttr value = op.getValue();
        Type type = getSignlessType(value.getElementType());
        if (auto blob = dyn_cast<DenseResourceElementsAttr>(value))
          value = DenseResourceElementsAttr::get(blob.getType().clone(type),
                                                 blob.getRawHandle());
        else
          value = cast<DenseElementsAttr>(value).bitcast(type);
        return {arith::ConstantOp::create(b, value), {}, false};
      })
      .Case([&](plan::WorkspaceOp op) {
        // IREE lays out the ranges itself, and binds no empty one.
        return createEmpty(
            RankedTensorType::get(ShapedType::kDynamic, b.getI8Type()),
            max(Int(b, op.getSize()), 1).getIndex(b));
      })
      .Case([&](plan::ResultOp op) {
        auto result = function.front()
                          .getTerminator()
                          ->getOperand(op.getIndex())
                          .getDefiningOp<plan::TensorOp>();
        SmallVector<Value> extents;
        for (auto [axis, extent] : llvm::enumerate(result.getExtents()))
          if (result.getType().isDynamicDim(axis))
            extents.push_back(extent);
        return createEmpty(result.getType(), extents);
      });
}

LogicalResult FunctionTranslator::dispatch(plan::LaunchOp op) {
  auto isBuffer = [](Value value) {
    return isa<plan::BufferType>(value.getType());
  };
  SmallVector<Value> words =
      llvm::filter_to_vector(op.getArguments(), std::not_fn(isBuffer));
  SmallVector<Contents *> bindings;
  std::vector<Pointer> pointers;
  for (Value buffer : llvm::make_filter_range(op.getArguments(), isBuffer)) {
    Contents *contents = &buffers.find(plan::getBase(buffer))->second;
    if (!llvm::is_contained(bindings, contents))
      bindings.push_back(contents);
    Int offset = plan::getByteOffset(b, buffer).castTo(b.getI64Type());
    pointers.push_back(
        {unsigned(llvm::find(bindings, contents) - bindings.begin()),
         !offset.is(0), contents->isWritable});
    if (!offset.is(0))
      words.append({offset.get(b, b.getI32Type()),
                    (offset >> 32).get(b, b.getI32Type())});
  }
  if (bindings.size() > kMaxBindings || words.size() > kMaxConstants)
    return op.emitError("IREE passes a kernel at most ")
           << kMaxBindings << " tensors and " << kMaxConstants
           << " words, but this needs " << bindings.size() << " and "
           << words.size();

  // IREE skips a dispatch whose grid is empty.
  Int runs(b, op.getCondition());
  SmallVector<Value> operands = {
      select(runs, Int(b, op.getGridX()), 0, b.getIndexType()).getIndex(b),
      op.getGridY(), op.getGridZ()};
  SmallVector<Value> extents, resultExtents;
  SmallVector<Type> types;
  SmallVector<int64_t> tied;
  for (auto [position, contents] : llvm::enumerate(bindings)) {
    operands.push_back(contents->tensor);
    extents.append(contents->dynamicExtents);
    if (contents->isWritable) {
      tied.push_back(position);
      types.push_back(contents->tensor.getType());
      resultExtents.append(contents->dynamicExtents);
    }
  }
  operands.append(words);
  operands.append(extents);
  operands.append(resultExtents);

  Operation *dispatch =
      create(b, "flow.dispatch", operands, types,
             {{"entry_points", b.getArrayAttr(executable.getExport(
                                   op, pointers, bindings, words.size()))},
              {"tied_operands", b.getIndexArrayAttr(tied)},
              {"operandSegmentSizes",
               b.getDenseI32ArrayAttr(
                   {3, int32_t(bindings.size() + words.size()),
                    int32_t(extents.size()), int32_t(resultExtents.size())})}});
  for (auto [position, result] : llvm::zip_equal(tied, dispatch->getResults()))
    bindings[position]->tensor = result;
  return success();
}

LogicalResult FunctionTranslator::translate() {
  // All else is arithmetic and checks, which then come before any dispatch.
  Block &block = function.front();
  SmallVector<Operation *> ops;
  for (Operation &op : block)
    if (isa<plan::PlanDialect>(op.getDialect()))
      ops.push_back(&op);
  b.setInsertionPoint(block.getTerminator());
  for (Operation *op : ops) {
    b.setLoc(op->getLoc());
    if (auto launch = dyn_cast<plan::LaunchOp>(op)) {
      if (failed(dispatch(launch)))
        return failure();
    } else if (!isa<plan::OffsetOp, plan::TensorOp>(op)) {
      buffers[op->getResult(0)] = getContents(op->getResult(0));
    }
  }
  for (Operation *op : llvm::reverse(ops)) {
    if (auto result = dyn_cast<plan::TensorOp>(op))
      result.replaceAllUsesWith(buffers.at(result.getBuffer()).tensor);
    op->erase();
  }
  return success();
}

LogicalResult ck::translateToDispatches(ModuleOp functions, ModuleOp model) {
  gpu::GPUModuleOp kernels = *functions.getOps<gpu::GPUModuleOp>().begin();
  Executable executable(model, kernels);
  auto hosts = llvm::to_vector(functions.getOps<func::FuncOp>());
  bool fits = true;
  for (func::FuncOp function : hosts) {
    plan::expandToHostCode(function, getTargetId(functions)->target->numCUs);
    fits &= succeeded(FunctionTranslator(function, executable).translate());
  }
  if (!fits)
    return failure();

  // IREE has the constants and does the launching, so the code object gets an
  // empty plan.
  OwningOpRef<ModuleOp> alone = functions.cloneWithoutRegions();
  ImplicitLocOpBuilder b(functions.getLoc(), functions.getContext());
  Block *body = b.createBlock(&alone->getBodyRegion());
  kernels->moveBefore(body, body->end());
  b.setInsertionPointToStart(
      func::FuncOp::create(b, "none", b.getFunctionType({}, {}))
          .addEntryBlock());
  func::ReturnOp::create(b);
  FailureOr<SmallVector<char, 0>> code =
      translateToAMDGPU(*alone, OutputFormat::Hsaco);
  if (failed(code))
    return failure();
  executable.addTo(model, *code);
  for (func::FuncOp function : hosts) {
    function.setPrivate();
    function->moveBefore(model.getBody(), model.end());
  }
  return success();
}
