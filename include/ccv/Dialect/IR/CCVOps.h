//===- CCVOps.h - The ccv operations ----------------------------*- C++ -*-===//

#ifndef CCV_DIALECT_IR_CCVOPS_H
#define CCV_DIALECT_IR_CCVOPS_H

#include "ccv/Contract/Status.h"
#include "ccv/Dialect/IR/CCVDialect.h"
#include "ccv/Dialect/IR/CCVInterfaces.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#define GET_OP_CLASSES
#include "ccv/Dialect/IR/CCVOps.h.inc"

namespace ccv {

ElementType classify(mlir::Type elementType);

/// Checks C1 to C11 on the types that an op's operands have, or would have.
Status checkTypes(const Attributes &attributes,
                  const PerOperand<mlir::ShapedType> &types);

/// Creates the op of the form that `arrays` belong to.
StatefulOp createOp(mlir::ImplicitLocOpBuilder &b,
                    const PerOperand<mlir::Value> &arrays,
                    const Attributes &attributes);

} // namespace ccv

#endif // CCV_DIALECT_IR_CCVOPS_H
