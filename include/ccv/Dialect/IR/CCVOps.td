//===- CCVOps.td - The ccv operations ----------------------*- tablegen -*-===//

#ifndef CCV_DIALECT_IR_CCVOPS_TD
#define CCV_DIALECT_IR_CCVOPS_TD

include "ccv/Dialect/IR/CCVDialect.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/OpBase.td"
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

def CCV_VarlenCausalConvOp : Op<CCV_Dialect, "varlen_causal_conv", [
    AttrSizedOperandSegments,
    DestinationStyleOpInterface,
    InferTypeOpAdaptor,
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
    DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmResultNames"]>,
    DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                              ["reifyResultShapes"]>]> {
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
    without decreasing and the dynamic sizes agree.

    ```mlir
    %output, %final_state = ccv.varlen_causal_conv activation("silu")
        input(%x : tensor<?x8192xbf16>)
        weight(%w : tensor<8192x1x4xbf16>)
        offsets(%offsets : tensor<?xi32>)
        initial_state(%state : tensor<?x8192x3xbf16>)
        output(%y : tensor<?x8192xbf16>)
        final_state(%state : tensor<?x8192x3xbf16>)
    ```
  }];

  let arguments = (ins
    CCV_Array:$input,
    CCV_Array:$weight,
    CCV_Array:$offsets,
    Optional<CCV_Array>:$bias,
    // Required by C5, which the verifier reports.
    Optional<CCV_Array>:$initial_state,
    Optional<CCV_Array>:$capture_count,
    CCV_Array:$output,
    CCV_Array:$final_state,
    Optional<CCV_Array>:$state_update,
    DefaultValuedStrAttr<StrAttr, "none">:$activation,
    DefaultValuedAttr<CCV_Int64Attr, "1">:$dilation,
    DefaultValuedAttr<CCV_Int64Attr, "0">:$state_update_capacity);
  let results = (outs Variadic<AnyTensor>:$results);

  let assemblyFormat = [{
    oilist(`activation` `(` $activation `)`
         | `dilation` `(` $dilation `)`
         | `state_update_capacity` `(` $state_update_capacity `)`)
    attr-dict ``
    custom<Clause>("\"input\"", $input, type($input)) ``
    custom<Clause>("\"weight\"", $weight, type($weight)) ``
    custom<Clause>("\"offsets\"", $offsets, type($offsets)) ``
    custom<Clause>("\"bias\"", $bias, type($bias)) ``
    custom<Clause>("\"initial_state\"", $initial_state, type($initial_state)) ``
    custom<Clause>("\"capture_count\"", $capture_count, type($capture_count)) ``
    custom<Clause>("\"output\"", $output, type($output)) ``
    custom<Clause>("\"final_state\"", $final_state, type($final_state)) ``
    custom<Clause>("\"state_update\"", $state_update, type($state_update))
  }];

  let extraClassDeclaration = [{
    /// Creates the op on tensors, with a `tensor.empty` of the inferred shape
    /// for each destination. `bias` and `captureCount` may be null. There is a
    /// `state_update` result exactly when there is a `captureCount`.
    static VarlenCausalConvOp createWithEmptyDestinations(
        ::mlir::OpBuilder &builder, ::mlir::Location loc, ::mlir::Value input,
        ::mlir::Value weight, ::mlir::Value offsets, ::mlir::Value bias,
        ::mlir::Value initialState, ::mlir::Value captureCount,
        const Attributes &attributes);

    /// Returns the operand, or null if it is absent.
    ::mlir::Value getArray(Operand operand);

    ::mlir::MutableOperandRange getDpsInitsMutable();

    // The rest holds for a verified op only.
    Activation getActivationKind() {
      return parseActivation(getActivation()).value_or(Activation::None);
    }
    /// K.
    int64_t getNumTaps() { return getWeight().getType().getDimSize(2); }
    /// P.
    int64_t getHistorySize() { return (getNumTaps() - 1) * getDilation(); }
    /// Whether there is any element of `state_update` to write.
    bool capturesTokens() {
      return getStateUpdate() && getStateUpdateCapacity() > 0;
    }
  }];

  let hasVerifier = 1;
}

#endif // CCV_DIALECT_IR_CCVOPS_TD
