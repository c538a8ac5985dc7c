//===- CrossLane.cpp - Moves between lanes --------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Semantics/VectorStep.h"
#include "Workgroup.h"

using namespace ck::sim;

//===----------------------------------------------------------------------===//
// DPP
//===----------------------------------------------------------------------===//

namespace {
struct DppPattern {
  StringRef name;
  /// Returns the source of `lane`, given the modifier's number, or -1.
  int (*getSource)(int lane, int number);
};
} // namespace

/// Returns lane `index` of the row of 16 that holds `lane`, if there is one.
static int inRow(int lane, int index) {
  return index >= 0 && index < 16 ? lane / 16 * 16 + index : -1;
}

constexpr DppPattern kDppPatterns[] = {
    {"row_shl", [](int lane, int by) { return inRow(lane, lane % 16 + by); }},
    {"row_shr", [](int lane, int by) { return inRow(lane, lane % 16 - by); }},
    {"row_ror", [](int lane, int by) { return inRow(lane, (lane - by) & 15); }},
    {"row_share", inRow},
    {"row_newbcast", inRow},
    {"row_xmask", [](int lane, int mask) { return lane ^ mask; }},
    {"row_mirror", [](int lane, int) { return lane ^ 15; }},
    {"row_half_mirror", [](int lane, int) { return lane ^ 7; }},
    {"wave_shl", [](int lane, int) { return lane < 63 ? lane + 1 : -1; }},
    {"wave_shr", [](int lane, int) { return lane - 1; }},
    {"wave_rol", [](int lane, int) { return (lane + 1) & 63; }},
    {"wave_ror", [](int lane, int) { return (lane - 1) & 63; }},
    {"row_bcast", [](int lane, int last) { return (lane & ~last) - 1; }},
};

static bool takeDppPattern(Decoder &decoder, LaneShuffle &shuffle) {
  for (StringRef name : {"quad_perm", "dpp8"}) {
    SmallVector<unsigned, 8> list = decoder.takeList(name);
    if (list.empty())
      continue;
    for (auto [lane, from] : llvm::enumerate(shuffle.from))
      from = lane - lane % list.size() + list[lane % list.size()];
    shuffle.readsZero = name == "dpp8";
    return true;
  }
  for (const DppPattern &pattern : kDppPatterns) {
    std::optional<StringRef> text = decoder.takeText(pattern.name);
    if (!text)
      continue;
    int number = 0;
    if (!text->empty() && text->getAsInteger(0, number))
      decoder.reject();
    for (auto [lane, from] : llvm::enumerate(shuffle.from))
      from = pattern.getSource(lane, number);
    return true;
  }
  return false;
}

std::optional<LaneShuffle> ck::sim::takeLaneShuffle(Decoder &decoder) {
  LaneShuffle shuffle;
  if (!takeDppPattern(decoder, shuffle))
    return std::nullopt;
  U32 rows = decoder.takeNumber("row_mask").value_or(0xf);
  U32 banks = decoder.takeNumber("bank_mask").value_or(0xf);
  shuffle.enabled = 0;
  for (unsigned lane = 0; lane < kMaxLanes; ++lane)
    shuffle.enabled |= LaneMask(rows >> lane / 16 & banks >> lane / 4 % 4 & 1)
                       << lane;
  shuffle.readsZero |= decoder.takeFlag("bound_ctrl");
  shuffle.readsInactiveLanes = decoder.takeFlag("fi");
  return shuffle;
}

//===----------------------------------------------------------------------===//
// Single lanes
//===----------------------------------------------------------------------===//

static void decodeReadLane(Decoder &decoder, bool readsFirst) {
  RegisterRange result = decoder.takeScalarDestination();
  Register source = decoder.read(decoder.takeVectors(1)).first;
  ScalarSource index = readsFirst ? ScalarSource() : decoder.takeScalarSource();
  decoder.instruction.execute = [=](Wave &wave) {
    unsigned lane =
        readsFirst ? firstLane(wave.getExec()) : index.get(wave) % wave.size;
    wave.registers.set(result, wave.registers[source][lane]);
  };
}

static void decodeWriteLane(Decoder &decoder) {
  Register result = decoder.write(decoder.takeVectors(1)).first;
  ScalarSource value = decoder.takeScalarSource();
  ScalarSource index = decoder.takeScalarSource();
  decoder.instruction.merges = true;
  decoder.instruction.execute = [=](Wave &wave) {
    wave.registers[result][index.get(wave) % wave.size] = value.get(wave);
  };
}

//===----------------------------------------------------------------------===//
// Permutations
//===----------------------------------------------------------------------===//

/// Decodes v_permlane16 and v_permlanex16, which takes from the next row.
static void decodeRowPermutation(Decoder &decoder, StringRef name) {
  Register result = decoder.write(decoder.takeVectors(1)).first;
  Register source = decoder.read(decoder.takeVectors(1)).first;
  std::optional<Register> indices;
  ScalarSource low, high;
  if (name.contains("_var_")) {
    indices = decoder.read(decoder.takeVectors(1)).first;
  } else {
    low = decoder.takeScalarSource();
    high = decoder.takeScalarSource();
  }
  unsigned rowFlip = name.contains("x16") ? 16 : 0;
  U32 options = decoder.takeBits("op_sel");
  bool readsInactive = options & 1, readsZero = options & 2;
  decoder.instruction.merges = true;
  decoder.instruction.execute = [=](Wave &wave) {
    Row values = wave.registers[source];
    U64 nibbles = U32(low.get(wave)) | high.get(wave) << 32;
    LaneMask exec = wave.getExec();
    forEachLane(exec, [&](unsigned lane) {
      unsigned index =
          indices ? wave.registers[*indices][lane] : nibbles >> lane % 16 * 4;
      unsigned from = (lane / 16 * 16 ^ rowFlip) + index % 16;
      if (readsInactive || hasLane(exec, from))
        wave.registers[result][lane] = values[from];
      else if (readsZero)
        wave.registers[result][lane] = 0;
    });
  };
}

namespace {
/// A shuffle within groups of lanes, as CUDA's __shfl functions do.
struct GroupPermutation {
  StringRef name;
  /// Returns the lane that `lane` reads. `first` is its group's first lane.
  U64 (*getSource)(U64 lane, U64 first, U64 width, U64 number);
};
} // namespace

constexpr GroupPermutation kGroupPermutations[] = {
    {"v_permlane_bcast_b32",
     [](U64, U64 first, U64 width, U64 index) {
       return first + (index & (width - 1));
     }},
    {"v_permlane_up_b32",
     [](U64 lane, U64 first, U64, U64 by) {
       return lane - first < by ? lane : lane - by;
     }},
    {"v_permlane_down_b32",
     [](U64 lane, U64 first, U64 width, U64 by) {
       return lane + by < first + width ? lane + by : lane;
     }},
    {"v_permlane_xor_b32", [](U64 lane, U64 first, U64 width, U64 mask) {
       return (lane ^ mask) < first + width ? lane ^ mask : lane;
     }}};

static bool decodeGroupPermutation(Decoder &decoder) {
  const GroupPermutation *row = std::ranges::find(
      kGroupPermutations, decoder.getMnemonic(), &GroupPermutation::name);
  if (row == std::end(kGroupPermutations))
    return false;
  Register result = decoder.write(decoder.takeVectors(1)).first;
  Register source = decoder.read(decoder.takeVectors(1)).first;
  ScalarSource number = decoder.takeScalarSource();
  ScalarSource groupWidth = decoder.takeScalarSource();
  decoder.instruction.execute = [=](Wave &wave) {
    U32 width = groupWidth.get(wave);
    if (!std::has_single_bit(width) || width > wave.size)
      return wave.group.report(
          wave, Fault::Ambiguous, firstLane(wave.getExec()),
          "cannot divide the wave into groups of " + Twine(width));
    Row values = wave.registers[source];
    forEachLane(wave.getExec(), [&](unsigned lane) {
      wave.registers[result][lane] = values[row->getSource(
          lane, lane & -width, width, U32(number.get(wave)))];
    });
  };
  return true;
}

static void decodeHalfExchange(Decoder &decoder) {
  Register result = decoder.write(decoder.takeVectors(1)).first;
  Register source = decoder.read(decoder.takeVectors(1)).first;
  decoder.instruction.merges = true;
  decoder.instruction.execute = [=](Wave &wave) {
    Row values = wave.registers[source];
    forEachLane(wave.size == 64 ? wave.getExec() : 0, [&](unsigned lane) {
      wave.registers[result][lane] = values[lane ^ 32];
    });
  };
}

/// Swaps the lanes of the first register that have bit `distance` set with the
/// lanes of the second that are `distance` lower. 0 swaps all lanes in place.
static void decodeSwap(Decoder &decoder, unsigned distance) {
  RegisterRange first = decoder.write(decoder.read(decoder.takeVectors(1)));
  RegisterRange second = decoder.write(decoder.read(decoder.takeVectors(1)));
  decoder.takeFlag("bound_ctrl");
  decoder.takeFlag("fi");
  decoder.instruction.merges = true;
  decoder.instruction.execute = [=](Wave &wave) {
    Row oldFirst = wave.registers[first.first];
    Row oldSecond = wave.registers[second.first];
    auto move = [&](RegisterRange to, unsigned lane, U32 word, Halves from) {
      word = from == to.halves ? word : std::rotl(word, 16);
      U32 &target = wave.registers[to.first][lane];
      target ^= (target ^ word) & getBits(to.halves);
    };
    forEachLane(wave.getExec(), [&](unsigned lane) {
      if ((lane & distance) == distance)
        move(first, lane, oldSecond[lane - distance], second.halves);
      if (!(lane & distance))
        move(second, lane, oldFirst[lane + distance], first.halves);
    });
  };
}

bool ck::sim::decodeCrossLane(Decoder &decoder) {
  StringRef name = decoder.getMnemonic();
  if (isOneOf(name, "v_readlane_b32 v_readfirstlane_b32"))
    decodeReadLane(decoder, name == "v_readfirstlane_b32");
  else if (name == "v_writelane_b32")
    decodeWriteLane(decoder);
  else if (isOneOf(name, "v_permlane16_b32 v_permlanex16_b32 "
                         "v_permlane16_var_b32 v_permlanex16_var_b32"))
    decodeRowPermutation(decoder, name);
  else if (name == "v_permlane64_b32")
    decodeHalfExchange(decoder);
  else if (name == "v_permlane16_swap_b32")
    decodeSwap(decoder, 16);
  else if (name == "v_permlane32_swap_b32")
    decodeSwap(decoder, 32);
  else if (isOneOf(name, "v_swap_b32 v_swap_b16"))
    decodeSwap(decoder, 0);
  else if (!decodeGroupPermutation(decoder))
    return false;
  decoder.instruction.kind = InstructionClass::Vector;
  decoder.instruction.crossLane = true;
  return true;
}
