/* What a call allocates. */
#include "harness.h"

void test_steady_state(void) {
    enum { ROWS = 64 };
    tb_model model = load("doubler", false, false);
    static double wide[2 * ROWS * WIDTH];
    float *y = counting(2 * ROWS * WIDTH);
    tb_array x = tb_dense_array(wide, TB_FLOAT64, 2, (int64_t[]){ROWS, WIDTH});
    OK(predict(model, x, rows_of(y, ROWS)));
    const tb_stats warm = stats_of(model);
    const long before = allocation_count();
    CHECK(before > 0 && warm.arena_bytes >= ROWS * WIDTH * 4 && warm.bytes_copied_in == ROWS * WIDTH * 4);
    for (int call = 0; call < 200; call++) {
        x.shape[0] = 1 + random_below(ROWS);
        OK(predict(model, x, rows_of(y, x.shape[0])));
        CHECK(predict(model, x, rows_of(y, x.shape[0] + 1)) == TB_ERROR_SHAPE);
    }
    CHECK(allocation_count() == before);
    CHECK(stats_of(model).arena_bytes == warm.arena_bytes && stats_of(model).calls == 201);
    x.shape[0] = 2 * ROWS;
    OK(predict(model, x, rows_of(y, 2 * ROWS)));
    CHECK(stats_of(model).arena_bytes > warm.arena_bytes);
    OK(tb_model_close(&model));
    tb_free(y);
}
