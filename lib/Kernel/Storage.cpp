//===- Storage.cpp - Elements as kernels load and store them --------------===//

#include "ccv/Kernel/Storage.h"

#include "ccv/Emit/Fused.h"
#include "ccv/Emit/Tiles.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/BuiltinOps.h"

using namespace ccv;
using namespace mlir;

Type ccv::getStorageType(Type type) {
  if (type.isInteger(1))
    return IntegerType::get(type.getContext(), 8);
  if (type.isF16() || type.isBF16())
    return IntegerType::get(type.getContext(), 16);
  return type;
}

/// Upstream has no op for this. The cast folds away in the LLVM dialect, where
/// both memrefs have one descriptor.
Value ccv::viewAsStorage(LocBuilder &b, Value array) {
  auto type = array ? dyn_cast<MemRefType>(array.getType()) : MemRefType();
  if (!type)
    return array;
  Type stored = type.clone(getStorageType(type.getElementType()));
  if (stored == type)
    return array;
  return UnrealizedConversionCastOp::create(b, stored, array).getResult(0);
}

Value ccv::viewPermuted(LocBuilder &b, Value array, ArrayRef<int64_t> inner,
                        ArrayRef<unsigned> permutation) {
  if (!array)
    return array;
  auto type = cast<MemRefType>(array.getType());
  SmallVector<int64_t> shape(type.getShape());
  for (auto [size, known] : llvm::zip_equal(llvm::drop_begin(shape), inner))
    if (ShapedType::isStatic(known))
      size = known;
  if (type.getLayout().isIdentity())
    array = b.createOrFold<memref::CastOp>(type.clone(shape), array);
  AffineMap map = AffineMap::getPermutationMap(permutation, b.getContext());
  return memref::TransposeOp::create(b, viewAsStorage(b, array),
                                     AffineMapAttr::get(map));
}

Value ccv::allocateScratch(LocBuilder &b, Block *block, ArrayRef<int64_t> shape,
                           Type elementType) {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(block);
  return memref::AllocaOp::create(b, MemRefType::get(shape, elementType),
                                  b.getI64IntegerAttr(cacheLineBytes));
}

Value ccv::viewRepeated(LocBuilder &b, Value column, int64_t count) {
  auto metadata = memref::ExtractStridedMetadataOp::create(b, column);
  return memref::ReinterpretCastOp::create(
      b, metadata.getBaseBuffer(), metadata.getConstifiedMixedOffset(),
      {metadata.getConstifiedMixedSizes()[0], b.getIndexAttr(count)},
      {metadata.getConstifiedMixedStrides()[0], b.getIndexAttr(0)});
}

bool ccv::isSameForAllChannels(Value tile) {
  return cast<MemRefType>(tile.getType()).getStridesAndOffset().first.back() ==
         0;
}

Index ccv::getAddress(LocBuilder &b, Value view) {
  auto metadata = memref::ExtractStridedMetadataOp::create(b, view);
  int64_t width = cast<MemRefType>(view.getType()).getElementTypeBitWidth() / 8;
  Index base(
      b, memref::ExtractAlignedPointerAsIndexOp::create(b, view).getResult());
  return base + Index(b, metadata.getConstifiedMixedOffset()) * width;
}

/// Converts an element to or from its storage.
static Value convert(LocBuilder &b, Value element, Type type) {
  if (element.getType() == type)
    return element;
  if (type.isInteger(1))
    return arith::TruncIOp::create(b, type, element);
  if (element.getType().isInteger(1))
    return arith::ExtUIOp::create(b, type, element);
  return arith::BitcastOp::create(b, type, element);
}

void ccv::applyToTile(LocBuilder &b, Block &body, ValueRange inputs, Value to) {
  auto isTile = [](Value input) { return isa<MemRefType>(input.getType()); };
  SmallVector<Value> tiles = llvm::filter_to_vector(inputs, isTile);
  int64_t rank = cast<MemRefType>(to.getType()).getRank();
  buildGeneric(
      b, tiles, to,
      SmallVector<AffineMap>(tiles.size() + 1, b.getMultiDimIdentityMap(rank)),
      [&](ValueRange elements) {
        SmallVector<Value> arguments;
        auto next = elements.begin();
        for (auto [input, type] :
             llvm::zip_equal(inputs, body.getArgumentTypes()))
          arguments.push_back(isTile(input) ? convert(b, *next++, type)
                                            : input);
        return convert(b, inlineBody(b, body, arguments),
                       elements.back().getType());
      });
}
