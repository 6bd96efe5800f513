/* The ONNX Runtime back end. */
#include "../operator_libraries.h"
#include "model.h"

#include <stdlib.h>
#include <string.h>

static tb_status version(const char **text, tb_error *error) {
    *text = OrtGetApiBase()->GetVersionString();
    return tb_ort_start(error);
}

static OrtStatus *configure(OrtSessionOptions *options, int threads) {
    /* With a count given, it does not pin threads to cores, which may lie outside the affinity mask. */
    TB_ORT_TRY(tb_ort->SetIntraOpNumThreads(options, threads));
    TB_ORT_TRY(tb_ort->SetInterOpNumThreads(options, 1));
    TB_ORT_TRY(tb_ort->SetSessionLogSeverityLevel(options, ORT_LOGGING_LEVEL_FATAL));
    /* These give wrong numbers: the first for zeros before a MaxPool, the others for a Transpose that moves nothing. */
    TB_ORT_TRY(tb_ort->AddSessionConfigEntry(options, "optimization.disable_specified_optimizers",
                                             "Pad_Fusion;MatmulTransposeFusion;GemmTransposeFusion"));
    /* Between calls the cores are the simulation's. */
    return threads > 1 ? tb_ort->AddSessionConfigEntry(options, "session.force_spinning_stop", "1") : NULL;
}

static tb_status add_operators(const tb_options *given, OrtSessionOptions *options, tb_error *error) {
    for (size_t i = 0; i < given->operator_count; i++) {
        char path[PATH_MAX], summary[700];
        TB_TRY(tb_find_operator_library(given->operators[i], path, error));
        /* A result may outlive its model, so the library is never closed. */
        void *library;
        snprintf(summary, sizeof summary, "the library of operators '%.600s' does not load", given->operators[i]);
        TB_TRY(tb_ort_report(tb_ort->RegisterCustomOpsLibrary(options, path, &library), error, TB_ERROR_FILE, summary,
                             ". Build it for ONNX Runtime, with a function RegisterCustomOps."));
    }
    return TB_OK;
}

static OrtStatus *create_session(const tb_ort_source *source, OrtSessionOptions *options, OrtSession **session) {
#if ORT_API_VERSION >= 18
    if (source->file_count)
        TB_ORT_TRY(tb_ort->AddExternalInitializersFromFilesInMemory(
            options, (const char *const *)source->names, source->contents, source->sizes, source->file_count));
#endif
    OrtStatus *failure =
        tb_ort->CreateSessionFromArray(tb_ort_environment, source->bytes, source->size, options, session);
    /* It fuses some float64 operators, such as a swish, into ones that it has for float32 alone. */
    if (!failure || !strstr(tb_ort->GetErrorMessage(failure), "com.microsoft")) return failure;
    tb_ort->ReleaseStatus(failure);
    TB_ORT_TRY(tb_ort->SetSessionGraphOptimizationLevel(options, ORT_ENABLE_BASIC));
    return tb_ort->CreateSessionFromArray(tb_ort_environment, source->bytes, source->size, options, session);
}

static tb_status load(const tb_ort_source *source, const tb_options *given, tb_ort_model *model, tb_error *error) {
    OrtSessionOptions *options = NULL;
    OrtStatus *failure = tb_ort->CreateSessionOptions(&options);
    if (!failure) failure = configure(options, (int)given->threads);
    const tb_status status = failure ? TB_OK : add_operators(given, options, error);
    if (!failure && !status) failure = create_session(source, options, &model->session);
    if (options) tb_ort->ReleaseSessionOptions(options);
    TB_TRY(status);
    if (!failure) failure = tb_ort_describe(model, given);
    if (!failure) failure = tb_ort_learn_extents(model, source->traits);
    return failure ? tb_ort_explain_load(failure, error) : TB_OK;
}

static void close_model(void *opened) {
    tb_ort_model *model = opened;
    if (model->session) tb_ort->ReleaseSession(model->session);
    tb_pool_free(model->pool);
    free(model);
}

static tb_status open_model(const tb_backend_request *request, void **opened, tb_backend_description *description,
                            tb_error *error) {
    if (tb_ort_start(error)) return TB_ERROR_NO_RUNTIME;
    tb_ort_model *model = calloc(1, sizeof *model);
    if (!model) return tb_out_of_memory(error);
    tb_ort_source source = {0};
    tb_status status = tb_ort_read_source(request->path, request->options, &source, error);
    if (!status) status = load(&source, request->options, model, error);
    description->stochastic = source.traits.draws;
    tb_ort_source_free(&source);
    if (status) {
        close_model(model);
        return status;
    }
    description->inputs = model->inputs.tensors;
    description->input_count = model->inputs.count;
    description->outputs = model->outputs.tensors;
    description->output_count = model->outputs.count;
    description->writes_outputs = true;
    *opened = model;
    return TB_OK;
}

static tb_status select_outputs(void *opened, const size_t *indices, size_t count, tb_error *error) {
    tb_ort_model *model = opened;
    model->selected = tb_pool_zeros(&model->pool, count, sizeof *model->selected);
    model->selected_names = tb_pool_zeros(&model->pool, count, sizeof *model->selected_names);
    if (!model->selected || !model->selected_names) return tb_out_of_memory(error);
    model->selected_count = count;
    for (size_t o = 0; o < count; o++) {
        model->selected[o] = indices[o];
        model->selected_names[o] = model->outputs.names[indices[o]];
    }
    return TB_OK;
}

const tb_backend *tb_backend_entry(void) {
    static const tb_backend backend = {.abi = TB_BACKEND_ABI,
                                       .version = version,
                                       .open = open_model,
                                       .select_outputs = select_outputs,
                                       .run = tb_ort_run,
                                       .free_worker = tb_ort_free_worker,
                                       .close = close_model,
                                       .obeys = TB_OBEYS_SEED | TB_OBEYS_OPERATORS};
    return &backend;
}
