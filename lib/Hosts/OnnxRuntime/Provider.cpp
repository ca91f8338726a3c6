//===- Provider.cpp - ccv as an execution provider ------------------------===//
//
// ONNX Runtime loads this library, and asks it for a factory. The factory makes
// a provider for each session, which says what nodes it takes.
//
//===----------------------------------------------------------------------===//

#include "Claim.h"
#include "Kernel.h"
#include "ccv/Support/CacheFolder.h"

#include <atomic>
#include <memory>
#include <mutex>
#include <set>

using namespace ccv;
using namespace ccv::ort;

static constexpr const char *providerName = "CcvExecutionProvider";

using LogSink = void (*)(int isWarning, const char *text);
static std::atomic<LogSink> logSink;

namespace {

/// An op, and where its kernels run.
struct Registration {
  Host host;
  const Op *op;
};

struct Factory : OrtEpFactory {
  OrtStatus *registerKernels();

  Host host;
  std::array<Registration, ops.size()> registrations;
  std::shared_ptr<OrtKernelRegistry> registry;
};

struct Provider : OrtEp {
  OrtStatus *claimNodes(const OrtGraph *graph, OrtEpGraphSupportInfo *support);
  OrtStatus *claim(const OrtNode *node, OrtEpGraphSupportInfo *support);
  OrtStatus *logOnce(bool isWarning, const std::string &text);

  const Factory *factory;
  const OrtLogger *logger;
  std::set<std::string> logged;
};

} // namespace

//===----------------------------------------------------------------------===//
// The provider of one session
//===----------------------------------------------------------------------===//

OrtStatus *Provider::logOnce(bool isWarning, const std::string &text) {
  if (!logged.insert(text).second)
    return nullptr;
  if (LogSink sink = logSink) {
    sink(isWarning, text.c_str());
    return nullptr;
  }
  return factory->host.api->Logger_LogMessage(
      logger, isWarning ? ORT_LOGGING_LEVEL_WARNING : ORT_LOGGING_LEVEL_INFO,
      text.c_str(), "ccv", 0, providerName);
}

OrtStatus *Provider::claim(const OrtNode *node,
                           OrtEpGraphSupportInfo *support) {
  const Host &host = factory->host;
  const OrtApi &api = *host.api;
  const char *domain = nullptr, *name = nullptr;
  CCV_ORT_TRY(api.Node_GetDomain(node, &domain));
  CCV_ORT_TRY(api.Node_GetOperatorType(node, &name));
  for (const Op &op : ops) {
    if (std::string_view(name) != op.name ||
        std::string_view(domain) != op.domain)
      continue;
    const OrtKernelDef *kernel = nullptr;
    CCV_ORT_TRY(api.GetEpApi()->EpGraphSupportInfo_LookUpKernel(support, node,
                                                                &kernel));
    OrtStatus *refusal =
        kernel ? prepareNode(host, op, node)
               : host.refuse("ccv does not know its type or its opset");
    if (!refusal) {
      CCV_ORT_TRY(
          logOnce(false, std::string("ccv runs ONNX Runtime's ") + name));
      return api.GetEpApi()->EpGraphSupportInfo_AddSingleNode(support, node);
    }
    if (api.GetErrorCode(refusal) != ORT_INVALID_ARGUMENT)
      return refusal;
    std::string reason = api.GetErrorMessage(refusal);
    api.ReleaseStatus(refusal);
    return logOnce(true, std::string("ccv leaves a ") + name +
                             " to ONNX Runtime: " + reason);
  }
  return nullptr;
}

OrtStatus *Provider::claimNodes(const OrtGraph *graph,
                                OrtEpGraphSupportInfo *support) {
  const OrtApi &api = *factory->host.api;
  size_t count = 0;
  CCV_ORT_TRY(api.Graph_GetNumNodes(graph, &count));
  std::vector<const OrtNode *> nodes(count);
  CCV_ORT_TRY(api.Graph_GetNodes(graph, nodes.data(), count));
  for (const OrtNode *node : nodes)
    CCV_ORT_TRY(claim(node, support));
  return nullptr;
}

static OrtEp *createProvider(const Factory &factory, const OrtLogger *logger) {
  auto *provider = new Provider{{apiVersion}, &factory, logger};
  provider->GetName = [](const OrtEp *) noexcept { return providerName; };
  provider->GetCapability = [](OrtEp *self, const OrtGraph *graph,
                               OrtEpGraphSupportInfo *support) noexcept {
    auto &provider = *static_cast<Provider *>(self);
    return provider.factory->host.guard(
        [&] { return provider.claimNodes(graph, support); });
  };
  provider->GetKernelRegistry =
      [](OrtEp *self,
         const OrtKernelRegistry **result) noexcept -> OrtStatus * {
    *result = static_cast<Provider *>(self)->factory->registry.get();
    return nullptr;
  };
  return provider;
}

//===----------------------------------------------------------------------===//
// The factory
//===----------------------------------------------------------------------===//

static OrtStatus *defineKernel(const OrtEpApi &api, const Op &op,
                               OrtKernelDef *&result) {
  std::vector<const OrtDataType *> types;
  for (ONNXTensorElementDataType type :
       {ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT,
        ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16,
        ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16})
    CCV_ORT_TRY(api.GetTensorDataType(type, &types.emplace_back()));

  OrtKernelDefBuilder *builder = nullptr;
  CCV_ORT_TRY(api.CreateKernelDefBuilder(&builder));
  std::shared_ptr<OrtKernelDefBuilder> owner(builder,
                                             api.ReleaseKernelDefBuilder);
  CCV_ORT_TRY(api.KernelDefBuilder_SetExecutionProvider(builder, providerName));
  CCV_ORT_TRY(api.KernelDefBuilder_SetDomain(builder, op.domain));
  CCV_ORT_TRY(api.KernelDefBuilder_SetOperatorType(builder, op.name));
  CCV_ORT_TRY(api.KernelDefBuilder_SetSinceVersion(builder, op.firstVersion,
                                                   op.lastVersion));
  CCV_ORT_TRY(api.KernelDefBuilder_AddTypeConstraint(builder, "T", types.data(),
                                                     types.size()));
  return api.KernelDefBuilder_Build(builder, &result);
}

OrtStatus *Factory::registerKernels() {
  const OrtEpApi &api = *host.api->GetEpApi();
  OrtKernelRegistry *created = nullptr;
  CCV_ORT_TRY(api.CreateKernelRegistry(&created));
  registry.reset(created, api.ReleaseKernelRegistry);
  auto create = [](void *data, const OrtKernelInfo *info,
                   OrtKernelImpl **result) noexcept {
    const Registration &entry = *static_cast<Registration *>(data);
    return entry.host.guard([&]() -> OrtStatus * {
      *result = createKernel(entry.host, *entry.op, info);
      return nullptr;
    });
  };
  for (size_t i = 0; i < ops.size(); ++i) {
    OrtKernelDef *definition = nullptr;
    CCV_ORT_TRY(defineKernel(api, ops[i], definition));
    std::shared_ptr<OrtKernelDef> owner(definition, api.ReleaseKernelDef);
    registrations[i] = {host, &ops[i]};
    CCV_ORT_TRY(api.KernelRegistry_AddKernel(created, definition, create,
                                             &registrations[i]));
  }
  return nullptr;
}

/// All sessions share one engine, which lasts as long as the process.
static OrtStatus *findEngine(Host &host) {
  static std::mutex guard;
  static CcvEngine *engine;
  std::scoped_lock lock(guard);
  if (!engine) {
    std::string folder = getCacheFolder();
    CcvEngineOptions options = {sizeof(options)};
    options.cacheFolder = folder.c_str();
    CcvMessage message;
    CCV_ORT_TRY(
        host.check(ccvCreateEngine(&options, &engine, message), message));
  }
  host.engine = engine;
  return nullptr;
}

/// Offers one device, the CPU, however many sockets it has.
static OrtStatus *offerDevices(OrtEpFactory *self,
                               const OrtHardwareDevice *const *devices,
                               size_t numDevices, OrtEpDevice **offers,
                               size_t maxOffers, size_t *numOffers) noexcept {
  const OrtApi &api = *static_cast<Factory *>(self)->host.api;
  *numOffers = 0;
  for (size_t i = 0; i < numDevices && *numOffers == 0 && maxOffers > 0; ++i)
    if (api.HardwareDevice_Type(devices[i]) == OrtHardwareDeviceType_CPU) {
      CCV_ORT_TRY(api.GetEpApi()->CreateEpDevice(self, devices[i], nullptr,
                                                 nullptr, offers));
      *numOffers = 1;
    }
  return nullptr;
}

static OrtStatus *createFactory(const OrtApi *api, OrtEpFactory *&result) {
  auto factory = std::make_unique<Factory>(Factory{{apiVersion}, {api}});
  CCV_ORT_TRY(findEngine(factory->host));
  CCV_ORT_TRY(factory->registerKernels());
  using Self = const OrtEpFactory *;
  factory->GetName = [](Self) noexcept { return providerName; };
  factory->GetVendor = [](Self) noexcept { return "ccv"; };
  factory->GetVendorId = [](Self) noexcept { return 0U; };
  factory->GetVersion = [](Self) noexcept { return ccvGetVersion(); };
  factory->GetSupportedDevices = offerDevices;
  factory->CreateEp = [](OrtEpFactory *self, const OrtHardwareDevice *const *,
                         const OrtKeyValuePairs *const *, size_t,
                         const OrtSessionOptions *, const OrtLogger *logger,
                         OrtEp **result) noexcept {
    auto &factory = *static_cast<Factory *>(self);
    return factory.host.guard([&]() -> OrtStatus * {
      *result = createProvider(factory, logger);
      return nullptr;
    });
  };
  factory->ReleaseEp = [](OrtEpFactory *, OrtEp *provider) noexcept {
    delete static_cast<Provider *>(provider);
  };

  // The tensors are those of ONNX Runtime's own CPU provider.
  factory->CreateAllocator = [](OrtEpFactory *, const OrtMemoryInfo *,
                                const OrtKeyValuePairs *,
                                OrtAllocator **result) noexcept -> OrtStatus * {
    *result = nullptr;
    return nullptr;
  };
  factory->ReleaseAllocator = [](OrtEpFactory *, OrtAllocator *) noexcept {};
  factory->CreateDataTransfer =
      [](OrtEpFactory *, OrtDataTransferImpl **result) noexcept -> OrtStatus * {
    *result = nullptr;
    return nullptr;
  };
  factory->IsStreamAware = [](Self) noexcept { return false; };
  result = factory.release();
  return nullptr;
}

//===----------------------------------------------------------------------===//
// What the library exports
//===----------------------------------------------------------------------===//

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-identifier-naming, misc-use-internal-linkage)
extern "C" {

OrtStatus *CreateEpFactories(const char *, const OrtApiBase *base,
                             const OrtLogger *, OrtEpFactory **factories,
                             size_t, size_t *numFactories) {
  const OrtApi *api = base->GetApi(apiVersion);
  if (!api)
    return base->GetApi(1)->CreateStatus(
        ORT_FAIL, "ccv needs ONNX Runtime 1.24 or later");
  CCV_ORT_TRY(Host{api}.guard([&] { return createFactory(api, *factories); }));
  *numFactories = 1;
  return nullptr;
}

OrtStatus *ReleaseEpFactory(OrtEpFactory *factory) {
  delete static_cast<Factory *>(factory);
  return nullptr;
}

/// This is what RegisterCustomOpsLibrary looks for.
OrtStatus *RegisterCustomOps(OrtSessionOptions *, const OrtApiBase *base) {
  return base->GetApi(1)->CreateStatus(
      ORT_FAIL, "ccv is an execution provider, and no custom-op library: call "
                "ccv.onnxruntime.enable(options) in Python, or else "
                "RegisterExecutionProviderLibrary");
}

/// Has messages go to Python's logger, in place of the session's.
void ccvSetProviderLog(LogSink sink) { logSink = sink; }

} // extern "C"
// NOLINTEND(readability-identifier-naming, misc-use-internal-linkage)
#pragma GCC visibility pop
