//===- MmaOp.cpp - Holding layouts to an instruction's row ----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ModuleTarget.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Wave/IR/Layout.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::wave;

FailureOr<Instruction> wave::lookUpInstruction(Operation *op, StringRef name,
                                               Type aType, Type bType) {
  FailureOr<TargetId> id = getTargetId(op);
  if (failed(id))
    return failure();
  auto rows = getInstructions(*id->target, op->getContext());
  if (const Instruction *row = findInstruction(rows, name, aType, bType))
    return *row;
  return op->emitOpError("names an instruction that ")
         << id->target->name << " lacks: " << name << " for " << aType << " by "
         << bType;
}

/// Whether every `count` consecutive threads or registers are laid out as the
/// first are, apart from their corner.
static bool repeatsEvery(const Layout &layout, Digit::Owner owner, int count) {
  return llvm::all_of(
      llvm::concat<const Digit>(layout.sides[0], layout.sides[1]),
      [&](Digit digit) {
        int end = digit.stride * digit.size;
        return digit.owner != owner || digit.stride % count == 0 ||
               (count % digit.stride == 0 &&
                (count % end == 0 || end % count == 0));
      });
}

std::optional<FragmentMap> wave::matchFragment(const Layout &layout,
                                               ArrayRef<Digit> rows,
                                               ArrayRef<Digit> columns,
                                               int lanes) {
  Layout hardware;
  llvm::append_range(hardware.sides[0], rows);
  llvm::append_range(hardware.sides[1], columns);
  if (layout.fragment != getExtent(rows, Digit::Register) *
                             getExtent(columns, Digit::Register) ||
      layout.firstThread % lanes != 0 ||
      !repeatsEvery(layout, Digit::Thread, lanes) ||
      !repeatsEvery(layout, Digit::Register, layout.fragment))
    return std::nullopt;

  auto items =
      llvm::map_to_vector<32>(llvm::seq(layout.fragment), [&](int item) {
        return std::pair(hardware.getPointOfRegister(item),
                         layout.getPointOfRegister(item));
      });
  FragmentMap map;
  for (int side : {0, 1})
    map[side].assign(hardware.getShape()[side], -1);
  for (int lane : llvm::seq(lanes)) {
    Point from = hardware.getPointOfThread(lane),
          to = layout.getPointOfThread(lane);
    for (auto [fromItem, toItem] : items) {
      for (int side : {0, 1}) {
        int place = to[side] + toItem[side];
        int known =
            std::exchange(map[side][from[side] + fromItem[side]], place);
        if (known >= 0 && known != place)
          return std::nullopt;
      }
    }
  }
  return map;
}

namespace {
/// Checks that each instruction which `ck_wave.mma` unrolls to multiplies the
/// right elements. Rows and k may be in any order, as long as all three tiles
/// agree on it.
class MmaVerifier {
public:
  MmaVerifier(MmaOp op, const Instruction &row)
      : op(op), row(row),
        operands({Layout(op.getA().getType()), Layout(op.getB().getType())}),
        acc(op.getType()), lanes(getTargetId(op)->target->waveSize),
        accSides({op.getTransposed(), !op.getTransposed()}) {}

  LogicalResult verifyOneInstruction();
  LogicalResult verifyWaves();
  LogicalResult verifyFragments();

private:
  MmaOp op;
  const Instruction &row;
  std::array<Layout, 2> operands;
  Layout acc;
  int lanes;
  /// The side of the accumulator that goes with each operand's rows.
  std::array<int, 2> accSides;
};
} // namespace

LogicalResult MmaVerifier::verifyOneInstruction() {
  const InstructionLayout &hardware = row.layout;
  std::array accDigits = {hardware.dRow, hardware.dColumn};
  std::array maps = {
      matchFragment(operands[0], hardware.aRow, hardware.k, lanes),
      matchFragment(operands[1], hardware.bColumn, hardware.k, lanes),
      matchFragment(acc, accDigits[accSides[0]], accDigits[accSides[1]],
                    lanes)};
  for (auto [number, map] : llvm::enumerate(maps))
    if (!map)
      return op.emitOpError("operand ")
             << number
             << " must have its elements in the lanes and registers where "
             << row.name << " has them, but is "
             << op->getOperand(number).getType();
  if ((*maps[0])[1] != (*maps[1])[1])
    return op.emitOpError("needs one order of k in both operands, but has [")
           << ArrayRef((*maps[0])[1]) << "] and [" << ArrayRef((*maps[1])[1])
           << "]";
  for (int i : {0, 1})
    if (ArrayRef<int> own = (*maps[i])[0], sums = (*maps[2])[accSides[i]];
        own != sums)
      return op.emitOpError("would add the rows [")
             << own << "] of operand " << i << " to the accumulator's [" << sums
             << "]";
  return success();
}

LogicalResult MmaVerifier::verifyWaves() {
  int threads = std::max({acc.getThreadCount(), operands[0].getThreadCount(),
                          operands[1].getThreadCount()});
  for (int i : {0, 1})
    for (int thread = 0; thread < threads; thread += lanes)
      if (operands[i].firstThread != acc.firstThread ||
          operands[i].getPointOfThread(thread) !=
              Point{acc.getPointOfThread(thread)[accSides[i]], 0})
        return op.emitOpError("needs wave ")
               << thread / lanes
               << " to hold all of k for its accumulator's rows, unlike "
                  "operand "
               << i;
  return success();
}

LogicalResult MmaVerifier::verifyFragments() {
  int depths = operands[0].getShape()[1] / row.getDepth();
  auto count = [](const Layout &layout) {
    return layout.getRegisterCount() / layout.fragment;
  };
  bool isValid =
      depths * row.getDepth() == operands[0].getShape()[1] &&
      count(acc) * depths * depths == count(operands[0]) * count(operands[1]);
  for (int number = 0; isValid && number < acc.getRegisterCount();
       number += acc.fragment) {
    for (int depth : llvm::seq(depths)) {
      std::array<int, 2> k;
      for (auto [i, layout] : llvm::enumerate(operands)) {
        int wanted = acc.getPointOfRegister(number)[accSides[i]];
        int first = layout.getRegister({wanted, 0}) + depth * layout.fragment;
        Point point = layout.getPointOfRegister(first);
        isValid &= first % layout.fragment == 0 &&
                   first < layout.getRegisterCount() && point[0] == wanted;
        k[i] = point[1];
      }
      isValid &= k[0] == k[1];
    }
  }
  if (!isValid)
    return op.emitOpError(
               "needs consecutive fragments along k in both operands for each "
               "fragment of the accumulator, but has ")
           << op.getOperandTypes();
  auto hasScaleItems = [&](Value tile) {
    return Layout(tile.getType()).fragment ==
           getExtent(row.layout.scales, Digit::Register);
  };
  if (!op.getScales().empty() &&
      (!row.takesScales() || !llvm::all_of(op.getScales(), hasScaleItems) ||
       !llvm::equal(llvm::map_range(op.getScales(),
                                    [&](Value tile) {
                                      return count(Layout(tile.getType()));
                                    }),
                    std::array{count(operands[0]), count(operands[1])})))
    return op.emitOpError("needs an instruction that takes scales, and a scale "
                          "for each fragment of both operands");
  return success();
}

LogicalResult MmaOp::verify() {
  ArrayRef<int64_t> a = getA().getType().getShape(),
                    b = getB().getType().getShape(), acc = getType().getShape();
  if (a[1] != b[1] || a[0] != acc[getTransposed()] ||
      b[0] != acc[!getTransposed()])
    return emitOpError("cannot add the product of [")
           << a << "] and [" << b << "] to [" << acc << "]";
  FailureOr<Instruction> row =
      lookUpInstruction(*this, getInstruction(), getAType(), getBType());
  if (failed(row))
    return failure();
  if (row->readsShared())
    return emitOpError("cannot take ")
           << row->name << ", which reads shared memory";
  for (auto [tile, type] : llvm::zip(
           getOperands(), std::array{row->aType, row->bType, row->accType})) {
    Type held = getHeldType(type);
    if (getElementTypeOrSelf(tile) != held)
      return emitOpError("needs a tile of ")
             << held << " for " << row->name << ", but has one of "
             << getElementTypeOrSelf(tile);
  }
  MmaVerifier verifier(*this, *row);
  return success(succeeded(verifier.verifyOneInstruction()) &&
                 succeeded(verifier.verifyWaves()) &&
                 succeeded(verifier.verifyFragments()));
}
