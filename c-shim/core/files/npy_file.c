#include "files/npy_file.h"

#include "copy/copy.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

/* Room for any shape, so that the data never move. The count of rows has the same place in every file. */
enum { HEADER_BYTES = 256, PREAMBLE_BYTES = 10, ROWS_AT = 62, ROWS_BYTES = 19 };

static int write_header(const tb_npy_file *file) {
    static const char *const codes[] = {"",      "'<f4'", "'<f8'", "'|i1'", "'<i2'", "'<i4'",
                                        "'<i8'", "'|u1'", "'|b1'", "'<c8'", "'<c16'"};
    char header[2 * HEADER_BYTES] = {'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, (char)(HEADER_BYTES - PREAMBLE_BYTES), 0};
    char *end = header + PREAMBLE_BYTES;
    end += sprintf(end, "{'descr': %6s, 'fortran_order': False, 'shape': (", codes[file->like.dtype]);
    if (file->grows) end += sprintf(end, "%*d, ", ROWS_BYTES, 0);
    for (int32_t axis = file->grows && !file->stacks; axis < file->like.rank; axis++)
        end += sprintf(end, "%" PRId64 ", ", file->like.shape[axis]);
    end += sprintf(end, "), }");
    while (end < header + HEADER_BYTES - 1) *end++ = ' ';
    *end = '\n';
    return tb_os_write(file->handle, header, HEADER_BYTES, 0);
}

int tb_npy_set_rows(const tb_os_file *files, size_t count, int64_t rows) {
    char digits[ROWS_BYTES + 2];
    sprintf(digits, "%*" PRId64, ROWS_BYTES, rows);
    return tb_os_write_together(files, count, digits, ROWS_BYTES, ROWS_AT);
}

int tb_npy_create(tb_npy_file *file, const char *path) {
    tb_array row = file->like;
    if (file->grows && !file->stacks) row.shape[0] = 1;
    file->row_bytes = tb_byte_count(&row);
    int cause = tb_os_create(path, &file->handle);
    if (cause || !(cause = write_header(file))) return cause;
    tb_os_close(file->handle);
    tb_os_remove(path);
    return cause;
}

/* The array itself if it is dense, and otherwise a copy, which is left in *made too. */
static const char *dense_bytes(const tb_array *array, void **made) {
    if (tb_is_dense(array)) return array->data ? array->data : "";
    const tb_array dense = tb_dense_array(*made = tb_alloc((size_t)tb_byte_count(array)), (tb_dtype)array->dtype,
                                          array->rank, array->shape);
    if (*made) tb_copy_array(&dense, array);
    return *made;
}

int tb_npy_write(const tb_npy_file *file, int64_t rows, const tb_array *array) {
    void *made = NULL;
    const char *bytes = dense_bytes(array, &made);
    const int64_t offset = HEADER_BYTES + rows * file->row_bytes;
    const int cause = bytes ? tb_os_write(file->handle, bytes, (size_t)tb_byte_count(array), offset) : ENOMEM;
    tb_free(made);
    return cause;
}

void tb_npy_cut(const tb_npy_file *file, int64_t rows) {
    if (file->grows) tb_os_truncate(file->handle, HEADER_BYTES + rows * file->row_bytes);
}

bool tb_npy_holds(const tb_npy_file *file, const tb_array *array) {
    void *made = NULL;
    const char *bytes = dense_bytes(array, &made);
    char held[4096];
    bool same = bytes;
    for (int64_t done = 0; same && done < file->row_bytes; done += (int64_t)sizeof held) {
        const size_t count =
            (size_t)(file->row_bytes - done) < sizeof held ? (size_t)(file->row_bytes - done) : sizeof held;
        same =
            tb_os_read(file->handle, held, count, HEADER_BYTES + done) == 0 && memcmp(held, bytes + done, count) == 0;
    }
    tb_free(made);
    return same;
}
