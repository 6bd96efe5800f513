/* Checks an entry's tensors against each other, against the constants and against `predict`. */
#include "reader.h"

static bool holds_constant(const tbp_plan *plan, const tbp_entry *entry, const tbp_storage *storage) {
    const tbp_constant *constant = &plan->constants[storage->constant];
    return entry->sizes[storage->length].is_fixed && entry->fixed[storage->length] == constant->length &&
           storage->dtype == constant->dtype;
}

static const tbp_entry *predict_of(const tbp_plan *plan, const tbp_entry *entry) {
    return plan->entries->sizes ? plan->entries : entry;
}

static bool is_valid_sum(const tbp_plan *plan, const tbp_entry *entry, const tbp_storage *sum) {
    const bool is_state = sum->role == TBP_ROLE_STATE;
    if (is_state != (entry == predict_of(plan, entry))) return false;
    if (sum->role == TB_ROLE_LOSS) return tbp_is_real(sum->dtype) && entry->fixed[sum->length] == 1;
    return (is_state || sum->role == TBP_ROLE_GRADIENT) && sum->constant != TBP_NONE &&
           plan->constants[sum->constant].use == (is_state ? TBP_STATE : TBP_PARAMETER) &&
           holds_constant(plan, entry, sum);
}

static const char *fault_of_port(const tbp_plan *plan, const tbp_entry *entry, const tbp_storage *port) {
    const tbp_entry *predict = predict_of(plan, entry);
    if (port->input >= (int32_t)predict->input_count || port->output >= (int32_t)predict->output_count)
        return "a tensor belongs to one that the model does not have";
    if (port->place == TBP_SUM ? !is_valid_sum(plan, entry, port)
                               : port->role >= TB_ROLE_LOSS && port->role != TB_ROLE_WEIGHT)
        return "a sum is not a loss, a parameter's gradient or a state";
    if (entry->row_size != TBP_NONE && port->place == TBP_OUTPUT && port->row_axis == TBP_NONE)
        return "an output has no rows";
    for (uint32_t axis = 0; axis < port->rank; axis++) {
        const tbp_size *size = &entry->sizes[port->shape[axis]];
        if (size->stage > 0) return "a port has an extent that a step sets";
        if (size->follows_rows && axis != port->row_axis) return "the rows are not along one axis";
        if (port->place == TBP_INPUT && size->kind > TBP_EXTENT && entry == predict)
            return "an input has a computed extent";
    }
    return tbp_count_elements(port->shape, port->rank, entry->fixed) < 0 ? "a tensor has an impossible shape" : NULL;
}

static bool inputs_give_extent(const tbp_entry *entry, uint32_t size) {
    for (const tbp_storage *input = entry->storages; input < entry->storages + entry->input_count; input++) {
        for (uint32_t axis = 0; axis < input->rank; axis++) {
            if (input->shape[axis] == size) return true;
        }
    }
    return false;
}

/* An entry's first inputs are those of `predict`. */
static uint32_t find_drawn_rows(const tbp_entry *predict, const tbp_entry *entry) {
    for (uint32_t i = 0; entry->row_size == TBP_NONE && i < predict->input_count && i < entry->input_count; i++) {
        const uint32_t axis = predict->storages[i].row_axis;
        if (axis < entry->storages[i].rank) return entry->storages[i].shape[axis];
    }
    return entry->row_size;
}

const char *tbp_check_entry(const tbp_plan *plan, tbp_entry *entry) {
    if (entry->input_count > TB_MAX_TENSORS || entry->output_count > TB_MAX_TENSORS)
        return "it has too many inputs or outputs";
    if (entry->output_count == 0) return "it has no output";
    if (entry->row_size != TBP_NONE && entry->sizes[entry->row_size].kind != TBP_EXTENT)
        return "its rows are no extent";
    for (uint32_t i = 0; i < entry->size_count; i++) {
        if (entry->sizes[i].kind == TBP_EXTENT && entry->sizes[i].stage == 0 && !inputs_give_extent(entry, i))
            return "no input gives one of its extents";
    }
    for (uint32_t i = entry->port_count; i < entry->storage_count; i++) {
        if (entry->storages[i].place == TBP_CONSTANT && !holds_constant(plan, entry, &entry->storages[i]))
            return "a constant has no proper type or length";
    }
    entry->drawn_rows = find_drawn_rows(predict_of(plan, entry), entry);
    const char *fault = NULL;
    for (uint32_t i = 0; i < entry->port_count && !fault; i++) fault = fault_of_port(plan, entry, &entry->storages[i]);
    for (tbp_step *step = entry->steps; step < entry->steps + entry->step_count && !fault; step++) {
        fault = tbp_check_step(plan, entry, step);
        entry->can_fail |= step->can_fail;
    }
    return fault;
}
