//===- Precompiled.cpp - What a library of ccv-compile calls --------------===//

#include "ccv/Runtime/Precompiled.h"

#include "ccv/Runtime/CBoundary.h"

using namespace ccv;

struct ccv::LoadedExecutable {
  const char *descriptor;
  cuda::Context context = nullptr;
  Executable executable;
};

CcvStatus ccvRunExecutable(const char *descriptor, EntryPoint entry,
                           const void *call, char *message) {
  return runForC(message, [&] {
    Executable executable;
    CCV_TRY(executable.load(descriptor, entry));
    return executable.call(call);
  });
}

CcvStatus ccvLoadExecutable(const char *descriptor, EntryPoint entry,
                            LoadedExecutable **loaded, char *message) {
  return runForC(message, [&] {
    CCV_TRY(checkPointer("loaded", static_cast<const void *>(loaded)));
    *loaded = nullptr;
    auto created = std::make_unique<LoadedExecutable>();
    created->descriptor = descriptor;
    CCV_TRY(cuda::getCurrentContext(created->context));
    CCV_TRY(created->executable.load(descriptor, entry));
    *loaded = created.release();
    return Status::success();
  });
}

/// Runs `action` in the context of `loaded`, if that came from `descriptor`.
template <typename Action>
static CcvStatus withLoaded(const char *descriptor, LoadedExecutable *loaded,
                            char *message, Action action) {
  return runForC(message, [&] {
    CCV_TRY(checkPointer("loaded", loaded));
    if (loaded->descriptor != descriptor)
      return Status::failure("it was loaded under another name",
                             Status::Kind::InvalidValue);
    return cuda::inContext(loaded->context, action);
  });
}

CcvStatus ccvLaunchExecutable(const char *descriptor, EntryPoint,
                              LoadedExecutable *loaded, const void *call,
                              char *message) {
  return withLoaded(descriptor, loaded, message,
                    [&] { return loaded->executable.call(call); });
}

CcvStatus ccvCheckExecutable(const char *descriptor, EntryPoint,
                             LoadedExecutable *loaded, char *message) {
  return withLoaded(descriptor, loaded, message, [&] {
    return loaded->executable.getDeviceCode()->getMailbox().waitForFault();
  });
}

CcvStatus ccvUnloadExecutable(const char *descriptor, EntryPoint,
                              LoadedExecutable *loaded, char *message) {
  return withLoaded(descriptor, loaded, message, [&] {
    return std::unique_ptr<LoadedExecutable>(loaded)->executable.unload();
  });
}
