/* Logicals as other compilers store them, and integers of another type than the model's. */
#include "harness.h"

void test_any_byte_is_true(void) {
    tb_model model = load("flags", false, false);
    _Alignas(64) unsigned char flags[4] = {0, 1, 1, 0}, flipped[4];
    _Alignas(64) float numbers[4];
    const int64_t shape[] = {4};
    const tb_argument in = {.array = tb_dense_array(flags, TB_BOOL, 1, shape)};
    const tb_argument out[] = {{.array = tb_dense_array(numbers, TB_FLOAT32, 1, shape)},
                               {.array = tb_dense_array(flipped, TB_BOOL, 1, shape)}};
    /* The first call could be repeated with no second look. */
    for (int call = 0; call < 2; call++) {
        OK(tb_model_predict(model, &in, 1, out, 2));
        CHECK(numbers[0] == 0 && numbers[1] == 1 && numbers[2] == 1 && memcmp(flipped, "\1\0\0\1", 4) == 0);
        CHECK(flags[1] == (call ? 255 : 1));
        flags[1] = 255;
        flags[2] = 2;
    }
    OK(tb_model_close(&model));
}

/* ends = values[edges], and powers = edges ^ 4. */
void test_indices(void) {
    tb_options options = TB_DEFAULT_OPTIONS;
    options.input_fields = (const tb_field[]){
        {"values", "values", 0, TB_ANY, false}, {"from", "edges", 0, 0, true}, {"to", "edges", 0, 0, true}};
    options.input_field_count = 3;
    options.output_fields =
        (const tb_field[]){{"ends", "ends", 0, TB_ANY, false}, {"powers", "powers", 0, TB_ANY, false}};
    options.output_field_count = 2;
    tb_model model = {0};
    OK(tb_model_load(model_path("mesh"), &options, &model));
    float *values = counting(300), ends[6];
    int32_t from[] = {1, 2, 3}, to[] = {11, 4, 1}, powers[6];
    const int64_t edges[] = {2, 3};
    const tb_argument in[] = {{.array = tb_dense_array(values, TB_FLOAT32, 1, (int64_t[]){300})},
                              {.array = tb_dense_array(from, TB_INT32, 1, edges + 1)},
                              {.array = tb_dense_array(to, TB_INT32, 1, edges + 1)}};
    const tb_argument out[] = {{.array = tb_dense_array(ends, TB_FLOAT32, 2, edges)},
                               {.array = tb_dense_array(powers, TB_INT32, 2, edges)}};
    OK(tb_model_predict(model, in, 3, out, 2));
    CHECK(ends[0] == 1 && ends[3] == 11 && ends[5] == 1 && powers[2] == 16 && powers[3] == 10000);
    to[0] = 12;
    to[1] = 0;
    REFUSED(tb_model_predict(model, in, 3, out, 2), TB_ERROR_VALUE, "to[1] is 0, but an index counts from 1");
    to[1] = 300;
    REFUSED(tb_model_predict(model, in, 3, out, 2), TB_ERROR_VALUE,
            "powers[1][1] is 7992538801, which does not fit in int32");
    CHECK(ends[3] == 11 && powers[3] == 10000);
    OK(tb_model_close(&model));
    tb_free(values);
}
