//===- CompilerTest.c - The compiler's C API ------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
//   compiler-test          checks each function, and must print nothing
//   compiler-test COUNT    compiles on several threads, and prints the memory
//   used
//
//===----------------------------------------------------------------------===//

#include "CK-c/Compiler.h"
#include "CK-c/Runtime.h"
#include "Check.h"

#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>

#define GEMM(clauses)                                                          \
  "func.func @f(%a: tensor<64x32xf16>) -> tensor<64x64xf32> {\n"               \
  "  %c = ck.gemm \"mk,nk->mn\" %a, %a " clauses "\n"                          \
  "     : tensor<64x32xf16>, tensor<64x32xf16> -> tensor<64x64xf32>\n"         \
  "  return %c : tensor<64x64xf32>\n"                                          \
  "}\n"

#define MATMUL(type)                                                           \
  "!t = tensor<16x16x" type ">\n"                                              \
  "func.func @f(%a: !t, %c: !t) -> !t {\n"                                     \
  "  %0 = linalg.matmul ins(%a, %a : !t, !t) outs(%c : !t) -> !t\n"            \
  "  return %0 : !t\n"                                                         \
  "}\n"

static const char tosa[] =
    "!t = tensor<1x16x16xf32>\n"
    "!z = tensor<1xf32>\n"
    "func.func @f(%a: !t) -> !t {\n"
    "  %z = \"tosa.const\"() {values = dense<0.0> : !z} : () -> !z\n"
    "  %0 = tosa.matmul %a, %a, %z, %z : (!t, !t, !z, !z) -> !t\n"
    "  %1 = tosa.tanh %0 : (!t) -> !t\n"
    "  return %1 : !t\n"
    "}\n";

static CKCompilation *compile(const char *source, const char *target,
                              const char *schedule, CKCompileStatus expected) {
  CKCompilation *result = NULL;
  CHECK(ckCompile(source, strlen(source), target, &schedule, schedule != NULL,
                  &result) == expected);
  return result;
}

static int haveSameCode(const CKCompilation *lhs, const CKCompilation *rhs) {
  size_t size = 0, other = 0;
  const void *code = ckCompilationGetCode(lhs, &size);
  const void *otherCode = ckCompilationGetCode(rhs, &other);
  return size == other && (size == 0 || memcmp(code, otherCode, size) == 0);
}

static void expectMessage(CKCompilation *result, const char *part) {
  size_t size = 1;
  CHECK(strstr(ckCompilationGetDiagnostics(result), part));
  CHECK(!ckCompilationGetCode(result, &size) && size == 0);
  ckCompilationDestroy(result);
}

static void testCodeAndPlan(void) {
  CKCompilation *result = compile(GEMM(""), "gfx1100", NULL, CKCompileSuccess);
  size_t size = 0;
  const void *code = ckCompilationGetCode(result, &size);
  CKProgram *program = NULL;
  CHECK(ckProgramCreate(code, size, &program) == CKStatusSuccess);
  CHECK(strcmp(ckProgramGetTarget(program), "gfx1100") == 0);
  CHECK(strcmp(ckProgramGetPlan(program), ckCompilationGetPlan(result)) == 0);
  CHECK(*ckCompilationGetDiagnostics(result) == '\0');
  ckProgramDestroy(program);

  // The source need not end with a null, and may start with a byte-order mark.
  const char marked[] = "\xEF\xBB\xBF" GEMM("") "!";
  CKCompilation *same = NULL;
  CHECK(!ckCompile(marked, sizeof marked - 2, "gfx1100", NULL, 0, &same));
  CHECK(haveSameCode(result, same));
  ckCompilationDestroy(same);
  ckCompilationDestroy(result);
}

static void testErrors(void) {
  expectMessage(compile("\nfunc.func @f(", NULL, NULL, CKCompileInvalidSource),
                "<source>:2:");
  expectMessage(compile("ML\xEFR", NULL, NULL, CKCompileInvalidSource),
                "error");
  expectMessage(compile("", NULL, NULL, CKCompileUnsupported), "no function");
  expectMessage(compile(GEMM(""), "gfx1", NULL, CKCompileUnsupported), "gfx1");
  expectMessage(
      compile(GEMM(""), NULL, "#ck.schedule<tiles>", CKCompileInvalidCall),
      "expected a '#ck.schedule'");
  expectMessage(compile(GEMM(""), NULL,
                        "#ck.schedule<tile = [1024, 1024, 1024]>",
                        CKCompileUnsupported),
                "<source>:2:");

  CKCompilation *result = NULL;
  const char *schedules[2] = {NULL, NULL};
  CHECK(ckCompile(tosa, strlen(tosa), NULL, schedules, 2, &result) ==
        CKCompileInvalidCall);
  expectMessage(result, "2 schedules for 1 products");
  CHECK(ckCompile(NULL, 0, NULL, NULL, 0, &result) == CKCompileInvalidCall);
  expectMessage(result, "null");
  CHECK(ckCompile("", 0, NULL, NULL, 0, NULL) == CKCompileInvalidCall);
  ckCompilationDestroy(NULL);
}

static void testSupport(void) {
  CKCompilation *result = NULL;
  CHECK(!ckCheckSupport(MATMUL("f32"), strlen(MATMUL("f32")), NULL, &result));
  expectMessage(result, "");
  CHECK(ckCheckSupport(MATMUL("i128"), strlen(MATMUL("i128")), NULL, &result) ==
        CKCompileUnsupported);
  expectMessage(result, "kernels do not take tensor<16x16xi128>");
}

static void testSchedules(void) {
#define SCHEDULE "#ck.schedule<tile = [32, 16, 16], waves = [1, 1]>"
  CKCompilation *chosen = compile(GEMM(""), NULL, NULL, CKCompileSuccess);
  CKCompilation *passed = compile(GEMM(""), NULL, SCHEDULE, CKCompileSuccess);
  CKCompilation *written =
      compile(GEMM("{schedule = " SCHEDULE "}"), NULL, NULL, CKCompileSuccess);
  CHECK(haveSameCode(passed, written) && !haveSameCode(passed, chosen));
  ckCompilationDestroy(chosen);
  ckCompilationDestroy(passed);
  ckCompilationDestroy(written);
}

static void testListing(void) {
  CKCompilation *list = NULL;
  CHECK(!ckListSchedules(tosa, strlen(tosa), "gfx942", 3, &list));
  CHECK(ckCompilationGetNumProducts(list) == 1);
  CHECK(ckCompilationGetNumSchedules(list, 0) == 3);
  CHECK(!ckCompilationGetSchedule(list, 0, 3) &&
        !ckCompilationGetSchedule(list, 1, 0));
  // The first is the compiler's own choice.
  CKCompilation *chosen = compile(tosa, "gfx942", NULL, CKCompileSuccess);
  for (size_t i = 0; i < 3; ++i) {
    CKCompilation *result = compile(
        tosa, "gfx942", ckCompilationGetSchedule(list, 0, i), CKCompileSuccess);
    CHECK(haveSameCode(result, chosen) == (i == 0));
    ckCompilationDestroy(result);
  }
  ckCompilationDestroy(chosen);
  ckCompilationDestroy(list);

  CHECK(!ckListSchedules(tosa, strlen(tosa), "gfx942", 0, &list));
  CHECK(ckCompilationGetNumSchedules(list, 0) == 0);
  ckCompilationDestroy(list);
  CHECK(ckListSchedules(tosa, strlen(tosa), "gfx1", 3, &list) ==
        CKCompileUnsupported);
  expectMessage(list, "gfx1");
}

/// The text lasts until the next call.
static const char *readFile(const char *path) {
  static char text[4096];
  memset(text, 0, sizeof text);
  FILE *file = fopen(path, "r");
  CHECK(file && fread(text, 1, sizeof text - 1, file) && !fclose(file));
  return text;
}

static void testRecovery(void) {
  CKCompilation *before = compile(GEMM(""), NULL, NULL, CKCompileSuccess);
  for (int i = 0; i < 2; ++i)
    expectMessage(
        compile(readFile(UNSELECTABLE), NULL, NULL, CKCompileInternalError),
        "Cannot select");
  CKCompilation *after = compile(GEMM(""), NULL, NULL, CKCompileSuccess);
  CHECK(haveSameCode(before, after));
  ckCompilationDestroy(before);
  ckCompilationDestroy(after);

  static char deep[100000] = "#a = ";
  memset(deep + 5, '[', sizeof deep - 6);
  expectMessage(compile(deep, NULL, NULL, CKCompileInvalidSource),
                "<source>:1:262: the text nests deeper");
}

static void testTuning(void) {
  const char *source = readFile(TUNING_SAMPLE ".mlir");
  CKCompilation *plain = compile(source, "gfx942", NULL, CKCompileSuccess);
  CKCompilation *tuned = NULL;
  CHECK(!ckCompileTuned(source, strlen(source), "gfx942", TUNING_SAMPLE ".json",
                        &tuned));
  CHECK(!haveSameCode(plain, tuned));
  ckCompilationDestroy(plain);
  ckCompilationDestroy(tuned);
  CHECK(ckCompileTuned(source, strlen(source), NULL, TUNING_SAMPLE ".none",
                       &tuned) == CKCompileUnsupported);
  expectMessage(tuned, ".none");
}

static void testSignalsAreUntouched(void) {
  for (int number = 1; number < 32; ++number) {
    struct sigaction action;
    CHECK(!sigaction(number, NULL, &action));
    CHECK(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN);
  }
}

enum { NumCases = 5, NumThreads = 4 };

static struct {
  const char *source, *target;
  CKCompileStatus status;
  CKCompilation *first;
} cases[NumCases] = {{GEMM(""), "gfx942", CKCompileSuccess, NULL},
                     {GEMM(""), "sm_90a", CKCompileSuccess, NULL},
                     {MATMUL("f32"), "gfx90a", CKCompileSuccess, NULL},
                     {tosa, "gfx1201", CKCompileSuccess, NULL},
                     {MATMUL("i128"), "gfx942", CKCompileUnsupported, NULL}};

/// Makes `*count` code objects, and between them meets the error.
static void *compileMany(void *count) {
  for (int i = 0, made = 0; made < *(int *)count; i = (i + 1) % NumCases) {
    CKCompilation *result =
        compile(cases[i].source, cases[i].target, NULL, cases[i].status);
    CHECK(haveSameCode(result, cases[i].first));
    CHECK(strcmp(ckCompilationGetDiagnostics(result),
                 ckCompilationGetDiagnostics(cases[i].first)) == 0);
    ckCompilationDestroy(result);
    made += cases[i].status == CKCompileSuccess;
  }
  return NULL;
}

static void compileOnThreads(int count) {
  pthread_t threads[NumThreads];
  int each = count / NumThreads;
  for (int i = 0; i < NumThreads; ++i)
    CHECK(!pthread_create(&threads[i], NULL, compileMany, &each));
  for (int i = 0; i < NumThreads; ++i)
    CHECK(!pthread_join(threads[i], NULL));

  struct mallinfo2 heap = mallinfo2();
  char line[128] = "";
  FILE *status = fopen("/proc/self/status", "r");
  CHECK(status);
  while (fgets(line, sizeof line, status) && strncmp(line, "VmRSS:", 6) != 0)
    continue;
  fclose(status);
  printf("heap %zu resident %ld\n", heap.uordblks + heap.hblkhd,
         1024 * strtol(line + 6, NULL, 10));
}

int main(int argc, char **argv) {
  if (argc == 1) {
    CHECK(strchr(ckCompilerGetVersion(), '.'));
    testCodeAndPlan();
    testErrors();
    testSupport();
    testSchedules();
    testListing();
    testTuning();
    testRecovery();
    testSignalsAreUntouched();
    return 0;
  }
  for (int i = 0; i < NumCases; ++i)
    cases[i].first =
        compile(cases[i].source, cases[i].target, NULL, cases[i].status);
  compileOnThreads(NumCases * NumThreads);
  compileOnThreads((int)strtol(argv[1], NULL, 10));
  return 0;
}
