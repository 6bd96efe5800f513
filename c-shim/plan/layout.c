/* From the values of the extents to those of the sizes, and to a place in the arena for each storage. */
#include "reader.h"

bool tbp_create_layout(const tbp_entry *entry, void **allocations, tbp_layout *layout) {
    layout->sizes = tbp_allocate(allocations, entry->size_count + 3 * (size_t)entry->storage_count, sizeof(int64_t));
    if (!layout->sizes) return false;
    memcpy(layout->sizes, entry->fixed, entry->size_count * sizeof(int64_t));
    layout->offsets = layout->sizes + entry->size_count;
    layout->ends = layout->offsets + entry->storage_count;
    layout->rooms = layout->ends + entry->storage_count;
    layout->stage = 0;
    return true;
}

static tb_status refuse_extents(const tbp_entry *entry, const int64_t *extents, const char *cause, tb_error *error) {
    char listed[512] = "";
    for (uint32_t i = 0; i < entry->size_count; i++) {
        const tbp_size *size = &entry->sizes[i];
        if (size->kind != TBP_EXTENT || i == entry->row_size || size->stage > 0) continue;
        const size_t used = strlen(listed);
        snprintf(listed + used, sizeof listed - used, "%s%s = %lld", used ? ", " : "", size->name,
                 (long long)extents[size->left]);
    }
    /* With no extent to blame, the fault is the file's own. */
    if (!*listed) return tbp_damaged(error, cause);
    return tb_fail(error, TB_ERROR_SHAPE,
                   "the model cannot take inputs with %s: %s. Pass arrays of a size that it was built for.", listed,
                   cause);
}

static const char *evaluate_sizes(const tbp_entry *entry, const int64_t *extents, int64_t rows, tbp_layout *layout) {
    int64_t *sizes = layout->sizes;
    for (uint32_t i = 0; i < entry->size_count; i++) {
        const tbp_size *size = &entry->sizes[i];
        if (size->stage > layout->stage)
            sizes[i] = 0;
        else if (size->stage > 0 && size->kind == TBP_EXTENT && extents[size->left] < 0)
            return "it computed a negative extent from them";
        else if (size->kind == TBP_EXTENT)
            sizes[i] = i == entry->row_size ? rows : extents[size->left];
        else if (!size->is_fixed && !tbp_evaluate(size, sizes, &sizes[i]))
            return "a size is undefined";
    }
    for (uint32_t i = 0; i < entry->check_count; i++) {
        if (sizes[entry->checks[i].size] != 0) return entry->checks[i].message;
    }
    return NULL;
}

static const char *place_storages(const tbp_selection *selection, tbp_layout *layout, bool *has_grown) {
    const tbp_entry *entry = selection->entry;
    layout->arena_bytes = 0;
    memset(layout->ends, 0, entry->port_count * sizeof *layout->ends);
    /* The ports come last, so that sums and unwanted outputs go on top. */
    for (uint32_t k = 0; k < entry->storage_count; k++) {
        const uint32_t i = (k + entry->port_count) % entry->storage_count;
        const tbp_storage *storage = &entry->storages[i];
        const bool is_port = i < entry->port_count;
        int64_t length = tbp_count_elements(&storage->length, 1, layout->sizes);
        if (length < 0) return "a tensor would have a negative size, or be too large";
        if (is_port && length != tbp_count_elements(storage->shape, storage->rank, layout->sizes))
            return "an input or output would have an impossible shape";
        if (!tbp_is_in_arena(selection, i)) continue;
        if (entry->sizes[storage->length].stage > 0) {
            *has_grown |= length > layout->rooms[i];
            if (length > layout->rooms[i]) layout->rooms[i] = length + length / 2;
            length = layout->rooms[i];
        }
        int64_t offset = is_port ? layout->arena_bytes : 0;
        for (const uint32_t *below = storage->below; !is_port && below < storage->below + storage->below_count;
             below++) {
            if (layout->ends[*below] > offset) offset = layout->ends[*below];
        }
        const int64_t end = offset + tbp_aligned(length * tb_dtype_size(storage->dtype));
        if (end > 8 * TBP_MAX_ELEMENTS) return "the intermediate results would be too large";
        layout->offsets[i] = offset;
        layout->ends[i] = end;
        if (end > layout->arena_bytes) layout->arena_bytes = end;
    }
    return NULL;
}

tb_status tbp_lay_out(const tbp_selection *selection, const int64_t *extents, int64_t rows, tbp_layout *layout,
                      tb_error *error) {
    const tbp_entry *entry = selection->entry;
    bool has_grown = false;
    const char *cause = evaluate_sizes(entry, extents, rows, layout);
    if (!cause) cause = place_storages(selection, layout, &has_grown);
    if (!cause && has_grown) {
        layout->stage = 0;
        return tbp_lay_out(selection, extents, rows, layout, error);
    }
    for (uint32_t i = entry->stage_starts[layout->stage]; i < entry->stage_starts[layout->stage + 1] && !cause; i++) {
        if (selection->is_needed[i]) cause = tbp_prove_step(entry, &entry->steps[i], layout->sizes);
    }
    if (cause && layout->stage > 0) return tb_fail(error, TB_ERROR_VALUE, "the model refuses these inputs: %s", cause);
    return cause ? refuse_extents(entry, extents, cause, error) : TB_OK;
}

void tbp_end_stage(const tbp_entry *entry, int64_t count, int64_t *extents, tbp_layout *layout) {
    const tbp_step *last = &entry->steps[entry->stage_starts[++layout->stage] - 1];
    extents[entry->sizes[last->extent.size].left] = count;
}

void tbp_end_stages(const tbp_entry *entry, tb_status status, tbp_layout *layout) {
    layout->stage = 0;
    if (status != TB_OK) memset(layout->rooms, 0, entry->storage_count * sizeof *layout->rooms);
}
