//===- TileAttrs.cpp - Attributes and types of ck_tile --------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Tile/IR/Tile.h"
#include "CK/Dialect/Tile/Utils/Expressions.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;

#include "CK/Dialect/Tile/IR/TileEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "CK/Dialect/Tile/IR/TileAttrs.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "CK/Dialect/Tile/IR/TileTypes.cpp.inc"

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

void TileDialect::registerAttributesAndTypes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "CK/Dialect/Tile/IR/TileAttrs.cpp.inc"
      >();
  addTypes<SharedType>();
  addInterfaces<Aliases>();
}

template <typename T, typename ParseOne>
static ParseResult parseList(AsmParser &parser, SmallVector<T> &list,
                             ParseOne parseOne) {
  return parser.parseCommaSeparatedList(
      AsmParser::Delimiter::Square,
      [&]() -> ParseResult { return parseOne(list.emplace_back()); });
}

template <typename T, typename PrintOne>
static void printList(AsmPrinter &printer, ArrayRef<T> list,
                      PrintOne printOne) {
  printer << '[';
  llvm::interleaveComma(list, printer, printOne);
  printer << ']';
}

template <typename AttrTy, typename... Args>
static Attribute getChecked(AsmParser &parser, const Args &...args) {
  return parser.getChecked<AttrTy>(parser.getNameLoc(), parser.getContext(),
                                   args...);
}

static bool hasDimensions(AffineExpr expr) {
  return expr && !expr.isSymbolicOrConstant();
}

//===----------------------------------------------------------------------===//
// AxesAttr, ViewAttr and WindowAttr
//===----------------------------------------------------------------------===//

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
  return ::getChecked<AxesAttr>(parser, ArrayRef(axes));
}

void AxesAttr::print(AsmPrinter &printer) const {
  printer << '<';
  printList(printer, getAxes(),
            [&](Axis axis) { printer << axis.kind << ' ' << axis.extent; });
  printer << '>';
}

LogicalResult AxesAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                               ArrayRef<Axis> axes) {
  for (auto [position, axis] : llvm::enumerate(axes)) {
    bool isValid = true;
    axis.extent.walk([&](AffineExpr part) {
      if (auto dim = dyn_cast<AffineDimExpr>(part))
        isValid &= axis.kind == AxisKind::Step &&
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
  return ::getChecked<ViewAttr>(parser, ArrayRef(coordinates));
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

//===----------------------------------------------------------------------===//
// LayoutAttr and SharedType
//===----------------------------------------------------------------------===//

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
  return ::getChecked<LayoutAttr>(parser, ArrayRef(rows), ArrayRef(columns),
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
                                 int fragment, int) {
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
  return success();
}

bool tile::isTile(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  auto layout =
      tensor ? dyn_cast_if_present<LayoutAttr>(tensor.getEncoding()) : nullptr;
  return layout && isSupportedElementType(tensor.getElementType()) &&
         tensor.getShape() == ArrayRef<int64_t>{getExtent(layout.getRows()),
                                                getExtent(layout.getColumns())};
}

LogicalResult SharedType::verify(function_ref<InFlightDiagnostic()> emitError,
                                 int rows, int columns, Type elementType,
                                 int buffers, int fast, int panel,
                                 ArrayRef<int> swizzle) {
  if (rows < 1 || columns < 1 || !isSupportedElementType(elementType))
    return emitError() << "a shared tile cannot be " << rows << " by "
                       << columns << " of " << elementType;
  if (buffers < 1 || (fast != 0 && fast != 1) || panel < 1 ||
      (fast ? columns : rows) % panel != 0)
    return emitError() << "a shared tile needs a buffer, and a side 0 or 1 "
                          "that its panels divide";
  for (auto [bit, mask] : llvm::enumerate(swizzle))
    if (bit > 30 || mask < 0 || mask >= (1 << bit) ||
        mask % Target::kAccessBytes != 0)
      return emitError()
             << "swizzle entry " << bit
             << " must be a multiple of 16 below its own bit, but is " << mask;
  return success();
}
