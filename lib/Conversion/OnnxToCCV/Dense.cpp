//===- Dense.cpp - Import CausalConvWithState -----------------------------===//
//
// With its channels last, a dense batch is sequences of equal length. No
// strides make [B, C, L] into [B * L, C]. But it is the transpose of one
// sequence with B * C channels.
//
//===----------------------------------------------------------------------===//

#include "DenseNode.h"
#include "Reshapes.h"
#include "ccv/Dialect/Utils/Tiles.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace ccv;
using namespace mlir;
using llvm::Error;

/// Returns 0, L, 2L and so on to B * L.
static Value buildOffsets(LocBuilder &b, Index sequences, Index length) {
  Value empty = tensor::EmptyOp::create(
      b, Sizes{(sequences + 1).getFoldResult(b)}, b.getI32Type());
  Value stride = length.getValue(b);
  return getWrittenArray(linalg::GenericOp::create(
      b, empty.getType(), ValueRange(), empty, b.getDimIdentityMap(),
      utils::IteratorType::parallel,
      [&](OpBuilder &builder, Location loc, ValueRange) {
        LocBuilder nested(loc, builder);
        Value offset = arith::MulIOp::create(
            nested, linalg::IndexOp::create(nested, 0), stride);
        offset = arith::IndexCastOp::create(nested, b.getI32Type(), offset);
        linalg::YieldOp::create(nested, offset);
      }));
}

namespace {

class DenseImporter : DenseNode {
public:
  explicit DenseImporter(const Node &node, const DenseNode &dense)
      : DenseNode(dense), node(node) {}

  void replace(PatternRewriter &rewriter) const {
    LocBuilder b(node.getLoc(), rewriter);
    Value given = node.getInput(b, Input, rank);
    // A compiler that calls the patterns need not know that they use this.
    b.getContext()->loadDialect<scf::SCFDialect>();
    int64_t length = cast<ShapedType>(given.getType()).getDimSize(2);
    if (channelsLast || length == 1)
      node.replace(rewriter, buildAsSequences(b, given));
    else
      node.replace(rewriter, ShapedType::isDynamic(length)
                                 ? buildAsEither(b, given)
                                 : buildAsChannels(b, given));
  }

private:
  SmallVector<Value> buildAsSequences(LocBuilder &b, Value given) const {
    Value input = channelsLast ? collapseChannels(b, given) //
                               : swapLastTwo(b, given);
    Sizes sizes = getSizes(b, input);
    Value tokens = collapse(b, input, getBatchGroups());
    Value offsets = buildOffsets(b, Index(b, sizes[0]), Index(b, sizes[1]));
    auto [output, state] =
        buildOp(b, tokens, offsets, getState(b, sizes[0], sizes[2]),
                /*repeats=*/b.getIndexAttr(1));

    output = expand(b, output, getBatchGroups(), sizes);
    if (!channelsLast)
      return {swapLastTwo(b, output), state};
    sizes = getSizes(b, given);
    output = expand(b, output, getChannelGroups(), sizes);
    sizes[1] = b.getIndexAttr(history);
    return {output,
            expand(b, swapLastTwo(b, state), getChannelGroups(), sizes)};
  }

  SmallVector<Value> buildAsChannels(LocBuilder &b, Value given) const {
    Sizes sizes = getSizes(b, given);
    Value past = collapse(b, getState(b, sizes[0], sizes[1]), getBatchGroups());
    Sizes ofOneSequence = getSizes(b, past);
    ofOneSequence.insert(ofOneSequence.begin(), b.getIndexAttr(1));
    past = expand(b, past, getBatchGroups(), ofOneSequence);
    Value tokens = swapLastTwo(b, collapse(b, given, getBatchGroups()));
    auto [output, state] =
        buildOp(b, tokens, /*offsets=*/nullptr, past, /*repeats=*/sizes[0]);

    output = expand(b, swapLastTwo(b, output), getBatchGroups(), sizes);
    sizes[2] = b.getIndexAttr(history);
    state = collapse(b, state, getBatchGroups());
    return {output, expand(b, state, getBatchGroups(), sizes)};
  }

  /// One model serves both prefill and decode, where a row of channels is
  /// several times as fast as channels of one token each.
  SmallVector<Value> buildAsEither(LocBuilder &b, Value given) const {
    auto type = cast<RankedTensorType>(given.getType());
    auto withLength = [&](int64_t length) -> Type {
      return type.clone({type.getDimSize(0), type.getDimSize(1), length});
    };
    auto branch = scf::IfOp::create(b, {type, withLength(history)},
                                    isEqual(b, getSize(b, given, 2), 1),
                                    /*withElseRegion=*/true);
    auto yield = [&](SmallVector<Value> results) {
      for (auto [result, to] :
           llvm::zip_equal(results, branch.getResultTypes()))
        result = b.createOrFold<tensor::CastOp>(to, result);
      scf::YieldOp::create(b, results);
    };
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(branch.thenBlock());
    yield(buildAsSequences(b, tensor::CastOp::create(b, withLength(1), given)));
    b.setInsertionPointToStart(branch.elseBlock());
    yield(buildAsChannels(b, given));
    return branch.getResults();
  }

  /// The channels of `tokens` are those of the weights, `repeats` times over.
  std::pair<Value, Value> buildOp(LocBuilder &b, Value tokens, Value offsets,
                                  Value state, OpFoldResult repeats) const {
    Value weight = repeat(b, node.getInput(b, Weight, 3), repeats);
    Value bias = repeat(b, node.getInput(b, Bias, 1), repeats);
    auto op = VarlenCausalConvOp::createWithEmptyDestinations(
        b, b.getLoc(), tokens, weight, offsets, bias, state,
        /*captureCount=*/nullptr, attributes);
    node.copyScheduleTo(op);
    return {op->getResult(0), op->getResult(1)};
  }

  static Groups getBatchGroups() { return {{0, 1}, {2}}; }

  Groups getChannelGroups() const {
    return {{0}, {1}, llvm::to_vector<2>(llvm::seq<int64_t>(2, rank))};
  }

  Value collapseChannels(LocBuilder &b, Value array) const {
    if (rank == 3)
      return array;
    return collapse(b, array, getChannelGroups());
  }

  /// Returns the [B, C, P] state.
  Value getState(LocBuilder &b, OpFoldResult sequences,
                 OpFoldResult channels) const {
    if (Value past = node.getInput(b, PastState, rank))
      return channelsLast ? swapLastTwo(b, collapseChannels(b, past)) : past;
    return buildZeroFill(
        b, tensor::EmptyOp::create(
               b, Sizes{sequences, channels, b.getIndexAttr(history)},
               node.getInputType(Input).getElementType()));
  }

  const Node &node;
};

} // namespace

Error ccv::importDense(const Node &node, PatternRewriter &rewriter) {
  llvm::Expected<DenseNode> dense = DenseNode::read(node);
  if (!dense)
    return dense.takeError();
  DenseImporter(node, *dense).replace(rewriter);
  return Error::success();
}
