//===- CompilerLock.cpp - One compilation at a time -----------------------===//

#include "ccv/Engine/LoadedCache.h"

#include <pthread.h>

static std::mutex compiler;

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): it is a C function.
[[maybe_unused]] static const int forkHandlers =
    pthread_atfork([] { compiler.lock(); }, [] { compiler.unlock(); },
                   [] { compiler.unlock(); });

std::unique_lock<std::mutex> ccv::lockCompiler() {
  return std::unique_lock(compiler);
}
