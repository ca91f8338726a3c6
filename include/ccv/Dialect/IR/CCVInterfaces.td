//===- CCVInterfaces.td - What the ccv ops share -----------*- tablegen -*-===//

#ifndef CCV_DIALECT_IR_CCVINTERFACES_TD
#define CCV_DIALECT_IR_CCVINTERFACES_TD

include "mlir/IR/Interfaces.td"

def CCV_StatefulOpInterface : OpInterface<"StatefulOp"> {
  let cppNamespace = "::ccv";
  let description = [{
    An op that appends tokens to the states of a batch. The lowerings work on
    this interface, and treat a commit as a convolution with no output. A
    gradient has the same batch, and lowerings of its own.
  }];

  let methods = [
    InterfaceMethod<"Tells which op this is.", "::ccv::OpKind", "getKind">,
    InterfaceMethod<"Returns the index and size of one of ODS's operand groups.",
                    "std::pair<unsigned, unsigned>",
                    "getODSOperandIndexAndLength", (ins "unsigned":$group)>,
  ];

  let extraClassDeclaration = [{
    /// Has the defaults for those that the op lacks.
    Attributes getContractAttributes();

    /// Its `ccv.schedule`, or null.
    ::mlir::Attribute getSchedule();

    /// The uses in the operand's group.
    ::llvm::MutableArrayRef<::mlir::OpOperand> getUses(Operand operand);
    /// Both return null if the operand is absent, or a fused one.
    ::mlir::OpOperand *getUse(Operand operand);
    ::mlir::Value getArray(Operand operand);

    // The rest holds for a verified op only.

    /// Returns which of the op's operands `use` is, or in whose group it is.
    Operand identify(::mlir::OpOperand &use);
    std::array<Dim, 3> getDims(::mlir::OpOperand &use);
    /// Whether `use` is a consumer's input that may be the output too.
    bool mayBeOutput(::mlir::OpOperand &use);
    Fused getProducer();
    Fused getConsumer();
    Fusion getFusion() { return {getProducer(), getConsumer()}; }
    bool hasFusion() { return getProducer() || getConsumer(); }
    /// Whether the consumer is applied to the zeros of padding too.
    bool consumesPadding();
    /// Whether the op depends on the contents of one of its operands.
    bool reads(::mlir::OpOperand &use);
    bool isOnTensors();
    /// Whether its tokens are [B, L, C].
    bool isStacked();
    /// Whether an operand with an element for each token and channel has each
    /// channel's tokens next to each other, and not each token's channels.
    bool hasAdjacentTokens(Operand operand);
    /// Whether it has tokens and weights, which a commit has not.
    bool convolves() { return getKind() != OpKind::Commit; }
    bool isGradient() { return getKind() == OpKind::Grad; }
    /// Tells whether the op has an operand.
    auto getPresence() {
      return [this](Operand operand) { return getUse(operand) != nullptr; };
    }
    /// Whether there is any element of `state_update` to write.
    bool capturesTokens();
    /// T, from which a region may convert the input or the output.
    ::mlir::Type getDataType();
    /// That of the states: T, or in a pool f32.
    ::mlir::Type getStateType();
    bool hasWidePool() { return getStateType() != getDataType(); }
    StateLayout getLayoutKind();
    /// Whether the history is anywhere but at the end of a slot.
    bool hasCursor() { return getUse(Operand::Cursor) != nullptr; }
    bool hasTrees() { return getUse(Operand::Parents) != nullptr; }
    bool hasSnapshots() { return getUse(Operand::SnapshotSlots) != nullptr; }
    bool isDynamicMode() { return getUse(Operand::KernelDelta) != nullptr; }
    /// Returns `tap_delta` or `kernel_delta`, or null if all tokens have the
    /// same taps.
    ::mlir::Value getDeltas() {
      return getArray(isDynamicMode() ? Operand::KernelDelta : Operand::TapDelta);
    }

    Activation getActivationKind();
    int64_t getDilation() { return getContractAttributes().dilation; }
    /// K, which is 1 for a commit.
    int64_t getNumTaps();
    /// P.
    int64_t getHistorySize() { return (getNumTaps() - 1) * getDilation(); }
    /// W, which is P without a pool, if it is static.
    std::optional<int64_t> getStateWidth();
    /// That of the calls which the op stands for, if W and U are static. Its
    /// gates stand for the [N, C] inputs of any regions.
    std::optional<Specialization> getSpecialization();
  }];
}

#endif // CCV_DIALECT_IR_CCVINTERFACES_TD
