//===- MoveToDevice.cpp - Keep a program's buffers on the GPU -------------===//

#include "BufferClasses.h"
#include "ccv/Dialect/IR/CCVDialect.h"
#include "ccv/Dialect/IR/CCVInterfaces.h"
#include "ccv/Program/Passes.h"
#include "mlir/Dialect/Bufferization/Transforms/BufferViewFlowAnalysis.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace ccv {
#define GEN_PASS_DEF_MOVETODEVICEPASS
#include "ccv/Program/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

namespace {

/// What an op does with a buffer, from the least demanding on.
enum class Use : uint8_t {
  /// It touches no element, or can become a kernel.
  Anywhere,
  /// The host loads or stores one element.
  Element,
  /// It is the caller's own GPU code or library, which ccv cannot see into.
  Opaque,
  /// It touches elements in a way that ccv has no kernel for.
  Unsupported,
};

} // namespace

static Use classify(Operation *user) {
  if (user->getParentOfType<gpu::LaunchOp>() ||
      isa_and_present<gpu::GPUDialect>(user->getDialect()))
    return Use::Opaque;
  if (auto call = dyn_cast<func::CallOp>(user))
    return SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(
               call, call.getCalleeAttr())
                   .isExternal()
               ? Use::Opaque
               : Use::Anywhere;
  if (isa<memref::CopyOp>(user))
    return llvm::all_of(user->getOperandTypes(), llvm::IsaPred<MemRefType>)
               ? Use::Anywhere
               : Use::Unsupported;
  if (getEnclosingKernel(user) || isMemoryEffectFree(user) ||
      isa<memref::DeallocOp, RegionBranchOpInterface>(user))
    return Use::Anywhere;
  return isa<memref::LoadOp, memref::StoreOp>(user) ? Use::Element
                                                    : Use::Unsupported;
}

static Use classify(OpOperand &use) {
  // It reads its shape on the host, and is only a view of its source.
  if (auto reshape = dyn_cast<memref::ReshapeOp>(use.getOwner()))
    return &use == &reshape.getShapeMutable() ? Use::Unsupported
                                              : Use::Anywhere;
  return classify(use.getOwner());
}

/// Whether the caller gives or takes `buffer`, or has put it on the device.
static bool isCallers(Value buffer) {
  auto function =
      dyn_cast<func::FuncOp>(buffer.getParentBlock()->getParentOp());
  if (buffer.getDefiningOp<gpu::AllocOp>())
    return true;
  if (!function || !function.isPublic())
    return false;
  return llvm::is_contained(function.getArguments(), buffer) ||
         llvm::any_of(buffer.getUsers(), llvm::IsaPred<func::ReturnOp>);
}

/// Whether the device can have its own version of a host allocation.
static bool isMovable(Value buffer) {
  Operation *origin = buffer.getDefiningOp();
  auto function = origin->getParentOfType<func::FuncOp>();
  if (!function || getEnclosingKernel(origin) ||
      !cast<MemRefType>(buffer.getType()).getLayout().isIdentity())
    return false;
  auto global = dyn_cast<memref::GetGlobalOp>(origin);
  if (!global)
    return isa<memref::AllocOp>(origin);
  return SymbolTable::lookupNearestSymbolFrom<memref::GlobalOp>(
             global, global.getNameAttr())
      .getConstant();
}

static Value allocateOnDevice(ImplicitLocOpBuilder &b, Type type,
                              ValueRange sizes) {
  return gpu::AllocOp::create(b, type, /*asyncToken=*/Type(), ValueRange(),
                              sizes, ValueRange())
      .getMemref();
}

/// Gives the function a copy of a constant for as long as it runs.
static void upload(memref::GetGlobalOp global) {
  auto function = global->getParentOfType<func::FuncOp>();
  global->moveBefore(&function.front().front());
  ImplicitLocOpBuilder b(global.getLoc(), global->getNextNode());
  Value copy = allocateOnDevice(b, global.getType(), {});
  global.replaceAllUsesWith(copy);
  gpu::MemcpyOp::create(b, Type(), ValueRange(), copy, global);
  function.walk([&](func::ReturnOp exit) {
    b.setInsertionPoint(exit);
    gpu::DeallocOp::create(b, Type(), ValueRange(), copy);
  });
}

static Value viewElement(ImplicitLocOpBuilder &b, Value buffer,
                         ValueRange indices) {
  SmallVector<OpFoldResult> ones(indices.size(), b.getIndexAttr(1));
  return memref::SubViewOp::create(b, buffer, getAsOpFoldResult(indices), ones,
                                   ones);
}

static void markAsKernel(Operation *op) {
  if (!isa<StatefulOp>(op))
    op->setAttr(CCVDialect::kernelAttrName, UnitAttr::get(op->getContext()));
}

/// The element comes by way of a buffer on the host, which is staged later.
static void fetch(memref::LoadOp load) {
  ImplicitLocOpBuilder b(load.getLoc(), load);
  size_t rank = load.getIndices().size();
  Value slot = memref::AllocOp::create(
      b, MemRefType::get(SmallVector<int64_t>(rank, 1), load.getType()));
  markAsKernel(linalg::CopyOp::create(
      b, viewElement(b, load.getMemref(), load.getIndices()), slot));
  load.getMemrefMutable().assign(slot);
  load.getIndicesMutable().assign(
      SmallVector<Value>(rank, arith::ConstantIndexOp::create(b, 0)));
  b.setInsertionPointAfter(load);
  memref::DeallocOp::create(b, slot);
}

static void moveUser(Operation *user) {
  ImplicitLocOpBuilder b(user->getLoc(), user);
  if (Operation *kernel = getEnclosingKernel(user)) {
    markAsKernel(kernel);
  } else if (auto load = dyn_cast<memref::LoadOp>(user)) {
    fetch(load);
  } else if (auto store = dyn_cast<memref::StoreOp>(user)) {
    markAsKernel(linalg::FillOp::create(
        b, store.getValue(),
        viewElement(b, store.getMemref(), store.getIndices())));
    store.erase();
  } else if (auto copy = dyn_cast<memref::CopyOp>(user)) {
    markAsKernel(linalg::CopyOp::create(b, copy.getSource(), copy.getTarget()));
    copy.erase();
  } else if (auto free = dyn_cast<memref::DeallocOp>(user)) {
    gpu::DeallocOp::create(b, Type(), ValueRange(), free.getMemref());
    free.erase();
  }
}

static void moveAllocation(Operation *origin) {
  auto allocation = dyn_cast<memref::AllocOp>(origin);
  if (!allocation) {
    upload(cast<memref::GetGlobalOp>(origin));
    return;
  }
  ImplicitLocOpBuilder b(origin->getLoc(), origin);
  allocation.replaceAllUsesWith(
      allocateOnDevice(b, allocation.getType(), allocation.getDynamicSizes()));
  allocation.erase();
}

/// Whether a constant outlives the call of the function that names it.
static bool escapes(Value constant) {
  BufferViewFlowAnalysis views(
      constant.getDefiningOp()->getParentOfType<func::FuncOp>());
  return llvm::any_of(views.resolve(constant), [](Value view) {
    return llvm::any_of(view.getUsers(), llvm::IsaPred<func::ReturnOp>);
  });
}

namespace {

struct MoveToDevicePass : ccv::impl::MoveToDevicePassBase<MoveToDevicePass> {
  void runOnOperation() override {
    SetVector<Operation *> users;
    SmallVector<Operation *> origins;
    for (ArrayRef<Value> buffers : findBufferClasses(getOperation())) {
      FailureOr<bool> isMoved = belongsOnDevice(buffers);
      if (failed(isMoved)) {
        signalPassFailure();
        return;
      }
      for (Value buffer : *isMoved ? buffers : ArrayRef<Value>()) {
        if (isHostAllocation(buffer))
          origins.push_back(buffer.getDefiningOp());
        for (Operation *user : buffer.getUsers())
          if (classify(user) != Use::Opaque)
            users.insert(user);
      }
    }
    llvm::for_each(users, moveUser);
    llvm::for_each(origins, moveAllocation);
  }

  static FailureOr<bool> belongsOnDevice(ArrayRef<Value> buffers) {
    bool isOwned = llvm::any_of(buffers, isHostAllocation);
    Operation *hostUser = nullptr;
    Use most = Use::Anywhere;
    for (Value buffer : buffers)
      for (OpOperand &use : buffer.getUses()) {
        Use kind = classify(use);
        if (kind == Use::Opaque && isOwned)
          return false;
        if (kind > most)
          std::tie(most, hostUser) = std::pair(kind, use.getOwner());
      }
    const Value *fixed = llvm::find_if(buffers, [](Value buffer) {
      return isHostAllocation(buffer) &&
             (!isMovable(buffer) ||
              (buffer.getDefiningOp<memref::GetGlobalOp>() && escapes(buffer)));
    });
    if (llvm::none_of(buffers, isCallers))
      return isOwned && most == Use::Anywhere && fixed == buffers.end();

    if (most == Use::Unsupported)
      return hostUser->emitOpError(
          "has no kernel, and the host cannot touch a buffer on the GPU");
    if (fixed != buffers.end())
      return fixed->getDefiningOp()->emitOpError(
          "gives host memory where the caller's is on the GPU");
    return true;
  }
};

} // namespace
