//===- AttachModels.h - One model for all the ops ---------------*- C++ -*-===//

#ifndef CCV_LIB_DIALECT_TRANSFORMS_ATTACHMODELS_H
#define CCV_LIB_DIALECT_TRANSFORMS_ATTACHMODELS_H

#include "ccv/Dialect/IR/CCVOps.h"

namespace ccv {

template <template <typename> class Model>
void attachToForwardOps(mlir::MLIRContext *context) {
  VarlenCausalConvOp::attachInterface<Model<VarlenCausalConvOp>>(*context);
  PooledCausalConvOp::attachInterface<Model<PooledCausalConvOp>>(*context);
  CommitStateOp::attachInterface<Model<CommitStateOp>>(*context);
}

template <template <typename> class Model>
void attachToAllOps(mlir::MLIRContext *context) {
  attachToForwardOps<Model>(context);
  VarlenCausalConvGradOp::attachInterface<Model<VarlenCausalConvGradOp>>(
      *context);
}

} // namespace ccv

#endif // CCV_LIB_DIALECT_TRANSFORMS_ATTACHMODELS_H
