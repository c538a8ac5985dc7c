//===- TileDialect.cpp - The ck_tile dialect ------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/BytecodeVersion.h"
#include "CK/Dialect/CK/IR/Inlining.h"
#include "CK/Dialect/CK/IR/StrictParsing.h"
#include "CK/Dialect/Tile/IR/Tile.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::tile;

#include "CK/Dialect/Tile/IR/TileInterfaces.cpp.inc"
#include "CK/Dialect/Tile/IR/TileOpsDialect.cpp.inc"

#define GET_OP_CLASSES
#include "CK/Dialect/Tile/IR/TileOps.cpp.inc"

/// Bytecode stores an op's properties by position, so a change to those of any
/// op needs a new version and an upgrade.
constexpr uint64_t kBytecodeVersion = 1;

void TileDialect::initialize() {
  addStrictOperations<
#define GET_OP_LIST
#include "CK/Dialect/Tile/IR/TileOps.cpp.inc"
      >(*this);
  addInterfaces<AlwaysInline, BytecodeVersion<kBytecodeVersion>>();
}
