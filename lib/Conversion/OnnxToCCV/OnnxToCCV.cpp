//===- OnnxToCCV.cpp - Find the nodes to import ---------------------------===//

#include "Functions.h"
#include "Node.h"
#include "Torch.h"
#include "ccv/Conversion/OnnxToCCV/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

namespace ccv {
#define GEN_PASS_DEF_CONVERTONNXTOCCVPASS
#include "ccv/Conversion/OnnxToCCV/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

/// Only `onnx.Custom` has a domain.
static llvm::Error checkDomain(Operation *op, bool isStandard) {
  StringRef domain = getString(op, "domain_name");
  if (op->getName().getStringRef() != customOpName ||
      domain == "com.microsoft" ||
      (isStandard && (domain == "ai.onnx" || domain.empty())))
    return llvm::Error::success();
  return explain("domain_name: expected 'com.microsoft', found '{0}'", domain);
}

/// torch-mlir cannot export the operators that write a pool.
static llvm::Error importNode(Operation *op, PatternRewriter &rewriter) {
  StringRef name = getOperatorName(op);
  if (name.empty() && getString(op, "name") != "torch.ccv.varlen_causal_conv")
    return explain("of ccv's operators, only varlen_causal_conv is imported");
  if (name.empty())
    return importTorchVarlen(Node(op), rewriter);
  bool isDense = name == "CausalConvWithState";
  if (llvm::Error error = checkDomain(op, /*isStandard=*/isDense))
    return error;
  return (isDense ? importDense : importVarlen)(Node(op), rewriter);
}

namespace {

struct ImportNode : RewritePattern {
  ImportNode(StringRef name, MLIRContext *context)
      : RewritePattern(name, /*benefit=*/1, context) {}

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    StringRef name = getOperatorName(op);
    if (name != "CausalConvWithState" && name != "VarlenCausalConvWithState" &&
        !(isOpNamed(op, torchOperatorName) &&
          getString(op, "name").starts_with("torch.ccv.")))
      return failure();
    if (llvm::Error error = importNode(op, rewriter))
      return rewriter.notifyMatchFailure(op, toString(std::move(error)));
    return success();
  }
};

struct RemarkOnFailure : RewriterBase::Listener {
  void notifyMatchFailure(Location loc,
                          function_ref<void(Diagnostic &)> explain) override {
    InFlightDiagnostic remark = emitRemark(loc, "not converted to ccv: ");
    explain(*remark.getUnderlyingDiagnostic());
  }
};

struct ConvertOnnxToCCVPass
    : ccv::impl::ConvertOnnxToCCVPassBase<ConvertOnnxToCCVPass> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    addTorchCastDependency(registry);
  }

  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    populateOnnxToCCVPatterns(patterns);
    RemarkOnFailure listener;
    walkAndApplyPatterns(getOperation(), std::move(patterns), &listener);
    if (standalone) {
      getOperation()->walk(makeStandalone);
      // onnx-mlir names the function to call, and here any public one is.
      getOperation()->walk([](Operation *op) {
        if (isOpNamed(op, "onnx.EntryPoint"))
          op->erase();
      });
    }
    getOperation()->walk(convertReturn);
  }
};

} // namespace

void ccv::populateOnnxToCCVPatterns(RewritePatternSet &patterns) {
  for (StringRef name : std::array<StringRef, 3>{
           customOpName, "onnx.CausalConvWithState", torchOperatorName})
    patterns.add<ImportNode>(name, patterns.getContext());
}
