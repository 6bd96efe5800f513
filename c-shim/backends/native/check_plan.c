/* Checks what holds for all extents: types, ranks, and that the views of a step share their axes. A step then touches
 * only the elements of its views, and bounds.c proves that those lie in their storages. */
#include "plan.h"

#include <string.h>

static int32_t dtype_of(const tbn_plan *plan, const tbn_view *view) {
    return plan->storages[view->storage].dtype;
}

static bool is_arithmetic(uint32_t dtype) {
    return dtype == TB_FLOAT32 || dtype == TB_FLOAT64 || dtype == TB_INT64;
}

static bool same_sizes(const uint32_t *a, const uint32_t *b, uint32_t count) {
    return memcmp(a, b, count * sizeof *a) == 0;
}

static bool are_fixed(const tbn_plan *plan, const uint32_t *sizes, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        if (!plan->sizes[sizes[i]].is_fixed) return false;
    }
    return true;
}

static bool is_fixed_view(const tbn_plan *plan, const tbn_view *view) {
    return are_fixed(plan, view->shape, view->rank) && are_fixed(plan, view->strides, view->rank) &&
           plan->sizes[view->offset].is_fixed && plan->sizes[plan->storages[view->storage].length].is_fixed;
}

/* A size that is not fixed has 0 in `fixed`. */
static bool ends_in_run(const tbn_plan *plan, const tbn_view *view) {
    return plan->fixed[view->strides[view->rank - 1]] == 1 || plan->fixed[view->shape[view->rank - 1]] == 1;
}

static bool has_one_type(const tbn_plan *plan, const tbn_step *step) {
    for (uint32_t i = 1; i < step->view_count; i++) {
        if (dtype_of(plan, &step->views[i]) != dtype_of(plan, step->views)) return false;
    }
    return true;
}

static bool is_valid_map(const tbn_step *step) {
    const tbn_view *output = step->views;
    for (const tbn_view *input = output + 1; input < output + step->view_count; input++) {
        if (input->rank != output->rank || !same_sizes(input->shape, output->shape, output->rank)) return false;
    }
    return is_arithmetic(step->option) && step->term_count > 0 && output->rank >= 2;
}

static bool is_valid_dense(const tbn_plan *plan, const tbn_step *step) {
    if (step->view_count != 4 || step->option > 1 || !has_one_type(plan, step)) return false;
    const tbn_view *output = step->views, *input = output + 1, *weights = output + 2, *bias = output + 3;
    if (dtype_of(plan, output) > TB_FLOAT64 || output->rank < 2 || input->rank < output->rank) return false;
    if (weights->rank < 1 || bias->rank != 1 || !is_fixed_view(plan, weights) || !is_fixed_view(plan, bias))
        return false;
    if (plan->storages[weights->storage].place != TBN_CONSTANT || plan->storages[bias->storage].place != TBN_CONSTANT)
        return false;
    const uint32_t row_rank = output->rank - 1, depth_rank = input->rank - row_rank, columns = output->shape[row_rank];
    /* Packing takes memory for every weight, so a view may not repeat a few without end. */
    const int64_t count = tbn_count_elements(weights->shape, weights->rank, plan->fixed);
    return count > 0 && count <= plan->fixed[plan->storages[weights->storage].length] &&
           same_sizes(input->shape, output->shape, row_rank) && weights->shape[weights->rank - 1] == columns &&
           bias->shape[0] == columns && are_fixed(plan, input->shape + row_rank, depth_rank) &&
           tbn_count_elements(input->shape + row_rank, depth_rank, plan->fixed) == count / plan->fixed[columns] &&
           ends_in_run(plan, input) && ends_in_run(plan, output);
}

static bool is_valid_reduce(const tbn_plan *plan, const tbn_step *step) {
    if (step->view_count != 2 && (step->view_count != 3 || step->option != TBN_SUM)) return false;
    const tbn_view *output = step->views, *first = output + 1, *last = output + step->view_count - 1;
    return step->option < TBN_REDUCTION_COUNT && has_one_type(plan, step) &&
           is_arithmetic((uint32_t)dtype_of(plan, output)) && output->rank >= 2 && first->rank > output->rank &&
           same_sizes(first->shape, output->shape, output->rank) && last->rank == first->rank &&
           same_sizes(last->shape, first->shape, first->rank);
}

static bool is_valid_gather(const tbn_plan *plan, const tbn_step *step) {
    if (step->view_count != 3 || step->option > 1) return false;
    const tbn_view *output = step->views, *data = output + 1, *indices = output + 2;
    return output->rank == 3 && data->rank == 3 && indices->rank == 1 &&
           dtype_of(plan, data) == dtype_of(plan, output) && dtype_of(plan, indices) == TB_INT64 &&
           data->shape[0] == output->shape[0] && indices->shape[0] == output->shape[1] &&
           data->shape[2] == output->shape[2];
}

static const char *fault_of_step(const tbn_plan *plan, const tbn_step *step) {
    const tbn_place place = plan->storages[step->views->storage].place;
    if (place != TBN_OUTPUT && place != TBN_ARENA) return "a step writes to an input or a constant";
    for (const tbn_view *view = step->views; view < step->views + step->view_count; view++) {
        if (is_fixed_view(plan, view) && !tbn_is_in_bounds(plan, view, plan->fixed))
            return "a step reaches outside a tensor";
    }
    const bool is_valid = step->kind == TBN_MAP      ? is_valid_map(step)
                          : step->kind == TBN_DENSE  ? is_valid_dense(plan, step)
                          : step->kind == TBN_REDUCE ? is_valid_reduce(plan, step)
                                                     : is_valid_gather(plan, step);
    return is_valid ? NULL : "a step's operands do not fit together";
}

static const char *fault_of_port(const tbn_plan *plan, const tbn_storage *port) {
    const bool has_rows = port->rank > 0 && port->shape[0] == plan->row_size;
    if (plan->row_size != TBN_NONE && port->place == TBN_OUTPUT && !has_rows) return "an output has no rows";
    for (uint32_t axis = has_rows; axis < port->rank; axis++) {
        const tbn_size *size = &plan->sizes[port->shape[axis]];
        if (size->follows_rows) return "the rows are not along axis 0";
        if (port->place == TBN_INPUT && size->kind > TBN_EXTENT) return "an input has a computed extent";
    }
    return tbn_count_elements(port->shape, port->rank, plan->fixed) < 0 ? "a tensor has an impossible shape" : NULL;
}

static bool inputs_give_extent(const tbn_plan *plan, uint32_t size) {
    for (const tbn_storage *input = plan->storages; input < plan->storages + plan->input_count; input++) {
        for (uint32_t axis = 0; axis < input->rank; axis++) {
            if (input->shape[axis] == size) return true;
        }
    }
    return false;
}

tb_status tbn_check_plan(const tbn_plan *plan, tb_error *error) {
    const uint32_t output_count = plan->port_count - plan->input_count;
    const char *fault = NULL;
    if (plan->input_count > TB_MAX_TENSORS || output_count > TB_MAX_TENSORS)
        fault = "it has too many inputs or outputs";
    if (output_count == 0) fault = "it has no output";
    if (plan->row_size != TBN_NONE && plan->sizes[plan->row_size].kind != TBN_EXTENT) fault = "its rows are no extent";
    for (uint32_t i = 0; i < plan->size_count && !fault; i++) {
        if (plan->sizes[i].kind == TBN_EXTENT && !inputs_give_extent(plan, i))
            fault = "no input gives one of its extents";
    }
    for (uint32_t i = 0; i < plan->port_count && !fault; i++) fault = fault_of_port(plan, &plan->storages[i]);
    for (uint32_t i = 0; i < plan->step_count && !fault; i++) fault = fault_of_step(plan, &plan->steps[i]);
    return fault ? tbn_damaged(error, fault) : TB_OK;
}
