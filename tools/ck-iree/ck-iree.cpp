//===- ck-iree.cpp - Putting our kernels into a model for IREE ------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Compiler.h"
#include "CK/Compiler/Passes.h"
#include "CK/Dialect/CK/TransformOps/CKTransformOps.h"
#include "CK/Support/CommandLine.h"
#include "CK/Support/Filter.h"
#include "CK/Target/IREE.h"
#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/WithColor.h"

using namespace llvm;

namespace {
struct Options : mlir::ck::IREEOptions {
  std::string compiler;
  bool makesBinary = false;
  std::vector<std::string> flags;
};
} // namespace

/// Runs `iree-compile` as a filter. The error has what it printed.
static Expected<std::unique_ptr<MemoryBuffer>>
runCompiler(StringRef name, StringRef input, ArrayRef<std::string> flags) {
  ErrorOr<std::string> program = sys::findProgramByName(name);
  if (!program || !sys::fs::can_execute(*program))
    return createStringError("cannot find " + name +
                             "; install IREE, or give --iree-compile");
  SmallString<128> folder;
  if (std::error_code error = sys::fs::createUniqueDirectory("ck-iree", folder))
    return createFileError(folder, error);
  scope_exit removal([&] {
    if (std::error_code error =
            sys::fs::remove_directories(folder, /*IgnoreErrors=*/false))
      WithColor::warning() << "cannot remove " << folder << ": "
                           << error.message() << "\n";
  });
  std::string in = (folder + "/in").str(), out = (folder + "/out").str(),
              log = (folder + "/log").str();
  if (Error error = writeToOutput(in, [&](raw_ostream &os) {
        os << input;
        return Error::success();
      }))
    return error;
  SmallVector<StringRef> words = {*program, "-"};
  append_range(words, flags);
  bool hasFailed =
      sys::ExecuteAndWait(*program, words, std::nullopt, {in, out, log});
  auto file = MemoryBuffer::getFile(hasFailed ? log : out);
  if (!file)
    return createFileError(folder, file.getError());
  if (hasFailed)
    return createStringError(name + " failed:\n" +
                             (*file)->getBuffer().rtrim());
  return std::move(*file);
}

static LogicalResult report(Error error, StringRef what = "") {
  WithColor::error(errs(), "ck-iree")
      << what << toString(std::move(error)) << "\n";
  return failure();
}

static bool needsFrontEnd(mlir::ModuleOp module) {
  return module
      .walk([](mlir::Operation *op) {
        return mlir::WalkResult(
            failure(is_contained({"chlo", "stablehlo", "torch", "vhlo"},
                                 op->getName().getDialectNamespace())));
      })
      .wasInterrupted();
}

/// Only IREE can parse its own syntax and that of its front ends, so it is
/// asked for their linalg, in the generic form.
static mlir::OwningOpRef<mlir::ModuleOp>
read(SourceMgr &sources, mlir::MLIRContext &context, const Options &options) {
  std::vector<mlir::Diagnostic> errors;
  {
    mlir::ScopedDiagnosticHandler collector(
        &context,
        [&](mlir::Diagnostic &error) { errors.push_back(std::move(error)); });
    if (auto module = mlir::parseSourceFile<mlir::ModuleOp>(sources, &context);
        module && !needsFrontEnd(*module))
      return module;
  }
  const MemoryBuffer *source = sources.getMemoryBuffer(sources.getMainFileID());
  auto imported = runCompiler(options.compiler, source->getBuffer(),
                              {"--compile-to=input", "--mlir-print-op-generic",
                               "--mlir-print-debuginfo"});
  if (!imported) {
    std::string cause = join(split(toString(imported.takeError()), "<stdin>"),
                             source->getBufferIdentifier());
    // That we lack one of IREE's dialects matters only if IREE did not run.
    for (mlir::Diagnostic &error : errors)
      if (!StringRef(error.str()).starts_with("Dialect `") ||
          StringRef(cause).starts_with("cannot find"))
        context.getDiagEngine().emit(std::move(error));
    if (StringRef(cause).contains("Dialect `ck"))
      cause = "it has ck ops; write the ops of IREE in the generic form";
    (void)report(createStringError(cause), "IREE cannot import this for us: ");
    return nullptr;
  }
  auto module = mlir::parseSourceString<mlir::ModuleOp>(
      (*imported)->getBuffer(), &context, "<imported by IREE>");
  mlir::AttrTypeReplacer renamer;
  renamer.addReplacement([&](mlir::FileLineColLoc place) -> mlir::Attribute {
    return place.getFilename() != "<stdin>"
               ? place
               : mlir::FileLineColLoc::get(&context,
                                           source->getBufferIdentifier(),
                                           place.getLine(), place.getColumn());
  });
  if (!module)
    return nullptr;
  renamer.recursivelyReplaceElementsIn(*module, /*replaceAttrs=*/false,
                                       /*replaceLocs=*/true);
  // IREE's front ends drop the attributes of functions and ops.
  if (StringRef strict = mlir::ck::CKDialect::kStrictAttrName;
      source->getBuffer().contains(strict))
    (*module)->setAttr(strict, mlir::UnitAttr::get(&context));
  return module;
}

static LogicalResult translate(std::unique_ptr<MemoryBuffer> source,
                               raw_ostream &os, const Options &options) {
  SourceMgr sources;
  sources.AddNewSourceBuffer(std::move(source), SMLoc());
  mlir::DialectRegistry registry;
  mlir::ck::registerDialects(registry);
  mlir::ck::registerTransformDialectExtension(registry);
  mlir::MLIRContext context(registry);
  context.allowUnregisteredDialects();
  context.printOpOnDiagnostic(false);
  mlir::SourceMgrDiagnosticHandler handler(sources, &context);
  mlir::OwningOpRef<mlir::ModuleOp> module = read(sources, context, options);
  if (!module)
    return failure();
  auto own = (*module)->getAttrOfType<mlir::StringAttr>(
      mlir::ck::CKDialect::kTargetAttrName);
  StringRef target = !options.target.empty() ? StringRef(options.target)
                     : own                   ? own.getValue()
                                             : "gfx942";
  if (failed(mlir::ck::checkLimits(*module)) ||
      failed(mlir::ck::translateToIREE(*module, options)))
    return failure();

  // IREE's later LLVM has another syntax for some of upstream's ops.
  std::string text;
  raw_string_ostream buffer(text);
  module->print(
      options.makesBinary ? buffer : os,
      mlir::OpPrintingFlags().printGenericOpForm(!options.onlyPrograms));
  if (!options.makesBinary)
    return success();
  std::vector<std::string> flags = {
      "--iree-hal-target-device=hip",
      ("--iree-rocm-target=" + target.split(':').first).str()};
  append_range(flags, options.flags);
  auto binary = runCompiler(options.compiler, text, flags);
  if (!binary)
    return report(binary.takeError());
  os << (*binary)->getBuffer();
  return success();
}

static Error checkFlags(const Options &options) {
  if (options.makesBinary && options.onlyPrograms)
    return createStringError("--programs writes MLIR, and no .vmfb");
  for (StringRef flag : options.flags) {
    if (!options.makesBinary)
      return createStringError(
          flag + " is for iree-compile, which runs only with -o FILE.vmfb");
    if (auto [name, chip] = flag.split('=');
        (name.ends_with("iree-rocm-target") ||
         name.ends_with("iree-hip-target")) &&
        (options.target.empty() ||
         (chip.starts_with("gfx") &&
          chip != StringRef(options.target).split(':').first)))
      return createStringError(flag + " needs --target with the same chip");
    if (flag.contains("iree-input-demote") ||
        flag.contains("iree-input-promote"))
      return createStringError(
          flag + " would change the tensors that our kernels get");
  }
  return Error::success();
}

int main(int argc, char **argv) {
  InitLLVM init(argc, argv);
  mlir::ck::setUpCommandLine("ck-iree");
  cl::cat ours(mlir::ck::getToolCategory());
  cl::opt<std::string> input(cl::Positional, cl::init("-"), ours,
                             cl::desc("<model.mlir>"));
  cl::list<std::string> flags(cl::Positional, ours,
                              cl::desc("[-- flags for iree-compile]"));
  cl::opt<std::string> output(
      "o", cl::init("-"), ours, cl::value_desc("file"),
      cl::desc("Where to write the module for iree-compile. For a .vmfb, that "
               "runs too"));
  cl::opt<std::string> target(
      "target", ours, cl::value_desc("chip"),
      cl::desc("What to compile for: by default gfx942"));
  cl::opt<bool> remarks(
      "remarks", ours,
      cl::desc("Say why each product, attention or reduction is left to IREE"));
  cl::opt<bool> programs(
      "programs", ours,
      cl::desc("Write only our parts of the model, as programs for ck-run"));
  cl::opt<std::string> database(
      "tuning-db", ours, cl::value_desc("file"),
      cl::desc("The schedules that ck-run --tune found for those programs"));
  cl::opt<std::string> spec(
      "tuning-spec", ours, cl::value_desc("file"),
      cl::desc("A transform script to run on those programs"));
  cl::opt<std::string> compiler(
      "iree-compile", cl::init("iree-compile"), ours, cl::value_desc("program"),
      cl::desc("IREE's compiler, if it is not on the path"));
  cl::ParseCommandLineOptions(argc, argv,
                              "Puts ck-mlir's kernels into a model for IREE\n");

  Options options = {{target, database, spec, remarks, programs},
                     compiler,
                     StringRef(output).ends_with(".vmfb"),
                     flags};
  if (Error error = checkFlags(options))
    return failed(report(std::move(error)));
  return mlir::ck::runFilter("ck-iree", input, output,
                             [&](auto source, raw_ostream &os) {
                               return translate(std::move(source), os, options);
                             });
}
