//===- ThreadEmitter.cpp - One GPU thread's share of a call ---------------===//

#include "ThreadEmitter.h"

#include "ccv/Codegen/CUDA/Schedule.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace ccv;
using namespace mlir;

ThreadEmitter::ThreadEmitter(LocBuilder &b, Block *entry,
                             CUDAScheduleAttr schedule,
                             const KernelOperands &operands, Span channels)
    : b(b), entry(entry), op(operands.getOp()), schedule(schedule),
      operands(operands), channels(channels),
      headLength(getGeometry(op, schedule).headLength),
      arithmetic(op, /*unrollTaps=*/schedule.getWindow(), /*fma=*/true,
                 SiLUForm::Approximate),
      tiles(b, entry, operands, arithmetic) {}

//===----------------------------------------------------------------------===//
// Sequences
//===----------------------------------------------------------------------===//

void ThreadEmitter::emitSequence(Index index, Index meanLength) {
  if (schedule.getWindow())
    emitSequenceInWindow(index, meanLength);
  else
    emitSequenceInMemory(index);
}

void ThreadEmitter::emitSequenceInWindow(Index index, Index meanLength) {
  int64_t width = *op.getStateWidth();
  Window window(b, operands, tiles, arithmetic, channels, width, headLength);
  Value newState;
  if (width > 0)
    newState = tiles.allocate({width, *channels.size.getConstant()},
                              operands.getStorageType());
  int64_t longest = INT64_MAX;
  if (!op.hasOutput())
    longest = operands.getCapacity().getConstant().value_or(longest);
  // A fused kernel has no registers for these until its head is done.
  auto loadLastTokens = [&](Sequence from) {
    from.start = from.start.widen();
    if (newState && headLength < longest)
      buildIf(b, isLess(b, headLength, from.length), [&] {
        Span last(from.length - width, width);
        buildCopy(b, tiles.loadSamples({from, last}, channels), newState);
      });
  };
  auto loadTokens = [&](Sequence from) {
    from.start = from.start.widen();
    window.load(from, 0, std::min(headLength, longest));
    if (!op.hasFusion())
      loadLastTokens(from);
  };

  // These rows exist whatever the offsets are, and are the right ones if all
  // sequences have one length.
  Sequence guess{index, index * meanLength, meanLength};
  if (op.hasOutput())
    loadTokens(guess);
  Sequence sequence = operands.loadSequence(index);
  window.loadCoefficients();
  window.pin(0, 1);
  Value isMisguessed = getBool(b, !op.hasOutput());
  if (op.getArray(Operand::Offsets))
    isMisguessed = negate(
        b, arith::AndIOp::create(b, isEqual(b, sequence.start, guess.start),
                                 isEqual(b, sequence.length, guess.length)));

  buildIf(b, negate(b, sequence.isPadding), [&] {
    Span state(0, width);
    if (newState) {
      Value past = window.get(-width, width);
      tiles.loadOldState(sequence, state, channels, past);
      pinLoads(b, past);
    }
    buildIf(b, isMisguessed, [&] { loadTokens(sequence); });
    window.settle(0, headLength);
    if (newState && !op.hasFusion())
      pinLoads(b, newState);
    emitHead(window, sequence, 0, newState);
    if (op.hasFusion())
      loadLastTokens(sequence);
    if (newState)
      buildIf(b, sequence.writesState, [&] {
        buildCopy(b, newState, operands.getNewState(sequence, state, channels));
      });
  });
  emitCapture(sequence);
}

/// Emits the head from `token` on. A sequence that ends within it takes its new
/// state from the window.
void ThreadEmitter::emitHead(Window &window, const Sequence &sequence,
                             int64_t token, Value newState) {
  auto keepState = [&] {
    if (int64_t width = *op.getStateWidth())
      buildCopy(b, window.get(token - width, width), newState);
  };
  buildIf(b, isEqual(b, sequence.length, token), keepState, [&] {
    if (token == headLength)
      return;
    if (op.hasOutput())
      window.emitOutput(sequence, token, getBool(b, true));
    emitHead(window, sequence, token + 1, newState);
  });
}

/// For more taps or a wider state than registers hold: each tap reads memory.
void ThreadEmitter::emitSequenceInMemory(Index index) {
  Sequence sequence = operands.loadSequence(index);
  auto weights = [&](Index tap) { return operands.getWeights(tap, channels); };
  if (operands.hasState())
    buildIf(b, negate(b, sequence.isPadding), [&] {
      tiles.emitHeadInMemory(sequence,
                             {channels, weights, operands.getBias(channels)});
    });
  emitCapture(sequence);
}

void ThreadEmitter::emitCapture(const Sequence &sequence) {
  if (!op.capturesTokens())
    return;
  Index count =
      select(b, sequence.isPadding, 0, operands.loadCaptureCount(sequence));
  // Through scratch, so that no load has to wait for a store.
  int64_t capacity = *operands.getCapacity().getConstant();
  int64_t lanes = *channels.size.getConstant();
  Value rows = tiles.allocate({capacity, lanes}, operands.getStorageType());
  buildZeroFill(b, rows);
  for (int64_t token : llvm::seq(capacity))
    buildIf(b, isLess(b, token, count), [&] {
      Value from = tiles.loadSamples({sequence, {token, 1}}, channels);
      buildCopy(b, from, getSlice(b, rows, {{token, 1}, {0, lanes}}));
    });
  buildCopy(b, rows,
            operands.getStateUpdate(sequence, {0, capacity}, channels));
}

//===----------------------------------------------------------------------===//
// Tiles
//===----------------------------------------------------------------------===//

void ThreadEmitter::emitTile(Tile tile, function_ref<TileWork()> findWork) {
  TileWork work =
      schedule.getWindow() ? emitTileInWindow(tile, findWork) : findWork();
  auto weights = [&](Index tap) { return operands.getWeights(tap, channels); };
  if (!schedule.getWindow())
    forEachRow(tile, work.computed, [&](const Sequence &rows, Span row) {
      tiles.emitBody(rows, row,
                     {channels, weights, operands.getBias(channels)});
    });
  forEachRow(tile, work.zeroed, [&](const Sequence &rows, Span row) {
    tiles.storePadding({rows, row, channels});
  });
}

TileWork ThreadEmitter::emitTileInWindow(Tile tile,
                                         function_ref<TileWork()> findWork) {
  int64_t history = op.getHistorySize();
  KernelOperands cut =
      operands.cutTo({tile.begin - history, history + schedule.getRows()});
  TileEmitter fromTile(b, entry, cut, arithmetic);
  Window window(b, cut, fromTile, arithmetic, channels, history,
                schedule.getRows());
  Sequence rows{/*index=*/0, /*start=*/history, tile.length};
  // Only a pool's tiles start so early that they lack some of their history.
  for (int64_t row : llvm::seq<int64_t>(-history, 0)) {
    Value exists = op.getKind() == OpKind::Pooled
                       ? isAtMost(b, -row, tile.begin)
                       : getBool(b, true);
    buildIf(b, exists, [&] { window.loadSamples(rows, row); });
  }
  window.load({rows.index, rows.start, /*length=*/1}, 0, 1);
  // A prefill's tiles are nearly all whole, and then need no test for each row.
  auto emitWholeOr = [&](Value isWhole, function_ref<void()> whole,
                         function_ref<void()> partial) {
    bool isVector = channels.size.getConstant() != 1;
    buildIf(b, isVector ? isWhole : getBool(b, false), whole, partial);
  };
  int64_t length = schedule.getRows();
  emitWholeOr(
      isEqual(b, tile.length, length),
      [&] { window.load({rows.index, rows.start, length}, 1, length); },
      [&] { window.load(rows, 1, length); });
  window.loadCoefficients();
  window.settle(-history, history + schedule.getRows());
  TileWork work = findWork();
  emitWholeOr(
      isEqual(b, Index::wrap(b, work.computed), (1 << length) - 1),
      [&, own = window]() mutable {
        for (int64_t row : llvm::seq(length))
          own.emitOutput(rows, row, getBool(b, true));
      },
      [&] { emitRows(window, rows, 0, work.computed); });
  return work;
}

void ThreadEmitter::emitRows(Window &window, const Sequence &rows, int64_t row,
                             Value mask) {
  window.emitOutput(rows, row, hasRow(b, mask, row));
  if (row + 1 < schedule.getRows())
    buildIf(b, isLess(b, row + 1, rows.length),
            [&] { emitRows(window, rows, row + 1, mask); });
}

void ThreadEmitter::forEachRow(
    Tile tile, Value mask, function_ref<void(const Sequence &, Span)> emit) {
  buildIf(b, isNonZero(b, mask), [&] {
    buildFor(b, 0, tile.length, 1, [&](Index row) {
      buildIf(b, hasRow(b, mask, row),
              [&] { emit({/*index=*/0, tile.begin, tile.length}, {row, 1}); });
    });
  });
}
