//===- Mmas.cpp - MMAs and their buffers ----------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"

#include "../KernelToWave/Tma.h"
#include "CK/Dialect/CK/Utils/ScalarTypes.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;
using wave::Layout;
using Place = MmaTiling::Place;

static wave::SharedType getScratchType(Builder &b, int bytes) {
  int words = llvm::alignTo(bytes, Target::kAccessBytes) / 4;
  return wave::SharedType::get(1, words, b.getI32Type());
}

bool Lowering::isTransposedView(const MmaTiling &own, int number) const {
  auto [position, which] = own.owners[number];
  return own.mma->operands[number].isTransposed !=
         layouts.mmas[position].mma->operands[which].isTransposed;
}

Value Lowering::transposeShared(Value shared) {
  OpBuilder::InsertionGuard restore(b);
  b.setInsertionPointAfterValue(shared);
  auto type = cast<wave::SharedType>(shared.getType());
  return wave::TransposeSharedOp::create(
      b, wave::SharedLayout(type).transpose().getType(type.getElementType()),
      shared);
}

void Lowering::allocate() {
  for (const MmaTiling &own : layouts.mmas) {
    buffers.emplace_back();
    for (int number : {0, 1}) {
      if (own.places[number] == Place::Registers)
        continue;
      Value &shared = buffers.back()[number];
      MmaTiling::Owner owner = own.owners[number];
      if (!layouts.ownsBuffers(own, number)) {
        shared = buffers[owner.position][owner.number];
        if (isTransposedView(own, number))
          shared = transposeShared(shared);
        continue;
      }
      SmallVector<std::pair<Layout, wave::ReadKind>, 0> others;
      for (const MmaTiling &other : layouts.mmas)
        for (auto [which, layout] :
             llvm::enumerate(other.tiling.layouts.operands))
          if (other.owners[which] == owner && isTransposedView(other, which))
            others.emplace_back(layout.transpose(),
                                other.tiling.paths[which].read);
      shared = workgroup.allocate(
          wave::getBufferType(own.tiling, number, workgroup.target, others),
          own.tiling.sharedAlignment);
    }
  }
  for (wave::SharedType type : llvm::make_second_range(layouts.resultBuffers))
    if (Value &shared = resultBuffers[type]; !shared)
      shared = workgroup.allocate(type, wave::TmaResults::kAlignment);
  for (auto [load, type] : layouts.columnBuffers)
    columnBuffers[load] = workgroup.allocate(type);
  scratch = workgroup.allocate(getScratchType(b, Target::kAccessBytes));
}

void Lowering::finish() {
  if (!resultBuffers.empty())
    wave::TmaStoreWaitOp::create(b, 0);
  if (scratch.use_empty())
    return scratch.getDefiningOp()->erase();
  scratch.setType(getScratchType(b, scratchBytes));
}

Value Lowering::getOperand(const MmaTiling &own, int number,
                           const Layout &layout) {
  const MmaOperand &source = own.mma->operands[number];
  Value tile = transpose(
      getWhole(source.tile, source.isTransposed ? layout.transpose() : layout),
      source.isTransposed);
  Type given = getElementTypeOrSelf(tile),
       taken = own.tiling.mma.getHeldType(number);
  tile = mask(tile, 1, ranges.getShape(source.tile)[!source.isTransposed],
              cast<TypedAttr>(b.getZeroAttr(given)));
  if (given == taken)
    return tile;
  return workgroup.map(tile, layout,
                       [&](ImplicitLocOpBuilder &b, ValueRange x) {
                         return convertElement(b, x[0], given, taken);
                       });
}

void Lowering::emitProduce(Block *block, bool isAhead,
                           function_ref<void()> build) {
  workgroup.produce(isAhead, [&] {
    llvm::SaveAndRestore inside(producing, block);
    build();
    produced.clear();
  });
}

/// The operands that `loop` loads ahead.
static SmallVector<std::pair<const MmaTiling *, int>>
getOperandsAhead(const LayoutAssignment &layouts, scf::ForOp loop) {
  SmallVector<std::pair<const MmaTiling *, int>> operands;
  for (const MmaTiling &own : layouts.mmas)
    for (int number : {0, 1})
      if (own.places[number] == Place::Produced &&
          own.mma->operands[number].loop == loop)
        operands.emplace_back(&own, number);
  return operands;
}

void Lowering::produceAhead(scf::ForOp loop) {
  auto operands = getOperandsAhead(layouts, loop);
  llvm::erase_if(operands, [&](auto entry) {
    return !layouts.ownsBuffers(*entry.first, entry.second);
  });
  // With mbarriers of its own, each MMA frees its buffers as soon as it is
  // done.
  bool isApart =
      layouts.whole.mma.isWarpSpecialized && !dataflow.onlyAccumulates(loop);
  for (auto rest = ArrayRef(operands); !rest.empty();) {
    auto together = rest.take_while([&](auto entry) {
      return !isApart || entry.first == rest.front().first;
    });
    rest = rest.drop_front(together.size());
    emitProduce(loop.getBody(), /*isAhead=*/true, [&] {
      for (auto [own, number] : together) {
        b.setLoc(own->mma->operands[number].tile.getLoc());
        produce(*own, number);
      }
    });
  }
  for (tile::LoadOp load : loop.getOps<tile::LoadOp>())
    if (columnBuffers.contains(load))
      emitProduce(loop.getBody(), /*isAhead=*/true,
                  [&] { produceColumn(load); });
}

void Lowering::setPipeline(scf::ForOp loop, Operation *lowered) {
  auto operands = getOperandsAhead(layouts, loop);
  if (operands.empty()) {
    if (earlyRegisters.lookup(loop) != 0)
      lowered->setAttr(wave::WaveDialect::kPipelineAttrName,
                       b.getAttr<wave::PipelineAttr>(1, false, false));
    return;
  }
  bool onlyAccumulates = dataflow.onlyAccumulates(loop), hasTail = false;
  lowered->walk([&](Operation *op) {
    TypeSwitch<Operation *>(op).Case<wave::LoadOp, wave::AsyncCopyOp>(
        [&](auto load) {
          hasTail |= load.getWindow().getColumns() == kernel::AxisKind::K &&
                     !load.getInBounds()[1];
        });
  });
  // Zeros add nothing only to a product with other zeros.
  bool ignoresZeros =
      onlyAccumulates &&
      operands.size() == 2 * llvm::range_size(loop.getOps<MmaOp>()) &&
      llvm::none_of(operands, [](auto entry) {
        return entry.first->accesses[entry.second].isComputed;
      });
  // The overlap has the registers that the whole kernel leaves.
  kernel::MatmulTiling tiling = layouts.whole;
  const kernel::MatmulTiling &first = operands.front().first->tiling;
  tiling.heldSteps = first.heldSteps;
  tiling.readRegisters = first.readRegisters;
  tiling.overlap =
      onlyAccumulates ? first.overlap : layouts.getChainOverlap(loop);
  tiling.readsAhead = first.readsAhead;
  wave::setPipeline(lowered, tiling, workgroup.target,
                    onlyAccumulates && hasTail, ignoresZeros);
}

Value Lowering::getShared(const MmaTiling &own, int number) {
  if (own.places[number] == Place::Registers)
    return nullptr;
  Value shared = getBuffers(own, number);
  if (!layouts.ownsBuffers(own, number)) {
    auto [position, which] = own.owners[number];
    getShared(layouts.mmas[position], which);
    return shared;
  }
  if (filled.contains(shared))
    return shared;
  const MmaOperand &source = own.mma->operands[number];
  Value tile = source.tile;
  emitIn(tile.getParentBlock(), [&] {
    if (own.places[number] == Place::Produced)
      return emitProduce(tile.getParentBlock(), /*isAhead=*/false,
                         [&] { produce(own, number); });
    // A tile is stored from the layout that it is in, if that fills the buffer.
    Layout layout = layouts.getLayout(tile);
    if (source.isTransposed)
      layout = layout.transpose();
    wave::Point shape = {own.tiling.tile[number], own.tiling.tile[2]};
    if (layout.getShape()[0] > shape[0] || layout.getShape()[1] != shape[1])
      layout = wave::getBlockedLayout(
          shape, llvm::bit_floor(unsigned(layouts.threads)), /*fastSide=*/1,
          /*width=*/1);
    Value operandTile = getOperand(own, number, layout);
    // The last step's readers are done if a pipeline's barrier has followed
    // them.
    auto loop = dyn_cast<scf::ForOp>(tile.getParentBlock()->getParentOp());
    bool followsBarrier = loop && layouts.whole.producerThreads == 0 &&
                          !getOperandsAhead(layouts, loop).empty() &&
                          !dataflow.onlyAccumulates(loop);
    if (!followsBarrier &&
        (getLoopAround(tile.getParentBlock()) ||
         workgroup.spec.schedule.grid == GridKind::Persistent))
      wave::createBarrierFor(b, shared.getDefiningOp());
    wave::StoreSharedOp::create(b, operandTile, shared,
                                workgroup.getFirstBuffer());
    wave::createBarrierFor(
        b, shared.getDefiningOp(),
        /*proxyFence=*/own.tiling.mma.instruction.readsShared());
    filled.insert(shared);
  });
  return shared;
}

static bool isZero(Value tile) {
  auto splat = tile.getDefiningOp<BroadcastOp>();
  Value value = splat ? splat.getSource() : tile;
  return matchPattern(value, m_Zero()) || matchPattern(value, m_AnyZeroFloat());
}

void Lowering::lower(MmaOp op) {
  const MmaTiling &own = layouts.getTiling(op);
  const kernel::MatmulTiling &tiling = own.tiling;
  auto isDone = [&](MmaOp mma) {
    return tiles.contains(
        {mma, layouts.getLayout(mma).getType(mma.getType().getElementType())});
  };
  if (isDone(op))
    return;
  wave::Tiles shared = {getShared(own, 0), getShared(own, 1)};
  if (!shared[0] || tiling.mma.instruction.readsShared() ||
      !dataflow.onlyAccumulates(op->getParentOp())) {
    Value held;
    if (!shared[0])
      emitIn(Value(own.mma->operands[0].tile).getParentBlock(),
             [&] { held = getOperand(own, 0, own.getHeldLayout()); });
    Type slice = tiling.layouts.operands[0].getType(tiling.mma.getHeldType(0));
    Value acc = isZero(op.getAcc()) ? nullptr
                                    : getWhole(op.getAcc(), tiling.layouts.acc);
    // Another wave's arithmetic must not keep this one from the matrix unit.
    bool takesPriority = tiling.mma.instruction.isMatrix() &&
                         workgroup.target.has(Feature::WavePriority) &&
                         layouts.getOccupancy().workgroups * layouts.threads >
                             Target::kSimdsPerCU * workgroup.target.waveSize &&
                         !dataflow.onlyAccumulates(op->getParentOp());
    if (takesPriority)
      wave::SetPriorityOp::create(b, 1);
    define(op.getResult(),
           wave::multiplyStep(
               workgroup, tiling, shared, acc,
               [&](int number) {
                 return wave::SliceOp::create(b, slice, held,
                                              {0, number * tiling.sliceDepth});
               },
               own.slicesAhead));
    if (takesPriority)
      wave::SetPriorityOp::create(b, 0);
    return;
  }

  // The MMAs of a main loop take k together, so that one read of an operand
  // serves all that share it.
  SmallVector<const MmaTiling *> group;
  SmallVector<Value> accs;
  for (const MmaTiling &other : layouts.mmas) {
    MmaOp mma = other.mma->op;
    if (mma == op ||
        (mma->getBlock() == op->getBlock() && !isDone(mma) &&
         isa<BlockArgument>(mma.getAcc()) && other.tiling.tile == tiling.tile &&
         other.tiling.sliceDepth == tiling.sliceDepth &&
         other.mma->operands[0].loop == op->getParentOp() &&
         other.mma->operands[1].loop == op->getParentOp())) {
      group.push_back(&other);
      accs.push_back(getWhole(mma.getAcc(), other.tiling.layouts.acc));
    }
  }
  for (int slice : llvm::seq(tiling.tile[2] / tiling.sliceDepth)) {
    DenseMap<std::pair<Value, Type>, Value> reads;
    SmallVector<wave::Tiles> operands;
    for (const MmaTiling *member : group) {
      wave::Tiles &pair = operands.emplace_back();
      for (int number : {0, 1}) {
        Value memory = getShared(*member, number);
        Value &read =
            reads[{memory, member->tiling.layouts.operands[number].getType(
                               b.getI8Type())}];
        if (!read)
          read =
              wave::readSlice(workgroup, member->tiling, number, memory, slice);
        pair[number] = read;
      }
    }
    for (auto [member, pair, acc] : llvm::zip_equal(group, operands, accs))
      acc = wave::multiplySlices(b, member->tiling, pair, acc);
  }
  for (auto [member, acc] : llvm::zip_equal(group, accs))
    define(member->mma->op->getResults(), acc);
}
