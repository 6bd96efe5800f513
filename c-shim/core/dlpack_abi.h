/* The memory layout of DLPack 1.x. Distributions still ship headers from before the versioned form, so the core
 * declares the layout itself; a test holds it against the real header. */
#ifndef TB_DLPACK_ABI_H
#define TB_DLPACK_ABI_H

#include <stdint.h>

enum { TB_DL_MAJOR = 1, TB_DL_CPU = 1, TB_DL_READ_ONLY = 1 };
enum { TB_DL_INT = 0, TB_DL_UINT = 1, TB_DL_FLOAT = 2, TB_DL_COMPLEX = 5, TB_DL_BOOL = 6 };

typedef struct tb_dl_view {
    void *data;
    int32_t device_kind, device_number;
    int32_t rank;
    uint8_t type_code, type_bits;
    uint16_t type_lanes;
    int64_t *shape;
    int64_t *strides; /* in elements; null means dense */
    uint64_t byte_offset;
} tb_dl_view;

typedef struct tb_dl_legacy {
    tb_dl_view view;
    void *context;
    void (*deleter)(struct tb_dl_legacy *self);
} tb_dl_legacy;

typedef struct tb_dl_versioned {
    uint32_t major, minor;
    void *context;
    void (*deleter)(struct tb_dl_versioned *self);
    uint64_t flags;
    tb_dl_view view;
} tb_dl_versioned;

#endif
