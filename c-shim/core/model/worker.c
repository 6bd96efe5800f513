#include "model/worker.h"

#include "model/violations.h"

#include <string.h>

void *tb_allocate_zeroed(size_t count, size_t size) {
    const size_t bytes = (count * size / TB_ALIGNMENT + 1) * TB_ALIGNMENT;
    void *memory = tb_alloc(bytes);
    return memory ? memset(memory, 0, bytes) : NULL;
}

tb_status tb_reserve(tb_scratch *scratch, tb_buffer *buffer, int64_t count, int64_t size) {
    int64_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes)) return TB_OUT_OF_MEMORY();
    if (buffer->data && bytes <= buffer->bytes) return TB_OK;
    tb_free(buffer->data);
    scratch->buffer_bytes -= buffer->bytes;
    buffer->data = tb_alloc((size_t)bytes);
    scratch->buffer_bytes += buffer->bytes = buffer->data ? bytes : 0;
    return buffer->data ? TB_OK : TB_OUT_OF_MEMORY();
}

void tb_worker_free(const tb_loaded *model, tb_worker *worker) {
    for (int entry = 0; worker && entry < TB_ENTRY_COUNT; entry++) {
        const tb_scratch *scratch = &worker->entries[entry];
        if (scratch->call.worker) model->backend->free_worker(model->entries[entry].instance, scratch->call.worker);
        for (size_t i = 0; i < scratch->buffer_count; i++) tb_free(scratch->buffers[i].data);
        tb_free(scratch->cursor);
    }
    if (worker) tb_free_tallies(worker->tallies);
    tb_free(worker);
}

void tb_forget_calls(tb_loaded *model) {
    for (uint32_t i = 0; i < tb_thread_count(); i++) {
        tb_worker *worker = atomic_load(&model->workers[i]);
        for (int entry = 0; worker && entry < TB_ENTRY_COUNT; entry++) worker->entries[entry].form = 0;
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
    for (int entry = 0; entry < TB_ENTRY_COUNT; entry++)
        stats->arena_bytes += atomic_load(&worker->entries[entry].bytes);
}
