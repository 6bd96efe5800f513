/* What a call accepts and refuses. */
#include "harness.h"

#include <fenv.h>
#include <math.h>

void test_bad_arguments(void) {
    tb_model model = load("doubler", false, false);
    float *x = counting(32), *y = counting(32);
    const tb_array good = rows_of(x, 2), out = rows_of(y, 2);
    REFUSED(predict(model, rows_of(NULL, 2), out), TB_ERROR_ARGUMENT, "input 'x' has no memory");
    REFUSED(predict(model, rows_of(x, -1), out), TB_ERROR_ARGUMENT, "negative");
    REFUSED(predict(model, rows_of(x, INT64_MAX / 2), out), TB_ERROR_MEMORY, "larger than any memory");
    REFUSED(predict(model, tb_dense_array(x, TB_INT32, 2, good.shape), out), TB_ERROR_ARGUMENT, "int32");
    REFUSED(predict(model, tb_dense_array(x, (tb_dtype)99, 2, good.shape), out), TB_ERROR_ARGUMENT, "99");
    REFUSED(predict(model, tb_dense_array(x, TB_FLOAT32, 8, NULL), out), TB_ERROR_ARGUMENT, "rank 8");
    REFUSED(predict(model, tb_dense_array(x, TB_FLOAT32, 2, (int64_t[]){4, 2}), out), TB_ERROR_SHAPE,
            "(4, 2), but the model has (:, 4). Its axes are in the opposite order");
    REFUSED(predict(model, good, rows_of(y, 3)), TB_ERROR_SHAPE, "'y' has shape (3, 4), but the model gives (2, 4)");
    REFUSED(tb_model_predict(model, NULL, 0, NULL, 0), TB_ERROR_ARGUMENT, "1 inputs and 1 outputs");
    REFUSED(predict((tb_model){0x123456789abcdef}, good, out), TB_ERROR_HANDLE, "closed");
    CHECK(is_multiple_of_counting(y, 32, 1) && stats_of(model).calls == 0);

    tb_options options = TB_DEFAULT_OPTIONS;
    options.threads = -1;
    REFUSED(tb_model_load(model_path("doubler"), &options, &model), TB_ERROR_ARGUMENT, "threads is -1");
    REFUSED(tb_model_load(model_path("doubler"), &(tb_options){0}, &model), TB_ERROR_ARGUMENT, "TB_DEFAULT_OPTIONS");
    OK(tb_model_close(&model));
    tb_free(x);
    tb_free(y);
}

void test_overlaps(void) {
    enum { ROWS = 50000, COUNT = ROWS * WIDTH };
    for (int in_blocks = 0; in_blocks < 2; in_blocks++) {
        tb_model model = load("doubler", in_blocks, false);
        for (int shift = 0; shift <= 2 * WIDTH; shift += 3) {
            float *values = counting(COUNT + shift);
            OK(predict(model, rows_of(values, ROWS), rows_of(values + shift, ROWS)));
            CHECK(is_multiple_of_counting(values + shift, COUNT, 2));
            tb_free(values);
        }
        OK(tb_model_close(&model));
    }
    tb_model fixed = load("fixed_batch", true, false);
    float *values = counting(10 * WIDTH);
    REFUSED(predict(fixed, rows_of(values, 9), rows_of(values + WIDTH, 9)), TB_ERROR_ARGUMENT, "overlaps an output");
    CHECK(is_multiple_of_counting(values, 10 * WIDTH, 1));
    OK(tb_model_close(&fixed));
    tb_free(values);
}

/* A call like the last one takes a short cut, which must notice whatever does differ. */
void test_repeated_calls(void) {
    enum { SPACE = 64 };
    tb_model model = load("doubler", false, false);
    float *memory = counting(SPACE), expected[SPACE];
    int64_t rows = 2, input_bytes = 0;
    for (int call = 0; call < 3000; call++) {
        for (int i = 0; i < SPACE; i++) memory[i] = expected[i] = (float)(call + i);
        if (random_below(8) == 0) rows = 1 + random_below(3);
        const int64_t from = random_below(SPACE / 2), to = random_below(SPACE - 3 * WIDTH), step = 1 + !random_below(8);
        tb_array x = rows_of(memory + from, rows);
        x.strides[0] *= step;
        if (random_below(8) == 0) {
            CHECK(predict(model, x, rows_of(random_below(2) ? NULL : memory, rows + 1)) != TB_OK);
            CHECK(predict(model, rows_of(NULL, rows), rows_of(memory, rows)) == TB_ERROR_ARGUMENT);
        }
        for (int64_t i = 0; i < rows * WIDTH; i++)
            expected[to + i] = 2 * memory[from + i / WIDTH * step * WIDTH + i % WIDTH];
        OK(predict(model, x, rows_of(memory + to, rows)));
        CHECK(memcmp(memory, expected, sizeof expected) == 0);
        input_bytes += rows * WIDTH * 4;
    }
    const tb_stats stats = stats_of(model);
    CHECK(stats.calls == 3000 && stats.bytes_borrowed + stats.bytes_copied_in == input_bytes);
    OK(tb_model_close(&model));
    tb_free(memory);
}

void test_empty_batch(void) {
    tb_model model = load("doubler", false, true), total = load("total", false, false);
    float y[WIDTH] = {1, 2, 3, 4};
    OK(predict(model, rows_of(NULL, 0), rows_of(NULL, 0)));
    REFUSED(predict(model, rows_of(NULL, 0), rows_of(y, 1)), TB_ERROR_SHAPE, "gives (0, 4)");
    tb_tensor none = {0};
    tb_array view;
    OK(predict_owned(model, rows_of(NULL, 0), &none));
    OK(tb_tensor_view(none, true, &view));
    CHECK(view.rank == 2 && view.shape[0] == 0 && view.shape[1] == WIDTH);
    OK(tb_tensor_release(&none));
    /* A sum over no rows is still a result. */
    OK(predict(total, rows_of(NULL, 0), tb_dense_array(y, TB_FLOAT32, 1, (int64_t[]){WIDTH})));
    CHECK(is_multiple_of_counting(y, WIDTH, 0));
    OK(tb_model_close(&model));
    OK(tb_model_close(&total));
}

void test_swaps(void) {
    tb_model model = load("doubler", false, false), other = load("doubler", false, false);
    const tb_model copy = model;
    float *x = counting(WIDTH), y[WIDTH];
    REFUSED(tb_model_load("no/such/model", NULL, &model), TB_ERROR_FILE, "'no/such/model': there is no such file");
    OK(predict(copy, rows_of(x, 1), rows_of(y, 1)));
    CHECK(is_multiple_of_counting(y, WIDTH, 2));
    OK(tb_model_load(model_path("tripler"), NULL, &model));
    OK(predict(model, rows_of(x, 1), rows_of(y, 1)));
    CHECK(is_multiple_of_counting(y, WIDTH, 3) && stats_of(model).calls == 1);
    REFUSED(predict(copy, rows_of(x, 1), rows_of(y, 1)), TB_ERROR_HANDLE, "another copy");
    OK(predict(other, rows_of(x, 1), rows_of(y, 1)));
    CHECK(is_multiple_of_counting(y, WIDTH, 2));
    tb_model stale = model;
    OK(tb_model_close(&model));
    OK(tb_model_close(&model));
    CHECK(tb_model_close(&stale) == TB_ERROR_HANDLE);
    OK(tb_model_close(&other));
    tb_free(x);
}

#ifdef _WIN32
#include <xmmintrin.h>
/* MinGW lacks these two. SSE's masks lie 7 bits above its flags. */
#define feenableexcept(traps) _mm_setcsr(_mm_getcsr() & ~((traps) << 7))
#define fegetexcept() (~_mm_getcsr() >> 7 & FE_ALL_EXCEPT)
#endif

static void check_state_is_kept(void) {
    CHECK(fegetround() == FE_UPWARD && fetestexcept(FE_ALL_EXCEPT) == FE_UNDERFLOW);
    CHECK(fegetexcept() == (FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW));
}

void test_floating_point_state(void) {
    double x[WIDTH] = {3e38, 1 + 0x1p-30, 0, 0};
    float y[WIDTH];
    const tb_array wide = tb_dense_array(x, TB_FLOAT64, 2, (int64_t[]){1, WIDTH});
    fesetround(FE_UPWARD);
    feraiseexcept(FE_UNDERFLOW);
    feclearexcept(FE_ALL_EXCEPT & ~FE_UNDERFLOW);
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
    tb_model model = load("doubler", false, false);
    check_state_is_kept();
    OK(predict(model, wide, rows_of(y, 1)));
    check_state_is_kept();
    CHECK(predict(model, wide, rows_of(y, 0)) == TB_ERROR_SHAPE);
    CHECK(tb_model_load("no/such/model", NULL, &model) == TB_ERROR_FILE);
    OK(tb_model_close(&model));
    check_state_is_kept();
    fesetenv(FE_DFL_ENV);
    CHECK(isinf(y[0]) && y[1] == 2); /* it overflowed without a trap, and rounded to nearest */
}
