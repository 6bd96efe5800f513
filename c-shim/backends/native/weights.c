#include "weights.h"

#include <stdlib.h>
#include <string.h>

/* Folding pays only where it saves more than adding up its lanes costs. */
#define SHORTEST_FOLDED_RUN 8
/* Weights that take less than this come from the first cache faster than zeros can be found. */
#define LEAST_SPARSE_BYTES 12288

/* Memory for a form of a constant. It is zeroed, unless another rank has filled it. */
static char *place(const tbn_weights *weights, uint32_t index, size_t bytes, bool *is_filled) {
    tb_backend_ranks *ranks = tbp_changes(&weights->plan->constants[index]) ? NULL : weights->ranks;
    *is_filled = false;
    char *shared = ranks ? ranks->place(ranks, index, bytes, is_filled) : NULL;
    if (shared) return *is_filled ? shared : memset(shared, 0, bytes);
    *is_filled = false;
    return tbp_allocate_aligned(&weights->plan->allocations, bytes);
}

char *tbn_keep_constant(tbn_weights *weights, uint32_t index) {
    const tbp_constant *constant = &weights->plan->constants[index];
    char **data = &weights->decoded[index];
    bool is_filled;
    if (!*data && (*data = place(weights, index, tbp_constant_bytes(constant), &is_filled)) && !is_filled)
        tbp_decode(weights->plan, constant, 0, constant->length, *data);
    return *data;
}

void tbn_fill_strips(const tbn_kernels *kernels, const tbn_strips *strips, const tbn_tile *from, const tbn_walk *depth,
                     tbn_cursor *at, int64_t count) {
    const int64_t lanes = kernels->lanes, size = tb_dtype_size(from->dtype);
    char *first_strip = strips->data + lanes * size;
    TBN_EACH_LINE(steps, depth, at, count) {
        tbn_tile to = {first_strip, lanes, 1, from->dtype};
        tbn_tile source = {from->data, *tbn_last_axis(depth)->strides, from->column_stride, from->dtype};
        for (int64_t strip = 0; strip < strips->plain_count; strip++, to.data += strips->length * size) {
            source.data = from->data + (*at->offsets + strip * lanes * from->column_stride) * size;
            kernels->copy(&to, &source, steps, tbn_min(lanes, strips->columns - strip * lanes));
        }
        first_strip += steps * lanes * size;
    }
}

static void fill_folded_strip(const tbn_recipe *recipe, const tbn_strips *strips, const tbn_tile *from,
                              const tbn_walk *depth) {
    const int64_t lanes = recipe->kernels->lanes, size = tb_dtype_size(from->dtype),
                  first = strips->plain_count * lanes;
    const int64_t in_whole_folds = recipe->run_length - recipe->run_length % strips->fold;
    tbn_cursor at;
    tbn_seek(depth, 0, &at);
    for (int64_t step = 0, vector = 0; step < depth->count; step++, tbn_advance(depth, &at, 1)) {
        const int64_t in_run = step % recipe->run_length, lane = in_run < in_whole_folds ? in_run % strips->fold : 0;
        vector += lane == 0;
        char *to = strips->data + (strips->plain_count * strips->length + vector * lanes + lane) * size;
        char *source = from->data + (*at.offsets + first * from->column_stride) * size;
        tbn_convert(&(tbn_tile){to, 0, strips->fold, from->dtype},
                    &(tbn_tile){source, 0, from->column_stride, from->dtype}, 1, strips->columns - first);
    }
}

/* To the nearest, and to even on a tie. */
static uint16_t to_bfloat16(const char *value) {
    uint32_t bits;
    memcpy(&bits, value, sizeof bits);
    return (bits & 0x7fffffff) > 0x7f800000 ? 0x7fc0 : (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

/* An element of such strips is one bfloat16, or those of two steps of depth. */
static void fill_halves(const tbn_recipe *recipe, const tbn_strips *strips, const tbn_tile *from,
                        const tbn_walk *depth) {
    const int64_t lanes = recipe->kernels->lanes, paired = recipe->pairs != NULL;
    for (int64_t strip = 0; strip < strips->plain_count; strip++) {
        const int64_t columns = tbn_min(lanes, strips->columns - strip * lanes);
        tbn_cursor at;
        tbn_seek(depth, 0, &at);
        for (int64_t step = 0; step < depth->count; step++, tbn_advance(depth, &at, 1)) {
            const int64_t element = strip * strips->length + (1 + (step >> paired)) * lanes;
            uint16_t *to = (uint16_t *)(void *)strips->data + (element << paired) + (step & paired);
            const char *source = from->data + 4 * (*at.offsets + strip * lanes * from->column_stride);
            for (int64_t lane = 0; lane < columns; lane++)
                to[lane << paired] = to_bfloat16(source + 4 * lane * from->column_stride);
        }
    }
}

static void fill(const tbn_weights *weights, tbn_pack *pack, const tbn_recipe *recipe, char *elements) {
    const tbn_shape *shape = &recipe->shape;
    const int32_t dtype = weights->plan->constants[recipe->constant].dtype;
    const int64_t size = tb_dtype_size(dtype);
    int64_t room[3 * TBP_MAX_VIEW_RANK + 4];
    char *memory = (char *)room;
    const tbn_walk batch = tbn_plan_walk(shape, 1, 0, recipe->batch_rank, true, &memory);
    const tbn_walk depth = tbn_plan_walk(shape, 1, recipe->batch_rank, shape->rank - 1, true, &memory);
    tbn_strips strips = pack->strips;
    for (int64_t matrix = 0; matrix < batch.count; matrix++, strips.data += pack->matrix_bytes) {
        tbn_cursor at;
        tbn_seek(&batch, matrix, &at);
        const tbn_tile from = {elements + (recipe->offset + *at.offsets) * size, 0, shape->strides[shape->rank - 1],
                               dtype};
        if (recipe->rounds_to_bfloat16) {
            fill_halves(recipe, &strips, &from, &depth);
            continue;
        }
        tbn_seek(&depth, 0, &at);
        tbn_fill_strips(recipe->kernels, &strips, &from, &depth, &at, depth.count);
        if (strips.fold > 1) fill_folded_strip(recipe, &strips, &from, &depth);
    }
}

static bool is_finite(const tbn_pack *pack, int64_t size) {
    if (!pack->recipe.rounds_to_bfloat16)
        return pack->recipe.kernels->are_finite(pack->strips.data, pack->bytes / size);
    const uint16_t *halves = (const void *)pack->strips.data;
    for (int64_t i = 0; i < pack->bytes / 2; i++)
        if ((halves[i] & 0x7f80) == 0x7f80) return false;
    return true;
}

static void find_sparsity(tbn_pack *pack, int64_t size) {
    const tbn_recipe *recipe = &pack->recipe;
    const int64_t depth = pack->strips.length / recipe->kernels->lanes - 1;
    pack->strips.skips_zeros = recipe->meets_zeros && recipe->run_length == depth && depth <= TBN_LONGEST_SPARSE_ROW &&
                               pack->matrix_bytes >= LEAST_SPARSE_BYTES && is_finite(pack, size);
}

static void measure(tbn_pack *pack, const tbn_recipe *recipe, int64_t size) {
    const tbn_shape *shape = &recipe->shape;
    const int64_t lanes = recipe->kernels->lanes, columns = shape->extents[shape->rank - 1];
    int64_t matrix_count = 1, depth = 1;
    for (int32_t axis = 0; axis < shape->rank - 1; axis++)
        *(axis < recipe->batch_rank ? &matrix_count : &depth) *= shape->extents[axis];
    const int64_t tail = recipe->run_length < SHORTEST_FOLDED_RUN || recipe->rounds_to_bfloat16 ? 0 : columns % lanes;
    const int32_t fold = tail == 0 ? 1 : 4 * tail <= lanes ? 4 : 2 * tail <= lanes ? 2 : 1;
    if (recipe->pairs) depth = tbn_divide_up(depth, 2);
    if (recipe->rounds_to_bfloat16 && !recipe->pairs) size = 2;
    const int64_t strip_count = tbn_divide_up(columns, lanes);
    pack->strips = (tbn_strips){
        .length = (depth + 1) * lanes, .plain_count = strip_count - (fold > 1), .columns = columns, .fold = fold};
    pack->matrix_bytes = strip_count * pack->strips.length * size;
    pack->bytes = matrix_count * pack->matrix_bytes;
}

/* Winograd's method has a dense matrix for each point, in place of the taps. */
static tbn_recipe recipe_of_points(tbn_recipe recipe) {
    const tbn_shape *shape = &recipe.shape;
    const int64_t columns = shape->extents[shape->rank - 1], points = 1 << 2 * recipe.winograd_axes;
    int64_t rows = 1;
    for (int32_t axis = 0; axis < shape->rank - 1; axis++) rows *= shape->extents[axis];
    rows /= recipe.winograd_axes == 2 ? 9 : 3;
    recipe.batch_rank = 1;
    recipe.offset = 0;
    recipe.shape = (tbn_shape){.rank = 3, .extents = {points, rows, columns}, .strides = {rows * columns, columns, 1}};
    return recipe;
}

/* Transforms the taps in float64, and packs the points' matrices. */
static bool fill_for_winograd(const tbn_weights *weights, tbn_pack *pack, const tbn_recipe *of_points, char *elements) {
    static const double shares[4][3] = {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}};
    const tbn_recipe recipe = pack->recipe;
    const tbn_shape *shape = &pack->recipe.shape;
    const int32_t dtype = weights->plan->constants[recipe.constant].dtype;
    const int64_t size = tb_dtype_size(dtype), columns = shape->extents[shape->rank - 1], channels = recipe.run_length;
    const int taps = recipe.winograd_axes == 2 ? 9 : 3, points = 1 << 2 * recipe.winograd_axes;
    int64_t room[3 * TBP_MAX_VIEW_RANK + 4];
    const tbn_walk depth = tbn_plan_walk(shape, 1, 0, shape->rank - 1, true, &(char *){(char *)room});
    const int64_t rows = depth.count / taps;
    double *tap_rows = malloc((size_t)((taps + 1) * columns * 8 + points * rows * columns * size));
    if (!tap_rows) return false;
    double *sums = tap_rows + taps * columns;
    char *matrices = (char *)(sums + columns);
    for (int64_t row = 0; row < rows; row++) {
        for (int tap = 0; tap < taps; tap++) {
            tbn_cursor at;
            tbn_seek(&depth, (row / channels * taps + tap) * channels + row % channels, &at);
            const tbn_tile from = {elements + (recipe.offset + *at.offsets) * size, 0, shape->strides[shape->rank - 1],
                                   dtype};
            tbn_convert(&(tbn_tile){(char *)(tap_rows + tap * columns), 0, 1, TB_FLOAT64}, &from, 1, columns);
        }
        for (int point = 0; point < points; point++) {
            memset(sums, 0, (size_t)columns * sizeof *sums);
            for (int tap = 0; tap < taps; tap++) {
                const double share = shares[point / 4][tap / 3] * shares[point % 4][tap % 3];
                for (int64_t column = 0; column < columns && share != 0; column++)
                    sums[column] += share * tap_rows[tap * columns + column];
            }
            const tbn_tile to = {matrices + (point * rows + row) * columns * size, 0, 1, dtype};
            tbn_convert(&to, &(tbn_tile){(char *)sums, 0, 1, TB_FLOAT64}, 1, columns);
        }
    }
    fill(weights, pack, of_points, matrices);
    free(tap_rows);
    return true;
}

/* Most weights are read only through their pack, so they are decoded for a moment. */
static bool decode_and_fill(const tbn_weights *weights, tbn_pack *pack, const tbn_recipe *packed) {
    const tbp_constant *constant = &weights->plan->constants[packed->constant];
    char *kept = weights->decoded[packed->constant];
    char *elements = kept ? kept : malloc(tbp_constant_bytes(constant));
    if (!elements) return false;
    if (!kept) tbp_decode(weights->plan, constant, 0, constant->length, elements);
    bool is_filled = true;
    if (packed->winograd_axes)
        is_filled = fill_for_winograd(weights, pack, packed, elements);
    else
        fill(weights, pack, packed, elements);
    if (!kept) free(elements);
    return is_filled;
}

const tbn_pack *tbn_find_pack(tbn_weights *weights, const tbn_recipe *recipe) {
    for (const tbn_pack *pack = weights->packs; pack; pack = pack->next) {
        if (memcmp(&pack->recipe, recipe, sizeof *recipe) == 0) return pack;
    }
    tbp_plan *plan = weights->plan;
    const tbp_constant *constant = &plan->constants[recipe->constant];
    tbn_pack *pack = tbp_allocate(&plan->allocations, 1, sizeof *pack);
    if (!pack) return NULL;
    memcpy(&pack->recipe, recipe, sizeof *recipe);
    const tbn_recipe packed = recipe->winograd_axes ? recipe_of_points(*recipe) : *recipe;
    bool is_filled;
    measure(pack, &packed, tb_dtype_size(constant->dtype));
    pack->strips.data = place(weights, (uint32_t)recipe->constant, (size_t)pack->bytes, &is_filled);
    if (!pack->strips.data || !(is_filled || decode_and_fill(weights, pack, &packed))) return NULL;
    find_sparsity(pack, tb_dtype_size(constant->dtype));
    if (weights->packs) weights->packs->strips.following = pack->strips.data;
    pack->next = weights->packs;
    return weights->packs = pack;
}

void tbn_repack_parameters(tbn_weights *weights) {
    for (tbn_pack *pack = weights->packs; pack; pack = pack->next) {
        const int64_t index = pack->recipe.constant;
        if (weights->plan->constants[index].use != TBP_PARAMETER || !weights->decoded[index]) continue;
        fill(weights, pack, &pack->recipe, weights->decoded[index]);
        find_sparsity(pack, tb_dtype_size(weights->plan->constants[index].dtype));
    }
}
