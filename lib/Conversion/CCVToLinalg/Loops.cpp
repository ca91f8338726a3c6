//===- Loops.cpp - The portable lowering, with loops ----------------------===//
//
// Follows the operator's definition as closely as it can. With v the old state
// of a sequence followed by its tokens, each tile of the output is computed
// from an excerpt of v, and the new state is the last W samples of v.
//
//===----------------------------------------------------------------------===//

#include "Forms.h"
#include "ccv/Arithmetic/Arithmetic.h"
#include "ccv/Dialect/Utils/Batch.h"
#include "ccv/Dialect/Utils/Tiles.h"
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
        channels(0, batch.getNumChannels()),
        arithmetic(op, /*unrollTaps=*/op.getNumTaps() <= maxUnrolledTaps,
                   /*fma=*/false, SiLUForm::Exp),
        outputs(cast<DestinationStyleOpInterface>(*op).getDpsInits()),
        scratch(b, op.isOnTensors()) {}

  /// Returns the written destinations.
  SmallVector<Value> emit() {
    excerpt = scratch.allocate({width + tokenTile, channels.size},
                               arithmetic.dataType);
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
    if (op.hasOutput())
      buildFor(b, 0, sequence.length, tokenTile, getOutput(Operand::Output),
               [&](Index token) { emitOutputTile(sequence, token); });
    if (batch.hasState())
      buildIf(b, sequence.writesState, getOutput(getNewState(op.getKind())),
              [&] { emitNewState(sequence); });
    if (op.capturesTokens()) {
      Span tokens(0, batch.loadCaptureCount(sequence));
      Value from = getTokenRows(sequence, tokens);
      write(Operand::StateUpdate, {sequence.index, tokens, channels},
            [&](Value to) { return buildCopy(b, from, to); });
    }
  }

  void emitOutputTile(const Sequence &sequence, Index token) {
    Index count = min(sequence.length - token, tokenTile);
    Value v = loadExcerpt(sequence, token + (width - history), count + history);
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
    write(Operand::Output, {{sequence.start + token, count}, channels},
          [&](Value tile) {
            return buildConvTile(b, arithmetic,
                                 {TapRun{arithmetic.taps, samples}, weights,
                                  bias, getSums, tile});
          });
  }

  void emitNewState(const Sequence &sequence) {
    Value last = getSlice(b, loadExcerpt(sequence, sequence.length, width),
                          {{0, width}, channels});
    write(getNewState(op.getKind()), {sequence.writeSlot, channels, {0, width}},
          [&](Value to) { return buildTranspose(b, last, to); });
  }

  /// Returns the excerpt with `count` samples of v, from `first` on, at its
  /// top.
  Value loadExcerpt(const Sequence &sequence, Index first, Index count) {
    Value loaded = excerpt;
    Index firstOld = batch.hasState() ? min(first, width) : 0;
    Index numOld = width - firstOld;
    if (batch.hasState())
      loaded = loadOldSamples(sequence, firstOld, numOld);
    Span newRows(numOld, count - numOld);
    Value tokens = getTokenRows(sequence, {first - firstOld, newRows.size});
    return updateSlice(b, loaded, {newRows, channels},
                       [&](Value to) { return buildCopy(b, tokens, to); });
  }

  Value loadOldSamples(const Sequence &sequence, Index first, Index count) {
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
    Value old =
        getSlice(b, states, {sequence.readSlot, channels, {first, count}});
    return updateSlice(b, loaded, {{0, count}, channels},
                       [&](Value to) { return buildTranspose(b, old, to); });
  }

  Value getTokenRows(const Sequence &sequence, Span tokens) {
    if (!op.hasOutput())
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
  Span channels;
  Arithmetic arithmetic;
  SmallVector<Value> outputs;
  Temporaries scratch;
  /// [W + tokenTile, C] scratch for samples.
  Value excerpt;
  /// [tokenTile, C] scratch for the sums of looped taps.
  Value sums;
};

} // namespace

SmallVector<Value> ccv::buildLoopForm(LocBuilder &b, StatefulOp op) {
  return LoopEmitter(b, op).emit();
}
