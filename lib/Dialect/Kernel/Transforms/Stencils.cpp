//===- Stencils.cpp - Convolutions of narrow groups -----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// A depthwise convolution has few terms for each element that it loads, unless
// a lane keeps the element for all results that need it. So each lane takes a
// block of neighbouring positions along one window, with that window's taps
// unrolled. An MMA over several groups would be faster, but its zeros would
// turn one group's infinity into another's NaN.
//
//===----------------------------------------------------------------------===//

#include "Stencils.h"
#include "Arrangement.h"
#include "Repack.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using enum AxisKind;

/// Wider groups fill enough of an MMA.
constexpr int64_t kMostChannels = 8;
/// A lane's limits: its accumulators, the registers that one step loads, and
/// the FMAs of that step.
constexpr int64_t kMostAccs = 64, kMostLoadWords = 96, kMostTerms = 768;
constexpr int64_t kLongestBlock = 16;

namespace {
/// A coordinate of the image that is a position and a tap together.
struct Window {
  unsigned position, tap;
  int64_t stride, dilation;
  /// Its place in the image's view.
  size_t coordinate;
};

/// Gives the axes of a convolution their places in a stencil.
class Arranger {
public:
  Arranger(KernelSpec spec, const Target &target)
      : spec(std::move(spec)), target(target) {}

  /// Finds what each axis is.
  LogicalResult match();
  /// Whether the loads that a stencil spares outweigh its further launch.
  bool pays() const;
  LogicalResult placeChannels();
  std::optional<KernelSpec> mergeGroups();
  void blockPositions();
  LogicalResult blockSum();
  Stencil finish(ImplicitLocOpBuilder &b);

  bool isFilterGradient = false;

private:
  Access &getImage() { return spec.operands[image]; }
  Access &getOther() { return spec.operands[1 - image]; }
  int64_t getExtent(std::optional<unsigned> axis) const {
    return axis ? getConstant(spec.axes[*axis].extent).value_or(INT32_MAX) : 1;
  }
  bool isSummed(unsigned axis) const {
    return !dependsOn(spec.getOutput().view, axis);
  }
  /// A back end that orders the loads itself has few of a lane's in flight, so
  /// that only many small lanes hide their latency.
  bool needsManyWaves() const { return target.tuning.ordersSharedLoads; }
  std::optional<Window> matchWindow(size_t coordinate);
  /// The products of the constant extents of a kind, which are summed or not.
  int64_t count(AxisKind kind, bool summed) const;
  /// How many different positions of the image a block of `size` reads.
  int64_t countLoads(int64_t size) const;
  void spreadSum();

  KernelSpec spec;
  const Target &target;
  int image = 0;
  bool isChannelsLast = true;
  /// The group, and the channels that the image has and that it lacks.
  std::optional<unsigned> group, inner, outer;
  /// The window whose loads a lane uses again.
  Window blocked = {};
  /// The axes of the sum that have become m axes.
  SmallVector<unsigned> spread;
};
} // namespace

std::optional<Window> Arranger::matchWindow(size_t coordinate) {
  AffineExpr index = getImage().view[coordinate].index;
  auto axes = llvm::filter_to_vector(
      llvm::seq<unsigned>(spec.axes.size()),
      [&](unsigned axis) { return index.isFunctionOfDim(axis); });
  if (axes.size() != 2 || isSummed(axes[0]) == isSummed(axes[1]))
    return std::nullopt;
  if (isSummed(axes[0]) != isFilterGradient)
    std::swap(axes[0], axes[1]);
  SmallVector<int64_t, 2> steps;
  for (unsigned axis : axes) {
    AffineExpr coefficient = getCoefficient(index, axis);
    if (!coefficient || !getConstant(coefficient))
      return std::nullopt;
    steps.push_back(*getConstant(coefficient));
  }
  if (steps[0] < 1 || getExtent(axes[1]) > 2 * kLongestBlock)
    return std::nullopt;
  return Window{axes[0], axes[1], steps[0], steps[1], coordinate};
}

LogicalResult Arranger::match() {
  simplifyAxes(spec);
  SmallVector<unsigned> batches = spec.getAxes(Batch);
  if (spec.opKind != OpKind::Matmul || spec.hasPrologue() || spec.hasGroups() ||
      !spec.maxima.empty() || batches.size() != 1 ||
      llvm::any_of(spec.axes, [](const Axis &axis) {
        return !axis.extent.isSymbolicOrConstant() || axis.extent == 0;
      }))
    return failure();
  group = batches.front();
  image = &getGatheredOperand(spec) == &spec.operands[1];
  // Only in a filter's gradient does the image share the n axes.
  isFilterGradient = image == 1;
  if (isBounded(getOther().view) ||
      (isFilterGradient && isBounded(spec.getOutput().view)) ||
      (isFilterGradient && !spec.zeroPoints.empty()))
    return failure();

  SmallVector<Window> windows;
  double nearest = INFINITY;
  for (auto [number, coordinate] : llvm::enumerate(getImage().view)) {
    auto dim = dyn_cast<AffineDimExpr>(coordinate.index);
    bool isChannel = dim && !coordinate.bound &&
                     (dim.getPosition() == group ||
                      isSummed(dim.getPosition()) != isFilterGradient);
    if (double distance = std::abs(estimate(coordinate.stride));
        distance < nearest)
      std::tie(nearest, isChannelsLast) = std::pair(distance, isChannel);
    if (std::optional<Window> window = matchWindow(number))
      windows.push_back(*window);
    else if (isChannel && dim.getPosition() != group &&
             std::exchange(inner, dim.getPosition()))
      return failure();
  }
  for (unsigned axis : llvm::seq<unsigned>(spec.axes.size()))
    if (!dependsOn(getImage().view, axis) && std::exchange(outer, axis))
      return failure();

  // Lanes lie along the contiguous axis, so they block the next.
  auto getKey = [&](const Window &window) {
    return std::abs(estimate(getImage().view[window.coordinate].stride));
  };
  llvm::erase_if(windows, [&](const Window &w) { return getKey(w) == 1; });
  if (nearest != 1 || windows.empty() || (outer && isSummed(*outer)))
    return failure();
  blocked = std::ranges::min(windows, {}, getKey);
  return success();
}

bool Arranger::pays() const {
  if (!isChannelsLast && !isFilterGradient)
    return true;
  // Otherwise each term loads an element: alone unless all channels are groups,
  // and for a gradient with few waves to hide the latency.
  double terms = 1;
  for (const Axis &axis : spec.axes)
    terms *= estimate(axis.extent);
  double bytes = spec.operands[image].getElementBytes();
  double loaded = isFilterGradient ? 16 : !inner && !outer ? bytes : 4;
  double pixels = terms / estimate(spec.getExtent(Step)) /
                  estimate(spec.getExtent(isFilterGradient ? N : K));
  return terms * loaded / (target.numCUs * Target::kL1BytesPerCycle) >
         2 * pixels * bytes / target.memoryBytesPerCycle + target.speeds.launch;
}

int64_t Arranger::count(AxisKind kind, bool summed) const {
  int64_t product = 1;
  for (unsigned axis : spec.getAxes(kind))
    if (isSummed(axis) == summed)
      product *= getExtent(axis);
  return product;
}

int64_t Arranger::countLoads(int64_t size) const {
  llvm::SmallDenseSet<int64_t, 64> places;
  for (int64_t position : llvm::seq(size))
    for (int64_t tap : llvm::seq(getExtent(blocked.tap)))
      places.insert(position * blocked.stride + tap * blocked.dilation);
  return places.size();
}

std::optional<KernelSpec> Arranger::mergeGroups() {
  // The channels of a tile, and the fewest for which its useful part pays.
  int64_t tileChannels = target.has(Feature::WarpgroupMma) ? 64 : 32;
  constexpr int64_t kLeastChannels = 4;
  int64_t channels = std::max(getExtent(inner), getExtent(outer));
  int64_t count = std::gcd(
      std::max<int64_t>(llvm::bit_floor(uint64_t(tileChannels / channels)), 1),
      spec.axes[*group].extent.getLargestKnownDivisor());
  if (!isFilterGradient || !isChannelsLast || count == 1 ||
      std::min(getExtent(inner), getExtent(outer)) < kLeastChannels)
    return std::nullopt;
  AffineExpr row =
      getAffineDimExpr(spec.splitAxis(*group, count, M), spec.context);
  AffineExpr column =
      spec.addAxis(N, getAffineConstantExpr(count, spec.context));
  for (Coordinate &coordinate : getImage().view)
    coordinate.index = coordinate.index.replace(row, column);
  for (Access &access : llvm::concat<Access>(spec.inputs, spec.outputs))
    if (dependsOn(access.view, *group))
      access.view.push_back({row - column,
                             getAffineConstantExpr(1, spec.context),
                             getAffineConstantExpr(0, spec.context)});
  return spec;
}

/// A lane takes a group's channels, or else a few neighbouring groups.
LogicalResult Arranger::placeChannels() {
  int64_t groupsInLane = needsManyWaves() ? 2 : 4;
  if (std::max(getExtent(inner), getExtent(outer)) > kMostChannels)
    return failure();
  for (auto [position, axis] : llvm::enumerate(spec.axes))
    axis.kind = isSummed(position) ? Step : M;
  spec.axes[blocked.tap].kind = Unrolled;
  if (inner && isChannelsLast)
    spec.axes[*inner].kind = isFilterGradient ? N : Unrolled;
  if (outer)
    spec.axes[*outer].kind = spec.getAxes(N).empty() ? N : Unrolled;
  if (!inner && !outer && isChannelsLast)
    spec.splitAxis(*group,
                   std::gcd(groupsInLane,
                            spec.axes[*group].extent.getLargestKnownDivisor()),
                   N);
  // A gradient of 8 by 8 channels keeps too many accumulators for each tap.
  if (isFilterGradient && outer &&
      count(N, false) * count(Unrolled, false) > 3 * kMostAccs / 2) {
    int64_t half = std::gcd(getExtent(outer), 4);
    spec.splitAxis(*outer, half, std::exchange(spec.axes[*outer].kind, M));
  }
  return success(count(N, false) * count(Unrolled, false) <= 3 * kMostAccs / 2);
}

/// Gives each lane several neighbouring positions of the result.
void Arranger::blockPositions() {
  // What a load, and the addresses of a lane, cost beside an FMA.
  constexpr double kLoadCost = 6, kLaneCost = 200, kLeastWavesPerSimd = 2;
  AffineExpr extent = spec.axes[blocked.position].extent;
  int64_t width = count(N, false), summed = count(Unrolled, true);
  double lines = estimate(spec.getExtent(M)) / estimate(extent);
  double steps = estimate(spec.getExtent(Step));
  double lanes = target.numCUs * Target::kSimdsPerCU * target.waveSize;
  auto getCost = [&](int64_t size) {
    double waves = lines * std::ceil(estimate(extent) / size) / lanes;
    double step =
        size * width * summed + kLoadCost * (countLoads(size) + summed);
    return std::max(waves, kLeastWavesPerSimd) * (steps * step + kLaneCost);
  };
  int64_t longest = std::clamp<int64_t>(
      std::min(kMostAccs, kMostTerms / summed) / width, 1, kLongestBlock);
  int64_t size = std::ranges::min(
      llvm::to_vector(llvm::seq_inclusive<int64_t>(1, longest)), {}, getCost);

  // The last block may reach beyond the result, and so beyond the image.
  if (!extent.isMultipleOf(size)) {
    AffineExpr position = getAffineDimExpr(blocked.position, spec.context);
    AffineExpr zero = getAffineConstantExpr(0, spec.context);
    for (Access &access : llvm::concat<Access>(spec.inputs, spec.outputs))
      if (dependsOn(access.view, blocked.position))
        access.view.push_back({position, extent, zero});
    if (Coordinate &own = getImage().view[blocked.coordinate]; !own.bound)
      own.bound =
          dropAxes(own.index, spec.axes, [](const Axis &) { return true; }) +
          (extent - 1) * blocked.stride + 1 +
          std::max<int64_t>((getExtent(blocked.tap) - 1) * blocked.dilation, 0);
  }
  spec.splitAxis(blocked.position, size, Unrolled);
}

/// Has each step of a filter's gradient take several neighbouring positions.
/// They must all exist, since a term that does not could be NaN.
LogicalResult Arranger::blockSum() {
  int64_t accs = count(N, false) * count(Unrolled, false);
  int64_t words = llvm::divideCeil(std::max(count(N, false), getExtent(outer)) *
                                       getImage().getElementBytes(),
                                   4);
  int64_t size = 2 * kLongestBlock;
  while (size > 1 && (!spec.axes[blocked.position].extent.isMultipleOf(size) ||
                      size * accs > kMostTerms ||
                      (size + countLoads(size)) * (words + 1) > kMostLoadWords))
    --size;
  spec.splitAxis(blocked.position, size, Unrolled);
  spreadSum();
  return success(!spread.empty());
}

/// Gives parts of the sum lanes of their own, until those fill the GPU.
void Arranger::spreadSum() {
  constexpr double kLeastSteps = 4;
  double wavesPerSimd = needsManyWaves() ? 14 : 3;
  SmallVector<unsigned> axes = spec.getAxes(Step);
  // The contiguous axis comes first, whole, and then the slowest.
  auto getKey = [&](unsigned axis) {
    double distance = getDistance(spec, getOther(), axis);
    return distance == 1 ? -INFINITY : -distance;
  };
  std::ranges::sort(
      axes, {}, [&](unsigned axis) { return std::pair(getKey(axis), axis); });
  for (unsigned axis : axes) {
    double wanted =
        std::min(wavesPerSimd * target.numCUs * Target::kSimdsPerCU *
                     target.waveSize / estimate(spec.getExtent(M)),
                 estimate(spec.getExtent(Step)) / kLeastSteps);
    int64_t extent = getExtent(axis), parts = extent;
    if (getConstant(spec.axes[axis].extent) && std::isfinite(getKey(axis))) {
      parts = std::clamp<double>(wanted, 1, extent);
      while (extent % parts != 0)
        --parts;
      if (parts == 1)
        continue;
      spec.splitAxis(axis, extent / parts, Step);
    }
    spec.axes[axis].kind = M;
    spread.push_back(axis);
  }
}

Stencil Arranger::finish(ImplicitLocOpBuilder &b) {
  Stencil stencil = {std::nullopt, KernelSpec(spec.context), std::nullopt};
  // From the slowest that lanes differ in, to the fastest.
  auto listAxes = [&](function_ref<bool(unsigned)> isWanted) {
    SmallVector<unsigned> axes, rows = spec.getAxes(M);
    std::ranges::sort(rows, {}, [&](unsigned axis) {
      return std::tuple(-getDistance(spec, getImage(), axis), getExtent(axis),
                        axis);
    });
    for (ArrayRef<unsigned> some :
         {spec.getAxes(Step), spec.getAxes(Unrolled), rows, spec.getAxes(N)})
      llvm::append_range(axes, llvm::make_filter_range(some, isWanted));
    return axes;
  };

  if (isFilterGradient) {
    SmallVector<unsigned> axes = listAxes([&](unsigned axis) {
      return !isSummed(axis) || llvm::is_contained(spread, axis);
    });
    AffineExpr elements = b.getAffineConstantExpr(1);
    for (unsigned axis : axes)
      elements = multiply(elements, spec.axes[axis].extent);
    Access partials = {
        plan::AllocOp::create(b, plan::BufferType::get(spec.accType),
                              spec.evaluate(b, elements).getIndex(b)),
        getPackedView(spec, axes)};
    KernelSpec &reduction = stencil.reduction.emplace(spec.context);
    reduction.opKind = OpKind::Reduce;
    reduction.symbols = spec.symbols;
    for (auto [position, axis] : llvm::enumerate(spec.axes))
      reduction.addAxis(llvm::is_contained(spread, position) ? K : M,
                        axis.extent);
    reduction.inputs = std::exchange(spec.inputs, {});
    reduction.inputs.insert(reduction.inputs.begin(), partials);
    reduction.outputs = std::exchange(spec.outputs, {partials});
    reduction.keepAxes(axes);
  } else if (isChannelsLast) {
    SmallVector<unsigned> axes = listAxes(
        [&](unsigned axis) { return dependsOn(getOther().view, axis); });
    // Neighbouring lanes take neighbouring runs.
    unsigned lanes = ArrayRef(axes).take_back(2).front();
    if (getDistance(spec, getOther(), axes.back()) != 1 ||
        (spec.axes[lanes].kind == M && spec.axes[axes.back()].kind == N &&
         getDistance(spec, getOther(), lanes) != getExtent(axes.back())))
      stencil.filterCopy =
          repack(spec, getOther(), axes, getOther().getElementType(), b);
  }
  sortAxesAs(spec, M, getImage());
  mergeAxes(spec, M);
  stencil.matmul = spec;
  return stencil;
}

void kernel::mergeGroups(KernelSpec &convolution, const Target &target) {
  if (convolution.opKind != OpKind::Matmul)
    return;
  Arranger arranger(convolution, target);
  if (succeeded(arranger.match()))
    convolution = arranger.mergeGroups().value_or(convolution);
}

std::optional<Stencil> Stencil::get(const KernelSpec &convolution,
                                    const Target &target,
                                    ImplicitLocOpBuilder &b) {
  // A stencil has none of a schedule's choices.
  Schedule unsplit;
  unsplit.splitK = 1;
  if (convolution.opKind != OpKind::Matmul ||
      (convolution.schedule != Schedule() && convolution.schedule != unsplit))
    return std::nullopt;
  Arranger arranger(convolution, target);
  if (failed(arranger.match()) || !arranger.pays() ||
      failed(arranger.placeChannels()))
    return std::nullopt;
  if (!arranger.isFilterGradient)
    arranger.blockPositions();
  else if (convolution.schedule.splitK || failed(arranger.blockSum()))
    return std::nullopt;
  return arranger.finish(b);
}
