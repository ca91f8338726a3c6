//===- RegisterWindow.cpp - Samples in the registers of a thread ----------===//

#include "RegisterWindow.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace ccv;
using namespace mlir;

void ccv::pinLoads(LocBuilder &b, Value scratch) {
  auto type = cast<MemRefType>(scratch.getType());
  auto rowType = VectorType::get(type.getDimSize(1), type.getElementType());
  int64_t rowBits = type.getDimSize(1) * type.getElementTypeBitWidth();
  int64_t wordBits = std::min<int64_t>(rowBits, 32);
  auto wordsType =
      VectorType::get(rowBits / wordBits, b.getIntegerType(wordBits));
  auto pin = [&](Value word) {
    return LLVM::InlineAsmOp::create(
               b, word.getType(), word, /*asm_string=*/"",
               wordBits == 32 ? "=r,0,~{memory}" : "=h,0,~{memory}",
               /*has_side_effects=*/true, /*is_align_stack=*/false,
               LLVM::TailCallKind::None, /*asm_dialect=*/nullptr,
               /*operand_attrs=*/nullptr)
        .getRes();
  };
  for (int64_t row : llvm::seq(type.getDimSize(0))) {
    SmallVector<Value> at = {Index(row).getValue(b), Index(0).getValue(b)};
    Value words = vector::BitCastOp::create(
        b, wordsType, vector::LoadOp::create(b, rowType, scratch, at));
    words = vector::FromElementsOp::create(
        b, wordsType,
        llvm::map_to_vector(vector::ToElementsOp::create(b, words).getResults(),
                            pin));
    vector::StoreOp::create(b, vector::BitCastOp::create(b, rowType, words),
                            scratch, at);
  }
}

static Value getRows(LocBuilder &b, Value scratch, int64_t first,
                     int64_t count) {
  return getSlice(b, scratch, {{first, count}, {0, getSize(b, scratch, 1)}});
}

void StagedRows::load(ValueRange operands, int64_t first) {
  for (auto [index, operand] : llvm::enumerate(operands)) {
    auto type = dyn_cast<MemRefType>(operand.getType());
    if (index == copies.size()) {
      copies.push_back(type ? tiles.allocate({numRows, type.getDimSize(1)},
                                             type.getElementType())
                            : operand);
      // There is no register for one byte.
      isPinned.push_back(
          type && !llvm::is_contained(type.getStridesAndOffset().first, 0) &&
          type.getDimSize(1) * type.getElementTypeBitWidth() > 8);
    }
    if (type)
      buildCopy(b, operand,
                getRows(b, copies[index], first, type.getDimSize(0)));
  }
}

SmallVector<Value> StagedRows::get(int64_t first, int64_t count) const {
  return llvm::map_to_vector(copies, [&](Value copy) {
    return isa<MemRefType>(copy.getType()) ? getRows(b, copy, first, count)
                                           : copy;
  });
}

void StagedRows::pin(int64_t first, int64_t count) const {
  for (auto [rows, pins] : llvm::zip_equal(get(first, count), isPinned))
    if (pins)
      pinLoads(b, rows);
}

RegisterWindow::RegisterWindow(LocBuilder &b, const KernelOperands &operands,
                               TileEmitter &tiles, const Arithmetic &arithmetic,
                               Span channels, int64_t numPast,
                               int64_t numTokens, Type type)
    : b(b), operands(operands), tiles(tiles), arithmetic(arithmetic),
      channels(channels), lanes(*channels.size.getConstant()), numPast(numPast),
      samples(tiles.allocate({numPast + numTokens, lanes}, type)),
      hasSources(operands.getOp().getProducer() ||
                 type != operands.getStorageType()),
      sources(b, tiles, numPast + numTokens), consumed(b, tiles, numTokens),
      deltas(b, tiles, numTokens) {}

Value RegisterWindow::widen(Value tile) {
  return buildWidenTile(b, arithmetic, tile,
                        tiles.allocateLike(tile, b.getF32Type()));
}

void RegisterWindow::loadCoefficients() {
  auto stage = [&](Value tile) {
    return buildCopy(b, tile, tiles.allocateLike(tile));
  };
  if (operands.getOp().convolves())
    weights = stage(operands.getWeights({0, arithmetic.taps}, channels));
  if (Value tile = operands.getBias(channels))
    bias = stage(tile);
}

Value RegisterWindow::get(int64_t first, int64_t count) const {
  return getRows(b, samples, numPast + first, count);
}

void RegisterWindow::load(const Sequence &sequence, int64_t first,
                          int64_t last) {
  for (int64_t token : llvm::seq(first, last))
    buildIf(b, isLess(b, token, sequence.length), [&] {
      loadSamples(sequence, token);
      if (operands.getOp().getConsumer())
        consumed.load(tiles.getConsumerInputs({sequence, {token, 1}, channels}),
                      token);
      loadDeltas(sequence, token);
    });
}

void RegisterWindow::loadDeltas(const Sequence &sequence, int64_t token) {
  Deltas from = tiles.loadDeltas({sequence, {token, 1}, channels});
  SmallVector<Value> rows =
      llvm::map_to_vector(llvm::seq(from ? arithmetic.taps : 0), from.ofTap);
  if (from.mask)
    rows.push_back(from.mask);
  deltas.load(rows, token);
}

Deltas RegisterWindow::getDeltas(int64_t token) const {
  SmallVector<Value> rows = deltas.get(token, 1);
  if (rows.empty())
    return {};
  return {[rows](Index tap) { return rows[*tap.getConstant()]; },
          operands.getOp().isDynamicMode() ? rows.back() : Value()};
}

void RegisterWindow::loadSamples(const Sequence &sequence, int64_t token) {
  SmallVector<Value> from = tiles.getSources({sequence, {token, 1}}, channels);
  if (hasSources)
    sources.load(from, numPast + token);
  else
    buildCopy(b, from.front(), get(token, 1));
}

void RegisterWindow::pin(int64_t first, int64_t count) {
  if (hasSources)
    sources.pin(numPast + first, count);
  else
    pinLoads(b, get(first, count));
}

void RegisterWindow::settle(int64_t first, int64_t count) {
  int64_t firstToken = std::max<int64_t>(first, 0);
  consumed.pin(firstToken, first + count - firstToken);
  deltas.pin(firstToken, first + count - firstToken);
  pin(first, count);
  if (!sources.isEmpty())
    for (int64_t token : llvm::seq(first, first + count))
      tiles.produce(sources.get(numPast + token, 1), get(token, 1));
}

void RegisterWindow::emitOutput(const Sequence &sequence, int64_t token,
                                Value isWanted) {
  StatefulOp op = operands.getOp();
  // Outside the branch for the store, so that the next tokens can use them too.
  if (token == 0) {
    weights = widen(weights);
    bias = bias ? widen(bias) : bias;
    for (int64_t past : llvm::seq<int64_t>(-op.getHistorySize(), 0))
      widened.push_back(widen(get(past, 1)));
  }
  widened.push_back(widen(get(token, 1)));

  auto getWeights = [&](Index tap) {
    return getSlice(b, weights, {tap, {0, lanes}});
  };
  auto getSamples = [&](Index tap) {
    return widened[token + (*tap.getConstant() * op.getDilation())];
  };
  auto compute = [&](Value results) {
    buildConvTile(b, arithmetic,
                  {TapRun{arithmetic.taps, getSamples}, getWeights, bias,
                   /*getScratch=*/nullptr, results, /*stopAtSums=*/false,
                   getDeltas(token)});
  };
  tiles.storeResults({sequence, {token, 1}, channels}, compute, isWanted,
                     consumed.get(token, 1));
}
