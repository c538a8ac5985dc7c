//===- Threads.cpp - API calls among threads, forks and signals -----------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "HIP/Device.h"

#include <future>
#include <pthread.h>

using namespace ck::sim;

/// Held for the whole of an API call.
static std::mutex callMutex;
/// Held while a call may change the device's tables. A fork waits for this one
/// alone, so it need not wait for a kernel to end.
static std::mutex tableMutex;

[[gnu::constructor]] static void registerForkHandlers() {
  static constexpr auto lock = [] {
    tableMutex.lock();
    ByteSet::growthMutex.lock();
  };
  static constexpr auto unlock = [] {
    ByteSet::growthMutex.unlock();
    tableMutex.unlock();
  };
  pthread_atfork(lock, unlock, [] {
    unlock();
    // The thread that was in a call does not exist in the child.
    std::construct_at(&callMutex);
  });
}

int ck::sim::withDevice(llvm::function_ref<Status(Device &)> body) {
  std::scoped_lock callLock(callMutex);
  std::scoped_lock tableLock(tableMutex);
  // Never destroyed, since programs call HIP from their own destructors.
  static Device &device = *new Device;
  Status status = body(device);
  if (status != Success)
    ThreadState::get().lastError = status;
  return status;
}

int ck::sim::withChip(llvm::function_ref<Status(Device &)> body) {
  return withDevice([&](Device &device) {
    return device.chip && !device.hasBadEnvironment ? body(device) : NoDevice;
  });
}

void ck::sim::allowForks(llvm::function_ref<void()> work) {
  tableMutex.unlock();
  work();
  tableMutex.lock();
}

int ck::sim::runInterruptibly(
    llvm::function_ref<int(const std::atomic<bool> &)> call) {
  constexpr std::chrono::milliseconds kCheckInterval(20);
  std::atomic<bool> interrupted = false;
  ThreadState &caller = ThreadState::get();
  int (*check)() = caller.interruptCheck;
  if (!check)
    return call(interrupted);

  // Another thread makes the call, so that `check` runs under none of our locks
  // and may itself call HIP or fork.
  ThreadState lent = std::exchange(caller, {});
  std::future<int> status = std::async(std::launch::async, [&] {
    std::swap(ThreadState::get(), lent);
    int result = call(interrupted);
    std::swap(ThreadState::get(), lent);
    return result;
  });
  // The interval spans calls, so a long series of short ones is checked too.
  static thread_local std::chrono::steady_clock::time_point due;
  while (!interrupted &&
         status.wait_until(due) == std::future_status::timeout) {
    interrupted = check();
    due = std::chrono::steady_clock::now() + kCheckInterval;
  }
  int result = status.get();
  caller = std::move(lent);
  return result;
}
