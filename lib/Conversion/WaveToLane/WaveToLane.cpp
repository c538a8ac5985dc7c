//===- WaveToLane.cpp - Unroll tile ops -----------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Accesses.h"
#include "Addresses.h"
#include "CK/Conversion/Passes.h"
#include "CK/Dialect/CK/Utils/ModuleTarget.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "CK/Dialect/Wave/IR/TileBuilder.h"
#include "Conversions.h"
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
#define GEN_PASS_DEF_CONVERTWAVETOLANEPASS
#include "CK/Conversion/Passes.h.inc"
} // namespace mlir::ck

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;
using namespace mlir::ck::wave;

// Each of these emits a lane's code for an op whose tiles have become lists of
// fragments, and returns the fragments of its result.
using Fragments = SmallVector<Value>;

template <typename OpTy>
using Adaptor = typename OpConversionPattern<OpTy>::OneToNOpAdaptor;

static Fragments unroll(ImplicitLocOpBuilder &b, LoadOp op,
                        Adaptor<LoadOp> adaptor) {
  return unrollLoad(b, op, adaptor.getRowOffsets());
}

static Fragments unroll(ImplicitLocOpBuilder &b, IotaOp op,
                        Adaptor<IotaOp> adaptor) {
  WindowAddresses addresses(b, op, adaptor.getRowOffsets());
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
  unrollStore(b, op, adaptor.getTile(), adaptor.getRowOffsets());
  return {};
}

static Fragments unroll(ImplicitLocOpBuilder &b, FillOp op,
                        Adaptor<FillOp> adaptor) {
  WindowAddresses addresses(b, op, adaptor.getRowOffsets());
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

static Fragments unroll(ImplicitLocOpBuilder &b, AsyncCopyOp op,
                        Adaptor<AsyncCopyOp> adaptor) {
  unrollCopy(b, op, adaptor.getRowOffsets());
  return {};
}

static Fragments unroll(ImplicitLocOpBuilder &b, StoreSharedOp op,
                        Adaptor<StoreSharedOp> adaptor) {
  Registers source(b, op.getTile().getType(), adaptor.getTile());
  SharedAddresses addresses(b, op, op.getShared().getType(), source.layout,
                            ReadKind::Plain, 0);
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
    lane::StoreSharedOp::create(b, op.getShared(), offset, value);
  return {};
}

static Fragments unroll(ImplicitLocOpBuilder &b, LoadSharedOp op,
                        Adaptor<LoadSharedOp>) {
  Registers result(b, op.getType());
  SharedAddresses addresses(b, op, op.getShared().getType(), result.layout,
                            op.getKind(), op.getColumn());
  for (ArrayRef<int> numbers : addresses.access.vectors) {
    Type type = getPackedType(result.elementType, numbers.size());
    result.scatter(numbers,
                   lane::LoadSharedOp::create(
                       b, type, op.getKind(), op.getShared(),
                       addresses.getOffset(op.getNumber(), numbers[0])));
  }
  return result.getFragments();
}

static Fragments unroll(ImplicitLocOpBuilder &b, wave::MapOp op,
                        Adaptor<wave::MapOp> adaptor) {
  return unrollMap(b, op, llvm::to_vector(adaptor.getInputs()));
}

static Fragments unroll(ImplicitLocOpBuilder &b, RescaleOp op,
                        Adaptor<RescaleOp> adaptor) {
  Registers factors(b, op.getFactors().getType(), adaptor.getFactors());
  Value one = createFloat(b, factors.elementType, 1);
  Int differs = 0;
  for (int number : llvm::seq(factors.layout.getRegisterCount()))
    differs =
        differs | Int(b, arith::CmpFOp::create(b, arith::CmpFPredicate::UNE,
                                               factors.get(number), one));
  Fragments fragments = adaptor.getTile();
  TileBuilder(b, {}).branch(differs, fragments, [&] {
    Registers tile(b, op.getType(), fragments), result(b, op.getType());
    for (int number : llvm::seq(tile.layout.getRegisterCount())) {
      Value factor = factors.get(
          factors.layout.getRegister(tile.layout.getPointOfRegister(number)));
      result.set(number, arith::MulFOp::create(b, tile.get(number), factor));
    }
    llvm::copy(result.getFragments(), fragments.begin());
  });
  return fragments;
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

static Fragments unroll(ImplicitLocOpBuilder &b, BroadcastOp op,
                        Adaptor<BroadcastOp> adaptor) {
  return rearrange(b, op.getTile().getType(), adaptor.getTile(), op.getType());
}

static Fragments unroll(ImplicitLocOpBuilder &, TransposeOp,
                        Adaptor<TransposeOp> adaptor) {
  return adaptor.getTile();
}

static Fragments unroll(ImplicitLocOpBuilder &b, ExtractOp op,
                        Adaptor<ExtractOp> adaptor) {
  // The back end may then branch on it, and keep it in a scalar register.
  Value packed = adaptor.getTile().front();
  SmallVector<Value> words = splitIntoWords(b, packed);
  for (Value &word : words)
    word = lane::ReadFirstLaneOp::create(b, word);
  return {Registers(b, op.getTile().getType(),
                    joinWords(b, packed.getType(), words))
              .get(0)};
}

static Fragments unroll(ImplicitLocOpBuilder &b, ConvertLayoutOp op,
                        Adaptor<ConvertLayoutOp> adaptor) {
  return unrollConversion(b, op, adaptor.getTile());
}

static Fragments unroll(ImplicitLocOpBuilder &b, ScanOp op,
                        Adaptor<ScanOp> adaptor) {
  return unrollScan(b, op, adaptor.getTile(),
                    getTargetId(op)->target->waveSize);
}

static Fragments unroll(ImplicitLocOpBuilder &b, OptBarrierOp op,
                        Adaptor<OptBarrierOp> adaptor) {
  Value after = splitIntoWords(b, adaptor.getAfter().front()).front();
  return llvm::map_to_vector(adaptor.getTile(), [&](Value fragment) {
    SmallVector<Value> words = splitIntoWords(b, fragment);
    for (Value &word : words)
      word = lane::OptBarrierOp::create(b, word, after);
    return joinWords(b, fragment.getType(), words);
  });
}

static SmallVector<Fragments> unroll(ImplicitLocOpBuilder &b, wave::ReduceOp op,
                                     Adaptor<wave::ReduceOp> adaptor) {
  return unrollReduce(b, op, llvm::to_vector(adaptor.getStates()),
                      llvm::to_vector(adaptor.getOnto()),
                      getTargetId(op)->target->waveSize);
}

static Fragments unroll(ImplicitLocOpBuilder &b, ButterflyShuffleOp op,
                        Adaptor<ButterflyShuffleOp> adaptor) {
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

static Fragments unroll(ImplicitLocOpBuilder &b, MmaOp op,
                        Adaptor<MmaOp> adaptor) {
  std::array layouts = {Layout(op.getA().getType()),
                        Layout(op.getB().getType())};
  std::array fragments = {adaptor.getA(), adaptor.getB()};
  Layout accLayout(op.getType());
  Fragments accs = adaptor.getAcc();

  // The operand with more fragments is used up one after the other, which frees
  // their registers early. In between, no instruction waits for the last.
  int outer = fragments[1].size() >= fragments[0].size();
  int depths =
      layouts[0].getShape()[1] /
      lookUpInstruction(op, op.getInstruction(), op.getAType(), op.getBType())
          ->getDepth();
  SmallVector<std::array<int, 4>, 0> order;
  for (int acc : llvm::seq<int>(accs.size())) {
    Point point = accLayout.getPointOfRegister(acc * accLayout.fragment);
    auto pick = [&](int operand) {
      const Layout &layout = layouts[operand];
      return layout.getRegister({point[operand != op.getTransposed()], 0}) /
             layout.fragment;
    };
    for (int depth : llvm::seq(depths))
      order.push_back({pick(outer), depth, pick(1 - outer), acc});
  }
  llvm::sort(order);
  for (auto [slow, depth, fast, acc] : order) {
    std::array numbers = {(outer == 0 ? slow : fast) + depth,
                          (outer == 1 ? slow : fast) + depth};
    SmallVector<Value, 2> scales;
    for (auto [tile, number] : llvm::zip(adaptor.getScales(), numbers))
      scales.push_back(tile[number]);
    accs[acc] = lane::MmaOp::create(
        b, op.getInstructionAttr(), op.getATypeAttr(), op.getBTypeAttr(),
        fragments[0][numbers[0]], fragments[1][numbers[1]], accs[acc], scales);
  }
  return accs;
}

static Fragments unroll(ImplicitLocOpBuilder &b, WgmmaOp op,
                        Adaptor<WgmmaOp> adaptor) {
  Instruction wgmma =
      *lookUpInstruction(op, op.getInstruction(), op.getAType(), op.getBType());
  int groupThreads = wgmma.getWaves() * getTargetId(op)->target->waveSize;
  int depth = wgmma.getDepth();
  Layout layout(op.getType());
  SharedLayout a(op.getA().getType());
  auto sharedB = dyn_cast<SharedType>(op.getB().front().getType());
  Type i32 = b.getI32Type();
  Int group(b,
            lane::ReadFirstLaneOp::create(
                b, (ThreadPlace::getId(b, layout) / groupThreads).get(b, i32)));
  ThreadPlace corner(op->getParentOfType<plan::KernelOp>(), layout,
                     group * groupThreads);
  int aSide = op.getTransposed();

  // One instruction takes the fragments that share their rows of `b`.
  Fragments accs = adaptor.getAcc();
  llvm::SmallMapVector<int, SmallVector<int>, 4> byRow;
  for (int number : llvm::seq<int>(accs.size()))
    byRow[layout.getPointOfRegister(number * layout.fragment)[1 - aSide]]
        .push_back(number);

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
      auto own = llvm::map_to_vector(numbers, [&](int n) { return accs[n]; });
      auto instruction = lane::WgmmaOp::create(
          b, ValueRange(own).getTypes(), op.getInstruction(), op.getAType(),
          op.getBType(), op.getA(), aOffset, source, bOffset, own,
          /*first=*/k == 0 && row == byRow.front().first,
          /*last=*/k + depth == a.shape[1] && row == byRow.back().first,
          op.getOverwrites() && k == 0);
      for (auto [number, acc] :
           llvm::zip_equal(numbers, instruction.getResults()))
        accs[number] = acc;
    }
  }
  return accs;
}

static Fragments unroll(ImplicitLocOpBuilder &b, WgmmaWaitOp op,
                        Adaptor<WgmmaWaitOp> adaptor) {
  ValueRange accs = adaptor.getAcc();
  return lane::WgmmaWaitOp::create(b, accs.getTypes(), op.getPending(), accs)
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
struct ConvertWaveToLane
    : ck::impl::ConvertWaveToLanePassBase<ConvertWaveToLane> {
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
    addUnrolling<LoadOp, IotaOp, TransposeOp, ExtractOp, ConvertLayoutOp,
                 ScanOp, BroadcastOp, OptBarrierOp, wave::ReduceOp, StoreOp,
                 FillOp, AsyncCopyOp, StoreSharedOp, LoadSharedOp, wave::MapOp,
                 RescaleOp, FlipSignOp, SliceOp, ButterflyShuffleOp, MmaOp,
                 WgmmaOp, WgmmaWaitOp>(types, patterns, target);
    target.addIllegalOp<ProduceOp>();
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
