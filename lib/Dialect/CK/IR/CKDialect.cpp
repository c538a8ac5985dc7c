//===- CKDialect.cpp - The ck dialect and its attributes ------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/CK.h"

#include "Bytecode.h"
#include "CK/Dialect/CK/IR/BytecodeVersion.h"
#include "CK/Dialect/CK/IR/Indexing.h"
#include "CK/Dialect/CK/IR/Inlining.h"
#include "CK/Dialect/CK/IR/Layers.h"
#include "CK/Dialect/CK/IR/Reductions.h"
#include "CK/Dialect/CK/IR/StrictParsing.h"
#include "Windows.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Interfaces/ViewLikeInterface.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::ck;

void CKDialect::initialize() {
  addStrictOperations<
#define GET_OP_LIST
#include "CK/Dialect/CK/IR/CKOps.cpp.inc"
      >(*this);
  addStrictOperations<
#define GET_OP_LIST
#include "CK/Dialect/CK/IR/Reductions.cpp.inc"
      >(*this);
  addStrictOperations<AttentionOp, AttentionBwdOp, ExpertsOp, GatherOp, GroupOp,
                      RotaryOp, ScanOp, ScatterOp, TopKOp>(*this);
  addAttributes<
#define GET_ATTRDEF_LIST
#include "CK/Dialect/CK/IR/CKAttrs.cpp.inc"
      >();
  addInterfaces<AlwaysInline, BytecodeVersion<kBytecodeVersion>>();
  attachShapeInterfaces();
}

Operation *CKDialect::materializeConstant(OpBuilder &b, Attribute value,
                                          Type type, Location loc) {
  return arith::ConstantOp::materialize(b, value, type, loc);
}

//===----------------------------------------------------------------------===//
// Attributes of functions and modules
//===----------------------------------------------------------------------===//

static LogicalResult verifyLayout(Operation *op, const Twine &subject,
                                  Attribute attr, Type type) {
  auto error = [&] { return op->emitError("'ck.layout' of ") << subject; };
  auto layout = dyn_cast<StridedLayoutAttr>(attr);
  if (!layout)
    return error() << " must be like strided<[?, 1]>, but is " << attr;
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor || tensor.getRank() != std::ssize(layout.getStrides()))
    return error() << " must have one stride per axis, but has "
                   << layout.getStrides().size() << " for " << type;
  if (layout.getOffset() != 0)
    return error() << " must have no offset, but is " << attr;
  for (int64_t stride : layout.getStrides())
    if (ShapedType::isStatic(stride) && stride < 0)
      return error() << " must have no negative stride, but has " << stride;
  return success();
}

/// Checks that no two elements of a result share an address, as far as the
/// static strides tell.
static LogicalResult verifyResultStrides(Operation *op, unsigned index,
                                         ArrayRef<int64_t> strides,
                                         RankedTensorType type) {
  SmallVector<std::pair<int64_t, int64_t>> axes;
  for (auto [stride, extent] : llvm::zip_equal(strides, type.getShape()))
    if (ShapedType::isStatic(stride) && extent > 1)
      axes.emplace_back(stride, extent);
  llvm::sort(axes);
  uint64_t last = 0;
  for (auto [stride, extent] : axes) {
    if (uint64_t(stride) <= last)
      return op->emitError("'ck.layout' of result ")
             << index << " must not overlap itself, but has the stride "
             << stride << " where the faster axes reach offset " << last;
    last = llvm::SaturatingMultiplyAdd<uint64_t>(stride, extent - 1, last);
  }
  return success();
}

static LogicalResult verifyAlias(FunctionOpInterface function, unsigned index,
                                 Attribute attr) {
  auto error = [&] {
    return function.emitError("'ck.alias' of result ") << index;
  };
  auto number = dyn_cast<IntegerAttr>(attr);
  if (!number || number.getValue().uge(function.getNumArguments()))
    return error() << " must number one of the " << function.getNumArguments()
                   << " arguments, but is " << attr;
  unsigned argument = number.getValue().getZExtValue();
  Type resultType = function.getResultTypes()[index];
  Type argumentType = function.getArgumentTypes()[argument];
  if (!isa<RankedTensorType>(resultType) ||
      getElementTypeOrSelf(resultType) != getElementTypeOrSelf(argumentType) ||
      failed(verifyCompatibleShape(resultType, argumentType)))
    return error() << " must name a tensor like " << resultType
                   << ", but argument " << argument << " is " << argumentType;
  for (unsigned other : llvm::seq(index)) {
    auto taken = function.getResultAttrOfType<IntegerAttr>(
        other, CKDialect::kAliasAttrName);
    if (taken && taken.getValue() == argument)
      return error() << " names argument " << argument << ", as result "
                     << other << " does";
  }
  return success();
}

LogicalResult CKDialect::verifyRegionArgAttribute(Operation *op, unsigned,
                                                  unsigned index,
                                                  NamedAttribute attr) {
  auto function = dyn_cast<FunctionOpInterface>(op);
  if (!function || attr.getName() != kLayoutAttrName)
    return op->emitError("an argument takes 'ck.layout', but not ")
           << attr.getName();
  return verifyLayout(op, "argument " + Twine(index), attr.getValue(),
                      function.getArgumentTypes()[index]);
}

LogicalResult CKDialect::verifyRegionResultAttribute(Operation *op, unsigned,
                                                     unsigned index,
                                                     NamedAttribute attr) {
  auto function = dyn_cast<FunctionOpInterface>(op);
  if (function && attr.getName() == kAliasAttrName)
    return verifyAlias(function, index, attr.getValue());
  if (!function || attr.getName() != kLayoutAttrName)
    return op->emitError("a result takes 'ck.layout' and 'ck.alias', but not ")
           << attr.getName();
  Type type = function.getResultTypes()[index];
  if (failed(verifyLayout(op, "result " + Twine(index), attr.getValue(), type)))
    return failure();
  return verifyResultStrides(
      op, index, cast<StridedLayoutAttr>(attr.getValue()).getStrides(),
      cast<RankedTensorType>(type));
}

bool CKDialect::isStrict(Operation *op) {
  return op && (op->hasAttr(kStrictAttrName) || isStrict(op->getParentOp()));
}

LogicalResult CKDialect::verifyOperationAttribute(Operation *op,
                                                  NamedAttribute attr) {
  if (attr.getName() == kStrictAttrName && op->getDialect() != this)
    return isa<UnitAttr>(attr.getValue())
               ? success()
               : op->emitError("'ck.strict' takes no value");
  if (attr.getName() != kTargetAttrName || !isa<ModuleOp>(op))
    return op->emitOpError("does not take the attribute ") << attr.getName();
  if (!isa<StringAttr>(attr.getValue()))
    return op->emitError("'ck.target' must be a string, but is ")
           << attr.getValue();
  return success();
}

//===----------------------------------------------------------------------===//
// ScheduleAttr
//===----------------------------------------------------------------------===//

static FailureOr<SmallVector<int64_t>> parseSizeList(AsmParser &parser) {
  SmallVector<int64_t> sizes;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
        return parser.parseInteger(sizes.emplace_back());
      }))
    return failure();
  return sizes;
}

LogicalResult
ScheduleAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                     ArrayRef<int64_t> tile, ArrayRef<int64_t> waves,
                     std::optional<InstructionKind>,
                     std::optional<int64_t> splitK, bool,
                     std::optional<GridKind> grid, std::optional<int64_t> band,
                     std::optional<CopyKind>, std::optional<int64_t> prefetch,
                     std::optional<int64_t> buffers, std::optional<bool>,
                     std::optional<int64_t> loaders, std::optional<OverlapKind>,
                     std::optional<bool>, ArrayRef<int64_t> cluster) {
  // Far above what any chip holds, and low enough that no product overflows.
  constexpr int64_t kLimit = 65535, kMaxStages = 64, kMaxLoaders = 31;
  auto verifyField = [&](StringRef name, ArrayRef<int64_t> values, size_t count,
                         int64_t least, int64_t most) -> LogicalResult {
    if (!values.empty() && values.size() != count)
      return emitError() << "a schedule's '" << name << "' must have " << count
                         << " entries, but has " << values.size();
    for (int64_t value : values)
      if (value < least || value > most)
        return emitError() << "a schedule's '" << name << "' must be between "
                           << least << " and " << most << ", but has " << value;
    return success();
  };
  auto fits = [&](StringRef name, std::optional<int64_t> value, int64_t least,
                  int64_t most) {
    return !value || succeeded(verifyField(name, *value, 1, least, most));
  };
  if (grid == GridKind::StreamK && splitK)
    return emitError() << "a schedule with 'grid = stream_k' splits the sum "
                          "itself, and takes no 'split_k'";
  return success(succeeded(verifyField("tile", tile, 3, 1, kLimit)) &&
                 succeeded(verifyField("waves", waves, 2, 1, kLimit)) &&
                 succeeded(verifyField("cluster", cluster, 2, 1, kLimit)) &&
                 fits("split_k", splitK, 1, kLimit) &&
                 fits("band", band, 1, kLimit) &&
                 fits("prefetch", prefetch, 1, kMaxStages) &&
                 fits("buffers", buffers, 1, kMaxStages) &&
                 fits("loaders", loaders, 0, kMaxLoaders));
}

//===----------------------------------------------------------------------===//
// What the generated code calls
//===----------------------------------------------------------------------===//

static ParseResult parseTypeTuple(OpAsmParser &parser, ArrayAttr &attr) {
  SmallVector<Type> types;
  if (parser.parseLParen() || parser.parseTypeList(types) ||
      parser.parseRParen())
    return failure();
  attr = parser.getBuilder().getTypeArrayAttr(types);
  return success();
}

static void printTypeTuple(OpAsmPrinter &printer, Operation *, ArrayAttr attr) {
  printer << '(';
  llvm::interleaveComma(attr, printer);
  printer << ')';
}

static ParseResult parseNumbers(OpAsmParser &parser, DenseI64ArrayAttr &attr) {
  return parser.parseCustomAttributeWithFallback(attr, Type());
}

static void printNumbers(OpAsmPrinter &printer, Operation *,
                         DenseI64ArrayAttr attr) {
  printer.printStrippedAttrOrType(attr);
}

#include "CK/Dialect/CK/IR/CKEnums.cpp.inc"
#include "CK/Dialect/CK/IR/CKInterfaces.cpp.inc"
#include "CK/Dialect/CK/IR/CKOpsDialect.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "CK/Dialect/CK/IR/CKAttrs.cpp.inc"

#define GET_OP_CLASSES
#include "CK/Dialect/CK/IR/CKOps.cpp.inc"
