//===- CUDADevice.h - Memory and a clock for a GPU --------------*- C++ -*-===//

#ifndef CCV_ENGINE_CUDADEVICE_H
#define CCV_ENGINE_CUDADEVICE_H

#include "ccv/Engine/Device.h"

namespace ccv {

/// Owns a driver handle, which the Driver member `Destroy` frees.
template <typename Handle, auto Destroy>
class Owned {
public:
  Owned() = default;
  Owned(const Owned &) = delete;
  Owned &operator=(const Owned &) = delete;
  ~Owned() {
    if (handle)
      warnOnFailure((cuda::getDriver().*Destroy)(handle));
  }

  Handle handle = {};
};

using DeviceGraph = Owned<cuda::GraphExec, &cuda::Driver::cuGraphExecDestroy>;

/// Its context is current on the thread that opens it, for as long as it lives.
/// It has a stream of its own, which is ordered with the synchronous copies.
class CUDADevice : public Device {
public:
  ~CUDADevice() override;

  /// Call it once. With no context, it takes the first visible GPU's primary
  /// one.
  Status open(cuda::Context given = nullptr);

  const std::string &getName() const { return name; }
  cuda::Context getContext() const { return context; }
  cuda::Stream getStream() const { return executor.stream; }

  /// Records in `graph` what `enqueue` sends to the stream.
  Status capture(llvm::function_ref<Status()> enqueue,
                 DeviceGraph &graph) const;

  bool isHost() const override { return false; }
  llvm::Expected<std::shared_ptr<char>> allocate(size_t bytes) override;
  /// That of the widest access. A memory checker then sees nearly all of a
  /// miss.
  int64_t getAlignment() const override { return 64; }
  llvm::Error copy(void *to, const void *from, size_t bytes) override;
  llvm::Expected<double> time(llvm::function_ref<llvm::Error()> work) override;
  /// So many that none is in the cache.
  size_t countCopies(const Call &call) const override;
  /// Times a graph of many calls, which leaves the host's launch cost out.
  llvm::Expected<TimedFn> record(size_t numCopies, WorkFn work) override;

private:
  cuda::PrimaryContext primary;
  cuda::Context context = nullptr;
  std::string name;
  int cacheBytes = 0;
};

} // namespace ccv

#endif // CCV_ENGINE_CUDADEVICE_H
