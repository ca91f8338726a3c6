//===- Frame.h - One call of a whole function -------------------*- C++ -*-===//

#ifndef CCV_LIB_RUNTIME_FRAME_H
#define CCV_LIB_RUNTIME_FRAME_H

#include "ccv/Runtime/Executable.h"

#include <csetjmp>
#include <new>

namespace ccv {

/// Owns what the code allocates, and gives it a way out after a failure.
class Frame {
public:
  /// `device` is null on a CPU.
  explicit Frame(const cuda::LoadedCode *device) : device(device) {}
  Frame(const Frame &) = delete;
  Frame &operator=(const Frame &) = delete;
  ~Frame();

  /// Checks the call, runs it, and hands over its results.
  Status call(const Signature &signature, EntryPoint entry,
              const CcvFunctionCall *given);

  /// That of the code which is running on this thread.
  static Frame &getCurrent();

  /// Does `action` for that code, and leaves the code if the Status is a
  /// failure. No destructor may be waiting to run.
  template <typename Action>
  static void serve(Action action) {
    Frame &frame = getCurrent();
    try {
      frame.outcome = action(frame);
    } catch (const std::bad_alloc &) {
      frame.isOutOfMemory = true;
    }
    if (frame.isOutOfMemory || frame.outcome.failed())
      std::longjmp(frame.exit, 1);
  }

  Status allocate(int64_t bytes, bool onDevice, void *&buffer);
  Status release(void *buffer);

  const cuda::LoadedCode *const device;
  cuda::Stream stream = nullptr;

private:
  struct Allocation {
    void *buffer;
    bool onDevice;
    /// Whether it is one of the results already.
    bool isResult = false;
  };

  Status run(EntryPoint entry, const int64_t *arguments, int64_t *results);
  std::vector<Allocation>::iterator find(const void *buffer);
  Status deallocate(Allocation allocation) const;
  Status takeResult(const Parameter &parameter, const int64_t *words,
                    CcvTensor &result);

  std::vector<Allocation> allocations;
  Status outcome = Status::success();
  bool isOutOfMemory = false;
  std::jmp_buf exit;
};

} // namespace ccv

#endif // CCV_LIB_RUNTIME_FRAME_H
