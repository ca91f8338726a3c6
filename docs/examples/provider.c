// Loads a model into ONNX Runtime, with its convolutions on ccv.
// usage: provider libccv_onnxruntime.so model.onnx

#include <onnxruntime_c_api.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const OrtApi *api;

static void check(OrtStatus *status) {
  if (status) {
    fprintf(stderr, "%s\n", api->GetErrorMessage(status));
    exit(1);
  }
}

int main(int argc, char **argv) {
  if (argc != 3)
    return 2;
  api = OrtGetApiBase()->GetApi(ORT_API_VERSION);
  OrtEnv *env;
  OrtSessionOptions *options;
  check(api->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "example", &env));
  check(api->CreateSessionOptions(&options));

  // Once for the process.
  const char *name = "CcvExecutionProvider";
  check(api->RegisterExecutionProviderLibrary(env, name, argv[1]));

  // Once for each set of options.
  const OrtEpDevice *const *devices;
  size_t count;
  check(api->GetEpDevices(env, &devices, &count));
  for (size_t i = 0; i < count; ++i)
    if (strcmp(api->EpDevice_EpName(devices[i]), name) == 0)
      check(api->SessionOptionsAppendExecutionProvider_V2(
          options, env, &devices[i], 1, NULL, NULL, 0));

  OrtSession *session;
  check(api->CreateSession(env, argv[2], options, &session));
  api->ReleaseSession(session);
  api->ReleaseSessionOptions(options);
  api->ReleaseEnv(env);
  return 0;
}
