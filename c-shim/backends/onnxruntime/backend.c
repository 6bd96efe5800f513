/* The ONNX Runtime back end. */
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
    /* Between calls the cores are the simulation's. */
    return threads > 1 ? tb_ort->AddSessionConfigEntry(options, "session.force_spinning_stop", "1") : NULL;
}

static OrtStatus *create_session(const tb_backend_request *request, OrtSession **session) {
    OrtSessionOptions *options;
    TB_ORT_TRY(tb_ort->CreateSessionOptions(&options));
    OrtStatus *failure = configure(options, (int)request->options->threads);
    if (!failure) failure = tb_ort->CreateSession(tb_ort_environment, request->path, options, session);
    /* It fuses some float64 operators, such as a swish, into ones that it has for float32 alone. */
    if (failure && strstr(tb_ort->GetErrorMessage(failure), "com.microsoft")) {
        tb_ort->ReleaseStatus(failure);
        failure = tb_ort->SetSessionGraphOptimizationLevel(options, ORT_ENABLE_BASIC);
        if (!failure) failure = tb_ort->CreateSession(tb_ort_environment, request->path, options, session);
    }
    tb_ort->ReleaseSessionOptions(options);
    return failure;
}

static const char *remedy_for(const OrtStatus *failure) {
    const char *reason = tb_ort->GetErrorMessage(failure);
    if (tb_ort->GetErrorCode(failure) == ORT_INVALID_PROTOBUF)
        return ". The file is damaged or cut short: copy or export it again.";
    if (strstr(reason, "xternal") || strstr(reason, "No such file"))
        return ". Its weights are in another file, which must lie beside it, whole and under the same name.";
    if (strstr(reason, "IR version") || strstr(reason, "Opset") || strstr(reason, "opset"))
        return ". Export it for an older opset and IR version, or use a newer ONNX Runtime.";
    return ". Export it again, with operators and types that ONNX Runtime has on the CPU.";
}

static void free_side(const tb_ort_side *side) {
    for (size_t i = 0; i < side->count; i++) free((char *)side->names[i]);
    free(side->names);
    free(side->tensors);
}

static void close_model(void *opened) {
    tb_ort_model *model = opened;
    if (model->session) tb_ort->ReleaseSession(model->session);
    free_side(&model->inputs);
    free_side(&model->outputs);
    free(model->forecasts);
    free(model->selected);
    free(model->selected_names);
    free(model);
}

static tb_status open_model(const tb_backend_request *request, void **opened, tb_backend_description *description,
                            tb_error *error) {
    if (tb_ort_start(error)) return TB_ERROR_NO_RUNTIME;
    tb_ort_model *model = calloc(1, sizeof *model);
    if (!model) return tb_fail(error, TB_ERROR_MEMORY, "out of memory");
    OrtStatus *failure = create_session(request, &model->session);
    if (!failure) failure = tb_ort_describe(model, request->options);
    if (!failure) failure = tb_ort_learn_extents(model, request->path);
    if (failure) {
        close_model(model);
        return tb_ort_report(failure, error, TB_ERROR_FILE, "ONNX Runtime cannot load it", remedy_for(failure));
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
    model->selected = calloc(count, sizeof *model->selected);
    model->selected_names = calloc(count, sizeof *model->selected_names);
    if (!model->selected || !model->selected_names) return tb_fail(error, TB_ERROR_MEMORY, "out of memory");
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
                                       .close = close_model};
    return &backend;
}
