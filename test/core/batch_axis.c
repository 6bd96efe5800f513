/* A free axis 0 that is not the batch, and a batch that is not axis 0. */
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
    const tb_spec named[] = {{"x", TB_FLOAT32, 2, {TB_BATCH, 3}}, {"table", TB_FLOAT32, 2, {TB_ANY, 3}}};
    look_up(named, 100000, 100000);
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
    /* A plan has proved the columns independent, which a mask of a square array must not be taken to mean. */
    float square[WIDTH][WIDTH] = {0};
    bool where[WIDTH] = {true};
    const tb_array sums = tb_dense_array(y, TB_FLOAT32, 1, (int64_t[]){WIDTH});
    if (is_plan())
        REFUSED(predict_masked(model, rows_of(*square, WIDTH), sums, where, NULL), TB_ERROR_SIGNATURE, "TB_BATCH");
    OK(tb_model_close(&model));
}

/* next = h + x, where h is [3, batch, 4], and y is the sum of its 3 layers. With `apart`, h's first layer is a field of
 * its own. Element i of each array holds i + 1. */
static void step_cells(int32_t grid_rank, int64_t rows, bool masks, bool apart) {
    tb_options options = TB_DEFAULT_OPTIONS;
    options.independent_rows = true;
    const tb_field fields[] = {{"x", "x", 0, TB_ANY, false}, {"top", "h", 0, 0, false}, {"rest", "h", 2, 0, false}};
    options.input_fields = apart ? fields : NULL;
    options.input_field_count = 3;
    tb_model model = {0};
    OK(tb_model_load(model_path("cell"), &options, &model));
    const int64_t size = rows * WIDTH, shapes[][4] = {{3, WIDTH}, {3, rows, WIDTH}, {3, 2, rows / 2, WIDTH}};
    const int64_t *shape = shapes[grid_rank];
    float *x = counting(size), *h = counting(3 * size), *y = counting(size), *next = counting(3 * size);
    bool *where = malloc((size_t)rows), *valid = malloc((size_t)rows);
    for (int64_t row = 0; row < rows; row++) where[row] = row == rows - 1 || random_below(4);
    tb_argument in[] = {{.array = tb_dense_array(x, TB_FLOAT32, grid_rank + 1, shape + 1)},
                        {.array = tb_dense_array(h, TB_FLOAT32, grid_rank + 2 - apart, shape + apart)},
                        {.array = tb_dense_array(h + size, TB_FLOAT32, grid_rank + 2, shape)}};
    in[2].array.shape[0] = 2;
    const tb_argument out[] = {{.array = tb_dense_array(y, TB_FLOAT32, grid_rank + 1, shape + 1)},
                               {.array = tb_dense_array(next, TB_FLOAT32, grid_rank + 2, shape)}};
    const tb_array mask[] = {tb_dense_array(where, TB_BOOL, grid_rank, shape + 1),
                             tb_dense_array(valid, TB_BOOL, grid_rank, shape + 1)};
    tb_call call = {sizeof call, 2 + apart, 2, in, out, .where = masks ? mask : NULL, .valid = masks ? mask + 1 : NULL};
    if (masks) {
        float high[3][WIDTH] = {{1e6, 1e6, 1e6, 1e6}, {1e6, 1e6, 1e6, 1e6}, {1e6, 1e6, 1e6, (float)(3 * size - 1)}};
        tb_argument bounds[5] = {0};
        bounds[1 + apart].array = tb_dense_array(high[apart], TB_FLOAT32, 2, (int64_t[]){3 - apart, WIDTH});
        OK(tb_model_set_bounds(model, NULL, bounds, 4 + apart));
    }
    OK(tb_model_call(model, TB_PREDICT, &call));
    for (int64_t i = 0; i < 3 * size; i++) {
        const int64_t row = i % size / WIDTH;
        const bool runs = !masks || (where[row] && row < rows - 1);
        CHECK(next[i] == (float)(i + 1 + (runs ? i % size + 1 : 0)) && (!masks || valid[row] == runs));
        CHECK(i >= size || y[i] == (float)(runs ? 6 * (i + 1) + 3 * size : i + 1));
    }
    call.valid = NULL;
    if (masks && rows == 6 && grid_rank == 2)
        REFUSED(tb_model_call(model, TB_PREDICT, &call), TB_ERROR_VALUE,
                apart ? "rest[1][1][2][3] is 72" : "h[2][1][2][3] is 72");
    OK(tb_model_close(&model));
    void *const arrays[] = {x, h, y, next};
    for (int i = 0; i < 4; i++) tb_free(arrays[i]);
    free(where);
    free(valid);
}

void test_batch_second(void) {
    for (int way = 0; way < 4; way++) {
        step_cells(0, 1, way & 1, way & 2);
        for (int32_t grid_rank = 1; grid_rank <= 2; grid_rank++) {
            step_cells(grid_rank, 6, way & 1, way & 2);
            step_cells(grid_rank, 10000, way & 1, way & 2);
        }
    }
}
