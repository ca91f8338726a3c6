//===- Overlap.h - Whether buffers share memory -----------------*- C++ -*-===//
//
// Both tests are exact, so that interleaved slices of one array are told apart.
// The problem is NP-hard in general: for contrived strides the search is cut
// short, and the answer is then yes.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_RUNTIME_OVERLAP_H
#define CCV_RUNTIME_OVERLAP_H

#include "ccv/Runtime/Buffer.h"

namespace ccv {

/// Whether some byte belongs to both buffers.
bool overlap(const Buffer &first, const Buffer &second);

/// Whether two indices of `buffer` name the same element.
bool overlapsItself(const Buffer &buffer);

} // namespace ccv

#endif // CCV_RUNTIME_OVERLAP_H
