//===- Counters.cpp - Exact counts of what a launch did -------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Counters.h"
#include "Launch.h"
#include "LdsBanks.h"

#include "llvm/Support/JSON.h"

#include <numeric>

using namespace ck::sim;

namespace {
class Counter final : public Observer {
public:
  Counter(const Chip &chip, Counters &counters)
      : counters(counters), banks(chip.architecture.ldsBanking),
        lineShift(std::countr_zero(chip.architecture.cacheLineBytes)) {}

  bool seesInstructions() const override { return true; }
  void beforeInstruction(Wave &wave) override {
    ++counters.instructions[unsigned(wave.current->kind)];
    counters.matrixCycles += wave.current->matrixCycles;
  }
  void onAccess(Wave &wave, const Access &access) override;

private:
  unsigned countLines(const Access &access) const;
  unsigned countScatteredLines(const Access &access) const;

  Counters &counters;
  LdsBanks banks;
  unsigned lineShift;
};
} // namespace

unsigned Counter::countLines(const Access &access) const {
  // Addresses usually ascend, and then only neighbours can share a line.
  unsigned count = 0;
  bool ascends = true;
  int64_t previous = -1;
  forEachLane(access.lanes, [&](unsigned lane) {
    int64_t first = access.addresses[lane] >> lineShift;
    int64_t last =
        (access.addresses[lane] + access.sizes[lane] - 1) >> lineShift;
    ascends &= first >= previous;
    count += (first != previous) + (last != first);
    previous = last;
  });
  return ascends ? count : countScatteredLines(access);
}

unsigned Counter::countScatteredLines(const Access &access) const {
  // A hash set with room to spare for two lines from each lane.
  constexpr unsigned kSlots = 256;
  std::array<uint64_t, kSlots> slots;
  std::array<bool, kSlots> used = {};
  unsigned count = 0;
  uint64_t previous = -1;
  auto insert = [&](uint64_t line) {
    if (std::exchange(previous, line) == line)
      return;
    unsigned slot = line * 0x9e3779b97f4a7c15 >> 56;
    for (; used[slot]; slot = (slot + 1) % kSlots)
      if (slots[slot] == line)
        return;
    used[slot] = true;
    slots[slot] = line;
    ++count;
  };
  forEachLane(access.lanes, [&](unsigned lane) {
    insert(access.addresses[lane] >> lineShift);
    insert((access.addresses[lane] + access.sizes[lane] - 1) >> lineShift);
  });
  return count;
}

void Counter::onAccess(Wave &wave, const Access &access) {
  uint64_t bytes = access.width * std::popcount(access.lanes);
  switch (access.space) {
  case Space::Global: {
    Counters::Traffic &traffic = counters.global[unsigned(access.kind)];
    forEachLane(access.lanes & access.clippedLanes, [&](unsigned lane) {
      bytes -= access.width - access.sizes[lane];
    });
    traffic.bytesRequested += bytes;
    traffic.cacheLines += countLines(access);
    return;
  }
  case Space::Lds: {
    LdsBanks::Cost cost = banks.getCost(access);
    counters.ldsBytes += bytes;
    counters.ldsCycles += cost.cycles;
    counters.ldsConflictCycles += cost.conflictCycles;
    return;
  }
  case Space::Scratch:
    counters.scratchBytes += bytes;
    return;
  }
}

std::unique_ptr<Observer> ck::sim::createCounter(const Chip &chip,
                                                 Counters &counters) {
  return std::make_unique<Counter>(chip, counters);
}

Counters &Counters::operator+=(const Counters &other) {
  workgroups += other.workgroups;
  waves += other.waves;
  for (auto [sum, term] : llvm::zip_equal(instructions, other.instructions))
    sum += term;
  matrixCycles += other.matrixCycles;
  ldsBytes += other.ldsBytes;
  ldsCycles += other.ldsCycles;
  ldsConflictCycles += other.ldsConflictCycles;
  scratchBytes += other.scratchBytes;
  for (auto [sum, term] : llvm::zip_equal(global, other.global)) {
    sum.bytesRequested += term.bytesRequested;
    sum.cacheLines += term.cacheLines;
  }
  return *this;
}

std::string Counters::toJson(const Launch &launch) const {
  static constexpr std::array<StringRef, kNumInstructionClasses> kClassNames = {
      "scalar",        "vector", "matrix", "lds",     "vector_memory",
      "scalar_memory", "branch", "wait",   "barrier", "other"};
  static constexpr std::array<StringRef, 3> kKindNames = {"loads", "stores",
                                                          "atomics"};
  std::string text;
  llvm::raw_string_ostream stream(text);
  llvm::json::OStream json(stream);
  const std::string &name = launch.kernel.code.name;
  json.objectBegin();
  json.attribute("kernel",
                 llvm::json::isUTF8(name) ? name : llvm::json::fixUTF8(name));
  json.attribute("target", launch.getChip().name);
  json.attribute("grid", llvm::json::Array(launch.grid));
  json.attribute("workgroup_size", llvm::json::Array(launch.block));
  json.attribute("workgroups_run", workgroups);
  json.attribute("waves_run", waves);
  json.attributeObject("instructions", [&] {
    json.attribute("total",
                   std::reduce(instructions.begin(), instructions.end()));
    for (auto [kind, count] : llvm::zip_equal(kClassNames, instructions))
      json.attribute(kind, count);
  });
  json.attribute("matrix_cycles", matrixCycles);
  json.attributeObject("lds", [&] {
    json.attribute("bytes", ldsBytes);
    json.attribute("cycles", ldsCycles);
    json.attribute("bank_conflict_cycles", ldsConflictCycles);
  });
  json.attributeObject("global", [&] {
    json.attribute("cache_line_bytes",
                   launch.getChip().architecture.cacheLineBytes);
    for (auto [kind, traffic] : llvm::zip_equal(kKindNames, global))
      json.attribute(
          kind, llvm::json::Object{{"bytes_requested", traffic.bytesRequested},
                                   {"cache_lines", traffic.cacheLines}});
  });
  json.attribute("scratch_bytes", scratchBytes);
  json.objectEnd();
  return text;
}
