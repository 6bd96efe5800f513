/* What a back end gives the core. Back ends are built with the core, so this header is not a stable interface.
 *
 * The core matches names, checks shapes, stages arrays, splits batches, counts bytes and masks the calling thread's
 * floating-point traps. A back end sees arrays in the model's axis order and of the model's types. A plug-in does not
 * link to the core: what it may use of it is inline here. No C++ exception may leave a back end. */
#ifndef TENSORBRIDGE_BACKEND_H
#define TENSORBRIDGE_BACKEND_H

#include "tensorbridge.h"

#include <stdarg.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TB_BACKEND_ABI 2

typedef struct tb_error {
    char message[2048];
} tb_error;

/* Writes the cause and the remedy, and returns `status`. The core puts the model's path in front of a load's. */
__attribute__((format(printf, 3, 4), cold)) static inline tb_status tb_fail(tb_error *error, tb_status status,
                                                                            const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return status;
}

__attribute__((cold)) static inline tb_status tb_out_of_memory(tb_error *error) {
    tb_fail(error, TB_ERROR_MEMORY, "out of memory. Pass a smaller batch, free some, or ask the scheduler for more.");
    return TB_ERROR_MEMORY;
}

/* 0 for a value that is no type. */
static inline int64_t tb_dtype_size(int32_t dtype) {
    static const int8_t sizes[] = {0, 4, 8, 1, 2, 4, 8, 1, 1, 8, 16};
    return dtype >= 0 && dtype <= TB_COMPLEX128 ? sizes[dtype] : 0;
}

static inline const char *tb_dtype_name(int32_t dtype) {
    static const char *const names[] = {"unknown", "float32", "float64", "int8",      "int16",     "int32",
                                        "int64",   "uint8",   "bool",    "complex64", "complex128"};
    return names[tb_dtype_size(dtype) ? dtype : 0];
}

static inline int64_t tb_element_count(const tb_array *array) {
    uint64_t count = 1; /* unsigned, as the extents before a 0 may overflow */
    for (int32_t axis = 0; axis < array->rank; axis++) count *= (uint64_t)array->shape[axis];
    return (int64_t)count;
}

static inline int64_t tb_byte_count(const tb_array *array) {
    return tb_element_count(array) * tb_dtype_size(array->dtype);
}

static inline bool tb_same_shape(const tb_array *a, const tb_array *b) {
    if (a->rank != b->rank) return false;
    for (int32_t axis = 0; axis < a->rank; axis++)
        if (a->shape[axis] != b->shape[axis]) return false;
    return true;
}

#define TB_TRY(call)                                                                                                   \
    do {                                                                                                               \
        const tb_status failure_ = (call);                                                                             \
        if (__builtin_expect(failure_ != TB_OK, 0)) return failure_;                                                   \
    } while (0)

/* Fills in row-major strides from the type and shape. */
static inline void tb_set_dense_strides(tb_array *array) {
    uint64_t stride = (uint64_t)tb_dtype_size(array->dtype);
    for (int32_t axis = array->rank - 1; axis >= 0; axis--) {
        array->strides[axis] = (int64_t)stride;
        stride *= (uint64_t)array->shape[axis];
    }
}

/* The processes that load one plan together. */
typedef struct tb_backend_ranks {
    int32_t node_rank; /* a device that is named with no number is this one, modulo the number of devices */
    bool saves;        /* if false, `save` never comes, and the request's bytes are valid until the whole load ends */
    /* Memory, aligned to TB_ALIGNMENT, for a form of a constant that never changes; or null, for the back end to
     * allocate. With *is_filled, another rank has written it, and it is only read. Asked only during the load, in an
     * order that depends on nothing but the plan, the outputs and the instruction set. */
    void *(*place)(struct tb_backend_ranks *ranks, uint32_t constant, size_t bytes, bool *is_filled);
    /* Collective and in place, for float32 or float64. Every rank gets the same bits. */
    void (*sum)(struct tb_backend_ranks *ranks, void *values, int64_t count, int32_t dtype);
} tb_backend_ranks;

typedef struct tb_backend_request {
    const char *path;  /* a file, or a SavedModel's folder; null when `bytes` is given */
    const void *bytes; /* a plan in memory, valid during `open` only */
    size_t byte_count;
    /* The caller's, with `threads` resolved to 1 or more, and `device` null for the CPU. Its specs supply what a file
     * does not say; they may be null, or partial. Valid during `open` only. */
    const tb_options *options;
    tb_backend_ranks *ranks; /* null for a lone process; valid until `close` */
} tb_backend_request;

/* What a tensor of an entry is. With x and y for predict's inputs and outputs, the entries are:
 *
 *   entry     inputs                                    outputs
 *   tangent   x, a tangent for each differentiated x    y, a tangent for each real y
 *   adjoint   x, an adjoint for each real y             y, an adjoint for each differentiated x
 *   jacobian  x                                         y, a Jacobian for each real y and differentiated x
 *   backward  x, an adjoint for each real y             y
 *   train     x, a target and a weight for each real y  y
 *
 * The core finds them by role and index, in any order. A Jacobian's axes are the batch's, if the model has one, then
 * the rest of x's, then the rest of y's. A weight has its y's shape; plans of version 2 have none. */
typedef enum tb_role {
    TB_ROLE_VALUE = 0,
    TB_ROLE_TANGENT = 1,
    TB_ROLE_ADJOINT = 2,
    TB_ROLE_JACOBIAN = 3,
    TB_ROLE_TARGET = 4,
    TB_ROLE_LOSS = 5, /* of a plan's sum, which is not described */
    TB_ROLE_WEIGHT = 7
} tb_role;

typedef struct tb_backend_tensor {
    tb_spec spec;
    /* Null, or what the tensor is if it cannot be passed: "a string tensor". The core refuses it if it is needed. */
    const char *unsupported;
    /* Null, or why `run` copies this input on every call: "the model can keep its input between calls". */
    const char *copy_reason;
    /* Read only for an entry's tensors. */
    int32_t role;          /* a tb_role */
    int32_t input, output; /* the indices of predict's tensors that it belongs to, or -1 */
    /* What a plan states of one of predict's tensors. Each may be null. The arrays are dense, and of its type. */
    const char *units;
    const tb_array *lowest, *highest; /* of one row's shape */
} tb_backend_tensor;

typedef enum tb_rows {
    TB_ROWS_UNKNOWN = 0,
    TB_ROWS_INDEPENDENT = 1, /* proven: no row of the batch affects another */
    TB_ROWS_DEPENDENT = 2    /* proven: some row does affect another. A proof that failed is TB_ROWS_UNKNOWN. */
} tb_rows;

/* All that it points to is the back end's, and valid until `close`. */
typedef struct tb_backend_description {
    const tb_backend_tensor *inputs;
    size_t input_count;
    const tb_backend_tensor *outputs;
    size_t output_count;
    const char *signature; /* the chosen one of `signatures`; null where the format has none */
    const char *const *signatures;
    size_t signature_count;
    size_t alignment;    /* of borrowed arrays, in bytes, a power of two; 0 asks only for the element's own */
    bool takes_strides;  /* inputs may have any positive strides that are whole elements; otherwise they are dense */
    bool writes_outputs; /* `run` wants a destination for each output that is not TB_RESULT_OWNED */
    bool stochastic;     /* the model draws random numbers */
    int32_t rows;        /* a tb_rows */
    /* With a proof: the symbol, below TB_ANY, that is the batch in the specs. A batched tensor has it on one axis. */
    int64_t batch_symbol;
    /* `run` can fail on its inputs' values, and then has changed no output. Only the core can see to it that a call of
     * several runs changes none either. */
    bool can_refuse;
    bool stateful;         /* a call of `predict` must have the model to itself, and be followed by `commit` */
    struct tbp_plan *plan; /* null unless the model is a plan, whose random numbers follow tb_draws */
    const char *runs_on;   /* null, or the instruction set or the device, in words */
} tb_backend_description;

typedef struct tb_backend_input {
    tb_array array; /* never written to, and never kept after `run` */
    bool copied;    /* false on entry; `run` sets it if it or the runtime copied the array */
} tb_backend_input;

typedef enum tb_result_use {
    TB_RESULT_ARRAY, /* for an array of the shape that `array` has on entry */
    TB_RESULT_OWNED  /* for a tb_tensor, of any shape; only `array.dtype` is set on entry */
} tb_result_use;

/* With `writes_outputs`, a TB_RESULT_ARRAY's `array.data` is a dense destination on entry; otherwise it is null.
 * `run` either fills the destination and leaves `array` alone, or sets all of `array` (any strides) to a result of its
 * own. It fills no destination unless every TB_RESULT_ARRAY has the right shape: if one has not, it returns results
 * of its own, or it writes the true shapes to `array` and returns TB_ERROR_SHAPE. */
typedef struct tb_backend_output {
    tb_array array;
    tb_result_use use;
    /* Null on entry. The core calls release(owner) once, after a failure too, from any thread, and perhaps after
     * `close`. A result with no `release` must be valid until the worker's next `run`, and is always copied. */
    void (*release)(void *owner);
    void *owner;
    bool shared; /* false on entry; set it if the model or another output also refers to the result's memory */
    bool copied; /* false on entry; set it if the destination was filled by a copy from the runtime's own buffer */
} tb_backend_output;

/* All that a plan's random numbers depend on. The back end counts nothing. */
typedef struct tb_draws {
    uint64_t seed;
    bool has_step;
    int64_t step;
    int64_t shared_id;  /* 0 with a step; otherwise the id of the whole call's first row, even if that is masked */
    const int64_t *ids; /* of each row of this run, in the host's memory; or null, if they count up from `first_id` */
    int64_t first_id;
} tb_draws;

/* Addresses that the core will touch after a run. The back end may prefetch them as it computes, and use them up. */
typedef struct tb_wanted {
    struct tb_wanted_span {
        uintptr_t from, to;
    } *next, *end;
} tb_wanted;

typedef struct tb_backend_call {
    tb_backend_input *inputs;   /* in the description's order */
    tb_backend_output *outputs; /* in the order given to `select_outputs` */
    /* The calling thread's own state for this model: null at first, then whatever `run` left here. */
    void *worker;
    int64_t worker_bytes;          /* scratch memory that the worker holds, for `arena_bytes`; kept between calls too */
    int caller_traps;              /* with threads above 1: those that the core has masked, as fegetexcept gives them */
    int64_t copied_in, copied_out; /* 0 on entry; bytes that `run` copied and that no `copied` flag tells of */
    /* 0, or the rows of each array that has them are neighbours, and the elements of a row lie this many apart. What
     * lies between the last row and the next element may be read and written. */
    int64_t pitch;
    tb_draws draws;
    tb_wanted *wanted;  /* may be null; it lasts as long as `worker` */
    bool repeats;       /* only the arrays' addresses differ from the last run with this `worker`, which succeeded */
    bool is_self_check; /* its arrays are the library's, so `zero_copy` does not apply */
} tb_backend_call;

/* The options of a load that a back end may obey. The core refuses the others, by name. A back end that can run
 * nothing random obeys any seed. */
enum {
    TB_OBEYS_SIGNATURE = 1 << 0,
    TB_OBEYS_TAGS = 1 << 1,
    TB_OBEYS_SEED = 1 << 2,
    TB_OBEYS_DEVICE = 1 << 3,
    TB_OBEYS_OPERATORS = 1 << 4
};

/* All of these take the model, never an entry, and only one that has the entry "backward". While one runs, and from
 * `begin` to `end`, the core lets no other thread use the model. */
typedef struct tb_backend_training {
    /* The name is one of the three, and the numbers are checked and have their defaults. State is kept unless the name
     * changes. */
    tb_status (*set_optimizer)(void *model, const tb_optimizer *optimizer, tb_error *error);
    /* Dense, real and of rank 1, at an address that holds until `close`. The caller may change its values. */
    tb_status (*gradient)(void *model, tb_array *gradient, tb_error *error);
    /* Comes before the runs, one for each block, of one call of "backward" or "train". */
    tb_status (*begin)(void *model, bool is_train, tb_error *error);
    /* Follows every `begin` that succeeded. With `keep`, adds the runs' sum to the gradient or, for "train", sets *loss
     * and holds their mean over the rows for the `update` that must follow, which takes no step if no rank had a row.
     * If either is not finite, fails with TB_ERROR_VALUE. With ranks, it is collective for "train" with `keep`. */
    tb_status (*end)(void *model, bool keep, double *loss, tb_error *error);
    /* One step, then the gradient is 0. Fails, and changes nothing, with no optimiser, or if the gradient or what it
     * would make of the weights is not finite. With ranks, it is collective. */
    tb_status (*update)(void *model, tb_error *error);
} tb_backend_training;

typedef struct tb_backend {
    uint32_t abi; /* TB_BACKEND_ABI */
    /* Loads the runtime if need be, and gives its version as text that stays valid. */
    tb_status (*version)(const char **version, tb_error *error);
    /* `description` is zeroed on entry. After a failure nothing is left to close. */
    tb_status (*open)(const tb_backend_request *request, void **model, tb_backend_description *description,
                      tb_error *error);
    /* Called once, before any `run`, with distinct indices into the description's outputs. */
    tb_status (*select_outputs)(void *model, const size_t *indices, size_t count, tb_error *error);
    /* Many threads may be in here at once, each with its own `call`. */
    tb_status (*run)(void *model, tb_backend_call *call, tb_error *error);
    /* Called for each worker that is not null, before `close`, from the closing thread. */
    void (*free_worker)(void *model, void *worker);
    void (*close)(void *model);
    uint32_t obeys; /* TB_OBEYS_ flags */
    /* The rest may be null. */
    /* Finds "tangent", "adjoint", "jacobian", "backward" or "train", or succeeds with *entry null if the model lacks
     * it. *entry then stands for a model in `select_outputs` (which is given all outputs), `run` and `free_worker`, and
     * is freed by the model's `close`. Called at most once for each name, before any `run`. `description` is zeroed. */
    tb_status (*entry)(void *model, const char *name, void **entry, tb_backend_description *description,
                       tb_error *error);
    const tb_backend_training *training;
    /* Whether the address is a device's, which the core must lend as it lies, and never read or write. */
    bool (*is_device_memory)(void *model, const void *address);
    /* Gives a stateful model the state that its last run of `predict` computed. Until then, runs change nothing. */
    tb_status (*commit)(void *model, tb_error *error);
    /* Writes the present parameters, state and optimiser to the bytes of the description's plan. */
    tb_status (*store)(void *model, tb_error *error);
    /* The `pitch` with which runs of at most so many rows would be fastest. It takes a model or an entry. */
    int64_t (*choose_pitch)(const void *model, int64_t rows);
} tb_backend;

/* The one symbol that the plug-in libtensorbridge_NAME.so exports. */
TB_API const tb_backend *tb_backend_entry(void);

/* The native engine is part of the core's library. */
const tb_backend *tb_native_backend(void);

#ifdef __cplusplus
}
#endif

#endif
