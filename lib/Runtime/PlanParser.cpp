//===- PlanParser.cpp - Reading and validating a launch plan --------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Runtime/Plan.h"

#include <nlohmann/json.hpp>

#include <unordered_map>
#include <unordered_set>

using namespace ckrt;
using nlohmann::json;

namespace {
/// A place in the document. The first mistake is remembered with its path, and
/// the accessors then answer with harmless values, so that the reader need not
/// stop after each of them.
class Node {
public:
  Node(const json &value, std::string path, std::string &error)
      : value(value), path(std::move(path)), error(error) {}

  bool failed() const { return !error.empty(); }
  bool isNull() const { return value.is_null(); }

  void reject(const std::string &reason) const {
    if (!failed())
      error = path + " " + reason;
  }

  /// An absent key reads as null.
  Node operator[](const char *key) const {
    static const json absent;
    if (!value.is_object())
      reject("must be an object");
    auto found = value.find(key);
    return {found == value.end() ? absent : *found, path + "." + key, error};
  }

  std::vector<Node> getItems(size_t least = 0, size_t most = UINT32_MAX) const {
    std::vector<Node> items;
    if (!value.is_array())
      reject("must be a list");
    else if (value.size() < least || value.size() > most)
      reject("must have " + describeRange(least, most) + " entries");
    for (size_t i = 0; !failed() && i < value.size(); ++i)
      items.emplace_back(value[i], path + "[" + std::to_string(i) + "]", error);
    return items;
  }

  int64_t getInteger(int64_t least, int64_t most = INT64_MAX) const {
    bool tooLarge =
        value.is_number_unsigned() && value.get<uint64_t>() > INT64_MAX;
    if (value.is_number_integer() && !tooLarge)
      if (auto n = value.get<int64_t>(); n >= least && n <= most)
        return n;
    reject(least > most ? "refers to something that does not exist"
                        : "must be an integer, " + describeRange(least, most));
    return least;
  }

  uint32_t getIndex(size_t size) const {
    return getInteger(0, int64_t(size) - 1);
  }

  std::string getString() const {
    if (value.is_string())
      return value.get<std::string>();
    reject("must be a string");
    return "";
  }

  /// Finds the row of `table` that this string names.
  template <typename Row, size_t N>
  const Row &choose(const Row (&table)[N]) const {
    std::string name = getString();
    for (const Row &row : table)
      if (name == row.name)
        return row;
    reject("is '" + name + "', which this runtime does not know");
    return table[0];
  }

private:
  static std::string describeRange(int64_t least, int64_t most) {
    return std::to_string(least) +
           (least == most ? "" : " to " + std::to_string(most));
  }

  const json &value;
  std::string path;
  std::string &error;
};

/// Gives each distinct name a position in a list.
class SymbolList {
public:
  explicit SymbolList(std::vector<std::string> &names) : names(names) {}

  uint32_t add(const std::string &name) {
    auto [entry, isNew] = positions.try_emplace(name, names.size());
    if (isNew)
      names.push_back(name);
    return entry->second;
  }

private:
  std::vector<std::string> &names;
  std::unordered_map<std::string, uint32_t> positions;
};

struct OpcodeInfo {
  const char *name;
  Opcode opcode;
  /// A letter for each: `n`umber, `v`alue, tensor `a`rgument, `r`esult, a`x`is
  /// of that tensor, or integer `s`calar argument.
  std::string_view operands;
};

struct KindInfo {
  const char *name;
  KernelArgument::Kind kind;
};
} // namespace

static constexpr OpcodeInfo opcodes[] = {
    {"const", Opcode::Const, "n"},
    {"dim", Opcode::Dim, "ax"},
    {"stride", Opcode::Stride, "ax"},
    {"result_stride", Opcode::ResultStride, "rx"},
    {"alignment", Opcode::Alignment, "a"},
    {"result_alignment", Opcode::ResultAlignment, "r"},
    {"in_place", Opcode::InPlace, "r"},
    {"scalar", Opcode::Scalar, "s"},
    {"compute_units", Opcode::ComputeUnits, ""},
    {"counter", Opcode::Counter, ""},
    {"add", Opcode::Add, "vv"},
    {"sub", Opcode::Sub, "vv"},
    {"mul", Opcode::Mul, "vv"},
    {"min", Opcode::Min, "vv"},
    {"max", Opcode::Max, "vv"},
    {"and", Opcode::And, "vv"},
    {"or", Opcode::Or, "vv"},
    {"xor", Opcode::Xor, "vv"},
    {"div", Opcode::Div, "vv"},
    {"ceildiv", Opcode::CeilDiv, "vv"},
    {"rem", Opcode::Rem, "vv"},
    {"eq", Opcode::Eq, "vv"},
    {"ne", Opcode::Ne, "vv"},
    {"lt", Opcode::Lt, "vv"},
    {"le", Opcode::Le, "vv"},
    {"select", Opcode::Select, "vvv"},
    {"gcd", Opcode::Gcd, "vv"},
    {"magic_shift", Opcode::MagicShift, "v"},
    {"magic_multiplier", Opcode::MagicMultiplier, "v"},
};

static constexpr KindInfo kinds[] = {
    {"argument", KernelArgument::Argument},
    {"result", KernelArgument::Result},
    {"workspace", KernelArgument::Workspace},
    {"constant", KernelArgument::Constant},
    {"i32", KernelArgument::I32},
    {"i32_high", KernelArgument::I32High},
    {"scalar", KernelArgument::Scalar},
};

/// Reads all of a parameter but its extents, and its alias.
static Parameter readParameter(const Node &node) {
  Parameter parameter;
  CKValue &type = parameter.type;
  std::string name = node["type"].getString();
  if (std::optional<CKType> element = parseType(name))
    type.type = *element;
  else
    node["type"].reject("is '" + name + "', which this runtime does not know");

  Node shape = node["shape"], strides = node["strides"];
  if (shape.isNull()) {
    type.rank = CKScalarRank;
    return parameter;
  }
  type.rank = shape.getItems(0, CKMaxRank).size();
  std::fill_n(type.shape, type.rank, dynamic);
  std::fill_n(type.strides, type.rank, dynamic);
  parameter.packed = strides.isNull();
  if (!parameter.packed) {
    int64_t *next = type.strides;
    for (const Node &stride : strides.getItems(type.rank, type.rank))
      *next++ = stride.isNull() ? dynamic : stride.getInteger(0);
  }
  return parameter;
}

static Parameter readArgument(const Node &node) {
  Parameter argument = readParameter(node);
  if (isScalar(argument.type))
    return argument;
  int64_t *next = argument.type.shape;
  for (const Node &extent : node["shape"].getItems())
    *next++ = extent.isNull() ? dynamic : extent.getInteger(0);
  return argument;
}

/// Reads the position of a tensor, or else of a scalar, among `parameters`.
static uint32_t readReference(const Node &node,
                              std::span<const Parameter> parameters,
                              bool scalar = false) {
  uint32_t index = node.getIndex(parameters.size());
  if (!node.failed() && isScalar(parameters[index].type) != scalar)
    node.reject(scalar ? "must refer to a scalar" : "must refer to a tensor");
  return index;
}

static Parameter readResult(const Node &node, const Function &function,
                            size_t numValues) {
  Parameter result = readParameter(node);
  if (isHalfByte(result.type.type))
    node["type"].reject("must take whole bytes");
  for (const Node &extent : node["shape"].getItems())
    result.extents.push_back(extent.getIndex(numValues));
  if (!node["alias"].isNull())
    result.alias = readReference(node["alias"], function.arguments);
  return result;
}

static Expression readExpression(const Node &node, const Function &function) {
  std::vector<Node> items = node.getItems(1);
  if (node.failed())
    return {};
  const OpcodeInfo &info = items[0].choose(opcodes);
  if (items.size() != 1 + info.operands.size())
    node.reject("must have " + std::to_string(info.operands.size()) +
                " operands");

  Expression expression = {info.opcode, {}};
  const std::vector<Parameter> &parameters =
      info.operands.starts_with('r') ? function.results : function.arguments;
  for (size_t i = 0; i < info.operands.size() && !node.failed(); ++i) {
    const Node &item = items[i + 1];
    int64_t &operand = expression.operands[i];
    switch (char kind = info.operands[i]) {
    case 'n':
      operand = item.getInteger(INT64_MIN);
      break;
    case 'v':
      operand = item.getIndex(function.values.size());
      break;
    case 'x':
      operand = item.getIndex(parameters[expression.operands[0]].type.rank);
      break;
    default:
      operand = readReference(item, parameters, kind == 's');
      if (kind == 's' && !node.failed() &&
          isFloat(parameters[operand].type.type))
        item.reject("must refer to an integer");
    }
  }
  return expression;
}

static KernelArgument readKernelArgument(const Node &node,
                                         const Function &function,
                                         SymbolList &constants) {
  KernelArgument argument = {node["kind"].choose(kinds).kind};
  switch (argument.kind) {
  case KernelArgument::Argument:
    argument.index = readReference(node["index"], function.arguments);
    break;
  case KernelArgument::Result:
    argument.index = readReference(node["index"], function.results);
    break;
  case KernelArgument::Constant:
    argument.index = constants.add(node["symbol"].getString());
    break;
  case KernelArgument::Scalar:
    argument.index =
        readReference(node["index"], function.arguments, /*scalar=*/true);
    argument.value = node["word"].getIndex(2);
    return argument;
  case KernelArgument::Workspace:
  case KernelArgument::I32:
  case KernelArgument::I32High:
    break;
  }
  const char *key = argument.getSize() == 8 ? "offset" : "value";
  argument.value = node[key].getIndex(function.values.size());
  return argument;
}

static TensorMap readTensorMap(const Node &node, const Function &function,
                               SymbolList &constants) {
  TensorMap map = {};
  map.pointer = readKernelArgument(node["pointer"], function, constants);
  if (map.pointer.getSize() != sizeof(void *))
    node["pointer"].reject("must be a pointer");
  map.elementBytes = node["element_bytes"].getInteger(1, 4);
  map.swizzle = node["swizzle"].getInteger(32, 128);
  auto read = [&](auto &list, const char *key, size_t least, size_t most,
                  int64_t lowest, int64_t highest) {
    for (const Node &item : node[key].getItems(least, most))
      list.push_back(item.getInteger(lowest, highest));
  };
  int64_t lastValue = int64_t(function.values.size()) - 1;
  read(map.extents, "extents", 2, TensorMap::maxRank, 0, lastValue);
  size_t rank = map.extents.size();
  if (node.failed())
    return map;
  read(map.strides, "strides", rank - 1, rank - 1, 0, lastValue);
  size_t windows = node["steps"].getItems().empty() ? 0 : rank - 2;
  read(map.steps, "steps", windows, windows, 1, INT32_MAX);
  read(map.lower, "lower", windows, windows, INT32_MIN, INT32_MAX);
  read(map.upper, "upper", windows, windows, INT32_MIN, INT32_MAX);
  size_t sides = windows ? 2 : rank;
  read(map.box, "box", sides, sides, 1, INT32_MAX);
  return map;
}

static Launch readLaunch(const Node &node, const Function &function,
                         SymbolList &kernels, SymbolList &constants) {
  Launch launch = {};
  launch.kernel = kernels.add(node["kernel"].getString());
  launch.when = node["when"].getIndex(function.values.size());
  std::vector<Node> grid = node["grid"].getItems(3, 3);
  std::vector<Node> block = node["block"].getItems(3, 3);
  for (size_t axis = 0; axis < block.size(); ++axis) {
    launch.grid[axis] = grid[axis].getIndex(function.values.size());
    launch.block[axis] = block[axis].getInteger(1, 1024);
  }

  if (!node["shared"].isNull())
    launch.sharedBytes = node["shared"].getInteger(0, INT32_MAX);
  launch.hasAtomics =
      !node["atomics"].isNull() && node["atomics"].getInteger(0, 1);
  launch.isDependent =
      !node["dependent"].isNull() && node["dependent"].getInteger(0, 1);
  size_t size = 0;
  for (const Node &item : node["arguments"].getItems()) {
    if (launch.arguments.empty() && item["kind"].getString() == "tensor_map") {
      launch.tensorMaps.push_back(readTensorMap(item, function, constants));
      size += TensorMap::size;
      continue;
    }
    KernelArgument argument = readKernelArgument(item, function, constants);
    if (size % argument.getSize())
      item.reject("is a pointer that is not aligned");
    size += argument.getSize();
    launch.arguments.push_back(argument);
  }
  if (size > maxKernelArgumentBytes)
    node["arguments"].reject("must fit in " +
                             std::to_string(maxKernelArgumentBytes) + " bytes");
  return launch;
}

static void readBody(const Node &node, Body &body, Function &function,
                     SymbolList &kernels, SymbolList &constants, int depth) {
  constexpr int maxDepth = 16;
  size_t count = function.values.size();
  for (const Node &item : node["checks"].getItems()) {
    Check &check = body.checks.emplace_back();
    check.condition = item["condition"].getIndex(count);
    check.message = item["message"].getString();
    for (const Node &value : item["values"].getItems())
      check.values.push_back(value.getIndex(count));
  }
  body.workspace = node["workspace"].getIndex(count);
  body.firstLaunch = function.launches.size();
  for (const Node &item : node["launches"].getItems()) {
    if (item["repeat"].isNull()) {
      function.launches.push_back(
          readLaunch(item, function, kernels, constants));
      continue;
    }
    std::vector<Node> range = item["values"].getItems(2, 2);
    if (depth == maxDepth)
      item.reject("is a loop in more than " + std::to_string(maxDepth - 1) +
                  " others");
    if (node.failed())
      break;
    Loop &loop = body.loops.emplace_back();
    loop.counter = range[0].getIndex(count);
    loop.lastValue = range[1].getIndex(count);
    loop.count = item["repeat"].getIndex(loop.counter);
    readBody(item, loop, function, kernels, constants, depth + 1);
  }
  body.endLaunch = function.launches.size();
}

static Function readFunction(const Node &node, SymbolList &kernels,
                             SymbolList &constants) {
  Function function;
  function.name = node["name"].getString();
  std::vector<Node> values = node["values"].getItems();
  for (const Node &item : node["arguments"].getItems())
    function.arguments.push_back(readArgument(item));
  for (const Node &item : node["results"].getItems())
    function.results.push_back(readResult(item, function, values.size()));
  for (const Node &item : values)
    function.values.push_back(readExpression(item, function));

  readBody(node, function, function, kernels, constants, /*depth=*/0);

  if (values.size() > Function::maxStackValues) {
    function.scratch = std::make_unique<Function::Scratch>();
    function.scratch->values.resize(values.size());
  }
  return function;
}

CKStatus ckrt::parsePlan(std::string_view text, Plan &plan) {
  json document = json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (document.is_discarded())
    return fail(CKStatusInvalidCodeObject, "the launch plan is not valid JSON");

  std::string error;
  Node root(document, "plan", error);
  if (int64_t version = root["version"].getInteger(1); version > planVersion)
    return fail(CKStatusInvalidCodeObject,
                "the launch plan has version %jd, but this runtime reads only "
                "up to version %jd; use a later release of ck-mlir",
                intmax_t(version), intmax_t(planVersion));

  plan.target = root["target"].getString();
  SymbolList kernels(plan.kernels), constants(plan.constants);
  std::unordered_set<std::string> names;
  for (const Node &item : root["functions"].getItems()) {
    plan.functions.push_back(readFunction(item, kernels, constants));
    if (!names.insert(plan.functions.back().name).second)
      item["name"].reject("repeats an earlier one");
  }
  if (root.failed())
    return fail(CKStatusInvalidCodeObject, "the launch plan is damaged: %s",
                error.c_str());
  return CKStatusSuccess;
}
