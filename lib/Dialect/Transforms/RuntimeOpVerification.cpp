//===- RuntimeOpVerification.cpp - Run-time checks ------------------------===//

#include "AttachModels.h"
#include "ccv/Dialect/Transforms/ExternalModels.h"
#include "ccv/Emit/RuleChecks.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/RuntimeVerifiableOpInterface.h"

using namespace ccv;
using namespace mlir;

namespace {

template <typename OpT>
struct Model : RuntimeVerifiableOpInterface::ExternalModel<Model<OpT>, OpT> {
  void generateRuntimeVerification(
      Operation *op, OpBuilder &builder, Location loc,
      function_ref<std::string(Operation *, StringRef)> describe) const {
    LocBuilder b(loc, builder);
    auto check = [&](Value holds, const Status &violation, Value /*culprit*/) {
      cf::AssertOp::create(b, holds, describe(op, violation.getMessage()));
    };
    buildSizeAssertions(b, cast<StatefulOp>(op), check);
    buildRuleAssertions(b, cast<StatefulOp>(op), check);
  }
};

} // namespace

void ccv::registerRuntimeVerifiableOpInterfaceExternalModels(
    DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, CCVDialect *) {
    context->loadDialect<cf::ControlFlowDialect, memref::MemRefDialect,
                         scf::SCFDialect, tensor::TensorDialect>();
    attachToAllOps<Model>(context);
  });
}
