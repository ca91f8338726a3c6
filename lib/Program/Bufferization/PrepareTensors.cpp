//===- PrepareTensors.cpp - What bufferization needs first ----------------===//

#include "PrepareTensors.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotModuleBufferize.h"
#include "mlir/Dialect/Bufferization/Transforms/Transforms.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

using namespace mlir;
using namespace mlir::bufferization;

/// Turns such ops as `linalg.softmax`, which have no loops of their own, into
/// those that do.
static void decomposeAggregates(ModuleOp module) {
  IRRewriter rewriter(module.getContext());
  module.walk([&](linalg::AggregatedOpInterface op) {
    if (op->getNumResults() == 0)
      return;
    rewriter.setInsertionPoint(op);
    if (FailureOr<SmallVector<Value>> results = op.decomposeOperation(rewriter);
        succeeded(results))
      rewriter.replaceOp(op, *results);
  });
}

static bool isFromArgument(Value tensor) {
  while (isa_and_present<tensor::CastOp, tensor::CollapseShapeOp,
                         tensor::ExpandShapeOp, tensor::ExtractSliceOp>(
      tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  auto argument = dyn_cast<BlockArgument>(tensor);
  return argument &&
         isa<FunctionOpInterface>(argument.getOwner()->getParentOp());
}

/// Upstream computes such an op as `arith.addf` in its first operand. If that
/// is an argument, it would be overwritten, and the result then copied out of
/// it.
static void convertElementwise(ModuleOp module) {
  DenseSet<Operation *> given;
  module.walk([&](linalg::GenericOp op) { given.insert(op); });
  RewritePatternSet patterns(module.getContext());
  linalg::populateElementwiseToLinalgConversionPatterns(patterns);
  walkAndApplyPatterns(module, std::move(patterns));
  module.walk([&](linalg::GenericOp op) {
    if (given.contains(op))
      return;
    ImplicitLocOpBuilder b(op.getLoc(), op);
    for (OpOperand &init : op.getDpsInitsMutable())
      if (isFromArgument(init.get()))
        init.set(tensor::EmptyOp::create(
            b, tensor::getMixedSizes(b, b.getLoc(), init.get()),
            getElementTypeOrSelf(init.get())));
  });
}

/// Upstream's error does not name the op.
static LogicalResult checkBufferizable(ModuleOp module) {
  WalkResult result = module.walk([](Operation *op) {
    if (isa<BufferizableOpInterface>(op) || !hasTensorSemantics(op))
      return WalkResult::advance();
    return WalkResult(op->emitOpError("cannot be bufferized"));
  });
  return failure(result.wasInterrupted());
}

/// At a call, upstream's analysis takes it that no two results share a buffer.
/// Where they would, a write to one would change the other.
static LogicalResult
separateResults(ModuleOp module, const OneShotBufferizationOptions &options) {
  SmallVector<func::ReturnOp> exits;
  module.walk([&](func::ReturnOp exit) {
    if (llvm::count_if(exit.getOperandTypes(), llvm::IsaPred<TensorType>) > 1 &&
        !exit.getParentOp().symbolKnownUseEmpty(module))
      exits.push_back(exit);
  });
  if (exits.empty())
    return success();
  OneShotAnalysisState state(module, options);
  if (failed(analyzeModuleOp(module, state)))
    return failure();

  for (func::ReturnOp exit : exits) {
    ImplicitLocOpBuilder b(exit.getLoc(), exit);
    SmallVector<Value> kept;
    for (OpOperand &result : exit->getOpOperands()) {
      Value tensor = result.get();
      auto type = dyn_cast<RankedTensorType>(tensor.getType());
      if (type && llvm::any_of(kept, [&](Value other) {
            return state.areAliasingBufferizedValues(tensor, other);
          }))
        result.set(
            AllocTensorOp::create(b, type, ValueRange(), /*copy=*/tensor));
      else if (type)
        kept.push_back(tensor);
    }
  }
  return success();
}

/// As a global, a splat would be written out, however large its type says it
/// is.
static void fillLargeSplats(ModuleOp module) {
  constexpr int64_t maxElements = 1 << 20;
  module.walk([](arith::ConstantOp op) {
    auto splat = dyn_cast<SplatElementsAttr>(op.getValue());
    auto type = dyn_cast<RankedTensorType>(op.getType());
    if (!splat || !type || !type.getElementType().isIntOrIndexOrFloat() ||
        llvm::accumulate(type.getShape(), 1.0, std::multiplies()) <=
            maxElements)
      return;
    ImplicitLocOpBuilder b(op.getLoc(), op);
    Value element =
        arith::ConstantOp::create(b, splat.getSplatValue<TypedAttr>());
    Value empty = tensor::EmptyOp::create(b, type, ValueRange());
    op->replaceAllUsesWith(linalg::FillOp::create(b, element, empty));
    op.erase();
  });
}

static LogicalResult foldTransposes(ModuleOp module) {
  SmallVector<Operation *> ops;
  module.walk([&](linalg::TransposeOp op) {
    if (op.hasPureTensorSemantics())
      ops.push_back(op);
  });
  RewritePatternSet patterns(module.getContext());
  ccv::populateTransposeFolding(patterns);
  return applyOpPatternsGreedily(ops, std::move(patterns));
}

/// The layout of a `tensor.empty` is unknown until it is a buffer, so a branch
/// that yields one would lose its strides.
static LogicalResult allocateEmptyTensors(ModuleOp module) {
  RewritePatternSet patterns(module.getContext());
  populateEmptyTensorToAllocTensorPattern(patterns);
  return applyPatternsGreedily(module, std::move(patterns));
}

LogicalResult ccv::prepareTensors(ModuleOp module) {
  if (failed(foldTransposes(module)))
    return failure();
  decomposeAggregates(module);
  convertElementwise(module);
  fillLargeSplats(module);
  if (failed(checkBufferizable(module)) || failed(allocateEmptyTensors(module)))
    return failure();
  OneShotBufferizationOptions options;
  options.bufferizeFunctionBoundaries = true;
  options.allowReturnAllocsFromLoops = true;
  options.setFunctionBoundaryTypeConversion(LayoutMapOption::IdentityLayoutMap);
  // Nothing may fold from here on, which would undo the cuts.
  cutChains(module, options);
  return separateResults(module, options);
}
