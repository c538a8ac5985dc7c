//===- Compiler.cpp - The compiler's C API --------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK-c/Compiler.h"

#include "CK/Compiler.h"
#include "CK/Compiler/Passes.h"
#include "CK/Compiler/TuningDatabase.h"
#include "CK/Conversion/Embedding.h"
#include "CK/Dialect/CK/IR/CK.h"
#include "CK/Dialect/CK/Transforms/Passes.h"
#include "CK/Support/FatalErrors.h"
#include "CK/Support/InputFiles.h"
#include "CK/Target/LaunchPlan.h"
#include "CK/Version.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/ScopedPrinter.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace mlir::ck;

struct CKCompilation {
  std::string diagnostics, plan;
  SmallVector<char, 0> code;
  std::vector<std::vector<std::string>> schedules;
};

/// The part of a call that follows the import.
using Job =
    function_ref<CKCompileStatus(ModuleOp, StringRef target, CKCompilation &)>;

/// Each call has a context of its own, so calls share nothing and keep nothing.
static CKCompileStatus run(StringRef source, StringRef target, Job job,
                           CKCompilation &compilation) {
  auto file = prepareSource({source, "<source>"});
  if (!file) {
    compilation.diagnostics = "error: " + toString(file.takeError()) + '\n';
    return CKCompileInvalidSource;
  }
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(std::move(*file), SMLoc());
  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry);
  context.printOpOnDiagnostic(false);
  llvm::raw_string_ostream os(compilation.diagnostics);
  SourceMgrDiagnosticHandler handler(sources, &context, os);

  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(sources, &context);
  if (!module)
    return CKCompileInvalidSource;
  PassManager passes(module.get()->getName());
  buildImportPipeline(passes);
  if (failed(inlineCalls(*module)) || failed(checkLimits(*module)) ||
      failed(passes.run(*module)))
    return CKCompileUnsupported;
  return job(*module, target, compilation);
}

static CKCompileStatus call(const void *source, size_t size, const char *target,
                            CKCompilation **compilation, Job job) {
  if (!compilation)
    return CKCompileInvalidCall;
  *compilation = new CKCompilation;
  if (!source) {
    (*compilation)->diagnostics = "error: the source is null\n";
    return CKCompileInvalidCall;
  }
  enableCatchingFatalErrors();
  CKCompileStatus status = CKCompileInternalError;
  if (llvm::Error error = catchFatalError([&] {
        status = run({static_cast<const char *>(source), size},
                     target ? target : "", job, **compilation);
      }))
    (*compilation)->diagnostics +=
        "error: " + toString(std::move(error)) + '\n';
  return status;
}

static LogicalResult setSchedules(ModuleOp module, const char *const *schedules,
                                  size_t count) {
  SmallVector<Operation *> products = getTunableOps(module);
  if (count != 0 && !schedules)
    return emitError(module.getLoc(), "the list of schedules is null");
  if (count > products.size())
    return emitError(module.getLoc(), "there are ")
           << count << " schedules for " << products.size() << " products";
  for (auto [product, text] : llvm::zip(products, ArrayRef(schedules, count))) {
    if (!text)
      continue;
    std::string error;
    ScheduleAttr schedule = parseSchedule(text, module.getContext(), error);
    if (!schedule)
      return emitError(product->getLoc(),
                       "expected a '#ck.schedule', but found '")
             << text << "': " << error;
    setSchedule(product, schedule);
  }
  return success();
}

static CKCompileStatus compileInto(CKCompilation &result, ModuleOp module,
                                   StringRef target, StringRef tuningDatabase) {
  FailureOr<SmallVector<char, 0>> code =
      compile(module, target, tuningDatabase);
  if (failed(code))
    return CKCompileUnsupported;
  result.code = std::move(*code);
  result.plan = translateToLaunchPlan(module)->json;
  return CKCompileSuccess;
}

const char *ckCompilerGetVersion() { return CK_VERSION; }

CKCompileStatus ckCompile(const void *source, size_t size, const char *target,
                          const char *const *schedules, size_t numSchedules,
                          CKCompilation **compilation) {
  return call(source, size, target, compilation,
              [&](ModuleOp module, StringRef target, CKCompilation &result) {
                if (failed(setSchedules(module, schedules, numSchedules)))
                  return CKCompileInvalidCall;
                return compileInto(result, module, target, "");
              });
}

CKCompileStatus ckCompileTuned(const void *source, size_t size,
                               const char *target, const char *tuningDatabase,
                               CKCompilation **compilation) {
  return call(source, size, target, compilation,
              [&](ModuleOp module, StringRef target, CKCompilation &result) {
                return compileInto(result, module, target,
                                   tuningDatabase ? tuningDatabase : "");
              });
}

CKCompileStatus ckListSchedules(const void *source, size_t size,
                                const char *target, size_t limit,
                                CKCompilation **compilation) {
  return call(source, size, target, compilation,
              [&](ModuleOp module, StringRef target, CKCompilation &result) {
                auto lists = listSchedules(module, target, limit);
                if (failed(lists))
                  return CKCompileUnsupported;
                for (ArrayRef<ScheduleAttr> list : *lists)
                  llvm::transform(
                      list, std::back_inserter(result.schedules.emplace_back()),
                      llvm::to_string<Attribute>);
                return CKCompileSuccess;
              });
}

CKCompileStatus ckCheckSupport(const void *source, size_t size,
                               const char *target,
                               CKCompilation **compilation) {
  return call(source, size, target, compilation,
              [](ModuleOp module, StringRef target, CKCompilation &) {
                PassManager passes(module->getName());
                buildPipeline(passes, target);
                return succeeded(passes.run(module)) &&
                               succeeded(translateToLaunchPlan(module))
                           ? CKCompileSuccess
                           : CKCompileUnsupported;
              });
}

void ckCompilationDestroy(CKCompilation *compilation) { delete compilation; }

const char *ckCompilationGetDiagnostics(const CKCompilation *compilation) {
  return compilation ? compilation->diagnostics.c_str() : "";
}

const void *ckCompilationGetCode(const CKCompilation *compilation,
                                 size_t *size) {
  size_t count = compilation ? compilation->code.size() : 0;
  if (size)
    *size = count;
  return count ? compilation->code.data() : nullptr;
}

const char *ckCompilationGetPlan(const CKCompilation *compilation) {
  return compilation ? compilation->plan.c_str() : "";
}

size_t ckCompilationGetNumProducts(const CKCompilation *compilation) {
  return compilation ? compilation->schedules.size() : 0;
}

size_t ckCompilationGetNumSchedules(const CKCompilation *compilation,
                                    size_t product) {
  return product < ckCompilationGetNumProducts(compilation)
             ? compilation->schedules[product].size()
             : 0;
}

const char *ckCompilationGetSchedule(const CKCompilation *compilation,
                                     size_t product, size_t index) {
  return index < ckCompilationGetNumSchedules(compilation, product)
             ? compilation->schedules[product][index].c_str()
             : nullptr;
}
