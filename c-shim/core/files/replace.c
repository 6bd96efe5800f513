/* The bytes go to NAME.DIGITS.partial, beside the file, which then takes the file's name. */
#include "files/replace.h"

#include "platform/platform.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define ENDING ".partial"

enum { MAGIC_BYTES = 4, NOT_A_PLAN = -100 };

typedef struct place {
    char folder[TB_PATH_MAX];
    const char *name;
} place;

/* A writer takes its lock before its first byte, so bytes with no lock are those of one that was killed. */
static void remove_if_abandoned(const char *name, void *context) {
    const place *target = context;
    const size_t length = strlen(target->name);
    if (strncmp(name, target->name, length) != 0 || name[length] != '.') return;
    const size_t digits = strspn(name + length + 1, "0123456789-");
    if (!digits || strcmp(name + length + 1 + digits, ENDING) != 0) return;
    char path[2 * TB_PATH_MAX];
    snprintf(path, sizeof path, "%s%s", target->folder, name);
    tb_os_file file;
    int64_t size;
    if (tb_os_open(path, &file, &size)) return;
    if (size > 0 && tb_os_try_lock(file)) tb_os_remove(path);
    tb_os_close(file);
}

/* Where the disk allows, the new file has no name until it is whole. */
static int write_beside(const char *path, const void *bytes, size_t size) {
    place target = {"./", path + tb_os_name_start(path)};
    if (target.name > path) snprintf(target.folder, sizeof target.folder, "%.*s", (int)(target.name - path), path);
    tb_os_list(target.folder, remove_if_abandoned, &target);
    char partial[TB_PATH_MAX];
    if (snprintf(partial, sizeof partial, "%s.%" PRIu32 ENDING, path, (uint32_t)tb_os_fresh_seed()) >= TB_PATH_MAX)
        return ENAMETOOLONG;
    tb_os_file file;
    bool has_name = tb_os_create_unnamed(target.folder, &file) != 0;
    int cause = has_name ? tb_os_create(partial, &file) : 0;
    if (cause) return cause;
    tb_os_try_lock(file);
    tb_os_copy_permissions(path, file);
    cause = tb_os_write(file, bytes, size, 0);
    if (!cause) cause = tb_os_flush(file);
    if (!cause && !has_name) has_name = (cause = tb_os_give_name(file, partial)) == 0;
    if (!cause) cause = tb_os_rename(partial, path);
    if (cause && has_name) tb_os_remove(partial);
    tb_os_close(file);
    return cause;
}

static int replace(const char *path, const void *bytes, size_t size) {
    tb_os_file old;
    int64_t old_size;
    const int cause = tb_os_open(path, &old, &old_size);
    if (cause) return cause == ENOENT ? write_beside(path, bytes, size) : cause;
    char magic[MAGIC_BYTES];
    const bool is_plan = tb_os_read(old, magic, sizeof magic, 0) == 0 && memcmp(magic, bytes, sizeof magic) == 0;
    tb_os_close(old);
    return is_plan || old_size == 0 ? write_beside(path, bytes, size) : NOT_A_PLAN;
}

tb_status tb_replace_plan(const char *path, const void *bytes, size_t size) {
    char real[TB_PATH_MAX];
    const int cause = replace(tb_os_real_path(path, real) ? path : real, bytes, size); /* a link stays a link */
    if (!cause) return TB_OK;
    if (cause == TB_OS_NOT_PLAIN)
        return TB_FAIL(TB_ERROR_FILE,
                       "cannot save to '%.800s', which is not a plain file. Give the name of a .tbm file.", path);
    if (cause == NOT_A_PLAN)
        return TB_FAIL(TB_ERROR_FILE,
                       "cannot save to '%.800s', which is not a plan, and would be lost. Give another name, or remove "
                       "that file.",
                       path);
    return TB_FAIL(TB_ERROR_FILE, "cannot save to '%.800s' (%s), and nothing there has changed. %s", path,
                   tb_os_reason(cause),
                   cause == EFBIG          ? "Check 'ulimit -f'."
                   : cause == TB_OS_IN_USE ? "Close it there, or give another name."
                                           : "Check the folder, and the room on its disk.");
}
