//===- ResultPipeline.cpp - From sums to stored results -------------------===//

#include "ResultPipeline.h"
#include "Streaming.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace ccv;
using namespace mlir;

static Index get(LocBuilder &b, Value variable) {
  return Index(b, memref::LoadOp::create(b, variable).getResult());
}

static void set(LocBuilder &b, Value variable, Index value) {
  memref::StoreOp::create(b, value.getValue(b), variable);
}

static Value getPart(LocBuilder &b, Value tile, Span part) {
  return getSlice(b, tile, {part, {0, getSize(b, tile, 1)}});
}

static SmallVector<Value> getParts(LocBuilder &b, ValueRange tiles, Span part) {
  return llvm::map_to_vector(
      tiles, [&](Value tile) { return getPart(b, tile, part); });
}

/// Returns how many stages would have enough to do.
static int64_t countStages(WorkItem &item) {
  int64_t count = item.plan.arithmetic.activation == Activation::SiLU ? 3 : 1;
  Type type = item.op.getDataType();
  bool roundsSlowly = type.isBF16() || (type.isF16() && item.op.getConsumer());
  return count + (roundsSlowly ? 1 : 0);
}

ResultPipeline::ResultPipeline(WorkItem &item, const Results &first,
                               int64_t maxStages)
    : item(item), b(item.b), first(first),
      rows(isAlongTime() ? 1 : *first.tokens.size.getConstant()),
      lanes(
          *(isAlongTime() ? first.tokens : first.channels).size.getConstant()),
      marksEmptySlots(item.tiles.mayReadOutput()) {
  // Stale bits in an empty slot could be subnormal, and so slow.
  auto allocateTile = [&] {
    return buildZeroFill(b, item.tiles.allocate({rows, lanes}, b.getF32Type()));
  };
  slots.resize(std::min(countStages(item), maxStages) - 1);
  for (Slot &slot : slots) {
    slot.token = item.tiles.allocate({}, b.getIndexType());
    slot.channel = item.tiles.allocate({}, b.getIndexType());
    set(b, slot.token, marksEmptySlots ? -1 : first.tokens.begin);
    set(b, slot.channel, first.channels.begin);
    slot.values = allocateTile();
  }
  if (slots.size() > 1)
    std::generate_n(std::back_inserter(slots[1].reduced),
                    item.plan.arithmetic.countReduced(), allocateTile);
  if (slots.size() > 2)
    slots[2].isActivated = true;
}

void ResultPipeline::forEachPart(WorkItem::SpanFn emit) const {
  // Rows that are transposed on their way out must stay together.
  int64_t step =
      item.plan.hasColumns() ? rows : item.plan.schedule.getFinishRows();
  for (int64_t row = 0; row < rows; row += step)
    emit({row, std::min(rows - row, step)});
}

void ResultPipeline::store(const Slot &slot, Span part, Index token,
                           Span inBlock) {
  Value results = getPart(b, slot.values, part);
  if (!slot.isActivated)
    results = buildFinishTile(b, item.plan.arithmetic, results,
                              item.tiles.allocateLike(results),
                              getParts(b, slot.reduced, part));
  Span tokens(token + part.begin * first.tokens.step, part.size,
              first.tokens.step);
  if (isAlongTime()) {
    tokens.size = lanes;
    results = getSlice(b, results, {Index(0), {0, lanes}});
  }
  item.tiles.storeResults(
      {first.sequence, tokens, item.toChannels(inBlock)}, [&](Value output) {
        item.round(results, streams ? markStreamed(output) : output);
      });
}

void ResultPipeline::advance() {
  Index token = get(b, slots.back().token);
  Span inBlock = first.channels;
  inBlock.begin = get(b, slots.back().channel);
  Value isFull = marksEmptySlots ? isAtMost(b, 0, token) : getBool(b, true);
  // A part frees its registers before the next one takes any.
  forEachPart([&](Span part) {
    buildIf(b, isFull, [&] { store(slots.back(), part, token, inBlock); });
    for (size_t index = slots.size() - 1; index > 0; --index) {
      const Slot &from = slots[index - 1], &to = slots[index];
      Value sums = getPart(b, from.values, part);
      if (to.isActivated) {
        buildFinishTile(b, item.plan.arithmetic, sums,
                        getPart(b, to.values, part),
                        getParts(b, from.reduced, part));
        continue;
      }
      buildCopy(b, sums, getPart(b, to.values, part));
      buildReduceTile(b, item.plan.arithmetic, sums,
                      getParts(b, to.reduced, part));
    }
  });
  for (size_t index = slots.size() - 1; index > 0; --index) {
    set(b, slots[index].token, get(b, slots[index - 1].token));
    set(b, slots[index].channel, get(b, slots[index - 1].channel));
  }
}

void ResultPipeline::push(Index token, Span inBlock,
                          function_ref<void(Value)> sum) {
  if (hasOneStage()) {
    Slot slot;
    slot.values = item.tiles.allocate(
        {rows, isAlongTime() ? lanes : *inBlock.size.getConstant()},
        b.getF32Type());
    sum(slot.values);
    forEachPart([&](Span part) { store(slot, part, token, inBlock); });
    return;
  }
  advance();
  set(b, slots.front().token, token);
  set(b, slots.front().channel, inBlock.begin);
  sum(slots.front().values);
}

void ResultPipeline::pushRow(Span tokens, ArrayRef<int64_t> widths,
                             function_ref<void(Span, Value)> sum) {
  auto emitTile = [&](Span inBlock) {
    push(tokens.begin, inBlock, [&](Value sums) { sum(inBlock, sums); });
  };
  auto locateUpdated = [&](Span inBlock) {
    return item.tiles.locateUpdated(
        {first.sequence, tokens, item.toChannels(inBlock)});
  };
  item.forEachSpan(widths, emitTile, {locateUpdated, [&] { drain(); }});
}

void ResultPipeline::drain() {
  buildFor(b, 0, static_cast<int64_t>(slots.size()), 1, [&](Index) {
    advance();
    if (marksEmptySlots)
      set(b, slots.front().token, -1);
  });
}
