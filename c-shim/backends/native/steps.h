/* Running a step whose sizes are known. */
#ifndef TBN_STEPS_H
#define TBN_STEPS_H

#include "plan.h"

/* A formula is computed a chunk at a time, so that its values stay in the first cache. */
#define TBN_CHUNK_BYTES 2048

/* A view that is proven to be in bounds. An axis of extent 1, and every axis of an empty view, has stride 0. */
typedef struct tbn_operand {
    char *const *base; /* where its storage's address is to be found */
    int64_t offset;    /* in bytes */
    int64_t count;
    int64_t *shape, *strides;
    int32_t dtype, rank;
} tbn_operand;

/* One thread's scratch memory for formulas. */
typedef struct tbn_scratch {
    char *chunks;
    tbn_source *sources; /* one for each term */
} tbn_scratch;

typedef struct tbn_task tbn_task;
typedef tb_status tbn_run(const tbn_task *task, const tbn_scratch *scratch, tb_error *error);

struct tbn_task {
    tbn_run *run;
    const tbn_step *step;
    tbn_operand *operands; /* the output, which is not empty, and then the inputs */
    const int64_t *sizes;
    int64_t *run_offsets; /* of a dense step; after them come its first rows' offsets, in the output and in the input */
    int64_t row_count;
};

/* Each picks the way to run a task, and works out what it can ahead. */
void tbn_ready_map(tbn_task *task);
void tbn_ready_dense(tbn_task *task);
void tbn_ready_reduce(tbn_task *task);
void tbn_ready_gather(tbn_task *task);

static inline char *tbn_address(const tbn_operand *operand) {
    return *operand->base + operand->offset;
}

static inline int64_t tbn_least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

/* Moves `index` on to the next element of `shape`, and each operand's offset with it. The operands' axes are taken
 * from `first_axis` on. After the last element, all is as it was at the first, and the result is false. */
static inline bool tbn_advance(int64_t *index, const int64_t *shape, int32_t first_axis, int32_t end_axis,
                               const tbn_operand *operands, uint32_t operand_count, int64_t *offsets) {
    for (int32_t axis = end_axis - 1; axis >= first_axis; axis--) {
        const bool wraps = ++index[axis] == shape[axis];
        const int64_t moved = wraps ? 1 - shape[axis] : 1;
        for (uint32_t i = 0; i < operand_count; i++) offsets[i] += moved * operands[i].strides[axis];
        if (!wraps) return true;
        index[axis] = 0;
    }
    return false;
}

/* Rows and columns of elements. Strides are in elements. */
typedef struct tbn_tile {
    char *data;
    int32_t dtype;
    int64_t row_stride, column_stride;
} tbn_tile;

/* The two types are equal, or one is float32, float64 or int64. */
void tbn_convert(const tbn_tile *to, const tbn_tile *from, int64_t rows, int64_t columns);

#endif
