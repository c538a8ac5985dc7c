//===- KernelAttrs.cpp - Attributes of ck_kernel --------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Kernel/IR/AttrSyntax.h"
#include "CK/Dialect/Kernel/IR/Expressions.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;

#include "CK/Dialect/Kernel/IR/KernelEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "CK/Dialect/Kernel/IR/KernelAttrs.cpp.inc"

void KernelDialect::registerAttributes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "CK/Dialect/Kernel/IR/KernelAttrs.cpp.inc"
      >();
}

namespace {
/// Parses affine expressions that no map declares the variables of.
class ExpressionParser {
public:
  explicit ExpressionParser(AsmParser &parser) : parser(parser) {
    Builder &b = parser.getBuilder();
    for (unsigned i : llvm::seq(kMaxVariables)) {
      names.emplace_back(b.getStringAttr("d" + Twine(i)),
                         b.getAffineDimExpr(i));
      names.emplace_back(b.getStringAttr("s" + Twine(i)),
                         b.getAffineSymbolExpr(i));
    }
  }

  ParseResult parse(AffineExpr &expr) {
    return parser.parseAffineExpr(names, expr);
  }

private:
  static constexpr unsigned kMaxVariables = 256;

  AsmParser &parser;
  SmallVector<std::pair<StringRef, AffineExpr>> names;
};
} // namespace

static bool hasDimensions(AffineExpr expr) {
  return expr && !expr.isSymbolicOrConstant();
}

Attribute AxesAttr::parse(AsmParser &parser, Type) {
  ExpressionParser expressions(parser);
  SmallVector<Axis> axes;
  auto parseAxis = [&](Axis &axis) -> ParseResult {
    FailureOr<AxisKind> kind = FieldParser<AxisKind>::parse(parser);
    if (failed(kind))
      return failure();
    axis.kind = *kind;
    return expressions.parse(axis.extent);
  };
  if (parser.parseLess() || parseList(parser, axes, parseAxis) ||
      parser.parseGreater())
    return {};
  return getCheckedAttr<AxesAttr>(parser, ArrayRef(axes));
}

void AxesAttr::print(AsmPrinter &printer) const {
  printer << '<';
  printList(printer, getAxes(),
            [&](Axis axis) { printer << axis.kind << ' ' << axis.extent; });
  printer << '>';
}

LogicalResult AxesAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                               ArrayRef<Axis> axes) {
  // The grid of a kernel on tiles may vary by its open sizes.
  constexpr unsigned kOpenSizes = 3;
  for (auto [position, axis] : llvm::enumerate(axes)) {
    bool isValid = true;
    axis.extent.walk([&](AffineExpr part) {
      if (auto dim = dyn_cast<AffineDimExpr>(part))
        isValid &= axis.kind == AxisKind::Batch
                       ? dim.getPosition() < kOpenSizes
                       : axis.kind == AxisKind::Step &&
                             dim.getPosition() < axes.size() &&
                             axes[dim.getPosition()].kind == AxisKind::Batch;
    });
    if (!isValid)
      return emitError() << "only a step's extent may vary, and only by batch, "
                            "unlike that of axis "
                         << position;
    if (getConstant(axis.extent).value_or(0) < 0)
      return emitError() << "axis " << position << " has a negative extent";
  }
  return success();
}

Attribute ViewAttr::parse(AsmParser &parser, Type) {
  ExpressionParser expressions(parser);
  SmallVector<Coordinate> coordinates;
  auto parseCoordinate = [&](Coordinate &coordinate) {
    return failure(expressions.parse(coordinate.index) ||
                   (succeeded(parser.parseOptionalKeyword("in")) &&
                    expressions.parse(coordinate.bound)) ||
                   parser.parseKeyword("stride") ||
                   expressions.parse(coordinate.stride));
  };
  if (parser.parseLess() || parseList(parser, coordinates, parseCoordinate) ||
      parser.parseGreater())
    return {};
  return getCheckedAttr<ViewAttr>(parser, ArrayRef(coordinates));
}

void ViewAttr::print(AsmPrinter &printer) const {
  printer << '<';
  printList(printer, getCoordinates(), [&](const Coordinate &coordinate) {
    printer << coordinate.index;
    if (coordinate.bound)
      printer << " in " << coordinate.bound;
    printer << " stride " << coordinate.stride;
  });
  printer << '>';
}

LogicalResult ViewAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                               ArrayRef<Coordinate> coordinates) {
  for (auto [position, coordinate] : llvm::enumerate(coordinates))
    if (hasDimensions(coordinate.bound) || hasDimensions(coordinate.stride))
      return emitError() << "the bound and the stride of coordinate "
                         << position << " must not depend on an axis";
  return success();
}

LogicalResult VariantAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                  std::optional<int> alignment, int offsetBits,
                                  bool) {
  if (alignment && (*alignment < 1 || !llvm::isPowerOf2_32(*alignment)))
    return emitError()
           << "a variant's alignment must be a power of two, but is "
           << *alignment;
  if (offsetBits != 32 && offsetBits != 64)
    return emitError()
           << "a variant's offsets must have 32 or 64 bits, but have "
           << offsetBits;
  return success();
}
