//===- Control.cpp - Branches, waits and modes ----------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Semantics/Decoder.h"
#include "Workgroup.h"

using namespace ck::sim;

//===----------------------------------------------------------------------===//
// Branches
//===----------------------------------------------------------------------===//

static void jump(Wave &wave, U64 address) {
  wave.next = wave.group.launch.kernel.program->find(
      AddressSpace::dropSignExtension(address));
  if (!wave.next)
    wave.group.abort(wave, Fault::BadJump,
                     "jumps to " + toHex(address) +
                         ", where no instruction starts");
}

static U64 getFollowingAddress(const Decoder &decoder) {
  return decoder.instruction.address + decoder.instruction.size;
}

static U64 takeBranchTarget(Decoder &decoder) {
  return decoder.instruction.target.emplace(
      getFollowingAddress(decoder) +
      4 * I64(I16(decoder.takeOperand().integer)));
}

static bool decodeBranch(Decoder &decoder) {
  static constexpr struct {
    StringRef name;
    Register condition;
    bool takenIfSet;
  } kConditions[] = {
      {"s_cbranch_scc0", kScc, false},   {"s_cbranch_scc1", kScc, true},
      {"s_cbranch_vccz", kVcc, false},   {"s_cbranch_vccnz", kVcc, true},
      {"s_cbranch_execz", kExec, false}, {"s_cbranch_execnz", kExec, true}};
  StringRef name = decoder.getMnemonic();
  std::function<void(Wave &)> &execute = decoder.instruction.execute;
  for (const auto &row : kConditions) {
    if (name != row.name)
      continue;
    RegisterRange range = decoder.read(
        row.condition == kScc ? RegisterRange{kScc}
                              : decoder.getMaskRange(row.condition));
    execute = [range, &row, target = takeBranchTarget(decoder)](Wave &wave) {
      if ((wave.registers.get(range) != 0) == row.takenIfSet)
        jump(wave, target);
    };
    return true;
  }
  if (name == "s_add_pc_i64") {
    ScalarSource distance = decoder.takeScalarSource(kTypeOf<I64>);
    U64 following = getFollowingAddress(decoder);
    decoder.instruction.fallsThrough = false;
    if (!distance.range)
      decoder.instruction.target = following + distance.constant;
    execute = [=](Wave &wave) { jump(wave, following + distance.get(wave)); };
    return true;
  }
  bool calls =
      isOneOf(name, "s_call_b64 s_call_i64 s_swappc_b64 s_swap_pc_i64");
  if (!calls && !isOneOf(name, "s_branch s_setpc_b64 s_set_pc_i64"))
    return false;
  decoder.instruction.fallsThrough = calls;
  RegisterRange link =
      calls ? decoder.takeScalarDestination() : RegisterRange{kDiscard};
  ScalarSource target = name.contains("pc_")
                            ? decoder.takeScalarSource(kTypeOf<U64>)
                            : ScalarSource{{}, takeBranchTarget(decoder)};
  execute = [=, following = getFollowingAddress(decoder)](Wave &wave) {
    jump(wave, target.get(wave));
    wave.registers.set(link, following);
  };
  return true;
}

//===----------------------------------------------------------------------===//
// Waits
//===----------------------------------------------------------------------===//

namespace {
/// A hardware counter and the queues that it covers.
struct WaitCounter {
  StringRef name;
  std::array<Queue, 3> queues;
};
} // namespace

constexpr WaitCounter kWaitCounters[] = {
    {"vmcnt", {LoadQueue, FlatMemoryQueue}},
    {"lgkmcnt", {LdsQueue, ScalarQueue, FlatLdsQueue}},
    {"vscnt", {StoreQueue}},
    {"loadcnt", {LoadQueue}},
    {"storecnt", {StoreQueue}},
    {"dscnt", {LdsQueue}},
    {"kmcnt", {ScalarQueue, BarrierQueue}},
    {"asynccnt", {AsyncLoadQueue, AsyncStoreQueue}},
    {"tensorcnt", {TensorQueue}},
    // Only the replay of an access after a page fault needs this.
    {"xcnt", {}},
    {"expcnt", {}},
    {"samplecnt", {}},
    {"bvhcnt", {}}};

static bool decodeWait(Decoder &decoder) {
  StringRef name = decoder.getMnemonic();
  auto &limits = decoder.instruction.waits;
  auto limit = [&](StringRef counterName, unsigned count) {
    for (const WaitCounter &counter : kWaitCounters) {
      if (counter.name != counterName)
        continue;
      for (Queue queue : counter.queues)
        if (queue != NoQueue)
          limits.emplace_back(queue, count);
      return true;
    }
    return false;
  };

  if (name == "s_waitcnt") {
    for (const WaitCounter &counter : kWaitCounters)
      if (std::optional<I64> count = decoder.takeNumber(counter.name))
        limit(counter.name, *count);
  } else if (name == "s_wait_idle") {
    for (const WaitCounter &counter : kWaitCounters)
      limit(counter.name, 0);
  } else if (name.consume_front("s_waitcnt_") ||
             name.consume_front("s_wait_")) {
    if (decoder.getNumOperands() == 2 && decoder.takeOperand().isRegister())
      decoder.reject();
    unsigned count = decoder.takeOperand().integer;
    if (name.consume_back("_dscnt")) {
      limit("dscnt", count & 0x3f);
      count >>= 8;
    }
    if (!limit(name, count & 0x3f))
      return false;
  } else {
    return false;
  }
  decoder.instruction.execute = [limits](Wave &wave) {
    for (auto [queue, count] : limits)
      wave.wait(queue, count);
  };
  return true;
}

//===----------------------------------------------------------------------===//
// Hardware registers
//===----------------------------------------------------------------------===//

static void decodeModeWrite(Decoder &decoder, unsigned offset, unsigned size) {
  ScalarSource source = decoder.takeScalarSource();
  decoder.write(decoder.read({kMode}));
  decoder.instruction.execute = [=](Wave &wave) {
    U32 mask = lowBits(size) << offset;
    U32 &mode = wave.registers.scalars[kMode];
    mode = (mode & ~mask) | (source.get(wave) << offset & mask);
  };
}

static void decodeHardwareRead(Decoder &decoder, HardwareField field) {
  const Architecture &architecture = decoder.chip.architecture;
  std::function<U32(const Wave &)> get;
  if (field.name == "MODE") {
    decoder.read({kMode});
    get = [kept = architecture.maxVgprs > 256 ? ~U32(VgprMsbs) : ~0u,
           msbs = decoder.state.vgprMsbs](const Wave &wave) {
      return (wave.getMode() & kept) | msbs;
    };
  } else if (field.name == "SH_MEM_BASES") {
    get = [](const Wave &) {
      return kLdsAperture >> 32 | kScratchAperture >> 48;
    };
  } else if (field.name == "IB_STS2" && architecture.maxClusterSize > 1) {
    // The cluster's slot is 0 only outside a cluster.
    get = [](const Wave &wave) {
      return wave.group.launch.cluster.has_value() << 6 |
             wave.group.getClusterRank() << 21;
    };
  } else {
    decoder.reject();
  }
  decoder.instruction.execute =
      [get, mask = field.getMask(), offset = field.offset,
       result = decoder.takeScalarDestination()](Wave &wave) {
        wave.registers.set(result, (get(wave) & mask) >> offset);
      };
}

static bool decodeHardwareRegister(Decoder &decoder) {
  StringRef name = decoder.getMnemonic();
  if (isOneOf(name, "s_round_mode s_denorm_mode")) {
    decodeModeWrite(decoder, name == "s_round_mode" ? 0 : 4, 4);
    return true;
  }
  if (!isOneOf(name, "s_getreg_b32 s_setreg_b32 s_setreg_imm32_b32"))
    return false;

  std::optional<HardwareField> field =
      HardwareField::parse(decoder.takeText("hwreg").value_or(""));
  if (!field) {
    decoder.reject();
    return true;
  }
  if (name == "s_getreg_b32") {
    decodeHardwareRead(decoder, *field);
  } else if (field->name == "MODE") {
    decodeModeWrite(decoder, field->offset, field->size);
  } else if (field->name.starts_with("FLAT_SCR") ||
             field->name == "SCHED_MODE") {
    // Each wave's scratch is its own, wherever FLAT_SCR points. Only the timing
    // model looks at SCHED_MODE.
    decoder.takeScalarSource();
    decoder.instruction.execute = [](Wave &) {};
  } else {
    decoder.reject();
  }
  return true;
}

//===----------------------------------------------------------------------===//
// The rest
//===----------------------------------------------------------------------===//

/// Instructions that affect only speed, caches or hazards.
constexpr StringRef kHints =
    "s_nop v_nop s_sleep s_setprio s_clause s_delay_alu s_wait_alu "
    "s_waitcnt_depctr s_inst_prefetch s_set_inst_prefetch_distance s_wakeup "
    "s_icache_inv s_dcache_inv s_dcache_wb s_gl1_inv s_incperflevel "
    "s_decperflevel s_ttracedata s_version s_prefetch_inst s_prefetch_data "
    "s_prefetch_inst_pc_rel s_prefetch_data_pc_rel s_buffer_prefetch_data "
    "buffer_wbinvl1 buffer_wbinvl1_vol buffer_invl2 buffer_inv buffer_gl0_inv "
    "buffer_gl1_inv global_prefetch_b8 flat_prefetch_b8 s_setprio_inc_wg "
    "s_sleep_var s_monitor_sleep s_wakeup_barrier";

static void endProgram(Wave &wave) {
  if (wave.signalled && wave.group.isChecked())
    wave.group.report(wave, Fault::BarrierMismatch, firstLane(wave.getExec()),
                      "ends without waiting for the barrier that it signalled");
  wave.state = Wave::Ended;
}

static bool decodeMiscellaneous(Decoder &decoder) {
  StringRef name = decoder.getMnemonic();
  Instruction &instruction = decoder.instruction;
  // applyVgprMsbs gives s_set_vgpr_msb its effect.
  if (isOneOf(name, kHints) || name == "s_set_vgpr_msb" ||
      (name == "s_sendmsg" &&
       decoder.takeText("sendmsg") == "MSG_DEALLOC_VGPRS")) {
    decoder.ignoreRest();
    instruction.execute = [](Wave &) {};
  } else if (name == "s_endpgm") {
    decoder.ignoreRest();
    instruction.execute = endProgram;
    instruction.fallsThrough = false;
  } else if (isOneOf(name, "s_trap s_sethalt s_code_end v_illegal")) {
    decoder.ignoreRest();
    instruction.fallsThrough = false;
    instruction.execute = [](Wave &wave) {
      wave.group.abort(wave, Fault::Trap, "stops the kernel");
    };
  } else if (isOneOf(name, "s_getpc_b64 s_get_pc_i64")) {
    instruction.execute = [result = decoder.takeScalarDestination(),
                           address = getFollowingAddress(decoder)](Wave &wave) {
      wave.registers.set(result, address);
    };
  } else if (isOneOf(name, "s_memtime s_memrealtime s_get_shader_cycles_u64")) {
    instruction.queue = name.starts_with("s_mem") ? ScalarQueue : NoQueue;
    instruction.execute = [result =
                               decoder.takeScalarDestination()](Wave &wave) {
      wave.registers.set(result, wave.instructionsRun);
    };
  } else {
    return false;
  }
  return true;
}

bool ck::sim::decodeControl(Decoder &decoder) {
  static constexpr std::pair<bool (*)(Decoder &), InstructionClass> kGroups[] =
      {{decodeMiscellaneous, InstructionClass::Other},
       {decodeBranch, InstructionClass::Branch},
       {decodeWait, InstructionClass::Wait},
       {decodeHardwareRegister, InstructionClass::Scalar}};
  for (auto [decode, kind] : kGroups) {
    if (decode(decoder)) {
      decoder.instruction.kind = kind;
      return true;
    }
  }
  return false;
}
