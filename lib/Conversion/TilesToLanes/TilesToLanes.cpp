//===- TilesToLanes.cpp - Unroll tile ops ---------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Addresses.h"
#include "CK/Conversion/Passes.h"
#include "Folds.h"
#include "Maps.h"
#include "Registers.h"
#include "SharedAddresses.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/Patterns.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/DialectConversion.h"

#include <map>

namespace mlir::ck {
#define GEN_PASS_DEF_CONVERTTILESTOLANESPASS
#include "CK/Conversion/Passes.h.inc"
} // namespace mlir::ck

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;

// Each of these emits a lane's code for an op whose tiles have become lists of
// fragments, and returns the fragments of its result.
using Fragments = SmallVector<Value>;

template <typename OpTy>
using Adaptor = typename OpConversionPattern<OpTy>::OneToNOpAdaptor;

/// Loads `count` elements that lie two to a byte. Several start with a byte.
static Value loadNibbles(ImplicitLocOpBuilder &b, LoadOp op, Value base,
                         Value offset, int count) {
  Type narrow = offset.getType(), i8 = b.getI8Type();
  // A masked offset stays negative.
  auto halve = [&](Int value, Type type) -> Value {
    return arith::ShRSIOp::create(b, value.get(b, type), Int(1).get(b, type));
  };
  Int own =
      Int(b, offset) + (count == 1 ? (Int(b, base) & 1).castTo(narrow) : 0);
  Value loaded = LaneLoadOp::create(
      b, getPackedType(i8, llvm::divideCeil(count, 2)), op.getBuffer(),
      halve(Int(b, base), base.getType()), halve(own, narrow), op.getEnabled());
  if (count > 1)
    return loaded;
  return (Int(b, loaded) >> (own & 1).castTo(i8) * 4).get(b, b.getI4Type());
}

static Fragments unroll(ImplicitLocOpBuilder &b, LoadOp op, Adaptor<LoadOp>) {
  WindowAddresses addresses(b, op);
  Registers result(b, op.getType());
  Value base = addresses.getBase();
  for (ArrayRef<int> numbers : addresses.getAccesses()) {
    Type type = getPackedType(result.elementType, numbers.size());
    Value offset = addresses.getOffset(numbers[0]);
    result.scatter(numbers,
                   plan::isNibble(result.elementType)
                       ? loadNibbles(b, op, base, offset, numbers.size())
                       : LaneLoadOp::create(b, type, op.getBuffer(), base,
                                            offset, op.getEnabled()));
  }
  return result.getFragments();
}

static Fragments unroll(ImplicitLocOpBuilder &b, OffsetsOp op,
                        Adaptor<OffsetsOp>) {
  WindowAddresses addresses(b, op);
  Registers result(b, op.getType());
  Int base(b, addresses.getBase());
  for (ArrayRef<int> numbers : addresses.getAccesses()) {
    Int first =
        base +
        Int(b, addresses.getOffset(numbers[0])).castTo(result.elementType);
    for (auto [i, number] : llvm::enumerate(numbers))
      result.set(number, (first + i).get(b, result.elementType));
  }
  return result.getFragments();
}

static Fragments unroll(ImplicitLocOpBuilder &b, StoreOp op,
                        Adaptor<StoreOp> adaptor) {
  WindowAddresses addresses(b, op);
  Registers source(b, op.getTile().getType(), adaptor.getTile());
  Value base = addresses.getBase();
  for (ArrayRef<int> numbers :
       addresses.getAccesses(op.getAtomic() ? 1 : INT_MAX)) {
    Value offset = addresses.getOffset(numbers[0]);
    LaneStoreOp::create(b, op.getBuffer(), base, offset, source.gather(numbers),
                        op.getAtomicAttr());
  }
  return {};
}

static Fragments unroll(ImplicitLocOpBuilder &b, FillOp op,
                        Adaptor<FillOp> adaptor) {
  WindowAddresses addresses(b, op);
  Registers registers(b, op.getType(), adaptor.getTile());
  for (ArrayRef<int> numbers : addresses.getAccesses()) {
    Int isMissing = isLess(Int(b, addresses.getOffset(numbers[0])), 0);
    Value filler = createPackedSplat(b, op.getValue(), numbers.size());
    Value loaded = registers.gather(numbers);
    registers.scatter(numbers, arith::SelectOp::create(b, isMissing.getBool(b),
                                                       filler, loaded));
  }
  return registers.getFragments();
}

static Fragments unroll(ImplicitLocOpBuilder &b, CopyOp op, Adaptor<CopyOp>) {
  Layout layout(op.getTileType());
  SharedAddresses to(b, op, op.getShared().getType(), layout, ReadKind::Own, 0);
  Int id = ThreadPlace::getId(b, layout);
  // How threads trade places repeats with the swizzle.
  int period = op.getPacked() ? 1 << to.shared.swizzle.size() : 1;
  std::map<int, WindowAddresses> sources;
  Type i32 = b.getI32Type();
  int bytes = layout.fragment * to.shared.elementBytes;
  for (int number = 0; number < layout.getRegisterCount();
       number += layout.fragment) {
    auto [place, start] =
        op.getPacked()
            ? std::pair(
                  Int(b, UniformOp::create(b, (id * bytes).get(b, i32))),
                  to.shared.getPlainOffset(layout.getPointOfRegister(number)))
            : to.getParts(number);
    int before = start % period / bytes;
    WindowAddresses &from =
        sources
            .try_emplace(before, b, op, op.getTileType(),
                         op.getPacked() ? to.getPackedId(id + before) - before
                                        : id)
            .first->second;
    Value base = from.getBase();
    Value offset = from.getOffset(number), own = place.get(b, i32);
    Int shift = to.getBufferOffset(op.getNumber()) + start;
    LaneCopyOp::create(b, op.getBuffer(), base, offset, op.getEnabled(),
                       op.getShared(), own, shift.get(b, i32), bytes);
  }
  return {};
}

static Fragments unroll(ImplicitLocOpBuilder &b, WriteSharedOp op,
                        Adaptor<WriteSharedOp> adaptor) {
  Registers source(b, op.getTile().getType(), adaptor.getTile());
  SharedAddresses addresses(b, op, op.getShared().getType(), source.layout,
                            ReadKind::Own, 0);
  SmallVector<std::pair<Value, Value>> writes;
  for (ArrayRef<int> numbers : addresses.access.vectors) {
    Value offset = addresses.getOffset(op.getNumber(), numbers[0]);
    writes.emplace_back(offset, source.gather(numbers));
  }
  if (!addresses.thread.isOwner.is(1)) {
    auto guard = scf::IfOp::create(b, addresses.thread.isOwner.getBool(b),
                                   /*withElseRegion=*/false);
    b.setInsertionPointToStart(guard.thenBlock());
  }
  for (auto [offset, value] : writes)
    LaneWriteOp::create(b, op.getShared(), offset, value);
  return {};
}

static Fragments unroll(ImplicitLocOpBuilder &b, ReadSharedOp op,
                        Adaptor<ReadSharedOp>) {
  Registers result(b, op.getType());
  SharedAddresses addresses(b, op, op.getShared().getType(), result.layout,
                            op.getKind(), op.getColumn());
  for (ArrayRef<int> numbers : addresses.access.vectors) {
    Type type = getPackedType(result.elementType, numbers.size());
    result.scatter(
        numbers,
        LaneReadOp::create(b, type, op.getKind(), op.getShared(),
                           addresses.getOffset(op.getNumber(), numbers[0])));
  }
  return result.getFragments();
}

static Fragments unroll(ImplicitLocOpBuilder &b, tile::MapOp op,
                        Adaptor<tile::MapOp> adaptor) {
  return unrollMap(b, op, llvm::to_vector(adaptor.getInputs()));
}

static Fragments unroll(ImplicitLocOpBuilder &b, FlipSignOp op,
                        Adaptor<FlipSignOp> adaptor) {
  Value signs = createPackedSplat(b, Int(0x80).get(b, b.getI8Type()),
                                  Layout(op.getType()).fragment);
  return llvm::map_to_vector(adaptor.getTile(), [&](Value fragment) -> Value {
    return arith::XOrIOp::create(b, fragment, signs);
  });
}

static Fragments unroll(ImplicitLocOpBuilder &b, SliceOp op,
                        Adaptor<SliceOp> adaptor) {
  Registers whole(b, op.getTile().getType(), adaptor.getTile());
  Registers part(b, op.getType());
  for (int number : llvm::seq(part.layout.getRegisterCount())) {
    auto [row, column] = part.layout.getPointOfRegister(number);
    part.assign(number, whole,
                whole.layout.getRegister(
                    {row + op.getOrigin()[0],
                     column * int(op.getEvery()) + op.getOrigin()[1]}));
  }
  return part.getFragments();
}

static Fragments unroll(ImplicitLocOpBuilder &b, SpreadOp op,
                        Adaptor<SpreadOp> adaptor) {
  Registers from(b, op.getTile().getType(), adaptor.getTile()),
      to(b, op.getType());
  for (int number : llvm::seq(to.layout.getRegisterCount()))
    to.assign(
        number, from,
        from.layout.getRegister({to.layout.getPointOfRegister(number)[0], 0}));
  return to.getFragments();
}

static Fragments unroll(ImplicitLocOpBuilder &b, RecallOp op,
                        Adaptor<RecallOp> adaptor) {
  Value after = splitIntoWords(b, adaptor.getAfter().front()).front();
  return llvm::map_to_vector(adaptor.getTile(), [&](Value fragment) {
    SmallVector<Value> words = splitIntoWords(b, fragment);
    for (Value &word : words)
      word = LaneRecallOp::create(b, word, after);
    return joinWords(b, fragment.getType(), words);
  });
}

static SmallVector<Fragments> unroll(ImplicitLocOpBuilder &b, FoldTilesOp op,
                                     Adaptor<FoldTilesOp> adaptor) {
  return unrollFold(b, op, llvm::to_vector(adaptor.getStates()),
                    llvm::to_vector(adaptor.getOnto()),
                    getTargetId(op)->target->waveSize);
}

static Fragments unroll(ImplicitLocOpBuilder &b, ExchangeOp op,
                        Adaptor<ExchangeOp> adaptor) {
  constexpr int kWordBytes = 4, kShuffleWidth = 32;
  Registers before(b, op.getTile().getType(), adaptor.getTile());
  Registers after(b, op.getType());
  // The traded bit has one weight among the registers in both layouts.
  int weight =
      before.layout.getRegister(after.layout.getPointOfThread(op.getLanes()));
  auto lower = llvm::filter_to_vector(
      llvm::seq(before.layout.getRegisterCount()),
      [&](int number) { return number / weight % 2 == 0; });
  Int isLower =
      isEqual(ThreadPlace::getId(b, before.layout) & op.getLanes(), 0);
  size_t perWord =
      std::max(kWordBytes / plan::getStorageBytes(before.elementType), 1);
  for (ArrayRef<int> left = lower; !left.empty();
       left = left.drop_front(perWord)) {
    ArrayRef<int> low = left.take_front(perWord);
    auto high = llvm::map_to_vector(low, [&](int n) { return n + weight; });
    Int x(b, before.gather(low)), y(b, before.gather(high));
    Value sent = select(isLower, y, x)
                     .get(b, getPackedType(before.elementType, perWord));
    Int received(b, gpu::ShuffleOp::create(b, sent, op.getLanes(),
                                           kShuffleWidth, gpu::ShuffleMode::XOR)
                        .getShuffleResult());
    after.scatter(low, select(isLower, x, received).get(b, sent.getType()));
    after.scatter(high, select(isLower, received, y).get(b, sent.getType()));
  }
  return after.getFragments();
}

static Fragments unroll(ImplicitLocOpBuilder &b, MultiplyOp op,
                        Adaptor<MultiplyOp> adaptor) {
  std::array layouts = {Layout(op.getA().getType()),
                        Layout(op.getB().getType())};
  std::array fragments = {adaptor.getA(), adaptor.getB()};
  Layout sumLayout(op.getType());
  Fragments sums = adaptor.getSum();

  // The operand with more fragments is used up one after the other, which frees
  // their registers early. In between, no instruction waits for the last.
  int outer = fragments[1].size() >= fragments[0].size();
  int depths = llvm::divideCeil(getExtent(layouts[0].sides[1], Digit::Register),
                                layouts[0].fragment);
  SmallVector<std::array<int, 4>, 0> order;
  for (int sum : llvm::seq<int>(sums.size())) {
    Point point = sumLayout.getPointOfRegister(sum * sumLayout.fragment);
    auto pick = [&](int operand) {
      const Layout &layout = layouts[operand];
      return layout.getRegister({point[operand != op.getTransposed()], 0}) /
             layout.fragment;
    };
    for (int depth : llvm::seq(depths))
      order.push_back({pick(outer), depth, pick(1 - outer), sum});
  }
  llvm::sort(order);
  for (auto [slow, depth, fast, sum] : order) {
    std::array numbers = {(outer == 0 ? slow : fast) + depth,
                          (outer == 1 ? slow : fast) + depth};
    SmallVector<Value, 2> scales;
    for (auto [tile, number] : llvm::zip(adaptor.getScales(), numbers))
      scales.push_back(tile[number]);
    sums[sum] = InstructionOp::create(
        b, op.getInstructionAttr(), op.getATypeAttr(), op.getBTypeAttr(),
        fragments[0][numbers[0]], fragments[1][numbers[1]], sums[sum], scales);
  }
  return sums;
}

static Fragments unroll(ImplicitLocOpBuilder &b, MultiplySharedOp op,
                        Adaptor<MultiplySharedOp> adaptor) {
  // Every such instruction is this deep, and takes this many waves.
  constexpr int kDepthBytes = 32, kGroupThreads = 128;
  Layout layout(op.getType());
  SharedLayout a(op.getA().getType());
  auto sharedB = dyn_cast<SharedType>(op.getB().front().getType());
  Type i32 = b.getI32Type();
  Int group(
      b, UniformOp::create(
             b, (ThreadPlace::getId(b, layout) / kGroupThreads).get(b, i32)));
  ThreadPlace corner(op->getParentOfType<plan::KernelOp>(), layout,
                     group * kGroupThreads);
  int aSide = op.getTransposed();

  // One instruction takes the fragments that share their rows of `b`.
  Fragments sums = adaptor.getSum();
  llvm::SmallMapVector<int, SmallVector<int>, 4> byRow;
  for (int number : llvm::seq<int>(sums.size()))
    byRow[layout.getPointOfRegister(number * layout.fragment)[1 - aSide]]
        .push_back(number);
  int depth = kDepthBytes / a.elementBytes;
  for (int k = 0; k < a.shape[1]; k += depth) {
    for (auto &[row, numbers] : byRow) {
      auto getOffset = [&](const SharedLayout &tile, Int first, int more) {
        return (Int(b, op.getNumber()) *
                    (tile.buffers > 1 ? tile.getBytes() : 0) +
                tile.getPlainOffset<Int>({first, 0}) +
                tile.getPlainOffset<int>({more, k}))
            .get(b, i32);
      };
      Value aOffset = getOffset(a, corner.point[aSide], 0);
      Value source = op.getB().front(), bOffset = Int(0).get(b, i32);
      if (sharedB) {
        bOffset =
            getOffset(SharedLayout(sharedB), corner.point[1 - aSide], row);
      } else {
        Layout slice(source.getType());
        source = adaptor.getB()[k / depth]
                               [slice.getRegister({row, 0}) / slice.fragment];
      }
      auto own = llvm::map_to_vector(numbers, [&](int n) { return sums[n]; });
      auto instruction = SharedInstructionOp::create(
          b, ValueRange(own).getTypes(), op.getInstruction(), op.getAType(),
          op.getBType(), op.getA(), aOffset, source, bOffset, own,
          /*first=*/k == 0 && row == byRow.front().first,
          /*last=*/k + depth == a.shape[1] && row == byRow.back().first,
          op.getOverwrites() && k == 0);
      for (auto [number, sum] :
           llvm::zip_equal(numbers, instruction.getResults()))
        sums[number] = sum;
    }
  }
  return sums;
}

static Fragments unroll(ImplicitLocOpBuilder &b, AwaitMultipliesOp op,
                        Adaptor<AwaitMultipliesOp> adaptor) {
  ValueRange sums = adaptor.getSums().front();
  return AwaitMultipliesOp::create(b, sums.getTypes(), op.getPending(), sums)
      .getResults();
}

namespace {
template <typename OpTy>
struct Unroll : OpConversionPattern<OpTy> {
  using OpConversionPattern<OpTy>::OpConversionPattern;

  LogicalResult
  matchAndRewrite(OpTy op, Adaptor<OpTy> adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    if (!op->template getParentOfType<plan::KernelOp>())
      return rewriter.notifyMatchFailure(op, "is not in a kernel");
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    SmallVector<Fragments> results = {unroll(b, op, adaptor)};
    results.truncate(op->getNumResults());
    rewriter.replaceOpWithMultiple(op, std::move(results));
    return success();
  }
};

} // namespace

template <typename... OpTys>
static void addUnrolling(const TypeConverter &types,
                         RewritePatternSet &patterns,
                         ConversionTarget &target) {
  patterns.add<Unroll<OpTys>...>(types, patterns.getContext());
  target.addIllegalOp<OpTys...>();
}

namespace {
struct ConvertTilesToLanes
    : ck::impl::ConvertTilesToLanesPassBase<ConvertTilesToLanes> {
  void runOnOperation() override {
    if (failed(getTargetId(getOperation())))
      return signalPassFailure();
    TypeConverter types;
    types.addConversion([](Type type, SmallVectorImpl<Type> &parts) {
      if (!isTile(type)) {
        parts.push_back(type);
        return success();
      }
      Layout layout(type);
      parts.append(layout.getRegisterCount() / layout.fragment,
                   getPackedType(getElementTypeOrSelf(type), layout.fragment));
      return success();
    });

    RewritePatternSet patterns(&getContext());
    ConversionTarget target(getContext());
    target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
    addUnrolling<LoadOp, OffsetsOp, SpreadOp, RecallOp, FoldTilesOp, StoreOp,
                 FillOp, CopyOp, WriteSharedOp, ReadSharedOp, tile::MapOp,
                 FlipSignOp, SliceOp, ExchangeOp, MultiplyOp, MultiplySharedOp,
                 AwaitMultipliesOp>(types, patterns, target);
    target.addDynamicallyLegalOp<AwaitMultipliesOp>(
        [&](Operation *op) { return types.isLegal(op); });
    scf::populateSCFStructuralTypeConversionsAndLegality(types, patterns,
                                                         target);
    ConversionConfig config;
    config.allowPatternRollback = false;
    if (failed(applyPartialConversion(getOperation(), target,
                                      std::move(patterns), config)))
      signalPassFailure();
  }
};
} // namespace
