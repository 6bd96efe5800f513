/* Opens a model with its back end, and fits it to what the caller expects. */
#include "model/bounds.h"
#include "model/entries.h"
#include "model/plugins.h"
#include "model/ranks.h"
#include "model/self_check.h"
#include "platform/fp_state.h"
#include "platform/platform.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_THREADS = 1024 };

static tb_status read_options(const tb_options *given, tb_options *options) {
    *options = given ? *given : (tb_options)TB_DEFAULT_OPTIONS;
    if (options->size != sizeof *options)
        return TB_FAIL(TB_ERROR_ARGUMENT, "the options are not set up. Start from TB_DEFAULT_OPTIONS.");
    if (options->device && strcmp(options->device, "cpu") == 0) options->device = NULL;
    for (size_t i = 0; i < options->operator_count; i++)
        if (!options->operators || !options->operators[i] || !*options->operators[i])
            return TB_FAIL(TB_ERROR_ARGUMENT, "operators has an empty path. Give the path of each library.");
    if (options->threads < 0 || options->threads > MOST_THREADS)
        return TB_FAIL(TB_ERROR_ARGUMENT, "threads is %" PRId64 ". Give 1 to %d, or 0 for all cores.", options->threads,
                       MOST_THREADS);
    if (options->threads == 0) options->threads = tb_os_core_count();
    TB_TRY(tb_check_specs(options->inputs, options->input_count));
    return tb_check_specs(options->outputs, options->output_count);
}

static tb_status check_obeyed(const tb_options *options, uint32_t obeys, tb_format format) {
    const struct {
        bool given;
        uint32_t flag;
        const char *name, *remedy;
    } list[] = {
        {options->signature, TB_OBEYS_SIGNATURE, "signature", "Leave it out, and generate without --signature."},
        {options->tags, TB_OBEYS_TAGS, "tags", "Leave them out, and generate without --tags."},
        {options->has_seed, TB_OBEYS_SEED, "seed", "Leave it out."},
        {options->device, TB_OBEYS_DEVICE, "device", "Make a plan with 'tensorbridge compile', and load that."},
        {options->operator_count, TB_OBEYS_OPERATORS, "operators", "Leave them out."},
    };
    for (size_t i = 0; i < sizeof list / sizeof *list; i++)
        if (list[i].given && !(obeys & list[i].flag))
            return TB_FAIL(TB_ERROR_ARGUMENT, "the option '%s' does not apply to %s. %s", list[i].name,
                           tb_format_title(format), list[i].remedy);
    return TB_OK;
}

static tb_status open_model(tb_model_source source, const tb_options *given, tb_matching matching, tb_loaded *model) {
    tb_options options;
    TB_TRY(read_options(given, &options));
    tb_model_file file = {.format = TB_FORMAT_PLAN};
    if (!source.bytes) TB_TRY(tb_identify(source.path, &file));
    const tb_backend *backend;
    TB_TRY(tb_backend_for(file.format, options.device, &backend));
    TB_TRY(check_obeyed(&options, backend->obeys, file.format));
    const tb_backend_request request = {.path = source.bytes ? NULL : file.path,
                                        .bytes = source.bytes,
                                        .byte_count = source.byte_count,
                                        .options = &options,
                                        .ranks = source.ranks};
    const tb_status opened = backend->open(&request, &model->instance, &model->description, tb_last_error());
    TB_TRY(tb_explain_runtime_status(file.format, opened));
    model->backend = backend;
    model->format = file.format;
    model->on_device = options.device != NULL;
    model->on_engine = backend == tb_native_backend();
    if (source.path && !(model->path = strdup(source.path))) return TB_OUT_OF_MEMORY();
    model->forks = tb_fork_count();
    model->independent_rows = options.independent_rows;
    model->zero_copy = options.zero_copy;
    model->reversed_axes = options.reversed_axes;
    model->threads = options.threads;
    model->has_seed = options.has_seed;
    model->seed = options.has_seed ? (uint64_t)options.seed : tb_os_fresh_seed();
    TB_TRY(tb_match_signature(&options, matching, file.format == TB_FORMAT_PLAN, &model->description, &model->inputs,
                              &model->outputs));
    TB_TRY(tb_find_batch(model, options.inputs != NULL));
    TB_TRY(backend->select_outputs(model->instance, model->outputs.indices, model->outputs.count, tb_last_error()));
    TB_TRY(tb_place_fields(model, &options));
    TB_TRY(tb_take_plan_bounds(model));
    TB_TRY(tb_open_entries(model));
    return tb_check_plan(model, &options);
}

tb_status tb_open_model(tb_model_source source, const tb_options *options, tb_matching matching, tb_loaded **model) {
    if (!(*model = calloc(1, sizeof **model))) return TB_OUT_OF_MEMORY();
    const tb_status status = open_model(source, options, matching, *model);
    if (!status) return TB_OK;
    tb_loaded_free(*model);
    *model = NULL;
    return status;
}

tb_status tb_load(tb_model_source source, const tb_options *options, tb_matching matching, tb_model *handle) {
    if (!handle || (!source.path && !source.bytes))
        return TB_FAIL(TB_ERROR_ARGUMENT, "cannot load: no model was given, or no handle for it");
    tb_loaded *model = NULL;
    tb_fp_state caller;
    tb_fp_enter(&caller);
    tb_status status =
        (options && options->ranks ? tb_open_on_ranks : tb_open_model)(source, options, matching, &model);
    if (!status) status = tb_inherit_bounds(model, *handle);
    if (!status) status = tb_model_publish(model, handle);
    if (status) {
        if (model) tb_loaded_free(model);
        if (source.path)
            tb_error_prepend("cannot load '%.800s': ", source.path);
        else
            tb_error_prepend("cannot load the plan in memory: ");
    }
    tb_fp_leave(&caller);
    return status;
}

tb_status tb_model_load(const char *path, const tb_options *options, tb_model *model) {
    return tb_load((tb_model_source){.path = path}, options, TB_MATCH_DECLARED, model);
}

tb_status tb_model_load_bytes(const void *bytes, size_t size, const tb_options *options, tb_model *model) {
    return tb_load((tb_model_source){.bytes = bytes, .byte_count = size}, options, TB_MATCH_DECLARED, model);
}
