//===- BlasArguments.cpp - Read GEMMs that are written as for BLAS --------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "Commands.h"
#include "Flags.h"

#include "llvm/ADT/StringExtras.h"

#include <cmath>

using namespace mlir;
using namespace mlir::ck;
using namespace mlir::ck::profiler;

static constexpr Flag kDriverFlags[] = {{'m', "a_h", "256"},
                                        {'k', "a_w", "256"},
                                        {'n', "b_w", "256"},
                                        {'b', "batch_count", "1"},
                                        {'C', "isColMajor", "0"},
                                        {'u', "transA", "0"},
                                        {'v', "transB", "0"},
                                        {'A', "alpha", "1"},
                                        {'B', "beta", "0"},
                                        {'V', "verify", "0"},
                                        {'t', "time", "0"},
                                        {'i', "iter", "10"},
                                        {'F', "forw", "1", Flag::OnlyDefault}};

/// What hipblaslt-bench and rocblas-bench share.
static constexpr Flag kBenchFlags[] = {
    {'m', "sizem", "128"},
    {'n', "sizen", "128"},
    {'k', "sizek", "128"},
    {0, "batch_count", "1"},
    {0, "lda", "0"},
    {0, "ldb", "0"},
    {0, "ldc", "0"},
    {0, "ldd", "0"},
    {0, "stride_a", "0"},
    {0, "stride_b", "0"},
    {0, "stride_c", "0"},
    {0, "stride_d", "0"},
    {0, "any_stride", "0", Flag::Read, Flag::Optional},
    {0, "alpha", "1"},
    {0, "beta", "0"},
    {0, "a_type"},
    {0, "b_type"},
    {0, "c_type"},
    {0, "d_type"},
    {0, "compute_type", "f32_r"},
    {'v', "verify", "0", Flag::Read, Flag::Optional},
    {'i', "iters", "10"},
    {'j', "cold_iters", "2"},
    {0, "initialization", "", Flag::Ignored},
    {0, "solution_index", "", Flag::Ignored},
    {0, "device", "", Flag::Ignored},
    {0, "workspace", "", Flag::Ignored},
    {0, "function_filter", "", Flag::Ignored},
    {0, "log_function_name", "", Flag::Ignored, Flag::Optional},
    {0, "c_noalias_d", "", Flag::Ignored, Flag::Optional},
    {0, "HMM", "", Flag::Ignored, Flag::Optional},
    {0, "yaml", "", Flag::OnlyDefault},
    {0, "data", "", Flag::OnlyDefault}};

static constexpr Flag kHipblasltFlags[] = {
    {'f', "function", "matmul", Flag::OnlyDefault},
    {'r', "precision", "f16_r"},
    {0, "transA", "n"},
    {0, "transB", "n"},
    {0, "compute_input_typeA"},
    {0, "compute_input_typeB"},
    {0, "scaleA", "0", Flag::Read, Flag::Optional},
    {0, "scaleB", "0", Flag::Read, Flag::Optional},
    {0, "scaleC", "0", Flag::Read, Flag::Optional},
    {0, "scaleD", "0", Flag::Read, Flag::Optional},
    {0, "scaleAlpha_vector", "0", Flag::Read, Flag::Optional},
    {0, "bias_vector", "0", Flag::Read, Flag::Optional},
    {0, "bias_type", "default"},
    {0, "activation_type", "none"},
    {0, "activation_arg1", "0"},
    {0, "activation_arg2", "inf"},
    {0, "splitk", "0"},
    {0, "scale_type", "", Flag::Ignored},
    {0, "bias_source", "", Flag::Ignored},
    {0, "aux_type", "", Flag::Ignored},
    {0, "lde", "", Flag::Ignored},
    {0, "stride_e", "", Flag::Ignored},
    {0, "api_method", "", Flag::Ignored},
    {0, "algo_method", "", Flag::Ignored},
    {0, "requested_solution", "", Flag::Ignored},
    {0, "skip_slow_solution_ratio", "", Flag::Ignored},
    {0, "wgm", "", Flag::Ignored},
    {0, "rotating", "", Flag::Ignored},
    {0, "flush", "", Flag::Ignored, Flag::Optional},
    {0, "c_equal_d", "", Flag::Ignored, Flag::Optional},
    {0, "use_gpu_timer", "", Flag::Ignored, Flag::Optional},
    {0, "use_user_args", "", Flag::Ignored, Flag::Optional},
    {0, "print_kernel_info", "", Flag::Ignored, Flag::Optional},
    {0, "grouped_gemm", "0", Flag::OnlyDefault, Flag::Optional},
    {0, "gradient", "0", Flag::OnlyDefault, Flag::Optional},
    {0, "use_e", "0", Flag::OnlyDefault, Flag::Optional},
    {0, "amaxScaleA", "0", Flag::OnlyDefault, Flag::Optional},
    {0, "amaxScaleB", "0", Flag::OnlyDefault, Flag::Optional},
    {0, "amaxD", "0", Flag::OnlyDefault, Flag::Optional},
    {0, "swizzleA", "0", Flag::OnlyDefault, Flag::Optional},
    {0, "swizzleB", "0", Flag::OnlyDefault, Flag::Optional},
    {0, "dump_matrix", "0", Flag::OnlyDefault, Flag::Optional}};

static constexpr Flag kRocblasFlags[] = {
    {'f', "function"},
    {'r', "precision", "f32_r"},
    {0, "transposeA", "n"},
    {0, "transposeB", "n"},
    {0, "lda", "128"},
    {0, "ldb", "128"},
    {0, "ldc", "128"},
    {0, "ldd", "128"},
    {0, "math_mode", "0"},
    {'t', "test", "0"},
    {0, "algo", "", Flag::Ignored},
    {0, "flags", "", Flag::Ignored},
    {0, "api", "", Flag::Ignored},
    {0, "use_hipblaslt", "", Flag::Ignored},
    {0, "flush_batch_count", "", Flag::Ignored},
    {0, "flush_memory_size", "", Flag::Ignored},
    {0, "atomics_allowed", "", Flag::Ignored, Flag::Optional},
    {0, "atomics_not_allowed", "", Flag::Ignored, Flag::Optional},
    {0, "outofplace", "", Flag::Ignored, Flag::Optional},
    {0, "fortran", "", Flag::Ignored, Flag::Optional},
    {0, "log_datatype", "", Flag::Ignored, Flag::Optional},
    {0, "alphai", "0", Flag::OnlyDefault},
    {0, "betai", "0", Flag::OnlyDefault}};

/// A word of the benchmarks, and ours for it.
using Translation = std::pair<StringRef, StringRef>;

static constexpr Translation kTypes[] = {{"f16_r", "f16"},
                                         {"bf16_r", "bf16"},
                                         {"f32_r", "f32"},
                                         {"f64_r", "f64"},
                                         {"i8_r", "i8"},
                                         {"i32_r", "i32"},
                                         {"f8_r", "fp8"},
                                         {"bf8_r", "bf8"},
                                         {"f8_fnuz_r", "f8E4M3FNUZ"},
                                         {"bf8_fnuz_r", "f8E5M2FNUZ"},
                                         {"h", "f16"},
                                         {"s", "f32"},
                                         {"d", "f64"}};

/// What the operands are rounded to. The type of the sums follows from theirs.
static constexpr Translation kComputeTypes[] = {{"f16_r", ""},
                                                {"f32_r", ""},
                                                {"f64_r", ""},
                                                {"i32_r", ""},
                                                {"xf32_r", "tf32"},
                                                {"f32_f16_r", "f16"},
                                                {"f32_bf16_r", "bf16"},
                                                {"h", ""},
                                                {"s", ""},
                                                {"d", ""},
                                                {"x", "tf32"}};

/// hipBLASLt's GELU is the approximation by tanh.
static constexpr Translation kActivations[] = {
    {"none", ""},      {"relu", "relu"},       {"gelu", "fast_gelu"},
    {"swish", "silu"}, {"sigmoid", "sigmoid"}, {"clamp", ""}};

static std::string translate(Flags &flags, StringRef name,
                             ArrayRef<Translation> table) {
  SmallVector<StringRef> words(llvm::make_first_range(table));
  return table[flags.choose(name, words)].second.str();
}

static std::string readType(Flags &flags, StringRef name) {
  return translate(flags, flags.isGiven(name) ? name : "precision", kTypes);
}

static void setShape(Flags &flags, Problem &problem,
                     std::array<StringRef, 3> sizes, int64_t batch,
                     bool isColumnMajor, bool transposesA, bool transposesB) {
  problem.extents['b'] = batch;
  for (auto [letter, name] : llvm::zip(StringRef("mnk"), sizes))
    problem.extents[letter] = flags.getNumber(name, 1);
  problem.setGemmLayouts(transposesA == isColumnMajor,
                         transposesB == isColumnMajor, batch > 1);
  if (isColumnMajor)
    problem.terms[2] = batch > 1 ? "bnm" : "nm";
}

/// The strides of matrix `a` to `d`, or none if it is packed. The benchmarks
/// raise a leading dimension that is too small, and may raise a batch stride.
static Problem::Sizes readStrides(Flags &flags, const Problem &problem,
                                  char matrix, bool raisesBatchStride) {
  Problem::Sizes shape = problem.getShape(std::min(matrix - 'a', 2));
  std::string leadingName = std::string("ld") + matrix;
  std::string batchName = std::string("stride_") + matrix;
  int64_t leading = flags.getNumber(leadingName, 0);
  if (leading < shape.back())
    flags.ignore(leadingName);
  leading = std::max(leading, shape.back());
  bool isPacked = leading == shape.back();
  if (shape.size() == 2)
    return isPacked ? Problem::Sizes() : Problem::Sizes{leading, 1};

  int64_t span = leading * shape[1];
  int64_t batch = flags.getNumber(batchName, 0, INT64_MAX);
  if (!flags.isGiven(batchName) ||
      (batch < span && raisesBatchStride && !flags.isSet("any_stride"))) {
    flags.ignore(batchName);
    batch = span;
  }
  return isPacked && batch == span ? Problem::Sizes()
                                   : Problem::Sizes{batch, leading, 1};
}

/// A factor of the epilogue, in the type of the sums.
static std::string readFactor(Flags &flags, const Problem &problem,
                              StringRef name) {
  double factor = flags.getFloat(name);
  if (problem.types[0] != "i8")
    return formatConstant(factor);
  if (factor == std::trunc(factor) && std::abs(factor) <= INT32_MAX)
    return std::to_string(int32_t(factor));
  flags.fail("--{0} of an integer GEMM must be whole, but is {1}", name,
             flags.get(name));
  return "1";
}

/// `alpha * x + beta * c`. `scaleC` is the formula's words for a factor of C.
static void readFactors(Flags &flags, Problem &problem, const Tensor &c,
                        StringRef scaleC = "") {
  if (flags.getFloat("alpha") != 1)
    problem.epilogue.push_back("x " + readFactor(flags, problem, "alpha") +
                               " mul");
  if (flags.getFloat("beta") == 0)
    return;
  problem.epilogueInputs.push_back(c);
  problem.epilogue.push_back(llvm::formatv(
      "x c {0} mul{1} add", readFactor(flags, problem, "beta"), scaleC));
}

static void readBench(Flags &flags, Problem &problem, StringRef transposition,
                      int64_t batch) {
  auto isTransposed = [&](char matrix) {
    return flags.choose(transposition.str() + matrix, {"n", "t", "c"}) != 0;
  };
  setShape(flags, problem, {"sizem", "sizen", "sizek"}, batch,
           /*isColumnMajor=*/true, isTransposed('A'), isTransposed('B'));
  problem.types = {readType(flags, "a_type"), readType(flags, "b_type"),
                   readType(flags, "d_type")};
  if (std::string type = translate(flags, "compute_type", kComputeTypes);
      !type.empty())
    problem.compute = {type};
  problem.verifies = flags.isSet("verify");
  problem.calls = flags.getNumber("iters", 1);
  problem.warmUps = flags.getNumber("cold_iters", 0);
}

static Expected<Problems> finish(Flags &flags, Problem &problem) {
  auto isInteger = [](StringRef type) { return type.starts_with("i"); };
  bool hasIntegers = isInteger(problem.types[0]);
  if (!problem.epilogue.empty() &&
      (hasIntegers || isInteger(problem.types[2])) &&
      (problem.types[0] != "i8" || problem.types[2] != "i32"))
    flags.fail("only a GEMM from i8 to i32 takes integers with an epilogue");
  for (const Tensor &input : problem.epilogueInputs)
    if (isInteger(input.type) != hasIntegers)
      flags.fail("{0} has the type {1}, which does not go with operands of {2}",
                 input.name, input.type, problem.types[0]);
  if (Error error = flags.complete(problem))
    return error;
  return Problems{problem};
}

Expected<Problems> profiler::parseMIOpenGemm(ArrayRef<StringRef> words,
                                             StringRef type) {
  Flags flags(words, {kDriverFlags});
  Problem problem;
  problem.types.fill(type.str());
  setShape(flags, problem, {"a_h", "b_w", "a_w"},
           flags.getNumber("batch_count", 1), flags.isSet("isColMajor"),
           flags.isSet("transA"), flags.isSet("transB"));
  readFactors(flags, problem, {"c", problem.terms[2], type.str()});
  flags.readDriverFlags(problem);
  problem.timeLine = "GPU Kernel Time Gemm Elapsed: {0} ms";
  return finish(flags, problem);
}

Expected<Problems> profiler::parseRocblasBench(ArrayRef<StringRef> words) {
  // Another function has other flags, and is the better reason to give.
  for (auto [word, next] : llvm::zip(words, words.drop_front()))
    if ((word == "-f" || word == "--function") &&
        !next.starts_with_insensitive("gemm"))
      return badInput(
          "rocblas-bench's '{0}' is not supported. Only its GEMMs are", next);
  Flags flags(words, {kRocblasFlags, kBenchFlags});
  flags.choose("function",
               {"gemm", "gemm_batched", "gemm_strided_batched", "gemm_ex",
                "gemm_batched_ex", "gemm_strided_batched_ex"});
  StringRef function = flags.get("function");
  int64_t batch = 1;
  if (function.contains("batched"))
    batch = flags.getNumber("batch_count", 1);
  else
    flags.ignore("batch_count");

  Problem problem;
  readBench(flags, problem, "transpose", batch);
  problem.verifies |= flags.isSet("test");
  if (flags.getNumber("math_mode", 0, 1) && problem.types[0] == "f32")
    problem.compute = {"tf32"};
  Tensor c = {"c", problem.terms[2], readType(flags, "c_type")};
  c.strides = readStrides(flags, problem, 'c', /*raisesBatchStride=*/true);
  // Only the _ex functions have a D apart from C.
  problem.tensorStrides = {
      readStrides(flags, problem, 'a', /*raisesBatchStride=*/false),
      readStrides(flags, problem, 'b', /*raisesBatchStride=*/false),
      function.ends_with("_ex")
          ? readStrides(flags, problem, 'd', /*raisesBatchStride=*/true)
          : c.strides};
  readFactors(flags, problem, c);
  return finish(flags, problem);
}

/// Adds the input that a flag such as --scaleA asks for, and gives the words
/// that multiply by it. The flag's value, less 1, indexes `terms`.
static std::string readScale(Flags &flags, Problem &problem, StringRef name,
                             ArrayRef<StringRef> terms) {
  int64_t form = flags.getNumber(name, 0);
  if (form > std::ssize(terms))
    flags.fail("--{0} {1} is not supported", name, form);
  if (form == 0 || form > std::ssize(terms))
    return "";
  problem.epilogueInputs.push_back(
      {name.str(), terms[form - 1].str(), "f32", {0.5, 1.5}});
  return (" " + name + " mul").str();
}

static void readActivation(Flags &flags, Problem &problem) {
  std::string step = translate(flags, "activation_type", kActivations);
  if (flags.get("activation_type") == "clamp") {
    step = "x " + formatConstant(flags.getFloat("activation_arg1")) + " max";
    if (flags.get("activation_arg2") != "inf")
      step += " " + formatConstant(flags.getFloat("activation_arg2")) + " min";
  } else {
    flags.ignore("activation_arg1");
    flags.ignore("activation_arg2");
  }
  if (step.empty())
    return;
  if (problem.types[0] == "i8")
    flags.fail("an activation of an integer GEMM is not supported");
  problem.epilogue.push_back(step);
}

/// `scaleD * activation(alpha * scales * x + beta * scaleC * c + bias)`.
static void readEpilogue(Flags &flags, Problem &problem) {
  auto scale = [&](StringRef name, ArrayRef<StringRef> terms) {
    if (std::string words = readScale(flags, problem, name, terms);
        !words.empty())
      problem.epilogue.push_back("x" + words);
  };
  scale("scaleA", {"", "m"});
  scale("scaleB", {"", "n"});
  scale("scaleAlpha_vector", {"m"});
  Tensor c = {"c", problem.terms[2], readType(flags, "c_type")};
  c.strides = readStrides(flags, problem, 'c', /*raisesBatchStride=*/true);
  readFactors(flags, problem, c,
              flags.getFloat("beta") ? readScale(flags, problem, "scaleC", {""})
                                     : "");
  if (flags.isSet("bias_vector")) {
    problem.epilogueInputs.push_back({"bias", "m",
                                      flags.get("bias_type") == "default"
                                          ? problem.types[2]
                                          : readType(flags, "bias_type")});
    problem.epilogue.push_back("x bias add");
  }
  readActivation(flags, problem);
  scale("scaleD", {""});
}

Expected<Problems> profiler::parseHipblasltBench(ArrayRef<StringRef> words) {
  Flags flags(words, {kHipblasltFlags, kBenchFlags});
  Problem problem;
  readBench(flags, problem, "trans", flags.getNumber("batch_count", 1));
  for (auto [strides, matrix] :
       llvm::zip(problem.tensorStrides, StringRef("abd")))
    strides = readStrides(flags, problem, matrix, /*raisesBatchStride=*/true);
  if (flags.isGiven("compute_input_typeA") ||
      flags.isGiven("compute_input_typeB")) {
    problem.compute.clear();
    for (const auto &[name, own] :
         {std::pair("compute_input_typeA", problem.types[0]),
          std::pair("compute_input_typeB", problem.types[1])})
      problem.compute.push_back(flags.isGiven(name) ? readType(flags, name)
                                                    : own);
  }
  problem.splits = {flags.getNumber("splitk", 0)};
  readEpilogue(flags, problem);
  return finish(flags, problem);
}
