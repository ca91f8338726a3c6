//===- CheckKernel.cpp - Speed assumptions as errors ----------------------===//

#include "ccv/Dialect/IR/CCVDialect.h"
#include "ccv/Kernel/ExpandMath.h"
#include "ccv/Kernel/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/CallInterfaces.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"

namespace ccv {
#define GEN_PASS_DEF_CHECKKERNELPASS
#include "ccv/Kernel/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

/// Returns why `op` would slow a kernel down, or nothing.
static StringRef findObjection(Operation *op, bool nativeBF16) {
  if (isa<memref::AllocOp, memref::ReallocOp>(op))
    return "allocates on the heap";
  if (isa<CallOpInterface, memref::CopyOp>(op))
    return "is a call";
  if (needsLibrary(op))
    return "would call the math library";
  if (!nativeBF16 && isa<arith::TruncFOp>(op) &&
      getElementTypeOrSelf(op->getResult(0)).isBF16())
    return "would call the soft-float library";
  // Both linalg ops and vector transfers are in destination style.
  if (isa<DestinationStyleOpInterface>(op))
    return "would become a scalar loop";
  return {};
}

namespace {

struct CheckKernelPass : ccv::impl::CheckKernelPassBase<CheckKernelPass> {
  using Base::Base;

  void runOnOperation() override {
    markAllAnalysesPreserved();
    // A neighbour may call a library.
    if (!getOperation()->hasAttrOfType<UnitAttr>(CCVDialect::kernelAttrName))
      return;
    getOperation().walk([&](Operation *op) {
      StringRef objection = findObjection(op, nativeBF16);
      if (objection.empty())
        return;
      op->emitOpError() << objection << " in a tuned kernel";
      signalPassFailure();
    });
  }
};

} // namespace
