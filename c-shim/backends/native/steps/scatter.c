/* out[j…, indices[j…]] is combined with updates[j…], in row-major order. An index out of range drops its update. */
#include "lookup.h"

#include <string.h>

#define SCATTER(name, type, value)                                                                                     \
    static void name(const tbn_lookup_tile *given, const tbn_task *task) {                                             \
        (void)task;                                                                                                    \
        const tbn_lookup_tile tile = *given;                                                                           \
        for (int64_t row = 0; row < tile.rows; row++) {                                                                \
            for (int64_t column = 0; column < tile.columns; column++) {                                                \
                const int64_t place = tbn_place_at(&tile, row, column);                                                \
                if (place < 0 || place >= tile.extent) continue;                                                       \
                type *to = (type *)(void *)tile.data[0] + row * tile.row_strides[0] +                                  \
                           column * tile.column_strides[0] + place * tile.index_stride;                                \
                const type a = *to,                                                                                    \
                           b = ((const type *)(void *)                                                                 \
                                    tile.data[1])[row * tile.row_strides[1] + column * tile.column_strides[1]];        \
                (void)a;                                                                                               \
                *to = (type)(value);                                                                                   \
            }                                                                                                          \
        }                                                                                                              \
    }

/* `wrapping` is the type in which sums and products are formed. Min and max keep a NaN. */
#define COMBINERS(name, type, wrapping, is_nan)                                                                        \
    SCATTER(sum_##name, type, (wrapping)a + (wrapping)b)                                                               \
    SCATTER(product_##name, type, (wrapping)a *(wrapping)b)                                                            \
    SCATTER(min_##name, type, b < a || is_nan ? b : a)                                                                 \
    SCATTER(max_##name, type, b > a || is_nan ? b : a)

// clang-format off
COMBINERS(float32, float, float, b != b)
COMBINERS(float64, double, double, b != b)
COMBINERS(int64, int64_t, uint64_t, false)
SCATTER(replace8, uint8_t, b) SCATTER(replace16, uint16_t, b) SCATTER(replace32, uint32_t, b) SCATTER(replace64, uint64_t, b)
    // clang-format on

    static tbn_lookup_kernel *kernel_for_elements(const tbn_task *task) {
    static tbn_lookup_kernel *const replacing[] = {[1] = replace8, [2] = replace16, [4] = replace32, [8] = replace64};
    static tbn_lookup_kernel *const combining[][TBP_BY_REPLACING] = {
        [TB_FLOAT32] = {sum_float32, product_float32, min_float32, max_float32},
        [TB_FLOAT64] = {sum_float64, product_float64, min_float64, max_float64},
        [TB_INT64] = {sum_int64, product_int64, min_int64, max_int64}};
    const tbp_combiner combiner = task->step->planned->lookup.combiner;
    return combiner == TBP_BY_REPLACING ? replacing[task->operands->element_bytes]
                                        : combining[task->operands->dtype][combiner];
}

/* Rows are often too short to be worth a call of a kernel. */
static inline void add_floats(float *to, const float *from, int64_t count) {
    typedef float four __attribute__((vector_size(16), aligned(4), may_alias));
    for (; count >= 4; count -= 4, to += 4, from += 4) *(four *)to += *(const four *)from;
    for (; count > 0; count--) *to++ += *from++;
}

static void scatter_rows(const tbn_lookup_tile *given, const tbn_task *task) {
    static const tbp_operator operators[] = {TBP_ADD, TBP_MULTIPLY, TBP_MIN, TBP_MAX};
    const tbn_lookup_tile tile = *given;
    const tbp_combiner combiner = task->step->planned->lookup.combiner;
    const int64_t size = task->operands->element_bytes;
    const int32_t dtype = task->operands->dtype;
    for (int64_t row = 0; row < tile.rows; row++) {
        const int64_t place = tbn_place_at(&tile, row, 0),
                      ahead = tbn_place_at(&tile, tbn_min(row + TBN_ROWS_AHEAD, tile.rows - 1), 0);
        if (ahead >= 0 && ahead < tile.extent)
            __builtin_prefetch(tile.data[0] + (row * tile.row_strides[0] + ahead * tile.index_stride) * size, 1);
        if (place < 0 || place >= tile.extent) continue;
        void *to = tile.data[0] + (row * tile.row_strides[0] + place * tile.index_stride) * size;
        void *from = tile.data[1] + row * tile.row_strides[1] * size;
        if (combiner == TBP_BY_SUM && dtype == TB_FLOAT32) {
            add_floats(to, from, tile.columns);
        } else if (combiner == TBP_BY_REPLACING) {
            memmove(to, from, (size_t)(tile.columns * size));
        } else {
            const tbn_tile target = {to, 0, 1, dtype}, updates = {from, 0, 1, dtype};
            task->step->kernels->apply[operators[combiner]](&target, &target, &updates, &target, 1, tile.columns);
        }
    }
}

static tb_status run(const tbn_task *task, tbn_context *context, int64_t first, int64_t end) {
    (void)context, (void)first, (void)end;
    const tbn_lookup_task *scatter = (const tbn_lookup_task *)task;
    const int64_t *strides = scatter->columns.strides;
    const bool has_rows = strides[0] == 1 && strides[1] == 1 && strides[TBN_INDICES] == 0 &&
                          scatter->columns.extent >= TBN_SHORTEST_LOOKUP_ROW;
    tbn_look_up(task, 0, scatter->rows.count, has_rows ? scatter_rows : kernel_for_elements(task));
    return TB_OK;
}

static void bind(tbn_task *task, tbn_shape *views, char *memory) {
    if (views->is_empty || !tbn_bind_lookup((tbn_lookup_task *)task, views, memory)) return;
    task->units = 1; /* any two updates may meet */
    task->run = run;
}

const tbn_kind tbn_scatter = {NULL, sizeof(tbn_lookup_task), bind};
