//===- Spans.cpp - Cover a range with whole tiles -------------------------===//

#include "Spans.h"

#include "FlatState.h"

using namespace ccv;
using namespace mlir;

/// If `condition` holds, undoes what `emit` does to `kept`.
static void keep(LocBuilder &b, TileEmitter &tiles, ArrayRef<Value> kept,
                 Value condition, function_ref<void()> emit) {
  SmallVector<std::pair<Value, Value>> copies;
  for (Value tile : kept) {
    // This way it need not be transposed.
    if (isFlat(tile))
      tile = viewFlat(b, tile);
    copies.emplace_back(tile, tiles.allocateLike(tile));
  }
  buildIf(b, condition, [&] {
    for (auto [tile, copy] : copies)
      buildCopy(b, tile, copy);
  });
  emit();
  buildIf(b, condition, [&] {
    for (auto [tile, copy] : copies)
      buildCopy(b, copy, tile);
  });
}

void ccv::coverRange(LocBuilder &b, TileEmitter &tiles, Index begin, Index end,
                     ArrayRef<int64_t> widths, Tail tail,
                     function_ref<void(Span)> emit, const Updates &updates) {
  auto emitLoop = [&](Index first, Index last, int64_t width) {
    buildFor(b, first, last, width, [&](Index at) { emit({at, width}); });
  };
  int64_t width = widths.back();
  for (int64_t wide : widths.drop_back())
    if (wide != width) {
      Index split = begin + roundDown(end - begin, wide);
      emitLoop(std::exchange(begin, split), split, wide);
    }
  if (tail == Tail::InPlace || width == 1) {
    emitLoop(begin, end, width);
    return;
  }

  Index split = begin + roundDown(end - begin, width);
  SmallVector<Value> overlapped;
  if (updates.locate)
    overlapped = updates.locate({max(split - width, 0), width});
  if (overlapped.empty()) {
    buildFor(b, begin, end, width,
             [&](Index at) { emit({min(at, end - width), width}); });
    return;
  }
  // The last tile is a run of the same loop, which halves the code.
  buildFor(b, select(b, isLess(b, split, end), 0, 1), 2, 1, [&](Index run) {
    Value isLast = isEqual(b, run, 0);
    keep(b, tiles, overlapped, isLast, [&] {
      emitLoop(select(b, isLast, end - width, begin),
               select(b, isLast, end, split), width);
      if (updates.drain)
        updates.drain();
    });
  });
}
