#include "formula.h"

#include "fusion.h"

#include <stdlib.h>

/* An input that is read across its lines is taken in bands this wide, so that whole squares can be transposed. */
#define BAND_COLUMNS 64

/* Sets last_use[i] to the last term that reads term i, or to 0 if none that counts does. */
static void find_last_uses(const tbp_term *terms, uint32_t count, uint32_t *last_use) {
    last_use[count - 1] = count;
    for (uint32_t i = count; i-- > 0;) {
        for (int k = 0; k < 3 && last_use[i] && terms[i].kind == TBP_TERM_OPERATOR; k++) {
            if (!last_use[terms[i].operands[k]]) last_use[terms[i].operands[k]] = i;
        }
    }
}

bool tbn_prepare_formula(tbn_formula *formula, tbn_step *step, uint32_t first_view, uint32_t known,
                         tbn_preparation *with) {
    const tbp_step *planned = step->planned;
    const size_t count = planned->term_count;
    *formula = (tbn_formula){.kernels = step->kernels, .dtype = planned->dtype};
    formula->terms = tbp_allocate(with->allocations, count, sizeof(tbn_term));
    tbp_term *terms = formula->terms ? calloc(count, sizeof *terms + 3 * sizeof(uint32_t)) : NULL;
    if (!terms) return false;
    uint32_t *last_use = (uint32_t *)(terms + count);
    uint32_t *numbers = last_use + count, *unused = numbers + count, unused_count = 0, chunk_count = 0;
    tbn_fuse_terms(planned, known, numbers, terms);
    find_last_uses(terms, planned->term_count, last_use);
    formula->is_plain = planned->dtype != TB_INT64 && terms[count - 1].kind == TBP_TERM_OPERATOR;
    for (uint32_t i = 0; i < count; i++) {
        if (!last_use[i]) continue;
        const tbp_term from = terms[i];
        tbn_term *term = &formula->terms[numbers[i] = formula->term_count++];
        *term = (tbn_term){.kind = from.kind, .index = from.index, .constant.int64 = from.integer};
        if (from.kind == TBP_TERM_CONSTANT) {
            if (planned->dtype == TB_FLOAT32) term->constant.float32 = (float)from.real;
            continue;
        }
        /* A result never takes an operand's chunk, as it may be spread wider than the operand is. */
        term->chunk = unused_count > 0 ? unused[--unused_count] : chunk_count++;
        formula->is_plain &= from.kind != TBP_TERM_SIZE;
        if (from.kind == TBP_TERM_INPUT) formula->views_read |= 1u << (term->index += first_view);
        if (from.kind != TBP_TERM_OPERATOR) continue;
        formula->operator_count++;
        term->apply = step->kernels->apply[from.index];
        for (int k = 0; k < 3; k++) {
            const tbn_term *operand = &formula->terms[term->operands[k] = numbers[from.operands[k]]];
            if (last_use[from.operands[k]] != i || operand->kind == TBP_TERM_CONSTANT) continue;
            unused[unused_count++] = operand->chunk;
            last_use[from.operands[k]] = 0;
        }
    }
    free(terms);
    if (formula->term_count == 2 && formula->terms->kind == TBP_TERM_INPUT)
        formula->only_apply = formula->terms[1].apply;
    if (chunk_count > with->most_chunks) with->most_chunks = chunk_count;
    if (formula->term_count > with->most_terms) with->most_terms = formula->term_count;
    return true;
}

/* A part of the tiles that fits in a chunk. */
typedef struct window {
    int64_t row, column, rows, columns;
} window;

static inline tbn_tile part_of(const tbn_tile *tile, const window *at) {
    const int64_t offset = at->row * tile->row_stride + at->column * tile->column_stride;
    return (tbn_tile){tile->data + offset * tb_dtype_size(tile->dtype), at->rows > 1 ? tile->row_stride : 0,
                      at->columns > 1 ? tile->column_stride : 0, tile->dtype};
}

static void copy_as(const tbn_formula *formula, const tbn_tile *to, const tbn_tile *from, int64_t rows,
                    int64_t columns) {
    (to->dtype == from->dtype ? formula->kernels->copy : tbn_convert)(to, from, rows, columns);
}

/* A value that is the same along an axis is held once. One that differs only by row has a row stride of 1. */
static inline void load_input(const tbn_formula *formula, tbn_tile *value, char *chunk, const window *at) {
    const bool is_usable = value->column_stride == 0 ? (uint64_t)value->row_stride <= 1 : value->column_stride == 1;
    if (value->dtype == formula->dtype && is_usable) return;
    const int64_t rows = value->row_stride ? at->rows : 1, columns = value->column_stride ? at->columns : 1;
    const tbn_tile held = {chunk, value->row_stride ? columns : 0, value->column_stride != 0, formula->dtype};
    copy_as(formula, &held, value, rows, columns);
    *value = held;
}

/* The operands differ only by row, so their one column is computed as a row. */
static bool apply_to_column(const tbn_term *term, tbn_tile *values, tbn_tile *value, int64_t rows) {
    tbn_tile turned[3];
    for (int k = 0; k < 3; k++) {
        const tbn_tile *operand = &values[term->operands[k]];
        turned[k] = (tbn_tile){operand->data, 0, value->row_stride ? operand->row_stride : 1, operand->dtype};
    }
    return term->apply(&(tbn_tile){value->data, 0, 1, value->dtype}, turned, turned + 1, turned + 2, 1,
                       value->row_stride ? rows : 1);
}

static inline bool compute_window(const tbn_formula *formula, const tbn_task *task, tbn_context *context,
                                  const tbn_tile *tiles, const window *at) {
    const tbn_tile output = part_of(tiles, at);
    tbn_tile *const values = context->values, *value = values;
    for (const tbn_term *term = formula->terms, *last = term + formula->term_count - 1; term <= last; term++, value++) {
        char *chunk = context->chunks + (size_t)term->chunk * TBN_CHUNK_BYTES;
        if (term->kind == TBP_TERM_OPERATOR) {
            const tbn_tile *a = &values[term->operands[0]], *b = &values[term->operands[1]],
                           *c = &values[term->operands[2]];
            const bool by_row = a->row_stride | b->row_stride | c->row_stride;
            if (!(a->column_stride | b->column_stride | c->column_stride)) {
                *value = (tbn_tile){chunk, by_row, 0, formula->dtype};
                if (!apply_to_column(term, values, value, at->rows)) return false;
                continue;
            }
            if (term == last && output.dtype == formula->dtype && output.column_stride == 1)
                return term->apply(&output, a, b, c, at->rows, at->columns);
            *value = (tbn_tile){chunk, by_row ? at->columns : 0, 1, formula->dtype};
            if (!term->apply(value, a, b, c, by_row ? at->rows : 1, at->columns)) return false;
        } else if (term->kind == TBP_TERM_CONSTANT) {
            *value = (tbn_tile){(char *)&term->constant, 0, 0, formula->dtype};
        } else {
            *value = term->kind == TBP_TERM_INPUT ? part_of(&tiles[term->index], at)
                                                  : (tbn_tile){(char *)&task->sizes[term->index], 0, 0, TB_INT64};
            load_input(formula, value, chunk, at);
        }
    }
    copy_as(formula, &output, value - 1, at->rows, at->columns);
    return true;
}

/* Whether the kernels can read and write the tiles where they lie. */
static inline bool needs_no_copy(const tbn_formula *formula, const tbn_tile *tiles, int64_t columns) {
    for (uint32_t views = formula->views_read | 1; views; views &= views - 1) {
        const tbn_tile *tile = &tiles[__builtin_ctz(views)];
        if (tile->dtype != formula->dtype || (columns > 1 && (uint64_t)tile->column_stride > 1)) return false;
    }
    return formula->is_plain && (columns == 1 || tiles->column_stride == 1);
}

/* A batch of one row has little to compute, so it gets a way with nothing to convert, turn or divide up. */
static void compute_line(const tbn_formula *formula, tbn_context *context, const tbn_tile *tiles, int64_t columns) {
    tbn_tile *const values = context->values, *value = values;
    for (const tbn_term *term = formula->terms, *last = term + formula->term_count - 1; term <= last; term++, value++) {
        if (term->kind != TBP_TERM_OPERATOR) {
            *value = term->kind == TBP_TERM_INPUT ? tiles[term->index] : (tbn_tile){.data = (char *)&term->constant};
            continue;
        }
        const tbn_tile *a = &values[term->operands[0]], *b = &values[term->operands[1]],
                       *c = &values[term->operands[2]];
        const bool is_wide = a->column_stride | b->column_stride | c->column_stride;
        const bool is_output = term == last && (is_wide || columns == 1);
        *value = (tbn_tile){is_output ? tiles->data : context->chunks + (size_t)term->chunk * TBN_CHUNK_BYTES, 0,
                            is_wide, formula->dtype};
        term->apply(value, a, b, c, 1, is_wide ? columns : 1);
        if (term == last && !is_output) formula->kernels->copy(tiles, value, 1, columns);
    }
}

static bool reads_across_lines(const tbn_formula *formula, const tbn_tile *tiles) {
    for (uint32_t views = formula->views_read; views; views &= views - 1) {
        const tbn_tile *tile = &tiles[__builtin_ctz(views)];
        if (tile->row_stride == 1 && tile->column_stride > 1) return true;
    }
    return false;
}

tb_status tbn_compute(const tbn_formula *formula, const tbn_task *task, tbn_context *context, const tbn_tile *tiles,
                      int64_t rows, int64_t columns) {
    int64_t capacity = formula->dtype == TB_FLOAT32 ? TBN_CHUNK_BYTES / 4 : TBN_CHUNK_BYTES / 8;
    if (rows == 1 && columns <= capacity && needs_no_copy(formula, tiles, columns)) {
        compute_line(formula, context, tiles, columns);
        return TB_OK;
    }
    int64_t height = rows, width = columns;
    if (rows * columns > capacity) {
        /* One operator keeps at most a value for each row in a chunk, so its windows may be larger. */
        if (formula->operator_count == 1 && columns >= 4 && needs_no_copy(formula, tiles, columns)) capacity *= 4;
        width = tbn_min(columns, reads_across_lines(formula, tiles) ? BAND_COLUMNS : capacity);
        height = capacity / width;
    }
    for (int64_t row = 0; row < rows; row += height) {
        for (int64_t column = 0; column < columns; column += width) {
            const window at = {row, column, tbn_min(height, rows - row), tbn_min(width, columns - column)};
            if (!compute_window(formula, task, context, tiles, &at)) return tbp_divided_by_zero(context->error);
        }
    }
    return TB_OK;
}
