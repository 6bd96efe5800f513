/* What the command line and the TypeScript API need beyond tensorbridge.h. They come from the same version as the
 * library, so none of this is a stable interface. */
#include "../backends/native/profile.h"
#include "model/model.h"
#include "model/plugins.h"

#include <string.h>

/* TypeScript calls from one thread, so nothing can close the model meanwhile. */
static tb_status find(tb_model handle, tb_loaded **model) {
    tb_thread *thread;
    TB_TRY(tb_model_enter(handle, &thread, model));
    tb_model_leave(thread);
    return TB_OK;
}

/* `resolved` has room for TB_PATH_MAX bytes. */
TB_API tb_status tb_internal_identify(const char *path, int32_t *format, char *resolved) {
    tb_model_file file;
    TB_TRY(tb_identify(path, &file));
    *format = (int32_t)file.format;
    strcpy(resolved, file.path);
    return TB_OK;
}

/* Like tb_model_load, but the options' specs are hints: see TB_MATCH_HINTS. */
TB_API tb_status tb_internal_load_with_hints(const char *path, const tb_options *options, tb_model *model) {
    return tb_load((tb_model_source){.path = path}, options, TB_MATCH_HINTS, model);
}

/* The name of signature `index`, or for TB_ANY of the chosen one; null past the end. */
TB_API const char *tb_internal_signature_name(tb_model handle, int32_t index) {
    tb_loaded *model;
    if (find(handle, &model)) return NULL;
    const tb_backend_description *description = &model->description;
    if (index == TB_ANY) return description->signature;
    return (size_t)index < description->signature_count ? description->signatures[index] : NULL;
}

/* Whether the model draws random numbers, and what its back end knows of its rows: a tb_rows. */
TB_API tb_status tb_internal_traits(tb_model handle, bool *stochastic, int32_t *rows) {
    tb_loaded *model;
    TB_TRY(find(handle, &model));
    *stochastic = model->description.stochastic;
    *rows = model->description.rows;
    return TB_OK;
}

/* For a plan, this is the list of devices. */
TB_API tb_status tb_internal_runtime_version(int32_t format, const char **version) {
    const tb_backend *backend;
    TB_TRY(tb_backend_for((tb_format)format, "any", &backend));
    return tb_explain_runtime_status((tb_format)format, backend->version(version, tb_last_error()));
}

/* A TorchScript model's graph and weights, for `compile`. They are valid until the model is closed. */
TB_API tb_status tb_internal_plain_graph(tb_model handle, const char **json, const void **bytes, size_t *size) {
    tb_loaded *model;
    TB_TRY(find(handle, &model));
    typedef tb_status writer(void *model, const char **json, const void **bytes, size_t *size, tb_error *error);
    writer *write = (writer *)tb_plugin_function(model->backend, "tb_backend_plain_graph");
    return write ? write(model->instance, json, bytes, size, tb_last_error())
                 : TB_FAIL(TB_ERROR_FILE, "the model is not TorchScript.");
}

/* Times each step of a plan on the native engine from now on: see tbn_start_profile. */
TB_API tb_status tb_internal_start_profile(tb_model handle, const tbn_step_time **steps, size_t *count) {
    tb_loaded *model;
    TB_TRY(find(handle, &model));
    return model->backend == tb_native_backend()
               ? tbn_start_profile(model->instance, steps, count, tb_last_error())
               : TB_FAIL(TB_ERROR_ARGUMENT, "only a plan on the native engine can be profiled.");
}
