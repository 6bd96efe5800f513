/* What Linux and macOS do alike. */
#define _DEFAULT_SOURCE 1
#define _DARWIN_C_SOURCE 1
#include "platform.h"

#ifndef _WIN32

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

_Static_assert(TB_PATH_MAX >= PATH_MAX, "realpath needs the room");

static int cause_of(int result) {
    return result < 0 ? errno : 0;
}

void *tb_os_allocate(size_t bytes, size_t alignment) {
    void *memory;
    return posix_memalign(&memory, alignment, bytes ? bytes : 1) == 0 ? memory : NULL;
}

void tb_os_free(void *memory) {
    free(memory);
}

bool tb_os_start_thread(pthread_t *thread, void *(*work)(void *), void *argument) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const bool started = pthread_create(thread, NULL, work, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

void tb_os_yield(void) {
    sched_yield();
}

void tb_os_sleep(void) {
    nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
}

int64_t tb_os_process_id(void) {
    return getpid();
}

void tb_os_at_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    pthread_atfork(before, in_parent, in_child);
}

double tb_os_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

uint64_t tb_os_fresh_seed(void) {
    uint64_t seed;
    if (getentropy(&seed, sizeof seed) == 0) return seed;
    return (uint64_t)(1e9 * tb_os_seconds()) ^ (uint64_t)getpid() << 40;
}

int tb_os_open(const char *path, tb_os_file *file, int64_t *size) {
    const int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0) return errno;
    struct stat about;
    if (fstat(descriptor, &about) != 0 || !S_ISREG(about.st_mode)) {
        close(descriptor);
        return TB_OS_NOT_PLAIN;
    }
    *file = descriptor;
    *size = about.st_size;
    return 0;
}

int tb_os_create(const char *path, tb_os_file *file) {
    *file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return cause_of((int)*file);
}

void tb_os_close(tb_os_file file) {
    close((int)file);
}

int tb_os_read(tb_os_file file, void *bytes, size_t count, int64_t offset) {
    for (size_t done = 0; done < count;) {
        const ssize_t got = pread((int)file, (char *)bytes + done, count - done, offset + (off_t)done);
        if (got == 0) return TB_OS_ENDS_EARLY;
        if (got < 0 && errno != EINTR) return errno;
        if (got > 0) done += (size_t)got;
    }
    return 0;
}

int tb_os_write(tb_os_file file, const void *bytes, size_t count, int64_t offset) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && (rlim_t)offset + count > limit.rlim_cur) return EFBIG;
    for (size_t done = 0; done < count;) {
        const ssize_t written = pwrite((int)file, (const char *)bytes + done, count - done, offset + (off_t)done);
        if (written < 0 && errno != EINTR) return errno;
        if (written > 0) done += (size_t)written;
    }
    return 0;
}

/* A kill waits for the end of a system call, and one read from a pipe can fill a mapping of each file. */
static bool write_through_pipe(const struct iovec *places, size_t place_count, const void *bytes, size_t count) {
    int ends[2];
    if (pipe(ends) != 0) return false;
    bool written = fcntl(ends[1], F_SETFL, O_NONBLOCK) == 0;
    for (size_t i = 0; i < place_count && written; i++) written = write(ends[1], bytes, count) == (ssize_t)count;
    written = written && readv(ends[0], places, (int)place_count) == (ssize_t)(place_count * count);
    close(ends[0]);
    close(ends[1]);
    return written;
}

int tb_os_write_together(const tb_os_file *files, size_t file_count, const void *bytes, size_t count, int64_t offset) {
    struct iovec *places = calloc(file_count + 1, sizeof *places);
    const size_t length = (size_t)offset + count;
    size_t mapped = 0;
    bool ready = places;
    while (ready && mapped < file_count) {
        char *page = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, (int)files[mapped], 0);
        if (page == MAP_FAILED) break;
        places[mapped] = (struct iovec){page + offset, count};
        /* A kill could end a page fault, so that is taken now, by writing what is there already. */
        ready = tb_os_read(files[mapped++], page + offset, count, offset) == 0;
    }
    const bool written = ready && mapped == file_count && write_through_pipe(places, mapped, bytes, count);
    while (mapped > 0) munmap((char *)places[--mapped].iov_base - offset, length);
    free(places);
    int cause = 0;
    /* Some network disks cannot be mapped. */
    for (size_t i = 0; i < file_count && !written && !cause; i++) cause = tb_os_write(files[i], bytes, count, offset);
    return cause;
}

int tb_os_truncate(tb_os_file file, int64_t size) {
    return cause_of(ftruncate((int)file, size));
}

int tb_os_flush(tb_os_file file) {
#ifdef F_FULLFSYNC
    if (fcntl((int)file, F_FULLFSYNC) == 0) return 0; /* on macOS, fsync leaves it in the drive's cache */
#endif
    return cause_of(fsync((int)file));
}

bool tb_os_try_lock(tb_os_file file) {
    /* Over NFS, only a file that is open for writing can have a lock to itself. */
    const bool writes = (fcntl((int)file, F_GETFL) & O_ACCMODE) != O_RDONLY;
    return flock((int)file, (writes ? LOCK_EX : LOCK_SH) | LOCK_NB) == 0;
}

void tb_os_copy_permissions(const char *from, tb_os_file to) {
    struct stat about;
    if (stat(from, &about) == 0) fchmod((int)to, about.st_mode & 0777);
}

bool tb_os_exists(const char *path) {
    return access(path, F_OK) == 0;
}

bool tb_os_is_folder(const char *path) {
    struct stat about;
    return stat(path, &about) == 0 && S_ISDIR(about.st_mode);
}

bool tb_os_reserves_name(const char *name) {
    (void)name;
    return false;
}

int tb_os_real_path(const char *path, char *real) {
    return realpath(path, real) ? 0 : errno;
}

int tb_os_rename(const char *from, const char *to) {
    return cause_of(rename(from, to));
}

int tb_os_remove(const char *path) {
    return cause_of(unlink(path));
}

int tb_os_make_folder(const char *path) {
    return cause_of(mkdir(path, 0777));
}

int tb_os_check_writable(const char *folder) {
    return cause_of(access(folder, W_OK | X_OK));
}

int tb_os_list(const char *folder, void (*visit)(const char *name, void *context), void *context) {
    DIR *listing = opendir(folder);
    if (!listing) return errno;
    for (const struct dirent *entry; (entry = readdir(listing));) visit(entry->d_name, context);
    return cause_of(closedir(listing));
}

#endif
