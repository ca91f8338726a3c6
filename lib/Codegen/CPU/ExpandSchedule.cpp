//===- ExpandSchedule.cpp - Expand a CPU schedule -------------------------===//
//
// A work item is a tile of positions by a block of channels. It runs the head,
// state and capture of the sequences that it owns, and its part of each body.
//
//===----------------------------------------------------------------------===//

#include "ccv/Codegen/CPU/Passes.h"
#include "ccv/Codegen/Positions.h"
#include "ccv/Codegen/TileEmitter.h"
#include "ccv/Dialect/IR/CCVDialect.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace ccv {
#define GEN_PASS_DEF_EXPANDCPUSCHEDULEPASS
#include "ccv/Codegen/CPU/Passes.h.inc"
} // namespace ccv

using namespace ccv;
using namespace mlir;

static Positions getPositions(CPUScheduleAttr schedule) {
  return {schedule.getTokenTile(), /*perSequence=*/1};
}

namespace {

class WorkItemEmitter {
public:
  WorkItemEmitter(LocBuilder &b, StatefulOp op, CPUScheduleAttr schedule)
      : b(b), op(op), schedule(schedule), history(op.getHistorySize()),
        arithmetic(op, schedule.getUnrollTaps(), schedule.getFma(),
                   SiLUForm::Rational),
        hasBias(op.getArray(Operand::Bias)),
        operands(b, op, Batch::Trust::Checked),
        tiles(b, b.getInsertionBlock(), operands, arithmetic) {}

  void emit(Index item) {
    // Channel blocks vary fastest, so that items in order stream whole rows.
    Index numBlocks =
        ceilDiv(operands.getNumChannels(), schedule.getChannelBlock());
    selectChannelBlock(item % numBlocks);
    if (op.hasOutput())
      packCoefficients();
    getPositions(schedule).forEachShare(
        b, operands, item / numBlocks,
        [&](const SequenceShare &share) { emitShare(share); },
        [&](const SequenceShare &share) { emitPadding(share); });
  }

private:
  /// Whole registers of channels, or the single channels that are left over.
  /// Masks are no help with those: on AVX2 they scalarize for 16-bit elements.
  enum class Part : uint8_t { Vectors, Tail };

  void selectChannelBlock(Index block) {
    firstChannel = block * schedule.getChannelBlock();
    numChannels = min(operands.getNumChannels() - firstChannel,
                      schedule.getChannelBlock());
    numVectorChannels = roundDown(numChannels, schedule.getLanes());
  }

  /// Calls `emit` with each tile's channels, within the block and overall.
  void forEachSpan(Part part, function_ref<void(Span, Span)> emit) {
    bool isTail = part == Part::Tail;
    int64_t lanes = isTail ? 1 : schedule.getLanes();
    buildFor(b, isTail ? numVectorChannels : 0,
             isTail ? numChannels : numVectorChannels, lanes, [&](Index lane) {
               emit({lane, lanes}, {firstChannel + lane, lanes});
             });
  }

  void forEachTile(Part part, function_ref<void(const ChannelTile &)> emit,
                   Value deferredSums = nullptr) {
    forEachSpan(part, [&](Span inBlock, Span channels) {
      auto getRow = [&](Index row) {
        return getSlice(b, packed, {row, inBlock});
      };
      ChannelTile tile{channels, getRow};
      if (hasBias)
        tile.bias = getRow(arithmetic.taps);
      if (deferredSums)
        tile.deferredSums = getSlice(b, deferredSums, {{0, 1}, inBlock});
      emit(tile);
    });
  }

  /// Transposes and widens the block's weights and bias, once for all tokens.
  void packCoefficients() {
    // Without padding, the rows would compete for the same cache sets.
    constexpr int64_t padding = 16;
    int64_t block = schedule.getChannelBlock();
    packed = tiles.allocate({arithmetic.taps + (hasBias ? 1 : 0),
                             block > padding ? block + padding : block},
                            b.getF32Type());
    auto pack = [&](Value from, Span rows, Span inBlock) {
      buildWidenTile(b, arithmetic, from, getSlice(b, packed, {rows, inBlock}));
    };
    for (Part part : {Part::Vectors, Part::Tail})
      forEachSpan(part, [&](Span inBlock, Span channels) {
        tiles.forEachRowChunk(arithmetic.taps, [&](Span taps) {
          pack(operands.getWeights(taps, channels), taps, inBlock);
        });
        if (Value bias = operands.getBias(channels))
          pack(bias, Index(arithmetic.taps), inBlock);
      });
  }

  void emitShare(const SequenceShare &share) {
    const Sequence &sequence = share.sequence;
    if (operands.hasState() || op.capturesTokens())
      buildIf(b, share.isOwner, [&] {
        if (operands.hasState())
          emitHead(sequence);
        if (op.capturesTokens())
          emitCapture(sequence, operands.loadCaptureCount(sequence));
      });
    if (op.hasOutput())
      emitBody(sequence, max(share.begin, history), share.end);
  }

  void emitPadding(const SequenceShare &share) {
    if (op.capturesTokens())
      buildIf(b, share.isOwner, [&] { emitCapture(share.sequence, 0); });
    if (op.hasOutput())
      forEachRow(share.begin, share.end, [&](Index token, Span channels) {
        buildZeroFill(b,
                      operands.getOutput(share.sequence, {token, 1}, channels));
      });
  }

  void forEachRow(Index begin, Index end,
                  function_ref<void(Index, Span)> emit) {
    buildFor(b, begin, end, 1, [&](Index row) {
      for (Part part : {Part::Vectors, Part::Tail})
        forEachSpan(part, [&](Span, Span channels) { emit(row, channels); });
    });
  }

  void emitHead(const Sequence &sequence) {
    auto emitInMemory = [&](const ChannelTile &tile) {
      tiles.emitHeadInMemory(sequence, tile);
    };
    auto emitInWindow = [&](const ChannelTile &tile) {
      tiles.emitHeadInWindow(sequence, tile);
    };
    if (schedule.getWindow())
      buildIf(
          b, isDecode(sequence), [&] { emitDecode(sequence); },
          [&] { forEachTile(Part::Vectors, emitInWindow); });
    else
      forEachTile(Part::Vectors, emitInMemory);
    forEachTile(Part::Tail, emitInMemory);
  }

  Value isDecode(const Sequence &sequence) {
    Value result = isEqual(b, sequence.length, 1);
    for (Value condition : {sequence.readsState, sequence.writesState})
      result = b.createOrFold<arith::AndIOp>(result, condition);
    return result;
  }

  /// Decode is the head for a constant length, which leaves no loop over tokens
  /// and puts a short window in registers.
  void emitDecode(Sequence sequence) {
    sequence.length = 1;
    sequence.readsState = sequence.writesState = getBool(b, true);
    // With one row, shuffles, taps and SiLU make a longer chain than the core
    // can look past. As two loops, each overlaps its iterations.
    Value sums;
    if (arithmetic.activation == Activation::SiLU && history > 0)
      sums = tiles.allocate({1, schedule.getChannelBlock()}, b.getF32Type());
    forEachTile(
        Part::Vectors,
        [&](const ChannelTile &tile) {
          tiles.emitHeadInWindow(sequence, tile);
        },
        sums);
    if (!sums)
      return;
    forEachSpan(Part::Vectors, [&](Span inBlock, Span channels) {
      Value from = getSlice(b, sums, {{0, 1}, inBlock});
      buildFinishTile(b, arithmetic, from,
                      operands.getOutput(sequence, {0, 1}, channels));
    });
  }

  void emitCapture(const Sequence &sequence, Index count) {
    forEachRow(0, operands.getCapacity(), [&](Index token, Span channels) {
      tiles.emitCapture(sequence, token, count, channels);
    });
  }

  /// Streams along the rows, several at a time so that they share their loads.
  void emitBody(const Sequence &sequence, Index begin, Index end) {
    auto emitPasses = [&](Part part, Index from, Index to, int64_t rows) {
      buildFor(b, from, to, rows, [&](Index token) {
        forEachTile(part, [&](const ChannelTile &tile) {
          tiles.emitBody(sequence, {token, rows}, tile);
        });
      });
    };
    buildIf(b, isLess(b, begin, end), [&] {
      int64_t rows = schedule.getRows();
      Index split = begin + roundDown(end - begin, rows);
      emitPasses(Part::Vectors, begin, split, rows);
      if (rows > 1)
        emitPasses(Part::Vectors, split, end, 1);
      emitPasses(Part::Tail, begin, end, 1);
    });
  }

  LocBuilder &b;
  StatefulOp op;
  CPUScheduleAttr schedule;
  int64_t history;
  Arithmetic arithmetic;
  bool hasBias;
  KernelOperands operands;
  TileEmitter tiles;

  Index firstChannel = 0, numChannels = 0, numVectorChannels = 0;
  /// The block's f32 coefficients: a row for each tap, and then the bias.
  Value packed;
};

} // namespace

static LogicalResult expand(StatefulOp op) {
  auto schedule =
      op->getAttrOfType<CPUScheduleAttr>(CCVDialect::scheduleAttrName);
  if (!schedule)
    return op.emitOpError("has no CPU schedule");
  if (failed(checkExpandable(op, schedule.getWindow())))
    return failure();

  LocBuilder b(op.getLoc(), op);
  Batch batch(b, op, Batch::Trust::Checked);
  Index numTiles = getPositions(schedule).countTiles(batch);
  Index numItems =
      numTiles * ceilDiv(batch.getNumChannels(), schedule.getChannelBlock());

  auto loop = scf::ForallOp::create(
      b, ArrayRef<OpFoldResult>(numItems.getFoldResult(b)), ValueRange(),
      std::nullopt);
  loop->setAttr(CCVDialect::kernelAttrName, b.getUnitAttr());
  b.setInsertionPointToStart(loop.getBody());
  WorkItemEmitter(b, op, schedule).emit(Index(b, loop.getInductionVar(0)));
  op.erase();
  return success();
}

namespace {

struct ExpandCPUSchedulePass
    : ccv::impl::ExpandCPUSchedulePassBase<ExpandCPUSchedulePass> {
  void runOnOperation() override {
    getOperation()->walk([&](StatefulOp op) {
      if (failed(expand(op)))
        signalPassFailure();
    });
  }
};

} // namespace
