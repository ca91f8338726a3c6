//===- Descriptor.h - What a precompiled kernel takes -----------*- C++ -*-===//
//
// An object of ccv-compile holds a descriptor for each kernel, as pairs of a
// key and a value that end at a key of 0. A field that is 0 is left out. So an
// old object says 0 for every later field, and a runtime refuses only the
// objects that use something it does not know.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_RUNTIME_DESCRIPTOR_H
#define CCV_RUNTIME_DESCRIPTOR_H

#include "ccv/Contract/DeviceGrid.h"
#include "ccv/Contract/Specialization.h"

#include <vector>

namespace ccv {

struct KernelDescriptor {
  std::vector<int64_t> encode() const;
  Status decode(const int64_t *words);

  Specialization specialization;
  /// The 3 of x86-64-v3, or 0 for any other target.
  int64_t x86Level = 0;
  /// For a GPU.
  std::optional<DeviceGeometry> geometry;
};

} // namespace ccv

#endif // CCV_RUNTIME_DESCRIPTOR_H
