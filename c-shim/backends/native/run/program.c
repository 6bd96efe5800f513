#include "../model.h"
#include "../steps/lookup.h"
#include "../steps/product.h"
#include "lanes.h"

#include <string.h>

static const tbn_kind *kind_of(const tbp_step *planned, const tbn_preparation *with) {
    static const tbn_kind *const kinds[TBP_STEP_KIND_COUNT] = {[TBP_MAP] = &tbn_map,
                                                               [TBP_REDUCE] = &tbn_reduce,
                                                               [TBP_PRODUCT] = &tbn_product,
                                                               [TBP_GATHER] = &tbn_gather,
                                                               [TBP_SCATTER] = &tbn_scatter,
                                                               [TBP_IOTA] = &tbn_iota,
                                                               [TBP_SORT] = &tbn_sort,
                                                               [TBP_RANDOM] = &tbn_random,
                                                               [TBP_TREES] = &tbn_trees,
                                                               [TBP_LOOP] = &tbn_loop,
                                                               [TBP_SET_EXTENT] = &tbn_set_extent,
                                                               [TBP_FOURIER] = &tbn_fourier,
                                                               [TBP_ATTENTION] = &tbn_attention};
    return tbn_suits_winograd(with->plan, with->entry, planned) ? &tbn_winograd : kinds[planned->kind];
}

static bool prepare_step(tbn_step *step, tbn_preparation *with) {
    const tbp_step *planned = step->planned;
    const tbn_kind *kind = step->kind = kind_of(planned, with);
    step->checks_indices = tbp_is_lookup(planned) && planned->can_fail && planned->lookup.indexing != TBP_LENIENT;
    if (kind->prepare && !kind->prepare(step, with)) return false;
    for (uint32_t i = tbp_first_input(planned); i < planned->view_count; i++) {
        const tbp_storage *storage = &with->entry->storages[planned->views[i].storage];
        const bool is_read = storage->place == TBP_CONSTANT && !(step->unread_views >> i & 1);
        if (is_read && !tbn_keep_constant(with->weights, storage->constant)) return false;
    }
    return true;
}

/* Indices are checked before their step writes, but a map divides as it goes. */
static bool writes_before_failing(const tbp_selection *selection) {
    const tbp_entry *entry = selection->entry;
    bool has_written = false;
    for (const tbp_step *step = entry->steps; step < entry->steps + entry->step_count; step++) {
        if (!selection->is_needed[step - entry->steps] || step->kind == TBP_LOOP) continue;
        const bool writes = entry->storages[step->views->storage].place == TBP_OUTPUT;
        if (step->can_fail && (has_written || step->loop_depth > 0 || (writes && step->kind == TBP_MAP))) return true;
        has_written |= writes;
    }
    return false;
}

static bool select_trial(tbn_program *program, void **allocations) {
    const tbp_entry *entry = program->entry;
    tbp_selection *trial = &program->passes[TBN_TRIAL];
    bool *is_read = tbp_allocate(allocations, entry->storage_count, sizeof(bool));
    *trial = (tbp_selection){.entry = entry,
                             .is_borrowed = tbp_allocate(allocations, entry->port_count, sizeof(bool)),
                             .is_needed = tbp_allocate(allocations, entry->step_count, sizeof(bool))};
    program->is_only_checked = tbp_allocate(allocations, entry->step_count, sizeof(bool));
    if (!is_read || !trial->is_borrowed || !trial->is_needed || !program->is_only_checked) return false;
    memset(trial->is_borrowed, true, entry->input_count);
    for (const tbn_step *step = program->steps; step < program->steps + entry->step_count; step++) {
        if (step->checks_indices) is_read[step->planned->views[TBN_INDICES].storage] = true;
        const bool has_condition = step->planned->kind == TBP_LOOP && step->planned->view_count > 0;
        const bool divides = step->planned->kind == TBP_MAP && step->planned->can_fail;
        if (divides || has_condition) is_read[step->planned->views->storage] = true;
    }
    tbp_mark_needed(entry, is_read, trial->is_needed);
    for (uint32_t i = 0; i < entry->step_count; i++) {
        program->is_only_checked[i] = program->steps[i].checks_indices && !trial->is_needed[i];
        trial->is_needed[i] |= program->is_only_checked[i];
    }
    tbp_mark_needed(entry, is_read, trial->is_needed); /* for the loops around the checks */
    for (uint32_t i = 0; i < entry->step_count; i++) trial->is_needed[i] &= program->passes[TBN_MAIN].is_needed[i];
    return true;
}

tb_status tbn_prepare_program(void *opaque, const size_t *indices, size_t count, tb_error *error) {
    tbn_program *program = opaque;
    tbn_model *model = program->model;
    const tbp_entry *entry = program->entry;
    tbn_preparation with = {
        .plan = &model->plan, .entry = entry, .weights = &model->weights, .allocations = &model->plan.allocations};
    TB_TRY(tbp_select(&model->plan, entry, indices, count, &program->passes[TBN_MAIN], error));
    if (!(program->steps = tbp_allocate(with.allocations, entry->step_count, sizeof(tbn_step))))
        return tb_out_of_memory(error);
    for (uint32_t i = 0; i < entry->step_count; i++) {
        tbn_step *step = &program->steps[i];
        step->planned = &entry->steps[i];
        step->kernels = tbn_kernels_for(model->set, step->planned->dtype);
        if (step->planned->kind == TBP_PRODUCT && step->planned->product.rounds_to_bfloat16)
            step->pairs = model->set->bfloat16;
        if (program->passes[TBN_MAIN].is_needed[i] && !prepare_step(step, &with)) return tb_out_of_memory(error);
    }
    program->most_terms = with.most_terms;
    program->most_chunks = with.most_chunks;
    program->packed_bytes = with.packed_bytes;
    program->writes_before_failing = writes_before_failing(program->passes);
    program->is_plain = !program->passes->can_fail && !entry->is_stochastic && entry->sum_count == 0 && !model->pool;
    if (!tbn_weigh_lanes(program)) return tb_out_of_memory(error);
    for (const tbp_storage *port = entry->storages; port < entry->storages + entry->port_count; port++)
        program->is_plain &= port->row_axis == 0 || port->row_axis == TBP_NONE;
    return !program->passes->can_fail || select_trial(program, with.allocations) ? TB_OK : tb_out_of_memory(error);
}
