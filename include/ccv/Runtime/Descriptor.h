//===- Descriptor.h - All of an executable but its host code ----*- C++ -*-===//
//
// Objects of ccv-compile and entries of the cache hold this as bytes. They are
// build products, so the format may change, but never without notice.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_RUNTIME_DESCRIPTOR_H
#define CCV_RUNTIME_DESCRIPTOR_H

#include "ccv/Contract/DeviceGrid.h"
#include "ccv/Contract/Specialization.h"
#include "ccv/Runtime/Signature.h"

namespace ccv {

/// One kernel for a GPU.
struct DeviceModule {
  /// PTX, or a cubin.
  std::string code;
  /// Lets the runtime plan the grid. A whole function plans its own.
  DeviceGeometry geometry;
};

struct Descriptor {
  std::string encode() const;
  /// Refuses the bytes of a ccv whose executables differ from this one's.
  Status decode(const char *bytes);

  /// A kernel has this and takes a CcvCall. A whole function has a signature in
  /// its place, and takes a CcvFunctionCall.
  std::optional<Specialization> kernel;
  Signature signature;

  /// The 3 of x86-64-v3, or 0 if there is nothing to check.
  int64_t x86Level = 0;
  bool isForGPU = false;

  /// A function's code knows these by their numbers. A kernel has one, or one
  /// for each Phase.
  std::vector<DeviceModule> modules;
  /// The bytes of each array that is copied to the GPU once.
  std::vector<std::string> constants;
  /// The messages of the assertions in the modules.
  std::vector<std::string> assertions;
};

} // namespace ccv

#endif // CCV_RUNTIME_DESCRIPTOR_H
