//===- Decode.cpp - One token, in one visit to its state ------------------===//

#include "../ResultPipeline.h"
#include "../Streaming.h"
#include "Strategies.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace ccv;
using namespace mlir;

/// One tile of such a state fills the registers.
static bool isWide(const WorkItem &item) {
  return item.operands.getStateWidth().getConstant() >=
         item.schedule.getFlatWidth();
}

/// Returns the channels in one iteration.
static int64_t getStep(const WorkItem &item) {
  int64_t doubled = 2 * item.lanes;
  bool fits = !isWide(item) && doubled <= item.schedule.getDecodeLanes() &&
              item.schedule.getChannelBlock() % doubled == 0;
  return fits ? doubled : item.lanes;
}

Value ccv::canDecode(WorkItem &item, const Piece &piece) {
  LocBuilder &b = item.b;
  CPUScheduleAttr schedule = item.schedule;
  if (item.history == 0 || item.isNarrow || !schedule.getUnrollTaps() ||
      schedule.getAlongTime() ||
      *item.op.getStateWidth() > schedule.getDecodeWidth())
    return getBool(b, false);
  const Sequence &sequence = piece.sequence;
  return allOf(b, {piece.isOwner, isEqual(b, sequence.length, 1),
                   sequence.readsState, sequence.writesState,
                   isAtMost(b, getStep(item), item.numChannels)});
}

Index ccv::countDecodedChannels(const WorkItem &item) {
  return roundDown(item.numChannels, getStep(item));
}

/// Whether a tile of the state is one run of memory, a channel after another.
static bool isFlat(Value tile) {
  auto type = cast<MemRefType>(tile.getType());
  return llvm::equal(type.getStridesAndOffset().first,
                     std::array<int64_t, 2>{1, type.getDimSize(0)});
}

static Value viewFlat(LocBuilder &b, Value tile) {
  auto metadata = memref::ExtractStridedMetadataOp::create(b, tile);
  int64_t size = cast<MemRefType>(tile.getType()).getNumElements();
  return memref::ReinterpretCastOp::create(
      b, metadata.getBaseBuffer(), metadata.getConstifiedMixedOffset(),
      ArrayRef<OpFoldResult>(b.getIndexAttr(size)),
      ArrayRef<OpFoldResult>(b.getIndexAttr(1)));
}

/// Emits `to = ` all of `from` moved down by one element, and then stores a
/// token at the end of each channel. That leaves the shuffle units to the taps.
static void shiftFlat(WorkItem &item, Value from, Value token, Value to) {
  LocBuilder &b = item.b;
  auto type = cast<MemRefType>(from.getType());
  int64_t width = type.getDimSize(0), count = type.getDimSize(1);
  from = viewFlat(b, from);
  to = viewFlat(b, to);
  // The last piece overlaps the one before it, so all are read first.
  SmallVector<std::pair<Value, Span>> pieces;
  for (int64_t piece : llvm::seq(width > 1 ? width : 0)) {
    int64_t first = std::min(piece * count, ((width - 1) * count) - 1);
    Value moved = getSlice(b, from, {{first + 1, count}});
    pieces.emplace_back(buildCopy(b, moved, item.tiles.allocateLike(moved)),
                        Span(first, count));
  }
  for (auto [moved, place] : pieces)
    buildCopy(b, moved, getSlice(b, to, place));
  for (int64_t lane : llvm::seq(count))
    memref::StoreOp::create(b, loadElement(b, token, {0, lane}), to,
                            Index((lane * width) + width - 1).getValue(b));
}

namespace {

class DecodeEmitter {
public:
  DecodeEmitter(WorkItem &item, const Sequence &sequence)
      : item(item), b(item.b), arithmetic(item.arithmetic), sequence(sequence),
        count(item.getTransposeLanes()), step(getStep(item)),
        end(countDecodedChannels(item)),
        pipeline(item, sequence, 1, 0, {0, step},
                 item.schedule.getDecodeLag() + 1) {
    if (isWide(item))
      tokens = item.tiles.allocate({1, item.schedule.getChannelBlock()},
                                   item.operands.getStorageType());
  }

  void emit() {
    buildIf(
        b, item.paysToPack(), [&] { emitPackedLoops(); },
        [&] { emitLoop(/*isPacked=*/false); });
    pipeline.drain();
  }

private:
  void emitPackedLoops() {
    if (tokens) {
      emitLoop(/*isPacked=*/true);
      return;
    }
    withStateStreamed(item, [&](bool streams) {
      llvm::SaveAndRestore during(streamsState, streams);
      emitLoop(/*isPacked=*/true);
    });
  }

  void emitLoop(bool isPacked) {
    buildFor(b, 0, end, step, [&](Index at) {
      pipeline.push(0, {at, step}, [&](Value sums) {
        for (int64_t lane = 0; lane < step; lane += count) {
          Value part = getSlice(b, sums, {{0, 1}, {lane, count}});
          isPacked ? emitPacked({at + lane, count}, part)
                   : emitUnpacked({at + lane, count}, part);
        }
      });
    });
  }

  void emitPacked(Span inBlock, Value sums) {
    auto weights = [&](Index tap) {
      return item.getPackedWeights(tap, inBlock);
    };
    emitTile(inBlock, weights, item.getPackedBias(inBlock), sums);
  }

  Value widen(Value tile) {
    Value widened = item.tiles.allocateLike(tile, b.getF32Type());
    item.widen(tile, widened);
    return widened;
  }

  void emitUnpacked(Span inBlock, Value sums) {
    Span channels = item.toChannels(inBlock);
    Value staged =
        widen(item.operands.getWeights({0, arithmetic.taps}, channels));
    auto weights = [&](Index tap) {
      return getSlice(b, staged, {tap, {0, count}});
    };
    Value bias = item.operands.getBias(channels);
    emitTile(inBlock, weights, bias ? widen(bias) : bias, sums);
  }

  /// The state stays in registers meanwhile.
  void emitTile(Span inBlock, TapFn weights, Value bias, Value sums) {
    int64_t width = *item.op.getStateWidth();
    Span channels = item.toChannels(inBlock);
    Value staged =
        item.tiles.allocate({width + 1, count}, item.operands.getStorageType());
    auto getStaged = [&](Index first, int64_t rows) {
      return getSlice(b, staged, {{first, rows}, {0, count}});
    };
    Value old = item.operands.getOldState(sequence, {0, width}, channels);
    buildCopy(b, old, getStaged(0, width));
    Value token = item.tiles.loadSamples({sequence, {0, 1}}, channels);
    buildCopy(b, token, getStaged(width, 1));

    auto samples = [&](Index tap) {
      return widen(getStaged(tap * item.dilation + (width - item.history), 1));
    };
    buildConvTile(b, arithmetic,
                  {TapRun{arithmetic.taps, samples}, weights, bias,
                   /*getScratch=*/nullptr, sums, /*stopAtSums=*/true});

    Value updated = item.operands.getNewState(sequence, {0, width}, channels);
    if (tokens && isFlat(old) && isFlat(updated)) {
      token = buildCopy(b, getStaged(width, 1),
                        getSlice(b, tokens, {{0, 1}, inBlock}));
      shiftFlat(item, old, token, updated);
    } else {
      buildCopy(b, getStaged(1, width),
                streamsState ? markStreamed(updated) : updated);
    }
  }

  WorkItem &item;
  LocBuilder &b;
  const Arithmetic &arithmetic;
  const Sequence &sequence;
  /// The channels in a tile, and in an iteration.
  int64_t count, step;
  Index end;
  ResultPipeline pipeline;
  bool streamsState = false;
  /// For a wide state. Indexed by channel, it stays in memory, from where the
  /// integer units can move each token.
  Value tokens;
};

} // namespace

void ccv::emitDecode(WorkItem &item, const Piece &piece) {
  DecodeEmitter(item, piece.sequence).emit();
}
