//===- LayoutAssignment.cpp - Layouts for a kernel's tiles ----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Tile/Transforms/LayoutAssignment.h"

#include "CK/Dialect/Kernel/Scheduling/TmaView.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;
using wave::Layout;
using wave::Point;
using Place = MmaTiling::Place;

/// The fewest registers that a warpgroup can keep.
constexpr int kLeastKept = 24;

static int getElementBytes(Value value) {
  return plan::getStorageBytes(getElementTypeOrSelf(value));
}

//===----------------------------------------------------------------------===//
// Layouts of tiles that no MMA decides
//===----------------------------------------------------------------------===//

/// Deals runs of `width` along `fast` to neighbouring threads, and pads `shape`
/// as little as gives each thread the fewest elements.
static Layout getCoalescedLayout(Point shape, int threads, int waveSize,
                                 int fast, int width) {
  int slow = 1 - fast;
  width = std::min<int>({width, int(llvm::PowerOf2Ceil(shape[fast])),
                         int(llvm::bit_floor(unsigned(
                             std::max(shape[0] * shape[1] / threads, 1))))});
  int runs = llvm::divideCeil(shape[fast], width);
  auto getAcross = [&](int along) {
    return std::min(threads / along, shape[slow]);
  };
  // Among equals, a wave should take a line alone, so that it can reduce it.
  auto getCost = [&](int along) {
    return std::tuple(llvm::divideCeil(runs, along) *
                          llvm::divideCeil(shape[slow], getAcross(along)),
                      along > waveSize, std::abs(along - waveSize));
  };
  int along = 1;
  for (int next = 2; next <= threads && next < 2 * runs; next *= 2)
    along = getCost(next) < getCost(along) ? next : along;
  // Shuffles need powers of two of lanes, and whole waves beyond them.
  int across = getAcross(along), lanes = std::max(waveSize / along, 1);
  across = across > lanes ? llvm::alignTo(across, lanes)
                          : llvm::PowerOf2Ceil(across);

  int repeats = llvm::divideCeil(runs, along);
  Layout layout;
  layout.fragment = width;
  layout.append(fast, {Digit::Register, width, 1});
  layout.append(fast, {Digit::Thread, along, 1});
  layout.append(fast, {Digit::Register, repeats, width});
  layout.append(slow, {Digit::Thread, across, along});
  layout.append(slow,
                {Digit::Register, int(llvm::divideCeil(shape[slow], across)),
                 repeats * width});
  return layout;
}

/// Tiles of one shape get one layout, so that they meet without a conversion.
const LayoutAssignment::Anchor &
LayoutAssignment::getDefault(Point shape) const {
  auto [entry, isNew] = defaults.try_emplace(shape);
  Anchor &anchor = entry->second;
  if (!isNew)
    return anchor;
  for (const MmaTiling &own : mmas)
    if (MmaOp op = own.mma->op; ranges.getShape(op) == shape)
      return anchor = {own.tiling.layouts.acc, /*isOfMma=*/true};

  // The bytes that favour each side, and its widest access.
  std::array<int, 2> votes = {0, 1}, widths = {1, 1};
  for (AccessOpInterface access : ranges.dataflow.accesses) {
    Point own = ranges.getShape(access.getValue());
    bool isTransposed = own != shape;
    if (isTransposed && own != Point{shape[1], shape[0]})
      continue;
    Box box(ranges, access, /*isTransposed=*/false);
    int side = box.spec.getFastSide(box.getAccess());
    int width = box.spec.getAccessWidth(
        box.getAccess(), side ? kernel::AxisKind::K : kernel::AxisKind::M,
        box.isInBounds(side, own[side]));
    side ^= isTransposed;
    votes[side] += (isTransposed ? 2 : 8) * getElementBytes(access.getValue());
    widths[side] = std::max(widths[side], width);
  }
  int fast = shape[0] == 1 || (shape[1] != 1 && votes[1] >= votes[0]);
  return anchor = {getCoalescedLayout(shape, threads, target.waveSize, fast,
                                      widths[fast]),
                   /*isOfMma=*/false};
}

//===----------------------------------------------------------------------===//
// Propagation
//===----------------------------------------------------------------------===//

const Layout *LayoutAssignment::getAnchor(Value tile) const {
  auto found = anchors.find(tile);
  return found == anchors.end() ? nullptr : &found->second.layout;
}

LayoutAssignment::Anchor LayoutAssignment::getOrDefault(Value tile) const {
  auto found = anchors.find(tile);
  return found != anchors.end() ? found->second
                                : getDefault(ranges.getShape(tile));
}

Layout LayoutAssignment::getLayout(Value tile) const {
  return getOrDefault(tile).layout;
}

const MmaTiling &LayoutAssignment::getTiling(Operation *mma) const {
  return *llvm::find_if(
      mmas, [&](const MmaTiling &own) { return own.mma->op == mma; });
}

std::optional<LayoutAssignment::Anchor>
LayoutAssignment::getStrongest(ValueRange tiles) const {
  const Anchor *best = nullptr;
  for (Value tile : tiles)
    if (auto found = anchors.find(tile);
        found != anchors.end() &&
        (!best || found->second.isOfMma > best->isOfMma))
      best = &found->second;
  return best ? std::optional(*best) : std::nullopt;
}

std::optional<LayoutAssignment::Anchor>
LayoutAssignment::propagate(Operation *op) const {
  using Result = std::optional<Anchor>;
  return TypeSwitch<Operation *, Result>(op)
      .Case([&](MmaOp mma) {
        return Anchor{getTiling(mma).tiling.layouts.acc, /*isOfMma=*/true};
      })
      .Case([&](tile::ReduceOp reduce) -> Result {
        if (!reduce.getSide())
          return std::nullopt;
        Anchor anchor = getOrDefault(reduce.getTile());
        anchor.layout = anchor.layout.drop(*reduce.getSide());
        return anchor;
      })
      .Case([&](ScanOp scan) { return getOrDefault(scan.getTile()); })
      .Case([&](TransposeOp transpose) {
        Result anchor = getStrongest(transpose.getTile());
        if (anchor)
          anchor->layout = anchor->layout.transpose();
        return anchor;
      })
      .Default([&](Operation *) {
        return isElementwise(op) ? getStrongest(op->getOperands())
                                 : std::nullopt;
      });
}

/// A loop's tiles take the layouts in which its body leaves them. Those are
/// first found, then completed with defaults, and then applied to all users.
void LayoutAssignment::propagate(Block &block, Pass pass) {
  for (Operation &op : block) {
    for (Region &region : op.getRegions())
      if (!region.empty())
        propagate(region.front(), pass);
    auto loop = dyn_cast<scf::ForOp>(op);
    if (loop && pass == Pass::Apply)
      continue;
    std::optional<Anchor> anchor = propagate(&op);
    for (OpResult result : op.getResults()) {
      if (!isa<RankedTensorType>(result.getType()))
        continue;
      if (op.getNumRegions() != 0) {
        unsigned number = result.getResultNumber();
        auto sources =
            llvm::map_to_vector(op.getRegions(), [&](Region &region) {
              return region.front().getTerminator()->getOperand(number);
            });
        if (loop)
          sources.push_back(loop.getInitArgs()[number]);
        anchor = getStrongest(sources);
        if (!anchor && pass != Pass::Find)
          anchor = getDefault(ranges.getShape(result));
      }
      if (!anchor)
        continue;
      anchors[result] = *anchor;
      if (loop)
        anchors[loop.getRegionIterArg(result.getResultNumber())] = *anchor;
    }
  }
}

//===----------------------------------------------------------------------===//
// Resources
//===----------------------------------------------------------------------===//

/// The layout that a user asks for, where the user alone decides that.
std::optional<Layout> LayoutAssignment::getDemand(OpOperand &use) const {
  Operation *user = use.getOwner();
  unsigned number = use.getOperandNumber();
  if (isa<MmaOp>(user)) {
    const MmaTiling &own = getTiling(user);
    if (number == 2)
      return own.tiling.layouts.acc;
    if (own.places[number] == Place::Registers)
      return own.getHeldLayout();
  }
  if (auto loop = dyn_cast<scf::ForOp>(user))
    return getLayout(loop.getTiedLoopResult(&use));
  if (isa<scf::YieldOp>(user))
    return getLayout(user->getParentOp()->getResult(number));
  if (isElementwise(user))
    return getLayout(user->getResult(0));
  return std::nullopt;
}

bool LayoutAssignment::findConversions() {
  // More would cost workgroups their place on the CU, and gains little.
  constexpr int kMostScratch = 32768;
  int64_t bytes = 0;
  bool hasBarriers = llvm::any_of(mmas, [](const MmaTiling &own) {
    return llvm::is_contained(own.places, Place::Stored);
  });
  ranges.dataflow.body.walk([&](Operation *op) {
    // These may need a value from each thread.
    if (isa<tile::ReduceOp, ScanOp>(op))
      bytes = std::max<int64_t>(bytes, threads * Target::kAccessBytes);
    for (OpOperand &use : op->getOpOperands()) {
      const Layout *from = getAnchor(use.get());
      if (!from)
        continue;
      auto [rows, columns] = from->getShape();
      std::optional<Layout> to = getDemand(use);
      bool converts = to && *from != *to && !from->covers(*to);
      if (converts)
        conversions.push_back(&use);
      if (converts || isa<BroadcastOp, GatherOp, ScatterOp>(op) ||
          (isa<MmaOp>(op) && !to))
        bytes = std::max<int64_t>(
            {bytes, threads * Target::kAccessBytes,
             converts ? rows * (columns * getElementBytes(use.get()) +
                                int64_t(Target::kAccessBytes))
                      : 0});
    }
  });
  scratchBytes = std::min<int64_t>(bytes, kMostScratch);
  return hasBarriers || bytes != 0;
}

void LayoutAssignment::countRegisters() {
  auto countWords = [&](Value tile) {
    return isa<RankedTensorType>(tile.getType())
               ? getLayout(tile).countWords(getElementBytes(tile))
               : 0;
  };
  // A tile is live from its op to its last user in that block. An elementwise
  // op's result takes the place of an operand that ends there.
  auto countPeak = [&](auto &self, Block &block) -> int {
    DenseSet<Value> live;
    int words = 0, peak = 0;
    auto use = [&](Value tile) {
      bool isHeld = getAnchor(tile) ||
                    (mmas.empty() && !tile.getDefiningOp<BroadcastOp>());
      if (isHeld && tile.getParentBlock() == &block &&
          (tile.getDefiningOp() || &block != &ranges.dataflow.body) &&
          live.insert(tile).second)
        words += countWords(tile);
    };
    for (Operation &op : llvm::reverse(block)) {
      for (Value result : op.getResults())
        if (live.erase(result))
          words -= countWords(result);
      int inner = 0;
      for (Region &region : op.getRegions()) {
        if (region.empty())
          continue;
        inner = std::max(inner, self(self, region.front()));
        region.walk(
            [&](Operation *user) { llvm::for_each(user->getOperands(), use); });
      }
      // So does a branch's.
      if (isa<scf::IfOp>(op))
        for (Value result : op.getResults())
          inner = std::max(inner - countWords(result), 0);
      // An MMA's result is live beside its first operand.
      if (auto mma = dyn_cast<MmaOp>(op); mma && !getAnchor(mma.getAcc()))
        inner = countWords(mma);
      peak = std::max(peak, words + inner);
      llvm::for_each(op.getOperands(), use);
      peak = std::max(peak, words + (isa<MmaOp>(op) ? inner : 0));
    }
    return peak;
  };
  whole.accRegisters = countPeak(countPeak, ranges.dataflow.body);
  if (mmas.empty()) {
    whole.multiplyRegisters =
        target.tuning.overheadRegisters + whole.accRegisters / 2;
    return;
  }

  whole.multiplyRegisters = whole.loadRegisters = 0;
  int held = 0, once = 0;
  int overhead = whole.producerThreads ? target.tuning.overheadRegisters : 0;
  for (const MmaTiling &own : mmas) {
    const kernel::MatmulTiling &tiling = own.tiling;
    whole.multiplyRegisters =
        std::max(whole.multiplyRegisters, tiling.multiplyRegisters);
    auto isLoadedAhead = [&](int number) {
      return ownsBuffers(own, number) && own.mma->operands[number].loop;
    };
    // What is loaded only once has the registers to itself.
    int loading = tiling.loadRegisters - overhead;
    if (isLoadedAhead(0) || isLoadedAhead(1))
      whole.loadRegisters += loading;
    else if (!own.tiling.hasCopy(CopyKind::Engine) &&
             own.places[1] == Place::Produced && ownsBuffers(own, 1) &&
             own.places[0] != Place::Stored)
      once = std::max(once, loading);
    // An overlap keeps this step's operand beside the next one's results.
    if (ranges.dataflow.getChainEnd(own.mma->op->getParentOp()) == own.mma &&
        getChainOverlap(own.mma->op->getParentOp()) != OverlapKind::None)
      whole.accRegisters += own.getHeldLayout().countWords(
          plan::getStorageBytes(tiling.mma.getHeldType(0)));
    if (own.places[0] == Place::Registers && own.mma->operands[0].isInvariant)
      held += own.getHeldLayout().countWords(
          plan::getStorageBytes(tiling.mma.getHeldType(0)));
  }
  // Four lanes share a column that becomes a row.
  if (!columnBuffers.empty())
    whole.accRegisters +=
        ranges.getShape(columnBuffers.front().first->getResult(0))[0] / 4;
  whole.multiplyRegisters +=
      earlyColumns.size() *
      mmas.front().tiling.layouts.acc.drop(0).getRegisterCount();
  // Beside its tiles, a consumer of several wgmma ops holds only addresses. But
  // ptxas keeps wgmma out of the first registers, and with three of them under
  // way no other tiles are left to use those.
  if (whole.mma.isWarpSpecialized && mmas.size() > 1)
    whole.multiplyRegisters = std::max(
        whole.accRegisters / 8,
        mmas.size() > 2 ? kernel::MatmulTiling::kWgmmaExtraRegisters : 16);
  whole.multiplyRegisters += held;
  // A producer that only runs TMA does with the least that a wave can keep.
  whole.loadRegisters = std::max(whole.loadRegisters, once);
  whole.loadRegisters +=
      whole.mma.isWarpSpecialized && whole.loadRegisters == 0 && mmas.size() > 1
          ? kLeastKept
          : overhead;
  // Accumulation registers serve MMAs alone, so all else copies from them. That
  // pays if it only adds to the ordinary ones.
  bool onlyAccumulates = llvm::all_of(mmas, [&](const MmaTiling &own) {
    return ranges.dataflow.onlyAccumulates(own.mma->op->getParentOp());
  });
  whole.usesAgprs = (onlyAccumulates || target.registers.isUnified) &&
                    whole.paysWithAgprs(target);
  if (whole.usesAgprs && !onlyAccumulates)
    whole.multiplyRegisters += mmas.front().tiling.accRegisters;
}

/// Whether TMA can do `op`, for a tile that is in a wgmma's `layout`.
static bool suitsTma(const Ranges &ranges, StoreOp op, const Layout &layout) {
  Box box(ranges, op, /*isTransposed=*/false);
  const kernel::Access &access = box.getAccess();
  return (!op.getAtomic() || (op.getAtomic() == FoldKind::Sum &&
                              access.getElementType().isF32())) &&
         box.shape == layout.getShape() && access.getElementBytes() <= 4 &&
         llvm::all_of(box.origin,
                      [](const auto &index) {
                        return index && index->range.low >= 0;
                      }) &&
         box.spec.getFastSide(access) == 1 &&
         box.spec.getAccessWidth(access, kernel::AxisKind::K) *
                 access.getElementBytes() ==
             Target::kAccessBytes &&
         !llvm::is_contained(op.getMemory().getType().getShape(), 0) &&
         kernel::TmaView::get(box.spec, access);
}

int LayoutAssignment::placeColumns() {
  constexpr int kMostRows = 256, kWordBytes = 4;
  const Dataflow &dataflow = ranges.dataflow;
  int bytes = 0;
  for (const MmaTiling &own : mmas) {
    scf::ForOp loop = own.mma->operands[1].loop;
    if (!loop || dataflow.onlyAccumulates(loop) ||
        own.places[1] != Place::Produced)
      continue;
    for (LoadOp load : loop.getOps<LoadOp>()) {
      auto [rows, columns] = ranges.getShape(load);
      if (rows == 1 || rows > kMostRows || columns != 1 ||
          getElementBytes(load) != kWordBytes || load.getPadding() ||
          columnBuffers.contains(load) || loadsEarly(load) ||
          !llvm::all_of(load->getUsers(), llvm::IsaPred<TransposeOp>) ||
          !dataflow.canRunAhead(load, loop))
        continue;
      if (!whole.mma.isWarpSpecialized) {
        earlyColumns.push_back(load);
        continue;
      }
      wave::SharedLayout buffers;
      buffers.panel = llvm::alignTo(rows, whole.producerThreads);
      buffers.shape = {buffers.panel, 1};
      buffers.fastSide = 0;
      buffers.elementBytes = kWordBytes;
      buffers.buffers = own.tiling.buffers;
      columnBuffers[load] =
          buffers.getType(getElementTypeOrSelf(load.getType()));
      bytes += buffers.getAllBytes() + 2 * buffers.buffers * sizeof(uint64_t);
    }
  }
  return bytes;
}

void LayoutAssignment::placeResults() {
  constexpr int kShortestPanelBytes = 32, kLineBytes = 128;
  int room = std::min(target.shared.bytesPerWorkgroup,
                      target.shared.bytesPerCU / getOccupancy().workgroups);
  // Small tiles can pass through the least scratch memory.
  int spare = conversions.empty()
                  ? std::max<int>(scratchBytes - threads * sizeof(uint64_t), 0)
                  : 0;
  scratchBytes -= spare;
  whole.sharedBytes -= spare;
  for (AccessOpInterface access : ranges.dataflow.accesses) {
    auto store = dyn_cast<StoreOp>(*access);
    const Layout *layout = getAnchor(access.getValue());
    if (!store || !layout ||
        llvm::none_of(mmas,
                      [&](const MmaTiling &own) {
                        return own.tiling.mma.fastSide == 1 &&
                               own.tiling.layouts.acc == *layout;
                      }) ||
        !suitsTma(ranges, store, *layout))
      continue;
    // If warpgroups stand side by side, a buffer has the panels of all.
    wave::SharedLayout buffers;
    buffers.shape = layout->getShape();
    buffers.elementBytes = getElementBytes(store.getValue());
    Digit outermost = layout->sides[1].back();
    int across =
        outermost.owner == Digit::Thread && outermost.stride >= target.waveSize
            ? outermost.size
            : 1;
    buffers.panel =
        std::gcd(buffers.shape[1] / across, kLineBytes / buffers.elementBytes);
    if (buffers.getPanelBytes() < kShortestPanelBytes)
      continue;
    setPanelSwizzle(buffers);
    // All of a tile leaves without a wait.
    SmallVector<std::pair<int, int>, 3> choices = {{buffers.shape[1], 1}};
    if (across == 1)
      choices.append({{buffers.panel, 2}, {buffers.panel, 1}});
    for (auto [columns, count] : choices) {
      std::tie(buffers.shape[1], buffers.buffers) = std::pair(columns, count);
      wave::SharedType type =
          buffers.getType(getElementTypeOrSelf(store.getValue()));
      int64_t bytes =
          llvm::is_contained(llvm::make_second_range(resultBuffers), type)
              ? 0
              : buffers.getAllBytes();
      if (whole.sharedBytes + bytes > room)
        continue;
      whole.sharedBytes += bytes;
      resultBuffers[store] = type;
      break;
    }
  }
}

OverlapKind LayoutAssignment::getChainOverlap(Operation *loop) const {
  const Mma *last = ranges.dataflow.getChainEnd(loop);
  // Barriers would keep the warpgroups in step.
  bool overlaps = last && whole.mma.isWarpSpecialized &&
                  getTiling(last->op).places[0] == Place::Registers &&
                  llvm::none_of(conversions, [&](OpOperand *use) {
                    return loop->isProperAncestor(use->getOwner());
                  });
  return overlaps ? overlap : OverlapKind::None;
}

kernel::Occupancy LayoutAssignment::getOccupancy() const {
  return {whole, target};
}

std::optional<LayoutAssignment>
LayoutAssignment::get(const Ranges &ranges, const kernel::Schedule &schedule,
                      const Target &target, size_t unheld,
                      kernel::Complaint complain) {
  auto fail = [&](const char *format, auto... values) {
    if (complain)
      complain(llvm::formatv(format, values...));
    return std::nullopt;
  };
  const Dataflow &dataflow = ranges.dataflow;
  int64_t threads =
      int64_t(schedule.waves[0]) * schedule.waves[1] * target.waveSize;
  if (threads > Target::kMaxThreads)
    return fail("{} by {} waves are {} threads, but a workgroup has at most {}",
                schedule.waves[0], schedule.waves[1], threads,
                Target::kMaxThreads);
  if (schedule.loaders > 0 && !dataflow.allowsProducers)
    return fail("loaders need an MMA, and no reduction to a scalar before it");

  LayoutAssignment own(ranges, target, threads);
  auto mmas = getMmaTilings(ranges, schedule, target, unheld, complain);
  if (!mmas)
    return std::nullopt;
  own.mmas = std::move(*mmas);
  for (Pass pass : {Pass::Find, Pass::Complete, Pass::Apply})
    own.propagate(dataflow.body, pass);
  kernel::MatmulTiling &whole = own.whole;
  // The widest wgmma sets how many registers a wave must start with.
  if (!own.mmas.empty())
    whole = std::ranges::max(own.mmas, {}, [](const MmaTiling &mma) {
              return mma.tiling.accRegisters;
            }).tiling;
  whole.threads = threads;
  if (own.findConversions() && whole.producerThreads != 0 &&
      !whole.mma.isWarpSpecialized)
    return fail("loaders on {} cannot wait while other waves trade elements",
                target.name);
  own.overlap = schedule.overlap.value_or(OverlapKind::None);
  if (own.overlap != OverlapKind::None &&
      llvm::none_of(dataflow.mmas, [&](const Mma &mma) {
        Operation *loop = mma.op->getParentOp();
        return dataflow.onlyAccumulates(loop) ||
               own.getChainOverlap(loop) != OverlapKind::None;
      }))
    return fail(
        "an overlap needs a loop that does nothing but multiply, or one "
        "whose wgmma results stay in registers for a last wgmma");
  if (own.overlap == OverlapKind::PingPong && whole.mma.isWarpSpecialized &&
      threads == whole.mma.instruction.getWaves() * target.waveSize)
    return fail("ping-pong needs several warpgroups");

  wave::SharedAllocator memory;
  int smallBytes = own.placeColumns();
  for (const MmaTiling &mma : own.mmas) {
    for (auto [number, path] : llvm::enumerate(mma.tiling.paths)) {
      if (!own.ownsBuffers(mma, number))
        continue;
      memory.allocate(path.shared.getAllBytes(), mma.tiling.sharedAlignment);
      if (whole.mma.isWarpSpecialized)
        smallBytes += 2 * path.shared.buffers * sizeof(uint64_t);
    }
  }
  int64_t free =
      target.shared.bytesPerWorkgroup - memory.getBytes() - smallBytes;
  int least = own.scratchBytes ? threads * sizeof(uint64_t) : 0;
  if (free < least)
    return fail("it needs {} bytes of LDS, but {} has {}",
                target.shared.bytesPerWorkgroup - free + least, target.name,
                target.shared.bytesPerWorkgroup);
  own.scratchBytes = std::min<int64_t>(own.scratchBytes, free);
  whole.sharedBytes =
      std::max<int>(memory.getBytes() + smallBytes + own.scratchBytes, 1);
  own.countRegisters();
  // A wait for memory costs less than a spill.
  if (kernel::Occupancy occupancy = own.getOccupancy();
      !own.earlyColumns.empty() && occupancy.needed > occupancy.available) {
    own.earlyColumns.clear();
    own.countRegisters();
  }
  if (!whole.mma.isWarpSpecialized)
    return own;
  // ptxas cannot spill while a wgmma is under way.
  kernel::Occupancy occupancy = own.getOccupancy();
  constexpr int kExtra = 16;
  if (whole.accRegisters + kExtra > occupancy.available)
    return fail("its waves need {} registers each for wgmma, but have {}",
                whole.accRegisters + kExtra, occupancy.available);
  own.placeResults();
  return own;
}

std::optional<LayoutAssignment>
LayoutAssignment::get(const Ranges &ranges, const kernel::Schedule &schedule,
                      const Target &target, kernel::Complaint complain) {
  std::optional<LayoutAssignment> best =
      get(ranges, schedule, target, 0, complain);
  // While registers are short, operands that a loop would hold go to shared
  // memory.
  for (size_t next = 0; best && next < best->mmas.size(); ++next) {
    if (kernel::Occupancy occupancy = best->getOccupancy();
        occupancy.needed <= occupancy.available)
      break;
    const MmaTiling &own = best->mmas[next];
    if (own.places[0] != Place::Registers || !own.mma->operands[0].isInvariant)
      continue;
    std::optional<LayoutAssignment> other =
        get(ranges, schedule, target, next + 1, nullptr);
    if (!other)
      break;
    best.emplace(std::move(*other));
  }
  return best;
}
