//===- Regions.h - Syntax and checks of the fused regions -------*- C++ -*-===//

#ifndef CCV_LIB_DIALECT_IR_REGIONS_H
#define CCV_LIB_DIALECT_IR_REGIONS_H

#include "ccv/Dialect/IR/CCVInterfaces.h"
#include "mlir/IR/OpImplementation.h"

namespace ccv {

using UnresolvedOperands =
    llvm::SmallVectorImpl<mlir::OpAsmParser::UnresolvedOperand>;

/// Whether `region` stands for a side on which nothing is fused.
bool isIdentity(mlir::Region &region);
/// If one of the two is empty, makes it such a region.
void completeRegions(mlir::Region &producer, mlir::Region &consumer,
                     mlir::Location loc);

/// `producer(%inputs : types) {...}` and `consumer(...) {...}`, each optional.
mlir::ParseResult
parseFusion(mlir::OpAsmParser &parser,
            llvm::SmallVectorImpl<std::unique_ptr<mlir::Region>> &regions,
            UnresolvedOperands &producerInputs,
            llvm::SmallVectorImpl<mlir::Type> &producerTypes,
            UnresolvedOperands &consumerInputs,
            llvm::SmallVectorImpl<mlir::Type> &consumerTypes);
void printFusion(mlir::OpAsmPrinter &printer, mlir::Operation *op,
                 llvm::MutableArrayRef<mlir::Region> regions,
                 mlir::ValueRange producerInputs, mlir::TypeRange producerTypes,
                 mlir::ValueRange consumerInputs,
                 mlir::TypeRange consumerTypes);

/// Checks C13 but for the shapes. The other constraints rely on it.
llvm::LogicalResult verifyRegionSignatures(StatefulOp op);
/// Checks the rest of C13, once the other constraints hold.
llvm::LogicalResult verifyFusedShapes(StatefulOp op);

} // namespace ccv

#endif // CCV_LIB_DIALECT_IR_REGIONS_H
