//===- Results.cpp - Print results as ckProfiler does ---------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Results.h"

#include "llvm/Support/Format.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::profiler;

/// As C++ streams print it.
static std::string show(double number) {
  return llvm::to_string(llvm::format("%g", number));
}

namespace {
struct Figures {
  Figures(const Problem &problem, const Instance &instance)
      : milliseconds(show(instance.seconds * 1e3)),
        teraflops(show(problem.getOperations() / instance.seconds / 1e12)),
        gigabytes(show(problem.getBytes() / instance.seconds / 1e9)),
        mark(instance.isModelled ? " (modelled)" : ""),
        rest(llvm::formatv("ms, {0} TFlops, {1} GB/s, {2}{3}", teraflops,
                           gigabytes, instance.name, mark)) {
    if (problem.style == Style::SplitGemm || problem.style == Style::SplitConv)
      split = (problem.op == Kind::Gemm ? ", KBatch " : ", SplitK ") +
              std::to_string(instance.split);
  }
  std::string milliseconds, teraflops, gigabytes, mark, rest, split;
};
} // namespace

void profiler::printInstance(const Problem &problem, const Instance &instance) {
  Figures figures(problem, instance);
  say(problem.style == Style::BatchedGemm ? "Perf: {0} {1}{2}"
                                          : "Perf: {0,10} {1}{2}",
      figures.milliseconds, figures.rest, figures.split);
}

static std::string describeGemm(const Problem &problem) {
  auto getOrder = [&](int tensor, StringRef rowMajor) {
    return problem.terms[tensor] == rowMajor ? "RowMajor" : "ColumnMajor";
  };
  auto getStride = [&](int tensor) {
    const Problem::Sizes &strides = problem.tensorStrides[tensor];
    return strides.empty() ? problem.getShape(tensor).back() : strides.front();
  };
  return llvm::formatv(
      "datatype = {0} ALayout =  {1} BLayout =  {2} M = {3} "
      "N = {4} K = {5} StrideA = {6} StrideB = {7} StrideC = {8}",
      problem.types[2] == "i8" ? "int8" : problem.types[2], getOrder(0, "mk"),
      getOrder(1, "kn"), problem.extents.at('m'), problem.extents.at('n'),
      problem.extents.at('k'), getStride(0), getStride(1), getStride(2));
}

static void printCkSummary(const Problem &problem, const Instance &best) {
  Figures figures(problem, best);
  if (problem.style == Style::BatchedGemm)
    return say("Best Perf: {0} {1}", figures.milliseconds, figures.rest);
  if (problem.op == Kind::Gemm)
    return say("Best Perf for {0}{1} : {2} {3}", describeGemm(problem),
               problem.style == Style::SplitGemm
                   ? " KBatch = " + std::to_string(best.split)
                   : "",
               figures.milliseconds, figures.rest);
  say("Best configuration parameters:\nname: {0}\navg_time: {1}{4}\n"
      "tflops: {2}{4}\nGB/s: {3}{4}{5}",
      best.name, figures.milliseconds, figures.teraflops, figures.gigabytes,
      figures.mark, figures.split);
}

void profiler::printSummary(const Problem &problem, const Instance &best) {
  printCkSummary(problem, best);
  Figures figures(problem, best);
  if (!problem.timeLine.empty())
    say((problem.timeLine + "{1}").c_str(), figures.milliseconds, figures.mark);
  if (problem.statistics.empty())
    return;
  double written = problem.getBytes(problem.getRoles()[2]);
  say("stats: name, n, c, ho, wo, x, y, k, flopCnt, bytesRead, bytesWritten, "
      "GFLOPs, GB/s, timeMs\n"
      "stats: {0}, {1:F0}, {2:F0}, {3:F0}, {4:F0}, {5:F0}, {6:F6}{7}",
      problem.statistics, problem.getOperations(), problem.getBytes() - written,
      written, problem.getOperations() / best.seconds / 1e9,
      problem.getBytes() / best.seconds / 1e9, best.seconds * 1e3,
      figures.mark);
}
