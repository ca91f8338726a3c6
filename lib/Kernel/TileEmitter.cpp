//===- TileEmitter.cpp - The steps of a tuned kernel ----------------------===//

#include "ccv/Kernel/TileEmitter.h"

#include "Shuffles.h"
#include "ccv/Contract/GradientScratch.h"
#include "ccv/Emit/SlotMap.h"
#include "ccv/Kernel/Storage.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"
#include <numeric>

using namespace ccv;
using namespace mlir;

static int64_t getConstantSize(Span span) {
  std::optional<int64_t> size = span.size.getConstant();
  assert(size && "a register tile has a static shape");
  return *size;
}

static Span shift(Span span, Index distance) {
  span.begin = span.begin + distance;
  return span;
}

LogicalResult ccv::checkExpandable(StatefulOp op, bool window) {
  if (op.isOnTensors())
    return op.emitOpError("must be bufferized first");
  if (lacksScratch(op.getKind(), op.getNumTaps(), op.getPresence()))
    return op.emitOpError("must be given its scratch first");
  if (window && op.hasTrees())
    return op.emitOpError("needs tokens that follow each other for a window");
  if (window && !getWindowWidth(op, /*wholeSlot=*/false))
    return op.emitOpError("needs a state of static width for a window");
  return success();
}

std::optional<int64_t> ccv::getWindowWidth(StatefulOp op, bool wholeSlot) {
  return op.hasCursor() && !wholeSlot ? op.getHistorySize()
                                      : op.getStateWidth();
}

/// Tensors bufferize to the identity layout.
bool ccv::hasSamplesInnermost(Type pool) {
  auto type = dyn_cast<MemRefType>(pool);
  return !type || type.isLastDimUnitStride();
}

TileEmitter::TileEmitter(LocBuilder &b, Block *scratchBlock,
                         const KernelOperands &operands,
                         const Arithmetic &arithmetic)
    : b(b), scratchBlock(scratchBlock), operands(operands),
      arithmetic(arithmetic), producer(operands.getOp().getProducer().body),
      consumer(operands.getOp().getConsumer().body),
      dilation(operands.getOp().getDilation()),
      history(operands.getOp().getHistorySize()) {}

Value TileEmitter::allocate(ArrayRef<int64_t> shape, Type elementType) {
  return allocateScratch(b, scratchBlock, shape, elementType);
}

Value TileEmitter::allocateLike(Value tile, Type elementType) {
  auto type = cast<MemRefType>(tile.getType());
  return allocate(type.getShape(),
                  elementType ? elementType : type.getElementType());
}

SmallVector<Value> TileEmitter::getSources(const Samples &samples,
                                           Span channels) {
  channels = shift(channels, samples.firstChannel);
  Span tokens = samples.tokens;
  tokens.begin = operands.findToken(samples.sequence, tokens.begin);
  SmallVector<Value> sources = {
      operands.getTokens(getTokens(operands.getOp().getKind()),
                         samples.sequence, tokens, channels)};
  if (producer)
    sources.append(operands.getFused(operands.producerInputs, samples.sequence,
                                     tokens, channels));
  return sources;
}

void TileEmitter::produce(ValueRange sources, Value to) {
  Type type = operands.getStorageType();
  Value samples = sources.front();
  if (producer) {
    samples = getElementTypeOrSelf(to) == type ? to : allocateLike(to, type);
    applyToTile(b, *producer, sources, samples);
  }
  if (samples != to)
    buildCopySamples(b, arithmetic, samples, to);
}

void TileEmitter::prefetchSample(const Sequence &sequence, Index token,
                                 Index channel) {
  for (Value source : getSources({sequence, token}, channel))
    if (isa<MemRefType>(source.getType()))
      memref::PrefetchOp::create(b, source, ValueRange(), /*isWrite=*/false,
                                 /*localityHint=*/2, /*isDataCache=*/true);
}

void TileEmitter::copySamples(const Samples &samples, Span channels, Value to) {
  buildCopySamples(b, arithmetic, loadSamples(samples, channels), to);
}

Value TileEmitter::gatherSamples(Samples samples, Span channels) {
  Span tokens = samples.tokens;
  Value tile = allocate({getConstantSize(tokens), getConstantSize(channels)},
                        operands.getStorageType());
  for (int64_t row : llvm::seq(getConstantSize(tokens))) {
    samples.tokens = {tokens.begin + tokens.step * row, 1};
    copySamples(samples, channels,
                getSlice(b, tile, {{row, 1}, {0, channels.size}}));
  }
  return tile;
}

Value TileEmitter::loadSamples(const Samples &samples, Span channels) {
  if (samples.row && !samples.isOld)
    return getSlice(b, samples.row, channels);
  if (operands.isScattered(samples.sequence) &&
      samples.tokens.size.getConstant() != 1)
    return gatherSamples(samples, channels);
  SmallVector<Value> sources = getSources(samples, channels);
  if (!producer && !samples.row)
    return sources.front();
  Value tile =
      allocateLike(sources.front(), samples.row ? operands.getStateStorageType()
                                                : operands.getStorageType());
  buildIf(
      b, samples.row ? samples.isOld : getBool(b, false),
      [&] { buildCopy(b, getSlice(b, samples.row, channels), tile); },
      [&] { produce(sources, tile); });
  return tile;
}

/// Returns a tile that has each channel's element of an [N, C / g] view.
Value TileEmitter::spreadGroups(Value view, Span rows, Span channels,
                                int64_t groupSize) {
  Index firstGroup = channels.begin / groupSize;
  if (channels.isDropped)
    return getSlice(b, view, {rows, firstGroup});
  if (groupSize == 1)
    return cast<MemRefType>(view.getType()).isLastDimUnitStride()
               ? operands.getTile(view, {rows, channels})
               : getSlice(b, view, {rows, channels});
  int64_t count = getConstantSize(channels);
  if (groupSize % count == 0)
    return viewRepeated(b, getSlice(b, view, {rows, {firstGroup, 1}}), count);

  // The tile is pieces that each lie in one group.
  int64_t piece = std::gcd(groupSize, count), numRows = getConstantSize(rows);
  Type type = getElementTypeOrSelf(view);
  Value pieces;
  if (piece == groupSize) {
    pieces = getSlice(b, view, {rows, {firstGroup, count / piece}});
  } else {
    pieces = allocate({numRows, count / piece}, type);
    // A masked tile reaches past the last group.
    Index last = getSize(b, view, 1) - 1;
    for (int64_t index : llvm::seq(count / piece)) {
      Index group = min((channels.begin + (index * piece)) / groupSize, last);
      buildCopy(b, getSlice(b, view, {rows, {group, 1}}),
                getSlice(b, pieces, {{0, numRows}, {index, 1}}));
    }
  }
  auto spread = [&](Value row) {
    return pick(b, row, count, [&](int64_t lane) { return lane / piece; });
  };
  Value tile = allocate({numRows, count}, type);
  writeRows(b, llvm::map_to_vector(getRows(b, readTile(b, pieces)), spread),
            tile);
  return tile;
}

Deltas TileEmitter::loadDeltas(const Results &results) {
  if (!operands.deltas)
    return {};
  Span rows = shift(results.tokens, results.sequence.start);
  Span channels = results.channels;
  int64_t groupSize = operands.getOp().getContractAttributes().groupSize;
  Deltas deltas{[this, rows, channels, groupSize](Index tap) {
    return spreadGroups(operands.getDeltas(tap), rows, channels, groupSize);
  }};
  // The mask is one group for any tile.
  channels.begin = 0;
  if (operands.mask)
    deltas.mask = spreadGroups(operands.mask, rows, channels,
                               2 * getConstantSize(channels));
  return deltas;
}

Value TileEmitter::getOutput(const Results &results) {
  return operands.getTokens(Operand::Output, results.sequence, results.tokens,
                            results.channels);
}

SmallVector<Value> TileEmitter::getConsumerInputs(const Results &results) {
  return operands.getFused(operands.consumerInputs, results.sequence,
                           results.tokens, results.channels);
}

void TileEmitter::storeResults(const Results &results,
                               function_ref<void(Value)> compute,
                               Value isWanted, ValueRange staged) {
  if (!isWanted && !consumer) {
    compute(getOutput(results));
    return;
  }
  SmallVector<int64_t> shape;
  for (Span span : {results.tokens, results.channels})
    if (!span.isDropped)
      shape.push_back(getConstantSize(span));
  Value computed = allocate(shape, operands.getStorageType());
  compute(computed);
  buildIf(b, isWanted ? isWanted : getBool(b, true), [&] {
    if (!consumer) {
      buildCopy(b, computed, getOutput(results));
      return;
    }
    SmallVector<Value> inputs = {computed};
    if (staged.empty())
      inputs.append(getConsumerInputs(results));
    llvm::append_range(inputs, staged);
    applyToTile(b, *consumer, inputs, getOutput(results));
  });
}

void TileEmitter::storePadding(const Results &results) {
  auto clear = [&](Value tile) { buildZeroFill(b, tile); };
  if (operands.getOp().consumesPadding())
    storeResults(results, clear);
  else
    clear(getOutput(results));
}

void TileEmitter::storeNaN(const Results &results) {
  Value tile = getOutput(results);
  Type type = getElementTypeOrSelf(tile);
  Value ones =
      arith::ConstantIntOp::create(b, -1, type.getIntOrFloatBitWidth());
  linalg::FillOp::create(b, b.createOrFold<arith::BitcastOp>(type, ones), tile);
}

bool TileEmitter::mayReadOutput() const {
  StatefulOp op = operands.getOp();
  return llvm::any_of(op->getOpOperands(),
                      [&](OpOperand &use) { return op.mayBeOutput(use); });
}

SmallVector<Value> TileEmitter::locateUpdated(const Results &results) {
  if (!mayReadOutput())
    return {};
  return {getOutput(results)};
}

Samples TileEmitter::findRow(const Sequence &sequence, Index token,
                             Span channels, Value window, Index oldRow) {
  Samples samples{sequence, max(token, 0), channels.begin};
  if (sequence.path) {
    // For an old sample any token will do, and the last needs no climb.
    samples.tokens.begin = operands.findToken(
        sequence, select(b, isLess(b, token, 0), sequence.length - 1, token));
    samples.sequence.path.reset();
  }
  Value input;
  bool areAlike = !producer && !operands.getOp().hasWidePool();
  if (areAlike)
    samples.row = input = getSources(samples, {0, channels.size}).front();
  if (!window)
    return samples;
  Value old = getSlice(b, window, {oldRow, {0, channels.size}});
  if (!areAlike) {
    samples.row = old;
    samples.isOld = isLess(b, token, 0);
    return samples;
  }
  auto type = cast<MemRefType>(input.getType());
  int64_t stride = type.isLastDimUnitStride() ? 1 : ShapedType::kDynamic;
  type = MemRefType::get(
      ShapedType::kDynamic, type.getElementType(),
      b.getAttr<StridedLayoutAttr>(ShapedType::kDynamic, stride));
  input = b.createOrFold<memref::CastOp>(type, input);
  old = b.createOrFold<memref::CastOp>(type, old);
  samples.row =
      b.createOrFold<arith::SelectOp>(isLess(b, token, 0), old, input);
  return samples;
}

void TileEmitter::emitOutput(const Sequence &sequence, Span tokens,
                             const ChannelTile &tile, ArrayRef<TapRun> runs) {
  auto getScratch = [&] {
    return allocate({getConstantSize(tokens), getConstantSize(tile.channels)},
                    b.getF32Type());
  };
  Results results{sequence, tokens, tile.channels};
  storeResults(results, [&](Value output) {
    buildConvTile(b, arithmetic,
                  {runs, tile.weights, tile.bias, getScratch, output,
                   /*stopAtSums=*/false, loadDeltas(results)});
  });
}

void TileEmitter::emitBody(const Sequence &sequence, Span tokens,
                           const ChannelTile &tile) {
  auto samples = [&](Index tap) {
    return loadSamples({sequence, shift(tokens, tap * dilation - history)},
                       tile.channels);
  };
  emitOutput(sequence, tokens, tile, TapRun{arithmetic.taps, samples});
}

void TileEmitter::loadOldState(const Sequence &sequence, Span samples,
                               Span channels, Value to) {
  buildIf(
      b, sequence.readsState,
      [&] {
        buildCopy(b, operands.getOldState(sequence, samples, channels), to);
      },
      [&] { buildZeroFill(b, to); });
}

void TileEmitter::emitHeadFromMemory(const Sequence &sequence,
                                     const ChannelTile &tile) {
  Span channels = tile.channels;
  Value old =
      allocate({1, getConstantSize(channels)}, operands.getStateStorageType());
  SlotMap slot(b, operands, sequence);
  Index head = min(sequence.length, operands.countHead(sequence));
  buildFor(b, 0, head, 1, [&](Index token) {
    auto [context, place] = operands.findContext(sequence, token);
    auto locate = [&, place = place](Index tap) {
      return place + tap * dilation - history;
    };
    auto oldSamples = [&](Index tap) {
      loadOldState(sequence, {slot.locateOld(locate(tap)), 1}, channels, old);
      return old;
    };
    auto newSamples = [&, &context = context](Index tap) {
      return loadSamples({context, {locate(tap), 1}}, channels);
    };
    emitOutput(sequence, {token, 1}, tile,
               {TapRun{ceilDiv(history - place, dilation), oldSamples},
                TapRun{arithmetic.taps, newSamples}});
  });
}

void TileEmitter::emitHeadInMemory(const Sequence &sequence,
                                   const ChannelTile &tile) {
  if (history > 0)
    emitHeadFromMemory(sequence, tile);
  emitNewState(sequence, tile.channels);
}

/// In ascending order, a sample is read before its place is written.
void TileEmitter::emitNewState(const Sequence &given, Span channels) {
  buildIf(b, given.writesState, [&] {
    Sequence sequence = operands.followPath(given);
    SlotMap slot(b, operands, sequence);
    auto getRow = [&](Index token) {
      return operands.getNewState(sequence, {slot.locateNew(token), 1},
                                  channels);
    };
    Index first = slot.getFirstWritten();
    if (!slot.wraps())
      buildFor(b, first, 0, 1, [&](Index token) {
        loadOldState(sequence, {slot.locateOld(token), 1}, channels,
                     getRow(token));
      });
    buildFor(b, max(first, 0), sequence.length, 1, [&](Index token) {
      copySamples({sequence, {token, 1}}, channels, getRow(token));
    });
  });
}

void TileEmitter::emitCapture(const Sequence &sequence, Index token,
                              Index count, Span channels) {
  Value to = operands.getStateUpdate(sequence, {token, 1}, channels);
  buildIf(
      b, isLess(b, token, count),
      [&] { buildCopy(b, loadSamples({sequence, {token, 1}}, channels), to); },
      [&] { buildZeroFill(b, to); });
}
