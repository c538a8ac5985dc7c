//===- Finding.cpp - What the simulator reports ---------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Finding.h"

using namespace ck::sim;

static StringRef getName(Fault fault) {
  switch (fault) {
  case Fault::MissingWait:
    return "missing-wait";
  case Fault::WaitStates:
    return "wait-states";
  case Fault::DualIssue:
    return "dual-issue";
  case Fault::LdsRace:
    return "lds-race";
  case Fault::BarrierMismatch:
    return "barrier-mismatch";
  case Fault::OutOfBounds:
    return "out-of-bounds";
  case Fault::Misaligned:
    return "misaligned";
  case Fault::ReadOnlyStore:
    return "read-only-store";
  case Fault::GlobalRace:
    return "global-race";
  case Fault::Uninitialized:
    return "uninitialized";
  case Fault::Ambiguous:
    return "ambiguous";
  case Fault::RegisterCount:
    return "register-count";
  case Fault::EndlessKernel:
    return "endless-kernel";
  case Fault::BadJump:
    return "bad-jump";
  case Fault::Trap:
    return "trap";
  case Fault::Unsupported:
    return "unsupported";
  }
  llvm_unreachable("unknown fault");
}

std::string ck::sim::formatId(Dim3 id) {
  return ("(" + Twine(id[0]) + ", " + Twine(id[1]) + ", " + Twine(id[2]) + ")")
      .str();
}

std::string Finding::format(StringRef kernel) const {
  return (getName(fault) + ": kernel " + kernel + ", workgroup " +
          formatId(workgroup) + ", wave " + Twine(wave) + ", lane " +
          Twine(lane) + (address ? ", address " + toHex(*address) : "") + ": " +
          instruction->describe() + " " + message)
      .str();
}
