//===- Inputs.cpp - Fuzzes ck-run's descriptions of arguments -------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// Each line is a letter for --input, --strides or --offset, and its value.
//
//===----------------------------------------------------------------------===//

#include "Runner/Inputs.h"

#include "Fuzzer.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir::ck;
using llvm::StringRef;

static ckrt::Function createFunction() {
  ckrt::Function function;
  const int64_t shape[] = {ckrt::dynamic, 3};
  function.results.emplace_back().type = ckTensor(CKTypeF16, 2, shape, nullptr);
  function.arguments = function.results;
  for (CKType type : {CKTypeBF16, CKTypeI1, CKTypeI8, CKTypeF64}) {
    CKValue &scalar = function.arguments.emplace_back().type;
    scalar.type = type;
    scalar.rank = CKScalarRank;
  }
  return function;
}

void fuzz(StringRef input) {
  // A path could name a device whose reading never ends.
  if (input.contains('/'))
    return;
  RunOptions options;
  for (StringRef line : llvm::split(input, '\n'))
    (line.starts_with("s")   ? options.strides
     : line.starts_with("o") ? options.offsets
                             : options.inputs)
        .emplace_back(line.substr(1));

  static const ckrt::Function function = createFunction();
  static const std::string given[] = {"x", "scale", "", "shift"};
  ArgumentNames names = {function, given};
  if (auto placements =
          llvm::expectedToOptional(Placements::parse(options, names)))
    if (auto inputs =
            llvm::expectedToOptional(Input::parse(options, names, *placements)))
      require(inputs->size() == function.arguments.size());
}
