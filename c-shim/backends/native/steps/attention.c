/* Attention steps. A unit is one band of queries, whose scores stay in cache from one product to the other. */
#include "formula.h"

#include <string.h>

typedef struct attention_task {
    tbn_task task;
    tbn_walk batch;
    tbn_tile matrices[TBP_MAX_VIEWS]; /* each view's last two axes, transposed, with no address */
    int64_t queries, features, keys, width, bands;
    int64_t scores_at, results_at; /* in the workspace, after the band's queries */
    double scale;                  /* 0 unless the formula does no more than scale the scores */
} attention_task;

static bool prepare(tbn_step *step, tbn_preparation *with) {
    tbn_formula *formula = tbp_allocate(with->allocations, 1, sizeof *formula);
    step->prepared = formula;
    return formula && tbn_prepare_formula(formula, step, TBP_VALUES, TBP_NONE, with);
}

static tb_status attend(const attention_task *own, tbn_context *context, tbn_tile *tiles, int64_t count) {
    const tbn_step *step = own->task.step;
    const tbn_kernels *kernels = step->kernels;
    const tbn_formula *formula = step->prepared;
    const int64_t band = TBN_BAND_VECTORS * kernels->lanes;
    const tbn_tile output = tiles[0], values = tiles[TBP_VALUES];
    const tbn_tile queries = {context->workspace, band, 1, output.dtype},
                   scores = {context->workspace + own->scores_at, band, 1, output.dtype},
                   results = {context->workspace + own->results_at, band, 1, output.dtype};
    /* Spare lanes are not used, but what they held could be slow to multiply. */
    if (count < band) memset(queries.data, 0, (size_t)own->scores_at);
    kernels->copy(&queries, &tiles[TBP_QUERIES], own->features, count);
    kernels->multiply_band(scores.data, &tiles[TBP_KEYS], queries.data, own->keys, own->features, NULL);
    tiles[0] = tiles[TBP_VALUES] = scores;
    if (!own->scale && own->keys > 0) TB_TRY(tbn_compute(formula, &own->task, context, tiles, own->keys, count));
    kernels->soften_band(scores.data, own->keys, own->scale ? own->scale : 1, step->planned->attention.spares_blind,
                         queries.data);
    kernels->multiply_band(results.data, &values, scores.data, own->width, own->keys, queries.data);
    kernels->copy(&output, &results, own->width, count);
    return TB_OK;
}

static tb_status run(const tbn_task *task, tbn_context *context, int64_t first, int64_t end) {
    const attention_task *own = (const attention_task *)task;
    const int64_t band = TBN_BAND_VECTORS * task->step->kernels->lanes;
    tbn_cursor at;
    tbn_seek(&own->batch, first / own->bands, &at);
    for (int64_t unit = first, query = first % own->bands * band; unit < end; unit++, query += band) {
        if (query >= own->queries) query = 0, tbn_advance(&own->batch, &at, 1);
        tbn_tile tiles[TBP_MAX_VIEWS];
        for (uint32_t i = 0; i < own->batch.view_count; i++) {
            const int64_t skipped = i == TBP_KEYS || i == TBP_VALUES ? 0 : query * own->matrices[i].column_stride;
            tiles[i] = own->matrices[i];
            tiles[i].data = tbn_address(&task->operands[i], at.offsets[i] + skipped);
        }
        TB_TRY(attend(own, context, tiles, tbn_min(band, own->queries - query)));
    }
    return TB_OK;
}

static double only_scale(const tbn_formula *formula) {
    const tbn_term *terms = formula->terms, *constant = terms + (terms->kind != TBP_TERM_CONSTANT);
    if (formula->views_read != 1u << TBP_VALUES) return 0;
    if (formula->term_count == 1) return 1;
    if (formula->term_count != 3 || constant->kind != TBP_TERM_CONSTANT || terms[2].operands[0] == terms[2].operands[1])
        return 0;
    const double value = formula->dtype == TB_FLOAT32 ? constant->constant.float32 : constant->constant.float64;
    const bool divides = terms[2].index == TBP_DIVIDE && terms + terms[2].operands[1] == constant;
    const double scale = divides ? 1 / value : terms[2].index == TBP_MULTIPLY ? value : 0;
    return scale > 1e-6 && scale <= 1 ? scale : 0;
}

static void bind(tbn_task *task, tbn_shape *views, char *memory) {
    if (views->is_empty) return;
    attention_task *own = (attention_task *)task;
    const uint32_t view_count = task->step->planned->view_count;
    const int32_t last = views->rank - 1;
    const int64_t band = TBN_BAND_VECTORS * task->step->kernels->lanes, line = band * task->operands->element_bytes;
    for (uint32_t i = 0; i < view_count; i++)
        own->matrices[i] = (tbn_tile){NULL, views[i].strides[last], views[i].strides[last - 1], task->operands->dtype};
    own->queries = views->extents[last - 1], own->width = views->extents[last];
    own->features = views[TBP_QUERIES].extents[last], own->keys = views[TBP_KEYS].extents[last];
    own->batch = tbn_plan_walk(views, view_count, 0, last - 1, true, &memory);
    own->scale = only_scale(task->step->prepared);
    own->bands = tbn_divide_up(own->queries, band);
    tbn_reserve(task, tbn_max(own->features, 1) * line);
    own->scores_at = tbn_reserve(task, (own->keys + TBN_MOST_BAND_ROWS) * line);
    own->results_at = tbn_reserve(task, (own->width + TBN_MOST_BAND_ROWS) * line);
    task->units = own->batch.count * own->bands;
    task->cost = task->multiply_adds =
        (double)(own->batch.count * own->queries) * (double)own->keys * (double)(own->features + own->width);
    task->run = run;
}

const tbn_kind tbn_attention = {prepare, sizeof(attention_task), bind};
