//===- Kernel.h - Load and launch a GPU kernel ------------------*- C++ -*-===//

#ifndef CCV_RUNTIME_CUDA_KERNEL_H
#define CCV_RUNTIME_CUDA_KERNEL_H

#include "ccv/Contract/DeviceGrid.h"
#include "ccv/Runtime/CUDA/Driver.h"
#include "ccv/Runtime/Call.h"

#include <variant>

namespace ccv::cuda {

/// What the kernels of version 0.1 had in place of a DeviceGeometry. They take
/// tiles of positions along x, and nothing but their operands.
struct GeometryV1 {
  int64_t positionsPerTile, positionsPerSequence;
  int64_t threadsPerBlock, channelsPerThread;
};

using Geometry = std::variant<DeviceGeometry, GeometryV1>;

/// A module of one kernel in one context, which must be current for every
/// method.
class LoadedCode {
public:
  /// `code` is a cubin, or PTX that ends in a null. If this fails, there is
  /// nothing to unload.
  Status load(const char *code, bool hasStatusWord);
  Status unload() const;
  Status launch(std::array<int64_t, 3> blocks, int64_t threads, Stream stream,
                void **parameters) const;

  /// Adds the kernel's status word to `word`, and clears it. No launch may be
  /// in flight.
  Status takeStatusWord(uint32_t &word) const;

private:
  Module module = nullptr;
  Function function = nullptr;
  Pointer statusWord = 0;
};

/// The kernel of a ccv op.
class Kernel : private LoadedCode {
public:
  Status load(const char *code, const Geometry &geometry);
  using LoadedCode::takeStatusWord;
  using LoadedCode::unload;

  /// Enqueues the call, which must have passed checkCall and be one that the
  /// kernel was compiled for. Does not allocate, wait or read device memory, so
  /// a graph can capture it.
  Status launch(const Call &call, Stream stream) const;

private:
  Status launchGrid(const Call &call, const DeviceGrid<int64_t> &grid,
                    Stream stream) const;

  Geometry geometry;
  int multiprocessors = 0;
};

} // namespace ccv::cuda

#endif // CCV_RUNTIME_CUDA_KERNEL_H
