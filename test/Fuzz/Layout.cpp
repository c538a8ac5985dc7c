//===- Layout.cpp - Fuzzes layout strings ---------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// The input is an op's name, a space and its layout.
//
//===----------------------------------------------------------------------===//

#include "CK/Dialect/CK/IR/CK.h"
#include "CK/Dialect/CK/IR/Notation.h"
#include "Context.h"
#include "Fuzzer.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

/// Letters get a mix of unit, larger and dynamic extents.
static std::string getType(StringRef term) {
  std::string type = "tensor<";
  for (char letter : term)
    type += letter % 3 == 0 ? "?x" : letter % 3 == 1 ? "1x" : "5x";
  return type + "f32>";
}

void fuzz(StringRef input) {
  auto [op, layout] = input.split(' ');
  FailureOr<ck::Notation> notation = ck::Notation::parse(layout);
  if (failed(notation))
    return;
  require(ck::Notation::parse(notation->str())->str() == notation->str());
  if (!llvm::all_of(op, [](char c) { return llvm::isAlpha(c) || c == '_'; }))
    return;
  std::string text = llvm::formatv(
      "func.func @f(%a: {2}, %b: {3}) {{ %c = ck.{0} \"{1}\" %a, %b : {2}, "
      "{3} -> {4} {5} return }",
      op, notation->str(), getType(notation->getTerm(0)),
      getType(notation->getTerm(1)), getType(notation->result),
      op == "map" ? "{ ^bb0(%x: f32, %y: f32): ck.yield %x : f32 }" : "");
  (void)parseSourceString<ModuleOp>(
      text, &getContextWith<ck::CKDialect, func::FuncDialect>());
}
