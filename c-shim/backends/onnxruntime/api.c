#include "api.h"

#include <pthread.h>

const OrtApi *tb_ort;
OrtEnv *tb_ort_environment;
static OrtMemoryInfo *cpu_memory;
static tb_error start_error;

/* In the order of tb_dtype. */
static const ONNXTensorElementDataType element_types[] = {
    ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE,
    ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8,      ONNX_TENSOR_ELEMENT_DATA_TYPE_INT16, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32,
    ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64,     ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8, ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL};

static OrtStatus *make_environment(void) {
    /* Every failure comes back as a status too, so the log has nothing to add. */
    TB_ORT_TRY(tb_ort->CreateEnv(ORT_LOGGING_LEVEL_FATAL, "tensorbridge", &tb_ort_environment));
    TB_ORT_TRY(tb_ort->DisableTelemetryEvents(tb_ort_environment));
    return tb_ort->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &cpu_memory);
}

static void start(void) {
    tb_ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
    if (!tb_ort)
        tb_fail(&start_error, TB_ERROR_NO_RUNTIME,
                "the library is version %s, older than the 1.%d that tensorbridge was built with. Build it again.",
                OrtGetApiBase()->GetVersionString(), ORT_API_VERSION);
    else
        tb_ort_report(make_environment(), &start_error, TB_ERROR_NO_RUNTIME, "it does not start", ".");
}

tb_status tb_ort_start(tb_error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return start_error.message[0] ? tb_fail(error, TB_ERROR_NO_RUNTIME, "%s", start_error.message) : TB_OK;
}

bool tb_ort_failed(OrtStatus *failure) {
    if (!failure) return false;
    tb_ort->ReleaseStatus(failure);
    return true;
}

OrtStatus *tb_ort_out_of_memory(void) {
    return tb_ort->CreateStatus(ORT_FAIL, "out of memory");
}

int32_t tb_ort_dtype(ONNXTensorElementDataType type) {
    for (int32_t dtype = TB_FLOAT32; dtype <= TB_BOOL; dtype++)
        if (element_types[dtype] == type) return dtype;
    return TB_UNKNOWN_DTYPE;
}

OrtStatus *tb_ort_borrow(const tb_array *array, OrtValue **value) {
    const size_t bytes = (size_t)tb_byte_count(array);
    return tb_ort->CreateTensorWithDataAsOrtValue(cpu_memory, array->data, bytes, array->shape, (size_t)array->rank,
                                                  element_types[array->dtype], value);
}

static OrtStatus *read_shape(const OrtTensorTypeAndShapeInfo *info, tb_array *array) {
    size_t rank;
    ONNXTensorElementDataType type;
    TB_ORT_TRY(tb_ort->GetTensorElementType(info, &type));
    TB_ORT_TRY(tb_ort->GetDimensionsCount(info, &rank));
    if (rank > TB_MAX_RANK) return tb_ort->CreateStatus(ORT_FAIL, "an output has a rank above 7");
    array->dtype = tb_ort_dtype(type);
    array->rank = (int32_t)rank;
    TB_ORT_TRY(tb_ort->GetDimensions(info, array->shape, rank));
    tb_set_dense_strides(array);
    return NULL;
}

OrtStatus *tb_ort_view(OrtValue *value, tb_array *array) {
    OrtTensorTypeAndShapeInfo *info;
    TB_ORT_TRY(tb_ort->GetTensorTypeAndShape(value, &info));
    OrtStatus *failure = read_shape(info, array);
    tb_ort->ReleaseTensorTypeAndShapeInfo(info);
    return failure ? failure : tb_ort->GetTensorMutableData(value, &array->data);
}
