/* Uses every C function that release 0.2 added. Arguments: the folder of the plans, and one of them. */
#include "tensorbridge.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition)                                                                                               \
    do {                                                                                                               \
        if (!(condition)) return fprintf(stderr, "%s: %s\n", #condition, tb_error_message()), 1;                       \
    } while (0)

static tb_argument row(float *data, int64_t width) {
    return (tb_argument){tb_dense_array(data, TB_FLOAT32, 2, (int64_t[]){1, width}), NULL};
}

static bool near(float found, float expected) {
    return fabsf(found - expected) < 1e-5f;
}

/* The model is y = tanh(x W + b). Its first output is tanh(0.25 x0 + 0.75 x1 + 0.125 x2 + 0.1). */
int main(int count, char **arguments) {
    float x[] = {0.5f, -1, 2}, y[2], unit_x[] = {1, 0, 0}, unit_y[] = {1, 0}, dx[3], dy[2], matrix[3][2];
    const float first = tanhf(-0.275f), slope = 1 - first * first;
    const tb_argument input = row(x, 3), output = row(y, 2), seed_x = row(unit_x, 3), seed_y = row(unit_y, 2);
    const tb_argument change_x = row(dx, 3), change_y = row(dy, 2);
    const tb_argument jacobian = {tb_dense_array(matrix, TB_FLOAT32, 3, (int64_t[]){1, 3, 2}), NULL};
    const tb_call plain = {.size = sizeof plain, .input_count = 1, .output_count = 1, .inputs = &input};
    tb_options options = TB_DEFAULT_OPTIONS;
    options.seed = 1, options.has_seed = true, options.device = "cpu";
    tb_model model = {0};
    CHECK(count == 3 && tb_model_load(arguments[2], &options, &model) == TB_OK);

    tb_call call = plain;
    call.outputs = &output, call.input_tangents = &seed_x, call.output_tangents = &change_y;
    CHECK(tb_model_call(model, TB_TANGENT, &call) == TB_OK && near(y[0], first) && near(dy[0], 0.25f * slope));
    call = plain, call.output_adjoints = &seed_y, call.input_adjoints = &change_x;
    CHECK(tb_model_call(model, TB_ADJOINT, &call) == TB_OK && near(dx[1], 0.75f * slope));
    call = plain, call.jacobians = &jacobian;
    CHECK(tb_model_call(model, TB_JACOBIAN, &call) == TB_OK && near(matrix[2][0], 0.125f * slope));

    tb_optimizer optimizer = TB_DEFAULT_OPTIMIZER;
    tb_array gradient;
    double loss;
    CHECK(tb_model_set_optimizer(model, &optimizer) == TB_OK);
    call = plain, call.targets = &output, call.loss = &loss;
    CHECK(tb_model_call(model, TB_TRAIN, &call) == TB_OK && loss == 0);
    call = plain, call.output_adjoints = &seed_y;
    CHECK(tb_model_call(model, TB_BACKWARD, &call) == TB_OK && tb_model_gradient(model, &gradient) == TB_OK);
    CHECK(gradient.shape[0] == 8 && tb_model_update(model) == TB_OK && tb_model_save(model, "saved.tbm") == TB_OK);

    float highest[] = {0, 0, 0};
    bool is_valid = true;
    const tb_argument bounds[2] = {{tb_dense_array(highest, TB_FLOAT32, 1, (int64_t[]){3}), NULL}};
    const tb_array valid = tb_dense_array(&is_valid, TB_BOOL, 1, (int64_t[]){1});
    tb_stats stats = {.size = sizeof stats};
    CHECK(tb_model_record(model, "seen", 1, TB_ANY) == TB_OK && tb_model_set_bounds(model, NULL, bounds, 2) == TB_OK);
    call = plain, call.outputs = &output, call.valid = &valid;
    CHECK(tb_model_call(model, TB_PREDICT, &call) == TB_OK && !is_valid);
    CHECK(tb_model_stats(model, &stats) == TB_OK && stats.rows_rejected == 1 && stats.rows_skipped == 0);
    return tb_model_close(&model);
}
