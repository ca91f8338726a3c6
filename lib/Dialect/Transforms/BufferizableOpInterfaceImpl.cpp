//===- BufferizableOpInterfaceImpl.cpp - Bufferization --------------------===//

#include "AttachModels.h"
#include "ccv/Dialect/Transforms/ExternalModels.h"
#include "mlir/Dialect/Bufferization/IR/DstBufferizableOpInterfaceImpl.h"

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

  /// The two states may be one buffer, but not two views that merely overlap.
  bool bufferizesToElementwiseAccess(Operation *op, const AnalysisState &,
                                     ArrayRef<OpOperand *> operands) const {
    auto stateful = cast<StatefulOp>(op);
    return llvm::all_of(operands, [&](OpOperand *operand) {
      return operand == stateful.getUse(Operand::InitialState) ||
             operand == stateful.getUse(Operand::FinalState);
    });
  }

  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options,
                          BufferizationState &state) const {
    SmallVector<Value> buffers;
    for (Value tensor : op->getOperands()) {
      FailureOr<Value> buffer = getBuffer(rewriter, tensor, options, state);
      if (failed(buffer))
        return failure();
      buffers.push_back(*buffer);
    }
    auto onBuffers = OpT::create(rewriter, op->getLoc(), TypeRange(), buffers,
                                 op->getAttrs());
    replaceOpWithBufferizedValues(rewriter, op, onBuffers.getDpsInits());
    return success();
  }
};

} // namespace

void ccv::registerBufferizableOpInterfaceExternalModels(
    DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, CCVDialect *) {
    attachToAllOps<Model>(context);
  });
}
