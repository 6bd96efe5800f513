/* Parses an entry. Every index is checked as it is read; what the numbers mean together is checked afterwards. */
#include "reader.h"

static void read_sizes(tbp_reader *in, tbp_entry *entry) {
    entry->size_count = tbp_read_count(in, 8);
    /* One more, which is 0, follows the file's own. */
    entry->sizes = tbp_reserve(in, (size_t)entry->size_count + 1, sizeof(tbp_size));
    entry->fixed = tbp_reserve(in, (size_t)entry->size_count + 1, sizeof(int64_t));
    for (uint32_t i = 0; i < entry->size_count && !in->fault; i++) {
        tbp_size *size = &entry->sizes[i];
        size->kind = tbp_read_code(in, TBP_SIZE_KIND_COUNT, "a kind of size");
        if (size->kind == TBP_LITERAL) {
            entry->fixed[i] = tbp_read_int64(in);
            size->is_fixed = true;
        } else if (size->kind == TBP_EXTENT) {
            size->left = entry->extent_count++;
            size->name = tbp_read_text(in);
        } else {
            size->left = tbp_read_below(in, i);
            size->right = tbp_read_below(in, i);
            size->is_fixed = entry->sizes[size->left].is_fixed && entry->sizes[size->right].is_fixed;
            if (size->is_fixed && !tbp_evaluate(size, entry->fixed, &entry->fixed[i]))
                tbp_fail(in, "a size is undefined");
        }
    }
    entry->row_size = tbp_read_optional(in, entry->size_count);
    if (in->fault) return;
    for (uint32_t i = 0; i < entry->size_count; i++) {
        tbp_size *size = &entry->sizes[i];
        size->follows_rows = size->kind > TBP_EXTENT
                                 ? entry->sizes[size->left].follows_rows || entry->sizes[size->right].follows_rows
                                 : i == entry->row_size;
    }
    entry->zero = entry->size_count++;
    entry->sizes[entry->zero].is_fixed = true;
}

static void read_port(tbp_reader *in, tbp_entry *entry, tbp_storage *port) {
    uint32_t *const counts[] = {&entry->input_count, &entry->output_count, &entry->sum_count};
    const uint32_t number = (*counts[port->place])++;
    entry->port_count++;
    port->name = tbp_read_text(in);
    port->rank = tbp_read_below(in, TB_MAX_RANK + 1);
    port->shape = tbp_read_indices(in, port->rank, entry->size_count);
    port->row_axis = TBP_NONE;
    for (uint32_t axis = 0; axis < port->rank && port->place != TBP_SUM && !in->fault; axis++) {
        if (port->shape[axis] == entry->row_size) port->row_axis = axis;
    }
    if (in->plan->version == 1) {
        port->input = port->place == TBP_INPUT ? (int32_t)number : -1;
        port->output = port->place == TBP_OUTPUT ? (int32_t)number : -1;
        return;
    }
    port->role = (int32_t)tbp_read_code(in, TBP_ROLE_COUNT, "a role for a tensor");
    if (port->role == TBP_ROLE_GRADIENT || port->role == TBP_ROLE_STATE) {
        port->constant = tbp_read_optional(in, in->plan->constant_count);
        port->input = -1;
    } else {
        port->input = (int32_t)tbp_read_optional(in, TB_MAX_TENSORS);
    }
    port->output = (int32_t)tbp_read_optional(in, TB_MAX_TENSORS);
}

/* In version 1, a constant's storage holds its elements. */
static uint32_t read_own_constant(tbp_reader *in, const tbp_entry *entry, const tbp_storage *storage) {
    tbp_constant *constant = &in->plan->constants[in->plan->constant_count];
    *constant = (tbp_constant){.dtype = storage->dtype, .name = "", .length = entry->fixed[storage->length]};
    tbp_read_elements(in, constant);
    return in->plan->constant_count++;
}

static void read_storage(tbp_reader *in, tbp_entry *entry, uint32_t index) {
    static const tbp_place places[] = {TBP_INPUT, TBP_OUTPUT, TBP_CONSTANT, TBP_INTERMEDIATE, TBP_SUM};
    const bool is_version_1 = in->plan->version == 1;
    tbp_storage *storage = &entry->storages[index];
    storage->place = places[tbp_read_code(in, is_version_1 ? 4 : 5, "a place for a tensor")];
    storage->dtype = tbp_read_dtype(in);
    storage->length = tbp_read_below(in, entry->size_count);
    if (index > 0 && storage->place < storage[-1].place) tbp_fail(in, "the tensors are out of order");
    if (in->fault) return;
    if (storage->place <= TBP_SUM) {
        read_port(in, entry, storage);
    } else if (storage->place == TBP_CONSTANT) {
        storage->constant =
            is_version_1 ? read_own_constant(in, entry, storage) : tbp_read_below(in, in->plan->constant_count);
        storage->is_state = !in->fault && in->plan->constants[storage->constant].use == TBP_STATE;
    } else {
        storage->below_count = tbp_read_count(in, 4);
        storage->below = tbp_read_indices(in, storage->below_count, index);
    }
}

static void find_stages(tbp_reader *in, tbp_entry *entry) {
    if (!(entry->stage_starts = tbp_reserve(in, (size_t)entry->step_count + 2, sizeof(uint32_t)))) return;
    for (uint32_t i = 0; i < entry->step_count; i++) {
        if (entry->steps[i].kind != TBP_SET_EXTENT) continue;
        const uint32_t index = entry->steps[i].extent.size;
        if (index >= entry->size_count || entry->sizes[index].kind != TBP_EXTENT || entry->sizes[index].stage > 0 ||
            entry->row_size != TBP_NONE || entry->steps[i].loop_depth > 0) {
            tbp_fail(in, "a step sets an extent that it cannot");
            return;
        }
        entry->stage_starts[entry->sizes[index].stage = ++entry->last_stage] = i + 1;
    }
    entry->stage_starts[entry->last_stage + 1] = entry->step_count;
    for (tbp_size *size = entry->sizes; size < entry->sizes + entry->size_count; size++) {
        if (size->kind <= TBP_EXTENT) continue;
        const uint32_t left = entry->sizes[size->left].stage, right = entry->sizes[size->right].stage;
        size->stage = left > right ? left : right;
    }
}

tb_status tbp_parse_entry(tbp_plan *plan, tbp_entry *found, tb_error *error) {
    tbp_entry entry = *found;
    tbp_reader in = {.at = plan->file + entry.at, .end = plan->file + entry.at + entry.bytes, .plan = plan};
    read_sizes(&in, &entry);
    entry.check_count = tbp_read_count(&in, 8);
    entry.checks = tbp_reserve(&in, entry.check_count, sizeof(tbp_check));
    for (uint32_t i = 0; i < entry.check_count && !in.fault; i++) {
        entry.checks[i].size = tbp_read_below(&in, entry.size_count);
        entry.checks[i].message = tbp_read_text(&in);
    }
    entry.storage_count = tbp_read_count(&in, 12);
    entry.storages = tbp_reserve(&in, entry.storage_count, sizeof(tbp_storage));
    if (plan->version == 1) plan->constants = tbp_reserve(&in, entry.storage_count, sizeof(tbp_constant));
    for (uint32_t i = 0; i < entry.storage_count && !in.fault; i++) read_storage(&in, &entry, i);
    tbp_read_steps(&in, &entry);
    find_stages(&in, &entry);
    if (in.at != in.end) tbp_fail(&in, "bytes follow the last step");
    TB_TRY(tbp_status_of(&in, error));
    const char *fault = tbp_check_entry(plan, &entry);
    if (fault) return tbp_damaged(error, fault);
    *found = entry;
    return TB_OK;
}
