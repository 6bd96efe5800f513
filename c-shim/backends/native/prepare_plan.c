/* Readies a checked plan for this processor, and keeps what it needs of the file. */
#include "plan.h"

#include <stdlib.h>
#include <string.h>

/* A run that is shorter than this is better reduced across many outputs than along itself. */
#define SHORTEST_VECTOR_RUN 8

/* Gives each term a chunk of scratch memory, reusing those of terms that are no longer needed. */
static bool assign_chunks(tbn_plan *plan, tbn_step *step) {
    uint32_t *last_use = calloc(2 * (size_t)step->term_count, sizeof *last_use);
    if (!last_use) return false;
    uint32_t *unused = last_use + step->term_count, unused_count = 0, chunk_count = 0;
    tbn_term *terms = step->terms;
    for (uint32_t i = 0; i < step->term_count; i++) {
        /* Inputs keep their chunks, which may serve again for the next tile. */
        if (terms[i].kind == TBN_TERM_INPUT || terms[i].kind == TBN_TERM_SIZE) terms[i].chunk = chunk_count++;
        for (int k = 0; k < 3 && terms[i].kind == TBN_TERM_OPERATOR; k++) last_use[terms[i].operands[k]] = i;
    }
    for (uint32_t i = 0; i < step->term_count; i++) {
        if (terms[i].kind != TBN_TERM_OPERATOR) continue;
        for (int k = 0; k < 3; k++) {
            const uint32_t operand = terms[i].operands[k];
            if (terms[operand].kind != TBN_TERM_OPERATOR || last_use[operand] != i) continue;
            unused[unused_count++] = terms[operand].chunk;
            last_use[operand] = 0;
        }
        terms[i].chunk = unused_count > 0 ? unused[--unused_count] : chunk_count++;
    }
    free(last_use);
    if (chunk_count > plan->most_chunks) plan->most_chunks = chunk_count;
    if (step->term_count > plan->most_terms) plan->most_terms = step->term_count;
    return true;
}

/* The choice sets the order of a sum, so it may rest on fixed sizes only, and never on the batch. */
static bool reduces_along_runs(const tbn_plan *plan, const tbn_step *step) {
    const uint32_t last = step->views[1].rank - 1, length = step->views[1].shape[last];
    for (uint32_t i = 1; i < step->view_count; i++) {
        if (plan->fixed[step->views[i].strides[last]] != 1) return false;
    }
    return !plan->sizes[length].is_fixed || plan->fixed[length] >= SHORTEST_VECTOR_RUN;
}

static bool keep_constant(tbn_plan *plan, tbn_storage *storage) {
    if (storage->place != TBN_CONSTANT || storage->data) return true;
    const size_t bytes = (size_t)(plan->fixed[storage->length] * tb_dtype_size(storage->dtype));
    void *data = tbn_allocate_aligned(&plan->allocations, bytes);
    if (data) storage->data = memcpy(data, storage->file_bytes, bytes);
    return data;
}

tb_status tbn_prepare_plan(tbn_plan *plan, tb_error *error) {
    const tbn_instruction_set *set;
    tb_status status = tbn_choose_instruction_set(&set, error);
    for (tbn_step *step = plan->steps; step < plan->steps + plan->step_count && status == TB_OK; step++) {
        const int32_t dtype =
            step->kind == TBN_MAP ? (int32_t)step->option : plan->storages[step->views->storage].dtype;
        step->kernels = dtype == TB_FLOAT32 ? set->float32 : dtype == TB_FLOAT64 ? set->float64 : &tbn_int64_kernels;
        if (step->kind == TBN_MAP && !assign_chunks(plan, step)) return tbn_out_of_memory(error);
        if (step->kind == TBN_REDUCE) step->along_runs = reduces_along_runs(plan, step);
        if (step->kind == TBN_DENSE) {
            status = tbn_pack_weights(plan, step, error);
            step->view_count = 2; /* the weights and the bias are not read again */
        }
        for (uint32_t i = 1; i < step->view_count; i++) {
            if (!keep_constant(plan, &plan->storages[step->views[i].storage])) return tbn_out_of_memory(error);
        }
    }
    return status;
}
