//===- Passes.td - Raising ---------------------------------*- tablegen -*-===//

#ifndef CCV_CONVERSION_LINALGTOCCV_PASSES_TD
#define CCV_CONVERSION_LINALGTOCCV_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertLinalgToCCVPass : Pass<"convert-linalg-to-ccv", "::mlir::ModuleOp"> {
  let summary = "Raise causal depthwise convolutions to ccv ops";
  let description = [{
    Finds a causal depthwise convolution by what `linalg` and `tensor` ops
    compute, and replaces it with a ccv op. That takes in the history, the bias,
    SiLU and the new state. Elementwise neighbours are built anew on [N, C],
    where `ccv-fuse-elementwise` can take them.

    A convolution that is left gets a remark with the reason.
    [Exported models](../exports.md) says what is raised.
  }];
  let dependentDialects = [
    "::ccv::CCVDialect",
    "::mlir::cf::ControlFlowDialect",
    "::mlir::linalg::LinalgDialect",
  ];
}

#endif // CCV_CONVERSION_LINALGTOCCV_PASSES_TD
