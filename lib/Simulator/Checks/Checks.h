//===- Checks.h - The checks that observe a workgroup -----------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_SIMULATOR_CHECKS_CHECKS_H
#define CK_SIMULATOR_CHECKS_CHECKS_H

#include "Observer.h"

namespace ck::sim {

struct Launch;

/// Finds registers that the kernel's descriptor does not allocate. Returns null
/// if the code names none.
std::unique_ptr<Observer> createRegisterCountChecker(const Launch &launch);

/// Finds registers and LDS that are used before a wait covers their load.
std::unique_ptr<Observer> createWaitChecker(Workgroup &group);

/// Finds LDS accesses of different waves that no barrier orders. Returns null
/// if there can be none.
std::unique_ptr<Observer> createLdsRaceChecker(Workgroup &group);

} // namespace ck::sim

#endif // CK_SIMULATOR_CHECKS_CHECKS_H
