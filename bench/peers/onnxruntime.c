/* ONNX Runtime at its best: one thread, with the input and the output bound once to the caller's arrays. */
#include "peer.h"

#include <onnxruntime_c_api.h>

static const OrtApi *api;
static OrtSession *session;
static OrtMemoryInfo *memory;
static OrtIoBinding *binding;
static OrtRunOptions *run_options;

static void check(OrtStatus *status) {
    if (status) peer_stop(api->GetErrorMessage(status));
}

void peer_load(const char *path) {
    OrtEnv *environment;
    OrtSessionOptions *options;
    api = OrtGetApiBase()->GetApi(ORT_API_VERSION);
    check(api->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "peer", &environment));
    check(api->CreateSessionOptions(&options));
    check(api->SetIntraOpNumThreads(options, 1));
    check(api->CreateSession(environment, path, options, &session));
    check(api->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &memory));
    check(api->CreateIoBinding(session, &binding));
    check(api->CreateRunOptions(&run_options));
}

static OrtValue *wrap(const peer_array *array) {
    const ONNXTensorElementDataType type = array->element_bytes == sizeof(double) ? ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE
                                                                                  : ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
    OrtValue *value;
    check(api->CreateTensorWithDataAsOrtValue(memory, array->data, array->bytes, array->shape, (size_t)array->rank,
                                              type, &value));
    return value;
}

void peer_bind(const peer_array *input, const peer_array *output) {
    OrtValue *x = wrap(input), *y = wrap(output);
    check(api->BindInput(binding, "x", x));
    check(api->BindOutput(binding, "y", y));
    api->ReleaseValue(x);
    api->ReleaseValue(y);
}

void peer_predict(const peer_array *input, const peer_array *output) {
    (void)input, (void)output;
    check(api->RunWithBinding(session, run_options, binding));
}
