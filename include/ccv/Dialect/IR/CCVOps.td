//===- CCVOps.td - The ccv operations ----------------------*- tablegen -*-===//

#ifndef CCV_DIALECT_IR_CCVOPS_TD
#define CCV_DIALECT_IR_CCVOPS_TD

include "ccv/Dialect/IR/CCVDialect.td"
include "ccv/Dialect/IR/CCVInterfaces.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

// Types and attributes are constrained loosely here. ODS checks run before
// verify(), and their messages could not name the constraint that is broken.
def CCV_Array : AnyTypeOf<[AnyTensor, AnyRankedOrUnrankedMemRef],
                          "tensor or memref", "::mlir::ShapedType">;

def CCV_Int64Attr : TypedSignlessIntegerAttrBase<
    I64, "int64_t", "64-bit signless integer attribute"> {
  let convertFromStorage = "$_self.getInt()";
}

class CCV_Integer<string usual> : DefaultValuedOptionalAttr<CCV_Int64Attr, usual>;
class CCV_Choice<string usual> : DefaultValuedOptionalStrAttr<StrAttr, usual>;

// Each operand prints on a line of its own, as `keyword(%value : type)`.
class CCV_Clauses<list<string> names> {
  string format = !interleave(!foreach(name, names,
      "`` custom<Clause>(\"\\\"" # name # "\\\"\", $" # name # ", type($" #
      name # "))"), " ");
}

// Attributes come first, in any order, as `keyword(value)`.
class CCV_Settings<list<string> names> {
  string format = "oilist(" # !interleave(!foreach(name, names,
      "`" # name # "` `(` $" # name # " `)`"), " | ") # ") attr-dict ";
}

// An op's operands are those that its kind takes, in the order of `Operand`.
class CCV_Op<string mnemonic, string kind, list<Trait> traits>
    : Op<CCV_Dialect, mnemonic, traits # [
    CCV_StatefulOpInterface,
    DestinationStyleOpInterface,
    InferTypeOpAdaptor,
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
    DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmResultNames"]>,
    DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                              ["reifyResultShapes"]>]> {
  let results = (outs Variadic<AnyTensor>:$results);
  let hasVerifier = 1;
  // As a dictionary, so that a new attribute needs no new version.
  let useCustomPropertiesEncoding = 1;

  code commonDeclarations = [{
    static constexpr OpKind getKind() { return OpKind::}] # kind # [{; }
    ::mlir::MutableOperandRange getDpsInitsMutable();
  }];
  let extraClassDeclaration = commonDeclarations;

  code commonDefinitions = [{
    ::llvm::LogicalResult $cppClass::verify() { return verifyOp(*this); }
    ::llvm::LogicalResult $cppClass::readProperties(
        ::mlir::DialectBytecodeReader &reader, ::mlir::OperationState &state) {
      return readDictionary<$cppClass>(reader, state);
    }
    void $cppClass::writeProperties(::mlir::DialectBytecodeWriter &writer) {
      writer.writeOptionalAttribute(
          getPropertiesAsAttr(getContext(), getProperties()));
    }
    ::mlir::MutableOperandRange $cppClass::getDpsInitsMutable() {
      return getDestinations(*this);
    }
    void $cppClass::getAsmResultNames(::mlir::OpAsmSetValueNameFn setName) {
      nameResults(*this, setName);
    }
    void $cppClass::getEffects(
        ::llvm::SmallVectorImpl<::mlir::MemoryEffects::EffectInstance> &effects) {
      collectEffects(*this, effects);
    }
    ::llvm::LogicalResult $cppClass::reifyResultShapes(
        ::mlir::OpBuilder &builder, ::mlir::ReifiedRankedShapedTypeDims &shapes) {
      return reifyShapes(*this, builder, shapes);
    }
  }];
  let extraClassDefinition = commonDefinitions;
}

class CCV_ConvOp<string mnemonic, string kind, list<string> attributes,
                 list<string> clauses>
    : CCV_Op<mnemonic, kind, [AttrSizedOperandSegments, IsolatedFromAbove]> {
  dag common = (ins
    Variadic<AnyType>:$producer_inputs,
    Variadic<AnyType>:$consumer_inputs,
    CCV_Choice<"none">:$activation,
    CCV_Integer<"1">:$dilation,
    CCV_Integer<"0">:$state_update_capacity);
  // None, or the producer and the consumer. If one of the two is absent, it only
  // yields its argument, since upstream's `clone` crashes on an empty region.
  let regions = (region VariadicRegion<SizedRegion<1>>:$fused);
  let hasCanonicalizer = 1;

  let assemblyFormat = CCV_Settings<[
      "activation", "dilation", "state_update_capacity"] # attributes>.format #
      CCV_Clauses<clauses>.format # [{
    `` custom<Fusion>($fused, $producer_inputs, type($producer_inputs),
                      $consumer_inputs, type($consumer_inputs))
  }];
}

def CCV_VarlenCausalConvOp : CCV_ConvOp<"varlen_causal_conv", "Varlen",
    ["group_size", "delta_offset"], [
    "input", "weight", "offsets", "bias", "initial_state", "capture_count",
    "kernel_delta", "previous_mask", "tap_delta", "output", "final_state",
    "state_update"]> {
  let summary = "Depthwise causal convolution of packed sequences with state";
  let description = [{
    ONNX Runtime's `com.microsoft.VarlenCausalConvWithState`. Sequence `b` owns
    the `L` rows of `input` from `offsets[b]` to `offsets[b + 1]`. For channel
    `c`, let `v` be `initial_state[b, c, :]` followed by those `L` samples:

    ```
    output[offsets[b] + t, c] =
        activation(bias[c] + sum over k of weight[c, 0, k] * v[t + k * dilation])
    final_state[b, c, j] = v[L + j]
    state_update[b, t, c] = t < min(capture_count[b], L) ? v[P + t] : 0
    ```

    The operands are all tensors or all memrefs. `output`, `final_state` and
    `state_update` are destinations, whose contents are never read; on tensors
    the op has one result for each. To update the state in place, pass
    `initial_state` as `final_state`. No other destination may share memory with
    an operand. The behavior is undefined unless the offsets run from 0 to N
    without decreasing and the dynamic sizes agree. Without `offsets`, N must be
    a multiple of B, and each sequence has N / B tokens. On memrefs, `input` and
    `output` may then be *stacked*, as [B, L, C], if there is no region or
    `kernel_delta`.

    ```mlir
    %output, %final_state = ccv.varlen_causal_conv activation("silu")
        input(%x : tensor<?x8192xbf16>)
        weight(%w : tensor<8192x1x4xbf16>)
        offsets(%offsets : tensor<?xi32>)
        initial_state(%state : tensor<?x8192x3xbf16>)
        output(%y : tensor<?x8192xbf16>)
        final_state(%state : tensor<?x8192x3xbf16>)
    ```

    With `tap_delta`, which is [N, C / `group_size`, K], each token has taps of
    its own: row `n` uses `weight[c, 0, k] + tap_delta[n, c / group_size, k]`,
    added in f32.

    With `kernel_delta`, which is [N, J, C / `group_size`], and `previous_mask`,
    which is [N, 1], the op is in its dynamic mode. It has two taps, and each
    token adds deltas of its own to their weights, from `delta_offset` on. The
    mask multiplies the older tap. Every step then rounds to the data's type.

    Two optional regions of scalar `arith` and `math` run inside the kernel. The
    `producer` turns each element of `input` into a sample, which is what the
    states and the capture hold. The `consumer` turns each result, once it is
    rounded, into an element of `output`. So `input` and `output` need not be of
    the states' type. A region's other arguments are the elements of its inputs,
    which are [N, C], [N, 1], [C], of rank 0, or scalars. An [N, C] input of the
    consumer may be the same view as `output`.

    ```mlir
    ccv.varlen_causal_conv
        input(%x : !tokens) weight(%w : !weights) initial_state(%s : !states)
        output(%y : !tokens) final_state(%s : !states)
        producer(%gate : !tokens) {
        ^bb0(%token: bf16, %g: bf16):
          %sample = arith.mulf %token, %g : bf16
          ccv.yield %sample : bf16
        }
        consumer(%y : !tokens) {
        ^bb0(%result: bf16, %residual: bf16):
          %sum = arith.addf %result, %residual : bf16
          ccv.yield %sum : bf16
        }
    ```
  }];

  let arguments = !con((ins
    CCV_Array:$input,
    CCV_Array:$weight,
    Optional<CCV_Array>:$offsets,
    Optional<CCV_Array>:$bias,
    // Required by C5, which the verifier reports.
    Optional<CCV_Array>:$initial_state,
    Optional<CCV_Array>:$capture_count,
    CCV_Array:$output,
    CCV_Array:$final_state,
    Optional<CCV_Array>:$state_update), common, (ins
    Optional<CCV_Array>:$kernel_delta,
    Optional<CCV_Array>:$previous_mask,
    Optional<CCV_Array>:$tap_delta,
    CCV_Integer<"1">:$group_size,
    CCV_Integer<"0">:$delta_offset));

  let extraClassDeclaration = commonDeclarations # [{
    /// Creates the op on tensors, with a `tensor.empty` of the inferred shape
    /// for each destination. `bias` and `captureCount` may be null. There is a
    /// `state_update` result exactly when there is a `captureCount`. The last two
    /// are for the dynamic mode.
    static VarlenCausalConvOp createWithEmptyDestinations(
        ::mlir::OpBuilder &builder, ::mlir::Location loc, ::mlir::Value input,
        ::mlir::Value weight, ::mlir::Value offsets, ::mlir::Value bias,
        ::mlir::Value initialState, ::mlir::Value captureCount,
        const Attributes &attributes, ::mlir::Value kernelDelta = nullptr,
        ::mlir::Value previousMask = nullptr);
  }];
}

def CCV_PooledCausalConvOp : CCV_ConvOp<"pooled_causal_conv", "Pooled",
    ["state_layout", "pad_slot", "group_size"], [
    "input", "weight", "offsets", "bias", "state_pool", "slots",
    "has_initial_state", "write_slots", "cursor", "padding", "capture_count",
    "tap_delta", "parents", "snapshot_ends", "snapshot_slots", "output",
    "state_update"]> {
  let summary = "The causal convolution, with its states in a pool";
  let description = [{
    `ccv.varlen_causal_conv`, with the states in the slots of `state_pool`, of
    shape [S, C, W]. A slot holds a sequence's last W samples, oldest first, and
    W is at least the P samples of history.

    Sequence `b` reads slot `slots[b]`, or takes zeros where
    `has_initial_state[b]` is false. It writes its last W samples to slot
    `write_slots[b]`, by default the same one, unless that is negative. A
    negative `slots[b]` marks padding, which touches no slot. The output and
    capture of padding are zero, and so are the output rows past `offsets[B]`.
    A consumer leaves those rows zero, unless it yields `on_padding`. Where
    `padding[b]` is true, that marks padding too. It is for a batch of which most
    sequences are, and a GPU's work then follows the others.

    Without `slots`, sequence `b` uses slot `b`, and there are no `write_slots`.
    With no `offsets`, `slots` or snapshots, B is S.

    Slot `pad_slot` counts as a negative one. The pool may be f32 for data of 16
    bits. With a `state_layout` of `"draft"` or `"ring"`, `cursor[b]` tells where
    in its slot the history of sequence `b` lies, and only part of the slot is
    written.

    With `parents`, which is [N], a sequence is a tree. Each token follows the
    earlier token that its entry names, or for -1 the history. Its output is that
    of a sequence of its ancestors and itself, and the new state is that of the
    last token.

    With `snapshot_ends` and `snapshot_slots`, which are [B, M], slot
    `snapshot_slots[b, m]` gets the state of sequence `b` after
    `snapshot_ends[b, m]` of its tokens, unless that slot is negative. Nothing
    else may read or write it.

    On tensors the results are the output, the updated pool, and the capture if
    there is one. The behavior is undefined if a slot is not below S, if one
    sequence writes a slot that another reads or writes, or if a cursor, a
    parent or the end of a snapshot is out of range.
  }];

  let arguments = !con((ins
    CCV_Array:$input,
    CCV_Array:$weight,
    Optional<CCV_Array>:$offsets,
    Optional<CCV_Array>:$bias,
    Optional<CCV_Array>:$slots,
    Optional<CCV_Array>:$has_initial_state,
    Optional<CCV_Array>:$write_slots,
    Optional<CCV_Array>:$capture_count,
    CCV_Array:$output,
    CCV_Array:$state_pool,
    Optional<CCV_Array>:$state_update), common, (ins
    Optional<CCV_Array>:$cursor,
    Optional<CCV_Array>:$padding,
    Optional<CCV_Array>:$tap_delta,
    Optional<CCV_Array>:$parents,
    Optional<CCV_Array>:$snapshot_ends,
    Optional<CCV_Array>:$snapshot_slots,
    CCV_Choice<"shift">:$state_layout,
    CCV_Integer<"-1">:$pad_slot,
    CCV_Integer<"1">:$group_size));
}

def CCV_CommitStateOp : CCV_Op<"commit_state", "Commit", [AttrSizedOperandSegments]> {
  let summary = "Append accepted tokens to the states in a pool";
  let description = [{
    Makes slot `slots[b]` of `state_pool` the last W of its old samples followed
    by `state_update[b, :accepted[b]]`. Where `has_initial_state[b]` is false,
    the old samples count as zero. Negative slots are skipped, and so is
    `pad_slot`. With `path`, which is [B, U], the tokens are those that
    `path[b, :accepted[b]]` lists. On tensors the result is the updated pool.

    The behavior is undefined unless the other slots are distinct and below S,
    each count is from 0 to U, and each token of a path is below U.
  }];

  let arguments = (ins
    CCV_Array:$slots,
    Optional<CCV_Array>:$has_initial_state,
    CCV_Array:$state_update,
    CCV_Array:$accepted,
    CCV_Array:$state_pool,
    Optional<CCV_Array>:$path,
    CCV_Integer<"-1">:$pad_slot);

  let assemblyFormat = CCV_Settings<["pad_slot"]>.format # CCV_Clauses<[
      "state_pool", "slots", "has_initial_state", "state_update",
      "accepted", "path"]>.format;
}

def CCV_VarlenCausalConvGradOp
    : CCV_Op<"varlen_causal_conv_grad", "Grad", [AttrSizedOperandSegments]> {
  let summary = "The gradients of `ccv.varlen_causal_conv`";
  let description = [{
    Takes the inputs of a `ccv.varlen_causal_conv`, and the gradients of its
    `output` and `final_state`, of which an absent one counts as zero. It gives
    the gradients of `input`, `weight`, `bias` and `initial_state`, as far as it
    has destinations for them. Each has the shape and type of what it is the
    gradient of, and shares no memory with another operand.

    Sums are f32, and are rounded once. Their bits do not depend on threads or
    timing. `scratch` is f32 that a kernel overwrites. Without it, the pipelines
    allocate what they need.

    Where `padding[b]` is true, sequence `b` adds to no sum, and its rows of
    `input_grad` are zero. There are then no gradients of states.

    ```mlir
    %input_grad, %weight_grad = ccv.varlen_causal_conv_grad activation("silu")
        input(%x : !tokens) weight(%w : !weights) offsets(%o : !offsets)
        initial_state(%s : !states) output_grad(%dy : !tokens)
        input_grad(%dx : !tokens) weight_grad(%dw : !weights)
    ```
  }];
  let arguments = (ins
    CCV_Array:$input,
    CCV_Array:$weight,
    Optional<CCV_Array>:$offsets,
    Optional<CCV_Array>:$bias,
    // Required by C5, which the verifier reports.
    Optional<CCV_Array>:$initial_state,
    Optional<CCV_Array>:$output_grad,
    Optional<CCV_Array>:$final_state_grad,
    Optional<CCV_Array>:$input_grad,
    Optional<CCV_Array>:$weight_grad,
    Optional<CCV_Array>:$bias_grad,
    Optional<CCV_Array>:$initial_state_grad,
    Optional<CCV_Array>:$scratch,
    Optional<CCV_Array>:$padding,
    CCV_Choice<"none">:$activation,
    CCV_Integer<"1">:$dilation);
  let hasCanonicalizeMethod = 1;
  let assemblyFormat = CCV_Settings<["activation", "dilation"]>.format #
      CCV_Clauses<[
          "input", "weight", "offsets", "bias", "initial_state", "padding",
          "output_grad", "final_state_grad", "input_grad", "weight_grad",
          "bias_grad", "initial_state_grad", "scratch"]>.format;
}

def CCV_YieldOp : Op<CCV_Dialect, "yield", [Pure, ReturnLike, Terminator,
    ParentOneOf<["VarlenCausalConvOp", "PooledCausalConvOp"]>]> {
  let summary = "End the producer or the consumer of a convolution";
  let description = [{
    With `on_padding`, a consumer is applied to the zeros of padding too, as it
    would be if it were an op of its own.
  }];
  let arguments = (ins AnyType:$value, UnitAttr:$on_padding);
  let assemblyFormat =
      "(`on_padding` $on_padding^)? $value attr-dict `:` type($value)";
}

#endif // CCV_DIALECT_IR_CCVOPS_TD
