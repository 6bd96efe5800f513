/* What an instruction set supplies for one floating-point type. The code is in kernels/, written once over a vector
 * width; each file of sets/ compiles it for one set and one type.
 *
 * A kernel gives every element the same operations in the same order, wherever it lies in a vector, a tile or a block.
 * That is what makes a row's result independent of the batch, the alignment and the threads. */
#ifndef TBN_KERNELS_H
#define TBN_KERNELS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The widest vector, in bytes. */
#define TBN_VECTOR_BYTES 64
#define TBN_LONGEST_SPARSE_ROW 2048
/* A dense step's rows are taken this many at a time, which stay in cache while all the weights pass over them. It is
 * a multiple of every tile's height. */
#define TBN_ROWS_PER_JOB 96

/* The file's codes. Those from TBN_FLOOR on are for floats only. */
typedef enum tbn_operator {
    TBN_NEGATE,
    TBN_ABS,
    TBN_SIGN,
    TBN_RELU,
    TBN_ADD,
    TBN_SUBTRACT,
    TBN_MULTIPLY,
    TBN_DIVIDE,
    TBN_MIN,
    TBN_MAX,
    TBN_EQUAL,
    TBN_LESS,
    TBN_LESS_OR_EQUAL,
    TBN_SELECT,
    TBN_FLOOR,
    TBN_CEIL,
    TBN_ROUND,
    TBN_SQRT,
    TBN_EXP,
    TBN_EXPM1,
    TBN_LOG,
    TBN_LOG1P,
    TBN_TANH,
    TBN_SIGMOID,
    TBN_SOFTPLUS,
    TBN_ERF,
    TBN_ERFC,
    TBN_SIN,
    TBN_COS,
    TBN_POWER,
    TBN_ATAN2,
    TBN_OPERATOR_COUNT
} tbn_operator;

typedef enum tbn_reduction { TBN_SUM, TBN_PRODUCT, TBN_LEAST, TBN_GREATEST, TBN_REDUCTION_COUNT } tbn_reduction;

/* Element i is data[i & mask]. With a mask of 0, `data` is one value, repeated to fill TBN_VECTOR_BYTES. */
typedef struct tbn_source {
    const void *data;
    int64_t mask;
} tbn_source;

/* `result` may be an operand's own memory. False means an integer division by 0. */
typedef bool tbn_apply(int64_t count, void *result, const tbn_source *a, const tbn_source *b, const tbn_source *c);

/* Weights in strips one vector wide: the bias, and then one vector for each step of depth.
 *
 * Where the last columns would fill half a vector or less, their strip is folded: each vector holds `fold` steps of
 * depth, column c's in lanes c * fold and up. Steps left over at the end of a run, and the bias, have a vector each
 * and use lane c * fold alone. */
typedef struct tbn_weights {
    const void *strips;
    int64_t strip_length; /* in elements */
    int64_t plain_strips; /* those that are not folded */
    int64_t columns;
    int64_t run_count; /* depth is this many runs of neighbouring inputs */
    int64_t run_length;
    int32_t fold; /* 1, 2 or 4 */
    bool relu;
    bool skips_zeros; /* many inputs will be 0, depth is one run of at most TBN_LONGEST_SPARSE_ROW, and no weight is NaN
                         or infinite */
} tbn_weights;

/* The offsets of runs are in elements, and those of rows in bytes. */
typedef struct tbn_dense_job {
    const tbn_weights *weights;
    const void *input;
    void *output;
    const int64_t *run_offsets;
    const int64_t *input_rows;
    const int64_t *output_rows;
    int64_t row_count;
} tbn_dense_job;

/* Lines of outputs, each output reduced over `run_count` runs. Strides are in elements, one for each factor. */
typedef struct tbn_reduce_job {
    tbn_reduction reduction;
    bool has_two_factors;
    bool along_runs; /* vectors lie along the runs, whose strides are 1, and not across the outputs */
    bool continues;  /* the outputs hold the result of earlier runs */
    const void *factors[2];
    void *output;
    int64_t line_count, line_stride, line_strides[2];
    int64_t output_count, output_stride, output_strides[2];
    int64_t run_count, run_length, term_strides[2];
    const int64_t (*run_offsets)[2];
} tbn_reduce_job;

typedef struct tbn_kernels {
    int64_t lanes;
    tbn_apply *apply[TBN_OPERATOR_COUNT];
    void (*dense)(const tbn_dense_job *job);
    void (*reduce)(const tbn_reduce_job *job);
} tbn_kernels;

extern const tbn_kernels tbn_avx512_float32, tbn_avx512_float64, tbn_avx2_float32, tbn_avx2_float64;
extern const tbn_kernels tbn_neon_float32, tbn_neon_float64, tbn_portable_float32, tbn_portable_float64;
/* Scalar, for every processor. It has no `dense`. */
extern const tbn_kernels tbn_int64_kernels;

#endif
