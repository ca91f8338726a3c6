//===- Gradient.cpp - A gradient's portable form --------------------------===//
//
// With v the history of a sequence followed by its tokens, and dz the gradient
// of the sums before the activation:
//
//   dv[i] = final_state_grad[i - L] + sum over k of weight[k] * dz[i - k * d]
//
//   dweight[k] = sum over all tokens of dz[t] * v[t + k * d]
//
// Each sum is one linalg op, which gathers at clamped indices and then selects.
//
//===----------------------------------------------------------------------===//

#include "Forms.h"
#include "ccv/Emit/Arithmetic.h"
#include "ccv/Emit/Batch.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace ccv;
using namespace mlir;

namespace {

class GradientFormEmitter {
public:
  GradientFormEmitter(LocBuilder &b, StatefulOp op, bool mayLoop)
      : b(b), op(op), batch(b, op, Batch::Trust::Checked),
        arithmetic(op, /*unrollTaps=*/false, /*fma=*/false, SiLUForm::Exp),
        history(op.getHistorySize()), numTokens(batch.getNumTokens()),
        numChannels(batch.getNumChannels()), scratch(b, op.isOnTensors()),
        owners(mayLoop ? fillOwners() : batch.findOwnersOfRows(scratch)) {}

  SmallVector<Value> emit() {
    emitSlopes();
    SmallVector<Value> outputs;
    if (Value to = op.getArray(Operand::InputGrad))
      outputs.push_back(emitSum(to, arithmetic.taps, [&](ArrayRef<Index> at) {
        Sequence sequence = findSequence(at[0]);
        return getSampleTerm(sequence, at[0] - sequence.start + history, at[1],
                             at[2]);
      }));
    if (Value to = op.getArray(Operand::WeightGrad))
      outputs.push_back(emitSum(to, numTokens, [&](ArrayRef<Index> at) {
        return Term{loadSlope(at[3], at[0]),
                    dropPadding(at[3], loadSample(at[3], at[0], at[2]))};
      }));
    if (Value to = op.getArray(Operand::BiasGrad))
      outputs.push_back(emitSum(to, numTokens, [&](ArrayRef<Index> at) {
        return Term{loadSlope(at[1], at[0]), getConstant(1)};
      }));
    if (Value to = op.getArray(Operand::InitialStateGrad))
      outputs.push_back(
          history == 0 ? to
                       : emitSum(to, arithmetic.taps, [&](ArrayRef<Index> at) {
                           return getSampleTerm(batch.loadSequence(at[0]),
                                                at[2], at[1], at[3]);
                         }));
    if (Value unused = op.getArray(Operand::Scratch))
      outputs.push_back(unused);
    scratch.release();
    return outputs;
  }

private:
  /// A product, and an optional addend that comes before it.
  struct Term {
    Value factor, other, addend;
  };
  /// Takes the indices of a sum, and then the number of the term.
  using TermFn = function_ref<Term(ArrayRef<Index>)>;

  Value fillOwners() {
    Value rows = scratch.allocate(numTokens, b.getI32Type());
    buildFor(b, 0, batch.getNumSequences(), 1, rows, [&](Index index) {
      Sequence sequence = batch.loadSequence(index);
      Value number =
          arith::IndexCastOp::create(b, b.getI32Type(), index.getValue(b));
      rows = updateSlice(
          b, rows, {{sequence.start, sequence.length}}, [&](Value to) {
            return getWrittenArray(linalg::FillOp::create(b, number, to));
          });
    });
    return rows;
  }

  Sequence findSequence(Index row) {
    return batch.loadSequence(Index(b, loadElement(b, owners, row)));
  }

  /// dz has a last row of zeros, which stands for the tokens that do not exist.
  void emitSlopes() {
    slopes = buildZeroFill(
        b, scratch.allocate({numTokens + 1, numChannels}, b.getF32Type()));
    Value upstream = op.getArray(Operand::OutputGrad), sums;
    if (!upstream)
      return;
    if (arithmetic.activation != Activation::None)
      sums = sumTerms({numTokens, numChannels}, arithmetic.taps,
                      [&](ArrayRef<Index> at) {
                        Value bias = op.getArray(Operand::Bias);
                        return Term{loadWeight(at[1], at[2]),
                                    loadSample(at[0], at[1], at[2]),
                                    bias ? keepIf(b, isEqual(b, at[2], 0),
                                                  loadElement(b, bias, at[1]))
                                         : bias};
                      });
    slopes = updateSlice(
        b, slopes, {{0, numTokens}, {0, numChannels}}, [&](Value to) {
          return buildSlopeTile(b, arithmetic, sums, upstream, to);
        });
  }

  /// One tap's share of dv[sample].
  Term getSampleTerm(const Sequence &sequence, Index sample, Index channel,
                     Index tap) {
    Index token = sample - tap * op.getDilation();
    Value exists =
        allOf(b, {isAtMost(b, 0, token), isLess(b, token, sequence.length),
                  negate(b, sequence.isPadding)});
    Index row = select(b, exists, sequence.start + token, numTokens);
    // A weight that is not finite would make NaN of a dz that does not exist.
    Value isUsed =
        op.getArray(Operand::OutputGrad) ? exists : getBool(b, false);
    Term term{keepIf(b, isUsed, loadWeight(channel, tap)),
              loadElement(b, slopes, {row, channel})};
    if (Value last = op.getArray(Operand::FinalStateGrad);
        last && history > 0) {
      Index place = sample - sequence.length;
      Value isKept = allOf(b, {isEqual(b, tap, 0), isAtMost(b, 0, place)});
      term.addend = keepIf(
          b, isKept,
          loadElement(b, last, {sequence.index, channel, max(place, 0)}));
    }
    return term;
  }

  /// Padding may hold NaN, so both factors of a product must go.
  Value dropPadding(Index row, Value factor) {
    if (!op.getArray(Operand::Padding))
      return factor;
    return keepIf(b, negate(b, findSequence(row).isPadding), factor);
  }

  Value loadSlope(Index row, Index channel) {
    return dropPadding(row, loadElement(b, slopes, {row, channel}));
  }

  Value loadWeight(Index channel, Index tap) {
    return loadElement(b, op.getArray(Operand::Weight), {channel, 0, tap});
  }

  /// The sample that a tap of a row multiplies.
  Value loadSample(Index row, Index channel, Index tap) {
    Index source = row + tap * op.getDilation() - history;
    Value fresh =
        loadElement(b, op.getArray(Operand::Input), {max(source, 0), channel});
    if (history == 0)
      return fresh;
    Sequence sequence = findSequence(row);
    Index token = source - sequence.start;
    Value old =
        loadElement(b, op.getArray(Operand::InitialState),
                    {sequence.index, channel, min(token, -1) + history});
    return arith::SelectOp::create(b, isLess(b, token, 0), old, fresh);
  }

  Value getConstant(float value) {
    return arith::ConstantOp::create(b, b.getF32FloatAttr(value));
  }

  /// Returns an array of f32 sums.
  Value sumTerms(ArrayRef<Index> shape, Index numTerms, TermFn getTerm) {
    // Only an operand can give the reduction its length.
    Value terms = buildZeroFill(b, scratch.allocate(numTerms, b.getI32Type()));
    Value sums = buildZeroFill(b, scratch.allocate(shape, b.getF32Type()));
    size_t rank = shape.size();
    AffineMap loops = b.getMultiDimIdentityMap(rank + 1);
    return buildGeneric(
        b, terms, sums, {loops.getSubMap(rank), loops.getMajorSubMap(rank)},
        [&](ValueRange elements) {
          Term term =
              getTerm(llvm::map_to_vector(llvm::seq(rank + 1), [&](size_t dim) {
                return Index(b, linalg::IndexOp::create(b, dim).getResult());
              }));
          Value sum = elements.back();
          if (term.addend)
            sum = buildAddTap(b, arithmetic, sum, getConstant(1), term.addend);
          return buildAddTap(b, arithmetic, sum, term.factor, term.other);
        });
  }

  Value emitSum(Value to, Index numTerms, TermFn getTerm) {
    auto shape =
        llvm::map_to_vector(llvm::seq(cast<ShapedType>(to.getType()).getRank()),
                            [&](int64_t dim) { return getSize(b, to, dim); });
    return buildRoundTile(b, arithmetic, sumTerms(shape, numTerms, getTerm),
                          to);
  }

  LocBuilder &b;
  StatefulOp op;
  Batch batch;
  Arithmetic arithmetic;
  int64_t history;
  Index numTokens, numChannels;
  Temporaries scratch;
  /// The sequence of each row, and dz.
  Value owners, slopes;
};

} // namespace

SmallVector<Value> ccv::buildGradient(LocBuilder &b, StatefulOp op,
                                      bool mayLoop) {
  return GradientFormEmitter(b, op, mayLoop).emit();
}
