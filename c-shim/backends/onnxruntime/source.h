/* An ONNX file as ONNX Runtime is given it: in memory, so that nothing is mapped from a file, and with its seeds. */
#ifndef TB_ORT_SOURCE_H
#define TB_ORT_SOURCE_H

#include "tensorbridge_backend.h"

enum { TB_ORT_MOST_FILES = 1 << 16 };

/* What ONNX Runtime's API does not show of a model's nodes. */
typedef struct tb_ort_traits {
    bool draws;   /* one draws random numbers */
    bool picks;   /* the shape of one's result depends on the data */
    bool foreign; /* one is not of the standard domain, so nothing checks the shape that its result declares */
} tb_ort_traits;

typedef struct tb_ort_source {
    char *bytes;
    size_t size;
    tb_ort_traits traits;
    /* The files of external weights. */
    char **names, **contents;
    size_t *sizes, file_count;
} tb_ort_source;

/* `source` is zeroed on entry, and is to be freed after a failure too. */
tb_status tb_ort_read_source(const char *path, const tb_options *options, tb_ort_source *source, tb_error *error);
void tb_ort_source_free(tb_ort_source *source);

#endif
