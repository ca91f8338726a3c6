//===- Decode.cpp - One token, in one visit to its state ------------------===//

#include "../FlatState.h"
#include "../ResultPipeline.h"
#include "../Streaming.h"
#include "Strategies.h"

using namespace ccv;
using namespace mlir;

namespace {

/// Keeps a tile of the state in registers while its token passes.
class DecodeEmitter {
public:
  DecodeEmitter(WorkItem &item, const Sequence &sequence)
      : item(item), b(item.b), sequence(sequence), lanes(item.lanes),
        width(*item.op.getStateWidth()),
        pipeline(item, {sequence, {0, 1}, {0, lanes}},
                 item.isNarrow ? 1 : item.schedule.getDecodeLag() + 1) {}

  void emit() {
    auto emitPacked = [&] {
      item.packCoefficients();
      if (hasWideState())
        emitLoop(Mode::Packed);
      else
        withStateStreamed(item, [&](bool streams) {
          emitLoop(streams ? Mode::Streamed : Mode::Packed);
        });
    };
    buildIf(b, item.paysToPack(), emitPacked,
            [&] { emitLoop(Mode::Unpacked); });
    pipeline.drain();
  }

private:
  enum class Mode : uint8_t { Packed, Streamed, Unpacked };

  /// One tile of such a state fills the registers.
  bool hasWideState() const { return width >= item.schedule.getFlatWidth(); }

  void emitLoop(Mode mode) {
    forEachTile([&](Span inBlock) {
      pipeline.push(0, inBlock,
                    [&](Value sums) { emitTile(inBlock, mode, sums); });
    });
  }

  void emitTile(Span inBlock, Mode mode, Value sums) {
    Span channels = item.toChannels(inBlock);
    // It has a row for each sample of the state, and then one for the token.
    Value staged =
        item.tiles.allocate({width + 1, lanes}, item.operands.getStorageType());
    Value old = item.operands.getOldState(sequence, {0, width}, channels);
    buildCopy(b, old, getRows(staged, 0, width));
    buildCopy(b, item.tiles.loadSamples({sequence, {0, 1}}, channels),
              getRows(staged, width, 1));
    sumTaps(staged, inBlock, mode, sums);

    Value updated = item.operands.getNewState(sequence, {0, width}, channels);
    bool streams = mode == Mode::Streamed;
    bool areFlat = !item.isMasked && isFlat(old) && isFlat(updated);
    if (areFlat && hasWideState())
      shiftFlat(b, item.tiles, old, spillToken(staged, inBlock), updated);
    else if (areFlat && item.arithmetic.dataType.isF32())
      mergeFlat(b, old, getRows(staged, width, 1), updated, streams);
    else
      buildCopy(b, getRows(staged, 1, width),
                streams ? markStreamed(updated) : updated);
  }

  /// A last tile that overlaps the one before it goes first, and what it does
  /// to that one's state is undone, since the state may be updated in place.
  void forEachTile(WorkItem::SpanFn emit) {
    Index end = item.numChannels;
    if (item.isMasked) {
      item.forEachSpan(0, end, lanes, emit);
      return;
    }
    Index split = roundDown(end, lanes);
    // It is a first run of the same loop, which halves the code.
    buildFor(b, select(b, isLess(b, split, end), 0, 1), 2, 1, [&](Index run) {
      Value isLast = isEqual(b, run, 0);
      keepState({split - lanes, lanes}, isLast, [&] {
        buildFor(b, select(b, isLast, end - lanes, 0),
                 select(b, isLast, end, split), lanes,
                 [&](Index at) { emit({at, lanes}); });
      });
    });
  }

  void keepState(Span inBlock, Value condition, function_ref<void()> emit) {
    Value state = item.operands.getNewState(sequence, {0, width},
                                            item.toChannels(inBlock));
    item.tiles.keep(isFlat(state) ? viewFlat(b, state) : state, condition,
                    emit);
  }

  Value getRows(Value tile, Index first, int64_t count) {
    return getSlice(b, tile, {{first, count}, {0, lanes}});
  }

  /// Indexed by channel, it stays in memory, from where the integer units can
  /// move each element.
  Value spillToken(Value staged, Span inBlock) {
    if (!spilled)
      spilled =
          item.tiles.allocate({1, item.schedule.getChannelBlock() + lanes},
                              item.operands.getStorageType());
    return buildCopy(b, getRows(staged, width, 1),
                     getSlice(b, spilled, {{0, 1}, inBlock}));
  }

  Value widen(Value tile) {
    Value widened = item.tiles.allocateLike(tile, b.getF32Type());
    item.widen(tile, widened);
    return widened;
  }

  void sumTaps(Value staged, Span inBlock, Mode mode, Value sums) {
    const Arithmetic &arithmetic = item.arithmetic;
    Span channels = item.toChannels(inBlock);
    auto samples = [&](Index tap) {
      return widen(
          getRows(staged, tap * item.dilation + (width - item.history), 1));
    };

    Span columns = item.toPackedColumns(inBlock);
    Value unpacked, bias = item.getPackedBias(columns);
    if (mode == Mode::Unpacked) {
      unpacked =
          widen(item.operands.getWeights({0, arithmetic.taps}, channels));
      bias = bias ? widen(item.operands.getBias(channels)) : bias;
    }
    auto weights = [&](Index tap) {
      return unpacked ? getSlice(b, unpacked, {tap, {0, lanes}})
                      : item.getPackedWeights(tap, columns);
    };
    buildConvTile(b, arithmetic,
                  {TapRun{arithmetic.taps, samples}, weights, bias,
                   /*getScratch=*/nullptr, sums, /*stopAtSums=*/true});
  }

  WorkItem &item;
  LocBuilder &b;
  const Sequence &sequence;
  int64_t lanes, width;
  ResultPipeline pipeline;
  Value spilled;
};

} // namespace

Value ccv::canDecode(WorkItem &item, const Sequence &sequence) {
  LocBuilder &b = item.b;
  CPUScheduleAttr schedule = item.schedule;
  if (item.history == 0 || !schedule.getUnrollTaps() ||
      *item.op.getStateWidth() > schedule.getDecodeWidth())
    return getBool(b, false);

  Value isDecode = allOf(b, {isEqual(b, sequence.length, 1),
                             sequence.readsState, sequence.writesState});
  // A tile that overlaps would add a residual in place twice.
  if (item.tiles.mayReadOutput() && !item.isMasked)
    return allOf(b, {isDecode, isEqual(b, item.numChannels % item.lanes, 0)});
  return isDecode;
}

void ccv::emitDecode(WorkItem &item, const Piece &piece) {
  buildIf(item.b, piece.isOwner,
          [&] { DecodeEmitter(item, piece.sequence).emit(); });
}
