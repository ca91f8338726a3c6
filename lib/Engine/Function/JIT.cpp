//===- JIT.cpp - Run a whole function in process --------------------------===//

#include "ccv/Engine/CUDAEngine.h"
#include "ccv/Engine/JITFunction.h"
#include "ccv/Kernel/CPU/ObjectEmitter.h"
#include "ccv/Kernel/CPU/Target.h"
#include "ccv/Runtime/Executor.h"
#include "ccv/Support/Errors.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"

using namespace ccv;
using namespace llvm;

/// Calls a function of the runtime, whose last parameter takes the message.
template <typename Callee, typename... Arguments>
static Error callRuntime(Callee callee, Arguments... arguments) {
  CcvMessage message;
  if (callee(arguments..., message) == CcvSuccess)
    return Error::success();
  return createStringError(message);
}

Expected<std::unique_ptr<JITFunction>>
JITFunction::compile(mlir::func::FuncOp function, FunctionOptions options) {
  Expected<CPUTarget> target = CPUTarget::get(options.cpu.cpu);
  if (!target)
    return target.takeError();
  if (Error error = target->checkRunsOnHost())
    return error;
  if (options.cuda)
    if (Error error = toError(resolveArchitecture(options.cuda->arch)))
      return error;

  LLVMContext context;
  Expected<LoweredFunction> lowered = lowerFunction(function, options, context);
  if (!lowered)
    return lowered.takeError();
  Expected<std::string> object =
      emitMachineCode(*lowered->module, *target->createTargetMachine(),
                      CodeGenFileType::ObjectFile);
  if (!object)
    return object.takeError();

  std::unique_ptr<JITFunction> compiled(new JITFunction());
  compiled->descriptor = std::move(lowered->descriptor);
  compiled->words = compiled->descriptor.encode();
  if (Error error = compiled->link(*object))
    return error;
  if (Error error = compiled->find(hostEntryName).moveInto(compiled->code))
    return error;
  if (!options.cuda)
    return compiled;
  Expected<FunctionCode> load = compiled->find(loadEntryName);
  if (!load)
    return load.takeError();
  if (Error error = callRuntime(ccvLoadDeviceFunctionV1, compiled->words.data(),
                                *load, &compiled->loaded))
    return error;
  return compiled;
}

Error JITFunction::link(StringRef object) {
  if (Error error = orc::LLJITBuilder()
                        .setPlatformSetUp(orc::setUpInactivePlatform)
                        .create()
                        .moveInto(jit))
    return error;
  orc::SymbolMap runtime;
  auto add = [&](StringRef name, auto *function) {
    runtime[jit->mangleAndIntern(name)] =
        orc::ExecutorSymbolDef::fromPtr(function);
  };
#define CCV_ADD(function) add(#function, function)
  CCV_ADD(ccvAddAssertionV1);
  CCV_ADD(ccvAddConstantV1);
  CCV_ADD(ccvAddKernelV2);
  CCV_ADD(ccvAllocateOnDeviceV1);
  CCV_ADD(ccvAllocateV1);
  CCV_ADD(ccvCheckStackV1);
  CCV_ADD(ccvCopyV1);
  CCV_ADD(ccvFailV1);
  CCV_ADD(ccvFreeV1);
  CCV_ADD(ccvGetConstantV1);
  CCV_ADD(ccvGetMailboxV1);
  CCV_ADD(ccvLaunchV1);
  CCV_ADD(ccvParallelFor);
#undef CCV_ADD
  if (Error error = jit->getMainJITDylib().define(
          orc::absoluteSymbols(std::move(runtime))))
    return error;
  return jit->addObjectFile(MemoryBuffer::getMemBufferCopy(object));
}

Expected<FunctionCode> JITFunction::find(StringRef name) const {
  Expected<orc::ExecutorAddr> address = jit->lookup(name);
  if (!address)
    return address.takeError();
  return address->toPtr<FunctionCode>();
}

JITFunction::~JITFunction() {
  if (loaded)
    warnOnFailure(toStatus(
        callRuntime(ccvUnloadDeviceFunctionV1, words.data(), code, loaded)));
}

Error JITFunction::call(const CcvFunctionCall &call) const {
  if (!loaded)
    return callRuntime(ccvRunHostFunctionV1, words.data(), code, &call);
  return callRuntime(ccvLaunchDeviceFunctionV1, words.data(), code, loaded,
                     &call);
}

Error JITFunction::checkStatus() const {
  if (!loaded)
    return Error::success();
  return callRuntime(ccvCheckDeviceFunctionV1, words.data(), code, loaded);
}
