//===- Node.h - An ONNX node, with no ONNX dialect --------------*- C++ -*-===//

#ifndef CCV_LIB_CONVERSION_ONNXTOCCV_NODE_H
#define CCV_LIB_CONVERSION_ONNXTOCCV_NODE_H

#include "ccv/Dialect/IR/CCVOps.h"
#include "ccv/Emit/Index.h"
#include "mlir/IR/PatternMatch.h"
#include "llvm/Support/FormatVariadic.h"

namespace ccv {

/// Returns why a node cannot be imported.
template <typename... Values>
llvm::Error explain(const char *format, const Values &...values) {
  return llvm::createStringError(llvm::formatv(format, values...).str());
}

inline constexpr llvm::StringLiteral customOpName = "onnx.Custom";

/// `op` may be null.
bool isOpNamed(mlir::Operation *op, llvm::StringRef name);
/// Returns an attribute, which is empty if it is absent or no string.
llvm::StringRef getString(mlir::Operation *op, llvm::StringRef name);
/// Returns the ONNX operator that `op` is a node of, or nothing.
llvm::StringRef getOperatorName(mlir::Operation *op);

/// As onnx-mlir or torch-mlir spells it. Types are seen as builtin tensors.
class Node {
public:
  explicit Node(mlir::Operation *op) : op(op) {}

  mlir::Location getLoc() const { return op->getLoc(); }
  /// As they are, in the types of the node's own dialect.
  mlir::ValueRange getOperands() const { return op->getOperands(); }

  /// Checks that the node has nothing beyond its schema, and only tensors.
  llvm::Error checkSchema(size_t maxInputs, size_t maxOutputs,
                          llvm::ArrayRef<llvm::StringRef> attributes) const;

  /// These leave `value` as it is if the attribute is absent.
  llvm::Error read(llvm::StringRef name, std::string &value) const;
  llvm::Error read(llvm::StringRef name, int64_t &value) const;

  /// These return null for what is absent.
  mlir::TensorType getInputType(size_t index) const;
  mlir::TensorType getOutputType(size_t index) const;
  /// Whether the result has a type, or is used without one.
  bool hasOutput(size_t index) const;

  /// The type of an input, with `rank` dynamic sizes if it has no rank.
  mlir::RankedTensorType getInputType(size_t index, int64_t rank) const;
  /// The input, cast to that type.
  mlir::Value getInput(LocBuilder &b, size_t index, int64_t rank) const;

  /// Whether the input is another tensor with its last two dimensions swapped.
  bool isInputTransposed(size_t index) const;

  /// Checks that each result could hold a value of the type that it is given.
  llvm::Error checkOutputs(llvm::ArrayRef<mlir::Type> types) const;
  /// Gives the op that stands for the node its schedule, if it has one.
  void copyScheduleTo(mlir::Operation *imported) const;
  /// Replaces the results, casting where their types say more or less.
  void replace(mlir::PatternRewriter &rewriter, mlir::ValueRange values) const;

private:
  bool isTorch() const;
  mlir::Type convert(mlir::Type type) const;
  mlir::Attribute getAttribute(llvm::StringRef name) const;
  llvm::Error checkTypes() const;

  mlir::Operation *op;
};

// Each replaces the node, or else changes nothing and says why.

llvm::Error importVarlen(const Node &node, mlir::PatternRewriter &rewriter);
llvm::Error importDense(const Node &node, mlir::PatternRewriter &rewriter);
/// For what PyTorch exports of `ccv.varlen_causal_conv`.
llvm::Error importTorchVarlen(const Node &node,
                              mlir::PatternRewriter &rewriter);

/// Returns the results of `op`, and an empty capture if only the node has one.
llvm::SmallVector<mlir::Value> completeResults(LocBuilder &b, const Node &node,
                                               StatefulOp op);

} // namespace ccv

#endif // CCV_LIB_CONVERSION_ONNXTOCCV_NODE_H
