//===- Barrier.cpp - The s_barrier instructions ---------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Semantics/Decoder.h"
#include "Workgroup.h"

using namespace ck::sim;

constexpr I16 kWorkgroupBarrier = -1, kClusterBarrier = -3;

/// Returns the value for SCC. `operand` has a named barrier's number in its low
/// bits, and may have a count of members from bit 16 on.
using Action = bool (*)(Wave &wave, U32 operand);

static Action getWorkgroupAction(const Instruction &instruction) {
  if (!instruction.awaitsBarrier)
    return [](Wave &wave, U32) { return wave.group.barriers.signal(wave); };
  return [](Wave &wave, U32) {
    if (wave.current->signalsBarrier)
      wave.group.barriers.signal(wave);
    wave.group.barriers.wait(wave);
    // LLVM counts on this for the result of s_barrier_signal_isfirst.
    wave.wait(BarrierQueue, 0);
    return false;
  };
}

static Action getNamedAction(StringRef verb) {
  if (verb == "_init")
    return [](Wave &wave, U32 operand) {
      wave.group.barriers.initNamed(wave, operand % 32, operand >> 16 & 0x7f);
      return false;
    };
  if (verb == "_join")
    return [](Wave &wave, U32 operand) {
      wave.group.barriers.joinNamed(wave, operand % 32);
      return false;
    };
  if (verb == "_leave")
    return [](Wave &wave, U32) { return wave.group.barriers.leaveNamed(wave); };
  // Whatever its operand, a wait is for the barrier that the wave has joined.
  if (verb == "_wait")
    return [](Wave &wave, U32) {
      wave.group.barriers.waitNamed(wave);
      return false;
    };
  return [](Wave &wave, U32 operand) {
    return wave.group.barriers.signalNamed(wave, operand % 32,
                                           operand >> 16 & 0x7f);
  };
}

bool ck::sim::decodeBarrier(Decoder &decoder) {
  StringRef verb = decoder.getMnemonic();
  if (!verb.consume_front("s_barrier"))
    return false;
  Instruction &instruction = decoder.instruction;
  instruction.kind = InstructionClass::Barrier;
  instruction.signalsBarrier = verb.empty() || verb.starts_with("_signal");
  instruction.awaitsBarrier = verb.empty() || verb == "_wait";
  instruction.crossLane = true;
  ScalarSource operand{{}, verb.empty() ? U64(kWorkgroupBarrier) : 0};
  if (decoder.getNumOperands())
    operand = decoder.takeScalarSource();
  decoder.markAddress();

  bool setsScc = isOneOf(verb, "_signal_isfirst _leave");
  bool synchronizes = instruction.signalsBarrier || instruction.awaitsBarrier;
  I16 number = operand.constant;
  Action action = nullptr;
  bool hasOtherBarriers = decoder.chip.isAtLeast(Generation::Gfx125);
  if (number == kWorkgroupBarrier && synchronizes) {
    instruction.barrier = BarrierKind::Workgroup;
    action = getWorkgroupAction(instruction);
  } else if (hasOtherBarriers && number == kClusterBarrier && synchronizes &&
             !setsScc) {
    // The workgroups of a cluster run one after another, and each makes its own
    // multicast loads.
    instruction.barrier = BarrierKind::Cluster;
    action = [](Wave &, U32) { return false; };
  } else if (hasOtherBarriers && number >= 0) {
    instruction.barrier = BarrierKind::Named;
    action = getNamedAction(verb);
  } else {
    decoder.reject();
  }

  RegisterRange result = setsScc ? decoder.write({kScc}) : kDiscard;
  if (setsScc)
    instruction.queue = BarrierQueue;
  instruction.execute = [=](Wave &wave) {
    if (!wave.group.speculating)
      wave.registers.set(result, action(wave, operand.get(wave)));
  };
  return true;
}
