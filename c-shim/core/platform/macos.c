#define _DARWIN_C_SOURCE 1
#include "platform.h"

#ifdef __APPLE__

#include <malloc/malloc.h>
#include <unistd.h>

void tb_os_trim_heap(void) {
    malloc_zone_pressure_relief(NULL, 0);
}

int64_t tb_os_core_count(void) {
    const long count = sysconf(_SC_NPROCESSORS_ONLN);
    return count > 0 ? count : 1;
}

#endif
