//===- CostModel.cpp - The time of a user's kernel ------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// This adds up each op's work, for kernels that are no plain matmul. Its
// numbers are estimates from the hardware's rates, and were not fitted.
//
//===----------------------------------------------------------------------===//

#include "Candidates.h"

#include "CK/Dialect/Kernel/Scheduling/ScalarCost.h"
#include "CK/Dialect/Wave/IR/Shuffles.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;
using Place = MmaTiling::Place;

constexpr double kLineBytes = 128;
/// Cycles: to start a workgroup, to pass a barrier and an mbarrier, and for a
/// shuffle to return.
constexpr double kStart = 1000, kBarrier = 100, kMbarrier = 30, kShuffle = 40;
/// The registers by which an estimate may fall short.
constexpr int kSafetyMargin = 16;
/// More elements than this in a lane are slow to compile.
constexpr double kMostElements = 128, kMostFallbackElements = 16;

namespace {
/// What one workgroup takes of each part of a CU, in cycles.
class Work {
public:
  explicit Work(const LayoutAssignment &layouts);

  /// Of one wave: its MMAs, and all else that it issues.
  double matrix = 0, vector = 0;
  double shared = 0, cache = 0;
  /// When all of its waves wait: for its first operands, in its loops, and
  /// else.
  double start = kStart, loopStalls = 0, stalls = 0;
  /// The most elements that a lane has of any tile.
  double elements = 1;
  /// Whether workgroups differ in their number of steps.
  bool isUneven = false;

private:
  double countElements(Value tile);
  void addOperand(const MmaTiling &own, int number);
  void add(const MmaTiling &own, double runs);
  void add(AccessOpInterface access, double runs);
  void add(Operation *op, double runs);

  const LayoutAssignment &layouts;
  const Ranges &ranges;
  const Target &target;
  const Speeds &speeds;
  /// The loads that MMAs account for, and the blocks that wait for memory.
  DenseSet<Operation *> staged;
  DenseSet<Block *> waiting;
};
} // namespace

/// A maximum to which the others still add a little.
static double blend(double sharpness, std::initializer_list<double> times) {
  double sum = 0;
  for (double time : times)
    sum += std::pow(time, sharpness);
  return std::pow(sum, 1 / sharpness);
}

double Work::countElements(Value tile) {
  auto [rows, columns] = ranges.getShape(tile);
  if (layouts.getAnchor(tile) || layouts.mmas.empty()) {
    int count = layouts.getLayout(tile).getRegisterCount();
    elements = std::max<double>(elements, count);
    return count;
  }
  return std::ceil(double(rows) * columns / layouts.threads);
}

void Work::addOperand(const MmaTiling &own, int number) {
  const MmaOperand &operand = own.mma->operands[number];
  const kernel::MatmulTiling &tiling = own.tiling;
  const kernel::MatmulTiling::OperandPath &path = tiling.paths[number];
  Value tile = operand.tile;
  Block *block = tile.getParentBlock();
  double runs = ranges.countRuns(block), bytes = path.shared.getBytes();
  shared += runs * bytes / speeds.sharedWrites;
  if (own.places[number] == Place::Stored) {
    stalls += runs * 2 * kBarrier;
    vector += runs * speeds.issueCycles * bytes / layouts.threads / 4;
    return;
  }

  if (operand.load)
    staged.insert(operand.load);
  const kernel::MatmulAccesses::Operand &access = own.accesses[number];
  double run = (access.fastSide ? tiling.tile[2] : tiling.tile[number]) *
               access.storedBytes;
  cache += runs * bytes / path.shared.elementBytes * access.storedBytes *
           std::max(kLineBytes / 2 / run, 1.0) / speeds.cacheReads;
  if (path.copy != CopyKind::Engine) {
    double loads = double(path.load.getRegisterCount()) / path.load.fragment;
    elements = std::max(elements, 4 * loads);
    if (path.copy == CopyKind::Registers)
      loads += path.load.getRegisterCount() * path.shared.elementBytes /
               (access.fastSide == path.shared.fastSide ? 16.0 : 2.0);
    vector += runs * speeds.issueCycles * loads;
  }
  if (!waiting.insert(block).second && operand.loop)
    return;
  scf::ForOp loop = operand.loop;
  (getLoopAround(loop ? loop->getBlock() : block) ? stalls : start) +=
      speeds.memoryLatency * (loop ? ranges.countRuns(loop->getBlock()) : runs);
  loopStalls += runs * (tiling.mma.isWarpSpecialized
                            ? kMbarrier
                            : kBarrier * (path.shared.buffers == 1 ? 2 : 1));
  // A step that does more than multiply outlasts its copies anyway.
  if (tiling.mma.isWarpSpecialized)
    loopStalls +=
        runs * speeds.cacheLatency / 4.0 /
        (ranges.dataflow.onlyAccumulates(block->getParentOp()) ? tiling.prefetch
                                                               : 1);
}

void Work::add(const MmaTiling &own, double runs) {
  const kernel::MatmulTiling &tiling = own.tiling;
  const Instruction &instruction = tiling.mma.instruction;
  auto [m, n, k] = tiling.tile;
  double terms = runs * m * n * k;
  (instruction.isMatrix() ? matrix : vector) +=
      terms / instruction.getRate() * target.waveSize / layouts.threads;
  // An MFMA takes a vector instruction's turn to issue.
  if (instruction.isMatrix() && instruction.allowsAnyOrder())
    vector += speeds.issueCycles * terms / instruction.getRate() /
              instruction.cycles * target.waveSize / layouts.threads;
  if (!instruction.readsShared())
    elements =
        std::max(elements, double(tiling.layouts.acc.getRegisterCount()) /
                               instruction.getAccItems() * k /
                               instruction.getDepth() / 2);
  for (int number : {0, 1}) {
    if (own.places[number] == Place::Registers)
      continue;
    if (layouts.ownsBuffers(own, number))
      addOperand(own, number);
    // An MMA that runs late keeps an earlier one's buffer for another step.
    else if (tiling.prefetch == 1 &&
             layouts.getChainOverlap(own.mma->op->getParentOp()) !=
                 OverlapKind::None)
      stalls += runs * speeds.memoryLatency;
    const kernel::MatmulTiling::OperandPath &path = tiling.paths[number];
    int bytes = path.shared.elementBytes, fast = tiling.mma.fastSide;
    if (instruction.readsShared()) {
      // Each instruction reads all of both its operands.
      shared +=
          terms * bytes / speeds.sharedReads /
          (number == fast ? instruction.getColumns()
                          : 4.0 * getExtent(tiling.layouts.acc.sides[fast],
                                            Digit::Register));
      continue;
    }
    const wave::Layout &layout = tiling.layouts.operands[number];
    double laneBytes =
        runs * layout.getRegisterCount() * bytes * k / tiling.sliceDepth;
    int width = wave::getSharedAccessBytes(path.shared, layout, path.read);
    shared += layouts.threads * laneBytes * std::max(1.0, 8.0 / width) /
              speeds.sharedReads;
    vector += speeds.issueCycles * laneBytes / width;
  }
}

void Work::add(AccessOpInterface access, double runs) {
  Value value = access.getValue();
  wave::Point shape = ranges.getShape(value);
  Box box(ranges, access, /*isTransposed=*/false);
  int fast = box.spec.getFastSide(box.getAccess());
  double bytes = box.getAccess().getElementBytes();
  // A line that a tile takes only part of is fetched again.
  double whole =
      box.origin[fast] ? ranges.get(box.origin[fast]->extent).typical : 1;
  double run =
      std::max<double>(shape[fast], std::min(kLineBytes / bytes, whole));
  // Each run costs another line, since memory likes long ones. Between XCDs,
  // the fabric does the atomics.
  constexpr double kFabricAtomic = 24;
  if (access->hasAttr("atomic") && target.numXCDs > 1)
    cache +=
        kFabricAtomic * runs * shape[0] * shape[1] * bytes / speeds.cacheReads;
  cache +=
      runs * shape[1 - fast] * (run * bytes + kLineBytes) / speeds.cacheReads;
  double width = std::min(box.getAccess().knownWidth,
                          layouts.getLayout(value).getRun(fast));
  // Each access has an offset and a mask.
  vector +=
      runs * speeds.issueCycles * 3 * std::ceil(countElements(value) / width);
  if (isa<LoadOp, GatherOp>(*access) &&
      !layouts.columnBuffers.contains(access) && !layouts.loadsEarly(access) &&
      waiting.insert(access->getBlock()).second)
    stalls += runs * speeds.memoryLatency;
}

void Work::add(Operation *op, double runs) {
  if (auto loop = dyn_cast<scf::ForOp>(op))
    isUneven |= ranges.get(loop.getUpperBound()).isLoaded;
  if (auto access = dyn_cast<AccessOpInterface>(op);
      access && !staged.contains(op))
    add(access, runs);
  if (isElementwise(op) && isTile(op->getResult(0).getType()))
    vector += runs * speeds.issueCycles * kernel::countInstructions(*op) *
              countElements(op->getResult(0));
  if (!isa<tile::ReduceOp, ScanOp>(op))
    return;
  Value tile = op->getOperand(0);
  wave::Layout layout = layouts.getLayout(tile);
  auto scan = dyn_cast<ScanOp>(op);
  std::optional<uint64_t> along =
      scan ? scan.getSide() : cast<tile::ReduceOp>(op).getSide();
  vector += runs * speeds.issueCycles * countElements(tile) * (scan ? 3 : 1);
  for (unsigned side : {0, 1}) {
    if (along && along != side)
      continue;
    double shuffles = std::log2(getExtent(layout.sides[side], Digit::Thread));
    vector += runs * speeds.issueCycles * 3 * shuffles *
              layout.collapse(side, /*onlyRuns=*/bool(scan)).getRegisterCount();
    loopStalls += runs * kShuffle * shuffles;
    if (!wave::getWaveResults(layout, side, target.waveSize)
             .sides[side]
             .empty())
      stalls += runs * 3 * kBarrier;
  }
}

Work::Work(const LayoutAssignment &layouts)
    : layouts(layouts), ranges(layouts.ranges), target(layouts.target),
      speeds(target.speeds) {
  for (const MmaTiling &own : layouts.mmas)
    add(own, ranges.countRuns(own.mma->op->getBlock()));
  ranges.dataflow.body.walk(
      [&](Operation *op) { add(op, ranges.countRuns(op->getBlock())); });
  for (OpOperand *use : layouts.conversions) {
    Value tile = use->get();
    double runs = ranges.countRuns(tile.getParentBlock());
    double words = countElements(tile) *
                   plan::getStorageBytes(getElementTypeOrSelf(tile)) / 4;
    vector += runs * speeds.issueCycles * words;
    shared += runs * 4 * words * layouts.threads *
              (1.0 / speeds.sharedReads + 1.0 / speeds.sharedWrites);
    stalls += runs * 2 * kBarrier;
  }
}

/// How well the MMAs of a chain hide its other work, as `blend` takes it. These
/// come from attention, measured on an H200 and modelled on gfx942.
static double getSharpness(OverlapKind overlap, bool hasWgmma,
                           double wavesPerSimd) {
  if (wavesPerSimd == 1)
    return overlap == OverlapKind::None ? 1 : 1.3;
  if (overlap == OverlapKind::None)
    return hasWgmma ? 1.5 : 1.3;
  return (overlap == OverlapKind::PingPong ? 2.6 : 2.5) +
         (wavesPerSimd == 3 ? 0.8 : 0);
}

kernel::Candidate tile::estimate(const LayoutAssignment &layouts,
                                 const kernel::Schedule &schedule) {
  const Target &target = layouts.target;
  Work work(layouts);
  kernel::Occupancy occupancy = layouts.getOccupancy();
  // Without MMAs to share them, tiles come from memory.
  if (layouts.mmas.empty())
    work.cache *= std::max(double(target.speeds.cacheReads) * target.numCUs /
                               target.memoryBytesPerCycle,
                           1.0);
  double waves = double(layouts.threads) / target.waveSize;
  // In a chain, the waves of a SIMD drift apart and hide each other's stalls.
  bool chains = isChained(layouts.ranges.dataflow);
  bool hasWgmma = chains && layouts.whole.mma.isWarpSpecialized;
  work.stalls +=
      work.loopStalls / (chains ? std::ceil(waves / Target::kSimdsPerCU) : 1);
  // Persistent producers bring a tile's operands during the tile before.
  double once =
      hasWgmma && schedule.grid == GridKind::Persistent ? work.start : 0;
  work.stalls += work.start - once;
  // The waves of one workgroup keep in step, so only another workgroup's vector
  // instructions run well beside their MMAs, and only those hide their stalls.
  auto getBusy = [&](double workgroups) {
    double perSimd = std::ceil(workgroups * waves / Target::kSimdsPerCU);
    double overlap = perSimd == 1 || workgroups == 1 ? 1 : 1.5;
    // RDNA multiplies on its vector ALU.
    if (chains && target.has(Feature::WmmaRepeated | Feature::WmmaHalved))
      overlap = workgroups > 1 ? 1.1 : 1;
    else if (chains)
      overlap = getSharpness(layouts.overlap, hasWgmma, perSimd);
    // Few waves cannot fill the gaps between dependent instructions.
    double vector = work.vector * (1 + 0.5 / perSimd);
    return blend(3, {perSimd * blend(overlap, {work.matrix, vector}),
                     workgroups * work.shared, workgroups * work.cache});
  };
  auto getRound = [&](double workgroups) {
    return workgroups <= 1
               ? workgroups * (getBusy(1) + work.stalls)
               : blend(layouts.mmas.empty() ? 16 : 4,
                       {getBusy(workgroups), getBusy(1) + work.stalls});
  };
  double perCU = std::ceil(layouts.ranges.countWorkgroups() / target.numCUs);
  double resident = std::min<double>(occupancy.workgroups, perCU);
  double cycles = once + std::floor(perCU / resident) * getRound(resident) +
                  getRound(std::fmod(perCU, resident));

  // Whole rounds mean nothing if the grid is not known, or if tiles of
  // different lengths fill each other's gaps. Those need the hardware to deal
  // them.
  constexpr double kImbalance = 1.25;
  kernel::TilesOp op = layouts.ranges.dataflow.op;
  bool isDynamic = llvm::any_of(op.getAxes().getAxes(), [&](kernel::Axis axis) {
    return !kernel::getConstant(layouts.ranges.resolve(axis.extent));
  });
  if (chains && (work.isUneven || isDynamic) && perCU > resident)
    cycles =
        once + (layouts.ranges.countWorkgroups() / target.numCUs / resident +
                (work.isUneven ? 0.5 : 0)) *
                   getRound(resident) *
                   (work.isUneven && schedule.grid == GridKind::Persistent
                        ? kImbalance
                        : 1);

  bool isFallback = layouts.ranges.dataflow.takesAnyAddress();
  double registers = double(occupancy.needed + (chains ? 0 : kSafetyMargin)) /
                     std::max(occupancy.available, 1);
  double size =
      work.elements / (isFallback ? kMostFallbackElements : kMostElements);
  // If all of a chain's schedules spill, a few spills may be worth a better
  // one.
  constexpr double kSpilled = 1.5, kCostOfSpills = 4;
  if (chains && registers > 1) {
    cycles *= std::pow(registers, kCostOfSpills);
    registers = kSpilled;
  }
  return {schedule, std::max(registers, 1.0) * std::max(size, 1.0), cycles};
}
