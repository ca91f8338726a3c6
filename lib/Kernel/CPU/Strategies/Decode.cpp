//===- Decode.cpp - One token, in one visit to its state ------------------===//

#include "../ResultPipeline.h"
#include "../StateMover.h"
#include "../Streaming.h"
#include "Strategies.h"

using namespace ccv;
using namespace mlir;

/// Whether a lone token and narrow tiles are worth their time to compile.
static bool hasExtraLoops(WorkItem &item) {
  return item.plan.windowWidth <= item.plan.schedule.getVariantWidth();
}

namespace {

/// Keeps a tile of the state in registers while its token passes.
class DecodeEmitter {
public:
  DecodeEmitter(WorkItem &item, const Sequence &sequence)
      : item(item), b(item.b), sequence(sequence), lanes(item.plan.lanes),
        state(item, sequence),
        pipeline(item, {sequence, {0, 1}, {0, lanes}},
                 item.plan.isNarrow ? 1
                                    : item.plan.schedule.getDecodeLag() + 1) {}

  void emit() {
    auto emitPacked = [&] {
      item.packCoefficients();
      if (state.isWide())
        emitLoop(Mode::Packed);
      else
        withStateStreamed(item, [&](bool streams) {
          emitLoop(streams ? Mode::Streamed : Mode::Packed);
        });
    };
    buildIf(b, hasExtraLoops(item) ? item.paysToPack() : getBool(b, true),
            emitPacked, [&] { emitLoop(Mode::Unpacked); });
    pipeline.drain();
  }

private:
  enum class Mode : uint8_t { Packed, Streamed, Unpacked };

  void emitLoop(Mode mode) {
    auto emit = [&](Span inBlock) {
      pipeline.push(0, inBlock,
                    [&](Value sums) { emitTile(inBlock, mode, sums); });
    };
    // The new state may be the old one.
    auto locateUpdated = [&](Span inBlock) {
      SmallVector<Value> tiles = item.tiles.locateUpdated(
          {sequence, {0, 1}, item.toChannels(inBlock)});
      tiles.push_back(state.getNewState(inBlock));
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
    StateMover::Staged staged = state.loadTile(inBlock);
    sumTaps(staged, mode, sums);
    state.storeTile(staged, mode == Mode::Streamed);
  }

  void sumTaps(const StateMover::Staged &staged, Mode mode, Value sums) {
    Span inBlock = staged.inBlock;
    const Arithmetic &arithmetic = item.plan.arithmetic;
    Span channels = item.toChannels(inBlock);
    auto samples = [&](Index tap) {
      return item.widen(
          state.getRow(staged, tap * item.plan.dilation - item.plan.history));
    };

    Span columns = item.toPackedColumns(inBlock);
    Value unpacked, bias = item.getPackedBias(columns);
    if (mode == Mode::Unpacked) {
      unpacked =
          item.widen(item.operands.getWeights({0, arithmetic.taps}, channels));
      bias = bias ? item.widen(item.operands.getBias(channels)) : bias;
    }
    auto weights = [&](Index tap) {
      return unpacked ? getSlice(b, unpacked, {tap, {0, lanes}})
                      : item.getPackedWeights(tap, columns);
    };
    buildConvTile(b, arithmetic,
                  {TapRun{arithmetic.taps, samples}, weights, bias,
                   /*getScratch=*/nullptr, sums, /*stopAtSums=*/true,
                   item.loadDeltas({sequence, {0, 1}, channels})});
  }

  WorkItem &item;
  LocBuilder &b;
  const Sequence &sequence;
  int64_t lanes;
  StateMover state;
  ResultPipeline pipeline;
};

} // namespace

Value ccv::canDecode(WorkItem &item, const Sequence &sequence) {
  LocBuilder &b = item.b;
  const Plan &plan = item.plan;
  if (plan.history == 0 || !item.op.convolves() ||
      (plan.schedule.getAlongTime() && !plan.hasColumns()) ||
      (plan.isNarrow && !(plan.decodesInRegisters && hasExtraLoops(item))))
    return getBool(b, false);

  return allOf(b, {isEqual(b, sequence.length, 1), sequence.readsState,
                   sequence.writesState});
}

void ccv::emitDecodeInRegisters(WorkItem &item, const Piece &piece) {
  DecodeEmitter(item, piece.sequence).emit();
}
