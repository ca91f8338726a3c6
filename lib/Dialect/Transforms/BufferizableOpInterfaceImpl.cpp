//===- BufferizableOpInterfaceImpl.cpp - Bufferization --------------------===//

#include "AttachModels.h"
#include "ccv/Dialect/Transforms/ExternalModels.h"
#include "mlir/Dialect/Bufferization/IR/BufferDeallocationOpInterface.h"
#include "mlir/Dialect/Bufferization/IR/DstBufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Utils/StructuredOpsUtils.h"

using namespace ccv;
using namespace mlir;
using namespace mlir::bufferization;

namespace {

template <typename OpT>
struct Model : DstBufferizableOpInterfaceExternalModel<Model<OpT>, OpT> {
  bool bufferizesToMemoryRead(Operation *op, OpOperand &operand,
                              const AnalysisState &) const {
    return cast<StatefulOp>(op).reads(operand);
  }

  /// The two states may be one buffer, and so may the output and a residual.
  /// Two views that merely overlap may not.
  bool bufferizesToElementwiseAccess(Operation *op, const AnalysisState &,
                                     ArrayRef<OpOperand *> operands) const {
    auto stateful = cast<StatefulOp>(op);
    if (stateful.isGradient())
      return false;
    auto isPlainState = [&](OpOperand *operand) {
      return operand == stateful.getUse(Operand::InitialState) ||
             operand == stateful.getUse(Operand::FinalState);
    };
    auto isOfResults = [&](OpOperand *operand) {
      return operand == stateful.getUse(Operand::Output) ||
             stateful.mayBeOutput(*operand);
    };
    return llvm::all_of(operands, isPlainState) ||
           llvm::all_of(operands, isOfResults);
  }

  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options,
                          BufferizationState &state) const {
    SmallVector<Value> buffers;
    for (Value operand : op->getOperands()) {
      FailureOr<Value> buffer = operand;
      if (isa<TensorType>(operand.getType()))
        buffer = getBuffer(rewriter, operand, options, state);
      if (failed(buffer))
        return failure();
      buffers.push_back(*buffer);
    }
    auto onBuffers = cast<OpT>(mlir::clone(rewriter, op, TypeRange(), buffers));
    replaceOpWithBufferizedValues(rewriter, op, onBuffers.getDpsInits());
    return success();
  }
};

/// Upstream's deallocation would take the two regions for control flow.
template <typename OpT>
struct DeallocationModel
    : BufferDeallocationOpInterface::ExternalModel<DeallocationModel<OpT>,
                                                   OpT> {
  FailureOr<Operation *> process(Operation *op, DeallocationState &,
                                 const DeallocationOptions &) const {
    return op;
  }
};

} // namespace

void ccv::registerBufferizableOpInterfaceExternalModels(
    DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, CCVDialect *) {
    attachToAllOps<Model>(context);
    attachToAllOps<DeallocationModel>(context);
  });
}
