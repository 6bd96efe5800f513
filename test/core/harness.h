/* The core's C tests are one program: `main TEST FOLDER [ENDING]` runs one test on the models FOLDER/NAME[ENDING]. */
#ifndef HARNESS_H
#define HARNESS_H

#include "tensorbridge.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                                                               \
    do {                                                                                                               \
        if (!(condition)) {                                                                                            \
            fprintf(stderr, "%s:%d: %s\nlast error: %s\n", __FILE__, __LINE__, #condition, tb_error_message());        \
            _Exit(1);                                                                                                  \
        }                                                                                                              \
    } while (0)
#define OK(call) CHECK((call) == TB_OK)
#define REFUSED(call, status, words) CHECK((call) == (status) && strstr(tb_error_message(), (words)))

/* Most models take and give float32 [batch, WIDTH]. */
enum { WIDTH = 4 };

const char *model_path(const char *name);
bool is_plan(void);
tb_model load(const char *name, bool independent_rows, bool zero_copy);
tb_stats stats_of(tb_model model);
tb_array rows_of(float *data, int64_t rows);
/* Aligned, and holding 1, 2, 3 and so on. */
float *counting(int64_t count);
tb_status predict(tb_model model, tb_array x, tb_array y);
/* Either mask may be null. */
tb_status predict_masked(tb_model model, tb_array x, tb_array y, bool *where, bool *valid);
tb_status predict_owned(tb_model model, tb_array x, tb_tensor *y);
bool is_multiple_of_counting(const float *values, int64_t count, float factor);
/* Seeded; from 0 to below `limit`. */
int64_t random_below(int64_t limit);
/* By the code that is linked into this program, so not by a runtime. */
long allocation_count(void);

// clang-format off
#define PORTABLE_TESTS(X) \
    X(random_copies) X(random_calls) X(steady_state) X(bad_arguments) X(overlaps) X(repeated_calls) \
    X(empty_batch) X(blocks) X(fixed_batch) X(swaps) \
    X(shared_model) X(close_while_running) X(floating_point_state) \
    X(refused_options) X(random_fields) X(random_derivatives) X(lookup_table) X(sum_of_no_rows) \
    X(any_byte_is_true) X(indices) X(refused_values) X(grids_in_place) X(change_while_running) \
    X(lasting_bounds) X(bounds_run_once) X(too_large) X(late_refusal) X(plan_bounds) X(draws_in_sequence) \
    X(draws_by_id) X(state) X(loss_weights) X(batch_second) X(long_rows) X(trouble_in_repeats) \
    X(trouble_in_lanes)
#ifdef _WIN32
#define TESTS PORTABLE_TESTS
#else
#define TESTS(X) PORTABLE_TESTS(X) \
    X(owned_outputs) X(dlpack_export) X(dlpack_import) X(damaged_graphs) X(fork_while_running)
#endif
// clang-format on
#define DECLARE(name) void test_##name(void);
TESTS(DECLARE)

#endif
