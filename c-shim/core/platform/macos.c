#define _DARWIN_C_SOURCE 1
#include "platform.h"

#ifdef __APPLE__

#include <errno.h>
#include <malloc/malloc.h>
#include <unistd.h>

void tb_os_trim_heap(void) {
    malloc_zone_pressure_relief(NULL, 0);
}

void tb_os_use_huge_pages(void *memory, size_t bytes) {
    (void)memory, (void)bytes;
}

int64_t tb_os_core_count(void) {
    const long count = sysconf(_SC_NPROCESSORS_ONLN);
    return count > 0 ? count : 1;
}

int tb_os_create_unnamed(const char *folder, tb_os_file *file) {
    (void)folder, (void)file;
    return ENOTSUP;
}

int tb_os_give_name(tb_os_file file, const char *path) {
    (void)file, (void)path;
    return ENOTSUP;
}

#endif
