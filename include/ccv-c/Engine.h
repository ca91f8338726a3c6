//===- Engine.h - Compile and launch kernels from C ---------------*- C -*-===//
//
// Link with libccv. Every function may be called from many threads at once,
// and reports a failure in its status and message.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_C_ENGINE_H
#define CCV_C_ENGINE_H

#include "ccv-c/Types.h"

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(modernize-*, performance-enum-size): this is C.

/// Compiles a kernel for each new kind of call. It keeps the 256 that were used
/// last, and any that is running or that a CUDA graph has captured.
typedef struct CcvEngine CcvEngine;

typedef enum CcvTarget { CcvCPU = 0, CcvCUDA = 1 } CcvTarget;

/// Zero is the default for every field but `size`.
typedef struct CcvEngineOptions {
  /// sizeof(CcvEngineOptions), as for CcvCall.
  size_t size;
  /// A CcvTarget.
  int32_t target;
  /// The GPU whose primary context to use, where `context` is NULL.
  int32_t device;
  /// A CUcontext that outlives the engine. It need not be current.
  void *context;
  /// Such as "x86-64-v3" or "sm_90". NULL means this CPU, or this GPU.
  const char *architecture;
  /// A folder to keep kernels and the tuner's winners in. NULL means none.
  const char *cacheFolder;
} CcvEngineOptions;

typedef struct CcvStatistics {
  /// The caller sets this to sizeof(CcvStatistics).
  size_t size;
  int64_t compiledKernels;
  int64_t kernelsFromDisk;
} CcvStatistics;

/// What ccvTune is to do, and what it found.
typedef struct CcvTuning {
  /// The caller sets this to sizeof(CcvTuning), and the next three fields.
  size_t size;
  /// After this many seconds, no more schedules are tried.
  double timeLimit;
  /// If set, is often told how many schedules are done, of a total that may
  /// grow. To return 0 cancels the tuning, which then fails and keeps nothing.
  int (*progress)(void *context, int64_t done, int64_t total);
  void *context;

  /// For one call, by default and with the winner.
  double defaultSeconds, seconds;
  /// Whether the winner is in the cache folder's tuning.txt too.
  int64_t isOnDisk;
  /// The winner, as MLIR prints it.
  char schedule[1024];
} CcvTuning;

/// Such as "0.3.0".
const char *ccvGetVersion(void);

/// `options` may be NULL, for this CPU. On a failure `*engine` is NULL.
CcvStatus ccvCreateEngine(const CcvEngineOptions *options, CcvEngine **engine,
                          CcvMessage message);

/// No other thread may be using `engine`, which may be NULL.
void ccvDestroyEngine(CcvEngine *engine);

/// Has the kernel for `call` ready ahead of its first launch. Looks at no
/// `data`, and the kernel serves any N, B, C and S.
CcvStatus ccvCompile(CcvEngine *engine, const CcvCall *call,
                     CcvMessage message);

/// Checks `call`, compiles its kernel if need be, and runs it or enqueues it on
/// its stream. After a failure nothing has been written. On a GPU, the first
/// launch after a kernel has found an R rule broken fails with that rule, and
/// clears it.
CcvStatus ccvLaunch(CcvEngine *engine, const CcvCall *call, CcvMessage message);

/// How many calls of ccvLaunch have succeeded in this process, on any engine.
int64_t ccvCountLaunches(void);

/// Times schedules for the kernel of `call`, on copies of its operands, and has
/// later launches of the same phase, decode or prefill, use the winner. On a
/// GPU it waits for all of the context's work.
CcvStatus ccvTune(CcvEngine *engine, const CcvCall *call, CcvTuning *tuning,
                  CcvMessage message);

/// Waits for the GPU, and then reports and clears any R rule that a launch has
/// broken. On the CPU, where ccvLaunch reports those, it always succeeds.
CcvStatus ccvCheckStatus(CcvEngine *engine, CcvMessage message);

typedef void (*CcvTextSink)(void *context, const char *text, size_t length);

/// Gives `sink` the kernel for `call` at a stage of `ccv-run --emit`. Looks at
/// no `data`.
CcvStatus ccvPrintKernel(CcvEngine *engine, const CcvCall *call,
                         const char *stage, CcvTextSink sink, void *context,
                         CcvMessage message);

CcvStatus ccvGetStatistics(CcvEngine *engine, CcvStatistics *statistics,
                           CcvMessage message);

// NOLINTEND(modernize-*, performance-enum-size)

#ifdef __cplusplus
}
#endif

#endif // CCV_C_ENGINE_H
