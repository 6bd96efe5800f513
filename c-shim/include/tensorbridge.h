/* tensorbridge: run a trained network on the caller's own arrays.
 *
 * No function exits, aborts or prints. One that can fail returns a tb_status, and tb_error_message() then says why.
 * Any function may be called from any thread, and threads may share a model. Floating-point traps are masked inside
 * a call; the caller's modes and flags come back as they were. Paths are UTF-8. */
#ifndef TENSORBRIDGE_H
#define TENSORBRIDGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef _WIN32
#define TB_API
#else
#define TB_API __attribute__((visibility("default")))
#endif

#define TB_MAX_RANK 7
/* The most inputs, and the most outputs, of one model. */
#define TB_MAX_TENSORS 1024
/* Bytes. Every back end can borrow a dense array that starts at a multiple of this. */
#define TB_ALIGNMENT 64
/* In a tb_spec: an extent that may take any value, or a rank that is not known. */
#define TB_ANY (-1)
/* In a tb_spec: the free extent that is the batch, on whichever axis. If one input has it, an input that lacks it has
 * no rows. Without it, the batch is what a plan has proved it to be, or else a free axis 0. */
#define TB_BATCH (-1000000)

typedef enum tb_status {
    TB_OK = 0,
    TB_ERROR_ARGUMENT = 1,   /* an argument that makes no sense, such as a null pointer or a wrong type */
    TB_ERROR_HANDLE = 2,     /* an empty, closed or released handle */
    TB_ERROR_FILE = 3,       /* a model that is missing, damaged or of a kind that cannot run */
    TB_ERROR_NO_RUNTIME = 4, /* the runtime that the model needs is missing or does not load */
    TB_ERROR_SIGNATURE = 5,  /* the model's tensors are not the expected ones */
    TB_ERROR_SHAPE = 6,      /* an array has the wrong shape */
    TB_ERROR_COPY = 7,       /* zero_copy is set, and an input would be copied */
    TB_ERROR_RUN = 8,        /* the runtime failed while it ran the model */
    TB_ERROR_MEMORY = 9,     /* out of memory, or a size that 63 bits do not hold */
    TB_ERROR_VALUE = 10      /* a value is out of its bounds, does not fit its type, or is not finite */
} tb_status;

/* The calling thread's last failure, in UTF-8. Never null; valid until that thread's next call. */
TB_API const char *tb_error_message(void);

typedef enum tb_dtype {
    TB_UNKNOWN_DTYPE = 0,
    TB_FLOAT32 = 1,
    TB_FLOAT64 = 2,
    TB_INT8 = 3,
    TB_INT16 = 4,
    TB_INT32 = 5,
    TB_INT64 = 6,
    TB_UINT8 = 7,
    TB_BOOL = 8,
    TB_COMPLEX64 = 9,
    TB_COMPLEX128 = 10
} tb_dtype;

/* A view of memory that someone else owns. Entries past `rank` are never read. */
typedef struct tb_array {
    void *data;    /* the element whose subscripts are all 0; may be null only if there are no elements */
    int32_t dtype; /* a tb_dtype */
    int32_t rank;
    int64_t shape[TB_MAX_RANK];
    int64_t strides[TB_MAX_RANK]; /* in bytes, of either sign */
} tb_array;

/* The view of a dense row-major array. `shape` may be null for rank 0. Bad values are reported where it is used. */
TB_API tb_array tb_dense_array(void *data, tb_dtype dtype, int32_t rank, const int64_t *shape);

/* Memory aligned to TB_ALIGNMENT, or null. Give it back with tb_free, which takes null too. */
TB_API void *tb_alloc(size_t bytes);
TB_API void tb_free(void *memory);

/* ---- Owned tensors ---- */

/* A checked handle to memory and to the deleter of whoever allocated it. {0} is empty. A copy of the handle is not a
 * second owner: once one copy is released, the others give TB_ERROR_HANDLE. Do not release a tensor while another
 * thread uses it. */
typedef struct tb_tensor {
    uint64_t id;
} tb_tensor;

/* Makes a dense, aligned copy of `source`. On success, what *tensor held is released. */
TB_API tb_status tb_tensor_from_array(const tb_array *source, tb_tensor *tensor);
/* Describes the tensor in the model's axis order; the view is valid until the release. With `writable`, a read-only
 * tensor is refused. */
TB_API tb_status tb_tensor_view(tb_tensor tensor, bool writable, tb_array *view);
/* Runs the deleter and empties *tensor. */
TB_API tb_status tb_tensor_release(tb_tensor *tensor);

struct DLManagedTensorVersioned;
struct DLManagedTensor;

/* Hands the tensor over, with no copy, and empties *tensor. The receiver calls the deleter, once. The legacy form
 * cannot say "read-only", so it refuses such a tensor. */
TB_API tb_status tb_tensor_to_dlpack(tb_tensor *tensor, struct DLManagedTensorVersioned **managed);
TB_API tb_status tb_tensor_to_legacy_dlpack(tb_tensor *tensor, struct DLManagedTensor **managed);
/* Adopts a CPU tensor, with no copy; its deleter runs at the release. On success, what *tensor held is released.
 * After a failure `managed` is still the caller's. */
TB_API tb_status tb_tensor_from_dlpack(struct DLManagedTensorVersioned *managed, tb_tensor *tensor);
TB_API tb_status tb_tensor_from_legacy_dlpack(struct DLManagedTensor *managed, tb_tensor *tensor);

/* ---- Models ---- */

/* A checked handle to a loaded model. {0} is empty. */
typedef struct tb_model {
    uint64_t id;
} tb_model;

/* A tensor of a signature, in the model's axis order. */
typedef struct tb_spec {
    const char *name;
    int32_t dtype; /* a tb_dtype; TB_UNKNOWN_DTYPE leaves it to the model */
    int32_t rank;  /* or TB_ANY */
    /* A negative extent is free. Inputs' extents that have the same value below TB_ANY must be equal in a call. */
    int64_t shape[TB_MAX_RANK];
} tb_spec;

/* One of the caller's arrays, which holds a whole tensor or some of its features. */
typedef struct tb_field {
    const char *name;   /* for messages */
    const char *tensor; /* the name in its tb_spec. A tensor's fields follow each other, in its features' order. */
    int64_t width;      /* how many features it holds; 0 is one feature, with no axis for it */
    int32_t axis;       /* the tensor's axis of features, or TB_ANY if the field is the whole tensor */
    bool from_one;      /* it holds indices that count from 1, where the model's count from 0 */
} tb_field;

struct tb_ranks;

/* Start from TB_DEFAULT_OPTIONS. Nothing here is kept after the load. */
typedef struct tb_options {
    size_t size; /* sizeof(tb_options) */
    /* What the caller expects, in the order of its arguments; null takes the model's own. Tensors match by name, and
     * a lone input or output matches whatever it is called. `inputs` lists them all; `outputs` may pick some. */
    const tb_spec *inputs;
    size_t input_count;
    const tb_spec *outputs;
    size_t output_count;
    const char *signature; /* of a SavedModel, or a TorchScript method; null is the usual one, or the only one */
    const char *tags;      /* of a SavedModel, with commas between; null is "serve", or the only set */
    int64_t threads;       /* 1 is the calling thread; 0 is every core of the affinity mask */
    bool independent_rows; /* no row of the batch affects another, so it may run in blocks */
    bool zero_copy;        /* a call that would copy an input fails with TB_ERROR_COPY */
    bool reversed_axes;    /* arrays, and shapes in messages, list the model's last axis first, as Fortran does */
    int64_t seed;          /* of the model's random numbers, if `has_seed` */
    bool has_seed;
    const char *device;           /* "cuda", "cuda:1", "opencl" and so on, for a .tbm; null is "cpu" */
    const char *const *operators; /* paths of libraries of custom operators */
    size_t operator_count;
    /* The arrays of a call, if they are not simply one for each tensor. A field may hold an integer or logical tensor
     * in any integer type. */
    const tb_field *input_fields;
    size_t input_field_count;
    const tb_field *output_fields;
    size_t output_field_count;
    /* Null, or for each of `inputs` and of `outputs` the units that the caller works in, or null. A plan that states
     * other units for that tensor is refused. They are compared as text. */
    const char *const *input_units, *const *output_units;
    /* Null, or makes load, train, update, save and close collective: see tensorbridge_ranks.h. */
    const struct tb_ranks *ranks;
} tb_options;

/* C++17 has no designated initialisers. */
#define TB_DEFAULT_OPTIONS {sizeof(tb_options), 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}

/* Loads a SavedModel, frozen graph, TorchScript, AOTInductor, ONNX, TFLite or .tbm file. `options` may be null; one
 * that the model cannot obey is refused. *model must be empty or a handle: success closes the model that it held, but
 * for the bounds that the caller set, and failure leaves that one working. A plan that holds an example runs it. */
TB_API tb_status tb_model_load(const char *path, const tb_options *options, tb_model *model);
/* The same for the bytes of a .tbm file, which are not needed afterwards. */
TB_API tb_status tb_model_load_bytes(const void *bytes, size_t size, const tb_options *options, tb_model *model);
/* Waits for calls that are running, frees the model and empties *model. An empty handle is left as it is. */
TB_API tb_status tb_model_close(tb_model *model);

/* The tensors in the order of tb_model_predict's arguments. The lists are valid until the model is closed. */
TB_API tb_status tb_model_inputs(tb_model model, const tb_spec **specs, size_t *count);
TB_API tb_status tb_model_outputs(tb_model model, const tb_spec **specs, size_t *count);

/* Where the model is from, what it states of itself and what it runs on, as lines of UTF-8. Give *text to tb_free. */
TB_API tb_status tb_model_describe(tb_model model, char **text);

/* A borrowed array or, where `tensor` is not null, an owned tensor. */
typedef struct tb_argument {
    tb_array array;
    tb_tensor *tensor;
} tb_argument;

/* Runs the model. Arrays are borrowed until the call returns, and inputs are never changed. An array has the tensor's
 * type, except that float32 and float64 stand for each other. An output tensor takes the result, and what it held is
 * released. A refused call changes no output; after TB_ERROR_RUN, output arrays may be partly written. */
TB_API tb_status tb_model_predict(tb_model model, const tb_argument *inputs, size_t input_count,
                                  const tb_argument *outputs, size_t output_count);

/* ---- Fields, derivatives and training ---- */

/* What a call computes. All but TB_PREDICT need a plan from `compile --derivatives` or `compile --trainable`. */
typedef enum tb_entry {
    TB_PREDICT = 0,
    TB_TANGENT = 1,  /* reads input_tangents, and writes output_tangents */
    TB_ADJOINT = 2,  /* reads output_adjoints, and writes input_adjoints */
    TB_JACOBIAN = 3, /* writes jacobians */
    TB_BACKWARD = 4, /* reads output_adjoints, and adds to the weights' gradient */
    TB_TRAIN = 5     /* reads targets, and takes one step on the sum of the outputs' mean squared errors */
} tb_entry;

/* The arguments of tb_model_call. Start from {.size = sizeof(tb_call)}.
 *
 * A list has one argument for each input, or for each output: for each field, if the load named fields. An argument
 * that is all zeros is absent, and so is each one of a null list. Only `inputs` are always needed. An absent tangent or
 * adjoint is read as 0. With independent_rows, a grid of any rank, 0 too, may stand where the batch stood. */
typedef struct tb_call {
    size_t size;
    size_t input_count, output_count;
    const tb_argument *inputs, *outputs;
    const tb_argument *input_tangents, *output_tangents;
    const tb_argument *input_adjoints, *output_adjoints;
    /* For output o and input i, at [o * input_count + i]. Its axes are the batch's, the input's, then the output's;
     * with `output_axes_first`, the batch's, the output's, then the input's. */
    const tb_argument *jacobians;
    const tb_argument *targets;
    /* Null, or masks of the batch's shape and of any integer type, where all but 0 is true. Rows outside `where` are
     * not read, computed or written. `valid` is written: a row is valid if it is inside `where`, its values are within
     * their bounds, and its outputs are finite. Other rows' outputs are left alone. */
    const tb_array *where, *valid;
    double *loss;    /* null, or where TB_TRAIN puts the loss before its step */
    bool accumulate; /* TB_ADJOINT adds to input_adjoints */
    bool output_axes_first;
    /* Null, or integers of the batch's shape. A plan's random numbers for a row then depend on the seed, on `step` and
     * on its id, and on nothing else. Without them a seeded model draws in sequence, for one thread of one rank. */
    const tb_array *row_ids;
    int64_t step;
    /* For TB_TRAIN, the factor of each output's squared errors: a real of rank 0 or of one row's shape. Absent is 1. */
    const tb_argument *loss_weights;
} tb_call;

/* Like tb_model_predict, for any entry. TB_BACKWARD, TB_TRAIN, any call of a plan that keeps state, and the functions
 * below that change a model wait for other threads' running calls, and make new ones wait. */
TB_API tb_status tb_model_call(tb_model model, tb_entry entry, const tb_call *call);

/* Sets inclusive bounds, each of one row's shape. Both lists have an argument for each input and then each output, or
 * are null; an absent one leaves that bound as it was. Without `valid`, a call with a value out of bounds is refused.
 * They take the place of a plan's own, and last through later loads until the model is closed. */
TB_API tb_status tb_model_set_bounds(tb_model model, const tb_argument *lowest, const tb_argument *highest,
                                     size_t count);
/* A line for each argument and element that has been out of bounds or not finite since the load: how often, and the
 * worst value. Empty if there is none. Give *text to tb_free. */
TB_API tb_status tb_model_rejections(tb_model model, char **text);

/* Makes one call in `every` append its rows to one new .npy file for each tensor, in `folder` (made if need be), until
 * they hold `most` rows (TB_ANY for no limit). A null folder ends the recording. */
TB_API tb_status tb_model_record(tb_model model, const char *folder, int64_t every, int64_t most);

/* Start from TB_DEFAULT_OPTIMIZER, where TB_ANY stands for PyTorch's default. */
typedef struct tb_optimizer {
    size_t size;
    const char *name; /* "sgd", "adam" or "adamw" */
    double rate, weight_decay;
    double momentum;              /* of sgd */
    double beta1, beta2, epsilon; /* of adam and adamw */
    double clip;                  /* a gradient of a greater norm is scaled down to this one; TB_ANY is no limit */
} tb_optimizer;

#define TB_DEFAULT_OPTIMIZER {sizeof(tb_optimizer), "adam", TB_ANY, TB_ANY, TB_ANY, TB_ANY, TB_ANY, TB_ANY, TB_ANY}

/* The optimiser keeps its state unless its name changes. */
TB_API tb_status tb_model_set_optimizer(tb_model model, const tb_optimizer *optimizer);
/* A dense view, of rank 1, of the weights' gradient. It may be changed, and is valid until the model is closed. */
TB_API tb_status tb_model_gradient(tb_model model, tb_array *gradient);
/* Takes one step, and sets the gradient to 0. One that is not finite is refused, and the weights stay as they were. */
TB_API tb_status tb_model_update(tb_model model);
/* Writes a .tbm file with the present weights, state and optimiser, all at once or not at all. */
TB_API tb_status tb_model_save(tb_model model, const char *path);

/* ---- Counts ---- */

/* Totals since the load, over all threads, of the calls that succeeded. */
typedef struct tb_stats {
    size_t size; /* set it to sizeof(tb_stats) */
    int64_t calls;
    int64_t bytes_borrowed;   /* of inputs that the runtime read where they lay */
    int64_t bytes_copied_in;  /* written in copying inputs */
    int64_t bytes_copied_out; /* written in copying outputs */
    int64_t arena_bytes;      /* scratch memory held now */
    int64_t rows_skipped;     /* outside `where` */
    int64_t rows_rejected;    /* inside `where`, and not valid */
} tb_stats;

TB_API tb_status tb_model_stats(tb_model model, tb_stats *stats);

#ifdef __cplusplus
}
#endif

#endif
