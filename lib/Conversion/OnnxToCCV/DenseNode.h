//===- DenseNode.h - What a CausalConvWithState asks for --------*- C++ -*-===//
//
// A dense batch is B sequences of L tokens each. Its input is [B, C, L] and its
// state [B, C, P]. With `channels_last` they are [B, L, ...] and [B, P, ...],
// where the trailing dimensions together are the channels.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_LIB_CONVERSION_ONNXTOCCV_DENSENODE_H
#define CCV_LIB_CONVERSION_ONNXTOCCV_DENSENODE_H

#include "Node.h"

namespace ccv {

struct DenseNode {
  enum InputIndex : uint8_t { Input, Weight, Bias, PastState, NumInputs };

  /// Checks the node's attributes and types, and says what is wrong with them.
  static llvm::Expected<DenseNode> read(const Node &node);

  Attributes attributes;
  int64_t channelsLast = 0;
  /// Of the input and the states.
  int64_t rank = 3;
  int64_t history = 0;
};

} // namespace ccv

#endif // CCV_LIB_CONVERSION_ONNXTOCCV_DENSENODE_H
