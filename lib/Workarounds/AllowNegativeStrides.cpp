//===- AllowNegativeStrides.cpp - Addresses may count down ----------------===//

#include "ccv/Workarounds/Passes.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace ccv {
#define GEN_PASS_DEF_ALLOWNEGATIVESTRIDESPASS
#include "ccv/Workarounds/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

namespace {

struct AllowNegativeStridesPass
    : ccv::impl::AllowNegativeStridesPassBase<AllowNegativeStridesPass> {
  void runOnOperation() override {
    getOperation()->walk([](Operation *op) {
      if (auto address = dyn_cast<LLVM::GEPOp>(op))
        address.setNoWrapFlags(
            bitEnumClear(address.getNoWrapFlags(), LLVM::GEPNoWrapFlags::nuw));
      else if (auto integer = dyn_cast<LLVM::IntegerOverflowFlagsInterface>(op))
        integer.setOverflowFlags(bitEnumClear(integer.getOverflowFlags(),
                                              LLVM::IntegerOverflowFlags::nuw));
    });
  }
};

} // namespace
