//===- StageHostBuffers.cpp - Copy host buffers to the GPU ----------------===//

#include "BufferClasses.h"
#include "ccv/Dialect/IR/CCVOps.h"
#include "ccv/Program/Passes.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace ccv {
#define GEN_PASS_DEF_STAGEHOSTBUFFERSPASS
#include "ccv/Program/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

/// Has `op` use a copy of `buffer` on the device.
static void stage(Operation *op, Value buffer) {
  SmallVector<OpOperand *> uses;
  bool isWritten = false;
  for (OpOperand &use : buffer.getUses())
    if (Operation *user = use.getOwner(); op->isAncestor(user)) {
      uses.push_back(&use);
      isWritten |= hasEffect<MemoryEffects::Write>(user, buffer);
    }
  // A neighbour need not write all of its destination.
  bool isRead =
      !isa<StatefulOp>(op) || hasEffect<MemoryEffects::Read>(op, buffer);

  ImplicitLocOpBuilder b(op->getLoc(), op);
  auto type = cast<MemRefType>(buffer.getType());
  auto packedType = MemRefType::get(type.getShape(), type.getElementType());
  SmallVector<Value> sizes;
  for (int64_t dim : llvm::seq(type.getRank()))
    if (type.isDynamicDim(dim))
      sizes.push_back(memref::DimOp::create(b, buffer, dim));

  // `gpu.memcpy` takes only contiguous buffers.
  Value host = buffer;
  if (type != packedType)
    host = memref::AllocOp::create(b, packedType, sizes);
  Value device = gpu::AllocOp::create(b, packedType, /*asyncToken=*/Type(),
                                      ValueRange(), sizes, ValueRange())
                     .getMemref();
  if (isRead && host != buffer)
    memref::CopyOp::create(b, buffer, host);
  if (isRead)
    gpu::MemcpyOp::create(b, Type(), ValueRange(), device, host);
  for (OpOperand *use : uses)
    use->set(device);

  b.setInsertionPointAfter(op);
  if (isWritten)
    gpu::MemcpyOp::create(b, Type(), ValueRange(), host, device);
  gpu::DeallocOp::create(b, Type(), ValueRange(), device);
  if (isWritten && host != buffer)
    memref::CopyOp::create(b, host, buffer);
  if (host != buffer)
    memref::DeallocOp::create(b, host);
}

namespace {

struct StageHostBuffersPass
    : ccv::impl::StageHostBuffersPassBase<StageHostBuffersPass> {
  void runOnOperation() override {
    SetVector<std::pair<Operation *, Value>> uses;
    for (ArrayRef<Value> buffers : findBufferClasses(getOperation())) {
      if (llvm::none_of(buffers, isHostAllocation))
        continue;
      for (Value buffer : buffers)
        for (Operation *user : buffer.getUsers())
          if (Operation *op = getEnclosingKernel(user);
              op && isa<MemRefType>(buffer.getType()) &&
              !op->isAncestor(buffer.getParentBlock()->getParentOp()) &&
              (isa<StatefulOp>(op) || op->hasAttr(CCVDialect::kernelAttrName)))
            uses.insert({op, buffer});
    }
    for (auto [op, buffer] : uses)
      stage(op, buffer);
  }
};

} // namespace
