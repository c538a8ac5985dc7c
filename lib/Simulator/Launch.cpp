//===- Launch.cpp - Running a grid ----------------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Launch.h"
#include "Checks/GlobalRaces.h"
#include "Workgroup.h"

#include "llvm/Support/Process.h"
#include "llvm/Support/Threading.h"

#include <chrono>
#include <cinttypes>
#include <condition_variable>
#include <set>
#include <thread>

using namespace ck::sim;

uint64_t Launch::getScratchBytes() const {
  // A kernel with recursion or indirect calls cannot know its stack's size.
  constexpr uint64_t kDynamicStackBytes = 16 << 10;
  bool isDynamic = kernel.descriptor.kernel_code_properties &
                   llvm::amdhsa::KERNEL_CODE_PROPERTY_USES_DYNAMIC_STACK;
  return kernel.descriptor.private_segment_fixed_size +
         (isDynamic ? kDynamicStackBytes : 0);
}

/// Returns the x ids to run in ascending order, or nothing for all of them.
static std::vector<uint32_t> sampleIds(uint32_t extent,
                                       const Options &options) {
  uint64_t count = std::max<uint64_t>(options.sampleSize, 2);
  if (!options.sampleSize || count >= extent)
    return {};
  // Floyd's algorithm, over the ids between the first and the last.
  std::set<uint32_t> ids = {0, extent - 1};
  for (uint32_t top = extent - count + 1; top < extent - 1; ++top)
    if (!ids.insert(1 + scramble(scramble(options.sampleSeed) + top) % top)
             .second)
      ids.insert(top);
  return {ids.begin(), ids.end()};
}

namespace {
/// Keeps one line of a terminal up to date, once a launch proves long.
class ProgressLine {
public:
  ProgressLine(const Launch &launch, uint64_t total)
      : name(launch.kernel.code.name), total(total),
        enabled(launch.options.progress &&
                llvm::sys::Process::StandardErrIsDisplayed()) {}
  ~ProgressLine() {
    if (shown)
      fputs("\r\033[K", stderr);
  }

  void update(uint64_t done) {
    if (!enabled || Clock::now() < due)
      return;
    due = Clock::now() + std::chrono::milliseconds(200);
    shown = true;
    fprintf(stderr, "\rsimulating %.40s: %" PRIu64 "/%" PRIu64 " workgroups",
            name.c_str(), done, total);
  }

private:
  using Clock = std::chrono::steady_clock;

  const std::string &name;
  uint64_t total;
  bool enabled;
  bool shown = false;
  Clock::time_point due = Clock::now() + std::chrono::seconds(1);
};

/// Hands workgroups to threads in order, and takes their results in the same
/// order, so that nothing depends on which thread was faster.
class Dispatcher {
public:
  Dispatcher(const Launch &launch, const std::atomic<bool> &interrupted)
      : launch(launch), interrupted(interrupted),
        sample(sampleIds(launch.grid[0], launch.options)),
        width(sample.empty() ? launch.grid[0] : sample.size()),
        total(llvm::SaturatingMultiply<uint64_t>(
            width, uint64_t(launch.grid[1]) * launch.grid[2])),
        races(launch), progress(launch, total) {}

  LaunchResult run();

private:
  class Turn;
  /// Bounds the results that wait for a slow workgroup.
  static constexpr uint64_t kWindow = 256;

  Dim3 getId(uint64_t position) const {
    uint32_t x = position % width;
    return {sample.empty() ? x : sample[x],
            uint32_t(position / width % launch.grid[1]),
            uint32_t(position / width / launch.grid[1])};
  }
  void work();
  void retire(uint64_t position, WorkgroupResult finished);

  const Launch &launch;
  const std::atomic<bool> &interrupted;
  const std::vector<uint32_t> sample;
  const uint64_t width;
  const uint64_t total;

  std::mutex mutex;
  std::condition_variable advanced;
  uint64_t started = 0;
  uint64_t retired = 0;
  std::atomic<bool> cancelled = false;
  std::map<uint64_t, WorkgroupResult> waiting;
  GlobalRaceDetector races;
  ProgressLine progress;
  LaunchResult result;
};

class Dispatcher::Turn final : public GridOrder {
public:
  Turn(Dispatcher &dispatcher, uint64_t position)
      : dispatcher(dispatcher), position(position) {}

  bool isCancelled() const override {
    return dispatcher.cancelled || dispatcher.interrupted;
  }
  void waitForEarlierWorkgroups() override {
    std::unique_lock lock(dispatcher.mutex);
    dispatcher.advanced.wait(
        lock, [&] { return dispatcher.retired == position || isCancelled(); });
  }

private:
  Dispatcher &dispatcher;
  uint64_t position;
};
} // namespace

void Dispatcher::retire(uint64_t position, WorkgroupResult finished) {
  if (interrupted)
    cancelled = true;
  waiting.emplace(position, std::move(finished));
  while (!cancelled && !waiting.empty() && waiting.begin()->first == retired) {
    WorkgroupResult next = std::move(waiting.extract(retired).mapped());
    if (std::optional<Finding> race =
            races.add(getId(retired), next.footprint)) {
      // A race explains the garbage that its loser saw, so it is listed first.
      auto garbage = llvm::find_if(next.findings, [](const Finding &finding) {
        return finding.fault == Fault::Uninitialized;
      });
      next.findings.insert(garbage, *race);
    }
    result.counters += next.counters;
    result.findings = std::move(next.findings);
    cancelled = !result.findings.empty();
    progress.update(++retired);
  }
  advanced.notify_all();
}

void Dispatcher::work() {
  DefaultFloatEnvironment environment;
  Workgroup workgroup(launch);
  std::unique_lock lock(mutex);
  while (true) {
    advanced.wait(lock,
                  [&] { return cancelled || started - retired < kWindow; });
    if (cancelled || started == total)
      break;
    uint64_t position = started++;
    lock.unlock();
    Turn turn(*this, position);
    WorkgroupResult finished = workgroup.run(getId(position), turn);
    lock.lock();
    retire(position, std::move(finished));
  }
}

LaunchResult Dispatcher::run() {
  uint64_t threads = launch.options.threads
                         ? launch.options.threads
                         : llvm::hardware_concurrency().compute_thread_count();
  std::vector<std::thread> helpers;
  while (helpers.size() + 1 < std::min({threads, total, kWindow}))
    helpers.emplace_back([this] { work(); });
  work();
  for (std::thread &helper : helpers)
    helper.join();
  return std::move(result);
}

LaunchResult ck::sim::runGrid(const Launch &launch,
                              const std::atomic<bool> &interrupted) {
  return Dispatcher(launch, interrupted).run();
}
