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
    static const ONNXTensorElementDataType types[] = {
        ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64};
    OrtValue *value;
    check(api->CreateTensorWithDataAsOrtValue(memory, array->data, array->bytes, array->shape, (size_t)array->rank,
                                              types[array->type], &value));
    return value;
}

void peer_bind(const peer_array *inputs, int input_count, const peer_array *output) {
    for (int i = 0; i < input_count; i++) {
        OrtValue *x = wrap(&inputs[i]);
        check(api->BindInput(binding, inputs[i].name, x));
        api->ReleaseValue(x);
    }
    OrtValue *y = wrap(output);
    check(api->BindOutput(binding, output->name, y));
    api->ReleaseValue(y);
}

void peer_predict(void) {
    check(api->RunWithBinding(session, run_options, binding));
}
