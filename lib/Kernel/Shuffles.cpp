//===- Shuffles.cpp - Transpose a tile in registers -----------------------===//

#include "Shuffles.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace ccv;
using namespace mlir;
using Registers = InLaneTransposer::Registers;

int64_t ccv::getLength(Value vector) {
  return cast<VectorType>(vector.getType()).getNumElements();
}

Value ccv::concatenate(LocBuilder &b, ArrayRef<Value> vectors) {
  if (vectors.size() == 1)
    return vectors.front();
  size_t half = llvm::PowerOf2Ceil(vectors.size()) / 2;
  Value low = concatenate(b, vectors.take_front(half));
  Value high = concatenate(b, vectors.drop_front(half));

  // LLVM shuffles only vectors of one length. For others, the conversion would
  // move each element by itself.
  auto mask = llvm::to_vector(llvm::seq(getLength(low) + getLength(high)));
  if (getLength(high) < getLength(low)) {
    auto padding = llvm::to_vector(llvm::seq(getLength(high)));
    padding.resize(getLength(low), vector::ShuffleOp::kPoisonIndex);
    high = vector::ShuffleOp::create(b, high, high, padding);
  }
  return vector::ShuffleOp::create(b, low, high, mask);
}

Value ccv::pick(LocBuilder &b, Value vector, int64_t count,
                function_ref<int64_t(int64_t)> getIndex) {
  return vector::ShuffleOp::create(
      b, vector, vector, llvm::map_to_vector(llvm::seq(count), getIndex));
}

Value ccv::cut(LocBuilder &b, Value vector, int64_t first, int64_t count) {
  if (count == getLength(vector))
    return vector;
  return pick(b, vector, count, [&](int64_t i) { return first + i; });
}

static VectorType getVectorType(Value tile) {
  auto type = cast<MemRefType>(tile.getType());
  return VectorType::get(type.getShape(), type.getElementType());
}

Value ccv::readTile(LocBuilder &b, Value tile) {
  VectorType type = getVectorType(tile);
  SmallVector<Value> origin(type.getRank(), Index(0).getValue(b));
  SmallVector<bool> inBounds(type.getRank(), true);
  return vector::TransferReadOp::create(b, type, tile, origin,
                                        /*padding=*/std::nullopt, inBounds);
}

SmallVector<Value> ccv::getRows(LocBuilder &b, Value vector) {
  auto type = cast<VectorType>(vector.getType());
  if (type.getRank() == 1)
    return {vector};
  return llvm::map_to_vector(llvm::seq(type.getDimSize(0)),
                             [&](int64_t row) -> Value {
                               return vector::ExtractOp::create(b, vector, row);
                             });
}

Value ccv::joinRows(LocBuilder &b, ArrayRef<Value> rows, VectorType type) {
  Value joined = b.createOrFold<vector::BroadcastOp>(type, rows.front());
  for (size_t row = 1; row < rows.size(); ++row)
    joined = vector::InsertOp::create(b, rows[row], joined, row);
  return joined;
}

void ccv::writeRows(LocBuilder &b, ArrayRef<Value> rows, Value tile) {
  VectorType type = getVectorType(tile);
  SmallVector<Value> origin(type.getRank(), Index(0).getValue(b));
  SmallVector<bool> inBounds(type.getRank(), true);
  vector::TransferWriteOp::create(b, joinRows(b, rows, type), tile, origin,
                                  inBounds);
}

static Value getHalfWidth(LocBuilder &b, VectorType words) {
  return arith::ConstantOp::create(b,
                                   DenseElementsAttr::get(words, int32_t{16}));
}

SmallVector<Value> ccv::splitPairs(LocBuilder &b, ArrayRef<Value> words) {
  SmallVector<Value> halves;
  for (Value word : words) {
    auto type = cast<VectorType>(word.getType());
    Value high = arith::ShRUIOp::create(b, word, getHalfWidth(b, type));
    for (Value half : {word, high})
      halves.push_back(
          arith::TruncIOp::create(b, type.clone(b.getI16Type()), half));
  }
  return halves;
}

SmallVector<Value> ccv::joinPairs(LocBuilder &b, ArrayRef<Value> halves) {
  auto type = VectorType::get(getLength(halves.front()), b.getI32Type());
  SmallVector<Value> words;
  for (; !halves.empty(); halves = halves.drop_front(2)) {
    Value low = arith::ExtUIOp::create(b, type, halves[0]);
    Value high = arith::ExtUIOp::create(b, type, halves[1]);
    words.push_back(arith::OrIOp::create(
        b, low, arith::ShLIOp::create(b, high, getHalfWidth(b, type))));
  }
  return words;
}

/// Does the same in both halves. Indices from `perLane` on are into `second`.
Value InLaneTransposer::shuffle(Value first, Value second,
                                IndexFn getIndex) const {
  SmallVector<int64_t> mask;
  for (int64_t half : {int64_t{0}, perLane})
    for (int64_t i : llvm::seq(perLane))
      mask.push_back(half + getIndex(i) + (getIndex(i) / perLane * perLane));
  return vector::ShuffleOp::create(b, first, second, mask);
}

/// Takes each element from the same place in one of `sources`.
Value InLaneTransposer::blend(ArrayRef<Value> sources,
                              IndexFn getSource) const {
  Value result = sources[getSource(0)];
  llvm::SmallSetVector<int64_t, 8> used;
  for (int64_t i : llvm::seq(perLane))
    used.insert(getSource(i));
  for (int64_t source : llvm::drop_begin(used))
    result = shuffle(result, sources[source], [&](int64_t i) {
      return getSource(i) == source ? perLane + i : i;
    });
  return result;
}

/// Riffles all the elements, which doubles each one's position, until that has
/// been multiplied by `factor`.
Registers InLaneTransposer::zip(Registers registers, int64_t factor) const {
  size_t half = registers.size() / 2;
  for (; factor > 1; factor /= 2) {
    Registers zipped;
    for (size_t from : llvm::seq(half))
      for (int64_t first : {int64_t{0}, perLane / 2})
        zipped.push_back(
            shuffle(registers[from], registers[half + from], [&](int64_t i) {
              return first + (i / 2) + (i % 2 * perLane);
            }));
    registers = zipped;
  }
  return registers;
}

/// Undoes that.
Registers InLaneTransposer::unzip(Registers registers, int64_t factor) const {
  for (; factor > 1; factor /= 2) {
    Registers unzipped;
    for (int64_t parity : {0, 1})
      for (size_t from = 0; from < registers.size(); from += 2)
        unzipped.push_back(
            shuffle(registers[from], registers[from + 1],
                    [&](int64_t i) { return (2 * i) + parity; }));
    registers = unzipped;
  }
  return registers;
}

// With an odd number of rows, a row's elements all lie at different places in
// their registers. Blends then gather them, and one shuffle orders them.

Registers InLaneTransposer::toRows(Registers columns) const {
  auto count = static_cast<int64_t>(columns.size());
  if (count % 2 == 0)
    return llvm::isPowerOf2_64(count) && perLane == 4 && count < perLane
               ? unzip(columns, count)
               : zip(columns, perLane);
  return llvm::map_to_vector(llvm::seq(count), [&](int64_t row) {
    Value gathered = blend(columns, [&](int64_t place) {
      return *llvm::find_if(llvm::seq(count), [&](int64_t source) {
        return ((source * perLane) + place) % count == row;
      });
    });
    return shuffle(gathered, gathered,
                   [&](int64_t i) { return ((i * count) + row) % perLane; });
  });
}

Registers InLaneTransposer::toColumns(Registers rows) const {
  auto count = static_cast<int64_t>(rows.size());
  if (count % 2 == 0)
    return llvm::isPowerOf2_64(count) ? zip(rows, count) : unzip(rows, perLane);
  for (auto [row, value] : llvm::enumerate(rows))
    value = shuffle(value, value, [&, row = row](int64_t place) {
      return *llvm::find_if(llvm::seq(perLane), [&](int64_t i) {
        return ((i * count) + static_cast<int64_t>(row)) % perLane == place;
      });
    });
  return llvm::map_to_vector(llvm::seq(count), [&](int64_t piece) {
    return blend(rows, [&](int64_t place) {
      return ((piece * perLane) + place) % count;
    });
  });
}
