//===- Program.cpp - Fuzzes programs in the public dialects ---------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// A program that verifies must survive being written, as text and as bytecode,
// and read again.
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/CK.h"
#include "CK/Dialect/Tile/IR/Tile.h"
#include "CK/Support/InputFiles.h"
#include "Context.h"
#include "Fuzzer.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringExtras.h"

#include <random>

using namespace mlir;

/// Runs of digits, runs of letters, and single other characters.
static SmallVector<StringRef> splitTokens(StringRef text) {
  SmallVector<StringRef> tokens;
  while (!text.empty()) {
    StringRef run = llvm::isDigit(text.front())
                        ? text.take_while(llvm::isDigit)
                        : text.take_while(llvm::isAlpha);
    tokens.push_back(run.empty() ? text.take_front() : run);
    text = text.drop_front(tokens.back().size());
  }
  return tokens;
}

// NOLINTBEGIN(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(char *data, size_t size, size_t limit);

/// Few changes of bytes get past the parser to the verifiers, so most mutations
/// replace a number or a word by another, once or wherever it stands.
extern "C" size_t LLVMFuzzerCustomMutator(char *data, size_t size, size_t limit,
                                          unsigned seed) {
  // NOLINTEND(readability-identifier-naming)
  static constexpr StringLiteral numbers[] = {
      "0", "1", "3", "-1", "?", "2147483648", "9223372036854775807"};
  std::minstd_rand random(seed);
  SmallVector<StringRef> tokens = splitTokens({data, size});
  auto words = llvm::filter_to_vector(
      tokens, [](StringRef token) { return llvm::isAlnum(token.front()); });
  if (words.empty() || random() % 4 == 0)
    return LLVMFuzzerMutate(data, size, limit);

  StringRef old = words[random() % words.size()];
  StringRef fresh = words[random() % words.size()];
  if (llvm::isDigit(old.front()) && !llvm::isDigit(fresh.front()))
    fresh = numbers[random() % std::size(numbers)];
  bool isEverywhere = random() % 2;
  for (StringRef &token : tokens)
    if (isEverywhere ? token == old : token.data() == old.data())
      token = fresh;
  std::string text = llvm::join(tokens, "");
  return text.copy(data, limit);
}

static MLIRContext &getContext() {
  return getContextWith<ck::CKDialect, ck::tile::TileDialect,
                        arith::ArithDialect, func::FuncDialect,
                        math::MathDialect, scf::SCFDialect,
                        tensor::TensorDialect>();
}

void fuzz(StringRef input) {
  auto source = llvm::expectedToOptional(ck::prepareSource({input, "input"}));
  // MLIR's reader trusts bytecode.
  if (!source || isBytecode(**source))
    return;
  MLIRContext &context = getContext();
  auto module = parseSourceString<ModuleOp>((*source)->getBuffer(), &context);
  if (!module)
    return;
  std::string text, bytecode;
  llvm::raw_string_ostream textStream(text), bytecodeStream(bytecode);
  module->print(textStream);
  require(succeeded(writeBytecodeToFile(*module, bytecodeStream)));
  for (StringRef written : {text, bytecode})
    require(bool(parseSourceString<ModuleOp>(written, &context)));
}
