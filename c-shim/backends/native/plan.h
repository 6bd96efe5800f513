/* A .tbm file in memory. It never changes once it is loaded, so threads share it. See docs/plan-format.md. */
#ifndef TBN_PLAN_H
#define TBN_PLAN_H

#include "kernels.h"
#include "tensorbridge_backend.h"

#define TBN_FORMAT_VERSION 1
#define TBN_HEADER_BYTES 24
#define TBN_MAX_VIEW_RANK 16
#define TBN_MAX_MAP_INPUTS 16
#define TBN_NONE UINT32_MAX

/* The most elements of a storage or a view. It leaves room to count bytes, and to step once past an end. */
#ifndef TBN_MAX_ELEMENTS
#define TBN_MAX_ELEMENTS ((int64_t)1 << 48)
#endif

typedef enum tbn_size_kind {
    TBN_LITERAL,
    TBN_EXTENT,
    TBN_SIZE_ADD,
    TBN_SIZE_MULTIPLY,
    TBN_SIZE_FLOOR_DIVIDE,
    TBN_SIZE_MIN,
    TBN_SIZE_MAX,
    TBN_SIZE_KIND_COUNT
} tbn_size_kind;

/* Everywhere else, a size is an index into the plan's table of these. */
typedef struct tbn_size {
    tbn_size_kind kind;
    uint32_t left, right; /* earlier sizes; for an extent, `left` is its number */
    const char *name;     /* of an extent */
    bool is_fixed;        /* it depends on no extent */
    bool follows_rows;    /* it depends on the row extent */
} tbn_size;

typedef struct tbn_requirement {
    uint32_t size; /* must be 0 */
    const char *message;
} tbn_requirement;

/* Storages come in this order. */
typedef enum tbn_place { TBN_INPUT, TBN_OUTPUT, TBN_CONSTANT, TBN_ARENA, TBN_PLACE_COUNT } tbn_place;

typedef struct tbn_storage {
    tbn_place place;
    int32_t dtype;
    uint32_t length;
    const char *name; /* this and the shape are of an input or output */
    uint32_t rank;
    const uint32_t *shape;
    const unsigned char *file_bytes; /* of a constant, during the load only */
    const void *data;                /* of a constant that a step reads as it runs */
    uint32_t below_count;            /* of an intermediate: the earlier storages that it lies above */
    const uint32_t *below;
} tbn_storage;

/* Its offset, shape and strides are sizes, in elements. */
typedef struct tbn_view {
    uint32_t storage, offset, rank;
    const uint32_t *shape, *strides;
} tbn_view;

typedef enum tbn_term_kind { TBN_TERM_INPUT, TBN_TERM_CONSTANT, TBN_TERM_SIZE, TBN_TERM_OPERATOR } tbn_term_kind;

/* One value of a formula. The last is the result. */
typedef struct tbn_term {
    tbn_term_kind kind;
    uint32_t index;       /* of the input, the size or the operator */
    uint32_t operands[3]; /* earlier terms; those that an operator lacks repeat its first */
    uint32_t chunk;       /* which piece of scratch memory may hold it */
    const void *repeated; /* a constant, in every lane */
} tbn_term;

typedef enum tbn_step_kind { TBN_MAP, TBN_DENSE, TBN_REDUCE, TBN_GATHER, TBN_STEP_KIND_COUNT } tbn_step_kind;

typedef struct tbn_step {
    tbn_step_kind kind;
    uint32_t option; /* the arithmetic's type, relu, the reduction, or whether negative indices count from the end */
    uint32_t view_count; /* the output, and then the inputs */
    tbn_view *views;
    uint32_t term_count;
    tbn_term *terms;
    const tbn_kernels *kernels;
    tbn_weights weights;
    bool along_runs;
} tbn_step;

typedef struct tbn_plan {
    uint32_t size_count, extent_count, requirement_count, storage_count, step_count;
    uint32_t input_count, port_count; /* the outputs are the storages between the two */
    uint32_t row_size;                /* the extent along which rows are independent, or TBN_NONE */
    uint32_t most_terms, most_chunks;
    int64_t packed_bytes;
    tbn_size *sizes;
    int64_t *fixed; /* the values of the fixed sizes */
    tbn_requirement *requirements;
    tbn_storage *storages;
    tbn_step *steps;
    void *allocations;
} tbn_plan;

/* Zeroed memory that lives until tbn_free_all(*allocations), or null. */
void *tbn_allocate(void **allocations, size_t count, size_t size);
/* The same, aligned for any vector. */
void *tbn_allocate_aligned(void **allocations, size_t bytes);
void tbn_free_all(void *allocations);

tb_status tbn_out_of_memory(tb_error *error);
tb_status tbn_damaged(tb_error *error, const char *cause);

/* Checks a file's header, given the file's first TBN_HEADER_BYTES if it has as many, and its length. */
tb_status tbn_check_header(const unsigned char *header, uint64_t file_bytes, tb_error *error);

/* The stages of a load, in order. After a failure too, the plan is freed with tbn_free_all(plan->allocations). */
tb_status tbn_read_plan(const unsigned char *file, size_t file_bytes, tbn_plan *plan, tb_error *error);
tb_status tbn_check_plan(const tbn_plan *plan, tb_error *error);
tb_status tbn_prepare_plan(tbn_plan *plan, tb_error *error);

/* False if the result is undefined, or does not fit. */
bool tbn_evaluate(const tbn_size *size, const int64_t *values, int64_t *result);

/* The number of elements, or -1 if an extent is negative or there are too many. */
int64_t tbn_count_elements(const uint32_t *shape, uint32_t rank, const int64_t *values);

/* True if every element of the view lies in its storage, given the values of the sizes. */
bool tbn_is_in_bounds(const tbn_plan *plan, const tbn_view *view, const int64_t *values);

typedef struct tbn_instruction_set {
    const char *name;
    const tbn_kernels *float32, *float64;
} tbn_instruction_set;

/* The best that the processor has, or the one that TENSORBRIDGE_ISA names. */
tb_status tbn_choose_instruction_set(const tbn_instruction_set **set, tb_error *error);

/* Lays out a dense step's weights and bias for its kernels. */
tb_status tbn_pack_weights(tbn_plan *plan, tbn_step *step, tb_error *error);

#endif
