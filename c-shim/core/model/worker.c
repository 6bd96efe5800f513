#include "model/worker.h"

#include "call/job.h"

#include <string.h>

void *tb_allocate_zeroed(size_t count, size_t size) {
    const size_t bytes = (count * size / TB_ALIGNMENT + 1) * TB_ALIGNMENT;
    void *memory = tb_alloc(bytes);
    return memory ? memset(memory, 0, bytes) : NULL;
}

/* A job has a slot for each port, and three for its block. */
static size_t most_slots(const tb_loaded *model) {
    size_t ports = 0;
    for (int entry = 0; entry < TB_ENTRY_COUNT; entry++)
        if (model->entries[entry].port_count > ports) ports = model->entries[entry].port_count;
    return ports + 3;
}

tb_status tb_worker_create(const tb_loaded *model, tb_worker **created) {
    const size_t inputs = model->inputs.count, outputs = model->outputs.count;
    tb_worker *worker = tb_allocate_zeroed(1, sizeof *worker);
    if (!worker) return TB_OUT_OF_MEMORY();
    worker->inputs = tb_allocate_zeroed(inputs + outputs, sizeof *worker->inputs);
    worker->call.inputs = tb_allocate_zeroed(inputs, sizeof *worker->call.inputs);
    worker->call.outputs = tb_allocate_zeroed(outputs, sizeof *worker->call.outputs);
    worker->recorded = tb_allocate_zeroed(tb_variable_count(model), sizeof *worker->recorded);
    if (!worker->inputs || !worker->recorded || !worker->call.inputs || !worker->call.outputs ||
        tb_arena_init(&worker->arena, most_slots(model))) {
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
    for (int entry = 0; entry < TB_ENTRY_COUNT; entry++) tb_job_free(worker->jobs[entry]);
    tb_free(worker->recorded);
    tb_arena_free(&worker->arena);
    tb_free(worker->inputs);
    tb_free(worker->call.inputs);
    tb_free(worker->call.outputs);
    tb_free(worker);
}

void tb_forget_calls(tb_loaded *model) {
    for (uint32_t i = 0; i < tb_thread_count(); i++) {
        tb_worker *worker = atomic_load(&model->workers[i]);
        if (worker) worker->repeatable = false;
        for (int entry = 0; worker && entry < TB_ENTRY_COUNT; entry++)
            if (worker->jobs[entry]) worker->jobs[entry]->repeatable = false;
    }
}

void tb_worker_add_stats(tb_worker *worker, tb_stats *stats) {
    if (!worker) return;
    stats->calls += atomic_load(&worker->calls);
    stats->bytes_borrowed += atomic_load(&worker->borrowed);
    stats->bytes_copied_in += atomic_load(&worker->copied_in);
    stats->bytes_copied_out += atomic_load(&worker->copied_out);
    stats->rows_skipped += atomic_load(&worker->skipped);
    stats->rows_rejected += atomic_load(&worker->rejected);
    stats->arena_bytes += atomic_load(&worker->scratch_bytes);
}
