/* Decides where rows along the lanes give the same bits sooner. */
#include "lanes.h"

#include "../steps/product.h"

/* Wider layers fill their own lanes, and can skip zeros. */
#define MOST_LAYER_BYTES (28 << 10)
/* A block has 48 rows or more, however large they are. */
#define MOST_ROW_BYTES (64 << 10)

/* A reduce would add in another order. */
static bool suits_lanes(const tbp_entry *entry, const tbn_step *step) {
    const tbp_step *planned = step->planned;
    uint32_t with_lanes = 0;
    for (uint32_t i = 0; i < planned->view_count; i++) {
        if (planned->views[i].rank == TBP_MAX_VIEW_RANK) return false;
        with_lanes |= (uint32_t)tbn_has_lanes(&entry->storages[planned->views[i].storage]) << i;
    }
    if (step->kind != &tbn_product) return step->kind == &tbn_map && with_lanes & 1;
    const tbn_pack *pack = ((const tbn_product_step *)step->prepared)->pack;
    const tbn_epilogue *epilogue = &((const tbn_product_step *)step->prepared)->epilogue;
    const uint32_t loaded = 1 | 1u << TBP_LEFT | 1u << epilogue->addend;
    return pack && pack->bytes <= MOST_LAYER_BYTES && !pack->strips.skips_zeros && step->kernels->multiply_lanes &&
           planned->product.batch_rank == 0 && !planned->product.rounds_to_bfloat16 &&
           (with_lanes & (loaded | 1u << epilogue->scale | 1u << epilogue->bias)) == loaded;
}

bool tbn_weigh_lanes(tbn_program *program) {
    const tbp_entry *entry = program->entry;
    const tbp_selection *selection = program->passes;
    bool suits = entry->row_size != TBP_NONE && entry->extent_count == 1 && !selection->can_fail && !entry->sum_count &&
                 program->packed_bytes > 0;
    for (uint32_t i = 0; i < entry->step_count && suits; i++)
        suits = !selection->is_needed[i] || suits_lanes(entry, &program->steps[i]);
    if (!suits) return true;
    tbp_layout one_row;
    if (!tbp_create_layout(entry, &program->model->plan.allocations, &one_row)) return false;
    program->suits_lanes =
        tbp_lay_out(selection, NULL, 1, &one_row, &(tb_error){0}) == TB_OK && one_row.arena_bytes <= MOST_ROW_BYTES;
    return true;
}

int64_t tbn_choose_pitch(const void *opaque, int64_t rows) {
    const tbn_program *program = opaque;
    const int64_t lanes = tbn_whole_vectors(program, rows), vector = tbn_whole_vectors(program, 1);
    /* One vector of rows is bound by its loads, and spare lanes cost as much as rows do. */
    if (!program->suits_lanes || lanes <= vector || lanes - rows > rows / 8) return 0;
    /* A large power of two would put all of a row in a few sets of the cache. */
    return lanes % 128 ? lanes : lanes + vector;
}
