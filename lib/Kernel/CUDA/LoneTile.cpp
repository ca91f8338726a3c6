//===- LoneTile.cpp - A tile that a thread has to itself ------------------===//

#include "LoneTile.h"

#include "ccv/Kernel/CUDA/Schedule.h"
#include "ccv/Kernel/TileEmitter.h"

using namespace ccv;
using namespace mlir;

namespace {

class LoneTileEmitter {
public:
  LoneTileEmitter(LocBuilder &b, Block *entry, CUDAScheduleAttr schedule,
                  const KernelOperands &operands, Span channels)
      : b(b), entry(entry), op(operands.getOp()), schedule(schedule),
        operands(operands), channels(channels),
        headLength(getGeometry(op, schedule).headLength),
        arithmetic(op, /*unrollTaps=*/schedule.getWindow(), /*fma=*/true,
                   SiLUForm::Approximate),
        tiles(b, entry, operands, arithmetic) {}

  void emit(Tile tile) {
    auto clear = [&] {
      buildFor(b, tile.begin, tile.begin + tile.length, 1,
               [&](Index row) { emitTail(row); });
    };
    buildIf(
        b,
        op.getKind() == OpKind::Pooled
            ? isLess(b, 0, operands.getNumSequences())
            : getBool(b, true),
        [&] { emitInBatch(tile); }, clear);
  }

private:
  Sequence findSequence(Index row) {
    return operands.loadSequence(operands.findSequence(row));
  }

  void emitInBatch(Tile tile) {
    auto emitRows = [&] {
      buildFor(b, tile.begin, tile.begin + tile.length, 1,
               [&](Index row) { emitRow(row); });
    };
    if (!schedule.getWindow()) {
      emitRows();
      return;
    }
    Sequence sequence = findSequence(tile.begin);
    Index token = tile.begin - sequence.start;
    int64_t rows = schedule.getRows();
    Value isInside = allOf(b, {isAtMost(b, 0, token),
                               isAtMost(b, token, sequence.length - rows),
                               negate(b, sequence.isPadding)});
    buildIf(
        b, allOf(b, {isInside, isAtMost(b, headLength, token)}),
        [&] { emitWhole(sequence, token); },
        [&] {
          Value isHead =
              allOf(b, {isInside, isAtMost(b, token, headLength - rows)});
          buildIf(b, negate(b, isHead), emitRows);
        });
  }

  void emitWhole(const Sequence &sequence, Index token) {
    int64_t rows = schedule.getRows(), word = operands.getColumnWord();
    bool hasWords = op.hasAdjacentTokens(Operand::Input) && rows % word == 0;
    // The head is whole words too, so these exist.
    int64_t past = llvm::alignTo(op.getHistorySize(), hasWords ? word : 1);
    KernelOperands cut = operands.cutTo(sequence, {token - past, past + rows});
    buildIf(
        b, hasWords ? cut.buildAreColumnsAligned() : getBool(b, false),
        [&] { emitCut(cut.assumeAlignedColumns(), past); },
        [&] { emitCut(cut, past); });
  }

  /// `cut` has the tile's rows, after `past` earlier ones.
  void emitCut(const KernelOperands &cut, int64_t past) {
    TileEmitter fromCut(b, entry, cut, arithmetic);
    int64_t rows = schedule.getRows();
    Sequence sequence{/*index=*/0, /*start=*/past, rows};
    auto widen = [&](Value tile) {
      return tile ? buildWidenTile(b, arithmetic, tile,
                                   tiles.allocateLike(tile, b.getF32Type()))
                  : tile;
    };
    Value samples =
        widen(fromCut.loadSamples({sequence, {-past, past + rows}}, channels));
    Value weights = widen(cut.getWeights({0, arithmetic.taps}, channels));
    Value bias = widen(cut.getBias(channels));

    Span all(0, channels.size);
    auto getWeights = [&](Index tap) {
      return getSlice(b, weights, {tap, all});
    };
    auto getSamples = [&](Index tap) {
      Index first = tap * op.getDilation() + (past - op.getHistorySize());
      return getSlice(b, samples, {{first, rows}, all});
    };
    Results results{sequence, {0, rows}, channels};
    fromCut.storeResults(results, [&](Value output) {
      buildConvTile(b, arithmetic,
                    {TapRun{arithmetic.taps, getSamples}, getWeights, bias,
                     /*getScratch=*/nullptr, output, /*stopAtSums=*/false,
                     fromCut.loadDeltas(results)});
    });
  }

  /// Each tap reads memory.
  void emitRow(Index row) {
    Sequence sequence = findSequence(row);
    Index token = row - sequence.start;
    Value isInside =
        allOf(b, {isAtMost(b, 0, token), isLess(b, token, sequence.length)});
    sequence.start = sequence.start.widen();
    Results results{sequence, {token, 1}, channels};
    auto emitPadding = [&] {
      // A replayed graph may have no later call to report the fault.
      buildIf(
          b, sequence.isBroken ? sequence.isBroken : getBool(b, false),
          [&] { tiles.storeNaN(results); },
          [&] { tiles.storePadding(results); });
    };
    auto emitBody = [&] {
      auto weights = [&](Index tap) {
        return operands.getWeights(tap, channels);
      };
      buildIf(b, isAtMost(b, headLength, token), [&] {
        tiles.emitBody(sequence, results.tokens,
                       {channels, weights, operands.getBias(channels)});
      });
    };
    buildIf(
        b, isInside,
        [&] { buildIf(b, sequence.isPadding, emitPadding, emitBody); },
        [&] { emitTail(row); });
  }

  /// For a row past the last sequence, which only a pool's offsets can leave.
  void emitTail(Index row) {
    if (op.getKind() == OpKind::Pooled && !op.isStacked())
      tiles.storePadding({{/*index=*/0, row, /*length=*/1}, {0, 1}, channels});
  }

  LocBuilder &b;
  Block *entry;
  StatefulOp op;
  CUDAScheduleAttr schedule;
  const KernelOperands &operands;
  Span channels;
  int64_t headLength;
  Arithmetic arithmetic;
  TileEmitter tiles;
};

} // namespace

void ccv::emitLoneTile(LocBuilder &b, Block *entry, CUDAScheduleAttr schedule,
                       const KernelOperands &operands, Tile tile,
                       Span channels) {
  LoneTileEmitter(b, entry, schedule, operands, channels).emit(tile);
}
