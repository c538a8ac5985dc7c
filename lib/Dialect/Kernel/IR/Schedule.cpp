//===- Schedule.cpp - A schedule that can be changed ----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/Kernel/IR/Schedule.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::kernel;

Schedule::Schedule(ScheduleAttr attr) {
  if (!attr)
    return;
  llvm::append_range(tile, attr.getTile());
  llvm::append_range(waves, attr.getWaves());
  instruction = attr.getInstruction();
  splitK = attr.getSplitK();
  atomics = attr.getAtomics();
  grid = attr.getGrid();
  band = attr.getBand();
  copy = attr.getCopy();
  prefetch = attr.getPrefetch();
  buffers = attr.getBuffers();
  transposingReads = attr.getTransposingReads();
  loaders = attr.getLoaders();
  overlap = attr.getOverlap();
  readAhead = attr.getReadAhead();
  llvm::append_range(cluster, attr.getCluster());
}

ScheduleAttr Schedule::getAttr(MLIRContext *context) const {
  if (*this == Schedule())
    return {};
  return ScheduleAttr::get(context, llvm::to_vector_of<int64_t>(tile),
                           llvm::to_vector_of<int64_t>(waves), instruction,
                           splitK, atomics, grid, band, copy, prefetch, buffers,
                           transposingReads, loaders, overlap, readAhead,
                           llvm::to_vector_of<int64_t>(cluster));
}

bool Schedule::fixesMatmulTiling() const {
  return !tile.empty() || !waves.empty() || instruction || copy || buffers ||
         transposingReads || loaders || overlap || readAhead ||
         !cluster.empty() || grid == GridKind::StreamK;
}

Schedule Schedule::withoutTiling() const {
  Schedule rest;
  rest.instruction = instruction;
  rest.splitK = splitK;
  rest.atomics = atomics;
  return rest;
}
