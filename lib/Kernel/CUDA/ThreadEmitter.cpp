//===- ThreadEmitter.cpp - One GPU thread's share of a call ---------------===//

#include "ThreadEmitter.h"

#include "SlotWithCursor.h"
#include "ccv/Kernel/CUDA/Schedule.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace ccv;
using namespace mlir;

/// More rows of a capture would not fit registers.
static constexpr int64_t maxCapturedAtOnce = 8;

ThreadEmitter::ThreadEmitter(LocBuilder &b, Block *entry,
                             CUDAScheduleAttr schedule,
                             const KernelOperands &operands, Span channels)
    : b(b), entry(entry), op(operands.getOp()), schedule(schedule),
      operands(operands), channels(channels),
      headLength(getGeometry(op, schedule).headLength),
      loadsLastTokensLate(op.hasFusion() || op.hasWidePool()),
      arithmetic(op, /*unrollTaps=*/schedule.getWindow(), /*fma=*/true,
                 SiLUForm::Approximate),
      tiles(b, entry, operands, arithmetic) {
  if (!op.convolves())
    longest = operands.getCapacity().getConstant().value_or(longest);
}

//===----------------------------------------------------------------------===//
// Sequences
//===----------------------------------------------------------------------===//

void ThreadEmitter::emitSequence(Index index, Index meanLength) {
  if (op.hasSnapshots() && operands.hasState())
    emitSnapshots(operands.loadSequence(index));
  if (schedule.getWindow())
    emitSequenceInWindow(index, meanLength);
  else
    emitSequenceInMemory(index);
}

void ThreadEmitter::emitSnapshots(const Sequence &sequence) {
  buildIf(b, negate(b, sequence.isPadding), [&] {
    operands.forEachSnapshot(sequence, [&](const Sequence &snapshot) {
      tiles.emitNewState(snapshot, channels);
    });
  });
}

void ThreadEmitter::loadLastTokens(Sequence sequence, Value newState) {
  if (!newState || longest <= headLength)
    return;
  int64_t width = *op.getStateWidth();
  sequence.start = sequence.start.widen();
  buildIf(b, isLess(b, headLength, sequence.length), [&] {
    tiles.copySamples({sequence, {sequence.length - width, width}}, channels,
                      newState);
  });
}

void ThreadEmitter::emitSequenceInWindow(Index index, Index meanLength) {
  int64_t width = *getWindowWidth(op, /*wholeSlot=*/false);
  Type type = operands.getStateStorageType();
  RegisterWindow window(b, operands, tiles, arithmetic, channels, width,
                        headLength, type);
  Value newState;
  if (width > 0 && !op.hasCursor())
    newState = tiles.allocate({width, *channels.size.getConstant()}, type);

  auto loadTokens = [&](Sequence from) {
    from.start = from.start.widen();
    window.load(from, 0, std::min(headLength, longest));
    if (!loadsLastTokensLate)
      loadLastTokens(from, newState);
  };

  // These rows exist whatever the offsets are, and are the right ones if all
  // sequences have one length.
  Sequence guess{index, index * meanLength, meanLength};
  if (op.convolves())
    loadTokens(guess);
  Sequence sequence = operands.loadSequence(index);
  window.loadCoefficients();
  window.pin(0, 1);
  Value isMisguessed = getBool(b, !op.convolves());
  if (op.getArray(Operand::Offsets))
    isMisguessed = negate(
        b, arith::AndIOp::create(b, isEqual(b, sequence.start, guess.start),
                                 isEqual(b, sequence.length, guess.length)));

  auto settle = [&] {
    buildIf(b, isMisguessed, [&] { loadTokens(sequence); });
    window.settle(0, headLength);
  };
  buildIf(b, negate(b, sequence.isPadding), [&] {
    if (op.hasCursor() && operands.hasState())
      emitAtCursor(window, sequence, settle);
    else
      emitShifting(window, sequence, newState, settle);
  });
  emitCapture(sequence);
}

// In these two, `settle` waits for the tokens, once the state is on its way.

void ThreadEmitter::emitShifting(RegisterWindow &window,
                                 const Sequence &sequence, Value newState,
                                 function_ref<void()> settle) {
  int64_t width = *op.getStateWidth();
  Span state(0, width);
  if (newState) {
    Value past = window.get(-width, width);
    tiles.loadOldState(sequence, state, channels, past);
    pinLoads(b, past);
  }
  settle();
  if (newState && !loadsLastTokensLate)
    pinLoads(b, newState);

  // A sequence that ends within the head takes its new state from the window.
  emitHead(
      window, sequence, 0, /*afterOutput=*/[](int64_t) {},
      [&](int64_t end) {
        if (newState)
          buildCopy(b, window.get(end - width, width), newState);
      });
  if (loadsLastTokensLate)
    loadLastTokens(sequence, newState);
  if (newState)
    buildIf(b, sequence.writesState, [&] {
      buildCopy(b, newState, operands.getNewState(sequence, state, channels));
    });
}

void ThreadEmitter::emitAtCursor(RegisterWindow &window,
                                 const Sequence &sequence,
                                 function_ref<void()> settle) {
  int64_t history = op.getHistorySize();
  SlotWithCursor slot(b, operands, tiles, sequence, channels,
                      schedule.getWholeSlots() && op.getStateWidth(),
                      history > 0 ? window.get(-history, history) : nullptr);
  settle();
  slot.settle();
  emitHead(
      window, sequence, 0,
      [&](int64_t token) { slot.write(token, window.get(token, 1)); },
      /*atEnd=*/[](int64_t) {});
  slot.finish(headLength);
}

/// Emits the head from `token` on. `atEnd` is for a sequence that ends in it.
void ThreadEmitter::emitHead(RegisterWindow &window, const Sequence &sequence,
                             int64_t token, TokenFn afterOutput,
                             TokenFn atEnd) {
  buildIf(
      b, isEqual(b, sequence.length, token), [&] { atEnd(token); },
      [&] {
        if (token == headLength)
          return;
        if (op.convolves())
          window.emitOutput(sequence, token, getBool(b, true));
        afterOutput(token);
        emitHead(window, sequence, token + 1, afterOutput, atEnd);
      });
}

/// For a tree, or more taps or a wider state than registers hold: each tap
/// reads memory.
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
  for (int64_t first = 0; first < capacity; first += maxCapturedAtOnce) {
    int64_t numRows = std::min(capacity - first, maxCapturedAtOnce);
    Value rows = tiles.allocate({numRows, lanes}, operands.getStorageType());
    buildZeroFill(b, rows);
    for (int64_t row : llvm::seq(numRows))
      buildIf(b, isLess(b, first + row, count), [&] {
        Value from = tiles.loadSamples({sequence, {first + row, 1}}, channels);
        buildCopy(b, from, getSlice(b, rows, {{row, 1}, {0, lanes}}));
      });
    buildCopy(b, rows,
              operands.getStateUpdate(sequence, {first, numRows}, channels));
  }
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
  // A replayed graph may have no later call to report the fault.
  forEachRow(tile, work.broken, [&](const Sequence &rows, Span row) {
    tiles.storeNaN({rows, row, channels});
  });
}

TileWork ThreadEmitter::emitTileInWindow(Tile tile,
                                         function_ref<TileWork()> findWork) {
  int64_t history = op.getHistorySize();
  KernelOperands cut =
      operands.cutTo({/*index=*/0, /*start=*/0, /*length=*/0},
                     {tile.begin - history, history + schedule.getRows()});
  TileEmitter fromTile(b, entry, cut, arithmetic);
  RegisterWindow window(b, cut, fromTile, arithmetic, channels, history,
                        schedule.getRows(), operands.getStorageType());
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

void ThreadEmitter::emitRows(RegisterWindow &window, const Sequence &rows,
                             int64_t row, Value mask) {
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
