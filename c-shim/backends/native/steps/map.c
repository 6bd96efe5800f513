/* Element-wise steps. The last axis gives the columns, and all the others the rows. */
#include "formula.h"

/* A lone row is shared between threads in units of this many columns. */
#define COLUMNS_PER_UNIT 1024
/* A tile with fewer elements than this costs more to set up than to compute. */
#define SMALL_TILE 128

typedef struct map_task {
    tbn_task task;
    tbn_walk rows;
    tbn_axis columns;
    bool only_copies;
} map_task;

static bool prepare(tbn_step *step, tbn_preparation *with) {
    tbn_formula *formula = tbp_allocate(with->allocations, 1, sizeof *formula);
    step->prepared = formula;
    return formula && tbn_prepare_formula(formula, step, 1, TBP_NONE, with);
}

static inline tb_status finish(const map_task *map, tbn_context *context, const tbn_tile *tiles, int64_t rows,
                               int64_t columns) {
    const tbn_formula *formula = map->task.step->prepared;
    if (!map->only_copies) return tbn_compute(formula, &map->task, context, tiles, rows, columns);
    formula->kernels->copy(tiles, &tiles[formula->terms->index], rows, columns);
    return TB_OK;
}

static tb_status run_rows(const tbn_task *task, tbn_context *context, int64_t first, int64_t end) {
    const map_task *map = (const map_task *)task;
    const int64_t *row_strides = tbn_last_axis(&map->rows)->strides;
    tbn_tile tiles[TBP_MAX_VIEWS];
    tbn_cursor at;
    tbn_seek(&map->rows, first, &at);
    TBN_EACH_LINE(rows, &map->rows, &at, end - first) {
        for (uint32_t i = 0; i < map->rows.view_count; i++) {
            const tbn_operand *operand = &task->operands[i];
            tiles[i] = (tbn_tile){tbn_address(operand, at.offsets[i]), row_strides[i], map->columns.strides[i],
                                  operand->dtype};
        }
        TB_TRY(finish(map, context, tiles, rows, map->columns.extent));
    }
    return TB_OK;
}

static tb_status run_lone_row(const tbn_task *task, tbn_context *context, int64_t first, int64_t end) {
    const map_task *map = (const map_task *)task;
    const int64_t column = first * COLUMNS_PER_UNIT, *strides = map->columns.strides;
    tbn_tile tiles[TBP_MAX_VIEWS];
    uint32_t i = 0;
    do
        tiles[i] =
            (tbn_tile){tbn_address(&task->operands[i], column * strides[i]), 0, strides[i], task->operands[i].dtype};
    while (++i < map->rows.view_count);
    return finish(map, context, tiles, 1, tbn_min(end * COLUMNS_PER_UNIT, map->columns.extent) - column);
}

/* A tile's rows had best be the axis along which a transposed input runs, or else a long one. */
static void choose_tile_rows(map_task *map) {
    tbn_axis *axes = map->rows.axes, *last = axes + map->rows.rank - 1, *best = last;
    for (tbn_axis *axis = axes; axis < last && last->extent * map->columns.extent < SMALL_TILE; axis++) {
        if (axis->extent > best->extent) best = axis;
    }
    for (tbn_axis *axis = axes; axis <= last; axis++) {
        for (uint32_t i = 0; i < map->rows.view_count; i++) {
            if (axis->strides[i] == 1 && map->columns.strides[i] > 1 && axis->extent >= 8) best = axis;
        }
    }
    const tbn_axis chosen = *best;
    for (; best < last; best++) *best = best[1];
    *last = chosen;
}

static void bind(tbn_task *task, tbn_shape *views, char *memory) {
    if (views->is_empty) return;
    map_task *map = (map_task *)task;
    const tbn_formula *formula = task->step->prepared;
    map->rows = tbn_plan_walk(views, task->step->planned->view_count, 0, views->rank, true, &memory);
    task->cost = TBN_COST_OF_TERM * (double)map->rows.count * (formula->term_count + 1.0);
    map->columns = tbn_pop_axis(&map->rows);
    choose_tile_rows(map);
    const int32_t dtype = task->operands->dtype;
    map->only_copies = formula->term_count == 1 && formula->terms->kind == TBP_TERM_INPUT &&
                       task->operands[formula->terms->index].dtype == dtype &&
                       formula->dtype == (dtype <= TB_FLOAT64 ? dtype : TB_INT64);
    task->units = map->rows.count > 1 ? map->rows.count : tbn_divide_up(map->columns.extent, COLUMNS_PER_UNIT);
    task->run = map->rows.count > 1 ? run_rows : run_lone_row;
}

const tbn_kind tbn_map = {prepare, sizeof(map_task), bind};
