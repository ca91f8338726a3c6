//===- SinkSlices.cpp - Slice first, and then compute ---------------------===//
//
// A projection often has a bias or an activation before it is cut into an input
// and gates. Done on each slice, that can be fused too.
//
//===----------------------------------------------------------------------===//

#include "Elementwise.h"

#include "ccv/Emit/Fused.h"
#include "ccv/Emit/Tiles.h"
#include "ccv/Kernel/ExpandMath.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace ccv;
using namespace mlir;

/// Returns `whole` on the part of its result that `slice` takes.
static Value computeSlice(const Elementwise &whole,
                          tensor::ExtractSliceOp slice, Location loc) {
  LocBuilder b(loc, slice);
  SmallVector<Span> wanted;
  for (auto [offset, size, step] :
       llvm::zip_equal(slice.getMixedOffsets(), slice.getMixedSizes(),
                       slice.getMixedStrides()))
    wanted.emplace_back(Index(b, offset), Index(b, size), Index(b, step));
  SmallVector<Value> inputs;
  SmallVector<AffineMap> maps;
  for (auto [value, map] : whole.getInputs()) {
    SmallVector<Span> spans;
    for (AffineExpr index : map.getResults()) {
      auto dim = dyn_cast<AffineDimExpr>(index);
      spans.push_back(dim ? wanted[dim.getPosition()] : Span(0, 1));
    }
    inputs.push_back(spans.empty() ? value : getSlice(b, value, spans));
    maps.push_back(map);
  }
  maps.push_back(b.getMultiDimIdentityMap(wanted.size()));
  Value empty = tensor::EmptyOp::create(b, slice.getMixedSizes(),
                                        slice.getType().getElementType());
  return buildGeneric(b, inputs, empty, maps, [&](ValueRange elements) {
    return inlineBody(b, whole.getBody(), elements.drop_back());
  });
}

/// If `use` is a slice of a broadcast, or of an op that is only sliced,
/// rewrites that op. It leaves those that are `kept`.
static void sinkSlice(OpOperand &use, const SetVector<Operation *> &kept,
                      function_ref<void(Operation *)> willErase) {
  auto slice = use.get().getDefiningOp<tensor::ExtractSliceOp>();
  Operation *source = slice ? slice.getSource().getDefiningOp() : nullptr;
  std::optional<Elementwise> whole = Elementwise::match(source);
  if (!whole || kept.contains(source) ||
      !findObstacle(whole->getBody()).empty())
    return;
  SmallVector<Operation *> slices = {slice};
  if (!whole->isBroadcast())
    slices = llvm::to_vector(source->getUsers());
  auto isPlainSlice = [&](Operation *user) {
    auto other = dyn_cast<tensor::ExtractSliceOp>(user);
    return other && other.getDroppedDims().none() &&
           (whole->isBroadcast() || other->getBlock() == source->getBlock());
  };
  // A cast or a transposition would only become a copy.
  if (!llvm::all_of(slices, isPlainSlice) ||
      (whole->getCost() == 0 && !whole->isBroadcast()))
    return;
  for (Operation *user : slices) {
    user->getResult(0).replaceAllUsesWith(computeSlice(
        *whole, cast<tensor::ExtractSliceOp>(user), source->getLoc()));
    user->erase();
  }
  if (source->use_empty()) {
    willErase(source);
    source->erase();
  }
}

void ccv::sinkSlices(Operation *convolution,
                     function_ref<void(Operation *)> willErase) {
  SetVector<Operation *> neighbours;
  auto visit = [&](Operation *op) {
    if (Elementwise::match(op))
      neighbours.insert(op);
  };
  // The list grows meanwhile.
  auto forEachNeighbour = [&](function_ref<void(Operation *)> explore) {
    for (size_t next = 0; next < neighbours.size();)
      explore(neighbours[next++]);
  };
  llvm::for_each(convolution->getResult(0).getUsers(), visit);
  forEachNeighbour(
      [&](Operation *op) { llvm::for_each(op->getUsers(), visit); });

  auto visitSource = [&](OpOperand &use) {
    sinkSlice(use, neighbours, willErase);
    visit(use.get().getDefiningOp());
  };
  visitSource(convolution->getOpOperand(0));
  forEachNeighbour(
      [&](Operation *op) { llvm::for_each(op->getOpOperands(), visitSource); });
}
