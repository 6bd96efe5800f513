/* A model has two buffers on its device. One holds the constants. The other is the arena: the intermediates, as the
 * plan lays them out, and above them the inputs and outputs that are not lent. Fourier transforms have a third. */
#include "model.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MEBIBYTE ((int64_t)1 << 20)
/* Larger blocks gain nothing, and the simulation wants its share of the device. */
#define USUAL_BLOCK_BYTES (1024 * MEBIBYTE)
#define UPLOAD_BYTES (4 * MEBIBYTE)
#define LIMIT_SETTING "TENSORBRIDGE_DEVICE_ARENA_MIB"

static int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static double in_mebibytes(int64_t bytes) {
    return (double)bytes / MEBIBYTE;
}

tb_status tbd_read_memory_limit(tbd_model *model, tb_error *error) {
    const char *setting = getenv(LIMIT_SETTING);
    model->most_bytes = model->facts.largest_buffer;
    model->block_bytes = least(model->most_bytes, USUAL_BLOCK_BYTES);
    if (!setting || !*setting) return TB_OK;
    const size_t digits = strspn(setting, "0123456789");
    if (setting[digits] || digits > 9 || atoi(setting) == 0)
        return tb_fail(error, TB_ERROR_ARGUMENT, LIMIT_SETTING " is '%.100s'. Set it to a whole number of MiB, from 1.",
                       setting);
    model->block_bytes = model->most_bytes = least(model->most_bytes, atoi(setting) * MEBIBYTE);
    return TB_OK;
}

static tb_status upload_now(tbd_model *model, int64_t offset, const void *bytes, int64_t count, tb_error *error) {
    TB_TRY(model->driver->write(model->session, model->constants, offset, bytes, count, error));
    return model->driver->wait(model->session, error);
}

static tb_status upload_through(tbd_model *model, void *scratch, tb_error *error) {
    TB_TRY(upload_now(model, 0, &(tbd_fault){0}, sizeof(tbd_fault), error));
    for (uint32_t i = 0; i < model->plan.constant_count; i++) {
        const tbp_constant *constant = &model->plan.constants[i];
        const int64_t size = tb_dtype_size(constant->dtype);
        for (int64_t first = 0; first < constant->length; first += UPLOAD_BYTES / size) {
            const int64_t count = least(UPLOAD_BYTES / size, constant->length - first);
            tbp_decode(&model->plan, constant, first, count, scratch);
            TB_TRY(upload_now(model, model->constant_offsets[i] + first * size, scratch, count * size, error));
        }
    }
    return TB_OK;
}

tb_status tbd_upload_constants(tbd_model *model, tb_error *error) {
    tbp_plan *plan = &model->plan;
    if (!(model->constant_offsets = tbp_allocate(&plan->allocations, plan->constant_count, 2 * sizeof(int64_t))))
        return tb_out_of_memory(error);
    model->next_offsets = model->constant_offsets + plan->constant_count;
    int64_t bytes = tbp_aligned(sizeof(tbd_workspace));
    for (uint32_t i = 0; i < plan->constant_count; i++) {
        model->constant_offsets[i] = bytes;
        const int64_t own = tbp_aligned((int64_t)tbp_constant_bytes(&plan->constants[i]));
        model->next_offsets[i] = bytes + own;
        bytes += plan->constants[i].use == TBP_STATE ? 2 * own : own;
    }
    tb_status status = model->driver->allocate(model->session, bytes, &model->constants, error);
    if (status == TB_ERROR_MEMORY)
        return tb_fail(error, status,
                       "the weights need %.1f MiB on '%s', which has no room for them. Free some, or "
                       "use another device.",
                       in_mebibytes(bytes), model->name);
    TB_TRY(status);
    void *scratch = malloc(UPLOAD_BYTES);
    status = scratch ? upload_through(model, scratch, error) : tb_out_of_memory(error);
    free(scratch);
    return status;
}

tb_status tbd_commit(void *opaque, tb_error *error) {
    (void)error;
    const tbd_model *model = ((tbd_entry *)opaque)->model;
    const tbp_entry *predict = model->plan.entries;
    for (uint32_t port = predict->port_count - predict->sum_count; port < predict->port_count; port++) {
        const uint32_t i = predict->storages[port].constant;
        const int64_t present = model->constant_offsets[i];
        model->constant_offsets[i] = model->next_offsets[i];
        model->next_offsets[i] = present;
    }
    return TB_OK;
}

tb_status tbd_store(void *opaque, tb_error *error) {
    const tbd_model *model = ((tbd_entry *)opaque)->model;
    tb_status status = TB_OK;
    TB_TRY(model->driver->enter(model->session, error));
    for (uint32_t i = 0; i < model->plan.constant_count && status == TB_OK; i++) {
        const tbp_constant *constant = &model->plan.constants[i];
        if (constant->use == TBP_STATE && constant->length > 0)
            status = model->driver->read(model->session, model->constants, model->constant_offsets[i],
                                         model->plan.file + constant->at, (int64_t)tbp_constant_bytes(constant), error);
    }
    return tbd_leave(model, status, error);
}

static tb_status lay_out(tbd_entry *entry, int64_t rows, tb_error *error) {
    return tbp_lay_out(&entry->selection, entry->extents, entry->laid_out_rows = rows, &entry->layout, error);
}

int64_t tbd_port_bytes(const tbd_entry *entry, uint32_t port) {
    const tbp_storage *storage = &entry->planned->storages[port];
    return entry->layout.sizes[storage->length] * tb_dtype_size(storage->dtype);
}

int64_t tbd_id_bytes(const tbd_entry *entry) {
    const tbp_entry *planned = entry->planned;
    const bool has_ids = planned->is_stochastic && entry->draws.ids && planned->drawn_rows != TBP_NONE;
    return has_ids ? entry->layout.sizes[planned->drawn_rows] * (int64_t)sizeof(int64_t) : 0;
}

bool tbd_is_in_place(const tbd_entry *entry, uint32_t port) {
    return entry->is_lent[port] && (entry->laid_out_rows == entry->rows ||
                                    tbp_slabs_of(&entry->planned->storages[port], entry->layout.sizes).count <= 1);
}

static bool needs_slot(const tbd_entry *entry, uint32_t port) {
    return entry->selection.is_borrowed[port] && !tbd_is_in_place(entry, port);
}

/* Never 0, as even a kernel that reads nothing of a view is given a buffer for it. */
static int64_t needed_bytes(const tbd_entry *entry) {
    int64_t bytes = entry->layout.arena_bytes + tbp_aligned(tbd_id_bytes(entry));
    for (uint32_t port = 0; port < entry->planned->port_count; port++)
        if (needs_slot(entry, port)) bytes += tbp_aligned(tbd_port_bytes(entry, port));
    return bytes ? bytes : TB_ALIGNMENT;
}

/* The old buffer goes first, to make room: nothing in it outlives a block. */
static tb_status grow(tbd_model *model, tbd_buffer *buffer, int64_t *held, int64_t bytes, tb_error *error) {
    if (bytes <= *held) return TB_OK;
    TB_TRY(model->driver->wait(model->session, error));
    if (*buffer) model->driver->release(model->session, *buffer);
    *buffer = 0;
    *held = 0;
    TB_TRY(model->driver->allocate(model->session, bytes, buffer, error));
    *held = bytes;
    return TB_OK;
}

tb_status tbd_reserve_scratch(tbd_model *model, int64_t bytes, tb_error *error) {
    return grow(model, &model->scratch, &model->scratch_bytes, bytes, error);
}

static tb_status reserve(tbd_entry *entry, tb_error *error) {
    tbd_model *model = entry->model;
    const int64_t bytes = needed_bytes(entry);
    const tb_status status =
        bytes > model->most_bytes ? TB_ERROR_MEMORY : grow(model, &model->arena, &model->arena_bytes, bytes, error);
    if (status != TB_ERROR_MEMORY) return status;
    const bool has_rows = entry->planned->row_size != TBP_NONE, is_limited = bytes > entry->model->most_bytes;
    char room[128] = "which has no room for that now";
    if (is_limited)
        snprintf(room, sizeof room, "where %s is %.1f MiB",
                 entry->model->most_bytes < entry->model->facts.largest_buffer ? LIMIT_SETTING : "the largest buffer",
                 in_mebibytes(entry->model->most_bytes));
    return tb_fail(error, status,
                   "%s needs %.1f MiB (%" PRId64 " bytes) on '%s', %s. %sPass smaller inputs, or give it "
                   "more memory.",
                   has_rows ? "one row" : "the call", in_mebibytes(bytes), bytes, entry->model->name, room,
                   has_rows ? "" : "Its rows are not independent, so it cannot run in blocks. ");
}

tb_status tbd_choose_block(tbd_entry *entry, int64_t rows, int64_t *block_rows, tb_error *error) {
    tbd_model *model = entry->model;
    for (*block_rows = rows;; *block_rows = (*block_rows + 1) / 2) {
        TB_TRY(lay_out(entry, *block_rows, error));
        if (*block_rows <= 1) return reserve(entry, error);
        const int64_t bytes = needed_bytes(entry);
        if (bytes > model->block_bytes && bytes > model->arena_bytes) continue;
        const tb_status status = reserve(entry, error);
        if (status != TB_ERROR_MEMORY) return status;
        model->block_bytes = bytes - 1; /* so that the next call does not ask again */
    }
}

tb_status tbd_place_block(tbd_entry *entry, int64_t first_row, int64_t rows, tb_error *error) {
    const tbd_model *model = entry->model;
    TB_TRY(lay_out(entry, rows, error));
    TB_TRY(reserve(entry, error));
    entry->ids_at = entry->layout.arena_bytes;
    int64_t top = entry->ids_at + tbp_aligned(tbd_id_bytes(entry));
    for (uint32_t i = 0; i < entry->planned->storage_count; i++) {
        const tbp_storage *storage = &entry->planned->storages[i];
        if (storage->role == TBP_ROLE_STATE) {
            entry->places[i] = (tbd_place){model->constants, model->next_offsets[storage->constant]};
        } else if (tbp_is_in_arena(&entry->selection, i)) {
            entry->places[i] = (tbd_place){model->arena, entry->layout.offsets[i]};
        } else if (storage->place == TBP_CONSTANT) {
            entry->places[i] = (tbd_place){model->constants, model->constant_offsets[storage->constant]};
        } else if (tbd_is_in_place(entry, i)) {
            const int64_t skipped = first_row * tbp_slabs_of(storage, entry->layout.sizes).row_bytes;
            entry->places[i] = (tbd_place){(uintptr_t)(entry->arrays[i] + skipped), 0};
        } else {
            entry->places[i] = (tbd_place){model->arena, top};
            top += tbp_aligned(tbd_port_bytes(entry, i));
        }
    }
    return TB_OK;
}
