//===- Bufferize.cpp - From tensors to buffers ----------------------------===//

#include "PrepareTensors.h"
#include "ccv/Program/Passes.h"
#include "mlir/Conversion/BufferizationToMemRef/BufferizationToMemRef.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Pipelines/Passes.h"
#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

namespace ccv {
#define GEN_PASS_DEF_BUFFERIZEPASS
#include "ccv/Program/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;
using namespace mlir::bufferization;

static bool hasTensors(ModuleOp module) {
  auto anyTensor = [](TypeRange types) {
    return llvm::any_of(types, llvm::IsaPred<TensorType>);
  };
  WalkResult result = module.walk([&](Operation *op) {
    auto function = dyn_cast<FunctionOpInterface>(op);
    bool found = anyTensor(op->getResultTypes()) ||
                 (function && anyTensor(function.getArgumentTypes()));
    return found ? WalkResult::interrupt() : WalkResult::advance();
  });
  return result.wasInterrupted();
}

static bool freesBuffers(ModuleOp module) {
  return module.walk([](memref::DeallocOp) { return WalkResult::interrupt(); })
      .wasInterrupted();
}

/// Upstream's deallocation refuses buffers that the program frees by itself,
/// unless they are marked.
static void markManualBuffers(ModuleOp module) {
  module.walk([](Operation *op) {
    if (isa<memref::AllocOp, memref::DeallocOp>(op))
      op->setAttr(BufferizationDialect::kManualDeallocation,
                  UnitAttr::get(op->getContext()));
  });
}

static OpPassManager buildConversion() {
  OneShotBufferizePassOptions options;
  options.bufferizeFunctionBoundaries = true;
  options.allowReturnAllocsFromLoops = true;
  options.functionBoundaryTypeConversion = LayoutMapOption::IdentityLayoutMap;
  OpPassManager pm(ModuleOp::getOperationName());
  pm.addPass(createOneShotBufferizePass(options));
  return pm;
}

/// At a call or a return, upstream casts a slice to the identity layout if the
/// strides of both are dynamic, though the slice may have gaps between its
/// rows.
static void copyIfSpreadOut(memref::CastOp op) {
  auto from = dyn_cast<MemRefType>(op.getSource().getType());
  auto to = dyn_cast<MemRefType>(op.getType());
  if (!from || !to || from.getLayout().isIdentity() ||
      !to.getLayout().isIdentity() ||
      ShapedType::isStaticShape(to.getStridesAndOffset().first))
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value copy = memref::AllocOp::create(
      b, memref::getMixedSizes(b, b.getLoc(), op.getSource()),
      to.getElementType(), to.getMemorySpace());
  memref::CopyOp::create(b, op.getSource(), copy);
  op.getSourceMutable().assign(copy);
}

static OpPassManager buildCleanUp(bool mayFreeEarly) {
  OpPassManager pm(ModuleOp::getOperationName(),
                   OpPassManager::Nesting::Implicit);
  pm.addPass(createCanonicalizerPass());
  pm.addPass(createFoldTransposesPass());
  pm.addPass(createDropEquivalentBufferResultsPass());
  buildBufferDeallocationPipeline(pm, BufferDeallocationPipelineOptions());
  pm.addPass(createConvertBufferizationToMemRefPass());
  // Else every layer's temporaries would live until the function ends.
  if (mayFreeEarly)
    pm.addPass(createOptimizeAllocationLivenessPass());
  return pm;
}

namespace {

struct BufferizePass : ccv::impl::BufferizePassBase<BufferizePass> {
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<BufferizationDialect, linalg::LinalgDialect,
                    math::MathDialect>();
    buildConversion().getDependentDialects(registry);
    buildCleanUp(/*mayFreeEarly=*/true).getDependentDialects(registry);
  }

  void runOnOperation() override {
    if (!hasTensors(getOperation()))
      return;
    bool isManual = freesBuffers(getOperation());
    if (isManual)
      markManualBuffers(getOperation());
    OpPassManager cleanUp = buildCleanUp(/*mayFreeEarly=*/!isManual);
    if (failed(prepareTensors(getOperation())) || failed(convert()) ||
        failed(runPipeline(cleanUp, getOperation())))
      signalPassFailure();
  }

  LogicalResult convert() {
    // The program answers for its own casts. The dialect would refuse a mark
    // with its prefix.
    constexpr StringLiteral givenAttrName = "given";
    getOperation().walk([&](memref::CastOp op) {
      op->setAttr(givenAttrName, UnitAttr::get(&getContext()));
    });
    OpPassManager conversion = buildConversion();
    if (failed(runPipeline(conversion, getOperation())))
      return failure();
    getOperation().walk([&](memref::CastOp op) {
      if (!op->removeAttr(givenAttrName))
        copyIfSpreadOut(op);
    });
    return success();
  }
};

} // namespace
