//===- WaveAttrs.cpp - Attributes and types of ck_wave --------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Kernel/IR/AttrSyntax.h"
#include "CK/Dialect/Kernel/IR/Expressions.h"
#include "CK/Dialect/Wave/IR/Wave.h"
#include "CK/Hardware/Targets.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using namespace mlir::ck::wave;

#include "CK/Dialect/Wave/IR/WaveEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "CK/Dialect/Wave/IR/WaveAttrs.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "CK/Dialect/Wave/IR/WaveTypes.cpp.inc"

namespace {
/// Names the attributes that a tile program repeats.
struct Aliases : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(Attribute attr, raw_ostream &os) const override {
    if (!isa<LayoutAttr, WindowAttr>(attr))
      return AliasResult::NoAlias;
    os << (isa<LayoutAttr>(attr) ? "layout" : "window");
    return AliasResult::OverridableAlias;
  }
};
} // namespace

void WaveDialect::registerAttributesAndTypes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "CK/Dialect/Wave/IR/WaveAttrs.cpp.inc"
      >();
  addTypes<SharedType>();
  addInterfaces<Aliases>();
}

LogicalResult WindowAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                 AxisKind rows, AxisKind columns, AxesAttr axes,
                                 ViewAttr view, int width) {
  if (width < 1 || !llvm::isPowerOf2_32(width))
    return emitError() << "a window's width must be a power of two, but is "
                       << width;
  if (rows < AxisKind::M || columns <= rows)
    return emitError() << "a window must be m by n, m by k or n by k";
  for (auto [position, axis] : llvm::enumerate(axes.getAxes()))
    if (!axis.isUniform() && axis.kind != rows && axis.kind != columns &&
        dependsOn(view.getCoordinates(), position))
      return emitError() << "a window's view must not depend on axis "
                         << position << ", which is along neither side";
  return verifyView(axes.getAxes(), view.getCoordinates(), emitError);
}

Attribute LayoutAttr::parse(AsmParser &parser, Type) {
  auto parseDigit = [&](Digit &digit) {
    bool isThread = succeeded(parser.parseOptionalKeyword("thread"));
    digit.owner = isThread ? Digit::Thread : Digit::Register;
    return failure((!isThread && parser.parseKeyword("register")) ||
                   parser.parseInteger(digit.size) || parser.parseColon() ||
                   parser.parseInteger(digit.stride));
  };
  SmallVector<Digit> rows, columns;
  int fragment = 0, firstThread = 0;
  if (parser.parseLess() || parseList(parser, rows, parseDigit) ||
      parser.parseComma() || parseList(parser, columns, parseDigit) ||
      parser.parseComma() || parser.parseKeyword("fragment") ||
      parser.parseInteger(fragment) ||
      (succeeded(parser.parseOptionalKeyword("from")) &&
       parser.parseInteger(firstThread)) ||
      parser.parseGreater())
    return {};
  return getCheckedAttr<LayoutAttr>(parser, ArrayRef(rows), ArrayRef(columns),
                                    fragment, firstThread);
}

void LayoutAttr::print(AsmPrinter &printer) const {
  printer << '<';
  for (ArrayRef<Digit> digits : {getRows(), getColumns()}) {
    printList(printer, digits, [&](Digit digit) {
      printer << (digit.owner == Digit::Thread ? "thread " : "register ")
              << digit.size << ':' << digit.stride;
    });
    printer << ", ";
  }
  printer << "fragment " << getFragment();
  if (getFirstThread() != 0)
    printer << " from " << getFirstThread();
  printer << '>';
}

LogicalResult LayoutAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                 ArrayRef<Digit> rows, ArrayRef<Digit> columns,
                                 int fragment, int firstThread) {
  constexpr int64_t kMaxElements = 1 << 24;
  auto digits = llvm::to_vector(llvm::concat<const Digit>(rows, columns));
  llvm::sort(digits, [](Digit l, Digit r) { return l.stride < r.stride; });
  int64_t elements = 1, registers = 1, threads = 1;
  for (Digit digit : digits) {
    elements *= digit.size;
    if (digit.size < 2 || elements > kMaxElements)
      return emitError() << "a layout's digits must be at least 2 and cover at "
                            "most "
                         << kMaxElements << " elements";
    bool isThread = digit.owner == Digit::Thread;
    if (!isThread && digit.stride == 0)
      continue;
    int64_t &count = isThread ? threads : registers;
    if (isThread ? digit.stride < count || digit.stride % count != 0
                 : digit.stride != count)
      return emitError() << "a layout's digits must not overlap or skip "
                            "registers, but one has weight "
                         << digit.stride << " after " << count;
    count = int64_t(digit.stride) * digit.size;
  }
  if (fragment < 1 || !llvm::isPowerOf2_32(fragment) || registers % fragment)
    return emitError() << "a layout's fragment must be a power of two that "
                          "divides its "
                       << registers << " registers, but is " << fragment;
  if (firstThread < 0 || firstThread + threads > Target::kMaxThreads)
    return emitError() << "a layout's threads must be among the "
                       << Target::kMaxThreads << " of a workgroup, but are "
                       << threads << " from " << firstThread;
  return success();
}

bool wave::isTile(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  auto layout =
      tensor ? dyn_cast_if_present<LayoutAttr>(tensor.getEncoding()) : nullptr;
  return layout && isSupportedElementType(tensor.getElementType()) &&
         tensor.getShape() == ArrayRef<int64_t>{getExtent(layout.getRows()),
                                                getExtent(layout.getColumns())};
}

LogicalResult RolesAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                int consumers, bool, int consumerRegisters,
                                int producerRegisters) {
  if (consumers < 1 || consumerRegisters < producerRegisters ||
      (consumerRegisters == 0) != (producerRegisters == 0))
    return emitError()
           << "roles need a consumer, and no registers or at least as "
              "many for it as for a producer, but have "
           << consumers << " with " << consumerRegisters << " and "
           << producerRegisters;
  return success();
}

LogicalResult PipelineAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                   int prefetch, bool, bool) {
  constexpr int kMaxPrefetch = 64;
  if (prefetch < 1 || prefetch > kMaxPrefetch)
    return emitError() << "a pipeline's prefetch must be from 1 to "
                       << kMaxPrefetch << ", but is " << prefetch;
  return success();
}

LogicalResult OverlapAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                  OverlapKind kind, int waves, int registers,
                                  bool readAhead) {
  if (kind == OverlapKind::None ||
      (readAhead && kind != OverlapKind::Interleave))
    return emitError() << "an overlap must be 'ping_pong', or 'interleave' "
                          "with or without 'read_ahead'";
  if (waves < 1 || registers < 0)
    return emitError() << "an overlap cannot have " << waves << " waves and "
                       << registers << " registers";
  return success();
}

LogicalResult SharedType::verify(function_ref<InFlightDiagnostic()> emitError,
                                 int rows, int columns, Type elementType,
                                 int buffers, int fast, int panel, int padding,
                                 ArrayRef<int> swizzle) {
  // Far above what any chip holds, and low enough that no size overflows.
  constexpr int64_t kMaxElements = 1 << 24;
  if (rows < 1 || columns < 1 || !isSupportedElementType(elementType) ||
      int64_t(rows) * columns > kMaxElements)
    return emitError() << "a shared tile cannot be " << rows << " by "
                       << columns << " of " << elementType;
  if (buffers < 1 || (fast != 0 && fast != 1) || panel < 1 ||
      (fast ? columns : rows) % panel != 0)
    return emitError() << "a shared tile needs a buffer, and a side 0 or 1 "
                          "that its panels divide";
  // What tensor DMA can pad with.
  constexpr int kMaxPaddingBytes = 512;
  int64_t gap = int64_t(padding) * plan::getStorageBytes(elementType);
  if (gap < 0 || gap > kMaxPaddingBytes || gap % Target::kAccessBytes != 0 ||
      (gap != 0 && !swizzle.empty()))
    return emitError() << "padding must be a multiple of 16 bytes up to "
                       << kMaxPaddingBytes << ", without a swizzle, but is "
                       << gap;
  for (auto [bit, mask] : llvm::enumerate(swizzle))
    if (bit > 30 || mask < 0 || mask >= (1 << bit) ||
        mask % Target::kAccessBytes != 0)
      return emitError()
             << "swizzle entry " << bit
             << " must be a multiple of 16 below its own bit, but is " << mask;
  return success();
}
