#ifdef WITH_HEADERS
#include "ccv-c/Engine.h"
#else
// The ABI of version 0.1, as a program that was built then has it.
#include <stddef.h>
#include <stdint.h>

typedef struct CcvEngine CcvEngine;
typedef struct {
  void *data;
  int32_t type, rank;
  int64_t shape[3], strides[3];
  uint64_t reserved;
} CcvArray;
typedef struct {
  size_t size;
  const char *activation;
  int64_t dilation, stateUpdateCapacity;
  CcvArray input, weight, offsets, bias, initialState, captureCount, output,
      finalState, stateUpdate, statePool, slots, hasInitialState, writeSlots,
      accepted;
  int64_t numThreads;
  void *parallelFor, *parallelContext, *stream;
} CcvCall;
typedef struct {
  size_t size;
  int32_t target, device;
  void *context;
  const char *architecture, *cacheFolder;
} CcvEngineOptions;
typedef struct {
  size_t size;
  int64_t compiledKernels, kernelsFromDisk;
} CcvStatistics;

int ccvCreateEngine(const CcvEngineOptions *, CcvEngine **, char *);
int ccvCompile(CcvEngine *, const CcvCall *, char *);
int ccvLaunch(CcvEngine *, const CcvCall *, char *);
int ccvCheckStatus(CcvEngine *, char *);
int ccvGetStatistics(CcvEngine *, CcvStatistics *, char *);
void ccvDestroyEngine(CcvEngine *);
#endif

int main(void) {
  float x = 3, y = 0, w[] = {10, 1}, pool[] = {5, 6};
  int32_t offsets[] = {0, 1}, slot = 1;
  CcvCall call = {.size = sizeof(call),
                  .activation = "none",
                  .dilation = 1,
                  .input = {&x, 1, 2, {1, 1}, {1, 1}},
                  .weight = {w, 1, 3, {1, 1, 2}, {2, 2, 1}},
                  .offsets = {offsets, 4, 1, {2}, {1}},
                  .output = {&y, 1, 2, {1, 1}, {1, 1}},
                  .statePool = {pool, 1, 3, {2, 1, 1}, {1, 1, 1}},
                  .slots = {&slot, 4, 1, {1}, {1}},
                  .numThreads = 1};
  CcvEngineOptions options = {.size = sizeof(options),
                              .architecture = "native"};
  CcvStatistics statistics = {.size = sizeof(statistics)};
  CcvEngine *engine;
  char message[512];
  if (ccvCreateEngine(&options, &engine, message) ||
      ccvCompile(engine, &call, message) || ccvLaunch(engine, &call, message) ||
      ccvCheckStatus(engine, message) ||
      ccvGetStatistics(engine, &statistics, message))
    return 1;
  slot = 2;
  int refusal = ccvLaunch(engine, &call, message);
  ccvDestroyEngine(engine);
  return y != 63 || pool[1] != 3 || statistics.compiledKernels != 1 ||
         refusal != 1 || message[0] != 'R';
}
