#include "worker.h"

#include <string.h>

/* Whole cache lines, so that no two threads write to one. */
static void *allocate_zeroed(size_t count, size_t size) {
    const size_t bytes = (count * size / TB_ALIGNMENT + 1) * TB_ALIGNMENT;
    void *memory = tb_alloc(bytes);
    return memory ? memset(memory, 0, bytes) : NULL;
}

tb_status tb_worker_create(const tb_loaded *model, tb_worker **created) {
    const size_t inputs = model->inputs.count, outputs = model->outputs.count;
    tb_worker *worker = allocate_zeroed(1, sizeof *worker);
    if (!worker) return TB_OUT_OF_MEMORY();
    worker->inputs = allocate_zeroed(inputs + outputs, sizeof *worker->inputs);
    worker->call.inputs = allocate_zeroed(inputs, sizeof *worker->call.inputs);
    worker->call.outputs = allocate_zeroed(outputs, sizeof *worker->call.outputs);
    if (!worker->inputs || !worker->call.inputs || !worker->call.outputs ||
        tb_arena_init(&worker->arena, inputs + outputs)) {
        tb_worker_free(model, worker);
        return TB_OUT_OF_MEMORY();
    }
    worker->outputs = worker->inputs + inputs;
    *created = worker;
    return TB_OK;
}

void tb_worker_free(const tb_loaded *model, tb_worker *worker) {
    if (!worker) return;
    if (worker->call.worker) model->backend->free_worker(model->instance, worker->call.worker);
    tb_arena_free(&worker->arena);
    tb_free(worker->inputs);
    tb_free(worker->call.inputs);
    tb_free(worker->call.outputs);
    tb_free(worker);
}

void tb_worker_add_stats(tb_worker *worker, tb_stats *stats) {
    if (!worker) return;
    stats->calls += atomic_load(&worker->calls);
    stats->bytes_borrowed += atomic_load(&worker->borrowed);
    stats->bytes_copied_in += atomic_load(&worker->copied_in);
    stats->bytes_copied_out += atomic_load(&worker->copied_out);
    stats->arena_bytes += atomic_load(&worker->scratch_bytes);
}
