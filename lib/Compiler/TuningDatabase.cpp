//===- TuningDatabase.cpp - The schedules that tuning found ---------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Compiler/TuningDatabase.h"

#include "CK/Dialect/CK/IR/Attention.h"
#include "CK/Dialect/CK/IR/CK.h"
#include "CK/Dialect/Tile/IR/Tile.h"
#include "CK/Support/InputFiles.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Threading.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;
using namespace mlir::ck;
namespace json = llvm::json;

constexpr int64_t kVersion = 1;
constexpr StringLiteral kFormat = "ck-mlir tuning database";

/// The type, and the strides if the caller chooses them.
static void printTensor(raw_ostream &os, Value tensor) {
  os << tensor.getType();
  if (auto argument = dyn_cast<BlockArgument>(tensor))
    if (auto function =
            dyn_cast<FunctionOpInterface>(argument.getOwner()->getParentOp()))
      if (Attribute layout = function.getArgAttr(argument.getArgNumber(),
                                                 CKDialect::kLayoutAttrName))
        os << ' ' << layout;
}

SmallVector<Operation *> ck::getTunableOps(Operation *root) {
  SmallVector<Operation *> ops;
  root->walk([&](Operation *op) {
    if (isa<ProductOpInterface, AttentionOp, AttentionBwdOp, tile::KernelOp>(
            op))
      ops.push_back(op);
  });
  return ops;
}

/// A digest stands for the op's text, which has no names or locations.
static std::string getKey(Operation *op, ValueRange inputs) {
  std::string text, key;
  llvm::raw_string_ostream body(text), os(key);
  OwningOpRef<Operation *> copy = op->clone();
  Block arguments;
  for (OpOperand &operand : (*copy)->getOpOperands())
    operand.set(arguments.addArgument(operand.get().getType(), op->getLoc()));
  (*copy)->print(body,
                 OpPrintingFlags().assumeVerified().enableDebugInfo(false));
  copy = nullptr;
  os << op->getName() << ' '
     << llvm::format_hex_no_prefix(llvm::xxh3_64bits(text), 16) << " : ";
  llvm::interleaveComma(inputs, os,
                        [&](Value input) { printTensor(os, input); });
  os << " -> ";
  llvm::interleaveComma(op->getResultTypes(), os);
  return key;
}

static std::string getKey(ProductOpInterface op) {
  std::string key;
  llvm::raw_string_ostream os(key);
  os << op->getName() << ' ' << op.getLayout();
  if (auto conv = dyn_cast<ConvOpInterface>(op.getOperation())) {
    ConvGeometry geometry = conv.getGeometry();
    for (auto [name, values] : {std::pair("strides", &geometry.strides),
                                std::pair("dilations", &geometry.dilations),
                                std::pair("pad_begin", &geometry.padBegin),
                                std::pair("pad_end", &geometry.padEnd)}) {
      os << ' ' << name << " [";
      llvm::interleaveComma(*values, os, [&](OpFoldResult value) {
        std::optional<int64_t> number = getConstantIntValue(value);
        os << (number ? std::to_string(*number) : "?");
      });
      os << ']';
    }
  }
  if (ArrayAttr compute = op.getComputeAttr())
    os << " compute " << compute;
  if (!op.getZeroPoints().empty())
    os << " zero_points";
  if (ScheduleAttr fixed = op.getScheduleAttr())
    os << ' ' << fixed;
  os << " : ";
  printTensor(os, op.getLhs());
  os << ", ";
  printTensor(os, op.getRhs());
  os << " -> " << op.getResult().getType();

  // The ops that follow it one by one stand for its epilogue.
  for (Value value = op.getResult(); value.hasOneUse();) {
    Operation *user = *value.user_begin();
    if (user->getNumResults() != 1 || isa<ProductOpInterface>(user))
      break;
    os << ", " << user->getName();
    if (auto activation = dyn_cast<ActivationOp>(user))
      os << ' ' << stringifyActivationKind(activation.getKind());
    value = user->getResult(0);
  }
  return key;
}

ScheduleAttr ck::parseSchedule(StringRef text, MLIRContext *context,
                               std::string &error) {
  if (llvm::Error excess = checkParserLimits(text)) {
    error = toString(std::move(excess));
    return nullptr;
  }
  error = "it is not a '#ck.schedule'";
  ScopedDiagnosticHandler handler(
      context, [&, thread = llvm::get_threadid()](Diagnostic &diagnostic) {
        if (llvm::get_threadid() != thread)
          return failure();
        error = diagnostic.str();
        return success();
      });
  // The parser prints what is wrong, unless the text is in a module.
  OwningOpRef<ModuleOp> holder = parseSourceString<ModuleOp>(
      ("module attributes {schedule.of = " + text + "} {}").str(), context);
  return holder ? holder.get()->getAttrOfType<ScheduleAttr>("schedule.of")
                : nullptr;
}

std::string ck::getTuningKey(Operation *op) {
  if (auto product = dyn_cast<ProductOpInterface>(op))
    return getKey(product);
  auto kernel = dyn_cast<tile::KernelOp>(op);
  return getKey(op, kernel ? kernel.getInputs() : op->getOperands());
}

ScheduleAttr ck::getSchedule(Operation *op) {
  return op->getAttrOfType<ScheduleAttr>("schedule");
}

void ck::setSchedule(Operation *op, ScheduleAttr schedule) {
  op->setInherentAttr(StringAttr::get(op->getContext(), "schedule"), schedule);
}

static std::pair<std::string, std::string> getPlace(StringRef target,
                                                    StringRef key) {
  return {target.split(':').first.str(), key.str()};
}

static TuningDatabase::Winner getWinner(const json::Object &entry) {
  return {entry.getString("schedule")->str(),
          entry.getNumber("seconds").value_or(0),
          entry.getString("timing") == "measured"};
}

/// A number that overflows would be written back as `inf`, which is no JSON.
static bool isFinite(const json::Value &value) {
  if (const json::Array *array = value.getAsArray())
    return llvm::all_of(*array, isFinite);
  if (const json::Object *object = value.getAsObject())
    return llvm::all_of(llvm::make_second_range(*object), isFinite);
  return std::isfinite(value.getAsNumber().value_or(0));
}

llvm::Error TuningDatabase::parse(StringRef text) {
  if (llvm::Error error = checkParserLimits(text))
    return error;
  if (text.trim().empty())
    return llvm::Error::success();
  llvm::Expected<json::Value> document = json::parse(text);
  if (!document)
    return llvm::createStringError("it is not JSON: " +
                                   toString(document.takeError()));
  const json::Object *root = document->getAsObject();
  if (!root || root->getString("format") != kFormat)
    return llvm::createStringError("its 'format' is not '" + kFormat + "'");
  int64_t version = root->getInteger("version").value_or(0);
  if (version > kVersion)
    return llvm::createStringError(llvm::formatv(
        "it has version {0}, from a later release; this one reads up to {1}",
        version, kVersion));
  const json::Array *list = root->getArray("entries");
  if (version < 1 || !list)
    return llvm::createStringError("it needs a 'version' and 'entries'");

  for (auto [i, value] : llvm::enumerate(*list)) {
    const json::Object *entry = value.getAsObject();
    for (StringRef name : {"target", "product", "schedule"})
      if (!entry || !entry->getString(name))
        return llvm::createStringError(
            llvm::formatv("entry {0} needs the text '{1}'", i + 1, name));
    if (!isFinite(value))
      return llvm::createStringError(
          llvm::formatv("entry {0} has a number that is too large", i + 1));
    auto [place, isNew] = entries.try_emplace(
        getPlace(*entry->getString("target"), *entry->getString("product")),
        *entry);
    if (!isNew &&
        (getWinner(*entry).isMeasured || !getWinner(place->second).isMeasured))
      place->second = *entry;
  }
  return llvm::Error::success();
}

llvm::Expected<TuningDatabase> TuningDatabase::read(StringRef path) {
  TuningDatabase database;
  auto file = llvm::MemoryBuffer::getFile(path);
  if (llvm::Error error = file ? database.parse(decodeText(**file)->getBuffer())
                               : llvm::errorCodeToError(file.getError()))
    return llvm::createStringError("cannot read the tuning database '" + path +
                                   "': " + toString(std::move(error)));
  return database;
}

void TuningDatabase::print(raw_ostream &os) const {
  json::OStream out(os, /*IndentSize=*/2);
  out.object([&] {
    out.attribute("format", kFormat);
    out.attribute("version", kVersion);
    out.attributeArray("entries", [&] {
      for (const json::Object &entry : llvm::make_second_range(entries))
        out.value(json::Object(entry));
    });
  });
  os << '\n';
}

std::optional<TuningDatabase::Winner>
TuningDatabase::lookup(StringRef target, StringRef key) const {
  auto found = entries.find(getPlace(target, key));
  if (found == entries.end())
    return std::nullopt;
  return getWinner(found->second);
}

bool TuningDatabase::add(StringRef target, StringRef key,
                         const Winner &winner) {
  std::optional<Winner> earlier = lookup(target, key);
  if (earlier && earlier->isMeasured && !winner.isMeasured)
    return false;
  auto place = getPlace(target, key);
  json::Object &entry = entries[place];
  entry["target"] = place.first;
  entry["product"] = place.second;
  entry["schedule"] = winner.schedule;
  entry["seconds"] = winner.seconds;
  entry["timing"] = winner.isMeasured ? "measured" : "modelled";
  return true;
}
