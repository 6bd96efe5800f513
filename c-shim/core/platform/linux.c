#define _GNU_SOURCE 1
#include "platform.h"

#ifdef __linux__

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <malloc.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define OPEN_FILES "/proc/self/fd"

void tb_os_trim_heap(void) {
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

void tb_os_use_huge_pages(void *memory, size_t bytes) {
    const size_t lead = (size_t)(-(uintptr_t)memory % TB_HUGE_PAGE);
    if (bytes >= lead + TB_HUGE_PAGE)
        madvise((char *)memory + lead, (bytes - lead) / TB_HUGE_PAGE * TB_HUGE_PAGE, MADV_HUGEPAGE);
}

int64_t tb_os_core_count(void) {
    cpu_set_t masks[8]; /* one holds only 1024 cores */
    if (sched_getaffinity(getpid(), sizeof masks, masks) != 0) return 1;
    return CPU_COUNT_S(sizeof masks, masks);
}

int tb_os_create_unnamed(const char *folder, tb_os_file *file) {
    if (!tb_os_exists(OPEN_FILES)) return ENOTSUP;
    *file = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
    return *file < 0 ? errno : 0;
}

int tb_os_give_name(tb_os_file file, const char *path) {
    char own[64];
    snprintf(own, sizeof own, OPEN_FILES "/%d", (int)file);
    return linkat(AT_FDCWD, own, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0 ? 0 : errno;
}

static bool find_in(const char *folder, size_t length, const char *name, char *path) {
    return snprintf(path, TB_PATH_MAX, "%.*s/tensorbridge/%s", (int)length, folder, name) < TB_PATH_MAX &&
           tb_os_exists(path);
}

bool tb_os_find_companion(const char *name, char *path) {
    static const char in_this_library;
    Dl_info self;
    struct link_map *map = NULL;
    if (dladdr1(&in_this_library, &self, (void **)&map, RTLD_DL_LINKMAP)) {
        const char *slash = strrchr(map->l_name, '/');
        if (slash && find_in(map->l_name, (size_t)(slash - map->l_name), name, path)) return true;
    }
    /* The run path is that of whatever this code was linked into: a program, or its own shared library. */
    void *owner = dlopen(map && *map->l_name ? map->l_name : NULL, RTLD_LAZY | RTLD_NOLOAD);
    Dl_serinfo size, *search = NULL;
    bool found = false;
    if (owner && dlinfo(owner, RTLD_DI_SERINFOSIZE, &size) == 0 && (search = malloc(size.dls_size))) {
        *search = size;
        const Dl_serpath *folders = search->dls_serpath;
        if (dlinfo(owner, RTLD_DI_SERINFO, search) == 0)
            for (unsigned i = 0; i < search->dls_cnt && !found; i++)
                found = find_in(folders[i].dls_name, strlen(folders[i].dls_name), name, path);
    }
    free(search);
    if (owner) dlclose(owner);
    return found;
}

bool tb_os_has_loaded(const char *name) {
    return dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
}

void *tb_os_open_library(const char *path) {
    return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

tb_os_function tb_os_find_function(void *library, const char *name) {
    void *symbol = library ? dlsym(library, name) : NULL;
    tb_os_function function;
    memcpy(&function, &symbol, sizeof function);
    return function;
}

const char *tb_os_library_error(void) {
    const char *reason = dlerror();
    return reason ? reason : "the loader gave no reason";
}

void *tb_os_library_at(const void *address) {
    Dl_info owner;
    return dladdr(address, &owner) ? dlopen(owner.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

#endif
