//===- MainLoop.h - Finding a kernel's hottest loop -------------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_LIB_SIMULATOR_MAINLOOP_H
#define CK_LIB_SIMULATOR_MAINLOOP_H

#include "Counters.h"

#include "llvm/ADT/BitVector.h"

namespace ck::sim {

/// Returns the instructions of the loop that did the most work outside its
/// inner loops, and of any loop in which other waves meet its barriers. There
/// are none if no loop was repeated.
llvm::BitVector findMainLoop(const Program &program,
                             ArrayRef<Counters::Site> sites);

} // namespace ck::sim

#endif // CK_LIB_SIMULATOR_MAINLOOP_H
