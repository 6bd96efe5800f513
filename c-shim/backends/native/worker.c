#include "worker.h"

#include <stdlib.h>

/* A block should stay in the first cache along with the weights, or else its intermediates in the second. */
#define FIRST_CACHE_BYTES (28 << 10)
#define SECOND_CACHE_BYTES (768 << 10)
/* A multiple of every tile's height. */
#define TILE_ROWS 24

tbn_worker *tbn_create_worker(const tbn_program *program) {
    const tbn_plan *plan = &program->plan;
    tbn_worker *worker = calloc(1, sizeof *worker);
    if (!worker) return NULL;
    void **all = &worker->allocations;
    worker->program = program;
    worker->scratch_bytes = (int64_t)plan->most_chunks * TBN_CHUNK_BYTES;
    /* What a call writes has cache lines of its own, as other threads' workers may lie next to it. */
    const bool is_complete =
        (worker->extents = tbn_allocate_aligned(all, (plan->extent_count + 8) * sizeof(int64_t))) &&
        (worker->ports = tbn_allocate_aligned(all, (plan->port_count + 8) * sizeof(char *))) &&
        (worker->bases = tbn_allocate_aligned(all, ((size_t)plan->storage_count + 9) * sizeof(char *))) &&
        (worker->row_bytes = tbn_allocate(all, plan->port_count, sizeof(int64_t))) &&
        (worker->scratch.chunks = tbn_allocate_aligned(all, (size_t)worker->scratch_bytes)) &&
        (worker->scratch.sources = tbn_allocate(all, plan->most_terms, sizeof(tbn_source))) &&
        tbn_create_binding(worker, &worker->whole_block) && tbn_create_binding(worker, &worker->last_block);
    if (!is_complete) {
        tbn_free_worker(worker);
        return NULL;
    }
    for (uint32_t i = 0; i < plan->storage_count; i++) worker->bases[i] = (char *)plan->storages[i].data;
    return worker;
}

void tbn_free_worker(tbn_worker *worker) {
    if (!worker) return;
    tbn_free_all(worker->arena_allocation);
    tbn_free_all(worker->allocations);
    free(worker);
}

/* The arena only grows, so a binding that fitted it once always will. */
static tb_status bind_and_reserve(tbn_worker *worker, tbn_binding *binding, int64_t rows, tb_error *error) {
    const tb_status status = tbn_bind(worker, binding, rows, error);
    char **arena = &worker->bases[worker->program->plan.storage_count];
    if (status != TB_OK || (*arena && binding->arena_bytes <= worker->arena_bytes)) return status;
    void *allocation = NULL;
    char *larger = tbn_allocate_aligned(&allocation, (size_t)binding->arena_bytes);
    if (!larger) {
        binding->rows = -1;
        return tbn_out_of_memory(error);
    }
    tbn_free_all(worker->arena_allocation);
    worker->arena_allocation = allocation;
    worker->arena_bytes = binding->arena_bytes;
    *arena = larger;
    return TB_OK;
}

static int64_t choose_block_rows(const tbn_plan *plan, int64_t row_bytes) {
    int64_t rows = (FIRST_CACHE_BYTES - plan->packed_bytes) / row_bytes;
    if (rows < TILE_ROWS) rows = SECOND_CACHE_BYTES / row_bytes;
    return rows >= TILE_ROWS ? tbn_least(rows - rows % TILE_ROWS, TBN_ROWS_PER_JOB) : rows > 0 ? rows : 1;
}

tb_status tbn_plan_blocks(tbn_worker *worker, tb_error *error) {
    const tbn_plan *plan = &worker->program->plan;
    worker->whole_block.rows = -1;
    tb_status status = bind_and_reserve(worker, &worker->last_block, 1, error);
    if (status != TB_OK) return status;
    int64_t rows = 1;
    if (plan->row_size != TBN_NONE) {
        for (uint32_t i = 0; i < plan->port_count; i++) {
            const tbn_storage *port = &plan->storages[i];
            const bool has_rows = worker->program->is_borrowed[i] && port->rank > 0 && port->shape[0] == plan->row_size;
            worker->row_bytes[i] = has_rows ? worker->last_block.sizes[port->length] * tb_dtype_size(port->dtype) : 0;
        }
        rows = choose_block_rows(plan, worker->last_block.arena_bytes + 1);
    }
    status = bind_and_reserve(worker, &worker->whole_block, rows, error);
    if (status == TB_OK) worker->block_rows = rows;
    return status;
}

tb_status tbn_run_rows(tbn_worker *worker, int64_t first, int64_t count, tb_error *error) {
    const uint32_t port_count = worker->program->plan.port_count;
    for (int64_t row = first, rows; row < first + count; row += rows) {
        rows = tbn_least(worker->block_rows, first + count - row);
        tbn_binding *binding = rows == worker->block_rows ? &worker->whole_block : &worker->last_block;
        tb_status status = binding->rows == rows ? TB_OK : bind_and_reserve(worker, binding, rows, error);
        for (uint32_t i = 0; i < port_count; i++) worker->bases[i] = worker->ports[i] + row * worker->row_bytes[i];
        const tbn_task *task = binding->tasks, *end = task + binding->task_count;
        for (; task < end && status == TB_OK; task++) status = task->run(task, &worker->scratch, error);
        if (status != TB_OK) return status;
    }
    return TB_OK;
}
