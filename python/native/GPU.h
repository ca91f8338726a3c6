//===- GPU.h - Streams and memory, for any library's arrays -----*- C++ -*-===//

#ifndef CCV_PYTHON_NATIVE_GPU_H
#define CCV_PYTHON_NATIVE_GPU_H

#include "Array.h"

#include <optional>

namespace ccv::python {

/// The stream of one call: the current one of its first operand's library.
class CallStream {
public:
  /// Takes note of an operand whose library works on `current`, if it says.
  void addOperand(std::optional<void *> current);

  void *get() const { return stream.value_or(nullptr); }

  /// Waits for the launch, unless every library's next work follows it anyway.
  void finish(int device) const;

private:
  std::optional<void *> stream;
  bool isSharedByAll = true;
};

void waitForStream(int device, void *stream);

inline constexpr size_t numSharedZeros = size_t{1} << 20;

/// Returns that many bytes of zeros, which all calls on the device may read. To
/// make new ones would cost each call a launch.
void *getSharedZeros(int device);

/// Returns a DLPack array in memory that no library has seen.
nb::object allocateOnGPU(const Array &like, Shape shape, bool isTransposed);

} // namespace ccv::python

#endif // CCV_PYTHON_NATIVE_GPU_H
