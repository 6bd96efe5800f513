/* Starts a session that is tuned for calls from a simulation. */
#include "model.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A ConfigProto: no GPU, soft placement, and operators started by the calling thread (inter_op = -1). */
static const unsigned char base_config[] = "\x0a\x07\x0a\x03GPU\x10\x00"
                                           "\x38\x01"
                                           "\x28\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01";
/* experimental.executor_type: runs the nodes in a fixed order, with no scheduling. */
static const unsigned char lean_executor[] = "\x82\x01\x1a\x1a\x18SINGLE_THREADED_EXECUTOR";

static bool suits_lean_executor(const tb_tf_graph *graph) {
    static const char *const unsuited[] = {"Switch",   "Merge",         "Enter",      "Ref*",
                                           "Variable", "VariableV2",    "Temporary*", "Collective*",
                                           "Xla*",     "BatchFunction", NULL};
    return !tb_tf_graph_holds(graph, unsuited) && !tb_tf_graph_runs(graph, unsuited);
}

static TF_SessionOptions *session_options(bool lean, int64_t threads, TF_Status *status) {
    unsigned char config[sizeof base_config + sizeof lean_executor + 3];
    size_t size = sizeof base_config - 1;
    memcpy(config, base_config, size);
    config[size++] = 0x10; /* intra_op_parallelism_threads, as a two-byte varint */
    config[size++] = (unsigned char)(0x80 | (threads & 0x7f));
    config[size++] = (unsigned char)(threads >> 7);
    memcpy(config + size, lean_executor, sizeof lean_executor);
    TF_SessionOptions *options = tf.NewSessionOptions();
    tf.SetConfig(options, config, size + (lean ? sizeof lean_executor - 1 : 0), status);
    return options;
}

/* TensorFlow would load such a model, and fail only when it is run. */
static tb_status require_variables(const char *folder, const tb_tf_graph *graph, tb_error *error) {
    if (!tb_tf_graph_runs(graph, tb_tf_variable_ops)) return TB_OK;
    if (!folder)
        return tb_fail(error, TB_ERROR_FILE,
                       "the graph is not frozen: it reads variables that it does not hold. Export a SavedModel.");
    char index[PATH_MAX + 32];
    snprintf(index, sizeof index, "%s/variables/variables.index", folder);
    if (access(index, R_OK) == 0) return TB_OK;
    return tb_fail(error, TB_ERROR_FILE,
                   "its variables are missing (no variables/variables.index). Copy the model's whole folder.");
}

/* TensorFlow takes a path with "://" for a remote one, and one with brackets for a pattern. */
static const char *plain_path_to(const char *folder, tb_tf_model *model, char path[PATH_MAX]) {
    if (!realpath(folder, path)) return folder;
    if (strpbrk(path, "*?[\\") && (model->folder = opendir(path)))
        snprintf(path, PATH_MAX, "/proc/self/fd/%d", dirfd(model->folder));
    return path;
}

static tb_status load_saved_model(const char *folder, const tb_tf_outline *outline, const TF_SessionOptions *options,
                                  tb_tf_model *model, TF_Status *status, tb_error *error) {
    char path[PATH_MAX];
    const char *local = plain_path_to(folder, model, path), *tags[TB_TF_MOST_TAGS];
    for (size_t i = 0; i < outline->tag_count; i++)
        if (!(tags[i] = tb_pool_text(&model->pool, outline->tags[i]))) return tb_out_of_memory(error);
    model->session =
        tf.LoadSessionFromSavedModel(options, NULL, local, tags, (int)outline->tag_count, model->graph, NULL, status);
    return model->session ? tb_tf_complete_variables(local, outline, model, status, error)
                          : tb_tf_explain_load(status, error);
}

static tb_status load_frozen_graph(tb_bytes definition, const TF_SessionOptions *options, tb_tf_model *model,
                                   TF_Status *status, tb_error *error) {
    TF_ImportGraphDefOptions *import = tf.NewImportGraphDefOptions();
    tf.GraphImportGraphDef(model->graph, &(TF_Buffer){definition.data, definition.size, NULL}, import, status);
    tf.DeleteImportGraphDefOptions(import);
    if (tf.GetCode(status) == TF_OK) model->session = tf.NewSession(model->graph, options, status);
    return model->session ? TB_OK : tb_tf_explain_load(status, error);
}

tb_status tb_tf_start_session(const char *folder, const tb_tf_outline *outline, const tb_options *options,
                              tb_tf_model *model, tb_error *error) {
    static const char *const convolutions[] = {"Conv", "Conv2D*", "Conv3D*", "DepthwiseConv*", NULL};
    const tb_tf_graph *graph = &outline->graph;
    TB_TRY(require_variables(folder, graph, error));
    TB_TRY(tb_tf_open_library(tb_tf_graph_runs(graph, convolutions) ? TB_TF_CONVOLUTIONAL : TB_TF_DENSE, error));
    TF_Status *status = tf.NewStatus();
    TF_SessionOptions *tuned = session_options(suits_lean_executor(graph), options->threads, status);
    model->graph = tf.NewGraph();
    tb_status outcome = tb_tf_add_operators(options, status, error);
    if (!outcome) outcome = tb_tf_require_operators(graph, status, error);
    if (!outcome)
        outcome = folder ? load_saved_model(folder, outline, tuned, model, status, error)
                         : load_frozen_graph(graph->definition, tuned, model, status, error);
    tf.DeleteSessionOptions(tuned);
    tf.DeleteStatus(status);
    return outcome;
}
