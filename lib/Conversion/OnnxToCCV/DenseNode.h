//===- DenseNode.h - What a CausalConvWithState asks for --------*- C++ -*-===//
//
// A dense batch is B sequences of L tokens each. Its input is [B, C, L] and its
// state [B, C, P]. With `channels_last` they are [B, L, ...] and [B, P, ...],
// where the trailing dimensions together are the channels.
//
// ONNX Runtime's extended attributes apply to an input of [B, L, width] alone.
// They take C channels of that width, give the state a layout and a length of
// its own, and capture the first tokens.
//
// Without those, a `state_window` of W puts an axis of W slots before the
// states'. The last slot is the state, and each other one the state a token
// earlier than the next, or zeros if that is not after a token of this call.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_LIB_CONVERSION_ONNXTOCCV_DENSENODE_H
#define CCV_LIB_CONVERSION_ONNXTOCCV_DENSENODE_H

#include "Node.h"

namespace ccv {

struct DenseNode {
  enum InputIndex : uint8_t { Input, Weight, Bias, PastState, NumInputs };
  enum OutputIndex : uint8_t { Output, PresentState, StateUpdate, NumOutputs };

  /// Checks the node's attributes and types, and says what is wrong with them.
  static llvm::Expected<DenseNode> read(const Node &node);

  int64_t getStateRank() const { return window == 0 ? rank : rank + 1; }

  /// How many of a channel's last samples the present state is made of.
  int64_t countSamples() const {
    return window == 0 || stateLength == 0 ? stateLength
                                           : stateLength + window - 1;
  }

  Attributes attributes;
  bool channelsLast = false;
  bool stateChannelsLast = false;
  /// Of the input, and of a state without its window.
  int64_t rank = 3;
  /// The slice of the input's channels. A count of 0 takes them all.
  int64_t firstChannel = 0;
  int64_t numChannels = 0;
  /// P, the samples that the taps reach.
  int64_t history = 0;
  /// The samples that a state holds, which are at least as many.
  int64_t stateLength = 0;
  /// W, or 0 if the states have no such axis.
  int64_t window = 0;
};

} // namespace ccv

#endif // CCV_LIB_CONVERSION_ONNXTOCCV_DENSENODE_H
