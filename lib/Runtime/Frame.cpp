//===- Frame.cpp - One call of a whole function ---------------------------===//

#include "Frame.h"
#include "DefaultFloatMode.h"
#include "ccv/Runtime/CBoundary.h"
#include "ccv/Runtime/HugePages.h"
#include "ccv/Runtime/Services.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include <pthread.h>

using namespace ccv;

static thread_local Frame *currentFrame = nullptr;

Frame &Frame::getCurrent() { return *currentFrame; }

Frame::~Frame() {
  for (Allocation allocation : allocations)
    warnOnFailure(deallocate(allocation));
}

Status Frame::allocate(int64_t bytes, bool onDevice, void *&buffer) {
  // With this, the address that MLIR aligns is the one that is freed.
  constexpr int64_t alignment = 64;
  if (bytes < 0 || bytes > INT64_MAX / 2)
    throw std::bad_alloc();
  bytes = (bytes / alignment + 1) * alignment;
  if (allocations.size() == allocations.capacity())
    allocations.reserve((2 * allocations.size()) + 1);
  if (onDevice) {
    cuda::Pointer pointer = 0;
    CCV_TRY(cuda::getDriver().cuMemAllocAsync(&pointer, bytes, stream));
    buffer = reinterpret_cast<void *>(pointer);
  } else {
    buffer = std::aligned_alloc(alignment, bytes);
  }
  if (!buffer)
    throw std::bad_alloc();
  if (!onDevice)
    adviseHugePages(buffer, bytes);
  allocations.push_back({buffer, onDevice});
  return Status::success();
}

Status Frame::deallocate(Allocation allocation) const {
  if (allocation.onDevice)
    return cuda::getDriver().cuMemFreeAsync(
        reinterpret_cast<cuda::Pointer>(allocation.buffer), stream);
  std::free(allocation.buffer);
  return Status::success();
}

std::vector<Frame::Allocation>::iterator Frame::find(const void *buffer) {
  return std::find_if(
      allocations.begin(), allocations.end(),
      [&](const Allocation &known) { return known.buffer == buffer; });
}

Status Frame::release(void *buffer) {
  auto found = find(buffer);
  if (found == allocations.end())
    return Status::failure("the function frees a buffer that is not its own");
  Allocation allocation = *found;
  allocations.erase(found);
  return deallocate(allocation);
}

Status Frame::run(EntryPoint entry, const int64_t *arguments,
                  int64_t *results) {
  Frame *outer = std::exchange(currentFrame, this);
  if (setjmp(exit) == 0)
    entry(arguments, results);
  currentFrame = outer;
  if (isOutOfMemory)
    throw std::bad_alloc();
  return outcome;
}

static void appendWords(const Parameter &parameter, const CcvTensor &argument,
                        std::vector<int64_t> &words) {
  int64_t width = getTensorTypeWidth(parameter.type);
  if (parameter.kind == Parameter::Kind::Scalar) {
    std::memcpy(&words.emplace_back(), argument.data, width);
    return;
  }
  int64_t base =
      reinterpret_cast<intptr_t>(argument.data) - (parameter.offset * width);
  words.insert(words.end(), {base, base, parameter.offset});
  words.insert(words.end(), argument.shape, argument.shape + argument.rank);
  words.insert(words.end(), argument.strides, argument.strides + argument.rank);
}

Status Frame::takeResult(const Parameter &parameter, const int64_t *words,
                         CcvTensor &result) {
  bool isScalar = parameter.kind == Parameter::Kind::Scalar;
  result = ccvRowMajor(nullptr, parameter.type, parameter.shape.size(),
                       isScalar ? nullptr : words + 3);
  const void *data = isScalar ? words : reinterpret_cast<void *>(words[1]);
  bool onDevice = device && !isScalar;
  auto own = find(data);
  if (own == allocations.end() || own->isResult || own->onDevice != onDevice) {
    // Such as an argument, or a buffer that is returned twice.
    int64_t bytes = countBytes(result);
    CCV_TRY(allocate(bytes, onDevice, result.data));
    if (onDevice && bytes > 0)
      CCV_TRY(cuda::getDriver().cuMemcpyAsync(
          reinterpret_cast<cuda::Pointer>(result.data),
          reinterpret_cast<cuda::Pointer>(data), bytes, stream));
    else if (bytes > 0)
      std::memcpy(result.data, data, bytes);
    own = std::prev(allocations.end());
  }
  own->isResult = true;
  result.data = own->buffer;
  return Status::success();
}

Status Frame::call(const Signature &signature, EntryPoint entry,
                   const CcvFunctionCall *given) {
  CcvFunctionCall call = {};
  CCV_TRY(readStruct("call", given,
                     offsetof(CcvFunctionCall, stream) + sizeof(void *), &call,
                     sizeof(call)));
  CCV_TRY(signature.checkCounts(call.numArguments, call.numResults));
  if (call.numArguments > 0)
    CCV_TRY(checkPointer("arguments", call.arguments));
  if (call.numResults > 0)
    CCV_TRY(checkPointer("results", call.results));
  Executor executor;
  CCV_TRY(readExecutor(call, executor));
  stream = executor.stream;
  std::vector arguments(call.arguments, call.arguments + call.numArguments);
  CCV_TRY(signature.accept(arguments));

  std::vector<int64_t> argumentWords, resultWords;
  for (size_t i = 0; i < arguments.size(); ++i)
    appendWords(signature.arguments[i], arguments[i], argumentWords);
  for (const Parameter &result : signature.results)
    resultWords.resize(resultWords.size() + result.countWords());
  Executor::Scope scope(executor);
  DefaultFloatMode mode;
  CCV_TRY(run(entry, argumentWords.data(), resultWords.data()));

  std::vector<CcvTensor> results;
  const int64_t *words = resultWords.data();
  for (const Parameter &result : signature.results) {
    CCV_TRY(takeResult(result, words, results.emplace_back()));
    words += result.countWords();
  }
  for (const CcvTensor &result : results)
    allocations.erase(find(result.data));
  std::copy(results.begin(), results.end(), call.results);
  return Status::success();
}

void ccvFail(const char *message) {
  Frame::serve([&](Frame &) {
    return Status::failure(message, Status::Kind::InvalidValue);
  });
}

/// Returns 0 if the system does not say.
static uintptr_t findStackBottom() {
  void *bottom = nullptr;
  size_t size = 0;
  if (pthread_attr_t thread; pthread_getattr_np(pthread_self(), &thread) == 0) {
    pthread_attr_getstack(&thread, &bottom, &size);
    pthread_attr_destroy(&thread);
  }
  return reinterpret_cast<uintptr_t>(bottom);
}

void ccvCheckStack() {
  // A kernel may take half of this.
  constexpr uintptr_t reserve = 256 << 10;
  static thread_local const uintptr_t bottom = findStackBottom();
  if (reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) - bottom <
      reserve)
    ccvFail("the recursion is too deep for this thread's stack");
}

void *ccvAllocate(int64_t bytes) {
  void *buffer = nullptr;
  Frame::serve([&](Frame &frame) {
    return frame.allocate(bytes, /*onDevice=*/false, buffer);
  });
  return buffer;
}

void ccvFree(void *buffer) {
  Frame::serve([&](Frame &frame) { return frame.release(buffer); });
}
