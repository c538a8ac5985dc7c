//===- Source.cpp - A program in MLIR -------------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Source.h"

#include "CK/Compiler.h"
#include "CK/Compiler/Passes.h"
#include "CK/Compiler/TuningDatabase.h"
#include "CK/Conversion/Embedding.h"
#include "CK/Dialect/CK/IR/Attention.h"
#include "CK/Dialect/CK/IR/Indexing.h"
#include "CK/Dialect/CK/IR/Layers.h"
#include "CK/Dialect/CK/IR/Reductions.h"
#include "CK/Dialect/CK/Transforms/Passes.h"
#include "CK/Dialect/CK/Utils/HostBlocks.h"
#include "CK/Dialect/Tile/IR/Tile.h"
#include "CK/Support/InputFiles.h"
#include "CK/Target/LineTables.h"
#include "CK/Target/Translation.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"
#include "llvm/Support/ScopedPrinter.h"
#include "llvm/Support/SourceMgr.h"

#include <random>

using namespace mlir;
using namespace mlir::ck;

namespace {
class ParsedSource final : public Source {
public:
  explicit ParsedSource(bool isQuiet) : isQuiet(isQuiet) {}
  Error parse(std::unique_ptr<llvm::MemoryBuffer> file);

  Error selectFunction(const char *name) override;
  ArrayRef<std::string> getArgumentNames() const override {
    return argumentNames;
  }
  StringRef getTarget() const override {
    auto target =
        module.get()->getAttrOfType<StringAttr>(CKDialect::kTargetAttrName);
    return target ? target.getValue() : "";
  }
  bool hasTileKernels() override {
    return !getHostOps<tile::KernelOp>(function).empty();
  }
  void enableLineTables() override { hasLineTables = true; }
  Expected<std::string> compile(StringRef target,
                                StringRef tuningDatabase) override;
  Expected<std::vector<Product>> listProducts(StringRef target) override;
  Error setSchedule(size_t product, StringRef schedule) override;
  Error compileWith(size_t product, StringRef schedule, StringRef target,
                    ckrt::Program &program) override;
  Expected<Reference> createReference(ArrayRef<HostTensor> arguments,
                                      StringRef target) override {
    return createReference(function.front().getTerminator()->getOperands(),
                           arguments, target);
  }
  Error calibrateScales(MutableArrayRef<Input> inputs,
                        MutableArrayRef<HostTensor> arguments) override;
  void calibrateIndices(MutableArrayRef<Input> inputs) override;
  void drawWholeNumbers(MutableArrayRef<Input> inputs) override;

private:
  /// Leaves out all functions but the chosen one.
  OwningOpRef<ModuleOp> copyModule();
  StringRef findName(BlockArgument argument);
  Operation *getProduct(size_t index) { return getTunableOps(function)[index]; }
  Expected<Reference> createReference(ValueRange values,
                                      ArrayRef<HostTensor> arguments,
                                      StringRef target);
  Error takeError() {
    return isQuiet ? badInput("{0}", lastError)
                   : llvm::make_error<ShownError>(lastError);
  }

  llvm::SourceMgr sources;
  MLIRContext context;
  std::optional<SourceMgrDiagnosticHandler> printer;
  std::string lastError;
  bool isQuiet;
  bool hasLineTables = false;
  OwningOpRef<ModuleOp> module;
  func::FuncOp function;
  std::vector<std::string> argumentNames;
};
} // namespace

Error ParsedSource::parse(std::unique_ptr<llvm::MemoryBuffer> file) {
  if (Error error = prepareSource(*file).moveInto(file))
    return error;
  sources.AddNewSourceBuffer(std::move(file), SMLoc());

  DialectRegistry registry;
  registerDialects(registry);
  context.appendDialectRegistry(registry);
  context.printOpOnDiagnostic(false);
  printer.emplace(sources, &context);
  context.getDiagEngine().registerHandler([&](Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() == DiagnosticSeverity::Error)
      lastError = diagnostic.str();
    return success(isQuiet);
  });
  module = parseSourceFile<ModuleOp>(sources, &context);
  return module && succeeded(inlineCalls(*module)) &&
                 succeeded(checkLimits(*module))
             ? Error::success()
             : takeError();
}

Expected<std::unique_ptr<Source>>
Source::parse(std::unique_ptr<llvm::MemoryBuffer> file, bool isQuiet) {
  auto source = std::make_unique<ParsedSource>(isQuiet);
  if (Error error = source->parse(std::move(file)))
    return error;
  return source;
}

/// The IR keeps no names, but an argument's location points at its own.
StringRef ParsedSource::findName(BlockArgument argument) {
  unsigned id = sources.getMainFileID();
  const llvm::MemoryBuffer *file = sources.getMemoryBuffer(id);
  auto place = dyn_cast<FileLineColLoc>(argument.getLoc());
  if (!place || place.getFilename() != file->getBufferIdentifier())
    return "";
  const char *start =
      sources.FindLocForLineAndColumn(id, place.getLine(), place.getColumn())
          .getPointer();
  StringRef rest(start, start ? file->getBufferEnd() - start : 0);
  return rest.consume_front("%")
             ? rest.substr(0, rest.find_first_of(": \t\r\n"))
             : "";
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
  argumentNames.clear();
  for (BlockArgument argument : function.getArguments())
    argumentNames.emplace_back(findName(argument));
  // The CPU reference knows only ck programs.
  PassManager passes(function->getName());
  buildImportPipeline(passes);
  return succeeded(passes.run(function)) ? Error::success() : takeError();
}

OwningOpRef<ModuleOp> ParsedSource::copyModule() {
  OwningOpRef<ModuleOp> copy = module->clone();
  for (auto other : llvm::make_early_inc_range(copy->getOps<func::FuncOp>()))
    if (function && other.getName() != function.getName())
      other.erase();
  return copy;
}

Expected<std::string> ParsedSource::compile(StringRef target,
                                            StringRef tuningDatabase) {
  OwningOpRef<ModuleOp> copy = copyModule();
  PassManager passes((*copy)->getName());
  buildPipeline(passes, target, tuningDatabase);
  if (failed(passes.run(*copy)) ||
      (hasLineTables && failed(addLineTables(*copy))))
    return takeError();
  FailureOr<SmallVector<char, 0>> object =
      translate(*copy, OutputFormat::Hsaco);
  if (failed(object))
    return takeError();
  return std::string(object->begin(), object->end());
}

Expected<std::vector<Source::Product>>
ParsedSource::listProducts(StringRef target) {
  auto lists = listSchedules(*copyModule(), target);
  if (failed(lists))
    return takeError();
  std::vector<Product> products;
  for (auto [op, list] : llvm::zip(getTunableOps(function), *lists)) {
    Product &product = products.emplace_back();
    product.key = getTuningKey(op);
    ScheduleAttr fixed = getSchedule(op);
    product.fixed = fixed ? llvm::to_string(fixed) : "#ck.schedule<>";
    for (ScheduleAttr schedule : list)
      product.schedules.push_back(llvm::to_string(schedule));
  }
  return products;
}

Error ParsedSource::setSchedule(size_t product, StringRef schedule) {
  std::string error;
  ScheduleAttr attribute = parseSchedule(schedule, &context, error);
  if (!attribute)
    return badInput("{0}", error);
  ck::setSchedule(getProduct(product), attribute);
  return Error::success();
}

Error ParsedSource::compileWith(size_t product, StringRef schedule,
                                StringRef target, ckrt::Program &program) {
  llvm::SaveAndRestore quiet(isQuiet, true);
  ScheduleAttr earlier = getSchedule(getProduct(product));
  if (Error error = setSchedule(product, schedule))
    return error;
  Expected<std::string> object = compile(target, "");
  ck::setSchedule(getProduct(product), earlier);
  return object ? check(program.load(*object)) : object.takeError();
}

Expected<Reference>
ParsedSource::createReference(ValueRange values, ArrayRef<HostTensor> arguments,
                              StringRef target) {
  FailureOr<Reference> reference = Reference::create(
      function, values,
      llvm::map_to_vector<0>(
          arguments, [](const HostTensor &tensor) { return tensor.value; }),
      target);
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
    Expected<Reference> reference =
        createReference(value, arguments, /*target=*/"");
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

/// The function's argument that a kernel knows as `memory`, if it is one.
static BlockArgument getFunctionArgument(Value memory) {
  auto kernel = cast<tile::KernelOp>(memory.getParentBlock()->getParentOp());
  unsigned fromEnd = kernel.getBody()->getNumArguments() -
                     cast<BlockArgument>(memory).getArgNumber();
  auto argument = dyn_cast<BlockArgument>(
      kernel.getOperand(kernel.getNumOperands() - fromEnd));
  return argument && isa<func::FuncOp>(argument.getOwner()->getParentOp())
             ? argument
             : nullptr;
}

/// Random offsets, lengths and pages that mostly lie in their tensors.
static void calibrateSequences(const AttentionClauses &clauses,
                               MutableArrayRef<Input> inputs) {
  auto getInput = [&](Value value) {
    auto argument = dyn_cast_if_present<BlockArgument>(value);
    return argument ? &inputs[argument.getArgNumber()] : nullptr;
  };
  auto getExtent = [&](const AttentionClauses::Input &tensor, char letter) {
    size_t axis = tensor.term.find(letter);
    Input *input = getInput(tensor.value);
    return input
               ? input->layout.shape[axis]
               : std::max<int64_t>(
                     cast<ShapedType>(tensor.value.getType()).getDimSize(axis),
                     1);
  };
  auto draw = [&](Value list, int64_t most, bool isSorted = false) {
    if (Input *input = getInput(list); input && input->isRandom) {
      input->low = 0;
      input->high = std::max<int64_t>(most, 0);
      input->isWhole = true;
      input->isSorted = isSorted;
    }
  };
  const AttentionLetters &letters = clauses.letters;
  int64_t queries = getExtent(clauses.query, letters.query),
          keys = getExtent(clauses.key, letters.key);
  if (clauses.pages.value) {
    draw(clauses.pages.value, getExtent(clauses.key, letters.page) - 1);
    keys *= getExtent(clauses.pages, letters.page);
  }
  for (auto [ranges, extent] :
       {std::pair(clauses.queries, queries), std::pair(clauses.keys, keys)}) {
    draw(ranges.offsets, extent, /*isSorted=*/true);
    draw(ranges.lengths, extent);
  }
}

/// The argument that `value` is, or is a view or an element of.
static Input *findInput(Value value, MutableArrayRef<Input> inputs) {
  while (isa_and_present<tensor::TensorDialect, arith::ArithDialect>(
             value.getDefiningOp() ? value.getDefiningOp()->getDialect()
                                   : nullptr) &&
         value.getDefiningOp()->getNumOperands() != 0)
    value = value.getDefiningOp()->getOperand(0);
  auto argument = dyn_cast<BlockArgument>(value);
  return argument ? &inputs[argument.getArgNumber()] : nullptr;
}

/// Random indices along an axis of `tensor`, and one outside at either end.
static void drawIndices(Value indices, Value tensor, size_t axis,
                        bool isDistinct, MutableArrayRef<Input> inputs) {
  Input *input = findInput(indices, inputs);
  int64_t extent = cast<ShapedType>(tensor.getType()).getDimSize(axis);
  if (auto argument = dyn_cast<BlockArgument>(tensor))
    extent = inputs[argument.getArgNumber()].layout.shape[axis];
  if (!input || !input->isRandom || ckrt::isFloat(input->layout.type) ||
      extent < 1 || input->isDistinct)
    return;
  input->low = -1;
  input->high = extent;
  input->isWhole = true;
  input->isDistinct = isDistinct;
}

static void calibrateIndexing(Operation *op, MutableArrayRef<Input> inputs) {
  TypeSwitch<Operation *>(op)
      .Case<GatherOp, ScatterOp>([&](auto access) {
        std::string term = Terms::parse(access.getLayout())->operands[0];
        for (auto [index, letter] :
             llvm::zip_equal(access.getIndices(), access.getIndexedLetters()))
          drawIndices(index, op->getOperand(0), term.find(letter),
                      isa<ScatterOp>(op), inputs);
      })
      .Case([&](tensor::GatherOp gather) {
        drawIndices(gather.getIndices(), gather.getSource(),
                    gather.getGatherDims()[0], false, inputs);
      })
      .Case([&](tensor::ScatterOp scatter) {
        drawIndices(scatter.getIndices(), scatter.getDest(),
                    scatter.getScatterDims()[0], true, inputs);
      })
      .Case([&](ExpertsOp layer) {
        drawIndices(layer.getIds(), layer.getW1(), 0, false, inputs);
      })
      .Case([&](GroupOp group) {
        drawIndices(group.getKeys(), group.getSizes(), 0, false, inputs);
      })
      .Case<AttentionOp, AttentionBwdOp>([&](Operation *) {
        calibrateSequences(AttentionClauses(op), inputs);
      });
}

void ParsedSource::calibrateIndices(MutableArrayRef<Input> inputs) {
  for (Operation &op : function.front())
    calibrateIndexing(&op, inputs);
  function.walk([&](tile::AccessOpInterface op) {
    for (auto [axis, entry] : llvm::enumerate(op.getPosition())) {
      Operation *source = entry.getDefiningOp();
      while (isa_and_present<CastOpInterface, tile::TransposeOp>(source))
        source = source->getOperand(0).getDefiningOp();
      auto load = dyn_cast_if_present<tile::AccessOpInterface>(source);
      BlockArgument indices =
          load ? getFunctionArgument(load.getMemory()) : nullptr;
      if (!indices || !getElementTypeOrSelf(indices).isInteger())
        continue;
      int64_t extent =
          cast<ShapedType>(op.getMemory().getType()).getDimSize(axis);
      if (BlockArgument indexed = getFunctionArgument(op.getMemory()))
        extent = inputs[indexed.getArgNumber()].layout.shape[axis];
      Input &input = inputs[indices.getArgNumber()];
      if (!input.isRandom || extent < 1 || input.isDistinct ||
          input.layout.type == CKTypeI1)
        continue;
      // One index lies outside at either end.
      input.low = -1;
      input.high = extent;
      input.isWhole = true;
      input.isDistinct = op->getNumResults() == 0 && !op->getAttr("atomic");
    }
  });
}

void ParsedSource::drawWholeNumbers(MutableArrayRef<Input> inputs) {
  for (auto [input, argument] : llvm::zip(inputs, function.getArguments())) {
    CKType type = input.layout.type;
    if (!ckrt::isFloat(type) || type == CKTypeF8E8M0FNU ||
        ckrt::isHalfByte(type))
      continue;
    auto isFirstOperandOf = [&](auto isWanted) {
      return llvm::any_of(argument.getUses(), [&](OpOperand &use) {
        return use.getOperandNumber() == 0 && isWanted(use.getOwner());
      });
    };
    // The powers in a softmax are then 1 or 0.
    if (isFirstOperandOf(llvm::IsaPred<SoftmaxOp>))
      input.drawFrom({0, -224});
    // A query then takes its result from few keys, and misses any of them.
    else if (isFirstOperandOf(llvm::IsaPred<AttentionOp>))
      input.drawFrom({-8, -4, 4, 8});
    // Every activation of these is a whole number.
    else if (isFirstOperandOf(llvm::IsaPred<ActivationOp>))
      input.drawFrom({-224, 16, 32});
    else if (ckrt::isScalar(input.layout))
      input.drawFrom({1});
    else
      input.drawFrom({-2, -1, 1, 2});
  }
}
