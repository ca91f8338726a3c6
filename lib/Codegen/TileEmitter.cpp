//===- TileEmitter.cpp - The steps of a tuned kernel ----------------------===//

#include "ccv/Codegen/TileEmitter.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace ccv;
using namespace mlir;

static int64_t getConstantSize(Span span) {
  std::optional<int64_t> size = span.size.getConstant();
  assert(size && "a register tile has a static shape");
  return *size;
}

static Span shift(Span span, Index distance) {
  span.begin = span.begin + distance;
  return span;
}

TileEmitter::TileEmitter(LocBuilder &b, Block *scratchBlock,
                         VarlenCausalConvOp op, const KernelOperands &operands,
                         const Arithmetic &arithmetic)
    : b(b), scratchBlock(scratchBlock), operands(operands),
      arithmetic(arithmetic), dilation(op.getDilation()),
      history(op.getHistorySize()) {}

Value TileEmitter::allocate(ArrayRef<int64_t> shape, Type elementType) {
  constexpr int64_t cacheLineBytes = 64;
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(scratchBlock);
  return memref::AllocaOp::create(b, MemRefType::get(shape, elementType),
                                  b.getI64IntegerAttr(cacheLineBytes));
}

void TileEmitter::forEachRowChunk(int64_t rows, function_ref<void(Span)> emit) {
  int64_t chunk = std::min<int64_t>(rows, 4);
  buildFor(b, 0, rows, chunk,
           [&](Index row) { emit({min(row, rows - chunk), chunk}); });
}

void TileEmitter::emitOutput(const Sequence &sequence, Span tokens,
                             const ChannelTile &tile, ArrayRef<TapRun> runs) {
  auto getScratch = [&] {
    return allocate({getConstantSize(tokens), getConstantSize(tile.channels)},
                    b.getF32Type());
  };
  bool isDeferred = static_cast<bool>(tile.deferredSums);
  Value output = isDeferred
                     ? tile.deferredSums
                     : operands.getOutput(sequence, tokens, tile.channels);
  buildConvTile(
      b, arithmetic,
      {runs, tile.weights, tile.bias, getScratch, output, isDeferred});
}

void TileEmitter::emitBody(const Sequence &sequence, Span tokens,
                           const ChannelTile &tile) {
  auto samples = [&](Index tap) {
    return operands.getInput(sequence, shift(tokens, tap * dilation - history),
                             tile.channels);
  };
  emitOutput(sequence, tokens, tile, TapRun{arithmetic.taps, samples});
}

void TileEmitter::emitHeadInWindow(const Sequence &sequence,
                                   const ChannelTile &tile) {
  Span channels = tile.channels;
  int64_t lanes = getConstantSize(channels);
  Value window = allocate({2 * history, lanes}, operands.getStorageType());
  auto getWindow = [&](Span rows) {
    return getSlice(b, window, {rows, {0, lanes}});
  };
  auto stageToken = [&](Index token, Index row) {
    Value from = operands.getInput(sequence, {token, 1}, channels);
    buildCopy(b, from, getWindow({row, 1}));
  };

  forEachRowChunk(history, [&](Span rows) {
    Value from = operands.getOldState(sequence, rows, channels);
    buildCopy(b, from, getWindow(rows));
  });

  Index headLength = min(sequence.length, history);
  buildFor(b, 0, headLength, 1, [&](Index token) {
    stageToken(token, token + history);
    auto samples = [&](Index tap) {
      return getWindow({token + tap * dilation, 1});
    };
    emitOutput(sequence, {token, 1}, tile, TapRun{arithmetic.taps, samples});
  });

  // The new state is the P rows from `headLength` on. A longer sequence ends on
  // other tokens than its head does.
  buildIf(b, isLess(b, history, sequence.length), [&] {
    buildFor(b, 0, history, 1, [&](Index row) {
      stageToken(sequence.length - history + row, row + history);
    });
  });
  forEachRowChunk(history, [&](Span rows) {
    Value from = getWindow(shift(rows, headLength));
    buildCopy(b, from, operands.getNewState(sequence, rows, channels));
  });
}

void TileEmitter::emitHeadInMemory(const Sequence &sequence,
                                   const ChannelTile &tile) {
  // Both take an index into the history followed by the tokens.
  auto getOldSample = [&](Index position) {
    return operands.getOldState(sequence, {position, 1}, tile.channels);
  };
  auto getNewSample = [&](Index position) {
    return operands.getInput(sequence, {position - history, 1}, tile.channels);
  };

  Index headLength = min(sequence.length, history);
  buildFor(b, 0, headLength, 1, [&](Index token) {
    auto oldSamples = [&](Index tap) {
      return getOldSample(token + tap * dilation);
    };
    auto newSamples = [&](Index tap) {
      return getNewSample(token + tap * dilation);
    };
    emitOutput(sequence, {token, 1}, tile,
               {TapRun{ceilDiv(history - token, dilation), oldSamples},
                TapRun{arithmetic.taps, newSamples}});
  });

  // In ascending order, a sample is read before its place is written.
  auto writeState = [&](Index begin, Index end, auto getSample) {
    buildFor(b, begin, end, 1, [&](Index row) {
      Value from = getSample(sequence.length + row);
      buildCopy(b, from,
                operands.getNewState(sequence, {row, 1}, tile.channels));
    });
  };
  Index numKept = history - headLength;
  writeState(0, numKept, getOldSample);
  writeState(numKept, history, getNewSample);
}

void TileEmitter::emitCapture(const Sequence &sequence, Index token,
                              Index count, Span channels) {
  Value to = operands.getCaptured(sequence, {token, 1}, channels);
  buildIf(
      b, isLess(b, token, count),
      [&] {
        buildCopy(b, operands.getInput(sequence, {token, 1}, channels), to);
      },
      [&] { buildZeroFill(b, to); });
}
