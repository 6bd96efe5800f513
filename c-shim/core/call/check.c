/* Checks a request: finds its grid, and makes a slice of each argument. */
#include "call/schedule.h"
#include "model/violations.h"

typedef struct checker {
    tb_schedule *schedule;
    const tb_loaded *model;
    const tb_request *request;
} checker;

/* An argument by what it is for. `output_field` differs from `field` only for a Jacobian. */
typedef struct purpose {
    tb_role role;
    size_t field, output_field;
} purpose;

static size_t length_of(const tb_request *request, size_t list) {
    if (!(request->form >> list & 1)) return 0;
    if (list == TB_JACOBIANS) return request->input_count * request->output_count;
    if (list >= TB_WHERE) return 1;
    return list < TB_JACOBIANS && list % 2 == 0 ? request->input_count : request->output_count;
}

size_t tb_count_present(const tb_request *request) {
    size_t count = 0;
    for (size_t list = 0; list < TB_DEFAULT_WEIGHT; list++)
        for (size_t i = 0, length = length_of(request, list); i < length; i++)
            count += tb_is_present(&request->lists[list][i]);
    return count;
}

/* Null if it is absent. Also notes its place in the slice. */
static const tb_argument *find_argument(const checker *c, purpose of, tb_slice *slice) {
    const size_t inputs = c->model->input_field_count;
    const bool of_output = of.field >= inputs;
    slice->list = of.role == TB_ROLE_WEIGHT   ? TB_LOSS_WEIGHTS
                  : of.role == TB_ROLE_TARGET ? TB_TARGETS
                                              : 2 * (size_t)of.role + of_output;
    slice->index = of.role == TB_ROLE_JACOBIAN ? (of.output_field - inputs) * inputs + of.field
                                               : of.field - (of_output ? inputs : 0);
    if (!(c->request->form >> slice->list & 1) || (of.role >= TB_ROLE_TARGET && !of_output)) return NULL;
    const tb_argument *argument = &c->request->lists[slice->list][slice->index];
    return tb_is_present(argument) ? argument : NULL;
}

/* Puts "the tangent of 'T' " before the last message, and returns `status`. */
static tb_status name_argument(const tb_loaded *model, purpose of, tb_status status) {
    const char *name = model->fields[of.field].name;
    if (of.role == TB_ROLE_JACOBIAN)
        tb_error_prepend("%s'%s' by '%s' ", tb_role_words(of.role), model->fields[of.output_field].name, name);
    else if (of.role == TB_ROLE_VALUE)
        tb_error_prepend("%s '%s' ", of.field < model->input_field_count ? "input" : "output", name);
    else
        tb_error_prepend("%s'%s' ", tb_role_words(of.role), name);
    return status;
}

static tb_field_axes axes_of(const checker *c, size_t field) {
    return tb_axes_of(c->model, field, c->schedule->by_rows, &c->schedule->rows[c->model->fields[field].variable]);
}

static tb_status check_type(const tb_port_layout *port, const tb_placed_field *field, tb_held_type held) {
    if ((held.dtype == port->dtype && held.logical == (port->dtype == TB_BOOL)) ||
        (tb_is_real(held.dtype) && tb_is_real(port->dtype)))
        return TB_OK;
    if (field->converts && (tb_is_integer(held.dtype) || held.logical) && port->port->role == TB_ROLE_VALUE &&
        (tb_is_integer(port->dtype) || port->dtype == TB_BOOL || (tb_is_real(port->dtype) && !port->is_output)))
        return TB_OK;
    return TB_FAIL(TB_ERROR_ARGUMENT, "is %s, but the model has %s. Convert it first.", tb_dtype_name(held.dtype),
                   tb_dtype_name(port->dtype));
}

/* Says whether it is the model itself that the array does not fit, or only the call's other arrays. */
__attribute__((cold)) static tb_status refuse_shape(const checker *c, const tb_port_layout *port, tb_array_form form,
                                                    tb_array view, const tb_expected_shape *learnt) {
    const tb_loaded *model = c->model;
    const tb_variable *variable = &model->variables[port->port->variable];
    const bool is_value = port->port->role == TB_ROLE_VALUE && variable->spec.rank != TB_ANY;
    tb_shape row, grid = c->schedule->grid.shape;
    for (int32_t axis = 0; axis < grid.rank; axis++) grid.extents[axis] = variable->spec.shape[variable->batch_axis];
    tb_row_of(variable, c->schedule->by_rows, &row);
    form.parts->row = &row;
    if (form.grid) form.grid = &grid;
    tb_expected_shape stated = *learnt;
    if (is_value) tb_expect_shape(&form, &stated);
    if (!is_value || tb_has_shape(&view, &stated))
        return tb_refuse_shape(
            model, &view, is_value && port->is_output ? "the model gives" : "the model and the other arguments need",
            learnt);
    tb_refuse_shape(model, &view, "the model has", &stated);
    tb_array transposed = view;
    tb_reverse_axes(&transposed);
    const bool fits_transposed = tb_has_shape(&transposed, &stated);
    stated.extents[0] = TB_ANY;
    if (fits_transposed)
        tb_error_append(" Its axes are in the opposite order: transpose it, or generate with '--axes %s'.",
                        model->reversed_axes ? "same" : "reversed");
    else if (view.rank > 1 && !model->independent_rows && tb_has_shape(&view, &stated))
        tb_error_append(" If only the batch differs and rows are independent, load with independent_rows.");
    return TB_ERROR_SHAPE;
}

/* A loss weight is a scalar, or has the shape of one row. */
static void broadcast(const checker *c, const tb_array_form *form, tb_expected_shape *expected, tb_array *view) {
    const size_t field = (size_t)(form->parts->field - c->model->fields);
    const bool has_batch = !c->schedule->by_rows && c->model->variables[form->parts->field->variable].batched;
    const int32_t batch = has_batch ? tb_axes_of(c->model, field, true, NULL).grid_at : TB_MAX_RANK;
    const tb_array given = *view;
    if (given.rank && given.rank != expected->rank - has_batch) return;
    view->rank = expected->rank;
    for (int32_t axis = 0; axis < view->rank; axis++) {
        const bool repeats = !given.rank || axis == batch;
        view->shape[axis] = repeats ? expected->extents[axis] : given.shape[axis - (axis > batch)];
        view->strides[axis] = repeats ? 0 : given.strides[axis - (axis > batch)];
    }
}

/* An owned result takes the runtime's own buffer, and then has no slice. Blocks of a fixed batch fill it as they would
 * an array, whose memory comes with each call. */
static tb_status view_result(const checker *c, const tb_port_layout *port, const tb_placed_field *field, tb_array *view,
                             tb_slice *slice) {
    const tb_schedule *schedule = c->schedule;
    if (port->port->role != TB_ROLE_VALUE || field->axis != TB_ANY ||
        c->request->form & (1 << TB_WHERE | 1 << TB_VALID))
        return TB_FAIL(TB_ERROR_ARGUMENT,
                       "is a tb_tensor, which takes only a whole output, with no masks. Pass an array.");
    view->dtype = 0;
    if (!c->model->fixed_batch || !port->batched || *schedule->grid.shape.extents == c->model->fixed_batch)
        return TB_OK;
    tb_port_layout sized = *port;
    sized.row = schedule->rows[field->variable];
    TB_TRY(tb_size_port(&sized));
    if (!sized.sized)
        return TB_FAIL(TB_ERROR_SHAPE, "has free extents, so blocks cannot fill a tensor. Pass an array.");
    tb_describe_port(&sized, NULL, *schedule->grid.shape.extents, view);
    *slice = (tb_slice){.given = *view, .held = {port->dtype, port->dtype == TB_BOOL, false}};
    return TB_OK;
}

static tb_status read_slice(const checker *c, tb_port_layout *port, purpose of, const tb_argument *argument) {
    tb_schedule *schedule = c->schedule;
    tb_slice *slice = schedule->slices_end;
    const bool is_jacobian = of.role == TB_ROLE_JACOBIAN, is_weight = of.role == TB_ROLE_WEIGHT;
    const tb_array_form form = {port->batched && !is_weight ? &schedule->grid.shape : NULL,
                                1 + is_jacobian,
                                {axes_of(c, of.field), axes_of(c, of.output_field)},
                                is_jacobian && c->request->form & TB_OUTPUT_AXES_FIRST};
    tb_array view;
    schedule->is_reusable &= !argument->tensor;
    if (port->is_output && argument->tensor) port->tensor = argument->tensor;
    TB_TRY(port->tensor ? view_result(c, port, form.parts->field, &view, slice)
                        : tb_view_argument(c->model, argument, &view, slice));
    if (!view.dtype) return TB_OK;
    TB_TRY(check_type(port, form.parts->field, slice->held));
    tb_shape *row = form.parts->row;
    if (row->rank == TB_ANY) {
        const int32_t rank = view.rank - (form.grid ? form.grid->rank : 0);
        for (row->rank = 0; row->rank < rank; row->rank++) row->extents[row->rank] = TB_ANY;
    }
    tb_expected_shape expected;
    tb_expect_shape(&form, &expected);
    if (is_weight) broadcast(c, &form, &expected, &view);
    if (!tb_has_shape(&view, &expected)) return refuse_shape(c, port, form, view, &expected);
    tb_cut_slice(&view, &form, slice);
    port->slices_end = ++schedule->slices_end;
    return TB_OK;
}

static tb_status read_port(const checker *c, tb_port_layout *port, size_t *defaults) {
    const tb_role role = port->port->role;
    const bool is_jacobian = role == TB_ROLE_JACOBIAN;
    const tb_variable *variable = &c->model->variables[port->port->variable],
                      *output = &c->model->variables[port->port->output];
    port->batched = c->schedule->by_rows && (is_jacobian ? output : variable)->batched;
    port->batch_axis = is_jacobian ? 0 : variable->batch_axis;
    port->slices = port->slices_end = c->schedule->slices_end;
    port->tensor = NULL;
    for (size_t f = variable->first_field; f < variable->first_field + variable->field_count; f++)
        for (size_t i = 0; i < (is_jacobian ? output->field_count : 1); i++) {
            const purpose of = {role, f, is_jacobian ? output->first_field + i : f};
            tb_slice *slice = c->schedule->slices_end;
            const tb_argument *argument = find_argument(c, of, slice);
            if (!argument && role == TB_ROLE_WEIGHT) {
                argument = &c->request->lists[slice->list = TB_DEFAULT_WEIGHT][slice->index = 0];
                ++*defaults;
            }
            tb_status status = argument ? read_slice(c, port, of, argument) : TB_OK;
            if (!argument && (role == TB_ROLE_TARGET || (role == TB_ROLE_VALUE && !port->is_output)))
                status = TB_FAIL(TB_ERROR_ARGUMENT, "is missing. Pass it.");
            if (status) return name_argument(c->model, of, status);
        }
    return TB_OK;
}

/* Refuses the first argument that no port takes. */
static tb_status refuse_stray(const checker *c) {
    static const tb_role roles[] = {TB_ROLE_VALUE,    TB_ROLE_TANGENT, TB_ROLE_ADJOINT,
                                    TB_ROLE_JACOBIAN, TB_ROLE_TARGET,  TB_ROLE_WEIGHT};
    const tb_placed_field *fields = c->model->fields;
    const size_t inputs = c->model->input_field_count, count = c->model->field_count;
    const char *entry = tb_entry_name(c->schedule->kind);
    for (const tb_role *role = roles; role < roles + sizeof roles / sizeof *roles; role++)
        for (size_t f = 0; f < (*role == TB_ROLE_JACOBIAN ? inputs : count); f++)
            for (size_t o = inputs; o < (*role == TB_ROLE_JACOBIAN ? count : inputs + 1); o++) {
                const purpose of = {*role, f, o};
                if (!find_argument(c, of, &(tb_slice){0}) ||
                    tb_has_port(c->schedule, *role, fields[f].variable, fields[o].variable))
                    continue;
                tb_fail(tb_last_error(), TB_ERROR_SIGNATURE, "is not in this plan's %s. %s", entry,
                        *role == TB_ROLE_WEIGHT
                            ? "If the output is real, the plan is an earlier release's: compile the model again."
                            : "Only reals have derivatives; if it is one, compile with the same --wrt as generate.");
                return name_argument(c->model, of, TB_ERROR_SIGNATURE);
            }
    return TB_OK;
}

static tb_status refuse_unclear_batch(const tb_loaded *model) {
    if (model->batch == TB_BATCH_NONE)
        return TB_FAIL(TB_ERROR_ARGUMENT, "masks need a batch, and this model has none that is free. If its rows are "
                                          "independent, load with independent_rows.");
    return TB_FAIL(TB_ERROR_SIGNATURE,
                   "it is not clear which of the inputs' free extents is the batch. Generate with an --input for "
                   "each, and call the batch's extent 'batch'; in C, declare that extent as TB_BATCH.");
}

/* The first batched input shows the grid. */
static tb_status find_grid(const checker *c) {
    const tb_loaded *model = c->model;
    const tb_request *request = c->request;
    tb_shape *grid = &c->schedule->grid.shape;
    const bool masked = request->form & (1 << TB_WHERE | 1 << TB_VALID);
    grid->rank = 0;
    c->schedule->by_rows = false;
    if (model->batch == TB_BATCH_NONE) return masked ? refuse_unclear_batch(model) : TB_OK;
    size_t f = 0;
    while (!model->variables[model->fields[f].variable].batched) f++;
    const tb_placed_field *field = &model->fields[f];
    const tb_variable *variable = &model->variables[field->variable];
    tb_array view;
    tb_slice slice;
    if (tb_view_argument(model, &request->lists[TB_INPUTS][f], &view, &slice)) return TB_OK; /* its port says why */
    const int32_t rank = view.rank - (variable->spec.rank - 1) + (field->axis != TB_ANY && !field->width);
    bool is_grid = model->independent_rows && rank >= 0 && rank != 1;
    for (size_t o = 0; o < length_of(request, TB_OUTPUTS); o++) is_grid &= !request->lists[TB_OUTPUTS][o].tensor;
    const bool names_cells = is_grid || masked || length_of(request, TB_ROW_IDS);
    if (names_cells && model->batch == TB_BATCH_AMBIGUOUS) return refuse_unclear_batch(model);
    if (!names_cells && !model->splits && !(model->has_bounds && model->batch == TB_BATCH_KNOWN)) return TB_OK;
    c->schedule->by_rows = true;
    grid->rank = is_grid ? rank : 1;
    const int64_t stated = variable->spec.shape[variable->batch_axis];
    for (int32_t axis = 0, at = tb_axes_of(model, f, true, NULL).grid_at; axis < grid->rank; axis++, at++)
        grid->extents[axis] = stated >= 0 ? stated : at < view.rank ? view.shape[at] : TB_ANY;
    return TB_OK;
}

/* Reads a mask, or the rows' ids. */
static tb_status read_cells(const checker *c, size_t list, const char *name, const tb_slice **found) {
    *found = NULL;
    if (!length_of(c->request, list)) return TB_OK;
    tb_slice *slice = c->schedule->slices_end++;
    const tb_array_form form = {.grid = &c->schedule->grid.shape};
    tb_expected_shape expected;
    tb_expect_shape(&form, &expected);
    tb_array view;
    tb_status status = tb_view_argument(c->model, c->request->lists[list], &view, slice);
    if (!status && !tb_has_shape(&view, &expected))
        status = tb_refuse_shape(c->model, &view, "the model and the other arguments need", &expected);
    if (!status && (slice->held.logical ? list == TB_ROW_IDS : !tb_is_integer(view.dtype)))
        status = TB_FAIL(TB_ERROR_ARGUMENT, "is %s. Pass %sintegers.",
                         tb_dtype_name(slice->held.logical ? TB_BOOL : view.dtype),
                         list == TB_ROW_IDS ? "" : "logicals or ");
    if (status) {
        tb_error_prepend("%s ", name);
        return status;
    }
    tb_cut_slice(&view, &form, slice);
    slice->list = list;
    slice->index = 0;
    *found = slice;
    return TB_OK;
}

static tb_status check_form(const checker *c) {
    /* Each list, and as bits the entries that take it. */
    static const struct {
        const char *name;
        unsigned entries;
    } uses[] = {
        {"inputs", ~0u},
        {"outputs", ~(1u << TB_BACKWARD | 1u << TB_TRAIN)},
        {"input_tangents", 1u << TB_TANGENT},
        {"output_tangents", 1u << TB_TANGENT},
        {"input_adjoints", 1u << TB_ADJOINT},
        {"output_adjoints", 1u << TB_ADJOINT | 1u << TB_BACKWARD},
        {"jacobians", 1u << TB_JACOBIAN},
        {"targets", 1u << TB_TRAIN},
        {"loss_weights", 1u << TB_TRAIN},
    };
    const tb_request *request = c->request;
    const tb_entry entry = c->schedule->kind;
    const size_t inputs = c->model->input_field_count, outputs = c->model->field_count - inputs;
    if (request->input_count != inputs || request->output_count != outputs)
        return TB_FAIL(TB_ERROR_ARGUMENT, "the model has %zu inputs and %zu outputs, but %zu and %zu were given",
                       inputs, outputs, request->input_count, request->output_count);
    if (inputs && !length_of(request, TB_INPUTS)) return TB_FAIL(TB_ERROR_ARGUMENT, "the list of arguments is null");
    for (size_t list = 0; list < TB_WHERE; list++)
        for (size_t i = 0; !(uses[list].entries >> entry & 1) && i < length_of(request, list); i++)
            if (tb_is_present(&request->lists[list][i]))
                return TB_FAIL(TB_ERROR_ARGUMENT, "%s takes no %s. Leave that out.", tb_entry_name(entry),
                               uses[list].name);
    if (length_of(request, TB_ROW_IDS) && c->model->description.stochastic && !c->model->description.plan)
        return TB_FAIL(TB_ERROR_ARGUMENT,
                       "step and row_ids need a plan, and this is %s. Load what 'tensorbridge compile' makes of it.",
                       tb_format_title(c->model->format));
    return TB_OK;
}

tb_status tb_check_request(tb_schedule *schedule, const tb_request *request) {
    const tb_loaded *model = schedule->model;
    const checker *c = &(checker){schedule, model, request};
    TB_TRY(check_form(c));
    TB_TRY(find_grid(c));
    for (size_t v = 0; v < tb_variable_count(model); v++)
        tb_row_of(&model->variables[v], schedule->by_rows, &schedule->rows[v]);
    schedule->slices_end = schedule->slices;
    schedule->accumulates = request->form & TB_ACCUMULATES;
    schedule->is_reusable = true;
    size_t defaults = 0, listed = 0;
    for (tb_port_layout *port = schedule->ports; port < schedule->outputs; port++)
        TB_TRY(read_port(c, port, &defaults));
    TB_TRY(read_cells(c, TB_WHERE, "the mask 'where'", &schedule->where));
    TB_TRY(read_cells(c, TB_ROW_IDS, "row_ids", &schedule->row_ids));
    const tb_slice *results = schedule->slices_end;
    for (tb_port_layout *port = schedule->outputs; port < schedule->ports_end; port++)
        TB_TRY(read_port(c, port, &defaults));
    TB_TRY(read_cells(c, TB_VALID, "the mask 'valid'", &schedule->valid));
    for (tb_slice *slice = schedule->slices; slice < schedule->slices_end; slice++) {
        slice->number = (size_t)(slice - schedule->slices);
        slice->is_result = slice >= results && slice != schedule->valid;
    }
    for (size_t list = 0; list < TB_DEFAULT_WEIGHT; list++) listed += length_of(request, list);
    const size_t taken = (size_t)(schedule->slices_end - schedule->slices) - defaults;
    schedule->has_absent = taken < listed;
    schedule->present_count = taken;
    if (schedule->has_absent && tb_count_present(request) != taken) TB_TRY(refuse_stray(c));
    return tb_shape_ports(schedule);
}
