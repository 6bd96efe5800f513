#include "weights.h"

#include <stdlib.h>
#include <string.h>

/* Folding pays only where it saves more than adding up its lanes costs. */
#define SHORTEST_FOLDED_RUN 8
/* Weights that take less than this come from the first cache faster than zeros can be found. */
#define LEAST_SPARSE_BYTES 12288

char *tbn_keep_constant(tbn_weights *weights, uint32_t index) {
    const tbp_constant *constant = &weights->plan->constants[index];
    char **data = &weights->decoded[index];
    if (*data) return *data;
    *data =
        tbp_allocate_aligned(&weights->plan->allocations, (size_t)(constant->length * tb_dtype_size(constant->dtype)));
    if (*data) tbp_decode(weights->plan, constant, 0, constant->length, *data);
    return *data;
}

void tbn_round_to_bfloat16(void *floats, int64_t count) {
    for (char *at = floats; count > 0; count--, at += sizeof(float)) {
        uint32_t bits;
        memcpy(&bits, at, sizeof bits);
        const bool is_nan = (bits & 0x7fffffff) > 0x7f800000;
        bits = (is_nan ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000;
        memcpy(at, &bits, sizeof bits);
    }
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

static void fill_starts(const tbn_weights *weights, const tbn_recipe *recipe, const tbn_strips *strips) {
    const tbp_constant *constant = &weights->plan->constants[recipe->starts.constant];
    const int64_t lanes = recipe->kernels->lanes;
    for (int64_t column = 0; column < strips->columns; column++) {
        const int64_t strip = column / lanes, lane = column % lanes * (strip < strips->plain_count ? 1 : strips->fold);
        tbp_decode(weights->plan, constant, recipe->starts.offset + column * recipe->starts.shape.strides[0], 1,
                   strips->data + (strip * strips->length + lane) * tb_dtype_size(constant->dtype));
    }
}

static void fill(const tbn_weights *weights, tbn_pack *pack, char *elements) {
    const tbn_recipe *recipe = &pack->recipe;
    const tbn_shape *shape = &recipe->matrices.shape;
    const int32_t dtype = weights->plan->constants[recipe->matrices.constant].dtype;
    const int64_t size = tb_dtype_size(dtype);
    int64_t room[3 * TBP_MAX_VIEW_RANK + 4];
    char *memory = (char *)room;
    const tbn_walk batch = tbn_plan_walk(shape, 1, 0, recipe->batch_rank, true, &memory);
    const tbn_walk depth = tbn_plan_walk(shape, 1, recipe->batch_rank, shape->rank - 1, true, &memory);
    tbn_strips strips = pack->strips;
    for (int64_t matrix = 0; matrix < batch.count; matrix++, strips.data += pack->matrix_bytes) {
        tbn_cursor at;
        tbn_seek(&batch, matrix, &at);
        const tbn_tile from = {elements + (recipe->matrices.offset + *at.offsets) * size, 0,
                               shape->strides[shape->rank - 1], dtype};
        tbn_seek(&depth, 0, &at);
        tbn_fill_strips(recipe->kernels, &strips, &from, &depth, &at, depth.count);
        if (strips.fold > 1) fill_folded_strip(recipe, &strips, &from, &depth);
        if (recipe->starts.shape.rank > 0) fill_starts(weights, recipe, &strips);
    }
    if (recipe->rounds_to_bfloat16) tbn_round_to_bfloat16(pack->strips.data, pack->bytes / size);
    pack->strips.skips_zeros = recipe->meets_zeros && recipe->run_length == depth.count &&
                               depth.count <= TBN_LONGEST_SPARSE_ROW && pack->matrix_bytes >= LEAST_SPARSE_BYTES &&
                               recipe->kernels->are_finite(pack->strips.data, pack->bytes / size);
}

static void measure(tbn_pack *pack, int64_t size) {
    const tbn_recipe *recipe = &pack->recipe;
    const tbn_shape *shape = &recipe->matrices.shape;
    const int64_t lanes = recipe->kernels->lanes, columns = shape->extents[shape->rank - 1];
    int64_t matrix_count = 1, depth = 1;
    for (int32_t axis = 0; axis < shape->rank - 1; axis++)
        *(axis < recipe->batch_rank ? &matrix_count : &depth) *= shape->extents[axis];
    const int64_t tail = recipe->run_length < SHORTEST_FOLDED_RUN ? 0 : columns % lanes;
    const int32_t fold = tail == 0 ? 1 : 4 * tail <= lanes ? 4 : 2 * tail <= lanes ? 2 : 1;
    const int64_t strip_count = tbn_divide_up(columns, lanes);
    pack->strips = (tbn_strips){
        .length = (depth + 1) * lanes, .plain_count = strip_count - (fold > 1), .columns = columns, .fold = fold};
    pack->matrix_bytes = strip_count * pack->strips.length * size;
    pack->bytes = matrix_count * pack->matrix_bytes;
}

const tbn_pack *tbn_find_pack(tbn_weights *weights, const tbn_recipe *recipe) {
    for (const tbn_pack *pack = weights->packs; pack; pack = pack->next) {
        if (memcmp(&pack->recipe, recipe, sizeof *recipe) == 0) return pack;
    }
    tbp_plan *plan = weights->plan;
    const uint32_t index = (uint32_t)recipe->matrices.constant;
    const tbp_constant *constant = &plan->constants[index];
    tbn_pack *pack = tbp_allocate(&plan->allocations, 1, sizeof *pack);
    if (!pack) return NULL;
    memcpy(&pack->recipe, recipe, sizeof *recipe);
    measure(pack, tb_dtype_size(constant->dtype));
    if (!(pack->strips.data = tbp_allocate_aligned(&plan->allocations, (size_t)pack->bytes))) return NULL;
    /* Most weights are read only through their pack, so they are decoded for a moment. */
    const bool is_kept = weights->decoded[index];
    char *elements =
        is_kept ? weights->decoded[index] : malloc((size_t)(constant->length * tb_dtype_size(constant->dtype)));
    if (!elements) return NULL;
    if (!is_kept) tbp_decode(plan, constant, 0, constant->length, elements);
    fill(weights, pack, elements);
    if (!is_kept) free(elements);
    pack->next = weights->packs;
    return weights->packs = pack;
}

void tbn_repack_parameters(tbn_weights *weights) {
    for (tbn_pack *pack = weights->packs; pack; pack = pack->next) {
        const int64_t index = pack->recipe.matrices.constant;
        if (weights->plan->constants[index].use == TBP_PARAMETER && weights->decoded[index])
            fill(weights, pack, weights->decoded[index]);
    }
}
