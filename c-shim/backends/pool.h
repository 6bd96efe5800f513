/* Memory that is freed all at once. A pool starts as null, and gives null if there is no room. */
#ifndef TENSORBRIDGE_POOL_H
#define TENSORBRIDGE_POOL_H

#include "wire.h"

#include <stdlib.h>
#include <string.h>

typedef union tb_pool_block {
    union tb_pool_block *next;
    max_align_t alignment;
} *tb_pool;

static inline void *tb_pool_zeros(tb_pool *pool, size_t count, size_t size) {
    const tb_pool block = count < SIZE_MAX / 4 / size ? calloc(1, sizeof *block + count * size) : NULL;
    if (!block) return NULL;
    block->next = *pool;
    return (*pool = block) + 1;
}

static inline char *tb_pool_text(tb_pool *pool, tb_bytes text) {
    char *copy = tb_pool_zeros(pool, text.size + 1, 1);
    return copy && text.size ? memcpy(copy, text.data, text.size) : copy;
}

static inline void tb_pool_free(tb_pool pool) {
    for (tb_pool next; pool; pool = next) {
        next = pool->next;
        free(pool);
    }
}

#endif
