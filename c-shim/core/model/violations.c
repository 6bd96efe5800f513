#include "model/violations.h"

#include "model/change.h"
#include "model/slices.h"
#include "model/worker.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *tb_role_words(tb_role role) {
    static const char *const words[] = {"",
                                        "the tangent of ",
                                        "the adjoint of ",
                                        "the Jacobian of ",
                                        "the target for ",
                                        [TB_ROLE_WEIGHT] = "the loss weight of "};
    return words[role];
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

typedef struct element_name {
    const char *field;
    double base; /* from which its values count */
    char text[256 + 2 * TB_MAX_RANK * 22];
} element_name;

/* As the caller would write it: the field that holds the element, and its subscripts there. */
static element_name name_element(const tb_loaded *model, const tb_violation *at, const tb_shape *cell,
                                 bool from_fortran) {
    const bool is_jacobian = at->port->role == TB_ROLE_JACOBIAN, is_whole = is_jacobian || at->element == TB_ANY;
    const tb_variable *variable = &model->variables[is_jacobian ? at->port->output : at->port->variable];
    const int32_t rank = is_whole ? 0 : at->row->rank;
    int64_t in_row[TB_MAX_RANK], subscripts[2 * TB_MAX_RANK];
    tb_unravel(at->element, rank, at->row->extents, in_row);
    size_t f = variable->first_field;
    const int32_t features = is_whole ? TB_ANY : tb_axes_of(model, f, at->by_rows, NULL).features;
    const size_t last = f + variable->field_count - 1;
    while (features != TB_ANY && f < last && model->fields[f + 1].first <= in_row[features]) f++;
    const tb_placed_field *field = &model->fields[f];
    int32_t count = 0;
    for (int32_t axis = 0; axis <= rank; axis++) {
        for (int32_t i = 0; axis == (is_jacobian ? 0 : variable->batch_axis) && i < cell->rank; i++)
            subscripts[count++] = cell->extents[i];
        if (axis < rank && (axis != features || field->width))
            subscripts[count++] = in_row[axis] - (axis == features ? field->first : 0);
    }
    element_name name = {field->name, field->from_one, ""};
    char *end =
        name.text + sprintf(name.text, "%s%.200s%s", tb_role_words(at->port->role),
                            is_whole ? variable->spec.name : field->name, is_jacobian && count ? " in cell " : "");
    for (int32_t i = 0; i < count; i++) {
        const int64_t subscript = subscripts[model->reversed_axes ? count - 1 - i : i];
        end += from_fortran ? sprintf(end, "%s%" PRId64 "%s", i ? ", " : "(", subscript + 1, i + 1 < count ? "" : ")")
                            : sprintf(end, "[%" PRId64 "]", subscript);
    }
    return name;
}

typedef struct fault_text {
    char text[288];
} fault_text;

static fault_text describe_fault(const tb_violation *violation, const element_name *name) {
    fault_text out = {"not finite"};
    const bool below = violation->fault == TB_BELOW;
    if (violation->fault == TB_TOO_LARGE) strcpy(out.text, "too large for float32");
    if (violation->fault <= TB_ABOVE)
        sprintf(out.text, "%s its bound %.200s_%s = %s", below ? "below" : "above", name->field, below ? "min" : "max",
                format_number(violation->bound + name->base).text);
    return out;
}

void tb_explain_violation(const tb_loaded *model, const tb_violation *violation, const tb_shape *cell,
                          bool from_fortran) {
    const element_name name = name_element(model, violation, cell, from_fortran);
    tb_fail(tb_last_error(), TB_ERROR_VALUE, "%s is %s, ", name.text, format_number(violation->value + name.base).text);
    if (violation->fault != TB_MISFIT)
        tb_error_append("%s%s. %s", violation->fault > TB_ABOVE ? "which is " : "",
                        describe_fault(violation, &name).text,
                        violation->by_rows
                            ? "Pass 'valid' to have such rows flagged and left alone, or leave them out with 'where'."
                            : "Check the value, and its units.");
    else if (name.base && violation->value < 0)
        tb_error_append("but an index counts from 1.");
    else
        tb_error_append("which does not fit in %s. Use a wider type.", tb_dtype_name(violation->dtype));
}

typedef struct tally {
    int64_t count;
    double worst, bound;
} tally;

/* Beyond this, a line for each element would be more than anyone reads. */
enum { MOST_ELEMENTS = 1 << 14 };

/* Of one tensor, with rows of one shape. */
struct tb_tallies {
    tb_tallies *next;
    const tb_port *port;
    tb_shape row;
    bool by_rows, by_element;
    int64_t size;
    tally elements[][TB_MISFIT];
};

static tb_tallies *tallies_for(tb_tallies **list, const tb_violation *violation) {
    const tb_port *port = violation->port;
    const tb_shape *row = violation->row;
    for (; *list; list = &(*list)->next) {
        const tb_tallies *each = *list;
        if (each->port->variable == port->variable && each->port->role == port->role &&
            each->port->output == port->output && each->row.rank == row->rank && tb_shape_ends_with(&each->row, row))
            return *list;
    }
    const bool by_element = port->role != TB_ROLE_JACOBIAN && tb_shape_size(row) <= MOST_ELEMENTS;
    const int64_t size = by_element ? tb_shape_size(row) : 1;
    *list = calloc(1, sizeof **list + (size_t)size * sizeof *(*list)->elements);
    if (*list) **list = (tb_tallies){NULL, port, *row, violation->by_rows, by_element, size};
    return *list;
}

static void add(tb_tallies **list, const tb_violation *violation, int64_t count) {
    tb_tallies *tallies = tallies_for(list, violation);
    if (!tallies) return; /* the call itself needs no memory, so it goes on */
    tally *seen = &tallies->elements[tallies->by_element ? violation->element : 0][violation->fault];
    const double value = violation->value;
    const bool is_worse = violation->fault == TB_BELOW   ? value < seen->worst
                          : violation->fault == TB_ABOVE ? value > seen->worst
                                                         : fabs(value) > fabs(seen->worst);
    if (!seen->count || is_worse) *seen = (tally){seen->count, value, violation->bound};
    seen->count += count;
}

void tb_tally(tb_tallies **list, const tb_violation *violation) {
    add(list, violation, 1);
}

void tb_free_tallies(tb_tallies *list) {
    for (tb_tallies *next; list; list = next) {
        next = list->next;
        free(list);
    }
}

/* Tally `index` as its worst violation. Returns its count. */
static int64_t read_tally(const tb_tallies *tallies, int64_t index, tb_violation *worst) {
    const tally seen = tallies->elements[index / TB_MISFIT][index % TB_MISFIT];
    *worst = (tb_violation){tallies->port,
                            &tallies->row,
                            tallies->by_rows,
                            tallies->by_element ? index / TB_MISFIT : TB_ANY,
                            (tb_fault)(index % TB_MISFIT),
                            seen.worst,
                            seen.bound,
                            0};
    return seen.count;
}

/* In the order of the tensors. Returns the length, as snprintf does. */
static size_t write_lines(const tb_loaded *model, const tb_tallies *all, bool from_fortran, char *text, size_t room) {
    size_t length = 0;
    for (size_t v = 0; v < tb_variable_count(model); v++)
        for (const tb_tallies *each = all; each; each = each->next)
            for (int64_t i = 0; each->port->variable == v && i < each->size * TB_MISFIT; i++) {
                tb_violation worst;
                const int64_t count = read_tally(each, i, &worst);
                if (!count) continue;
                const element_name name = name_element(model, &worst, &(tb_shape){0}, from_fortran);
                length += (size_t)snprintf(text ? text + length : NULL, text ? room - length : 0,
                                           "%s%s was %s in %" PRId64 " %s%s; the worst value was %s",
                                           length ? "\n" : "", name.text, describe_fault(&worst, &name).text, count,
                                           !each->by_element ? "place"
                                           : each->by_rows   ? "row"
                                                             : "call",
                                           count > 1 ? "s" : "", format_number(worst.value + name.base).text);
            }
    return length;
}

tb_status tb_list_rejections(tb_model handle, bool from_fortran, char **text) {
    if (!text) return TB_FAIL(TB_ERROR_ARGUMENT, "tb_model_rejections was given a null pointer");
    tb_change change;
    TB_TRY(tb_begin_change(handle, &change));
    tb_tallies *all = NULL;
    tb_violation worst;
    for (uint32_t thread = 0; thread < tb_thread_count(); thread++) {
        const tb_worker *worker = change.model->workers[thread];
        for (const tb_tallies *each = worker ? worker->tallies : NULL; each; each = each->next)
            for (int64_t i = 0, count; i < each->size * TB_MISFIT; i++)
                if ((count = read_tally(each, i, &worst))) add(&all, &worst, count);
    }
    const size_t room = write_lines(change.model, all, from_fortran, NULL, 0) + 1;
    if ((*text = tb_allocate_zeroed(room, 1))) write_lines(change.model, all, from_fortran, *text, room);
    tb_free_tallies(all);
    return tb_end_change(&change, *text ? TB_OK : TB_OUT_OF_MEMORY());
}

tb_status tb_model_rejections(tb_model model, char **text) {
    return tb_list_rejections(model, false, text);
}
