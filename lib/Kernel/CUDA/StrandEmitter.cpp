//===- StrandEmitter.cpp - One GPU thread's share of a gradient -----------===//

#include "StrandEmitter.h"

#include "../Gradient/Tiling.h"
#include "RegisterWindow.h"
#include "ccv/Kernel/Storage.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace ccv;
using namespace mlir;

StrandEmitter::StrandEmitter(LocBuilder &b, Block *entry,
                             const KernelOperands &operands,
                             const Arithmetic &arithmetic, Span channels,
                             int64_t rows, bool hasWholeBands)
    : b(b), entry(entry), operands(operands), arithmetic(arithmetic),
      channels(channels), rows(rows), hasWholeBands(hasWholeBands),
      lanes(*channels.size.getConstant()), taps(arithmetic.taps),
      history(operands.getOp().getHistorySize()),
      dilation(history > 0 ? operands.getOp().getDilation() : 1) {
  if (operands.getOp().hasAdjacentTokens(Operand::Input) &&
      rows % operands.getColumnWord() == 0)
    run = operands.getColumnWord();
  past = llvm::alignTo(history, run);
  sums = buildZeroFill(b, allocate(taps + 1));
  if (history > 0 && needsSamplesGrad(operands))
    carried = allocate(history);
}

//===----------------------------------------------------------------------===//
// Rows
//===----------------------------------------------------------------------===//

Value StrandEmitter::allocate(int64_t count, Type type) const {
  return allocateScratch(b, entry, {count, lanes},
                         type ? type : b.getF32Type());
}

Value StrandEmitter::getRows(Value tile, Span span) const {
  return getSlice(b, tile, {span, {0, lanes}});
}

KernelOperands StrandEmitter::cutTo(const Share &share, Index first,
                                    int64_t count) const {
  return operands.cutTo(share.sequence,
                        {share.origin + (first - past).widen(), past + count});
}

Value StrandEmitter::getTokens(Operand operand, const Band &band, int64_t row,
                               int64_t count) const {
  return band.cut.getTokens(operand, {/*index=*/0, /*start=*/past, band.count},
                            {row, count}, channels);
}

Value StrandEmitter::getState(Operand operand, const Share &share,
                              Index place) const {
  return operands.getState(operand, share.sequence.index, {place, 1}, channels);
}

Value StrandEmitter::isBetween(Index row, Index begin, Index end) const {
  return allOf(b, {isAtMost(b, begin, row), isLess(b, row, end)});
}

Value StrandEmitter::isOwnToken(const Band &band, int64_t row) const {
  if (band.kind == Band::Kind::Whole)
    return getBool(b, true);
  return isBetween(band.first + row, max(band.share.start, 0), band.share.end);
}

//===----------------------------------------------------------------------===//
// The parts of a band
//===----------------------------------------------------------------------===//

/// Returns v as it is stored, from `past` rows before the band on.
Value StrandEmitter::loadSamples(const Band &band) {
  const Share &share = band.share;
  // A row that is not loaded would else keep a register from band to band.
  Value samples =
      buildZeroFill(b, allocate(past + band.count, operands.getStorageType()));
  auto loadTokens = [&](int64_t row, int64_t count) {
    buildCopy(b, getTokens(Operand::Input, band, row, count),
              getRows(samples, {past + row, count}));
  };
  auto loadEach = [&](int64_t end) {
    for (int64_t row : llvm::seq(-history, end))
      buildIf(b, isBetween(band.first + row, share.start, share.end),
              [&] { loadTokens(row, 1); });
    Index place = band.first - share.start + history;
    buildIf(b, history > 0 ? isLess(b, place, 2 * history) : getBool(b, false),
            [&] {
              for (int64_t row : llvm::seq(-history, end))
                buildIf(b, isBetween(place + row, 0, history), [&] {
                  buildCopy(b,
                            getState(Operand::InitialState, share, place + row),
                            getRows(samples, {past + row, 1}));
                });
            });
  };
  if (band.kind != Band::Kind::Whole) {
    loadEach(band.count);
    return samples;
  }
  if (run == 1 || history == 0) {
    loadTokens(-past, past + band.count);
    return samples;
  }
  loadTokens(0, band.count);
  buildIf(
      b, isAtMost(b, share.start, band.first - past),
      [&] { loadTokens(-past, past); }, [&] { loadEach(0); });
  return samples;
}

Value StrandEmitter::loadUpstream(const Band &band) {
  Value upstream =
      buildZeroFill(b, allocate(band.count, operands.getStorageType()));
  int64_t count = band.kind == Band::Kind::Whole ? band.count : 1;
  for (int64_t row = 0; row < band.count; row += count)
    buildIf(b, isOwnToken(band, row), [&] {
      buildCopy(b, getTokens(Operand::OutputGrad, band, row, count),
                getRows(upstream, {row, count}));
    });
  return upstream;
}

/// Emits the first term of a row's dv.
void StrandEmitter::startResult(const Band &band, int64_t row, Value to) {
  buildZeroFill(b, to);
  // A whole band has no row that late.
  if (band.kind == Band::Kind::Whole || !operands.has(Operand::FinalStateGrad))
    return;
  Index place = band.first - band.share.end + (row + history);
  buildIf(b, isBetween(place, 0, history), [&] {
    buildWidenTile(b, arithmetic,
                   getState(Operand::FinalStateGrad, band.share, place), to);
  });
}

/// `samples` and `results` have a row for each tap, and either may be null.
void StrandEmitter::emitStep(const Band &band, Value samples, Value upstream,
                             Value results) {
  Value before;
  if (arithmetic.activation != Activation::None) {
    before = allocate(1);
    buildAddTaps(
        b, arithmetic, taps, [&](Index tap) { return getRows(weights, tap); },
        [&](Index tap) { return getRows(samples, {tap, 1}); }, bias, before);
  }
  Value slopes = buildSlopeTile(b, arithmetic, before, upstream, allocate(1));
  auto addProducts = [&](Value factors, Value to) {
    buildAddTaps(
        b, arithmetic, 1, [&](Index) { return getRows(slopes, Index(0)); },
        [&](Index) { return factors; }, to, to);
  };
  if (results)
    addProducts(weights, results);
  if (band.kind == Band::Kind::Above)
    return;
  if (operands.has(Operand::WeightGrad))
    addProducts(samples, getRows(sums, {0, taps}));
  if (operands.has(Operand::BiasGrad)) {
    Value sum = getRows(sums, {taps, 1});
    linalg::AddOp::create(b, ValueRange{sum, slopes}, sum);
  }
}

void StrandEmitter::storeIfInState(const Share &share, Index row,
                                   Value result) {
  if (!operands.has(Operand::InitialStateGrad))
    return;
  Index place = row - share.start + history;
  // A sequence that starts before the strand has another owner.
  buildIf(b,
          allOf(b, {isAtMost(b, 0, share.start), isBetween(place, 0, history)}),
          [&] {
            buildRoundTile(b, arithmetic, result,
                           getState(Operand::InitialStateGrad, share, place));
          });
}

/// For a band whose results are complete from `row` up.
void StrandEmitter::storeResults(const Band &band, int64_t row, Value results) {
  int64_t count = band.kind == Band::Kind::Whole ? run : 1;
  if (band.kind == Band::Kind::Above || row % count != 0)
    return;
  Value complete = getRows(results, {history + row, count});
  if (operands.has(Operand::InputGrad))
    buildIf(b, isOwnToken(band, row), [&] {
      buildRoundTile(b, arithmetic, complete,
                     getTokens(Operand::InputGrad, band, row, count));
    });
  if (band.kind == Band::Kind::Masked)
    storeIfInState(band.share, band.first + row, complete);
}

void StrandEmitter::emitBand(const Band &band) {
  int64_t count = band.count;
  bool hasSteps = operands.has(Operand::OutputGrad);
  bool needsSamples =
      arithmetic.activation != Activation::None ||
      (operands.has(Operand::WeightGrad) && band.kind != Band::Kind::Above);
  Value upstream = hasSteps ? loadUpstream(band) : Value();
  Value stored = hasSteps && needsSamples ? loadSamples(band) : Value();
  for (Value loaded : {upstream, stored})
    if (loaded && band.kind != Band::Kind::Whole)
      pinLoads(b, loaded);

  // These two have the band's rows, after the P before them.
  Value samples = stored ? allocate(history + count) : Value();
  Value results =
      needsSamplesGrad(operands) ? allocate(history + count) : Value();
  auto widen = [&](int64_t row) {
    if (stored)
      buildWidenTile(b, arithmetic, getRows(stored, {past + row, 1}),
                     getRows(samples, {history + row, 1}));
  };
  for (int64_t row : llvm::seq(count - history, count))
    widen(row);
  if (carried)
    buildCopy(b, carried, getRows(results, {count, history}));

  for (int64_t row : llvm::reverse(llvm::seq(count))) {
    auto getTaps = [&](Value tile) {
      return tile ? getRows(tile, {row, taps, dilation}) : tile;
    };
    widen(row - history);
    if (results)
      startResult(band, row - history, getRows(results, {row, 1}));
    if (hasSteps)
      buildIf(b, isOwnToken(band, row), [&] {
        emitStep(band, getTaps(samples), getRows(upstream, {row, 1}),
                 getTaps(results));
      });
    if (results)
      storeResults(band, row, results);
  }
  if (carried)
    buildCopy(b, getRows(results, {0, history}), carried);
}

//===----------------------------------------------------------------------===//
// Sequences
//===----------------------------------------------------------------------===//

void StrandEmitter::emitShare(const Share &share, Index length) {
  using Kind = Band::Kind;
  Index top = min(ceilDiv(share.end, rows) * rows, length);
  Index bottom = max(share.start, 0);
  if (carried) {
    buildZeroFill(b, carried);
    emitBand({share, Kind::Above, top, history, cutTo(share, top, history)});
  }

  Index numBands = ceilDiv(max(top - bottom, 0), rows);
  // With adjacent tokens, a masked band is much slower than a whole one.
  Index lowestWhole = run > 1 ? bottom : max(share.start + history, 0);
  buildFor(b, 0, numBands, 1, [&](Index number) {
    Index first = top - (number + 1) * rows;
    KernelOperands cut = cutTo(share, first, rows);
    Value isWhole =
        allOf(b, {isAtMost(b, lowestWhole, first),
                  isAtMost(b, first + rows, share.end),
                  run > 1 ? cut.buildAreColumnsAligned() : getBool(b, true)});
    buildIf(
        b, hasWholeBands ? isWhole : getBool(b, false),
        [&] {
          emitBand({share, Kind::Whole, first, rows,
                    run > 1 ? cut.assumeAlignedColumns() : cut});
        },
        [&] { emitBand({share, Kind::Masked, first, rows, cut}); });
  });

  Index firstCarried = top - numBands * rows - history;
  for (int64_t row : llvm::seq(carried ? history : 0))
    storeIfInState(share, firstCarried + row, getRows(carried, {row, 1}));
}

void StrandEmitter::emitPadding(const Share &share, Index length) {
  clearInputGrad(b, operands,
                 {share.sequence, /*isOwner=*/nullptr,
                  share.origin + max(share.start, 0),
                  share.origin + min(share.end, length)},
                 channels, lanes);
}

void StrandEmitter::emit(Index begin, Index length) {
  weights = buildWidenTile(
      b, arithmetic, operands.getWeights({0, taps}, channels), allocate(taps));
  if (Value stored = operands.getBias(channels))
    bias =
        buildWidenTile(b, arithmetic, stored, getRows(allocate(1), Index(0)));

  // A sequence with no tokens has only its state's gradient. That is work for
  // the strand in which it starts, or at the very end for the last.
  bool hasOwners = operands.has(Operand::InitialStateGrad);
  Index count = min(operands.getNumTokens().narrow() - begin, length);
  Index first = operands.findSequence(hasOwners ? begin - 1 : begin);
  Index last = operands.findSequence(begin + count - 1);
  if (hasOwners)
    last = select(b, isEqual(b, begin + count, operands.getNumTokens()),
                  operands.getNumSequences().narrow() - 1, last);

  buildFor(b, first, last + 1, 1, [&](Index index) {
    Sequence sequence = operands.loadSequence(index);
    Index start = sequence.start - begin, end = start + sequence.length;
    Value hasWork = isLess(b, max(start, 0), min(end, count));
    if (hasOwners)
      hasWork = anyOf(b, {hasWork, isBetween(start, 0, count + 1)});
    // A state's rows are then out of reach too.
    Share share{sequence, begin.widen() - sequence.start.widen(),
                max(start, -past), min(end, length + 2 * history)};
    buildIf(b, hasWork, [&] {
      buildIf(
          b, sequence.isPadding, [&] { emitPadding(share, length); },
          [&] { emitShare(share, length); });
    });
  });
}
