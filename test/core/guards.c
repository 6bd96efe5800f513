/* Refusals and overlaps in calls that take several blocks. The model doubles rows of WIDTH. */
#include "harness.h"

#include <math.h>

enum { ROWS = 50000, LAST = ROWS * WIDTH - 1 };

static tb_argument bound(float *values) {
    return (tb_argument){.array = tb_dense_array(values, TB_FLOAT32, 1, (int64_t[]){WIDTH})};
}

void test_refused_values(void) {
    tb_model model = load("doubler", true, false);
    float *x = counting(ROWS * WIDTH), *y = counting(ROWS * WIDTH);
    float low[WIDTH] = {0, 0, 0, 0}, high[WIDTH] = {1e6, 1e6, 1e6, LAST};
    OK(tb_model_set_bounds(model, NULL, (tb_argument[2]){bound(high)}, 2));
    REFUSED(predict(model, rows_of(x, ROWS), rows_of(y, ROWS)), TB_ERROR_VALUE,
            "x[49999][3] is 200000, above its bound x_max = 199999");
    high[3] = INFINITY;
    OK(tb_model_set_bounds(model, (tb_argument[2]){bound(low)}, (tb_argument[2]){bound(high)}, 2));
    x[LAST] = 3e38f;
    REFUSED(predict(model, rows_of(x, ROWS), rows_of(y, ROWS)), TB_ERROR_VALUE,
            "y[49999][3] is inf, which is not finite");
    x[LAST] = 6e5f;
    high[3] = 1e6f;
    OK(tb_model_set_bounds(model, NULL, (tb_argument[]){{.tensor = NULL}, bound(high)}, 2));
    REFUSED(predict(model, rows_of(x, ROWS), rows_of(y, ROWS)), TB_ERROR_VALUE, "above its bound y_max = 1e+06");
    CHECK(is_multiple_of_counting(y, ROWS * WIDTH, 1));

    x[LAST] = LAST + 1;
    low[1] = 2e6;
    REFUSED(tb_model_set_bounds(model, (tb_argument[2]){bound(low)}, NULL, 2), TB_ERROR_VALUE, "x_min is above x_max");
    REFUSED(tb_model_set_bounds(model, (tb_argument[2]){{.array = rows_of(x, 1)}}, NULL, 2), TB_ERROR_SHAPE,
            "x_min has shape (1, 4)");
    OK(predict(model, rows_of(x, ROWS), rows_of(y, ROWS)));
    CHECK(is_multiple_of_counting(y, ROWS * WIDTH, 2) && stats_of(model).calls == 1);
    OK(tb_model_close(&model));
    tb_free(x);
    tb_free(y);
}

static tb_status call(tb_model model, tb_array x, tb_array y) {
    return tb_model_call(
        model, TB_PREDICT,
        &(tb_call){sizeof(tb_call), 1, 1, &(tb_argument){.array = x}, .outputs = &(tb_argument){.array = y}});
}

static tb_array grid_of(float *data) {
    return tb_dense_array(data, TB_FLOAT32, 3, (int64_t[]){100, ROWS / 100, WIDTH});
}

void test_grids_in_place(void) {
    tb_model model = load("doubler", true, true);
    float *x = counting((ROWS + 16) * WIDTH), *y = counting(ROWS * WIDTH);
    OK(call(model, grid_of(x), grid_of(y)));
    CHECK(is_multiple_of_counting(y, ROWS * WIDTH, 2) && stats_of(model).bytes_borrowed == ROWS * WIDTH * 4);
    REFUSED(call(model, grid_of(x), grid_of(x)), TB_ERROR_COPY, "input 'x' would be copied");
    OK(tb_model_close(&model));
    model = load("doubler", true, false);
    OK(call(model, grid_of(x), grid_of(x)));
    CHECK(is_multiple_of_counting(x, ROWS * WIDTH, 2) && stats_of(model).arena_bytes < 2 << 20);
    /* Each block would overwrite the start of the next. */
    OK(call(model, grid_of(x), grid_of(x + 16 * WIDTH)));
    CHECK(is_multiple_of_counting(x + 16 * WIDTH, ROWS * WIDTH, 4));
    REFUSED(call(model, grid_of(x), rows_of(y, ROWS)), TB_ERROR_SHAPE, "output 'y' has shape (50000, 4), but");
    REFUSED(tb_model_call(model, TB_ADJOINT, &(tb_call){.size = sizeof(tb_call)}), TB_ERROR_SIGNATURE,
            "-o net.tbm --derivatives");
    const tb_argument given = {.array = rows_of(x, 1)};
    REFUSED(tb_model_call(model, TB_PREDICT, &(tb_call){sizeof(tb_call), 1, 1, &given, .targets = &given}),
            TB_ERROR_ARGUMENT, "predict takes no targets");
    REFUSED(tb_model_update(model), TB_ERROR_SIGNATURE, "-o net.tbm --trainable");
    OK(tb_model_close(&model));
    tb_free(x);
    tb_free(y);
}
