//===- ck-bundle.cpp - Wraps code objects in typed C functions ------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// ck-bundle NAME HEADER SOURCE OBJECT...
//
// ck_mlir_add_library runs this; docs/library.md describes what it writes.
//
// ck-bundle --compress OBJECT
//
// writes OBJECT.zst, which the ready-made library embeds.
//
//===----------------------------------------------------------------------===//

#include "CK/Runtime/Program.h"
#include "CK/Runtime/Value.h"
#include "CK/Support/CommandLine.h"
#include "CK/Support/OutputFiles.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Compression.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/WithColor.h"

#include <list>

using namespace llvm;

/// In the order of CKType.
static constexpr const char *kTypes[] = {
    "double",       "float",      "CKF16",    "CKBF16",  "CKF8E4M3FNUZ",
    "CKF8E5M2FNUZ", "CKF8E4M3FN", "CKF8E5M2", "bool",    "int8_t",
    "uint8_t",      "int16_t",    "int32_t",  "int64_t", "int64_t",
    "uint8_t",      "uint8_t",    "uint8_t",  "uint8_t"};
static_assert(std::size(kTypes) == CKTypeF8E8M0FNU + 1);

static constexpr const char *kHeaderStart = R"(// Written by ck-bundle.
#pragma once
// NOLINTBEGIN: the names come from the programs.

#include <CK-c/Runtime.h>
#include <stdbool.h>

#ifndef CK_NARROW_FLOATS
#define CK_NARROW_FLOATS
typedef struct {{ uint16_t bits; } CKF16;
typedef struct {{ uint16_t bits; } CKBF16;
typedef struct {{ uint8_t bits; } CKF8E4M3FNUZ;
typedef struct {{ uint8_t bits; } CKF8E5M2FNUZ;
typedef struct {{ uint8_t bits; } CKF8E4M3FN;
typedef struct {{ uint8_t bits; } CKF8E5M2;
#endif

#ifdef __cplusplus
extern "C" {{
#endif

typedef struct {0}_t {0}_t;

/// Loads the code that fits `device`, which must outlast the handle.
CKStatus {0}_create(CKDevice *device, {0}_t **handle);
void {0}_destroy({0}_t *handle);
)";

static constexpr const char *kSourceStart = R"(// Written by ck-bundle.
#include "{2}"

#include <stdlib.h>
#include <string.h>

typedef struct {{
  const char *target, *bytes;
  size_t size;
} Code;

typedef struct {{
  CKProgram *program;
  CKModule *module;
} Unit;

struct {0}_t {{
  int32_t computeUnits;
  Unit units[{1}];
};

// The device's own chip is tried first, since it may run another's code too.
static CKStatus load(CKDevice *device, const Code *codes, Unit *unit) {{
  const char *target = ckDeviceGetTarget(device);
  CKStatus status = CKStatusUnsupported;
  for (int isOwn = 1; isOwn >= 0; --isOwn) {{
    for (const Code *code = codes; code->target; ++code) {{
      size_t length = strcspn(target, ":");
      if (isOwn != (length == strcspn(code->target, ":") &&
                    !strncmp(target, code->target, length)))
        continue;
      ckProgramDestroy(unit->program);
      status = ckProgramCreate(code->bytes, code->size, &unit->program);
      if (!status)
        status = ckModuleCreate(device, unit->program, &unit->module);
      if (status != CKStatusUnsupported)
        return status;
    }
  }
  return status;
}

void {0}_destroy({0}_t *handle) {{
  for (int i = 0; handle && i < {1}; ++i) {{
    ckModuleDestroy(handle->units[i].module);
    ckProgramDestroy(handle->units[i].program);
  }
  free(handle);
}
)";

static constexpr const char *kCreate = R"(
CKStatus {0}_create(CKDevice *device, {0}_t **handle) {{
  const Code *codes[] = {{{2}};
  {0}_t *created = handle ? ({0}_t *)calloc(1, sizeof({0}_t)) : NULL;
  if (!created)
    return CKStatusInvalidCall;
  created->computeUnits = ckDeviceGetComputeUnits(device);
  CKStatus status = CKStatusSuccess;
  for (int i = 0; !status && i < {1}; ++i)
    status = load(device, codes[i], &created->units[i]);
  if (status)
    {0}_destroy(created);
  *handle = status ? NULL : created;
  return status;
}
)";

static constexpr const char *kQuery = R"(
CKStatus {0}_{1}_query(const {0}_t *handle{2}, CKValue *results, size_t *workspace_size))";

static constexpr const char *kLaunch = R"(
CKStatus {0}_{1}(const {0}_t *handle{2}{3}, void *workspace, size_t workspace_size, void *stream))";

static constexpr const char *kBodyStart = R"( {{
  const CKFunction *function = NULL;
  CKStatus status = ckProgramGetFunction(handle ? handle->units[{0}].program : NULL, "{1}", &function);
  if (status)
    return status;
  CKValue arguments[{2} + 1];
{3})";

static bool isIdentifier(StringRef name) {
  return !name.empty() && !isDigit(name.front()) &&
         all_of(name, [](char c) { return isAlnum(c) || c == '_'; });
}

namespace {
/// C text for some arguments or results.
struct Parameters {
  void addArgument(size_t index, const ckrt::Parameter &parameter);
  void addResult(size_t index, const ckrt::Parameter &parameter);

  /// Each begins with a comma.
  std::string declarations;
  /// They fill `arguments` or `results` in.
  std::string statements;

private:
  std::string declareIfOpen(int64_t number, const std::string &name) {
    if (number != ckrt::dynamic)
      return std::to_string(number);
    declarations += ", int64_t " + name;
    return name;
  }
  void addStrides(const ckrt::Parameter &parameter, const std::string &name,
                  const std::string &value);
};

/// One source's code objects, one for each target.
using Unit = std::list<ckrt::Program>;
} // namespace

void Parameters::addStrides(const ckrt::Parameter &parameter,
                            const std::string &name, const std::string &value) {
  for (int axis = 0; !parameter.packed && axis < parameter.type.rank; ++axis)
    statements += formatv("  {0}.strides[{1}] = {2};\n", value, axis,
                          declareIfOpen(parameter.type.strides[axis],
                                        name + "_stride" + itostr(axis)));
}

void Parameters::addArgument(size_t index, const ckrt::Parameter &parameter) {
  const CKValue &type = parameter.type;
  std::string name = "arg" + utostr(index);
  std::string value = "arguments[" + utostr(index) + "]";
  if (ckrt::isScalar(type)) {
    declarations += formatv(", {0} {1}", kTypes[type.type], name);
    statements += formatv("  {0} = ckScalar((CKType){1}, &{2});\n", value,
                          int(type.type), name);
    return;
  }
  declarations += formatv(", const {0} *{1}", kTypes[type.type], name);
  std::string shape;
  for (int axis = 0; axis < type.rank; ++axis)
    shape +=
        declareIfOpen(type.shape[axis], name + "_dim" + itostr(axis)) + ", ";
  statements +=
      formatv("  const int64_t {0}_shape[] = {{{1}0};\n"
              "  {2} = ckTensor((CKType){3}, {4}, {0}_shape, (void *){0});\n",
              name, shape, value, int(type.type), type.rank);
  addStrides(parameter, name, value);
}

void Parameters::addResult(size_t index, const ckrt::Parameter &parameter) {
  std::string name = "result" + utostr(index);
  std::string value = "results[" + utostr(index) + "]";
  declarations += formatv(", {0} *{1}", kTypes[parameter.type.type], name);
  statements += formatv("  {0}.data = {1};\n", value, name);
  addStrides(parameter, name, value);
}

static void writeFunction(StringRef bundle, size_t unit,
                          const ckrt::Function &function, raw_ostream &header,
                          raw_ostream &source) {
  Parameters arguments, results;
  header << "\n";
  for (auto [i, parameter] : enumerate(function.arguments)) {
    arguments.addArgument(i, parameter);
    header << formatv("/// arg{0}: {1}\n", i,
                      ckrt::describe(parameter.type, true).get());
  }
  for (auto [i, parameter] : enumerate(function.results)) {
    results.addResult(i, parameter);
    header << formatv("/// result{0}: {1}\n", i,
                      ckrt::describe(parameter.type, true).get());
  }
  std::string launch = formatv(kLaunch, bundle, function.name,
                               arguments.declarations, results.declarations);
  std::string query =
      formatv(kQuery, bundle, function.name, arguments.declarations);
  header << launch.substr(1) << ";" << query << ";\n";

  size_t numArguments = function.arguments.size(),
         numResults = function.results.size();
  std::string start = formatv(kBodyStart, unit, function.name, numArguments,
                              arguments.statements);
  std::string ask = formatv("ckFunctionQuery(function, handle->computeUnits, "
                            "arguments, {0}, results, {1}, ",
                            numArguments, numResults);
  source << query << start << "  return " << ask << "workspace_size);\n}\n";
  source << launch << start << "  CKValue results[" << numResults << " + 1];\n"
         << "  size_t needed = 0;\n  status = " << ask << "&needed);\n"
         << "  if (status)\n    return status;\n"
         << results.statements
         << formatv(
                "  return ckModuleLaunch(handle->units[{0}].module, function, "
                "arguments, "
                "{1}, results, {2}, workspace, workspace_size, stream);\n}\n",
                unit, numArguments, numResults);
}

static void writeCodes(size_t index, const Unit &unit, raw_ostream &os) {
  constexpr size_t kBytesPerLine = 64;
  os << "\nstatic const Code codes" << index << "[] = {\n";
  for (const ckrt::Program &program : unit) {
    os << "  {\"" << program.plan.target << "\",\n\"";
    for (auto [i, byte] : enumerate(arrayRefFromStringRef(program.image))) {
      os << '\\' << (byte >> 6) << (byte >> 3 & 7) << (byte & 7);
      if (i % kBytesPerLine == kBytesPerLine - 1)
        os << "\"\n\"";
    }
    os << "\", " << program.image.size() << "},\n";
  }
  os << "  {NULL, NULL, 0}};\n";
}

/// A source's objects follow one another, and the next source's start with the
/// same target again.
static Error readUnits(ArrayRef<std::string> paths, std::list<Unit> &units) {
  for (StringRef path : paths) {
    auto file = MemoryBuffer::getFile(path);
    if (!file)
      return createFileError(path, file.getError());
    Unit read(1);
    if (read.front().load((*file)->getBuffer()))
      return createFileError(path, createStringError(Twine(ckGetLastError())));
    if (units.empty() ||
        units.back().front().plan.target == read.front().plan.target)
      units.emplace_back();
    units.back().splice(units.back().end(), read);
  }
  return Error::success();
}

static Error bundle(StringRef name, StringRef headerPath, StringRef sourcePath,
                    ArrayRef<std::string> objects) {
  if (!isIdentifier(name))
    return createStringError("'" + name + "' is no name in C");
  std::list<Unit> units;
  if (Error error = readUnits(objects, units))
    return error;

  std::string headerText, sourceText, lists;
  raw_string_ostream header(headerText), source(sourceText);
  header << formatv(kHeaderStart, name);
  source << formatv(kSourceStart, name, units.size(),
                    sys::path::filename(headerPath));
  StringSet<> taken = {"create", "destroy", "t"};
  for (auto [index, unit] : enumerate(units)) {
    writeCodes(index, unit, source);
    lists += formatv("codes{0}, ", index);
    for (const ckrt::Function &function : unit.front().plan.functions) {
      if (!isIdentifier("_" + function.name))
        return createStringError("the function '" + Twine(function.name) +
                                 "' needs a name that C allows");
      for (const std::string &own : {function.name, function.name + "_query"})
        if (!taken.insert(own).second)
          return createStringError("two things would be called '" + name + "_" +
                                   own + "'");
      writeFunction(name, index, function, header, source);
    }
  }
  source << formatv(kCreate, name, units.size(), lists);
  header << "\n#ifdef __cplusplus\n}\n#endif\n// NOLINTEND\n";

  mlir::ck::OutputFiles files;
  if (Error error =
          files.add(headerPath, [&](raw_ostream &os) { os << headerText; }))
    return error;
  if (Error error =
          files.add(sourcePath, [&](raw_ostream &os) { os << sourceText; }))
    return error;
  return files.commit();
}

static Error compress(StringRef path) {
  auto file = MemoryBuffer::getFile(path);
  if (!file)
    return createFileError(path, file.getError());
  if (!compression::zstd::isAvailable())
    return createStringError("this LLVM was built without zstd");
  SmallVector<uint8_t, 0> bytes;
  compression::zstd::compress(arrayRefFromStringRef((*file)->getBuffer()),
                              bytes);
  mlir::ck::OutputFiles files;
  if (Error error = files.add((path + ".zst").str(), [&](raw_ostream &os) {
        os << toStringRef(bytes);
      }))
    return error;
  return files.commit();
}

static Error run(ArrayRef<std::string> arguments, bool compresses) {
  if (compresses ? arguments.size() != 1 : arguments.size() < 4)
    return createStringError("usage: ck-bundle NAME HEADER SOURCE OBJECT...\n"
                             "   or: ck-bundle --compress OBJECT");
  return compresses ? compress(arguments[0])
                    : bundle(arguments[0], arguments[1], arguments[2],
                             arguments.drop_front(3));
}

int main(int argc, char **argv) {
  mlir::ck::setUpCommandLine("ck-bundle");
  cl::list<std::string> arguments(cl::Positional,
                                  cl::desc("NAME HEADER SOURCE OBJECT..."));
  cl::opt<bool> compresses(
      "compress", cl::cat(mlir::ck::getToolCategory()),
      cl::desc("Take one OBJECT alone, and write OBJECT.zst"));
  cl::ParseCommandLineOptions(argc, argv,
                              "Wraps code objects in a library for C\n");
  Error error = run(arguments, compresses);
  if (!error)
    return 0;
  WithColor::error(errs(), "ck-bundle") << toString(std::move(error)) << "\n";
  return 1;
}
