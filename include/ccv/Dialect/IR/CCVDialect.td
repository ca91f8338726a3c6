//===- CCVDialect.td - The ccv dialect ---------------------*- tablegen -*-===//

#ifndef CCV_DIALECT_IR_CCVDIALECT_TD
#define CCV_DIALECT_IR_CCVDIALECT_TD

include "mlir/IR/DialectBase.td"

def CCV_Dialect : Dialect {
  let name = "ccv";
  let cppNamespace = "::ccv";
  let summary = "Short causal convolutions with carried state";
  let description = [{
    The depthwise causal convolution of Qwen3.5, Mamba2 and LFM2 models, over a
    packed batch of sequences that each carry their history from call to call.
  }];

  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::tensor::TensorDialect",
  ];
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;

  let extraClassDeclaration = [{
    ::mlir::Attribute parseAttribute(::mlir::DialectAsmParser &parser,
                                     ::mlir::Type type) const override;
    void printAttribute(::mlir::Attribute attribute,
                        ::mlir::DialectAsmPrinter &printer) const override;

    /// Holds the schedule of an op that is bound for a tuned pipeline.
    static constexpr ::llvm::StringLiteral scheduleAttrName = "ccv.schedule";
    /// Marks the loop, and later the function, that a schedule expanded to.
    /// The code generation passes leave all other IR alone. On the loop over
    /// a CPU's linalg op, its value is "neighbour".
    static constexpr ::llvm::StringLiteral kernelAttrName = "ccv.kernel";
    /// On the subview of a tile: each contiguous run of its elements starts and
    /// ends on a multiple of this many bytes.
    static constexpr ::llvm::StringLiteral alignmentAttrName = "ccv.alignment";
    /// On a branch of a kernel: its tiles may reach past the last channel.
    static constexpr ::llvm::StringLiteral maskedAttrName = "ccv.masked";
    /// On the subview of a tile: it is whole cache lines, and is written past the
    /// caches.
    static constexpr ::llvm::StringLiteral streamedAttrName = "ccv.streamed";

    /// On an `arith.truncf` to bf16: the bits that it drops from a NaN are zero.
    static constexpr ::llvm::StringLiteral shortNaNAttrName = "ccv.short_nan";
  }];
}

#endif // CCV_DIALECT_IR_CCVDIALECT_TD
