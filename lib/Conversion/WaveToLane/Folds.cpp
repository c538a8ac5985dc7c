//===- Folds.cpp - Merging across registers, lanes and waves --------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Folds.h"

#include "Addresses.h"
#include "CK/Dialect/Kernel/IR/Folds.h"
#include "CK/Dialect/Wave/IR/Shuffles.h"
#include "Registers.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using namespace mlir::ck::wave;

namespace {
class LaneReduction {
public:
  LaneReduction(ImplicitLocOpBuilder &b, wave::ReduceOp op, int waveSize)
      : b(b), op(op), waveSize(waveSize),
        layout(op.getStates().front().getType()) {
    for (int side : {0, 1})
      if (op.getSides()[side])
        layout = layout.collapse(side);
  }

  void mergeRegisters(ArrayRef<ValueRange> states, ArrayRef<ValueRange> onto);
  void mergeLanes(int bits);
  void mergeWaves(int bits);
  SmallVector<SmallVector<Value>> getFragments();

private:
  Elements merge(ArrayRef<Elements> states) {
    return mergeStates(b, op.getKind(), states, op.getQuiet());
  }

  ImplicitLocOpBuilder &b;
  wave::ReduceOp op;
  int waveSize;
  /// Of the threads' partial results.
  Layout layout;
  /// The state of each of the results' registers.
  SmallVector<Elements> merged;
};
} // namespace

void LaneReduction::mergeRegisters(ArrayRef<ValueRange> states,
                                   ArrayRef<ValueRange> onto) {
  SmallVector<SmallVector<Elements>> parts(layout.getRegisterCount());
  auto collect = [&](ValueRange tiles, ArrayRef<ValueRange> fragments) {
    std::vector<Registers> registers;
    for (auto [tile, own] : llvm::zip_equal(tiles, fragments))
      registers.emplace_back(b, tile.getType(), own);
    const Layout &from = registers.front().layout;
    for (int number : llvm::seq(from.getRegisterCount()))
      parts[layout.getRegister(from.getPointOfRegister(number))].push_back(
          llvm::map_to_vector(registers,
                              [&](Registers &r) { return r.get(number); }));
  };
  collect(op.getStates(), states);
  // What comes round a loop joins last.
  if (!onto.empty()) {
    for (SmallVector<Elements> &own : parts)
      own = {merge(own)};
    collect(op.getOnto(), onto);
  }
  merged = llvm::map_to_vector(
      parts, [&](ArrayRef<Elements> own) { return merge(own); });
}

void LaneReduction::mergeLanes(int bits) {
  for (; bits != 0; bits &= bits - 1)
    for (Elements &state : merged)
      state = merge({state, llvm::map_to_vector(state, [&](Value value) {
                       return wave::shuffleXor(b, value, bits & -bits);
                     })});
}

/// `bits` are consecutive. Lanes that have merged each read another wave's
/// state, and then merge again.
void LaneReduction::mergeWaves(int bits) {
  int low = bits & -bits, lanes = std::max(waveSize / low, 1),
      waves = (bits / low + 1) / lanes;
  int slots = layout.getThreadCount() / lanes, readers = std::min(lanes, waves);
  Int id = ThreadPlace::getId(b, layout), lane = id / low % lanes;
  auto getOffset = [&](Int wave, int number, Value shared) {
    Int slot = (id / (low * lanes * waves) * waves + wave) * low + id % low;
    int bytes = plan::getStorageBytes(
        cast<SharedType>(shared.getType()).getElementType());
    return ((slot + number * slots) * bytes).get(b, b.getI32Type());
  };

  auto guard = scf::IfOp::create(b, isEqual(lane, 0).getBool(b),
                                 /*withElseRegion=*/false);
  b.setInsertionPointToStart(guard.thenBlock());
  for (auto [number, state] : llvm::enumerate(merged))
    for (auto [shared, value] : llvm::zip_equal(op.getShared(), state))
      lane::StoreSharedOp::create(
          b, shared, getOffset(id / (low * lanes) % waves, number, shared),
          value);
  b.setInsertionPointAfter(guard);
  createBarrierFor(b, op);

  for (auto [number, state] : llvm::enumerate(merged)) {
    SmallVector<Elements> parts;
    for (int first = 0; first < waves; first += readers) {
      Elements &part = parts.emplace_back();
      for (auto [shared, value] : llvm::zip_equal(op.getShared(), state))
        part.push_back(lane::LoadSharedOp::create(
            b, value.getType(), ReadKind::Plain, shared,
            getOffset(lane % readers + first, number, shared)));
    }
    state = merge(parts);
  }
  mergeLanes((readers - 1) * low);
}

SmallVector<SmallVector<Value>> LaneReduction::getFragments() {
  SmallVector<SmallVector<Value>> fragments;
  for (OpResult result : op.getResults()) {
    Registers registers(b, result.getType());
    for (auto [number, state] : llvm::enumerate(merged))
      registers.set(number, state[result.getResultNumber()]);
    fragments.push_back(registers.getFragments());
  }
  return fragments;
}

SmallVector<SmallVector<Value>> wave::unrollReduce(ImplicitLocOpBuilder &b,
                                                   wave::ReduceOp op,
                                                   ArrayRef<ValueRange> states,
                                                   ArrayRef<ValueRange> onto,
                                                   int waveSize) {
  LaneReduction fold(b, op, waveSize);
  fold.mergeRegisters(states, onto);
  int bits = 0;
  for (int side : {0, 1})
    if (op.getLanes() && op.getSides()[side])
      bits |=
          wave::getThreadBits(Layout(op.getStates().front().getType()), side);
  // An extreme is none the worse for lanes that hold copies.
  if (op.getLanes() && op.getSides()[0] && op.getSides()[1] &&
      op.getKind() == FoldKind::Max)
    bits = waveSize - 1;
  fold.mergeLanes(bits % waveSize);
  if (!op.getShared().empty() && bits >= waveSize)
    fold.mergeWaves(bits);
  return fold.getFragments();
}
