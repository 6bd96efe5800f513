/* A free axis 0 that is not the batch. */
#include "harness.h"

static tb_argument matrix(float *data, int64_t rows) {
    return (tb_argument){.array = tb_dense_array(data, TB_FLOAT32, 2, (int64_t[]){rows, 3})};
}

/* y = x * (the sum of the table's rows). A table as long as the batch must not be cut into blocks with it. */
static void look_up(const tb_spec *inputs, int64_t rows, int64_t table_rows) {
    tb_options options = TB_DEFAULT_OPTIONS;
    options.independent_rows = true;
    options.inputs = inputs;
    options.input_count = 2;
    tb_model model = {0};
    OK(tb_model_load(model_path("lookup"), &options, &model));
    float *x = counting(3 * rows), *y = counting(3 * rows), *table = calloc((size_t)table_rows * 3, sizeof *table);
    for (int i = 0; i < 3; i++) table[i] = table[3 * table_rows - 1 - i] = 1;
    const tb_argument given[] = {matrix(x, rows), matrix(table, table_rows)}, result = matrix(y, rows);
    OK(tb_model_predict(model, given, 2, &result, 1));
    CHECK(is_multiple_of_counting(y, 3 * rows, 2));
    bool *where = memset(malloc((size_t)rows), 1, (size_t)rows);
    where[0] = false;
    y[0] = y[3] = 0;
    const tb_array mask = tb_dense_array(where, TB_BOOL, 1, &rows);
    OK(tb_model_call(model, TB_PREDICT, &(tb_call){sizeof(tb_call), 2, 1, given, &result, .where = &mask}));
    CHECK(y[0] == 0 && y[3] == 8 && y[3 * rows - 1] == 6 * (float)rows);
    OK(tb_model_close(&model));
    free(where);
    free(table);
    tb_free(x);
    tb_free(y);
}

void test_lookup_table(void) {
    const tb_spec unnamed[] = {{"x", TB_FLOAT32, 2, {TB_ANY, 3}}, {"table", TB_FLOAT32, 2, {TB_ANY, 3}}};
    look_up(unnamed, 100000, 100000);
    look_up(unnamed, 100000, 5);
}

void test_sum_of_no_rows(void) {
    tb_model model = load("column_sum", false, false);
    float y[WIDTH] = {1, 1, 1, 1};
    OK(predict(model, rows_of(NULL, 0), tb_dense_array(y, TB_FLOAT32, 1, (int64_t[]){WIDTH})));
    CHECK(is_multiple_of_counting(y, WIDTH, 0));
    tb_tensor owned = {0};
    tb_array view;
    OK(predict_owned(model, rows_of(NULL, 0), &owned));
    OK(tb_tensor_view(owned, false, &view));
    CHECK(view.rank == 1 && view.shape[0] == WIDTH && is_multiple_of_counting(view.data, WIDTH, 0));
    OK(tb_tensor_release(&owned));
    tb_options options = TB_DEFAULT_OPTIONS;
    options.independent_rows = true;
    REFUSED(tb_model_load(model_path("column_sum"), &options, &model), TB_ERROR_SIGNATURE, "independent_rows is set");
    OK(tb_model_close(&model));
}
