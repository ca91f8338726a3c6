//===- PrepareTensors.h - What bufferization needs first --------*- C++ -*-===//

#ifndef CCV_LIB_PROGRAM_BUFFERIZATION_PREPARETENSORS_H
#define CCV_LIB_PROGRAM_BUFFERIZATION_PREPARETENSORS_H

#include "mlir/Dialect/Bufferization/IR/BufferizableOpInterface.h"
#include "mlir/IR/BuiltinOps.h"

namespace ccv {

/// Leaves only what one-shot bufferization gets right, or fails and names an op
/// that it cannot take.
llvm::LogicalResult prepareTensors(mlir::ModuleOp module);

/// Adds the patterns that transpose a constant, and that join two
/// transpositions.
void populateTransposeFolding(mlir::RewritePatternSet &patterns);

/// Keeps one-shot bufferization's time linear in a function's length.
void cutChains(mlir::ModuleOp module,
               const mlir::bufferization::BufferizationOptions &options);

} // namespace ccv

#endif // CCV_LIB_PROGRAM_BUFFERIZATION_PREPARETENSORS_H
