//===- CCVToLinalg.cpp - The portable lowering ----------------------------===//
//
// Follows the operator's definition as closely as it can. With v the history of
// a sequence followed by its tokens, each tile of the output is computed from a
// window of v, and the final state is the last window.
//
//===----------------------------------------------------------------------===//

#include "ccv/Conversion/CCVToLinalg/Arithmetic.h"
#include "ccv/Conversion/CCVToLinalg/Tiles.h"
#include "ccv/Conversion/Passes.h"
#include "ccv/Dialect/IR/CCVOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

namespace ccv {
#define GEN_PASS_DEF_CONVERTCCVTOLINALGPASS
#include "ccv/Conversion/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

/// Tiling keeps the scratch from growing with the length of a sequence.
static constexpr int64_t tokenTile = 64;

namespace {

class PortableEmitter {
public:
  PortableEmitter(LocBuilder &b, VarlenCausalConvOp op)
      : b(b), op(op), history(op.getHistorySize()),
        channels(0, getSize(b, op.getInput(), 1)),
        arithmetic{op.getNumTaps(),
                   op.getActivationKind(),
                   op.getInput().getType().getElementType(),
                   /*unrollTaps=*/op.getNumTaps() <= maxUnrolledTaps,
                   /*fma=*/false,
                   SiLUForm::Exp} {}

  /// Returns the written destinations.
  SmallVector<Value> emit() {
    window = allocate(history + tokenTile, arithmetic.dataType);
    if (!arithmetic.unrollTaps)
      sums = allocate(tokenTile, b.getF32Type());

    SmallVector<Value> outputs(op.getDpsInits());
    buildFor(b, 0, getSize(b, op.getOffsets(), 0) - 1, 1, outputs,
             [&](Index index, MutableArrayRef<Value> outputs) {
               emitSequence(index, outputs);
             });

    for (Value scratch : {window, sums})
      if (scratch && op.hasPureBufferSemantics())
        memref::DeallocOp::create(b, scratch);
    return outputs;
  }

private:
  struct Sequence {
    Index index, start, length;
    /// [C, P], or null if P is 0.
    Value state;
  };

  void emitSequence(Index index, MutableArrayRef<Value> outputs) {
    Index start = loadIndex(b, op.getOffsets(), index);
    Index length = loadIndex(b, op.getOffsets(), index + 1) - start;
    Sequence sequence{index, start, length, Value()};
    if (history > 0) {
      // To read the tensor from outside the loop would make bufferization copy
      // a state that is updated in place.
      bool inPlace = op.getInitialState() == op.getFinalState();
      sequence.state = getSlice(b, inPlace ? outputs[1] : op.getInitialState(),
                                {index, channels, {0, history}});
    }

    buildFor(b, 0, length, tokenTile, outputs[0],
             [&](Index token, MutableArrayRef<Value> output) {
               output[0] = emitOutputTile(sequence, token, output[0]);
             });
    if (history > 0)
      outputs[1] = emitFinalState(sequence, outputs[1]);
    if (op.capturesTokens())
      outputs[2] = emitCapture(sequence, outputs[2]);
  }

  Value emitOutputTile(const Sequence &sequence, Index token, Value output) {
    Index count = min(sequence.length - token, tokenTile);
    Value v = loadWindow(sequence, token, count + history);
    auto samples = [&](Index tap) {
      return getSlice(b, v, {{tap * op.getDilation(), count}, channels});
    };
    auto weights = [&](Index tap) {
      return getSlice(b, op.getWeight(), {channels, Index(0), tap});
    };
    auto scratch = [&] { return getSlice(b, sums, {{0, count}, channels}); };
    Value bias = op.getBias() ? getSlice(b, op.getBias(), channels) : Value();
    return updateSlice(b, output, {{sequence.start + token, count}, channels},
                       [&](Value tile) {
                         return buildConvTile(b, arithmetic,
                                              {TapRun{arithmetic.taps, samples},
                                               weights, bias, scratch, tile});
                       });
  }

  Value emitFinalState(const Sequence &sequence, Value finalState) {
    Value last = getSlice(b, loadWindow(sequence, sequence.length, history),
                          {{0, history}, channels});
    return updateSlice(b, finalState, {sequence.index, channels, {0, history}},
                       [&](Value to) { return buildTranspose(b, last, to); });
  }

  Value emitCapture(const Sequence &sequence, Value update) {
    int64_t capacity = op.getStateUpdateCapacity();
    Index count = max(loadIndex(b, op.getCaptureCount(), sequence.index), 0);
    count = min(count, min(sequence.length, capacity));
    update = updateSlice(b, update, {sequence.index, {0, capacity}, channels},
                         [&](Value to) { return buildZeroFill(b, to); });
    Value tokens =
        getSlice(b, op.getInput(), {{sequence.start, count}, channels});
    return updateSlice(b, update, {sequence.index, {0, count}, channels},
                       [&](Value to) { return buildCopy(b, tokens, to); });
  }

  /// Returns the window with `count` samples of v, from `first` on, at its top.
  Value loadWindow(const Sequence &sequence, Index first, Index count) {
    Value loaded = window;
    Index numOld = 0;
    Index firstNew = first;
    if (history > 0) {
      Index firstOld = min(first, history);
      numOld = history - firstOld;
      firstNew = first - firstOld;
      Value old = getSlice(b, sequence.state, {channels, {firstOld, numOld}});
      loaded = updateSlice(b, loaded, {{0, numOld}, channels}, [&](Value to) {
        return buildTranspose(b, old, to);
      });
    }
    Index numNew = count - numOld;
    Value tokens = getSlice(b, op.getInput(),
                            {{sequence.start + firstNew, numNew}, channels});
    return updateSlice(b, loaded, {{numOld, numNew}, channels},
                       [&](Value to) { return buildCopy(b, tokens, to); });
  }

  Value allocate(int64_t rows, Type elementType) {
    SmallVector<OpFoldResult> shape = {b.getIndexAttr(rows),
                                       channels.size.getFoldResult(b)};
    if (op.hasPureTensorSemantics())
      return tensor::EmptyOp::create(b, shape, elementType);
    return memref::AllocOp::create(b, shape, elementType);
  }

  LocBuilder &b;
  VarlenCausalConvOp op;
  int64_t history;
  Span channels;
  Arithmetic arithmetic;
  /// [P + tokenTile, C] scratch for samples.
  Value window;
  /// [tokenTile, C] scratch for the sums of looped taps.
  Value sums;
};

struct ConvertCCVToLinalgPass
    : ccv::impl::ConvertCCVToLinalgPassBase<ConvertCCVToLinalgPass> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    populateCCVToLinalgPatterns(patterns);
    walkAndApplyPatterns(getOperation(), std::move(patterns));
  }
};

} // namespace

static LogicalResult lowerConv(VarlenCausalConvOp op,
                               PatternRewriter &rewriter) {
  LocBuilder b(op.getLoc(), rewriter);
  SmallVector<Value> outputs = PortableEmitter(b, op).emit();
  rewriter.replaceOp(op, ArrayRef(outputs).take_front(op.getNumResults()));
  return success();
}

void ccv::populateCCVToLinalgPatterns(RewritePatternSet &patterns) {
  patterns.add(lowerConv);
}
