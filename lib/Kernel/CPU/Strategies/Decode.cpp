//===- Decode.cpp - One token, in one visit to its state ------------------===//

#include "../FlatState.h"
#include "../ResultPipeline.h"
#include "../Streaming.h"
#include "Strategies.h"

using namespace ccv;
using namespace mlir;

/// Whether a lone token and narrow tiles are worth their time to compile.
static bool hasVariants(WorkItem &item) {
  return item.plan.windowWidth <= item.plan.schedule.getVariantWidth();
}

namespace {

/// Keeps a tile of the state in registers while its token passes.
class DecodeEmitter {
public:
  DecodeEmitter(WorkItem &item, const Sequence &sequence)
      : item(item), b(item.b), sequence(sequence), lanes(item.plan.lanes),
        width(item.plan.windowWidth), slot(b, item.operands, sequence),
        slides(canSlide()), written(findWrittenPlaces()),
        pipeline(item, {sequence, {0, 1}, {0, lanes}},
                 item.plan.isNarrow ? 1
                                    : item.plan.schedule.getDecodeLag() + 1) {}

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
    buildIf(b, hasVariants(item) ? item.paysToPack() : getBool(b, true),
            emitPacked, [&] { emitLoop(Mode::Unpacked); });
    pipeline.drain();
  }

private:
  enum class Mode : uint8_t { Packed, Streamed, Unpacked };

  /// One tile of such a state fills the registers.
  bool hasWideState() const {
    return width >= item.plan.schedule.getFlatWidth();
  }

  /// Seen from its cursor, a slot of drafts shifts like any other.
  bool canSlide() const {
    return item.op.getLayoutKind() == StateLayout::Draft &&
           item.plan.hasWholeSlot && hasWideState() && !item.plan.isMasked &&
           isFlat(item.operands.getOldState(sequence, {0, width}, {0, lanes}));
  }

  /// A narrow slot is quicker to write whole than in part.
  Span findWrittenPlaces() const {
    if (!item.op.hasCursor() || slides ||
        (item.plan.hasWholeSlot && !hasWideState()))
      return {0, width};
    return slot.wraps() ? Span(slot.locateNew(0), 1)
                        : Span(0, item.plan.history);
  }

  /// Returns the staged row of a token up to 0.
  Index locate(Index token) {
    Index old = slides ? token + item.plan.history
                       : item.locateInWindow(sequence, token);
    return select(b, isLess(b, token, 0), old, width);
  }

  void emitLoop(Mode mode) {
    auto emit = [&](Span inBlock) {
      pipeline.push(0, inBlock,
                    [&](Value sums) { emitTile(inBlock, mode, sums); });
    };
    // The new state may be the old one.
    auto locateUpdated = [&](Span inBlock) {
      SmallVector<Value> tiles = item.tiles.locateUpdated(
          {sequence, {0, 1}, item.toChannels(inBlock)});
      tiles.push_back(getNewState(inBlock.begin));
      return tiles;
    };
    auto drain = [&] {
      if (item.tiles.mayReadOutput())
        pipeline.drain();
    };
    // Only whole tiles are streamed.
    Tail tail = mode == Mode::Streamed ? Tail::InPlace : item.plan.getTail();
    coverRange(b, item.tiles, 0, item.numChannels, lanes, tail, emit,
               {locateUpdated, drain});
  }

  void emitTile(Span inBlock, Mode mode, Value sums) {
    Value updated = getNewState(inBlock.begin);
    Span channels = item.toChannels(inBlock);
    // It has the rows of a window, and then one for the token.
    Value staged = item.tiles.allocate({width + 1, lanes},
                                       item.operands.getStateStorageType());
    auto loadOld = [&](Index place, int64_t row, int64_t count) {
      Value old = item.operands.getOldState(sequence, {place, count}, channels);
      if (slides)
        old = slideFlat(b, item.tiles, old, slot.locateOld(-item.plan.history),
                        isEqual(b, inBlock.begin + lanes, item.numChannels));
      buildCopy(b, old, getRows(staged, row, count));
      return old;
    };
    Value old;
    if (item.plan.hasWholeSlot)
      old = loadOld(0, 0, width);
    else
      for (int64_t row : llvm::seq(width))
        loadOld(slot.locateOld(row - width), row, 1);
    item.tiles.copySamples({sequence, {0, 1}}, channels,
                           getRows(staged, width, 1));
    sumTaps(staged, inBlock, mode, sums);
    if (slides)
      shiftFlat(b, old, spillToken(staged, inBlock), item.plan.history,
                item.operands.getOldState(sequence, {0, width}, channels),
                updated);
    else if (item.op.hasCursor())
      storeAtCursor(staged, updated);
    else
      storeShifted(staged, old, inBlock, updated, mode == Mode::Streamed);
  }

  void storeShifted(Value staged, Value old, Span inBlock, Value updated,
                    bool streams) {
    bool areFlat = !item.plan.isMasked && isFlat(old) && isFlat(updated);
    if (areFlat && hasWideState())
      shiftFlat(b, old, spillToken(staged, inBlock), width, /*kept=*/nullptr,
                updated);
    else if (areFlat && item.op.getStateType().isF32())
      mergeFlat(b, old, getRows(staged, width, 1), updated, streams);
    else
      buildCopy(b, getRows(staged, 1, width),
                streams ? markStreamed(updated) : updated);
  }

  void storeAtCursor(Value staged, Value updated) {
    Value rows = item.tiles.allocateLike(updated);
    int64_t count = *written.size.getConstant();
    for (int64_t row : llvm::seq(count)) {
      Index place = written.begin + row;
      Index token = slot.wraps() && count == 1 ? 0 : slot.findWritten(place);
      Index source = select(b, isAtMost(b, token, 0), locate(token), place);
      buildCopy(b, getRows(staged, source, 1), getRows(rows, row, 1));
    }
    buildCopy(b, rows, updated);
  }

  Value getNewState(Index at) {
    return item.operands.getNewState(sequence, written,
                                     item.toChannels({at, lanes}));
  }

  Value getRows(Value tile, Index first, int64_t count) {
    return getSlice(b, tile, {{first, count}, {0, lanes}});
  }

  /// Indexed by channel, it stays in memory, from where the integer units can
  /// move each element.
  Value spillToken(Value staged, Span inBlock) {
    int64_t most = item.plan.isNarrow ? 2 * item.plan.schedule.getLanes()
                                      : item.plan.schedule.getChannelBlock();
    if (!spilled)
      spilled = item.tiles.allocate({1, most + lanes},
                                    item.operands.getStateStorageType());
    return buildCopy(b, getRows(staged, width, 1),
                     getSlice(b, spilled, {{0, 1}, inBlock}));
  }

  Value widen(Value tile) {
    Value widened = item.tiles.allocateLike(tile, b.getF32Type());
    item.widen(tile, widened);
    return widened;
  }

  void sumTaps(Value staged, Span inBlock, Mode mode, Value sums) {
    const Arithmetic &arithmetic = item.plan.arithmetic;
    Span channels = item.toChannels(inBlock);
    auto samples = [&](Index tap) {
      return widen(getRows(
          staged, locate(tap * item.plan.dilation - item.plan.history), 1));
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
                   /*getScratch=*/nullptr, sums, /*stopAtSums=*/true,
                   item.loadDynamic({sequence, {0, 1}, channels})});
  }

  WorkItem &item;
  LocBuilder &b;
  const Sequence &sequence;
  int64_t lanes, width;
  SlotMap slot;
  bool slides;
  Span written;
  ResultPipeline pipeline;
  Value spilled;
};

} // namespace

Value ccv::canDecode(WorkItem &item, const Sequence &sequence) {
  LocBuilder &b = item.b;
  CPUScheduleAttr schedule = item.plan.schedule;
  if (item.plan.history == 0 || !schedule.getUnrollTaps() ||
      (item.plan.isNarrow && !hasVariants(item)) ||
      item.plan.windowWidth > schedule.getDecodeWidth())
    return getBool(b, false);

  return allOf(b, {isEqual(b, sequence.length, 1), sequence.readsState,
                   sequence.writesState});
}

void ccv::emitDecode(WorkItem &item, const Piece &piece) {
  buildIf(item.b, piece.isOwner,
          [&] { DecodeEmitter(item, piece.sequence).emit(); });
}
