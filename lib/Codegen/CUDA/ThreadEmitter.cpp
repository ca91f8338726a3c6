//===- ThreadEmitter.cpp - One GPU thread's share of a call ---------------===//

#include "ThreadEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace ccv;
using namespace mlir;

ThreadEmitter::ThreadEmitter(LocBuilder &b, Block *entry, VarlenCausalConvOp op,
                             CUDAScheduleAttr schedule,
                             const KernelOperands &operands, Span channels)
    : b(b), op(op), schedule(schedule), operands(operands), channels(channels),
      lanes(*channels.size.getConstant()), history(op.getHistorySize()),
      arithmetic{op.getNumTaps(),
                 op.getActivationKind(),
                 op.getInput().getType().getElementType(),
                 /*unrollTaps=*/schedule.getWindow(),
                 /*fma=*/true,
                 SiLUForm::Approximate},
      tiles(b, entry, op, operands, arithmetic) {}

void ThreadEmitter::emit(Index tile) {
  if (schedule.getWindow())
    emitInWindow(tile);
  else
    emitInMemory(tile);
}

/// Every index into the scratch is a constant, so all of it is registers.
void ThreadEmitter::emitInWindow(Index tile) {
  window = tiles.allocate({history + schedule.getRows(), lanes},
                          operands.getStorageType());
  getPositions(schedule).forEachShare(
      b, operands, tile, [&](const SequenceShare &share) { emitShare(share); });
}

void ThreadEmitter::emitShare(const SequenceShare &share) {
  const Sequence &sequence = share.sequence;
  int64_t rows = schedule.getRows();
  // The owner takes the head, even past its tile. A whole pass costs it little
  // more, and keeps a short sequence in one piece.
  int64_t head = std::max(history, rows);
  Index begin = select(b, share.isOwner, 0, max(share.begin, head));
  Index end = select(b, share.isOwner,
                     max(share.end, min(sequence.length, head)), share.end);
  auto getState = [&] { return getWindow({0, history}); };

  Value hasWork = arith::OrIOp::create(b, share.isOwner, isLess(b, begin, end));
  buildIf(b, hasWork, [&] {
    if (history > 0)
      buildIf(
          b, share.isOwner,
          [&] {
            Value from = operands.getOldState(sequence, {0, history}, channels);
            buildCopy(b, from, getState());
          },
          [&] { loadTokens(sequence, begin - history, history, 0); });

    Index split = begin + roundDown(end - begin, rows);
    buildFor(b, begin, split, rows,
             [&](Index token) { emitPass(sequence, token, rows); });
    if (rows > 1)
      buildFor(b, split, end, 1,
               [&](Index token) { emitPass(sequence, token, 1); });

    buildIf(b, share.isOwner, [&] {
      if (history > 0) {
        buildIf(b, isLess(b, end, sequence.length), [&] {
          loadTokens(sequence, sequence.length - history, history, 0);
        });
        Value from = getState();
        buildCopy(b, from,
                  operands.getNewState(sequence, {0, history}, channels));
      }
      emitCapture(sequence);
    });
  });
}

/// Issues all the loads first, so that they are in flight together.
void ThreadEmitter::emitPass(const Sequence &sequence, Index first,
                             int64_t count) {
  loadTokens(sequence, first, count, history);
  // The coefficients come from the cache on each pass. Outside the loop, LLVM
  // would widen them all to f32, and they would take twice the registers.
  Value weights = stage(operands.getWeights({0, arithmetic.taps}, channels));
  Value bias = op.getBias() ? stage(operands.getBias(channels)) : Value();
  Value results = tiles.allocate({count, lanes}, operands.getStorageType());

  // One register's channels at a time, so that few values are ever widened.
  int64_t width = std::min<int64_t>(
      lanes, 32 / operands.getStorageType().getIntOrFloatBitWidth());
  for (int64_t lane = 0; lane < lanes; lane += width) {
    Span word(lane, width);
    auto getWeights = [&](Index tap) {
      return getSlice(b, weights, {tap, word});
    };
    auto getSamples = [&](Index tap) {
      return getSlice(b, window, {{tap * op.getDilation(), count}, word});
    };
    Value wordBias = bias ? getSlice(b, bias, word) : Value();
    buildConvTile(b, arithmetic,
                  {TapRun{arithmetic.taps, getSamples}, getWeights, wordBias,
                   /*getScratch=*/nullptr,
                   getSlice(b, results, {{0, count}, word})});
  }
  buildCopy(b, results, operands.getOutput(sequence, {first, count}, channels));

  for (int64_t row : llvm::seq(history)) {
    Value from = getWindow({row + count, 1});
    buildCopy(b, from, getWindow({row, 1}));
  }
}

void ThreadEmitter::loadTokens(const Sequence &sequence, Index first,
                               int64_t count, int64_t row) {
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

/// For taps or a history too many for registers: each tap reads memory.
void ThreadEmitter::emitInMemory(Index tile) {
  auto weights = [&](Index tap) { return operands.getWeights(tap, channels); };
  ChannelTile channelTile{channels, weights, operands.getBias(channels)};
  getPositions(schedule).forEachShare(
      b, operands, tile, [&](const SequenceShare &share) {
        buildIf(b, share.isOwner, [&] {
          if (history > 0)
            tiles.emitHeadInMemory(share.sequence, channelTile);
          emitCapture(share.sequence);
        });
        buildFor(b, max(share.begin, history), share.end, 1, [&](Index token) {
          tiles.emitBody(share.sequence, {token, 1}, channelTile);
        });
      });
}

void ThreadEmitter::emitCapture(const Sequence &sequence) {
  if (!op.capturesTokens())
    return;
  Index count = operands.loadCaptureCount(sequence);
  buildFor(b, 0, op.getStateUpdateCapacity(), 1, [&](Index token) {
    tiles.emitCapture(sequence, token, count, channels);
  });
}
