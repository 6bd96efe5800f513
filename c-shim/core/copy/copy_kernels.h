/* Copies of one 2-D plane, for each pair of element types. */
#ifndef TB_COPY_KERNELS_H
#define TB_COPY_KERNELS_H

#include "tensorbridge.h"

/* An axis of a copy: its extent, and its strides in bytes on both sides. */
typedef struct tb_copy_axis {
    int64_t extent, to, from;
} tb_copy_axis;

typedef void tb_plane_copy(char *to, const char *from, tb_copy_axis outer, tb_copy_axis inner);

typedef struct tb_copy_kernels {
    /* Takes any strides, and is fastest where both sides are dense along `inner`. */
    tb_plane_copy *rows;
    /* The source is dense along `outer` and the target along `inner`, and both extents are multiples of 4. Null for
     * types that have no such kernel. */
    tb_plane_copy *transpose;
    /* Like `rows` for dense ones, but it writes past the cache. The target is aligned to 4 bytes. May be null. */
    tb_plane_copy *stream;
} tb_copy_kernels;

tb_copy_kernels tb_copy_kernels_for(int32_t to_dtype, int32_t from_dtype);

#endif
