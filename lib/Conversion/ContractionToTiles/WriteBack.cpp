//===- WriteBack.cpp - Epilogue and stores --------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Sums.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;

/// Trades the lanes' digits along `side` for slower register digits, so that a
/// lane's run is as close to `width` as the layout allows.
static Value widenRuns(ImplicitLocOpBuilder &b, Value tile, int side,
                       int width) {
  const Layout given(tile.getType());
  // Lanes trade half of their elements, in whole words.
  if (given.getRegisterCount() *
          plan::getStorageBytes(getElementTypeOrSelf(tile)) % 8 !=
      0)
    return tile;
  int run = given.getRun(side);
  Digit lanes = given.sides[side][1];
  for (; width > run; width /= 2) {
    SmallVector<Layout, 2> layouts = {given};
    int last = std::min(width, run * lanes.size);
    int other = std::max(width, run * lanes.size);
    for (int weight = run; weight < last; weight *= 2, other *= 2)
      if (auto next = layouts.back().exchange(side, weight, other))
        layouts.push_back(*next);
    if (layouts.back().getRun(side) != width)
      continue;
    for (auto [bit, layout] : llvm::enumerate(llvm::drop_begin(layouts)))
      tile = ExchangeOp::create(b, layout.getType(getElementTypeOrSelf(tile)),
                                tile, lanes.stride << bit);
    break;
  }
  return tile;
}

/// Into how many equal slices `side` can be cut, of at least `least` each.
static int countSlices(const Layout &layout, int side, int least) {
  ArrayRef<Digit> digits = layout.sides[side];
  if (digits.empty() || digits.back().owner != Digit::Register)
    return 1;
  int extent = layout.getShape()[side];
  return std::gcd(digits.back().size, extent / std::gcd(extent, least));
}

/// Merges the elements of `tile` that exist into each lane's `maximum`, which
/// starts as null.
static void raise(Workgroup &workgroup, Value &maximum, Value tile) {
  ImplicitLocOpBuilder &b = workgroup.b;
  Type i32 = b.getI32Type();
  tile = workgroup.fill(tile, Int(INT32_MIN).get(b, i32),
                        workgroup.contraction.getOutput(), {});
  maximum =
      FoldTilesOp::create(
          b, Layout(tile.getType()).collapse(0).collapse(1).getType(i32),
          FoldKind::Max, tile, maximum ? ValueRange(maximum) : ValueRange(),
          ValueRange(), {true, true})
          .getResult(0);
}

/// The first lane of each wave speaks for all, wherever it is in the tile.
static void storeMaximum(Workgroup &workgroup, Value maximum,
                         const Access &output) {
  ImplicitLocOpBuilder &b = workgroup.b;
  maximum = FoldTilesOp::create(b, maximum.getType(), FoldKind::Max, maximum,
                                ValueRange(), ValueRange(), {true, true},
                                /*lanes=*/true)
                .getResult(0);
  Contraction endless(b.getContext());
  for (AxisKind kind : {AxisKind::M, AxisKind::N})
    endless.addAxis(kind, b.getAffineConstantExpr(INT32_MAX));
  endless.schedule = workgroup.contraction.schedule;
  Workgroup writer(b, endless, workgroup.target, workgroup.kernel);
  workgroup.branch(
      isEqual(workgroup.getThread() % workgroup.target.waveSize, 0), {},
      [&] { writer.store(maximum, output, {}, FoldKind::Max); });
}

void tile::buildWriteBack(Workgroup &workgroup, Value sum, const Layout &layout,
                          int fastSide, Block &epilogue, bool mayExchange) {
  // Inputs are loaded together so that their latencies overlap, but in slices
  // where they would not fit beside the sums.
  constexpr int kInputRegisters = 48;
  // Memory takes no less from a store.
  constexpr int kSectorBytes = 32, kLanesPerRow = 4;
  const Contraction &contraction = workgroup.contraction;
  const Access &output = contraction.getOutput();
  int bytes = 0;
  for (const Access &input : contraction.inputs)
    bytes += getCompactLayout(contraction, input, layout).getRegisterCount() *
             input.getElementBytes();
  int width =
      contraction.getAccessWidth(output, fastSide ? AxisKind::N : AxisKind::M);
  bool exchanges =
      mayExchange && !contraction.isAtomic &&
      layout.getRun(fastSide) * output.getElementBytes() * kLanesPerRow <
          kSectorBytes;

  int side = 1 - fastSide, most = countSlices(layout, side, 1), slices = 1;
  if (mayExchange && most == 1) {
    side = fastSide;
    most = countSlices(layout, side, kLanesPerRow * width);
  }
  while (slices < most &&
         (most % slices || bytes / 4 > slices * kInputRegisters))
    ++slices;

  Layout sliceLayout = layout.slice(side, slices);
  int extent = sliceLayout.getShape()[side];
  Int start = workgroup.origin[side];
  Elements maxima(contraction.maxima);
  if (sum)
    sum = workgroup.clearOutsideGroup(sum);
  for (int slice : llvm::seq(slices)) {
    Point offset = {0, 0};
    offset[side] = slice * extent;
    workgroup.origin[side] = start + offset[side];
    SmallVector<Value> tiles;
    if (sum)
      tiles.push_back(slices == 1 ? sum
                                  : SliceOp::create(workgroup.b,
                                                    sliceLayout.getType(
                                                        contraction.sumType),
                                                    sum, offset));
    for (const Access &input : contraction.inputs)
      tiles.push_back(workgroup.loadCompact(input, sliceLayout));
    auto results = llvm::map_to_vector(
        epilogue.getTerminator()->getOperands(), [&](Value wanted) {
          return workgroup.mapSlice(epilogue, wanted, epilogue.getArguments(),
                                    tiles, sliceLayout);
        });
    for (auto [result, to] : llvm::zip(
             ArrayRef(results).drop_back(maxima.size()), contraction.outputs))
      workgroup.store(
          exchanges ? widenRuns(workgroup.b, result, fastSide, width) : result,
          to, {},
          contraction.isAtomic ? std::optional(FoldKind::Sum) : std::nullopt);
    for (auto [result, maximum] :
         llvm::zip_equal(ArrayRef(results).take_back(maxima.size()), maxima))
      raise(workgroup, maximum, result);
  }
  workgroup.origin[side] = start;
  for (auto [maximum, to] : llvm::zip_equal(
           maxima, ArrayRef(contraction.outputs).take_back(maxima.size())))
    storeMaximum(workgroup, maximum, to);
}
