//===- Passes.td - The ONNX import -------------------------*- tablegen -*-===//

#ifndef CCV_CONVERSION_ONNXTOCCV_PASSES_TD
#define CCV_CONVERSION_ONNXTOCCV_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertOnnxToCCVPass : Pass<"convert-onnx-to-ccv"> {
  let summary = "Import ONNX's causal convolutions with state";
  let description = [{
    Replaces these nodes with `ccv.varlen_causal_conv`:

    - `com.microsoft.VarlenCausalConvWithState`, also in its dynamic mode.
    - `com.microsoft.CausalConvWithState`, in either layout, with one spatial
      axis and [all the attributes](../dense.md) of ONNX Runtime 1.32. One that
      keeps more samples than its taps reach becomes `ccv.pooled_causal_conv`.
    - `CausalConvWithState` of opset 27.
    - `torch.ccv.varlen_causal_conv`, which PyTorch exports for a call of ccv.

    A node is an `onnx.Custom` or `onnx.CausalConvWithState`, as onnx-mlir spells
    it, or torch-mlir's `torch.operator`. The latter's tensors pass through
    `torch_c.to_builtin_tensor` and `from_builtin_tensor`, and a result whose
    type the model does not state gets the inferred one. An input that is a
    constant becomes an `arith.constant`.

    A dense batch becomes sequences of equal length. If it has its channels first
    and more than one token, it is the transpose of one sequence of B * C
    channels, and a dynamic length gets an `scf.if` that chooses. But if its
    input is a transposition, it is transposed back, and the two cancel.

    An absent operand or result has the type `none`, or is left off
    the end. One of these nodes that cannot be mapped stays, with a remark that
    says why. All other nodes are left alone, but for an `onnx.Return` that is
    the last `onnx` op in its function, which becomes `func.return`.
  }];
  let options = [
    Option<"standalone", "standalone", "bool", "false",
           "Convert all constants, and torch's types in the signatures of functions, "
           "for a module that goes to no ONNX or torch compiler">,
  ];
  let dependentDialects = [
    "::ccv::CCVDialect",
    "::mlir::linalg::LinalgDialect",
    "::mlir::scf::SCFDialect",
  ];
}

#endif // CCV_CONVERSION_ONNXTOCCV_PASSES_TD
