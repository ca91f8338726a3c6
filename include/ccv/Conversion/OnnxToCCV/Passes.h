//===- Passes.h - The ONNX import -------------------------------*- C++ -*-===//

#ifndef CCV_CONVERSION_ONNXTOCCV_PASSES_H
#define CCV_CONVERSION_ONNXTOCCV_PASSES_H

#include "mlir/Pass/Pass.h"

namespace ccv {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "ccv/Conversion/OnnxToCCV/Passes.h.inc"

/// Adds the patterns of `convert-onnx-to-ccv`. They match ops by name, and give
/// the reason for leaving a node to the rewriter's listener.
void populateOnnxToCCVPatterns(mlir::RewritePatternSet &patterns);

/// Lets a tool parse `onnx` ops in their generic form, unless `registry` has a
/// real dialect of that name.
void registerOpaqueOnnxDialect(mlir::DialectRegistry &registry);

/// The same for torch-mlir's `torch`, `torch_c` and `tm_tensor`. What its ONNX
/// importer writes is read in the custom form too.
void registerOpaqueTorchDialects(mlir::DialectRegistry &registry);

} // namespace ccv

#endif // CCV_CONVERSION_ONNXTOCCV_PASSES_H
