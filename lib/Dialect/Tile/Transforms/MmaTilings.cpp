//===- MmaTilings.cpp - Instructions and buffers for a kernel's MMAs ------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Tile/Transforms/LayoutAssignment.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;
using kernel::AxisKind;
using kernel::KernelSpec;
using kernel::MatmulAccesses;
using kernel::MatmulTiling;
using kernel::MmaConfig;
using kernel::Schedule;
using Place = MmaTiling::Place;

wave::Layout MmaTiling::getHeldLayout() const {
  wave::Layout layout = tiling.layouts.operands[0];
  layout.append(1, {Digit::Register, tiling.tile[2] / tiling.sliceDepth,
                    layout.getRegisterCount()});
  return layout;
}

bool tile::crossesOnlyAtTail(const Ranges &ranges, const MmaOperand &operand) {
  scf::ForOp loop = operand.loop;
  AccessOpInterface load = operand.load;
  if (!loop || !load || !ranges.dataflow.onlyAccumulates(loop) ||
      load->getBlock() != loop.getBody())
    return false;
  int side = !operand.isLoadTransposed;
  std::optional<unsigned> axis = load.getAxes()[side];
  if (!axis || load.getPosition()[*axis] != loop.getInductionVar() ||
      ranges.get(loop.getLowerBound()).low < 0 ||
      ranges.get(loop.getStep()).low < ranges.getShape(load.getValue())[side])
    return false;
  AffineExpr extent =
      ranges.dataflow.getTensor(load.getMemory()).view[*axis].bound;
  return ranges.dataflow.getDim(loop.getUpperBound()) == extent ||
         ranges.get(loop.getUpperBound()).high <= ranges.get(extent).low;
}

namespace {
/// Derives the tiling of one MMA.
class MmaTiler {
public:
  MmaTiler(const Ranges &ranges, const Mma &mma, Schedule schedule,
           const Target &target, kernel::Complaint complain);
  /// `later` are the tilings of the MMAs after it.
  std::optional<MmaTiling> run(ArrayRef<MmaTiling> later);

private:
  /// The side along which its user wants runs of results, and their length.
  std::pair<int, int> getWantedRun(ArrayRef<MmaTiling> later) const;
  std::optional<MmaConfig> selectInstruction();
  Place placeFirstOperand(const MmaConfig &config) const;
  MatmulAccesses::Operand describe(int number, Place place);
  void setFastSide(int side);

  const Ranges &ranges;
  const Mma &mma;
  MmaOp op;
  Schedule schedule;
  const Target &target;
  kernel::Complaint complain;
  /// The op as a matmul of one tile, whose operands are values.
  KernelSpec spec;
  int depth;
};
} // namespace

MmaTiler::MmaTiler(const Ranges &ranges, const Mma &mma, Schedule schedule,
                   const Target &target, kernel::Complaint complain)
    : ranges(ranges), mma(mma), op(mma.op), schedule(std::move(schedule)),
      target(target), complain(complain), spec(op.getContext()),
      depth(ranges.getShape(op.getLhs())[1]) {
  auto [rows, columns] = ranges.getShape(op);
  this->schedule.tile = {rows, columns, depth};
  spec.opKind = kernel::OpKind::Matmul;
  for (auto [kind, extent] :
       llvm::zip_equal(std::array{AxisKind::M, AxisKind::N, AxisKind::K},
                       this->schedule.tile))
    spec.addAxis(kind, getAffineConstantExpr(extent, op.getContext()));
  spec.accType = op.getType().getElementType();
  spec.has64BitOffsets = ranges.dataflow.has64BitOffsets;
  for (const MmaOperand &operand : mma.operands) {
    AccessOpInterface load = operand.load;
    spec.computeTypes.push_back(getElementTypeOrSelf(operand.tile));
    spec.operands.push_back({load ? load.getValue() : operand.tile, {}});
  }
}

void MmaTiler::setFastSide(int side) {
  Builder b(op);
  spec.outputs = {
      {op, {{b.getAffineDimExpr(side), {}, b.getAffineConstantExpr(1)}}}};
}

std::pair<int, int> MmaTiler::getWantedRun(ArrayRef<MmaTiling> later) const {
  // Any order of k will do, so the columns are dealt to suit the next MMA.
  for (const MmaTiling &next : later)
    if (next.mma->op == mma.user && !mma.isUserTransposed)
      return {1, next.tiling.layouts.operands[0].getRun(1)};
  auto store = dyn_cast_if_present<AccessOpInterface>(mma.user);
  if (!store)
    return {1, 1};
  Box box(ranges, store, /*isTransposed=*/false);
  int side = box.spec.getFastSide(box.getAccess());
  return {side != mma.isUserTransposed,
          box.spec.getAccessWidth(box.getAccess(),
                                  side ? AxisKind::K : AxisKind::M)};
}

/// Pads k where that gains a faster instruction.
std::optional<MmaConfig> MmaTiler::selectInstruction() {
  constexpr int kDeepest = 128;
  std::optional<MmaConfig> best;
  int bestDepth = 0;
  for (int unit = 1, tried = 0; unit <= kDeepest; unit *= 2) {
    int padded = schedule.tile[2] = llvm::alignTo(depth, unit);
    if (std::exchange(tried, padded) == padded)
      continue;
    std::optional<MmaConfig> config = MmaConfig::select(spec, target, schedule);
    if (config && (!best || config->instruction.getRate() * bestDepth >
                                best->instruction.getRate() * padded))
      std::tie(best, bestDepth) = std::pair(config, padded);
    // No matrix instruction is deeper than 32 elements of 16 bits or more.
    if (best && best->instruction.isMatrix() && padded % 32 == 0 &&
        plan::getStorageBytes(best->instruction.aType) > 1)
      break;
  }
  schedule.tile[2] = bestDepth;
  return best;
}

Place MmaTiler::placeFirstOperand(const MmaConfig &config) const {
  // The most that a lane holds of an operand for a whole loop.
  constexpr int kHeldBytes = 256;
  const MmaOperand &operand = mma.operands[0];
  const Instruction &instruction = config.instruction;
  Place shared = operand.isRematerializable ? Place::Produced : Place::Stored;
  // ptxas 13.0 may overwrite registers that a later step's wgmma still reads.
  if (instruction.readsShared() && operand.isInvariant)
    return shared;
  // Without a matrix instruction, each lane would hold whole rows.
  if (!instruction.isMatrix())
    return shared;
  if (!operand.isRematerializable)
    return schedule.waves[1] == 1 ? Place::Registers : shared;
  int64_t bytes =
      int64_t(llvm::divideCeil(schedule.tile[0],
                               schedule.waves[0] * instruction.getColumns())) *
      schedule.tile[2] / instruction.getDepth() *
      instruction.getOperandItems() * plan::getStorageBytes(instruction.aType);
  return operand.isInvariant && bytes <= kHeldBytes ? Place::Registers : shared;
}

MatmulAccesses::Operand MmaTiler::describe(int number, Place place) {
  const MmaOperand &operand = mma.operands[number];
  AccessOpInterface load = operand.load;
  if (place != Place::Produced || !load) {
    // Nothing is loaded, so any way to shared memory will do.
    spec.operands[number].source = operand.tile;
    int bytes = spec.operands[number].getElementBytes();
    int width = Target::kAccessBytes / bytes;
    return {/*isComputed=*/place == Place::Produced,
            /*fastSide=*/1,
            width,
            width,
            /*suitsEngine=*/true,
            /*tracksCoordinates=*/false,
            double(bytes),
            0};
  }
  // A gather's rows are those of its window.
  bool isTurned = load.isIndexed() && operand.isLoadTransposed;
  Box box(ranges, load, operand.isLoadTransposed && !isTurned);
  bool isPadded = schedule.tile[2] != depth;
  auto facts = MatmulAccesses::Operand::get(
      box.spec, 0, target,
      !isTurned && !isPadded && crossesOnlyAtTail(ranges, operand));
  facts.fastSide ^= isTurned;
  facts.isComputed = load.getValue() != operand.tile || isPadded || isTurned ||
                     getPadding(load) ||
                     (load.isIndexed() && target.has(Feature::DirectToLds));
  facts.prologueInstructions = operand.instructions;
  // TMA has no descriptor for an empty tensor.
  facts.suitsEngine &=
      !load.isIndexed() &&
      !llvm::is_contained(
          cast<ShapedType>(load.getMemory().getType()).getShape(), 0);
  return facts;
}

std::optional<MmaTiling> MmaTiler::run(ArrayRef<MmaTiling> later) {
  auto [fastSide, resultRun] = getWantedRun(later);
  setFastSide(fastSide);
  std::optional<MmaConfig> config = selectInstruction();
  if (!config) {
    if (complain)
      complain(llvm::formatv("{} has no such instruction for '{}' by '{}'",
                             target.name, spec.computeTypes[0],
                             spec.computeTypes[1]));
    return std::nullopt;
  }
  std::array places = {placeFirstOperand(*config),
                       mma.operands[1].isRematerializable ? Place::Produced
                                                          : Place::Stored};
  if (places[0] == Place::Registers) {
    // wgmma takes only its second operand from registers.
    spec.firstOperand = KernelSpec::Place::Registers;
    if (config->instruction.readsShared()) {
      setFastSide(1);
      config = selectInstruction();
    }
  }
  for (int side : {0, 1}) {
    constexpr int kLeastOfWgmma = 16;
    int unit = config->instruction.readsShared() ? kLeastOfWgmma
                                                 : config->getExtent(side);
    schedule.tile[side] =
        llvm::alignTo(schedule.tile[side], schedule.waves[side] * unit);
  }

  MatmulAccesses accesses;
  accesses.resultRun = resultRun;
  bool hasTransposed = false;
  for (int number : {0, 1}) {
    accesses.operands[number] = describe(number, places[number]);
    hasTransposed |= accesses.operands[number].fastSide == 0;
  }
  // AMD's transposing read takes neighbouring rows, which a next MMA would not
  // find where it needs them.
  bool isChained =
      isa_and_present<MmaOp>(mma.user) && accesses.operands[1].fastSide == 0;
  if (!schedule.transposingReads)
    schedule.transposingReads =
        hasTransposed && config->getTransposingRead(target) &&
        !(isChained && config->instruction.allowsAnyOrder());
  if (!ranges.dataflow.onlyAccumulates(op->getParentOp())) {
    schedule.overlap.reset();
    schedule.readAhead.reset();
  }
  // The operands that are not loaded ahead have one buffer.
  if (places[0] != Place::Registers && !mma.operands[0].loop)
    spec.firstOperand = KernelSpec::Place::Shared;
  std::optional<MatmulTiling> tiling =
      MatmulTiling::get(spec, target, *config, accesses, schedule, complain);
  if (!tiling)
    return std::nullopt;
  if (!mma.operands[1].loop)
    tiling->paths[1].shared.buffers = 1;
  return MmaTiling{&mma, *tiling, places, accesses.operands, {}};
}

/// Whether two MMAs can take operand `number` from the same buffers.
static bool shareBuffers(const MmaTiling &l, const MmaTiling &r, int number) {
  const MmaOperand &x = l.mma->operands[number], &y = r.mma->operands[number];
  return x.tile == y.tile && x.isTransposed == y.isTransposed &&
         l.places[number] == r.places[number] &&
         l.tiling.mma.getHeldType(number) == r.tiling.mma.getHeldType(number) &&
         l.tiling.paths[number].read == r.tiling.paths[number].read &&
         l.tiling.paths[number].shared == r.tiling.paths[number].shared;
}

std::optional<SmallVector<MmaTiling, 2>>
tile::getMmaTilings(const Ranges &ranges, const Schedule &schedule,
                    const Target &target, kernel::Complaint complain) {
  auto fail = [&](const Twine &reason) {
    if (complain)
      complain(reason);
    return std::nullopt;
  };
  SmallVector<MmaTiling, 2> tilings;
  for (const Mma &mma : llvm::reverse(ranges.dataflow.mmas)) {
    std::optional<MmaTiling> tiling =
        MmaTiler(ranges, mma, schedule, target, complain).run(tilings);
    if (!tiling)
      return std::nullopt;
    tilings.push_back(std::move(*tiling));
  }
  std::ranges::reverse(tilings);

  // Whether the waves of each loop fill its buffers with copies.
  DenseMap<Operation *, bool> copies;
  for (MmaTiling &own : tilings) {
    if (own.tiling.mma.isWarpSpecialized !=
        tilings.front().tiling.mma.isWarpSpecialized)
      return fail("wgmma cannot take all of the kernel's MMAs");
    for (int number : {0, 1}) {
      own.owners[number] =
          llvm::find_if(tilings,
                        [&](const MmaTiling &other) {
                          return shareBuffers(other, own, number);
                        }) -
          tilings.begin();
      const MatmulTiling::OperandPath &path = own.tiling.paths[number];
      bool isCopied = path.mode.has_value();
      if (scf::ForOp loop = own.mma->operands[number].loop;
          loop && own.places[number] == Place::Produced && !path.goesByTma() &&
          copies.try_emplace(loop, isCopied).first->second != isCopied)
        return fail("one loop cannot both copy operands and pass them through "
                    "registers");
    }
  }
  return tilings;
}
