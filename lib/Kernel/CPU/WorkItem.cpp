//===- WorkItem.cpp - What the CPU strategies share -----------------------===//

#include "WorkItem.h"
#include "Pairs.h"
#include "ccv/Kernel/Storage.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

using namespace ccv;
using namespace mlir;

/// Columns need many tokens to repay their history, so the threads get a strip
/// each. But decode streams a state's rows best if they are long.
static Index getBlockWidth(LocBuilder &b, const Batch &batch,
                           const Plan &plan) {
  int64_t widest = plan.schedule.getChannelBlock();
  int64_t staged = std::min(widest, plan.stagedChannels);
  return plan.decodesByRows ? select(b, batch.isDecodeStep(), widest, staged)
                            : staged;
}

/// Channels too few for a tile join the block before them.
Index WorkItem::countBlocks(LocBuilder &b, const Batch &batch,
                            const Plan &plan) {
  return ceilDiv(max(batch.getNumChannels() - (plan.lanes - 1), 1),
                 getBlockWidth(b, batch, plan));
}

WorkItem::WorkItem(LocBuilder &b, StatefulOp op, const Plan &plan,
                   Batch::Trust trust, Index number)
    : b(b), op(op), plan(plan), operands(b, op, trust),
      tiles(b, b.getInsertionBlock(), operands, plan.arithmetic) {
  // Channel blocks vary fastest, so that items in order stream whole rows.
  Index numBlocks = countBlocks(b, operands, plan);
  Index block = number % numBlocks, width = getBlockWidth(b, operands, plan);
  firstChannel = block * width;
  numChannels = select(b, isEqual(b, block, numBlocks - 1),
                       operands.getNumChannels() - firstChannel, width);

  // The spare tile also keeps the rows out of each other's cache sets.
  int64_t rowLength = plan.stagedChannels + plan.lanes;
  if (plan.packs) {
    int64_t numRows =
        plan.arithmetic.taps + (op.getArray(Operand::Bias) ? 1 : 0);
    packed = allocatePacked(numRows, rowLength);
    isPacked = tiles.allocate({}, b.getI1Type());
    dropCoefficients();
  }
  if (plan.windowWidth > 0)
    window = tiles.allocate({plan.windowWidth, rowLength},
                            operands.getStateStorageType());
  if (plan.carries)
    carried =
        tiles.allocate({plan.arithmetic.taps - 1, rowLength}, b.getF32Type());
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

WorkItem::WorkItem(const WorkItem &item, const Plan &plan)
    : b(item.b), op(item.op), plan(plan), operands(item.operands),
      tiles(item.tiles), tile(item.tile), firstChannel(item.firstChannel),
      numChannels(item.numChannels), window(item.window), carried(item.carried),
      packed(item.packed), isPacked(item.isPacked) {}

void WorkItem::forEachSpan(ArrayRef<int64_t> widths, SpanFn emit,
                           const Updates &updates) {
  coverRange(b, tiles, 0, numChannels, widths, plan.getTail(), emit, updates);
}

void WorkItem::forEachRowChunk(int64_t numRows, Type elementType, SpanFn emit) {
  int64_t chunk = numRows;
  if (numRows > plan.schedule.getTransposeRows())
    chunk = std::min(numRows, 8 * plan.schedule.getTransposeBytes() /
                                  elementType.getIntOrFloatBitWidth());
  coverRange(b, tiles, 0, numRows, chunk, Tail::Overlap, emit);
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
  return plan.hasWholeSlot ? SlotMap(b, operands, sequence).locateOld(token)
                           : token + plan.windowWidth;
}

Deltas WorkItem::loadDeltas(const Results &results) {
  Deltas loaded = tiles.loadDeltas(results);
  if (!loaded)
    return {};
  auto reorder = [this](Value tile) {
    return !tile || isSameForAllChannels(tile) ? tile : widen(tile);
  };
  return {[loaded, reorder](Index tap) { return reorder(loaded.ofTap(tap)); },
          reorder(loaded.mask)};
}

void WorkItem::widen(Value from, Value to) {
  if (plan.pairGroup > 0)
    widenToPairs(b, from, to, plan.pairGroup);
  else
    buildWidenTile(b, plan.arithmetic, from, to);
}

Value WorkItem::widen(Value tile) {
  Value widened = tiles.allocateLike(tile, b.getF32Type());
  widen(tile, widened);
  return widened;
}

void WorkItem::round(Value from, Value to) {
  if (plan.pairGroup > 0)
    narrowFromPairs(b, from, to, plan.pairGroup, plan.arithmetic.hasShortNaNs);
  else
    buildRoundTile(b, plan.arithmetic, from, to);
}

Span WorkItem::toOwnColumns(Span inBlock) const {
  inBlock.begin = ceilDiv(inBlock.begin, plan.lanes) * plan.lanes;
  return inBlock;
}

void WorkItem::dropCoefficients() {
  memref::StoreOp::create(b, getBool(b, false), isPacked);
}

void WorkItem::packCoefficients() {
  if (!plan.packs)
    return;
  buildIf(b, negate(b, memref::LoadOp::create(b, isPacked)), [&] {
    memref::StoreOp::create(b, getBool(b, true), isPacked);
    forEachSpan(plan.lanes, [&](Span inBlock) {
      Index firstColumn = toPackedColumns(inBlock).begin;
      int64_t count = plan.getTransposeLanes();
      buildFor(b, 0, plan.lanes, count, [&](Index lane) {
        Span channels = toChannels({inBlock.begin + lane, count});
        Span columns(firstColumn + lane, count);
        Type type = getElementTypeOrSelf(op.getArray(Operand::Weight));
        forEachRowChunk(plan.arithmetic.taps, type, [&](Span taps) {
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
  return !plan.packs || plan.isNarrow ? getBool(b, true)
                                      : isLess(b, 1, operands.getNumTokens());
}

Value WorkItem::getPackedWeights(Span taps, Span columns) {
  if (!plan.packs)
    return operands.getWeights(taps, toChannels(columns));
  return getSlice(b, packed, {taps, columns});
}

Value WorkItem::getPackedBias(Span columns) {
  if (!op.getArray(Operand::Bias))
    return nullptr;
  if (!plan.packs)
    return operands.getBias(toChannels(columns));
  return getSlice(b, packed, {Index(plan.arithmetic.taps), columns});
}
