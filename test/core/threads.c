/* Threads that share a model. */
#include "harness.h"

#include <pthread.h>
#include <stdatomic.h>

enum { THREADS = 4, CALLS = 300 };

static tb_model shared;
static atomic_int calls_made;

static void in_threads(void *(*body)(void *), void (*meanwhile)(void)) {
    pthread_t threads[THREADS];
    for (intptr_t i = 0; i < THREADS; i++) CHECK(pthread_create(&threads[i], NULL, body, (void *)(i + 1)) == 0);
    if (meanwhile) meanwhile();
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}

/* Each thread has its own batch size, so that another's scratch or message would show. */
static void *call_and_fail(void *number) {
    const int64_t rows = (intptr_t)number;
    double x[THREADS * WIDTH];
    float y[(THREADS + 1) * WIDTH];
    char expected[32];
    snprintf(expected, sizeof expected, "gives (%d, 4)", (int)rows);
    const tb_array wide = tb_dense_array(x, TB_FLOAT64, 2, (int64_t[]){rows, WIDTH});
    tb_tensor owned = {0};
    for (int call = 1; call <= CALLS; call++) {
        for (int i = 0; i < rows * WIDTH; i++) x[i] = (double)(call * rows * (i + 1));
        OK(predict(shared, wide, rows_of(y, rows)));
        CHECK(is_multiple_of_counting(y, rows * WIDTH, (float)(2 * call * rows)));
        REFUSED(predict(shared, wide, rows_of(y, rows + 1)), TB_ERROR_SHAPE, expected);
        OK(predict_owned(shared, wide, &owned));
        CHECK(stats_of(shared).calls >= 2 * call);
    }
    OK(tb_tensor_release(&owned));
    return NULL;
}

void test_shared_model(void) {
    shared = load("doubler", false, false);
    in_threads(call_and_fail, NULL);
    const tb_stats stats = stats_of(shared);
    CHECK(stats.calls == 2 * THREADS * CALLS && stats.bytes_copied_in == 2 * CALLS * (1 + 2 + 3 + 4) * WIDTH * 4);
    OK(tb_model_close(&shared));
}

static void *call_until_closed(void *number) {
    (void)number;
    float x[WIDTH] = {1, 2, 3, 4}, y[WIDTH];
    tb_status status;
    for (; (status = predict(shared, rows_of(x, 1), rows_of(y, 1))) == TB_OK; calls_made++)
        CHECK(is_multiple_of_counting(y, WIDTH, 2));
    CHECK(status == TB_ERROR_HANDLE);
    return NULL;
}

static void close_soon(void) {
    while (calls_made < 200) sched_yield();
    OK(tb_model_close(&(tb_model){shared.id}));
}

void test_close_while_running(void) {
    shared = load("doubler", false, false);
    in_threads(call_until_closed, close_soon);
}

#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>

/* The alarm ends a child that waits for threads which it does not have. */
static void fork_then_close(void) {
    while (calls_made < 200) sched_yield();
    for (int i = 0; i < 20; i++) {
        const pid_t child = fork();
        if (child == 0) {
            alarm(20);
            _Exit(tb_model_close(&shared) != TB_OK);
        }
        int status;
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
    close_soon();
}

void test_fork_while_running(void) {
    shared = load("doubler", false, false);
    in_threads(call_until_closed, fork_then_close);
}
#endif

static void change_bounds_then_close(void) {
    float highest[WIDTH] = {9, 9, 9, 9};
    const tb_argument bounds[2] = {{.array = tb_dense_array(highest, TB_FLOAT32, 1, (int64_t[]){WIDTH})}};
    for (int i = 0; i < 20; i++) {
        for (const int seen = calls_made; calls_made == seen;) sched_yield();
        OK(tb_model_set_bounds(shared, NULL, bounds, 2));
    }
    close_soon();
}

void test_change_while_running(void) {
    shared = load("doubler", false, false);
    in_threads(call_until_closed, change_bounds_then_close);
}
