//===- Dense.cpp - Import CausalConvWithState -----------------------------===//
//
// A dense batch is B sequences of L tokens each. Its input is [B, C, L] and its
// state [B, C, P]. With `channels_last` they are [B, L, ...] and [B, P, ...],
// where the trailing dimensions together are the channels.
//
// No strides make [B, C, L] into [B * L, C]. But it is the transpose of one
// sequence with B * C channels.
//
//===----------------------------------------------------------------------===//

#include "Node.h"
#include "Reshapes.h"
#include "ccv/Dialect/Utils/Tiles.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace ccv;
using namespace mlir;
using llvm::Error;

static constexpr int64_t dynamic = ShapedType::kDynamic;

static int64_t multiply(ArrayRef<int64_t> sizes) {
  int64_t product = 1;
  for (int64_t size : sizes) {
    if (size == dynamic)
      return dynamic;
    product = llvm::checkedMul(product, size).value_or(INT64_MAX);
  }
  return product;
}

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

class DenseImporter {
public:
  explicit DenseImporter(const Node &node) : node(node) {}

  Error check() {
    if (Error error = readAttributes())
      return error;
    if (Error error = checkRanks())
      return error;
    return checkShapes();
  }

  void replace(PatternRewriter &rewriter) const {
    LocBuilder b(node.getLoc(), rewriter);
    Value given = node.getInput(b, Input, rank);
    // A compiler that calls the patterns need not know that they use this.
    b.getContext()->loadDialect<scf::SCFDialect>();
    int64_t length = cast<ShapedType>(given.getType()).getDimSize(2);
    if (channelsLast || length == 1)
      node.replace(rewriter, buildAsSequences(b, given));
    else
      node.replace(rewriter, length == dynamic ? buildAsEither(b, given)
                                               : buildAsChannels(b, given));
  }

private:
  enum InputIndex : uint8_t { Input, Weight, Bias, PastState, NumInputs };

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

  Error readAttributes() {
    int64_t axes = 1;
    // ONNX Runtime's extensions, and the values that turn them off.
    constexpr std::pair<StringLiteral, int64_t> extensions[] = {
        {"input_channel_offset", 0},  {"input_channels", 0},
        {"state_channels_last", -1},  {"state_length", 0},
        {"state_update_capacity", 0}, {"state_window", 0}};
    SmallVector<StringRef> names = {"activation", "channels_last", "dilation",
                                    "ndim"};
    llvm::append_range(names, llvm::make_first_range(extensions));
    if (Error error = node.checkSchema(NumInputs, 3, names))
      return error;
    for (auto [name, off] : extensions)
      if (Error error = node.checkDefault(name, off))
        return error;
    if (node.hasOutput(2))
      return explain("state_update: expected no such result at capacity 0");
    if (Error error = node.read("activation", attributes.activation))
      return error;
    if (Error error = node.read("channels_last", channelsLast))
      return error;
    if (Error error = node.read("dilation", attributes.dilation))
      return error;
    if (Error error = node.read("ndim", axes))
      return error;
    if (axes != 1)
      return explain("ndim: expected one spatial axis, found {0}", axes);
    if (channelsLast != 0 && channelsLast != 1)
      return explain("channels_last: expected 0 or 1, found {0}", channelsLast);
    return Error::success();
  }

  Error checkRanks() {
    auto input =
        dyn_cast_if_present<RankedTensorType>(node.getInputType(Input));
    if (!node.getInputType(Input) || (channelsLast && !input))
      return explain("input: expected a tensor of known rank");
    if (input && channelsLast)
      rank = std::max(input.getRank(), rank);
    for (auto [index, name] : {std::pair(Input, "input"), //
                               std::pair(PastState, "past_state")})
      if (RankedTensorType type = node.getInputType(index, rank);
          type && type.getRank() != rank)
        return explain("{0}: expected rank {1}, found {2}", name, rank, type);
    return Error::success();
  }

  /// Returns the [B, C, time] that an input or a state stands for.
  std::array<int64_t, 3> normalize(ArrayRef<int64_t> shape) const {
    if (channelsLast)
      return {shape[0], multiply(shape.drop_front(2)), shape[1]};
    return {shape[0], shape[1], shape[2]};
  }

  Error checkShapes() {
    RankedTensorType input = node.getInputType(Input, rank);
    RankedTensorType past = node.getInputType(PastState, rank);
    auto [sequences, channels, length] = normalize(input.getShape());
    PerOperand<ShapedType> types;
    types[Operand::Input] = types[Operand::Output] =
        input.clone({multiply({sequences, length}), channels});
    types[Operand::Offsets] = input.clone(
        sequences == dynamic ? dynamic : std::min(sequences, INT64_MAX - 1) + 1,
        IntegerType::get(input.getContext(), 32));
    types[Operand::InitialState] = types[Operand::FinalState] =
        past ? past.clone(normalize(past.getShape()))
             : input.clone({sequences, channels, dynamic});
    if (RankedTensorType weight = node.getInputType(Weight, 3))
      types[Operand::Weight] = weight;
    if (RankedTensorType bias = node.getInputType(Bias, 1))
      types[Operand::Bias] = bias;
    if (Error error = checkTypes(OpKind::Varlen, attributes, types))
      return error;

    history = (types[Operand::Weight]->getDimSize(2) - 1) * attributes.dilation;
    SmallVector<int64_t> state(input.getShape());
    state[channelsLast ? 1 : 2] = history;
    if (!channelsLast && past)
      return node.checkOutputs({input, past});
    return node.checkOutputs({input, input.clone(state)});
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
  Attributes attributes;
  int64_t channelsLast = 0;
  /// Of the input and the states.
  int64_t rank = 3;
  int64_t history = 0;
};

} // namespace

Error ccv::importDense(const Node &node, PatternRewriter &rewriter) {
  DenseImporter importer(node);
  if (Error error = importer.check())
    return error;
  importer.replace(rewriter);
  return Error::success();
}
