//===- MIOpenArguments.cpp - Read MIOpenDriver's commands -----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Problem.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::profiler;

namespace {
struct Flag {
  enum Use { Read, Ignored, OnlyDefault };
  char letter;
  StringLiteral name, otherwise;
  Use use = Read;
};
} // namespace

static constexpr Flag kFlags[] = {
    {'n', "batchsize", "100"},
    {'c', "in_channels", "3"},
    {'k', "out_channels", "32"},
    {'g', "group_count", "1"},
    {'_', "spatial_dim", "2"},
    {'!', "in_d", "32"},
    {'H', "in_h", "32"},
    {'W', "in_w", "32"},
    {'@', "fil_d", "3"},
    {'y', "fil_h", "3"},
    {'x', "fil_w", "3"},
    {'#', "conv_stride_d", "1"},
    {'u', "conv_stride_h", "1"},
    {'v', "conv_stride_w", "1"},
    {'^', "dilation_d", "1"},
    {'l', "dilation_h", "1"},
    {'j', "dilation_w", "1"},
    {'$', "pad_d", "0"},
    {'p', "pad_h", "0"},
    {'q', "pad_w", "0"},
    {'%', "trans_output_pad_d", "0"},
    {'Y', "trans_output_pad_h", "0"},
    {'X', "trans_output_pad_w", "0"},
    {'z', "pad_mode", "default"},
    {'m', "mode", "conv"},
    {'F', "forw", "0"},
    {'I', "in_layout", ""},
    {'f', "fil_layout", ""},
    {'O', "out_layout", ""},
    {'b', "bias", "0"},
    {'V', "verify", "1"},
    {'t', "time", "0"},
    {'i', "iter", "10"},
    {'w', "wall", "", Flag::Ignored},
    {'s', "search", "", Flag::Ignored},
    {'S', "solution", "", Flag::Ignored},
    {'P', "printconv", "", Flag::Ignored},
    {'C', "verification_cache", "", Flag::Ignored},
    {'G', "gpualloc", "", Flag::Ignored},
    {'r', "pad_val", "0", Flag::OnlyDefault},
    {'o', "dump_output", "0", Flag::OnlyDefault},
    {'d', "in_data", "", Flag::OnlyDefault},
    {'e', "weights", "", Flag::OnlyDefault},
    {'a', "in_bias", "", Flag::OnlyDefault},
    {'D', "dout_data", "", Flag::OnlyDefault},
    {'Z', "tensor_vect", "0", Flag::OnlyDefault},
    {'L', "vector_length", "1", Flag::OnlyDefault},
    {'U', "in_cast_type", "", Flag::OnlyDefault},
    {'R', "wei_cast_type", "", Flag::OnlyDefault},
    {'T', "out_cast_type", "", Flag::OnlyDefault}};

namespace {
class Parser {
public:
  Expected<Problems> parse(ArrayRef<StringRef> words);

private:
  Error readFlags(ArrayRef<StringRef> words);
  Error readGeometry();
  Error readLayouts();
  /// For `Problem::statistics`, in two dimensions.
  std::string describe(StringRef direction);
  Error readNumber(StringRef name, int64_t least, int64_t &number) {
    if (Error error = parseNumber(values[name], "--" + name.str(), least)
                          .moveInto(number))
      return error;
    return number <= INT32_MAX
               ? Error::success()
               : badInput("--{0} is above the limit of {1}", name, INT32_MAX);
  }
  bool isTransposed() { return values["mode"] == "trans"; }

  /// In lower case.
  llvm::StringMap<std::string> values;
  Problem problem;
};
} // namespace

Error Parser::readFlags(ArrayRef<StringRef> words) {
  for (; !words.empty(); words = words.drop_front(2)) {
    const Flag *flag = llvm::find_if(kFlags, [&](const Flag &known) {
      return words[0] == std::string{'-', known.letter} ||
             words[0].lower() == "--" + known.name.str();
    });
    if (flag == std::end(kFlags))
      return badInput("'{0}' is no flag of MIOpenDriver's convolutions",
                      words[0]);
    if (words.size() < 2)
      return badInput("{0} needs a value", words[0]);
    std::string value = words[1].lower();
    if (flag->use == Flag::OnlyDefault && value != flag->otherwise)
      return badInput("--{0} {1} is not supported", flag->name, words[1]);
    if (auto [given, isNew] = values.try_emplace(flag->name, value);
        given->second != value)
      return badInput("--{0} is both {1} and {2}", flag->name, given->second,
                      value);
  }
  for (const Flag &flag : kFlags)
    values.try_emplace(flag.name, flag.otherwise);
  if (!llvm::is_contained({"conv", "trans"}, values["mode"]))
    return badInput("--mode must be conv or trans, but is '{0}'",
                    values["mode"]);
  if (!llvm::is_contained({"default", "same", "valid"}, values["pad_mode"]))
    return badInput("--pad_mode must be default, same or valid, but is '{0}'",
                    values["pad_mode"]);
  return Error::success();
}

Error Parser::readGeometry() {
  int64_t rank = 0;
  if (Error error = readNumber("spatial_dim", 2, rank))
    return error;
  if (rank > 3)
    return badInput("--spatial_dim must be 2 or 3, but is {0}", rank);
  Problem::Sizes extra;
  for (auto [prefix, list] :
       {std::pair("in_", &problem.input), std::pair("fil_", &problem.filter),
        std::pair("conv_stride_", &problem.strides),
        std::pair("dilation_", &problem.dilations),
        std::pair("pad_", &problem.padBegin),
        std::pair("trans_output_pad_", &extra)})
    for (char axis : StringRef("dhw").take_back(rank))
      if (Error error = readNumber(std::string(prefix) + axis,
                                   !StringRef(prefix).contains("pad"),
                                   list->emplace_back()))
        return error;

  auto areOnes = [](ArrayRef<int64_t> list) {
    return llvm::count(list, 1) == std::ssize(list);
  };
  bool replacesPads = !isTransposed() && values["pad_mode"] != "default" &&
                      (areOnes(problem.dilations) || areOnes(problem.filter));
  for (auto [size, taps, stride, dilation, pad, more] :
       llvm::zip(problem.input, problem.filter, problem.strides,
                 problem.dilations, problem.padBegin, extra)) {
    if (replacesPads)
      pad = values["pad_mode"] == "valid"
                ? 0
                : std::max<int64_t>(taps - ((size - 1) % stride + 1), 0) / 2;
    if (!isTransposed())
      continue;
    // It is the gradient of the convolution whose input is its output.
    if (more >= stride)
      return badInput("an output padding of {0} needs a stride above it", more);
    size = stride * (size - 1) + dilation * (taps - 1) + 1 - 2 * pad + more;
    if (size < 1)
      return badInput("the padding leaves no output");
  }
  problem.padEnd = problem.padBegin;

  for (auto [letter, name] :
       {std::pair('n', "batchsize"), std::pair('g', "group_count"),
        std::pair(isTransposed() ? 'k' : 'c', "in_channels"),
        std::pair(isTransposed() ? 'c' : 'k', "out_channels")}) {
    int64_t &extent = problem.extents[letter];
    if (Error error = readNumber(name, 1, extent))
      return error;
    int64_t groups = letter == 'c' || letter == 'k' ? problem.extents['g'] : 1;
    if (extent % groups)
      return badInput("--group_count {0} does not divide --{1} {2}", groups,
                      name, extent);
    extent /= groups;
  }
  return Error::success();
}

Error Parser::readLayouts() {
  std::string usual = problem.input.size() == 2 ? "nchw" : "ncdhw";
  std::array<StringRef, 3> flags = {"in_layout", "fil_layout", "out_layout"};
  if (isTransposed())
    std::swap(flags[0], flags[2]);
  // What N, C, D, H and W stand for in each tensor.
  constexpr StringLiteral kLetters[3][5] = {{"n", "gc", "d", "h", "w"},
                                            {"gk", "c", "z", "y", "x"},
                                            {"n", "gk", "d", "h", "w"}};
  for (auto [term, flag, letters] : llvm::zip(problem.terms, flags, kLetters)) {
    const std::string &layout = values[flag].empty() ? usual : values[flag];
    if (!std::ranges::is_permutation(layout, usual))
      return badInput("--{0} must be an order of {1}, but is '{2}'", flag,
                      StringRef(usual).upper(), StringRef(layout).upper());
    for (char letter : layout)
      term += letters[StringRef("ncdhw").find(letter)];
  }
  return Error::success();
}

std::string Parser::describe(StringRef direction) {
  const Problem::Sizes &image = isTransposed() ? problem.input : problem.output;
  auto countChannels = [&](bool ofInput) {
    return problem.extents['g'] *
           problem.extents[ofInput == isTransposed() ? 'k' : 'c'];
  };
  return llvm::formatv("{0}-conv{1}x{2}u{3}, {4}, {5}, {6}, {7}, {1}, {2}, {8}",
                       direction, problem.filter[0], problem.filter[1],
                       problem.strides[0], problem.extents['n'],
                       countChannels(/*ofInput=*/true), image[0], image[1],
                       countChannels(/*ofInput=*/false));
}

Expected<Problems> Parser::parse(ArrayRef<StringRef> words) {
  StringRef type = llvm::StringSwitch<StringRef>(words.front())
                       .CaseLower("conv", "f32")
                       .CaseLower("convfp16", "f16")
                       .CaseLower("convbfp16", "bf16")
                       .CaseLower("convint8", "i8")
                       .Default("");
  if (type.empty())
    return badInput("'{0}' is none of conv, convfp16, convbfp16 and convint8",
                    words.front());
  if (Error error = readFlags(words.drop_front()))
    return error;
  for (auto step : {&Parser::readGeometry, &Parser::readLayouts})
    if (Error error = (this->*step)())
      return error;
  if (Error error = problem.complete())
    return error;

  int64_t directions = 0, bias = 0, verify = 0, time = 0;
  for (auto [name, number] :
       {std::pair("forw", &directions), std::pair("bias", &bias),
        std::pair("verify", &verify), std::pair("time", &time),
        std::pair("iter", &problem.calls)})
    if (Error error = readNumber(name, number == &problem.calls, *number))
      return error;
  if (directions > 7)
    return badInput("--forw must be 0 to 7, but is {0}", directions);
  problem.style = Style::MIOpen;
  problem.verifies = verify;
  problem.isTimed = time;

  std::array<Kind, 3> ops = {Kind::Forward, Kind::BackwardData,
                             Kind::BackwardWeight};
  if (isTransposed())
    std::swap(ops[0], ops[1]);
  const char *const titles[] = {"Forward", "Backward Data", "Backward Weights"};
  const char *const abbreviations[] = {"fwd", "bwdd", "bwdw"};
  Problems problems;
  for (auto [bit, op] : llvm::enumerate(ops)) {
    if (directions && !(directions >> bit & 1))
      continue;
    Problem &added = problems.emplace_back(problem);
    added.op = op;
    added.name = titles[bit];
    if (problem.input.size() == 2)
      added.statistics = describe(abbreviations[bit]);
    added.hasBias = bias && bit == 0;
    added.types.fill(type.str());
    if (type == "i8")
      added.types[added.getRoles()[2]] = "i32";
  }
  return problems;
}

Expected<Problems> profiler::parseMIOpenDriver(ArrayRef<StringRef> words) {
  return Parser().parse(words);
}
