//===- Signature.h - What a whole function takes and gives ------*- C++ -*-===//

#ifndef CCV_RUNTIME_SIGNATURE_H
#define CCV_RUNTIME_SIGNATURE_H

#include "ccv-c/Function.h"
#include "ccv/Contract/Status.h"

#include <vector>

namespace ccv {

/// Returns the bytes of an element of a CcvTensor, or 0 for an unknown type.
int64_t getTensorTypeWidth(int32_t type);
int64_t countBytes(const CcvTensor &tensor);

/// An argument or a result of a whole function.
struct Parameter {
  enum class Kind : uint8_t { Scalar, Tensor, MemRef };

  /// Gives such text as "f32 [?, 64]".
  std::string describe() const;
  /// Checks `given`, and sets any stride that does not matter to the type's.
  Status accept(CcvTensor &given) const;
  /// The number of 64-bit words that MLIR passes it in.
  size_t countWords() const {
    return kind == Kind::Scalar ? 1 : 3 + (2 * shape.size());
  }

  /// For messages, such as "argument 1 (%weight)".
  std::string name;
  Kind kind = Kind::Tensor;
  int32_t type = CcvAbsent;
  bool isWritten = false;
  /// Any may be ArrayType::dynamic. Without strides it is row-major.
  std::vector<int64_t> shape, strides;
  int64_t offset = 0;
};

struct Signature {
  Status checkCounts(int64_t numArguments, int64_t numResults) const;
  /// Checks each argument, and that one which is written overlaps no other.
  Status accept(std::vector<CcvTensor> &given) const;

  std::vector<Parameter> arguments, results;
};

} // namespace ccv

#endif // CCV_RUNTIME_SIGNATURE_H
