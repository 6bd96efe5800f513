/* For runtimes that allocate and free every layer's result in every call. */
#ifndef TENSORBRIDGE_WARM_HEAP_H
#define TENSORBRIDGE_WARM_HEAP_H

#include <stdlib.h>

/* glibc gives such memory back to the kernel, and the next call's page faults can double its time. It learns to keep
 * it from the largest block, up to 32 MiB, that it has seen freed, so show it one. No page of it is touched, and
 * thresholds that the program has set stay as they are. */
static inline void tb_keep_heap_warm(void) {
    void *volatile block = malloc(31 << 20);
    free(block);
}

#endif
