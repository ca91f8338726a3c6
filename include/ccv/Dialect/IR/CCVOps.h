//===- CCVOps.h - The ccv operations ----------------------------*- C++ -*-===//

#ifndef CCV_DIALECT_IR_CCVOPS_H
#define CCV_DIALECT_IR_CCVOPS_H

#include "ccv/Contract/Signature.h"
#include "ccv/Dialect/IR/CCVDialect.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#define GET_OP_CLASSES
#include "ccv/Dialect/IR/CCVOps.h.inc"

#endif // CCV_DIALECT_IR_CCVOPS_H
