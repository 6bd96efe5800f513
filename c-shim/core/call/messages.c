#include "call/messages.h"

#include "call/cells.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static const char *const role_words[] = {"", "the tangent of ", "the adjoint of ", "the Jacobian of ",
                                         "the target for "};

tb_status tb_name_argument(const tb_loaded *model, tb_role role, size_t field, size_t output_field, tb_status status) {
    const char *name = model->fields[field].name;
    if (role == TB_ROLE_JACOBIAN)
        tb_error_prepend("%s'%s' by '%s' ", role_words[role], model->fields[output_field].name, name);
    else if (role == TB_ROLE_VALUE)
        tb_error_prepend("%s '%s' ", field < model->input_field_count ? "input" : "output", name);
    else
        tb_error_prepend("%s'%s' ", role_words[role], name);
    return status;
}

typedef struct number_text {
    char text[32];
} number_text;

/* With the fewest digits, from 6, that tell it from its neighbours. */
static number_text format_number(double value) {
    number_text out = {"NaN"};
    const bool single = (double)(float)value == value;
    for (int digits = 6; !isnan(value) && digits <= 17; digits++) {
        snprintf(out.text, sizeof out.text, "%.*g", digits, value);
        const double read = strtod(out.text, NULL);
        if (single && value != floor(value) ? (float)read == (float)value : read == value) break;
    }
    return out;
}

static void unravel(int64_t index, const tb_shape *shape, int64_t *subscripts) {
    for (int32_t axis = shape->rank - 1; axis >= 0; axis--) {
        subscripts[axis] = index % shape->extents[axis];
        index /= shape->extents[axis];
    }
}

/* Finds the field that holds an element of a row, and adds the element's subscripts in it. */
static const tb_placed_field *locate(const tb_job *job, size_t v, int64_t element, tb_shape *subscripts) {
    const tb_variable *variable = &job->model->variables[v];
    const tb_shape *row = &job->rows[v];
    int64_t at[TB_MAX_RANK];
    unravel(element, row, at);
    const tb_placed_field *field = &job->model->fields[variable->first_field];
    const int32_t features = field->axis == TB_ANY ? -1 : field->axis - (variable->spec.rank - row->rank);
    for (size_t i = 1; features >= 0 && i < variable->field_count && field[1].first <= at[features]; i++) field++;
    for (int32_t axis = 0; axis < row->rank && subscripts->rank < TB_MAX_RANK; axis++)
        if (axis != features || field->width)
            subscripts->extents[subscripts->rank++] = at[axis] - (axis == features ? field->first : 0);
    return field;
}

static void append_subscripts(const tb_job *job, const tb_shape *subscripts) {
    for (int32_t i = 0; i < subscripts->rank; i++) {
        const int64_t subscript = subscripts->extents[job->model->reversed_axes ? subscripts->rank - 1 - i : i];
        if (job->from_fortran)
            tb_error_append("%s%" PRId64 "%s", i ? ", " : "(", subscript + 1, i + 1 < subscripts->rank ? "" : ")");
        else
            tb_error_append("[%" PRId64 "]", subscript);
    }
}

static void find_cell(const tb_job *job, int64_t row, tb_shape *subscripts) {
    const int32_t rank = subscripts->rank = job->grid.shape.rank;
    int64_t at[TB_MAX_RANK];
    unravel(tb_cell_of_row(job, row), &job->grid.shape, at);
    for (int32_t axis = 0; axis < rank; axis++)
        subscripts->extents[axis] = at[job->grid.flipped ? rank - 1 - axis : axis];
}

tb_status tb_refuse_offence(const tb_job *job) {
    const tb_offence *offence = &job->offence;
    const tb_port *port = offence->port->port;
    tb_shape subscripts = {0};
    if (offence->port->batched) find_cell(job, offence->row, &subscripts);
    const tb_placed_field *field = NULL;
    if (port->role == TB_ROLE_JACOBIAN) {
        tb_fail(tb_last_error(), TB_ERROR_VALUE, "%s'%s' in cell ", role_words[port->role],
                job->model->variables[port->output].spec.name);
    } else {
        field = locate(job, port->variable, offence->element, &subscripts);
        tb_fail(tb_last_error(), TB_ERROR_VALUE, "%s%s", role_words[port->role], field->name);
    }
    append_subscripts(job, &subscripts);
    const double base = field && field->from_one;
    tb_error_append(" is %s, ", format_number(offence->value + base).text);
    if (offence->fault == TB_MISFIT) {
        if (base && offence->value < 0)
            tb_error_append("but an index counts from 1.");
        else
            tb_error_append("which does not fit in %s. Use a wider type.", tb_dtype_name(offence->dtype));
        return TB_ERROR_VALUE;
    }
    if (offence->fault == TB_NOT_FINITE)
        tb_error_append("which is not finite.");
    else
        tb_error_append("%s its bound %s_%s = %s.", offence->fault == TB_BELOW ? "below" : "above",
                        field ? field->name : "", offence->fault == TB_BELOW ? "min" : "max",
                        format_number(offence->bound + base).text);
    tb_error_append(" Pass 'valid' to have such rows flagged and left alone, or leave them out with 'where'.");
    return TB_ERROR_VALUE;
}
