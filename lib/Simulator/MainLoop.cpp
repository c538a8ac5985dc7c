//===- MainLoop.cpp - Finding a kernel's hottest loop ---------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "MainLoop.h"

using namespace ck::sim;

namespace {
/// Compilers keep the blocks of a loop together.
struct Loop {
  unsigned begin;
  unsigned end;
  /// These leave inner loops out.
  uint64_t work = 0;
  uint64_t barriers = 0;

  bool contains(unsigned index) const { return begin <= index && index < end; }
};
} // namespace

/// Whether instructions that ran lead from the start of `loop` to its end.
static bool isCycle(const Program &program, ArrayRef<Counters::Site> sites,
                    const Loop &loop) {
  llvm::BitVector seen(sites.size());
  SmallVector<unsigned> pending = {loop.begin};
  while (!pending.empty()) {
    unsigned index = pending.pop_back_val();
    if (!loop.contains(index) || seen[index] || !sites[index].executions)
      continue;
    seen.set(index);
    const Instruction &instruction = program.instructions[index];
    if (instruction.fallsThrough)
      pending.push_back(index + 1);
    if (std::optional<unsigned> target = program.getTarget(instruction))
      pending.push_back(*target);
  }
  return seen[loop.end - 1];
}

/// Returns the loops, each before those that hold it.
static SmallVector<Loop> findLoops(const Program &program,
                                   ArrayRef<Counters::Site> sites) {
  SmallVector<Loop> loops;
  for (unsigned index = 0; index < sites.size(); ++index) {
    std::optional<unsigned> target =
        program.getTarget(program.instructions[index]);
    if (!target || *target > index ||
        !isCycle(program, sites, {*target, index + 1}))
      continue;
    // Back edges that overlap without nesting belong to one loop.
    Loop loop = {*target, index + 1};
    for (const Loop &earlier : llvm::reverse(loops))
      if (earlier.contains(loop.begin))
        loop.begin = earlier.begin;
    llvm::erase_if(loops, [&](const Loop &earlier) {
      return earlier.begin == loop.begin;
    });
    loops.push_back(loop);
  }
  return loops;
}

llvm::BitVector ck::sim::findMainLoop(const Program &program,
                                      ArrayRef<Counters::Site> sites) {
  SmallVector<Loop> loops = findLoops(program, sites);
  llvm::BitVector claimed(sites.size()), result(sites.size());
  for (Loop &loop : loops) {
    for (unsigned index = loop.begin; index < loop.end; ++index) {
      const Instruction &instruction = program.instructions[index];
      uint64_t executions = claimed[index] ? 0 : sites[index].executions;
      loop.work += executions * (1 + instruction.matrixCycles);
      if (instruction.kind == InstructionClass::Barrier)
        loop.barriers += executions;
    }
    claimed.set(loop.begin, loop.end);
  }
  if (loops.empty())
    return result;

  const Loop &hottest = *std::ranges::max_element(loops, {}, &Loop::work);
  for (const Loop &loop : loops) {
    // A workgroup may have as few as one loading wave to eight that compute.
    bool isPartner = hottest.barriers && !loop.contains(hottest.begin) &&
                     loop.barriers * 8 >= hottest.barriers;
    if (&loop == &hottest || isPartner)
      result.set(loop.begin, loop.end);
  }
  return result;
}
