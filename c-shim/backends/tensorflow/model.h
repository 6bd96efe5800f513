/* A TensorFlow model, once it is loaded. */
#ifndef TB_TF_MODEL_H
#define TB_TF_MODEL_H

#include "library.h"
#include "outline.h"

#include <dirent.h>

typedef struct tb_tf_side {
    tb_backend_tensor *tensors;
    TF_Output *ports;
    size_t count;
} tb_tf_side;

typedef struct tb_tf_model {
    tb_pool pool;
    TF_Graph *graph;
    TF_Session *session;
    DIR *folder; /* unless null, TensorFlow knows the folder by this descriptor */
    int *assets; /* descriptors of copies in memory */
    size_t asset_count;
    tb_tf_side inputs, outputs;
    /* For each selected output: its place in `fetches`, or -1 - i where it is input i itself. */
    int *sources;
    size_t selected_count;
    TF_Output *fetches;
    int fetch_count;
} tb_tf_model;

/* session.c: `folder` is null for a frozen graph. */
tb_status tb_tf_start_session(const char *folder, const tb_tf_outline *outline, const tb_options *options,
                              tb_tf_model *model, tb_error *error);

/* variables.c */
extern const char *const tb_tf_variable_ops[];
tb_status tb_tf_complete_variables(const char *folder, const tb_tf_outline *outline, tb_tf_model *model,
                                   TF_Status *status, tb_error *error);

/* messages.c */
tb_status tb_tf_explain_load(const TF_Status *status, tb_error *error);
tb_status tb_tf_explain_run(const TF_Status *status, tb_error *error);
/* Names all the operators that a call needs and TensorFlow lacks. */
tb_status tb_tf_require_operators(const tb_tf_graph *graph, TF_Status *status, tb_error *error);

/* describe.c */
tb_status tb_tf_describe(const tb_tf_outline *outline, tb_tf_model *model, tb_backend_description *description,
                         tb_error *error);
TF_DataType tb_tf_type_of(int32_t dtype);
tb_dtype tb_tf_dtype_of(TF_DataType type);

/* run.c */
tb_status tb_tf_run(void *model, tb_backend_call *call, tb_error *error);
void tb_tf_free_worker(void *model, void *worker);

#endif
