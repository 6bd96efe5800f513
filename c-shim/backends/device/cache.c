/* Each image has a file, named for its key, that holds a checksum of the rest, the key, and the image. The checksum
 * shows a file that is damaged or half written, so the lock only saves work, and a disk without locks is safe too. */
#include "cache.h"

#include "core/platform/platform.h"
#include "plan/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define SETTING "TENSORBRIDGE_KERNEL_CACHE"
#define ENDING ".kernels"

enum { DIGITS = TBD_DIGEST_DIGITS, HEAD = 2 * DIGITS, MOST_BYTES = 1 << 30, KEPT_DAYS = 90 };
/* After this long, the one who compiles is taken to be stuck. */
enum { PATIENCE_SECONDS = 60 };

bool tbd_cache_is_named(void) {
    const char *named = getenv(SETTING);
    return named && *named;
}

static bool find_folder(char *folder) {
    const char *named = getenv(SETTING), *caches = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    int length = 0;
    if (tbd_cache_is_named())
        length = strcmp(named, "off") ? snprintf(folder, TB_PATH_MAX, "%s/", named) : 0;
    else if (caches && *caches == '/')
        length = snprintf(folder, TB_PATH_MAX, "%s/tensorbridge/kernels/", caches);
    else if (home && *home == '/')
        length = snprintf(folder, TB_PATH_MAX, "%s/.cache/tensorbridge/kernels/", home);
    return length > 0 && length < TB_PATH_MAX - DIGITS - (int)sizeof ENDING;
}

/* An image is code, so that of another user is not trusted. */
static int open_entry(const char *key) {
    char path[TB_PATH_MAX];
    if (!find_folder(path)) return -1;
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = 0;
        mkdir(path, 0755);
    }
    strcat(strcat(path, key), ENDING);
    const int flags = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    int file = open(path, flags | O_RDWR | O_CREAT, 0644);
    if (file < 0) file = open(path, flags | O_RDONLY);
    struct stat about;
    if (file < 0 || (!fstat(file, &about) && S_ISREG(about.st_mode) && (about.st_uid == geteuid() || !about.st_uid)))
        return file;
    close(file);
    return -1;
}

static bool read_entry(tbd_cached *cached) {
    const off_t size = lseek(cached->file, 0, SEEK_END);
    char *content = size > HEAD && size < MOST_BYTES ? calloc((size_t)size + 1, 1) : NULL, checksum[DIGITS + 1] = "";
    if (content && !tb_os_read(cached->file, content, (size_t)size, 0))
        tbp_sha256((unsigned char *)content + DIGITS, (size_t)size - DIGITS, checksum);
    if (!*checksum || memcmp(content, checksum, DIGITS) || memcmp(content + DIGITS, cached->key, DIGITS)) {
        free(content);
        return false;
    }
    cached->bytes = (size_t)size - HEAD;
    cached->image = memmove(content, content + HEAD, cached->bytes + 1);
    return true;
}

tbd_cached tbd_look_up(const char *maker, const char *source) {
    tbd_cached cached = {.file = -1};
    if (!maker) return cached;
    char digests[2 * DIGITS + 1];
    tbp_sha256((const unsigned char *)maker, strlen(maker), digests);
    tbp_sha256((const unsigned char *)source, strlen(source), digests + DIGITS);
    tbp_sha256((unsigned char *)digests, 2 * DIGITS, cached.key);
    if ((cached.file = open_entry(cached.key)) < 0) return cached;
    const bool writes = (fcntl(cached.file, F_GETFL) & O_ACCMODE) == O_RDWR;
    for (const double end = tb_os_seconds() + PATIENCE_SECONDS;;) {
        const bool is_taken = writes && flock(cached.file, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK;
        if (read_entry(&cached) || !is_taken || tb_os_seconds() > end) return cached;
        nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL);
    }
}

static void remove_if_old(const char *name, void *folder) {
    if (strspn(name, "0123456789abcdef") != DIGITS || strcmp(name + DIGITS, ENDING)) return;
    char path[2 * TB_PATH_MAX];
    snprintf(path, sizeof path, "%s%s", (char *)folder, name);
    struct stat about;
    if (!lstat(path, &about) && difftime(time(NULL), about.st_mtime) > KEPT_DAYS * 86400.0) unlink(path);
}

void tbd_keep(const tbd_cached *cached, const char *image, size_t bytes) {
    char *content = cached->file < 0 ? NULL : malloc(HEAD + bytes), checksum[DIGITS + 1], folder[TB_PATH_MAX];
    if (!content) return;
    memcpy(content + DIGITS, cached->key, DIGITS);
    memcpy(content + HEAD, image, bytes);
    tbp_sha256((unsigned char *)content + DIGITS, DIGITS + bytes, checksum);
    memcpy(content, checksum, DIGITS);
    const bool is_written = !tb_os_write(cached->file, content, HEAD + bytes, 0);
    tb_os_truncate(cached->file, is_written ? (int64_t)(HEAD + bytes) : 0);
    free(content);
    if (find_folder(folder)) tb_os_list(folder, remove_if_old, folder);
}

void tbd_close_cached(tbd_cached *cached) {
    if (cached->file >= 0) close(cached->file);
    free(cached->image);
}
