//===- VectorTable.cpp - Vector opcodes, lane by lane ---------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Semantics/VectorTable.h"

#include "llvm/ADT/StringExtras.h"

using namespace ck::sim;

VectorOp detail::makeVectorOp(LaneLoop loop, LaneLoop saturatingLoop,
                              ArrayRef<Type> sources, Type result,
                              bool writesFlag) {
  VectorOp op;
  op.loop = loop;
  op.saturatingLoop = saturatingLoop;
  llvm::copy(sources, op.sourceTypes.begin());
  op.numSources = sources.size();
  op.result = result;
  op.writesFlag = writesFlag;
  return op;
}

const VectorTable &VectorTable::get() {
  static const VectorTable table = [] {
    VectorTable table;
    addIntegerOps(table);
    addFloatOps(table);
    addApproximateOps(table);
    addConversionOps(table);
    addDotOps(table);
    return table;
  }();
  return table;
}

const VectorOp *VectorTable::find(const Twine &name) const {
  auto entry = ops.find(name.str());
  return entry == ops.end() ? nullptr : &entry->second;
}

void VectorTable::add(const Twine &names, const VectorOp &op) {
  std::string list = names.str();
  for (StringRef name : llvm::split(list, ' ')) {
    [[maybe_unused]] bool isNew = ops.try_emplace(name, op).second;
    assert(isNew && "an opcode is defined twice");
  }
}
