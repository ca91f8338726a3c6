//===- Node.h - An ONNX node, as calls of ccv -------------------*- C++ -*-===//

#ifndef CCV_LIB_HOSTS_ONNXRUNTIME_NODE_H
#define CCV_LIB_HOSTS_ONNXRUNTIME_NODE_H

#include "Host.h"

#include <array>
#include <functional>
#include <vector>

namespace ccv::ort {

/// An op that the provider runs.
struct Op {
  const char *domain;
  const char *name;
  /// The versions of its schema that are known.
  int firstVersion, lastVersion;
  /// Whether it takes a batch of equal sequences, and not packed ones.
  bool isDense;
  size_t numInputs, numOutputs;
};

inline constexpr std::array<Op, 3> ops = {{
    {"com.microsoft", "VarlenCausalConvWithState", 1, 1, false, 8, 3},
    {"com.microsoft", "CausalConvWithState", 1, 1, true, 4, 2},
    {"", "CausalConvWithState", 27, 29, true, 4, 2},
}};

/// A row-major tensor. It is absent unless it has a type.
struct Tensor {
  explicit operator bool() const { return type != CcvAbsent; }
  size_t getElementSize() const {
    return type == CcvF16 || type == CcvBF16 ? 2 : 4;
  }

  CcvType type = CcvAbsent;
  std::vector<int64_t> shape;
  void *data = nullptr;
};

/// What one run of a node reads and writes, in the order of the op's schema.
struct Tensors {
  static constexpr size_t weight = 1;

  std::array<Tensor, 8> inputs;
  std::array<Tensor, 3> outputs;
  /// Whether the weight's data has been stored as a row for each tap.
  bool hasPackedWeight = false;
};

/// The attributes of a node.
struct Node {
  /// An integer attribute, and where it goes.
  struct Attribute {
    const char *name;
    int64_t Node::*field;
  };
  /// Those that the op has, and that may take any value.
  std::vector<Attribute> listAttributes() const;

  /// Gives the outputs their shapes, and checks what those depend on.
  OrtStatus *inferShapes(const Host &host, Tensors &tensors) const;

  /// Computes the outputs, by as many calls of `launch` as that takes.
  OrtStatus *run(const Tensors &tensors,
                 const std::function<OrtStatus *(CcvCall &)> &launch) const;

  /// Returns inputs with no data, whose calls need the kernels that any need.
  Tensors makeExample(CcvType type, int64_t taps, int64_t length) const;

  const Op *op;
  std::string activation = "none";
  int64_t dilation = 1, capacity = 0, groupSize = 1, deltaOffset = 0;
  int64_t channelsLast = 0;
};

} // namespace ccv::ort

#endif // CCV_LIB_HOSTS_ONNXRUNTIME_NODE_H
