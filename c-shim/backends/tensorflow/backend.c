/* The TensorFlow back end's table: opening and closing models. */
#include "../whole_file.h"
#include "model.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static tb_status version(const char **text, tb_error *error) {
    TB_TRY(tb_tf_open_library(TB_TF_CONVOLUTIONAL, error));
    *text = tf.Version();
    return TB_OK;
}

static void close_model(void *instance) {
    tb_tf_model *model = instance;
    if (model->session) {
        TF_Status *status = tf.NewStatus();
        tf.CloseSession(model->session, status);
        tf.DeleteSession(model->session, status);
        tf.DeleteStatus(status);
    }
    if (model->graph) tf.DeleteGraph(model->graph);
    if (model->folder) closedir(model->folder);
    while (model->asset_count) close(model->assets[--model->asset_count]);
    tb_pool_free(model->pool);
    free(model);
}

static tb_status load(const tb_backend_request *request, tb_bytes *content, tb_tf_outline *outline, tb_tf_model *model,
                      tb_error *error) {
    struct stat kind;
    const char *folder = stat(request->path, &kind) == 0 && S_ISDIR(kind.st_mode) ? request->path : NULL;
    char graph_file[PATH_MAX + 32];
    snprintf(graph_file, sizeof graph_file, "%s%s", request->path, folder ? "/saved_model.pb" : "");
    char *data;
    TB_TRY(tb_read_whole_file(graph_file, INT_MAX, &data, &content->size, error));
    content->data = data;
    TB_TRY(
        (folder ? tb_tf_outline_saved_model : tb_tf_outline_frozen_graph)(*content, request->options, outline, error));
    if (request->options->has_seed && tb_tf_graph_is_stochastic(&outline->graph))
        return tb_fail(error, TB_ERROR_ARGUMENT,
                       "TensorFlow cannot give a saved model's random numbers a new seed. Leave 'seed' out, or make a "
                       "plan with 'tensorbridge compile' and load that.");
    return tb_tf_start_session(folder, outline, request->options, model, error);
}

static tb_status open_model(const tb_backend_request *request, void **instance, tb_backend_description *description,
                            tb_error *error) {
    tb_tf_model *model = calloc(1, sizeof *model);
    tb_tf_outline *outline = calloc(1, sizeof *outline);
    tb_bytes content = {0};
    tb_status status = model && outline ? load(request, &content, outline, model, error) : tb_out_of_memory(error);
    if (!status) status = tb_tf_describe(outline, model, description, error);
    if (outline) tb_tf_outline_free(outline);
    free(outline);
    free((char *)content.data);
    if (!status)
        *instance = model;
    else if (model)
        close_model(model);
    return status;
}

static tb_status select_outputs(void *instance, const size_t *indices, size_t count, tb_error *error) {
    tb_tf_model *model = instance;
    model->sources = tb_pool_zeros(&model->pool, count, sizeof *model->sources);
    model->fetches = tb_pool_zeros(&model->pool, count, sizeof *model->fetches);
    if (!model->sources || !model->fetches) return tb_out_of_memory(error);
    model->selected_count = count;
    for (size_t i = 0; i < count; i++) {
        const TF_Output port = model->outputs.ports[indices[i]];
        int source = model->fetch_count;
        /* TensorFlow refuses to fetch what it is fed. */
        for (int input = 0; input < (int)model->inputs.count; input++)
            if (model->inputs.ports[input].oper == port.oper && model->inputs.ports[input].index == port.index)
                source = -1 - input;
        if (source >= 0) model->fetches[model->fetch_count++] = port;
        model->sources[i] = source;
    }
    return TB_OK;
}

const tb_backend *tb_backend_entry(void) {
    static const tb_backend backend = {.abi = TB_BACKEND_ABI,
                                       .version = version,
                                       .open = open_model,
                                       .select_outputs = select_outputs,
                                       .run = tb_tf_run,
                                       .free_worker = tb_tf_free_worker,
                                       .close = close_model,
                                       .obeys =
                                           TB_OBEYS_SIGNATURE | TB_OBEYS_TAGS | TB_OBEYS_SEED | TB_OBEYS_OPERATORS};
    return &backend;
}
