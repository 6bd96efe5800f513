/* A .tbm file of any version, in one form. See docs/plan-format.md.
 *
 * This part reads and checks a file, evaluates its sizes, lays out the arena and proves every access in bounds. It
 * knows no kernel and holds no state of a back end. An entry never changes once it is read, so threads share it. */
#ifndef TBP_PLAN_H
#define TBP_PLAN_H

#include "../core/platform/platform.h"
#include "allocations.h"
#include "operators.h"
#include "tensorbridge_backend.h"

#define TBP_FORMAT_VERSION 3
#define TBP_MAX_VIEW_RANK 16
#define TBP_MAX_VIEWS 17
#define TBP_MAX_LOOP_DEPTH 4
#define TBP_NONE UINT32_MAX

/* The most elements of a storage or a view. It leaves room to count bytes, and to step once past an end. */
#ifndef TBP_MAX_ELEMENTS
#define TBP_MAX_ELEMENTS ((int64_t)1 << 48)
#endif

typedef enum tbp_operator_types { TBP_ANY_TYPE, TBP_REALS, TBP_INTEGERS } tbp_operator_types;

#define TBP_AS_CONSTANT(NAME, name, code, arity, types) TBP_##NAME = code,
typedef enum tbp_operator { TBP_OPERATORS(TBP_AS_CONSTANT) TBP_OPERATOR_COUNT } tbp_operator;

typedef enum tbp_encoding { TBP_PLAIN, TBP_AS_FLOAT32, TBP_AS_BFLOAT16, TBP_ENCODING_COUNT } tbp_encoding;
typedef enum tbp_use { TBP_UNNAMED, TBP_PARAMETER, TBP_FROZEN, TBP_STATE, TBP_USE_COUNT } tbp_use;

typedef struct tbp_constant {
    int32_t dtype;
    tbp_encoding encoding;
    tbp_use use;
    const char *name;
    int64_t length;
    size_t at; /* where its elements lie in the file, with no alignment */
} tbp_constant;

static inline bool tbp_changes(const tbp_constant *constant) {
    return constant->use == TBP_PARAMETER || constant->use == TBP_STATE;
}

/* Once it is decoded. */
static inline size_t tbp_constant_bytes(const tbp_constant *constant) {
    return (size_t)(constant->length * tb_dtype_size(constant->dtype));
}

typedef enum tbp_size_kind {
    TBP_LITERAL,
    TBP_EXTENT,
    TBP_SIZE_ADD,
    TBP_SIZE_MULTIPLY,
    TBP_SIZE_FLOOR_DIVIDE,
    TBP_SIZE_MIN,
    TBP_SIZE_MAX,
    TBP_SIZE_KIND_COUNT
} tbp_size_kind;

/* Everywhere else, a size is an index into the entry's table of these. */
typedef struct tbp_size {
    tbp_size_kind kind;
    uint32_t left, right; /* earlier sizes; for an extent, `left` is its number */
    const char *name;     /* of an extent */
    uint32_t stage;       /* the first in which it is known */
    bool is_fixed;        /* it depends on no extent */
    bool follows_rows;    /* it depends on the row extent */
} tbp_size;

typedef struct tbp_check {
    uint32_t size; /* must be 0 */
    const char *message;
} tbp_check;

/* Storages come in this order, which is not that of the file's codes. The first three are the ports. */
typedef enum tbp_place { TBP_INPUT, TBP_OUTPUT, TBP_SUM, TBP_CONSTANT, TBP_INTERMEDIATE } tbp_place;

/* The others are those of tb_role. */
enum { TBP_ROLE_GRADIENT = 6, TBP_ROLE_STATE = 8, TBP_ROLE_COUNT };

typedef struct tbp_storage {
    tbp_place place;
    int32_t dtype;
    uint32_t length;
    uint32_t constant; /* of a constant, or of the one whose gradient or next state this is */
    bool is_state;     /* a constant whose values the load cannot rely on */
    /* Of a port. */
    const char *name;
    uint32_t rank, row_axis; /* the second is TBP_NONE if it has no rows */
    const uint32_t *shape;
    int32_t role;
    int32_t input, output; /* of `predict`, or -1 */
    /* Of an intermediate: the earlier storages that it lies above. */
    uint32_t below_count;
    const uint32_t *below;
} tbp_storage;

/* Its offset, shape and strides are sizes, in elements. */
typedef struct tbp_view {
    uint32_t storage, offset, rank;
    const uint32_t *shape;
    const uint32_t *strides; /* `rank` of them, and then one for each loop around the step, from the outermost */
} tbp_view;

typedef enum tbp_term_kind {
    TBP_TERM_INPUT,
    TBP_TERM_CONSTANT,
    TBP_TERM_SIZE,
    TBP_TERM_OPERATOR,
    TBP_TERM_KIND_COUNT
} tbp_term_kind;

/* One value of a formula. The last is the result. */
typedef struct tbp_term {
    tbp_term_kind kind;
    uint32_t index;       /* of the input, the size or the operator */
    uint32_t operands[3]; /* earlier terms; those that an operator lacks repeat its first */
    union {               /* a constant */
        double real;
        int64_t integer; /* where the step computes in int64 */
    };
} tbp_term;

/* Codes 1 and 3 are version 1's, which the reader turns into a product and a gather. */
typedef enum tbp_step_kind {
    TBP_MAP = 0,
    TBP_REDUCE = 2,
    TBP_PRODUCT = 4,
    TBP_GATHER,
    TBP_SCATTER,
    TBP_IOTA,
    TBP_SORT,
    TBP_RANDOM,
    TBP_TREES,
    TBP_LOOP,
    TBP_SET_EXTENT,
    TBP_FOURIER,
    TBP_ATTENTION,
    TBP_STEP_KIND_COUNT
} tbp_step_kind;

/* How a reduce or a scatter combines values. Only a scatter replaces. */
typedef enum tbp_combiner { TBP_BY_SUM, TBP_BY_PRODUCT, TBP_BY_MIN, TBP_BY_MAX, TBP_BY_REPLACING } tbp_combiner;

/* What an index outside its axis means. A lenient gather takes the nearest element, and a lenient scatter drops it.
 * A gather that asserts is strict, and its label is the model's message. */
typedef enum tbp_indexing { TBP_STRICT, TBP_NEGATIVE_FROM_END, TBP_LENIENT, TBP_ASSERTS } tbp_indexing;

/* The views of a product before its epilogue's. Input i of the epilogue, from 1, is view TBP_RIGHT + i. */
enum { TBP_LEFT = 1, TBP_RIGHT = 2 };
/* The views of attention. Input i of its formula, from 1, is view TBP_VALUES + i. */
enum { TBP_QUERIES = 1, TBP_KEYS, TBP_VALUES };
#define TBP_MAX_ATTENTION_FEATURES 256
/* The views of a `trees` step, and the four numbers of a node. */
enum { TBP_FEATURES = 1, TBP_ROOTS, TBP_NODES, TBP_THRESHOLDS };
typedef struct tbp_node {
    int32_t feature, links[2], nan_takes_first;
} tbp_node;

typedef struct tbp_step {
    tbp_step_kind kind;
    const char *label; /* may be empty */
    union {
        uint32_t options[3];
        struct {
            uint32_t dtype;
        } map;
        struct {
            uint32_t combiner;
        } reduce;
        struct {
            uint32_t batch_rank, rounds_to_bfloat16;
        } product;
        struct {
            uint32_t indexing, combiner;
        } lookup; /* a gather or a scatter */
        struct {
            uint32_t is_falling;
        } sort;
        struct {
            uint32_t stream;
        } random;
        struct {
            uint32_t trip_count, step_count; /* the first is a size */
        } loop;
        struct {
            uint32_t size;
        } extent;
        struct {
            uint32_t length, is_inverse, norm; /* a size; and sums are divided by the length to the power of norm / 2 */
        } fourier;
        struct {
            uint32_t spares_blind;
        } attention;
    };
    int32_t dtype; /* that it computes in: a map's option, the keys' or the features' type, or else the output's */
    uint32_t view_count; /* the output, and then the inputs */
    tbp_view *views;
    uint32_t term_count;
    const tbp_term *terms;
    uint32_t loop_depth;                     /* how many loops lie around it */
    uint32_t trip_count[TBP_MAX_LOOP_DEPTH]; /* their sizes, from the outermost */
    bool can_fail;                           /* on a bad index or extent, an assertion, or a division by 0 */
    int64_t features_used;                   /* of trees: one more than the highest feature that a node reads */
} tbp_step;

typedef struct tbp_entry {
    const char *name;
    uint32_t size_count, extent_count, check_count, storage_count, step_count;
    uint32_t input_count, output_count, sum_count, port_count;
    uint32_t row_size;   /* the extent along which rows are independent, or TBP_NONE */
    uint32_t drawn_rows; /* the extent that is the rows of `predict`, or TBP_NONE */
    uint32_t zero;       /* a size that is 0 */
    bool is_stochastic, can_fail;
    tbp_size *sizes;
    int64_t *fixed; /* the values of the fixed sizes; 0 for the others */
    tbp_check *checks;
    tbp_storage *storages;
    tbp_step *steps;
    /* Each step that sets an extent ends a stage. Stage s has the steps from stage_starts[s] to stage_starts[s + 1]. */
    uint32_t last_stage, *stage_starts;
    size_t at, bytes; /* its place in the file */
} tbp_entry;

typedef struct tbp_fact {
    const char *key, *value;
} tbp_fact;

typedef struct tbp_facts {
    uint32_t count;
    tbp_fact *items;
} tbp_facts;

typedef struct tbp_plan {
    uint32_t version, constant_count, entry_count;
    tbp_constant *constants;
    tbp_entry *entries;  /* the first is `predict`; another has only its name until tbp_read_entry */
    unsigned char *file; /* null after tbp_drop_file */
    bool is_borrowed;    /* `file` is the request's own bytes, and is only read */
    size_t file_bytes, sections_at;
    /* What it stated of itself at the load. Each list has an array, or null, for each input and output of `predict`. */
    tbp_facts about, meta, units;
    tb_array **lowest, **highest, **example, **tolerance, **scale;
    bool has_example, is_stateful;
    char sha256[65];
    uint64_t steps_taken; /* by an optimiser, since the load */
    void *allocations;    /* a back end may add its own */
} tbp_plan;

/* Reads the request's path or bytes into a zeroed plan, and reads and checks `predict`. Close it after a failure too.
 */
tb_status tbp_open(const tb_backend_request *request, tbp_plan *plan, tb_error *error);
void tbp_close(tbp_plan *plan);

/* Reads and checks an entry. *entry is null if the plan has none of that name. */
tb_status tbp_read_entry(tbp_plan *plan, const char *name, const tbp_entry **entry, tb_error *error);

/* Frees the file's bytes. No entry can be read after this, and no constant decoded. */
void tbp_drop_file(tbp_plan *plan);

/* Writes `count` elements of a constant, from element `first`, in the constant's own type. */
void tbp_decode(const tbp_plan *plan, const tbp_constant *constant, int64_t first, int64_t count, void *to);

/* The content of a section, or null. */
const unsigned char *tbp_find_section(const tbp_plan *plan, const char *name, size_t *bytes);
/* Makes room for a section at the end of the file, in place of any of that name. Null if memory is short. */
unsigned char *tbp_make_section(tbp_plan *plan, const char *name, size_t bytes);
/* Each writes at `to`, and gives the end of what it wrote. */
unsigned char *tbp_put(unsigned char *to, const void *from, size_t bytes);
unsigned char *tbp_put_count(unsigned char *to, size_t count);
unsigned char *tbp_put_text(unsigned char *to, const char *text);

static inline double tbp_real_at(const tb_array *array, int64_t at) {
    return array->dtype == TB_FLOAT32 ? ((const float *)array->data)[at] : ((const double *)array->data)[at];
}

/* How far a real output may be from the example. */
double tbp_allowance(const tbp_plan *plan, uint32_t tensor);

/* The value, or null. */
const char *tbp_find_fact(const tbp_facts *facts, const char *key);
/* These write sections, and are false if memory is short. `arrays` is a list like the plan's own. */
bool tbp_write_arrays(tbp_plan *plan, const char *section, const tb_array *const *arrays);
bool tbp_write_descent(tbp_plan *plan);

/* Of the state as the file's bytes have it. */
uint32_t tbp_state_checksum(const tbp_plan *plan);

/* Brings the length and the checksum in plan->file up to date, after parameters or sections were changed. */
void tbp_seal(tbp_plan *plan);

/* Fills in the tensors, and what is known of the rows and of random numbers. Sums are not among the outputs. */
tb_status tbp_describe(tbp_plan *plan, const tbp_entry *entry, tb_backend_description *description, tb_error *error);

/* What a caller wants of an entry. */
typedef struct tbp_selection {
    const tbp_entry *entry;
    uint32_t result_count;
    uint32_t *result_ports; /* the storage of each of a call's outputs */
    bool *is_borrowed;      /* for each port: the caller gives its memory. The others lie in the arena */
    bool *is_needed;        /* for each step */
    bool can_fail;          /* a needed step can */
} tbp_selection;

/* Takes the arguments of a back end's `select_outputs`. Sums and assertions are always wanted. Where the rows are the
 * only free extent, it refuses an entry that cannot run. */
tb_status tbp_select(tbp_plan *plan, const tbp_entry *entry, const size_t *indices, size_t count,
                     tbp_selection *selection, tb_error *error);

/* Sets is_needed[i] for each step that leads to a storage which `is_read` marks, and marks what those steps read. */
void tbp_mark_needed(const tbp_entry *entry, bool *is_read, bool *is_needed);

/* Takes the value of each extent, by its number, from a call's inputs. tbp_confirm_inputs checks their other axes. */
tb_status tbp_match_inputs(const tbp_entry *entry, const tb_backend_input *inputs, int64_t *extents, tb_error *error);

/* An entry with numbers in place of sizes. */
typedef struct tbp_layout {
    int64_t *sizes;
    int64_t *offsets, *ends; /* in the arena, in bytes, for each storage; 0 for one that lies elsewhere */
    int64_t arena_bytes;
    uint32_t stage; /* sizes of later stages are 0 */
    int64_t *rooms; /* with several stages: the most elements that each storage has had, and some to spare */
} tbp_layout;

/* False if memory is short. */
bool tbp_create_layout(const tbp_entry *entry, void **allocations, tbp_layout *layout);

/* Evaluates the sizes, with `rows` in place of the row extent; applies the checks; lays out the arena; and proves that
 * the stage's needed steps stay inside their storages in every iteration. It allocates nothing. If a storage outgrows
 * its room, others move, so the layout goes back to stage 0 and the call must start again. */
tb_status tbp_lay_out(const tbp_selection *selection, const int64_t *extents, int64_t rows, tbp_layout *layout,
                      tb_error *error);

/* Moves on to the next stage, with the count that the last step of this one has read. */
void tbp_end_stage(const tbp_entry *entry, int64_t count, int64_t *extents, tbp_layout *layout);
/* Goes back to stage 0 for the next call. After a failure it forgets the rooms, which may be too large to have. */
void tbp_end_stages(const tbp_entry *entry, tb_status status, tbp_layout *layout);

/* Gives each of a call's outputs its shape, and memory if it is to be owned. Fails if an array had another shape. */
tb_status tbp_shape_outputs(const tbp_selection *selection, const int64_t *sizes, int64_t rows,
                            tb_backend_output *outputs, tb_error *error);

/* Follows tbp_lay_out, as an adjoint or a target may have an extent that is computed from the others. */
tb_status tbp_confirm_inputs(const tbp_entry *entry, const tb_backend_input *inputs, const int64_t *sizes,
                             tb_error *error);

static inline bool tbp_is_real(int32_t dtype) {
    return dtype == TB_FLOAT32 || dtype == TB_FLOAT64;
}

static inline int64_t tbp_aligned(int64_t bytes) {
    return (bytes + TB_ALIGNMENT - 1) & -TB_ALIGNMENT;
}

static inline bool tbp_is_in_arena(const tbp_selection *selection, uint32_t storage) {
    return storage < selection->entry->port_count ? !selection->is_borrowed[storage]
                                                  : selection->entry->storages[storage].place == TBP_INTERMEDIATE;
}

/* A port's array is `slabs` parts, one for each place on the axes before its rows, and each has all the rows. */
typedef struct tbp_slabs {
    int64_t count, row_bytes; /* 1 and 0 if it has no rows */
} tbp_slabs;

tbp_slabs tbp_slabs_of(const tbp_storage *port, const int64_t *sizes);

static inline int32_t tbp_dtype_of(const tbp_entry *entry, const tbp_view *view) {
    return entry->storages[view->storage].dtype;
}

/* The first view that a step reads. One that sets an extent writes none, and nor does a loop, which may have a
 * condition. */
static inline uint32_t tbp_first_input(const tbp_step *step) {
    return step->kind != TBP_LOOP && step->kind != TBP_SET_EXTENT;
}

/* The elements from the lowest of a view to its highest, counted from its offset. It must be proven in bounds. */
typedef struct tbp_span {
    int64_t first, count;
} tbp_span;

tbp_span tbp_span_of(const tbp_view *view, const int64_t *sizes);

static inline bool tbp_any(const char *truths, int64_t count) {
    while (count > 0 && !truths[count - 1]) count--;
    return count > 0;
}

static inline bool tbp_is_lookup(const tbp_step *step) {
    return step->kind == TBP_GATHER || step->kind == TBP_SCATTER;
}

static inline bool tbp_asserts(const tbp_step *step) {
    return step->kind == TBP_GATHER && step->lookup.indexing == TBP_ASSERTS;
}

static inline bool tbp_is_in_range(const tbp_step *step, int64_t index, int64_t extent) {
    return index < extent && index >= (step->lookup.indexing == TBP_NEGATIVE_FROM_END ? -extent : 0);
}

/* The number of elements, or -1 if an extent is negative or there are too many. */
int64_t tbp_count_elements(const uint32_t *shape, uint32_t rank, const int64_t *sizes);

bool tbp_are_fixed(const tbp_entry *entry, const uint32_t *sizes, uint32_t count);

/* Whether the offset, the shape and the strides, those of the step's loops too, depend on no extent. */
bool tbp_is_fixed_view(const tbp_entry *entry, const tbp_step *step, const tbp_view *view);

/* Whether a product's right factor is a fixed view of a constant that lies in bounds, and can be packed at the load. */
bool tbp_has_fixed_weights(const tbp_entry *entry, const tbp_step *step);

int tbp_arity(tbp_operator code);
const char *tbp_operator_name(tbp_operator code);
const char *tbp_step_name(tbp_step_kind kind);

/* The failures that a step can meet as it runs, so that every back end words them alike. */
tb_status tbp_bad_index(const tbp_step *step, int64_t index, int64_t extent, tb_error *error);
tb_status tbp_divided_by_zero(tb_error *error);

#endif
