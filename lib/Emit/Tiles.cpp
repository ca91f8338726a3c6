//===- Tiles.cpp - Slices of tensors and memrefs --------------------------===//

#include "ccv/Emit/Tiles.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace ccv;
using namespace mlir;

namespace {

/// Spans in the form that the slice ops take.
struct SliceOperands {
  SliceOperands(LocBuilder &b, ArrayRef<Span> spans) {
    for (const Span &span : spans) {
      offsets.push_back(span.begin.getFoldResult(b));
      sizes.push_back(span.size.getFoldResult(b));
      steps.push_back(span.step.getFoldResult(b));
      if (!span.isDropped)
        shape.push_back(span.size.getConstant().value_or(ShapedType::kDynamic));
    }
  }

  SmallVector<OpFoldResult> offsets, sizes, steps;
  SmallVector<int64_t> shape;
};

} // namespace

Index ccv::getSize(LocBuilder &b, Value array, int64_t dim) {
  return Index(b, linalg::createFoldedDimOp(b, b.getLoc(), array, dim));
}

Value ccv::loadElement(LocBuilder &b, Value array, ArrayRef<Index> position) {
  SmallVector<Value> index = llvm::map_to_vector(
      position, [&](Index coordinate) { return coordinate.getValue(b); });
  if (isa<TensorType>(array.getType()))
    return tensor::ExtractOp::create(b, array, index);
  return memref::LoadOp::create(b, array, index);
}

Value ccv::storeElement(LocBuilder &b, Value element, Value array,
                        Index position) {
  if (isa<TensorType>(array.getType()))
    return tensor::InsertOp::create(b, element, array, position.getValue(b));
  memref::StoreOp::create(b, element, array, position.getValue(b));
  return array;
}

/// Code that never runs may have a view that is out of bounds. Upstream refuses
/// one unless its offset is a value.
static void keepVerifiable(LocBuilder &b, MemRefType type, ArrayRef<Span> spans,
                           MutableArrayRef<OpFoldResult> offsets) {
  for (auto [span, size, offset] :
       llvm::zip_equal(spans, type.getShape(), offsets)) {
    std::optional<int64_t> first = span.begin.getConstant();
    if (!first || ShapedType::isDynamic(size))
      continue;
    int64_t reach = (span.size.getConstant().value_or(1) - 1) *
                    span.step.getConstant().value_or(1);
    if (*first + std::max<int64_t>(reach, 0) >= size)
      offset = span.begin.getValue(b);
  }
}

Value ccv::getSlice(LocBuilder &b, Value array, ArrayRef<Span> spans) {
  SliceOperands slice(b, spans);
  if (auto type = dyn_cast<RankedTensorType>(array.getType()))
    return tensor::ExtractSliceOp::create(b, type.clone(slice.shape), array,
                                          slice.offsets, slice.sizes,
                                          slice.steps);

  keepVerifiable(b, cast<MemRefType>(array.getType()), spans, slice.offsets);
  // Upstream's inference has to guess which unit dimensions are dropped.
  MemRefType whole = memref::SubViewOp::inferResultType(
      cast<MemRefType>(array.getType()), slice.offsets, slice.sizes,
      slice.steps);
  auto [allStrides, offset] = whole.getStridesAndOffset();
  SmallVector<int64_t> strides;
  for (auto [span, stride] : llvm::zip_equal(spans, allStrides))
    if (!span.isDropped)
      strides.push_back(stride);
  MemRefType type =
      MemRefType::Builder(whole)
          .setShape(slice.shape)
          .setLayout(StridedLayoutAttr::get(b.getContext(), offset, strides));
  return memref::SubViewOp::create(b, type, array, slice.offsets, slice.sizes,
                                   slice.steps);
}

Value ccv::updateSlice(LocBuilder &b, Value array, ArrayRef<Span> spans,
                       function_ref<Value(Value)> write) {
  Value written = write(getSlice(b, array, spans));
  if (!isa<TensorType>(array.getType()))
    return array;
  SliceOperands slice(b, spans);
  return tensor::InsertSliceOp::create(b, written, array, slice.offsets,
                                       slice.sizes, slice.steps);
}

Value ccv::getWrittenArray(Operation *op) {
  return op->getNumResults() == 1 ? op->getResult(0) : op->getOperands().back();
}

Value ccv::buildGeneric(LocBuilder &b, ValueRange inputs, Value output,
                        ArrayRef<AffineMap> maps,
                        function_ref<Value(ValueRange)> body) {
  SmallVector<Type> resultTypes;
  if (isa<TensorType>(output.getType()))
    resultTypes.push_back(output.getType());
  SmallVector<utils::IteratorType> iterators;
  for (unsigned loop : llvm::seq(maps.back().getNumDims()))
    iterators.push_back(maps.back().isFunctionOfDim(loop)
                            ? utils::IteratorType::parallel
                            : utils::IteratorType::reduction);
  return getWrittenArray(linalg::GenericOp::create(
      b, resultTypes, inputs, output, maps, iterators,
      [&](OpBuilder &nested, Location, ValueRange elements) {
        OpBuilder::InsertionGuard guard(b);
        b.restoreInsertionPoint(nested.saveInsertionPoint());
        linalg::YieldOp::create(b, body(elements));
      }));
}

Value ccv::buildCopy(LocBuilder &b, Value from, Value to) {
  return getWrittenArray(linalg::CopyOp::create(b, from, to));
}

Value ccv::buildTranspose(LocBuilder &b, Value from, Value to) {
  return getWrittenArray(
      linalg::TransposeOp::create(b, from, to, ArrayRef<int64_t>{1, 0}));
}

Value ccv::buildZeroFill(LocBuilder &b, Value to) {
  Value zero =
      arith::ConstantOp::create(b, b.getZeroAttr(getElementTypeOrSelf(to)));
  return getWrittenArray(linalg::FillOp::create(b, zero, to));
}

Value Temporaries::allocate(ArrayRef<Index> sizes, Type elementType) {
  SmallVector<OpFoldResult> shape = llvm::map_to_vector(
      sizes, [&](Index size) { return size.getFoldResult(b); });
  if (areTensors)
    return tensor::EmptyOp::create(b, shape, elementType);
  return buffers.emplace_back(memref::AllocOp::create(b, shape, elementType));
}

void Temporaries::release() {
  for (Value buffer : std::exchange(buffers, {}))
    memref::DeallocOp::create(b, buffer);
}

Value ccv::buildSums(LocBuilder &b, Temporaries &temporaries, Index count,
                     Index numTerms,
                     function_ref<Index(Index, Index)> getTerm) {
  // Only an operand can give the reduction its length.
  Value terms =
      buildZeroFill(b, temporaries.allocate(numTerms, b.getI32Type()));
  Value sums = buildZeroFill(b, temporaries.allocate(count, b.getI32Type()));
  AffineMap loops = b.getMultiDimIdentityMap(2);
  return buildGeneric(b, terms, sums, {loops.getSubMap(1), loops.getSubMap(0)},
                      [&](ValueRange elements) {
                        Index sum(b, linalg::IndexOp::create(b, 0).getResult());
                        Index term(b,
                                   linalg::IndexOp::create(b, 1).getResult());
                        Value value = arith::IndexCastOp::create(
                            b, b.getI32Type(), getTerm(sum, term).getValue(b));
                        return arith::AddIOp::create(b, elements[1], value);
                      });
}
