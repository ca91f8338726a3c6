//===- Dense.cpp - Import CausalConvWithState -----------------------------===//
//
// With its channels last, a dense batch is sequences of equal length. No
// strides make [B, C, L] into [B * L, C]. But it is the transpose of one
// sequence with B * C channels.
//
// A state that holds more samples than the taps reach is a pool, with a slot
// for each sequence.
//
//===----------------------------------------------------------------------===//

#include "DenseState.h"
#include "ccv/Emit/Reshapes.h"
#include "ccv/Emit/Tiles.h"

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
  return buildGeneric(b, {}, empty, b.getDimIdentityMap(), [&](ValueRange) {
    Value offset =
        arith::MulIOp::create(b, linalg::IndexOp::create(b, 0), stride);
    return arith::IndexCastOp::create(b, b.getI32Type(), offset);
  });
}

/// Returns `size` copies of `count`, as i32.
static Value buildCounts(LocBuilder &b, OpFoldResult size, int64_t count) {
  Value empty = tensor::EmptyOp::create(b, Sizes{size}, b.getI32Type());
  Value value = arith::ConstantIntOp::create(b, b.getI32Type(), count);
  return getWrittenArray(linalg::FillOp::create(b, value, empty));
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
    SmallVector<Value> results;
    // A second transposition cancels one that the model has.
    if (channelsLast || length == 0 || length == 1 ||
        node.isInputTransposed(Input))
      results = buildAsSequences(b, given);
    else if (ShapedType::isDynamic(length))
      results = buildAsEither(b, given);
    else
      results = buildAsChannels(b, given);
    results[PresentState] =
        buildPresentState(b, *this, results[PresentState], results[Output]);
    node.replace(rewriter, results);
  }

private:
  // These three give the node's results, but with a state of [B, C, samples].

  SmallVector<Value> buildAsSequences(LocBuilder &b, Value given) const {
    Value input = channelsLast ? collapseChannels(b, given) //
                               : swapLastTwo(b, given);
    Sizes sizes = getSizes(b, input);
    Value tokens = collapse(b, input, getBatchGroups());
    if (numChannels != 0) {
      tokens = sliceChannels(b, tokens);
      sizes[2] = b.getIndexAttr(numChannels);
    }
    Value offsets = buildOffsets(b, Index(b, sizes[0]), Index(b, sizes[1]));
    SmallVector<Value> results = buildOp(
        b, tokens, offsets, buildPastState(b, node, *this, sizes[0], sizes[2]),
        /*repeats=*/b.getIndexAttr(1));

    Value &output = results[Output];
    output = expand(b, output, getBatchGroups(), sizes);
    if (!channelsLast)
      output = swapLastTwo(b, output);
    else if (rank > 3)
      output = expand(b, output, joinFrom(2, rank), getSizes(b, given));
    return results;
  }

  SmallVector<Value> buildAsChannels(LocBuilder &b, Value given) const {
    Sizes sizes = getSizes(b, given);
    Value past = collapse(b, buildPastState(b, node, *this, sizes[0], sizes[1]),
                          getBatchGroups());
    Sizes ofOneSequence = getSizes(b, past);
    ofOneSequence.insert(ofOneSequence.begin(), b.getIndexAttr(1));
    past = expand(b, past, getBatchGroups(), ofOneSequence);
    Value tokens = swapLastTwo(b, collapse(b, given, getBatchGroups()));
    SmallVector<Value> results =
        buildOp(b, tokens, /*offsets=*/nullptr, past, /*repeats=*/sizes[0]);

    Value output =
        expand(b, swapLastTwo(b, results[Output]), getBatchGroups(), sizes);
    sizes[2] = b.getIndexAttr(countSamples());
    Value state = collapse(b, results[PresentState], getBatchGroups());
    return {output, expand(b, state, getBatchGroups(), sizes)};
  }

  /// One model serves both prefill and decode, where a row of channels is
  /// several times as fast as channels of one token each.
  SmallVector<Value> buildAsEither(LocBuilder &b, Value given) const {
    auto type = cast<RankedTensorType>(given.getType());
    auto withLength = [&](int64_t length) -> Type {
      return type.clone({type.getDimSize(0), type.getDimSize(1), length});
    };
    auto branch = scf::IfOp::create(b, {type, withLength(countSamples())},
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
  SmallVector<Value> buildOp(LocBuilder &b, Value tokens, Value offsets,
                             Value state, OpFoldResult repeats) const {
    bool isPooled = countSamples() > history;
    PerOperand<Value> arrays;
    arrays[Operand::Input] = tokens;
    arrays[Operand::Weight] = repeat(b, node.getInput(b, Weight, 3), repeats);
    arrays[Operand::Offsets] = offsets;
    arrays[Operand::Bias] = repeat(b, node.getInput(b, Bias, 1), repeats);
    arrays[isPooled ? Operand::StatePool : Operand::InitialState] = state;
    if (int64_t capacity = attributes.captureCapacity; capacity != 0)
      arrays[Operand::CaptureCount] = buildCounts(
          b, getSize(b, node.getInput(b, Input, rank), 0).getFoldResult(b),
          capacity);
    addEmptyDestinations(b, arrays, attributes);
    StatefulOp op = createOp(b, isPooled ? OpKind::Pooled : OpKind::Varlen,
                             arrays, attributes);
    node.copyScheduleTo(op);
    return op->getResults();
  }

  Value sliceChannels(LocBuilder &b, Value tokens) const {
    Index rows = getSize(b, tokens, 0);
    // Upstream's verifier refuses any slice of an empty tensor.
    if (rows.getConstant() == 0)
      return buildEmpty(b, {b.getIndexAttr(0), b.getIndexAttr(numChannels)});
    return getSlice(b, tokens, {{0, rows}, {firstChannel, numChannels}});
  }

  Value buildEmpty(LocBuilder &b, const Sizes &sizes) const {
    return tensor::EmptyOp::create(b, sizes,
                                   node.getInputType(Input).getElementType());
  }

  static Groups getBatchGroups() { return {{0, 1}, {2}}; }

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
