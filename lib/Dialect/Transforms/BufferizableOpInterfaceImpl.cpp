//===- BufferizableOpInterfaceImpl.cpp - Bufferization --------------------===//

#include "ccv/Dialect/Transforms/BufferizableOpInterfaceImpl.h"

#include "ccv/Dialect/IR/CCVOps.h"
#include "mlir/Dialect/Bufferization/IR/DstBufferizableOpInterfaceImpl.h"

using namespace ccv;
using namespace mlir;
using namespace mlir::bufferization;

namespace {

struct VarlenCausalConvModel
    : DstBufferizableOpInterfaceExternalModel<VarlenCausalConvModel,
                                              VarlenCausalConvOp> {
  bool bufferizesToMemoryRead(Operation *op, OpOperand &operand,
                              const AnalysisState &) const {
    return !cast<VarlenCausalConvOp>(op).isDpsInit(&operand);
  }

  /// The two states may be one buffer, but not two views that merely overlap.
  bool bufferizesToElementwiseAccess(Operation *op, const AnalysisState &,
                                     ArrayRef<OpOperand *> operands) const {
    auto conv = cast<VarlenCausalConvOp>(op);
    return llvm::all_of(operands, [&](OpOperand *operand) {
      return operand == &conv.getInitialStateMutable()[0] ||
             operand == &conv.getFinalStateMutable();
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
    auto conv =
        VarlenCausalConvOp::create(rewriter, op->getLoc(), TypeRange(), buffers,
                                   cast<VarlenCausalConvOp>(op).getProperties(),
                                   llvm::to_vector(op->getDiscardableAttrs()));
    replaceOpWithBufferizedValues(rewriter, op, conv.getDpsInits());
    return success();
  }
};

} // namespace

void ccv::registerBufferizableOpInterfaceExternalModels(
    DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, CCVDialect *) {
    VarlenCausalConvOp::attachInterface<VarlenCausalConvModel>(*context);
  });
}
