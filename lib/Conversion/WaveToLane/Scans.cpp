//===- Scans.cpp - Running sums in one lane -------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// The digits of a row are taken from the fastest. Each joins the runs that
// differ only in it: a run's elements gain the totals of the runs before it.
//
//===----------------------------------------------------------------------===//

#include "Addresses.h"
#include "Folds.h"

#include "CK/Dialect/Kernel/IR/Folds.h"
#include "CK/Dialect/Lane/IR/Lane.h"
#include "CK/Dialect/Wave/IR/SharedLayout.h"
#include "CK/Dialect/Wave/IR/Shuffles.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::wave;

namespace {
class LaneScan {
public:
  LaneScan(ImplicitLocOpBuilder &b, ScanOp op, ValueRange fragments);

  void scanRegisters(Digit digit);
  void scanLanes(Digit digit);
  void scanWaves(Digit digit);
  SmallVector<Value> getFragments();

private:
  /// Elements that are consecutive along a row, and that are scanned so far.
  struct Run {
    Value total;
    SmallVector<int> registers;
  };

  Value merge(Value l, Value r) {
    return kernel::mergeStates(b, op.getKind(), {{l}, {r}}).front();
  }
  /// Merges `total` into `prefix` in the threads for which it `isEarlier`.
  Value extend(Value prefix, Int isEarlier, Value total) {
    return arith::SelectOp::create(b, isEarlier.getBool(b),
                                   merge(prefix, total), prefix);
  }
  void prepend(Value prefix, const Run &run) {
    for (int number : run.registers)
      values[number] = merge(prefix, values[number]);
  }

  ImplicitLocOpBuilder &b;
  ScanOp op;
  Layout layout;
  Int id;
  Value empty;
  SmallVector<Value> values;
  /// By their first register.
  std::map<int, Run> runs;
};
} // namespace

LaneScan::LaneScan(ImplicitLocOpBuilder &b, ScanOp op, ValueRange fragments)
    : b(b), op(op), layout(op.getType()), id(ThreadPlace::getId(b, layout)) {
  Registers registers(b, op.getType(), fragments);
  empty = arith::ConstantOp::create(
      b, kernel::getEmptyState(op.getKind(), registers.elementType).front());
  for (int number : llvm::seq(layout.getRegisterCount()))
    runs[number] = {values.emplace_back(registers.get(number)), {number}};
}

void LaneScan::scanRegisters(Digit digit) {
  std::map<int, Run> longer;
  for (auto &[first, run] : runs) {
    auto [entry, isFirst] = longer.try_emplace(
        first - first / digit.stride % digit.size * digit.stride, run);
    if (isFirst)
      continue;
    Run &earlier = entry->second;
    prepend(earlier.total, run);
    earlier.total = merge(earlier.total, run.total);
    earlier.registers.append(run.registers);
  }
  runs = std::move(longer);
}

void LaneScan::scanLanes(Digit digit) {
  for (Run &run : llvm::make_second_range(runs)) {
    Value prefix = empty;
    for (int bit = digit.stride; bit < digit.stride * digit.size; bit *= 2) {
      Value other = shuffleXor(b, run.total, bit);
      prefix = extend(prefix, isLess(0, id & bit), other);
      run.total = merge(run.total, other);
    }
    prepend(prefix, run);
  }
}

void LaneScan::scanWaves(Digit digit) {
  Type i32 = b.getI32Type();
  int bytes = plan::getStorageBytes(empty.getType()),
      threads = layout.getThreadCount();
  size_t room =
      SharedLayout(op.getScratch().getType()).getAllBytes() / (threads * bytes);
  Int own = id / digit.stride % digit.size;
  Int first = id % threads - own * digit.stride;
  auto all =
      llvm::to_vector(llvm::make_pointer_range(llvm::make_second_range(runs)));
  for (ArrayRef<Run *> left = all; !left.empty();) {
    ArrayRef<Run *> some = left.take_front(room);
    left = left.drop_front(some.size());
    createBarrierFor(b, op);
    auto guard = scf::IfOp::create(b, isLess(id, threads).getBool(b));
    b.setInsertionPointToStart(guard.thenBlock());
    for (auto [slot, run] : llvm::enumerate(some))
      lane::StoreSharedOp::create(b, op.getScratch(),
                                  ((id + slot * threads) * bytes).get(b, i32),
                                  run->total);
    b.setInsertionPointAfter(guard);
    createBarrierFor(b, op);
    for (auto [slot, run] : llvm::enumerate(some)) {
      Value prefix = run->total = empty;
      for (int wave : llvm::seq(digit.size)) {
        Int offset = (first + (slot * threads + wave * digit.stride)) * bytes;
        Value other =
            lane::LoadSharedOp::create(b, empty.getType(), ReadKind::Plain,
                                       op.getScratch(), offset.get(b, i32));
        prefix = extend(prefix, isLess(wave, own), other);
        run->total = merge(run->total, other);
      }
      prepend(prefix, *run);
    }
  }
}

SmallVector<Value> LaneScan::getFragments() {
  Registers result(b, op.getType());
  for (auto [number, value] : llvm::enumerate(values))
    result.set(number, value);
  return result.getFragments();
}

SmallVector<Value> wave::unrollScan(ImplicitLocOpBuilder &b, ScanOp op,
                                    ValueRange fragments, int waveSize) {
  LaneScan scan(b, op, fragments);
  for (Layout layout(op.getType()); Digit digit : layout.sides[1]) {
    if (digit.owner == Digit::Register) {
      scan.scanRegisters(digit);
      continue;
    }
    auto [lanes, waves] = *splitAtWave(digit, waveSize);
    if (lanes.size > 1)
      scan.scanLanes(lanes);
    if (waves.size > 1)
      scan.scanWaves(waves);
  }
  return scan.getFragments();
}
