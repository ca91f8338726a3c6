//===- AttachTarget.cpp - Record the CPU in the IR ------------------------===//

#include "ccv/Kernel/CPU/Passes.h"
#include "ccv/Kernel/CPU/Target.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace ccv {
#define GEN_PASS_DEF_ATTACHCPUTARGETPASS
#include "ccv/Kernel/CPU/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

namespace {

struct AttachCPUTargetPass
    : ccv::impl::AttachCPUTargetPassBase<AttachCPUTargetPass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    std::optional<CPUTarget> target = CPUTarget::getOrEmitError(cpu, module);
    if (!target) {
      signalPassFailure();
      return;
    }
    module->setAttr(LLVM::LLVMDialect::getTargetTripleAttrName(),
                    StringAttr::get(&getContext(), target->triple));
    for (auto function : module.getOps<LLVM::LLVMFuncOp>()) {
      if (function.isExternal())
        continue;
      function.setTargetCpu(target->name);
      if (!target->features.empty())
        function.setTargetFeaturesAttr(
            LLVM::TargetFeaturesAttr::get(&getContext(), target->features));
    }
  }
};

} // namespace
