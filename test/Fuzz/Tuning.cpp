//===- Tuning.cpp - Fuzzes tuning databases -------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// A database that is accepted must survive being written and read again.
//
//===----------------------------------------------------------------------===//

#include "CK/Compiler/TuningDatabase.h"
#include "CK/Dialect/CK/IR/CK.h"
#include "Fuzzer.h"

using namespace mlir;
using namespace mlir::ck;

static std::optional<TuningDatabase> read(StringRef text) {
  return llvm::expectedToOptional(TuningDatabase::read(getFileWith(text)));
}

void fuzz(StringRef input) {
  std::optional<TuningDatabase> database = read(input);
  if (!database)
    return;
  if (auto winner = database->lookup("gfx942", "p")) {
    MLIRContext context(MLIRContext::Threading::DISABLED);
    context.loadDialect<CKDialect>();
    std::string error;
    require(parseSchedule(winner->schedule, &context, error) || !error.empty());
  }
  database->add("gfx90a", "q", {"schedule", 1, true});
  std::string text;
  llvm::raw_string_ostream os(text);
  database->print(os);
  database = read(text);
  require(database && database->lookup("gfx90a", "q")->schedule == "schedule");
}
