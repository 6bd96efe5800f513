/* Memory that is freed all at once, so that a load can give up at any point. */
#ifndef TBP_ALLOCATIONS_H
#define TBP_ALLOCATIONS_H

#include <stddef.h>

/* Zeroed memory that lives until tbp_free_all(*allocations), or null. */
void *tbp_allocate(void **allocations, size_t count, size_t size);
/* The same, aligned for any vector. */
void *tbp_allocate_aligned(void **allocations, size_t bytes);
void tbp_free_all(void *allocations);

#endif
