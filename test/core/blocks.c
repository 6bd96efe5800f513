/* independent_rows. */
#include "harness.h"

static int64_t arena_after(bool independent_rows, int64_t rows) {
    tb_model model = load("doubler", independent_rows, false);
    float *values = counting(2 * rows * WIDTH), *y = counting(rows * WIDTH);
    tb_array every_other_row = rows_of(values, rows);
    every_other_row.strides[0] *= 2;
    OK(predict(model, every_other_row, rows_of(y, rows)));
    for (int64_t i = 0; i < rows * WIDTH; i++) CHECK(y[i] == 2 * values[i / WIDTH * 2 * WIDTH + i % WIDTH]);
    const tb_stats stats = stats_of(model);
    CHECK(stats.calls == 1 && stats.bytes_copied_in == rows * WIDTH * 4 && stats.bytes_borrowed == 0);
    OK(tb_model_close(&model));
    tb_free(values);
    tb_free(y);
    return stats.arena_bytes;
}

void test_blocks(void) {
    enum { ROWS = 50001 };
    CHECK(arena_after(true, 10 * ROWS) == arena_after(true, ROWS));
    /* A plan has its proof, and a runtime needs the promise. */
    CHECK((arena_after(false, ROWS) < ROWS * WIDTH * 4) == is_plan());

    tb_model model = load("doubler", true, true);
    float *x = counting(ROWS * WIDTH), *y = counting(ROWS * WIDTH);
    OK(predict(model, rows_of(x, ROWS), rows_of(y, ROWS)));
    CHECK(is_multiple_of_counting(y, ROWS * WIDTH, 2) && stats_of(model).bytes_borrowed == ROWS * WIDTH * 4);
    REFUSED(predict(model, rows_of(y, ROWS), rows_of(x, ROWS - 1)), TB_ERROR_SHAPE, "gives (50001, 4)");
    CHECK(is_multiple_of_counting(x, ROWS * WIDTH, 1));
    tb_options options = TB_DEFAULT_OPTIONS;
    options.independent_rows = true;
    REFUSED(tb_model_load(model_path("total"), &options, &model), TB_ERROR_SIGNATURE, "no row for each row");
    OK(tb_model_close(&model));
    tb_free(x);
    tb_free(y);
}

void test_fixed_batch(void) {
    tb_model whole = load("fixed_batch", false, false), split = load("fixed_batch", true, false);
    tb_model strict = load("fixed_batch", true, true);
    float *x = counting(7 * WIDTH), *y = counting(7 * WIDTH);
    REFUSED(predict(whole, rows_of(x, 6), rows_of(y, 6)), TB_ERROR_SHAPE, "load with independent_rows");
    REFUSED(predict(strict, rows_of(x, 7), rows_of(y, 7)), TB_ERROR_COPY, "would be copied");
    CHECK(is_multiple_of_counting(y, 7 * WIDTH, 1));
    tb_tensor owned = {0};
    tb_array view;
    OK(predict_owned(split, rows_of(x, 7), &owned));
    OK(tb_tensor_view(owned, false, &view));
    CHECK(view.shape[0] == 7 && is_multiple_of_counting(view.data, 7 * WIDTH, 2));
    OK(tb_tensor_release(&owned));
    OK(tb_model_close(&whole));
    OK(tb_model_close(&split));
    OK(tb_model_close(&strict));
    tb_free(x);
    tb_free(y);
}
