/* All that the core and the engine ask of the operating system. Beyond this they use only standard C and what every
 * system's compiler has: POSIX threads, strdup, strcasecmp and tsearch. Each source file here is empty on a system
 * that is not its own. None uses the core, so a plug-in may compile its own copy. */
#ifndef TB_PLATFORM_H
#define TB_PLATFORM_H

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __MINGW32__
#include <math.h>
/* MinGW's own versions lose digits, and all of them at a large angle. These are the system's. */
extern double (*__imp_sin)(double), (*__imp_cos)(double), (*__imp_pow)(double, double);
extern float (*__imp_powf)(float, float);
#define sin(x) __imp_sin(x)
#define cos(x) __imp_cos(x)
#define pow(x, y) __imp_pow(x, y)
#define powf(x, y) __imp_powf(x, y)
#endif

/* Memory */

/* Null if there is no room. `alignment` is a power of two, of 8 or more. Only tb_os_free may free it. */
void *tb_os_allocate(size_t bytes, size_t alignment);
void tb_os_free(void *memory);
/* Gives back to the system what the heap holds and does not use. */
void tb_os_trim_heap(void);
enum { TB_HUGE_PAGE = 2 << 20 };

/* Threads, processes and time */

/* The thread takes no signals, which are left to the simulation's own threads. */
bool tb_os_start_thread(pthread_t *thread, void *(*work)(void *), void *argument);
void tb_os_yield(void);
/* For at most about 50 microseconds. */
void tb_os_sleep(void);
/* The cores that this process may use. */
int64_t tb_os_core_count(void);
int64_t tb_os_process_id(void);
/* As pthread_atfork. */
void tb_os_at_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));
/* From a clock that never steps back. */
double tb_os_seconds(void);
/* Differs from call to call, and from process to process. */
uint64_t tb_os_fresh_seed(void);

/* Files. Paths are UTF-8. Each function that returns an int gives 0 or a cause, which is an errno or one of these. */

enum { TB_OS_NOT_PLAIN = -1, TB_OS_ENDS_EARLY = -2, TB_OS_IN_USE = -3, TB_OS_BAD_NAME = -4 };
/* Each path that is written here has room for so many bytes. */
enum { TB_PATH_MAX = 4096 };

#ifdef _WIN32
#define TB_SEPARATORS "/\\"
#else
#define TB_SEPARATORS "/"
#endif

/* Where the last part of a path starts. */
static inline size_t tb_os_name_start(const char *path) {
    size_t start = strlen(path);
    while (start && !strchr(TB_SEPARATORS, path[start - 1])) start--;
    return start;
}

typedef intptr_t tb_os_file;

/* A cause in words, valid until this thread asks again. */
static inline const char *tb_os_reason(int cause) {
    switch (cause) {
    case TB_OS_NOT_PLAIN: return "it is not a plain file";
    case TB_OS_ENDS_EARLY: return "it shrank while it was read";
    case TB_OS_IN_USE: return "another program has it open";
    case TB_OS_BAD_NAME: return "its name has a character that this system forbids";
    default: return strerror(cause);
    }
}

/* Opens a plain file to read. It never waits, as for a pipe. */
int tb_os_open(const char *path, tb_os_file *file, int64_t *size);
/* Creates a file that must not exist, to read and write. */
int tb_os_create(const char *path, tb_os_file *file);
void tb_os_close(tb_os_file file);
/* These move all the bytes, or fail. A write past a job's limit on files fails, and raises no signal. */
int tb_os_read(tb_os_file file, void *bytes, size_t count, int64_t offset);
int tb_os_write(tb_os_file file, const void *bytes, size_t count, int64_t offset);
/* Writes the same few bytes over those at `offset` in the first page of each file, so that a kill finds all or none. */
int tb_os_write_together(const tb_os_file *files, size_t file_count, const void *bytes, size_t count, int64_t offset);
int tb_os_truncate(tb_os_file file, int64_t size);
/* Waits until the content is on the disk. */
int tb_os_flush(tb_os_file file);
/* False if another holds the lock. It lasts until the file is closed, or its process ends. */
bool tb_os_try_lock(tb_os_file file);
void tb_os_copy_permissions(const char *from, tb_os_file to);

bool tb_os_exists(const char *path);
bool tb_os_is_folder(const char *path);
/* Whether a file of this name, with any ending, would be a device, as aux is on Windows. */
bool tb_os_reserves_name(const char *name);
/* Absolute, with no links, and with '/' between its parts. It must exist. */
int tb_os_real_path(const char *path, char *real);
/* In one step, and in place of any file at `to`. */
int tb_os_rename(const char *from, const char *to);
int tb_os_remove(const char *path);
/* Makes the folder, in one that exists. */
int tb_os_make_folder(const char *path);
int tb_os_check_writable(const char *folder);
int tb_os_list(const char *folder, void (*visit)(const char *name, void *context), void *context);

/* What only Linux has */

#ifdef __linux__

/* A hint, for the whole huge pages that lie within this memory. */
void tb_os_use_huge_pages(void *memory, size_t bytes);

/* Creates a file in the folder that vanishes with this process unless it is given a name. Not every disk can. */
int tb_os_create_unnamed(const char *folder, tb_os_file *file);
int tb_os_give_name(tb_os_file file, const char *path);

/* Shared libraries, which are never closed. Only plug-ins need them. */
#define TB_HAS_PLUGINS

typedef void (*tb_os_function)(void);

/* Finds a file in the folder "tensorbridge" beside this library or, after a static link, along the run path. */
bool tb_os_find_companion(const char *name, char *path);
bool tb_os_has_loaded(const char *name);
/* These three give null on failure, and tb_os_library_error then says why. */
void *tb_os_open_library(const char *path);
void *tb_os_library_at(const void *address);
tb_os_function tb_os_find_function(void *library, const char *name);
const char *tb_os_library_error(void);

#else

#define tb_os_use_huge_pages(memory, bytes) ((void)0)
#define tb_os_create_unnamed(folder, file) ENOTSUP
#define tb_os_give_name(file, path) ENOTSUP

#endif
#endif
