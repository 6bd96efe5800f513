/* Bounds through loads and with owned outputs, a plan's own, and reals that float32 does not hold. */
#include "harness.h"

#include <math.h>
#include <pthread.h>

static tb_argument row_of(float *values) {
    return (tb_argument){.array = tb_dense_array(values, TB_FLOAT32, 1, (int64_t[]){WIDTH})};
}

static tb_array doubles(double *data, int64_t rows) {
    return tb_dense_array(data, TB_FLOAT64, 2, (int64_t[]){rows, WIDTH});
}

static bool rejections_are(tb_model model, const char *expected) {
    char *text;
    OK(tb_model_rejections(model, &text));
    const bool same = strcmp(text, expected) == 0;
    if (!same) fprintf(stderr, "%s\n", text);
    tb_free(text);
    return same;
}

void test_lasting_bounds(void) {
    tb_model model = load("doubler", false, false);
    float *x = counting(2 * WIDTH), y[2 * WIDTH], high[WIDTH] = {20, 20, 20, 20};
    OK(tb_model_set_bounds(model, NULL, (tb_argument[]){row_of(high), row_of(high)}, 2));
    tb_tensor owned = {0};
    tb_array view;
    OK(predict_owned(model, rows_of(x, 2), &owned));
    OK(tb_model_load(model_path("tripler"), NULL, &model));
    REFUSED(predict(model, rows_of(x, 2), rows_of(y, 2)), TB_ERROR_VALUE, "y[1][2] is 21, above its bound y_max = 20");
    REFUSED(predict_owned(model, rows_of(x, 2), &owned), TB_ERROR_VALUE, "y[1][2] is 21");
    OK(tb_tensor_view(owned, false, &view));
    CHECK(view.shape[0] == 2 && is_multiple_of_counting(view.data, 2 * WIDTH, 2));
    REFUSED(tb_model_load(model_path("total"), NULL, &model), TB_ERROR_SIGNATURE, "Close the old model first");
    OK(tb_model_close(&model));
    OK(tb_model_load(model_path("tripler"), NULL, &model));
    OK(predict(model, rows_of(x, 2), rows_of(y, 2)));
    OK(tb_tensor_release(&owned));
    OK(tb_model_close(&model));
    tb_free(x);
}

/* Each input byte is counted in each run that reads it. */
void test_bounds_run_once(void) {
    enum { ROWS = 50000 };
    tb_model model = load("doubler", true, false);
    float *x = counting(ROWS * WIDTH), *y = counting(ROWS * WIDTH), high[WIDTH] = {1e6, 1e6, 1e6, 1e6};
    OK(tb_model_set_bounds(model, NULL, (tb_argument[]){row_of(high), row_of(high)}, 2));
    OK(predict(model, rows_of(x, ROWS), rows_of(y, ROWS)));
    const tb_stats stats = stats_of(model);
    CHECK(is_multiple_of_counting(y, ROWS * WIDTH, 2) &&
          stats.bytes_borrowed + stats.bytes_copied_in == ROWS * WIDTH * 4);
    OK(tb_model_close(&model));
    tb_free(x);
    tb_free(y);
}

/* The sizes are one block, blocks whose results are held, and blocks whose inputs are looked at first. */
void test_too_large(void) {
    tb_model model = load("saturating", true, false), square = load("square", true, false);
    for (int64_t rows = 3; rows <= 300000; rows = rows == 3 ? 30000 : 10 * rows) {
        double *x = calloc((size_t)rows * WIDTH, sizeof *x), *last = x + (rows - 1) * WIDTH;
        float *y = counting(rows * WIDTH);
        bool *valid = malloc((size_t)rows);
        last[2] = -1e300;
        REFUSED(predict(model, doubles(x, rows), rows_of(y, rows)), TB_ERROR_VALUE,
                "[2] is -1e+300, which is too large for float32");
        CHECK(is_multiple_of_counting(y, rows * WIDTH, 1));
        x[0] = INFINITY; /* which float32 does hold */
        OK(predict_masked(model, doubles(x, rows), rows_of(y, rows), NULL, valid));
        CHECK(valid[0] && valid[rows - 2] && !valid[rows - 1] && y[0] == 1 &&
              y[rows * WIDTH - 1] == (float)(rows * WIDTH));
        last[2] = 1e30;
        x[0] = 3;
        OK(predict_masked(square, doubles(x, rows), rows_of(y, rows), NULL, valid));
        CHECK(valid[0] && !valid[rows - 1] && y[0] == 9 && y[rows * WIDTH - 1] == (float)(rows * WIDTH));
        free(x);
        free(valid);
        tb_free(y);
    }
    CHECK(rejections_are(model, "x[2] was too large for float32 in 6 rows; the worst value was -1e+300"));
    OK(tb_model_close(&model));
    OK(tb_model_close(&square));
}

/* An index fails in the last of many blocks. */
void test_late_refusal(void) {
    enum { ROWS = 5000 };
    tb_model model = load("picker", false, false);
    static int64_t index[ROWS];
    static double y[ROWS];
    const tb_array in = tb_dense_array(index, TB_INT64, 1, (int64_t[]){ROWS}),
                   out = tb_dense_array(y, TB_FLOAT64, 1, in.shape);
    index[ROWS - 1] = 2;
    CHECK(predict(model, in, out) != TB_OK && y[0] == 0);
    index[ROWS - 1] = 1;
    OK(predict(model, in, out));
    CHECK(y[0] == 10 && y[ROWS - 1] == 20);
    OK(tb_model_close(&model));
}

static void *reject_rows(void *model) {
    double x[3][WIDTH] = {{0.1, 0, 1, 0}, {0.1, -7, 1.5, 0}, {0.1, -3, 0, NAN}};
    float y[3 * WIDTH];
    bool valid[3];
    OK(predict_masked(*(tb_model *)model, doubles(*x, 3), rows_of(y, 3), NULL, valid));
    CHECK(valid[0] && !valid[1] && !valid[2]);
    return NULL;
}

/* The plan has seen x[0] only as float32's 0.1, and the others from -1 to 1. */
void test_plan_bounds(void) {
    tb_model model = load("bounded", false, false);
    CHECK(rejections_are(model, ""));
    pthread_t other;
    CHECK(!pthread_create(&other, NULL, reject_rows, &model));
    reject_rows(&model);
    pthread_join(other, NULL);
    CHECK(rejections_are(model, "x[1] was below its bound x_min = -1 in 4 rows; the worst value was -7\n"
                                "x[2] was above its bound x_max = 1 in 2 rows; the worst value was 1.5\n"
                                "x[3] was not finite in 2 rows; the worst value was NaN"));
    float x[WIDTH] = {0.1f, 5, 0, 0}, y[WIDTH], high[WIDTH] = {9, 9, 9, 9};
    REFUSED(predict(model, rows_of(x, 1), rows_of(y, 1)), TB_ERROR_VALUE, "x[0][1] is 5, above its bound x_max = 1.");
    OK(tb_model_set_bounds(model, NULL, (tb_argument[2]){row_of(high)}, 2));
    OK(tb_model_load(model_path("bounded"), NULL, &model));
    OK(predict(model, rows_of(x, 1), rows_of(y, 1)));
    CHECK(rejections_are(model, ""));
    x[1] = -5;
    REFUSED(predict(model, rows_of(x, 1), rows_of(y, 1)), TB_ERROR_VALUE, "x_min = -1.");
    OK(tb_model_load(model_path("saturating"), NULL, &model)); /* the plan's bounds go with it */
    OK(predict(model, rows_of(x, 1), rows_of(y, 1)));
    OK(tb_model_close(&model));
}

/* A row of so many values gets one line, and not one for each. */
void test_long_rows(void) {
    enum { LENGTH = 20000 };
    tb_model model = load("any_length", false, false);
    float *x = counting(LENGTH), *y = counting(LENGTH);
    bool valid;
    x[7] = NAN;
    x[9] = -INFINITY;
    const int64_t shape[] = {1, LENGTH};
    OK(predict_masked(model, tb_dense_array(x, TB_FLOAT32, 2, shape), tb_dense_array(y, TB_FLOAT32, 2, shape), NULL,
                      &valid));
    CHECK(!valid && rejections_are(model, "y was not finite in 2 places; the worst value was NaN"));
    OK(tb_model_close(&model));
    tb_free(x);
    tb_free(y);
}

/* Each trouble comes after a call that went well, and so on the short way: in an input, a result or a conversion. */
void test_trouble_in_repeats(void) {
    enum { ROWS = 7 };
    tb_model model = load("square", true, false);
    float high[WIDTH] = {1e30f, 1e30f, 1e30f, 1e30f}, highest[WIDTH] = {1000, 1000, 1000, 1000};
    OK(tb_model_set_bounds(model, NULL, (tb_argument[]){row_of(high), row_of(highest)}, 2));
    const double troubles[] = {2, 3, 1e31, 4, 40, 5, -1e300, 6, NAN, 7};
    for (int round = 0; round < 4; round++) {
        const bool batch_first = round & 1, flags = round & 2;
        const int odd = batch_first ? 2 * ROWS + 5 : 5 * WIDTH + 2;
        double x[2][ROWS * WIDTH], y[2][ROWS * WIDTH];
        bool valid[ROWS];
        for (size_t call = 0; call < sizeof troubles / sizeof *troubles; call++) {
            tb_array in = doubles(x[call % 2], ROWS), out = doubles(y[call % 2], ROWS);
            if (batch_first) in.strides[0] = out.strides[0] = 8, in.strides[1] = out.strides[1] = 8 * ROWS;
            double *given = in.data, *found = out.data;
            for (int i = 0; i < ROWS * WIDTH; i++) given[i] = i == odd ? troubles[call] : i - (int)call, found[i] = -1;
            const bool is_bad = !(fabs(troubles[call]) < 10);
            const tb_status status = predict_masked(model, in, out, NULL, flags ? valid : NULL);
            CHECK(status == (is_bad && !flags ? TB_ERROR_VALUE : TB_OK));
            for (int i = 0; i < ROWS * WIDTH; i++) {
                const int row = batch_first ? i % ROWS : i / WIDTH;
                const bool is_left = is_bad && (row == 5 || !flags);
                CHECK(found[i] == (is_left ? -1 : given[i] * given[i]) && (!flags || valid[row] == !is_left));
            }
        }
    }
    OK(tb_model_close(&model));
}

/* The engine puts these rows along the lanes, and the spare lanes still hold the last call's troubles. */
void test_trouble_in_lanes(void) {
    enum { MOST = 48, ODD = 46 };
    tb_model model = load("narrow", true, false);
    const double troubles[] = {2, 3, 1e300, 4, 3e38, 5, NAN, 6};
    double x[WIDTH][MOST], y[WIDTH][MOST];
    bool valid[MOST];
    long allocations = 0;
    for (int round = 0; round < 4; round++) {
        const bool flags = round < 2;
        for (size_t call = 0; call < 2 * sizeof troubles / sizeof *troubles; call++) {
            const int rows = round & 1 && call & 1 ? ODD : MOST;
            const double trouble = troubles[call / 2];
            for (int i = 0; i < WIDTH; i++)
                for (int row = 0; row < MOST; row++)
                    x[i][row] = row == ODD && i == 2 ? trouble : row - i, y[i][row] = -9;
            const tb_array in = {x, TB_FLOAT64, 2, {rows, WIDTH}, {8, sizeof *x}};
            const tb_array out = {y, TB_FLOAT64, 2, {rows, WIDTH}, {8, sizeof *y}};
            const bool is_bad = rows > ODD && !(trouble < 10), is_refused = is_bad && !flags && trouble == 1e300;
            CHECK(predict_masked(model, in, out, NULL, flags ? valid : NULL) == (is_refused ? TB_ERROR_VALUE : TB_OK));
            for (int i = 0; i < WIDTH; i++)
                for (int row = 0; row < MOST; row++) {
                    const bool is_odd = is_bad && row == ODD, is_left = is_refused || row >= rows || (is_odd && flags);
                    CHECK(is_left ? y[i][row] == -9 : is_odd || y[i][row] == x[i][row] + 2 * x[(i + 1) % WIDTH][row]);
                    CHECK(!flags || row >= rows || valid[row] == !is_odd);
                }
        }
        if (round == 1) allocations = allocation_count();
    }
    CHECK(allocation_count() == allocations);
    OK(tb_model_close(&model));
}
