//===- Dispatch.cpp - An op as a kernel and what it is given --------------===//

#include "Dispatch.h"
#include "ccv/Emit/Reshapes.h"
#include "ccv/Emit/Tiles.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace ccv;
using namespace ccv::iree;
using namespace mlir;

namespace {

/// Some elements of a binding, as the kernel computes them.
struct View {
  View permute(ArrayRef<int64_t> order) const {
    return {buffer, offset, applyPermutation(sizes, order),
            applyPermutation(strides, order)};
  }

  Value buffer;
  Index offset = 0;
  SmallVector<Index> sizes, strides;
};

class Describer : public Dispatch {
public:
  Describer(LocBuilder &host, StatefulOp op)
      : host(host), b(op.getLoc(), op.getContext()), op(op) {}

  void run();

private:
  Index pass(OpFoldResult number);
  View bind(const Sizes &sizes, Value argument, Value result);
  View read(Value tensor);
  View write(OpOperand &destination);
  Value toMemRef(const View &view, Type tensorType);
  Value getResult(OpOperand &destination) {
    return cast<DestinationStyleOpInterface>(*op).getTiedOpResult(&destination);
  }

  LocBuilder &host;
  LocBuilder b;
  StatefulOp op;
  DenseMap<Value, View> views;
};

} // namespace

Index Describer::pass(OpFoldResult number) {
  if (std::optional<int64_t> constant = getConstantIntValue(number))
    return *constant;
  numbers.push_back(cast<Value>(number));
  return Index(b, kernel->front().addArgument(b.getIndexType(), b.getLoc()));
}

View Describer::bind(const Sizes &sizes, Value argument, Value result) {
  Type element = getElementTypeOrSelf(argument ? argument : result);
  auto [shape, dynamicSizes] = decomposeMixedValues(sizes);
  View view = {kernel->front().insertArgument(
      2 + bindings.size(), MemRefType::get({}, element), b.getLoc())};
  bindings.push_back(
      {RankedTensorType::get(shape, element), dynamicSizes, argument, result});
  for (OpFoldResult size : sizes)
    view.sizes.push_back(pass(size));
  view.strides.assign(sizes.size(), 1);
  for (size_t dim = sizes.size(); dim > 1; --dim)
    view.strides[dim - 2] = view.strides[dim - 1] * view.sizes[dim - 1];
  return view;
}

/// IREE would copy a slice or a transposition, where strides do as well.
View Describer::read(Value tensor) {
  if (auto known = views.find(tensor); known != views.end())
    return known->second;
  if (auto transpose = tensor.getDefiningOp<linalg::TransposeOp>())
    return read(transpose.getInput()).permute(transpose.getPermutation());
  auto slice = tensor.getDefiningOp<tensor::ExtractSliceOp>();
  if (!slice || !slice.hasUnitStride())
    return views[tensor] = bind(getSizes(host, tensor), tensor, nullptr);

  View whole = read(slice.getSource()), view = {whole.buffer, whole.offset};
  for (auto [dim, offset, size, stride] : llvm::enumerate(
           slice.getMixedOffsets(), slice.getMixedSizes(), whole.strides)) {
    view.offset = view.offset + pass(offset) * stride;
    if (slice.getDroppedDims()[dim])
      continue;
    view.sizes.push_back(pass(size));
    view.strides.push_back(stride);
  }
  return view;
}

View Describer::write(OpOperand &destination) {
  Value result = getResult(destination);
  Sizes sizes = getSizes(host, destination.get());
  auto transpose = result.hasOneUse()
                       ? dyn_cast<linalg::TransposeOp>(*result.user_begin())
                       : nullptr;
  if (!transpose || transpose.getInput() != result)
    return bind(sizes, nullptr, result);
  ArrayRef<int64_t> order = transpose.getPermutation();
  return bind(applyPermutation(sizes, order), nullptr, transpose->getResult(0))
      .permute(invertPermutationVector(order));
}

Value Describer::toMemRef(const View &view, Type tensorType) {
  auto toFoldResults = [&](ArrayRef<Index> indices) {
    return llvm::map_to_vector(
        indices, [&](Index index) { return index.getFoldResult(b); });
  };
  SmallVector<OpFoldResult> sizes = toFoldResults(view.sizes);
  if (auto type = dyn_cast<ShapedType>(tensorType))
    for (auto [size, known] : llvm::zip_equal(sizes, type.getShape()))
      if (ShapedType::isStatic(known))
        size = b.getIndexAttr(known);
  return memref::ReinterpretCastOp::create(b, view.buffer,
                                           view.offset.getFoldResult(b), sizes,
                                           toFoldResults(view.strides));
}

void Describer::run() {
  kernel = func::FuncOp::create(
      b, "kernel", b.getFunctionType({b.getIndexType(), b.getIndexType()}, {}));
  b.setInsertionPointToStart(kernel->addEntryBlock());

  SmallVector<Value> buffers(op->getNumOperands());
  auto assign = [&](OpOperand &use, const View &view) {
    buffers[use.getOperandNumber()] = toMemRef(view, use.get().getType());
  };
  OpOperand *oldState = op.getUse(getOldState(op.getKind()));
  OpOperand *newState = op.getUse(getNewState(op.getKind()));
  if (newState && newState->get() == oldState->get()) {
    View state = bind(getSizes(host, oldState->get()), oldState->get(),
                      getResult(*newState));
    assign(*oldState, state);
    assign(*newState, state);
  }
  for (OpOperand &use : op->getOpOperands())
    if (!buffers[use.getOperandNumber()] && op.reads(use)) {
      Value tensor = use.get();
      if (!isa<TensorType>(tensor.getType()))
        tensor = tensor::FromElementsOp::create(
            host, RankedTensorType::get({}, tensor.getType()), tensor);
      assign(use, read(tensor));
    }
  for (OpOperand &use : op->getOpOperands())
    if (!buffers[use.getOperandNumber()])
      assign(use, write(use));

  clone(b, op.getOperation(), /*newResultTypes=*/TypeRange(), buffers);
  func::ReturnOp::create(b);
  kernel->setType(b.getFunctionType(kernel->front().getArgumentTypes(), {}));
}

Dispatch Dispatch::describe(LocBuilder &host, StatefulOp op) {
  Describer describer(host, op);
  describer.run();
  return std::move(describer);
}
