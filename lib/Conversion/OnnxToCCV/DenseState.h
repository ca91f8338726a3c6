//===- DenseState.h - A dense node's states, and the op's -------*- C++ -*-===//
//
// The op's state is [B, C, samples], with as many samples as the node counts.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_LIB_CONVERSION_ONNXTOCCV_DENSESTATE_H
#define CCV_LIB_CONVERSION_ONNXTOCCV_DENSESTATE_H

#include "DenseNode.h"

namespace ccv {

/// Returns the state that the op starts from.
mlir::Value buildPastState(LocBuilder &b, const Node &node,
                           const DenseNode &dense, mlir::OpFoldResult sequences,
                           mlir::OpFoldResult channels);

/// Returns the node's result for the op's `state`. `output` gives the sizes.
mlir::Value buildPresentState(LocBuilder &b, const DenseNode &dense,
                              mlir::Value state, mlir::Value output);

} // namespace ccv

#endif // CCV_LIB_CONVERSION_ONNXTOCCV_DENSESTATE_H
