//===- AttrSyntax.h - The syntax of lists in attributes ---------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_KERNEL_IR_ATTRSYNTAX_H
#define CK_DIALECT_KERNEL_IR_ATTRSYNTAX_H

#include "mlir/IR/DialectImplementation.h"

namespace mlir::ck::kernel {

template <typename T, typename ParseOne>
ParseResult parseList(AsmParser &parser, SmallVector<T> &list,
                      ParseOne parseOne) {
  return parser.parseCommaSeparatedList(
      AsmParser::Delimiter::Square,
      [&]() -> ParseResult { return parseOne(list.emplace_back()); });
}

template <typename T, typename PrintOne>
void printList(AsmPrinter &printer, ArrayRef<T> list, PrintOne printOne) {
  printer << '[';
  llvm::interleaveComma(list, printer, printOne);
  printer << ']';
}

template <typename AttrTy, typename... Args>
Attribute getCheckedAttr(AsmParser &parser, const Args &...args) {
  return parser.getChecked<AttrTy>(parser.getNameLoc(), parser.getContext(),
                                   args...);
}

} // namespace mlir::ck::kernel

#endif // CK_DIALECT_KERNEL_IR_ATTRSYNTAX_H
