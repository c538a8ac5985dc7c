//===- Filter.cpp - Tools that turn one file into another -----------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#include "CK/Support/Filter.h"

#include "CK/Support/InputFiles.h"
#include "CK/Support/OutputFiles.h"
#include "CK/Support/Process.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;

int ck::runFilter(const char *tool, StringRef input, StringRef output,
                  Filter filter) {
  turnSignalsIntoErrors(tool);
  auto fail = [&](llvm::Error error) {
    llvm::WithColor::error(llvm::errs(), tool)
        << toString(std::move(error)) << "\n";
    return EXIT_FAILURE;
  };
  auto source = readSource(input);
  if (!source)
    return fail(source.takeError());

  std::string bytes;
  llvm::raw_string_ostream os(bytes);
  bool isDone = succeeded(filter(std::move(*source), os));
  // With --split-input-file, the parts that went well are still shown.
  if (isDone || output == "-")
    if (llvm::Error error = writeOutput(output, bytes))
      return fail(std::move(error));
  return isDone ? EXIT_SUCCESS : EXIT_FAILURE;
}
