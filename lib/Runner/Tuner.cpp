//===- Tuner.cpp - The search of ck-run --tune ----------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Tuner.h"

#include "CK/Compiler/TuningDatabase.h"
#include "CK/Support/OutputFiles.h"
#include "Explorer.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

using namespace mlir;
using namespace mlir::ck;
namespace json = llvm::json;
using Winner = TuningDatabase::Winner;

/// On a GPU the fastest few are timed again in turns, since clocks drift.
constexpr size_t kFinalists = 3, kFinalRounds = 3;

static Expected<TuningDatabase> readIfPresent(StringRef path) {
  return llvm::sys::fs::exists(path) ? TuningDatabase::read(path)
                                     : TuningDatabase();
}

/// Reads the file afresh and replaces it, while other tuners wait.
static Error update(StringRef path,
                    function_ref<bool(TuningDatabase &)> change) {
  // The file itself cannot hold the lock, because it is replaced.
  SmallString<128> folder;
  if (llvm::sys::fs::real_path(path, folder))
    folder = path;
  llvm::sys::path::remove_filename(folder);
  int lock = open(folder.empty() ? "." : folder.c_str(), O_RDONLY | O_CLOEXEC);
  llvm::scope_exit unlock([&] { close(lock); });
  flock(lock, LOCK_EX);

  Expected<TuningDatabase> database = readIfPresent(path);
  if (!database)
    return database.takeError();
  bool isChanged = change(*database);
  OutputFiles files;
  if (Error error =
          files.add(path, [&](raw_ostream &os) { database->print(os); }))
    return error;
  return isChanged ? files.commit() : Error::success();
}

namespace {
struct Candidate {
  std::string schedule;
  std::unique_ptr<ckrt::Program> program;
  double seconds = INFINITY;
};

/// The search for one product.
class Search {
public:
  Search(Source &source, Trials &trials, size_t product, StringRef target,
         bool isMeasured)
      : source(source), trials(trials), product(product), target(target),
        isMeasured(isMeasured) {}

  Error run(const Source::Product &choices, StringRef earlier, size_t budget);

  /// The first is the default.
  std::vector<Candidate> candidates;
  size_t best = 0, wrong = 0;

private:
  Expected<double> measure(StringRef schedule);
  std::optional<double> attempt(StringRef schedule);
  Error runFinals();

  Source &source;
  Trials &trials;
  size_t product;
  StringRef target;
  bool isMeasured;
};
} // namespace

Expected<double> Search::measure(StringRef schedule) {
  auto program = std::make_unique<ckrt::Program>();
  if (Error error = source.compileWith(product, schedule, target, *program))
    return error;
  for (Candidate &known : candidates) {
    if (known.program->image != program->image)
      continue;
    // The default gets its full name, which later releases keep to.
    if (&known == &candidates.front())
      known.schedule = schedule;
    return known.seconds;
  }
  if (Error error = trials.verify(*program))
    return error;
  Expected<double> seconds = trials.time(*program);
  if (!seconds)
    return seconds;
  candidates.push_back({schedule.str(), std::move(program), *seconds});
  if (*seconds < candidates[best].seconds)
    best = candidates.size() - 1;
  return seconds;
}

/// Ends a line of progress.
std::optional<double> Search::attempt(StringRef schedule) {
  Expected<double> seconds = measure(schedule);
  if (seconds) {
    say("{0,10:f2} us  {1}", *seconds * 1e6, schedule);
    return *seconds;
  }
  bool isWrong = seconds.errorIsA<FaultError>();
  wrong += isWrong;
  say("{0,13}  {1}: {2}", isWrong ? "WRONG" : "refused", schedule,
      toString(seconds.takeError()));
  return std::nullopt;
}

Error Search::runFinals() {
  auto order = llvm::to_vector(llvm::seq<size_t>(candidates.size()));
  llvm::sort(drop_begin(order), [&](size_t a, size_t b) {
    return candidates[a].seconds < candidates[b].seconds;
  });
  order.truncate(std::min(order.size(), kFinalists + 1));
  std::vector<std::array<double, kFinalRounds>> times(order.size());
  for (size_t round = 0; round < kFinalRounds; ++round)
    for (auto [index, own] : llvm::zip(order, times))
      if (Error error =
              trials.time(*candidates[index].program).moveInto(own[round]))
        return error;
  best = 0;
  for (auto [index, own] : llvm::zip(order, times)) {
    llvm::sort(own);
    candidates[index].seconds = own[kFinalRounds / 2];
    if (candidates[index].seconds < candidates[best].seconds)
      best = index;
  }
  return Error::success();
}

Error Search::run(const Source::Product &choices, StringRef earlier,
                  size_t budget) {
  Expected<double> usual = measure(choices.fixed);
  if (!usual)
    return usual.takeError();
  say("{0,9}{1,10:f2} us", "default", *usual * 1e6);

  Explorer explorer(choices.schedules, budget);
  budget = std::min(budget, choices.schedules.size());
  for (size_t i = 1; i <= budget; ++i) {
    llvm::outs() << llvm::formatv("{0,9}",
                                  llvm::formatv("{0}/{1}", i, budget).str());
    if (std::optional<double> seconds = attempt(explorer.next()))
      explorer.report(*seconds);
  }
  if (!earlier.empty()) {
    llvm::outs() << "   stored";
    attempt(earlier);
  }
  return isMeasured && candidates.size() > 1 ? runFinals() : Error::success();
}

Error ck::tune(const RunOptions &options, StringRef target, Machine &machine,
               Source &source, Arguments &arguments, json::Array &report) {
  StringRef path = options.tuningDatabase;
  // A file that cannot be read or written should cost nobody a search.
  TuningDatabase stored;
  if (Error error = update(path, [&](TuningDatabase &database) {
        stored = database;
        return false;
      }))
    return error;
  Expected<std::vector<Source::Product>> products = source.listProducts(target);
  if (!products)
    return products.takeError();
  if (products->empty())
    return badInput("--tune: the function has no product");

  Trials trials(machine, source, arguments);
  trials.name = options.function.empty() ? nullptr : options.function.c_str();
  bool isMeasured = !machine.isSimulator();
  const char *timing = isMeasured ? "measured" : "modelled";
  size_t wrong = 0;
  for (auto [i, product] : llvm::enumerate(*products)) {
    say("tuning product {0} of {1} by {2} time, among {3} schedules: {4}",
        i + 1, products->size(), timing, product.schedules.size(), product.key);
    Search search(source, trials, i, target, isMeasured);
    Winner earlier = stored.lookup(target, product.key).value_or(Winner());
    if (Error error = search.run(product, earlier.schedule, options.tuneBudget))
      return error;
    wrong += search.wrong;

    const Candidate &best = search.candidates[search.best];
    double usual = search.candidates.front().seconds;
    say("best: {0:f2} us {1}, {2:f3} times as fast as the default: {3}",
        best.seconds * 1e6, timing, best.seconds ? usual / best.seconds : 1,
        best.schedule);
    if (Error error = source.setSchedule(i, best.schedule))
      return error;
    bool isTaken = false;
    if (Error error = update(path, [&](TuningDatabase &database) {
          return isTaken =
                     database.add(target, product.key,
                                  {best.schedule, best.seconds, isMeasured});
        }))
      return error;
    say(isTaken ? "kept in {0}, which --tuning-db reads"
                : "not kept: {0} has a schedule that was measured on a GPU",
        path);

    json::Array tried;
    for (const Candidate &candidate : search.candidates)
      tried.push_back(json::Object{{"schedule", candidate.schedule},
                                   {"seconds", candidate.seconds}});
    report.push_back(json::Object{{"product", product.key},
                                  {"timing", timing},
                                  {"default_seconds", usual},
                                  {"seconds", best.seconds},
                                  {"schedule", best.schedule},
                                  {"candidates", std::move(tried)}});
  }
  return wrong ? fault("{0} candidates were wrong, and were left out", wrong)
               : Error::success();
}
