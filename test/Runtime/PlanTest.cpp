//===- PlanTest.cpp - Reading and evaluating plans ------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Runtime/Call.h"

#include "Fixtures.h"

using namespace ckrt;
using namespace ckrt::test;

static CKStatus load(std::string_view image) { return Program().load(image); }

TEST(Plan, EveryTruncationIsRefused) {
  std::string image = wrapPlan(versionOnePlan);
  ASSERT_EQ(load(image), CKStatusSuccess) << ckGetLastError();
  for (size_t size = 0; size < image.size(); ++size)
    EXPECT_EQ(load(image.substr(0, size)), CKStatusInvalidCodeObject) << size;
}

TEST(Plan, OtherFilesAreNamed) {
  std::string image = wrapPlan(versionOnePlan);
  EXPECT_TRUE(fails(load("func.func"), CKStatusInvalidCodeObject, "ELF"));
  EXPECT_TRUE(fails(load(replace(image, ".ck.plan", ".comment")),
                    CKStatusInvalidCodeObject, "no launch plan"));
  image[offsetof(Elf64_Ehdr, e_machine)] = EM_X86_64;
  EXPECT_TRUE(fails(load(image), CKStatusInvalidCodeObject, "not for an AMD"));
}

TEST(Plan, MistakesAreLocated) {
  const char *cases[][3] = {
      {R"("version": 1)", R"("version": 3)", "has version 3"},
      {R"("version": 1,)", R"("version": 1)", "not valid JSON"},
      {R"("target": "gfx942")", R"("target": 9)", "target must be a string"},
      {R"("f64")", R"("f65")", "arguments[2].type is 'f65'"},
      {"[null, 1]", "[1]", "arguments[0].strides must have 2 entries"},
      {"[null, 64]", "[null, -1]", "arguments[0].shape[1] must be an integer"},
      {R"("dim", 0, 0)", R"("dim", 0, 2)", "values[0][2] must be an integer"},
      {R"("dim", 0, 0)", R"("dim", 2, 0)", "must refer to a tensor"},
      {R"("scalar", 3)", R"("scalar", 2)", "must refer to an integer"},
      {R"("ceildiv", 0, 1)", R"("ceildiv", 0, 4)", "values[4][2]"},
      {R"("ceildiv", 0, 1)", R"("ceildiv", 0)", "must have 2 operands"},
      {"ceildiv", "power", "values[4][0] is 'power'"},
      {R"("f16", "shape": [0)", R"("i4", "shape": [0)",
       "must take whole bytes"},
      {R"("alias": 1)", R"("alias": 4)", "results[0].alias"},
      {R"("workspace": 7)", R"("workspace": 12)", "workspace must be"},
      {"[256, 1, 1]", "[0, 1, 1]", "block[0]"},
      {R"("i32_high")", R"("tensor_map")", "kind is 'tensor_map'"},
      {R"("i32_high", "value")", R"("workspace", "offset")", "not aligned"},
  };
  for (auto [from, to, reason] : cases)
    EXPECT_TRUE(fails(load(wrapPlan(replace(versionOnePlan, from, to))),
                      CKStatusInvalidCodeObject, reason))
        << to;
}

TEST(Plan, DeepNestingIsRefused) {
  std::string deep = std::string(200000, '[') + std::string(200000, ']');
  EXPECT_TRUE(fails(load(wrapPlan(deep)), CKStatusInvalidCodeObject,
                    "must be an object"));
}

/// Evaluates `entry`, in which values 0 and 1 are x and y.
static std::optional<int64_t> evaluate(const std::string &entry, int64_t x,
                                       int64_t y = 0, size_t padding = 0) {
  std::string values = R"(["scalar", 0], ["scalar", 1], ["const", 0])";
  for (size_t i = 0; i < padding; ++i)
    values += R"(, ["compute_units"])";
  Plan plan;
  EXPECT_EQ(parsePlan(R"({"version": 1, "target": "", "functions": [{
    "name": "f", "arguments": [{"type": "index"}, {"type": "index"}],
    "results": [], "checks": [], "launches": [], "workspace": 2,
    "values": [)" + values +
                          ", [" + entry + "]]}]}",
                      plan),
            CKStatusSuccess);
  CKValue arguments[] = {ckScalar(CKTypeIndex, &x), ckScalar(CKTypeIndex, &y)};
  Call call(plan.functions[0], 304, arguments);
  if (call.query({}))
    return std::nullopt;
  return call[3 + padding];
}

TEST(Plan, Arithmetic) {
  struct {
    const char *name;
    int64_t x, y;
    std::optional<int64_t> expected;
  } cases[] = {
      {"add", 3, -5, -2},     {"add", INT64_MAX, 1, {}},
      {"sub", 3, -5, 8},      {"sub", INT64_MIN, 1, {}},
      {"mul", 3, -5, -15},    {"mul", 1LL << 32, 1LL << 31, {}},
      {"min", 3, -5, -5},     {"max", 3, -5, 3},
      {"and", 6, 3, 2},       {"or", 6, 3, 7},
      {"xor", 6, 3, 5},       {"div", -7, 2, -3},
      {"div", 7, 0, 0},       {"div", INT64_MIN, -1, {}},
      {"ceildiv", 7, 2, 4},   {"ceildiv", -7, 2, -3},
      {"ceildiv", -7, -2, 4}, {"ceildiv", 8, 2, 4},
      {"ceildiv", 7, 0, 0},   {"rem", -7, 2, -1},
      {"rem", 7, 0, 0},       {"rem", INT64_MIN, -1, 0},
      {"eq", 2, 2, 1},        {"ne", 2, 2, 0},
      {"lt", 2, 2, 0},        {"le", 2, 2, 1},
      {"gcd", -12, 18, 6},    {"gcd", INT64_MIN, 0, {}},
  };
  for (auto [name, x, y, expected] : cases)
    EXPECT_EQ(evaluate('"' + std::string(name) + "\", 0, 1", x, y), expected)
        << name << " " << x << " " << y;
  EXPECT_EQ(evaluate(R"("select", 0, 1, 2)", 5, 7), 7);
  EXPECT_EQ(evaluate(R"("select", 0, 2, 1)", 0, 7), 7);
}

TEST(Plan, MoreValuesThanTheStackHolds) {
  EXPECT_EQ(evaluate(R"("add", 0, 3000)", 5, 0, 3000), 309);
}

TEST(Plan, MagicNumbersDivide) {
  for (uint64_t d :
       {1u, 2u, 3u, 7u, 641u, 65535u, 65537u, 0x7fffffffu, 0x80000000u}) {
    uint64_t multiplier = *evaluate(R"("magic_multiplier", 0)", d);
    uint64_t shift = *evaluate(R"("magic_shift", 0)", d);
    ASSERT_LE(multiplier, UINT32_MAX);
    for (uint64_t x : {uint64_t(0), d - 1, d % 0x80000000, INT32_MAX / d * d,
                       uint64_t(INT32_MAX)})
      EXPECT_EQ(((x * multiplier >> 32) + x) >> shift, x / d) << x << "/" << d;
  }
}
