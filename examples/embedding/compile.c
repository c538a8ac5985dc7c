//===- compile.c - Compiling from C, with no LLVM in sight ----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK-c/Compiler.h"
#include "CK-c/Runtime.h"

#include <stdio.h>

static const char source[] =
    "func.func @gemm(%a: tensor<64x32xf16>, %b: tensor<32x64xf16>)\n"
    "    -> tensor<64x64xf32> {\n"
    "  %c = ck.gemm \"mk,kn->mn\" %a, %b\n"
    "     : tensor<64x32xf16>, tensor<32x64xf16> -> tensor<64x64xf32>\n"
    "  return %c : tensor<64x64xf32>\n"
    "}\n";

int main(int argc, char **argv) {
  CKCompilation *compilation = NULL;
  CKProgram *program = NULL;
  if (ckCompile(source, sizeof source - 1, argc > 1 ? argv[1] : NULL, NULL, 0,
                &compilation)) {
    fputs(ckCompilationGetDiagnostics(compilation), stderr);
  } else {
    size_t size = 0;
    const void *code = ckCompilationGetCode(compilation, &size);
    if (ckProgramCreate(code, size, &program))
      fprintf(stderr, "%s\n", ckGetLastError());
    else
      printf("%zu bytes for %s\n", size, ckProgramGetTarget(program));
  }
  int status = program == NULL;
  ckProgramDestroy(program);
  ckCompilationDestroy(compilation);
  return status;
}
