/* Public structs that start with their size, and gain fields from one release to the next. */
#ifndef TB_GROWING_H
#define TB_GROWING_H

#include "error.h"

#include <string.h>

/* Each one's size when it was first released. A field that is added must start there, and not in padding. */
enum { TB_FIRST_OPTIONS_SIZE = 72, TB_FIRST_STATS_SIZE = 48, TB_FIRST_CALL_SIZE = 120, TB_FIRST_OPTIMIZER_SIZE = 64 };

_Static_assert(offsetof(tb_options, seed) == TB_FIRST_OPTIONS_SIZE, "no field may lie in an older struct's padding");
_Static_assert(offsetof(tb_stats, rows_skipped) == TB_FIRST_STATS_SIZE, "fields are added at the end");

/* Lays what the caller knows of over today's defaults. A later release's struct may ask for what we cannot do. */
static inline tb_status tb_read_growing(const void *given, size_t first_size, void *defaults, size_t size,
                                        const char *start) {
    const size_t given_size = *(const size_t *)given;
    if (given_size < first_size || given_size > size || given_size % 8)
        return TB_FAIL(TB_ERROR_ARGUMENT, "the struct is not this library's, or is a later release's. Start from %s.",
                       start);
    memcpy(defaults, given, given_size);
    return TB_OK;
}

#endif
