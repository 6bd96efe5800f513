#include "files/npy_file.h"

#include "copy/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* Room for any shape, so that the data never move. */
enum { HEADER_BYTES = 256, PREAMBLE_BYTES = 10 };

static int write_at(int descriptor, const char *bytes, int64_t count, int64_t offset) {
    /* Past a job's limit on files, the signal would end the simulation. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && (rlim_t)(offset + count) > limit.rlim_cur) return EFBIG;
    for (int64_t done = 0; done < count;) {
        const ssize_t written = pwrite(descriptor, bytes + done, (size_t)(count - done), offset + done);
        if (written < 0 && errno != EINTR) return errno;
        if (written > 0) done += written;
    }
    return 0;
}

int tb_npy_set_rows(const tb_npy_file *file, int64_t rows) {
    static const char *const codes[] = {"", "<f4", "<f8", "|i1", "<i2", "<i4", "<i8", "|u1", "|b1", "<c8", "<c16"};
    char header[2 * HEADER_BYTES] = {'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, (char)(HEADER_BYTES - PREAMBLE_BYTES), 0};
    char *end = header + PREAMBLE_BYTES;
    end += sprintf(end, "{'descr': '%s', 'fortran_order': False, 'shape': (", codes[file->like.dtype]);
    if (file->grows) end += sprintf(end, "%" PRId64 ", ", rows);
    for (int32_t axis = file->grows && !file->stacks; axis < file->like.rank; axis++)
        end += sprintf(end, "%" PRId64 ", ", file->like.shape[axis]);
    end += sprintf(end, "), }");
    while (end < header + HEADER_BYTES - 1) *end++ = ' ';
    *end = '\n';
    return write_at(file->descriptor, header, HEADER_BYTES, 0);
}

int tb_npy_create(tb_npy_file *file, const char *path) {
    tb_array row = file->like;
    if (file->grows && !file->stacks) row.shape[0] = 1;
    file->row_bytes = tb_byte_count(&row);
    file->descriptor = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return file->descriptor < 0 ? errno : 0;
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
    const int cause =
        bytes ? write_at(file->descriptor, bytes, tb_byte_count(array), HEADER_BYTES + rows * file->row_bytes) : ENOMEM;
    tb_free(made);
    return cause;
}

void tb_npy_cut(const tb_npy_file *file, int64_t rows) {
    /* If either fails, the file is still whole. */
    if (tb_npy_set_rows(file, rows) == 0 && file->grows &&
        ftruncate(file->descriptor, HEADER_BYTES + rows * file->row_bytes))
        return;
}

bool tb_npy_holds(const tb_npy_file *file, const tb_array *array) {
    void *made = NULL;
    const char *bytes = dense_bytes(array, &made);
    char held[4096];
    bool same = bytes;
    for (int64_t done = 0; same && done < file->row_bytes; done += (int64_t)sizeof held) {
        const size_t count =
            (size_t)(file->row_bytes - done) < sizeof held ? (size_t)(file->row_bytes - done) : sizeof held;
        same = pread(file->descriptor, held, count, HEADER_BYTES + done) == (ssize_t)count &&
               memcmp(held, bytes + done, count) == 0;
    }
    tb_free(made);
    return same;
}
