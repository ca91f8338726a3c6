//===- WorkItem.cpp - What the CPU strategies share -----------------------===//

#include "WorkItem.h"
#include "Pairs.h"
#include "ccv/Kernel/Storage.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

using namespace ccv;
using namespace mlir;

Arithmetic ccv::getArithmetic(StatefulOp op, CPUScheduleAttr schedule,
                              const CPUTarget &target) {
  return {op, schedule.getUnrollTaps(), schedule.getFma(),
          target.hasAVX512 ? SiLUForm::Scaled : SiLUForm::Rational};
}

/// Channels too few for a tile join the block before them.
Index WorkItem::countBlocks(const Batch &batch, CPUScheduleAttr schedule) {
  return ceilDiv(max(batch.getNumChannels() - (schedule.getLanes() - 1), 1),
                 schedule.getChannelBlock());
}

static bool takesWholeSlot(StatefulOp op, CPUScheduleAttr schedule) {
  return !op.hasCursor() || (schedule.getWholeSlots() && op.getStateWidth());
}

int64_t WorkItem::countWindowRows(StatefulOp op, CPUScheduleAttr schedule) {
  return schedule.getWindow()
             ? *getWindowWidth(op, takesWholeSlot(op, schedule))
             : 0;
}

static bool hasPackedCoefficients(StatefulOp op) {
  return llvm::all_of(
      std::array{Operand::Weight, Operand::Bias}, [&](Operand operand) {
        Value array = op.getArray(operand);
        auto type = array ? cast<MemRefType>(array.getType()) : MemRefType();
        return !type || (type.getElementType().isF32() &&
                         type.getStridesAndOffset().first.front() == 1);
      });
}

WorkItem::WorkItem(LocBuilder &b, StatefulOp op, CPUScheduleAttr schedule,
                   const CPUTarget &target, Batch::Trust trust, Index number)
    : b(b), op(op), schedule(schedule), history(op.getHistorySize()),
      dilation(history > 0 ? op.getDilation() : 1), rows(schedule.getRows()),
      lanes(schedule.getLanes()),
      arithmetic(getArithmetic(op, schedule, target)), operands(b, op, trust),
      tiles(b, b.getInsertionBlock(), operands, arithmetic),
      windowWidth(countWindowRows(op, schedule)),
      hasWholeSlot(takesWholeSlot(op, schedule)) {
  // The other strategies read the packed rows in the order of memory. A region
  // works in that order too, and shuffling for it costs more than pairs gain.
  if (schedule.getWindow() && (windowWidth > 0 || !operands.hasState()) &&
      !schedule.getAlongTime() && !op.hasFusion())
    pairGroup = choosePairGroup(getTransposeLanes());

  // Channel blocks vary fastest, so that items in order stream whole rows.
  Index numBlocks = countBlocks(operands, schedule);
  Index block = number % numBlocks;
  firstChannel = block * schedule.getChannelBlock();
  numChannels = select(b, isEqual(b, block, numBlocks - 1),
                       operands.getNumChannels() - firstChannel,
                       schedule.getChannelBlock());

  // The spare tile also keeps the rows out of each other's cache sets.
  int64_t rowLength = schedule.getChannelBlock() + lanes;
  if (op.convolves() && (pairGroup > 0 || !hasPackedCoefficients(op))) {
    int64_t numRows = arithmetic.taps + (op.getArray(Operand::Bias) ? 1 : 0);
    packed = allocatePacked(numRows, rowLength);
    isPacked = tiles.allocate({}, b.getI1Type());
    memref::StoreOp::create(b, getBool(b, false), isPacked);
  }
  if (windowWidth > 0)
    window = tiles.allocate({windowWidth, rowLength},
                            operands.getStateStorageType());
  if ((op.getProducer() || op.hasWidePool()) && arithmetic.unrollTaps &&
      history > 0)
    carried = tiles.allocate({arithmetic.taps - 1, rowLength}, b.getF32Type());
  tile = number / numBlocks;
}

/// Rows of f32 keep their distance from the output as a band moves on. If that
/// is near a multiple of 4 KiB, the core takes each load to depend on a store.
Value WorkItem::allocatePacked(int64_t numRows, int64_t rowLength) {
  if (!op.getDataType().isF32())
    return tiles.allocate({numRows, rowLength}, b.getF32Type());
  constexpr int64_t page = 4096, halfPage = page / 2 / sizeof(float);
  Value memory =
      tiles.allocate((numRows * rowLength) + halfPage, b.getF32Type());
  Index distance = getAddress(b, memory) -
                   (operands.getOutputAddress() + firstChannel * sizeof(float));
  Index offset = (distance + (3 * page / 4)) / (page / 2) % 2 * halfPage;
  return memref::ReinterpretCastOp::create(
      b, memory, offset.getFoldResult(b),
      getAsIndexOpFoldResult(b.getContext(), {numRows, rowLength}),
      getAsIndexOpFoldResult(b.getContext(), {rowLength, 1}));
}

WorkItem WorkItem::narrowTo(int64_t numLanes, bool masked) const {
  WorkItem narrow = *this;
  narrow.rows = schedule.getNarrowRows();
  narrow.lanes = numLanes;
  narrow.isNarrow = true;
  narrow.isMasked = masked;
  narrow.pairGroup = 0;
  return narrow;
}

int64_t WorkItem::choosePairGroup(int64_t wanted) const {
  return schedule.getPairs() && arithmetic.dataType.isBF16() && wanted % 2 == 0
             ? wanted
             : 0;
}

WorkItem WorkItem::inPairs(int64_t group) const {
  WorkItem paired = *this;
  paired.pairGroup = choosePairGroup(group);
  return paired;
}

Index WorkItem::forEachWideSpan(Index begin, Index end,
                                ArrayRef<int64_t> widths, SpanFn emit) {
  for (int64_t width : widths.drop_back()) {
    if (width == widths.back())
      continue;
    Index split = begin + roundDown(end - begin, width);
    buildFor(b, begin, split, width, [&](Index at) { emit({at, width}); });
    begin = split;
  }
  return begin;
}

void WorkItem::forEachSpan(Index begin, Index end, ArrayRef<int64_t> widths,
                           SpanFn emit) {
  int64_t width = widths.back();
  buildFor(
      b, forEachWideSpan(begin, end, widths, emit), end, width,
      [&](Index at) { emit({isMasked ? at : min(at, end - width), width}); });
}

void WorkItem::forEachResultSpan(Index begin, Index end,
                                 ArrayRef<int64_t> widths,
                                 function_ref<Results(Span)> locate,
                                 SpanFn emit, function_ref<void()> drain) {
  int64_t width = widths.back();
  if (width == 1 || isMasked || !tiles.mayReadOutput()) {
    forEachSpan(begin, end, widths, emit);
    return;
  }
  begin = forEachWideSpan(begin, end, widths, emit);
  Index split = begin + roundDown(end - begin, width);
  // The last span is a second run of the same loop, which halves the code.
  buildFor(b, 0, select(b, isLess(b, split, end), 2, 1), 1, [&](Index run) {
    Value isLast = isEqual(b, run, 1);
    tiles.keepResults(locate({split - width, width}), isLast, [&] {
      buildFor(b, select(b, isLast, end - width, begin),
               select(b, isLast, end, split), width,
               [&](Index at) { emit({at, width}); });
      if (drain)
        drain();
    });
  });
}

void WorkItem::forEachRowChunk(int64_t numRows, Type elementType, SpanFn emit) {
  int64_t chunk = numRows;
  if (numRows > schedule.getTransposeRows())
    chunk = std::min(numRows, 8 * schedule.getTransposeBytes() /
                                  elementType.getIntOrFloatBitWidth());
  buildFor(b, 0, numRows, chunk,
           [&](Index row) { emit({min(row, numRows - chunk), chunk}); });
}

int64_t WorkItem::getTransposeLanes() const {
  int64_t wanted = schedule.getTransposeLanes();
  return lanes % wanted == 0 ? wanted : lanes;
}

Span WorkItem::toChannels(Span inBlock) const {
  inBlock.begin = firstChannel + inBlock.begin;
  return inBlock;
}

Samples WorkItem::findRow(const Sequence &sequence, Index token) {
  return tiles.findRow(sequence, token, {firstChannel, numChannels}, window,
                       window ? locateInWindow(sequence, min(token, -1)) : 0);
}

Index WorkItem::locateInWindow(const Sequence &sequence, Index token) {
  return hasWholeSlot ? SlotMap(b, operands, sequence).locateOld(token)
                      : token + windowWidth;
}

SmallVector<Value> WorkItem::loadDynamic(const Results &results) {
  SmallVector<Value> loaded = tiles.loadDynamic(results);
  for (Value &tile : loaded)
    if (!isSameForAllChannels(tile)) {
      Value stored =
          std::exchange(tile, tiles.allocateLike(tile, b.getF32Type()));
      widen(stored, tile);
    }
  return loaded;
}

void WorkItem::widen(Value from, Value to) {
  if (pairGroup > 0)
    widenToPairs(b, from, to, pairGroup);
  else
    buildWidenTile(b, arithmetic, from, to);
}

void WorkItem::round(Value from, Value to) {
  if (pairGroup > 0)
    narrowFromPairs(b, from, to, pairGroup, arithmetic.hasShortNaNs);
  else
    buildRoundTile(b, arithmetic, from, to);
}

Span WorkItem::toOwnColumns(Span inBlock) const {
  inBlock.begin = ceilDiv(inBlock.begin, lanes) * lanes;
  return inBlock;
}

void WorkItem::packCoefficients() {
  if (isPrepacked())
    return;
  buildIf(b, negate(b, memref::LoadOp::create(b, isPacked)), [&] {
    memref::StoreOp::create(b, getBool(b, true), isPacked);
    forEachSpan(0, numChannels, lanes, [&](Span inBlock) {
      Index firstColumn = toPackedColumns(inBlock).begin;
      int64_t count = getTransposeLanes();
      buildFor(b, 0, lanes, count, [&](Index lane) {
        Span channels = toChannels({inBlock.begin + lane, count});
        Span columns(firstColumn + lane, count);
        Type type = getElementTypeOrSelf(op.getArray(Operand::Weight));
        forEachRowChunk(arithmetic.taps, type, [&](Span taps) {
          widen(operands.getWeights(taps, channels),
                getPackedWeights(taps, columns));
        });
        if (Value bias = operands.getBias(channels))
          widen(bias, getPackedBias(columns));
      });
    });
  });
}

Value WorkItem::paysToPack() {
  return isPrepacked() || isNarrow ? getBool(b, true)
                                   : isLess(b, 1, operands.getNumTokens());
}

Value WorkItem::getPackedWeights(Span taps, Span columns) {
  if (isPrepacked())
    return operands.getWeights(taps, toChannels(columns));
  return getSlice(b, packed, {taps, columns});
}

Value WorkItem::getPackedBias(Span columns) {
  if (!op.getArray(Operand::Bias))
    return nullptr;
  if (isPrepacked())
    return operands.getBias(toChannels(columns));
  return getSlice(b, packed, {Index(arithmetic.taps), columns});
}
