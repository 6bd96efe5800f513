/* Files are read and never mapped, so that a loaded model does not depend on them. */
#ifndef TENSORBRIDGE_WHOLE_FILE_H
#define TENSORBRIDGE_WHOLE_FILE_H

#include "tensorbridge_backend.h"

#include <stdlib.h>
#include <sys/stat.h>

/* The caller frees *content, which is null after a failure. A `limit` below SIZE_MAX is protobuf's. */
static inline tb_status tb_read_whole_file(const char *path, size_t limit, char **content, size_t *size,
                                           tb_error *error) {
    struct stat file;
    FILE *stream = stat(path, &file) == 0 && S_ISREG(file.st_mode) ? fopen(path, "rbe") : NULL;
    tb_status status = TB_OK;
    *content = NULL;
    *size = 0;
    if (!stream)
        status = tb_fail(error, TB_ERROR_FILE, "%.800s cannot be read. Check its permissions.", path);
    else if ((size_t)file.st_size > limit)
        status = tb_fail(error, TB_ERROR_FILE, "its graph is over the limit of 2 GiB");
    else if (!(*content = malloc((size_t)file.st_size + 1)))
        status = tb_out_of_memory(error);
    else
        *size = fread(*content, 1, (size_t)file.st_size, stream);
    if (stream) fclose(stream);
    return status;
}

#endif
