//===- ExpandStridedCopies.cpp - Copies that need no library --------------===//

#include "ccv/Workarounds/Passes.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/MemRef/Utils/MemRefUtils.h"

namespace ccv {
#define GEN_PASS_DEF_EXPANDSTRIDEDCOPIESPASS
#include "ccv/Workarounds/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

/// Whether upstream's lowering sees that `memcpy` will do.
static bool isContiguous(MemRefType type) {
  return type.getLayout().isIdentity() ||
         (type.hasStaticShape() && type.getNumElements() > 0 &&
          memref::isStaticShapeAndContiguousRowMajor(type));
}

namespace {

struct ExpandStridedCopiesPass
    : ccv::impl::ExpandStridedCopiesPassBase<ExpandStridedCopiesPass> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    // Loops over a short last dimension, such as a state's, are the slower.
    getOperation()->walk([&](linalg::CopyOp copy) {
      Value from = copy.getInputs().front(), to = copy.getOutputs().front();
      auto type = dyn_cast<MemRefType>(to.getType());
      if (!type || from.getType() != type || !isContiguous(type))
        return;
      rewriter.setInsertionPoint(copy);
      rewriter.replaceOpWithNewOp<memref::CopyOp>(copy, from, to);
    });
    getOperation()->walk([&](memref::CopyOp copy) {
      auto from = dyn_cast<MemRefType>(copy.getSource().getType());
      auto to = dyn_cast<MemRefType>(copy.getTarget().getType());
      if (!from || !to || (isContiguous(from) && isContiguous(to)))
        return;
      rewriter.setInsertionPoint(copy);
      rewriter.replaceOpWithNewOp<linalg::CopyOp>(copy, copy.getSource(),
                                                  copy.getTarget());
    });
  }
};

} // namespace
