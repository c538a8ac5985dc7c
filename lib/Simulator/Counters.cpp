//===- Counters.cpp - Exact counts of what a launch did -------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Counters.h"
#include "Launch.h"
#include "LdsBanks.h"
#include "MainLoop.h"

#include "llvm/Support/JSON.h"

#include <numeric>

using namespace ck::sim;

namespace {
class Counter final : public Observer {
public:
  Counter(const Launch &launch, Counters &counters)
      : program(*launch.kernel.program), counters(counters),
        banks(launch.getChip().architecture.ldsBanking),
        lineShift(
            std::countr_zero(launch.getChip().architecture.cacheLineBytes)) {}

  void beginWorkgroup() override {
    counters.sites.resize(program.instructions.size());
  }
  void onAccess(Wave &wave, const Access &access) override;

private:
  Counters::Site &getSite(const Wave &wave) {
    return counters.sites[program.getIndex(*wave.current)];
  }
  unsigned countLines(const Access &access) const;
  unsigned countScatteredLines(const Access &access) const;

  const Program &program;
  Counters &counters;
  LdsBanks banks;
  unsigned lineShift;
};
} // namespace

/// Counts the lines of the first `count` lanes, none of which is clipped, or
/// returns 0 unless their addresses ascend.
[[gnu::always_inline]] static inline unsigned
countAscendingLines(const Access &access, size_t count, unsigned shift) {
  const uint64_t *addresses = access.addresses.data();
  uint64_t reach = access.width - 1, descents = 0;
  uint64_t lines =
      1 + ((addresses[0] + reach) >> shift) - (addresses[0] >> shift);
  for (size_t lane = 1; lane < count; ++lane) {
    uint64_t first = addresses[lane] >> shift;
    uint64_t gap = first - ((addresses[lane - 1] + reach) >> shift);
    descents |= gap;
    lines += (gap != 0) + ((addresses[lane] + reach) >> shift) - first;
  }
  return descents >> 63 ? 0 : lines;
}

unsigned Counter::countLines(const Access &access) const {
  // Addresses usually ascend, and then only neighbours can share a line.
  if (access.lanes && !(access.lanes & (access.lanes + 1)) &&
      !access.clippedLanes) {
    unsigned lines = Vectorized<countAscendingLines>::call(
        access, std::bit_width(access.lanes), lineShift);
    return lines ? lines : countScatteredLines(access);
  }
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
    if (wave.current->kind == InstructionClass::ScalarMemory)
      return;
    Counters::Traffic &traffic = counters.global[unsigned(access.kind)];
    forEachLane(access.lanes & access.clippedLanes, [&](unsigned lane) {
      bytes -= access.width - access.sizes[lane];
    });
    traffic.bytesRequested += bytes;
    traffic.cacheLines += countLines(access);
    return;
  }
  case Space::Lds: {
    LdsBanks::Cost cost =
        wave.current->queue == TensorQueue
            ? banks.getDenseCost(bytes)
            : banks.getCost(access, program.getIndex(*wave.current));
    counters.ldsBytes += bytes;
    counters.ldsCycles += cost.cycles;
    getSite(wave).ldsConflictCycles += cost.conflictCycles;
    return;
  }
  case Space::Scratch:
    counters.scratchBytes += bytes;
    return;
  }
}

std::unique_ptr<Observer> ck::sim::createCounter(const Launch &launch,
                                                 Counters &counters) {
  return std::make_unique<Counter>(launch, counters);
}

Counters &Counters::operator+=(const Counters &other) {
  workgroups += other.workgroups;
  waves += other.waves;
  sites.resize(std::max(sites.size(), other.sites.size()));
  for (auto [sum, term] : llvm::zip(sites, other.sites)) {
    sum.executions += term.executions;
    sum.ldsConflictCycles += term.ldsConflictCycles;
  }
  ldsBytes += other.ldsBytes;
  ldsCycles += other.ldsCycles;
  scratchBytes += other.scratchBytes;
  for (auto [sum, term] : llvm::zip_equal(global, other.global)) {
    sum.bytesRequested += term.bytesRequested;
    sum.cacheLines += term.cacheLines;
  }
  return *this;
}

namespace {
/// The sums over some instructions.
struct Totals {
  void add(const Instruction &instruction, const Counters::Site &site) {
    instructions[unsigned(instruction.kind)] += site.executions;
    matrixCycles += site.executions * instruction.matrixCycles;
    ldsConflictCycles += site.ldsConflictCycles;
  }
  void write(llvm::json::OStream &json) const;

  std::array<uint64_t, kNumInstructionClasses> instructions = {};
  uint64_t matrixCycles = 0;
  uint64_t ldsConflictCycles = 0;
};
} // namespace

void Totals::write(llvm::json::OStream &json) const {
  static constexpr std::array<StringRef, kNumInstructionClasses> kClassNames = {
      "scalar",        "vector", "matrix", "lds",     "vector_memory",
      "scalar_memory", "branch", "wait",   "barrier", "other"};
  json.attributeObject("instructions", [&] {
    json.attribute("total",
                   std::reduce(instructions.begin(), instructions.end()));
    for (auto [kind, count] : llvm::zip_equal(kClassNames, instructions))
      json.attribute(kind, count);
  });
  json.attribute("matrix_cycles", matrixCycles);
}

static void writeMainLoop(const Program &program, const Counters &counters,
                          llvm::json::OStream &json) {
  llvm::BitVector loop = findMainLoop(program, counters.sites);
  if (loop.none())
    return;
  Totals totals;
  uint64_t iterations = 0;
  for (unsigned index : loop.set_bits()) {
    totals.add(program.instructions[index], counters.sites[index]);
    iterations = std::max(iterations, counters.sites[index].executions);
  }
  json.attributeObject("main_loop", [&] {
    json.attribute("offset", program.instructions[loop.find_first()].offset);
    json.attribute("iterations", iterations);
    totals.write(json);
    json.attribute("lds_bank_conflict_cycles", totals.ldsConflictCycles);
    if (totals.matrixCycles)
      json.attribute(
          "vector_per_1000_matrix_cycles",
          1000.0 * totals.instructions[unsigned(InstructionClass::Vector)] /
              totals.matrixCycles);
  });
}

std::string Counters::toJson(const Launch &launch) const {
  const Program &program = *launch.kernel.program;
  Totals totals;
  for (auto [instruction, site] : llvm::zip(program.instructions, sites))
    totals.add(instruction, site);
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
  totals.write(json);
  json.attributeObject("lds", [&] {
    json.attribute("bytes", ldsBytes);
    json.attribute("cycles", ldsCycles);
    json.attribute("bank_conflict_cycles", totals.ldsConflictCycles);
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
  writeMainLoop(program, *this, json);
  json.objectEnd();
  return text;
}
