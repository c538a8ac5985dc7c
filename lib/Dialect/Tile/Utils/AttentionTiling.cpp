//===- AttentionTiling.cpp - Two chained products -------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Tile/Utils/Tiling.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;

/// Any order of the keys will do, so the first product's rows are dealt to suit
/// the second, which takes runs of `keyRun` from each lane.
static std::optional<ProductTiling> getTiling(Contraction &product,
                                              const Target &target,
                                              Schedule schedule,
                                              std::optional<int> keyRun) {
  schedule.instruction = InstructionKind::Matrix;
  std::optional<Multiplier> multiplier =
      Multiplier::select(product, target, schedule);
  if (!multiplier)
    return std::nullopt;
  // The rows of the result are then the same lanes' in both products.
  multiplier->fastSide = 1;
  ProductAccesses accesses(product, target);
  if (keyRun)
    accesses.storeWidth = *keyRun;
  // The last tile of keys is not taken first.
  accesses.factors[1].loadWidth = accesses.factors[1].copyWidth;
  schedule.transposingReads =
      accesses.factors[1].fastSide == 0 &&
      product.computeTypes[1].isFloat(16) &&
      target.has(keyRun ? Feature::BlockReads
                        : Feature::BlockReads | Feature::QuadReads);
  product.schedule = schedule;
  return ProductTiling::get(product, target, *multiplier, accesses, schedule,
                            nullptr);
}

std::optional<AttentionTiling>
AttentionTiling::get(const Contraction &attention, const Target &target,
                     const Schedule &schedule) {
  // A multiple of every instruction's depth.
  constexpr int kHeadUnit = 32;
  std::array<Contraction, 2> products = attention.getChainedProducts();
  std::optional<int64_t> head = getConstant(attention.getExtent(AxisKind::K));
  if (!head || *head > kLongestHead || schedule.waves.empty() ||
      schedule.waves[1] != 1)
    return std::nullopt;
  std::optional<ProductTiling> values =
      getTiling(products[1], target, schedule, std::nullopt);
  if (!values)
    return std::nullopt;
  const Layout &weights = values->layouts.operands[0];
  // ptxas 13.0 may overwrite registers that a later step's wgmma still reads.
  bool sharesQueries = values->multiplier.instruction.readsShared();
  if (sharesQueries)
    products[0].firstFactor = Contraction::Place::Shared;
  Schedule first = schedule;
  first.tile = {schedule.tile[0], schedule.tile[2],
                int(llvm::alignTo(std::max<int64_t>(*head, 1), kHeadUnit))};
  std::optional<ProductTiling> scores =
      getTiling(products[0], target, first, weights.getRun(1));
  if (!scores)
    return std::nullopt;

  // Swizzles assume that a tile starts with their pattern.
  constexpr int kAlignment = 1024;
  int bytes = 0;
  auto reserve = [&](int more) {
    int offset = llvm::alignTo(bytes, kAlignment);
    bytes = offset + more;
    return offset;
  };
  Type type = scores->multiplier.getHeldType(0);
  int loads = 0;
  for (ProductTiling *tiling : {&*scores, &*values}) {
    const ProductTiling::Operand &operand = tiling->operands[1];
    tiling->sharedOffsets[1] =
        reserve(operand.shared.getBytes() * tiling->buffers);
    loads += tiling->copies()
                 ? 0
                 : operand.load.countWords(plan::getStorageBytes(type));
  }
  if (sharesQueries)
    scores->sharedOffsets[0] = reserve(scores->operands[0].shared.getBytes());
  std::optional<int> weightsOffset;
  if (!weights.sharesThreads(scores->layouts.sum))
    weightsOffset = reserve(schedule.tile[0] * schedule.tile[2] *
                            plan::getStorageBytes(type));
  int signalsOffset = bytes;
  if (scores->loaderThreads != 0)
    bytes += 2 * scores->buffers * sizeof(uint64_t);
  if (bytes > target.shared.bytesPerWorkgroup)
    return std::nullopt;

  int queries = sharesQueries ? 0
                              : scores->layouts.operands[0].countWords(
                                    plan::getStorageBytes(type)) *
                                    first.tile[2] / scores->sliceDepth;
  int registers =
      queries + loads + values->sumRegisters + scores->sumRegisters * 3 / 2;
  return AttentionTiling{products,      {*scores, *values},
                         weightsOffset, signalsOffset,
                         bytes,         registers};
}
