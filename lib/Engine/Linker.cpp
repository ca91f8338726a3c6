//===- Linker.cpp - Put compiled code into this process -------------------===//

#include "ccv/Engine/Linker.h"

#include "ccv/Engine/Compiler.h"
#include "ccv/Runtime/Services.h"
#include "ccv/Support/Errors.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"

using namespace ccv;
using namespace llvm;

Linker::Linker() = default;
Linker::~Linker() = default;

std::string Linker::pack(const Descriptor &descriptor, StringRef object) {
  return (Twine(object.size()) + ":" + object + descriptor.encode()).str();
}

static orc::SymbolMap listRuntimeSymbols(const orc::LLJIT &jit) {
  orc::SymbolMap symbols;
#define CCV_ADD(function)                                                      \
  symbols[jit.mangleAndIntern(#function)] =                                    \
      orc::ExecutorSymbolDef::fromPtr(function)
  CCV_ADD(ccvAllocate);
  CCV_ADD(ccvAllocateOnDevice);
  CCV_ADD(ccvCheckStack);
  CCV_ADD(ccvCopy);
  CCV_ADD(ccvFail);
  CCV_ADD(ccvFree);
  CCV_ADD(ccvGetConstant);
  CCV_ADD(ccvGetMailbox);
  CCV_ADD(ccvLaunchModule);
  CCV_ADD(ccvParallelFor);
#undef CCV_ADD
  return symbols;
}

Expected<EntryPoint> Linker::link(StringRef object, LinkedExecutable &linked) {
  if (object.empty())
    return nullptr;
  if (!jit)
    if (Error error = orc::LLJITBuilder()
                          .setPlatformSetUp(orc::setUpInactivePlatform)
                          .create()
                          .moveInto(jit))
      return error;
  // Every object has the same symbols, so each gets a library of its own.
  Expected<orc::JITDylib &> library =
      jit->createJITDylib("ccv" + std::to_string(numLibraries++));
  if (!library)
    return library.takeError();
  linked.library = &*library;
  if (Error error =
          library->define(orc::absoluteSymbols(listRuntimeSymbols(*jit))))
    return error;
  if (Error error =
          jit->addObjectFile(*library, MemoryBuffer::getMemBufferCopy(object)))
    return error;
  Expected<orc::ExecutorAddr> entry = jit->lookup(*library, entryPointName);
  if (!entry)
    return entry.takeError();
  return entry->toPtr<EntryPoint>();
}

void Linker::unlink(const LinkedExecutable &linked) {
  // The library is gone even if this fails.
  if (linked.library)
    warnOnFailure(
        toStatus(jit->getExecutionSession().removeJITDylib(*linked.library)));
}

Expected<LinkedExecutable> Linker::load(StringRef packed) {
  auto [digits, parts] = packed.split(':');
  size_t objectSize = std::stoull(digits.str());
  LinkedExecutable linked;
  Expected<EntryPoint> entry = link(parts.take_front(objectSize), linked);
  if (Error error =
          entry ? toError(linked.load(parts.begin() + objectSize, *entry))
                : entry.takeError()) {
    unlink(linked);
    return error;
  }
  return linked;
}

Error Linker::unload(const LinkedExecutable &linked) {
  if (Error error = toError(linked.unload()))
    return error;
  unlink(linked);
  return Error::success();
}
