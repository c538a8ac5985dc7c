//===- WaitStateRules.h - The table of wait states --------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_CHECKS_WAITSTATERULES_H
#define CK_SIMULATOR_CHECKS_WAITSTATERULES_H

#include "Chip.h"

namespace ck::sim::rules {

/// The kinds of instruction that the rules name. One may be of several.
enum Kind : uint32_t {
  Salu = 1 << 0,
  SetReg = 1 << 1,
  GetReg = 1 << 2,
  /// A vector instruction that is neither of the next two, nor a matrix one.
  PlainValu = 1 << 3,
  Dot = 1 << 4,
  Transcendental = 1 << 5,
  Dpp = 1 << 6,
  /// SDWA or `op_sel` puts its result above bit 0.
  ShiftedResult = 1 << 7,
  ReadLane = 1 << 8,
  WriteLane = 1 << 9,
  Permlane = 1 << 10,
  DivFmas = 1 << 11,
  AccvgprRead = 1 << 12,
  AccvgprWrite = 1 << 13,
  /// MFMAs on f32, on f64 in either shape, and on the narrower types.
  Sgemm = 1 << 14,
  Dgemm4x4 = 1 << 15,
  Dgemm16x16 = 1 << 16,
  Xdl = 1 << 17,
  Wmma = 1 << 18,
  Vmem = 1 << 19,
  Lds = 1 << 20,
  ScalarRelativeMove = 1 << 21,
  /// Vector memory, other than through a buffer descriptor.
  Flat = 1 << 22,
  /// WMMAs beside which vector instructions run: of 4 clocks, and of more.
  ShortWmma = 1 << 23,
  LongWmma = 1 << 24,
  SetVgprMsb = 1 << 25,

  Valu = PlainValu | Dot | Transcendental,
  Dgemm = Dgemm4x4 | Dgemm16x16,
  Mfma = Sgemm | Dgemm | Xdl,
};

/// Which of an instruction's registers a rule concerns.
enum Role : uint8_t {
  Results,
  Sources,
  /// The sources, less a carry or the mask of v_cndmask.
  Constants,
  /// A and B of a matrix or dot instruction, with an MFMA's scales; and its C.
  Factors,
  Addend,
  /// The data of a store of over 8 bytes that has no SGPR for its offset.
  WideData,
  LaneSelect,
  /// EXEC, whether or not the instruction names it.
  ExecMask,
  kNumRoles
};

enum RegisterFiles : uint8_t {
  Sgprs = 1,
  Vcc = 2,
  Exec = 4,
  M0 = 8,
  ModeRegister = 16,
  ArchVgprs = 32,
  Agprs = 64,
  Vgprs = ArchVgprs | Agprs,
};

struct Use {
  uint32_t kinds;
  Role role;
};

enum Condition : uint8_t {
  Always,
  /// Whether the two ranges of registers are the same, or only overlap.
  SameRange,
  OtherRange,
  OtherOpcode,
};

/// What must lie between the two instructions.
enum Filler : uint8_t {
  /// Any instruction is one, and `s_nop N` is N + 1.
  WaitStates,
  VectorInstructions,
  /// Likewise, but two transcendental ones are enough, and so is whatever waits
  /// for vector results: s_waitcnt_depctr or a vector memory instruction.
  VectorInstructionsOrWait,
};

struct Count {
  constexpr Count(uint8_t all) : byPasses{all, all, all, all} {}
  constexpr Count(uint8_t two, uint8_t four, uint8_t eight, uint8_t sixteen)
      : byPasses{two, four, eight, sixteen} {}

  /// After a matrix instruction of 2, 4, 8 and 16 passes. A pass is four
  /// clocks.
  std::array<uint8_t, 4> byPasses;
};

/// If `first` and a later `second` use the same register of `files`, then
/// `count` fillers must lie between them.
struct Rule {
  /// The HazardFamilies that it applies to.
  unsigned chips;
  Use first;
  unsigned files;
  Use second;
  Count count;
  Condition condition = Always;
  Filler filler = WaitStates;
};

ArrayRef<Rule> getRules();

} // namespace ck::sim::rules

#endif // CK_SIMULATOR_CHECKS_WAITSTATERULES_H
