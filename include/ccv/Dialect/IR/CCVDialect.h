//===- CCVDialect.h - The ccv dialect ---------------------------*- C++ -*-===//

#ifndef CCV_DIALECT_IR_CCVDIALECT_H
#define CCV_DIALECT_IR_CCVDIALECT_H

#include "mlir/IR/Attributes.h"
#include "mlir/IR/Dialect.h"

#include "ccv/Dialect/IR/CCVDialect.h.inc"

#define GET_ATTRDEF_CLASSES
#include "ccv/Dialect/IR/CCVAttrs.h.inc"

#endif // CCV_DIALECT_IR_CCVDIALECT_H
