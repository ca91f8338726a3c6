//===- StageHostBuffers.cpp - Copy host buffers to the GPU ----------------===//

#include "ccv/Codegen/CUDA/Passes.h"
#include "ccv/Dialect/IR/CCVOps.h"

#include "mlir/Dialect/Bufferization/Transforms/BufferViewFlowAnalysis.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace ccv {
#define GEN_PASS_DEF_STAGEHOSTBUFFERSPASS
#include "ccv/Codegen/CUDA/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

static bool mayBeOnHost(Value buffer, const BufferViewFlowAnalysis &views) {
  return llvm::any_of(views.resolveReverse(buffer), [](Value origin) {
    return isa_and_present<memref::AllocOp, memref::AllocaOp,
                           memref::GetGlobalOp>(origin.getDefiningOp());
  });
}

/// Has `op` use a copy of `buffer` on the device.
static void stage(StatefulOp op, Value buffer) {
  bool isRead = false;
  bool isWritten = false;
  for (Operand operand : allOperands)
    if (op.getArray(operand) == buffer) {
      isRead |= op.reads(*op.getUse(operand));
      isWritten |= isOutput(operand);
    }

  ImplicitLocOpBuilder b(op.getLoc(), op);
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
  op->replaceUsesOfWith(buffer, device);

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
    BufferViewFlowAnalysis views(getOperation());
    SetVector<std::pair<Operation *, Value>> uses;
    getOperation()->walk([&](StatefulOp op) {
      for (Value buffer : op->getOperands())
        if (!op.isOnTensors() && mayBeOnHost(buffer, views))
          uses.insert({op, buffer});
    });
    for (auto [op, buffer] : uses)
      stage(cast<StatefulOp>(op), buffer);
  }
};

} // namespace
