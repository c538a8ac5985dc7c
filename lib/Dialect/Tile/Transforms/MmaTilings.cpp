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
  if (!loop || !load || load.getRowEnd() ||
      !ranges.dataflow.onlyAccumulates(loop) ||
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
  std::optional<MmaTiling> run(ArrayRef<MmaTiling> later, bool mayHold);

private:
  /// The side along which its user wants runs of results, and their length.
  std::pair<int, int> getWantedRun(ArrayRef<MmaTiling> later) const;
  std::optional<MmaConfig> selectInstruction();
  Place placeFirstOperand(const MmaConfig &config, bool mayHold) const;
  /// Turns waves that would only pad one side to the other, and pads the tile.
  void arrangeWaves(const MmaConfig &config);
  MatmulAccesses::Operand describe(int number, Place place,
                                   const MmaConfig &config);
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
  // An atomic takes one element of each lane, and so wants lanes side by side.
  if (store->hasAttr("atomic") && !target.has(Feature::VectorAtomics))
    return {side == mma.isUserTransposed, 1};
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

Place MmaTiler::placeFirstOperand(const MmaConfig &config, bool mayHold) const {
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
    return schedule.waves[1] == 1 && !operand.isTransposed ? Place::Registers
                                                           : shared;
  int64_t bytes =
      int64_t(llvm::divideCeil(schedule.tile[0],
                               schedule.waves[0] * instruction.getColumns())) *
      schedule.tile[2] / instruction.getDepth() *
      instruction.getOperandItems() * plan::getStorageBytes(instruction.aType);
  return mayHold && operand.isInvariant && bytes <= kHeldBytes
             ? Place::Registers
             : shared;
}

void MmaTiler::arrangeWaves(const MmaConfig &config) {
  constexpr int kLeastOfWgmma = 16;
  auto getUnit = [&](int side) {
    return config.instruction.readsShared() ? kLeastOfWgmma
                                            : config.getExtent(side);
  };
  SmallVector<int, 2> &waves = schedule.waves;
  for (int from : {0, 1})
    while (ranges.dataflow.mmas.size() > 1 && !spec.holdsFirstOperand() &&
           waves[from] % (2 * config.instruction.getWaves()) == 0 &&
           waves[from] * getUnit(from) >= 2 * schedule.tile[from] &&
           2 * waves[1 - from] * getUnit(1 - from) <= schedule.tile[1 - from]) {
      waves[from] /= 2;
      waves[1 - from] *= 2;
    }
  for (int side : {0, 1})
    schedule.tile[side] =
        llvm::alignTo(schedule.tile[side], waves[side] * getUnit(side));
}

MatmulAccesses::Operand MmaTiler::describe(int number, Place place,
                                           const MmaConfig &config) {
  const MmaOperand &operand = mma.operands[number];
  AccessOpInterface load = operand.load;
  if (place != Place::Produced || !load) {
    // Nothing is loaded. Lanes store the runs that they have along the columns,
    // if the read can transpose.
    bool keepsRuns = place == Place::Stored && operand.isTransposed &&
                     config.getTransposingRead(target) &&
                     schedule.transposingReads != false;
    spec.operands[number].source = operand.tile;
    int bytes = spec.operands[number].getElementBytes();
    int width = Target::kAccessBytes / bytes;
    return {/*isComputed=*/place == Place::Produced,
            /*fastSide=*/!keepsRuns,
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
  facts.isComputed = load.getValue() != operand.tile || isPadded ||
                     getPadding(load) ||
                     (load.isIndexed() && target.has(Feature::DirectToLds));
  facts.prologueInstructions = operand.instructions;
  // TMA has no descriptor for an empty tensor.
  facts.suitsEngine &=
      !load.isIndexed() &&
      (!load.getRowEnd() ||
       box.origin[operand.isLoadTransposed]->range.low >= 0) &&
      !llvm::is_contained(
          cast<ShapedType>(load.getMemory().getType()).getShape(), 0);
  return facts;
}

std::optional<MmaTiling> MmaTiler::run(ArrayRef<MmaTiling> later,
                                       bool mayHold) {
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
  std::array places = {placeFirstOperand(*config, mayHold),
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
  arrangeWaves(*config);

  MatmulAccesses accesses;
  accesses.resultRun = resultRun;
  bool hasTransposed = false;
  for (int number : {0, 1}) {
    accesses.operands[number] = describe(number, places[number], *config);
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
  MmaTiling own = {&mma, *tiling, places, accesses.operands, {}};
  // So many registers of reads hide the latency of shared memory. A wave that
  // may be alone on its SIMD takes fewer, so that LLVM can mix arithmetic into
  // wide slices.
  int aheadRegisters =
      schedule.waves[0] * schedule.waves[1] > Target::kSimdsPerCU ? 16 : 8;
  if (config->instruction.isMatrix() && !target.tuning.ordersSharedLoads &&
      !ranges.dataflow.onlyAccumulates(op->getParentOp())) {
    int words = 0;
    for (int number : {0, 1})
      if (places[number] != Place::Registers)
        words += tiling->layouts.operands[number].countWords(
            tiling->paths[number].shared.elementBytes);
    own.slicesAhead = aheadRegisters / words;
    own.tiling.multiplyRegisters += own.slicesAhead * words;
  }
  return own;
}

/// Lets operand `number` of `own` use the buffers of operand `which` of
/// `owner`, if those have the same tile in a form that it can read.
static bool shareBuffers(MmaTiling &own, int number, const MmaTiling &owner,
                         int which) {
  const MmaOperand &x = own.mma->operands[number],
                   &y = owner.mma->operands[which];
  if (x.tile != y.tile || own.places[number] != owner.places[which] ||
      own.tiling.mma.getHeldType(number) != owner.tiling.mma.getHeldType(which))
    return false;
  wave::SharedLayout &wanted = own.tiling.paths[number].shared;
  wave::SharedLayout given = owner.tiling.paths[which].shared;
  if (x.isTransposed != y.isTransposed)
    given = given.transpose();
  // Lanes can read any panels, but the padding of a tile's lines suits one kind
  // of read.
  if (!own.tiling.mma.instruction.readsShared() && wanted.padding == 0 &&
      given.fastSide == wanted.fastSide && given.shape == wanted.shape &&
      given.padding == 0)
    wanted = given;
  return wanted == given;
}

std::optional<SmallVector<MmaTiling, 2>>
tile::getMmaTilings(const Ranges &ranges, const Schedule &schedule,
                    const Target &target, size_t unheld,
                    kernel::Complaint complain) {
  auto fail = [&](const Twine &reason) {
    if (complain)
      complain(reason);
    return std::nullopt;
  };
  SmallVector<MmaTiling, 2> tilings;
  for (const Mma &mma : llvm::reverse(ranges.dataflow.mmas)) {
    std::optional<MmaTiling> tiling =
        MmaTiler(ranges, mma, schedule, target, complain)
            .run(tilings,
                 /*mayHold=*/&mma >= ranges.dataflow.mmas.data() + unheld);
    if (!tiling)
      return std::nullopt;
    tilings.push_back(std::move(*tiling));
  }
  std::ranges::reverse(tilings);

  // Whether the waves of each loop fill its buffers with copies.
  DenseMap<Operation *, bool> copies;
  for (auto [position, own] : llvm::enumerate(tilings)) {
    if (own.tiling.mma.isWarpSpecialized !=
        tilings.front().tiling.mma.isWarpSpecialized)
      return fail("wgmma cannot take all of the kernel's MMAs");
    for (int number : {0, 1}) {
      own.owners[number] = {position, number};
      for (const MmaTiling &earlier : ArrayRef(tilings).take_front(position))
        for (MmaTiling::Owner owner : earlier.owners)
          if (shareBuffers(own, number, tilings[owner.position], owner.number))
            own.owners[number] = owner;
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
