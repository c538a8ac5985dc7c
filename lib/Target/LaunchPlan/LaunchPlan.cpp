//===- LaunchPlan.cpp - The stored form of a launch plan ------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Target/LaunchPlan.h"

#include "CK/Dialect/CK/IR/CK.h"
#include "CK/Dialect/CK/Utils/HostBlocks.h"
#include "CK/Dialect/CK/Utils/ModuleTarget.h"
#include "CK/Dialect/Plan/Utils/Buffers.h"
#include "CK/Dialect/Plan/Utils/HostCode.h"
#include "Values.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace mlir;
using namespace mlir::ck;
namespace json = llvm::json;

constexpr int kMaxArgumentBytes = 4096;

static json::Array getWithUnknowns(ArrayRef<int64_t> numbers) {
  json::Array list;
  for (int64_t number : numbers)
    list.push_back(ShapedType::isDynamic(number) ? json::Value(nullptr)
                                                 : number);
  return list;
}

static json::Object describe(Type type, Attribute layout) {
  json::Object object{{"type", llvm::to_string(getElementTypeOrSelf(type))}};
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    object["shape"] = getWithUnknowns(tensor.getShape());
  if (auto strided = dyn_cast_if_present<StridedLayoutAttr>(layout))
    object["strides"] = getWithUnknowns(strided.getStrides());
  return object;
}

/// The elements of a constant as memory holds them.
static FailureOr<SmallVector<char, 0>> getBytes(plan::ConstantOp op) {
  ElementsAttr value = op.getValue();
  unsigned width = value.getElementType().isIndex()
                       ? 64
                       : value.getElementType().getIntOrFloatBitWidth();
  size_t size = value.getNumElements() * llvm::divideCeil(width, 8);
  ArrayRef<char> raw;
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(value)) {
    if (AsmResourceBlob *blob = resource.getRawHandle().getBlob())
      raw = blob->getData();
  } else if (auto dense = dyn_cast<DenseIntOrFPElementsAttr>(value)) {
    // MLIR packs i1 as bits.
    if (dense.getElementType().isInteger(1))
      return SmallVector<char, 0>(dense.getValues<bool>());
    raw = dense.getRawData();
  }
  // MLIR gives a 4-bit element a byte, but a resource may come packed.
  if (width == 4 && isa<DenseResourceElementsAttr>(value) &&
      raw.size() == llvm::divideCeil(size, 2))
    return SmallVector<char, 0>(raw);
  if (raw.size() != size)
    return op.emitError("a constant of ")
           << value.getType() << " must be dense or a resource of " << size
           << " bytes, but has " << raw.size();
  if (width != 4)
    return SmallVector<char, 0>(raw);
  SmallVector<char, 0> packed(llvm::divideCeil(size, 2));
  for (auto [i, element] : llvm::enumerate(raw))
    packed[i / 2] |= (element & 0xF) << (i % 2 * 4);
  return packed;
}

namespace {
class FunctionTranslator {
public:
  FunctionTranslator(func::FuncOp function, StoredPlan &stored,
                     DenseMap<Attribute, std::string> &symbols)
      : function(function), stored(stored), symbols(symbols) {}

  FailureOr<json::Object> translate();

private:
  json::Array getAll(ValueRange range);
  FailureOr<json::Object> translatePointer(Value buffer);
  FailureOr<json::Object> translateTensorMap(Value map);
  FailureOr<json::Object> translateLaunch(plan::LaunchOp op);
  /// Gives the checks, the workspace and the launches of a function or a loop.
  FailureOr<json::Object> translateBody(Block &body);
  FailureOr<json::Object> translateLoop(scf::ForOp op);
  FailureOr<json::Array> translateResults();

  func::FuncOp function;
  StoredPlan &stored;
  DenseMap<Attribute, std::string> &symbols;
  PlanValues values;
  /// The keys that each kernel's code gives its launches.
  DenseMap<Attribute, llvm::SmallSetVector<StringRef, 2>> kernelFlags;
};
} // namespace

json::Array FunctionTranslator::getAll(ValueRange range) {
  json::Array numbers;
  for (Value value : range)
    numbers.push_back(values.get(value));
  return numbers;
}

FailureOr<json::Object> FunctionTranslator::translatePointer(Value buffer) {
  int64_t offset = values.getByteOffset(buffer);
  buffer = plan::getBase(buffer);
  json::Object pointer{{"offset", offset}};
  if (auto argument = buffer.getDefiningOp<plan::ArgumentOp>()) {
    pointer["kind"] = "argument";
    pointer["index"] = argument.getIndex();
  } else if (auto result = buffer.getDefiningOp<plan::ResultOp>()) {
    pointer["kind"] = "result";
    pointer["index"] = result.getIndex();
  } else if (auto range = buffer.getDefiningOp<plan::WorkspaceOp>()) {
    pointer["kind"] = "workspace";
    int64_t first = values.get(range.getOffset());
    pointer["offset"] = offset == values.getConstant(0)
                            ? first
                            : values.apply("add", first, offset);
  } else if (auto constant = buffer.getDefiningOp<plan::ConstantOp>()) {
    // No kernel's name has either sign, and PTX allows only the second.
    std::string prefix = getTargetId(function)->target->has(Feature::Ptx)
                             ? "ck$constant$"
                             : "ck.constant.";
    auto [symbol, isNew] = symbols.try_emplace(
        constant.getValue(), prefix + std::to_string(symbols.size()));
    if (isNew) {
      FailureOr<SmallVector<char, 0>> bytes = getBytes(constant);
      if (failed(bytes))
        return failure();
      stored.constants.push_back({symbol->second, std::move(*bytes)});
    }
    pointer["kind"] = "constant";
    pointer["symbol"] = symbol->second;
  } else {
    return emitError(buffer.getLoc(), "this buffer has no place yet; run "
                                      "'ck-assign-workspace' first");
  }
  return pointer;
}

FailureOr<json::Object> FunctionTranslator::translateTensorMap(Value map) {
  auto op = map.getDefiningOp<plan::TensorMapOp>();
  if (!op)
    return emitError(map.getLoc(), "this tensor map has no description");
  FailureOr<json::Object> pointer = translatePointer(op.getBuffer());
  if (failed(pointer))
    return failure();
  return json::Object{
      {"kind", "tensor_map"},
      {"pointer", std::move(*pointer)},
      {"element_bytes", op.getBuffer().getType().getElementBytes()},
      {"extents", getAll(op.getExtents())},
      {"strides", getAll(op.getStrides())},
      {"box", json::Array(op.getBox())},
      {"swizzle", op.getSwizzle()},
      {"steps", json::Array(op.getSteps())},
      {"lower", json::Array(op.getLower())},
      {"upper", json::Array(op.getUpper())}};
}

FailureOr<json::Object> FunctionTranslator::translateLaunch(plan::LaunchOp op) {
  json::Array arguments;
  int bytes = 0;
  for (Value argument : op.getArguments()) {
    bool isMap = isa<plan::TensorMapType>(argument.getType());
    if (isMap || isa<plan::BufferType>(argument.getType())) {
      FailureOr<json::Object> pointer =
          isMap ? translateTensorMap(argument) : translatePointer(argument);
      if (failed(pointer))
        return failure();
      arguments.push_back(std::move(*pointer));
      bytes += isMap ? 128 : 8;
      continue;
    }
    int words = plan::getWordCount(argument.getType());
    // Taking words truncates as well as a cast from an index does.
    if (auto cast = argument.getDefiningOp<arith::IndexCastOp>();
        cast && cast.getIn().getType().isIndex())
      argument = cast.getIn();
    for (int word : llvm::seq(words)) {
      if (auto scalar = dyn_cast<BlockArgument>(argument);
          scalar && scalar.getOwner() == &function.front())
        arguments.push_back(json::Object{{"kind", "scalar"},
                                         {"index", scalar.getArgNumber()},
                                         {"word", word}});
      else
        arguments.push_back(json::Object{{"kind", word ? "i32_high" : "i32"},
                                         {"value", values.get(argument)}});
      bytes += 4;
    }
  }
  if (bytes > kMaxArgumentBytes)
    return op.emitError("a kernel takes at most ")
           << kMaxArgumentBytes << " bytes of arguments, but this needs "
           << bytes;
  json::Object launch{
      {"kernel", op.getKernel().getLeafReference().getValue()},
      {"when", values.get(op.getCondition())},
      {"grid", getAll({op.getGridX(), op.getGridY(), op.getGridZ()})},
      {"block", {op.getThreads(), 1, 1}},
      {"arguments", std::move(arguments)}};
  // A shared kernel has the location of its first use inside that of each.
  Location place = op.getLoc();
  while (auto site = dyn_cast<CallSiteLoc>(place))
    place = site.getCaller();
  if (auto named = place->findInstanceOf<NameLoc>();
      named && json::isUTF8(named.getName()))
    launch["op"] = named.getName().getValue();
  if (op.getShared() != 0)
    launch["shared"] = op.getShared();
  auto [flags, isNew] = kernelFlags.try_emplace(op.getKernel());
  if (Operation *kernel =
          isNew ? SymbolTable::lookupNearestSymbolFrom(op, op.getKernel())
                : nullptr)
    kernel->walk([&](Operation *inner) {
      if (isa<LLVM::AtomicRMWOp, NVVM::GriddepcontrolOp>(inner))
        flags->second.insert(isa<LLVM::AtomicRMWOp>(inner) ? "atomics"
                                                           : "dependent");
    });
  for (StringRef flag : flags->second)
    launch[flag] = 1;
  return launch;
}

FailureOr<json::Array> FunctionTranslator::translateResults() {
  json::Array results;
  Operation *end = function.front().getTerminator();
  for (auto [index, result] : llvm::enumerate(end->getOperands())) {
    auto tensor = result.getDefiningOp<plan::TensorOp>();
    if (!tensor)
      return end->emitError("this program is not lowered; run '--ck-pipeline'");
    json::Object object =
        describe(result.getType(),
                 function.getResultAttr(index, CKDialect::kLayoutAttrName));
    object["shape"] = getAll(tensor.getExtents());
    if (auto alias = function.getResultAttrOfType<IntegerAttr>(
            index, CKDialect::kAliasAttrName))
      object["alias"] = alias.getValue().getZExtValue();
    results.push_back(std::move(object));
  }
  return results;
}

FailureOr<json::Object> FunctionTranslator::translateBody(Block &body) {
  json::Array checks, launches;
  int64_t workspace = values.getConstant(0);
  for (Operation &op : body.without_terminator()) {
    if (auto check = dyn_cast<plan::CheckOp>(op)) {
      checks.push_back(
          json::Object{{"condition", values.get(check.getCondition())},
                       {"message", json::fixUTF8(check.getMessage())},
                       {"values", getAll(check.getValues())}});
    } else if (auto range = dyn_cast<plan::WorkspaceOp>(op)) {
      int64_t offset = values.get(range.getOffset());
      int64_t end = values.apply("add", offset, values.get(range.getSize()));
      workspace = values.apply("max", workspace, end);
    } else if (isa<plan::LaunchOp, scf::ForOp>(op)) {
      FailureOr<json::Object> object =
          isa<scf::ForOp>(op) ? translateLoop(cast<scf::ForOp>(op))
                              : translateLaunch(cast<plan::LaunchOp>(op));
      if (failed(object))
        return failure();
      launches.push_back(std::move(*object));
    } else if (!isMemoryEffectFree(&op) || op.getNumRegions() != 0) {
      return op.emitOpError(
          "is not part of a launch plan; run '--ck-pipeline'");
    }
  }
  return json::Object{{"checks", std::move(checks)},
                      {"workspace", workspace},
                      {"launches", std::move(launches)}};
}

FailureOr<json::Object> FunctionTranslator::translateLoop(scf::ForOp op) {
  if (op.getNumResults() != 0 || !isZeroInteger(op.getLowerBound()) ||
      !isOneInteger(op.getStep()))
    return op.emitOpError("is not part of a launch plan; run '--ck-pipeline'");
  int64_t count = values.get(op.getUpperBound());
  int64_t counter = values.addCounter(op.getInductionVar());
  FailureOr<json::Object> loop = translateBody(*op.getBody());
  if (succeeded(loop)) {
    (*loop)["repeat"] = count;
    (*loop)["values"] = {counter, values.entries.size() - 1};
  }
  return loop;
}

FailureOr<json::Object> FunctionTranslator::translate() {
  if (!json::isUTF8(function.getName()))
    return function.emitError("a function's name must be UTF-8");
  json::Array arguments;
  for (auto [index, type] : llvm::enumerate(function.getArgumentTypes()))
    arguments.push_back(
        describe(type, function.getArgAttr(index, CKDialect::kLayoutAttrName)));

  FailureOr<json::Object> body = translateBody(function.front());
  if (failed(body))
    return failure();
  FailureOr<json::Array> results = translateResults();
  if (failed(results) || values.hasFailed)
    return failure();
  json::Object object = std::move(*body);
  object["name"] = function.getName();
  object["arguments"] = std::move(arguments);
  object["results"] = std::move(*results);
  object["values"] = std::move(values.entries);
  if (function->hasAttr(plan::kComputesSizesAttrName))
    object["computes_sizes"] = true;
  return object;
}

FailureOr<StoredPlan> ck::translateToLaunchPlan(ModuleOp module) {
  FailureOr<TargetId> target = getTargetId(module);
  if (failed(target))
    return failure();
  StoredPlan stored;
  DenseMap<Attribute, std::string> symbols;
  json::Array functions;
  // The earliest version that has all which the plan uses.
  int version = 1;
  for (auto function : module.getOps<func::FuncOp>()) {
    if (function.isExternal())
      continue;
    FailureOr<json::Object> object =
        FunctionTranslator(function, stored, symbols).translate();
    if (failed(object))
      return failure();
    functions.push_back(std::move(*object));
    if (!function.getOps<plan::InPlaceOp>().empty() ||
        !function.getOps<scf::ForOp>().empty())
      version = 2;
  }
  if (functions.empty())
    return emitError(module.getLoc(), "there is no function to compile");
  stored.json = llvm::to_string(
      json::Value(json::Object{{"version", version},
                               {"target", target->str()},
                               {"functions", std::move(functions)}}));
  return stored;
}
