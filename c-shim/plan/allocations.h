/* Memory that is freed all at once, so that a load can give up at any point. */
#ifndef TBP_ALLOCATIONS_H
#define TBP_ALLOCATIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zeroed memory that lives until tbp_free_all(*allocations), or null. */
void *tbp_allocate(void **allocations, size_t count, size_t size);
/* The same, aligned for any vector. */
void *tbp_allocate_aligned(void **allocations, size_t bytes);
void tbp_free_all(void *allocations);

/* Aligned memory that only grows, so what fitted it once always will. It starts zeroed. */
typedef struct tbp_scratch {
    char *data;
    int64_t bytes;
    void *allocation; /* for tbp_free_all */
} tbp_scratch;

/* False if memory is short. What it held may be lost. */
bool tbp_grow(tbp_scratch *scratch, int64_t bytes);

#endif
