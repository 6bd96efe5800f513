/* The plan gives y = a x and z = b x, element by element, with a = 1 and b = 2. Here x is 1 and the targets are 0. */
#include "harness.h"

#include <math.h>

enum { ROWS = 100000 };

static float x[ROWS][WIDTH], zeros[ROWS][WIDTH];
static bool valid[ROWS];

static tb_model trainable(const tb_spec *only) {
    tb_options options = TB_DEFAULT_OPTIONS;
    options.outputs = only;
    options.output_count = 1;
    tb_model model = {0};
    OK(tb_model_load(model_path("two_heads"), &options, &model));
    tb_optimizer optimizer = TB_DEFAULT_OPTIMIZER;
    optimizer.name = "sgd";
    optimizer.rate = 0.25;
    OK(tb_model_set_optimizer(model, &optimizer));
    for (int i = 0; i < ROWS * WIDTH; i++) x[i / WIDTH][i % WIDTH] = 1;
    return model;
}

static tb_status train(tb_model model, size_t outputs, const tb_argument *weights, bool flags, double *loss) {
    const tb_argument in = {.array = rows_of(*x, ROWS)}, target = {.array = rows_of(*zeros, ROWS)};
    const tb_array mask = tb_dense_array(valid, TB_BOOL, 1, (int64_t[]){ROWS});
    return tb_model_call(model, TB_TRAIN,
                         &(tb_call){sizeof(tb_call), 1, outputs, &in, .targets = (tb_argument[]){target, target},
                                    .valid = flags ? &mask : NULL, .loss = loss, .loss_weights = weights});
}

void test_loss_weights(void) {
    double loss, scalar = 0.5;
    float by_level[] = {4, 0, 1, 3}, y[WIDTH], z[WIDTH];
    const tb_argument weights[] = {{.array = tb_dense_array(by_level, TB_FLOAT32, 1, (int64_t[]){WIDTH})},
                                   {.array = tb_dense_array(&scalar, TB_FLOAT64, 0, NULL)}};
    const tb_argument one = {.array = rows_of(*x, 1)}, results[] = {{.array = rows_of(y, 1)}, {.array = rows_of(z, 1)}};
    for (int flags = 0; flags < 2; flags++) {
        tb_model model = trainable(NULL);
        x[ROWS - 1][0] = flags ? NAN : 1; /* a row that turns out not to be valid is left out of the mean */
        OK(train(model, 2, weights, flags, &loss));
        CHECK(fabs(loss - (2 + 0.5 * 4)) < 1e-3 && valid[0] == flags && !valid[ROWS - 1]);
        OK(tb_model_predict(model, &one, 1, results, 2));
        for (int i = 0; i < WIDTH; i++)
            CHECK(fabs(y[i] - (1 - 0.125 * by_level[i])) < 1e-3 && fabs(z[i] - 1.875) < 1e-3);
        OK(tb_model_close(&model));
    }
    tb_model model = trainable(&(tb_spec){"z", TB_FLOAT32, 2, {TB_ANY, WIDTH}});
    by_level[1] = -1;
    REFUSED(train(model, 1, weights, false, &loss), TB_ERROR_VALUE, "loss weight of 'z' is negative");
    REFUSED(train(model, 1, &one, false, &loss), TB_ERROR_SHAPE, "the loss weight of 'z' has shape (1, 4)");
    OK(train(model, 1, NULL, false, &loss));
    CHECK(fabs(loss - 4) < 1e-3);
    OK(tb_model_close(&model));
}
