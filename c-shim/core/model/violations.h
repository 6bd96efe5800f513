/* Values that are not as they must be: what to call them, and how often each has been seen. */
#ifndef TB_VIOLATIONS_H
#define TB_VIOLATIONS_H

#include "model/entries.h"

/* An integer that does not fit refuses the call. The others may only make their row invalid. */
typedef enum tb_fault { TB_BELOW, TB_ABOVE, TB_NOT_FINITE, TB_TOO_LARGE, TB_MISFIT, TB_NO_FAULT } tb_fault;

typedef struct tb_violation {
    const tb_port *port;
    const tb_shape *row;
    bool by_rows;    /* the row lacks the tensor's batch */
    int64_t element; /* or TB_ANY for the whole tensor */
    tb_fault fault;
    double value, bound;
    int32_t dtype; /* that it does not fit */
} tb_violation;

/* "the tangent of ", and so on; empty for a value. */
const char *tb_role_words(tb_role role);
/* Writes the message that refuses a call. `cell` holds the row's subscripts in the grid. */
void tb_explain_violation(const tb_loaded *model, const tb_violation *violation, const tb_shape *cell,
                          bool from_fortran);

/* A list, of one thread's or of the model's. Null is empty. */
typedef struct tb_tallies tb_tallies;

void tb_tally(tb_tallies **list, const tb_violation *violation);
void tb_free_tallies(tb_tallies *list);
/* tb_model_rejections, with either language's subscripts. */
tb_status tb_list_rejections(tb_model handle, bool from_fortran, char **text);

#endif
