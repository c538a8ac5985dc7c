//===- Threads.cpp - The GIL, signals, forks and the exit -----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Threads.h"

#include <chrono>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <pthread.h>
#include <utility>

using namespace ckpy;

/// Held around all of a call's uses of the simulator, since a wait for its own
/// lock cannot be interrupted. Taken only without the GIL. It is recursive for
/// signal handlers that call us.
static std::recursive_timed_mutex simulatorMutex;
static unsigned forkCount = 0;

static bool isMainThread() {
  // A fork makes the thread that calls it the main one.
  static thread_local std::optional<unsigned> askedAt;
  static thread_local bool isMain = false;
  if (std::exchange(askedAt, forkCount) != forkCount)
    isMain = gettid() == getpid();
  return isMain;
}

static int isExiting() { return !Py_IsInitialized(); }

/// PyTorch takes the GIL in destructors, where `parkAtExit` cannot reach and
/// the unwinding ends in std::terminate. This parks such a thread there.
static void parkTerminatingThreads() {
  static std::terminate_handler previous = std::set_terminate([] {
    while (isExiting() && !isMainThread())
      pause();
    previous();
  });
}

void ckpy::registerThreadHandlers() {
  nanobind::module_::import_("atexit").attr("register")(
      nanobind::cpp_function(parkTerminatingThreads));
  pthread_atfork(nullptr, nullptr, [] {
    ++forkCount;
    // The thread that held it does not exist in the child.
    std::construct_at(&simulatorMutex);
  });
  // Daemon threads must have left the simulator before its statics go.
  Py_AtExit([] { simulatorMutex.lock(); });
}

unsigned ckpy::getForkCount() { return forkCount; }

CKStatus ckpy::runWithoutGil(const std::function<CKStatus()> &action) {
  auto restore = [](PyThreadState *state) {
    parkAtExit([&] { PyEval_RestoreThread(state); });
  };
  std::unique_ptr<PyThreadState, decltype(restore)> state(PyEval_SaveThread());
  return action();
}

/// Leaves a handler's exception set.
static int runSignalHandlers() {
  PyGILState_STATE state = PyGILState_Ensure();
  bool hasRaised = PyErr_Occurred() || PyErr_CheckSignals();
  PyGILState_Release(state);
  return hasRaised;
}

CKStatus
ckpy::runOnSimulator(decltype(&cksimSetInterruptCheck) setInterruptCheck,
                     const std::function<CKStatus()> &action) {
  constexpr std::chrono::milliseconds kCheckInterval(20);
  // Only the main thread has signal handlers, and only it outlasts the exit.
  int (*isInterrupted)() = isMainThread() ? runSignalHandlers : isExiting;
  CKStatus status = runWithoutGil([&] {
    std::unique_lock lock(simulatorMutex, std::defer_lock);
    while (!lock.try_lock() && !lock.try_lock_for(kCheckInterval))
      if (isInterrupted())
        return CKStatusDeviceError;
    setInterruptCheck(isInterrupted);
    CKStatus result = action();
    setInterruptCheck(nullptr);
    return result;
  });
  if (PyErr_Occurred())
    throw nanobind::python_error();
  return status;
}
