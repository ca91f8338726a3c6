//===- Overlap.h - Whether buffers share memory -----------------*- C++ -*-===//
//
// Both tests are exact, so that interleaved slices of one array are told apart.
// The problem is NP-hard in general: for contrived strides the search is cut
// short, and the answer is then yes.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_RUNTIME_OVERLAP_H
#define CCV_RUNTIME_OVERLAP_H

#include "ccv/Contract/Buffer.h"

#include <algorithm>

namespace ccv {

/// The addresses of a buffer's first and last bytes.
struct Extent {
  explicit Extent(const Buffer &buffer)
      : width(getByteWidth(buffer.type.elementType)),
        first(reinterpret_cast<intptr_t>(buffer.data)),
        last(first + width - 1) {
    for (int64_t dim = 0; dim < buffer.type.rank; ++dim) {
      int64_t reach = buffer.strides[dim] * (buffer.type.shape[dim] - 1);
      first += std::min<int64_t>(reach, 0) * width;
      last += std::max<int64_t>(reach, 0) * width;
    }
  }

  int64_t getSize() const { return last + 1 - first; }

  bool meets(const Extent &other) const {
    return first <= other.last && other.first <= last;
  }

  int64_t width, first, last;
};

/// Whether some byte belongs to both buffers.
bool overlap(const Buffer &first, const Buffer &second);

/// Whether two indices of `buffer` name the same element.
bool overlapsItself(const Buffer &buffer);

} // namespace ccv

#endif // CCV_RUNTIME_OVERLAP_H
