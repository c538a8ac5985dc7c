//===- ck-translate.cpp - From lowered IR to a code object ----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Compiler.h"
#include "CK/Target/Translation.h"
#include "mlir/Tools/mlir-translate/MlirTranslateMain.h"
#include "mlir/Tools/mlir-translate/Translation.h"

using namespace mlir;

static void registerFormat(StringRef name, StringRef description,
                           decltype(ck::translate) *translate,
                           ck::OutputFormat format) {
  TranslateFromMLIRRegistration(
      name, description,
      [=](ModuleOp module, raw_ostream &os) {
        FailureOr<SmallVector<char, 0>> output = translate(module, format);
        if (succeeded(output))
          os.write(output->data(), output->size());
        return success(succeeded(output));
      },
      ck::registerDialects);
}

int main(int argc, char **argv) {
  registerFormat("mlir-to-hsaco", "An AMD code object with its launch plan",
                 ck::translateToAMDGPU, ck::OutputFormat::Hsaco);
  registerFormat("mlir-to-ptx", "PTX for NVIDIA with its launch plan",
                 ck::translateToNVPTX, ck::OutputFormat::Assembly);
  registerFormat("mlir-to-asm", "The assembly of either", ck::translate,
                 ck::OutputFormat::Assembly);
  registerFormat("mlir-to-llvmir", "Its optimized LLVM IR", ck::translate,
                 ck::OutputFormat::LLVMIR);
  return failed(mlirTranslateMain(argc, argv, "ck-mlir translator\n"));
}
