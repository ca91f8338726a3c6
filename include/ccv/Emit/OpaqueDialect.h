//===- OpaqueDialect.h - Another compiler's dialect -------------*- C++ -*-===//

#ifndef CCV_EMIT_OPAQUEDIALECT_H
#define CCV_EMIT_OPAQUEDIALECT_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/DialectImplementation.h"

namespace ccv {

/// Takes any op in its generic form, and keeps types and attributes as text.
template <const llvm::StringLiteral &Name>
struct OpaqueDialect : mlir::Dialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(OpaqueDialect)

  static constexpr llvm::StringLiteral getDialectNamespace() { return Name; }

  explicit OpaqueDialect(mlir::MLIRContext *context)
      : Dialect(Name, context, mlir::TypeID::get<OpaqueDialect>()) {
    allowUnknownOperations();
    allowUnknownTypes();
  }

  mlir::Attribute parseAttribute(mlir::DialectAsmParser &parser,
                                 mlir::Type type) const override {
    mlir::Builder &b = parser.getBuilder();
    return mlir::OpaqueAttr::get(b.getStringAttr(Name),
                                 parser.getFullSymbolSpec(),
                                 type ? type : b.getNoneType());
  }
};

/// A host that has the real dialect keeps it.
template <typename DialectT>
void insertUnlessKnown(mlir::DialectRegistry &registry) {
  if (!registry.getDialectAllocator(DialectT::getDialectNamespace()))
    registry.insert<DialectT>();
}

} // namespace ccv

#endif // CCV_EMIT_OPAQUEDIALECT_H
