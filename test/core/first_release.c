/* Built against release 0.1's header, whose structs are shorter. Each lies at the end of its memory, with rubbish in
 * its padding, so the library may use nothing that 0.1 did not know. */
#include "../released/0.1/include/tensorbridge.h"

#include "harness.h"

void test_first_release(void) {
    tb_options *options = memset(malloc(sizeof *options), 0xff, sizeof *options);
    const tb_options defaults = TB_DEFAULT_OPTIONS;
    memcpy(options, &defaults, offsetof(tb_options, reversed_axes) + sizeof(bool));
    tb_model model = {0};
    OK(tb_model_load(model_path("doubler"), options, &model));
    float *x = counting(WIDTH), y[WIDTH];
    OK(predict(model, rows_of(x, 1), rows_of(y, 1)));
    CHECK(is_multiple_of_counting(y, WIDTH, 2));
    tb_stats *stats = malloc(sizeof *stats);
    stats->size = sizeof *stats;
    OK(tb_model_stats(model, stats));
    CHECK(stats->size == 48 && stats->calls == 1 && stats->bytes_borrowed == sizeof y);
    OK(tb_model_close(&model));
    free(stats);
    free(options);
    tb_free(x);
}
