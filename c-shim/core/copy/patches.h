/* Moves and checks one patch: the same elements, evenly spaced, in each of some rows. */
#ifndef TB_PATCHES_H
#define TB_PATCHES_H

#include "tensorbridge_backend.h"

typedef enum tb_move {
    TB_GATHER,
    TB_GATHER_AND_CHECK,
    TB_CHECK,          /* the field's values against their bounds; `packed` is not used */
    TB_FIND_OVERFLOWS, /* among the field's values */
    TB_SCATTER,
    TB_ADD,        /* scatters by adding */
    TB_TRY_SCATTER /* finds whether the values would fit */
} tb_move;

/* How the caller's array holds a value. */
typedef struct tb_held_type {
    int32_t dtype;
    bool logical, from_one;
} tb_held_type;

/* Steps go from row to row, and strides from element to element. */
typedef struct tb_patch {
    char *field; /* the caller's array at place 0 */
    int64_t field_step, field_stride;
    const int64_t *at; /* the rows' places, or null for 0, 1, 2 and so on */
    char *packed;      /* the port's rows at the first one */
    int64_t packed_step;
    int64_t elements; /* the stride in `packed` and in the bounds, in elements */
    int64_t count, width;
    const double *lowest, *highest;
    int64_t pitch; /* 0, or `packed` has the rows side by side, and each of its elements stands for so many */
} tb_patch;

/* For reals of either kind on both sides. Returns false if a check finds a value that is not within its bounds. */
bool tb_move_reals(tb_move move, int32_t field_dtype, int32_t packed_dtype, const tb_patch *patch);
bool tb_all_finite(int32_t dtype, const void *values, int64_t count);

/* For all other types. Stops at a value that does not fit, and gives its row and its place in the patch. */
bool tb_move_others(tb_move move, tb_held_type held, int32_t packed_dtype, const tb_patch *patch, int64_t *row,
                    int64_t *element);

/* A real, integer or logical value. */
double tb_read_value(int32_t dtype, const void *address);

/* Whether the rows are neighbours in the field, and the elements in `packed`, with at least four of each. */
static inline bool tb_is_crossed(const tb_patch *patch, int64_t field_bytes) {
    return patch->field_step == field_bytes && !patch->at && patch->elements == 1 && patch->count >= 4 &&
           patch->width >= 4;
}

static inline char *tb_patch_row(const tb_patch *patch, int64_t row) {
    return patch->field + (patch->at ? patch->at[row] : row) * patch->field_step;
}

#endif
