//===- Threads.h - The GIL, signals, forks and the exit ---------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_PYTHON_NATIVE_THREADS_H
#define CK_PYTHON_NATIVE_THREADS_H

#include "CK-c/Runtime.h"
#include "CK-c/Simulator.h"

#include <nanobind/nanobind.h>

#include <cxxabi.h>
#include <functional>
#include <unistd.h>

namespace ckpy {

/// Wraps whatever may take the GIL, as any call of Python code does. At exit,
/// Python before 3.14 ends a daemon thread that tries by unwinding its stack,
/// which aborts the process in C++. This parks the thread, as later ones do.
template <typename Action>
auto parkAtExit(Action action) {
  try {
    return action();
  } catch (abi::__forced_unwind &) {
    while (true)
      pause();
  }
}

/// Registers what must happen at a fork and at exit.
void registerThreadHandlers();

/// How many forks lie between the first process and this one.
unsigned getForkCount();

/// Runs `action` while other Python threads run.
CKStatus runWithoutGil(const std::function<CKStatus()> &action);

/// Likewise, with the simulator to itself. Python's signal handlers run
/// meanwhile; one that raises stops the simulation, and its exception is
/// thrown.
CKStatus runOnSimulator(decltype(&cksimSetInterruptCheck) setInterruptCheck,
                        const std::function<CKStatus()> &action);

} // namespace ckpy

#endif // CK_PYTHON_NATIVE_THREADS_H
