//===- Reshapes.cpp - The same tensor in another shape --------------------===//

#include "ccv/Emit/Reshapes.h"
#include "ccv/Emit/Tiles.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace ccv;
using namespace mlir;

Value ccv::expand(LocBuilder &b, Value array, const Groups &groups,
                  const Sizes &sizes) {
  Type element = getElementTypeOrSelf(array);
  // Upstream finds a dynamic size by dividing by the static ones.
  if (llvm::any_of(sizes, isZeroInteger))
    return tensor::EmptyOp::create(b, sizes, element);
  auto type = RankedTensorType::get(decomposeMixedValues(sizes).first, element);
  array = b.createOrFold<tensor::CastOp>(
      tensor::CollapseShapeOp::inferCollapsedType(type, groups), array);
  if (groups.size() == sizes.size())
    return array;
  auto isSimple = [&](const ReassociationIndices &group) {
    return llvm::count_if(
               group, [&](int64_t dim) { return type.isDynamicDim(dim); }) <= 1;
  };
  if (llvm::all_of(groups, isSimple))
    return tensor::ExpandShapeOp::create(b, type, array, groups, sizes);
  // Upstream's lowering of that op crashes on two dynamic sizes in one group.
  Value shape = tensor::FromElementsOp::create(
      b, getValueOrCreateConstantIndexOp(b, b.getLoc(), sizes));
  return tensor::ReshapeOp::create(b, type, array, shape);
}

Sizes ccv::getSizes(LocBuilder &b, Value array) {
  return tensor::getMixedSizes(b, b.getLoc(), array);
}

Value ccv::collapse(LocBuilder &b, Value array, const Groups &groups) {
  if (!llvm::is_contained(cast<ShapedType>(array.getType()).getShape(), 0))
    return tensor::CollapseShapeOp::create(b, array, groups);
  // Upstream cannot bufferize a group of a static 0 and a dynamic size.
  Sizes sizes;
  for (const ReassociationIndices &group : groups) {
    Index product = 1;
    for (int64_t dim : group)
      product = product * getSize(b, array, dim);
    sizes.push_back(product.getFoldResult(b));
  }
  return tensor::EmptyOp::create(b, sizes, getElementTypeOrSelf(array));
}

Groups ccv::joinFrom(int64_t first, int64_t rank) {
  Groups groups;
  for (int64_t dim : llvm::seq(first))
    groups.push_back({dim});
  groups.push_back(llvm::to_vector<2>(llvm::seq(first, rank)));
  return groups;
}

Value ccv::collapseChannels(LocBuilder &b, Value array) {
  int64_t rank = cast<ShapedType>(array.getType()).getRank();
  return rank == 3 ? array : collapse(b, array, joinFrom(2, rank));
}

Value ccv::swapLastTwo(LocBuilder &b, Value array) {
  Sizes sizes = getSizes(b, array);
  size_t last = sizes.size() - 1;
  std::swap(sizes[last - 1], sizes[last]);
  if (last == 2 && (isOneInteger(sizes[1]) || isOneInteger(sizes[2])))
    return expand(b, collapse(b, array, {{0}, {1, 2}}), {{0}, {1, 2}}, sizes);
  SmallVector<int64_t> order = llvm::to_vector(llvm::seq<int64_t>(last + 1));
  std::swap(order[last - 1], order[last]);
  Value empty = tensor::EmptyOp::create(b, sizes, getElementTypeOrSelf(array));
  return getWrittenArray(linalg::TransposeOp::create(b, array, empty, order));
}

Value ccv::repeat(LocBuilder &b, Value array, OpFoldResult count) {
  if (!array || isOneInteger(count))
    return array;
  Sizes sizes = getSizes(b, array);
  sizes.insert(sizes.begin(), count);
  Groups groups = {{0, 1}};
  for (int64_t dim : llvm::seq<int64_t>(2, sizes.size()))
    groups.push_back({dim});
  Value empty = tensor::EmptyOp::create(b, sizes, getElementTypeOrSelf(array));
  return collapse(b,
                  getWrittenArray(linalg::BroadcastOp::create(
                      b, array, empty, ArrayRef<int64_t>{0})),
                  groups);
}
