/* The device back end's table of functions: loading, describing and closing a plan. */
#include "form.h"
#include "model.h"

#include <stdlib.h>
#include <string.h>

/* Training stays on the CPU. */
static const char *const ENTRY_NAMES[TBD_ENTRY_COUNT] = {"predict", "tangent", "adjoint", "jacobian"};

static tb_status version(const char **text, tb_error *error) {
    return (*text = tbd_list_devices()) ? TB_OK : tb_out_of_memory(error);
}

static bool uses_float64(const tbp_entry *planned) {
    for (const tbp_step *step = planned->steps; step < planned->steps + planned->step_count; step++) {
        if (step->dtype == TB_FLOAT64) return true;
        for (uint32_t i = 0; i < step->view_count; i++)
            if (tbp_dtype_of(planned, &step->views[i]) == TB_FLOAT64) return true;
    }
    return false;
}

static bool allocate_entry(tbd_entry *entry, void **all) {
    const tbp_entry *planned = entry->planned;
    size_t most_words = 0;
    for (const tbp_step *step = planned->steps; step < planned->steps + planned->step_count; step++) {
        const tbd_form form = tbd_form_of(step);
        if (tbd_word_count(step, &form) > most_words) most_words = tbd_word_count(step, &form);
    }
    return (entry->kernels = tbp_allocate(all, planned->step_count, sizeof *entry->kernels)) &&
           (entry->extents = tbp_allocate(all, planned->extent_count, sizeof(int64_t))) &&
           (entry->arrays = tbp_allocate(all, planned->port_count, sizeof(char *))) &&
           (entry->is_lent = tbp_allocate(all, planned->port_count, sizeof(bool))) &&
           (entry->places = tbp_allocate(all, planned->storage_count, sizeof(tbd_place))) &&
           (entry->words = tbp_allocate(all, most_words, sizeof(int64_t))) &&
           tbp_create_layout(planned, all, &entry->layout);
}

static tb_status read_entry(tbd_model *model, int index, tb_error *error) {
    tbd_entry *entry = &model->entries[index];
    entry->model = model;
    TB_TRY(tbp_read_entry(&model->plan, ENTRY_NAMES[index], &entry->planned, error));
    if (!entry->planned) return TB_OK;
    if (!model->facts.has_float64 && uses_float64(entry->planned))
        return tb_fail(error, TB_ERROR_NO_RUNTIME,
                       "the plan computes in float64, which '%s' (%s) lacks. Export and compile the model in float32, "
                       "or use another device.",
                       model->name, model->facts.name);
    return allocate_entry(entry, &model->plan.allocations) ? TB_OK : tb_out_of_memory(error);
}

static tb_status fill_device(tbd_model *model, tb_error *error) {
    char *source = NULL;
    uint32_t kernel_count;
    tb_status status = tbd_write_source(model, &source, &kernel_count, error);
    if (status == TB_OK) status = model->driver->build(model->session, source, kernel_count, error);
    free(source);
    return status ? status : tbd_upload_constants(model, error);
}

static tb_status load(tbd_model *model, const tb_backend_request *request, tb_error *error) {
    const tb_options *options = request->options;
    if (options->threads > 1)
        return tb_fail(error, TB_ERROR_ARGUMENT, "the option 'threads' does not apply on a device. Leave it out.");
    int index;
    TB_TRY(tbd_find_device(options->device, request->ranks ? request->ranks->node_rank : 0, &model->driver, &index,
                           &model->facts, error));
    snprintf(model->name, sizeof model->name, "%s", options->device);
    snprintf(model->runs_on, sizeof model->runs_on, "%s:%d, %s", model->driver->name, index, model->facts.name);
    model->zero_copy = options->zero_copy;
    TB_TRY(tbd_read_memory_limit(model, error));
    TB_TRY(tbp_open(request, &model->plan, error));
    /* All are read now, as they share one program. */
    for (int i = 0; i < TBD_ENTRY_COUNT; i++) TB_TRY(read_entry(model, i, error));
    TB_TRY(model->driver->open(index, &model->session, error));
    TB_TRY(model->driver->enter(model->session, error));
    return tbd_leave(model, fill_device(model, error), error);
}

static void close_model(void *opaque) {
    tbd_model *model = ((tbd_entry *)opaque)->model;
    tb_error ignored;
    if (model->session && model->driver->enter(model->session, &ignored) == TB_OK) {
        if (model->arena) model->driver->release(model->session, model->arena);
        if (model->scratch) model->driver->release(model->session, model->scratch);
        if (model->constants) model->driver->release(model->session, model->constants);
        model->driver->leave(model->session, &ignored);
    }
    if (model->session) model->driver->close(model->session);
    pthread_mutex_destroy(&model->lock);
    tbp_free_all(model->truths.allocation);
    tbp_free_all(model->held.allocation);
    tbp_close(&model->plan);
    free(model);
}

static tb_status open_model(const tb_backend_request *request, void **opaque, tb_backend_description *description,
                            tb_error *error) {
    tbd_model *model = calloc(1, sizeof *model);
    if (!model) return tb_out_of_memory(error);
    model->entries->model = model;
    pthread_mutex_init(&model->lock, NULL);
    tb_status status = load(model, request, error);
    if (status == TB_OK) status = tbp_describe(&model->plan, model->entries->planned, description, error);
    description->runs_on = model->runs_on;
    if (status == TB_OK)
        *opaque = model->entries;
    else
        close_model(model->entries);
    return status;
}

static tb_status find_entry(void *opaque, const char *name, void **found, tb_backend_description *description,
                            tb_error *error) {
    tbd_model *model = ((tbd_entry *)opaque)->model;
    *found = NULL;
    for (int i = 1; i < TBD_ENTRY_COUNT; i++) {
        tbd_entry *entry = &model->entries[i];
        if (!entry->planned || strcmp(name, ENTRY_NAMES[i]) != 0) continue;
        *found = entry;
        return tbp_describe(&model->plan, entry->planned, description, error);
    }
    return TB_OK;
}

static tb_status select_outputs(void *opaque, const size_t *indices, size_t count, tb_error *error) {
    tbd_entry *entry = opaque;
    return tbp_select(&entry->model->plan, entry->planned, indices, count, &entry->selection, error);
}

static bool is_device_memory(void *opaque, const void *address) {
    const tbd_model *model = ((tbd_entry *)opaque)->model;
    return model->driver->residence_of(model->session, address) >= TBD_ON_DEVICE;
}

const tb_backend *tb_backend_entry(void) {
    static const tb_backend backend = {
        .abi = TB_BACKEND_ABI,
        .version = version,
        .open = open_model,
        .select_outputs = select_outputs,
        .run = tbd_run_call,
        .close = close_model,
        .obeys = TB_OBEYS_DEVICE | TB_OBEYS_SEED,
        .entry = find_entry,
        .is_device_memory = is_device_memory,
        .commit = tbd_commit,
        .store = tbd_store,
    };
    return &backend;
}
