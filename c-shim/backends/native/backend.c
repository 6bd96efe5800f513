/* The native engine's table of functions: loading, describing and closing a plan. */
#include "model.h"
#include "run/lanes.h"
#include "training.h"

#include <stdlib.h>
#include <string.h>

static tb_status version(const char **text, tb_error *error) {
    const tbn_instruction_set *set;
    TB_TRY(tbn_choose_instruction_set(&set, error));
    *text = set->name;
    return TB_OK;
}

static void close_model(void *opaque) {
    tbn_model *model = opaque;
    tbn_free_pool(model->pool);
    tbp_close(&model->plan);
    free(model);
}

static tb_status load(const tb_backend_request *request, tbn_model *model, tb_backend_description *description,
                      tb_error *error) {
    tbp_plan *plan = &model->plan;
    const tb_options *options = request->options;
    TB_TRY(tbp_open(request, plan, error));
    TB_TRY(tbn_choose_instruction_set(&model->set, error));
    model->predict = (tbn_program){.model = model, .entry = plan->entries};
    model->weights = (tbn_weights){.plan = plan, .ranks = model->ranks = request->ranks};
    model->weights.decoded = tbp_allocate(&plan->allocations, plan->constant_count, sizeof(char *));
    snprintf(model->runs_on, sizeof model->runs_on, "the native engine, with %s", model->set->name);
    description->runs_on = model->runs_on;
    if (!model->weights.decoded || !tbn_prepare_state(model) ||
        (options->threads > 1 && !(model->pool = tbn_create_pool(options->threads))))
        return tb_out_of_memory(error);
    return tbp_describe(plan, plan->entries, description, error);
}

static tb_status open_model(const tb_backend_request *request, void **opaque, tb_backend_description *description,
                            tb_error *error) {
    tbn_model *model = calloc(1, sizeof *model);
    if (!model) return tb_out_of_memory(error);
    const tb_status status = load(request, model, description, error);
    if (status == TB_OK)
        *opaque = model;
    else
        close_model(model);
    return status;
}

static tb_status find_entry(void *opaque, const char *name, void **found, tb_backend_description *description,
                            tb_error *error) {
    tbn_model *model = opaque;
    const tbp_entry *entry;
    *found = NULL;
    TB_TRY(tbp_read_entry(&model->plan, name, &entry, error));
    if (!entry) return TB_OK;
    tbn_program *program = tbp_allocate(&model->plan.allocations, 1, sizeof *program);
    if (!program) return tb_out_of_memory(error);
    *program = (tbn_program){.model = model, .entry = entry};
    if (entry->sum_count > 0 || strcmp(name, "backward") == 0) TB_TRY(tbn_prepare_training(model, error));
    TB_TRY(tbp_describe(&model->plan, entry, description, error));
    *found = program;
    return TB_OK;
}

const tb_backend *tb_native_backend(void) {
    static const tb_backend backend = {.abi = TB_BACKEND_ABI,
                                       .version = version,
                                       .open = open_model,
                                       .select_outputs = tbn_prepare_program,
                                       .run = tbn_run_call,
                                       .free_worker = tbn_free_worker,
                                       .close = close_model,
                                       .obeys = TB_OBEYS_SEED,
                                       .entry = find_entry,
                                       .training = &tbn_training_hooks,
                                       .commit = tbn_commit,
                                       .store = tbn_store,
                                       .choose_pitch = tbn_choose_pitch};
    return &backend;
}
