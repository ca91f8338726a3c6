//===- Launch.cpp - What all launches share -------------------------------===//

#include "ccv/Kernel/CUDA/Launch.h"

#include "ccv/Contract/DeviceKernel.h"
#include "ccv/Emit/Outline.h"
#include "ccv/Kernel/CUDA/Passes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/BuiltinOps.h"

using namespace mlir;

bool ccv::isGlobalMemorySpace(Attribute space) {
  if (auto named = dyn_cast_if_present<gpu::AddressSpaceAttr>(space))
    return named.getValue() == gpu::AddressSpace::Global;
  // NVVM's number for it.
  auto number = dyn_cast_if_present<IntegerAttr>(space);
  return number && number.getValue().isOne();
}

LogicalResult ccv::dropMemorySpaces(Operation *op) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  for (Value input : getInputs(op)) {
    auto type = dyn_cast<MemRefType>(input.getType());
    if (!type || !type.getMemorySpace())
      continue;
    if (!isGlobalMemorySpace(type.getMemorySpace()))
      return op->emitOpError("expected buffers in global memory, found ")
             << type;
    MemRefType generic = MemRefType::Builder(type).setMemorySpace(nullptr);
    input.replaceUsesWithIf(
        memref::MemorySpaceCastOp::create(b, generic, input),
        [&](OpOperand &use) { return op->isAncestor(use.getOwner()); });
  }
  return success();
}

gpu::GPUFuncOp ccv::createKernelFor(Operation *op, StringRef moduleName,
                                    TypeRange parameters) {
  auto parent = op->getParentOfType<ModuleOp>();
  ImplicitLocOpBuilder b(op->getLoc(), op->getContext());
  auto module = gpu::GPUModuleOp::create(b, moduleName);
  SymbolTable(parent).insert(module, parent.begin());
  parent->setAttr(gpu::GPUDialect::getContainerModuleAttrName(),
                  b.getUnitAttr());

  b.setInsertionPointToStart(module.getBody());
  auto kernel = gpu::GPUFuncOp::create(b, deviceKernelName,
                                       b.getFunctionType(parameters, {}));
  kernel->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), b.getUnitAttr());
  return kernel;
}
