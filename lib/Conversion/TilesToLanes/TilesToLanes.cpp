//===- TilesToLanes.cpp - Unroll tile ops ---------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Addresses.h"
#include "CK/Conversion/Passes.h"
#include "Registers.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/Patterns.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/DialectConversion.h"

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

static Fragments unroll(ImplicitLocOpBuilder &b, LoadOp op, Adaptor<LoadOp>) {
  WindowAddresses addresses(b, op);
  Registers result(b, op.getType());
  Value base = addresses.getBase();
  for (ArrayRef<int> numbers : addresses.getAccesses()) {
    Type type = getPackedType(result.elementType, numbers.size());
    result.scatter(numbers, LaneLoadOp::create(b, type, op.getBuffer(), base,
                                               addresses.getOffset(numbers[0]),
                                               op.getEnabled()));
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
                        op.getAtomic());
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

static Fragments unroll(ImplicitLocOpBuilder &b, WriteSharedOp op,
                        Adaptor<WriteSharedOp> adaptor) {
  Registers source(b, op.getTile().getType(), adaptor.getTile());
  SharedAddresses addresses(b, op, op.getShared().getType(), source.layout, 0);
  SmallVector<std::pair<Value, Value>> writes;
  for (ArrayRef<int> numbers : addresses.getAccesses()) {
    Value offset = addresses.getOffset(numbers[0]);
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
                            op.getColumn());
  for (ArrayRef<int> numbers : addresses.getAccesses()) {
    Type type = getPackedType(result.elementType, numbers.size());
    result.scatter(numbers,
                   LaneReadOp::create(b, type, op.getShared(),
                                      addresses.getOffset(numbers[0])));
  }
  return result.getFragments();
}

static Fragments unroll(ImplicitLocOpBuilder &b, tile::MapOp op,
                        Adaptor<tile::MapOp> adaptor) {
  std::vector<Registers> inputs;
  for (auto [input, fragments] :
       llvm::zip_equal(op.getInputs(), adaptor.getInputs()))
    inputs.emplace_back(b, input.getType(), fragments);

  // Code that no element enters is emitted once.
  IRMapping mapping;
  SmallVector<Operation *> perElement;
  Block &body = *op.getBody();
  for (Operation &inner : body.without_terminator()) {
    if (llvm::any_of(inner.getOperands(), [&](Value operand) {
          return operand.getParentBlock() == &body &&
                 !mapping.contains(operand);
        }))
      perElement.push_back(&inner);
    else
      b.clone(inner, mapping);
  }

  Registers result(b, op.getType());
  for (int number : llvm::seq(result.layout.getRegisterCount())) {
    Point point = result.layout.getPointOfRegister(number);
    for (auto [argument, input] : llvm::zip_equal(body.getArguments(), inputs))
      mapping.map(argument, input.get(input.layout.getRegister(point)));
    for (Operation *inner : perElement)
      b.clone(*inner, mapping);
    result.set(number,
               mapping.lookupOrDefault(body.getTerminator()->getOperand(0)));
  }
  return result.getFragments();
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
                    {row + op.getOrigin()[0], column + op.getOrigin()[1]}));
  }
  return part.getFragments();
}

static Fragments unroll(ImplicitLocOpBuilder &b, MultiplyOp op,
                        Adaptor<MultiplyOp> adaptor) {
  Layout aLayout(op.getA().getType()), bLayout(op.getB().getType());
  Layout sumLayout(op.getType());
  Fragments sums = adaptor.getSum();
  // All sums at one k before the next, so that no instruction waits for the
  // last.
  int depths = getExtent(aLayout.sides[1], Digit::Register) / aLayout.fragment;
  for (int depth : llvm::seq(depths)) {
    for (auto [fragment, sum] : llvm::enumerate(sums)) {
      Point point = sumLayout.getPointOfRegister(fragment * sumLayout.fragment);
      auto pick = [&](ValueRange fragments, const Layout &layout, int side) {
        return fragments[layout.getRegister({point[side], 0}) /
                             layout.fragment +
                         depth];
      };
      sum = InstructionOp::create(
          b, op.getInstructionAttr(), op.getATypeAttr(), op.getBTypeAttr(),
          pick(adaptor.getA(), aLayout, op.getTransposed()),
          pick(adaptor.getB(), bLayout, !op.getTransposed()), sum);
    }
  }
  return sums;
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
    Fragments fragments = unroll(b, op, adaptor);
    if (op->getNumResults() == 0)
      rewriter.eraseOp(op);
    else
      rewriter.replaceOpWithMultiple(op, {fragments});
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
    addUnrolling<LoadOp, StoreOp, FillOp, WriteSharedOp, ReadSharedOp,
                 tile::MapOp, FlipSignOp, SliceOp, MultiplyOp>(types, patterns,
                                                               target);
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
