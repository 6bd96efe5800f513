/* Moves and checks one strip: the same run of elements in each of some rows. */
#ifndef TB_STRIPS_H
#define TB_STRIPS_H

#include "call/job.h"

typedef enum tb_move {
    TB_GATHER,
    TB_GATHER_AND_CHECK,
    TB_CHECK, /* the field's values against their bounds; `packed` is not used */
    TB_SCATTER,
    TB_ADD,        /* scatters by adding */
    TB_TRY_SCATTER /* finds whether the values would fit */
} tb_move;

/* Steps go from row to row, and strides from element to element. */
typedef struct tb_strip {
    char *field; /* the caller's array at place 0 */
    int64_t field_step, field_stride;
    const int64_t *at; /* the rows' places, or null for 0, 1, 2 and so on */
    char *packed;      /* the port's buffer at the first row */
    int64_t packed_step;
    int64_t elements; /* the stride in `packed` and in the bounds, in elements */
    int64_t count, width;
    const double *lowest, *highest;
} tb_strip;

/* For reals of either kind on both sides. Returns false if a check finds a value that is not within its bounds. */
bool tb_move_reals(tb_move move, int32_t field_dtype, int32_t packed_dtype, const tb_strip *strip);
bool tb_all_finite(int32_t dtype, const void *values, int64_t count);

/* For all other types. Stops at a value that does not fit, and gives its row and its place in the strip. */
bool tb_move_others(tb_move move, const tb_piece *piece, int32_t packed_dtype, const tb_strip *strip, int64_t *row,
                    int64_t *element);

/* A real, integer or logical value. */
double tb_read_value(int32_t dtype, const void *address);

static inline char *tb_strip_row(const tb_strip *strip, int64_t row) {
    return strip->field + (strip->at ? strip->at[row] : row) * strip->field_step;
}

#endif
