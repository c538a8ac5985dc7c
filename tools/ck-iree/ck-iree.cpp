//===- ck-iree.cpp - Putting our kernels into a model for IREE ------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Compiler.h"
#include "CK/Compiler/Passes.h"
#include "CK/Support/Filter.h"
#include "CK/Target/IREE.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/SourceMgr.h"

using namespace llvm;

static LogicalResult translate(std::unique_ptr<MemoryBuffer> source,
                               raw_ostream &os, StringRef target,
                               bool remarks) {
  SourceMgr sources;
  sources.AddNewSourceBuffer(std::move(source), SMLoc());
  mlir::DialectRegistry registry;
  mlir::ck::registerDialects(registry);
  mlir::MLIRContext context(registry);
  context.allowUnregisteredDialects();
  context.printOpOnDiagnostic(false);
  mlir::SourceMgrDiagnosticHandler handler(sources, &context);
  auto module = mlir::parseSourceFile<mlir::ModuleOp>(sources, &context);
  if (!module || failed(mlir::ck::checkLimits(*module)) ||
      failed(mlir::ck::translateToIREE(*module, target, remarks)))
    return failure();
  module->print(os);
  return success();
}

int main(int argc, char **argv) {
  InitLLVM init(argc, argv);
  cl::OptionCategory category("Options");
  cl::cat ours(category);
  cl::opt<std::string> input(cl::Positional, cl::init("-"), ours,
                             cl::desc("<model.mlir>"));
  cl::opt<std::string> output(
      "o", cl::init("-"), ours, cl::value_desc("file"),
      cl::desc("Where to write the module for iree-compile"));
  cl::opt<std::string> target(
      "target", ours, cl::value_desc("chip"),
      cl::desc("What to compile for: by default gfx942"));
  cl::opt<bool> remarks("remarks", ours,
                        cl::desc("Say why each linalg op is left to IREE"));
  cl::HideUnrelatedOptions(category);
  cl::ParseCommandLineOptions(
      argc, argv,
      "Replaces a linalg or TOSA model's products by ck-mlir's kernels\n");

  return mlir::ck::runFilter(
      "ck-iree", input, output, [&](auto source, raw_ostream &os) {
        return translate(std::move(source), os, target, remarks);
      });
}
