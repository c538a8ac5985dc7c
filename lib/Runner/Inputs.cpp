//===- Inputs.cpp - Arguments from the command line -----------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Inputs.h"

#include "CK/Reference/FloatFormat.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/WithColor.h"

#include <cmath>
#include <numeric>
#include <random>

using namespace mlir;
using namespace mlir::ck;

static constexpr int64_t maxOffset = 4096;

/// Reads numbers that are not negative.
static std::optional<SmallVector<int64_t>> parseList(StringRef text,
                                                     char separator) {
  SmallVector<int64_t> numbers;
  for (StringRef item : llvm::split(text, separator))
    if (item.trim().getAsInteger(10, numbers.emplace_back()) ||
        numbers.back() < 0)
      return std::nullopt;
  return numbers;
}

void Placement::applyTo(CKValue &layout) const {
  if (strides)
    llvm::copy(*strides, layout.strides);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): only its alignment is read.
  layout.data = reinterpret_cast<void *>(offset * ckTypeGetSize(layout.type));
}

Expected<size_t> ArgumentNames::find(StringRef name) const {
  size_t count = function.arguments.size(), index = count;
  StringRef number = name, bare = name;
  number.consume_front("arg");
  bare.consume_front("%");
  if (number.getAsInteger(10, index))
    index = llvm::is_contained(names, bare) && !bare.empty()
                ? llvm::find(names, bare) - names.begin()
                : count;
  if (index < count)
    return index;
  auto all =
      llvm::map_range(llvm::seq(count), [&](size_t i) { return get(i); });
  return badInput("'{0}' has no argument '{1}'; it has {2}{3}", function.name,
                  name, count ? llvm::join(all, ", ") : "none",
                  count && names.empty() ? ". A code object keeps no names"
                                         : "");
}

std::string ArgumentNames::get(size_t index) const {
  return index < names.size() && !names[index].empty()
             ? "%" + names[index]
             : "arg" + std::to_string(index);
}

Expected<Placements> Placements::parse(const RunOptions &options,
                                       const ArgumentNames &names) {
  const ckrt::Function &function = names.function;
  Placements placements;
  placements.arguments.resize(function.arguments.size());
  placements.results.resize(function.results.size());

  auto parseOption = [&](StringRef flag, StringRef text) -> Error {
    auto [name, list] = text.split('=');
    size_t index = 0;
    bool isResult = name.starts_with("result") &&
                    !name.substr(strlen("result")).getAsInteger(10, index);
    if (Error error =
            isResult ? Error::success() : names.find(name).moveInto(index))
      return badInput("--{0} {1}: {2}", flag, text, toString(std::move(error)));
    const auto &parameters = isResult ? function.results : function.arguments;
    if (index >= parameters.size() || ckrt::isScalar(parameters[index].type))
      return badInput("--{0} {1}: {2} is no tensor of '{3}'", flag, text, name,
                      function.name);

    Placement &placement =
        (isResult ? placements.results : placements.arguments)[index];
    std::optional<SmallVector<int64_t>> numbers = parseList(list, ',');
    if (flag == "offset") {
      if (!numbers || numbers->size() != 1 || numbers->front() > maxOffset)
        return badInput("--offset {0}: expected a number from 0 to {1}", text,
                        maxOffset);
      placement.offset = numbers->front();
      return Error::success();
    }
    if (size_t rank = parameters[index].type.rank;
        !numbers || numbers->size() != rank)
      return badInput("--strides {0}: expected {1} strides, none negative",
                      text, rank);
    placement.strides = numbers;
    return Error::success();
  };
  for (StringRef text : options.strides)
    if (Error error = parseOption("strides", text))
      return error;
  for (StringRef text : options.offsets)
    if (Error error = parseOption("offset", text))
      return error;
  return placements;
}

Error Input::parseScalar(StringRef text) {
  CKType type = layout.type;
  if (ckrt::isFloat(type)) {
    double value = 0;
    if (!text.empty() && llvm::to_float(text, value)) {
      const FloatFormat &format = FloatFormat::get(type);
      double rounded = format.round(value);
      layout.bits = format.encode(rounded);
      if (std::isfinite(rounded) || std::isnan(value) || rounded == value)
        return Error::success();
    }
  } else {
    int64_t value = text == "true";
    bool isWord = type == CKTypeI1 && (text == "true" || text == "false");
    if (isWord || !text.drop_front(text.starts_with("+"))
                       .getAsInteger(text.contains('x') ? 0 : 10, value)) {
      layout.bits = value;
      if (ckrt::getInteger(layout) == value)
        return Error::success();
    }
  }
  return badInput("'{0}' is not a value of type {1}", text,
                  ckrt::getTypeName(type));
}

Error Input::parse(StringRef text, const ckrt::Parameter &parameter) {
  layout = parameter.type;
  bool isScalar = ckrt::isScalar(layout);
  if (text == "random") {
    isRandom = true;
    if (isScalar && layout.type == CKTypeIndex)
      return badInput("an index needs a value from --input");
    if (llvm::is_contained(ckrt::getShape(layout), ckrt::dynamic))
      return badInput("{0} needs a .npy file or a shape from --input",
                      ckrt::describe(layout, /*signature=*/true).get());
  } else if (isScalar && !text.ends_with_insensitive(".npy")) {
    return parseScalar(text);
  } else if (std::optional<SmallVector<int64_t>> shape = parseList(text, 'x')) {
    isRandom = true;
    layout = ckTensor(layout.type, shape->size(), shape->data(), nullptr);
  } else {
    Expected<NpyFile> opened = NpyFile::open(text, layout.type);
    if (!opened)
      return opened.takeError();
    file = std::make_shared<NpyFile>(std::move(*opened));
    layout = file->getLayout();
    if (isScalar && layout.rank == 0) {
      layout.rank = CKScalarRank;
      layout.bits = file->getBits(0);
    }
  }
  if (layout.rank != parameter.type.rank)
    return badInput(
        "expected {0}, but '{1}' is {2}",
        ckrt::describe(parameter.type, /*signature=*/true).get(), text,
        layout.rank > CKMaxRank || layout.rank < 0 ? "of too many axes"
                                                   : describe(layout));
  llvm::copy(parameter.type.strides, layout.strides);
  ckrt::completeStrides(layout);
  return Error::success();
}

/// Whether an --input begins with `NAME=`. A file's own name may have a `=`
/// too.
static bool isNamed(StringRef text) {
  return text.contains('=') && !text.split('=').first.contains('/') &&
         !llvm::sys::fs::exists(text);
}

using InputTexts = std::vector<std::optional<StringRef>>;

/// Options without a name go, in order, to the arguments that no name took.
static Expected<InputTexts> assignInputs(ArrayRef<std::string> options,
                                         const ArgumentNames &names) {
  InputTexts texts(names.function.arguments.size());
  for (StringRef option : options) {
    if (!isNamed(option))
      continue;
    auto [name, text] = option.split('=');
    Expected<size_t> index = names.find(name);
    if (!index)
      return badInput("--input {0}: {1}", option, toString(index.takeError()));
    if (std::exchange(texts[*index], text))
      return badInput("--input {0}: {1} already has an input", option,
                      names.get(*index));
  }
  if (options.size() > texts.size())
    return badInput(
        "'{0}' has {1} arguments, but there are {2} --input options",
        names.function.name, texts.size(), options.size());
  auto next = texts.begin();
  for (StringRef option : options) {
    if (isNamed(option))
      continue;
    next = std::find(next, texts.end(), std::nullopt);
    *next = option;
  }
  return texts;
}

Expected<std::vector<Input>> Input::parse(const RunOptions &options,
                                          const ArgumentNames &names,
                                          const Placements &placements) {
  Expected<InputTexts> texts = assignInputs(options.inputs, names);
  if (!texts)
    return texts.takeError();
  const ckrt::Function &function = names.function;
  std::vector<Input> inputs(texts->size());
  SmallVector<std::string> leftOut;
  std::mt19937_64 seeds(options.seed);
  for (auto [i, input, text, placement] :
       llvm::enumerate(inputs, *texts, placements.arguments)) {
    if (Error error =
            input.parse(text.value_or("random"), function.arguments[i]))
      return badInput("argument {0} of '{1}': {2}", i, function.name,
                      toString(std::move(error)));
    if (!text)
      leftOut.push_back(names.get(i));
    placement.applyTo(input.layout);
    input.offset = placement.offset;
    input.seed = seeds();
  }
  // A forgotten file must not pass for a real result.
  if (!leftOut.empty() && !options.inputs.empty() && !options.outputs.empty())
    llvm::WithColor::warning(llvm::errs(), "ck-run")
        << "random data stands in for " << llvm::join(leftOut, ", ") << "\n";
  return inputs;
}

void Input::drawFrom(ArrayRef<double> values) {
  isRandom = true;
  choices.assign(values);
}

void Input::randomize(MutableArrayRef<char> bytes) const {
  std::mt19937_64 random(seed);
  size_t size = ckTypeGetSize(layout.type);
  auto fill = [&](auto draw) {
    for (size_t at = 0; at + size <= bytes.size(); at += size) {
      uint64_t bits = draw();
      std::memcpy(&bytes[at], &bits, size);
    }
  };
  if (!choices.empty())
    return fill([&] {
      return FloatFormat::get(layout.type)
          .encode(choices[random() % choices.size()]);
    });
  if (ckrt::isHalfByte(layout.type))
    return fill([&] { return random() & 0xF; });
  // The powers of two from 1/4 to 4.
  if (layout.type == CKTypeF8E8M0FNU)
    return fill([&] { return 125 + random() % 5; });
  if (isDistinct) {
    std::vector<int64_t> numbers(
        std::max<size_t>(high - low + 1, bytes.size() / size));
    std::iota(numbers.begin(), numbers.end(), int64_t(low));
    llvm::shuffle(numbers.begin(), numbers.end(), random);
    return fill([next = numbers.begin()]() mutable { return *next++; });
  }
  auto drawWhole = [&] {
    return int64_t(low) + int64_t(random() % uint64_t(high - low + 1));
  };
  if (isSorted) {
    std::vector<int64_t> numbers(bytes.size() / size);
    std::ranges::generate(numbers, drawWhole);
    llvm::sort(numbers);
    return fill([next = numbers.begin()]() mutable { return *next++; });
  }
  if (isWhole)
    return fill([&]() -> uint64_t {
      int64_t number = drawWhole();
      return ckrt::isFloat(layout.type)
                 ? FloatFormat::get(layout.type).encode(number)
                 : number;
    });
  if (ckrt::isFloat(layout.type)) {
    const FloatFormat &format = FloatFormat::get(layout.type);
    double start = std::max(low, -format.largest);
    double length = std::min(high, format.largest) - start;
    start = std::min(start, format.largest);
    return fill([&] {
      double fraction = double(random() >> 11) * 0x1p-53;
      return format.encode(
          format.round(start + std::max(length, 0.0) * fraction));
    });
  }
  if (layout.type == CKTypeI1)
    return fill([&] { return random() & 1; });
  // Integer scalars are mostly zero points, and wide tensors biases.
  if (ckrt::isScalar(layout))
    return fill([&] { return 1 + random() % 16; });
  fill([&] { return int64_t(int16_t(random())); });
}

Expected<HostTensor> Input::materialize() const {
  if (isRandom && ckrt::isScalar(layout)) {
    CKValue scalar = layout;
    randomize(
        {reinterpret_cast<char *>(&scalar.bits), ckTypeGetSize(scalar.type)});
    return HostTensor::create(scalar);
  }
  if (isRandom)
    return HostTensor::create(
        layout, offset, [&](MutableArrayRef<char> bytes) { randomize(bytes); });
  Expected<HostTensor> tensor = HostTensor::create(layout, offset);
  if (tensor && !ckrt::isScalar(layout))
    if (Error error = file->copyTo(*tensor))
      return error;
  return tensor;
}
