//===- MatmulTiling.cpp - Layouts of a scheduled matmul -------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Kernel/Scheduling/Tiling.h"

#include "mlir/IR/Matchers.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using namespace mlir::ck::wave;

/// A cache line, and the longest row that hardware swizzles.
constexpr int kLineBytes = 128;

namespace {
/// Derives a `MatmulTiling`. Each step fails with a complaint.
class Tiler {
public:
  Tiler(const KernelSpec &spec, const Target &target, const MmaConfig &mma,
        const MatmulAccesses &accesses, const Schedule &schedule,
        Complaint complain)
      : spec(spec), target(target), mma(mma), instruction(mma.instruction),
        accesses(accesses), schedule(schedule), complain(complain),
        copy(schedule.copy.value_or(CopyKind::Registers)),
        bypassing(findBypassing()) {}

  std::optional<MatmulTiling> run();

private:
  LogicalResult fail(const char *format, auto... values) const {
    if (complain)
      complain(llvm::formatv(format, values...));
    return failure();
  }
  LogicalResult checkPipeline() const;
  LogicalResult checkTile() const;
  LogicalResult checkCluster(const MatmulTiling &tiling) const;
  /// Whether the instruction takes an operand's bits as they are in memory.
  bool isTakenAsStored(int operand) const;
  bool goesByTma(int operand) const;
  /// Whether producer waves take an operand through their registers.
  bool isStagedByProducers(int operand) const;
  /// Sends an operand by tensor DMA, if `waves` can share its boxes.
  bool placeBoxes(MatmulTiling::OperandPath &path, int waves) const;
  LogicalResult placeOperand(MatmulTiling &tiling, int operand,
                             bool mayPad) const;
  LogicalResult placeOperands(MatmulTiling &tiling, bool mayPad) const;
  /// Has scales copied beside their operands, where there is room.
  void placeScales(MatmulTiling &tiling) const;
  /// Likewise gives TMA buffers for the results.
  void placeResults(MatmulTiling &tiling) const;
  /// The operand whose lanes load what they multiply, if any.
  std::optional<int> findBypassing() const;
  /// The part of a step's k that is multiplied at a time.
  int getSliceDepth() const;
  MmaLayouts getLayouts(int sliceDepth) const;

  const KernelSpec &spec;
  const Target &target;
  const MmaConfig &mma;
  const Instruction &instruction;
  const MatmulAccesses &accesses;
  const Schedule &schedule;
  Complaint complain;
  CopyKind copy;
  std::optional<int> bypassing;
};
} // namespace

LogicalResult Tiler::checkPipeline() const {
  if (copy == CopyKind::Engine && !mma.isWarpSpecialized &&
      !target.has(Feature::TensorDma))
    return fail("{} has no copy engine for this product, or no loaders to run "
                "it",
                target.name);
  if (copy == CopyKind::Direct &&
      !target.has(Feature::AsyncCopy | Feature::DirectToLds))
    return fail("{} cannot copy directly to shared memory", target.name);
  if (copy != CopyKind::Registers && spec.has64BitOffsets)
    return fail("copies take no 64-bit offsets");
  if (copy != CopyKind::Registers) {
    int buffers = schedule.buffers.value_or(schedule.prefetch.value_or(1) + 1);
    if (buffers < 2 || schedule.prefetch.value_or(buffers - 1) != buffers - 1)
      return fail("copies need a buffer for each step of prefetch and one "
                  "more, but have {}",
                  buffers);
  }
  OverlapKind overlap = schedule.overlap.value_or(OverlapKind::None);
  if (overlap != OverlapKind::None && mma.isWarpSpecialized)
    return fail("{} overlaps with its loaders by itself", instruction.name);
  if (schedule.readAhead == true && overlap != OverlapKind::Interleave)
    return fail("reading ahead needs 'overlap = interleave'");
  if (overlap == OverlapKind::PingPong &&
      (schedule.loaders > 0 || !target.has(Feature::WavePriority) ||
       schedule.waves[0] * schedule.waves[1] % 2 != 0))
    return fail("ping-pong needs an AMD chip, an even number of waves and no "
                "loaders");
  return success();
}

LogicalResult Tiler::checkTile() const {
  ArrayRef<int> tile = schedule.tile, waves = schedule.waves;
  int64_t multiplying = int64_t(waves[0]) * waves[1];
  int64_t all = multiplying + schedule.loaders.value_or(0);
  if (all * target.waveSize > Target::kMaxThreads)
    return fail("{} by {} waves{} are {} threads, but a workgroup has at most "
                "{}",
                waves[0], waves[1], all > multiplying ? " and the loaders" : "",
                all * target.waveSize, Target::kMaxThreads);
  if (mma.scaleBlock % tile[2] != 0)
    return fail("the tile's k of {} must divide the scales' block of {}",
                tile[2], mma.scaleBlock);
  if (instruction.promotionDepth != 0 && tile[2] > instruction.promotionDepth)
    return fail("the tile's k of {} must be at most {}, after which the short "
                "sums of {} move to f32",
                tile[2], instruction.promotionDepth, instruction.name);
  int64_t sharedBytes = 0;
  for (int side : {0, 1}) {
    if (tile[side] % (waves[side] * mma.getExtent(side)) != 0)
      return fail(
          "the tile's {} of {} must be a multiple of {} waves times the "
          "{} that {} covers",
          "mn"[side], tile[side], waves[side], mma.getExtent(side),
          instruction.name);
    if ((side == 1 || !spec.holdsFirstOperand()) && side != bypassing)
      sharedBytes += int64_t(tile[side]) * tile[2] *
                     plan::getStorageBytes(mma.getOperandType(side));
  }
  if (sharedBytes > target.shared.bytesPerWorkgroup)
    return fail("it needs {} bytes of LDS, but {} has {}", sharedBytes,
                target.name, target.shared.bytesPerWorkgroup);
  if (instruction.readsShared()) {
    constexpr int kShortest = 16, kLongest = 256;
    int fast = mma.fastSide, run = tile[fast] / waves[fast];
    if (waves[1 - fast] % instruction.getWaves() != 0 || run % kShortest != 0 ||
        run > kLongest)
      return fail("{} needs a multiple of {} waves along {}, and along {} a "
                  "multiple of {} up to {} for each wave",
                  instruction.name, instruction.getWaves(), "nm"[fast],
                  "mn"[fast], kShortest, kLongest);
    int needed = run / 2 + MatmulTiling::kWgmmaExtraRegisters;
    int initial = llvm::alignDown(
        target.registers.perSimd / llvm::divideCeil(all, Target::kSimdsPerCU),
        target.registers.granule);
    if (needed > initial)
      return fail("one {} needs {} registers, but {} waves start with {} each",
                  instruction.name, needed, all, initial);
  }

  const RegisterFile &file = target.registers;
  int64_t threads = multiplying * target.waveSize;
  int64_t accWords = int64_t(tile[0]) * tile[1] *
                     plan::getStorageBytes(spec.accType) / 4 / threads;
  int limit = std::min<int>(
      file.ordinary,
      file.perSimd / llvm::divideCeil(mma.isWarpSpecialized ? multiplying : all,
                                      Target::kSimdsPerCU));
  if (accWords > limit)
    return fail("its sums take {} registers in each of {} threads, but {} has "
                "{} for them",
                accWords, threads, target.name, limit);
  return success();
}

/// Whether clusters can have `count` workgroups along `side`, which then share
/// the other side's operand.
static bool canShare(const KernelSpec &spec, const MatmulTiling &tiling,
                     int side, int count) {
  AffineExpr tiles = spec.getExtent(side == 0 ? AxisKind::M : AxisKind::N)
                         .ceilDiv(tiling.tile[side]);
  if (count == 1)
    return true;
  // With TMA each workgroup copies some lines, in whole periods of the swizzle.
  constexpr int kSwizzledLines = 8;
  const MatmulTiling::OperandPath &path = tiling.paths[1 - side];
  const Access &operand = spec.operands[1 - side];
  std::array<AxisKind, 2> sides = spec.getSides(operand);
  int fast = path.shared.fastSide;
  bool multicasts =
      path.goesByTma()
          ? path.shared.shape[1 - fast] % (count * kSwizzledLines) == 0 &&
                isMatrix(spec.axes, operand.view, sides[fast], sides[1 - fast])
          : path.mode == CopyMode::Boxes;
  return multicasts && !spec.hasGroups() &&
         tiles.getLargestKnownDivisor() % count == 0;
}

Point MatmulTiling::chooseCluster(const KernelSpec &spec) const {
  // Larger ones spare L2 little more, and wait for more free CUs.
  constexpr int kSide = 2;
  return {canShare(spec, *this, 0, kSide) ? kSide : 1,
          canShare(spec, *this, 1, kSide) ? kSide : 1};
}

LogicalResult Tiler::checkCluster(const MatmulTiling &tiling) const {
  Point cluster = schedule.getCluster();
  int64_t size = int64_t(cluster[0]) * cluster[1];
  if (size == 1)
    return success();
  if (!target.has(Feature::Clusters))
    return fail("{} has no clusters", target.name);
  if (size > target.getMaxClusterSize() || !llvm::isPowerOf2_64(size))
    return fail("a cluster has a power of two of workgroups up to {}, but this "
                "has {}",
                target.getMaxClusterSize(), size);
  if (schedule.grid == GridKind::StreamK ||
      (schedule.grid == GridKind::Persistent && !mma.isWarpSpecialized))
    return fail("a cluster needs 'grid = tiles'{}",
                mma.isWarpSpecialized ? " or 'grid = persistent'" : "");
  for (int side : {0, 1})
    if (!canShare(spec, tiling, side, cluster[side]))
      return fail("a cluster of {0} along {1} needs a multiple of {0} tiles "
                  "there, no groups, and the {2} operand to go by the copy "
                  "engine",
                  cluster[side], "mn"[side], side == 0 ? "second" : "first");
  return success();
}

bool Tiler::isTakenAsStored(int operand) const {
  const Access &access = spec.operands[operand];
  Type stored = access.getElementType();
  Type taken = mma.getOperandType(operand);
  Type rounded = mma.getComputeType(spec, operand);
  if (accesses.operands[operand].isComputed && !mma.takesPrologues())
    return false;
  // Zero points need padding to be filled, and row sums of the other operand.
  if (!spec.zeroPoints.empty() &&
      !matchPattern(spec.zeroPoints[operand].source, m_Zero()) &&
      (isBounded(access.view) || instruction.readsShared()))
    return false;
  // A tf32 instruction truncates by itself.
  return rounded == taken &&
         (stored == rounded || (stored.isF32() && rounded.isTF32()));
}

bool Tiler::goesByTma(int operand) const {
  constexpr int kLongestBox = 256;
  const MatmulAccesses::Operand &access = accesses.operands[operand];
  return copy == CopyKind::Engine && mma.isWarpSpecialized &&
         access.suitsEngine &&
         schedule.tile[access.fastSide == 1 ? operand : 2] <= kLongestBox;
}

bool Tiler::isStagedByProducers(int operand) const {
  if (!mma.isWarpSpecialized || !spec.zeroPoints.empty() ||
      (!accesses.operands[0].isComputed && !accesses.operands[1].isComputed))
    return false;
  // One arrival cannot stand for both a lane's writes and its copies.
  return !isTakenAsStored(operand) || !goesByTma(operand);
}

/// For threads that transpose what they load. Narrower loads leave each with
/// more of k, until it can write whole words.
static Layout getTransposingLayout(Point shape, int threads, int width,
                                   int operandBytes) {
  for (;; width /= 2) {
    Layout layout = getDeepLayout(shape, threads, width, operandBytes);
    if (width * operandBytes <= 4 || layout.getRun(1) * operandBytes >= 4)
      return layout;
  }
}

/// The threads of `operand`, with registers that count along k first, as loads
/// of up to `width` fill them.
static Layout getBypassLayout(const Layout &operand, int width) {
  Layout load;
  int registers = getExtent(operand.sides[1], Digit::Register);
  load.fragment = std::gcd(registers, width);
  load.append(1, {Digit::Register, registers, 1});
  for (Digit digit : operand.sides[1])
    if (digit.owner == Digit::Thread)
      load.append(1, digit);
  for (Digit digit : operand.sides[0]) {
    if (digit.owner == Digit::Register)
      digit.stride = std::exchange(registers, registers * digit.size);
    load.append(0, digit);
  }
  return load;
}

bool Tiler::placeBoxes(MatmulTiling::OperandPath &path, int waves) const {
  SharedLayout shared = path.shared;
  shared.panel = std::gcd(shared.shape[shared.fastSide],
                          kLongestPanelBytes / shared.elementBytes);
  if (shared.shape[1 - shared.fastSide] % waves != 0 ||
      shared.getPanelBytes() < Target::kAccessBytes)
    return false;
  // Lines start an odd number of times as far apart as what one read takes of
  // each, and so in different banks.
  int taken = path.read == ReadKind::Plain
                  ? Target::kAccessBytes
                  : 2 * getReadBytes(path.read, shared.elementBytes);
  if (shared.getPanelBytes() > taken)
    shared.padding = taken / shared.elementBytes;
  path.shared = shared;
  path.load = getBoxLayout(shared, waves, target.waveSize);
  path.mode = CopyMode::Boxes;
  return true;
}

LogicalResult Tiler::placeOperand(MatmulTiling &tiling, int operand,
                                  bool mayPad) const {
  const MatmulAccesses::Operand &access = accesses.operands[operand];
  MatmulTiling::OperandPath &path = tiling.paths[operand];
  SharedLayout &shared = path.shared = {};
  int rows = tiling.tile[operand], depth = tiling.tile[2];
  shared.shape = {rows, depth};
  shared.elementBytes = plan::getStorageBytes(mma.getHeldType(operand));
  shared.buffers =
      operand == 0 && spec.firstOperand == KernelSpec::Place::Shared
          ? 1
          : tiling.buffers;
  path.copy = copy;
  path.mode.reset();
  path.read = instruction.family == Instruction::Family::MmaSync &&
                      shared.elementBytes <= 4 && !bypassing
                  ? ReadKind::Ldmatrix
                  : ReadKind::Plain;
  if (operand == bypassing) {
    path.bypasses = true;
    path.load =
        getBypassLayout(tiling.layouts.operands[operand], access.loadWidth);
    shared.buffers = 0;
    shared.panel = depth;
    return success();
  }

  bool copies = copy != CopyKind::Registers;
  const char *name = operand == 0 ? "first" : "second";
  if (access.fastSide == 0 && schedule.transposingReads.value_or(copies)) {
    std::optional<ReadKind> read = mma.getTransposingRead(target);
    if (!read)
      return fail("{} cannot transpose the {} operand of {} as it reads it",
                  target.name, name, instruction.name);
    path.read = *read;
    shared.fastSide = 0;
  }
  int loadWidth = copies ? access.copyWidth : access.loadWidth;
  if (isStagedByProducers(operand)) {
    path.copy = CopyKind::Registers;
    copies = false;
  }
  if (copies &&
      (!isTakenAsStored(operand) || shared.fastSide != access.fastSide))
    return fail("the {} operand is converted, padded or transposed in "
                "registers, and so cannot be copied",
                name);

  // An instruction that reads shared memory starts at a panel, but may end in
  // one. Short panels are slow to copy.
  if (int line = kLineBytes / shared.elementBytes;
      instruction.readsShared() && shared.fastSide == 0 &&
      schedule.waves[operand] == 1 && rows > line / 2)
    shared.shape[0] = rows = llvm::alignTo(rows, line);
  int run = shared.fastSide == 1 ? depth
            : instruction.readsShared()
                ? rows / schedule.waves[operand] *
                      (operand == mma.fastSide ? 1 : instruction.getWaves())
                : rows;
  int longest = shared.fastSide == 1 && !instruction.readsShared()
                    ? kLongestPanelBytes
                    : kLineBytes;
  shared.panel = std::gcd(run, longest / shared.elementBytes);

  if (copies && goesByTma(operand))
    return success();

  int threads =
      tiling.producerThreads ? tiling.producerThreads : tiling.threads;
  int firstThread = tiling.producerThreads ? tiling.threads : 0;
  if (copy == CopyKind::Engine && target.has(Feature::TensorDma) &&
      access.suitsEngine && placeBoxes(path, threads / target.waveSize)) {
    path.load.firstThread = firstThread;
    return success();
  }
  int width = std::gcd(loadWidth, shared.shape[access.fastSide]);
  int least = target.has(Feature::DirectToLds) ? Target::kAccessBytes : 4;
  if (copies && width * shared.elementBytes < least)
    return fail("a copy takes at least {} bytes, but the {} operand has them "
                "in runs of {}",
                least, name, width * shared.elementBytes);
  auto getLayout = [&](int padded) -> std::optional<Layout> {
    Point shape = {padded, depth};
    if (copies)
      return getLinearLayout(shape, threads, access.fastSide, width,
                             shared.panel);
    if (access.fastSide == shared.fastSide)
      return getBlockedLayout(shape, threads, access.fastSide, width);
    return getTransposingLayout(shape, threads, width, shared.elementBytes);
  };

  // More rows can give every thread a share, and whole lines to each wave.
  int unit = shared.fastSide == 0 ? shared.panel : std::max(width, 8);
  int whole = llvm::PowerOf2Ceil(rows);
  int most = !mayPad ? rows : copies ? rows + threads : 2 * whole;
  std::optional<Layout> layout;
  for (int padded = rows; !layout && padded <= most; padded += unit) {
    layout = getLayout(padded);
    if (layout && (layout->getThreadCount() != threads ||
                   (access.fastSide == 0 && !copies && padded < whole &&
                    padded * shared.elementBytes % kLineBytes != 0)))
      layout.reset();
  }
  if (!layout && copies)
    return fail("{} threads cannot share the copying of a tile of {} by {}",
                threads, rows, depth);
  path.load = layout ? *layout : *getLayout(rows);
  path.load.firstThread = firstThread;
  path.copy = copies ? CopyKind::Direct : CopyKind::Registers;
  if (copies)
    path.mode =
        target.has(Feature::DirectToLds) ? CopyMode::Packed : CopyMode::Lanes;
  shared.shape = path.load.getShape();
  return success();
}

LogicalResult Tiler::placeOperands(MatmulTiling &tiling, bool mayPad) const {
  // Swizzles assume that a tile starts in the first bank, and those of hardware
  // that it starts with their pattern.
  tiling.sharedAlignment =
      instruction.readsShared() ? 8 * kLineBytes : 2 * kLineBytes;
  SharedAllocator memory;
  for (int operand : llvm::seq<int>(spec.holdsFirstOperand(), 2)) {
    if (failed(placeOperand(tiling, operand, mayPad)))
      return failure();
    memory.allocate(tiling.paths[operand].shared.getAllBytes(),
                    tiling.sharedAlignment);
  }
  if (spec.holdsFirstOperand())
    tiling.paths[0].copy = tiling.paths[1].copy;
  if (mma.isWarpSpecialized)
    memory.allocate(2 * tiling.buffers * sizeof(uint64_t));
  tiling.sharedBytes = memory.getBytes();
  return success();
}

void Tiler::placeScales(MatmulTiling &tiling) const {
  constexpr int kWordBytes = 4;
  int blocks = tiling.tile[2] / instruction.getScaleBlock();
  int threads =
      tiling.producerThreads ? tiling.producerThreads : tiling.threads;
  for (int operand : {0, 1}) {
    if (!accesses.hasScaleWords[operand] || blocks % kWordBytes != 0)
      continue;
    std::optional<Layout> layout;
    for (int rows = tiling.tile[operand];
         !layout || layout->getThreadCount() != threads; ++rows)
      layout = getLinearLayout({rows, blocks}, threads, /*fastSide=*/1,
                               kWordBytes, /*panel=*/kWordBytes);
    layout->firstThread = tiling.producerThreads ? tiling.threads : 0;
    SharedLayout shared;
    shared.shape = layout->getShape();
    shared.elementBytes = 1;
    shared.buffers = tiling.buffers;
    shared.panel = kWordBytes;
    int64_t bytes = llvm::alignTo(tiling.sharedBytes, tiling.sharedAlignment) +
                    shared.getAllBytes();
    if (bytes > target.shared.bytesPerWorkgroup)
      continue;
    tiling.sharedBytes = bytes;
    tiling.scalePaths[operand] = {
        CopyKind::Direct,
        target.has(Feature::DirectToLds) ? CopyMode::Packed : CopyMode::Lanes,
        *layout, shared, ReadKind::Plain};
  }
}

void Tiler::placeResults(MatmulTiling &tiling) const {
  constexpr int kShortestPanelBytes = 32;
  int fast = mma.fastSide;
  if (!instruction.readsShared() || !accesses.resultSuitsEngine ||
      accesses.resultSide != fast || schedule.waves[fast] != 1)
    return;
  SharedLayout buffers;
  buffers.elementBytes = spec.getOutput().getElementBytes();
  buffers.fastSide = fast;
  buffers.shape[1 - fast] = tiling.tile[1 - fast];
  buffers.shape[fast] = buffers.panel =
      std::gcd(tiling.tile[fast], kLineBytes / buffers.elementBytes);
  if (buffers.getPanelBytes() < kShortestPanelBytes)
    return;
  setPanelSwizzle(buffers);
  int room =
      std::min(target.shared.bytesPerWorkgroup,
               target.shared.bytesPerCU / Occupancy(tiling, target).workgroups);
  int mbarriers = 2 * tiling.buffers * sizeof(uint64_t);
  for (int count : {2, 1}) {
    buffers.buffers = count;
    int64_t bytes =
        llvm::alignTo(tiling.sharedBytes - mbarriers, tiling.sharedAlignment) +
        buffers.getAllBytes() + mbarriers;
    if (bytes <= room) {
      tiling.sharedBytes = bytes;
      tiling.resultBuffers = buffers;
      return;
    }
  }
}

std::optional<int> Tiler::findBypassing() const {
  // Where lanes hold copies, each would compute them too.
  if (copy != CopyKind::Registers || schedule.loaders > 0 ||
      !instruction.isMatrix() || mma.takesPrologues() ||
      instruction.getOperandItems() * target.waveSize >
          instruction.getRows() * instruction.getDepth())
    return std::nullopt;
  for (int operand : {1, 0})
    if (accesses.operands[operand].mayBypass &&
        schedule.waves[1 - operand] == 1 &&
        accesses.operands[1 - operand].fastSide == 1 &&
        accesses.operands[operand].storedBytes <
            plan::getStorageBytes(instruction.aType))
      return operand;
  return std::nullopt;
}

int Tiler::getSliceDepth() const {
  int depth = instruction.getDepth(), whole = schedule.tile[2];
  if (!instruction.allowsAnyOrder() && !bypassing)
    return depth;
  // A partial sum is finished, and its registers free, before the next starts.
  if (mma.scaleBlock != 0)
    return whole;
  // A slice is as deep as one widest access of each lane.
  double bytes = bypassing ? accesses.operands[*bypassing].storedBytes
                           : plan::getStorageBytes(instruction.aType);
  int laneBits = getExtent(instruction.layout.k, Digit::Register) * 8 * bytes;
  return depth * std::gcd(std::max(8 * Target::kAccessBytes / laneBits, 1),
                          whole / depth);
}

MmaLayouts Tiler::getLayouts(int sliceDepth) const {
  Point shape = {schedule.tile[0], schedule.tile[1]};
  Point waves = {schedule.waves[0], schedule.waves[1]};
  int fast = mma.fastSide;
  if (!instruction.allowsAnyOrder()) {
    MmaLayouts layouts = MmaLayouts::getInOrder(instruction, target.waveSize,
                                                shape, waves, fast);
    if (bypassing)
      layouts.permuteDepth(instruction, sliceDepth);
    return layouts;
  }
  Point runs = {1, 1};
  runs[fast] = accesses.resultRun;
  // A transposing read takes neighbouring rows, and only those are in different
  // banks of a padded tile. A plain read along the rows takes a run of them.
  if (copy == CopyKind::Engine && accesses.operands[fast].suitsEngine)
    runs[fast] = 1;
  for (auto [operand, run] : llvm::zip_equal(accesses.operands, runs))
    if (operand.fastSide == 0 &&
        schedule.transposingReads.value_or(copy != CopyKind::Registers))
      run =
          mma.getTransposingRead(target) == ReadKind::Plain
              ? Target::kAccessBytes / plan::getStorageBytes(instruction.aType)
              : 1;
  return MmaLayouts::getPermuted(instruction, target.waveSize, shape, waves,
                                 sliceDepth, fast, runs);
}

std::optional<MatmulTiling> Tiler::run() {
  if (failed(checkPipeline()) || failed(checkTile()))
    return std::nullopt;
  ArrayRef<int> tile = schedule.tile, waves = schedule.waves;
  bool copies = copy != CopyKind::Registers;
  int sliceDepth = getSliceDepth();
  int prefetch =
      schedule.prefetch.value_or(copies ? schedule.buffers.value_or(2) - 1 : 1);
  MatmulTiling tiling = {mma,
                         {tile[0], tile[1], tile[2]},
                         waves[0] * waves[1] * target.waveSize,
                         schedule.loaders.value_or(0) * target.waveSize,
                         prefetch,
                         schedule.buffers.value_or(copies ? prefetch + 1 : 1),
                         schedule.overlap.value_or(OverlapKind::None),
                         schedule.readAhead.value_or(false),
                         sliceDepth,
                         getLayouts(sliceDepth)};

  if (mma.scaling == MmaConfig::Scaling::Instruction)
    tiling.layouts.addScales(instruction);

  int limit = target.shared.bytesPerWorkgroup;
  if (failed(placeOperands(tiling, /*mayPad=*/true)) ||
      (tiling.sharedBytes > limit && !copies &&
       failed(placeOperands(tiling, /*mayPad=*/false))))
    return std::nullopt;
  if (tiling.sharedBytes > limit) {
    (void)fail("it needs {} bytes of LDS, but {} has {}", tiling.sharedBytes,
               target.name, limit);
    return std::nullopt;
  }
  if (failed(checkCluster(tiling)))
    return std::nullopt;
  if (copies && mma.scaling == MmaConfig::Scaling::Instruction)
    placeScales(tiling);
  tiling.countRegisters(spec, target, accesses);
  placeResults(tiling);
  // An accumulator cannot spill while wgmma is under way.
  if (int needed = tiling.accRegisters * (mma.hasPartialSums() ? 2 : 1) +
                   MatmulTiling::kWgmmaExtraRegisters;
      instruction.readsShared() &&
      needed > Occupancy(tiling, target).available) {
    (void)fail("its waves need {} registers each for {}, which {} lacks",
               needed, instruction.name, target.name);
    return std::nullopt;
  }
  return tiling;
}

std::optional<MatmulTiling>
MatmulTiling::get(const KernelSpec &spec, const Target &target,
                  const MmaConfig &mma, const MatmulAccesses &accesses,
                  const Schedule &schedule, Complaint complain) {
  return Tiler(spec, target, mma, accesses, schedule, complain).run();
}
