//===- OutlineNeighbours.cpp - From linalg ops to kernels -----------------===//
//
// A thread takes one point of the parallel dimensions, with the last one
// running fastest, and loops over the reductions in order.
//
//===----------------------------------------------------------------------===//

#include "ccv/Dialect/IR/CCVDialect.h"
#include "ccv/Emit/Index.h"
#include "ccv/Emit/Outline.h"
#include "ccv/Kernel/CUDA/Launch.h"
#include "ccv/Kernel/CUDA/StatusWord.h"
#include "ccv/Kernel/ExpandMath.h"
#include "ccv/Program/Passes.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace ccv {
#define GEN_PASS_DEF_OUTLINENEIGHBOURSPASS
#include "ccv/Program/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

static constexpr int64_t threadsPerBlock = 256;

/// Returns the size of each loop, but 1 for a reduction.
static SmallVector<Index> getParallelSizes(LocBuilder &b, linalg::LinalgOp op) {
  SmallVector<Index> sizes;
  for (auto [range, iterator] : llvm::zip_equal(
           op.createLoopRanges(b, b.getLoc()), op.getIteratorTypesArray()))
    sizes.push_back(linalg::isParallelIterator(iterator) ? Index(b, range.size)
                                                         : 1);
  return sizes;
}

static Index multiply(ArrayRef<Index> sizes) {
  return llvm::accumulate(sizes, Index(1), std::multiplies());
}

/// Replaces `op` with the loops of the point that has the number `thread`.
static LogicalResult emitPoint(LocBuilder &b, linalg::LinalgOp op,
                               ArrayRef<Index> sizes, Index thread) {
  SmallVector<Value> point(sizes.size());
  for (size_t dim : llvm::reverse(llvm::seq(sizes.size()))) {
    point[dim] = (dim == 0 ? thread : thread % sizes[dim]).getValue(b);
    thread = thread / sizes[dim];
  }
  Value one = Index(1).getValue(b);
  op->moveBefore(b.getInsertionBlock(), b.getInsertionPoint());
  IRRewriter rewriter(op);
  FailureOr<linalg::LinalgLoops> loops = linalg::linalgOpToLoops(rewriter, op);
  if (failed(loops))
    return op.emitOpError("has no loops to make a kernel of");
  for (auto [nested, iterator, coordinate] :
       llvm::zip(*loops, op.getIteratorTypesArray(), point))
    if (linalg::isParallelIterator(iterator)) {
      auto loop = cast<scf::ForOp>(nested);
      loop.getInductionVar().replaceAllUsesWith(coordinate);
      loop.setUpperBound(one);
    }
  op.erase();
  return success();
}

static LogicalResult avoidLibdevice(Operation *kernel) {
  expandMath(kernel, gpuMath);
  WalkResult result = kernel->walk([](Operation *op) {
    if (needsLibrary(op) || isa<CallOpInterface>(op))
      return WalkResult(op->emitOpError("has no lowering for the GPU"));
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

static LogicalResult outline(linalg::LinalgOp op) {
  if (failed(dropMemorySpaces(op)))
    return failure();
  SmallVector<Value> inputs = getInputs(op);
  gpu::GPUFuncOp kernel =
      createKernelFor(op, "ccv_neighbour", ValueRange(inputs).getTypes());
  auto b = LocBuilder::atBlockBegin(op.getLoc(), &kernel.front());
  kernel->setAttr(NVVM::NVVMDialect::getMaxntidAttrName(),
                  b.getDenseI32ArrayAttr(threadsPerBlock));
  auto inner =
      cast<linalg::LinalgOp>(cloneWithInputs(b, op, kernel.getArguments()));
  SmallVector<Index> sizes = getParallelSizes(b, inner);
  Index block(b, gpu::BlockIdOp::create(b, gpu::Dimension::x).getResult());
  Index lane(b, gpu::ThreadIdOp::create(b, gpu::Dimension::x).getResult());
  Index thread = block * threadsPerBlock + lane;
  LogicalResult emitted = success();
  buildIf(b, isLess(b, thread, multiply(sizes)),
          [&] { emitted = emitPoint(b, inner, sizes, thread); });
  gpu::ReturnOp::create(b);
  if (failed(emitted) || failed(avoidLibdevice(kernel)))
    return failure();

  b.setInsertionPoint(op);
  if (kernel.walk([](cf::AssertOp) { return WalkResult::interrupt(); })
          .wasInterrupted()) {
    addStatusWord(kernel);
    reportAssertions(kernel);
    inputs.push_back(getNoMailbox(b));
  }
  Index blocks = ceilDiv(multiply(getParallelSizes(b, op)), threadsPerBlock);
  Value one = Index(1).getValue(b);
  gpu::KernelDim3 grid{max(blocks, 1).getValue(b), one, one};
  gpu::KernelDim3 threads{Index(threadsPerBlock).getValue(b), one, one};
  gpu::LaunchFuncOp::create(b, kernel, grid, threads,
                            /*dynamicSharedMemorySize=*/nullptr, inputs);
  op.erase();
  return success();
}

namespace {

struct OutlineNeighboursPass
    : ccv::impl::OutlineNeighboursPassBase<OutlineNeighboursPass> {
  void runOnOperation() override {
    SmallVector<linalg::LinalgOp> ops;
    getOperation().walk([&](linalg::LinalgOp op) {
      if (op->removeAttr(CCVDialect::kernelAttrName))
        ops.push_back(op);
    });
    for (linalg::LinalgOp op : ops)
      if (llvm::is_contained(op.getStaticLoopRanges(), 0))
        op.erase();
      else if (failed(outline(op)))
        signalPassFailure();
  }
};

} // namespace
