/* A loaded ONNX model. */
#ifndef TB_ORT_MODEL_H
#define TB_ORT_MODEL_H

#include "../pool.h"
#include "api.h"
#include "source.h"

typedef struct tb_ort_side {
    size_t count;
    tb_backend_tensor *tensors;
    const char **names; /* the specs point to them */
} tb_ort_side;

/* What an output's extent is expected to be. It only decides whether to bind, and is never taken as a promise. */
typedef struct tb_ort_extent {
    enum { TB_EXTENT_UNKNOWN, TB_EXTENT_FIXED, TB_EXTENT_OF_INPUT } kind;
    int32_t axis; /* of the input */
    size_t input;
    int64_t size;
} tb_ort_extent;

typedef struct tb_ort_forecast {
    tb_ort_extent extents[TB_MAX_RANK];
    bool unbindable; /* ONNX Runtime would not write this output to memory that it is given */
} tb_ort_forecast;

typedef struct tb_ort_model {
    tb_pool pool;
    OrtSession *session;
    tb_ort_side inputs, outputs;
    tb_ort_forecast *forecasts; /* for each output */
    bool shapes_follow_data;    /* the same input shapes may give other output shapes */
    size_t selected_count;
    size_t *selected;
    const char **selected_names;
} tb_ort_model;

/* Fills in `inputs`, `outputs`, and what the file declares of `forecasts`. */
OrtStatus *tb_ort_describe(tb_ort_model *model, const tb_options *options);
/* Completes `forecasts`, and the outputs' specs, by trial runs where the file leaves them open. */
OrtStatus *tb_ort_learn_extents(tb_ort_model *model, tb_ort_traits traits);

tb_status tb_ort_run(void *model, tb_backend_call *call, tb_error *error);
void tb_ort_free_worker(void *model, void *worker);

#endif
