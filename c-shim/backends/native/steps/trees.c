/* Decision trees. Several walks go on side by side with no branch, so that each hides the others' loads. */
#include "steps.h"

#include "../weights.h"

#define WALKS 8
#define UNROLLED _Pragma("GCC unroll 8")
#define COST_OF_WALK 600

/* All that a step down a tree reads, in one cache line. */
#define NODE(name, real)                                                                                               \
    typedef struct name {                                                                                              \
        real threshold;                                                                                                \
        uint32_t feature_and_flag; /* twice the feature, plus 1 if NaN takes the first link */                         \
        int32_t links[2];                                                                                              \
    } name
NODE(float_node, float);
NODE(double_node, double);

typedef struct forest {
    const int32_t *roots;
    void *nodes;
} forest;

typedef struct trees_task {
    tbn_task task;
    int64_t rows, output_strides[2], feature_strides[2];
} trees_task;

static const char *table_of(const tbp_step *planned, uint32_t index, tbn_preparation *with) {
    const tbp_view *view = &planned->views[index];
    const tbp_storage *storage = &with->entry->storages[view->storage];
    const char *data = tbn_keep_constant(with->weights, storage->constant);
    const int64_t *fixed = with->entry->fixed, offset = fixed[view->shape[0]] > 0 ? fixed[view->offset] : 0;
    return data ? data + offset * tb_dtype_size(storage->dtype) : NULL;
}

static bool prepare(tbn_step *step, tbn_preparation *with) {
    const tbp_step *planned = step->planned;
    const bool is_single = planned->dtype == TB_FLOAT32;
    const int64_t count = with->entry->fixed[planned->views[TBP_NODES].shape[0]];
    const tbp_node *nodes = (const void *)table_of(planned, TBP_NODES, with);
    const void *thresholds = table_of(planned, TBP_THRESHOLDS, with);
    forest *packed = tbp_allocate(with->allocations, 1, sizeof *packed);
    if (!nodes || !thresholds || !packed) return false;
    packed->roots = (const void *)table_of(planned, TBP_ROOTS, with);
    packed->nodes =
        tbp_allocate_aligned(with->allocations, (size_t)count * (is_single ? sizeof(float_node) : sizeof(double_node)));
    if (!packed->roots || !packed->nodes) return false;
    for (int64_t i = 0; i < count; i++) {
        const uint32_t feature = 2 * (uint32_t)nodes[i].feature + (uint32_t)nodes[i].nan_takes_first;
        const int32_t first = nodes[i].links[0], second = nodes[i].links[1];
        if (is_single)
            ((float_node *)packed->nodes)[i] = (float_node){((const float *)thresholds)[i], feature, {first, second}};
        else
            ((double_node *)packed->nodes)[i] =
                (double_node){((const double *)thresholds)[i], feature, {first, second}};
    }
    step->prepared = packed;
    return true;
}

/* Takes each walk from its link to a leaf. One that has ended reads node 0, and keeps its link. */
#define DESCEND(name, real, feature_of, takes_second)                                                                  \
    static void descend_##name(const void *nodes, const char *const *rows, int64_t stride, int32_t *links) {           \
        (void)stride;                                                                                                  \
        int64_t at[WALKS], ended = -1;                                                                                 \
        UNROLLED for (int k = 0; k < WALKS; k++) ended &= at[k] = links[k];                                            \
        while (ended >= 0) {                                                                                           \
            ended = -1;                                                                                                \
            UNROLLED for (int k = 0; k < WALKS; k++) {                                                                 \
                const int64_t is_leaf = at[k] >> 63;                                                                   \
                const real##_node *node = (const real##_node *)nodes + (at[k] & ~is_leaf);                             \
                const real x = ((const real *)(const void *)rows[k])[feature_of];                                      \
                ended &= at[k] = (at[k] & is_leaf) | (node->links[takes_second] & ~is_leaf);                           \
            }                                                                                                          \
        }                                                                                                              \
        UNROLLED for (int k = 0; k < WALKS; k++) links[k] = (int32_t)at[k];                                            \
    }
#define DESCENTS(real)                                                                                                 \
    DESCEND(plain_##real, real, node->feature_and_flag >> 1, !(x <= node->threshold))                                  \
    DESCEND(any_##real, real, (node->feature_and_flag >> 1) * stride,                                                  \
            x != x ? ~node->feature_and_flag & 1 : !(x <= node->threshold))
DESCENTS(float)
DESCENTS(double)

typedef void descent(const void *nodes, const char *const *rows, int64_t stride, int32_t *links);

/* Features are plain if they are neighbours, and none is NaN. */
static descent *choose_descent(const trees_task *trees) {
    const tbn_step *step = trees->task.step;
    bool are_plain = trees->feature_strides[1] == 1;
    for (int64_t row = 0; row < trees->rows && are_plain; row++) {
        const char *features = tbn_address(&trees->task.operands[TBP_FEATURES], row * trees->feature_strides[0]);
        are_plain = step->kernels->are_finite(features, step->planned->features_used);
    }
    if (step->planned->dtype == TB_FLOAT32) return are_plain ? descend_plain_float : descend_any_float;
    return are_plain ? descend_plain_double : descend_any_double;
}

/* All rows go through one tree before the next, which then is read from memory once. */
static tb_status run(const tbn_task *task, tbn_context *context, int64_t tree, int64_t end) {
    (void)context;
    const trees_task *trees = (const trees_task *)task;
    const forest *packed = task->step->prepared;
    const tbn_operand *features = &task->operands[TBP_FEATURES];
    int64_t *const output = (int64_t *)(void *)tbn_address(task->operands, 0);
    descent *const descend = choose_descent(trees);
    for (int64_t row = 0; tree < end;) {
        const char *rows[WALKS];
        int64_t *leaves[WALKS];
        int32_t links[WALKS];
        int count = 0;
        for (int k = 0; k < WALKS; k++) {
            rows[k] = tbn_address(features, row * trees->feature_strides[0]);
            links[k] = tree < end ? packed->roots[tree] : -1;
            if (tree == end) continue;
            leaves[count++] = output + row * trees->output_strides[0] + tree * trees->output_strides[1];
            if (++row == trees->rows) row = 0, tree++;
        }
        descend(packed->nodes, rows, trees->feature_strides[1], links);
        for (int k = 0; k < count; k++) *leaves[k] = -1 - links[k];
    }
    return TB_OK;
}

static void bind(tbn_task *task, tbn_shape *views, char *memory) {
    (void)memory;
    if (views->is_empty) return;
    trees_task *trees = (trees_task *)task;
    trees->rows = views->extents[0];
    for (int axis = 0; axis < 2; axis++) {
        trees->output_strides[axis] = views->strides[axis];
        trees->feature_strides[axis] = views[TBP_FEATURES].strides[axis];
    }
    task->units = views->extents[1];
    task->cost = COST_OF_WALK * (double)trees->rows * (double)task->units;
    task->run = run;
}

const tbn_kind tbn_trees = {prepare, sizeof(trees_task), bind};
