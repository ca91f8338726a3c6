//===- CUDAEngine.cpp - Compile and run on a GPU --------------------------===//

#include "ccv/Engine/CUDAEngine.h"

#include "ccv/Contract/DeviceKernel.h"
#include "ccv/Engine/KernelModule.h"
#include "ccv/Support/Errors.h"

#include <cstring>

using namespace ccv;
using namespace ccv::cuda;
using llvm::Error;
using llvm::Expected;

Status ccv::resolveArchitecture(std::string &arch) {
  const Driver &driver = getDriver();
  int device = 0;
  int major = 0;
  int minor = 0;
  CCV_TRY(driver.cuCtxGetDevice(&device));
  CCV_TRY(driver.cuDeviceGetAttribute(&major, Attribute::ComputeCapabilityMajor,
                                      device));
  CCV_TRY(driver.cuDeviceGetAttribute(&minor, Attribute::ComputeCapabilityMinor,
                                      device));
  int offered = (10 * major) + minor;

  int wanted = cudaArchitectures.front();
  for (int candidate : cudaArchitectures)
    if (candidate <= offered)
      wanted = candidate;
  if (!arch.empty())
    CCV_TRY(parseCUDAArchitecture(arch, wanted));
  arch = "sm_" + std::to_string(wanted);
  if (wanted > offered)
    return Status::failure("code for " + arch + " does not run on this GPU, " +
                               "which is sm_" + std::to_string(offered),
                           Status::Kind::Unavailable);
  return Status::success();
}

Expected<std::unique_ptr<CUDAEngine>>
CUDAEngine::create(Context context, CUDAOptions options,
                   std::string cacheFolder, size_t maxKernels) {
  if (Error error = toError(loadDriver()))
    return error;
  std::shared_ptr<Mailbox> mailbox;
  if (Error error = toError(inContext(context, [&] {
        CCV_TRY(resolveArchitecture(options.arch));
        return Mailbox::open(mailbox);
      })))
    return error;
  return std::unique_ptr<CUDAEngine>(
      new CUDAEngine(context, std::move(mailbox), std::move(options),
                     std::move(cacheFolder), maxKernels));
}

CUDAEngine::~CUDAEngine() {
  warnOnFailure(inContext(context, [&] {
    // A kernel may still be running.
    warnOnFailure(getDriver().cuCtxSynchronize());
    return kernels.forEach(
        [](const Kernel &kernel) { return kernel.unload(); });
  }));
}

/// The cache takes one string: the bytes of the geometry, and then the PTX.
static Expected<std::string>
compileForCache(const Specialization &specialization,
                const CUDAOptions &options) {
  Expected<KernelImage> image =
      compileForCUDA(KernelModule(specialization), options);
  if (!image)
    return image.takeError();
  const auto *geometry = reinterpret_cast<const char *>(&image->geometry);
  return std::string(geometry, sizeof(DeviceGeometry)) + image->code;
}

Error CUDAEngine::keep(const Call &call, const std::string &schedule) {
  Specialization specialization = Specialization::get(call);
  std::unique_lock lock = lockCompiler();
  Expected<std::string> code =
      compileForCache(specialization, {options.arch, schedule});
  if (!code)
    return code.takeError();
  if (!kernels.store(specialization, *code))
    return llvm::createStringError(
        "the cache folder is not one that only this user can write");
  return Error::success();
}

static Status unloadWhenIdle(const Kernel &kernel) {
  // A launch may be in flight on any stream.
  CCV_TRY(getDriver().cuCtxSynchronize());
  return kernel.unload();
}

Expected<KernelCache<Kernel>::Lease> CUDAEngine::getKernel(const Call &call,
                                                           bool mayWait) {
  Specialization specialization = Specialization::get(call);
  auto compile = [&] { return compileForCache(specialization, options); };
  auto load = [&](llvm::StringRef bytes) -> Expected<Kernel> {
    DeviceGeometry geometry;
    std::memcpy(&geometry, bytes.data(), sizeof(geometry));
    std::string ptx = bytes.drop_front(sizeof(geometry)).str();
    Kernel kernel;
    if (Error error = toError(kernel.load(ptx.c_str(), geometry, *mailbox)))
      return error;
    return kernel;
  };
  if (!mayWait)
    return kernels.get(specialization, compile, load, /*unload=*/nullptr);
  return kernels.get(specialization, compile, load, [](const Kernel &idle) {
    return toError(unloadWhenIdle(idle));
  });
}

Expected<double> CUDAEngine::prepare(const Call &call) {
  if (Error error = toError(checkTypes(call)))
    return error;
  double seconds = 0;
  if (Error error = toError(inContext(context, [&] {
        auto lease = getKernel(call, /*mayWait=*/true);
        if (lease)
          seconds = lease->getSeconds();
        return toStatus(lease.takeError());
      })))
    return error;
  return seconds;
}

Error CUDAEngine::launch(const Call &call, Stream stream) {
  if (Error error = toError(mailbox->takeFault()))
    return error;
  if (Error error = toError(checkCall(call)))
    return error;
  return toError(inContext(context, [&] {
    CaptureStatus capture = CaptureStatus::None;
    CCV_TRY(getDriver().cuStreamIsCapturing(stream, &capture));
    bool isCaptured = capture != CaptureStatus::None;
    // Waiting would end the capture.
    auto lease = getKernel(call, /*mayWait=*/!isCaptured);
    if (!lease)
      return toStatus(lease.takeError());
    // The engine never learns when the graph is replayed or destroyed.
    if (isCaptured)
      lease->pin();
    return lease->getKernel().launch(call, stream);
  }));
}

Error CUDAEngine::checkStatus() {
  return toError(inContext(context, [&] { return mailbox->waitForFault(); }));
}
