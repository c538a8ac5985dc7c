//===- IREE.cpp - Our kernels as IREE's dispatches ------------------------===//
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

#include "CK/Target/IREE.h"

#include "CK/Compiler.h"
#include "CK/Conversion/Embedding.h"
#include "CK/Dialect/CK/IR/CK.h"
#include "CK/Dialect/CK/Transforms/Passes.h"
#include "CK/Dialect/CK/Utils/ModuleTarget.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Plan/Utils/HostCode.h"
#include "CK/Dialect/Plan/Utils/Int.h"
#include "Outline.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tensor/Utils/Utils.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/DialectConversion.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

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

/// The one `hal.executable.source`, with an export for each kernel.
class Executable {
public:
  Executable(ModuleOp model, ArrayRef<char> code);

  SymbolRefAttr addExport(plan::LaunchOp launch, ArrayRef<Contents *> bindings);

private:
  ImplicitLocOpBuilder b;
  StringAttr name;
  int64_t count = 0;
};
} // namespace

Executable::Executable(ModuleOp model, ArrayRef<char> code)
    : b(model.getLoc(), model.getContext()) {
  std::string objects = llvm::formatv(
      R"(executable.objects<{{#hal.executable.target<"rocm", "rocm-hsaco-fb"> = )"
      R"([#hal.executable.object<{{path = "ck.hsaco", data = dense<"0x{0}"> : )"
      R"(vector<{1}xi8>}>]}>)",
      llvm::toHex(llvm::toStringRef(code)), code.size());
  std::string symbol = "ck_kernels";
  while (model.lookupSymbol(symbol))
    symbol += '_';
  name = b.getStringAttr(symbol);
  b.setInsertionPointToStart(model.getBody());
  Operation *source = create(b, "hal.executable.source", {}, {},
                             {{"sym_name", name},
                              {"sym_visibility", b.getStringAttr("private")},
                              {"objects", getHalAttr(b, objects)}},
                             /*regions=*/1);
  b.createBlock(&source->getRegion(0));
  b.setInsertionPoint(create(b, "hal.executable.source_end", {}));
}

SymbolRefAttr Executable::addExport(plan::LaunchOp launch,
                                    ArrayRef<Contents *> bindings) {
  std::string layout = llvm::formatv(
      "pipeline.layout<constants = {0}, bindings = [{1}]>",
      launch.getArguments().size() - bindings.size(),
      llvm::join(
          llvm::map_range(
              bindings,
              [](Contents *contents) -> StringRef {
                return contents->isWritable
                           ? "#hal.pipeline.binding<storage_buffer>"
                           : "#hal.pipeline.binding<storage_buffer, ReadOnly>";
              }),
          ", "));
  StringAttr kernel = launch.getKernel().getLeafReference();
  Operation *op = create(
      b, "hal.executable.export", {}, {},
      {{"sym_name", kernel},
       {"ordinal", b.getIndexAttr(count++)},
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
  return SymbolRefAttr::get(name, FlatSymbolRefAttr::get(kernel));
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
        return {arith::ConstantOp::create(b, op.getValue()), {}, false};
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
  size_t pointers = llvm::count_if(op.getArguments(), isBuffer);
  size_t words = op.getArguments().size() - pointers;
  if (pointers > kMaxBindings || words > kMaxConstants)
    return op.emitError("IREE passes a kernel at most ")
           << kMaxBindings << " tensors and " << kMaxConstants
           << " words, but this needs " << pointers << " and " << words;

  // IREE skips a dispatch whose grid is empty.
  Int runs(b, op.getCondition());
  SmallVector<Value> operands = {
      select(runs, Int(b, op.getGridX()), 0, b.getIndexType()).getIndex(b),
      op.getGridY(), op.getGridZ()};
  SmallVector<Contents *> bindings;
  SmallVector<Value> extents, resultExtents;
  SmallVector<Type> types;
  SmallVector<int64_t> tied;
  for (auto [position, buffer] :
       llvm::enumerate(op.getArguments().take_front(pointers))) {
    Contents *contents = bindings.emplace_back(&buffers.find(buffer)->second);
    operands.push_back(contents->tensor);
    extents.append(contents->dynamicExtents);
    if (contents->isWritable) {
      tied.push_back(position);
      types.push_back(contents->tensor.getType());
      resultExtents.append(contents->dynamicExtents);
    }
  }
  llvm::append_range(operands, op.getArguments().drop_front(pointers));
  operands.append(extents);
  operands.append(resultExtents);

  Operation *dispatch = create(
      b, "flow.dispatch", operands, types,
      {{"entry_points", b.getArrayAttr(executable.addExport(op, bindings))},
       {"tied_operands", b.getIndexArrayAttr(tied)},
       {"operandSegmentSizes",
        b.getDenseI32ArrayAttr({3, int32_t(pointers + words),
                                int32_t(extents.size()),
                                int32_t(resultExtents.size())})}});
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
    } else if (isa<plan::OffsetOp>(op)) {
      return emitError(op->getLoc(), "IREE binds whole tensors, but this op "
                                     "reads or writes a slice of one");
    } else if (!isa<plan::TensorOp>(op)) {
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

/// Refuses what IREE would lay out otherwise than our kernels expect.
static LogicalResult checkSignature(func::FuncOp function) {
  auto isF64 = [](Type type) { return getElementTypeOrSelf(type).isF64(); };
  if (llvm::any_of(function.getArgumentTypes(), isF64) ||
      llvm::any_of(function.getResultTypes(), isF64))
    return emitError(
        function.getLoc(),
        "IREE turns f64 into f32, so no ck op for it may take or give one");
  return success();
}

static LogicalResult replaceByDispatches(ModuleOp model, const TargetId &id) {
  OwningOpRef<ModuleOp> programs = outlinePrograms(model);
  auto functions = llvm::to_vector(programs->getOps<func::FuncOp>());
  if (functions.empty())
    return success();
  for (func::FuncOp function : functions)
    if (failed(checkSignature(function)))
      return failure();
  FailureOr<SmallVector<char, 0>> code = compile(*programs, id.str());
  if (failed(code))
    return failure();

  Executable executable(model, *code);
  for (func::FuncOp function : functions) {
    if (failed(plan::expandToHostCode(function, id.target->numCUs)) ||
        failed(FunctionTranslator(function, executable).translate()))
      return failure();
    function->moveBefore(model.getBody(), model.end());
  }
  return success();
}

/// TOSA's unsigned tensors reach linalg through casts that IREE refuses. As
/// IREE does with TOSA, this makes such a model signless.
static void dropSignedness(ModuleOp model) {
  SmallVector<UnrealizedConversionCastOp> casts;
  model.walk([&](UnrealizedConversionCastOp op) { casts.push_back(op); });
  if (casts.empty())
    return;
  AttrTypeReplacer replacer;
  replacer.addReplacement(
      [](IntegerType type) { return getSignlessType(type); });
  replacer.addReplacement([](DenseIntElementsAttr value) {
    return std::pair<Attribute, WalkResult>(
        value.bitcast(getSignlessType(value.getElementType())),
        WalkResult::skip());
  });
  replacer.recursivelyReplaceElementsIn(model, /*replaceAttrs=*/true,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
  reconcileUnrealizedCasts(casts);
}

LogicalResult ck::translateToIREE(ModuleOp model, StringRef target,
                                  bool remarks) {
  MLIRContext *context = model.getContext();
  context->allowUnregisteredDialects();
  context->loadDialect<cf::ControlFlowDialect, func::FuncDialect,
                       scf::SCFDialect, tensor::TensorDialect>();
  PassManager passes(model->getName());
  passes.addPass(createSetTargetPass({target.str()}));
  passes.addPass(createLowerTosaPass());
  passes.addPass(createConvertLinalgToCKPass(
      {remarks, /*complete=*/false, /*f64=*/false}));
  if (failed(passes.run(model)))
    return failure();
  TargetId id = *getTargetId(model);
  if (id.target->has(Feature::Ptx))
    return emitError(model.getLoc(),
                     "dispatches for IREE need an AMD target, but this is ")
           << id.target->name;
  model->removeAttr(CKDialect::kTargetAttrName);

  if (failed(replaceByDispatches(model, id)))
    return failure();
  dropSignedness(model);
  return success();
}
