//===- Source.cpp - A program in MLIR -------------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Source.h"

#include "CK/Compiler.h"
#include "CK/Conversion/Embedding.h"
#include "CK/Dialect/CK/IR/CK.h"
#include "CK/Runtime/Program.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/SourceMgr.h"

#include <random>

using namespace mlir;
using namespace mlir::ck;

namespace {
class ParsedSource final : public Source {
public:
  Error parse(std::unique_ptr<llvm::MemoryBuffer> file);

  Error selectFunction(const char *name) override;
  StringRef getTarget() const override {
    auto target =
        module.get()->getAttrOfType<StringAttr>(CKDialect::kTargetAttrName);
    return target ? target.getValue() : "";
  }
  Expected<std::string> compile(StringRef target) override;
  Expected<Reference> createReference(ArrayRef<HostTensor> arguments) override {
    return createReference(function.front().getTerminator()->getOperands(),
                           arguments);
  }
  Error calibrateScales(MutableArrayRef<Input> inputs,
                        MutableArrayRef<HostTensor> arguments) override;

private:
  Expected<Reference> createReference(ValueRange values,
                                      ArrayRef<HostTensor> arguments);
  Error takeError() { return llvm::make_error<ShownError>(lastError); }

  llvm::SourceMgr sources;
  MLIRContext context;
  std::optional<SourceMgrDiagnosticHandler> printer;
  std::string lastError;
  OwningOpRef<ModuleOp> module;
  func::FuncOp function;
};
} // namespace

Error ParsedSource::parse(std::unique_ptr<llvm::MemoryBuffer> file) {
  addSource(sources, *file);

  DialectRegistry registry;
  registerDialects(registry);
  context.appendDialectRegistry(registry);
  context.printOpOnDiagnostic(false);
  printer.emplace(sources, &context);
  context.getDiagEngine().registerHandler([&](Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() == DiagnosticSeverity::Error)
      lastError = diagnostic.str();
    return failure();
  });
  module = parseSourceFile<ModuleOp>(sources, &context);
  return module ? Error::success() : takeError();
}

Expected<std::unique_ptr<Source>>
Source::parse(std::unique_ptr<llvm::MemoryBuffer> file) {
  auto source = std::make_unique<ParsedSource>();
  if (Error error = source->parse(std::move(file)))
    return error;
  return source;
}

Error ParsedSource::selectFunction(const char *name) {
  SmallVector<func::FuncOp> functions;
  std::vector<std::string_view> names;
  for (auto candidate : module->getOps<func::FuncOp>()) {
    if (candidate.isExternal())
      continue;
    functions.push_back(candidate);
    names.push_back(candidate.getName());
  }
  size_t index = 0;
  if (CKStatus status = ckrt::findFunction(names, name, index))
    return check(status);
  function = functions[index];
  // The CPU reference knows only ck programs.
  PassManager passes(function->getName());
  buildImportPipeline(passes);
  return succeeded(passes.run(function)) ? Error::success() : takeError();
}

Expected<std::string> ParsedSource::compile(StringRef target) {
  OwningOpRef<ModuleOp> copy = module->clone();
  for (auto other : llvm::make_early_inc_range(copy->getOps<func::FuncOp>()))
    if (function && other.getName() != function.getName() &&
        SymbolTable::symbolKnownUseEmpty(other.getNameAttr(), function))
      other.erase();
  FailureOr<SmallVector<char, 0>> object = ck::compile(*copy, target);
  if (failed(object))
    return takeError();
  return std::string(object->begin(), object->end());
}

Expected<Reference>
ParsedSource::createReference(ValueRange values,
                              ArrayRef<HostTensor> arguments) {
  FailureOr<Reference> reference = Reference::create(
      function, values,
      llvm::map_to_vector<0>(
          arguments, [](const HostTensor &tensor) { return tensor.value; }));
  if (failed(reference))
    return takeError();
  return *reference;
}

/// The root mean square of some finite elements, or 0 if there are none.
static double estimateSpread(const Reference &reference, CKType type) {
  uint64_t size = llvm::product_of(reference.getShape(0));
  std::mt19937_64 random; // NOLINT(bugprone-random-generator-seed)
  std::vector<int64_t> positions(std::min<uint64_t>(size, 256));
  for (int64_t &position : positions)
    position = random() % size;
  double sum = 0;
  for (const Interval &element : reference.evaluate(0, positions))
    if (double value = element.getEnds(type).first; std::isfinite(value))
      sum += value * value / positions.size();
  return std::sqrt(sum);
}

Error ParsedSource::calibrateScales(MutableArrayRef<Input> inputs,
                                    MutableArrayRef<HostTensor> arguments) {
  llvm::SmallDenseSet<Value> calibrated;
  for (Operation &op : function.front()) {
    if (!isa<ScaleOp, RequantOp>(op))
      continue;
    Value value = op.getOperand(0);
    auto scale = dyn_cast<BlockArgument>(op.getOperand(1));
    if (!scale || !inputs[scale.getArgNumber()].isRandom ||
        !calibrated.insert(scale).second)
      continue;
    Expected<Reference> reference = createReference(value, arguments);
    if (!reference)
      return reference.takeError();
    double spread =
        estimateSpread(*reference, *getRuntimeType(value.getType()));
    if (spread == 0)
      continue;

    Input &input = inputs[scale.getArgNumber()];
    double middle = (isa<RequantOp>(op) ? 48 : 1) / spread;
    input.low = middle / 2;
    input.high = middle * 3 / 2;
    if (Error error =
            input.materialize().moveInto(arguments[scale.getArgNumber()]))
      return error;
  }
  return Error::success();
}
