//===- StripEmitter.cpp - A gradient in passes over the stack -------------===//

#include "StripEmitter.h"
#include "Tiling.h"
#include "ccv/Contract/GradientScratch.h"
#include "ccv/Kernel/GradientEmitter.h"
#include "ccv/Kernel/Storage.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace ccv;
using namespace mlir;

StripEmitter::StripEmitter(LocBuilder &b, Block *scratchBlock,
                           const KernelOperands &operands,
                           const Arithmetic &arithmetic, Shape shape,
                           Span channels)
    : b(b), scratchBlock(scratchBlock), operands(operands),
      arithmetic(arithmetic), shape(shape), channels(channels),
      taps(arithmetic.taps), history(operands.getOp().getHistorySize()) {
  int64_t numGroups = llvm::divideCeil(taps, shape.rows);
  group = llvm::divideCeil(taps, numGroups);
  // A last group works on spare taps, and a last register tile on spare rows.
  int64_t allTaps = numGroups * group;
  // Beside the steps, `slopes` has one halo, and `samples` two with those taps.
  int64_t numGaps = (2 * (taps - 1)) + (allTaps - 1);
  auto countFitting = [&](int64_t rowsInGap) {
    int64_t room = shape.bytes / (4 * shape.lanes);
    return (room - (2 * taps) - (numGaps * rowsInGap)) / 2;
  };
  // The sums take a share's steps one phase of the dilation after another. So a
  // run can have adjacent steps only if it has the whole share.
  int64_t longestShare = (3 * getGradientTileSize(taps) / 2) + 1;
  int64_t dilation = history > 0 ? operands.getOp().getDilation() : 1;
  gap = countFitting(dilation) >= longestShare ? dilation : 1;
  stride = dilation / gap;
  halo = (taps - 1) * gap;
  capacity = std::clamp(countFitting(gap), (taps + 1) / 2, longestShare + halo);

  weights = allocate(taps);
  sums = allocate(allTaps + 1);
  samples = allocate(capacity + halo + ((allTaps - 1) * gap) + shape.rows);
  slopes = allocate(capacity + halo + shape.rows);
  if (operands.has(Operand::Bias))
    bias = buildZeroFill(b, allocate(1));
  // Subnormals in the lanes that are left over could be slow.
  buildIf(b, isLess(b, channels.size, shape.lanes), [&] {
    for (Value array : {weights, samples, slopes})
      clear(array);
  });
}

void StripEmitter::forEachStrip(function_ref<void(const Strip &)> emit) {
  buildFor(b, 0, channels.size, shape.lanes, [&](Index at) {
    emit(Strip(b, scratchBlock, arithmetic, shape.lanes,
               {channels.begin + at, min(channels.size - at, shape.lanes)}));
  });
}

//===----------------------------------------------------------------------===//
// Rows
//===----------------------------------------------------------------------===//

/// Returns the first row that goes with `step`, or with a later one.
Index StripEmitter::findRow(Index origin, Index step) const {
  return ceilDiv(max(step - origin, 0), stride);
}

Value StripEmitter::allocate(int64_t rows) {
  return allocateScratch(b, scratchBlock, {rows, shape.lanes}, b.getF32Type());
}

Value StripEmitter::getRows(Value array, Span rows) {
  return getSlice(b, array, {rows, {0, shape.lanes}});
}

void StripEmitter::clear(Value array) {
  buildFor(b, 0, getSize(b, array, 0), 1,
           [&](Index row) { buildZeroFill(b, getRows(array, row)); });
}

Strip::Rows StripEmitter::getWantedSums() const {
  return {sums, operands.has(Operand::WeightGrad) ? 0 : taps,
          operands.has(Operand::BiasGrad) ? taps + 1 : taps};
}

auto StripEmitter::locateSums(Index tile) {
  return [this, tile](Span rows, Span some) {
    return getScratchRows(b, operands, tile, rows, some);
  };
}

/// Row 0 goes with the token or the sample `shift` after the run's origin.
auto StripEmitter::locateTokens(Operand operand, const Run &run, Index shift) {
  return [this, operand, &run, shift](Span rows, Span some) {
    Index first = run.origin + shift + rows.begin * stride;
    return operands.getTokens(operand, run.sequence, {first, rows.size, stride},
                              some);
  };
}

/// The same for one row at a time.
auto StripEmitter::locateState(Operand operand, const Run &run, Index shift) {
  return [this, operand, &run, shift](Span rows, Span some) {
    Index first = run.origin + shift + rows.begin * stride;
    return operands.getState(operand, run.sequence.index, {first, 1}, some);
  };
}

/// Emits `to = first + sum over k of weight[k] * rows(k)`.
void StripEmitter::convolve(TapFn rows, Value first, Value to) {
  auto getWeights = [&](Index tap) { return getRows(weights, tap); };
  buildConvTile(b, arithmetic,
                {TapRun{taps, rows}, getWeights, first,
                 [&] { return allocate(shape.rows); }, to,
                 /*stopAtSums=*/true});
}

/// Emits `to += row * rows`.
void StripEmitter::addProduct(Value row, Value rows, Value to) {
  Arithmetic oneTap = arithmetic;
  oneTap.taps = 1;
  oneTap.unrollTaps = true;
  buildConvTile(b, oneTap,
                {TapRun{1, [&](Index) { return rows; }},
                 [&](Index) { return row; }, to, /*getScratch=*/nullptr, to,
                 /*stopAtSums=*/true});
}

//===----------------------------------------------------------------------===//
// The passes
//===----------------------------------------------------------------------===//

/// The copies come in bursts too short for a CPU to foresee. So the slowest
/// pass asks for what the next run will copy.
void StripEmitter::prefetch(const Run &run, Span rows) {
  // After the last strip, that is the first one's later steps.
  Index first = run.strip.getChannels().begin;
  Value isLast =
      isAtMost(b, channels.begin + channels.size, first + shape.lanes);
  Index rowsAhead = select(b, isLast, run.count, 0);
  Index channelsAhead = select(b, isLast, channels.begin - first, shape.lanes);
  for (Operand operand :
       {Operand::Input, Operand::OutputGrad, Operand::InputGrad})
    if (operands.has(operand))
      run.strip.prefetch(
          locateTokens(operand, run,
                       operand == Operand::InputGrad ? 0 : history),
          rowsAhead, channelsAhead, rows);
}

void StripEmitter::loadCoefficients(const Run &run) {
  run.strip.load(
      [&](Span rows, Span some) { return operands.getWeights(rows, some); },
      {weights, 0, taps});
  if (bias)
    run.strip.loadFew([&](Span, Span some) { return operands.getBias(some); },
                      {bias, 0, 1});
}

void StripEmitter::loadSamples(const Run &run) {
  Index end = run.end + halo, split = run.begin;
  if (history > 0) {
    split = min(max(findRow(run.origin, history), run.begin), end);
    run.strip.loadFew(locateState(Operand::InitialState, run, 0),
                      {samples, run.begin, split});
  }
  run.strip.load(locateTokens(Operand::Input, run, -history),
                 {samples, split, end});
}

void StripEmitter::computeSlopes(const Run &run) {
  run.strip.load(locateTokens(Operand::OutputGrad, run, 0),
                 {slopes, run.begin, run.end});
  if (arithmetic.activation == Activation::None)
    return;
  buildFor(b, run.begin, run.end, shape.rows, [&](Index row) {
    if (areSlopesSlowest())
      prefetch(run, {row - run.begin, shape.rows});
    Value before = allocate(shape.rows);
    convolve(
        [&](Index tap) {
          return getRows(samples, {row + tap * gap, shape.rows});
        },
        bias ? getRows(bias, Index(0)) : bias, before);
    Value tile = getRows(slopes, {row, shape.rows});
    buildSlopeTile(b, arithmetic, before, tile, tile);
  });
}

void StripEmitter::addToSums(const Run &run) {
  run.strip.load(locateSums(run.tile), getWantedSums());
  auto emitPass = [&](std::optional<Index> tap, Value ofBias) {
    Value ofTaps = allocate(group);
    if (tap)
      buildCopy(b, getRows(sums, {*tap, group}), ofTaps);
    buildFor(b, halo, halo + gap, 1, [&](Index first) {
      buildFor(b, first, run.end, gap, [&](Index row) {
        // Each group of taps asks for its share of the rows.
        if (tap && !areSlopesSlowest())
          prefetch(run, {(*tap / group * run.count + row - halo) /
                             ceilDiv(taps, group),
                         1});
        if (tap)
          addProduct(getRows(slopes, row),
                     getRows(samples, {row + *tap * gap, group, gap}), ofTaps);
        if (ofBias)
          linalg::AddOp::create(
              b, ValueRange{ofBias, getRows(slopes, {row, 1})}, ofBias);
      });
    });
    if (tap)
      buildCopy(b, ofTaps, getRows(sums, {*tap, group}));
  };
  bool hasTaps = operands.has(Operand::WeightGrad);
  bool hasBias = operands.has(Operand::BiasGrad);
  bool isOnePass = hasTaps && group == taps;
  // The last group may spoil the bias's row.
  Value ofBias = buildCopy(b, getRows(sums, {taps, 1}), allocate(1));
  if (hasTaps)
    buildFor(b, 0, taps, group, [&](Index tap) {
      emitPass(tap, hasBias && isOnePass ? ofBias : Value());
    });
  if (hasBias && !isOnePass)
    emitPass(std::nullopt, ofBias);
  buildCopy(b, ofBias, getRows(sums, {taps, 1}));
  run.strip.store(getWantedSums(), locateSums(run.tile));
}

/// For a step in which some taps have no dz. With a weight that is not finite,
/// a dz of zero would not do.
void StripEmitter::passSlopesAtEdge(const Run &run, Index row) {
  Value sum = buildZeroFill(b, allocate(1));
  if (operands.has(Operand::FinalStateGrad))
    buildIf(b,
            isAtMost(b, findRow(run.origin, run.sequence.length), row + halo),
            [&] { buildCopy(b, getRows(samples, {row, 1}), sum); });
  auto countTapsFrom = [&](Index limit) {
    return min(ceilDiv(max(row + (halo + 1) - limit, 0), gap), taps);
  };
  Index first = countTapsFrom(run.end), last = countTapsFrom(run.begin);
  // GradientEmitter adds 0 for each of the others, which changes a sum of -0.
  auto addZeroIf = [&](Value condition) {
    buildIf(b, condition, [&] {
      linalg::AddOp::create(b, ValueRange{sum, buildZeroFill(b, allocate(1))},
                            sum);
    });
  };
  addZeroIf(isLess(b, 0, first));
  buildFor(b, first, last, 1, [&](Index tap) {
    addProduct(getRows(weights, tap),
               getRows(slopes, {row + halo - tap * gap, 1}), sum);
  });
  addZeroIf(isLess(b, last, taps));
  buildCopy(b, sum, getRows(samples, {row, 1}));
}

void StripEmitter::passSlopes(const Run &run) {
  Index begin = min(run.begin, run.count), end = max(run.end - halo, begin);
  buildFor(b, begin, end, shape.rows, [&](Index row) {
    convolve(
        [&](Index tap) {
          return getRows(slopes, {row + (halo - tap * gap), shape.rows});
        },
        nullptr, getRows(samples, {row, shape.rows}));
  });

  Index length = run.sequence.length;
  if (operands.has(Operand::FinalStateGrad))
    run.strip.loadFew(
        locateState(Operand::FinalStateGrad, run, history - length),
        {samples, findRow(run.origin + history, length), run.count});
  // One loop over the edges on both sides saves their code.
  buildFor(b, 0, run.count - (end - begin), 1, [&](Index edge) {
    passSlopesAtEdge(
        run, select(b, isLess(b, edge, begin), edge, edge + (end - begin)));
  });
}

void StripEmitter::storeResults(const Run &run) {
  Index split = min(findRow(run.origin, 0), run.count);
  if (operands.has(Operand::InitialStateGrad))
    run.strip.storeFew({samples, 0, split},
                       locateState(Operand::InitialStateGrad, run, history));
  if (operands.has(Operand::InputGrad))
    run.strip.store({samples, split, run.count},
                    locateTokens(Operand::InputGrad, run, 0));
}

//===----------------------------------------------------------------------===//
// Runs
//===----------------------------------------------------------------------===//

void StripEmitter::emitRun(const Run &run) {
  loadCoefficients(run);
  if (operands.has(Operand::OutputGrad)) {
    if (operands.has(Operand::WeightGrad) ||
        arithmetic.activation != Activation::None)
      loadSamples(run);
    computeSlopes(run);
    if (sumsOverTokens(operands.getOp().getPresence()))
      addToSums(run);
  }
  if (needsSamplesGrad(operands)) {
    passSlopes(run);
    storeResults(run);
  }
}

void StripEmitter::emitShare(Index tile, const SequenceShare &share) {
  const Sequence &sequence = share.sequence;
  Index stop = findEndOfSteps(b, operands, share);
  auto emitStrips = [&](Index first) {
    Index origin = first - history;
    Index count = min(ceilDiv(stop - first, stride), capacity);
    Index begin = needsSamplesGrad(operands) ? findRow(origin, 0) : halo;
    Index end = operands.has(Operand::OutputGrad)
                    ? min(findRow(origin, sequence.length), count + halo)
                    : begin;
    forEachStrip([&](const Strip &strip) {
      emitRun({strip, tile, sequence, origin, count, begin, end});
    });
  };
  buildFor(b, share.begin, min(share.begin + stride, stop), 1,
           [&](Index phase) {
             buildFor(b, phase, stop, capacity * stride, emitStrips);
           });
}

void StripEmitter::emitTile(Index tile) {
  if (sumsOverTokens(operands.getOp().getPresence())) {
    clear(sums);
    forEachStrip([&](const Strip &strip) {
      strip.store(getWantedSums(), locateSums(tile));
    });
  }
  GradientEmitter::getPositions(operands).forEachShare(
      b, operands, tile,
      [&](const SequenceShare &share) { emitShare(tile, share); },
      [&](const SequenceShare &share) {
        clearInputGrad(b, operands, share, channels, shape.lanes);
      });
}
