/* An entry as its caller sees it: its tensors, the outputs that are wanted, and the extents of a call. */
#include "reader.h"

static int64_t symbol_of(const tbp_entry *entry, uint32_t index) {
    const tbp_size *size = &entry->sizes[index];
    return size->is_fixed ? entry->fixed[index] : size->kind == TBP_EXTENT ? TB_ANY - 1 - (int64_t)size->left : TB_ANY;
}

tb_status tbp_describe(tbp_plan *plan, const tbp_entry *entry, tb_backend_description *description, tb_error *error) {
    const uint32_t count = entry->input_count + entry->output_count;
    tb_backend_tensor *tensors = tbp_allocate(&plan->allocations, count, sizeof *tensors);
    if (!tensors) return tb_out_of_memory(error);
    for (uint32_t i = 0; i < count; i++) {
        const tbp_storage *port = &entry->storages[i];
        tensors[i] = (tb_backend_tensor){.spec = {port->name, port->dtype, (int32_t)port->rank, {0}},
                                         .role = port->role,
                                         .input = port->input,
                                         .output = port->output};
        for (uint32_t axis = 0; axis < port->rank; axis++)
            tensors[i].spec.shape[axis] = symbol_of(entry, port->shape[axis]);
        if (entry != plan->entries) continue;
        tensors[i].units = tbp_find_fact(&plan->units, port->name);
        tensors[i].lowest = plan->lowest[i];
        tensors[i].highest = plan->highest[i];
    }
    description->inputs = tensors;
    description->input_count = entry->input_count;
    description->outputs = tensors + entry->input_count;
    description->output_count = entry->output_count;
    description->writes_outputs = true;
    description->stochastic = entry->is_stochastic;
    description->can_refuse = entry->can_fail;
    description->stateful = plan->is_stateful && entry == plan->entries;
    description->plan = plan;
    if (entry->row_size == TBP_NONE) return TB_OK;
    description->rows = TB_ROWS_INDEPENDENT;
    description->batch_symbol = symbol_of(entry, entry->row_size);
    return TB_OK;
}

static bool is_wanted(const tbp_step *step, const bool *is_read, const bool *is_needed) {
    if (step->kind != TBP_LOOP) return step->kind == TBP_SET_EXTENT || is_read[step->views->storage];
    return memchr(is_needed + 1, true, step->loop.step_count);
}

/* A step in a loop may read what a later one wrote in the iteration before, so this goes on until nothing is new. */
void tbp_mark_needed(const tbp_entry *entry, bool *is_read, bool *is_needed) {
    for (bool found_more = true; found_more;) {
        found_more = false;
        for (uint32_t i = entry->step_count; i-- > 0;) {
            const tbp_step *step = &entry->steps[i];
            if (is_needed[i] || !is_wanted(step, is_read, is_needed + i)) continue;
            is_needed[i] = true;
            found_more |= step->loop_depth > 0 || step->kind == TBP_LOOP;
            for (uint32_t k = tbp_first_input(step); k < step->view_count; k++) is_read[step->views[k].storage] = true;
        }
    }
}

tb_status tbp_select(tbp_plan *plan, const tbp_entry *entry, const size_t *indices, size_t count,
                     tbp_selection *selection, tb_error *error) {
    bool *is_read = tbp_allocate(&plan->allocations, entry->storage_count, sizeof(bool));
    *selection = (tbp_selection){
        .entry = entry,
        .result_count = (uint32_t)count,
        .result_ports = tbp_allocate(&plan->allocations, count, sizeof(uint32_t)),
        .is_borrowed = tbp_allocate(&plan->allocations, entry->port_count, sizeof(bool)),
        .is_needed = tbp_allocate(&plan->allocations, entry->step_count, sizeof(bool)),
    };
    if (!is_read || !selection->result_ports || !selection->is_borrowed || !selection->is_needed)
        return tb_out_of_memory(error);
    for (uint32_t i = 0; i < entry->port_count; i++) {
        selection->is_borrowed[i] = entry->storages[i].place == TBP_INPUT;
        is_read[i] = entry->storages[i].place == TBP_SUM;
    }
    for (size_t i = 0; i < count; i++) {
        const uint32_t port = selection->result_ports[i] = entry->input_count + (uint32_t)indices[i];
        selection->is_borrowed[port] = is_read[port] = true;
    }
    for (const tbp_step *step = entry->steps; step < entry->steps + entry->step_count; step++) {
        if (tbp_asserts(step)) is_read[step->views->storage] = true;
    }
    tbp_mark_needed(entry, is_read, selection->is_needed);
    for (uint32_t i = 0; i < entry->step_count; i++)
        selection->can_fail |= selection->is_needed[i] && entry->steps[i].can_fail;
    if (entry->extent_count > (entry->row_size != TBP_NONE)) return TB_OK;
    tbp_layout layout;
    if (!tbp_create_layout(entry, &plan->allocations, &layout)) return tb_out_of_memory(error);
    return tbp_lay_out(selection, NULL, 1, &layout, error);
}

static tb_status refuse_input(const tbp_storage *port, tb_error *error) {
    return tb_fail(error, TB_ERROR_SHAPE,
                   "input '%s' does not have the type and shape that the plan needs, given the other inputs. "
                   "`tensorbridge inspect` shows them.",
                   port->name);
}

tb_status tbp_match_inputs(const tbp_entry *entry, const tb_backend_input *inputs, int64_t *extents, tb_error *error) {
    for (uint32_t i = 0; i < entry->extent_count; i++) extents[i] = -1;
    for (uint32_t i = 0; i < entry->input_count; i++) {
        const tbp_storage *port = &entry->storages[i];
        const tb_array *array = &inputs[i].array;
        if (array->rank != (int32_t)port->rank || array->dtype != port->dtype) return refuse_input(port, error);
        for (uint32_t axis = 0; axis < port->rank; axis++) {
            const tbp_size *size = &entry->sizes[port->shape[axis]];
            if (size->kind == TBP_EXTENT && extents[size->left] < 0) extents[size->left] = array->shape[axis];
            if (size->kind == TBP_EXTENT && extents[size->left] != array->shape[axis]) return refuse_input(port, error);
        }
    }
    return TB_OK;
}

tb_status tbp_confirm_inputs(const tbp_entry *entry, const tb_backend_input *inputs, const int64_t *sizes,
                             tb_error *error) {
    for (uint32_t i = 0; i < entry->input_count; i++) {
        const tbp_storage *port = &entry->storages[i];
        for (uint32_t axis = 0; axis < port->rank; axis++) {
            if (axis != port->row_axis && inputs[i].array.shape[axis] != sizes[port->shape[axis]])
                return refuse_input(port, error);
        }
    }
    return TB_OK;
}

static bool allocate_result(tb_backend_output *output) {
    size_t bytes = (size_t)tb_dtype_size(output->array.dtype);
    for (int32_t axis = 0; axis < output->array.rank; axis++) {
        if (__builtin_mul_overflow(bytes, (size_t)output->array.shape[axis], &bytes) || bytes > SIZE_MAX / 2)
            return false;
    }
    output->array.data = output->owner = tb_os_allocate(bytes + 1, TB_ALIGNMENT);
    output->release = tb_os_free;
    tb_set_dense_strides(&output->array);
    return output->owner;
}

tb_status tbp_shape_outputs(const tbp_selection *selection, const int64_t *sizes, int64_t rows,
                            tb_backend_output *outputs, tb_error *error) {
    const char *misfit = NULL;
    for (uint32_t i = 0; i < selection->result_count; i++) {
        const tbp_storage *port = &selection->entry->storages[selection->result_ports[i]];
        tb_array *array = &outputs[i].array;
        const tb_array given = *array;
        array->rank = (int32_t)port->rank;
        for (uint32_t axis = 0; axis < port->rank; axis++)
            array->shape[axis] = axis == port->row_axis ? rows : sizes[port->shape[axis]];
        if (outputs[i].use == TB_RESULT_OWNED && !allocate_result(&outputs[i])) return tb_out_of_memory(error);
        if (outputs[i].use == TB_RESULT_ARRAY && !tb_same_shape(&given, array)) misfit = port->name;
    }
    return misfit ? tb_fail(error, TB_ERROR_SHAPE, "the array for output '%s' has the wrong shape.", misfit) : TB_OK;
}

tbp_slabs tbp_slabs_of(const tbp_storage *port, const int64_t *sizes) {
    const uint32_t axis = port->row_axis;
    if (axis == TBP_NONE) return (tbp_slabs){1, 0};
    return (tbp_slabs){tbp_count_elements(port->shape, axis, sizes),
                       tbp_count_elements(port->shape + axis + 1, port->rank - axis - 1, sizes) *
                           tb_dtype_size(port->dtype)};
}
