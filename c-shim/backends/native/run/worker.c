#include "../model.h"

#include <stdlib.h>
#include <string.h>

/* A block should stay in the first cache along with the weights, or else its intermediates in the second. */
#define FIRST_CACHE_BYTES (28 << 10)
#define SECOND_CACHE_BYTES (768 << 10)
/* A multiple of every tile's height. */
#define TILE_ROWS 24
/* The same where rows lie along the lanes. */
#define LANE_ROWS 48
#define LOOP_ARENA_BYTES (8 << 20)

tbn_worker *tbn_create_worker(const tbn_program *program) {
    const tbp_entry *entry = program->entry;
    tbn_worker *worker = calloc(1, sizeof *worker);
    if (!worker) return NULL;
    void **all = &worker->allocations;
    worker->program = program;
    worker->chunk_bytes = (int64_t)program->most_chunks * TBN_CHUNK_BYTES;
    /* What a call writes has cache lines of its own, as other threads' workers may lie next to it. */
    bool is_complete =
        (worker->extents = tbp_allocate_aligned(all, (entry->extent_count + 8) * sizeof(int64_t))) &&
        (worker->ports = tbp_allocate_aligned(all, (entry->port_count + 8) * sizeof(char *))) &&
        (worker->bases = tbp_allocate_aligned(all, ((size_t)entry->storage_count + 9) * sizeof(char *))) &&
        (worker->slabs = tbp_allocate(all, entry->port_count, sizeof(tbp_slabs))) &&
        (worker->context.chunks = tbp_allocate_aligned(all, (size_t)worker->chunk_bytes)) &&
        (worker->context.values = tbp_allocate_aligned(all, ((size_t)program->most_terms + 2) * sizeof(tbn_tile)));
    for (tbn_pass pass = TBN_MAIN; pass <= (program->passes->can_fail ? TBN_TRIAL : TBN_MAIN); pass++) {
        is_complete = is_complete && tbn_create_binding(worker, &worker->whole_block[pass], pass) &&
                      tbn_create_binding(worker, &worker->last_block[pass], pass);
    }
    if (!is_complete) {
        tbn_free_worker(NULL, worker);
        return NULL;
    }
    for (uint32_t i = 0; i < entry->storage_count; i++) {
        const tbp_storage *storage = &entry->storages[i];
        if (storage->place == TBP_CONSTANT) worker->bases[i] = program->model->weights.decoded[storage->constant];
    }
    return worker;
}

void tbn_free_worker(void *program, void *opaque) {
    (void)program;
    tbn_worker *worker = opaque;
    if (!worker) return;
    tbp_free_all(worker->arena.allocation);
    tbp_free_all(worker->workspace.allocation);
    tbp_free_all(worker->staging.allocation);
    tbp_free_all(worker->held.allocation);
    tbp_free_all(worker->allocations);
    free(worker);
}

bool tbn_reserve_workspace(tbn_worker *worker, int64_t bytes) {
    const bool fits = tbp_grow(&worker->workspace, bytes);
    worker->context.workspace = worker->workspace.data;
    return fits;
}

static tb_status bind_and_reserve(tbn_worker *worker, tbn_binding *binding, int64_t rows, tb_error *error) {
    TB_TRY(tbn_bind(worker, binding, rows, error));
    const bool fits = tbp_grow(&worker->arena, binding->layout.arena_bytes);
    worker->bases[worker->program->entry->storage_count] = worker->arena.data;
    if (fits && tbn_reserve_workspace(worker, binding->workspace_bytes)) return TB_OK;
    binding->rows = -1;
    return tb_out_of_memory(error);
}

static int64_t choose_block_rows(const tbn_worker *worker, const tbp_layout *one_row) {
    if (worker->pitch) return worker->pitch < 2 * LANE_ROWS ? worker->pitch : LANE_ROWS;
    const tbn_program *program = worker->program;
    const tbp_entry *entry = program->entry;
    int64_t row_bytes = one_row->arena_bytes + 1;
    for (uint32_t i = entry->port_count - entry->sum_count; i < entry->port_count; i++)
        row_bytes -= one_row->ends[i] - one_row->offsets[i];
    int64_t rows = (FIRST_CACHE_BYTES - program->packed_bytes) / row_bytes;
    if (rows < TILE_ROWS) rows = SECOND_CACHE_BYTES / row_bytes;
    /* An iteration touches little of the arena, and reads all its weights however few the rows are. */
    for (uint32_t i = 0; i < entry->step_count && rows < TILE_ROWS; i++) {
        if (entry->steps[i].kind == TBP_PRODUCT && entry->steps[i].loop_depth > 0)
            rows = tbn_max(rows, tbn_min(TILE_ROWS, LOOP_ARENA_BYTES / row_bytes));
    }
    return rows >= TILE_ROWS ? tbn_min(rows - rows % TILE_ROWS, TBN_ROWS_PER_JOB) : tbn_max(rows, 1);
}

static tb_status size_blocks(tbn_worker *worker, tb_error *error) {
    const tbn_program *program = worker->program;
    const tbp_entry *entry = program->entry;
    for (tbn_pass pass = TBN_MAIN; pass < TBN_PASS_COUNT; pass++)
        worker->whole_block[pass].rows = worker->last_block[pass].rows = -1;
    TB_TRY(bind_and_reserve(worker, worker->last_block, 1, error));
    const tbp_layout *one_row = &worker->last_block->layout;
    const int64_t rows = entry->row_size == TBP_NONE ? 1 : choose_block_rows(worker, one_row);
    int64_t staged_bytes = 0;
    for (uint32_t i = 0; i < entry->port_count; i++) {
        tbp_slabs *slabs = &worker->slabs[i];
        *slabs = program->passes->is_borrowed[i] ? tbp_slabs_of(&entry->storages[i], one_row->sizes) : (tbp_slabs){0};
        if (slabs->count == 0) slabs->row_bytes = 0;
        if (worker->pitch && slabs->row_bytes) slabs->row_bytes = tb_dtype_size(entry->storages[i].dtype);
        if (slabs->count > 1) staged_bytes += tbp_aligned(slabs->count * slabs->row_bytes) * rows;
    }
    if (staged_bytes > 0 && !tbp_grow(&worker->staging, staged_bytes)) return tb_out_of_memory(error);
    TB_TRY(bind_and_reserve(worker, worker->whole_block, rows, error));
    if (program->passes->can_fail && (entry->row_size != TBP_NONE || program->writes_before_failing))
        TB_TRY(bind_and_reserve(worker, &worker->whole_block[TBN_TRIAL], rows, error));
    worker->block_rows = rows;
    return TB_OK;
}

static tb_status size_blocks_with_pitch(tbn_worker *worker, int64_t pitch, tb_error *error) {
    const int64_t own = worker->pitch;
    worker->pitch = pitch;
    const tb_status status = size_blocks(worker, error);
    worker->pitch = own, worker->block_rows = 0;
    return status;
}

tb_status tbn_size_blocks(tbn_worker *worker, tb_error *error) {
    /* The first call finds room for later ones: with no pitch, and with the one whose block is largest. */
    if (worker->program->suits_lanes && !worker->arena.data) {
        TB_TRY(size_blocks_with_pitch(worker, 0, error));
        TB_TRY(size_blocks_with_pitch(worker, 2 * LANE_ROWS - 1, error));
    }
    worker->block_rows = 0;
    return size_blocks(worker, error);
}

/* Copies a block's rows of the inputs that have several slabs to the staging memory, or those of the outputs back. */
static void copy_slabs(tbn_worker *worker, tbn_pass pass, int64_t row, int64_t rows, tbp_place copied) {
    const tbp_entry *entry = worker->program->entry;
    char *slot = worker->staging.data;
    for (uint32_t i = 0; i < entry->port_count; i++) {
        const tbp_slabs slabs = worker->slabs[i];
        const int64_t bytes = rows * slabs.row_bytes;
        if (slabs.count < 2 || !worker->program->passes[pass].is_borrowed[i]) continue;
        for (int64_t slab = 0; slab < slabs.count && entry->storages[i].place == copied; slab++) {
            char *own = slot + slab * bytes, *given = worker->ports[i] + (slab * worker->rows + row) * slabs.row_bytes;
            memcpy(copied == TBP_INPUT ? own : given, copied == TBP_INPUT ? given : own, (size_t)bytes);
        }
        worker->bases[i] = slot;
        slot += tbp_aligned(slabs.count * bytes);
    }
}

/* Each stage is bound once the one before it has given its extent. The binding is left with the cost of them all. */
static tb_status run_stages(tbn_worker *worker, tbn_binding *binding, tb_error *error) {
    const tbp_entry *entry = worker->program->entry;
    for (double cost = 0;; tbp_end_stage(entry, worker->context.count, worker->extents, &binding->layout)) {
        TB_TRY(bind_and_reserve(worker, binding, 1, error));
        cost = binding->cost += binding->layout.stage > 0 ? cost : 0;
        TB_TRY(tbn_run_tasks(binding->first, &worker->context));
        if (binding->layout.stage == entry->last_stage) return TB_OK;
    }
}

tb_status tbn_run_rows(tbn_worker *worker, tbn_pass pass, int64_t first, int64_t count, tb_error *error) {
    const tbp_entry *entry = worker->program->entry;
    const uint32_t port_count = entry->input_count + entry->output_count;
    worker->context.error = error;
    for (int64_t row = first, rows; row < first + count; row += rows) {
        rows = tbn_min(worker->block_rows, first + count - row);
        tbn_binding *binding = tbn_binding_for(worker, pass, rows);
        if (binding->rows != rows) TB_TRY(bind_and_reserve(worker, binding, rows, error));
        for (uint32_t i = 0; i < port_count; i++)
            if (worker->ports[i]) worker->bases[i] = worker->ports[i] + row * worker->slabs[i].row_bytes;
        worker->context.place.first_row = row;
        if (entry->last_stage > 0) {
            const tb_status status = run_stages(worker, binding, error);
            tbp_end_stages(entry, status, &binding->layout);
            return status;
        }
        const bool is_split = worker->staging.data && rows < worker->rows;
        if (is_split) copy_slabs(worker, pass, row, rows, TBP_INPUT);
        TB_TRY(tbn_run_tasks(binding->first, &worker->context));
        if (is_split) copy_slabs(worker, pass, row, rows, TBP_OUTPUT);
    }
    return TB_OK;
}
