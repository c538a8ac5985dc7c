//===- CkProfilerArguments.cpp - Read ckProfiler's commands ---------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Commands.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::profiler;

namespace {
struct Command {
  StringLiteral name;
  Kind op;
  Style style;
  /// The names of its arguments, in order.
  StringLiteral arguments;
  /// By code: the three tensors' types, and those that it multiplies as.
  StringLiteral types;
  /// By code, for a convolution.
  StringLiteral layouts = "";
  /// The splits that it tries when it is given none.
  StringLiteral splits = "1 2 4 8 16 32 64 128";
};
} // namespace

#define CK_COMMON "type layout verify init log time "
#define CK_GNHWC "gndhwc,gkzyxc,gndhwk "
#define CK_NHWGC "ndhwgc,gkzyxc,ndhwgk "
#define CK_NGCHW "ngcdhw,gkzyxc,ngkdhw ngcdhw,gkczyx,ngkdhw"

// Arguments in brackets may be left out together.
static constexpr Command kCommands[] = {
    {"gemm", Kind::Gemm, Style::Gemm,
     CK_COMMON "M N K StrideA StrideB StrideC [warmup iters]",
     "f32 f16 bf16 i8 fp8"},
    {"gemm_splitk", Kind::Gemm, Style::SplitGemm,
     CK_COMMON "M N K StrideA StrideB StrideC KBatch [warmup iters]",
     "f32 f16 bf16 i8 fp8,f16,f16 f16,fp8,f16 f16:fp8", "",
     "1 2 4 8 12 16 19 20 32 38"},
    {"gemm_universal", Kind::Gemm, Style::SplitGemm,
     CK_COMMON "M N K StrideA StrideB StrideC KBatch [warmup iters rotating]",
     "f32 f16 bf16 i8 fp8,f16,f16 f16,fp8,f16 f16:fp8 fp8,fp8,bf16 f16,i4,f16 "
     "bf16,i4,bf16",
     "", "1 2 4 8 16 19 32 38"},
    {"batched_gemm", Kind::Gemm, Style::BatchedGemm,
     CK_COMMON "M N K StrideA StrideB StrideC BatchStrideA BatchStrideB "
               "BatchStrideC BatchCount",
     "f32 f16 bf16 i8"},
    {"conv_fwd", Kind::Forward, Style::Conv, CK_COMMON "CONV",
     "f32 f16 bf16 i8", "gncdhw,gkczyx,gnkdhw " CK_GNHWC},
    {"grouped_conv_fwd", Kind::Forward, Style::Conv,
     "type layout index verify init log time CONV",
     "f32 f16 bf16 i8 fp8 bf8,bf8,fp8 fp8,bf8,fp8 bf8,fp8,fp8 f32:tf32",
     CK_GNHWC CK_NHWGC CK_NGCHW},
    {"grouped_conv_bwd_data", Kind::BackwardData, Style::SplitConv,
     CK_COMMON "CONV [SplitK]", "f32 f16 bf16 f32:tf32",
     CK_GNHWC CK_NHWGC CK_NGCHW},
    {"grouped_conv_bwd_weight", Kind::BackwardWeight, Style::SplitConv,
     CK_COMMON "CONV SplitK",
     "f32 f16 bf16,f32,bf16 f16:bf8,fp8 i8 bf16 f32:tf32",
     "gncdhw,gkczyx,gnkdhw " CK_GNHWC CK_NHWGC CK_NGCHW}};

static const Command *findCommand(StringRef word) {
  const Command *found = llvm::find_if(kCommands, [&](const Command &op) {
    return word.equals_insensitive(op.name);
  });
  return found == std::end(kCommands) ? nullptr : found;
}

bool profiler::isCkProfilerOperation(StringRef word) {
  return findCommand(word);
}

std::string profiler::listCkProfilerOperations() {
  return llvm::join(
      llvm::map_range(kCommands,
                      [](const Command &op) -> StringRef { return op.name; }),
      ", ");
}

static SmallVector<StringRef> splitList(StringRef text, StringRef separators) {
  SmallVector<StringRef> items;
  llvm::SplitString(text, items, separators);
  return items;
}

namespace {
class Parser {
public:
  explicit Parser(const Command &command) : command(command) {}

  Expected<Problem> parse(ArrayRef<StringRef> words);

private:
  Error readValues(ArrayRef<StringRef> words);
  Error setTypes();
  Error setGemm();
  Error setConv();
  Error setRunning();
  Error checkCode(StringRef name, int64_t count) const;
  int64_t get(StringRef name, int64_t otherwise = 0) const {
    return values.contains(name) ? values.at(name).front() : otherwise;
  }

  const Command &command;
  llvm::StringMap<Problem::Sizes> values;
  Problem problem;
};
} // namespace

Error Parser::readValues(ArrayRef<StringRef> words) {
  SmallVector<StringRef> names;
  size_t optional = splitList(command.arguments.split('[').second, " ").size();
  for (StringRef name : splitList(command.arguments, " []")) {
    if (name != "CONV") {
      names.push_back(name);
      continue;
    }
    int rank = 0;
    if (words.size() <= names.size() ||
        words[names.size()].getAsInteger(10, rank) || rank < 1 || rank > 3)
      return badInput("argument {0} of {1} must be the rank: 1, 2 or 3. Its "
                      "arguments are: {2}",
                      names.size() + 1, command.name, command.arguments);
    names.append({"rank", "G", "N", "K", "C"});
    for (StringRef list :
         {"filter", "input", "stride", "dilation", "pad_begin", "pad_end"})
      names.append(rank, list);
  }
  if (words.size() != names.size() && words.size() != names.size() - optional)
    return badInput("{0} takes {1} arguments{2}, but has {3}: {4}",
                    command.name, names.size(),
                    optional ? " or " + std::to_string(names.size() - optional)
                             : "",
                    words.size(), llvm::join(names, " "));

  for (auto [name, word] : llvm::zip(names, words)) {
    bool isSplit = name == "KBatch" || name == "SplitK";
    bool mayBeZero =
        name.starts_with("pad_") ||
        llvm::is_contained({"type", "layout", "index", "warmup", "rotating"},
                           name);
    bool mayBeNegative =
        isSplit || name.contains("Stride") ||
        llvm::is_contained({"verify", "init", "log", "time"}, name);
    int64_t least = mayBeNegative ? INT64_MIN : !mayBeZero;
    if (Error error =
            parseNumber(isSplit && word.equals_insensitive("all") ? "0" : word,
                        name, least)
                .moveInto(values[name].emplace_back()))
      return error;
  }
  return Error::success();
}

Error Parser::checkCode(StringRef name, int64_t count) const {
  if (get(name) < count)
    return Error::success();
  return badInput("{0} of {1} must be 0 to {2}, but is {3}", name, command.name,
                  count - 1, get(name));
}

Error Parser::setTypes() {
  SmallVector<StringRef> codes = splitList(command.types, " ");
  if (Error error = checkCode("type", codes.size()))
    return error;
  auto [stored, computed] = codes[get("type")].split(':');
  SmallVector<StringRef> types = splitList(stored, ",");
  for (auto [i, type] : llvm::enumerate(problem.types))
    type = types[i % types.size()];
  for (StringRef type : splitList(computed, ","))
    problem.compute.emplace_back(type);
  return Error::success();
}

Error Parser::setGemm() {
  if (Error error = checkCode("layout", 4))
    return error;
  bool isBatched = values.contains("BatchCount");
  problem.setGemmLayouts(get("layout") < 2, get("layout") % 2 == 0, isBatched);
  problem.extents = {{'b', get("BatchCount")},
                     {'m', get("M")},
                     {'n', get("N")},
                     {'k', get("K")}};
  for (auto [tensor, letter] : llvm::enumerate(StringRef("ABC"))) {
    Problem::Sizes shape = problem.getShape(tensor);
    int64_t rows = shape[isBatched], columns = shape.back(), span = 0;
    int64_t row = get(std::string("Stride") + letter);
    int64_t batch = get(std::string("BatchStride") + letter, -1);
    if (row < 0 && batch < 0)
      continue;
    row = row < 0 ? columns : row;
    if (llvm::MulOverflow(rows, row, span))
      return badInput("Stride{0} is too large", letter);
    if (isBatched)
      problem.tensorStrides[tensor].push_back(batch < 0 ? span : batch);
    problem.tensorStrides[tensor].append({row, 1});
  }
  return Error::success();
}

Error Parser::setConv() {
  SmallVector<StringRef> layouts = splitList(command.layouts, " ");
  if (Error error = checkCode("layout", layouts.size()))
    return error;
  problem.extents = {
      {'g', get("G")}, {'n', get("N")}, {'k', get("K")}, {'c', get("C")}};
  problem.filter = values["filter"];
  problem.input = values["input"];
  problem.strides = values["stride"];
  problem.dilations = values["dilation"];
  problem.padBegin = values["pad_begin"];
  problem.padEnd = values["pad_end"];
  problem.setConvLayouts(layouts[get("layout")]);
  return Error::success();
}

Error Parser::setRunning() {
  if (Error error = checkCode("index", 2))
    return error;
  if (get("rotating"))
    problem.ignored.push_back("rotating " + std::to_string(get("rotating")));
  // ckProfiler takes any number but 0 for true, and any other init for
  // decimals.
  problem.verifies = get("verify");
  problem.logs = get("log");
  problem.isTimed = get("time");
  bool isPlain = command.style == Style::Gemm;
  bool isSplit = command.style == Style::SplitGemm;
  problem.warmUps = get("warmup", isPlain || isSplit ? 1 : problem.warmUps);
  problem.calls = get("iters", isPlain || isSplit ? 10 : problem.calls);

  if (get("init") == 0)
    problem.data.fill({1, 1, true});
  else if (get("init") == 1)
    problem.data.fill(isSplit ? Data{-1, 1, true}
                              : Data{-5, isPlain ? 5.0 : 4.0, true});
  else if (!isPlain)
    problem.data = {Data{0, 1}, Data{-0.5, 0.5}};

  int64_t split = get(isSplit ? "KBatch" : "SplitK");
  if (command.style == Style::SplitConv && !values.contains("SplitK"))
    problem.style = Style::Conv;
  else if (split > 0)
    problem.splits = {split};
  else if (isSplit || (command.style == Style::SplitConv &&
                       (split != -1 || command.op != Kind::BackwardWeight)))
    problem.splits = llvm::map_to_vector<3>(
        splitList(command.splits, " "), [](StringRef word) {
          return llvm::cantFail(parseNumber(word, "", 1));
        });
  return Error::success();
}

Expected<Problem> Parser::parse(ArrayRef<StringRef> words) {
  problem.op = command.op;
  problem.style = command.style;
  if (Error error = readValues(words))
    return error;
  for (auto step :
       {&Parser::setTypes,
        problem.op == Kind::Gemm ? &Parser::setGemm : &Parser::setConv,
        &Parser::setRunning})
    if (Error error = (this->*step)())
      return error;
  if (Error error = problem.complete())
    return error;
  return problem;
}

Expected<Problems> profiler::parseCkProfiler(ArrayRef<StringRef> words) {
  const Command *command = findCommand(words.front());
  if (!command)
    return badInput("ckProfiler's '{0}' is not supported. Only {1} are",
                    words.front(), listCkProfilerOperations());
  Expected<Problem> problem = Parser(*command).parse(words.drop_front());
  if (!problem)
    return problem.takeError();
  return Problems{*problem};
}
