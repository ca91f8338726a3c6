//===- MLIRRuntime.cpp - What gpu-to-llvm's host code calls ---------------===//
//
// Debian has no libmlir_cuda_runtime, so this stands in for it in the tests.
//
//===----------------------------------------------------------------------===//

#include "ccv/Runtime/CUDA/Driver.h"

#include <array>
#include <cstdlib>

using namespace ccv::cuda;

static void require(const ccv::Status &status) {
  warnOnFailure(status);
  if (status.failed())
    std::abort();
}

static const Driver &getReadyDriver() {
  static PrimaryContext *context = nullptr;
  if (!context) {
    context = new PrimaryContext();
    require(context->retain(0));
    require(getDriver().cuCtxPushCurrent(context->get()));
  }
  return getDriver();
}

// NOLINTBEGIN(misc-use-internal-linkage)
extern "C" {

Module mgpuModuleLoadJIT(const char *ptx, int) {
  Module module = nullptr;
  std::array<char, 256> log = {};
  std::array options = {JITOption::ErrorLog, JITOption::ErrorLogSize};
  std::array<void *, 2> values = {log.data(),
                                  reinterpret_cast<void *>(log.size())};
  require(getReadyDriver().cuModuleLoadDataEx(&module, ptx, options.size(),
                                              options.data(), values.data()));
  return module;
}

void mgpuModuleUnload(Module module) {
  require(getReadyDriver().cuModuleUnload(module));
}

Function mgpuModuleGetFunction(Module module, const char *name) {
  Function function = nullptr;
  require(getReadyDriver().cuModuleGetFunction(&function, module, name));
  return function;
}

void mgpuLaunchKernel(Function function, intptr_t x, intptr_t y, intptr_t z,
                      intptr_t threads, intptr_t, intptr_t, int32_t shared,
                      Stream stream, void **parameters, void **extra, size_t) {
  require(getReadyDriver().cuLaunchKernel(function, x, y, z, threads, 1, 1,
                                          shared, stream, parameters, extra));
}

Stream mgpuStreamCreate() { return nullptr; }
void mgpuStreamDestroy(Stream) {}
void mgpuStreamSynchronize(Stream) {
  require(getReadyDriver().cuCtxSynchronize());
}

Pointer mgpuMemAlloc(uint64_t bytes, Stream, bool) {
  Pointer pointer = 0;
  require(getReadyDriver().cuMemAlloc(&pointer, bytes));
  return pointer;
}

void mgpuMemFree(Pointer pointer, Stream) {
  require(getReadyDriver().cuMemFree(pointer));
}

/// The driver refuses to copy to an address that is not the device's.
void mgpuMemcpy(void *to, void *from, size_t bytes, Stream) {
  const Driver &driver = getReadyDriver();
  if (driver.cuMemcpyHtoD(reinterpret_cast<Pointer>(to), from, bytes).failed())
    require(driver.cuMemcpyDtoH(to, reinterpret_cast<Pointer>(from), bytes));
}
}
// NOLINTEND(misc-use-internal-linkage)
