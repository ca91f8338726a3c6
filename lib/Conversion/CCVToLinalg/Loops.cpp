//===- Loops.cpp - The portable lowering, with loops ----------------------===//
//
// Follows the operator's definition as closely as it can. With v the old state
// of a sequence followed by its tokens, each tile of the output is computed
// from an excerpt of v, and the end of v is written to the slot. With a cursor,
// v has only the history of the old state.
//
//===----------------------------------------------------------------------===//

#include "Forms.h"
#include "ccv/Emit/Arithmetic.h"
#include "ccv/Emit/SlotMap.h"
#include "ccv/Emit/Tiles.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"

using namespace ccv;
using namespace mlir;

/// Tiling keeps the scratch from growing with the length of a sequence.
static constexpr int64_t tokenTile = 64;

namespace {

class LoopEmitter {
public:
  LoopEmitter(LocBuilder &b, StatefulOp op)
      : b(b), op(op), batch(b, op, Batch::Trust::Checked),
        history(op.getHistorySize()), width(batch.getStateWidth()),
        numOld(op.hasCursor() ? history : width),
        channels(0, batch.getNumChannels()),
        arithmetic(op, /*unrollTaps=*/op.getNumTaps() <= maxUnrolledTaps,
                   /*fma=*/false, SiLUForm::Exp),
        outputs(cast<DestinationStyleOpInterface>(*op).getDpsInits()),
        scratch(b, op.isOnTensors()) {}

  /// Returns the written destinations.
  SmallVector<Value> emit() {
    excerpt =
        scratch.allocate({width + tokenTile, channels.size}, op.getStateType());
    if (Value all = op.getDeltas())
      for (int64_t count = arithmetic.unrollTaps ? arithmetic.taps : 1;
           count > 0; --count)
        deltas.push_back(scratch.allocate({tokenTile, channels.size},
                                          getElementTypeOrSelf(all)));
    if (op.isDynamicMode())
      mask = scratch.allocate({tokenTile, channels.size}, arithmetic.dataType);
    if (!arithmetic.unrollTaps)
      sums = scratch.allocate({tokenTile, channels.size}, b.getF32Type());
    // What no sequence writes stays zero.
    if (op.getKind() == OpKind::Pooled)
      getOutput(Operand::Output) = buildZeroFill(b, getOutput(Operand::Output));
    if (op.capturesTokens())
      getOutput(Operand::StateUpdate) =
          buildZeroFill(b, getOutput(Operand::StateUpdate));

    buildFor(b, 0, batch.getNumSequences(), 1, outputs, [&](Index index) {
      Sequence sequence = batch.loadSequence(index);
      buildIf(b, negate(b, sequence.isPadding), outputs,
              [&] { emitSequence(sequence); });
    });

    scratch.release();
    return outputs;
  }

private:
  void emitSequence(const Sequence &sequence) {
    if (op.convolves())
      buildFor(b, 0, sequence.length, getTileLength(),
               getOutput(Operand::Output),
               [&](Index token) { emitOutputTile(sequence, token); });
    if (batch.hasState()) {
      auto store = [&](const Sequence &cut) {
        emitNewState(batch.followPath(cut));
      };
      Value &states = getOutput(getNewState(op.getKind()));
      batch.forEachSnapshot(sequence, store, states);
      buildIf(b, sequence.writesState, states, [&] { store(sequence); });
    }
    if (op.capturesTokens()) {
      Span tokens(0, batch.loadCaptureCount(sequence));
      Value from = getTokenRows(sequence, tokens);
      write(Operand::StateUpdate, {sequence.index, tokens, channels},
            [&](Value to) { return buildCopy(b, from, to); });
    }
  }

  /// The tokens of a tree share no samples.
  int64_t getTileLength() { return op.hasTrees() ? 1 : tokenTile; }

  void emitOutputTile(const Sequence &sequence, Index token) {
    Index count = min(sequence.length - token, getTileLength());
    auto [context, place] = batch.findContext(sequence, token);
    Value v = loadExcerpt(context, place + (numOld - history), count + history);
    auto samples = [&](Index tap) {
      return getSlice(b, v, {{tap * op.getDilation(), count}, channels});
    };
    auto weights = [&](Index tap) {
      return getSlice(b, op.getArray(Operand::Weight),
                      {channels, Index(0), tap});
    };
    auto getSums = [&] { return getSlice(b, sums, {{0, count}, channels}); };
    Value bias = op.getArray(Operand::Bias);
    if (bias)
      bias = getSlice(b, bias, channels);
    Span rows(sequence.start + token, count);
    Deltas spread = loadDeltas(rows);
    write(Operand::Output, {rows, channels}, [&](Value tile) {
      return buildConvTile(b, arithmetic,
                           {TapRun{arithmetic.taps, samples}, weights, bias,
                            getSums, tile, /*stopAtSums=*/false, spread});
    });
  }

  /// Gives each channel of `to` the element of `from` in its `column`.
  Value spreadOverChannels(Value from, AffineExpr column, Value to) {
    AffineMap identity = b.getMultiDimIdentityMap(2);
    AffineMap map =
        AffineMap::get(2, 0, {identity.getResult(0), column}, b.getContext());
    return buildGeneric(
        b, from, getSlice(b, to, {{0, getSize(b, from, 0)}, channels}),
        {map, identity}, [](ValueRange elements) { return elements.front(); });
  }

  Deltas loadDeltas(Span rows) {
    Value all = op.getDeltas();
    if (!all)
      return {};
    Deltas loaded{[this, all, rows](Index tap) {
      SmallVector<Span> spans = {rows, getDeltaIndex(op, tap)};
      int64_t groupDim = op.isDynamicMode() ? 2 : 1;
      spans.insert(spans.begin() + groupDim, {0, getSize(b, all, groupDim)});
      return spreadOverChannels(
          getSlice(b, all, spans),
          b.getAffineDimExpr(1).floorDiv(op.getContractAttributes().groupSize),
          deltas[tap.getConstant().value_or(0)]);
    }};
    if (mask)
      loaded.mask = spreadOverChannels(
          getSlice(b, op.getArray(Operand::PreviousMask), {rows, {0, 1}}),
          b.getAffineConstantExpr(0), mask);
    return loaded;
  }

  /// Calls `visit` with the rows and the places of each stretch of `count`
  /// samples, which start at `place`.
  void forEachStretch(const SlotMap &slot, Index place, Index count,
                      function_ref<void(Span rows, Span places)> visit) {
    Index beforeEnd = slot.wraps() ? min(count, width - place) : count;
    visit({0, beforeEnd}, {place, beforeEnd});
    if (slot.wraps())
      visit({beforeEnd, count - beforeEnd}, {0, count - beforeEnd});
  }

  void emitNewState(const Sequence &sequence) {
    SlotMap slot(b, batch, sequence);
    Index first = slot.getFirstWritten();
    Index count = op.hasCursor() ? sequence.length - first : width;
    Value last = loadExcerpt(sequence, first + numOld, count);
    forEachStretch(
        slot, slot.locateNew(first), count, [&](Span rows, Span places) {
          Value from = getSlice(b, last, {rows, channels});
          write(getNewState(op.getKind()),
                {sequence.writeSlot, channels, places},
                [&](Value to) { return buildTranspose(b, from, to); });
        });
  }

  /// Returns the excerpt with `count` samples of v, from `first` on, at its
  /// top.
  Value loadExcerpt(const Sequence &sequence, Index first, Index count) {
    Value loaded = excerpt;
    Index firstOld = numOld.getConstant() != 0 ? min(first, numOld) : 0;
    Index numLoaded = numOld - firstOld;
    // Upstream's verifier refuses an empty slice at a static end.
    if (numLoaded.getConstant() != 0)
      loaded = loadOldSamples(sequence, numLoaded);
    auto loadTokens = [&](Index token, Span rows) {
      Value tokens = getTokenRows(sequence, {token, rows.size});
      loaded = updateSlice(b, loaded, {rows, channels}, [&](Value to) {
        return buildCopySamples(b, arithmetic, tokens, to);
      });
    };
    if (batch.isScattered(sequence))
      buildFor(b, 0, count - numLoaded, 1, loaded, [&](Index row) {
        loadTokens(batch.findToken(sequence, first - firstOld + row),
                   {numLoaded + row, 1});
      });
    else
      loadTokens(first - firstOld, {numLoaded, count - numLoaded});
    return loaded;
  }

  /// Loads the last `count` of them.
  Value loadOldSamples(const Sequence &sequence, Index count) {
    SlotMap slot(b, batch, sequence);
    Index first = slot.locateOld(0 - count);
    Value loaded = excerpt;
    if (op.getArray(Operand::HasInitialState))
      loaded = updateSlice(b, loaded, {{0, count}, channels},
                           [&](Value to) { return buildZeroFill(b, to); });
    count = select(b, sequence.readsState, count, 0);

    // To read the tensor from outside the loop would make bufferization copy a
    // state that is updated in place.
    Value states = op.getArray(getOldState(op.getKind()));
    if (states == op.getArray(getNewState(op.getKind())))
      states = getOutput(getNewState(op.getKind()));
    forEachStretch(slot, first, count, [&](Span rows, Span places) {
      Value old = getSlice(b, states, {sequence.readSlot, channels, places});
      loaded = updateSlice(b, loaded, {rows, channels}, [&](Value to) {
        return buildTranspose(b, old, to);
      });
    });
    return loaded;
  }

  Value getTokenRows(const Sequence &sequence, Span tokens) {
    if (!op.convolves())
      return getSlice(b, op.getArray(Operand::Captured),
                      {sequence.index, tokens, channels});
    tokens.begin = sequence.start + tokens.begin;
    return getSlice(b, op.getArray(Operand::Input), {tokens, channels});
  }

  /// The latest value of a destination.
  Value &getOutput(Operand output) {
    unsigned first = cast<DestinationStyleOpInterface>(*op)
                         .getDpsInits()
                         .getBeginOperandIndex();
    return outputs[op.getUse(output)->getOperandNumber() - first];
  }

  void write(Operand output, ArrayRef<Span> spans,
             function_ref<Value(Value)> fill) {
    getOutput(output) = updateSlice(b, getOutput(output), spans, fill);
  }

  LocBuilder &b;
  StatefulOp op;
  Batch batch;
  int64_t history;
  Index width;
  /// The old samples in v.
  Index numOld;
  Span channels;
  Arithmetic arithmetic;
  SmallVector<Value> outputs;
  Temporaries scratch;
  /// [W + tokenTile, C] scratch for samples.
  Value excerpt;
  /// [tokenTile, C] scratch for the sums of looped taps.
  Value sums;
  /// The same for the deltas of each tap, or of all that are looped.
  SmallVector<Value> deltas;
  Value mask;
};

} // namespace

SmallVector<Value> ccv::buildLoopForm(LocBuilder &b, StatefulOp op) {
  return LoopEmitter(b, op).emit();
}
