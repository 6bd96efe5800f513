/* The shapes of a call's ports, those that no array was given for too. */
#include "call/schedule.h"
#include "model/violations.h"

#include <inttypes.h>

bool tb_has_port(const tb_schedule *schedule, tb_role role, size_t variable, size_t output) {
    for (const tb_port_layout *each = schedule->ports; each < schedule->ports_end; each++)
        if (each->port->role == role && each->port->variable == variable &&
            (role != TB_ROLE_JACOBIAN || each->port->output == output))
            return true;
    return false;
}

static int32_t axis_in_row(const tb_schedule *schedule, const tb_variable *variable, int32_t axis) {
    if (!schedule->by_rows || !variable->batched || axis < variable->batch_axis) return axis;
    return axis == variable->batch_axis ? TB_ANY : axis - 1;
}

/* The extent of the first input that has this symbol, in the model's own specs or in the caller's. */
static int64_t extent_named(const tb_schedule *schedule, int64_t symbol, bool own, const char **name) {
    for (size_t v = 0; symbol < TB_ANY && v < schedule->model->inputs.count; v++) {
        const tb_variable *input = &schedule->model->variables[v];
        const tb_spec *spec = own ? &input->own->spec : &input->spec;
        *name = input->spec.name;
        for (int32_t axis = 0; axis < spec->rank; axis++)
            if (spec->shape[axis] == symbol && axis_in_row(schedule, input, axis) != TB_ANY)
                return schedule->rows[v].extents[axis_in_row(schedule, input, axis)];
    }
    return TB_ANY;
}

static tb_status settle_extents(const tb_schedule *schedule, size_t v) {
    const tb_variable *variable = &schedule->model->variables[v];
    for (int32_t axis = 0; axis < variable->spec.rank; axis++) {
        if (variable->spec.shape[axis] >= 0 || axis_in_row(schedule, variable, axis) == TB_ANY) continue;
        int64_t *extent = &schedule->rows[v].extents[axis_in_row(schedule, variable, axis)];
        const char *other;
        if (*extent < 0 && variable->own->spec.rank > 0)
            *extent = extent_named(schedule, variable->own->spec.shape[axis], true, &other);
        const int64_t named =
            v < schedule->model->inputs.count ? extent_named(schedule, variable->spec.shape[axis], false, &other) : -1;
        if (named >= 0 && named != *extent)
            return TB_FAIL(TB_ERROR_SHAPE,
                           "input '%s' has an extent of %" PRId64 " and input '%s' has %" PRId64
                           ", but the model needs them to be equal.",
                           variable->spec.name, *extent, other, named);
    }
    return TB_OK;
}

static tb_status append_row(tb_shape *row, const tb_shape *more) {
    if (row->rank + more->rank > TB_MAX_RANK) return TB_ERROR_SHAPE;
    for (int32_t axis = 0; axis < more->rank; axis++) row->extents[row->rank++] = more->extents[axis];
    return TB_OK;
}

static tb_status shape_jacobian(const tb_schedule *schedule, tb_port_layout *port) {
    const tb_shape *output = &schedule->rows[port->port->output];
    const int32_t rank = port->port->tensor->spec.rank;
    /* A model whose batch is fixed at 1 has no batch to the compiler, so the output's axis 0 is there too. */
    const bool twice = port->batched && schedule->model->fixed_batch == 1 && rank == port->row.rank + output->rank + 2;
    if ((twice && append_row(&port->row, &(tb_shape){1, {1}})) || append_row(&port->row, output) ||
        port->batched + port->row.rank != rank)
        return TB_FAIL(TB_ERROR_SIGNATURE,
                       "the plan's Jacobian and the caller's disagree on whether there is a batch. "
                       "Give compile and generate the same model and --input, with a batch that is free.");
    return TB_OK;
}

tb_status tb_size_port(tb_port_layout *port) {
    port->sized = port->row.rank != TB_ANY;
    port->row_bytes = tb_dtype_size(port->dtype);
    port->turned = false;
    port->pitch = 0;
    bool too_large = false;
    for (int32_t axis = 0; axis < port->row.rank; axis++) {
        port->sized &= port->row.extents[axis] >= 0;
        port->turned |= port->batched && axis < port->batch_axis && port->row.extents[axis] != 1;
        too_large |= __builtin_mul_overflow(port->row_bytes, port->row.extents[axis], &port->row_bytes);
    }
    port->row_size = tb_shape_size(&port->row);
    if (!port->sized) port->row_size = port->row_bytes = 0;
    return port->sized && (too_large || port->row_bytes > INT64_C(1) << 48) ? TB_OUT_OF_MEMORY() : TB_OK;
}

static tb_status shape_port(const tb_schedule *schedule, tb_port_layout *port) {
    const tb_role role = port->port->role;
    const tb_variable *variable = &schedule->model->variables[port->port->variable];
    port->row = schedule->rows[port->port->variable];
    port->bounds = role == TB_ROLE_VALUE ? variable->bounds : NULL;
    if (role == TB_ROLE_JACOBIAN) TB_TRY(shape_jacobian(schedule, port));
    TB_TRY(tb_size_port(port));
    if (role == TB_ROLE_TARGET && !variable->field_count &&
        !tb_has_port(schedule, TB_ROLE_WEIGHT, port->port->variable, 0))
        return TB_FAIL(TB_ERROR_SIGNATURE,
                       "this plan is an earlier release's, and cannot train without its output '%s'. Compile the model "
                       "again.",
                       variable->spec.name);
    if (port->sized || port->is_output) return TB_OK;
    return TB_FAIL(TB_ERROR_SIGNATURE,
                   "%s'%s' was left out, and its shape is not known. Pass it, or give compile the same --output as "
                   "generate.",
                   tb_role_words(role), variable->spec.name);
}

tb_status tb_shape_ports(tb_schedule *schedule) {
    for (size_t v = 0; v < tb_variable_count(schedule->model); v++) TB_TRY(settle_extents(schedule, v));
    for (tb_port_layout *port = schedule->ports; port < schedule->ports_end; port++) TB_TRY(shape_port(schedule, port));
    return TB_OK;
}
