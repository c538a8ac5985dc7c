//===- MIOpenPooling.cpp - Read MIOpenDriver's pool -----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Commands.h"
#include "Flags.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::profiler;

// Earlier drivers take each extent as a flag, and later ones take --input.
static constexpr Flag kFlags[] = {{0, "input"},
                                  {'d', "spatial_dim", "2"},
                                  {'n', "batchsize", "100"},
                                  {'c', "in_channels", "3"},
                                  {'D', "in_d", "32"},
                                  {'H', "in_h", "32"},
                                  {'W', "in_w", "32"},
                                  {'Z', "win_d", "3"},
                                  {'y', "win_h", "3"},
                                  {'x', "win_w", "3"},
                                  {'s', "pool_stride_d", "1"},
                                  {'v', "pool_stride_h", "1"},
                                  {'u', "pool_stride_w", "1"},
                                  {'o', "pad_d", "0"},
                                  {'p', "pad_h", "0"},
                                  {'q', "pad_w", "0"},
                                  {'z', "pad_mode", "default"},
                                  {'m', "mode", "max"},
                                  {'F', "forw", "0"},
                                  {'V', "verify", "1"},
                                  {'t', "time", "0"},
                                  {'i', "iter", "10"},
                                  {'M', "index_position", "", Flag::Ignored},
                                  {'I', "index_type", "", Flag::Ignored},
                                  {'w', "wall", "", Flag::Ignored},
                                  {'P', "print", "", Flag::Ignored},
                                  {'r', "pad_val", "0", Flag::OnlyDefault},
                                  {0, "dinput", "", Flag::OnlyDefault},
                                  {'O', "output", "", Flag::OnlyDefault},
                                  {0, "doutput", "", Flag::OnlyDefault},
                                  {'j', "in_data", "", Flag::OnlyDefault},
                                  {'k', "out_data", "", Flag::OnlyDefault},
                                  {'l', "dump_root", "", Flag::OnlyDefault}};

static constexpr StringLiteral kExtentFlags[] = {"batchsize", "in_channels",
                                                 "in_d", "in_h", "in_w"};

static Problem::Sizes parseList(Flags &flags, StringRef text, int64_t least) {
  Problem::Sizes numbers;
  for (StringRef item : llvm::split(text, 'x')) {
    if (Error error = parseNumber(item, "a number of --input", least)
                          .moveInto(numbers.emplace_back(1)))
      flags.fail("{0}", toString(std::move(error)));
  }
  return numbers;
}

/// Reads `NxC[xD]xHxW`, and after a comma a layout or strides. Gives the
/// extents in that order, and sets the input's term.
static Problem::Sizes readDescriptor(Flags &flags, StringRef name,
                                     Problem &problem) {
  for (StringRef other : kExtentFlags)
    if (other != name && flags.isGiven(other))
      flags.fail("--{0} does not go with a tensor's descriptor", other);
  auto [text, order] = flags.get(name).split(',');
  Problem::Sizes extents = parseList(flags, text, 1);
  if (extents.size() != 4 && extents.size() != 5) {
    flags.fail("--input must have 4 or 5 extents, but has {0}", extents.size());
    extents.resize(4, 1);
  }
  StringRef usual = extents.size() == 4 ? "nchw" : "ncdhw";
  std::string &term = problem.terms[0];
  term = usual;
  if (order.empty())
    return extents;
  if (!llvm::isDigit(order.front())) {
    if (std::ranges::is_permutation(order, usual))
      term = order;
    else
      flags.fail("the layout of --input must be an order of {0}, but is '{1}'",
                 usual.upper(), order.upper());
    return extents;
  }
  Problem::Sizes strides = parseList(flags, order, 1);
  if (strides.size() != extents.size()) {
    flags.fail("--input has {0} extents, but {1} strides", extents.size(),
               strides.size());
    return extents;
  }
  auto getStride = [&](char letter) { return strides[usual.find(letter)]; };
  llvm::sort(term, [&](char a, char b) {
    return std::pair(getStride(b), usual.find(a)) <
           std::pair(getStride(a), usual.find(b));
  });
  for (char letter : term)
    problem.tensorStrides[0].push_back(getStride(letter));
  return extents;
}

static void readInput(Flags &flags, Problem &problem) {
  Problem::Sizes extents;
  // The later drivers' -W is --input.
  if (flags.isGiven("input") || flags.get("in_w").contains('x')) {
    extents = readDescriptor(flags, flags.isGiven("input") ? "input" : "in_w",
                             problem);
    flags.ignore("spatial_dim");
  } else {
    bool hasDepth = flags.getNumber("spatial_dim", 2, 3) == 3;
    problem.terms[0] = hasDepth ? "ncdhw" : "nchw";
    for (StringRef name : kExtentFlags)
      if (hasDepth || name != "in_d")
        extents.push_back(flags.getNumber(name, 1));
  }
  problem.terms[2] = problem.terms[0];
  problem.extents = {{'n', extents[0]}, {'c', extents[1]}};
  problem.input.assign(extents.begin() + 2, extents.end());
}

static void readWindow(Flags &flags, Problem &problem) {
  bool replacesPads = flags.choose("pad_mode", {"default", "same", "valid"});
  for (auto [axis, size] : llvm::zip(
           StringRef("dhw").take_back(problem.input.size()), problem.input)) {
    int64_t taps = flags.getNumber(std::string("win_") + axis, 1);
    int64_t stride = flags.getNumber(std::string("pool_stride_") + axis, 1);
    int64_t padding = 2 * flags.getNumber(std::string("pad_") + axis, 0);
    if (replacesPads)
      padding = flags.get("pad_mode") == "valid"
                    ? 0
                    : std::max<int64_t>(taps - ((size - 1) % stride + 1), 0);
    if (padding / 2 >= taps)
      flags.fail("--pad_{0} must be less than the window's {1}, but is {2}",
                 axis, taps, padding / 2);
    problem.filter.push_back(taps);
    problem.strides.push_back(stride);
    problem.dilations.push_back(1);
    problem.padBegin.push_back(padding / 2);
    problem.padEnd.push_back(padding - padding / 2);
  }
}

Expected<Problems> profiler::parseMIOpenPool(ArrayRef<StringRef> words,
                                             StringRef type) {
  Flags flags(words, {kFlags});
  Problem problem;
  problem.op = Kind::Pool;
  problem.style = Style::Conv;
  problem.types = {type.str(), "i32", type.str()};
  readInput(flags, problem);
  readWindow(flags, problem);
  const char *const kinds[] = {"max", "average_inside", "average"};
  problem.pooling = kinds[flags.choose("mode", {"max", "avg", "avg_in"})];
  int64_t directions = flags.getNumber("forw", 0, 3);
  if (problem.pooling == "max" && directions != 1)
    problem.terms[1] = problem.terms[2];
  flags.readDriverFlags(problem);
  if (Error error = flags.complete(problem))
    return error;

  Problems problems;
  for (auto [bit, op, title] :
       {std::tuple(1, Kind::Pool, "Forward"),
        std::tuple(2, Kind::PoolBackward, "Backward")}) {
    if (directions && !(directions & bit))
      continue;
    Problem &added = problems.emplace_back(problem);
    added.op = op;
    added.name = title;
    added.timeLine =
        "GPU Kernel Time " + added.name + " Pooling Elapsed: {0} ms";
  }
  return problems;
}
