//===- Passes.td - Conversion passes -----------------------*- tablegen -*-===//

#ifndef CCV_CONVERSION_CCVTOLINALG_PASSES_TD
#define CCV_CONVERSION_CCVTOLINALG_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertCCVToLinalgPass : Pass<"convert-ccv-to-linalg"> {
  let summary = "Lower ccv ops to portable upstream IR";
  let description = [{
    Replaces each op with `scf` loops over its sequences and `linalg` ops on
    tiles of tokens. An op on tensors stays on tensors and an op on memrefs on
    memrefs. The result assumes nothing about the target.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::linalg::LinalgDialect",
    "::mlir::math::MathDialect",
    "::mlir::memref::MemRefDialect",
    "::mlir::scf::SCFDialect",
    "::mlir::tensor::TensorDialect",
  ];
}

#endif // CCV_CONVERSION_CCVTOLINALG_PASSES_TD
