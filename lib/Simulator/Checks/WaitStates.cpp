//===- WaitStates.cpp - Instructions that follow too closely --------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Checks/Hazards.h"
#include "Checks/WaitStateRules.h"
#include "Syntax.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/StringExtras.h"

using namespace ck::sim;
using namespace ck::sim::rules;

namespace {
/// An instruction, in the terms of the rules.
struct Summary {
  explicit Summary(const Instruction &instruction);

  StringRef opcode;
  uint32_t kinds = 0;
  unsigned waitStates = 1;
  bool awaitsVectorResults;
  std::array<SmallVector<RegisterRange, 3>, kNumRoles> registers;
};

/// A place on a path from a rule's first instruction.
struct Cursor {
  unsigned index;
  /// The fillers that were passed, and the transcendental ones among them.
  unsigned fillers;
  unsigned transcendentals;
  /// A bit for each register of the first's range that nothing has overwritten.
  uint32_t live;
};

class Search {
public:
  Search(const Program &program, Hazards &hazards)
      : program(program), hazards(hazards),
        summaries(program.instructions.begin(), program.instructions.end()) {}

  void apply(const Rule &rule);

private:
  void follow(const Rule &rule, unsigned first, RegisterRange range);

  const Program &program;
  Hazards &hazards;
  std::vector<Summary> summaries;
};
} // namespace

//===----------------------------------------------------------------------===//
// Summaries
//===----------------------------------------------------------------------===//

static bool startsWithAny(StringRef name, StringRef prefixes) {
  return llvm::any_of(llvm::split(prefixes, ' '), [&](StringRef prefix) {
    return name.starts_with(prefix);
  });
}

static bool shiftsResult(const Instruction &instruction, StringRef name) {
  StringRef field = StringRef(instruction.text).split("dst_sel:").second;
  if (!field.empty())
    return !startsWithAny(field, "DWORD WORD_0 BYTE_0");
  return instruction.writes.size() == 1 &&
         instruction.writes[0].halves == HighHalf && !name.contains("_mix");
}

static uint32_t getVectorKinds(const Instruction &instruction, StringRef name) {
  static constexpr std::pair<Kind, StringRef> kPrefixes[] = {
      {Dot, "v_dot"},
      {Transcendental,
       "v_exp_ v_log_ v_rcp_ v_rsq_ v_sqrt_ v_sin_ v_cos_ v_tanh_"},
      {ReadLane, "v_readlane v_readfirstlane"},
      {WriteLane, "v_writelane"},
      {Permlane, "v_permlane"},
      {DivFmas, "v_div_fmas"},
      {AccvgprRead, "v_accvgpr_read"},
      {AccvgprWrite, "v_accvgpr_write"}};
  uint32_t kinds = 0;
  for (auto [kind, prefixes] : kPrefixes)
    kinds |= startsWithAny(name, prefixes) ? kind : 0;
  return kinds | (kinds & Valu ? 0 : PlainValu) |
         (name.ends_with("_dpp") ? Dpp : 0) |
         (shiftsResult(instruction, name) ? ShiftedResult : 0);
}

static uint32_t getKinds(const Instruction &instruction) {
  StringRef name = instruction.getMnemonic();
  switch (instruction.kind) {
  case InstructionClass::Scalar:
    return Salu | (name.starts_with("s_setreg") ? SetReg : 0) |
           (name.starts_with("s_getreg") ? GetReg : 0) |
           (name.starts_with("s_movrel") ? ScalarRelativeMove : 0);
  case InstructionClass::Vector:
    return getVectorKinds(instruction, name);
  case InstructionClass::Matrix:
    if (name.starts_with("v_wmma"))
      return Wmma | (name.ends_with("_f32")         ? 0
                     : instruction.matrixCycles < 8 ? ShortWmma
                                                    : LongWmma);
    if (name.ends_with("f64"))
      return name.contains("_4x4x") ? Dgemm4x4 : Dgemm16x16;
    return name.ends_with("f32") && !name.ends_with("xf32") ? Sgemm : Xdl;
  case InstructionClass::VectorMemory:
    return Vmem | (name.starts_with("buffer_") ? 0 : Flat);
  case InstructionClass::Lds:
    return Lds;
  default:
    return name.starts_with("v_nop")  ? PlainValu
           : name == "s_set_vgpr_msb" ? SetVgprMsb
                                      : 0;
  }
}

Summary::Summary(const Instruction &instruction)
    : opcode(instruction.getMnemonic()), kinds(getKinds(instruction)),
      awaitsVectorResults(kinds & (Vmem | Lds) ||
                          drains(instruction, ValuVgprWrites)) {
  if (opcode == "s_nop")
    waitStates += instruction.firstWord % 16;
  // The registers that it names are not those that it uses.
  if (instruction.applyIndex)
    return;
  ArrayRef<RegisterRange> reads = instruction.reads;
  registers[Results].assign(instruction.writes);
  registers[Sources].assign(reads);
  registers[Constants].assign(reads.drop_back(
      startsWithAny(opcode, "v_addc_ v_subb v_cndmask_") && !reads.empty()));
  if (kinds & SetVgprMsb)
    registers[Sources] = {{kMode}};
  registers[ExecMask] = {{kExec, 2}};
  if (!(kinds & (Mfma | Wmma | Dot | ReadLane | WriteLane | Vmem)))
    return;

  Statement statement = parseInstruction(instruction.text).front();
  opcode = statement.mnemonic;
  if (kinds & Vmem) {
    if (!opcode.starts_with("buffer_") ||
        !statement.operands.back().isRegister())
      for (RegisterRange range : reads)
        if (isVector(range.first) && range.count > 2)
          registers[WideData].push_back(range);
    return;
  }
  for (auto [position, operand] : llvm::enumerate(statement.operands)) {
    // A WMMA reads its scales as it issues.
    if (!position || !operand.isRegister() || (kinds & Wmma && position > 3))
      continue;
    if (!(kinds & (ReadLane | WriteLane)))
      registers[position == 3 ? Addend : Factors].push_back(operand.range);
    else if (position == 2)
      registers[LaneSelect].push_back(operand.range);
  }
}

//===----------------------------------------------------------------------===//
// The search
//===----------------------------------------------------------------------===//

static unsigned getFile(Register reg) {
  if (isVector(reg))
    return reg < kFirstAgpr ? ArchVgprs : Agprs;
  if (reg < kM0)
    return reg / 2 == kVcc / 2 ? Vcc : Sgprs;
  if (reg < kExec)
    return reg == kM0 ? M0 : ModeRegister;
  return reg < kScc ? Exec : 0;
}

/// Returns a bit for each register of `range` that `other` has too.
static uint32_t getOverlap(RegisterRange range, RegisterRange other) {
  unsigned begin = std::max(range.first, other.first);
  unsigned end = std::min(range.end(), other.end());
  return begin < end ? lowBits(end - begin) << (begin - range.first) : 0;
}

/// Returns those registers of `range` by which `second` falls under the rule.
static uint32_t match(const Rule &rule, const Summary &first,
                      RegisterRange range, const Summary &second) {
  if (!(second.kinds & rule.second.kinds) ||
      (rule.condition == OtherOpcode && first.opcode == second.opcode))
    return 0;
  uint32_t shared = 0;
  for (RegisterRange other : second.registers[rule.second.role]) {
    bool isSame = other.first == range.first && other.count == range.count;
    if (other.halves & range.halves &&
        rule.condition != (isSame ? OtherRange : SameRange))
      shared |= getOverlap(range, other);
  }
  return shared;
}

/// Moves the cursor over `summary`. Returns false if that ends the hazard,
/// whatever the count.
static bool pass(const Rule &rule, const Summary &summary, RegisterRange range,
                 Cursor &cursor) {
  cursor.fillers += rule.filler == WaitStates
                        ? summary.waitStates
                        : (summary.kinds & (Valu | Wmma)) != 0;
  cursor.transcendentals += (summary.kinds & Transcendental) != 0;
  for (RegisterRange written : summary.registers[Results])
    if (!(range.halves & ~written.halves))
      cursor.live &= ~getOverlap(range, written);
  bool hasWaited = summary.awaitsVectorResults || cursor.transcendentals > 1;
  return cursor.live && (rule.filler != VectorInstructionsOrWait || !hasWaited);
}

void Search::follow(const Rule &rule, unsigned first, RegisterRange range) {
  const Instruction &origin = program.instructions[first];
  unsigned passes = std::clamp(origin.matrixCycles / 4, 2u, 16u);
  unsigned needed = rule.count.byPasses[llvm::Log2_32(passes) - 1];
  SmallVector<Cursor> work;
  llvm::SmallDenseSet<std::pair<unsigned, unsigned>> jumps;
  auto goOn = [&](Cursor cursor) {
    unsigned from = cursor.index;
    for (unsigned next : getSuccessors(program, from)) {
      cursor.index = next;
      if (next == from + 1 || jumps.insert({next, cursor.fillers}).second)
        work.push_back(cursor);
    }
  };
  if (needed)
    goOn({first, 0, 0, ~0u >> (32 - range.count)});
  while (!work.empty()) {
    Cursor cursor = work.pop_back_val();
    const Summary &second = summaries[cursor.index];
    if (uint32_t shared =
            match(rule, summaries[first], range, second) & cursor.live)
      hazards.try_emplace(
          &program.instructions[cursor.index], Fault::WaitStates,
          ((rule.second.role == Results ? "overwrites " : "reads ") +
           getRegisterName(range.first + std::countr_zero(shared)) + " after " +
           Twine(cursor.fillers) + " of the " + Twine(needed) +
           (rule.filler == WaitStates ? " wait states"
                                      : " vector instructions") +
           " that must follow " + origin.describe())
              .str());
    else if (pass(rule, second, range, cursor) && cursor.fillers < needed)
      goOn(cursor);
  }
}

void Search::apply(const Rule &rule) {
  for (auto [index, summary] : llvm::enumerate(summaries))
    if (summary.kinds & rule.first.kinds)
      for (RegisterRange range : summary.registers[rule.first.role])
        if (getFile(range.first) & rule.files)
          follow(rule, index, range);
}

void ck::sim::findMissingWaitStates(const Kernel &kernel, Hazards &hazards) {
  HazardFamily family = kernel.codeObject->getChip().architecture.hazards;
  if (family == NoHazards)
    return;
  Search search(*kernel.program, hazards);
  for (const Rule &rule : getRules())
    if (rule.chips & family)
      search.apply(rule);
}
