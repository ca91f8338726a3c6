//===- Gather.cpp - The portable lowering, with no loops ------------------===//
//
// Each result is a formula of its indices. With no branches, an element loads
// from every place that its value might come from, at a clamped index, and then
// selects. An empty array has no index to clamp to, so an op that gathers from
// one that may be empty runs over no rows if it is.
//
//===----------------------------------------------------------------------===//

#include "Forms.h"
#include "ccv/Contract/Constraints.h"
#include "ccv/Emit/Arithmetic.h"
#include "ccv/Emit/SlotMap.h"
#include "ccv/Emit/Tiles.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/TypeUtilities.h"

using namespace ccv;
using namespace mlir;

namespace {

class GatherEmitter {
public:
  GatherEmitter(LocBuilder &b, StatefulOp op)
      : b(b), op(op), batch(b, op, Batch::Trust::Checked),
        width(batch.getStateWidth()), numSequences(batch.getNumSequences()),
        states(op.getArray(getOldState(op.getKind()))),
        tokens(op.getArray(getTokens(op.getKind()))),
        numRows(op.convolves() ? batch.getNumTokens() : batch.getCapacity()),
        hasPool(ccv::hasPool(op.getKind())), scratch(b, op.isOnTensors()) {}

  SmallVector<Value> emit() {
    SmallVector<Value> outputs;
    if (op.convolves())
      outputs.push_back(emitOutput());
    outputs.push_back(emitStates());
    if (op.getArray(Operand::StateUpdate))
      outputs.push_back(emitCapture());
    scratch.release();
    return outputs;
  }

private:
  using ElementFn = function_ref<Value(ArrayRef<Index>)>;

  /// What may write a state: the sequences, or their snapshots.
  struct Writers {
    Index count;
    function_ref<Sequence(Index)> load;
  };

  Value emitOutput() {
    Value owners = batch.findOwnersOfRows(scratch);
    if (op.hasTrees())
      findJumps(owners);
    Arithmetic arithmetic(op, /*unrollTaps=*/true, /*fma=*/false,
                          SiLUForm::Exp);
    auto element = [&](ArrayRef<Index> at) {
      Index row = at[0], channel = at[1];
      Index owner(b, loadElement(b, owners, row));
      Sequence sequence = batch.loadSequence(min(owner, numSequences - 1));
      auto weight = [&](Index tap) {
        return loadElement(b, op.getArray(Operand::Weight), {channel, 0, tap});
      };
      auto sample = [&](Index tap) {
        int64_t lag =
            op.getHistorySize() - *tap.getConstant() * op.getDilation();
        if (lag == 0)
          return loadElement(b, tokens, {row, channel});
        Index token = goBack(sequence, row - sequence.start, lag);
        Value fresh = op.hasTrees() ? loadToken(sequence, token, channel)
                                    : loadElement(b, tokens,
                                                  {max(row - lag, 0), channel});
        return chooseSample(sequence, channel, token, fresh);
      };
      Value bias = op.getArray(Operand::Bias);
      Value result = buildConvElement(
          b, arithmetic, bias ? loadElement(b, bias, channel) : Value(), weight,
          sample, loadDeltas(row, channel));
      if (!hasPool)
        return result;
      return keepIf(b, isLess(b, owner, numSequences),
                    keepIf(b, negate(b, sequence.isPadding), result));
    };
    Value output = op.getArray(Operand::Output);
    if (!hasPool)
      return generate(output, element);
    return generateOrZero(min(numSequences, batch.getNumSlots()), output,
                          element);
  }

  Value emitStates() {
    Value destination = op.getArray(getNewState(op.getKind()));
    if (!batch.hasState())
      return destination;
    Value updated = applyWrites(
        {numSequences, [&](Index index) { return batch.loadSequence(index); }},
        states);
    if (Index each = batch.getNumSnapshots(); each.getConstant() != 0) {
      auto loadSnapshot = [&](Index index) {
        return batch.loadSnapshot(batch.loadSequence(index / each),
                                  index % each);
      };
      updated = applyWrites({numSequences * each, loadSnapshot}, updated);
    }
    // The destination may be the old states, so it is written last.
    return buildCopy(b, updated, destination);
  }

  /// Returns new states, which have those of `kept` where nothing is written.
  Value applyWrites(const Writers &writers, Value kept) {
    Index numChannels = batch.getNumChannels();
    Value paths = op.hasTrees() ? findLastPaths(writers) : Value();
    auto findWritten = [&](const Sequence &sequence, Index index, Index place) {
      return paths ? Index(b, loadElement(b, paths, {index, place}))
                   : SlotMap(b, batch, sequence).findWritten(place);
    };
    Value lastTokens = generateOrZero(
        numRows,
        scratch.allocate({writers.count, numChannels, width}, op.getDataType()),
        [&](ArrayRef<Index> at) {
          Sequence sequence = writers.load(at[0]);
          return loadToken(sequence, findWritten(sequence, at[0], at[2]),
                           at[1]);
        });
    auto loadNewSample = [&](Index index, Index channel, Index place) {
      Sequence sequence = writers.load(index);
      Index token = findWritten(sequence, index, place);
      Value fresh = loadElement(b, lastTokens, {index, channel, place});
      Value written = chooseSample(sequence, channel, token, fresh);
      if (!op.hasCursor())
        return written;
      return choose(SlotMap(b, batch, sequence).isWritten(token), written,
                    loadOldSample(sequence, channel, place));
    };

    Value updated = scratch.allocate(
        {getSize(b, states, 0), numChannels, width}, op.getStateType());
    if (!hasPool)
      return generate(updated, [&](ArrayRef<Index> at) {
        return loadNewSample(at[0], at[1], at[2]);
      });
    Value bySlot = findWritersOfSlots(writers);
    return generateOr(
        writers.count, updated,
        [&](Value to) { return buildCopy(b, kept, to); },
        [&](ArrayRef<Index> at) {
          Index writer(b, loadElement(b, bySlot, at[0]));
          Value sample = loadNewSample(max(writer - 1, 0), at[1], at[2]);
          Value isWritten = isLess(b, 0, writer);
          return choose(isWritten, sample, loadElement(b, kept, at));
        });
  }

  Value emitCapture() {
    Value update = op.getArray(Operand::StateUpdate);
    if (!op.capturesTokens())
      return update;
    return generateOrZero(numRows, update, [&](ArrayRef<Index> at) {
      Sequence sequence = batch.loadSequence(at[0]);
      Index count =
          select(b, sequence.isPadding, 0, batch.loadCaptureCount(sequence));
      Value token = loadToken(sequence, at[1], at[2]);
      return keepIf(b, isLess(b, at[1], count), token);
    });
  }

  /// Returns 1 more than the writer of each slot, or 0. By R5 there
  /// is at most one.
  Value findWritersOfSlots(const Writers &writers) {
    return buildSums(
        b, scratch, batch.getNumSlots(), writers.count,
        [&](Index slot, Index index) {
          Sequence sequence = writers.load(index);
          Index written = select(b, sequence.isPadding, -1, sequence.writeSlot);
          return select(b, isEqual(b, written, slot), index + 1, 0);
        });
  }

  /// Each table of jumps is the one before it, taken twice.
  void findJumps(Value owners) {
    jumps = {op.getArray(Operand::Parents)};
    while (int64_t{1} << jumps.size() <=
           width.getConstant().value_or(maxHistory)) {
      size_t last = jumps.size() - 1;
      jumps.push_back(generateOrZero(
          numSequences, scratch.allocate(numRows, b.getI32Type()),
          [&](ArrayRef<Index> at) {
            Index owner(b, loadElement(b, owners, at[0]));
            Sequence sequence =
                batch.loadSequence(min(owner, numSequences - 1));
            Index half(b, loadElement(b, jumps[last], at[0]));
            return toI32(jump(sequence, half, last));
          }));
    }
  }

  Index jump(const Sequence &sequence, Index token, size_t level) {
    Index row = clamp(sequence.start + token, numRows);
    return select(b, isLess(b, token, 0), token - (int64_t{1} << level),
                  Index(b, loadElement(b, jumps[level], row)));
  }

  /// Returns the token that comes some `steps` before another, which are at
  /// most W.
  Index goBack(const Sequence &sequence, Index token, Index steps) {
    if (!op.hasTrees())
      return token - steps;
    for (size_t level : llvm::seq(jumps.size())) {
      Index bit = steps / (int64_t{1} << level) % 2;
      if (bit.getConstant() != 0)
        token =
            select(b, isEqual(b, bit, 1), jump(sequence, token, level), token);
    }
    return token;
  }

  /// Returns the token that each place of each tree's new state gets.
  Value findLastPaths(const Writers &writers) {
    auto findOld = [&](Value paths) {
      return generate(paths,
                      [&](ArrayRef<Index> at) { return toI32(at[1] - width); });
    };
    return generateOr(numRows,
                      scratch.allocate({writers.count, width}, b.getI32Type()),
                      findOld, [&](ArrayRef<Index> at) {
                        Sequence sequence = writers.load(at[0]);
                        return toI32(goBack(sequence, sequence.length - 1,
                                            width - 1 - at[1]));
                      });
  }

  Value toI32(Index index) {
    return arith::IndexCastOp::create(b, b.getI32Type(), index.getValue(b));
  }

  Value loadToken(const Sequence &sequence, Index token, Index channel) {
    Index row = clamp(sequence.start + token, numRows);
    if (op.convolves())
      return loadElement(b, tokens, {row, channel});
    if (op.getArray(Operand::Path))
      row = clamp(batch.load(Operand::Path, sequence.index, row), numRows);
    return loadElement(b, tokens, {sequence.index, row, channel});
  }

  Deltas loadDeltas(Index row, Index channel) {
    if (!op.getDeltas())
      return {};
    Index group = channel / op.getContractAttributes().groupSize;
    auto load = [this, row, group](Index tap) {
      tap = getDeltaIndex(op, tap);
      return op.isDynamicMode()
                 ? loadElement(b, op.getDeltas(), {row, tap, group})
                 : loadElement(b, op.getDeltas(), {row, group, tap});
    };
    Value mask = op.getArray(Operand::PreviousMask);
    return {load, mask ? loadElement(b, mask, {row, 0}) : mask};
  }

  /// Returns `fresh` as a sample of the state, unless `token` is an old one.
  Value chooseSample(const Sequence &sequence, Index channel, Index token,
                     Value fresh) {
    if (op.hasWidePool())
      fresh = arith::ExtFOp::create(b, op.getStateType(), fresh);
    Index place = SlotMap(b, batch, sequence).locateOld(token);
    Value old = loadOldSample(sequence, channel, place);
    return choose(isLess(b, token, 0), old, fresh);
  }

  Value loadOldSample(const Sequence &sequence, Index channel, Index place) {
    Index slot = hasPool ? max(sequence.readSlot, 0) : sequence.readSlot;
    return keepIf(b, sequence.readsState,
                  loadElement(b, states, {slot, channel, clamp(place, width)}));
  }

  static Index clamp(Index index, Index size) {
    return max(min(index, size - 1), 0);
  }

  Value choose(Value condition, Value ifTrue, Value ifFalse) {
    return b.createOrFold<arith::SelectOp>(condition, ifTrue, ifFalse);
  }

  Index getIndex(int64_t dim) {
    return Index(b, linalg::IndexOp::create(b, dim).getResult());
  }

  /// Sets each element of `array` to a function of its indices.
  Value generate(Value array, ElementFn element) {
    int64_t rank = cast<ShapedType>(array.getType()).getRank();
    return buildGeneric(
        b, {}, array, b.getMultiDimIdentityMap(rank), [&](ValueRange) {
          return element(llvm::map_to_vector(
              llvm::seq(rank), [&](int64_t dim) { return getIndex(dim); }));
        });
  }

  /// The same if `sourceSize` is not 0, and else `fallback`.
  Value generateOr(Index sourceSize, Value array,
                   function_ref<Value(Value)> fallback, ElementFn element) {
    if (std::optional<int64_t> known = sourceSize.getConstant())
      return *known > 0 ? generate(array, element) : fallback(array);
    SmallVector<Span> spans;
    for (int64_t dim : llvm::seq(cast<ShapedType>(array.getType()).getRank()))
      spans.emplace_back(0, getSize(b, array, dim));
    spans[0].size = spans[0].size * min(sourceSize, 1);
    return updateSlice(b, fallback(array), spans,
                       [&](Value rows) { return generate(rows, element); });
  }

  Value generateOrZero(Index sourceSize, Value array, ElementFn element) {
    return generateOr(
        sourceSize, array, [&](Value to) { return buildZeroFill(b, to); },
        element);
  }

  LocBuilder &b;
  StatefulOp op;
  Batch batch;
  Index width, numSequences;
  Value states, tokens;
  /// Of `tokens`: N, or for a commit U.
  Index numRows;
  bool hasPool;
  Temporaries scratch;
  /// For trees. Table i has the token 2^i steps before that of each row.
  SmallVector<Value> jumps;
};

} // namespace

SmallVector<Value> ccv::buildGatherForm(LocBuilder &b, StatefulOp op) {
  return GatherEmitter(b, op).emit();
}
