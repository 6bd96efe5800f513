/* Random numbers and state. `noisy` gives y = x * a uniform number, and `counter` y = x + the count of earlier calls.
 */
#include "harness.h"

#include <math.h>
#include <pthread.h>

enum { ROWS = 3000 };

static float ones[ROWS][WIDTH], first[ROWS][WIDTH], again[ROWS][WIDTH];
static bool where[ROWS], valid[ROWS];

static tb_model seeded(void) {
    tb_options options = TB_DEFAULT_OPTIONS;
    options.has_seed = true;
    options.seed = 42;
    tb_model model = {0};
    OK(tb_model_load(model_path("noisy"), &options, &model));
    for (int i = 0; i < ROWS * WIDTH; i++) ones[i / WIDTH][i % WIDTH] = 1;
    for (int row = 0; row < ROWS; row++) where[row] = random_below(3);
    return model;
}

static void bound_by_two(tb_model model) {
    const tb_argument two = {.array = tb_dense_array((float[]){2, 2, 2, 2}, TB_FLOAT32, 1, (int64_t[]){WIDTH})};
    OK(tb_model_set_bounds(model, NULL, (tb_argument[]){two, two}, 2));
}

static void *try_second_thread(void *model) {
    REFUSED(predict(*(tb_model *)model, rows_of(*ones, 1), rows_of(*again, 1)), TB_ERROR_ARGUMENT, "second thread");
    return NULL;
}

void test_draws_in_sequence(void) {
    tb_model plain = seeded(), guarded = seeded();
    bound_by_two(guarded);
    for (int call = 0; call < 3; call++) {
        const float before = **first;
        OK(predict(plain, rows_of(*ones, ROWS), rows_of(*first, ROWS)));
        CHECK(**first != before);
        const bool masks = call == 1 && is_plan();
        ones[ROWS - 1][0] = 3;
        CHECK(predict(guarded, rows_of(*ones, ROWS), rows_of(*again, ROWS)) == TB_ERROR_VALUE);
        ones[ROWS - 1][0] = 1;
        ones[5][0] = masks ? 3 : 1;
        OK(predict_masked(guarded, rows_of(*ones, ROWS), rows_of(*again, ROWS), masks ? where : NULL,
                          masks ? valid : NULL));
        ones[5][0] = 1;
        for (int row = 0; row < ROWS; row++)
            CHECK((masks && (!where[row] || row == 5)) == (memcmp(first[row], again[row], sizeof *first) != 0));
    }
    if (!is_plan())
        REFUSED(predict_masked(plain, rows_of(*ones, ROWS), rows_of(*again, ROWS), where, NULL), TB_ERROR_ARGUMENT,
                "would change with the masks");
    pthread_t other;
    CHECK(!pthread_create(&other, NULL, try_second_thread, &plain));
    pthread_join(other, NULL);
    OK(tb_model_close(&plain));
    OK(tb_model_close(&guarded));
}

static tb_status draw(tb_model model, tb_entry entry, int64_t step, tb_array ids, const bool *mask, float *result) {
    const tb_argument x = {.array = rows_of(*ones, *ids.shape)}, y = {.array = rows_of(result, *ids.shape)};
    const tb_array live = tb_dense_array((void *)mask, TB_BOOL, 1, ids.shape);
    tb_call call = {sizeof call, 1, 1, &x, .where = mask ? &live : NULL, .row_ids = &ids, .step = step};
    *(entry == TB_PREDICT ? &call.outputs : &call.input_adjoints) = &y;
    if (entry == TB_ADJOINT) call.output_adjoints = &x;
    return tb_model_call(model, entry, &call);
}

static void *draw_one_row(void *model) {
    OK(draw(*(tb_model *)model, TB_PREDICT, 7, tb_dense_array(&(int64_t){1017}, TB_INT64, 1, (int64_t[]){1}), NULL,
            *again));
    return NULL;
}

void test_draws_by_id(void) {
    tb_model model = seeded();
    static int32_t numbers[ROWS];
    for (int row = 0; row < ROWS; row++) numbers[row] = 1000 + row;
    const tb_array ids = tb_dense_array(numbers, TB_INT32, 1, (int64_t[]){ROWS});
    if (!is_plan()) {
        REFUSED(draw(model, TB_PREDICT, 7, ids, NULL, *first), TB_ERROR_ARGUMENT, "step and row_ids need a plan");
        OK(tb_model_close(&model));
        return;
    }
    OK(draw(model, TB_PREDICT, 7, ids, NULL, *first));
    OK(draw(model, TB_PREDICT, 8, ids, NULL, *again));
    CHECK(**first != **again && first[0][0] != first[1][0]);
    OK(predict(model, rows_of(*ones, 5), rows_of(*again, 5)));
    const tb_array backwards = {numbers + ROWS - 1, TB_INT32, 1, {ROWS}, {-4}};
    for (int way = 0; way < 4; way++) {
        OK(draw(model, way & 1 ? TB_ADJOINT : TB_PREDICT, 7, backwards, way & 2 ? where : NULL,
                memset(again, 0, sizeof again)));
        for (int row = 0; row < ROWS; row++)
            CHECK((way & 2 && !where[row]) == (memcmp(first[ROWS - 1 - row], again[row], sizeof *first) != 0));
    }
    pthread_t other;
    CHECK(!pthread_create(&other, NULL, draw_one_row, &model));
    pthread_join(other, NULL);
    CHECK(memcmp(first[17], again, sizeof *first) == 0);
    REFUSED(draw(model, TB_PREDICT, 7, tb_dense_array(where, TB_BOOL, 1, ids.shape), NULL, *again), TB_ERROR_ARGUMENT,
            "row_ids is bool");
    OK(tb_model_close(&model));
}

enum { THREADS = 3, CALLS = 20 };
static int times_seen[THREADS * CALLS];

static void *take_turns(void *model) {
    for (int call = 0; call < CALLS; call++) {
        float x[WIDTH] = {0}, y[WIDTH];
        OK(predict(*(tb_model *)model, rows_of(x, 1), rows_of(y, 1)));
        times_seen[(int)*y]++;
    }
    return NULL;
}

void test_state(void) {
    tb_model model = load("counter", false, false);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) CHECK(!pthread_create(&threads[i], NULL, take_turns, &model));
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    for (int i = 0; i < THREADS * CALLS; i++) CHECK(times_seen[i] == 1);
    const tb_argument high = {.array = tb_dense_array((float[]){99, 99, 99, 99}, TB_FLOAT32, 1, (int64_t[]){WIDTH})};
    OK(tb_model_set_bounds(model, NULL, (tb_argument[]){{.tensor = NULL}, high}, 2));
    for (int call = 0; call < 2; call++) {
        first[ROWS - 1][0] = 50;
        CHECK(predict(model, rows_of(*first, ROWS), rows_of(*again, ROWS)) == TB_ERROR_VALUE);
        first[ROWS - 1][0] = 0;
        OK(predict(model, rows_of(*first, ROWS), rows_of(*again, ROWS)));
        CHECK(**again == THREADS * CALLS + call && again[ROWS - 1][0] == **again);
    }
    OK(tb_model_close(&model));
}
