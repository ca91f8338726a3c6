//===- GradientEmitter.cpp - A gradient kernel's steps --------------------===//

#include "ccv/Kernel/GradientEmitter.h"
#include "Tiling.h"
#include "ccv/Contract/GradientScratch.h"
#include "ccv/Kernel/Storage.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace ccv;
using namespace mlir;

GradientEmitter::GradientEmitter(LocBuilder &b, Block *scratchBlock,
                                 const KernelOperands &operands,
                                 const Arithmetic &arithmetic, Shape shape,
                                 Span channels)
    : b(b), scratchBlock(scratchBlock), operands(operands),
      arithmetic(arithmetic), shape(shape), channels(channels),
      taps(arithmetic.taps), history(operands.getOp().getHistorySize()) {
  StatefulOp op = operands.getOp();
  dilation = history > 0 ? op.getDilation() : 1;
  this->arithmetic.unrollTaps = taps <= maxLocalGradientTaps;
}

Positions GradientEmitter::getPositions(const Batch &batch) {
  return {batch, getGradientTileSize(batch.getOp().getNumTaps()),
          /*perSequence=*/1};
}

//===----------------------------------------------------------------------===//
// Tiles of the operands
//===----------------------------------------------------------------------===//

void GradientEmitter::forEachSpan(SpanFn emit) {
  Index split = roundDown(channels.size, shape.lanes);
  buildFor(b, 0, split, shape.lanes,
           [&](Index at) { emit({at, shape.lanes}); });
  if (shape.lanes > 1)
    buildFor(b, split, channels.size, 1, [&](Index at) { emit({at, 1}); });
}

/// Constant indices keep the rows of few taps in registers.
void GradientEmitter::forEachRow(int64_t count,
                                 function_ref<void(Index)> emit) {
  if (arithmetic.unrollTaps)
    llvm::for_each(llvm::seq(count), emit);
  else
    buildFor(b, 0, count, 1, emit);
}

Value GradientEmitter::allocate(int64_t rows, Span columns) {
  return allocateScratch(b, scratchBlock, {rows, *columns.size.getConstant()},
                         b.getF32Type());
}

Value GradientEmitter::getRows(Value tile, Index first, int64_t count) {
  return getSlice(b, tile, {{first, count}, {0, getSize(b, tile, 1)}});
}

Span GradientEmitter::toChannels(Span columns) const {
  return {channels.begin + columns.begin, columns.size};
}

/// Returns `count` rows, from `lag` tokens before the first step on.
Value GradientEmitter::getTokens(Operand operand, const Steps &steps,
                                 int64_t lag, int64_t count) {
  return operands.getTokens(operand, steps.sequence,
                            {steps.first - lag, count, dilation},
                            toChannels(steps.columns));
}

Value GradientEmitter::getState(Operand operand, const Steps &step,
                                Index place) {
  return operands.getState(operand, step.sequence.index, {place, 1},
                           toChannels(step.columns));
}

Value GradientEmitter::getWeights(Index tap, Span columns) {
  if (coefficients)
    return getSlice(b, coefficients, {tap, columns});
  return operands.getWeights(tap, toChannels(columns));
}

/// Returns zeros for a tap that has no dz to multiply in this step. That dz is
/// zero too, but with a weight that is not finite the product would be NaN.
Value GradientEmitter::getWeightsIfUsed(const Steps &step, Index tap) {
  Value row = getSlice(b, allocate(1, step.columns),
                       {Index(0), {0, step.columns.size}});
  buildZeroFill(b, row);
  Index token = step.first - tap * dilation;
  if (operands.has(Operand::OutputGrad))
    buildIf(b,
            allOf(b, {isAtMost(b, 0, token),
                      isLess(b, token, step.sequence.length)}),
            [&] {
              buildWidenTile(b, arithmetic, getWeights(tap, step.columns), row);
            });
  return row;
}

Value GradientEmitter::getScratchRows(Index tile, Span rows) {
  return ccv::getScratchRows(b, operands, tile, rows, channels);
}

//===----------------------------------------------------------------------===//
// The parts of a step
//===----------------------------------------------------------------------===//

/// `samples` gives a tap's row for each step.
Value GradientEmitter::computeSlopes(const Steps &steps, TapFn samples,
                                     Value to) {
  if (!operands.has(Operand::OutputGrad))
    return buildZeroFill(b, to);
  Value before;
  if (arithmetic.activation != Activation::None) {
    before = allocate(steps.count, steps.columns);
    auto weights = [&](Index tap) { return getWeights(tap, steps.columns); };
    Value start = operands.getBias(toChannels(steps.columns));
    buildConvTile(b, arithmetic,
                  {TapRun{taps, samples}, weights, start,
                   [&] { return before; }, before,
                   /*stopAtSums=*/true});
  }
  return buildSlopeTile(b, arithmetic, before,
                        getTokens(Operand::OutputGrad, steps, 0, steps.count),
                        to);
}

/// Each sum is a convolution too, with a tap for each step.
void GradientEmitter::addToSums(const Steps &steps, TapFn samples,
                                Value slopes) {
  if (!operands.has(Operand::OutputGrad))
    return;
  Arithmetic overSteps = arithmetic;
  overSteps.taps = steps.count;
  overSteps.unrollTaps = true;
  auto add = [&](Index row, Value factors) {
    auto getSlopes = [&](Index step) { return getRows(slopes, step, 1); };
    auto getFactors = [&](Index step) { return getRows(factors, step, 1); };
    Value sum = getSlice(b, sums, {{row, 1}, steps.columns});
    buildConvTile(b, overSteps,
                  {TapRun{steps.count, getFactors}, getSlopes, sum,
                   /*getScratch=*/nullptr, sum, /*stopAtSums=*/true});
  };
  if (operands.has(Operand::WeightGrad))
    forEachRow(taps, [&](Index tap) { add(tap, samples(tap)); });
  if (operands.has(Operand::BiasGrad)) {
    Value one = arith::ConstantOp::create(b, b.getF32FloatAttr(1));
    add(taps, getWrittenArray(linalg::FillOp::create(
                  b, one, allocate(steps.count, steps.columns))));
  }
}

Value GradientEmitter::passSlopes(const Steps &steps, Value slopes, Value first,
                                  TapFn weights) {
  Span columns = steps.columns;
  auto getCarried = [&](Index row) {
    return getSlice(b, carried, {{row, 1}, columns});
  };
  // It has the K - 1 carried rows, and then those of the steps.
  Value window;
  if (isLocal()) {
    window = allocate(taps - 1 + steps.count, columns);
    forEachRow(taps - 1, [&](Index row) {
      buildCopy(b, getCarried(row), getRows(window, row, 1));
    });
  } else {
    window = getSlice(b, carried, {{0, taps}, columns});
  }
  buildCopy(b, slopes, getRows(window, taps - 1, steps.count));

  Value result = allocate(steps.count, columns);
  auto earlier = [&](Index tap) {
    return getRows(window, taps - 1 - tap, steps.count);
  };
  buildConvTile(b, arithmetic,
                {TapRun{taps, earlier}, weights, first, [&] { return result; },
                 result,
                 /*stopAtSums=*/true});
  forEachRow(taps - 1, [&](Index row) {
    buildCopy(b, getRows(window, row + steps.count, 1), getCarried(row));
  });
  return result;
}

//===----------------------------------------------------------------------===//
// Steps
//===----------------------------------------------------------------------===//

void GradientEmitter::emitBand(const Steps &steps) {
  int64_t count = steps.count;
  int64_t numRows = taps - 1 + count;
  Value staged = buildWidenTile(
      b, arithmetic, getTokens(Operand::Input, steps, history, numRows),
      allocate(numRows, steps.columns));
  auto samples = [&](Index tap) { return getRows(staged, tap, count); };
  Value slopes = computeSlopes(steps, samples, allocate(count, steps.columns));
  addToSums(steps, samples, slopes);
  auto weights = [&](Index tap) {
    return operands.has(Operand::OutputGrad) ? getWeights(tap, steps.columns)
                                             : getWeightsIfUsed(steps, tap);
  };
  if (operands.has(Operand::InputGrad))
    buildRoundTile(b, arithmetic, passSlopes(steps, slopes, nullptr, weights),
                   getTokens(Operand::InputGrad, steps, history, count));
}

void GradientEmitter::emitEdge(const Steps &step, Value isOwn) {
  Index token = step.first, length = step.sequence.length;
  auto isInState = [&](Index sample) {
    return history > 0 ? isLess(b, sample, history) : getBool(b, false);
  };
  auto load = [&](Index tap, Value to) {
    Steps later{step.sequence, token + tap * dilation, 1, step.columns};
    buildIf(
        b, isInState(later.first),
        [&] {
          buildWidenTile(b, arithmetic,
                         getState(Operand::InitialState, step, later.first),
                         to);
        },
        [&] {
          buildWidenTile(b, arithmetic,
                         getTokens(Operand::Input, later, history, 1), to);
        });
    return to;
  };
  Value staged = allocate(arithmetic.unrollTaps ? taps : 1, step.columns);
  auto samples = [&](Index tap) {
    return arithmetic.unrollTaps ? getRows(staged, tap, 1) : load(tap, staged);
  };

  Value slopes = buildZeroFill(b, allocate(1, step.columns));
  buildIf(b, isLess(b, token, length), [&] {
    for (int64_t tap : llvm::seq(arithmetic.unrollTaps ? taps : 0))
      load(tap, getRows(staged, tap, 1));
    computeSlopes(step, samples, slopes);
    buildIf(b, isOwn, [&] { addToSums(step, samples, slopes); });
  });
  if (!needsSamplesGrad(operands))
    return;

  Value first = buildZeroFill(b, allocate(1, step.columns));
  if (operands.has(Operand::FinalStateGrad))
    buildIf(b, isAtMost(b, length, token), [&] {
      buildWidenTile(b, arithmetic,
                     getState(Operand::FinalStateGrad, step, token - length),
                     first);
    });
  Value result = passSlopes(step, slopes, first, [&](Index tap) {
    return getWeightsIfUsed(step, tap);
  });
  if (operands.has(Operand::InitialStateGrad))
    buildIf(b, allOf(b, {isOwn, isInState(token)}), [&] {
      buildRoundTile(b, arithmetic, result,
                     getState(Operand::InitialStateGrad, step, token));
    });
  if (operands.has(Operand::InputGrad))
    buildIf(b, allOf(b, {isOwn, negate(b, isInState(token))}), [&] {
      buildRoundTile(b, arithmetic, result,
                     getTokens(Operand::InputGrad, step, history, 1));
    });
}

/// Emits every d-th step from `first` to `stop`.
void GradientEmitter::emitPhase(const SequenceShare &share, Index first,
                                Index stop) {
  const Sequence &sequence = share.sequence;
  Index begin = first;
  if (needsSamplesGrad(operands)) {
    begin = first - min(first / dilation, taps - 1) * dilation;
    forEachSpan([&](Span columns) {
      forEachRow(taps - 1, [&](Index row) {
        buildZeroFill(b, getSlice(b, carried, {{row, 1}, columns}));
      });
    });
  }
  auto emitEdges = [&](Index from, Index to) {
    buildFor(b, from, to, dilation, [&](Index token) {
      forEachSpan([&](Span columns) {
        emitEdge({sequence, token, 1, columns}, isAtMost(b, first, token));
      });
    });
  };
  if (!isLocal()) {
    emitEdges(begin, stop);
    return;
  }

  int64_t stride = shape.rows * dilation;
  Index body = first + ceilDiv(max(history - first, 0), dilation) * dilation;
  Index end =
      body + ceilDiv(max(share.end - body, 0), dilation) / shape.rows * stride;
  // The edges on both sides are two runs of one loop, which saves their code.
  buildFor(b, 0, 2, 1, [&](Index run) {
    Value isBefore = isEqual(b, run, 0);
    emitEdges(select(b, isBefore, begin, end),
              select(b, isBefore, min(body, stop), stop));
    buildFor(b, select(b, isBefore, body, end), end, stride, [&](Index token) {
      forEachSpan([&](Span columns) {
        emitBand({sequence, token, shape.rows, columns});
      });
    });
  });
}

void GradientEmitter::emitShare(const SequenceShare &share) {
  Index stop = findEndOfSteps(b, operands, share);
  buildFor(b, share.begin, min(share.begin + dilation, stop), 1,
           [&](Index first) { emitPhase(share, first, stop); });
}

void GradientEmitter::emitTile(Index tile) {
  // A spare tile keeps the rows out of each other's cache sets.
  bool isWide = shape.maxChannels > shape.lanes;
  Span all(0, shape.maxChannels + (isWide ? shape.lanes : 0));
  if (isLocal()) {
    Value staged = allocate(taps, all);
    forEachSpan([&](Span columns) {
      forEachRow(taps, [&](Index tap) {
        buildWidenTile(b, arithmetic, getWeights(tap, columns),
                       getSlice(b, staged, {tap, columns}));
      });
    });
    coefficients = staged;
  }
  sums =
      isLocal() ? allocate(taps + 1, all) : getScratchRows(tile, {0, taps + 1});
  carried = isLocal() ? allocate(taps - 1, all)
                      : getScratchRows(tile, {taps + 1, taps});
  auto forEachSum = [&](function_ref<void(ArrayRef<Span>)> emit) {
    forEachSpan([&](Span columns) {
      forEachRow(operands.has(Operand::WeightGrad) ? taps : 0,
                 [&](Index tap) { emit({tap, columns}); });
      if (operands.has(Operand::BiasGrad))
        emit({Index(taps), columns});
    });
  };

  forEachSum([&](ArrayRef<Span> spans) {
    buildZeroFill(b, getSlice(b, sums, spans));
  });
  getPositions(operands).forEachShare(
      b, operands, tile, [&](const SequenceShare &share) { emitShare(share); },
      [&](const SequenceShare &share) {
        clearInputGrad(b, operands, share, channels, shape.lanes);
      });
  if (isLocal() &&
      (operands.has(Operand::WeightGrad) || operands.has(Operand::BiasGrad))) {
    Value kept = getScratchRows(tile, {0, taps + 1});
    forEachSum([&](ArrayRef<Span> spans) {
      buildCopy(b, getSlice(b, sums, spans), getSlice(b, kept, spans));
    });
  }
}

void GradientEmitter::emitTotal(Index row, Index numTiles) {
  auto addUp = [&](function_ref<Value(Span)> getDestination) {
    forEachSpan([&](Span columns) {
      Value total = buildZeroFill(b, allocate(1, columns));
      buildFor(b, 0, numTiles, 1, [&](Index tile) {
        Value part =
            getSlice(b, getScratchRows(tile, {row, 1}), {{0, 1}, columns});
        linalg::AddOp::create(b, ValueRange{total, part}, total);
      });
      buildRoundTile(b, arithmetic,
                     getSlice(b, total, {Index(0), {0, columns.size}}),
                     getDestination(toChannels(columns)));
    });
  };
  if (operands.has(Operand::WeightGrad))
    buildIf(b, isLess(b, row, taps), [&] {
      addUp([&](Span span) {
        return operands.getWeights(row, span, Operand::WeightGrad);
      });
    });
  if (operands.has(Operand::BiasGrad))
    buildIf(b, isEqual(b, row, taps), [&] {
      addUp(
          [&](Span span) { return operands.getBias(span, Operand::BiasGrad); });
    });
}
