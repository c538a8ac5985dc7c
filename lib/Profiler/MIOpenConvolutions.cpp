//===- MIOpenConvolutions.cpp - Read MIOpenDriver's conv and CBAInfer -----===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Commands.h"
#include "Flags.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::profiler;

static constexpr Flag kConvFlags[] = {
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

// MIOpen logs a fusion with the flags of its convolution, so those follow
// these.
static constexpr Flag kFusionFlags[] = {{'F', "fusion_mode", "0"},
                                        {'n', "batchsize", "32"},
                                        {'m', "activMode", "3"},
                                        {'M', "bnMode", "0"},
                                        {'A', "alpha", "1"},
                                        {'B', "beta", "0"},
                                        {'G', "gamma", "1"},
                                        {'i', "iter", "1"},
                                        {'D', "dot_graph", "", Flag::Ignored},
                                        {0, "forw", "1", Flag::OnlyDefault},
                                        {0, "mode", "conv", Flag::OnlyDefault},
                                        {'b', "bias", "0", Flag::OnlyDefault}};

/// By `--fusion_mode`: convolution, bias, normalization and activation.
static constexpr StringLiteral kFusions[] = {"cbna", "cna", "na", "cn",
                                             "cba",  "ca",  "cb"};

/// By `--activMode`, as steps of an epilogue, with fields for alpha, beta and
/// gamma.
static constexpr StringLiteral kActivations[] = {
    "",
    "sigmoid",
    "x {0} mul tanh {1} mul",
    "relu",
    "x 0.0 max 0.0 x abs sub exp log1p add",
    "x abs",
    "x {1} mul {0} add {2} pow",
    "x 0.0 max {0} min",
    "x 0.0 max x 0.0 min {0} mul add",
    "x 0.0 max x 0.0 min expm1 {0} mul add"};

static bool isTransposed(Flags &flags) {
  return flags.choose("mode", {"conv", "trans"});
}

static void readGeometry(Flags &flags, Problem &problem) {
  int64_t rank = flags.getNumber("spatial_dim", 2, 3);
  Problem::Sizes extra;
  for (auto [prefix, list] :
       {std::pair("in_", &problem.input), std::pair("fil_", &problem.filter),
        std::pair("conv_stride_", &problem.strides),
        std::pair("dilation_", &problem.dilations),
        std::pair("pad_", &problem.padBegin),
        std::pair("trans_output_pad_", &extra)})
    for (char axis : StringRef("dhw").take_back(rank))
      list->push_back(flags.getNumber(std::string(prefix) + axis,
                                      !StringRef(prefix).contains("pad")));

  auto areOnes = [](ArrayRef<int64_t> list) {
    return llvm::count(list, 1) == std::ssize(list);
  };
  bool replacesPads = flags.choose("pad_mode", {"default", "same", "valid"}) &&
                      !isTransposed(flags) &&
                      (areOnes(problem.dilations) || areOnes(problem.filter));
  for (auto [size, taps, stride, dilation, pad, more] :
       llvm::zip(problem.input, problem.filter, problem.strides,
                 problem.dilations, problem.padBegin, extra)) {
    if (replacesPads)
      pad = flags.get("pad_mode") == "valid"
                ? 0
                : std::max<int64_t>(taps - ((size - 1) % stride + 1), 0) / 2;
    if (!isTransposed(flags))
      continue;
    // It is the gradient of the convolution whose input is its output.
    if (more >= stride)
      flags.fail("an output padding of {0} needs a stride above it", more);
    size = stride * (size - 1) + dilation * (taps - 1) + 1 - 2 * pad + more;
    if (size < 1)
      flags.fail("the padding leaves no output");
  }
  problem.padEnd = problem.padBegin;
}

static void readChannels(Flags &flags, Problem &problem) {
  int64_t groups = flags.getNumber("group_count", 1);
  problem.extents = {{'n', flags.getNumber("batchsize", 1)}, {'g', groups}};
  for (auto [letter, name] :
       {std::pair(isTransposed(flags) ? 'k' : 'c', "in_channels"),
        std::pair(isTransposed(flags) ? 'c' : 'k', "out_channels")}) {
    int64_t channels = flags.getNumber(name, 1);
    if (channels % groups)
      flags.fail("--group_count {0} does not divide --{1} {2}", groups, name,
                 channels);
    problem.extents[letter] = channels / groups;
  }
}

static void readLayouts(Flags &flags, Problem &problem) {
  StringRef usual = problem.input.size() == 2 ? "nchw" : "ncdhw";
  std::array<StringRef, 3> names = {"in_layout", "fil_layout", "out_layout"};
  if (isTransposed(flags))
    std::swap(names[0], names[2]);
  // What N, C, D, H and W stand for in each tensor.
  constexpr StringLiteral kLetters[3][5] = {{"n", "gc", "d", "h", "w"},
                                            {"gk", "c", "z", "y", "x"},
                                            {"n", "gk", "d", "h", "w"}};
  for (auto [term, name, letters] : llvm::zip(problem.terms, names, kLetters)) {
    StringRef layout = flags.isGiven(name) ? flags.get(name) : usual;
    if (!std::ranges::is_permutation(layout, usual))
      return flags.fail("--{0} must be an order of {1}, but is '{2}'", name,
                        usual.upper(), layout.upper());
    for (char letter : layout)
      term += letters[StringRef("ncdhw").find(letter)];
  }
}

static Problem readConvolution(Flags &flags, StringRef type) {
  Problem problem;
  problem.op = Kind::Forward;
  problem.style = Style::Conv;
  problem.types.fill(type.str());
  readGeometry(flags, problem);
  readChannels(flags, problem);
  readLayouts(flags, problem);
  flags.readDriverFlags(problem);
  return problem;
}

/// The result's term with only these letters.
static std::string selectLetters(const Problem &problem, StringRef letters) {
  std::string term = problem.terms[problem.getRoles()[2]];
  llvm::erase_if(term, [&](char letter) { return !letters.contains(letter); });
  return term;
}

static void addBias(Problem &problem) {
  problem.epilogueInputs.push_back({"bias", selectLetters(problem, "gkc"),
                                    problem.types[problem.getRoles()[2]]});
  problem.epilogue.push_back("x bias add");
}

/// For `Problem::statistics`, in two dimensions.
static std::string formatStatistics(const Problem &problem, bool isTransposed,
                                    StringRef direction) {
  const Problem::Sizes &image = isTransposed ? problem.input : problem.output;
  auto countChannels = [&](bool ofInput) {
    return problem.extents.at('g') *
           problem.extents.at(ofInput == isTransposed ? 'k' : 'c');
  };
  return llvm::formatv("{0}-conv{1}x{2}u{3}, {4}, {5}, {6}, {7}, {1}, {2}, {8}",
                       direction, problem.filter[0], problem.filter[1],
                       problem.strides[0], problem.extents.at('n'),
                       countChannels(/*ofInput=*/true), image[0], image[1],
                       countChannels(/*ofInput=*/false));
}

Expected<Problems> profiler::parseMIOpenConv(ArrayRef<StringRef> words,
                                             StringRef type) {
  Flags flags(words, {kConvFlags});
  Problem problem = readConvolution(flags, type);
  int64_t directions = flags.getNumber("forw", 0, 7);
  bool hasBias = flags.isSet("bias");
  if (Error error = flags.complete(problem))
    return error;

  std::array<Kind, 3> ops = {Kind::Forward, Kind::BackwardData,
                             Kind::BackwardWeight};
  if (isTransposed(flags))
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
    added.timeLine =
        "GPU Kernel Time " + added.name + " Conv. Elapsed: {0} ms (average)";
    if (problem.input.size() == 2)
      added.statistics =
          formatStatistics(problem, isTransposed(flags), abbreviations[bit]);
    if (type == "i8")
      added.types[added.getRoles()[2]] = "i32";
    if (hasBias && bit == 0)
      addBias(added);
  }
  return problems;
}

/// Batch normalization for inference, with the driver's epsilon.
static void addNormalization(Flags &flags, Problem &problem) {
  bool isSpatial = flags.getNumber("bnMode", 0, 1);
  std::string term = selectLetters(problem, isSpatial ? "gkc" : "gkcdhw");
  problem.epilogueInputs.append({{"mean", term, "f32"},
                                 {"variance", term, "f32", {0.5, 1.5}},
                                 {"gamma", term, "f32"},
                                 {"beta", term, "f32"}});
  problem.epilogue.push_back(
      "x mean sub variance 1.0e-6 add rsqrt mul gamma mul beta add");
}

static void addActivation(Flags &flags, Problem &problem) {
  StringRef step = kActivations[flags.getNumber("activMode", 0,
                                                std::size(kActivations) - 1)];
  auto get = [&](StringRef name) {
    return formatConstant(flags.getFloat(name));
  };
  for (auto [name, field] :
       {std::pair("alpha", "{0}"), std::pair("beta", "{1}"),
        std::pair("gamma", "{2}")})
    if (!step.contains(field))
      flags.ignore(name);
  if (!step.empty())
    problem.epilogue.push_back(llvm::formatv(/*Validate=*/false,
                                             step.str().c_str(), get("alpha"),
                                             get("beta"), get("gamma")));
}

Expected<Problems> profiler::parseMIOpenFusion(ArrayRef<StringRef> words,
                                               StringRef type) {
  Flags flags(words, {kFusionFlags, kConvFlags});
  Problem problem = readConvolution(flags, type);
  StringRef parts =
      kFusions[flags.getNumber("fusion_mode", 0, std::size(kFusions) - 1)];
  if (!parts.contains('c')) {
    problem.op = Kind::Elementwise;
    problem.terms = {problem.terms[0], "", problem.terms[0]};
    for (Problem::Sizes *list : {&problem.filter, &problem.strides})
      llvm::fill(*list, 1);
    for (Problem::Sizes *list : {&problem.padBegin, &problem.padEnd})
      llvm::fill(*list, 0);
  }
  if (parts.contains('b'))
    addBias(problem);
  if (parts.contains('n'))
    addNormalization(flags, problem);
  else
    flags.ignore("bnMode");
  if (parts.contains('a'))
    addActivation(flags, problem);
  else
    flags.ignore("activMode");
  problem.timeLine = llvm::formatv(
      "GPU Fused Kernel Avg Time Elapsed: {{0} ms, for {0} iterations.",
      problem.calls);
  if (Error error = flags.complete(problem))
    return error;
  return Problems{problem};
}
