/* ONNX Runtime's C API, and its values as arrays. */
#ifndef TB_ORT_API_H
#define TB_ORT_API_H

#include "tensorbridge_backend.h"

#include <onnxruntime_c_api.h>

/* These are set once tb_ort_start has succeeded, and are never freed. */
extern const OrtApi *tb_ort;
extern OrtEnv *tb_ort_environment;

tb_status tb_ort_start(tb_error *error);

/* Returns from the calling function with the failure of an ONNX Runtime call. */
#define TB_ORT_TRY(call)                                                                                               \
    do {                                                                                                               \
        OrtStatus *const failure_ = (call);                                                                            \
        if (failure_) return failure_;                                                                                 \
    } while (0)

/* Frees `failure`, and reports it as "`before` (its reason)`after`". A null one is TB_OK. */
tb_status tb_ort_report(OrtStatus *failure, tb_error *error, tb_status status, const char *before, const char *after);
/* The same for a failure to load, with its remedy. */
tb_status tb_ort_explain_load(OrtStatus *failure, tb_error *error);
/* Frees `failure`, and says whether there was one. */
bool tb_ort_failed(OrtStatus *failure);
OrtStatus *tb_ort_out_of_memory(void);

/* TB_UNKNOWN_DTYPE for a type that cannot be passed. */
int32_t tb_ort_dtype(ONNXTensorElementDataType type);
/* A value over the memory of a dense array. */
OrtStatus *tb_ort_borrow(const tb_array *array, OrtValue **value);
/* The array in a value. */
OrtStatus *tb_ort_view(OrtValue *value, tb_array *array);

#endif
