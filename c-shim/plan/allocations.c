#include "plan.h"

#include <stdlib.h>

typedef union header {
    union header *next;
    max_align_t alignment;
} header;

void *tbp_allocate(void **allocations, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 4) return NULL;
    header *block = calloc(1, sizeof(header) + bytes);
    if (!block) return NULL;
    block->next = *allocations;
    *allocations = block;
    return block + 1;
}

void *tbp_allocate_aligned(void **allocations, size_t bytes) {
    const size_t alignment = bytes >= TB_HUGE_PAGE ? TB_HUGE_PAGE : TB_ALIGNMENT;
    char *block = bytes > SIZE_MAX / 4 ? NULL : tbp_allocate(allocations, bytes + alignment, 1);
    if (!block) return NULL;
    block += -(uintptr_t)block & (alignment - 1);
    /* Large weights are streamed on every call, and small pages would miss the TLB all the way. */
    if (bytes >= TB_HUGE_PAGE) tb_os_use_huge_pages(block, bytes);
    return block;
}

void tbp_free_all(void *allocations) {
    for (header *block = allocations, *next; block; block = next) {
        next = block->next;
        free(block);
    }
}

bool tbp_grow(tbp_scratch *scratch, int64_t bytes) {
    if (scratch->data && bytes <= scratch->bytes) return true;
    tbp_scratch larger = {.bytes = bytes};
    if (!(larger.data = tbp_allocate_aligned(&larger.allocation, (size_t)bytes))) return false;
    tbp_free_all(scratch->allocation);
    *scratch = larger;
    return true;
}
