//===- Epilogue.cpp - Epilogue and stores ---------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Generators.h"
#include "Mmas.h"
#include "Tma.h"

#include "CK/Dialect/Wave/IR/Shuffles.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using namespace mlir::ck::wave;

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
                        workgroup.spec.getOutput(), {});
  maximum =
      wave::ReduceOp::create(
          b, Layout(tile.getType()).collapse(0).collapse(1).getType(i32),
          FoldKind::Max, tile, maximum ? ValueRange(maximum) : ValueRange(),
          ValueRange(), {true, true})
          .getResult(0);
}

/// Reduces `maximum` over the wave, whose first lane then raises `output` to
/// it.
static void storeMaximum(Workgroup &workgroup, Value maximum,
                         const Access &output) {
  ImplicitLocOpBuilder &b = workgroup.b;
  Layout results =
      getOnePerWave(Layout(maximum.getType()), workgroup.target.waveSize);
  maximum = wave::ReduceOp::create(b, results.getType(b.getI32Type()),
                                   FoldKind::Max, maximum, ValueRange(),
                                   ValueRange(), {true, true}, /*lanes=*/true)
                .getResult(0);
  TileAddress address;
  address.inBounds = {true, true};
  TileBuilder(b, b.getI32Type())
      .store(maximum, output.source, address, FoldKind::Max);
}

void wave::buildEpilogue(Workgroup &workgroup, Value acc, const Layout &layout,
                         int fastSide, Block &epilogue, bool mayShuffle,
                         std::optional<SharedLayout> resultBuffers) {
  // Inputs are loaded together so that their latencies overlap, but in slices
  // where they would not fit beside the accumulators.
  constexpr int kInputRegisters = 48;
  // A store of less than a sector costs memory as much as a whole one.
  constexpr int kLanesPerRow = 4;
  const KernelSpec &spec = workgroup.spec;
  const Access &output = spec.getOutput();
  int bytes = 0;
  for (const Access &input : spec.inputs)
    bytes += getCompactLayout(spec, input, layout).getRegisterCount() *
             input.getElementBytes();
  // Each further output is computed while the first is still held.
  int outputBytes = 0;
  for (const Access &further :
       llvm::drop_begin(spec.outputs, !spec.outputs.empty()))
    outputBytes +=
        layout.getRegisterCount() * std::max<int>(further.getElementBytes(), 4);
  int width = spec.getAccessWidth(output, fastSide ? AxisKind::N : AxisKind::M);
  bool shuffles =
      mayShuffle && !spec.isAtomic &&
      layout.getRun(fastSide) * output.getElementBytes() * kLanesPerRow <
          Target::kSectorBytes;

  int side = 1 - fastSide, most = countSlices(layout, side, 1), slices = 1;
  std::optional<TmaResults> tma;
  if (resultBuffers)
    tma.emplace(workgroup, *resultBuffers);
  if (tma || (mayShuffle && most == 1)) {
    side = fastSide;
    most = countSlices(layout, side,
                       tma ? resultBuffers->panel : kLanesPerRow * width);
  }
  while (slices < most &&
         (most % slices ||
          (bytes + (tma ? 0 : outputBytes)) / 4 > slices * kInputRegisters))
    ++slices;
  // TMA's stores split the code into blocks, and what is half computed for a
  // later panel would spill.
  int together = tma ? most / slices : 1;
  slices *= together;

  Layout sliceLayout = layout.slice(side, slices);
  int extent = sliceLayout.getShape()[side];
  Int start = workgroup.origin[side];
  Elements maxima(spec.maxima.size());
  if (acc)
    acc = workgroup.clearOutsideGroup(acc);
  SmallVector<SmallVector<Value>> inputs(slices);
  for (int slice : llvm::seq(slices)) {
    for (int next :
         llvm::seq(slice, slice % together ? slice : slice + together)) {
      workgroup.origin[side] = start + next * extent;
      for (const Access &input : spec.inputs)
        inputs[next].push_back(workgroup.loadCompact(input, sliceLayout));
    }
    Point offset = {0, 0};
    offset[side] = slice * extent;
    workgroup.origin[side] = start + offset[side];
    SmallVector<Value> tiles;
    if (acc)
      tiles.push_back(slices == 1
                          ? acc
                          : SliceOp::create(workgroup.b,
                                            sliceLayout.getType(spec.accType),
                                            acc, offset));
    tiles.append(inputs[slice]);
    auto results = llvm::map_to_vector(
        epilogue.getTerminator()->getOperands(), [&](Value wanted) {
          return workgroup.mapSlice(epilogue, wanted, epilogue.getArguments(),
                                    tiles, sliceLayout);
        });
    for (auto [result, to] :
         llvm::zip(ArrayRef(results).drop_back(maxima.size()), spec.outputs)) {
      if (tma)
        tma->store(result, to);
      else
        workgroup.store(
            shuffles ? widenRuns(workgroup.b, result, fastSide, width) : result,
            to, {},
            spec.isAtomic ? std::optional(FoldKind::Sum) : std::nullopt);
    }
    for (auto [result, maximum] :
         llvm::zip_equal(ArrayRef(results).take_back(maxima.size()), maxima))
      raise(workgroup, maximum, result);
  }
  workgroup.origin[side] = start;
  for (auto [maximum, to] : llvm::zip_equal(maxima, spec.maxima))
    storeMaximum(workgroup, maximum, to);
}
