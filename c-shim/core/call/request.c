/* Reads a tb_call: finds its grid, makes a piece of each argument, and gives each port its shape. */
#include "call/messages.h"
#include "call/pieces.h"

#include <inttypes.h>

static bool is_input(const tb_loaded *model, size_t variable) {
    return variable < model->description.input_count;
}

static int list_for(const tb_job *job, tb_role role, size_t field) {
    if (role >= TB_ROLE_JACOBIAN) return role == TB_ROLE_JACOBIAN ? TB_JACOBIANS : TB_TARGETS;
    return 2 * (int)role + (field >= job->model->input_field_count);
}

/* Null if there is no such list. */
static const tb_argument *argument_for(const tb_job *job, tb_role role, size_t field, size_t output_field) {
    const size_t inputs = job->model->input_field_count;
    const tb_argument *list = job->lists.arguments[list_for(job, role, field)];
    if (!list || (role == TB_ROLE_TARGET && field < inputs)) return NULL;
    if (role == TB_ROLE_JACOBIAN) return &list[(output_field - inputs) * inputs + field];
    return &list[field < inputs ? field : field - inputs];
}

static tb_field_axes axes_of(const tb_job *job, size_t field) {
    const tb_placed_field *placed = &job->model->fields[field];
    return (tb_field_axes){placed, job->by_rows && job->model->variables[placed->variable].batched,
                           &job->rows[placed->variable]};
}

static tb_status check_type(const tb_job *job, const tb_port_state *port, const tb_piece *piece) {
    const bool held_as_integer = tb_is_integer(piece->dtype) || piece->logical;
    if ((piece->dtype == port->dtype && piece->logical == (port->dtype == TB_BOOL)) ||
        (tb_is_real(piece->dtype) && tb_is_real(port->dtype)))
        return TB_OK;
    if (piece->field->converts && held_as_integer && port->port->role == TB_ROLE_VALUE &&
        (tb_is_integer(port->dtype) || port->dtype == TB_BOOL || (tb_is_real(port->dtype) && !tb_is_output(job, port))))
        return TB_OK;
    return TB_FAIL(TB_ERROR_ARGUMENT, "is %s, but the model has %s. Convert it first.", tb_dtype_name(piece->dtype),
                   tb_dtype_name(port->dtype));
}

static tb_status read_piece(tb_job *job, tb_port_state *port, const tb_argument *argument, size_t field,
                            size_t output_field) {
    const bool is_jacobian = port->port->role == TB_ROLE_JACOBIAN;
    if (argument->tensor && tb_is_output(job, port))
        return TB_FAIL(TB_ERROR_ARGUMENT, "is a tb_tensor, which only a plain predict fills. Pass an array.");
    tb_piece *piece = &job->pieces[job->piece_count];
    tb_array view;
    TB_TRY(tb_view_argument(job->model, argument, &view, piece));
    const tb_field_axes parts[] = {axes_of(job, field), axes_of(job, output_field)};
    TB_TRY(tb_cut_piece(job->model, &view, port->batched ? &job->grid.shape : NULL, parts, 1 + is_jacobian,
                        is_jacobian && job->request->output_axes_first, piece));
    TB_TRY(check_type(job, port, piece));
    piece->list = list_for(job, port->port->role, field);
    piece->index = (size_t)(argument - job->lists.arguments[piece->list]);
    job->piece_count++;
    port->piece_count++;
    return TB_OK;
}

static tb_status read_port(tb_job *job, tb_port_state *state) {
    const tb_port *port = state->port;
    const tb_variable *variable = &job->model->variables[port->variable],
                      *output = &job->model->variables[port->output];
    const bool is_jacobian = port->role == TB_ROLE_JACOBIAN;
    state->batched = job->by_rows && (is_jacobian ? output : variable)->batched;
    state->pieces = &job->pieces[job->piece_count];
    state->piece_count = 0;
    for (size_t f = variable->first_field; f < variable->first_field + variable->field_count; f++)
        for (size_t i = 0; i < (is_jacobian ? output->field_count : 1); i++) {
            const size_t output_field = is_jacobian ? output->first_field + i : f;
            const tb_argument *argument = argument_for(job, port->role, f, output_field);
            const bool needed =
                port->role == TB_ROLE_TARGET || (port->role == TB_ROLE_VALUE && !tb_is_output(job, state));
            tb_status status = TB_OK;
            if (tb_is_present(argument))
                status = read_piece(job, state, argument, f, output_field);
            else if (needed)
                status = TB_FAIL(TB_ERROR_ARGUMENT, "is missing. Pass it.");
            if (status) return tb_name_argument(job->model, port->role, f, output_field, status);
        }
    if (port->role == TB_ROLE_TARGET && !variable->field_count)
        return TB_FAIL(TB_ERROR_SIGNATURE,
                       "train needs a target for the plan's output '%s', which was left out. Give "
                       "compile the same --output as generate.",
                       variable->spec.name);
    return TB_OK;
}

static bool has_port(const tb_job *job, tb_role role, size_t field, size_t output_field) {
    const tb_placed_field *fields = job->model->fields;
    for (const tb_port *port = job->entry->ports; port < job->entry->ports + job->entry->port_count; port++)
        if (port->role == role && port->variable == fields[field].variable &&
            (role != TB_ROLE_JACOBIAN || port->output == fields[output_field].variable))
            return true;
    return false;
}

/* Refuses the first argument that no port takes. */
static tb_status refuse_stray(const tb_job *job) {
    const size_t inputs = job->model->input_field_count, fields = job->model->field_count;
    for (tb_role role = TB_ROLE_VALUE; role <= TB_ROLE_TARGET; role++) {
        const bool is_jacobian = role == TB_ROLE_JACOBIAN;
        for (size_t f = 0; f < (is_jacobian ? inputs : fields); f++)
            for (size_t o = inputs; o < (is_jacobian ? fields : inputs + 1); o++) {
                if (!tb_is_present(argument_for(job, role, f, o)) || has_port(job, role, f, o)) continue;
                tb_fail(tb_last_error(), TB_ERROR_SIGNATURE,
                        "is not in this plan's %s. Only reals have derivatives; if it is one, compile with the same "
                        "--wrt as generate.",
                        tb_entry_name(job->kind));
                return tb_name_argument(job->model, role, f, o, TB_ERROR_SIGNATURE);
            }
    }
    return TB_OK;
}

/* The extent of an input that has this symbol, in the model's own specs or in the caller's. */
static int64_t extent_named(const tb_job *job, int64_t symbol, bool own) {
    for (size_t v = 0; symbol < TB_ANY && v < job->model->description.input_count; v++) {
        const tb_variable *input = &job->model->variables[v];
        const tb_spec *spec = own ? input->own : &input->spec;
        const int32_t lead = input->spec.rank - job->rows[v].rank;
        for (int32_t axis = lead; axis < spec->rank; axis++)
            if (spec->shape[axis] == symbol) return job->rows[v].extents[axis - lead];
    }
    return TB_ANY;
}

static tb_status settle_extents(tb_job *job, size_t v) {
    const tb_variable *variable = &job->model->variables[v];
    tb_shape *row = &job->rows[v];
    const int32_t lead = variable->spec.rank - row->rank;
    for (int32_t axis = 0; axis < row->rank; axis++) {
        if (row->extents[axis] < 0 && variable->own->rank > 0)
            row->extents[axis] = extent_named(job, variable->own->shape[lead + axis], true);
        const int64_t named =
            is_input(job->model, v) ? extent_named(job, variable->spec.shape[lead + axis], false) : TB_ANY;
        if (named >= 0 && named != row->extents[axis])
            return TB_FAIL(TB_ERROR_SHAPE,
                           "input '%s' has an extent of %" PRId64
                           ", which the model needs to equal another input's %" PRId64 ".",
                           variable->spec.name, row->extents[axis], named);
    }
    return TB_OK;
}

static tb_status append_row(tb_shape *row, const tb_shape *more) {
    if (row->rank + more->rank > TB_MAX_RANK) return TB_ERROR_SHAPE;
    for (int32_t axis = 0; axis < more->rank; axis++) row->extents[row->rank++] = more->extents[axis];
    return TB_OK;
}

static tb_status shape_jacobian(const tb_job *job, tb_port_state *state) {
    const tb_port *port = state->port;
    const tb_shape *output = &job->rows[port->output];
    const int32_t rank = port->tensor->spec.rank;
    /* A model whose batch is fixed at 1 has no batch to the compiler, so the output's axis 0 is there too. */
    const bool twice = state->batched && job->model->fixed_batch == 1 && rank == state->row.rank + output->rank + 2;
    if ((twice && append_row(&state->row, &(tb_shape){1, {1}})) || append_row(&state->row, output) ||
        state->batched + state->row.rank != rank)
        return TB_FAIL(TB_ERROR_SIGNATURE,
                       "the plan's Jacobian and the caller's disagree on whether there is a batch. "
                       "Give compile and generate the same model and --input, with a batch that is free.");
    return TB_OK;
}

static tb_status shape_port(tb_job *job, tb_port_state *state) {
    state->row = job->rows[state->port->variable];
    if (state->port->role == TB_ROLE_JACOBIAN) TB_TRY(shape_jacobian(job, state));
    state->sized = true;
    state->row_bytes = tb_dtype_size(state->dtype);
    bool too_large = false;
    for (int32_t axis = 0; axis < state->row.rank; axis++) {
        state->sized &= state->row.extents[axis] >= 0;
        too_large |= __builtin_mul_overflow(state->row_bytes, state->row.extents[axis], &state->row_bytes);
    }
    state->row_size = tb_shape_size(&state->row);
    if (state->sized) return too_large || state->row_bytes > INT64_C(1) << 48 ? TB_OUT_OF_MEMORY() : TB_OK;
    state->row_size = state->row_bytes = 0;
    if (tb_is_output(job, state)) return TB_OK;
    return TB_FAIL(TB_ERROR_SIGNATURE,
                   "the adjoint of '%s' was left out, and its shape is not known. Pass it, or give "
                   "compile the same --output as generate.",
                   job->model->variables[state->port->variable].spec.name);
}

/* The first batched input shows the grid. */
static tb_status find_grid(tb_job *job) {
    const tb_loaded *model = job->model;
    const tb_call *request = job->request;
    const bool independent = model->independent_rows || model->description.rows == TB_ROWS_INDEPENDENT;
    const bool guarded = request->where || request->valid || model->has_bounds;
    size_t f = 0;
    while (f < model->input_field_count && !model->variables[model->fields[f].variable].batched) f++;
    job->grid.shape.rank = 0;
    job->by_rows = false;
    if (f == model->input_field_count && guarded)
        return TB_FAIL(TB_ERROR_ARGUMENT, "masks need a batch, and this model has none that is free. If its rows are "
                                          "independent, load with independent_rows.");
    if (f == model->input_field_count || !tb_is_present(&request->inputs[f])) return TB_OK;
    tb_array view;
    tb_piece piece;
    const tb_status status = tb_view_argument(model, &request->inputs[f], &view, &piece);
    if (status) return tb_name_argument(model, TB_ROLE_VALUE, f, f, status);
    const tb_placed_field *field = &model->fields[f];
    const int32_t rank =
        view.rank - (model->variables[field->variable].spec.rank - 1) + (field->axis != TB_ANY && !field->width);
    const bool is_grid = model->independent_rows && rank >= 0 && rank != 1;
    job->by_rows = is_grid || guarded || (independent && model->batch == TB_BATCH_KNOWN);
    if (job->by_rows && model->batch == TB_BATCH_AMBIGUOUS)
        return TB_FAIL(TB_ERROR_SIGNATURE,
                       "the inputs' first extents have different names, so it is not clear which is "
                       "the batch. Generate with an --input for each, and call the batch's extent 'batch'.");
    if (job->by_rows) job->grid.shape.rank = is_grid ? rank : 1;
    for (int32_t axis = 0; axis < job->grid.shape.rank; axis++)
        job->grid.shape.extents[axis] = axis < view.rank ? view.shape[axis] : TB_ANY;
    return TB_OK;
}

static tb_status read_mask(tb_job *job, const char *name, const tb_array *mask, tb_piece *piece,
                           const tb_piece **found) {
    *found = mask ? piece : NULL;
    if (!mask) return TB_OK;
    tb_array view;
    tb_status status = tb_view_argument(job->model, &(tb_argument){.array = *mask}, &view, piece);
    if (!status) status = tb_cut_piece(job->model, &view, &job->grid.shape, NULL, 0, false, piece);
    if (!status && !tb_is_integer(piece->dtype) && !piece->logical)
        status = TB_FAIL(TB_ERROR_ARGUMENT, "is %s. Pass logicals or integers.", tb_dtype_name(piece->dtype));
    if (status) tb_error_prepend("the mask '%s' ", name);
    return status;
}

tb_status tb_read_request(tb_job *job) {
    const tb_loaded *model = job->model;
    const size_t variables = tb_variable_count(model), ports = job->entry->port_count;
    for (size_t p = 0; p < ports; p++) {
        const tb_spec *spec = &model->variables[job->ports[p].port->variable].spec;
        if (spec->rank == TB_ANY)
            return TB_FAIL(TB_ERROR_SIGNATURE,
                           "the model does not give the rank of '%s'. Declare it in the options' specs.", spec->name);
    }
    TB_TRY(find_grid(job));
    for (size_t v = 0; v < variables; v++)
        tb_row_of(&model->variables[v], job->by_rows && model->variables[v].batched, &job->rows[v]);
    job->piece_count = 0;
    for (size_t p = 0; p < ports; p++) TB_TRY(read_port(job, &job->ports[p]));
    if (tb_count_present(&job->lists) != job->piece_count) TB_TRY(refuse_stray(job));
    for (size_t v = 0; v < variables; v++) TB_TRY(settle_extents(job, v));
    for (size_t p = 0; p < ports; p++) TB_TRY(shape_port(job, &job->ports[p]));
    TB_TRY(read_mask(job, "where", job->request->where, &job->masks[0], &job->where));
    return read_mask(job, "valid", job->request->valid, &job->masks[1], &job->valid);
}
