//===- Buffer.h - A strided array in memory ---------------------*- C++ -*-===//

#ifndef CCV_CONTRACT_BUFFER_H
#define CCV_CONTRACT_BUFFER_H

#include "ccv/Contract/ArrayType.h"

namespace ccv {

/// A view of memory that someone else owns.
struct Buffer {
  ArrayType type;
  /// The element whose indices are all 0.
  void *data = nullptr;
  /// In elements, and of any sign.
  ArrayType::Extents strides = {};

  /// Views `data` as a row-major array.
  static Buffer getContiguous(const ArrayType &type, void *data) {
    Buffer buffer{type, data};
    if (type.rank > ArrayType::maxRank)
      return buffer;
    int64_t stride = 1;
    for (int64_t dim = type.rank - 1; dim >= 0; --dim) {
      buffer.strides[dim] = stride;
      stride *= type.shape[dim];
    }
    return buffer;
  }

  bool isEmpty() const {
    for (int64_t dim = 0; dim < type.rank; ++dim)
      if (type.shape[dim] == 0)
        return true;
    return false;
  }
};

} // namespace ccv

#endif // CCV_CONTRACT_BUFFER_H
