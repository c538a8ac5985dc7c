//===- CommandLine.cpp - What the tools' options share --------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Support/CommandLine.h"

#include "CK/Version.h"
#include "llvm/Config/llvm-config.h"

using namespace llvm;

cl::OptionCategory &mlir::ck::getToolCategory() {
  // LLVM sorts categories by name, and this one precedes "General options".
  static cl::OptionCategory category("CK options");
  return category;
}

void mlir::ck::setUpCommandLine(const char *tool) {
  cl::SetVersionPrinter([=](raw_ostream &os) {
    os << tool << " (ck-mlir) " CK_VERSION "\nLLVM " LLVM_VERSION_STRING "\n";
  });
  for (auto [name, option] : cl::getRegisteredOptions())
    if (option->getOptionHiddenFlag() == cl::NotHidden &&
        !is_contained({"help", "help-hidden", "version"}, name) &&
        !is_contained(option->Categories, &getToolCategory()))
      option->setHiddenFlag(cl::Hidden);
  cl::getRegisteredOptions().at("help-hidden")->setHiddenFlag(cl::NotHidden);
}
