//===- ProductTiling.cpp - Layouts of a scheduled product -----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Tile/Utils/Tiling.h"

#include "mlir/IR/Matchers.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;

/// A cache line, and the longest row that hardware swizzles.
constexpr int kLineBytes = 128;

namespace {
/// Derives a `ProductTiling`. Each step fails with a complaint.
class Tiler {
public:
  Tiler(const Contraction &contraction, const Target &target,
        const Multiplier &multiplier, const ProductAccesses &accesses,
        const Schedule &schedule, Complaint complain)
      : contraction(contraction), target(target), multiplier(multiplier),
        instruction(multiplier.instruction), accesses(accesses),
        schedule(schedule), complain(complain),
        copy(schedule.copy.value_or(CopyKind::Registers)) {}

  std::optional<ProductTiling> run();

private:
  LogicalResult fail(const char *format, auto... values) const {
    if (complain)
      complain(llvm::formatv(format, values...));
    return failure();
  }
  LogicalResult checkPipeline() const;
  LogicalResult checkTile() const;
  /// Whether the instruction takes a factor's bits as they are in memory.
  bool isTakenAsStored(int factor) const;
  bool goesByEngine(int factor) const;
  /// Whether the loaders of a ring take a factor through their registers.
  bool isStagedByRing(int factor) const;
  std::optional<ReadKind> getTransposingRead(int factor) const;
  LogicalResult placeOperand(ProductTiling &tiling, int factor,
                             bool mayPad) const;
  LogicalResult placeOperands(ProductTiling &tiling, bool mayPad) const;
  void countRegisters(ProductTiling &tiling) const;

  const Contraction &contraction;
  const Target &target;
  const Multiplier &multiplier;
  const Instruction &instruction;
  const ProductAccesses &accesses;
  const Schedule &schedule;
  Complaint complain;
  CopyKind copy;
};
} // namespace

LogicalResult Tiler::checkPipeline() const {
  if (copy == CopyKind::Engine && !instruction.readsShared())
    return fail("{} has no copy engine for this product, or no loaders to run "
                "it",
                target.name);
  if (copy == CopyKind::Direct &&
      !target.has(Feature::ScatteredCopy | Feature::PackedCopy))
    return fail("{} cannot copy directly to shared memory", target.name);
  if (copy != CopyKind::Registers && contraction.isFar)
    return fail("copies take no 64-bit offsets");
  if (copy != CopyKind::Registers) {
    int buffers = schedule.buffers.value_or(schedule.prefetch.value_or(1) + 1);
    if (buffers < 2 || schedule.prefetch.value_or(buffers - 1) != buffers - 1)
      return fail("copies need a buffer for each step of prefetch and one "
                  "more, but have {}",
                  buffers);
  }
  OverlapKind overlap = schedule.overlap.value_or(OverlapKind::None);
  if (overlap != OverlapKind::None && instruction.readsShared())
    return fail("{} overlaps with its loaders by itself", instruction.name);
  if (schedule.readAhead == true && overlap != OverlapKind::Interleave)
    return fail("reading ahead needs 'overlap = interleave'");
  if (overlap == OverlapKind::PingPong &&
      (schedule.loaders > 0 || target.has(Feature::Ptx) ||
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
  int64_t sharedBytes = 0;
  for (int side : {0, 1}) {
    if (tile[side] % (waves[side] * multiplier.getExtent(side)) != 0)
      return fail(
          "the tile's {} of {} must be a multiple of {} waves times the "
          "{} that {} covers",
          "mn"[side], tile[side], waves[side], multiplier.getExtent(side),
          instruction.name);
    if (side == 1 || !contraction.holdsFirstFactor())
      sharedBytes += int64_t(tile[side]) * tile[2] *
                     plan::getStorageBytes(multiplier.getOperandType(side));
  }
  if (sharedBytes > target.shared.bytesPerWorkgroup)
    return fail("it needs {} bytes of LDS, but {} has {}", sharedBytes,
                target.name, target.shared.bytesPerWorkgroup);
  if (instruction.readsShared()) {
    constexpr int kShortest = 16, kLongest = 256;
    int fast = multiplier.fastSide, run = tile[fast] / waves[fast];
    if (waves[1 - fast] % instruction.getWaves() != 0 || run % kShortest != 0 ||
        run > kLongest)
      return fail("{} needs a multiple of {} waves along {}, and along {} a "
                  "multiple of {} up to {} for each wave",
                  instruction.name, instruction.getWaves(), "nm"[fast],
                  "mn"[fast], kShortest, kLongest);
    int needed = run / 2 + ProductTiling::kBesideSharedInstruction;
    int initial = llvm::alignDown(
        target.registers.perSimd / llvm::divideCeil(all, Target::kSimdsPerUnit),
        target.registers.granule);
    if (needed > initial)
      return fail("one {} needs {} registers, but {} waves start with {} each",
                  instruction.name, needed, all, initial);
  }

  const RegisterFile &file = target.registers;
  int64_t threads = multiplying * target.waveSize;
  int64_t sumWords = int64_t(tile[0]) * tile[1] *
                     plan::getStorageBytes(contraction.sumType) / 4 / threads;
  int limit = std::min<int>(
      file.ordinary,
      file.perSimd /
          llvm::divideCeil(instruction.readsShared() ? multiplying : all,
                           Target::kSimdsPerUnit));
  if (sumWords > limit)
    return fail("its sums take {} registers in each of {} threads, but {} has "
                "{} for them",
                sumWords, threads, target.name, limit);
  return success();
}

bool Tiler::isTakenAsStored(int factor) const {
  const Access &access = contraction.factors[factor];
  Type stored = access.getElementType();
  Type operand = multiplier.getOperandType(factor);
  Type rounded = multiplier.getComputeType(contraction, factor);
  if (multiplier.getPrologue(contraction, factor).body)
    return false;
  // Zero points need padding to be filled, and sums of the other factor.
  if (!contraction.zeroPoints.empty() &&
      !matchPattern(contraction.zeroPoints[factor].source, m_Zero()) &&
      (isBounded(access.view) || instruction.readsShared()))
    return false;
  // A tf32 instruction truncates by itself.
  return rounded == operand &&
         (stored == rounded || (stored.isF32() && rounded.isTF32()));
}

bool Tiler::goesByEngine(int factor) const {
  constexpr int kLongestBox = 256;
  const ProductAccesses::Factor &access = accesses.factors[factor];
  return copy == CopyKind::Engine && access.suitsEngine &&
         schedule.tile[access.fastSide == 1 ? factor : 2] <= kLongestBox;
}

bool Tiler::isStagedByRing(int factor) const {
  if (!instruction.readsShared() || !contraction.hasPrologue() ||
      !contraction.zeroPoints.empty())
    return false;
  // One arrival cannot stand for both a lane's writes and its copies.
  return !isTakenAsStored(factor) || !goesByEngine(factor);
}

std::optional<ReadKind> Tiler::getTransposingRead(int factor) const {
  if (!multiplier.getHeldType(factor).isFloat(16))
    return std::nullopt;
  if (instruction.readsShared())
    return ReadKind::Own;
  if (instruction.family == Instruction::Family::Warp)
    return ReadKind::TransposedBlocks;
  if (instruction.family == Instruction::Family::Mfma &&
      target.has(Feature::QuadReads))
    return ReadKind::TransposedQuads;
  return std::nullopt;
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

LogicalResult Tiler::placeOperand(ProductTiling &tiling, int factor,
                                  bool mayPad) const {
  const ProductAccesses::Factor &access = accesses.factors[factor];
  ProductTiling::Operand &operand = tiling.operands[factor];
  SharedLayout &shared = operand.shared;
  int rows = tiling.tile[factor], depth = tiling.tile[2];
  shared.shape = {rows, depth};
  shared.elementBytes = plan::getStorageBytes(multiplier.getHeldType(factor));
  shared.buffers =
      factor == 0 && contraction.firstFactor == Contraction::Place::Shared
          ? 1
          : tiling.buffers;
  operand.copy = copy;
  operand.read = instruction.family == Instruction::Family::Warp
                     ? ReadKind::Blocks
                     : ReadKind::Own;

  bool copies = copy != CopyKind::Registers;
  const char *name = factor == 0 ? "first" : "second";
  if (access.fastSide == 0 && schedule.transposingReads.value_or(copies)) {
    std::optional<ReadKind> read = getTransposingRead(factor);
    if (!read)
      return fail("{} cannot transpose the {} operand of {} as it reads it",
                  target.name, name, instruction.name);
    operand.read = *read;
    shared.fastSide = 0;
  }
  int loadWidth = copies ? access.copyWidth : access.loadWidth;
  if (isStagedByRing(factor)) {
    operand.copy = CopyKind::Registers;
    copies = false;
  }
  if (copies &&
      (!isTakenAsStored(factor) || shared.fastSide != access.fastSide))
    return fail("the {} operand is converted, padded or transposed in "
                "registers, and so cannot be copied",
                name);

  // An instruction that reads shared memory starts at a panel, but may end in
  // one. Short panels are slow to copy.
  if (int line = kLineBytes / shared.elementBytes;
      instruction.readsShared() && shared.fastSide == 0 &&
      schedule.waves[factor] == 1 && rows > line / 2)
    shared.shape[0] = rows = llvm::alignTo(rows, line);
  int run =
      shared.fastSide == 1 ? depth
      : instruction.readsShared()
          ? rows / schedule.waves[factor] *
                (factor == multiplier.fastSide ? 1 : instruction.getWaves())
          : rows;
  int longest = shared.fastSide == 1 && !instruction.readsShared()
                    ? 8 * kLineBytes
                    : kLineBytes;
  shared.panel = std::gcd(run, longest / shared.elementBytes);

  if (copies && goesByEngine(factor))
    return success();

  int threads = tiling.loaderThreads ? tiling.loaderThreads : tiling.threads;
  int width = std::gcd(loadWidth, shared.shape[access.fastSide]);
  int least = target.has(Feature::PackedCopy) ? Target::kAccessBytes : 4;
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
  operand.load = layout ? *layout : *getLayout(rows);
  operand.load.firstThread = tiling.loaderThreads ? tiling.threads : 0;
  operand.copy = copies ? CopyKind::Direct : CopyKind::Registers;
  shared.shape = operand.load.getShape();
  return success();
}

LogicalResult Tiler::placeOperands(ProductTiling &tiling, bool mayPad) const {
  // Swizzles assume that a tile starts in the first bank, and those of hardware
  // that it starts with their pattern.
  int alignment = instruction.readsShared() ? 8 * kLineBytes : 2 * kLineBytes;
  tiling.sharedBytes = 0;
  for (int factor : llvm::seq<int>(contraction.holdsFirstFactor(), 2)) {
    if (failed(placeOperand(tiling, factor, mayPad)))
      return failure();
    tiling.sharedOffsets[factor] = llvm::alignTo(tiling.sharedBytes, alignment);
    const SharedLayout &shared = tiling.operands[factor].shared;
    tiling.sharedBytes =
        tiling.sharedOffsets[factor] + shared.getBytes() * shared.buffers;
  }
  if (contraction.holdsFirstFactor())
    tiling.operands[0].copy = tiling.operands[1].copy;
  tiling.sharedOffsets[2] = tiling.sharedBytes;
  if (instruction.readsShared())
    tiling.sharedBytes += 2 * tiling.buffers * sizeof(uint64_t);
  return success();
}

void Tiler::countRegisters(ProductTiling &tiling) const {
  // Thread ids, addresses in shared memory and temporaries. ptxas has no scalar
  // registers for some of what AMD keeps there.
  int overhead = target.has(Feature::Ptx) ? 36 : 18;
  int sumBytes = plan::getStorageBytes(contraction.sumType);
  tiling.sumRegisters = tiling.layouts.sum.countWords(sumBytes);
  int slice = 0, stepRegisters = 0;
  for (auto [i, operand] : llvm::enumerate(tiling.operands)) {
    const Access &factor = contraction.factors[i];
    if (!contraction.zeroPoints.empty() || multiplier.isFlipped[1 - i])
      tiling.sumRegisters +=
          tiling.layouts.sum.broadcast(1 - i).countWords(sumBytes);
    if (!instruction.readsShared())
      slice +=
          tiling.layouts.operands[i].countWords(operand.shared.elementBytes);
    if (operand.copy == CopyKind::Engine ||
        (i == 0 && contraction.holdsFirstFactor()))
      continue;
    const Layout &load = operand.load;
    int perAccess = (contraction.isFar ? 3 : 1) +
                    (accesses.factors[i].tracksCoordinates ? 2 : 0);
    tiling.loadRegisters += perAccess * load.getRegisterCount() / load.fragment;
    if (operand.copy == CopyKind::Direct)
      continue;
    int loaded = load.countWords(factor.getElementBytes());
    const Prologue &prologue = multiplier.getPrologue(contraction, i);
    for (const Access &input : prologue.inputs) {
      Layout compact = getCompactLayout(contraction, input, load);
      loaded += compact.countWords(input.getElementBytes());
      tiling.loadRegisters += compact.getRegisterCount() / compact.fragment;
    }
    bool isRearranged =
        prologue.body ||
        accesses.factors[i].fastSide != operand.shared.fastSide ||
        factor.getElementType() != multiplier.getOperandType(i);
    tiling.loadRegisters += isRearranged ? std::min(loaded, 8) : 0;
    stepRegisters += loaded;
    // ptxas converts much of a step before it writes any.
    if (instruction.readsShared())
      tiling.loadRegisters += load.countWords(operand.shared.elementBytes) / 2;
  }
  // A ring's buffers hide most of the latency, and its loaders have few
  // registers.
  constexpr int kMostBesideRing = 3, kRegistersBesideRing = 64;
  if (stepRegisters != 0)
    tiling.heldSteps =
        instruction.readsShared()
            ? std::clamp(kRegistersBesideRing / stepRegisters, 1,
                         std::min(tiling.prefetch, kMostBesideRing))
            : tiling.prefetch;
  tiling.loadRegisters += stepRegisters * tiling.heldSteps;
  tiling.readRegisters =
      slice +
      (tiling.overlap == OverlapKind::Interleave ? std::min(slice / 3, 32) : 0);
  // The swizzle gives each slice addresses of its own, to which a buffer's
  // offset may be added.
  int addresses = instruction.readsShared()
                      ? 0
                      : 2 * (tiling.tile[2] / tiling.sliceDepth - 1) *
                            std::min(tiling.buffers, 2);
  tiling.multiplyRegisters = overhead + tiling.readRegisters + addresses;
  // This step's scales, the next one's, and their offsets.
  if (multiplier.isScaled)
    for (const Layout &scales : tiling.layouts.scales)
      tiling.multiplyRegisters +=
          3 * scales.getRegisterCount() * tiling.tile[2] / tiling.sliceDepth;
  if (tiling.loaderThreads != 0)
    tiling.loadRegisters += overhead;

  const RegisterFile &file = target.registers;
  int waves = llvm::divideCeil(tiling.getAllThreads() / target.waveSize,
                               Target::kSimdsPerUnit);
  int total = tiling.sumRegisters + tiling.multiplyRegisters +
              (tiling.loaderThreads ? 0 : tiling.loadRegisters);
  tiling.usesAccumulators =
      instruction.getKind() == InstructionKind::Matrix &&
      file.accumulation != 0 &&
      (!file.isUnified ||
       (file.perSimd / waves > file.ordinary && total > file.ordinary));
}

std::optional<ProductTiling> Tiler::run() {
  if (failed(checkPipeline()) || failed(checkTile()))
    return std::nullopt;
  ArrayRef<int> tile = schedule.tile;
  Point shape = {tile[0], tile[1]};
  Point waves = {schedule.waves[0], schedule.waves[1]};
  bool copies = copy != CopyKind::Registers;
  int fast = multiplier.fastSide;

  int sliceDepth = instruction.getDepth();
  if (instruction.isDealt()) {
    // A slice is as deep as one widest read of each lane.
    int laneBytes = instruction.getOperandItems() *
                    plan::getStorageBytes(instruction.aType);
    sliceDepth *= std::gcd(std::max(Target::kAccessBytes / laneBytes, 1),
                           tile[2] / instruction.getDepth());
  }
  // A transposing read takes neighbouring rows.
  bool readsTransposed = accesses.factors[fast].fastSide == 0 &&
                         schedule.transposingReads.value_or(copies);
  int prefetch =
      schedule.prefetch.value_or(copies ? schedule.buffers.value_or(2) - 1 : 1);
  ProductTiling tiling = {
      multiplier,
      {tile[0], tile[1], tile[2]},
      waves[0] * waves[1] * target.waveSize,
      schedule.loaders.value_or(0) * target.waveSize,
      prefetch,
      schedule.buffers.value_or(copies ? prefetch + 1 : 1),
      schedule.overlap.value_or(OverlapKind::None),
      schedule.readAhead.value_or(false),
      sliceDepth,
      instruction.isDealt()
          ? MultiplyLayouts::getDealt(instruction, target.waveSize, shape,
                                      waves, sliceDepth, fast,
                                      readsTransposed ? 1 : accesses.storeWidth)
          : MultiplyLayouts::getInOrder(instruction, target.waveSize, shape,
                                        waves, fast)};

  if (multiplier.isScaled)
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
  countRegisters(tiling);
  // Sums that are being multiplied into cannot spill.
  if (int needed =
          tiling.sumRegisters + ProductTiling::kBesideSharedInstruction;
      instruction.readsShared() &&
      needed > Occupancy(tiling, target).available) {
    (void)fail("its waves need {} registers each for {}, which {} lacks",
               needed, instruction.name, target.name);
    return std::nullopt;
  }
  return tiling;
}

std::optional<ProductTiling> ProductTiling::get(const Contraction &contraction,
                                                const Target &target,
                                                const Multiplier &multiplier,
                                                const ProductAccesses &accesses,
                                                const Schedule &schedule,
                                                Complaint complain) {
  return Tiler(contraction, target, multiplier, accesses, schedule, complain)
      .run();
}
