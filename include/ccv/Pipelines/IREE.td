//===- IREE.td - ccv's kernels inside IREE -----------------*- tablegen -*-===//

#ifndef CCV_PIPELINES_IREE_TD
#define CCV_PIPELINES_IREE_TD

include "mlir/Pass/PassBase.td"

def ConvertCCVToIREEPass : Pass<"convert-ccv-to-iree", "::mlir::ModuleOp"> {
  let summary = "Replace ccv ops with IREE dispatches of tuned CPU kernels";
  let description = [{
    Fuses each op's elementwise neighbours, and compiles its kernel. The object
    goes into the module as a `hal.executable.source`, and the op becomes a
    `flow.dispatch`. Equal kernels are compiled once.

    A module that has no `hal.device.targets` gets the one for this CPU.
    [IREE](../iree.md) shows how to use the result.
  }];
  let options = [
    Option<"cpu", "cpu", "std::string", [{"native"}],
           "The x86-64 or AArch64 processor to generate code for">,
  ];
}

#endif // CCV_PIPELINES_IREE_TD
