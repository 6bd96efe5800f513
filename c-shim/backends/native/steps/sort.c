/* The indices that put the last axis in order, by a merge sort, which keeps equal keys as they were. */
#include "steps.h"

#include <string.h>

#define SORTED_BY_INSERTION 8
#define COST_OF_KEY 400
#define TOP_BIT ((uint64_t)1 << 63)

typedef struct sort_task {
    tbn_task task;
    tbn_walk rows;
    tbn_axis keys;
} sort_task;

typedef struct item {
    uint64_t rank;
    int64_t index;
} item;

/* An integer that is ordered as the key is. The two zeros are equal, and NaN is the greatest. */
static uint64_t rank_of(const void *key, int32_t dtype) {
    if (dtype == TB_INT64) return *(const uint64_t *)key ^ TOP_BIT;
    const double value = dtype == TB_FLOAT32 ? *(const float *)key : *(const double *)key;
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return value != value ? UINT64_MAX : value == 0 ? TOP_BIT : bits & TOP_BIT ? ~bits : bits | TOP_BIT;
}

static void merge(item *to, const item *a, const item *middle, const item *end) {
    const item *b = middle;
    while (a < middle && b < end) {
        const bool takes_second = b->rank < a->rank;
        *to++ = *(takes_second ? b : a);
        b += takes_second;
        a += !takes_second;
    }
    while (a < middle) *to++ = *a++;
    while (b < end) *to++ = *b++;
}

/* `items` has as many spare ones after it. */
static const item *sorted(item *items, int64_t count) {
    for (int64_t i = 1; i < count; i++) {
        const item next = items[i];
        int64_t at = i;
        for (; at % SORTED_BY_INSERTION && next.rank < items[at - 1].rank; at--) items[at] = items[at - 1];
        items[at] = next;
    }
    item *spare = items + count;
    for (int64_t width = SORTED_BY_INSERTION; width < count; width *= 2) {
        for (int64_t at = 0; at < count; at += 2 * width)
            merge(spare + at, items + at, items + tbn_min(at + width, count), items + tbn_min(at + 2 * width, count));
        item *const merged = spare;
        spare = items;
        items = merged;
    }
    return items;
}

static tb_status run(const tbn_task *task, tbn_context *context, int64_t first, int64_t end) {
    const sort_task *sort = (const sort_task *)task;
    const tbn_operand *keys = task->operands + 1;
    const uint64_t flip = task->step->planned->sort.is_falling ? UINT64_MAX : 0;
    const int64_t count = sort->keys.extent, *strides = sort->keys.strides;
    item *items = (item *)(void *)context->workspace;
    tbn_cursor at;
    tbn_seek(&sort->rows, first, &at);
    for (int64_t row = first; row < end; row++, tbn_advance(&sort->rows, &at, 1)) {
        for (int64_t i = 0; i < count; i++)
            items[i] = (item){rank_of(tbn_address(keys, at.offsets[1] + i * strides[1]), keys->dtype) ^ flip, i};
        const item *result = sorted(items, count);
        int64_t *output = (int64_t *)(void *)tbn_address(task->operands, at.offsets[0]);
        for (int64_t i = 0; i < count; i++) output[i * strides[0]] = result[i].index;
    }
    return TB_OK;
}

static void bind(tbn_task *task, tbn_shape *views, char *memory) {
    if (views->is_empty) return;
    sort_task *sort = (sort_task *)task;
    sort->rows = tbn_plan_walk(views, 2, 0, views->rank, false, &memory);
    task->cost = COST_OF_KEY * (double)sort->rows.count;
    sort->keys = tbn_pop_axis(&sort->rows);
    task->workspace_bytes = 2 * sort->keys.extent * (int64_t)sizeof(item);
    task->units = sort->rows.count;
    task->run = run;
}

const tbn_kind tbn_sort = {NULL, sizeof(sort_task), bind};
