//===- ThreadEmitter.cpp - One GPU thread's share of a call ---------------===//

#include "ThreadEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace ccv;
using namespace mlir;

ThreadEmitter::ThreadEmitter(LocBuilder &b, Block *entry, StatefulOp op,
                             CUDAScheduleAttr schedule,
                             const KernelOperands &operands, Span channels)
    : b(b), op(op), schedule(schedule), operands(operands), channels(channels),
      lanes(*channels.size.getConstant()), history(op.getHistorySize()),
      arithmetic(op, /*unrollTaps=*/schedule.getWindow(), /*fma=*/true,
                 SiLUForm::Approximate),
      tiles(b, entry, operands, arithmetic) {
  if (!schedule.getWindow())
    return;
  // Every index into the window is a constant, so all of it is registers.
  width = *op.getStateWidth();
  window = tiles.allocate({width + schedule.getRows(), lanes},
                          operands.getStorageType());
}

void ThreadEmitter::emit(Index tile) {
  getPositions(schedule).forEachShare(
      b, operands, tile,
      [&](const SequenceShare &share) {
        window ? emitInWindow(share) : emitInMemory(share);
      },
      [&](const SequenceShare &share) { emitPadding(share); });
}

void ThreadEmitter::emitInWindow(const SequenceShare &share) {
  const Sequence &sequence = share.sequence;
  int64_t rows = schedule.getRows();
  // The owner takes the head, even past its tile. A whole pass costs it little
  // more, and keeps a short sequence in one piece.
  int64_t head = std::max(width, rows);
  Index begin = select(b, share.isOwner, 0, max(share.begin, head));
  Index end = select(b, share.isOwner,
                     max(share.end, min(sequence.length, head)), share.end);
  Span state(0, width);

  Value hasWork =
      b.createOrFold<arith::OrIOp>(share.isOwner, isLess(b, begin, end));
  buildIf(b, hasWork, [&] {
    if (width > 0)
      buildIf(
          b, share.isOwner,
          [&] {
            tiles.loadOldState(sequence, state, channels, getWindow(state));
          },
          [&] {
            loadTokens(sequence, begin - history, history, width - history);
          });

    Index split = begin + roundDown(end - begin, rows);
    buildFor(b, begin, split, rows,
             [&](Index token) { emitPass(sequence, token, rows); });
    if (rows > 1)
      buildFor(b, split, end, 1,
               [&](Index token) { emitPass(sequence, token, 1); });

    buildIf(b, share.isOwner, [&] {
      if (width > 0)
        buildIf(b, sequence.writesState, [&] {
          buildIf(b, isLess(b, end, sequence.length), [&] {
            loadTokens(sequence, sequence.length - width, width, 0);
          });
          Value from = getWindow(state);
          buildCopy(b, from, operands.getNewState(sequence, state, channels));
        });
      emitCapture(sequence);
    });
  });
}

/// Issues all the loads first, so that they are in flight together.
void ThreadEmitter::emitPass(const Sequence &sequence, Index first,
                             int64_t count) {
  loadTokens(sequence, first, count, width);
  if (op.hasOutput())
    emitOutputs(sequence, first, count);
  for (int64_t row : llvm::seq(width)) {
    Value from = getWindow({row + count, 1});
    buildCopy(b, from, getWindow({row, 1}));
  }
}

void ThreadEmitter::emitOutputs(const Sequence &sequence, Index first,
                                int64_t count) {
  // The coefficients come from the cache on each pass. Outside the loop, LLVM
  // would widen them all to f32, and they would take twice the registers.
  Value weights = stage(operands.getWeights({0, arithmetic.taps}, channels));
  Value bias =
      op.getArray(Operand::Bias) ? stage(operands.getBias(channels)) : Value();
  Value results = tiles.allocate({count, lanes}, operands.getStorageType());

  // One register's channels at a time, so that few values are ever widened.
  int64_t perWord = std::min<int64_t>(
      lanes, 32 / operands.getStorageType().getIntOrFloatBitWidth());
  for (int64_t lane = 0; lane < lanes; lane += perWord) {
    Span word(lane, perWord);
    auto getWeights = [&](Index tap) {
      return getSlice(b, weights, {tap, word});
    };
    auto getSamples = [&](Index tap) {
      return getSlice(
          b, window,
          {{tap * op.getDilation() + (width - history), count}, word});
    };
    Value wordBias = bias ? getSlice(b, bias, word) : Value();
    buildConvTile(b, arithmetic,
                  {TapRun{arithmetic.taps, getSamples}, getWeights, wordBias,
                   /*getScratch=*/nullptr,
                   getSlice(b, results, {{0, count}, word})});
  }
  buildCopy(b, results, operands.getOutput(sequence, {first, count}, channels));
}

void ThreadEmitter::loadTokens(const Sequence &sequence, Index first,
                               int64_t count, int64_t row) {
  if (count == 0)
    return;
  Value from = operands.getInput(sequence, {first, count}, channels);
  buildCopy(b, from, getWindow({row, count}));
}

Value ThreadEmitter::stage(Value tile) {
  auto type = cast<MemRefType>(tile.getType());
  return buildCopy(b, tile,
                   tiles.allocate(type.getShape(), type.getElementType()));
}

Value ThreadEmitter::getWindow(Span rows) {
  return getSlice(b, window, {rows, {0, lanes}});
}

/// For more taps or a wider state than registers hold: each tap reads memory.
void ThreadEmitter::emitInMemory(const SequenceShare &share) {
  auto weights = [&](Index tap) { return operands.getWeights(tap, channels); };
  ChannelTile tile{channels, weights, operands.getBias(channels)};
  buildIf(b, share.isOwner, [&] {
    if (operands.hasState())
      tiles.emitHeadInMemory(share.sequence, tile);
    emitCapture(share.sequence);
  });
  if (op.hasOutput())
    buildFor(b, max(share.begin, history), share.end, 1, [&](Index token) {
      tiles.emitBody(share.sequence, {token, 1}, tile);
    });
}

void ThreadEmitter::emitPadding(const SequenceShare &share) {
  buildIf(b, share.isOwner,
          [&] { emitCapture(share.sequence, /*isPadding=*/true); });
  if (op.hasOutput())
    buildFor(b, share.begin, share.end, 1, [&](Index token) {
      buildZeroFill(b,
                    operands.getOutput(share.sequence, {token, 1}, channels));
    });
}

void ThreadEmitter::emitCapture(const Sequence &sequence, bool isPadding) {
  if (!op.capturesTokens())
    return;
  Index count = isPadding ? 0 : operands.loadCaptureCount(sequence);
  buildFor(b, 0, operands.getCapacity(), 1, [&](Index token) {
    tiles.emitCapture(sequence, token, count, channels);
  });
}
