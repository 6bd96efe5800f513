/* Linked with --wrap=malloc, --wrap=calloc and --wrap=realloc, this aligns what a program's own objects allocate, so
 * that a plain Fortran `allocate` can be borrowed by every runtime. Shared libraries are not affected. */
#include "tensorbridge.h"

#include <stdlib.h>
#include <string.h>

void *__real_realloc(void *memory, size_t bytes);
void *__wrap_malloc(size_t bytes);
void *__wrap_calloc(size_t count, size_t size);
void *__wrap_realloc(void *memory, size_t bytes);

void *__wrap_malloc(size_t bytes) {
    void *memory;
    return posix_memalign(&memory, TB_ALIGNMENT, bytes ? bytes : 1) == 0 ? memory : NULL;
}

void *__wrap_calloc(size_t count, size_t size) {
    size_t bytes;
    void *memory = __builtin_mul_overflow(count, size, &bytes) ? NULL : __wrap_malloc(bytes);
    return memory ? memset(memory, 0, bytes) : NULL;
}

/* Assignment to an allocatable array reallocates it. */
void *__wrap_realloc(void *memory, size_t bytes) {
    void *moved = __real_realloc(memory, bytes);
    if ((uintptr_t)moved % TB_ALIGNMENT == 0) return moved;
    void *aligned = __wrap_malloc(bytes);
    if (!aligned) return moved;
    memcpy(aligned, moved, bytes);
    free(moved);
    return aligned;
}
