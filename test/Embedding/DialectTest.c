//===- DialectTest.c - The dialect through MLIR's C API -------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK-c/Dialect.h"
#include "Check.h"
#include "mlir-c/Pass.h"

static const char source[] =
    "func.func @f(%a: tensor<8x8xf32>) -> tensor<8x8xf32> {\n"
    "  %c = ck.gemm \"mk,kn->mn\" %a, %a\n"
    "     : tensor<8x8xf32>, tensor<8x8xf32> -> tensor<8x8xf32>\n"
    "  return %c : tensor<8x8xf32>\n"
    "}\n";

static void print(MlirStringRef text, void *file) {
  fwrite(text.data, 1, text.length, file);
}

int main(void) {
  MlirStringRef gemm = mlirStringRefCreateFromCString("ck.gemm");
  MlirContext context = mlirContextCreate();
  CHECK(!mlirContextIsRegisteredOperation(context, gemm));
  mlirDialectHandleLoadDialect(mlirGetDialectHandle__ck__(), context);
  CHECK(mlirContextIsRegisteredOperation(context, gemm));

  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  ckRegisterDialects(registry);
  mlirContextAppendDialectRegistry(context, registry);
  mlirDialectRegistryDestroy(registry);
  ckRegisterPasses();
  ckRegisterPasses();

  MlirModule module =
      mlirModuleCreateParse(context, mlirStringRefCreateFromCString(source));
  CHECK(!mlirModuleIsNull(module));
  MlirPassManager passes = mlirPassManagerCreate(context);
  CHECK(mlirLogicalResultIsSuccess(mlirParsePassPipeline(
      mlirPassManagerGetAsOpPassManager(passes),
      mlirStringRefCreateFromCString(
          "builtin.module(ck-pipeline{target=gfx1100},convert-ck-to-gpu)"),
      print, stderr)));
  MlirOperation root = mlirModuleGetOperation(module);
  CHECK(mlirLogicalResultIsSuccess(mlirPassManagerRunOnOp(passes, root)));
  CHECK(!mlirAttributeIsNull(mlirOperationGetAttributeByName(
      root, mlirStringRefCreateFromCString("gpu.container_module"))));

  mlirPassManagerDestroy(passes);
  mlirModuleDestroy(module);
  mlirContextDestroy(context);
  return 0;
}
