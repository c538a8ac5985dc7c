//===- StrictParsing.h - Refusing what a parser would drop ------*- C++ -*-===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//

#ifndef CK_DIALECT_CK_IR_STRICTPARSING_H
#define CK_DIALECT_CK_IR_STRICTPARSING_H

#include "mlir/IR/OpImplementation.h"

namespace mlir::ck {

/// Registered in place of `OpTy`, to refuse what the code from ODS drops
/// without a word: an attribute that overrides a clause, and an unknown
/// property.
template <typename OpTy>
struct Strict : OpTy {
  using OpTy::OpTy;

  static ParseResult parse(OpAsmParser &parser, OperationState &state) {
    if (OpTy::parse(parser, state))
      return failure();
    if constexpr (OpTy::hasProperties()) {
      auto &written = state.getOrAddProperties<typename OpTy::Properties>();
      for (NamedAttribute attr : state.attributes)
        if (OpTy::getInherentAttr(state.getContext(), written, attr.getName())
                .value_or(nullptr))
          return parser.emitError(parser.getNameLoc(), "has '")
                 << attr.getName().strref()
                 << "' both in its own syntax and among its attributes";
    }
    return success();
  }

  template <typename Properties>
  static LogicalResult
  setPropertiesFromAttr(Properties &properties, Attribute attr,
                        function_ref<InFlightDiagnostic()> emitError) {
    // Builders pass all attributes, and no way to report an error.
    if (auto given = dyn_cast<DictionaryAttr>(attr); given && emitError)
      for (NamedAttribute property : given)
        if (!llvm::is_contained(OpTy::getAttributeNames(),
                                property.getName().strref()))
          return emitError() << "there is no property '"
                             << property.getName().strref() << "'";
    return OpTy::setPropertiesFromAttr(properties, attr, emitError);
  }
};

template <typename... OpTys>
void addStrictOperations(Dialect &dialect) {
  (RegisteredOperationName::insert<Strict<OpTys>>(dialect), ...);
}

} // namespace mlir::ck

/// The registered op is still an `OpTy`.
template <typename OpTy>
class mlir::detail::TypeIDResolver<mlir::ck::Strict<OpTy>> {
public:
  static TypeID resolveTypeID() { return TypeID::get<OpTy>(); }
};

#endif // CK_DIALECT_CK_IR_STRICTPARSING_H
