//===- FoldCopies.cpp - Copies of constants -------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Arrangement.h"

#include "CK/Dialect/CK/Utils/HostBlocks.h"
#include "CK/Dialect/Kernel/Scheduling/ScalarCost.h"
#include "CK/Dialect/Kernel/Transforms/Passes.h"
#include "mlir/IR/DialectResourceBlobManager.h"

namespace mlir::ck::kernel {
#define GEN_PASS_DEF_FOLDCOPIESPASS
#include "CK/Dialect/Kernel/Transforms/Passes.h.inc"
} // namespace mlir::ck::kernel

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;

namespace {
/// A view of constants and linear coordinates, at a point that moves.
class Walker {
public:
  static std::optional<Walker> get(const KernelSpec &spec, const View &view);

  void move(unsigned axis, int64_t by) {
    for (Line &line : lines)
      line.index += by * line.steps[axis];
  }
  /// The offset of the point's element, if it has one.
  std::optional<int64_t> getOffset() const;

private:
  struct Line {
    int64_t index, stride;
    std::optional<int64_t> bound;
    SmallVector<int64_t> steps;
  };
  SmallVector<Line, 0> lines;
};
} // namespace

std::optional<Walker> Walker::get(const KernelSpec &spec, const View &view) {
  Walker walker;
  bool isKnown = true;
  auto get = [&](AffineExpr expr) {
    isKnown &= expr && getConstant(expr);
    return isKnown ? *getConstant(expr) : 0;
  };
  for (auto [index, bound, stride] : view) {
    Line &line = walker.lines.emplace_back();
    line.index =
        get(dropAxes(index, spec.axes, [](const Axis &) { return true; }));
    line.stride = get(stride);
    if (bound)
      line.bound = get(bound);
    for (unsigned axis : llvm::seq<unsigned>(spec.axes.size()))
      line.steps.push_back(get(getCoefficient(index, axis)));
  }
  return isKnown ? std::optional(walker) : std::nullopt;
}

std::optional<int64_t> Walker::getOffset() const {
  int64_t offset = 0;
  for (const Line &line : lines) {
    if (line.bound && (line.index < 0 || line.index >= *line.bound))
      return std::nullopt;
    offset += line.index * line.stride;
  }
  return offset;
}

/// The bytes of a constant that has each element in whole bytes, or none.
static ArrayRef<char> getBytes(plan::ConstantOp op) {
  ElementsAttr value = op.getValue();
  ArrayRef<char> bytes;
  if (auto dense = dyn_cast<DenseIntOrFPElementsAttr>(value))
    bytes = dense.getRawData();
  else if (auto resource = dyn_cast<DenseResourceElementsAttr>(value))
    bytes = resource.getData();
  Type type = value.getElementType();
  int64_t bits = type.isIntOrFloat() ? type.getIntOrFloatBitWidth() : 0;
  return bits % 8 == 0 && std::ssize(bytes) == value.getNumElements() * bits / 8
             ? bytes
             : ArrayRef<char>();
}

/// Whether no op but `writer` can write `buffer`.
static bool isOnlyWriter(Operation *writer, Value buffer) {
  return llvm::all_of(buffer.getUsers(), [&](Operation *user) {
    auto reader = dyn_cast<KernelOpInterface>(user);
    return user == writer ||
           (reader && !llvm::is_contained(reader.getOutputs(), buffer));
  });
}

static void fold(kernel::MapOp op) {
  // A constant that is broadcast would make the code object grow.
  constexpr int64_t kMostGrowth = 4;
  KernelSpec spec(op);
  Block &body = *op.getBody();
  bool recodes = onlyRecodes(body);
  if (spec.inputs.size() != 1 || spec.outputs.size() != 1 ||
      (!recodes &&
       !llvm::equal(body.back().getOperands(), body.getArguments())))
    return;
  auto source = spec.inputs[0].source.getDefiningOp<plan::ConstantOp>();
  auto buffer = spec.getOutput().source.getDefiningOp<plan::AllocOp>();
  if (!source || !buffer || !isOnlyWriter(op, buffer))
    return;
  ArrayRef<char> given = getBytes(source);
  ImplicitLocOpBuilder b(op.getLoc(), buffer);
  int64_t count = Int(b, buffer.getElements()).getConstant().value_or(0);
  int64_t size = spec.inputs[0].getElementBytes();
  auto from = Walker::get(spec, spec.inputs[0].view);
  auto to = Walker::get(spec, spec.getOutput().view);
  auto extents = llvm::map_to_vector(spec.axes, [](const Axis &axis) {
    return getConstant(axis.extent).value_or(0);
  });
  if (!from || !to || count < 2 ||
      count > kMostGrowth * std::ssize(given) / size ||
      llvm::product_of(extents) != count)
    return;

  SmallVector<char, 0> bytes(count * size);
  SmallVector<int64_t> point(extents.size());
  for (int64_t left = count; left != 0; --left) {
    std::optional<int64_t> read = from->getOffset(), written = to->getOffset();
    if (uint64_t(read.value_or(0)) >= given.size() / size ||
        uint64_t(written.value_or(-1)) >= uint64_t(count))
      return;
    if (read)
      llvm::copy(given.slice(*read * size, size), &bytes[*written * size]);
    for (unsigned axis : llvm::reverse(llvm::seq<unsigned>(point.size()))) {
      int64_t by = point[axis] + 1 == extents[axis] ? -point[axis] : 1;
      point[axis] += by;
      from->move(axis, by);
      to->move(axis, by);
      if (by == 1)
        break;
    }
  }
  if (recodes)
    for (char &byte : bytes)
      byte = *RecodeOp::apply(uint8_t(byte)).getConstant();

  auto value = DenseElementsAttr::getFromRawBuffer(
      RankedTensorType::get(count, spec.getOutput().getElementType()), bytes);
  // A splat would not be stored whole.
  if (value.isSplat())
    return;
  op.erase();
  buffer.replaceAllUsesWith(
      plan::ConstantOp::create(b, buffer.getType(), value).getResult());
  buffer.erase();
  if (source->use_empty())
    source.erase();
}

namespace {
struct FoldCopies : kernel::impl::FoldCopiesPassBase<FoldCopies> {
  void runOnOperation() override {
    for (kernel::MapOp op : getHostOps<kernel::MapOp>(getOperation()))
      fold(op);
  }
};
} // namespace
