#include "model/violations.h"

#include "model/slices.h"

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
    const bool is_jacobian = at->port->role == TB_ROLE_JACOBIAN;
    const tb_variable *variable = &model->variables[is_jacobian ? at->port->output : at->port->variable];
    const int32_t rank = is_jacobian ? 0 : at->row->rank;
    int64_t in_row[TB_MAX_RANK], subscripts[2 * TB_MAX_RANK];
    tb_unravel(at->element, rank, at->row->extents, in_row);
    size_t f = variable->first_field;
    const int32_t features = is_jacobian ? TB_ANY : tb_axes_of(model, f, at->by_rows, NULL).features;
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
                            is_jacobian ? variable->spec.name : field->name, is_jacobian && count ? " in cell " : "");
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
