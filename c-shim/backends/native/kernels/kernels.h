/* What an instruction set supplies for one floating-point type. The code is in this folder, written once over a vector
 * width; each file of sets/ compiles it for one set and one type.
 *
 * A kernel gives every element the same operations in the same order, wherever it lies in a vector, a tile or a block.
 * That is what makes a row's result independent of the batch, the alignment and the threads. */
#ifndef TBN_KERNELS_H
#define TBN_KERNELS_H

#include "plan/plan.h"

#define TBN_LONGEST_SPARSE_ROW 2048
#define TBN_WIDENED_STRIPS 12
/* A product's rows are taken this many at a time, which stay in cache while all the weights pass over them. It is a
 * multiple of every tile's height. */
#define TBN_ROWS_PER_JOB 96
/* Attention takes a band of queries at a time, and rows in tiles. */
#define TBN_BAND_VECTORS 2
#define TBN_MOST_BAND_ROWS 8

static inline int64_t tbn_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t tbn_max(int64_t a, int64_t b) {
    return a < b ? b : a;
}

static inline int64_t tbn_divide_up(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

/* Operators that no file has: each stands for several of a formula's. */
enum {
    TBN_MULTIPLY_THEN_ADD = TBP_OPERATOR_COUNT,
    TBN_SUBTRACT_THEN_MULTIPLY,
    TBN_ADD_THEN_RELU,
    TBN_ADD_THEN_SIGMOID,
    TBN_GATE,
    TBN_GATE_OF_TANH,
    TBN_GATE_THEN_ADD,
    TBN_OPERATOR_COUNT
};

/* Rows and columns of elements. Strides are in elements. */
typedef struct tbn_tile {
    char *data;
    int64_t row_stride, column_stride;
    int32_t dtype;
} tbn_tile;

typedef void tbn_copy(const tbn_tile *to, const tbn_tile *from, int64_t rows, int64_t columns);

/* The two types are equal, or one is float32, float64 or int64. */
tbn_copy tbn_convert;

/* The result's column stride is 1, and so is at least one operand's; the others' may be 0. The result may be an
 * operand's own memory. False means an integer division by 0. */
typedef bool tbn_apply(const tbn_tile *result, const tbn_tile *a, const tbn_tile *b, const tbn_tile *c, int64_t rows,
                       int64_t columns);

/* A product's right factor, in strips one vector wide: a spare vector, and then one for each step of depth.
 *
 * Where the last columns would fill half a vector or less, their strip may be folded: each vector holds `fold` steps
 * of depth, column c's in lanes c * fold and up. Steps left over at the end of a run have a vector each, and use lane c
 * * fold alone. */
typedef struct tbn_strips {
    char *data;
    const char *following; /* null, or the weights that are likely to be wanted next */
    int64_t length;        /* of one strip, in elements */
    int64_t plain_count;   /* those that are not folded */
    int64_t columns;
    int32_t fold;     /* 1, 2 or 4 */
    bool skips_zeros; /* many of the left factor will be 0, depth is one run of at most TBN_LONGEST_SPARSE_ROW, and no
                         weight is NaN or infinite */
} tbn_strips;

/* Depth is `run_count` runs of `run_length` elements, `depth_stride` apart; that is 1 if the strips fold or skip zeros.
 * The offsets of runs are in elements, and those of rows in bytes. */
typedef struct tbn_product_job {
    tbn_strips right;
    const char *left;
    char *output;
    const int64_t *run_offsets;
    int64_t run_count, run_length, depth_stride;
    const int64_t *left_rows, *output_rows, *addend_rows;
    int64_t row_count;
    int64_t left_step, output_step; /* in bytes, if the rows are evenly spaced; both may be left 0 */
    int64_t addend_step;
    bool may_rest; /* the output may hold unfinished sums, as the addend is no part of it */
    bool resumes;  /* sums start from what the output holds; not with a folded strip */
    /* The part of an epilogue that is done in registers, in this order. Each may be null. */
    const char *scale, *bias; /* one element for each column */
    const char *addend;
    bool relu;
    tb_wanted *wanted; /* may be null */
} tbn_product_job;

/* Tiles of 2 or 2×2 outputs that lie side by side, and their 4 or 16 points. Strides are in elements. A tile's
 * channels are padded to whole vectors at each point. */
typedef struct tbn_winograd_job {
    bool has_height;
    char *image, *points;
    int64_t lines, columns; /* of outputs: 1 or 2, and any number */
    int64_t channels;
    int64_t line_stride, column_stride, tile_stride, point_stride;
    /* For the outputs, as in a product's job. */
    const char *scale, *bias, *addend;
    int64_t addend_strides[2];
    bool relu;
} tbn_winograd_job;

/* Lines of outputs, each output reduced over `run_count` runs. Strides are in elements, one for each factor. */
typedef struct tbn_reduce_job {
    tbp_combiner combiner;
    bool has_two_factors;
    bool along_runs; /* vectors lie along the runs, whose strides are 1, and not across the outputs */
    bool continues;  /* the outputs hold the result of earlier runs */
    const void *factors[2];
    void *output;
    void *errors; /* null, or what each output's sum has lost to rounding so far: a dense line for each of theirs */
    int64_t line_count, line_stride, line_strides[2];
    int64_t output_count, output_stride, output_strides[2];
    int64_t run_count, run_length, term_strides[2];
    const int64_t (*run_offsets)[2];
} tbn_reduce_job;

/* A weight is multiplied by `shrink`, and its slope gains `decay` times the weight. So that a step can be taken back,
 * the old weights are left in place of the gradient, and the old moments where they are. */
typedef struct tbn_optimizer_job {
    int64_t count;
    void *weights, *gradient, *means, *next_means;
    void *squares, *next_squares; /* null for SGD, whose momentum is `beta1` */
    double rate, shrink, decay, beta1, beta2, epsilon;
    double correction; /* multiplies the root of a square */
} tbn_optimizer_job;

struct tbn_fourier_job;

typedef struct tbn_kernels {
    int64_t lanes;
    tbn_apply *apply[TBN_OPERATOR_COUNT];
    void (*round_to_bfloat16)(void *floats, int64_t count); /* to the nearest, and to even on a tie */
    tbn_copy *copy;                                         /* within the type */
    void (*multiply)(const tbn_product_job *job);
    /* The same for one run and plain strips of bfloat16. `panel` has room for TBN_WIDENED_STRIPS of them as floats. */
    void (*multiply_halves)(const tbn_product_job *job, void *panel);
    /* Null, or the same for whole vectors of neighbouring rows, which are not listed. Its steps lie between columns. */
    void (*multiply_lanes)(const tbn_product_job *job);
    void (*transform_inputs)(const tbn_winograd_job *job);
    void (*transform_outputs)(const tbn_winograd_job *job);
    void (*reduce)(const tbn_reduce_job *job);
    void *(*fourier)(const struct tbn_fourier_job *job, void *data, void *spare); /* gives the buffer with the result */
    /* `left` times lines of one band, times a line of `factors` unless that is null. The output needs room for a tile
     * more. */
    void (*multiply_band)(void *output, const tbn_tile *left, const void *lines, int64_t rows, int64_t depth,
                          const void *factors);
    /* A softmax over the lines times a positive `scale`, in place, but for a line of `factors` that it gives. */
    void (*soften_band)(void *lines, int64_t count, double scale, bool spares_blind, void *factors);
    int64_t (*spin)(int64_t rounds); /* only multiplies and adds, as fast as it can, and says how often */
    bool (*are_finite)(const void *values, int64_t count);
    bool (*optimize)(const tbn_optimizer_job *job); /* false if a result is not finite */
} tbn_kernels;

/* A product of factors that are rounded to bfloat16, two steps of depth at a time. Each pairs in place. */
typedef struct tbn_pair_kernels {
    void (*pair_neighbours)(void *floats, int64_t pairs);
    void (*pair_steps)(const tbn_strips *strips, int64_t depth);
    void (*multiply)(const tbn_product_job *job);
} tbn_pair_kernels;

/* Older compilers come with an assembler that may not know the instruction. */
#if defined(__x86_64__) && (__GNUC__ >= 11 || __clang_major__ >= 12) && !defined(__NVCOMPILER)
#define TBN_HAS_AVX512_BFLOAT16
#endif
extern const tbn_pair_kernels tbn_avx512_bfloat16, tbn_portable_bfloat16;

extern const tbn_kernels tbn_avx512_float32, tbn_avx512_float64, tbn_avx2_float32, tbn_avx2_float64;
extern const tbn_kernels tbn_neon_float32, tbn_neon_float64, tbn_portable_float32, tbn_portable_float64;
/* Scalar, for every processor. It only applies, copies and reduces. */
extern const tbn_kernels tbn_int64_kernels;

typedef struct tbn_instruction_set {
    const char *name;
    const tbn_kernels *float32, *float64;
    const tbn_pair_kernels *bfloat16; /* null where rounded factors are multiplied as float32 */
} tbn_instruction_set;

/* The best that the processor has, or the one that TENSORBRIDGE_ISA names. */
tb_status tbn_choose_instruction_set(const tbn_instruction_set **set, tb_error *error);

static inline const tbn_kernels *tbn_kernels_for(const tbn_instruction_set *set, int32_t dtype) {
    return dtype == TB_FLOAT32 ? set->float32 : dtype == TB_FLOAT64 ? set->float64 : &tbn_int64_kernels;
}

#endif
