//===- DecodeInMemory.cpp - One token, and a wide state -------------------===//

#include "../ResultPipeline.h"
#include "../SlotInMemory.h"
#include "Strategies.h"

using namespace ccv;
using namespace mlir;

namespace {

/// Reads the history where it lies, a chunk of taps at a time, and then moves
/// it.
class ChunkEmitter {
public:
  ChunkEmitter(WorkItem &item, const Sequence &sequence)
      : item(item), plan(item.plan), b(item.b), sequence(sequence),
        slot(item, sequence), taps(plan.arithmetic.taps), chunk(plan.chunkRows),
        split((taps - 1) / chunk * chunk) {}

  void emit() {
    if (split == 0)
      finish([&](Span inBlock) { return loadBias(inBlock); });
    else if (plan.decodesByRows)
      emitByRows();
    else
      emitByTiles();
    slot.advance();
  }

private:
  /// Each chunk runs along all channels, whose sums wait on the stack.
  void emitByRows() {
    Value all = item.tiles.allocate(
        {1, plan.schedule.getChannelBlock() + plan.lanes}, b.getF32Type());
    auto getSums = [&](Span inBlock) {
      return getSlice(b, all, {{0, 1}, item.toOwnColumns(inBlock)});
    };
    item.forEachSpan(plan.lanes,
                     [&](Span inBlock) { start(inBlock, getSums(inBlock)); });
    buildFor(b, 0, split, chunk, [&](Index tap) {
      item.forEachSpan(plan.lanes, [&](Span inBlock) {
        addChunk(tap, inBlock, loadWeights(tap, chunk, inBlock),
                 getSums(inBlock));
      });
    });
    finish(getSums);
  }

  /// Each tile runs through all chunks, with its sums in registers.
  void emitByTiles() {
    Value packs = item.paysToPack();
    buildIf(b, packs, [&] { item.packCoefficients(); });
    finish([&](Span inBlock) {
      Value sums = item.tiles.allocate({1, plan.lanes}, b.getF32Type());
      start(inBlock, sums);
      auto addChunks = [&](bool arePacked) {
        buildFor(b, 0, split, chunk, [&](Index tap) {
          Value weights =
              arePacked ? item.getPackedWeights({tap, chunk},
                                                item.toPackedColumns(inBlock))
                        : loadWeights(tap, chunk, inBlock);
          addChunk(tap, inBlock, weights, sums);
        });
      };
      buildIf(b, packs, [&] { addChunks(true); }, [&] { addChunks(false); });
      return sums;
    });
  }

  void start(Span inBlock, Value sums) {
    if (Value bias = loadBias(inBlock))
      buildWidenTile(b, plan.arithmetic, bias, sums);
    else
      buildZeroFill(b, sums);
  }

  /// `sumChunks` returns a tile's sums of the taps before `split`.
  void finish(function_ref<Value(Span)> sumChunks) {
    bool hasLongRows = plan.decodesByRows || !plan.hasColumns();
    ResultPipeline pipeline(item, {sequence, {0, 1}, {0, plan.lanes}},
                            hasLongRows ? plan.schedule.getDecodeLag() + 1 : 1);
    pipeline.pushRow({0, 1}, plan.lanes, [&](Span inBlock, Value sums) {
      addLastTaps(inBlock, sumChunks(inBlock), sums);
    });
    pipeline.drain();
  }

  Value loadBias(Span inBlock) {
    Value bias = item.operands.getBias(item.toChannels(inBlock));
    return bias ? item.widen(bias) : bias;
  }

  Value loadWeights(Index first, int64_t count, Span inBlock) {
    return item.widen(
        item.operands.getWeights({first, count}, item.toChannels(inBlock)));
  }

  Value loadOld(Index firstTap, int64_t count, Span inBlock) {
    return item.widen(slot.loadHistory(firstTap * plan.dilation - plan.history,
                                       count, inBlock));
  }

  Value getRow(Value tile, Index row) {
    return getSlice(b, tile, {{row, 1}, {0, plan.lanes}});
  }

  void addChunk(Index first, Span inBlock, Value weights, Value sums) {
    Value samples = loadOld(first, chunk, inBlock);
    buildAddTaps(
        b, plan.arithmetic, chunk,
        [&](Index tap) { return getRow(weights, tap); },
        [&](Index tap) { return getRow(samples, tap); }, sums, sums,
        item.loadDeltas({sequence, {0, 1}, item.toChannels(inBlock)})
            .dropTaps(first));
  }

  /// These are under a chunk of old samples, and the token. It loads whole
  /// chunks all the same, since those transpose best.
  void addLastTaps(Span inBlock, Value start, Value sums) {
    int64_t firstWeight = std::max<int64_t>(taps - chunk, 0);
    int64_t firstOld = std::max<int64_t>(taps - 1 - chunk, 0);
    Value weights = loadWeights(firstWeight, taps - firstWeight, inBlock);
    Value old = loadOld(firstOld, taps - 1 - firstOld, inBlock);
    Results results{sequence, {0, 1}, item.toChannels(inBlock)};
    Value token = item.widen(
        item.tiles.loadSamples({sequence, results.tokens}, results.channels));
    buildAddTaps(
        b, plan.arithmetic, taps - split,
        [&](Index tap) { return getRow(weights, tap + (split - firstWeight)); },
        [&](Index tap) {
          return (tap + split).getConstant() == taps - 1
                     ? token
                     : getRow(old, tap + (split - firstOld));
        },
        start, sums, item.loadDeltas(results).dropTaps(split));
  }

  WorkItem &item;
  const Plan &plan;
  LocBuilder &b;
  const Sequence &sequence;
  SlotInMemory slot;
  int64_t taps, chunk;
  /// The taps before this one are whole chunks of old samples.
  int64_t split;
};

} // namespace

void ccv::emitDecodeInMemory(WorkItem &item, const Piece &piece) {
  Sequence sequence = piece.sequence;
  sequence.length = 1;
  sequence.readsState = getBool(item.b, true);
  ChunkEmitter(item, sequence).emit();
}
