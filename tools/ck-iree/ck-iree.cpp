//===- ck-iree.cpp - Putting our kernels into a model for IREE ------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Compiler.h"
#include "CK/Target/IREE.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Support/FileUtilities.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/WithColor.h"

using namespace llvm;

static int fail(const Twine &message) {
  WithColor::error(errs(), "ck-iree") << message << '\n';
  return 1;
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

  std::string message;
  std::unique_ptr<MemoryBuffer> file = mlir::openInputFile(input, &message);
  if (!file)
    return fail(message);
  SourceMgr sources;
  mlir::ck::addSource(sources, file->getMemBufferRef());

  mlir::DialectRegistry registry;
  mlir::ck::registerDialects(registry);
  mlir::MLIRContext context(registry);
  context.allowUnregisteredDialects();
  context.printOpOnDiagnostic(false);
  mlir::SourceMgrDiagnosticHandler handler(sources, &context);
  auto module = mlir::parseSourceFile<mlir::ModuleOp>(sources, &context);
  if (!module || failed(mlir::ck::translateToIREE(*module, target, remarks)))
    return 1;
  Error error = writeToOutput(output, [&](raw_ostream &os) {
    module->print(os);
    return Error::success();
  });
  return error ? fail(toString(std::move(error))) : 0;
}
