/* An .npy file that grows along its first axis, and is whole after each step. Functions return 0 or a cause. */
#ifndef TB_NPY_FILE_H
#define TB_NPY_FILE_H

#include "array.h"
#include "platform/platform.h"

typedef struct tb_npy_file {
    tb_os_file handle;
    tb_array like; /* a dense array of the file's type and shape; if `stacks`, of one row of it */
    bool stacks;
    bool grows;
    int64_t row_bytes;
} tb_npy_file;

/* Creates the file, which must not exist, for rows like those of `like`; or for rows that each are like it, if it
 * `stacks`; or for just that array, unless it `grows`. */
int tb_npy_create(tb_npy_file *file, const char *path);
/* Writes an array's rows after the first `rows`. Readers do not see them until the next tb_npy_set_rows. */
int tb_npy_write(const tb_npy_file *file, int64_t rows, const tb_array *array);
/* Says that each of the files, which all grow, has so many rows. A kill finds all of them changed, or none. */
int tb_npy_set_rows(const tb_os_file *files, size_t count, int64_t rows);
/* Drops whatever was written after so many rows. */
void tb_npy_cut(const tb_npy_file *file, int64_t rows);
/* Whether a file that does not grow holds these very values. */
bool tb_npy_holds(const tb_npy_file *file, const tb_array *array);

#endif
