//===- ck-translate.cpp - From lowered IR to a code object ----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Compiler.h"
#include "CK/Support/CommandLine.h"
#include "CK/Support/Filter.h"
#include "CK/Target/LineTables.h"
#include "CK/Target/Progress.h"
#include "CK/Target/Translation.h"
#include "mlir/IR/AsmState.h"
#include "mlir/Support/Timing.h"
#include "mlir/Support/ToolUtilities.h"
#include "mlir/Tools/mlir-translate/Translation.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/SourceMgr.h"

#include <mutex>

using namespace mlir;
namespace cl = llvm::cl;

/// The translations are registered before the options exist.
static bool hasLineTables = false;

static void registerFormat(StringRef name, StringRef description,
                           decltype(ck::translate) *translate,
                           ck::OutputFormat format) {
  TranslateFromMLIRRegistration(
      name, description,
      [=](ModuleOp module, raw_ostream &os) {
        if (hasLineTables && failed(ck::addLineTables(module)))
          return failure();
        FailureOr<SmallVector<char, 0>> output = translate(module, format);
        if (succeeded(output))
          os.write(output->data(), output->size());
        return success(succeeded(output));
      },
      ck::registerDialects);
}

namespace {
/// Takes mlir-translate's options. Its main would empty the output file before
/// it knows that there is anything to write.
struct Translator {
  using Level = SourceMgrDiagnosticVerifierHandler::Level;

  LogicalResult translate(std::unique_ptr<llvm::MemoryBuffer> source,
                          raw_ostream &os);

  cl::cat ours{ck::getToolCategory()};
  cl::opt<std::string> input{cl::Positional, cl::init("-"),
                             cl::desc("<lowered.mlir>")};
  cl::opt<std::string> output{"o", ours, cl::init("-"), cl::value_desc("file"),
                              cl::desc("Where to write the result")};
  cl::opt<const Translation *, false, TranslationParser> translation{
      "", cl::Required, ours, cl::desc("What to write")};
  cl::opt<bool, /*ExternalStorage=*/true> lineTables{
      "line-tables", ours, cl::location(hasLineTables),
      cl::desc("Record the ops' locations, which ck-opt keeps with "
               "--mlir-print-debuginfo")};
  cl::opt<bool> showsProgress{
      "progress", ours,
      cl::desc("Say how many of a network's kernels are compiled")};
  cl::opt<bool> allowsUnregistered{"allow-unregistered-dialect",
                                   cl::desc("Allow ops of unknown dialects")};
  cl::opt<bool> showsOnlyErrors{"error-diagnostics-only",
                                cl::desc("Show no warnings and remarks")};
  cl::opt<std::string> inputMarker{
      "split-input-file", cl::ValueOptional,
      cl::desc("Translate the parts between these markers separately")};
  cl::opt<std::string> outputMarker{
      "output-split-marker", cl::desc("What to write between their results")};
  cl::opt<Level> verifies{
      "verify-diagnostics", cl::ValueOptional, cl::init(Level::None),
      cl::desc("Check the diagnostics against expected-* comments"),
      cl::values(clEnumValN(Level::All, "", "All of them"),
                 clEnumValN(Level::All, "all", "The same"),
                 clEnumValN(Level::OnlyExpected, "only-expected",
                            "Only those that are expected"))};
};
} // namespace

LogicalResult Translator::translate(std::unique_ptr<llvm::MemoryBuffer> source,
                                    raw_ostream &os) {
  DefaultTimingManager timing;
  applyDefaultTimingManagerCLOptions(timing);
  TimingScope scope = timing.getRootScope();

  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(std::move(source), SMLoc());
  MLIRContext context;
  context.allowUnregisteredDialects(allowsUnregistered);
  context.printOpOnDiagnostic(false);
  std::mutex lock;
  size_t compiled = 0;
  if (showsProgress)
    context.registerActionHandler(
        [&](function_ref<void()> run, const tracing::Action &action) {
          run();
          std::scoped_lock guard(lock);
          if (const auto *part = dyn_cast<ck::CompileKernelsAction>(&action))
            llvm::errs() << "compiled " << (compiled += part->count) << " of "
                         << part->total << " kernels\n";
        });
  if (verifies != Level::None) {
    SourceMgrDiagnosticVerifierHandler handler(*sources, &context, verifies);
    (void)(*translation)(sources, os, &context);
    return handler.verify();
  }
  SourceMgrDiagnosticHandler handler(*sources, &context);
  context.getDiagEngine().registerHandler([&](Diagnostic &diagnostic) {
    return success(showsOnlyErrors &&
                   diagnostic.getSeverity() != DiagnosticSeverity::Error);
  });
  return (*translation)(sources, os, &context);
}

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  ck::setUpCommandLine("ck-translate");
  registerFormat("mlir-to-hsaco", "An AMD code object with its launch plan",
                 ck::translateToAMDGPU, ck::OutputFormat::Hsaco);
  registerFormat("mlir-to-ptx", "PTX for NVIDIA with its launch plan",
                 ck::translateToNVPTX, ck::OutputFormat::Assembly);
  registerFormat("mlir-to-asm", "The assembly of either", ck::translate,
                 ck::OutputFormat::Assembly);
  registerFormat("mlir-to-llvmir", "Its optimized LLVM IR", ck::translate,
                 ck::OutputFormat::LLVMIR);
  Translator translator;
  registerAsmPrinterCLOptions();
  registerMLIRContextCLOptions();
  registerTranslationCLOptions();
  registerDefaultTimingManagerCLOptions();
  cl::ParseCommandLineOptions(argc, argv, "ck-mlir translator\n");
  if (translator.inputMarker.getNumOccurrences() &&
      translator.inputMarker.empty())
    translator.inputMarker = kDefaultSplitMarker;

  return ck::runFilter(
      "ck-translate", translator.input, translator.output,
      [&](auto source, raw_ostream &os) {
        return splitAndProcessBuffer(
            std::move(source),
            [&](std::unique_ptr<llvm::MemoryBuffer> part, raw_ostream &os) {
              return translator.translate(std::move(part), os);
            },
            os, translator.inputMarker, translator.outputMarker);
      });
}
